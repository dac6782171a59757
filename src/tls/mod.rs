//! TLS in both directions: from settings to flights, and from bytes to facts.
//!
//! `program` holds real clients and servers as data, and `negotiate` finds what two of them agree on. `stack` has the
//! rules for records and tickets, and `plan` lays out what the two ends send. `compress` has the codecs of RFC 8879.
//! `dissect` reads the bytes of a real handshake, with or without its keys.

mod certificate;
pub(crate) mod compress;
pub(crate) mod dissect;
mod extension;
mod forward;
mod negotiate;
mod offer;
mod options;
pub(crate) mod plan;
pub(crate) mod program;
mod stack;
mod starttls;

pub(crate) use certificate::*;
pub(crate) use forward::{Forwarding, OTHER_HEADERS};
pub(crate) use negotiate::{
    Agreement, Credentials, Doubt, MODELLED_SUITES, Refusal, Trust, accepts_leaf, can_sign, can_verify, negotiate,
    replaces, schemes, unusable_key,
};
pub(crate) use offer::Offer;
pub(crate) use options::*;
pub(crate) use plan::{ENCRYPTED_RECORD_OVERHEAD, Planner};
pub(crate) use program::{CA_LIST_LIMIT, ca_list_bytes};
pub(crate) use stack::*;
pub(crate) use starttls::{StartTls, Step};
