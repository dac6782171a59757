//! A safe order in which to move an estate to new algorithms.
//!
//! A [`State`] says how far each service has moved, and `planner` runs any link in any state. `goal` finds where the estate
//! can get to, `order` puts the actions into steps, and `blockers` says what holds the rest back.

mod actions;
mod blockers;
mod goal;
mod link;
mod order;
mod planner;
pub(crate) mod report;
mod state;
mod words;

use std::{collections::BTreeMap, sync::Arc};

use blockers::Inquiry;
use link::LinkState;
use planner::Planner;
use report::{ActionKind, Blocker, LinkCost, LinkFigures, LinkReport, Rollout, ServiceReport, Step};
use rustc_hash::{FxHashMap, FxHashSet};
use state::{Action, State};

use super::Versions;
use crate::{
    base::error::{Error, Result},
    explain::{Fix, predicted::setting_fix},
    model::{
        network::{Side, Trial},
        sim,
    },
    pki::{chain::Level, issue::Target},
    scenario::{Estate, Fixed, Key, Plan, Prediction, Service, Setup},
};

/// Without a `target`, it checks only today. `file_words` are the flags that every `analyze` of a link needs.
pub(crate) fn rollout(
    source: String,
    mut estate: Estate,
    target: Option<Target>,
    file_words: &[String],
) -> Result<Rollout> {
    if let Some(target) = target {
        check_policy(&estate, target)?;
        link::put_target_first(&mut estate, target);
    }
    let estate = &estate;
    let planner = Planner::new(estate, target.unwrap_or_default()).map_err(|error| error.at(&source))?;
    let (steps, end) = if target.is_some() { planner.steps() } else { (Vec::new(), planner.start()) };
    let names = estate.services.iter().map(|service| service.name.as_str().into()).collect();
    let mut reporter =
        Reporter { planner: &planner, file_words, names, words: FxHashSet::default(), figures: FxHashMap::default() };
    let today = reporter.links(&end.today())?;
    let steps = reporter.steps(&steps, &end)?;
    let mut report = Rollout {
        versions: Versions::CURRENT,
        source,
        to: target.map(|target| target.to_string()),
        verdict: String::new(),
        notes: Vec::new(),
        costs: reporter.costs(&today, steps.last().map_or(&today, |step| &step.links), &end),
        blockers: blockers(&planner, &end),
        services: services(estate, &steps),
        today,
        steps,
        inputs: words::inputs(&planner, &end),
    };
    (report.verdict, report.notes) = (words::verdict(&report), words::notes(&report, &planner, &end));
    Ok(report)
}

fn check_policy(estate: &Estate, target: Target) -> Result<()> {
    let mut policies = estate.kinds.iter().filter_map(|kind| kind.scenario.policy);
    match policies.find(|policy| !Level::ALL.iter().all(|&level| policy.allows_key(target.at(level)))) {
        Some(policy) => {
            Err(Error::usage(format!("--to {target} would end below the policy: {}", policy.requirement())))
        }
        None => Ok(()),
    }
}

/// Turns states into figures. Links that are alike share theirs, and all share the words of their flags.
struct Reporter<'a, 'b> {
    planner: &'b Planner<'a>,
    file_words: &'b [String],
    names: Vec<Arc<str>>,
    words: FxHashSet<Arc<str>>,
    figures: FxHashMap<LinkState<'a>, Arc<LinkFigures>>,
}

