//! The work of `analyze`.
