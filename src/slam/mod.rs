//! Submaps, loop closure and localisation.
