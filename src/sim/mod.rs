//! Seeded simulators that know the true answer.

pub mod lidar;
pub mod tpc;
pub mod tubes;
