//! One observed connection: what the capture shows, with nothing yet concluded about the path.

use std::{net::SocketAddr, ops::Range};

use smallvec::SmallVec;

use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::Handshake,
        network::{BySide, Transport},
        trace::Packet,
    },
    tls::dissect::TlsFacts,
};

/// A TLS handshake with the packets that carried it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Connection {
    pub(crate) transport: Transport,
    /// The end that sent the ClientHello.
    pub(crate) client: SocketAddr,
    pub(crate) server: SocketAddr,
    /// Of several files, the one in which it starts. Its stream and its frames are numbered as in that file, and the
    /// frames of a file that follows are numbered on from there.
    pub(crate) file: usize,
    /// Wireshark's `tcp.stream`, or for QUIC the count of QUIC connections before this one.
    pub(crate) stream: u64,
    pub(crate) first_frame: u64,
    /// The time of the first packet, since 1970.
    pub(crate) started: Nanos,

    /// Each flight has one write for each stream, and no delay. `tls.progress` says which flights are whole.
    pub(crate) handshake: Handshake,
    pub(crate) tls: TlsFacts,
    /// In the order seen, without the capture's duplicates, and with offloaded frames split.
    pub(crate) packets: Vec<Sighting>,
    /// The options of each side's SYN or SYN-ACK, where the capture has it.
    pub(crate) syn: BySide<Option<SynOptions>>,
    pub(crate) eap: Option<Box<super::EapFacts>>,
    pub(crate) artifacts: Artifacts,
}

/// One packet as the capture saw it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sighting {
    /// `sent` and `arrived` both hold the capture's time, from the connection's first packet.
    /// `resend` is `Unknown` for a [`Novelty::Repair`] or a [`Novelty::Repeat`].
    pub(crate) packet: Packet,
    pub(crate) novelty: Novelty,
    /// IPv4's identification. The pieces of an offloaded frame count up from the frame's.
    pub(crate) ip_id: Option<u16>,
    /// The TTL or hop limit.
    pub(crate) ttl: u8,
    /// Whether it was cut from a frame that held several packets.
    pub(crate) offloaded: bool,
    pub(crate) detail: Detail,
}

/// How a packet's bytes relate to those seen before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Novelty {
    /// Sent for the first time, or without bytes.
    New,
    /// Sent for the first time, and overtaken by later packets.
    Reordered,
    /// Sent again, and seen for the first time: the first copy was lost before the capture point.
    Repair,
    /// Sent again, and seen again.
    Repeat,
    /// Acknowledged, yet not in the file: the capture missed it. It has no frame, and its size and time are inferred.
    Missed,
}

/// What only one kind of packet has.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Detail {
    Tcp(TcpDetail),
    Quic(super::quic::QuicDetail),
    Eap,
    /// The MTU that an ICMP message names.
    TooBig(Bytes),
}

/// A segment's header. Offsets count from the first byte of the peer's stream.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TcpDetail {
    pub(crate) push: bool,
    /// A segment with both data and a FIN has the kind `Data`.
    pub(crate) fin: bool,
    /// `None` if the SYNs that give the scale are missing.
    pub(crate) window: Option<Bytes>,
    pub(crate) timestamps: Option<Timestamps>,
    /// Without the block that reports a duplicate.
    pub(crate) sack: SmallVec<[Range<Bytes>; 1]>,
    /// Bytes that arrived twice (RFC 2883).
    pub(crate) dsack: Option<Range<Bytes>>,
}

/// TSval and TSecr (RFC 7323, 3.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timestamps {
    pub(crate) value: u32,
    pub(crate) echo: u32,
}

/// What a side announces in its SYN or SYN-ACK.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SynOptions {
    pub(crate) initial_sequence: u32,
    pub(crate) mss: Option<Bytes>,
    pub(crate) window: Bytes,
    pub(crate) window_scale: Option<u8>,
    pub(crate) timestamps: bool,
    pub(crate) sack: bool,
}

/// What the capture did to this connection, as against what the network did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Artifacts {
    /// Further copies of one packet, as from `-i any`. They are left out.
    pub(crate) duplicates: u32,
    /// Frames that were split at the segment size.
    pub(crate) offloaded_frames: u32,
    /// Packets cut by the snap length.
    pub(crate) cut_packets: u32,
    /// Packets that are [`Novelty::Missed`].
    pub(crate) missed_packets: u32,
    pub(crate) clock_jumps: bool,
    /// Whether a limit ended the reading before the handshake did.
    pub(crate) limited: bool,
    /// For how long the capture is known to go on after the connection's last packet.
    pub(crate) watched_after: Nanos,
}

impl Sighting {
    pub(crate) fn timestamps(&self) -> Option<Timestamps> {
        self.tcp()?.timestamps
    }

    pub(crate) fn at(&self) -> Nanos {
        self.packet.sent
    }

    pub(crate) fn tcp(&self) -> Option<&TcpDetail> {
        match &self.detail {
            Detail::Tcp(detail) => Some(detail),
            Detail::Quic(_) | Detail::Eap | Detail::TooBig(_) => None,
        }
    }
}

#[cfg(any(test, feature = "fuzzing"))]
impl Connection {
    /// What the rest of the program may rely on, whatever the capture held.
    pub(crate) fn assert_well_formed(&self) {
        assert!(self.transport == Transport::Quic || self.packets.is_sorted_by_key(Sighting::at), "time goes back");
        assert_tiled(&self.handshake, &self.tls);
    }
}

/// Each message has its evidence, and those of a TCP stream tile it.
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn assert_tiled(handshake: &Handshake, tls: &TlsFacts) {
    for side in crate::model::network::Side::BOTH {
        assert_eq!(tls.evidence[side].len(), handshake.messages_from(side).count());
        let mut end = Bytes::ZERO;
        for message in
            handshake.messages_from(side).filter(|message| message.stream == crate::model::handshake::Stream::Tcp)
        {
            assert!(message.wire.start == end && end <= message.wire.end, "{message:?} does not follow {end}");
            end = message.wire.end;
        }
    }
}
