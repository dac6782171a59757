//! How the observed flights were handed to TCP. A capture shows this only through its short segments.

use std::sync::Arc;

use super::timeline::Timeline;
use crate::{
    base::units::{Bytes, Nanos},
    model::{
        handshake::{Flight, FlightKind, Handshake, Stream, Write},
        network::Transport,
    },
    tls::{Stack, program::Catalogue},
};

/// Where the server's writes end.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cuts {
    /// Whose rule gives them. `None`: they were copied from the short segments.
    pub(super) stack: Option<Arc<Stack>>,
    pub(super) ends: Vec<Bytes>,
}

impl Cuts {
    /// The rules that could have left the short segments seen, or failing all, a copy of those.
    /// Most replays need only the first, so each is made when it is asked for.
    pub(super) fn candidates(
        timeline: &Timeline<'_>,
        given: Option<Arc<Stack>>,
        fills_receiver: bool,
    ) -> impl Iterator<Item = Self> {
        let flights = || timeline.connection.handshake.flights_of(FlightKind::Server);
        let has_records = match timeline.transport() {
            Transport::Tcp | Transport::EapTls => true,
            Transport::Quic => false,
        };
        let is_open = has_records && given.is_none();
        let seen: Vec<Bytes> = flights().filter(|_| is_open).flat_map(|flight| short_ends(timeline, flight)).collect();
        let known = Catalogue::built_in().stacks().filter(move |_| is_open).cloned();
        let stacks = given.filter(|_| has_records).into_iter().chain(known);
        let by_rule = move |stack: Arc<Stack>| Self {
            ends: flights().flat_map(|flight| ends_by(&stack, flight)).collect(),
            stack: Some(stack),
        };
        let copy = (is_open || !has_records).then(|| Self { stack: None, ends: seen.clone() });
        // A full receive window cuts segments short too.
        let fits = move |cuts: &Self| fills_receiver || seen.iter().all(|end| cuts.ends.contains(end));
        let mut known = Vec::new();
        stacks.map(by_rule).filter(fits).chain(copy).filter(move |cuts| {
            let is_new = !known.contains(&cuts.ends);
            known.push(cuts.ends.clone());
            is_new
        })
    }

    /// The ends whose segments the model cannot be said to predict.
    pub(super) fn copied(&self) -> &[Bytes] {
        if self.stack.is_none() { &self.ends } else { &[] }
    }

    /// `handshake` with these writes. Where the server took a break between two, a flight of its own follows.
    pub(super) fn apply(&self, handshake: &Handshake, breaks: &[(Bytes, Nanos)]) -> Handshake {
        let mut flights = Vec::with_capacity(handshake.flights.len());
        for mut flight in handshake.flights.iter().cloned() {
            if flight.kind == FlightKind::Server {
                cut(&mut flight, &self.ends);
                for &(at, pause) in breaks {
                    flights.extend(break_at(&mut flight, at, pause));
                }
            }
            flights.push(flight);
        }
        Handshake { flights }
    }
}

/// Takes the writes before `at` out of `flight`, which goes on after `pause`. A break inside a write goes in front.
fn break_at(flight: &mut Flight, at: Bytes, pause: Nanos) -> Option<Flight> {
    let place = flight.writes.iter().position(|write| write.wire.contains(&at))?;
    if place == 0 || flight.writes[place].wire.start != at {
        flight.delay += pause;
        return None;
    }
    let mut before = Flight::new(flight.from, flight.kind, flight.after);
    before.writes = flight.writes.drain(..place).collect();
    before.delay = std::mem::replace(&mut flight.delay, pause);
    Some(before)
}

/// Ends a write at each short segment. This serves the flights that are not compared.
pub(super) fn copy(timeline: &Timeline<'_>, flight: &mut Flight) {
    let ends = short_ends(timeline, flight);
    cut(flight, &ends);
}

fn ends_by(stack: &Stack, flight: &Flight) -> Vec<Bytes> {
    let mut end = flight.writes.first().map_or(Bytes::ZERO, |write| write.wire.start);
    let last = end + flight.bytes();
    let ends = stack.writes().cut(&flight.records).into_iter().map(|length| {
        end += length;
        end
    });
    ends.filter(|&end| end < last).collect()
}

/// Where short segments end inside `flight`.
fn short_ends(timeline: &Timeline<'_>, flight: &Flight) -> Vec<Bytes> {
    let full = timeline.path.full_payload(flight.from);
    let last = flight.end().map_or(Bytes::ZERO, |end| end.offset);
    let packets = timeline.first_transmissions(flight);
    // After a loss, a short segment inside a write comes from a lowered path MTU.
    let is_lossless = timeline.losses().next().is_none();
    let shorts = packets.iter().filter(|sent| sent.packet.payload < full && (is_lossless || sent.is_pushed()));
    let mut ends: Vec<Bytes> =
        shorts.filter_map(|sent| Some(sent.packet.spans.last()?.wire.end)).filter(|&end| end < last).collect();
    ends.sort_unstable();
    ends
}

fn cut(flight: &mut Flight, ends: &[Bytes]) {
    let (Some(first), Some(last)) = (flight.writes.first(), flight.writes.last()) else { return };
    if first.stream != Stream::Tcp {
        return;
    }
    let (mut start, stop) = (first.wire.start, last.wire.end);
    flight.writes.clear();
    for &end in ends.iter().chain([&stop]) {
        if start < end && end <= stop {
            flight.writes.push(Write { stream: Stream::Tcp, wire: start..end });
            start = end;
        }
    }
}
