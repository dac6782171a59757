//! The work of `replay`.
