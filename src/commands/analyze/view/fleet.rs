//! Many chains: the built-in ones side by side, or a row for each of the user's.

use std::{cmp::Reverse, collections::BTreeMap, path::Path};

use super::{
    figures,
    sizes::{self, TitledFigures},
};
use crate::{
    base::text::{counted, or_dash, thousands},
    output::{
        Block, Document, Markup, Medium, Stat, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
        },
        left_out, or_never,
    },
    scenario::Setting,
    tasks::analyze::report::{Analysis, Figures, Fleet, LiveServer},
};

/// The chains that get figures of their own.
const DRAWN: usize = 6;
const BUILT_IN: &str = "These are built-in chains. For your own: certflight analyze fullchain.pem --to ml-dsa-65";

pub(crate) fn fleet(fleet: &Fleet, medium: Medium) -> Document {
    let chains = if fleet.built_in { side_by_side(fleet, medium) } else { listed(fleet, medium) };
    Document {
        command: "analyze",
        subject: subject(fleet),
        verdict: (&fleet.verdict).into(),
        badges: Vec::from_iter(super::gate_badge(fleet.gate.as_ref())),
        lead: lead(fleet),
        body: [super::gate(fleet.gate.as_ref())]
            .into_iter()
            .chain(chains)
            .chain([super::assumptions(&fleet.assumptions)])
            .collect(),
    }
}

pub(super) fn subject(fleet: &Fleet) -> String {
    let is_varied = fleet.chains.iter().any(|analysis| !analysis.variant.is_empty());
    let noun = if is_varied { "case" } else { "chain" };
    counted(fleet.chains.len() as u64, if fleet.built_in { "built-in chain" } else { noun })
}

pub(super) fn lead(fleet: &Fleet) -> Vec<Text> {
    if fleet.built_in { cells![BUILT_IN] } else { fleet.notes.iter().map(Text::from).collect() }
}

pub(super) fn columns(fleet: &Fleet) -> Vec<TitledFigures<'_>> {
    let title = |analysis: &Analysis| match &analysis.baseline {
        Some(_) => format!("{} as {}", analysis.source, analysis.figures.chain.algorithms),
        None => analysis.source.clone(),
    };
    fleet.chains.iter().map(|it| TitledFigures { title: title(it), figures: &it.figures }).collect()
}

fn side_by_side(fleet: &Fleet, medium: Medium) -> Vec<Block> {
    let columns = columns(fleet);
    let verdict =
        |it: &Analysis| Block::Verdict(super::outcome(it).0.on(&it.verdict), it.asides().map(Text::from).collect());
    let largest = || fleet.chains.last().map_or(Markup::NOTHING, |analysis| figures::compression(&analysis.figures));
    let overview = [
        medium.figure(|| figures::flight(&columns)),
        sizes::comparison(&columns, medium).block(),
        medium.aside(
            "Where the bytes go",
            vec![medium.figure(|| figures::fields(&columns)), sizes::certificates(&columns).block()],
        ),
        Block::chapter("Compression", [medium.figure(largest), savings(&columns).block()]),
    ];
    let details = fleet.chains.iter().enumerate().map(|(index, analysis)| {
        let heading = (medium == Medium::Terminal).then(|| Tone::Strong.on(format_args!("== {} ==", analysis.source)));
        let extras = super::extras(analysis, medium, &format!("-{}", index + 1));
        medium.aside(
            &analysis.source,
            [Block::paragraphs(heading)]
                .into_iter()
                .chain(super::programs::blocks(analysis))
                .chain(super::advice(analysis))
                .chain(extras)
                .collect(),
        )
    });
    fleet.chains.iter().map(verdict).chain(overview).chain(details).collect()
}

