//! The one fold from packets to figures.

use super::{Packet, PacketKind, Resend, Trace};
use crate::{
    handshake::{FlightKind, Handshake},
    network::{BySide, Side},
    units::{Bytes, Nanos},
};

/// When the milestones were reached, from the client's first packet. `None`: never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Timing {
    /// The client sent the first byte of its ClientHello.
    pub(crate) hello_sent: Option<Nanos>,
    /// The client holds the whole server flight.
    pub(crate) handshake: Option<Nanos>,
    /// The server holds the client's Finished.
    pub(crate) complete: Option<Nanos>,
    /// The client holds the application's whole response.
    pub(crate) response: Option<Nanos>,
}

/// What an exchange came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) timing: Timing,
    /// The first transmissions of the server flight, in order: TCP payload or UDP payload.
    pub(crate) server_segments: Vec<Bytes>,
    /// The same for the client flight.
    pub(crate) client_segments: Vec<Bytes>,
    /// By sender, lost packets included.
    pub(crate) ip_bytes: BySide<Bytes>,
    pub(crate) packets: BySide<u32>,
    pub(crate) retransmissions: u32,
    /// Packets sent again because a retransmission timer ran out.
    pub(crate) timeouts: u32,
}

impl Outcome {
    pub(crate) fn of(handshake: &Handshake, trace: &Trace) -> Self {
        let held = |kind, from| trace.held_at(from, handshake.end_of(kind)?);
        let hello = handshake.flights_of(FlightKind::Hello).next().and_then(|flight| flight.writes.first());
        let carries_hello = |packet: &&Packet| {
            hello.is_some_and(|write| packet.spans.iter().any(|span| span.overlaps(write.stream, &write.wire)))
        };
        let mut outcome = Self {
            timing: Timing {
                hello_sent: trace.sent_by(Side::Client).find(carries_hello).map(|packet| packet.sent),
                handshake: held(FlightKind::Server, Side::Server),
                complete: held(FlightKind::Client, Side::Client),
                response: held(FlightKind::Response, Side::Server),
            },
            server_segments: first_transmissions(handshake, trace, FlightKind::Server, Side::Server),
            client_segments: first_transmissions(handshake, trace, FlightKind::Client, Side::Client),
            ..Self::default()
        };
        // A router sends the ICMP messages, not the host that they seem to come from.
        for packet in trace.packets.iter().filter(|packet| packet.kind != PacketKind::TooBig) {
            outcome.ip_bytes[packet.from] += packet.ip_bytes;
            outcome.packets[packet.from] += 1;
            outcome.retransmissions += u32::from(packet.resend.is_some());
            outcome.timeouts += u32::from(packet.resend == Some(Resend::Timeout));
        }
        outcome
    }
}

impl Trace {
    pub(crate) fn sent_by(&self, side: Side) -> impl DoubleEndedIterator<Item = &Packet> {
        self.packets.iter().filter(move |packet| packet.from == side)
    }
}

/// Over TCP a segment counts with the flight's own bytes; a QUIC datagram counts whole.
fn first_transmissions(handshake: &Handshake, trace: &Trace, kind: FlightKind, from: Side) -> Vec<Bytes> {
    use crate::handshake::Stream;
    let mut sizes: Vec<(Stream, Bytes, Bytes)> = Vec::new();
    for packet in trace.sent_by(from).filter(|packet| packet.resend.is_none()) {
        let mut first = None;
        let mut own = Bytes::ZERO;
        for write in handshake.flights_of(kind).flat_map(|flight| &flight.writes) {
            for span in packet.spans.iter().filter(|span| span.overlaps(write.stream, &write.wire)) {
                first.get_or_insert((span.stream, span.wire.start));
                own += span.wire.end.min(write.wire.end) - span.wire.start.max(write.wire.start);
            }
        }
        if let Some((stream, start)) = first {
            sizes.push((stream, start, if stream == Stream::Tcp { own } else { packet.payload }));
        }
    }
    sizes.sort();
    sizes.into_iter().map(|(.., size)| size).collect()
}
