//! The work of `sweep`.
