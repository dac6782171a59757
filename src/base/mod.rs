//! What every other folder uses.
//!
//! `error` has the one error type, `units` the integer quantities with their parsing and display, and `text` the rules
//! for names, counts and foreign text.

pub(crate) mod error;
pub(crate) mod text;
pub(crate) mod units;
