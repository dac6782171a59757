//! What `analyze` reports.
