//! The work of `lab`.
