//! From an observed connection to its path, its model and the causes of its time.
//!
//! The path comes first, then the timeline with its losses. The causes are read off that timeline, so they
//! hold for any stack. The engine is asked only whether it agrees, and what a fix would save.

mod account;
mod blame;
mod departure;
mod eap;
mod ending;
mod findings;
mod fixes;
mod hint;
mod inputs;
mod limit;
mod losses;
mod model;
mod nagle;
mod notes;
mod path;
mod pause;
mod rate;
mod reconstruct;
mod refusal;
mod sender;
mod sighting;
mod stall;
mod thresholds;
mod timeline;
mod verdict;
mod wording;
mod writes;

pub(crate) use ending::{Ending, Reason};
pub(crate) use model::Model;
#[cfg(feature = "cli")]
pub(crate) use model::PAUSE_IN_FLIGHT;
pub(crate) use verdict::*;
pub(crate) use wording::HelloSplit;

use self::{
    account::Account,
    departure::Departure,
    fixes::Fixer,
    model::Clues,
    path::Relay,
    refusal::Refusal,
    stall::NarrowHop,
    timeline::{MAX_PACKETS, Timeline},
    wording::Context,
};
use crate::{
    base::{error::Result, units::Nanos},
    capture::Connection,
    explain::Code,
    model::{
        handshake::FlightKind,
        network::{Network, Side, Transport},
        trace::{Exchange, Outcome},
    },
    pki::algorithm::Group,
    scenario::Setting,
    tls::dissect::{Progress, Version},
};

/// Everything that is concluded about one connection.
pub(crate) struct Diagnosis {
    /// The capture's packets, and those that it implies.
    pub(crate) observed: Exchange,
    pub(crate) outcome: Outcome,
    pub(crate) is_two_way: bool,
    pub(crate) ending: Ending,
    /// `None` if it completed.
    pub(crate) reason: Option<Reason>,
    refusal: Option<Refusal>,
    /// The end that closed first.
    closed_by: Option<Side>,
    relay: Option<Relay>,
    /// `outcome`'s time of the handshake without any correction for the way to the client.
    pub(crate) captured_time: Option<Nanos>,
    /// How long the first response waited for an ACK, and the frames around that.
    held_response: Option<(Nanos, [Option<u64>; 2])>,
    /// Whether it has too many packets to be followed to its end.
    pub(crate) is_too_long: bool,
    pub(crate) path: PathFacts,
    pub(crate) hello: Option<HelloSplit>,
    /// `None` without a server flight; an error if no network could be as the capture and the flags have it.
    pub(crate) model: Option<Result<Box<Model>>>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) least_round_trips: u32,
    pub(crate) causes: Vec<Cause>,
    pub(crate) client_flight: Option<ClientFlight>,
    /// The rules of the model that its agreement rests on.
    pub(crate) tested: Vec<Code>,
    pub(crate) ruled_out: Vec<Code>,
    pub(crate) losses: Vec<Loss>,
}

/// What the packets show before the engine is asked.
struct Observation<'t, 'a> {
    timeline: &'t Timeline<'a>,
    exchange: Exchange,
    outcome: Outcome,
    /// Of the server's first flight, which holds its certificates.
    departure: Option<Departure<'t, 'a>>,
    narrow: Option<NarrowHop>,
    account: Account,
    is_finished: bool,
}

type Modelled = (Option<Result<Box<Model>>>, Vec<Input>);

impl Diagnosis {
    /// `given` holds settings of the network and the stack, which replace those inferred.
    pub(crate) fn of(connection: &Connection, given: &[Setting]) -> Self {
        Self::of_each(std::slice::from_ref(connection), given).swap_remove(0)
    }

