//! The readers through the library. Those that need other programs' files are tested in tests/input.

mod clouds;
mod point_time;
mod poses;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// A temporary file of `content` whose name ends in `suffix`.
fn file(suffix: &str, content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, content).unwrap();
    file
}
