//! Scan-to-map lidar odometry.
