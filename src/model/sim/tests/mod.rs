//! Conversations of plain lengths, for tests of the engine.

mod linux;
mod properties;

use crate::{
    base::units::Bytes,
    model::{
        handshake::{Flight, FlightKind, Handshake, Stream, Write},
        network::{BySide, Side},
    },
};

/// Flights of these writes over TCP, each waiting for all that the peer has written before it.
fn conversation(flights: &[(Side, FlightKind, &[u64])]) -> Handshake {
    let (mut handshake, mut written) = (Handshake::default(), BySide::<Bytes>::default());
    for &(from, kind, writes) in flights {
        let after = handshake.flights.iter().rfind(|flight| flight.from != from).and_then(Flight::end);
        let flight = handshake.flights.push_mut(Flight::new(from, kind, after));
        for &length in writes {
            let start = written[from];
            written[from] += Bytes(length);
            flight.writes.push(Write { stream: Stream::Tcp, wire: start..written[from] });
        }
    }
    handshake
}

/// A one-segment hello, a server flight of these writes, and a Finished.
pub(crate) fn server_writes(writes: &[u64]) -> Handshake {
    conversation(&[
        (Side::Client, FlightKind::Hello, &[1_413]),
        (Side::Server, FlightKind::Server, writes),
        (Side::Client, FlightKind::Client, &[80]),
    ])
}
