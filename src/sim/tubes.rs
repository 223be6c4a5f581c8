//! Simulated volumes of tubes.
