//! QUIC's settings, and what differs between its implementations.

use super::Network;
use crate::{error::Result, units::Bytes};

/// The choices that only a QUIC connection has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct QuicSettings {
    /// The UDP payload to which the client pads its Initials; `None` is the implementation's.
    pub(crate) initial_datagram: Option<Bytes>,
    /// Whether the server validates the address with a Retry first.
    pub(crate) retry: bool,
    /// Whether the client holds an address token from an earlier connection.
    pub(crate) token: bool,
}

impl QuicSettings {
    /// The body of the quic_transport_parameters extension that `side` sends.
    pub(crate) fn transport_parameters(&self, _side: super::Side) -> Bytes {
        Bytes(90)
    }

    pub(super) fn validate(&self, _network: &Network) -> Result<()> {
        Ok(())
    }
}
