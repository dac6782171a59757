//! Reports as text, CSV, Markdown and HTML. Nothing here computes a result.

pub(crate) mod algorithms;
pub(crate) mod analyze;
pub(crate) mod build;
pub(crate) mod connection;
pub(crate) mod html;
pub(crate) mod lab;
pub(crate) mod ladder;
pub(crate) mod measure;
pub(crate) mod replay;
pub(crate) mod style;
pub(crate) mod sweep;
pub(crate) mod table;
