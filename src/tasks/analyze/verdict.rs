//! The sentences that open a report.

use crate::{
    base::{
        text::{counted, listed},
        units::{Bytes, Nanos},
    },
    explain::{
        Code, is_stall,
        predicted::{self, Case, Wait},
    },
    model::{
        network::{Side, Transport},
        sim::Branch,
    },
    pki::chain::Chain,
    scenario::{Keys, ORDINARY_RATE, Prediction, SecondChain, Setting},
    tasks::analyze::report::{Delivery, Figures},
    tls::program::Problem,
};

const RESUMED: &str = "A resumed handshake sends no certificate: what is said of the chain holds for a full one.";

/// Whether it connects, and if so its round trips and time without loss.
pub(super) fn of(case: &Case, figures: &Figures, baseline: Option<&Figures>) -> String {
    let name = name(case.prediction, figures);
    match (predicted::refusals(case.prediction, case.limits).first(), case.prediction.doubts.first()) {
        (Some(refusal), _) => format!("{name} does not connect: {}.", refusal.reason),
        (None, Some(doubt)) if case.prediction.finishes() => {
            format!("It is unknown whether {name} connects: {}.", doubt.reason)
        }
        _ => cost(&name, case, figures, baseline),
    }
}

/// For a handshake that lacks only a root, or may connect: what it costs when it does, and why a second chain is no way out.
pub(super) fn once_trusted(case: &Case, figures: &Figures, baseline: Option<&Figures>) -> Vec<String> {
    let prediction = case.prediction;
    let lead = match prediction.refusals.iter().find(|refusal| refusal.is_of_trust()) {
        _ if prediction.is_refused() || !prediction.finishes() => return Vec::new(),
        Some(refusal) if refusal.problem == Some(Problem::Trust) => "With the root installed, it",
        Some(_) => "With a path to a trusted root, it",
        None if predicted::connects(prediction, case.limits).is_none() => "If it does, it",
        None => return Vec::new(),
    };
    let beside = || {
        let is_new =
            prediction.chains.new_roots[Side::Client].is_some() && prediction.untrusted_chain(Side::Client).is_some();
        let today = Setting::SecondChain(SecondChain::Reissued(Box::default()));
        let asked = prediction.asked.with(prediction.chains.other.is_none().then_some(&today));
        let both = Prediction::new(&prediction.subject, asked, Keys::Filler)
            .ok()
            .filter(|_| is_new && prediction.scenario.target.is_some())?;
        let names = Some(listed(case.clients.given_new_root(&both))).filter(|names| !names.is_empty())?;
        Some(format!("Serving today's chain beside it does not help {names}, which would be given the new one."))
    };
    beside().into_iter().chain([cost(lead, case, figures, baseline)]).collect()
}

/// A sentence that starts with `name`.
fn cost(name: &str, case: &Case, figures: &Figures, baseline: Option<&Figures>) -> String {
    let now = &figures.transport;
    let before = baseline.map(|it| &it.transport);
    // The client holds the server's flight before its own chain has cost anything.
    let is_late = now.waits_for_client() || before.is_some_and(Delivery::waits_for_client);
    let until = if is_late { " until the server is done" } else { "" };
    let cost = |it: &Delivery| it.all_round_trips().zip(it.lossless_ms(is_late));
    let Some((trips, time)) = cost(now).filter(|_| case.prediction.finishes()) else {
        return format!("{name}: the handshake never finishes{}.", never(case.prediction));
    };
    let before = before.and_then(cost);
    if case.prediction.network().transport == Transport::EapTls {
        let was = before.map(|(trips, time)| format!(", where today takes {trips} ({time})")).unwrap_or_default();
        return format!("{name} authenticates in {} ({time}){was}.", counted(trips.into(), "request"));
    }
    let extra = trips.saturating_sub(now.least_round_trips);
    let outcome = match before {
        Some((earlier, was)) if earlier != trips => {
            let verb = if trips > earlier { "adds" } else { "saves" };
            format!("{verb} {} ({}{until})", round_trips(trips.abs_diff(earlier)), change(was, time))
        }
        Some((_, was)) => {
            let still = if extra > 0 { format!(", and still takes {trips}") } else { String::new() };
            format!("adds no round trip ({}{until}){still}", change(was, time))
        }
        None if extra == 0 => format!("fits in {} ({time})", round_trips(trips)),
        None => format!("takes {} ({time}{until}) where {} would do", round_trips(trips), now.least_round_trips),
    };
    // A wait that costs nothing on this link is named only where no other explains the round trips.
    let are_all_free = case.waits.all.iter().all(Wait::is_free);
    let waits = case.waits.all.iter().filter(|wait| are_all_free || !wait.is_free());
    let causes: Vec<String> = waits.filter_map(|wait| cause(wait, case.prediction)).collect();
    let word = if extra == 0 && before.is_none_or(|(earlier, _)| earlier >= trips) { "though" } else { "since" };
    let since = match &causes[..] {
        [] => String::new(),
        [only] => format!(", {word} {only}"),
        [earlier @ .., last] => format!(", {word} {}, and {last}", earlier.join(", ")),
    };
    format!("{name} {outcome}{since}.{}", baseline.and_then(|today| link_time(today, figures)).unwrap_or_default())
}

