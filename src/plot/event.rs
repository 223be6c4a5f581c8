//! The event display.
