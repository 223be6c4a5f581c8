//! Images, volumes and traces.
