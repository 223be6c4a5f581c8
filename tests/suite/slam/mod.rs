//! Tests of slam.
