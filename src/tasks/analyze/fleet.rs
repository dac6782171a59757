//! Many chains under one scenario, and what they add up to.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rayon::prelude::*;

use super::{Question, analyze, assumptions, programs};
use crate::{
    base::{
        error::Result,
        text::{counted, distinct, thousands},
    },
    explain::Code,
    model::network::Side,
    pki::chain::Chain,
    scenario::Scenario,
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
    Ok(Fleet { built_in: true, ..fleet(analyses, Vec::new(), 0, question) })
}

pub(crate) fn fleet(chains: Vec<Analysis>, errors: Vec<BadSource>, skipped_files: usize, question: &Question) -> Fleet {
    let summary = summary(&chains);
    let variants = distinct([&question.variant].into_iter().chain(chains.iter().map(|analysis| &analysis.variant)));
    let scenarios: Vec<Scenario> = variants.into_iter().map(|variant| question.scenario.with(variant)).collect();
    Fleet {
        versions: Versions::CURRENT,
        verdict: verdict(&summary, question),
        notes: (notes(&summary, &errors, skipped_files, question).into_iter())
            .chain(of_client_chains(&chains, question))
            .chain(shut_out(&chains, question))
            .chain(distinct(scenarios.iter().flat_map(programs::stand_ins)))
            .collect(),
        skipped_files,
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
        cannot_connect: count(|it| !it.connects),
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
    analysis.codes().contains(&Code::Refused)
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

fn verdict(summary: &FleetSummary, question: &Question) -> String {
    let of_all =
        |part: usize| format!("{} of {}", thousands(part as u64), counted(summary.chains as u64, question.noun()));
    let with = question.scenario.target.map(|target| format!(" with {target}")).unwrap_or_default();
    match summary.gain_round_trips {
        _ if summary.chains == 0 => "No chain could be read.".into(),
        _ if summary.cannot_connect > 0 => {
            format!(
                "{} cannot connect{with}: {}.",
                percent(summary.cannot_connect, summary.chains),
                of_all(summary.cannot_connect)
            )
        }
        Some(gain) => {
            format!("{} get slower by a round trip or more{with}: {}.", percent(gain, summary.chains), of_all(gain))
        }
        None => {
            format!("{} take an extra round trip: {}.", percent(summary.slow, summary.chains), of_all(summary.slow))
        }
    }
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

/// The common clients that some chain shuts out.
fn shut_out(chains: &[Analysis], question: &Question) -> Option<String> {
    let names: BTreeSet<&str> = chains.iter().flat_map(Analysis::shut_out).map(|row| row.title.as_str()).collect();
    let count = chains.iter().filter(|analysis| analysis.shut_out().next().is_some()).count();
    let (count, names) = (Some(count as u64).filter(|&count| count > 0)?, Vec::from_iter(names).join(", "));
    let place = if question.is_varied() { "In" } else { "With" };
    Some(format!("{place} {}, some common clients cannot connect: {names}.", counted(count, question.noun())))
}

fn notes(summary: &FleetSummary, errors: &[BadSource], skipped: usize, question: &Question) -> Vec<String> {
    let network = &question.scenario.network;
    let present = network.hosts[Side::Server].initcwnd;
    let hanging = summary.findings.iter().filter(|count| matches!(count.code, Code::BlackHole | Code::TimeOut));
    let hanging: usize = hanging.map(|count| count.chains).sum();
    let notes = [
        (hanging > 0)
            .then(|| format!("The handshake never finishes with {}.", counted(hanging as u64, question.noun()))),
        (!errors.is_empty())
            .then(|| format!("That leaves out {} with no result.", counted(errors.len() as u64, "input"))),
        (skipped > 0).then(|| {
            format!(
                "Skipped: {} with no chain, or with a part of one that stands beside it.",
                counted(skipped as u64, "file")
            )
        }),
        summary
            .smallest_initcwnd
            .filter(|&it| it > present)
            .map(|it| format!("Every server could send its reply at once with an initial window (initcwnd) of {it}.")),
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
    Gate::new(failures, chains.iter().flat_map(|it| &it.gate).flat_map(|gate| gate.lets_through.clone()))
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
