//! What `replay` reports.
