//! The visitors of one kind, run at each of their RTTs.

use std::{collections::BTreeMap, sync::Arc};

use rayon::prelude::*;

use super::{
    tally::VisitorTally,
    visitors::{Cohort, Kind, Population},
};
use crate::{
    base::{
        error::Result,
        units::{Bytes, Chance, Nanos},
    },
    explain::is_stall,
    model::{
        network::{LossProcess, Network, Transport, Trial},
        sim::{Losses, Simulator},
        trace::Timing,
    },
    scenario::{FromFile, GIVES_UP, Key, Plan, Scenario, SentChains, Setting, Setup, Subject},
    tls::dissect::Version,
};

/// Under loss each connection has its own draw, but a cohort at most this many.
const MAX_TRIALS: u64 = 32;

pub(super) struct VisitorGroup {
    pub(super) kind: Kind,
    settings: Vec<Setting>,
    /// Each with a number of its own, which seeds its losses.
    cohorts: Vec<(u64, Cohort)>,
    /// Whether every trial of a cohort would give the same time.
    is_deterministic: bool,
}

/// A group's time for each trial of each cohort. An error is a path that its packets do not fit.
pub(super) struct Times {
    pub(super) plan: Result<Plan>,
    times: Vec<Option<Nanos>>,
}

pub(super) fn groups(population: &Population, scenario: &Scenario) -> Vec<VisitorGroup> {
    let sorted: BTreeMap<_, _> = population.cohorts.iter().collect();
    let mut by_kind: BTreeMap<Kind, Vec<(u64, Cohort)>> = BTreeMap::new();
    for (number, (&(kind, _), &cohort)) in (0..).zip(sorted) {
        by_kind.entry(kind).or_default().push((number, cohort));
    }
    let group = |(kind, cohorts): (Kind, _)| {
        let program = &population.programs[kind.client];
        let has_segments = match kind.transport.unwrap_or(scenario.network.transport) {
            Transport::Tcp | Transport::EapTls => true,
            Transport::Quic => false,
        };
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
            kind.rate.map(|rate| Setting::Rate(Some(rate))),
        ];
        let is_deterministic = kind.loss.map_or(!scenario.network.is_random(), |loss| loss == Chance::ZERO);
        VisitorGroup { kind, settings: settings.into_iter().flatten().collect(), cohorts, is_deterministic }
    };
    by_kind.into_iter().map(group).collect()
}

impl VisitorGroup {
    fn trials(&self, cohort: &Cohort) -> u64 {
        if self.is_deterministic { 1 } else { cohort.count.min(MAX_TRIALS) }
    }

    pub(super) fn run(&self, subject: &Arc<Subject>, asked: &Scenario, chains: &Arc<SentChains>) -> Times {
        let mut asked = asked.with(&self.settings);
        // The plan is that of the largest cohort, which a search for fixes starts from.
        let largest = self.cohorts.iter().max_by_key(|(_, cohort)| cohort.count);
        asked = asked.with(&largest.map(|(_, cohort)| Setting::Rtt(cohort.rtt())));
        let plan = Plan::of(Setup::new(subject, asked, chains.clone()));
        let run = |&(seed, cohort): &(u64, Cohort)| -> Vec<Option<Nanos>> {
            let trials = 0..self.trials(&cohort);
            let Some(plan) = plan.as_ref().ok().filter(|plan| plan.refusals.is_empty()) else {
                return trials.map(|_| None).collect();
            };
            let network = Network { rtt: cohort.rtt(), ..plan.scenario.network.clone() };
            let (mut simulator, drops) = (Simulator::new(&plan.handshake, &network), LossProcess::new(&network));
            let timings = trials.map(|number| simulator.run(Losses::drawn(&drops, Trial { seed, number })).timing);
            // A handshake counts only if both ends finish it. The client's chain delays its first request.
            let time =
                |it: Timing| it.finished().and(if plan.chains.client.is_some() { it.finished() } else { it.handshake });
            timings.map(time).collect()
        };
        Times { times: self.cohorts.par_iter().flat_map_iter(run).collect(), plan }
    }

    pub(super) fn tally(&self, before: &Times, after: &Times) -> VisitorTally {
        let mut tally = VisitorTally::default();
        if let Some(plan) = after.plan.as_ref().ok().filter(|plan| plan.is_accepted().is_none()) {
            let count = self.cohorts.iter().map(|(_, cohort)| cohort.count as f64).sum();
            let reasons = [(format!("unknown: {}", plan.doubts[0].reason), count)].into();
            return VisitorTally { connections: count, unknown: count, reasons, ..tally };
        }
        let mut times = before.times.iter().zip(&after.times);
        for (_, cohort) in &self.cohorts {
            let (trials, path) = (self.trials(cohort), Network { rtt: cohort.rtt(), ..Network::default() });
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
        let reason = match &after.plan {
            Err(error) => error.to_string(),
            Ok(plan) => plan.refusals.first().map_or(GIVES_UP.into(), |refusal| refusal.reason.clone()),
        };
        tally.reasons.extend((tally.failed > 0.0).then_some((reason, tally.failed)));
        tally
    }
}
