//! From a chain and options to the exact flights of both sides.

use super::Options;
use crate::{chain::Chain, error::Result, handshake::Handshake, network::Network};

/// What the two sides send. Only `network.transport` and `network.quic` matter here.
pub(crate) fn plan(
    _chain: &Chain,
    _client_chain: Option<&Chain>,
    _options: &Options,
    _network: &Network,
) -> Result<Handshake> {
    todo!()
}
