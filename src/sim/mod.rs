//! The packet-level event engine.

use crate::{
    handshake::Handshake,
    network::{Network, Trial},
    trace::Exchange,
};

/// Runs one trial and records its packets.
pub(crate) fn simulate(_handshake: &Handshake, _network: &Network, _trial: Trial) -> Exchange {
    todo!()
}

/// The round trips until the client holds the server flight, on the lossless and unlimited path
/// and without compute time. `None` if it never does, as in a black hole.
pub(crate) fn round_trips(_handshake: &Handshake, _network: &Network) -> Option<u32> {
    todo!()
}
