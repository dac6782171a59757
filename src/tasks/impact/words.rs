//! The sentences of the report.

use std::{cmp::Reverse, collections::BTreeSet};

use super::{
    report::{ChangeEffect, Effect, percent},
    visitors::{ASSUMED_BROWSERS, ASSUMED_PATHS, Counts, Population},
};
use crate::{
    base::{
        text::{counted, listed, thousands},
        units::Nanos,
    },
    model::network::{Side, Transport},
    scenario::{FromFile, Key, Scenario, Setting, Subject, reaches_public_root},
    tasks::Inputs,
    tls::program::Release,
};

pub(super) const INSTALL: &str = "install the new root in every client";
const GAIN: &str = "post-quantum authentication";

pub(super) fn verdict(change: &ChangeEffect, counts: Counts) -> String {
    let Effect { cannot_connect_percent: failed, slower_percent: slower, .. } = change.effect;
    let outcome = match (failed > 0.0, slower > 0.0) {
        _ if change.effect.unknown_percent == 100.0 => "it is unknown whether any of these clients connects".into(),
        (true, true) => format!("{} of {counts} fail, and {} get slower", percent(failed), percent(slower)),
        (true, false) => format!("{} of {counts} fail, and none gets slower", percent(failed)),
        (false, true) => format!("no known client fails, and {} of {counts} get slower", percent(slower)),
        (false, false) => "no known client fails or gets slower".into(),
    };
    let unknown = Some(change.effect.unknown_percent).filter(|&share| share > 0.0 && share < 100.0);
    let unknown = unknown.map(|share| format!("; for {} it is unknown", percent(share))).unwrap_or_default();
    format!("With {}, {outcome}{unknown}.", change.title)
}

/// On the result.
pub(super) fn notes(changes: &[ChangeEffect], population: &Population) -> Vec<String> {
    let first = &changes[0].effect;
    let added = first.added_ms.p50.zip(first.added_ms.p95).filter(|&(_, tail)| tail > Nanos::ZERO);
    let remedy = changes[1..].iter().take_while(|change| change.is_remedy).last().map(|change| {
        let Effect { cannot_connect_percent: failed, slower_percent: slower, post_quantum_percent: gain, .. } = change.effect;
        let outcome = format!("{} fail, {} get slower and {} get {GAIN}", percent(failed), percent(slower), percent(gain));
        let (actions, has_new_root) = (change.actions.join(" and "), change.conditions.iter().any(|it| it.contains("must first")));
        match actions.as_str() {
            INSTALL => format!("Today's chain beside it does not help the clients that ask for the new one. Once every client holds its root, {outcome}."),
            _ if has_new_root => format!("If you first {INSTALL}, and then {actions}, {outcome}."),
            _ => format!("If you {actions}, {outcome}."),
        }
    });
    let of = |share: f64, rest: &str| (share > 0.0).then(|| format!("{} {rest}", percent(share)));
    let notes = [
        population.sources.is_empty().then(|| "These visitors are assumed, not yours: give a log or a capture with --visitors.".into()),
        population.counts().eq(&Counts::Requests).then(|| "The shares are of requests, not of connections: a client that sends many on one connection weighs more, and only its first waits for the handshake.".into()),
        (first.unknown_percent < 100.0).then(|| format!("{} get {GAIN}.", percent(first.post_quantum_percent))),
        of(first.falls_back_percent, "are browsers that are refused over QUIC, and connect over TCP instead. The failed attempt is assumed to add no time."),
        added.map(|(median, tail)| format!("Of those that connect, half wait {median} or more on top of today's time, and one in twenty {tail} or more.")),
        of(first.cannot_connect_today_percent, "cannot connect today either."),
        remedy,
        stand_ins(population),
        of(first.unknown_percent, "are from clients that are not known, or not known to connect. They are in none of these figures, and may fail too."),
    ];
    changes[0].conditions.iter().cloned().chain(notes.into_iter().flatten()).collect()
}

/// On what the files lack.
pub(super) fn of_input(population: &Population, asked: &Scenario, assumed_rtt_percent: f64) -> Vec<String> {
    let rtt = match (percent(assumed_rtt_percent), asked.given_rtt()) {
        (_, rtt) if assumed_rtt_percent == 0.0 => rtt
            .filter(|_| !population.sources.is_empty() && !population.programs.is_empty())
            .map(|rtt| format!("Each visitor has its own RTT, so the {rtt} of the flags is not used.")),
        (share, Some(rtt)) => {
            Some(format!("The input gives no RTT for {share}, so their times are at the {rtt} of the flags."))
        }
        (share, None) => Some(format!(
            "The input gives no RTT for {share}, so their times rest on a built-in spread: --rtt gives your own. Who is refused does not depend on it."
        )),
    };
    let (bad_rows, servers) = (population.bad_rows.values().map(|it| it.rows).sum(), &population.servers);
    let row = if servers.addresses.is_empty() { "row" } else { "captured connection" };
    let notes = [
        rtt,
        (!population.unread.is_empty()).then(|| {
            let names = listed(population.unread.iter().take(5).map(|it| format!("`{}`", it.chars().take(40).collect::<String>())));
            format!("Each row counts once, and the numbers in {names} are not read. If one is a count, give --column count=NAME.")
        }),
        several_servers(population),
        population.cohorts.coarseness_percent().map(|width| format!("There are too many paths to run each. RTTs, segment sizes and losses within {} of each other are run at their mean.", percent(width))),
        (bad_rows > 0).then(|| format!("{} could not be used.", counted(bad_rows, row))),
    ];
    notes.into_iter().flatten().chain(servers.warnings.iter().map(|it| format!("In the capture: {it}."))).collect()
}