/// What each algorithm saves of each column's Certificate message.
fn savings(columns: &[TitledFigures]) -> Table {
    let mut table = Table::titled("Compression saves").figures(columns.iter().map(|column| &column.title));
    let algorithms = columns.first().into_iter().flat_map(|column| &column.figures.compression);
    for (index, first) in algorithms.enumerate() {
        let saved = columns.iter().map(|column| {
            let row = &column.figures.compression[index];
            format!("{} ({:.1}%)", sizes::signed_bytes(row.saved_bytes), row.saved_percent)
        });
        table.row([first.algorithm.to_string()].into_iter().chain(saved));
    }
    table
}

fn listed(fleet: &Fleet, medium: Medium) -> Vec<Block> {
    let mut counts = Table::titled("Findings").figures(["chains"]);
    fleet.summary.findings.iter().for_each(|count| counts.row(cells![count.code, thousands(count.chains as u64)]));
    counts.note("Analyze one chain for its findings in full, and its fixes.");
    let mut errors = Table::titled(format!("No result for {}", counted(fleet.errors.len() as u64, "input")));
    fleet.errors.iter().for_each(|error| errors.row([&error.message]));
    vec![
        headline_figures(fleet),
        medium.figure(|| round_trips(fleet)),
        Block::chapter("The largest flights", [medium.figure(|| largest(fleet))]),
        Block::chapter("Chains", [rows(fleet).block()]),
        Block::chapter("Findings", [counts.block()]),
        Block::chapter("Inputs without a result", [errors.block()]),
    ]
}

/// The `most` chains that fare worst, in few columns.
pub(super) fn worst_rows(fleet: &Fleet, most: usize) -> Table {
    let mut table = Table::titled(heading(fleet)).figures(["round trips", "time", "headroom"]).words(["findings"]);
    let has_servers = fleet.chains.iter().any(|analysis| analysis.server.is_some());
    if has_servers {
        table = table.words(["post-quantum"]);
    }
    let mut chains: Vec<&Analysis> = fleet.chains.iter().collect();
    if chains.len() > most {
        chains.sort_by_key(|it| {
            (
                it.connects.map_or(1, |connects| 2 * u8::from(connects)),
                Reverse(it.figures.transport.all_round_trips()),
                it.figures.transport.headroom_bytes,
            )
        });
        table.note(format!(
            "These are the worst {most} of {}. --verbose and --csv have all.",
            thousands(chains.len() as u64)
        ));
    }
    let (time, is_one_source) = (time(fleet, &mut table), is_one_source(fleet));
    for analysis in chains.into_iter().take(most) {
        let cells = [
            name(fleet, analysis, is_one_source),
            change(analysis, |figures| or_dash(figures.transport.all_round_trips())),
            change(analysis, time),
            or_dash(analysis.figures.transport.headroom()),
            remarks(analysis),
        ];
        table.row(cells.into_iter().chain(analysis.server.as_ref().map(post_quantum)));
    }
    table.note("Headroom is what the server's chain can grow before another round trip, or must lose for the fewest.");
    table
}

/// A row's time. Where a client's chain costs a round trip it includes that, and a note in `table` says so.
fn time(fleet: &Fleet, table: &mut Table) -> fn(&Figures) -> String {
    let mut all = fleet.chains.iter().flat_map(|it| it.baseline.iter().chain([&it.figures]));
    if !all.any(|figures| figures.transport.waits_for_client()) {
        return |figures| or_never(figures.transport.handshake_ms);
    }
    table.note("Round trips and times run until the server is done with the client's chain.");
    |figures| or_never(figures.transport.complete_ms)
}

/// The file or server, without the flags of its variant.
fn source(analysis: &Analysis) -> &str {
    let flags = Vec::from_iter(analysis.variant.iter().flat_map(Setting::words)).join(" ");
    analysis.source.strip_suffix(&flags).unwrap_or(&analysis.source).trim_end()
}

/// Whether the rows are the variants of one chain, which then need not name it.
fn is_one_source(fleet: &Fleet) -> bool {
    let first = fleet.chains.first().filter(|first| !first.variant.is_empty());
    fleet.errors.is_empty() && first.is_some_and(|first| fleet.chains.iter().all(|it| source(it) == source(first)))
}

