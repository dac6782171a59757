//! What `lab` reports.
