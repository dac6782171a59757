//! live.

pub(crate) mod lab;
pub(crate) mod measure;
pub(crate) mod peer;
pub(crate) mod probe;
