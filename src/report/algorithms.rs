//! What `algorithms` reports.
