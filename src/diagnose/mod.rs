//! From an observed connection to its path, its model and the causes of its time.
//!
//! The path comes first, then the timeline with its losses. The causes are read off that timeline, so they
//! hold for any stack. The engine is asked only whether it agrees, and what a fix would save.

mod account;
mod burst;
mod fixes;
mod inputs;
mod losses;
mod model;
mod path;
mod rate;
mod sighting;
mod stall;
mod timeline;
mod verdict;
mod wording;
mod writes;

pub(crate) use model::Model;
pub(crate) use verdict::*;
pub(crate) use wording::HelloSplit;

use self::{
    account::{Account, Wait},
    burst::Departure,
    model::Evidence,
    stall::Narrow,
    timeline::Timeline,
    wording::Context,
};
use crate::{
    capture::Connection,
    compare::{Run, held},
    error::Result,
    handshake::FlightKind,
    network::{DropList, Network, Side, Transport},
    scenario::Setting,
    tls::dissect::{Progress, Version},
    trace::Exchange,
    units::Nanos,
};

/// A cause below this, or below a twentieth of the round trip, is listed without asking the engine about it.
const WORTH_FIXING: Nanos = Nanos::millis(5);
const MOST_FRAMES: usize = 8;

/// Everything that is concluded about one connection.
pub(crate) struct Diagnosis {
    /// The capture's packets, and those that it implies.
    pub(crate) observed: Exchange,
    pub(crate) run: Run,
    pub(crate) is_two_way: bool,
    /// Whether the client got the server's last flight.
    pub(crate) is_finished: bool,
    /// Whether the handshake stopped for longer than it could have by itself.
    pub(crate) has_hung: bool,
    /// Whether either side sent a FIN or a reset.
    pub(crate) is_closed: bool,
    pub(crate) path: PathFacts,
    pub(crate) hello: Option<HelloSplit>,
    /// `None` without a server flight; an error if no network could be as the capture and the flags have it.
    pub(crate) model: Option<Result<Model>>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) least_round_trips: u32,
    pub(crate) causes: Vec<Cause>,
    pub(crate) ruled_out: Vec<CauseCode>,
    pub(crate) losses: Vec<Loss>,
}

impl Diagnosis {
    /// `given` holds settings of the network and the stack, which replace those inferred.
    pub(crate) fn of(connection: &Connection, given: &[Setting]) -> Self {
        let timeline = Timeline::of(connection);
        let flight = connection.handshake.flights_of(FlightKind::Server).next_back();
        let departure = flight.map(|flight| Departure::of(&timeline, flight));
        let mut observed =
            Exchange { handshake: connection.handshake.clone(), network: Network::default(), trace: timeline.trace() };
        let is_whole = has_last_server_flight(connection);
        let is_finished = is_whole && flight.is_some_and(|flight| held(&observed.trace, flight).is_some());
        let is_timed = timeline.is_two_way() && timeline.path.vantage.is_some();
        let mut run = Run::of(&observed);
        run.handshake = run.handshake.filter(|_| is_finished && is_timed && timeline.has_start());
        let narrow = Narrow::find(&timeline, is_finished);
        let mut account =
            if is_timed { Account::of(&timeline, &observed.trace, departure.as_ref()) } else { Account::default() };

        let (mut model, mut inputs) = (None, Vec::new());
        if let Some(departure) = departure.as_ref().filter(|_| connection.tls.progress >= Progress::ServerFlight) {
            let evidence = Evidence { timeline: &timeline, departure, account: &account, narrow, observed: &run };
            model = Some(Model::fit(&evidence, given).inspect(|model| inputs = inputs::list(&evidence, model, given)));
        }
        let fitted = model.as_ref().and_then(|model| model.as_ref().ok());
        observed.network = fitted.map_or_else(
            || Network { transport: connection.transport, ..Network::default() },
            |model| model.inferred.clone(),
        );

        let least_round_trips = least_round_trips(connection);
        let is_refused = connection.tls.alerts.iter().any(|alert| alert.fatal);
        let hang = (!is_finished && !is_refused && timeline.is_watched())
            .then(|| stall::last_wait(&timeline, narrow))
            .flatten();
        apportion(&mut account, &timeline, fitted, narrow);
        if let Some(time) = run.handshake {
            account.settle(time.saturating_sub(timeline.path.rtt() * least_round_trips.into()));
        }
        account.waits.extend(hang);

        let path = path_facts(&timeline, departure.as_ref(), fitted);
        let losses = losses(&timeline);
        let context = Context {
            timeline: &timeline,
            departure: departure.as_ref(),
            narrow,
            losses: &losses,
            window: path.initcwnd,
        };
        let causes = causes(account.waits, &context, fitted);
        let ruled_out = if is_finished && is_timed { ruled_out(&causes, &context) } else { Vec::new() };
        let hello = connection.handshake.flights_of(FlightKind::Hello).next();
        let hello = hello.map(|hello| HelloSplit::of(&timeline, &timeline.first_transmissions(hello)));
        Self {
            observed,
            run,
            is_two_way: timeline.is_two_way(),
            is_finished,
            has_hung: hang.is_some(),
            is_closed: timeline.close().is_some(),
            path,
            hello,
            model,
            inputs,
            least_round_trips,
            causes,
            ruled_out,
            losses,
        }
    }
}

/// A full handshake before TLS 1.3 has two server flights (RFC 5246, 7.3).
fn server_flights(connection: &Connection) -> u32 {
    let is_older = connection.tls.version.is_some_and(|version| version < Version::Tls13);
    1 + u32::from(is_older && !connection.tls.resumed)
}

fn least_round_trips(connection: &Connection) -> u32 {
    u32::from(connection.transport == Transport::Tcp) + server_flights(connection)
}

