//! Many handshakes: a row for each server, and a row for each of the slowest.

use super::sentences;
use crate::{
    base::{
        text::{counted, or_dash, thousands},
        units::Nanos,
    },
    explain::Code,
    output::{
        Block, Markup, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
        },
        left_out,
    },
    tasks::replay::report::{CapturedHandshake, Ending, Replay, ServerSummary},
};

const MAIN_CAUSES: usize = 3;

pub(super) fn servers(servers: &[ServerSummary], most: usize) -> Table {
    let has_migration = servers.iter().any(|server| server.migrated_ms.is_some());
    let table = Table::default().words(["server"]).figures(["count", "failed", "p50", "p95", "p99", "max"]);
    let mut table = table.figures(has_migration.then_some("p50 after")).words(["main causes (mean)"]);
    for server in servers.iter().take(most) {
        let (times, tone) = (server.handshake_ms, if server.failed > 0 { Tone::Bad } else { Tone::Plain });
        let after = has_migration.then(|| server.migrated_ms.and_then(|times| times.p50));
        let times = [times.p50, times.p95, times.p99, times.max].into_iter().chain(after).map(or_dash);
        let counts = cells![&server.name, thousands(server.handshakes), tone.on(thousands(server.failed))];
        table.row(counts.into_iter().chain(times.chain([main_causes(server)]).map(Text::from)));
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
        let row = cells![
            format!("{} {}", entry.transport, entry.stream),
            entry.client,
            super::server(entry),
            observed(entry),
            model
        ];
        table.row(row.into_iter().chain(after.into_iter().chain(cause).map(Text::from)));
    }
    table.note(
        Tone::Faint.on("Pick handshakes with --stream N, --sni NAME or --address IP[:PORT]; --all explains every one."),
    );
    let title = if replay.handshakes.len() > most { format!("The {most} slowest") } else { "From the slowest".into() };
    Block::section(
        title,
        [table.block(), Block::Figure(left_out(most, replay.handshakes.len(), "handshake", "the slowest"))],
    )
}

pub(super) fn cause_totals(servers: &[ServerSummary]) -> Markup {
    let bar = |&code: &Code| {
        let totals = || servers.iter().flat_map(|server| &server.causes).filter(|cause| cause.code == code);
        let (count, time): (u64, Nanos) =
            (totals().map(|it| it.handshakes).sum(), totals().map(|it| it.total_ms).sum());
        (count > 0).then(|| Bar {
            label: code.to_string(),
            summary: format!("{time} in {}", counted(count, "handshake")),
            parts: vec![time.0],
        })
    };
    let mut bars: Vec<Bar> = Code::CAUSES.iter().filter_map(bar).collect();
    bars.sort_by(|a, b| b.parts.cmp(&a.parts));
    let caption = Caption { id: "causes", title: "Time beyond the least round trips, by cause", note: "" };
    bars::draw(&caption, &["in all"], &bars, |nanos| Nanos(nanos).to_string())
}

fn observed(entry: &CapturedHandshake) -> Text {
    match entry.ending {
        Ending::Refused | Ending::Unfinished => Tone::Bad.on(entry.ending),
        Ending::Completed | Ending::Unknown => or_dash(entry.observed.handshake_ms).into(),
    }
}

/// The largest causes, each as a mean over all of the server's handshakes.
fn main_causes(server: &ServerSummary) -> String {
    let means = server.causes.iter().take(MAIN_CAUSES).map(|cause| (cause.code, cause.total_ms / server.handshakes));
    let named = means.filter(|&(_, mean)| mean >= sentences::WORTH_A_LINE).map(|(code, mean)| format!("{code} {mean}"));
    named.collect::<Vec<_>>().join(", ")
}
