//! The sentences that open a report.

use crate::{
    base::{text::counted, units::Nanos},
    commands::analyze::report::Figures,
    explain::{
        Code, is_stall,
        predicted::{self, Case},
    },
    model::{
        network::{FirstWindow, Side},
        sim::Branch,
        trace::Amplification,
    },
    scenario::Prediction,
};

const RESUMED: &str = "A resumed handshake sends no certificate: what is said of the chain holds for a full one.";

/// Round trips and time without loss, then the margin.
pub(super) fn of(case: &Case, figures: &Figures, baseline: Option<&Figures>) -> String {
    let client = case.prediction.scenario.client_target.map(|target| format!(" with a client of {target}"));
    let (name, now) = (format!("{}{}", figures.chain.algorithms, client.unwrap_or_default()), &figures.transport);
    if let Some(refusal) = predicted::refusals(case.prediction, case.limits).first() {
        return format!("{name} does not connect: {}.", refusal.reason);
    }
    let (Some(trips), Some(time), true) = (now.round_trips, now.lossless_handshake_ms, case.prediction.finishes())
    else {
        return format!("{name}: the handshake never finishes{}.", never(case.prediction));
    };
    let before = baseline.and_then(|it| it.transport.round_trips.zip(it.transport.lossless_handshake_ms));
    if case.prediction.network().traits().is_lock_step {
        let was = before.map(|(trips, time)| format!(", where today takes {trips} ({time})")).unwrap_or_default();
        return format!("{name} authenticates in {} ({time}){was}.", counted(trips.into(), "request"));
    }
    let extra = trips.saturating_sub(now.least_round_trips);
    let outcome = match before {
        Some((earlier, was)) if earlier != trips => {
            let verb = if trips > earlier { "adds" } else { "saves" };
            format!("{verb} {} ({})", round_trips(trips.abs_diff(earlier)), change(was, time))
        }
        Some((_, was)) => {
            let still = if extra > 0 { format!(", and still takes {trips}") } else { String::new() };
            format!("adds no round trip ({}){still}", change(was, time))
        }
        None if extra == 0 && now.client_chain_round_trips > 0 => format!("takes {} ({time})", round_trips(trips)),
        None if extra == 0 => format!("fits in {} ({time})", round_trips(trips)),
        None => format!("takes {} ({time}) where {} would do", round_trips(trips), now.least_round_trips),
    };
    let more = match now.client_chain_round_trips {
        0 => String::new(),
        more => format!(", and the client's chain {} more", round_trips(more)),
    };
    format!("{name} {outcome}{more}: {}{}.", margin(case.prediction), other_causes(case))
}

pub(super) fn over_quic(prediction: &Prediction) -> String {
    if let Some(refusal) = prediction.refusals.first().filter(|_| prediction.is_refused()) {
        return format!("Over QUIC it does not connect: {}.", refusal.reason);
    }
    match prediction.round_trips {
        None => "Over QUIC the handshake never finishes.".into(),
        Some(1) => format!("Over QUIC it fits in one round trip: {}.", margin(prediction)),
        Some(trips) => format!("Over QUIC it takes {trips} round trips where 1 would do: {}.", margin(prediction)),
    }
}

pub(super) fn notes(case: &Case, figures: &Figures) -> Vec<String> {
    let refusers = case.refusers();
    let refusal = (!refusers.is_empty() && !case.prediction.is_refused())
        .then(|| format!("It is past the size limit of: {}.", refusers.join(", ")));
    let resumed = case.prediction.scenario.tls.resume.then(|| RESUMED.into());
    let phases = race(&figures.transport.outcomes).or_else(|| {
        let [least, most] = figures.transport.handshake_ms_range?;
        is_stall(most - least, case.prediction.network())
            .then(|| format!("By the phase of the hosts' timers, which nobody knows, it takes from {least} to {most}."))
    });
    refusal.into_iter().chain(phases).chain(resumed).chain(losses(case.prediction, figures)).collect()
}

