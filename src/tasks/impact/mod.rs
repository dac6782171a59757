//! Each kind of visitor, at each of its RTTs, before and after each change.

pub(crate) mod report;
pub(crate) mod visitors;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rayon::prelude::*;
use report::{Added, BadRows, ChangeEffect, ClientEffect, Effect, Impact, UnknownAgent, percent};
use visitors::{Cohort, Kind, Population};

use crate::{
    base::{
        error::Result,
        text::counted,
        units::{Bytes, Chance, Nanos},
    },
    explain::{is_stall, smallest_window},
    model::{
        network::{LossProcess, Network, Side, Trial},
        sim::{Losses, Simulator},
    },
    pki::chain::Chain,
    scenario::{FromFile, Key, Plan, Scenario, SecondChain, SentChains, Setting},
    tasks::{Versions, served::Served},
    tls::{dissect::Version, program::Release},
};

/// Under loss each connection has its own draw, but a cohort at most this many.
const MOST_TRIALS: u64 = 32;
const UNKNOWN_AGENTS_SHOWN: usize = 10;

/// The visitors of one kind.
struct Group {
    kind: Kind,
    settings: Vec<Setting>,
    /// Each with a number of its own, which seeds its losses.
    cohorts: Vec<(u64, Cohort)>,
}

/// What became of some visitors, each with how many connections it stands for.
#[derive(Clone, Default)]
struct Tally {
    connections: f64,
    failed: f64,
    failed_before: f64,
    slower: f64,
    added: Vec<(Nanos, f64)>,
    reasons: BTreeMap<String, f64>,
}

/// A group's time for each trial of each cohort, or why it has none.
struct Times {
    plan: std::result::Result<Plan, String>,
    times: Vec<Option<Nanos>>,
}

struct Study<'a> {
    served: &'a Served,
    population: &'a Population,
    groups: Vec<Group>,
    today: Vec<Times>,
    unknown: u64,
}

pub(crate) fn impact(
    source: String,
    served: &Served,
    given: &Scenario,
    targets: &[Setting],
    population: Population,
) -> Result<Impact> {
    let scenario = &served.asked(given);
    let mut study = Study {
        served,
        population: &population,
        groups: groups(&population, scenario),
        today: Vec::new(),
        unknown: population.unknown.values().sum(),
    };
    study.today = study.run(&Scenario { second_chain: None, ..served.today(given) })?;
    let mut changes = Vec::new();
    for target in targets {
        changes.extend(study.with_remedies(scenario, target)?);
    }
    let first = changes[0].effect.clone();
    let unknown_percent = share(study.unknown as f64, first.connections as f64);
    let mut unknown_agents: Vec<_> = population
        .unknown
        .iter()
        .map(|(agent, &connections)| UnknownAgent { agent: agent.clone(), connections })
        .collect();
    unknown_agents.sort_by(|a, b| (b.connections, &a.agent).cmp(&(a.connections, &b.agent)));
    unknown_agents.truncate(UNKNOWN_AGENTS_SHOWN);
    let bad_rows: Vec<_> = population
        .bad_rows
        .iter()
        .map(|(fault, &(rows, first))| BadRows { fault: fault.clone(), rows, first })
        .collect();
    Ok(Impact {
        versions: Versions::CURRENT,
        source,
        visitors: population.source.clone(),
        verdict: verdict(&changes[0]),
        notes: served
            .note(given)
            .into_iter()
            .chain(notes(&changes, unknown_percent, bad_rows.iter().map(|it| it.rows).sum(), &population))
            .collect(),
        first,
        unknown_percent,
        assumed: assumed(scenario, &served.chain, &population),
        changes,
        unknown_agents,
        bad_rows,
    })
}

