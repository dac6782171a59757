//! The work of `measure`.