fn round_trips(count: u32) -> String {
    if count == 1 { "one round trip".into() } else { counted(count.into(), "round trip") }
}

/// `160 -> 240 ms`, or one time where the two read the same.
fn change(before: Nanos, after: Nanos) -> String {
    let (before, after) = (before.to_string(), after.to_string());
    match before.strip_suffix(" ms") {
        _ if before == after => after,
        Some(number) if after.ends_with(" ms") => format!("{number} -> {after}"),
        _ => format!("{before} -> {after}"),
    }
}

fn never(prediction: &Prediction) -> String {
    let network = prediction.network();
    if network.traits().is_lock_step && network.eap.drops_fragments {
        return ", since IP fragments are dropped".into();
    }
    let passes = network.path_mtu.filter(|_| network.black_hole);
    passes.map_or_else(|| " before a side gives up".into(), |mtu| format!(", since packets over {mtu} vanish"))
}

/// The flight beside the tightest thing that limits it.
fn margin(prediction: &Prediction) -> String {
    let network = prediction.network();
    let packets = network.transport.packets(prediction.segments());
    let window = match network.first_window(Side::Server) {
        FirstWindow::Packets(window) => return format!("{packets}, window {window}"),
        FirstWindow::Bytes(window) => window,
    };
    match Amplification::of(&prediction.ideal).filter(|it| !it.validated && (it.held_back || it.budget() <= window)) {
        Some(limit) => {
            let grace = if limit.margin() < 0 && !limit.held_back { " and the rest of a datagram" } else { "" };
            format!("flight {}, amplification budget {}{grace}", limit.flight, limit.budget())
        }
        None => format!("{packets} of up to {}, window {window}", network.quic.datagram(Side::Server)),
    }
}

/// What costs time and does not show in the margin.
fn other_causes(case: &Case) -> String {
    let cause = |obstacle| match obstacle {
        Code::ReceiveWindow => Some("the client's receive window fills"),
        Code::ClientWindow => Some("the client waits for its own window"),
        Code::Nagle => Some("Nagle's algorithm holds the tail"),
        Code::PathMtu => Some("the path's MTU is smaller"),
        Code::HelloRetry => Some("the hello is retried"),
        Code::QuicRetry => Some("the server sends a Retry"),
        _ => None,
    };
    case.waits.all.iter().filter_map(|wait| cause(wait.code)).map(|cause| format!("; {cause}")).collect()
}

fn race(outcomes: &[Branch]) -> Option<String> {
    let way = |branch: &Branch| match branch.handshake_ms_range {
        Some([least, most]) if least == most => format!("{least} ({:.0}%)", branch.chance_percent),
        Some([least, most]) => format!("{least} to {most} ({:.0}%)", branch.chance_percent),
        None => format!("for ever ({:.0}%)", branch.chance_percent),
    };
    let ways: Vec<String> = outcomes.iter().map(way).collect();
    (ways.len() > 1).then(|| format!("Timers race here, so it takes {}.", ways.join(", or ")))
}

fn losses(prediction: &Prediction, figures: &Figures) -> Option<String> {
    let (draw, loss) = (
        prediction.unless_refused(figures.transport.trial)?,
        prediction.network().loss.max(prediction.network().loss_from(Side::Client)),
    );
    let lost = counted(draw.lost_packets as u64, "packet");
    let result = figures.transport.handshake_ms.map_or_else(|| "never finishes".into(), |time| format!("takes {time}"));
    Some(if !prediction.network().has_random_loss() {
        format!("That is without loss. With {lost} dropped it {result}, as the times below show.")
    } else {
        format!(
            "That is without loss. The times below are ONE random trial at {loss} loss (--seed {} --trial {}), which \
             loses {lost} and {result}. For percentiles, run `certflight sweep` with the same flags.",
            draw.seed, draw.number
        )
    })
}
