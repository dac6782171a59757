//! What each command computes, for the command line and the library alike.
//!
//! In each folder, `mod.rs` does the work and `report` is the result as plain data, and so the JSON schema.

pub(crate) mod analyze;
pub(crate) mod build;
pub(crate) mod choose;
pub(crate) mod impact;
mod inputs;
pub(crate) mod replay;
pub(crate) mod rollout;
pub(crate) mod sweep;
mod versions;

pub(crate) use inputs::Inputs;
pub(crate) use versions::Versions;
