//! One side's application: it writes its next flight once it holds what that flight waits for.

use smallvec::SmallVec;

use super::engine::{Endpoint, Until};
use crate::{
    base::units::Nanos,
    model::{
        handshake::{Flight, FlightKind, Handshake, Position},
        network::Side,
    },
};

pub(super) struct Script<'a> {
    flights: SmallVec<[&'a Flight; 4]>,
    /// Where the peer's flight ends, and the response, which only a client waits for.
    ends: [Option<Position>; 2],
    side: Side,
    closes: bool,
    written: usize,
    next: Option<&'a Flight>,
    /// When that flight will have been computed; never until it has begun.
    due: Nanos,
    /// Those of `ends` that it does not hold yet.
    unreached: [Option<Position>; 2],
    /// The run goes on while either side has one of these: a bit for each of `ends`, and [`SILENCE`].
    awaited: u8,
    pub(super) milestones: Milestones,
}

/// When one side got how far.
#[derive(Clone, Copy, Default)]
pub(super) struct Milestones {
    pub(super) hello_sent: Option<Nanos>,
    /// It holds the peer's flight.
    pub(super) flight: Option<Nanos>,
    /// Half the crossings of the path until then.
    pub(super) round_trips: u32,
    pub(super) response: Option<Nanos>,
}

const FLIGHT: u8 = 1;
const RESPONSE: u8 = 2;
const SILENCE: u8 = 4;

impl<'a> Script<'a> {
    pub(super) fn new(side: Side, handshake: &'a Handshake) -> Self {
        Self {
            flights: handshake.flights.iter().filter(|flight| flight.from == side).collect(),
            ends: match side {
                Side::Client => [handshake.end_of(FlightKind::Server), handshake.end_of(FlightKind::Response)],
                Side::Server => [handshake.end_of(FlightKind::Client), None],
            },
            side,
            closes: handshake.flights_of(FlightKind::Close).next().is_some(),
            written: 0,
            next: None,
            due: Nanos::NEVER,
            unreached: [None; 2],
            awaited: 0,
            milestones: Milestones::default(),
        }
    }

    #[inline]
    pub(super) fn restart(&mut self, until: Until) {
        let [flight, response] = self.ends.map(|end| u8::from(end.is_some()));
        self.awaited = match until {
            Until::ServerFlight => flight * FLIGHT * u8::from(self.side == Side::Client),
            Until::LastMilestone if !self.closes => flight * FLIGHT + response * RESPONSE,
            Until::LastMilestone | Until::Silence => SILENCE,
        };
        (self.written, self.next, self.due) = (0, self.flights.first().copied(), Nanos::NEVER);
        (self.unreached, self.milestones) = (self.ends, Milestones::default());
    }

    #[inline]
    pub(super) fn next_write(&self) -> Nanos {
        self.due
    }

    #[inline]
    pub(super) fn take_due(&mut self, end: &impl Endpoint, now: Nanos) -> Option<&'a Flight> {
        let flight = self.next?;
        if self.due == Nanos::NEVER {
            if !(end.is_open() && flight.after.is_none_or(|position| holds(end, position))) {
                return None;
            }
            self.due = now + flight.delay;
        }
        if self.due > now {
            return None;
        }
        self.written += 1;
        (self.next, self.due) = (self.flights.get(self.written).copied(), Nanos::NEVER);
        if flight.kind == FlightKind::Hello {
            self.milestones.hello_sent.get_or_insert(now);
        }
        Some(flight)
    }

    #[inline]
    pub(super) fn note_milestones(&mut self, end: &impl Endpoint, now: Nanos, crossings: u32) {
        let [flight, response] = &mut self.unreached;
        if flight
            .take_if(|position| holds(end, *position) && (end.is_accepted() || self.side == Side::Server))
            .is_some()
        {
            (self.milestones.flight, self.milestones.round_trips) = (Some(now), crossings / 2);
            self.awaited &= !FLIGHT;
        }
        if response.is_some() && response.take_if(|position| holds(end, *position)).is_some() {
            self.milestones.response = Some(now);
            self.awaited &= !RESPONSE;
        }
    }

    /// Whether nothing that is timed or counted is still to come on this side.
    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.awaited == 0
    }
}

#[inline]
fn holds(end: &impl Endpoint, position: Position) -> bool {
    end.held(position.stream) >= position.offset
}
