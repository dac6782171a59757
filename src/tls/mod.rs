//! TLS: planning what a stack sends, and dissecting what one sent.

pub(crate) mod dissect;
mod options;
mod plan;
mod stack;

pub(crate) use options::*;
pub(crate) use plan::*;
pub(crate) use stack::*;
