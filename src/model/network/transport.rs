//! What carries a handshake. Each transport answers the same questions here, so that no other code asks which it is.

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

/// How a transport behaves, as far as code outside its engine must know.
#[derive(Debug)]
pub(crate) struct Traits {
    /// Its word for a packet.
    pub(crate) packet: &'static str,
    /// Its words before the size of a full packet.
    pub(crate) full_packet: &'static str,
    /// The round trips that pass before the ClientHello can leave.
    pub(crate) opening_round_trips: u32,
    /// Whether each packet waits for an answer, so that there is no window. It then ends with a verdict of its own.
    pub(crate) is_lock_step: bool,
    /// The congestion window never holds fewer packets.
    pub(crate) least_window: Segments,
    /// Whether the congestion window counts bytes. If not it counts packets, whatever their size.
    pub(crate) has_byte_window: bool,
    /// Whether TLS runs on it in records, which the stack writes to a socket.
    pub(crate) has_tls_records: bool,
    /// Whether the kernel runs it, so that it answers at once and is tuned through routes.
    pub(crate) is_in_kernel: bool,
    pub(crate) has_nagle: bool,
    /// Whether the receiver's window can hold a handshake back.
    pub(crate) has_receive_window: bool,
    /// Whether a receiver's ACK timer can outlast half a round trip during the handshake.
    pub(crate) has_delayed_acks: bool,
    /// Whether a sender goes on in smaller packets after ICMP's "too big".
    pub(crate) adapts_to_path_mtu: bool,
    /// Whether the server limits what it sends until it has validated the client's address.
    pub(crate) validates_address: bool,
    /// Whether each implementation packs frames into packets as it likes, and packs repairs anew.
    pub(crate) packs_frames: bool,
    /// Whether a capture without keys shows no offsets, so that a retransmission looks like new data.
    pub(crate) encrypts_headers: bool,
}

/// RFC 9293.
const TCP: Traits = Traits {
    packet: "segment",
    full_packet: "MSS",
    opening_round_trips: 1,
    is_lock_step: false,
    least_window: Segments(1),
    has_byte_window: false,
    has_tls_records: true,
    is_in_kernel: true,
    has_nagle: true,
    has_receive_window: true,
    has_delayed_acks: true,
    adapts_to_path_mtu: true,
    validates_address: false,
    packs_frames: false,
    encrypts_headers: false,
};

/// RFC 9000, 9001 and 9002.
const QUIC: Traits = Traits {
    packet: "datagram",
    full_packet: "datagrams of up to",
    opening_round_trips: 0,
    is_lock_step: false,
    // RFC 9002, 7.2.
    least_window: Segments(2),
    has_byte_window: true,
    // RFC 9001, 4.1.3.
    has_tls_records: false,
    is_in_kernel: false,
    has_nagle: false,
    // RFC 9000, 7.5: CRYPTO frames have no flow control.
    has_receive_window: false,
    // RFC 9000, 13.2.1.
    has_delayed_acks: false,
    // RFC 9000, 14.
    adapts_to_path_mtu: false,
    // RFC 9000, 8.1.
    validates_address: true,
    packs_frames: true,
    encrypts_headers: true,
};

/// RFC 5216 and 9190, over RADIUS (RFC 3579).
const EAP_TLS: Traits = Traits {
    packet: "fragment",
    full_packet: "fragments of up to",
    // The identity, which the server answers with its Start.
    opening_round_trips: 1,
    // RFC 3748, 2.
    is_lock_step: true,
    is_in_kernel: false,
    has_nagle: false,
    has_receive_window: false,
    has_delayed_acks: false,
    adapts_to_path_mtu: false,
    ..TCP
};

/// A first congestion window, in the unit that its transport counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FirstWindow {
    Packets(Segments),
    Bytes(Bytes),
}

impl Transport {
    pub(crate) const fn traits(self) -> &'static Traits {
        match self {
            Self::Tcp => &TCP,
            Self::Quic => &QUIC,
            Self::EapTls => &EAP_TLS,
        }
    }

    /// `13 segments` or `14 datagrams`.
    pub(crate) fn packets(self, count: usize) -> String {
        counted(count as u64, self.traits().packet)
    }
}

impl Network {
    pub(crate) fn traits(&self) -> &'static Traits {
        self.transport.traits()
    }

    pub(crate) fn first_window(&self, side: Side) -> FirstWindow {
        match self.transport {
            Transport::Tcp => FirstWindow::Packets(self.hosts[side].initcwnd),
            Transport::Quic => FirstWindow::Bytes(self.quic_window(side)),
            Transport::EapTls => FirstWindow::Packets(Segments(1)),
        }
    }

    /// Why a flight can need a window of `spare` more packets than it has.
    pub(crate) fn why_spare_window(&self, spare: usize) -> Option<&'static str> {
        match self.transport {
            Transport::Tcp => {
                (spare > 0 && self.path_mtu.is_none()).then_some("writes that need not wait are not joined")
            }
            // One is for a stack that keeps the bytes in flight below its window.
            Transport::Quic => (spare > 1).then_some("the pacer's rate follows the window"),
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
