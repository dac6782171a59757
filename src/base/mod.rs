//! What every other folder uses.
//!
//! `error` has the one error type, `units` the integer quantities with their parsing and display, `text` the rules for
//! names, counts and foreign text, and `toml` the reading of versioned files.

pub(crate) mod error;
pub(crate) mod text;
pub(crate) mod toml;
pub(crate) mod units;
