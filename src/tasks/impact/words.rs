//! The sentences of the report.

use std::collections::BTreeSet;

use super::{
    report::{ChangeEffect, Effect, percent},
    visitors::{self, Kind, Population},
};
use crate::{
    base::{text::counted, units::Nanos},
    model::network::Side,
    scenario::{FromFile, Key, Scenario, Setting, Subject, reaches_public_root},
    tasks::Inputs,
    tls::program::Release,
};

pub(super) const INSTALL: &str = "install the new root in every client";

pub(super) fn verdict(change: &ChangeEffect) -> String {
    let Effect { cannot_connect_percent: failed, slower_percent: slower, .. } = change.effect;
    let outcome = match (failed > 0.0, slower > 0.0) {
        (true, true) => format!("{} of connections fail, and {} get slower", percent(failed), percent(slower)),
        (true, false) => format!("{} of connections fail, and none gets slower", percent(failed)),
        (false, true) => format!("no known client fails, and {} of connections get slower", percent(slower)),
        (false, false) => "no known client fails or gets slower".into(),
    };
    format!("With {}, {outcome}.", change.title)
}

pub(super) fn notes(changes: &[ChangeEffect], bad_rows: u64, population: &Population) -> Vec<String> {
    let (first, unknown) = (&changes[0].effect, changes[0].effect.unknown_percent);
    let added = first.added_ms.p50.zip(first.added_ms.p95).filter(|&(_, tail)| tail > Nanos::ZERO);
    let remedy = changes[1..].iter().take_while(|change| change.is_remedy).last().map(|change| {
        let (failed, slower) = (percent(change.effect.cannot_connect_percent), percent(change.effect.slower_percent));
        let (actions, has_new_root) = (change.actions.join(" and "), change.conditions.iter().any(|it| it.contains("must first")));
        match actions.as_str() {
            INSTALL => format!("Today's chain beside it does not help the clients that ask for the new one. Once every client holds its root, {failed} fail and {slower} get slower."),
            _ if has_new_root => format!("If you first {INSTALL}, and then {actions}, {failed} fail and {slower} get slower."),
            _ => format!("If you {actions}, {failed} fail and {slower} get slower."),
        }
    });
    let is_captured = population.programs.iter().any(|program| program.is_captured);
    let notes = [
        population.source.is_none().then(|| "These visitors are assumed, not yours: give a log or a capture with --visitors.".into()),
        added.map(|(median, tail)| format!("Of those that connect, half wait {median} or more on top of today's time, and one in twenty {tail} or more.")),
        (first.cannot_connect_today_percent > 0.0).then(|| format!("{} cannot connect today either.", percent(first.cannot_connect_today_percent))),
        remedy,
        stand_ins(population),
        (unknown > 0.0).then(|| format!("{} are from clients that are not known, or not known to connect. They are in none of these figures, and may fail too.", percent(unknown))),
        (bad_rows > 0).then(|| format!("{} could not be used.", counted(bad_rows, if is_captured { "captured connection" } else { "row" }))),
    ];
    changes[0].conditions.iter().cloned().chain(notes.into_iter().flatten()).collect()
}

fn stand_ins(population: &Population) -> Option<String> {
    let one = |(title, versions): (&String, &BTreeSet<Release>)| match (versions.first()?, versions.last()?) {
        (first, last) if first == last => Some(format!("{title} for version {first}")),
        (first, last) => Some(format!("{title} for versions {first} to {last}")),
    };
    let all: Vec<String> = population.stand_ins.iter().filter_map(one).collect();
    (!all.is_empty())
        .then(|| format!("A known version stands for those that are assumed to match it: {}.", all.join(", ")))
}

pub(super) fn inputs(subject: &Subject, asked: &Scenario, population: &Population) -> Inputs {
    let (scenario, chain) = (subject.scenario(asked), &subject.chain);
    // A visitor's own values take the place of these.
    let has = |own: fn(&Kind) -> bool| population.cohorts.keys().any(|(kind, _)| own(kind));
    let mut known = vec![
        Setting::Rtt(scenario.network.rtt),
        Setting::Client(FromFile { argument: String::new(), value: population.programs[0].clone() }),
    ];
    known.extend(has(|it| it.mss.is_some()).then_some(Setting::Mtu(scenario.network.mtu)));
    known.extend(has(|it| it.rate.is_some()).then_some(Setting::Rate(None)));
    known.extend(has(|it| it.loss.is_some()).then_some(Setting::Loss(scenario.network.loss)));
    known.extend(has(|it| it.transport.is_some()).then_some(Setting::Transport(scenario.network.transport)));
    let unverified =
        population.programs.iter().filter(|program| !program.is_verified).map(|program| program.title.as_str());
    let unverified = unverified.collect::<Vec<_>>().join(", ");
    let own = [
        population.source.is_none().then(|| visitors::ASSUMPTION.into()),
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
    Inputs::of(subject, &asked.with(&known), own.into_iter().flatten())
}
