//! base.

pub(crate) mod error;
pub(crate) mod text;
pub(crate) mod units;
