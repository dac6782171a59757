//! From each side's messages to flights, and how far the handshake got.

use super::reading::QuicReading;
use crate::{
    model::{
        handshake::{Flight, FlightKind, Handshake, Message, MessageKind, Stream, Write},
        network::Side,
    },
    tls::dissect::Progress,
};

impl QuicReading<'_> {
    pub(super) fn flights(&mut self) -> Handshake {
        self.tls.progress = self.progress();
        let mut flights = Vec::new();
        for from in Side::BOTH {
            for message in &self.messages[from] {
                let kind = flight_of(from, message);
                let continues = |flight: &Flight| {
                    (flight.from, flight.kind) == (from, kind) && message.kind != MessageKind::ClientHello
                };
                if !flights.last().is_some_and(continues) {
                    flights.push(Flight::new(from, kind, None));
                }
                flights.last_mut().into_iter().for_each(|flight| append(flight, message));
            }
        }
        Handshake { flights: in_turns(flights) }
    }

    fn progress(&self) -> Progress {
        let answered = self.client_answer().is_some();
        let is_whole = |side: Side| {
            let mut flight = self.messages[side].iter().filter(|message| message.stream == Stream::Handshake);
            let lacks_bytes = self.gaps[side].iter().any(|gap| gap.stream != Stream::OneRtt);
            match flight.next_back().map(|message| message.kind) {
                Some(MessageKind::Finished) => !lacks_bytes || answered,
                Some(MessageKind::Encrypted | MessageKind::Other) => answered,
                _ => false,
            }
        };
        if !self.pieces.iter().any(|piece| piece.frame.from == Side::Server) {
            Progress::Hello
        } else if !is_whole(Side::Server) {
            Progress::Replied
        } else if is_whole(Side::Client) {
            Progress::Finished
        } else {
            Progress::ServerFlight
        }
    }
}

fn flight_of(from: Side, message: &Message) -> FlightKind {
    match (from, message.stream) {
        (Side::Client, Stream::Initial) => FlightKind::Hello,
        (Side::Client, Stream::Handshake) => FlightKind::Client,
        (Side::Client, _) => FlightKind::Request,
        (Side::Server, Stream::OneRtt) => FlightKind::Tickets,
        (Side::Server, _) if message.kind == MessageKind::HelloRetryRequest => FlightKind::HelloRetry,
        (Side::Server, _) => FlightKind::Server,
    }
}

fn append(flight: &mut Flight, message: &Message) {
    match flight.writes.last_mut() {
        Some(write) if write.stream == message.stream => write.wire.end = message.wire.end,
        _ => flight.writes.push(Write { stream: message.stream, wire: message.wire.clone() }),
    }
    flight.messages.push(message.clone());
}

/// The sides take turns, the client first, and each flight waits for the peer's before it.
fn in_turns(flights: Vec<Flight>) -> Vec<Flight> {
    let (client, server): (Vec<_>, Vec<_>) = flights.into_iter().partition(|flight| flight.from == Side::Client);
    let (mut client, mut server) = (client.into_iter().peekable(), server.into_iter().peekable());
    let mut turns: Vec<Flight> = Vec::new();
    while client.peek().is_some() || server.peek().is_some() {
        for mut flight in client.next().into_iter().chain(server.next()) {
            flight.after = turns.iter().rfind(|earlier| earlier.from != flight.from).and_then(Flight::end);
            turns.push(flight);
        }
    }
    turns
}
