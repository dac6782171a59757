//! One function for each command: inputs in, a report out.

pub(crate) mod algorithms;
pub(crate) mod analyze;
pub(crate) mod build;
pub(crate) mod connection;
pub(crate) mod lab;
pub(crate) mod measure;
pub(crate) mod replay;
pub(crate) mod sweep;
