//! From waits and lost packets to what the report says of them.

use super::{
    Cause, Loss, PathFacts,
    account::{Account, LostTime},
    departure::Departure,
    fixes::{self, Fixer},
    model::{self, Model},
    stall::NarrowHop,
    thresholds::{DOUBT, NOISE},
    timeline::{Timeline, Transmission},
    wording::Context,
};
use crate::{
    base::units::Nanos,
    explain::Code,
    model::{
        handshake::FlightKind,
        network::{DropList, Side, Transport},
    },
};

/// A cause below this, or below a twentieth of the round trip, is listed without asking the engine about it.
const WORTH_FIXING: Nanos = Nanos::millis(5);
const MAX_FRAMES: usize = 8;

/// Moves the time of repairs to what made them necessary, or to a window that would have taken it anyway.
pub(super) fn apportion(
    account: &mut Account,
    timeline: &Timeline<'_>,
    model: Option<&Model>,
    narrow: Option<NarrowHop>,
) {
    let flights = &timeline.connection.handshake.flights;
    let is_lossy = |&index: &usize| {
        flights[index].kind == FlightKind::Server
            && (timeline.opened_with_timeouts() || timeline.losses().any(|lost| lost.carries(&flights[index])))
    };
    if let Some(index) = (0..flights.len()).find(is_lossy)
        && let Some(cost) = model.and_then(|model| fixes::window_cost(model, timeline.opened_with_timeouts()))
    {
        // The client's first answer lifts the amplification limit.
        let answered = account.total(Code::AmplificationLimit).min(timeline.path.rtt());
        account.share(index, Code::InitialWindow, cost);
        account.share(index, Code::AmplificationLimit, answered);
    }
    if let Some(narrow) = narrow {
        let is_repair = |wait: &&mut LostTime| wait.code == Code::Loss && wait.flight.is_some();
        account.waits.iter_mut().filter(is_repair).for_each(|wait| wait.code = narrow.code());
    }
}

pub(super) fn path_facts(
    timeline: &Timeline<'_>,
    departure: Option<&Departure<'_, '_>>,
    model: Option<&Model>,
) -> PathFacts {
    let path = &timeline.path;
    let departure = departure.filter(|_| timeline.is_two_way());
    let window = departure.and_then(Departure::window).filter(|_| !timeline.opened_with_timeouts());
    let chosen = model.map(|model| model.inferred.hosts[Side::Server].initcwnd.0);
    PathFacts {
        vantage: path.vantage,
        rtt_ms: path.has_rtt.then(|| path.rtt()),
        rtt_spread_ms: path.has_rtt.then(|| path.jitter()),
        mss_bytes: path.full[Side::Server],
        initcwnd: window
            .and_then(|range| if range.start() == range.end() { Some(*range.start() as u32) } else { chosen }),
        initcwnd_at_least: departure.map(|departure| *departure.first_burst.start() as u32),
        rate_bps: path.rate.map(|rate| rate.bits),
        icmp_mtu: timeline.icmp_mtu(),
    }
}

