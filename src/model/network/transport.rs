//! What carries a handshake.

use std::fmt;

use super::{Network, Side};
use crate::base::{
    error::Result,
    text::{counted, named_enum},
    units::{Bytes, Segments},
};

named_enum! {
    /// What carries the handshake.
    Transport {
        Tcp = "tcp",
        Quic = "quic",
        EapTls = "eap-tls",
    }
}

/// A first congestion window, in the unit that its transport counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FirstWindow {
    Packets(Segments),
    Bytes(Bytes),
}

impl Transport {
    /// Its word for a packet.
    pub(crate) const fn packet(self) -> &'static str {
        match self {
            Self::Tcp => "segment",
            Self::Quic => "datagram",
            Self::EapTls => "fragment",
        }
    }

    /// The round trips that pass before the ClientHello can be sent.
    pub(crate) const fn opening_round_trips(self) -> u32 {
        match self {
            // The SYN, or the identity, which the server answers with its Start (RFC 5216, 2.1.1).
            Self::Tcp | Self::EapTls => 1,
            Self::Quic => 0,
        }
    }

    /// The congestion window never holds fewer packets.
    pub(crate) const fn least_window(self) -> Segments {
        match self {
            Self::Tcp | Self::EapTls => Segments(1),
            // RFC 9002, 7.2.
            Self::Quic => Segments(2),
        }
    }

    /// `13 segments` or `14 datagrams`.
    pub(crate) fn packets(self, count: usize) -> String {
        counted(count as u64, self.packet())
    }
}

impl Network {
    pub(crate) fn first_window(&self, side: Side) -> FirstWindow {
        match self.transport {
            Transport::Tcp => FirstWindow::Packets(self.hosts[side].initcwnd),
            Transport::Quic => FirstWindow::Bytes(self.quic_window(side)),
            Transport::EapTls => FirstWindow::Packets(Segments(1)),
        }
    }

    /// Why a flight can need a window of `extra` more packets than it has.
    pub(crate) fn why_larger_window(&self, extra: usize) -> Option<&'static str> {
        match self.transport {
            Transport::Tcp => {
                (extra > 0 && self.path_mtu.is_none()).then_some("writes that need not wait are not joined")
            }
            // One is for a stack that keeps the bytes in flight below its window.
            Transport::Quic => (extra > 1).then_some("the pacer's rate follows the window"),
            Transport::EapTls => None,
        }
    }

    /// Whose rules the model follows, where the transport leaves a choice.
    pub(crate) fn implementations(&self) -> Vec<String> {
        match self.transport {
            Transport::Tcp | Transport::EapTls => Vec::new(),
            Transport::Quic => self.quic.implementations(),
        }
    }

    pub(super) fn validate_transport(&self) -> Result<()> {
        match self.transport {
            Transport::Tcp => self.validate_tcp(),
            Transport::Quic => self.quic.validate(self),
            Transport::EapTls => self.eap.validate(),
        }
    }
}

impl fmt::Display for FirstWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packets(count) => count.fmt(f),
            Self::Bytes(bytes) => bytes.fmt(f),
        }
    }
}
