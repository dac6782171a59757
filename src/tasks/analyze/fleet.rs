//! Many chains under one scenario, and what they add up to.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use rayon::prelude::*;

use super::{Question, analyze, assumptions, programs};
use crate::{
    base::{
        error::Result,
        text::{counted, distinct, listed, thousands},
    },
    explain::Code,
    model::network::Side,
    pki::chain::Chain,
    scenario::{Scenario, Skip, Skipped},
    tasks::{
        Versions,
        analyze::report::{Analysis, BadSource, FindingCount, Fleet, FleetSummary, Gate},
    },
};

/// The built-in chains, each in full.
pub(crate) fn built_in(question: &Question) -> Result<Fleet> {
    let chains = Chain::built_in()?;
    // The largest comes last and takes longest, so it starts first.
    let analyses =
        chains.par_iter().rev().map(|(name, chain)| analyze(name, &Arc::new(chain.clone().into()), question));
    let mut analyses = analyses.collect::<Result<Vec<_>>>()?;
    analyses.reverse();
    let costly: Vec<&str> = analyses.iter().filter(|it| is_slow(it)).map(|it| it.source.as_str()).collect();
    let is_plain = analyses.iter().all(|it| it.connects == Some(true) && it.baseline.is_none() && it.gate.is_none());
    let verdict = (is_plain && (1..analyses.len()).contains(&costly.len()))
        .then(|| format!("A chain of {} adds a round trip or more to the handshake.", listed(costly)));
    let fleet = fleet(analyses, Vec::new(), Vec::new(), question);
    Ok(Fleet { built_in: true, verdict: verdict.unwrap_or(fleet.verdict.clone()), ..fleet })
}

pub(crate) fn fleet(
    chains: Vec<Analysis>,
    errors: Vec<BadSource>,
    skipped: Vec<Skipped>,
    question: &Question,
) -> Fleet {
    let summary = summary(&chains);
    let variants = distinct([&question.variant].into_iter().chain(chains.iter().map(|analysis| &analysis.variant)));
    let scenarios: Vec<Scenario> = variants.into_iter().map(|variant| question.scenario.with(variant)).collect();
    Fleet {
        versions: Versions::CURRENT,
        verdict: verdict(&summary, &chains, question),
        notes: (conditions(&chains).into_iter())
            .chain(notes(&summary, &errors, &skipped, question))
            .chain(of_client_chains(&chains, question))
            .chain(shut_out(&chains, question))
            .chain(distinct(scenarios.iter().flat_map(programs::stand_ins)))
            .collect(),
        skipped_files: skipped.len(),
        skipped,
        built_in: false,
        folder: None,
        gate: question.checks.any().then(|| gate(&chains, &errors)),
        assumptions: assumptions::of_fleet(&scenarios, &chains),
        summary,
        chains,
        errors,
    }
}

fn summary(chains: &[Analysis]) -> FleetSummary {
    let count = |holds: fn(&Analysis) -> bool| chains.iter().filter(|analysis| holds(analysis)).count();
    let mut findings = BTreeMap::new();
    for code in chains.iter().flat_map(Analysis::codes) {
        *findings.entry(code).or_insert(0) += 1;
    }
    let mut findings: Vec<_> = findings.into_iter().map(|(code, chains)| FindingCount { code, chains }).collect();
    findings.sort_by_key(|count| Reverse(count.chains));
    let accepted = chains.iter().filter(|analysis| !is_refused(analysis));
    FleetSummary {
        chains: chains.len(),
        cannot_connect: count(|it| it.connects == Some(false)),
        unknown: count(|it| it.connects.is_none()),
        slow: count(is_slow),
        gain_round_trips: chains.iter().any(|it| it.baseline.is_some()).then(|| count(gains_round_trips)),
        helped_by_compression: count(|it| {
            is_slow(it) && it.figures.compression.iter().any(|row| row.saved_round_trips > Some(0))
        }),
        smallest_initcwnd: accepted.filter_map(|it| it.figures.transport.smallest_initcwnd).max(),
        findings,
    }
}

