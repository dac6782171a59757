//! Grouping both sides' messages into flights.

use super::{
    Evidence, Progress, TlsFacts,
    record::ContentType,
    transcript::{Transcript, TranscriptEntry},
};
use crate::{
    base::units::Bytes,
    model::{
        handshake::{Flight, FlightKind, Handshake, Message, MessageKind, Position, Stream, Write},
        network::Side,
    },
};

/// Gives the flights in the order in which they could be sent, and sets the progress and the evidence.
pub(super) fn assemble(client: &Transcript<'_>, server: &Transcript<'_>, facts: &mut TlsFacts) -> Handshake {
    let (client_flights, client_finished) = flights_of(client, server, facts);
    let (server_flights, server_finished) = flights_of(server, client, facts);
    let has_first_flight = server.entries.iter().any(|entry| entry.kind == MessageKind::ServerHelloDone)
        || !facts.is_tls13() && client_flights.iter().any(|flight| flight.kind == FlightKind::Client);
    facts.progress = match (server_finished, client_finished) {
        (true, true) => Progress::Finished,
        _ if server_finished || has_first_flight && facts.version.is_some() => Progress::ServerFlight,
        _ if server.entries.is_empty() => Progress::Hello,
        _ => Progress::Replied,
    };
    Handshake { flights: interleave(client_flights, server_flights) }
}

/// One side's flights, and whether the end of its handshake is known.
fn flights_of(own: &Transcript<'_>, peer: &Transcript<'_>, facts: &mut TlsFacts) -> (Vec<Flight>, bool) {
    let mut flights: Vec<Flight> = Vec::new();
    facts.evidence[own.side].reserve(own.entries.len());
    let finish = finish(own, peer, facts);
    let (preamble, is_foreign) = (preamble(own), facts.foreign_reply.is_some());
    let kinds = (0..own.entries.len()).map(|index| flight_kind(own, peer, index, finish, is_foreign));
    let entries = preamble.iter().map(|entry| (entry, FlightKind::Preamble)).chain(own.entries.iter().zip(kinds));
    let mut flight_ack = 0;
    for (entry, kind) in entries {
        let ack = own.ack_of(entry);
        let goes_on = flights.last().is_some_and(|flight| {
            flight.kind == kind && !starts_anew(flight, entry, ack > flight_ack, facts.is_tls13())
        });
        if !goes_on {
            let after = (ack > 0).then_some(Position { stream: Stream::Tcp, offset: ack.into() });
            flights.push(Flight::new(own.side, kind, after));
            flight_ack = ack;
        }
        let wire = entry.wire.start.into()..entry.wire.end.into();
        if let Some(flight) = flights.last_mut() {
            flight.messages.push(Message { kind: entry.kind, length: entry.length.into(), stream: Stream::Tcp, wire });
        }
        facts.evidence[own.side].push(entry.evidence);
    }
    let mut records = own.records.iter().filter(|record| record.content != ContentType::Unknown).peekable();
    for flight in &mut flights {
        if let (Some(first), Some(last)) = (flight.messages.first(), flight.messages.last()) {
            let wire = first.wire.start..last.wire.end;
            while let Some(record) = records.next_if(|record| record.wire.start < wire.end.as_usize()) {
                flight.records.push(record.wire.len().into());
            }
            flight.writes.push(Write { stream: Stream::Tcp, wire });
        }
    }
    (flights, finish.is_some())
}

/// What came before TLS, one entry for each turn.
fn preamble(own: &Transcript<'_>) -> Vec<TranscriptEntry> {
    let turns = own.sent.turns.iter().map(|turn| turn.start).filter(|&start| 0 < start && start < own.start);
    let ranges = [0].into_iter().chain(turns.clone()).zip(turns.chain([own.start])).map(|(start, end)| start..end);
    let entry = |wire: std::ops::Range<usize>| TranscriptEntry {
        kind: MessageKind::Other,
        length: wire.len(),
        wire,
        evidence: Evidence::Clear,
    };
    ranges.filter(|wire| !wire.is_empty()).map(entry).collect()
}