fn groups(population: &Population, scenario: &Scenario) -> Vec<Group> {
    let sorted: BTreeMap<_, _> = population.cohorts.iter().collect();
    let mut by_kind: BTreeMap<Kind, Vec<(u64, Cohort)>> = BTreeMap::new();
    for (number, (&(kind, _), &cohort)) in (0..).zip(sorted) {
        by_kind.entry(kind).or_default().push((number, cohort));
    }
    let group = |(kind, cohorts): (Kind, _)| {
        let program = &population.programs[kind.client];
        let has_segments = kind.transport.unwrap_or(scenario.network.transport).traits().has_tls_records;
        let own =
            scenario.with(&kind.tcp.filter(|_| !scenario.is_given(Key::ClientTcp)).map(Setting::ClientTcp)).network;
        let settings = [
            Some(Setting::Client(FromFile { argument: program.name.clone(), value: program.clone() })),
            kind.transport.map(Setting::Transport),
            kind.tcp.filter(|_| !scenario.is_given(Key::ClientTcp)).map(Setting::ClientTcp),
            kind.is_tls12.then_some(Setting::Tls(Version::Tls12)),
            kind.is_resumed.then_some(Setting::Resume(true)),
            kind.mss.filter(|_| has_segments).map(|mss: Bytes| Setting::Mtu(mss + own.tcp_overhead())),
            kind.loss.map(Setting::Loss),
        ];
        Group { kind, settings: settings.into_iter().flatten().collect(), cohorts }
    };
    by_kind.into_iter().map(group).collect()
}

impl Group {
    fn trials(&self, cohort: &Cohort, network: &Network) -> u64 {
        if self.kind.loss.map_or(!network.is_random(), |loss| loss == Chance::ZERO) {
            1
        } else {
            cohort.count.min(MOST_TRIALS)
        }
    }

    fn run(&self, scenario: &Scenario, chains: &Arc<SentChains>) -> Times {
        let plan = Plan::new(scenario.with(&self.settings), chains.clone()).map_err(|error| error.to_string());
        let plan = plan.and_then(|plan| plan.refusals.first().map(|it| it.reason.clone()).map_or(Ok(plan), Err));
        let run = |&(seed, cohort): &(u64, Cohort)| -> Vec<Option<Nanos>> {
            let trials = 0..self.trials(&cohort, &scenario.network);
            let Ok(plan) = &plan else { return trials.map(|_| None).collect() };
            let network = Network { rtt: cohort.rtt(), ..plan.scenario.network.clone() };
            let (mut simulator, drops) = (Simulator::new(&plan.handshake, &network), LossProcess::new(&network));
            let timings = trials.map(|number| simulator.run(Losses::drawn(&drops, Trial { seed, number })).timing);
            timings.map(|it| if plan.chains.client.is_some() { it.finished() } else { it.handshake }).collect()
        };
        Times { times: self.cohorts.par_iter().flat_map_iter(run).collect(), plan }
    }

    fn tally(&self, before: &Times, after: &Times, network: &Network) -> Tally {
        let mut tally = Tally::default();
        let mut times = before.times.iter().zip(&after.times);
        for (_, cohort) in &self.cohorts {
            let (trials, path) = (self.trials(cohort, network), Network { rtt: cohort.rtt(), ..Network::default() });
            let weight = cohort.count as f64 / trials as f64;
            tally.connections += cohort.count as f64;
            for pair in times.by_ref().take(trials as usize) {
                match pair {
                    (Some(before), Some(after)) => {
                        let added = after.saturating_sub(*before);
                        tally.added.push((added, weight));
                        tally.slower += weight * f64::from(is_stall(added, &path));
                    }
                    (before, None) => {
                        tally.failed += weight;
                        tally.failed_before += weight * f64::from(before.is_none());
                    }
                    (None, Some(_)) => {}
                }
            }
        }
        let reason =
            after.plan.as_ref().err().cloned().unwrap_or_else(|| "a side gives up before the handshake is over".into());
        tally.reasons.extend((tally.failed > 0.0).then_some((reason, tally.failed)));
        tally
    }
}

