//! The visitors of one kind: one negotiation, run over each of their paths.

use std::sync::Arc;

use rayon::prelude::*;

use super::{
    tally::VisitorTally,
    visitors::{Cohort, Kind, Population, VisitorPath},
};
use crate::{
    base::{
        error::Result,
        units::{Chance, Nanos},
    },
    explain::is_stall,
    model::{
        network::{LossProcess, Network, Side, Transport, Trial},
        sim::{Losses, Simulator},
        trace::Timing,
    },
    scenario::{FromFile, GIVES_UP, Key, Plan, Scenario, SentChains, Setting, Setup, Subject},
    tls::{Doubt, dissect::Version},
};

/// Under loss each connection has its own draw, but a cohort at most this many.
const MAX_TRIALS: usize = 32;
/// Cohorts have fewer where all together would have more than this.
const MAX_TOTAL_TRIALS: usize = 100_000;

pub(super) struct VisitorGroup<'a> {
    population: &'a Population,
    pub(super) kind: Kind,
    settings: Vec<Setting>,
    runs: Vec<CohortRun>,
}

struct CohortRun {
    cohort: Cohort,
    /// Of its losses.
    seed: u64,
    trials: u64,
}

/// A group's time for each trial of each cohort. An error is a scenario that cannot hold for this kind.
pub(super) struct Times {
    pub(super) plan: Result<Plan>,
    /// Whether the plan is over TCP because QUIC was refused.
    falls_back: bool,
    times: Vec<Option<Nanos>>,
}

/// What a change does to a group.
pub(super) struct GroupOutcome {
    pub(super) tally: VisitorTally,
    /// That of the cohort which it harms most.
    pub(super) worst_path: Option<VisitorPath>,
}

pub(super) fn groups<'a>(population: &'a Population, scenario: &Scenario) -> Vec<VisitorGroup<'a>> {
    let max_trials = (MAX_TOTAL_TRIALS / population.cohorts.len().max(1)).clamp(1, MAX_TRIALS) as u64;
    let mut seeds = 0..;
    let group = |(kind, cohorts): (Kind, Vec<Cohort>)| {
        let program = &population.programs[kind.client];
        let settings = [
            Some(Setting::Client(FromFile { argument: program.name.clone(), value: program.clone() })),
            kind.transport.map(Setting::Transport),
            kind.tcp.filter(|_| !scenario.is_given(Key::ClientTcp)).map(Setting::ClientTcp),
            kind.is_tls12.then_some(Setting::Tls(Version::Tls12)),
        ];
        let run = |(cohort, seed): (Cohort, u64)| {
            let is_random = cohort.path.loss_per_mille.map_or(scenario.network.is_random(), |loss| loss > 0);
            CohortRun { cohort, seed, trials: if is_random { max_trials.min(cohort.count.ceil() as u64) } else { 1 } }
        };
        let runs = cohorts.into_iter().zip(&mut seeds).map(run).collect();
        VisitorGroup { population, kind, settings: settings.into_iter().flatten().collect(), runs }
    };
    population.cohorts.by_kind().into_iter().map(group).collect()
}

/// `usual` with a visitor's own values. None of them changes the flights.
pub(super) fn network_of(path: &VisitorPath, usual: &Network) -> Network {
    let mss = match usual.transport {
        Transport::Tcp | Transport::EapTls => path.mss,
        Transport::Quic => None,
    };
    Network {
        rtt: path.rtt.unwrap_or(usual.rtt),
        mtu: mss.map_or(usual.mtu, |mss| mss + usual.tcp_overhead()),
        loss: path.loss_per_mille.map_or(usual.loss, Chance::per_mille),
        rate: path.rate.or(usual.rate),
        ..usual.clone()
    }
}

