//! pki.

pub(crate) mod algorithm;
pub(crate) mod chain;
pub(crate) mod issue;