/// What [`name`] lists, such as `Chain, client`.
fn heading(fleet: &Fleet) -> String {
    let keys = fleet.chains.iter().take(1).flat_map(|first| &first.variant).map(|setting| setting.key().name());
    let words = Vec::from_iter((!is_one_source(fleet)).then_some("chain").into_iter().chain(keys)).join(", ");
    words[..1].to_uppercase() + &words[1..]
}

fn name(fleet: &Fleet, analysis: &Analysis, is_one_source: bool) -> String {
    let inside = fleet.folder.as_ref().and_then(|folder| Path::new(source(analysis)).strip_prefix(folder).ok());
    let source = inside.map_or_else(|| source(analysis).into(), |path| path.display().to_string());
    let values = analysis.variant.iter().map(Setting::value);
    Vec::from_iter((!is_one_source).then_some(source).into_iter().chain(values)).join(", ")
}

fn change(analysis: &Analysis, cell: fn(&Figures) -> String) -> String {
    match (analysis.baseline.as_ref().map(cell), cell(&analysis.figures)) {
        (Some(before), after) if before != after => format!("{before} -> {after}"),
        (_, after) => after,
    }
}

fn rows(fleet: &Fleet) -> Table {
    let mut table = Table::titled(heading(fleet))
        .words(["algorithms"])
        .figures(["flight", "packets", "round trips", "time", "headroom"])
        .words(["findings"]);
    let has_servers = fleet.chains.iter().any(|analysis| analysis.server.is_some());
    if has_servers {
        table = table.words(["post-quantum"]);
    }
    let (time, is_one_source) = (time(fleet, &mut table), is_one_source(fleet));
    for analysis in &fleet.chains {
        let change = |cell| change(analysis, cell);
        table.row(
            [
                name(fleet, analysis, is_one_source),
                change(|figures| figures.chain.algorithms.clone()),
                change(|figures| figures.handshake.server_flight_bytes.to_string()),
                change(|figures| figures.transport.server_segment_sizes.len().to_string()),
                change(|figures| or_dash(figures.transport.all_round_trips())),
                change(time),
                or_dash(analysis.figures.transport.headroom()),
                remarks(analysis),
            ]
            .into_iter()
            .chain(analysis.server.as_ref().map(post_quantum)),
        );
    }
    table
}

fn post_quantum(server: &LiveServer) -> String {
    match (server.post_quantum_key_exchange, server.post_quantum_authentication) {
        (true, true) => "key exchange and authentication",
        (true, false) => "key exchange only",
        (false, true) => "authentication only",
        (false, false) => "neither",
    }
    .into()
}

/// Who refuses and why, or else the codes of its findings.
fn remarks(analysis: &Analysis) -> String {
    match (analysis.connects, analysis.refused_by, &analysis.reason) {
        (_, Some(side), Some(reason)) => format!("the {side} refuses: {reason}"),
        (None, _, Some(reason)) => format!("unknown: {reason}"),
        _ => codes(analysis).join(", "),
    }
}

pub(super) fn codes(analysis: &Analysis) -> Vec<&'static str> {
    analysis.codes().into_iter().map(|code| code.name()).collect()
}

fn headline_figures(Fleet { summary, errors, .. }: &Fleet) -> Block {
    let count = |label, count: usize, note: &str| Stat { label, value: thousands(count as u64), note: note.into() };
    Block::Stats(vec![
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
        *counts.entry(analysis.figures.transport.all_round_trips()).or_default() += 1;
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
    let columns: Vec<TitledFigures> = chains
        .iter()
        .take(DRAWN)
        .map(|it| TitledFigures { title: name(fleet, it, is_one_source(fleet)), figures: &it.figures })
        .collect();
    [left_out(DRAWN, chains.len(), "chain", "the largest"), figures::flight(&columns), figures::fields(&columns)]
        .into_iter()
        .collect()
}
