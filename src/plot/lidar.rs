//! The map and path from above.
