//! The library's error type.

use std::path::{Path, PathBuf};

/// The result of a fallible scantrack call.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. The message is complete: it names the file or parameter, and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written, or does not hold what it should.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// Data that the algorithm cannot use, such as an empty cloud.
    #[error("{0}")]
    Input(String),
    /// A parameter is unknown, of the wrong type or out of range.
    #[error("{0}")]
    Config(String),
    /// There is no usable GPU.
    #[error("no usable GPU: {0}")]
    NoGpu(String),
    /// The GPU failed while working.
    #[error("CUDA error: {0}")]
    Cuda(String),
    /// scantrack itself went wrong, as with a kernel that was given the wrong arguments.
    #[error("a bug in scantrack: {0}; please report it, and use the CPU back end meanwhile")]
    Bug(String),
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Checks one parameter; `expected` completes "it must be ...".
pub(crate) fn require(holds: bool, name: &str, value: impl std::fmt::Debug, expected: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Config(format!("parameter `{name}` is {value:?}; it must be {expected}"))) }
}