/// No window and no compression helps then.
fn is_refused(analysis: &Analysis) -> bool {
    analysis.codes().contains(&Code::Refused) && analysis.figures.transport.round_trips.is_none()
}

fn is_slow(analysis: &Analysis) -> bool {
    let transport = &analysis.figures.transport;
    let trips = transport.lossless_handshake_ms.and(transport.all_round_trips());
    !is_refused(analysis) && trips.is_none_or(|trips| trips > transport.least_round_trips)
}

fn gains_round_trips(analysis: &Analysis) -> bool {
    let before = analysis.baseline.as_ref().and_then(|baseline| baseline.transport.all_round_trips());
    before.is_some_and(|before| analysis.figures.transport.all_round_trips().is_none_or(|after| after > before))
}

fn verdict(summary: &FleetSummary, chains: &[Analysis], question: &Question) -> String {
    /// With more rows than this, a share is easier to read than two counts.
    const FEW: usize = 20;
    let all = counted(summary.chains as u64, question.noun());
    let of_all = |part: usize| {
        let share = (summary.chains > FEW).then(|| format!(" ({})", percent(part, summary.chains).to_lowercase()));
        format!("{} of {all}{}", thousands(part as u64), share.unwrap_or_default())
    };
    let with = question.scenario.target.map(|target| format!(" with {target}")).unwrap_or_default();
    let failed = chains.iter().filter(|it| it.gate.as_ref().is_some_and(|gate| !gate.passed)).count();
    let (slow, than) = summary.gain_round_trips.map_or((summary.slow, "the least"), |gain| (gain, "today"));
    let outcome = match slow {
        _ if summary.chains == 0 => return "No chain could be read.".into(),
        _ if summary.cannot_connect > 0 => format!("{} cannot connect{with}.", of_all(summary.cannot_connect)),
        _ if summary.unknown > 0 => {
            format!("For {} it is unknown whether the handshake succeeds{with}.", of_all(summary.unknown))
        }
        0 => format!("Of {all}, all connect, and none takes more round trips than {than}{with}."),
        1 => format!("{} takes more round trips than {than}{with}.", of_all(slow)),
        _ => format!("{} take more round trips than {than}{with}.", of_all(slow)),
    };
    if failed == 0 { outcome } else { format!("The gate failed for {}. {outcome}", of_all(failed)) }
}

/// The commonest few of the rows' conditions.
fn conditions(chains: &[Analysis]) -> Vec<String> {
    const MOST: usize = 3;
    let mut counts: BTreeMap<&String, usize> = BTreeMap::new();
    chains.iter().flat_map(|it| &it.conditions).for_each(|condition| *counts.entry(condition).or_default() += 1);
    let mut all = Vec::from_iter(counts);
    all.sort_by_key(|&(_, count)| Reverse(count));
    let more = (all.len() > MOST).then(|| "Further conditions are in each row's own analysis, and in --json.".into());
    all.into_iter().take(MOST).map(|(condition, _)| condition.clone()).chain(more).collect()
}

/// A whole percentage that is 0 or 100 only when it is exactly so.
fn percent(part: usize, whole: usize) -> String {
    match (part * 100 + whole / 2) / whole {
        0 if part > 0 => "Under 1%".into(),
        100 if part < whole => "Over 99%".into(),
        percent => format!("{percent}%"),
    }
}

fn of_client_chains(chains: &[Analysis], question: &Question) -> Option<String> {
    let count = chains.iter().filter(|analysis| analysis.figures.transport.waits_for_client()).count() as u64;
    (count > 0)
        .then(|| format!("The client's chain costs a round trip of its own in {}.", counted(count, question.noun())))
}

