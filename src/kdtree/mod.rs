//! Nearest-neighbour search.
