//! `impact` as a document: the answer first, then each change, then each client.

use std::path::Path;

use crate::{
    base::text::{counted, or_dash, thousands},
    output::{
        Block, Document, Markup, Medium, Stat, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
        },
    },
    tasks::impact::{
        report::{ChangeEffect, Effect, Impact, percent},
        visitors::Counts,
    },
};

const FIGURES: [&str; 6] = ["cannot connect", "slower", "post-quantum", "added p50", "p95", "p99"];
/// A bar's parts are whole numbers, in this many parts of a percent.
const SCALE: f64 = 1e4;

pub(super) fn document(report: &Impact, medium: Medium) -> Document {
    let asked = report.changes.iter().filter(|change| !change.is_remedy);
    let tone = match report.first {
        Effect { cannot_connect_percent: 0.0, slower_percent: 0.0, unknown_percent: 0.0, .. } => Tone::Good,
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
    let visitors = match &report.visitor_files[..] {
        [] => "assumed visitors".into(),
        [only] => file_name(only),
        [first, others @ ..] => format!("{} and {}", file_name(first), counted(others.len() as u64, "more file")),
    };
    Document {
        command: "impact",
        subject: format!("{}, for {visitors}", file_name(&report.source)),
        verdict: tone.on(&report.verdict),
        badges: Vec::from_iter(report.visitors.is_none().then(|| Tone::Warning.on("assumed visitors"))),
        lead: report.notes.iter().map(Text::from).collect(),
        body,
    }
}

/// A page is handed on, so it names no folder.
fn file_name(source: &str) -> String {
    Path::new(source).file_name().map_or(source.into(), |name| name.to_string_lossy().into())
}

fn headline_figures(Impact { first, visitors, counts, .. }: &Impact) -> Block {
    let stat = |label, value: String, note: &str| Stat { label, value, note: note.into() };
    let of_all = format!("of all {counts}");
    let stats = [
        stat("Cannot connect", percent(first.cannot_connect_percent), &of_all),
        stat("Get slower", percent(first.slower_percent), &of_all),
        stat("Post-quantum authentication", percent(first.post_quantum_percent), &of_all),
        stat("Typical added wait", or_dash(first.added_ms.p50), "the median, for each new connection"),
    ];
    let label = if *counts == Counts::Requests { "Requests" } else { "Connections" };
    let count = visitors.as_ref().map(|_| stat(label, thousands(first.connections), "that were read"));
    Block::Stats(stats.into_iter().chain(count).collect())
}

fn figures(effect: &Effect) -> Vec<Text> {
    let shares = [effect.cannot_connect_percent, effect.slower_percent, effect.post_quantum_percent];
    let shares = shares.map(|share| or_dash((effect.unknown_percent < 100.0).then(|| percent(share))));
    let times = [effect.added_ms.p50, effect.added_ms.p95, effect.added_ms.p99].map(or_dash);
    shares.into_iter().chain(times).map(Text::from).collect()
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
    let caption = Caption { id: "options", title: &format!("What happens to each 100 {}", report.counts), note: "" };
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
    /// The tail's columns give way to the reasons.
    const SHOWN: usize = 4;
    let table = Table::titled(format!("With {}", change.title)).figures(["share"]);
    let mut table = table.figures(FIGURES.into_iter().take(SHOWN)).words([""]);
    for client in &change.by_client {
        let share = percent(client.effect.connections as f64 * 100.0 / report.first.connections as f64);
        let reason = cells![client.reason.clone().unwrap_or_default()];
        let name = cells![&client.client, share];
        table.row([&name, &figures(&client.effect)[..SHOWN], &reason].concat());
    }
    table
}

fn left_out(report: &Impact) -> [Table; 2] {
    const LONGEST_AGENT: usize = 90;
    let mut unknown = Table::titled("Unknown clients").figures([report.counts.name()]);
    for it in &report.unknown_agents {
        unknown.row(cells![it.agent.chars().take(LONGEST_AGENT).collect::<String>(), thousands(it.connections)]);
    }
    let mut bad = Table::titled("Not used").figures(["count", "first at"]);
    for it in &report.bad_rows {
        let file = if report.visitor_files.len() > 1 { format!(" in {}", file_name(&it.file)) } else { String::new() };
        bad.row(cells![&it.fault, thousands(it.rows), thousands(it.first) + &file]);
    }
    [unknown, bad]
}