impl VisitorGroup<'_> {
    pub(super) fn run(&self, subject: &Arc<Subject>, asked: &Scenario, chains: &Arc<SentChains>) -> Times {
        let asked = asked.with(&self.settings);
        let mut plan = self.plan(subject, &asked, chains);
        let is_quic = subject.scenario(&asked).network.transport == Transport::Quic;
        let is_browser = self.population.programs[self.kind.client].behaviour(None).is_fixed;
        // RFC 9114, 3.1. The failed attempt is assumed to run beside the other, and to add no time.
        let falls_back = is_quic && is_browser && plan.as_ref().is_ok_and(|it| it.is_accepted() == Some(false));
        if falls_back {
            plan = self.plan(subject, &asked.with([&Setting::Transport(Transport::Tcp)]), chains).map(hidden_hello);
        }
        let run = |&CohortRun { cohort, seed, trials }: &CohortRun| -> Vec<Option<Nanos>> {
            let accepted = plan.as_ref().ok().filter(|plan| plan.refusals.is_empty());
            let on_path = accepted.map(|plan| (plan, network_of(&cohort.path, &plan.scenario.network)));
            let Some((plan, network)) = on_path.filter(|(_, network)| network.validate().is_ok()) else {
                return vec![None; trials as usize];
            };
            let (mut simulator, drops) = (Simulator::new(&plan.handshake, &network), LossProcess::new(&network));
            let timings = (0..trials).map(|number| simulator.run(Losses::drawn(&drops, Trial { seed, number })).timing);
            // A handshake counts only if both ends finish it. The client's chain delays its first request.
            let time =
                |it: Timing| it.finished().and(if plan.chains.client.is_some() { it.finished() } else { it.handshake });
            timings.map(time).collect()
        };
        Times { times: self.runs.par_iter().flat_map_iter(run).collect(), plan, falls_back }
    }

    fn plan(&self, subject: &Arc<Subject>, asked: &Scenario, chains: &Arc<SentChains>) -> Result<Plan> {
        let scenario = subject.scenario(asked);
        let window = self.population.servers.initcwnd(scenario.network.transport);
        let asked = asked.with(&window.filter(|_| !scenario.is_given(Key::Initcwnd)).map(Setting::Initcwnd));
        let full = Plan::of(Setup::new(subject, asked, chains.clone()))?;
        // Only a client that can finish a full handshake has a session to resume.
        let resumes = self.kind.is_resumed && full.is_accepted() == Some(true);
        Ok(resumes.then(|| full.with([&Setting::Resume(true)]).ok()).flatten().unwrap_or(full))
    }

    pub(super) fn outcome(&self, before: &Times, after: &Times) -> GroupOutcome {
        let connections = self.runs.iter().map(|run| run.cohort.count).sum();
        if let Some(plan) = after.plan.as_ref().ok().filter(|plan| plan.is_accepted().is_none()) {
            return GroupOutcome {
                tally: VisitorTally::unknown(connections, &plan.doubts[0].reason),
                worst_path: None,
            };
        }
        let (mut tally, mut worst) = (VisitorTally { connections, ..VisitorTally::default() }, (0.0, None));
        let (mut times, mut connected) = (before.times.iter().zip(&after.times), 0.0);
        for &CohortRun { cohort, trials, .. } in &self.runs {
            let (path, harmed) = (network_of(&cohort.path, &Network::default()), tally.harmed());
            let weight = cohort.count / trials as f64;
            for (before, after) in times.by_ref().take(trials as usize) {
                connected += weight * f64::from(after.is_some());
                match (before, after) {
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
            if tally.harmed() - harmed > worst.0 {
                worst = (tally.harmed() - harmed, Some(cohort.path));
            }
        }
        tally.post_quantum = connected * f64::from(after.plan.as_ref().is_ok_and(Plan::is_post_quantum));
        tally.falls_back = connected * f64::from(after.falls_back && !before.falls_back);
        let reason = match &after.plan {
            Err(error) => error.to_string(),
            Ok(plan) => plan.refusals.first().map_or(GIVES_UP.into(), |refusal| refusal.reason.clone()),
        };
        tally.reasons.extend((tally.failed > 0.0).then_some((reason, tally.failed)));
        GroupOutcome { tally, worst_path: worst.1 }
    }
}

/// A ClientHello that was captured over QUIC does not show what the client offers over TCP, and Chrome offers more there.
fn hidden_hello(mut plan: Plan) -> Plan {
    if plan.scenario.program(Side::Client).is_captured {
        let doubtful = plan.refusals.extract_if(.., |refusal| refusal.depends_on(Side::Client));
        plan.doubts.extend(doubtful.map(|_| Doubt {
            reason: "it is refused over QUIC, and the capture does not show what it offers over TCP".into(),
            remedy: String::new(),
        }));
    }
    plan
}
