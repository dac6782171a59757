//! TLS in both directions: from settings to flights, and from bytes to facts.
//!
//! `stack` describes each TLS library, and `plan` lays out what a client's and a server's library send. `compress` has
//! the codecs of RFC 8879. `dissect` reads the bytes of a real handshake, with or without its keys.

mod certificate;
pub(crate) mod compress;
pub(crate) mod dissect;
mod extension;
mod offer;
mod options;
mod plan;
mod stack;

pub(crate) use certificate::*;
pub(crate) use offer::Offer;
pub(crate) use options::*;
pub(crate) use plan::*;
pub(crate) use stack::*;
