//! Many handshakes: a row for each server, and a row for each of the slowest.

use super::sentences;
use crate::{
    render::{
        style::{BAD, FAINT, STRONG, WARNING, paint},
        table::Table,
    },
    report::replay::{Ending, Entry, Replay, Server},
    text::{counted, printable, thousands},
    units::Nanos,
};

const MAIN_CAUSES: usize = 3;

pub(super) fn servers(servers: &[Server], most: usize) -> String {
    let has_migration = servers.iter().any(|server| server.migrated_ms.is_some());
    let mut table = Table::new(if has_migration { "lrrrrrrrl" } else { "lrrrrrrl" });
    let header = ["server", "count", "failed", "p50", "p95", "p99", "max"];
    table.header(header.into_iter().chain(has_migration.then_some("p50 after")).chain(["main causes (mean)"]));
    for server in servers.iter().take(most) {
        let times = server.handshake_ms;
        let failed = if server.failed > 0 { paint(BAD, thousands(server.failed)) } else { "0".into() };
        let mut row = vec![printable(&server.name).into_owned(), thousands(server.handshakes), failed];
        row.extend([times.p50, times.p95, times.p99, times.max].map(time));
        row.extend(has_migration.then(|| time(server.migrated_ms.and_then(|times| times.p50))));
        row.push(main_causes(server));
        table.row(row);
    }
    match servers.len().saturating_sub(most) {
        0 => table.to_string(),
        rest => format!("{table}{}\n", paint(FAINT, format!("and {}", counted(rest as u64, "more server")))),
    }
}

pub(super) fn slowest(replay: &Replay, most: usize) -> String {
    let has_migration = replay.handshakes.iter().any(|entry| entry.migration.is_some());
    let mut table = Table::new(if has_migration { "rllrrrl" } else { "rllrrl" });
    let header = ["stream", "client", "server", "observed", "model"];
    table.header(header.into_iter().chain(has_migration.then_some("after")).chain(["main cause"]));
    for entry in replay.slowest(most) {
        let server =
            entry.tls.sni.as_deref().map_or_else(|| entry.server.to_string(), |name| printable(name).into_owned());
        let model = time(entry.model.handshake_ms);
        let model = if entry.agrees == Some(false) { paint(WARNING, format!("≠ {model}")) } else { model };
        let mut row = vec![
            format!("{} {}", entry.transport, entry.stream),
            entry.client.to_string(),
            server,
            observed(entry),
            model,
        ];
        row.extend(has_migration.then(|| time(entry.migration.as_ref().and_then(|migration| migration.handshake_ms))));
        row.push(sentences::main_cause(entry).map(|cause| format!("{} {}", cause.code, cause.ms)).unwrap_or_default());
        table.row(row);
    }
    let title = if replay.handshakes.len() > most { format!("The {most} slowest") } else { "From the slowest".into() };
    let hint = "Pick handshakes with --stream N, --sni NAME or --address IP[:PORT]; --all explains every one.";
    format!("{}\n{table}\n{}\n", paint(STRONG, title), paint(FAINT, hint))
}

fn observed(entry: &Entry) -> String {
    match entry.ending {
        Ending::Refused | Ending::Unfinished => paint(BAD, entry.ending),
        Ending::Completed | Ending::Unknown => time(entry.observed.handshake_ms),
    }
}

fn time(time: Option<Nanos>) -> String {
    time.map_or_else(|| "-".into(), |time| time.to_string())
}

/// The largest causes, each as a mean over all of the server's handshakes.
fn main_causes(server: &Server) -> String {
    let means = server.causes.iter().take(MAIN_CAUSES).map(|cause| (cause.code, cause.total_ms / server.handshakes));
    let named: Vec<String> =
        means.filter(|&(_, mean)| mean >= Nanos::millis(1)).map(|(code, mean)| format!("{code} {mean}")).collect();
    named.join(", ")
}
