//! The map folder.