pub(super) fn losses(timeline: &Timeline<'_>) -> Vec<Loss> {
    let mut numbered = model::numbered_losses(timeline);
    numbered.sort_by_key(|(lost, ..)| lost.packet.sent);
    let loss = |(lost, class, ordinal): (&Transmission<'_>, _, _)| {
        let mut name = DropList::default();
        name.push(lost.packet.from, class, ordinal);
        let own = &timeline.sent[lost.packet.from];
        let repairs = || {
            own.iter().filter(|sent| sent.loss.is_none() && sent.packet.resend.is_some() && sent.overlaps(&lost.packet))
        };
        let repair = repairs().find(|sent| sent.packet.sent >= lost.packet.sent).or_else(|| repairs().next());
        // The last copy of a QUIC packet is not known to be lost. It repaired nothing if the peer never heard any.
        let mut replies = timeline.sent[lost.packet.from.peer()].iter().filter_map(|sent| sent.seen);
        let repair =
            repair.filter(|_| timeline.transport() != Transport::Quic || replies.any(|it| it.is_quic_answer()));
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

pub(super) fn causes(mut waits: Vec<LostTime>, context: &Context<'_, '_>, fixer: Option<&Fixer<'_>>) -> Vec<Cause> {
    waits.sort_by_key(|wait| (wait.code, std::cmp::Reverse(wait.time)));
    let cause = |waits: &[LostTime]| {
        let (code, ms) = (waits[0].code, waits.iter().map(|wait| wait.time).sum::<Nanos>());
        // Frames around waits of microseconds would bury those around the ones that matter.
        let telling = waits.iter().take(MAX_FRAMES / 2).filter(|wait| wait.time >= waits[0].time / 10);
        let mut frames = Vec::with_capacity(2);
        telling.for_each(|wait| frames.extend(wait.frames.iter().flatten()));
        frames.extend(context.narrow.filter(|narrow| narrow.code() == code).and_then(|narrow| narrow.icmp?.1));
        frames.sort_unstable();
        frames.dedup();
        let is_worth_fixing = ms >= WORTH_FIXING.max(NOISE.of(context.timeline.path.rtt()));
        let sender = context.sender_of(&waits[0]).unwrap_or(Side::Server);
        let fix = fixer.filter(|_| is_worth_fixing).and_then(|fixer| fixer.for_cause(code, sender, ms));
        (ms >= Nanos::micros(1) || matches!(code, Code::NoReply | Code::BlackHole)).then(|| Cause {
            code,
            ms,
            frames,
            message: context.message(code, waits),
            fix: fix.map(Box::new),
        })
    };
    let mut causes: Vec<Cause> = waits.chunk_by(|a, b| a.code == b.code).filter_map(cause).collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.ms));
    causes
}

/// The rules of the model that an agreement has put to the test: without each, its time would be out of tolerance.
/// A HelloRetryRequest is only one more round trip, and a link's rate is taken from the very gaps that it explains.
pub(super) fn tested(causes: &[Cause], model: &Model) -> Vec<Code> {
    use crate::explain::Code::*;
    let tolerance = model.agreement.tolerance_ms.filter(|_| model.agrees() == Some(true)).unwrap_or(Nanos::NEVER);
    let matters =
        |cause: &&Cause| cause.fix.as_ref().is_some_and(|fix| fix.is_one_change && fix.saves_ms > Some(tolerance));
    let is_rule = |code: &Code| {
        matches!(code, InitialWindow | ReceiveWindow | AmplificationLimit | Nagle | Loss | PathMtu | Pacing)
    };
    causes.iter().filter(matters).map(|cause| cause.code).filter(is_rule).collect()
}

/// The usual suspects that the packets clear.
pub(super) fn ruled_out(causes: &[Cause], context: &Context<'_, '_>) -> Vec<Code> {
    use crate::explain::Code::*;
    let time = |code| causes.iter().find(|cause| cause.code == code).map_or(Nanos::ZERO, |cause| cause.ms);
    let transport = context.timeline.transport();
    // Any of them might hide in time that is unexplained.
    let has_mystery = time(Unknown) >= WORTH_FIXING.max(DOUBT.of(context.timeline.path.rtt()));
    let is_clear = |&code: &Code| match code {
        HelloRetry => !context.timeline.connection.tls.hello_retry,
        _ if has_mystery || context.timeline.path.relay.is_some() => false,
        _ if time(code) > Nanos::ZERO => false,
        Loss => context.losses.is_empty() && !context.timeline.hides_repairs() && !context.timeline.has_resends(),
        InitialWindow => context.window.is_none(),
        Nagle => transport == Transport::Tcp,
        AmplificationLimit => transport == Transport::Quic,
        _ => true,
    };
    [InitialWindow, AmplificationLimit, Nagle, Loss, HelloRetry, LinkRate, Pacing]
        .into_iter()
        .filter(is_clear)
        .collect()
}
