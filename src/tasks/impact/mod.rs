//! `impact`: each kind of visitor, over each of its paths, before and after each change.
//!
//! `visitors` reads logs and captures into a population. `group` runs one kind of visitor, and `tally` adds them up.

mod group;
pub(crate) mod report;
mod tally;
pub(crate) mod visitors;
mod words;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use group::{GroupOutcome, Times, VisitorGroup, network_of};
use rayon::prelude::*;
use report::{BadRows, ChangeEffect, ClientEffect, Impact, UnknownAgent};
use tally::{VisitorTally, share};
use visitors::{LeftOut, Population, VisitorPath};

use super::Versions;
use crate::{
    base::{
        error::{Error, Result},
        text::distinct,
    },
    explain::{
        Actor, Change, Standing,
        predicted::{self, Attempt},
    },
    model::network::Side,
    scenario::{Keys, Plan, Prediction, Reach, Scenario, SentChains, Setting, Subject},
};

const UNKNOWN_AGENTS_SHOWN: usize = 10;
/// Fixes are sought for this many kinds of visitor, those that a change harms most.
const MAX_SEARCHED_GROUPS: usize = 8;
/// The most fixes that are added to one change.
const MAX_FIXES: usize = 4;

struct Study<'a> {
    subject: &'a Arc<Subject>,
    asked: &'a Scenario,
    population: &'a Population,
    groups: Vec<VisitorGroup<'a>>,
    today: Vec<Times>,
}

/// The whole population under one change and some fixes.
struct Stage {
    settings: Vec<Setting>,
    chains: Arc<SentChains>,
    report: ChangeEffect,
    /// Of each group that has one.
    plans: Vec<GroupPlan>,
}

struct GroupPlan {
    plan: Plan,
    /// The connections that it loses or delays.
    harmed: f64,
    worst_path: Option<VisitorPath>,
}

/// `asked` holds every flag but the `targets`.
pub(crate) fn impact(
    source: String,
    subject: &Arc<Subject>,
    asked: &Scenario,
    targets: &[Setting],
    mut population: Population,
) -> Result<Impact> {
    check(asked, targets)?;
    let without_rtt = population.assume_paths(asked);
    let (groups, today) = (group::groups(&population, &subject.scenario(asked)), subject.today(asked));
    let chains = subject.chains(&today, Keys::Real)?;
    let today = groups.par_iter().map(|group| group.run(subject, &today, &chains)).collect();
    let study = Study { subject, asked, population: &population, groups, today };
    let mut changes = Vec::new();
    for target in targets {
        changes.extend(study.with_fixes(target)?);
    }
    let first = changes[0].effect.clone();

    let mut unknown_agents: Vec<_> = population
        .unknown
        .iter()
        .map(|(agent, &connections)| UnknownAgent { agent: agent.clone(), connections })
        .collect();
    unknown_agents.sort_by(|a, b| (b.connections, &a.agent).cmp(&(a.connections, &b.agent)));
    unknown_agents.truncate(UNKNOWN_AGENTS_SHOWN);
    let bad = |(fault, it): (&String, &LeftOut)| BadRows {
        fault: fault.clone(),
        rows: it.rows,
        first: it.first,
        file: population.sources[it.source].clone(),
    };
    let assumed_rtt_percent = share(without_rtt, first.connections as f64);
    let notes = [words::notes(&changes, &population), words::of_input(&population, asked, assumed_rtt_percent)];
    Ok(Impact {
        versions: Versions::CURRENT,
        source,
        visitors: (!population.sources.is_empty()).then(|| population.sources.join(", ")),
        visitor_files: population.sources.clone(),
        counts: population.counts(),
        assumed_rtt_percent,
        verdict: words::verdict(&changes[0], population.counts()),
        notes: subject.version_note(asked).into_iter().chain(notes.concat()).collect(),
        first,
        inputs: words::inputs(subject, asked, &population, without_rtt > 0.0),
        changes,
        unknown_agents,
        bad_rows: population.bad_rows.iter().map(bad).collect(),
    })
}

/// Refuses flags that no population could answer.
pub(crate) fn check(asked: &Scenario, targets: &[Setting]) -> Result<()> {
    asked.validate()?;
    if targets.is_empty() {
        return Err(Error::usage("--to is needed: the algorithms to change to, such as ml-dsa-65"));
    }
    Ok(())
}

/// Whether the operator can make it today at the server, and it neither depends on an earlier visit nor weakens the
/// key exchange.
fn is_at_the_server(fix: &Attempt) -> bool {
    let is_own = |change: &Change| match change {
        Change::Tls13 => true,
        Change::Token | Change::ClassicalGroup => false,
        _ => change.who() == [Actor::Operator],
    };
    fix.changes.iter().all(is_own) && fix.proposal.standing == Standing::Shipping
}

