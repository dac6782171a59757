//! The page of many chains: the built-in ones side by side, or a row for each of the user's.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    advice, analyze,
    figure::{
        Caption,
        bars::{self, Bar},
    },
    markup::Markup,
    page::{Heading, Stat, document, folded, left_out, paragraph, remarks, section, stats, table},
    sizes,
};
use crate::{
    render::analyze::{
        fleet::{BUILT_IN, built_in_columns, errors, finding_counts, rows, savings},
        sheet::or_dash,
        sizes::Column,
    },
    report::analyze::{Analysis, Fleet},
    text::{counted, thousands},
};

/// The chains that get figures of their own.
const DRAWN: usize = 6;

pub(crate) fn fleet(fleet: &Fleet) -> String {
    let subject = counted(fleet.chains.len() as u64, if fleet.built_in { "built-in chain" } else { "chain" });
    let gate = fleet.gate.as_ref();
    let heading =
        Heading { command: "analyze", subject: &subject, verdict: &fleet.verdict, badges: advice::gate_badge(gate) };
    let body = if fleet.built_in { side_by_side(fleet) } else { listed(fleet) };
    document(heading, [advice::gate_failures(gate), body, advice::assumptions(&fleet.assumptions)])
}

fn side_by_side(fleet: &Fleet) -> Markup {
    let columns = built_in_columns(fleet);
    let largest = fleet.chains.last().map(|analysis| sizes::compression_figure(&analysis.figures));
    let overview = [
        remarks(fleet.chains.iter().map(|analysis| (analyze::outcome_badge(analysis), analysis.verdict.clone()))),
        paragraph(BUILT_IN),
        sizes::flight_figure(&columns),
        section("Where the bytes go", [sizes::fields(&columns)]),
        section("Compression", largest.into_iter().chain([table(&savings(&columns))])),
    ];
    overview.into_iter().chain(fleet.chains.iter().enumerate().map(details)).collect()
}

fn details((index, analysis): (usize, &Analysis)) -> Markup {
    let suffix = format!("-{}", index + 1);
    let content = [
        paragraph(&analysis.verdict),
        advice::findings(&analysis.findings),
        advice::fixes(analysis.remedies.as_ref()),
        folded("Packet by packet", [analyze::packets(analysis, &format!("ladder{suffix}"))]),
    ];
    [section(&analysis.source, content), analyze::optional_sections(analysis, &suffix)].into_iter().collect()
}

fn listed(fleet: &Fleet) -> Markup {
    [
        fleet.notes.iter().map(paragraph).collect(),
        headline_figures(fleet),
        round_trips(fleet),
        section("Findings", finding_counts(fleet).iter().map(table)),
        section("The largest flights", [largest(fleet)]),
        section("Chains", rows(fleet).iter().map(table)),
        section("Inputs without a result", errors(fleet).iter().map(table)),
    ]
    .into_iter()
    .collect()
}

fn headline_figures(Fleet { summary, errors, .. }: &Fleet) -> Markup {
    let count = |label, count: usize, note: &str| Stat { label, value: thousands(count as u64), note: note.into() };
    stats([
        count("Chains", summary.chains, &format!("{} without a result", thousands(errors.len() as u64))),
        count("Slow", summary.slow, "past the least round trips"),
        count("Helped by compression", summary.helped_by_compression, "saves a round trip"),
        Stat {
            label: "Window for all",
            value: or_dash(summary.smallest_initcwnd),
            note: "the smallest that fits".into(),
        },
    ])
}

fn round_trips(fleet: &Fleet) -> Markup {
    let mut counts: BTreeMap<Option<u32>, u64> = BTreeMap::new();
    for analysis in &fleet.chains {
        *counts.entry(analysis.figures.transport.round_trips).or_default() += 1;
    }
    let bar = |(trips, chains): (Option<u32>, u64)| Bar {
        label: trips.map_or("never finishes".into(), |trips| counted(trips.into(), "round trip")),
        summary: counted(chains, "chain"),
        parts: vec![chains],
    };
    let bars: Vec<Bar> = counts.into_iter().map(bar).collect();
    bars::draw(&Caption { id: "round-trips", title: "Chains by round trips", note: "" }, &["chains"], &bars, thousands)
}

fn largest(fleet: &Fleet) -> Markup {
    let mut chains: Vec<&Analysis> = fleet.chains.iter().collect();
    chains.sort_by_key(|analysis| Reverse(analysis.figures.handshake.server_flight_bytes));
    let drawn = chains.iter().take(DRAWN).map(|it| Column { title: it.source.clone(), figures: &it.figures });
    let columns: Vec<Column> = drawn.collect();
    let cut = left_out(DRAWN, chains.len(), "chain", "the largest");
    [cut, sizes::flight_figure(&columns), sizes::fields(&columns)].into_iter().collect()
}
