//! A ray-cast lidar.