impl Study<'_> {
    fn run(&self, scenario: &Scenario) -> Result<Vec<Times>> {
        let chains = Arc::new(scenario.chains(&self.served.chain)?);
        Ok(self.groups.par_iter().map(|group| group.run(scenario, &chains)).collect())
    }

    /// The change, then the same with TLS 1.3 and a second chain if some fail, and with a larger window if some are slower.
    fn with_remedies(&self, scenario: &Scenario, target: &Setting) -> Result<Vec<ChangeEffect>> {
        let (mut settings, mut title) = (vec![target.clone()], target.value());
        let (change, mut times) = self.change(scenario, &settings, title.clone())?;
        let mut changes = vec![change];
        if self.served.lacks_tls13 && scenario.tls.is_tls12() {
            let more = [target.clone(), Setting::Tls(Version::Tls13)];
            let (change, upgraded) = self.change(scenario, &more, format!("{title} + TLS 1.3"))?;
            if change.effect.cannot_connect_percent < changes[0].effect.cannot_connect_percent {
                (settings, title, times) = (more.into(), change.title.clone(), upgraded);
                changes.push(change);
            }
        }
        let so_far = changes[changes.len() - 1].effect.clone();
        if so_far.cannot_connect_percent > so_far.cannot_connect_today_percent && scenario.second_chain.is_none() {
            let more = [&settings[..], &[Setting::SecondChain(SecondChain::Reissued(Box::default()))]].concat();
            let (change, with_second) = self.change(scenario, &more, format!("{title} + today's chain"))?;
            let keeps_first = with_second.iter().flat_map(|it| &it.plan).any(|plan| !plan.chains.sends_second());
            if change.effect.cannot_connect_percent < so_far.cannot_connect_percent && keeps_first {
                (settings, title, times) = (more, change.title.clone(), with_second);
                changes.push(change);
            }
        }
        let by_route = times.iter().flat_map(|it| &it.plan).filter(|plan| plan.scenario.network.traits().is_in_kernel);
        let window =
            by_route.filter_map(|plan| smallest_window(&plan.handshake.instant(), &plan.scenario, Side::Server)).max();
        if let Some(window) =
            window.filter(|&it| it > scenario.network.hosts[Side::Server].initcwnd && so_far.slower_percent > 0.0)
        {
            settings.push(Setting::Initcwnd(window));
            changes.push(self.change(scenario, &settings, format!("{title} + initcwnd {window}"))?.0);
        }
        Ok(changes)
    }

    fn change(&self, scenario: &Scenario, settings: &[Setting], title: String) -> Result<(ChangeEffect, Vec<Times>)> {
        let times = self.run(&scenario.with(settings))?;
        let mut by_client: BTreeMap<&str, Tally> = BTreeMap::new();
        let mut all = Tally { connections: self.unknown as f64, ..Tally::default() };
        for ((group, before), after) in self.groups.iter().zip(&self.today).zip(&times) {
            let tally = group.tally(before, after, &scenario.network);
            by_client.entry(&self.population.programs[group.kind.client].title).or_default().merge(&tally);
            all.merge(&tally);
        }
        let client = |(title, tally): (&str, Tally)| ClientEffect {
            client: title.into(),
            reason: tally.reasons.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(reason, _)| reason.clone()),
            effect: tally.effect(),
        };
        let mut by_client: Vec<ClientEffect> = by_client.into_iter().map(client).collect();
        by_client.sort_by_key(|client| Reverse(client.effect.connections));
        let flags = settings.iter().flat_map(Setting::words).collect();
        Ok((ChangeEffect { title, flags, is_remedy: settings.len() > 1, effect: all.effect(), by_client }, times))
    }
}

impl Tally {
    fn merge(&mut self, other: &Self) {
        self.connections += other.connections;
        self.failed += other.failed;
        self.failed_before += other.failed_before;
        self.slower += other.slower;
        self.added.extend(&other.added);
        other.reasons.iter().for_each(|(reason, count)| *self.reasons.entry(reason.clone()).or_default() += count);
    }

    fn effect(mut self) -> Effect {
        self.added.sort_unstable_by_key(|&(time, _)| time);
        let total: f64 = self.added.iter().map(|&(_, weight)| weight).sum();
        let nearest_rank = |percentile: f64| {
            let mut below = 0.0;
            let reaches = |&&(_, weight): &&(Nanos, f64)| {
                below += weight;
                below * 100.0 >= total * percentile
            };
            self.added.iter().find(reaches).map(|&(time, _)| time)
        };
        Effect {
            connections: self.connections as u64,
            cannot_connect_percent: share(self.failed, self.connections),
            cannot_connect_today_percent: share(self.failed_before, self.connections),
            slower_percent: share(self.slower, self.connections),
            added_ms: Added { p50: nearest_rank(50.0), p95: nearest_rank(95.0), p99: nearest_rank(99.0) },
        }
    }
}

fn share(part: f64, whole: f64) -> f64 {
    (part * 1e8 / whole).round() / 1e6
}