/// The common clients that cannot connect with some chain.
fn shut_out(chains: &[Analysis], question: &Question) -> Option<String> {
    let names: BTreeSet<&str> = chains.iter().flat_map(Analysis::shut_out).map(|row| row.title.as_str()).collect();
    let count = chains.iter().filter(|analysis| analysis.shut_out().next().is_some()).count();
    let (count, names) = (Some(count as u64).filter(|&count| count > 0)?, Vec::from_iter(names).join(", "));
    let place = if question.is_varied() { "In" } else { "With" };
    Some(format!("{place} {}, some common clients cannot connect: {names}.", counted(count, question.noun())))
}

/// Those that may hold a certificate come first.
fn skipped_note(skipped: &[Skipped]) -> Option<String> {
    const SHOWN: usize = 3;
    let part = |&reason: &Skip| {
        let own = Vec::from_iter(skipped.iter().filter(|it| it.reason == reason).map(|it| Path::new(&it.source)));
        let names = own.iter().take(SHOWN).map(|it| it.file_name().unwrap_or_default().to_string_lossy().into_owned());
        let more = (own.len() > SHOWN).then(|| format!("{} more", own.len() - SHOWN));
        let why = match reason {
            Skip::Authority => "a CA's",
            Skip::Part => "part of a chain beside it",
            Skip::TooLarge => "too large for a chain",
            Skip::NoChain => "no chain",
        };
        (!own.is_empty()).then(|| format!("{} ({why})", listed(names.chain(more))))
    };
    (!skipped.is_empty()).then(|| format!("Skipped: {}.", Vec::from_iter(Skip::ALL.iter().filter_map(part)).join("; ")))
}

fn notes(summary: &FleetSummary, errors: &[BadSource], skipped: &[Skipped], question: &Question) -> Vec<String> {
    let network = &question.scenario.network;
    let present = network.hosts[Side::Server].initcwnd;
    let hanging = summary.findings.iter().filter(|count| matches!(count.code, Code::BlackHole | Code::TimeOut));
    let hanging: usize = hanging.map(|count| count.chains).sum();
    let notes = [
        (hanging > 0)
            .then(|| format!("The handshake never finishes with {}.", counted(hanging as u64, question.noun()))),
        (!errors.is_empty())
            .then(|| format!("That leaves out {} with no result.", counted(errors.len() as u64, "input"))),
        skipped_note(skipped),
        summary
            .smallest_initcwnd
            .filter(|&it| it > present)
            .map(|it| format!("Every server's flight would fit an initial window (initcwnd) of {it}.")),
        (summary.slow > 0).then(|| match summary.helped_by_compression {
            0 => "Compressing the server's chain saves no round trip.".into(),
            helped => format!(
                "Compressing the server's chain saves a round trip for {}.",
                counted(helped as u64, question.noun())
            ),
        }),
        network
            .has_random_loss()
            .then(|| "Each time is one random trial, and certflight sweep gives percentiles.".into()),
    ];
    notes.into_iter().flatten().collect()
}

/// A chain that could not be read has not passed.
fn gate(chains: &[Analysis], errors: &[BadSource]) -> Gate {
    let of_chain = |analysis: &Analysis| {
        let gate = analysis.gate.as_ref().filter(|gate| !gate.passed)?;
        Some(format!("{}: {}", analysis.source, gate.failures.join("; ")))
    };
    let unread = errors.iter().map(|error| format!("{}: no result", error.source));
    let failures: Vec<String> = chains.iter().filter_map(of_chain).chain(unread).collect();
    let gates = || chains.iter().flat_map(|it| &it.gate);
    let mut gate = Gate::new(failures, gates().flat_map(|gate| gate.lets_through.clone()));
    gate.waived = distinct(gates().flat_map(|gate| gate.waived.clone()));
    gate.not_checked = distinct(gate.not_checked.into_iter().chain(gates().flat_map(|gate| gate.not_checked.clone())));
    gate
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_never_rounded_to_none_or_all() {
        let shares = [(0, 1_000), (1, 1_000), (5, 6), (999, 1_000), (3, 3)].map(|(part, whole)| percent(part, whole));
        assert_eq!(shares, ["0%", "Under 1%", "83%", "Over 99%", "100%"]);
    }
}
