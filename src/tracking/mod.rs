//! TPC track finding and fitting.
