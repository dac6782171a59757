//! The verdict of a rollout, and the sentences under it.

use super::{
    planner::Planner,
    report::{ActionKind, LinkFigures, LinkReport, Rollout},
    state::{Beside, HeldRoots, NewChain, State},
};
use crate::{
    base::text::{Origin, counted, listed, thousands},
    model::network::Side,
    tasks::Inputs,
};

/// A longer list of names is given as a count.
const MAX_NAMES: usize = 4;

fn count(links: &[LinkReport], is_counted: impl Fn(&LinkFigures) -> bool) -> u64 {
    links.iter().filter(|link| is_counted(&link.figures)).count() as u64
}

/// `3 of 4 links`, or `All 4 links`.
fn share(part: u64, links: &[LinkReport]) -> String {
    let all = counted(links.len() as u64, "link");
    if part > 1 && part == links.len() as u64 { format!("All {all}") } else { format!("{} of {all}", thousands(part)) }
}

fn verb(count: u64, plural: &str) -> String {
    format!("{plural}{}", if count == 1 { "s" } else { "" })
}

fn today(links: &[LinkReport]) -> String {
    let (works, fails) = (count(links, |it| it.connects == Some(true)), count(links, |it| it.connects == Some(false)));
    let (unknown, below) =
        (count(links, |it| it.connects.is_none()), count(links, |it| it.meets_policy == Some(false)));
    let is = |count: u64| format!("{} {}", thousands(count), if count == 1 { "is" } else { "are" });
    let parts = [
        Some(format!("{} {} today", share(works, links), verb(works, "connect"))),
        (fails > 0).then(|| format!("{} {}", thousands(fails), verb(fails, "fail"))),
        (unknown > 0).then(|| format!("{} unknown", is(unknown))),
        (below > 0).then(|| format!("{} below the policy", is(below))),
    ];
    format!("{}.", parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

pub(super) fn verdict(report: &Rollout) -> String {
    if report.to.is_none() {
        return today(&report.today);
    }
    let (end, actions) = (report.end(), report.steps.iter().flat_map(|step| &step.actions));
    let (moved, upgrades) =
        (count(end, |it| it.post_quantum), actions.filter(|it| it.action == ActionKind::Upgrade).count());
    let way = match (report.steps.len(), upgrades) {
        (0, _) if report.blockers.is_empty() => "and there is nothing to do".into(),
        (0, _) => "and no step can be taken".into(),
        (steps, 0) => format!("in {} with no upgrade", counted(steps as u64, "step")),
        (steps, upgrades) => {
            format!("in {} with {}", counted(steps as u64, "step"), counted(upgrades as u64, "upgrade"))
        }
    };
    format!("{} {} up with post-quantum authentication, {way}.", share(moved, end), verb(moved, "end"))
}

pub(super) fn notes(report: &Rollout, planner: &Planner<'_>, end: &State) -> Vec<String> {
    if report.to.is_none() {
        return Vec::new();
    }
    let servers = |is_named: fn(NewChain) -> bool| {
        let is_moved = |&service: &usize| end.services[service].serves.is_some_and(is_named) && planner.is_due(service);
        let names =
            Vec::from_iter((0..end.services.len()).filter(is_moved).map(|it| &planner.estate.services[it].name));
        let words = if names.len() > MAX_NAMES { counted(names.len() as u64, "server") } else { listed(&names) };
        (!names.is_empty()).then_some(words)
    };
    let ways = [
        servers(|it| it.beside == Beside::Nothing).map(|names| format!("replaces the chain of {names}")),
        servers(|it| it.beside != Beside::Nothing)
            .map(|names| format!("keeps a second chain at {names} for older clients")),
        servers(|it| it.is_cross_signed).map(|names| format!("cross-signs the new root at {names} for fixed clients")),
    ];
    let ways = Some(Vec::from_iter(ways.into_iter().flatten()).join(", and "))
        .filter(|it| !it.is_empty())
        .map(|it| format!("The plan {it}."));
    let last = report.end();
    let partly = count(last, |it| !it.post_quantum && (it.new_server_chain || it.new_client_chain));
    let partly = (partly > 0).then(|| {
        format!("On {}, a new chain is in use, and a classical key is still checked.", counted(partly, "link"))
    });
    let has_only_group = |(before, after): &(&LinkReport, &LinkReport)| {
        let (before, after) = (&before.figures, &after.figures);
        after.meets_policy == Some(false) && !after.new_server_chain && after.group != before.group
    };
    let grouped = report.today.iter().zip(last).filter(has_only_group).count() as u64;
    let grouped = (grouped > 0).then(|| format!("On {}, only the key exchange moves.", counted(grouped, "link")));
    let below = count(last, |it| it.meets_policy == Some(false));
    let below = (below > 0).then(|| format!("{} {} below the policy.", share(below, last), verb(below, "end")));
    let trusts_old = |&link: &usize| {
        let own = planner.link_state(end, link);
        last[link].figures.post_quantum && Side::BOTH.iter().any(|&side| own.roots[side] == HeldRoots::Both)
    };
    let exposed = (0..last.len()).filter(trusts_old).count() as u64;
    let exposed = (exposed > 0).then(|| {
        format!(
            "On {} of the post-quantum links, an end still trusts today's root, so a chain forged under it would pass.",
            thousands(exposed)
        )
    });
    [Some(today(&report.today)), exposed, ways, partly, grouped, below].into_iter().flatten().collect()
}

pub(super) fn inputs(planner: &Planner<'_>, end: &State) -> Inputs {
    let estate = planner.estate;
    let observed = |origin| {
        let of =
            estate.kinds.iter().map(|kind| (&kind.subject.argument, kind.subject.value.words(&kind.scenario, origin)));
        let mut all = Vec::from_iter(
            of.filter(|(_, words)| !words.is_empty()).map(|(name, words)| format!("{name}: {}", words.join(" "))),
        );
        all.sort();
        all.dedup();
        all
    };
    let lacks_roots = estate.kinds.iter().any(|kind| kind.scenario.trust[Side::Client].is_none());
    let mut programs =
        planner.ladders.iter().zip(&end.services).flat_map(|(ladder, it)| [ladder[0], ladder[it.program]]);
    let has_newest = programs.any(|it| !it.assumed_versions()[1].is_empty());
    let assumed = [
        Some("the file lists every link"),
        Some("default settings, and a path of 50 ms, where it gives no others"),
        lacks_roots.then_some("a service without `roots` holds those of today's chains"),
        has_newest.then_some("a program's newest version is on today's library"),
        Some("dates, host names and revocation are in order"),
    ];
    Inputs {
        measured: observed(Origin::Measured),
        inferred: observed(Origin::Inferred),
        assumed: assumed.into_iter().flatten().map(Into::into).collect(),
    }
}
