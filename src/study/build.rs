//! The work of `build`.
