//! Tests of lidar.
