//! Reading and writing files, one module a format.

pub(crate) mod atomic;
pub(crate) mod config;
pub mod images;
pub mod map;
pub mod tpc;