impl<'a> Reporter<'a, '_> {
    fn steps(&mut self, steps: &[Vec<Action>], end: &State) -> Result<Vec<Step>> {
        let advance = |state: &mut State, step: &Vec<Action>| {
            step.iter().for_each(|action| state.apply(action));
            Some(state.clone())
        };
        let mut states = Vec::from_iter(steps.iter().scan(end.today(), advance));
        let step = |(index, actions): (usize, &Vec<Action>)| {
            let links = self.links(&states[index])?;
            let describe = |action: &Action| {
                let last = (index + 1..steps.len()).find(|&later| !self.planner.can_undo(&mut states[later], action));
                self.planner.describe(action, [&states[index], end], last.map(|index| index + 1))
            };
            Ok(Step { actions: actions.iter().map(describe).collect(), links })
        };
        steps.iter().enumerate().map(step).collect()
    }

    fn links(&mut self, state: &State) -> Result<Vec<LinkReport>> {
        let planner = self.planner;
        let report = |link: usize| {
            let own = planner.link_state(state, link);
            let figures = self.figures.get(&own).cloned().map_or_else(|| self.work_out(own), Ok)?;
            let [from, to] = Side::BOTH.map(|side| self.names[planner.estate.links[link].ends[side]].clone());
            Ok(LinkReport { from, to, figures })
        };
        (0..planner.estate.links.len()).map(report).collect()
    }

    fn work_out(&mut self, link: LinkState<'a>) -> Result<Arc<LinkFigures>> {
        let (prediction, outcome) = (Prediction::of(self.planner.plan(&link)?)?, self.planner.outcome_of(link));
        let timing = sim::summarize(&prediction.handshake, prediction.network(), Trial::default()).timing;
        let chain = self.planner.estate.kinds[link.kind].subject.argument.clone();
        let flags = [chain].into_iter().chain(prediction.asked.words()).chain(self.file_words.iter().cloned());
        let shared = |word: String| {
            let word = self.words.get(word.as_str()).cloned().unwrap_or_else(|| word.into());
            self.words.insert(word.clone());
            word
        };
        let figures = Arc::new(LinkFigures {
            connects: outcome.connects,
            failure: outcome.obstacle.map(|it| it.reason.clone()),
            mutual: prediction.chains.client.is_some(),
            new_server_chain: outcome.is_new[Side::Server] && self.planner.target != Target::default(),
            new_client_chain: outcome.is_new[Side::Client] && self.planner.target != Target::default(),
            post_quantum: outcome.is_post_quantum,
            meets_policy: prediction
                .scenario
                .policy
                .map(|_| outcome.is_group_allowed && prediction.below_policy().is_empty()),
            group: prediction.agreed.group.to_string(),
            server_flight_bytes: prediction.flight_bytes(),
            round_trips: prediction.unless_refused(prediction.round_trips),
            client_chain_round_trips: prediction.client_round_trips,
            handshake_ms: prediction.unless_refused(timing.handshake),
            complete_ms: prediction.unless_refused(timing.complete),
            flags: flags.map(shared).collect(),
        });
        self.figures.insert(link, figures.clone());
        Ok(figures)
    }

    #[expect(clippy::mutable_key_type, reason = "a program is hashed by its address")]
    fn costs(&self, today: &[LinkReport], last: &[LinkReport], end: &State) -> Vec<LinkCost> {
        let mut fixes: FxHashMap<LinkState<'a>, Option<Arc<Fix>>> = FxHashMap::default();
        let find = |link: &LinkState<'a>| {
            let mut plan = self.planner.plan(link).ok()?;
            // No setting mends a chain that is below the policy, and that is no reason to give no fix.
            if !plan.below_policy().is_empty() {
                let asked = plan.asked.without(|it| it.key() == Key::Policy);
                plan = Plan::of(Setup::new(&plan.subject, asked, plan.chains.clone())).ok()?;
            }
            let group = plan.agreed.group;
            let is_bound = self.planner.estate.kinds[link.kind].scenario.policy.is_some();
            let attempt = setting_fix(&Prediction::of(plan).ok()?).filter(|it| {
                !is_bound || it.prediction.scenario.policy.is_some() || it.prediction.agreed.group == group
            })?;
            let timing = attempt.prediction.trial(Trial::default()).outcome().timing;
            Some(Arc::new(attempt.timed(timing)))
        };
        let cost = |(link, (before, after)): (usize, (&LinkReport, &LinkReport))| {
            let trips = |it: &LinkReport| it.figures.all_round_trips().filter(|_| it.figures.connects == Some(true));
            let added = trips(before).zip(trips(after)).map(|(before, after)| i64::from(after) - i64::from(before));
            let own = (added > Some(0)).then(|| self.planner.link_state(end, link));
            let fix = own.and_then(|own| fixes.entry(own).or_insert_with_key(find).clone());
            LinkCost { from: after.from.clone(), to: after.to.clone(), added_round_trips: added, fix }
        };
        today.iter().zip(last).enumerate().map(cost).collect()
    }
}

/// In the order of the file, each with its first cause.
fn blockers(planner: &Planner<'_>, end: &State) -> Vec<Blocker> {
    let (mut inquiry, mut found) = (Inquiry::new(planner, end), BTreeMap::new());
    let is_asked =
        |&link: &usize| planner.target != Target::default() || planner.outcome(end, link).connects != Some(true);
    for link in (0..planner.estate.links.len()).filter(is_asked) {
        for (service, message) in inquiry.causes(link) {
            // What it lacks on a link of its own says more than what follows from that elsewhere.
            let is_own = planner.estate.links[link].services().contains(&service);
            let name = planner.estate.services[service].name.clone();
            let (blocker, has_own) = found
                .entry(service)
                .or_insert((Blocker { service: name, message: String::new(), links: Vec::new() }, false));
            if blocker.links.is_empty() || is_own && !*has_own {
                (blocker.message, *has_own) = (message, is_own);
            }
            blocker.links.extend(Some(link).filter(|link| blocker.links.last() != Some(link)));
        }
    }
    found.into_values().map(|(blocker, _)| blocker).collect()
}

fn services(estate: &Estate, steps: &[Step]) -> Vec<ServiceReport> {
    let mut needs: FxHashMap<&str, Vec<String>> = FxHashMap::default();
    for action in steps.iter().flat_map(|step| &step.actions) {
        let is_need = matches!(action.action, ActionKind::Upgrade | ActionKind::Configure);
        needs.entry(&action.service).or_default().extend(is_need.then(|| action.title.clone()));
    }
    let report = |service: &Service| ServiceReport {
        name: service.name.clone(),
        program: service.program.to_string(),
        fixed: service.fixed != Fixed::Nothing,
        needs: needs.remove(service.name.as_str()).unwrap_or_default(),
    };
    estate.services.iter().map(report).collect()
}
