//! What `measure` reports.
