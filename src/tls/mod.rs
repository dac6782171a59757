//! TLS: planning what a stack sends, and dissecting what one sent.

mod certificate;
pub(crate) mod compress;
pub(crate) mod dissect;
mod extension;
mod options;
mod plan;
mod stack;

pub(crate) use certificate::*;
pub(crate) use options::*;
pub(crate) use plan::*;
pub(crate) use stack::*;
