//! The work of `algorithms`.