fn has_last_server_flight(connection: &Connection) -> bool {
    connection.tls.progress >= Progress::ServerFlight
        && connection.handshake.flights_of(FlightKind::Server).count() >= server_flights(connection) as usize
}

/// Moves the time of repairs to what made them necessary, or to a window that would have taken it anyway.
fn apportion(account: &mut Account, timeline: &Timeline<'_>, model: Option<&Model>, narrow: Option<Narrow>) {
    let flights = &timeline.connection.handshake.flights;
    let is_lossy = |&index: &usize| {
        flights[index].kind == FlightKind::Server && timeline.losses().any(|lost| lost.carries(&flights[index]))
    };
    if let Some(index) = (0..flights.len()).find(is_lossy)
        && let Some(cost) = model.and_then(fixes::window_cost)
    {
        account.share_with_window(index, cost);
    }
    if let Some(narrow) = narrow {
        let is_repair = |wait: &&mut Wait| wait.code == CauseCode::Loss && wait.flight.is_some();
        account.waits.iter_mut().filter(is_repair).for_each(|wait| wait.code = narrow.code());
    }
}

fn path_facts(timeline: &Timeline<'_>, departure: Option<&Departure<'_, '_>>, model: Option<&Model>) -> PathFacts {
    let path = &timeline.path;
    let departure = departure.filter(|_| timeline.is_two_way());
    let window = departure.and_then(Departure::window).filter(|_| !timeline.opened_with_timeouts());
    let chosen = model.map(|model| model.inferred.hosts[Side::Server].initcwnd.0);
    PathFacts {
        vantage: path.vantage,
        rtt_ms: path.vantage.map(|_| path.rtt()),
        mss_bytes: path.full[Side::Server],
        initcwnd: window
            .and_then(|range| if range.start() == range.end() { Some(*range.start() as u32) } else { chosen }),
        initcwnd_at_least: departure.map(|departure| *departure.first_burst.start() as u32),
        rate_bps: path.rate.map(|rate| rate.bits),
        icmp_mtu: timeline.icmp_mtu(),
    }
}

fn losses(timeline: &Timeline<'_>) -> Vec<Loss> {
    let mut numbered = model::numbered_losses(timeline);
    numbered.sort_by_key(|(lost, ..)| lost.packet.sent);
    let loss = |(lost, class, ordinal): (&timeline::Transmission<'_>, _, _)| {
        let mut name = DropList::default();
        name.push(lost.packet.from, class, ordinal);
        let own = &timeline.sent[lost.packet.from];
        let repair =
            own.iter().find(|sent| sent.loss.is_none() && sent.packet.resend.is_some() && sent.overlaps(&lost.packet));
        Some(Loss {
            packet: name.to_string(),
            from: lost.packet.from,
            payload_bytes: lost.packet.payload,
            frame: lost.packet.frame,
            shown_by: lost.loss?,
            recovered_by: repair.and_then(|repair| repair.packet.resend),
            recovery_frame: repair.and_then(|repair| repair.packet.frame),
        })
    };
    numbered.into_iter().filter_map(loss).collect()
}

fn causes(mut waits: Vec<Wait>, context: &Context<'_, '_>, model: Option<&Model>) -> Vec<Cause> {
    waits.sort_by_key(|wait| (wait.code, std::cmp::Reverse(wait.time)));
    let cause = |waits: &[Wait]| {
        let (code, ms) = (waits[0].code, waits.iter().map(|wait| wait.time).sum::<Nanos>());
        // Frames around waits of microseconds would bury those around the ones that matter.
        let telling = waits.iter().take(MOST_FRAMES / 2).filter(|wait| wait.time >= waits[0].time / 10);
        let mut frames: Vec<u64> = telling.flat_map(|wait| wait.frames).flatten().collect();
        frames.extend(context.narrow.filter(|narrow| narrow.code() == code).and_then(|narrow| narrow.icmp?.1));
        frames.sort_unstable();
        frames.dedup();
        let is_worth_fixing = ms >= WORTH_FIXING.max(context.timeline.path.rtt() / 20);
        let fix = model.filter(|_| is_worth_fixing).and_then(|model| fixes::for_cause(code, model, context.narrow));
        (ms >= Nanos::micros(1) || code == CauseCode::NoReply).then(|| Cause {
            code,
            ms,
            frames,
            message: context.message(code, waits),
            fix,
        })
    };
    let mut causes: Vec<Cause> = waits.chunk_by(|a, b| a.code == b.code).filter_map(cause).collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.ms));
    causes
}

/// The usual suspects that the packets clear.
fn ruled_out(causes: &[Cause], context: &Context<'_, '_>) -> Vec<CauseCode> {
    use CauseCode::*;
    let time = |code| causes.iter().find(|cause| cause.code == code).map_or(Nanos::ZERO, |cause| cause.ms);
    let transport = context.timeline.connection.transport;
    // Any of them might hide in time that is unexplained.
    let has_mystery = time(Unknown) >= WORTH_FIXING.max(context.timeline.path.rtt() / 4);
    let is_clear = |&code: &CauseCode| match code {
        HelloRetry => !context.timeline.connection.tls.hello_retry,
        _ if has_mystery => false,
        ServerTime => time(code) < WORTH_FIXING,
        _ if time(code) > Nanos::ZERO => false,
        Loss => context.losses.is_empty(),
        InitialWindow => context.window.is_none(),
        Nagle => transport == Transport::Tcp,
        AmplificationLimit => transport == Transport::Quic,
        _ => true,
    };
    [InitialWindow, AmplificationLimit, Nagle, Loss, HelloRetry, LinkRate, Pacing, ServerTime]
        .into_iter()
        .filter(is_clear)
        .collect()
}
