//! Cluster tables, detector files and track tables.