/// The index of the entry that ends a side's handshake.
fn finish(own: &Transcript<'_>, peer: &Transcript<'_>, facts: &TlsFacts) -> Option<usize> {
    let entries = &own.entries;
    let finished = entries.iter().position(|entry| entry.kind == MessageKind::Finished);
    if finished.is_some() || facts.is_tls13() || facts.version.is_none() {
        return finished;
    }
    // Before TLS 1.3, a Finished that was not captured still ends the side's second turn, or a resuming server's first.
    let first_ack = own.ack_of(entries.first()?);
    let is_first_turn = own.side == Side::Server && facts.resumed;
    let start = entries.iter().position(|entry| is_first_turn || own.ack_of(entry) > first_ack.max(peer.start))?;
    let is_same_turn = |entry: &&TranscriptEntry| {
        own.ack_of(entry) == own.ack_of(&entries[start]) && entry.kind != MessageKind::ApplicationData
    };
    let last = (start + entries[start..].iter().take_while(is_same_turn).count()).checked_sub(1)?;
    entries[last].is_blank().then_some(last)
}

fn flight_kind(
    own: &Transcript<'_>,
    peer: &Transcript<'_>,
    index: usize,
    finish: Option<usize>,
    is_foreign: bool,
) -> FlightKind {
    let (entry, next) = (&own.entries[index], own.entries.get(index + 1).map(|next| next.kind));
    let is_over = finish.is_some_and(|finish| index > finish);
    match (own.side, entry.kind) {
        (_, MessageKind::Alert) if next.is_none() || is_over => FlightKind::Close,
        (Side::Client, _) if is_over => FlightKind::Request,
        (Side::Server, MessageKind::NewSessionTicket) if is_over => FlightKind::Tickets,
        (Side::Server, _) if is_over => FlightKind::Response,

        (Side::Client, MessageKind::ClientHello) => FlightKind::Hello,
        (Side::Client, MessageKind::ChangeCipherSpec) if next == Some(MessageKind::ClientHello) => FlightKind::Hello,
        (Side::Client, MessageKind::ChangeCipherSpec) if next == Some(MessageKind::EarlyData) => FlightKind::Request,
        (Side::Client, MessageKind::EarlyData | MessageKind::ApplicationData) => FlightKind::Request,
        (Side::Client, _) if entry.is_blank() && own.ack_of(entry) <= awaited_by_hello(peer) => FlightKind::Hello,
        (Side::Client, _) if index == 0 => FlightKind::Hello,
        (Side::Client, _) => FlightKind::Client,

        (Side::Server, _) if entry.wire.end <= awaited_by_hello(own) => FlightKind::HelloRetry,
        (Side::Server, _) if is_foreign => FlightKind::Response,
        (Side::Server, _) => FlightKind::Server,
    }
}

/// The most of the server's stream that a client holds when it sends a hello.
fn awaited_by_hello(server: &Transcript<'_>) -> usize {
    let [retry, next @ ..] = &server.entries[..] else { return server.start };
    let is_its_tail = |next: &&TranscriptEntry| {
        next.kind == MessageKind::ChangeCipherSpec || next.is_blank() && server.ack_of(next) == server.ack_of(retry)
    };
    match retry.kind {
        MessageKind::HelloRetryRequest => next.first().filter(is_its_tail).unwrap_or(retry).wire.end,
        _ => server.start,
    }
}

/// Whether an entry opens another flight of the same kind. `has_heard`: the peer has spoken since the flight began.
fn starts_anew(flight: &Flight, entry: &TranscriptEntry, has_heard: bool, is_tls13: bool) -> bool {
    match flight.kind {
        FlightKind::Client | FlightKind::HelloRetry => false,
        FlightKind::Server => {
            let is_done = flight.messages.last().is_some_and(|last| last.kind == MessageKind::ServerHelloDone);
            let may_open =
                entry.is_blank() || matches!(entry.kind, MessageKind::NewSessionTicket | MessageKind::ChangeCipherSpec);
            !is_tls13 && (is_done || has_heard && may_open)
        }
        _ => has_heard,
    }
}

/// Each flight follows the peer's flights that it waited for.
fn interleave(client: Vec<Flight>, server: Vec<Flight>) -> Vec<Flight> {
    let awaited = |flight: &Flight| flight.after.map_or(Bytes::ZERO, |after| after.offset);
    let start = |flight: &Flight| flight.messages.first().map_or(Bytes::ZERO, |first| first.wire.start);
    let mut flights = Vec::with_capacity(client.len() + server.len());
    let mut server = server.into_iter().peekable();
    for flight in client {
        let is_earlier = |theirs: &Flight| start(theirs) < awaited(&flight);
        flights.extend(std::iter::from_fn(|| server.next_if(is_earlier)));
        flights.push(flight);
    }
    flights.extend(server);
    flights
}
