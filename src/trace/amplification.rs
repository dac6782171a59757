//! How a QUIC exchange stood to the server's amplification limit (RFC 9000, 8.1).

use super::{Exchange, Packet, PacketKind};
use crate::{
    handshake::{FlightKind, Stream},
    network::{AMPLIFICATION_FACTOR, Side, Transport},
    units::{Bytes, Nanos},
};

/// What the server was allowed to send before the client answered, and what it had to send. All in UDP payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Amplification {
    /// What the server received before the client had any of its flight.
    pub(crate) received: Bytes,
    /// The server's datagrams through the last one of its flight, without retransmissions.
    pub(crate) flight: Bytes,
    /// What the server sent before the client's answer reached it.
    pub(crate) sent: Bytes,
    /// Whether a token or a Retry had validated the address, so that no limit applied.
    pub(crate) validated: bool,
    /// Whether the server stopped at the limit with part of its flight unsent.
    pub(crate) held_back: bool,
}

impl Amplification {
    /// `None` over TCP, and where the server sent nothing of its flight.
    pub(crate) fn of(exchange: &Exchange) -> Option<Self> {
        let Exchange { handshake, network, trace } = exchange;
        if network.transport != Transport::Quic {
            return None;
        }
        let writes = || handshake.flights_of(FlightKind::Server).flat_map(|flight| &flight.writes);
        let in_flight = |packet: &Packet| {
            let carries = |stream, wire| packet.spans.iter().any(|span| span.overlaps(stream, wire));
            writes().any(|write| write.stream != Stream::OneRtt && carries(write.stream, &write.wire))
        };
        let datagrams: Vec<&Packet> =
            trace.sent_by(Side::Server).filter(|packet| packet.kind != PacketKind::Retry).collect();
        let last = datagrams.iter().rposition(|packet| packet.resend.is_none() && in_flight(packet))?;
        let heard = datagrams.iter().filter(|packet| in_flight(packet)).filter_map(|packet| packet.arrived).min();
        // The server keeps no count of what drew a Retry.
        let retries = trace.sent_by(Side::Server).filter(|packet| packet.kind == PacketKind::Retry);
        let start = retries.filter_map(|packet| packet.arrived).min().unwrap_or(Nanos::ZERO);
        let counted = || trace.sent_by(Side::Client).filter(|packet| packet.sent >= start);
        let delivered = || counted().filter_map(|packet| Some((packet, packet.arrived?)));
        let is_answer = |packet: &Packet| heard.is_some_and(|heard| packet.sent >= heard);
        // Half-way through the answer's journey: a capture knows only one end of it exactly.
        let answered = delivered()
            .find(|(packet, _)| is_answer(packet))
            .map_or(Nanos::NEVER, |(packet, arrived)| (packet.sent + arrived) / 2);
        let unanswered = datagrams.iter().take_while(|packet| packet.sent < answered).count();

        let mut amplification = Self {
            received: delivered().filter(|(packet, _)| !is_answer(packet)).map(|(packet, _)| packet.payload).sum(),
            flight: datagrams[..=last]
                .iter()
                .filter(|packet| packet.resend.is_none())
                .map(|packet| packet.payload)
                .sum(),
            sent: datagrams[..unanswered].iter().map(|packet| packet.payload).sum(),
            validated: network.quic.token || network.quic.retry,
            held_back: false,
        };
        amplification.held_back = !amplification.validated
            && unanswered <= last
            && amplification.sent + network.quic.datagram(Side::Server) > amplification.budget();
        Some(amplification)
    }

    pub(crate) fn budget(&self) -> Bytes {
        self.received * AMPLIFICATION_FACTOR
    }

    /// The budget less the flight. A stack that finishes its last datagram gets by with a little below zero.
    pub(crate) fn margin(&self) -> i64 {
        self.budget().0 as i64 - self.flight.0 as i64
    }

    /// The bytes that the server sent for each byte received, before the client's answer.
    pub(crate) fn factor(&self) -> Option<f64> {
        (self.received > Bytes::ZERO).then(|| self.sent.0 as f64 / self.received.0 as f64)
    }
}
