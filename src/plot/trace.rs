//! A projection with its trace.