    /// Each stage runs for all connections before the next begins: the code of one fits the processor's caches, and
    /// that of all does not.
    pub(crate) fn of_each(connections: &[Connection], given: &[Setting]) -> Vec<Self> {
        let over_ip = connections.iter().filter(|connection| connection.eap.is_none());
        let timelines: Vec<_> = over_ip.map(reconstruct::timeline).collect();
        let mut observations: Vec<_> = timelines.iter().map(Observation::of).collect();
        observations.iter_mut().for_each(Observation::open_account);
        // What was observed, and why, must not depend on the flags.
        let models: Vec<_> = observations.iter().map(|seen| seen.model(&[])).collect();
        let mut modelled = observations.into_iter().zip(models);
        let mut diagnoses = Vec::with_capacity(connections.len());
        for connection in connections {
            match &connection.eap {
                Some(facts) => diagnoses.push(eap::diagnose(connection, facts)),
                None => diagnoses.extend(modelled.next().map(|(seen, model)| Self::conclude(seen, model, given))),
            }
        }
        diagnoses
    }

    fn conclude(mut seen: Observation<'_, '_>, (unflagged, inputs): Modelled, given: &[Setting]) -> Self {
        let (timeline, connection) = (seen.timeline, seen.timeline.connection);
        let flagged = (!given.is_empty()).then(|| seen.model(given));
        let fitted = unflagged.as_ref().and_then(|model| model.as_deref().ok());
        let compared = flagged.as_ref().map_or(fitted, |(model, _)| model.as_ref()?.as_deref().ok());
        if let Some(model) = fitted {
            seen.exchange.network = model.inferred.clone();
        }
        let refusal = Refusal::find(connection, Some(timeline));
        let hang = seen.close_account(fitted, refusal.is_some());

        let (departure, narrow) = (seen.departure.as_ref(), seen.narrow);
        let path = findings::path_facts(timeline, departure, fitted);
        let losses = findings::losses(timeline);
        let context = Context { timeline, departure, narrow, losses: &losses, window: path.initcwnd };
        let (ending, reason) = Ending::of(timeline, refusal, seen.is_finished, hang);
        let (compared, group) =
            (compared.filter(|it| !it.misses(ending)), connection.tls.group.and_then(Group::from_code_point));
        let fixer = |is_for_client_flight| compared.map(|model| Fixer { model, narrow, group, is_for_client_flight });
        let causes = findings::causes(seen.account.waits, &context, fixer(false).as_ref());
        let timing = seen.outcome.timing;
        let client_flight = seen.account.client_flight.and_then(|mut waits| {
            let (ms, least_ms) = (timing.complete?.saturating_sub(timing.handshake?), timeline.path.one_way());
            account::settle(&mut waits, ms.saturating_sub(least_ms));
            let causes = findings::causes(waits, &context, fixer(true).as_ref());
            let agrees = compared.and_then(|model| model.complete_agrees);
            Some(ClientFlight { segments: seen.outcome.client_flight.len(), ms, least_ms, agrees, causes })
        });
        let tested = compared.map(|model| findings::tested(&causes, model)).unwrap_or_default();
        let (model, inputs) = flagged.unwrap_or((unflagged, inputs));
        let can_tell = seen.is_finished && timeline.is_timed();
        let hello = connection.handshake.flights_of(FlightKind::Hello).next();
        Self {
            ruled_out: if can_tell { findings::ruled_out(&causes, &context) } else { Vec::new() },
            captured_time: seen.outcome.timing.handshake.and_then(|held| timeline.captured_time(held)),
            held_response: departure
                .filter(|_| timeline.transport() == Transport::Tcp && can_tell)
                .and_then(Departure::held_response),
            observed: seen.exchange,
            outcome: seen.outcome,
            is_two_way: timeline.is_two_way(),
            ending,
            reason,
            refusal,
            closed_by: timeline.close().map(|close| close.packet.from),
            relay: timeline.path.relay,
            client_flight,
            tested,
            is_too_long: timeline.is_cut_off && !seen.is_finished,
            path,
            hello: hello.map(|hello| HelloSplit::of(timeline, &timeline.first_transmissions(hello))),
            model,
            inputs,
            least_round_trips: least_round_trips(timeline),
            causes,
            losses,
        }
    }
}

