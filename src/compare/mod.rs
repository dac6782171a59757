//! Differences between two exchanges.
