//! Running the command, and finding the outside data.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// Makes `NAME::cpu` and `NAME::cuda` tests from `fn NAME(backend: Backend)`.
///
/// A GPU test that needs the outside data has `recorded_data` in its name, by which `scripts/test --gpu` leaves it out.
macro_rules! on_both_backends {
    (#[cfg_attr(not(test_data), $ignore:meta)] $name:ident) => {
        crate::support::on_both_backends!(@ #[cfg_attr(not(test_data), $ignore)] $name, cuda_on_recorded_data);
    };
    ($(#[$attribute:meta])* $name:ident) => {
        crate::support::on_both_backends!(@ $(#[$attribute])* $name, cuda);
    };
    (@ $(#[$of_the_cpu_test:meta])* $name:ident, $cuda:ident) => {
        mod $name {
            #[test]
            $(#[$of_the_cpu_test])*
            fn cpu() {
                super::$name(scantrack::Backend::Cpu);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn $cuda() {
                super::$name(scantrack::Backend::Cuda);
            }
        }
    };
}
pub(crate) use on_both_backends;

/// A path inside the outside data. Its tests carry `#[cfg_attr(not(test_data), ignore = "needs the outside data")]`.
pub fn test_data(relative: &str) -> PathBuf {
    Path::new(&std::env::var_os("SCANTRACK_TEST_DATA").expect("SCANTRACK_TEST_DATA is set")).join(relative)
}

/// The command under test. `SCANTRACK_COMMAND` names it where the tests were built on another machine.
pub fn command(arguments: &[&dyn AsRef<OsStr>]) -> Command {
    let program = std::env::var_os("SCANTRACK_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_scantrack").into());
    let mut command = Command::new(program);
    command.args(arguments);
    command
}

/// Runs the command, which must succeed.
pub fn succeed(arguments: &[&dyn AsRef<OsStr>]) -> Output {
    let output = command(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output
}

/// Runs the command, which must succeed, and parses what it prints.
pub fn json(arguments: &[&dyn AsRef<OsStr>]) -> serde_json::Value {
    serde_json::from_slice(&succeed(arguments).stdout).unwrap()
}

/// Runs the command, which must fail without a panic, and gives its stderr.
pub fn fail(arguments: &[&dyn AsRef<OsStr>]) -> String {
    let output = command(arguments).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{}: {message}", output.status);
    message
}
