//! A simulated TPC.
