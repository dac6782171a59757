//! The one fold from packets to figures.

use smallvec::SmallVec;

use super::{Packet, PacketKind, Resend, Trace, round_trips};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{FlightKind, Handshake, Stream, Write},
        network::{BySide, Side},
    },
};

/// When the milestones were reached, from the client's first packet. `None`: never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Timing {
    /// The client sent the first byte of its ClientHello.
    pub(crate) hello_sent: Option<Nanos>,
    /// The client has received the server's handshake messages; with EAP, the Access-Accept.
    pub(crate) handshake: Option<Nanos>,
    /// The server holds the client's Finished.
    pub(crate) complete: Option<Nanos>,
    /// The client holds the application's whole response.
    pub(crate) response: Option<Nanos>,
}

impl Timing {
    /// When each side has received the other's Finished. In a full handshake of TLS 1.2 the server's comes last.
    pub(crate) fn finished(&self) -> Option<Nanos> {
        Some(self.handshake?.max(self.complete?))
    }
}

/// The first transmission of part of a flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FlightPacket {
    /// A TCP segment counts with the flight's own bytes; a QUIC datagram counts whole.
    pub(crate) bytes: Bytes,
    pub(crate) arrived: Option<Nanos>,
    pub(crate) frame: Option<u64>,
    /// Where it ends in its stream.
    pub(crate) end: (Stream, Bytes),
}

/// What an exchange came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) timing: Timing,
    /// Those that the packets show until `timing.handshake`. Losses and a slow link blur the count.
    pub(crate) round_trips: Option<u32>,
    /// In the order of the flight's bytes.
    pub(crate) server_flight: Vec<FlightPacket>,
    pub(crate) client_flight: Vec<FlightPacket>,
    /// By sender, lost packets included.
    pub(crate) ip_bytes: BySide<Bytes>,
    pub(crate) packets: BySide<u32>,
    pub(crate) retransmissions: u32,
    /// Those before `timing.complete`, a FIN apart.
    pub(crate) handshake_retransmissions: u32,
    /// Packets sent again because a retransmission timer ran out.
    pub(crate) timeouts: u32,
}

impl Outcome {
    pub(crate) fn of(handshake: &Handshake, trace: &Trace, rtt: Nanos) -> Self {
        let held = |kind, from| trace.held_at(from, handshake.end_of(kind)?);
        let hello = handshake.flights_of(FlightKind::Hello).next();
        let requests = trace.eap_requests();
        let accepted = || trace.packets.iter().filter(|it| it.kind == PacketKind::Accept).find_map(|it| it.arrived);
        let timing = Timing {
            hello_sent: hello
                .and_then(|hello| trace.packets.iter().find(|packet| packet.carries(hello)))
                .map(|packet| packet.sent),
            handshake: if requests.is_some() { accepted() } else { held(FlightKind::Server, Side::Server) },
            complete: held(FlightKind::Client, Side::Client),
            response: held(FlightKind::Response, Side::Server),
        };
        let mut outcome = Self {
            timing,
            round_trips: timing.handshake.and_then(|_| requests.or_else(|| round_trips::count(handshake, trace, rtt))),
            server_flight: first_transmissions(handshake, trace, FlightKind::Server, Side::Server),
            client_flight: first_transmissions(handshake, trace, FlightKind::Client, Side::Client),
            ..Self::default()
        };
        // A router sends the ICMP messages, not the host that they seem to come from.
        for packet in trace.packets.iter().filter(|packet| packet.kind != PacketKind::TooBig) {
            let is_early = packet.kind != PacketKind::Fin && timing.complete.is_none_or(|done| packet.sent < done);
            outcome.ip_bytes[packet.from] += packet.ip_bytes;
            outcome.packets[packet.from] += 1;
            outcome.retransmissions += u32::from(packet.resend.is_some());
            outcome.handshake_retransmissions += u32::from(packet.resend.is_some() && is_early);
            outcome.timeouts += u32::from(packet.resend == Some(Resend::Timeout));
        }
        outcome
    }

    /// Withdraws the times of a capture that does not show the whole handshake.
    pub(crate) fn withhold_times(&mut self) {
        (self.timing.handshake, self.timing.complete, self.round_trips) = (None, None, None);
    }

    pub(crate) fn server_segment_sizes(&self) -> Vec<Bytes> {
        self.server_flight.iter().map(|packet| packet.bytes).collect()
    }

    pub(crate) fn client_segment_sizes(&self) -> Vec<Bytes> {
        self.client_flight.iter().map(|packet| packet.bytes).collect()
    }
}

fn first_transmissions(handshake: &Handshake, trace: &Trace, kind: FlightKind, from: Side) -> Vec<FlightPacket> {
    let writes: SmallVec<[&Write; 8]> = handshake.flights_of(kind).flat_map(|flight| &flight.writes).collect();
    let share = |packet: &Packet| {
        let (mut own, mut end) = (Bytes::ZERO, None);
        for span in &packet.spans {
            for write in writes.iter().filter(|write| span.overlaps(write.stream, &write.wire)) {
                let stop = span.wire.end.min(write.wire.end);
                own += stop - span.wire.start.max(write.wire.start);
                end = end.max(Some((span.stream, stop)));
            }
        }
        let end = end?;
        let bytes = if end.0 == Stream::Tcp { own } else { packet.payload };
        Some(FlightPacket { bytes, arrived: packet.arrived, frame: packet.frame, end })
    };
    let mut packets = Vec::with_capacity(if from == Side::Server { trace.packets.len() / 2 } else { 1 });
    let firsts = trace.sent_by(from).filter(|packet| packet.resend.is_none() && !packet.spans.is_empty());
    firsts.filter_map(share).for_each(|packet| packets.push(packet));
    packets.sort_by_key(|packet| packet.end);
    packets
}