fn several_servers(population: &Population) -> Option<String> {
    const SHOWN: usize = 3;
    let mut all = Vec::from_iter(&population.servers.addresses);
    all.sort_by_key(|&(_, count)| Reverse(count));
    let busiest = listed(all.iter().take(SHOWN).map(|&(address, &count)| format!("{} to {address}", thousands(count))));
    (all.len() > 1).then(|| {
        let servers = counted(all.len() as u64, "server");
        format!("Connections to {servers} are counted, such as {busiest}. If some are a proxy's own, pick your server with --address.")
    })
}

fn stand_ins(population: &Population) -> Option<String> {
    let one = |(title, versions): (&String, &BTreeSet<Release>)| match (versions.first()?, versions.last()?) {
        (first, last) if first == last => Some(format!("{title} for version {first}")),
        (first, last) => Some(format!("{title} for versions {first} to {last}")),
    };
    let all: Vec<String> = population.stand_ins.iter().filter_map(one).collect();
    (!all.is_empty()).then(|| {
        format!("Versions that are not in the catalogue are judged by the nearest that is: {}.", all.join(", "))
    })
}

pub(super) fn inputs(subject: &Subject, asked: &Scenario, population: &Population, lacks_rtt: bool) -> Inputs {
    let (scenario, chain) = (subject.scenario(asked), &subject.chain);
    // A visitor's own values take the place of these.
    let has = |own| population.cohorts.any(own);
    let client = population.programs.first().map(|it| FromFile { argument: String::new(), value: it.clone() });
    let mut known = Vec::from_iter(client.map(Setting::Client));
    known.push(Setting::Rtt(scenario.network.rtt));
    known.extend(has(|_, it| it.mss.is_some()).then_some(Setting::Mtu(scenario.network.mtu)));
    known.extend(has(|_, it| it.rate.is_some()).then_some(Setting::Rate(None)));
    known.extend(has(|_, it| it.loss_per_mille.is_some()).then_some(Setting::Loss(scenario.network.loss)));
    known.extend(has(|it, _| it.transport.is_some()).then_some(Setting::Transport(scenario.network.transport)));
    let window = |transport| Some((transport, population.servers.initcwnd(transport)?));
    let windows = Vec::from_iter([Transport::Tcp, Transport::Quic].into_iter().filter_map(window));
    let windows = if scenario.is_given(Key::Initcwnd) { Vec::new() } else { windows };
    known.extend(windows.first().map(|&(_, window)| Setting::Initcwnd(window)));
    let unverified =
        population.programs.iter().filter(|program| !program.is_verified).map(|program| program.title.as_str());
    let unverified = unverified.collect::<Vec<_>>().join(", ");
    let own = [
        population.sources.is_empty().then(|| format!("{ASSUMED_PATHS}, {ASSUMED_BROWSERS}")),
        (lacks_rtt && asked.given_rtt().is_none()).then(|| format!("where there is no RTT, {ASSUMED_PATHS}")),
        (population.counts() == Counts::Requests)
            .then(|| "a full TLS handshake for each request, unless the log says otherwise".into()),
        (population.counts() == Counts::Connections && population.servers.addresses.is_empty())
            .then(|| "that the rows count connections".into())
            .filter(|_| !population.sources.is_empty()),
        Some(format!("{} with default settings", scenario.server_of_named_clients())),
        scenario.trust[Side::Client].is_none().then(|| {
            format!(
                "that clients hold {}",
                if reaches_public_root(chain) { "Mozilla's roots" } else { "the root of each chain" }
            )
        }),
        (!chain.leaf().scts().is_empty() && !scenario.is_given(Key::Scts))
            .then(|| "SCTs that keep their classical signatures".into()),
        (!unverified.is_empty()).then(|| format!("what sources say of {unverified} (no run backs them)")),
    ];
    let mut inputs = Inputs::of(subject, &asked.with(&known), own.into_iter().flatten());
    let flag = |(transport, window)| format!("{} over {transport}", Setting::Initcwnd(window).words().join(" "));
    inputs.inferred.extend(windows.into_iter().map(flag));
    inputs
}