impl Study<'_> {
    /// The change, and then the same with one more fix at a time, for as long as one helps.
    fn with_fixes(&self, target: &Setting) -> Result<Vec<ChangeEffect>> {
        let chains = self.subject.chains(&self.asked.with([target]), Keys::Real)?;
        let mut stage = self.stage(vec![target.clone()], chains, target.value(), Vec::new());
        let mut reports = Vec::new();
        if let Some(installed) = self.with_root(&stage)? {
            return Ok(vec![stage.report, installed.report]);
        }
        while reports.len() < MAX_FIXES
            && let Some(better) = self.best_fix(&stage)?
        {
            reports.push(std::mem::replace(&mut stage, better).report);
        }
        reports.push(stage.report);
        Ok(reports)
    }

    /// What it costs on the day that clients hold a root which they are known to lack. Until then no fix helps.
    fn with_root(&self, so_far: &Stage) -> Result<Option<Stage>> {
        let mut plans = so_far.plans.iter().map(|it| &it.plan);
        let Some(plan) = plans.find(|plan| plan.untrusted_chain(Side::Client).is_some()) else { return Ok(None) };
        let settings = [&so_far.settings[..], &[Setting::ClientTrust(plan.with_root_installed(Side::Client))]].concat();
        let chains = self.subject.chains(&self.asked.with(&settings), Keys::Real)?;
        let title = format!("{}, once clients hold its root", so_far.report.title);
        Ok(Some(self.stage(settings, chains, title, vec![words::INSTALL.into()])))
    }

    /// Of the fixes that `analyze` gives the harmed visitors, the mildest that leaves the fewest failed or slower.
    fn best_fix(&self, so_far: &Stage) -> Result<Option<Stage>> {
        let mut harmed: Vec<_> = so_far.plans.iter().filter_map(|it| Some((it, it.worst_path?))).collect();
        harmed.sort_by(|a, b| b.0.harmed.total_cmp(&a.0.harmed));
        let mut fixes: Vec<Attempt> = Vec::new();
        for (GroupPlan { plan, .. }, path) in harmed.iter().take(MAX_SEARCHED_GROUPS) {
            let own = network_of(path, &plan.scenario.network);
            let Ok(plan) = plan.with(&[Setting::Rtt(own.rtt), Setting::Mtu(own.mtu), Setting::Rate(own.rate)]) else {
                continue;
            };
            for fix in predicted::fixes(&Prediction::of(plan)?, &[])? {
                if is_at_the_server(&fix) && fixes.iter().all(|known| known.settings != fix.settings) {
                    fixes.push(fix);
                }
            }
        }
        let shares = |it: &Stage| (it.report.effect.cannot_connect_percent, it.report.effect.slower_percent);
        let mut best: Option<Stage> = None;
        for fix in &fixes {
            let stage = self.with_fix(so_far, fix)?;
            // A second chain that every client gets would only undo the change.
            let mut plans = stage.plans.iter().map(|it| &it.plan);
            let is_kept = plans.any(|plan| !plan.chains.sends_second() && plan.is_accepted() == Some(true));
            if is_kept && shares(&stage) < shares(best.as_ref().unwrap_or(so_far)) {
                best = Some(stage);
            }
        }
        Ok(best)
    }

    fn with_fix(&self, so_far: &Stage, fix: &Attempt) -> Result<Stage> {
        let settings = Scenario::default().with(so_far.settings.iter().chain(&fix.settings)).given;
        let chains = match fix.settings.iter().any(|setting| setting.reach() == Reach::Chain) {
            true => self.subject.chains(&self.asked.with(&settings), Keys::Real)?,
            false => so_far.chains.clone(),
        };
        let actions = fix.changes.iter().map(|change| change.action(&fix.prediction.scenario));
        let actions = so_far.report.actions.iter().cloned().chain(actions).collect();
        Ok(self.stage(settings, chains, format!("{} + {}", so_far.report.title, fix.proposal.title), actions))
    }

    fn stage(&self, settings: Vec<Setting>, chains: Arc<SentChains>, title: String, actions: Vec<String>) -> Stage {
        let asked = self.asked.with(&settings);
        let runs: Vec<Times> = self.groups.par_iter().map(|group| group.run(self.subject, &asked, &chains)).collect();
        let mut by_client: BTreeMap<&str, VisitorTally> = BTreeMap::new();
        for (&(title, reason), &count) in &self.population.undecided {
            by_client.entry(title).or_default().merge(&VisitorTally::unknown(count as f64, reason));
        }
        let unknown = self.population.unknown.values().fold(0.0, |sum, &count| sum + count as f64);
        let (mut all, mut plans) = (VisitorTally { connections: unknown, unknown, ..Default::default() }, Vec::new());
        for ((group, before), after) in self.groups.iter().zip(&self.today).zip(runs) {
            let GroupOutcome { tally, worst_path } = group.outcome(before, &after);
            by_client.entry(&self.population.programs[group.kind.client].title).or_default().merge(&tally);
            all.merge(&tally);
            plans.extend(after.plan.map(|plan| GroupPlan { plan, harmed: tally.harmed(), worst_path }));
        }
        let client = |(title, tally): (&str, VisitorTally)| ClientEffect {
            client: title.into(),
            reason: tally.reasons.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(reason, _)| reason.clone()),
            effect: tally.effect(),
        };
        let mut by_client: Vec<ClientEffect> = by_client.into_iter().map(client).collect();
        by_client.sort_by_key(|client| Reverse(client.effect.connections));
        let (flags, is_remedy) = (settings.iter().flat_map(Setting::words).collect(), !actions.is_empty());
        let accepted = plans.iter().map(|it| &it.plan).filter(|plan| !plan.is_refused());
        let conditions = distinct(accepted.flat_map(|plan| [plan.root_conditions(), plan.below_policy()].concat()));
        let report = ChangeEffect { title, flags, actions, conditions, is_remedy, effect: all.effect(), by_client };
        Stage { settings, chains, report, plans }
    }
}
