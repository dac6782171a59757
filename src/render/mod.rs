//! Each command's report as a document, or as CSV.

pub(crate) mod algorithms;
pub(crate) mod analyze;
pub(crate) mod build;
mod fixes;
pub(crate) mod lab;
pub(crate) mod measure;
pub(crate) mod replay;
pub(crate) mod sweep;
