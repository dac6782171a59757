//! What `sweep` reports.