/// An unlimited link hides what the added bytes take.
fn link_time(today: &Figures, figures: &Figures) -> Option<String> {
    let bytes = |it: &Figures| it.handshake.server_flight_bytes + it.handshake.client_flight_bytes;
    let added = bytes(figures).saturating_sub(bytes(today));
    let [before, after] = [today, figures].map(|it| it.transport.ordinary_link_ms);
    let (before, after) = before.zip(after).filter(|_| added > Bytes::ZERO)?;
    let megabits = ORDINARY_RATE.0 / 1_000_000;
    Some(format!(" At {megabits} Mbit/s, with {added} more to send, it takes {}.", change(before, after)))
}

/// The server's algorithms, and the client's where they are changed or are others.
fn name(prediction: &Prediction, figures: &Figures) -> String {
    let server = &figures.chain.algorithms;
    let client = prediction.chains.client.as_ref().map(Chain::algorithms);
    match client.filter(|client| client != server || prediction.scenario.client_target.is_some()) {
        Some(client) => format!("{server} with a client of {client}"),
        None => server.clone(),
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
            .then(|| format!("Depending on when the hosts' timers fire, it takes from {least} to {most}."))
    });
    refusal.into_iter().chain(phases).chain(resumed).collect()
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
    if network.transport == Transport::EapTls && network.eap.drops_fragments {
        return ", since IP fragments are dropped".into();
    }
    let passes = network.path_mtu.filter(|_| network.black_hole);
    passes.map_or_else(|| " before a side gives up".into(), |mtu| format!(", since packets over {mtu} vanish"))
}

fn cause(wait: &Wait, prediction: &Prediction) -> Option<String> {
    Some(match wait.code {
        Code::Nagle if wait.is_of_client => "the client has not set TCP_NODELAY".into(),
        Code::InitialWindow => format!("its {} packets exceed the initial window", prediction.segments()),
        Code::AmplificationLimit => "the server must wait at QUIC's amplification limit".into(),
        Code::ReceiveWindow => "the client's receive window is too small".into(),
        Code::ClientWindow => "the client's flight exceeds its initial window".into(),
        Code::Nagle => "the server has not set TCP_NODELAY".into(),
        Code::PathMtu => "its packets are too large for the path".into(),
        Code::HelloRetry => "the server sends a HelloRetryRequest".into(),
        Code::QuicRetry => "the server sends a Retry".into(),
        _ => return None,
    })
}

fn race(outcomes: &[Branch]) -> Option<String> {
    let way = |branch: &Branch| match branch.handshake_ms_range {
        Some([least, most]) if least == most => format!("{least} ({:.0}%)", branch.chance_percent),
        Some([least, most]) => format!("{least} to {most} ({:.0}%)", branch.chance_percent),
        None => format!("for ever ({:.0}%)", branch.chance_percent),
    };
    let ways: Vec<String> = outcomes.iter().map(way).collect();
    (ways.len() > 1).then(|| format!("Either of two timers may fire first, so it takes {}.", ways.join(", or ")))
}

pub(super) fn losses(prediction: &Prediction, figures: &Figures) -> Option<String> {
    let (draw, loss) = (
        prediction.unless_refused(figures.transport.trial)?,
        prediction.network().loss.max(prediction.network().loss_from(Side::Client)),
    );
    let lost = counted(draw.lost_packets as u64, "packet");
    let result = figures.transport.handshake_ms.map_or_else(|| "never finishes".into(), |time| format!("takes {time}"));
    Some(if !prediction.network().has_random_loss() {
        format!("That is without loss. With {lost} dropped it {result}.")
    } else {
        format!(
            "Times with loss are of one random trial at {loss} loss (--seed {} --trial {}), which loses {lost} and {result}.",
            draw.seed, draw.number
        )
    })
}
