//! What `build` reports.
