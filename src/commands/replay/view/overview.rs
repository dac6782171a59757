//! Many handshakes: the servers, the failures, the causes, the fixes and the slowest.

use super::sentences;
use crate::{
    base::{
        text::{counted, or_dash, thousands},
        units::Nanos,
    },
    output::{
        Block, Document, Markup, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
        },
        left_out,
    },
    tasks::replay::report::{CapturedHandshake, CauseTotal, Ending, Replay, ServerSummary},
};

pub(super) fn opening(replay: &Replay) -> Document {
    let lead = sentences::agreement_totals(&replay.summary.agreement).into_iter().map(Text::from).collect();
    Document { verdict: sentences::headline(replay).into(), lead, ..Document::default() }
}

/// Up to `most_endings` reasons why handshakes did not complete, and up to `most` causes and fixes.
pub(super) fn what_to_do(replay: &Replay, most_endings: usize, most: usize) -> [Block; 3] {
    [
        Block::section("Handshakes that did not complete", [endings(replay, most_endings).block()]),
        Block::section("Where the time went", [causes(&replay.summary.causes, most).block()]),
        Block::section("What would help", [fixes(replay, most).block()]),
    ]
}

fn endings(replay: &Replay, most: usize) -> Table {
    let mut table = Table::default().figures(["count"]).words(["ending", "first", "reason"]);
    let (shown, rest) = replay.summary.endings.split_at(replay.summary.endings.len().min(most));
    for total in shown {
        let tone = if total.ending.is_failure() { Tone::Bad } else { Tone::Warning };
        let first = stream(&replay.handshakes[total.example]);
        table.row(cells![thousands(total.handshakes), tone.on(total.ending), first, &*total.reason]);
    }
    if !rest.is_empty() {
        let count = thousands(rest.iter().map(|total| total.handshakes).sum());
        table.note(Tone::Faint.on(format_args!("and {count} for {}", counted(rest.len() as u64, "other reason"))));
    }
    table
}

fn causes(totals: &[CauseTotal], most: usize) -> Table {
    let mut table = Table::default().words(["cause"]).figures(["in all", "handshakes", "mean"]);
    let mean = |total: &CauseTotal| total.total_ms / total.handshakes;
    for total in totals.iter().filter(|total| mean(total) >= sentences::WORTH_A_LINE).take(most) {
        table.row(cells![total.code, total.total_ms, thousands(total.handshakes), mean(total)]);
    }
    table
}

fn fixes(replay: &Replay, most: usize) -> Table {
    let mut table = Table::default().words(["change", "who acts"]).figures(["handshakes"]).words(["effect"]);
    for total in replay.summary.fixes.iter().take(most) {
        let who: Vec<&str> = total.who.iter().map(|actor| actor.name()).collect();
        let effect = match total.saves_ms {
            Some(saving) if total.modelled == total.handshakes => format!("saves {saving} in all, by the model"),
            Some(saving) => format!("saves {saving} in the {} that the model reproduces", thousands(total.modelled)),
            None => sentences::unmodelled_effect(total.code, total.cause_ms),
        };
        table.row(cells![&total.action, who.join(", "), thousands(total.handshakes), effect]);
    }
    table
}

fn stream(entry: &CapturedHandshake) -> String {
    format!("{} {}", entry.transport, entry.stream)
}

pub(super) fn servers(servers: &[ServerSummary], most: usize) -> Table {
    let has_migration = servers.iter().any(|server| server.migrated_ms.is_some());
    let table = Table::default().words(["server"]).figures(["count", "failed", "unknown", "p50", "p95", "p99", "max"]);
    let mut table = table.figures(has_migration.then_some("p50 after")).words(["main cause (mean)"]);
    for server in servers.iter().take(most) {
        let (times, tone) = (server.handshake_ms, if server.failed > 0 { Tone::Bad } else { Tone::Plain });
        let after = has_migration.then(|| server.migrated_ms.and_then(|times| times.p50));
        let times = [times.p50, times.p95, times.p99, times.max].into_iter().chain(after).map(or_dash);
        let name = if server.outgoing { format!("{} (outgoing)", server.name) } else { server.name.clone() };
        let counts =
            cells![name, thousands(server.handshakes), tone.on(thousands(server.failed)), thousands(server.unknown)];
        table.row(counts.into_iter().chain(times.chain([main_cause(server)]).map(Text::from)));
    }
    if servers.len() > most {
        table.note(Tone::Faint.on(format_args!("and {}", counted((servers.len() - most) as u64, "more server"))));
    }
    table.note(Tone::Faint.on("A percentile is withheld where there are too few handshakes for it."));
    table
}

pub(super) fn slowest(replay: &Replay, most: usize) -> Block {
    let has_migration = replay.handshakes.iter().any(|entry| entry.migration.is_some());
    let table = Table::default().figures(["stream"]).words(["client", "server"]).figures(["observed", "model"]);
    let mut table = table.figures(has_migration.then_some("after")).words(["main cause"]);
    for entry in replay.slowest(most) {
        let model = or_dash(entry.model.handshake_ms);
        let model =
            if entry.agrees == Some(false) { Tone::Warning.on(format_args!("≠ {model}")) } else { model.into() };
        let after =
            has_migration.then(|| or_dash(entry.migration.as_ref().and_then(|migration| migration.handshake_ms)));
        let cause = sentences::main_cause(entry).map(|cause| format!("{} {}", cause.code, cause.ms));
        let row = cells![stream(entry), entry.client, super::server(entry), observed(entry), model];
        table.row(row.into_iter().chain(after.into_iter().chain(cause).map(Text::from)));
    }
    table.note(
        Tone::Faint
            .on("Select handshakes with --stream N, --sni NAME or --address IP[:PORT]; --all explains every one."),
    );
    let title = if replay.handshakes.len() > most { format!("The {most} slowest") } else { "From the slowest".into() };
    Block::section(
        title,
        [table.block(), Block::Figure(left_out(most, replay.handshakes.len(), "handshake", "the slowest"))],
    )
}

pub(super) fn cause_totals(totals: &[CauseTotal]) -> Markup {
    let bar = |total: &CauseTotal| Bar {
        label: total.code.to_string(),
        summary: format!("{} in {}", total.total_ms, counted(total.handshakes, "handshake")),
        parts: vec![total.total_ms.0],
    };
    let bars: Vec<Bar> = totals.iter().map(bar).collect();
    let caption = Caption { id: "causes", title: "Time beyond the least round trips, by cause", note: "" };
    bars::draw(&caption, &["in all"], &bars, |nanos| Nanos(nanos).to_string())
}

fn observed(entry: &CapturedHandshake) -> Text {
    match entry.ending {
        Ending::Refused | Ending::Unfinished => Tone::Bad.on(entry.ending),
        Ending::Completed | Ending::Unknown => or_dash(entry.observed.handshake_ms).into(),
    }
}

/// The largest cause, as a mean over all of the server's handshakes.
fn main_cause(server: &ServerSummary) -> String {
    let mean = server.causes.first().map(|cause| (cause.code, cause.total_ms / server.handshakes));
    mean.filter(|&(_, mean)| mean >= sentences::WORTH_A_LINE)
        .map(|(code, mean)| format!("{code} {mean}"))
        .unwrap_or_default()
}
