//! ICP on one pair of clouds.
