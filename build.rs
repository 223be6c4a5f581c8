//! Tells the tests whether the outside data is there, so that those which need it show as ignored without it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=SCANTRACK_TEST_DATA");
    println!("cargo::rustc-check-cfg=cfg(test_data, fuzzing)");
    if std::env::var_os("SCANTRACK_TEST_DATA").is_some() {
        println!("cargo::rustc-cfg=test_data");
    }
}
