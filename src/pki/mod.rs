//! Certificates, before any connection.
//!
//! `algorithm` is the catalogue of signatures and groups: a new one is a row there. `chain` reads a chain in any form
//! and sizes its fields from the bytes that were read. `issue` makes new chains, and re-issues one under other algorithms.

pub(crate) mod algorithm;
pub(crate) mod chain;
pub(crate) mod issue;
