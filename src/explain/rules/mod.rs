//! The findings that a predicted and a captured handshake can both have, each with its one rule.
//!
//! A rule takes plain facts. `predicted` gets them from the plan and the engine, and `observed` from the packets.

mod chain;

mod payload;

pub(crate) use chain::{chain_findings, sent_bytes};
pub(crate) use payload::{Staple, ca_list, split_hello, tickets, unused_compression};

use crate::base::units::Bytes;

/// A list or a ticket is large when it takes more than a full segment on Ethernet.
const LARGE: Bytes = Bytes(1_448);
