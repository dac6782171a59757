//! `impact` as a document: the answer first, then each change, then each client.

use crate::{
    base::text::{or_dash, thousands},
    output::{
        Block, Document, Markup, Medium, Stat, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
        },
    },
    tasks::impact::report::{ChangeEffect, Effect, Impact, percent},
};

const FIGURES: [&str; 5] = ["cannot connect", "slower", "added p50", "p95", "p99"];
/// A bar's parts are whole numbers, in this many parts of a percent.
const SCALE: f64 = 1e4;

pub(super) fn document(report: &Impact, medium: Medium) -> Document {
    let asked = report.changes.iter().filter(|change| !change.is_remedy);
    let tone = match report.first {
        Effect { cannot_connect_percent: 0.0, slower_percent: 0.0, .. } => Tone::Good,
        Effect { cannot_connect_percent: 0.0, .. } => Tone::Warning,
        _ => Tone::Bad,
    };
    let body = vec![
        headline_figures(report),
        Block::chapter("The options", [medium.figure(|| options(report)), changes(report).block()]),
        Block::chapter("Who is affected", asked.map(|change| clients(change, report).block())),
        Block::chapter("What was left out", left_out(report).map(Table::block)),
        Block::chapter("Assumptions", [Block::Terms(report.inputs.terms("; "))]),
    ];
    Document {
        command: "impact",
        subject: format!("{}, for {}", report.source, report.visitors.as_deref().unwrap_or("assumed visitors")),
        verdict: tone.on(&report.verdict),
        badges: Vec::from_iter(report.visitors.is_none().then(|| Tone::Warning.on("assumed visitors"))),
        lead: report.notes.iter().map(Text::from).collect(),
        body,
    }
}

fn headline_figures(Impact { first, visitors, .. }: &Impact) -> Block {
    let stat = |label, value: String, note: &str| Stat { label, value, note: note.into() };
    let stats = [
        stat("Cannot connect", percent(first.cannot_connect_percent), "of all connections"),
        stat("Get slower", percent(first.slower_percent), "of all connections"),
        stat("Typical added wait", or_dash(first.added_ms.p50), "the median, for each new connection"),
    ];
    let count = visitors.as_ref().map(|_| stat("Connections", thousands(first.connections), "in the file of visitors"));
    Block::Stats(stats.into_iter().chain(count).collect())
}

fn figures(effect: &Effect) -> Vec<Text> {
    let added = effect.added_ms;
    cells![
        percent(effect.cannot_connect_percent),
        percent(effect.slower_percent),
        or_dash(added.p50),
        or_dash(added.p95),
        or_dash(added.p99)
    ]
}

fn options(report: &Impact) -> Markup {
    let bar = |change: &ChangeEffect| {
        let (failed, slower) = (change.effect.cannot_connect_percent, change.effect.slower_percent);
        let parts = [
            100.0 - failed - slower - change.effect.unknown_percent,
            slower,
            0.0,
            0.0,
            failed,
            0.0,
            change.effect.unknown_percent,
        ];
        Bar {
            label: change.title.clone(),
            summary: String::new(),
            parts: parts.map(|part| (part * SCALE).round() as u64).into(),
        }
    };
    let caption = Caption { id: "options", title: "What happens to each 100 connections", note: "" };
    // The places choose the colours.
    let names = ["as fast as today", "slower", "", "", "cannot connect", "", "unknown"];
    bars::draw(&caption, &names, &report.changes.iter().map(bar).collect::<Vec<_>>(), |part| {
        percent(part as f64 / SCALE)
    })
}

fn changes(report: &Impact) -> Table {
    let mut table = Table::titled("Change").figures(FIGURES);
    report.changes.iter().for_each(|change| table.row([cells![&change.title], figures(&change.effect)].concat()));
    table.note("p95: one connection in twenty waits at least this much longer.");
    table
}

fn clients(change: &ChangeEffect, report: &Impact) -> Table {
    let mut table = Table::titled(format!("With {}", change.title)).figures(["share"]).figures(FIGURES).words([""]);
    for client in &change.by_client {
        let share = percent(client.effect.connections as f64 * 100.0 / report.first.connections as f64);
        table.row(
            [cells![&client.client, share], figures(&client.effect), cells![client.reason.clone().unwrap_or_default()]]
                .concat(),
        );
    }
    table
}

fn left_out(report: &Impact) -> [Table; 2] {
    const LONGEST_AGENT: usize = 90;
    let mut unknown = Table::titled("Unknown clients").figures(["connections"]);
    for it in &report.unknown_agents {
        unknown.row(cells![it.agent.chars().take(LONGEST_AGENT).collect::<String>(), thousands(it.connections)]);
    }
    let mut bad = Table::titled("Not used").figures(["count", "first at"]);
    report.bad_rows.iter().for_each(|it| bad.row(cells![&it.fault, thousands(it.rows), thousands(it.first)]));
    [unknown, bad]
}
