//! How a QUIC exchange stood to the server's amplification limit (RFC 9000, 8.1).

use super::{Exchange, Packet, PacketKind};
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{FlightKind, Stream},
        network::{AMPLIFICATION_FACTOR, Side, Transport},
    },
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
    /// `None` where the transport has no such limit, and where the server sent nothing of its flight.
    pub(crate) fn of(exchange: &Exchange) -> Option<Self> {
        if exchange.network.transport != Transport::Quic {
            return None;
        }
        let (first, sent_handshake) = Self::until_answer_to(exchange, &[Stream::Initial, Stream::Handshake])?;
        if first.held_back || sent_handshake {
            return Some(first);
        }
        // Some servers send their ServerHello ahead. Its ACK adds to the budget, and validates nothing.
        Some(Self::until_answer_to(exchange, &[Stream::Handshake]).map_or(first, |(later, _)| later))
    }

    /// Counts until the client answers the flight's first datagram with one of `streams`.
    /// It also says whether the server had sent Handshake bytes by then.
    fn until_answer_to(exchange: &Exchange, streams: &[Stream]) -> Option<(Self, bool)> {
        let Exchange { handshake, network, trace } = exchange;
        let carries = |packet: &Packet, streams: &[Stream]| {
            let writes = handshake.flights_of(FlightKind::Server).flat_map(|flight| &flight.writes);
            let mut writes = writes.filter(|write| streams.contains(&write.stream));
            writes.any(|write| packet.spans.iter().any(|span| span.overlaps(write.stream, &write.wire)))
        };
        let (retries, datagrams): (Vec<&Packet>, Vec<&Packet>) =
            trace.sent_by(Side::Server).partition(|packet| packet.kind == PacketKind::Retry);
        let last = datagrams.iter().rposition(|packet| packet.resend.is_none() && carries(packet, streams))?;
        let heard = first_arrival(datagrams.iter().copied().filter(|packet| carries(packet, streams)));
        // The server keeps no count of what drew a Retry.
        let start = first_arrival(retries).unwrap_or(Nanos::ZERO);
        let counted = trace.sent_by(Side::Client).filter(|packet| packet.sent >= start && packet.arrived.is_some());
        let (answers, hello): (Vec<&Packet>, Vec<&Packet>) =
            counted.partition(|packet| heard.is_some_and(|heard| packet.sent >= heard));
        // Half-way through the answer's journey: a capture knows only one end of it exactly.
        let answered = answers.first().and_then(|answer| Some((answer.sent + answer.arrived?) / 2));
        let unanswered =
            &datagrams[..datagrams.iter().take_while(|packet| packet.sent < answered.unwrap_or(Nanos::NEVER)).count()];

        let mut amplification = Self {
            received: payload(&hello),
            flight: payload(datagrams[..=last].iter().filter(|packet| packet.resend.is_none())),
            sent: payload(unanswered),
            validated: network.quic.token || network.quic.retry,
            held_back: false,
        };
        amplification.held_back = !amplification.validated
            && unanswered.len() <= last
            && amplification.sent + network.quic.datagram(Side::Server) > amplification.budget();
        Some((amplification, unanswered.iter().any(|packet| carries(packet, &[Stream::Handshake]))))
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

fn first_arrival<'a>(packets: impl IntoIterator<Item = &'a Packet>) -> Option<Nanos> {
    packets.into_iter().filter_map(|packet| packet.arrived).min()
}

fn payload<'a>(packets: impl IntoIterator<Item = &'a &'a Packet>) -> Bytes {
    packets.into_iter().map(|packet| packet.payload).sum()
}
