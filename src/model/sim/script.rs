//! The two applications: each writes its next flight once it holds what that flight waits for.

use smallvec::SmallVec;

use super::engine::{Endpoint, Until};
use crate::{
    base::units::Nanos,
    model::{
        handshake::{Flight, FlightKind, Handshake, Position},
        network::{BySide, Side},
        trace::Timing,
    },
};

pub(super) struct Script<'a> {
    flights: BySide<SmallVec<[&'a Flight; 4]>>,
    /// Where the server flight, the client flight and the response end.
    server_end: Option<Position>,
    client_end: Option<Position>,
    response_end: Option<Position>,
    closes: bool,
    progress: ScriptState,
}

#[derive(Clone, Copy, Default)]
struct ScriptState {
    written: BySide<usize>,
    /// When the next flight will have been computed.
    due: BySide<Option<Nanos>>,
    timing: Timing,
    round_trips: Option<u32>,
    /// Those that had passed when the server held the client's Finished.
    complete_round_trips: u32,
    /// The run goes on while any of these is to come.
    awaited: Milestones,
}

/// A set of them, as bits.
type Milestones = u8;
const HANDSHAKE: Milestones = 1;
const COMPLETE: Milestones = 2;
const RESPONSE: Milestones = 4;
const SILENCE: Milestones = 8;

impl<'a> Script<'a> {
    pub(super) fn new(handshake: &'a Handshake) -> Self {
        Self {
            flights: BySide::from_fn(|side| handshake.flights.iter().filter(|flight| flight.from == side).collect()),
            server_end: handshake.end_of(FlightKind::Server),
            client_end: handshake.end_of(FlightKind::Client),
            response_end: handshake.end_of(FlightKind::Response),
            closes: handshake.flights_of(FlightKind::Close).next().is_some(),
            progress: ScriptState::default(),
        }
    }

    pub(super) fn restart(&mut self, until: Until) {
        let planned = |end: Option<Position>, milestone| if end.is_some() { milestone } else { 0 };
        let handshake = planned(self.server_end, HANDSHAKE);
        let awaited = match until {
            Until::ServerFlight => handshake,
            Until::LastMilestone if !self.closes => {
                handshake | planned(self.client_end, COMPLETE) | planned(self.response_end, RESPONSE)
            }
            Until::LastMilestone | Until::Silence => SILENCE,
        };
        self.progress = ScriptState { awaited, ..ScriptState::default() };
    }

    #[inline]
    pub(super) fn next_write(&self, side: Side) -> Nanos {
        self.progress.due[side].unwrap_or(Nanos::NEVER)
    }

    #[inline]
    pub(super) fn take_due(&mut self, side: Side, end: &impl Endpoint, now: Nanos) -> Option<&'a Flight> {
        let ScriptState { written, due, timing, .. } = &mut self.progress;
        let flight = *self.flights[side].get(written[side])?;
        let may_start = || end.is_open() && flight.after.is_none_or(|position| holds(end, position));
        if due[side].is_none() && may_start() {
            due[side] = Some(now + flight.delay);
        }
        due[side].take_if(|due| *due <= now)?;
        written[side] += 1;
        if flight.kind == FlightKind::Hello {
            timing.hello_sent.get_or_insert(now);
        }
        Some(flight)
    }

    #[inline]
    pub(super) fn note_milestones(&mut self, side: Side, end: &impl Endpoint, now: Nanos, crossings: u32) {
        let ScriptState { timing, round_trips, complete_round_trips, awaited, .. } = &mut self.progress;
        let mut reach = |bit: Milestones, milestone: &mut Option<Nanos>, position: Option<Position>| {
            let is_new = milestone.is_none() && position.is_some_and(|position| holds(end, position));
            if is_new {
                *milestone = Some(now);
                *awaited &= !bit;
            }
            is_new
        };
        if side == Side::Server {
            if reach(COMPLETE, &mut timing.complete, self.client_end) {
                *complete_round_trips = crossings / 2;
            }
            return;
        }
        if end.is_accepted() && reach(HANDSHAKE, &mut timing.handshake, self.server_end) {
            *round_trips = Some(crossings / 2);
        }
        reach(RESPONSE, &mut timing.response, self.response_end);
    }

    /// Whether nothing that is timed or counted is still to come.
    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.progress.awaited == 0
    }

    pub(super) fn timing(&self) -> Timing {
        self.progress.timing
    }

    /// Until the client holds the server flight, and from then until the server holds the client's.
    pub(super) fn round_trips(&self) -> (Option<u32>, u32) {
        let ScriptState { round_trips, complete_round_trips, .. } = self.progress;
        (round_trips, round_trips.map_or(0, |trips| complete_round_trips.saturating_sub(trips)))
    }
}

#[inline]
fn holds(end: &impl Endpoint, position: Position) -> bool {
    end.held(position.stream) >= position.offset
}