impl<'t, 'a> Observation<'t, 'a> {
    fn of(timeline: &'t Timeline<'a>) -> Self {
        let connection = timeline.connection;
        let network = Network { transport: connection.transport, rtt: timeline.path.rtt(), ..Network::default() };
        let exchange = Exchange { handshake: model::outline(&connection.handshake), network, trace: timeline.trace() };
        let mut outcome = exchange.outcome();
        let is_finished = has_last_server_flight(connection) && outcome.timing.handshake.is_some();
        if !(is_finished && timeline.is_timed() && timeline.has_start()) {
            outcome.withhold_times();
        }
        let narrow = NarrowHop::find(timeline, is_finished);
        Self { timeline, exchange, outcome, departure: None, narrow, account: Account::default(), is_finished }
    }

    fn open_account(&mut self) {
        let timeline = self.timeline;
        let flight = timeline.connection.handshake.flights_of(FlightKind::Server).next();
        self.departure = flight.map(|flight| Departure::of(timeline, flight));
        if timeline.is_timed() {
            self.account = Account::of(timeline, &self.exchange.trace, self.departure.as_ref());
        }
    }

    fn model(&self, given: &[Setting]) -> Modelled {
        let connection = self.timeline.connection;
        let is_bounded = connection
            .handshake
            .flights
            .iter()
            .filter(|flight| flight.kind.is_handshake())
            .all(|flight| flight.records.len() <= MAX_PACKETS);
        let is_whole = connection.tls.progress >= Progress::ServerFlight
            && is_bounded
            && (self.is_finished || !self.timeline.is_cut_off);
        let Some(departure) = self.departure.as_ref().filter(|_| is_whole) else { return (None, Vec::new()) };
        let Self { timeline, account, narrow, outcome, .. } = self;
        let evidence = Clues { timeline, departure, account, narrow: *narrow, observed: outcome };
        let model = Model::fit(&evidence, given);
        let inputs = model.as_ref().map(|model| inputs::list(&evidence, model, given));
        let inputs = inputs.unwrap_or_default();
        (Some(model), inputs)
    }

    /// Makes the account add up to the handshake's time, or ends it with a wait. Gives its cause if that was a hang.
    fn close_account(&mut self, model: Option<&Model>, is_refused: bool) -> Option<Code> {
        let (timeline, connection) = (self.timeline, self.timeline.connection);
        findings::apportion(&mut self.account, timeline, model, self.narrow);
        if let Some(time) = self.outcome.timing.handshake {
            let least = timeline.path.rtt() * least_round_trips(timeline).into();
            account::settle(&mut self.account.waits, time.saturating_sub(least));
        }
        let is_over = self.is_finished || connection.tls.progress == Progress::Finished;
        let is_explained = is_refused || connection.tls.foreign_reply.is_some();
        let is_followed = !connection.artifacts.clock_jumps && timeline.is_watched() && !timeline.is_cut_off;
        let last = (!is_over && !is_explained && is_followed).then(|| stall::last_wait(timeline, self.narrow))??;
        // It covers the waits that fell into it.
        self.account.waits.retain(|wait| wait.since < last.wait.since || wait.code == Code::HelloRetry);
        self.account.waits.push(last.wait);
        last.is_hang.then_some(last.wait.code)
    }
}

/// A full handshake before TLS 1.3 has two server flights (RFC 5246, 7.3).
fn server_flights(connection: &Connection) -> u32 {
    let is_older = connection.tls.version.is_some_and(|version| version < Version::Tls13);
    1 + u32::from(is_older && !connection.tls.resumed)
}

fn least_round_trips(timeline: &Timeline<'_>) -> u32 {
    let opening = if timeline.is_fast_open() { 0 } else { timeline.transport().opening_round_trips() };
    opening + server_flights(timeline.connection)
}

fn has_last_server_flight(connection: &Connection) -> bool {
    connection.tls.progress >= Progress::ServerFlight
        && connection.handshake.flights_of(FlightKind::Server).count() >= server_flights(connection) as usize
}
