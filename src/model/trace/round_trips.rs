//! How often a handshake crossed the path, counted along the packets that waited for one another.

use super::{Packet, Trace};
use crate::{
    base::units::Nanos,
    model::{
        handshake::{FlightKind, Handshake},
        network::{BySide, Side},
    },
};

/// What one end has heard and sent so far.
#[derive(Default)]
struct End {
    /// The peer's packets, each with its arrival and the crossings that led to it.
    arrivals: Vec<(Nanos, u32)>,
    heard: usize,
    crossings: u32,
    /// The last packet of a flight that it sent: the flight, when it left, and its crossings.
    last_data: Option<(usize, Nanos, u32)>,
}

/// Half the crossings that led to the last packet of the server's flight. It is meant for a trace without loss.
///
/// A packet that only happens to follow an ACK, as after a signature, waited for nothing. So one inside a flight
/// counts as a further crossing only if it ended a pause of half a round trip, and left as the peer's packet came.
pub(super) fn count(handshake: &Handshake, trace: &Trace, rtt: Nanos) -> Option<u32> {
    // A capture infers the times at the far end.
    let slack = rtt / 4;
    let is_servers = |packet: &Packet| handshake.flights_of(FlightKind::Server).any(|flight| packet.carries(flight));
    let last = trace.packets.iter().rposition(|packet| !packet.spans.is_empty() && is_servers(packet))?;
    let mut ends = BySide::from_fn(|_| End { arrivals: Vec::with_capacity(last + 1), ..End::default() });
    let mut most = None;
    for packet in trace.packets[..=last].iter().filter(|packet| packet.resend.is_none()) {
        let flights = if packet.spans.is_empty() { &[] } else { &handshake.flights[..] };
        let flight = flights.iter().position(|flight| packet.carries(flight));
        let crossings = ends[packet.from].send(packet, flight, rtt, slack);
        if let Some(at) = packet.arrived {
            ends[packet.from.peer()].arrivals.push((at, crossings));
        }
        if packet.from == Side::Server
            && flight.is_some_and(|flight| handshake.flights[flight].kind == FlightKind::Server)
        {
            most = most.max(Some(crossings));
        }
    }
    most.map(|crossings| crossings / 2)
}

impl End {
    fn send(&mut self, packet: &Packet, flight: Option<usize>, rtt: Nanos, slack: Nanos) -> u32 {
        while let Some(&(_, crossings)) = self.arrivals.get(self.heard).filter(|&&(at, _)| at <= packet.sent + slack) {
            (self.heard, self.crossings) = (self.heard + 1, self.crossings.max(crossings));
        }
        let Some(flight) = flight else { return self.crossings + 1 };
        let is_prompted = self.arrivals[..self.heard].last().is_some_and(|&(at, _)| packet.sent <= at + slack);
        let crossings = match self.last_data {
            Some((earlier, sent, crossings))
                if earlier == flight && !(is_prompted && packet.sent >= sent + rtt / 2) =>
            {
                crossings
            }
            _ => self.crossings + 1,
        };
        self.last_data = Some((flight, packet.sent, crossings));
        crossings
    }
}