fn verdict(change: &ChangeEffect) -> String {
    let Effect { cannot_connect_percent: failed, slower_percent: slower, .. } = change.effect;
    let outcome = match (failed > 0.0, slower > 0.0) {
        (true, true) => format!("{} of connections fail, and {} get slower", percent(failed), percent(slower)),
        (true, false) => format!("{} of connections fail, and none gets slower", percent(failed)),
        (false, true) => format!("no known client fails, and {} of connections get slower", percent(slower)),
        (false, false) => "no known client fails or gets slower".into(),
    };
    format!("With {}, {outcome}.", change.title)
}

fn notes(changes: &[ChangeEffect], unknown: f64, bad_rows: u64, population: &Population) -> Vec<String> {
    let first = &changes[0].effect;
    let added = first.added_ms.p50.zip(first.added_ms.p95).filter(|_| first.slower_percent > 0.0);
    let remedy = changes[1..].iter().take_while(|change| change.is_remedy).last().map(|change| {
        let steps = change.flags.iter().filter_map(|flag| match flag.as_str() {
            "--tls" => Some("switch TLS 1.3 on"),
            "--second-chain" => Some("keep today's certificate for the clients that need it"),
            "--initcwnd" => Some("let the server send more before it waits (a larger initial window)"),
            _ => None,
        });
        let (failed, slower) = (percent(change.effect.cannot_connect_percent), percent(change.effect.slower_percent));
        format!("If you {}, {failed} fail and {slower} get slower.", steps.collect::<Vec<_>>().join(" and "))
    });
    let is_captured = population.programs.iter().any(|program| program.is_captured);
    let notes = [
        population.source.is_none().then(|| "These visitors are assumed, not yours: give a log or a capture with --visitors.".into()),
        added.map(|(median, tail)| format!("Of those that connect, half wait {median} or more on top of today's time, and one in twenty {tail} or more.")),
        (first.cannot_connect_today_percent > 0.0).then(|| format!("{} cannot connect today either.", percent(first.cannot_connect_today_percent))),
        remedy,
        stand_ins(population),
        (unknown > 0.0).then(|| format!("{} are from clients that are not known. They are in none of these figures, and may fail too.", percent(unknown))),
        (bad_rows > 0).then(|| format!("{} could not be used.", counted(bad_rows, if is_captured { "captured connection" } else { "row" }))),
    ];
    notes.into_iter().flatten().collect()
}

fn stand_ins(population: &Population) -> Option<String> {
    let one = |(title, versions): (&String, &BTreeSet<Release>)| match (versions.first()?, versions.last()?) {
        (first, last) if first == last => Some(format!("{title} for version {first}")),
        (first, last) => Some(format!("{title} for versions {first} to {last}")),
    };
    let all: Vec<String> = population.stand_ins.iter().filter_map(one).collect();
    (!all.is_empty())
        .then(|| format!("A known version stands for those that are taken to behave alike: {}.", all.join(", ")))
}

fn assumed(scenario: &Scenario, chain: &Chain, population: &Population) -> Vec<String> {
    // A visitor's own values take the place of these.
    let has = |own: fn(&Kind) -> bool| population.cohorts.keys().any(|(kind, _)| own(kind));
    let mut known = vec![
        Setting::Rtt(scenario.network.rtt),
        Setting::Client(FromFile { argument: String::new(), value: population.programs[0].clone() }),
    ];
    known.extend(has(|it| it.mss.is_some()).then_some(Setting::Mtu(scenario.network.mtu)));
    known.extend(has(|it| it.loss.is_some()).then_some(Setting::Loss(scenario.network.loss)));
    known.extend(has(|it| it.transport.is_some()).then_some(Setting::Transport(scenario.network.transport)));
    let unverified =
        population.programs.iter().filter(|program| !program.is_verified).map(|program| program.title.as_str());
    let unverified = unverified.collect::<Vec<_>>().join(", ");
    let own = [
        population.source.is_none().then(|| visitors::ASSUMPTION.into()),
        Some(format!("{} as it comes", scenario.program(Side::Server))),
        Some("that every client trusts the new root".into()),
        (!chain.leaf().scts().is_empty() && !scenario.is_given(Key::Scts))
            .then(|| "SCTs that keep their classical signatures".into()),
        (!unverified.is_empty()).then(|| format!("what sources say of {unverified} (no capture backs them)")),
    ];
    own.into_iter().flatten().chain(scenario.with(&known).assumptions()).collect()
}
