//! What cryptography costs on a device.

use crate::{algorithm::Group, chain::Chain, error::Result, handshake::Handshake, network::BySide};

/// A device's times and power: the TOML file that `measure` writes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Profile {}

impl Profile {
    pub(crate) fn parse(_content: &[u8]) -> Result<Self> {
        todo!()
    }
}

/// Puts each side's compute time into the delays of its flights. A missing entry is an error.
pub(crate) fn charge(
    _handshake: &mut Handshake,
    _devices: BySide<Option<&Profile>>,
    _group: Group,
    _chain: &Chain,
    _client_chain: Option<&Chain>,
) -> Result<()> {
    Ok(())
}
