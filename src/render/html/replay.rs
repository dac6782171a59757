//! The page of a capture: a summary by server, then the slowest handshakes beside the model.

use super::{
    figure::{
        Caption,
        bars::{self, Bar},
        ladder::{self, Panel},
    },
    markup::{Markup, tag},
    page::{
        Heading, Stat, Tone, badge, by_origin, document, folded, left_out, note, paragraph, remarks, section, stats,
        table,
    },
};
use crate::{
    diagnose::CauseCode,
    render::{
        analyze::sheet::{Sheet, or_dash},
        ladder::vantage_note,
        replay as words,
    },
    report::replay::{Entry, Figures, Replay, Server},
    text::{counted, thousands},
    units::Nanos,
};

/// The handshakes that are explained in full.
const DETAILED: usize = 20;

pub(crate) fn replay(replay: &Replay, source: &str) -> String {
    let verdict = match &replay.handshakes[..] {
        [only] => words::verdict(only),
        _ => words::headline(replay),
    };
    let heading = Heading { command: "replay", subject: source, verdict: &verdict, badges: agreement_badges(replay) };
    let warnings =
        replay.capture.warnings.iter().map(|warning| (badge(Tone::Warning, warning.code), warning.message.clone()));
    let body = match &replay.handshakes[..] {
        [] => paragraph(&replay.capture.contents),
        [only] => single(only),
        _ => many(replay),
    };
    document(heading, [remarks(warnings), body])
}

fn agreement_badges(replay: &Replay) -> Markup {
    let kinds = [
        (Some(true), Tone::Good, "the model agrees"),
        (Some(false), Tone::Bad, "the model disagrees"),
        (None, Tone::Plain, "too little to compare"),
    ];
    let counted = |(agrees, tone, words)| {
        let count = replay.handshakes.iter().filter(|entry| entry.agrees == agrees).count();
        let times = if replay.handshakes.len() > 1 { format!(": {}", thousands(count as u64)) } else { String::new() };
        (count > 0).then(|| badge(tone, format_args!("{words}{times}")))
    };
    kinds.into_iter().filter_map(counted).collect()
}

fn single(entry: &Entry) -> Markup {
    [
        overview(entry),
        section("Where the time went", [causes(entry, "")]),
        section("Capture beside model", [packets(entry, "")]),
        section("Assumptions", [inputs(entry)]),
    ]
    .into_iter()
    .collect()
}

fn many(replay: &Replay) -> Markup {
    let slowest = replay.slowest(DETAILED);
    let explained = slowest.iter().enumerate().map(|(index, entry)| {
        let suffix = format!("-{}", index + 1);
        let parts = [overview(entry), causes(entry, &suffix), packets(entry, &suffix), inputs(entry)];
        let explanation = if index == 0 { parts.into_iter().collect() } else { folded("Explanation", parts) };
        [tag("h3").text(name(entry)), paragraph(words::verdict(entry)), explanation].into_iter().collect()
    });
    let cut = left_out(DETAILED, replay.handshakes.len(), "handshake", "the slowest");
    [
        section("Servers", [cause_totals(&replay.servers), table(&servers(&replay.servers))]),
        section("Handshakes, slowest first", [cut].into_iter().chain(explained)),
    ]
    .into_iter()
    .collect()
}

fn name(entry: &Entry) -> String {
    let server = entry.tls.sni.clone().unwrap_or_else(|| entry.server.to_string());
    format!("{} stream {}, {server}", entry.transport, entry.stream)
}

fn in_time(nanos: u64) -> String {
    Nanos(nanos).to_string()
}

fn servers(servers: &[Server]) -> Sheet {
    let is_migrated = servers.iter().any(|server| server.migrated_ms.is_some());
    let header = ["Server", "main cause", "handshakes", "failed", "median", "p95", "p99", "slowest"];
    let mut sheet = Sheet::new("llr", header.into_iter().chain(is_migrated.then_some("median after")));
    for server in servers {
        let (times, cause) = (server.handshake_ms, server.causes.first().map(|cause| cause.code));
        let cells = [server.name.clone(), or_dash(cause), thousands(server.handshakes), thousands(server.failed)];
        let after = is_migrated.then(|| server.migrated_ms.and_then(|times| times.p50));
        sheet.row(
            cells.into_iter().chain([times.p50, times.p95, times.p99, times.max].into_iter().chain(after).map(or_dash)),
        );
    }
    sheet.notes.push("A percentile is withheld where there are too few handshakes for it.".into());
    sheet
}

fn cause_totals(servers: &[Server]) -> Markup {
    let bar = |&code: &CauseCode| {
        let totals = servers.iter().flat_map(|server| &server.causes).filter(|cause| cause.code == code);
        let (count, time) =
            totals.fold((0, Nanos::ZERO), |(count, time), cause| (count + cause.handshakes, time + cause.total_ms));
        (count > 0).then(|| Bar {
            label: code.to_string(),
            summary: format!("{time} in {}", counted(count, "handshake")),
            parts: vec![time.0],
        })
    };
    let mut bars: Vec<Bar> = CauseCode::ALL.iter().filter_map(bar).collect();
    bars.sort_by(|a, b| b.parts.cmp(&a.parts));
    let caption = Caption { id: "causes", title: "Time beyond the least round trips, by cause", note: "" };
    bars::draw(&caption, &["in all"], &bars, in_time)
}

fn overview(entry: &Entry) -> Markup {
    let segments = |figures: &Figures| counted(figures.server_segment_sizes.len() as u64, "packet");
    let least = counted(entry.least_round_trips.into(), "round trip");
    let figures = stats([
        Stat { label: "Observed", value: or_dash(entry.observed.handshake_ms), note: segments(&entry.observed) },
        Stat { label: "Model", value: or_dash(entry.model.handshake_ms), note: segments(&entry.model) },
        Stat { label: "Least possible", value: or_dash(entry.least_ms), note: least },
        Stat { label: "Server flight", value: or_dash(entry.tls.server_flight_bytes), note: entry.ending.to_string() },
    ]);
    let ends = format!("{}: from {} to {}, at frame {}", name(entry), entry.client, entry.server, entry.first_frame);
    let facts = [
        ("connection", Some(ends)),
        ("protocol", Some(words::protocol(entry))),
        ("path", Some(words::path(entry))),
        ("certificates", words::compression(entry)),
        ("amplification", words::amplification(entry)),
        ("model", Some(words::agreement(entry))),
        ("migration", entry.migration.as_ref().map(words::migration)),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(label, text)| Some((badge(Tone::Plain, label), text.filter(|text| !text.is_empty())?)));
    let notes = entry.notes.iter().map(|note| (badge(Tone::Plain, note.code), note.message.clone()));
    [figures, remarks(facts.chain(notes))].into_iter().collect()
}

fn causes(entry: &Entry, suffix: &str) -> Markup {
    let explained = entry.causes.iter().map(|cause| {
        let frames =
            if cause.frames.is_empty() { String::new() } else { format!(" ({})", words::frames(&cause.frames)) };
        let fix = cause.fix.as_ref().map(|fix| (badge(Tone::Good, "fix"), words::fix(fix)));
        let tone =
            if cause.fix.is_some() || words::main_cause(entry) == Some(cause) { Tone::Warning } else { Tone::Plain };
        [(badge(tone, cause.code), format!("{}: {}{frames}", cause.ms, cause.message))].into_iter().chain(fix)
    });
    let losses = entry.losses.iter().map(|loss| (badge(Tone::Bad, "lost"), words::loss(loss)));
    let ruled_out: Vec<String> = entry.ruled_out.iter().map(|&code| words::ruled_out(code)).collect();
    let ruled_out = (!ruled_out.is_empty()).then(|| (badge(Tone::Plain, "ruled out"), ruled_out.join(" · ")));
    [time_figure(entry, suffix), remarks(explained.flatten().chain(losses).chain(ruled_out))].into_iter().collect()
}

fn time_figure(entry: &Entry, suffix: &str) -> Markup {
    let Some((least, total)) = entry.least_ms.zip(entry.observed.handshake_ms) else { return Markup::NOTHING };
    let causes = entry.causes.iter().map(|cause| (cause.code.name(), cause.ms.0));
    let (names, parts): (Vec<&str>, Vec<u64>) = [("least round trips", least.0)].into_iter().chain(causes).unzip();
    let caption = Caption { id: &format!("time{suffix}"), title: "The observed time, by cause", note: "" };
    bars::draw(&caption, &names, &[Bar { label: name(entry), summary: total.to_string(), parts }], in_time)
}

fn packets(entry: &Entry, suffix: &str) -> Markup {
    let runs = [("Capture", &entry.observed), ("Model", &entry.model)];
    let panels: Vec<Panel> = runs
        .into_iter()
        .filter_map(|(title, run)| {
            Some(Panel { title: title.into(), ladder: run.ladder.as_ref()?, done: run.handshake_ms })
        })
        .collect();
    if panels.is_empty() {
        return table(&segments(entry));
    }
    let caption = Caption { id: &format!("ladder{suffix}"), title: &name(entry), note: ladder::HOW_TO_READ };
    let vantage = entry.path.vantage.and_then(vantage_note).map(note);
    [ladder::draw(&caption, &panels)]
        .into_iter()
        .chain(vantage)
        .chain([folded("Segment by segment", [table(&segments(entry))])])
        .collect()
}

fn segments(Entry { observed, model, comparison, .. }: &Entry) -> Sheet {
    let mut sheet = Sheet::new("r", ["Segment", "frame", "observed", "arrives", "model", "arrives", "size"]);
    for (index, judged) in comparison.segments.iter().enumerate() {
        let frame = or_dash(observed.server_segment_frames.get(index).copied().flatten());
        let cells = |run: &Figures| {
            let arrival = run
                .server_segment_arrivals_ms
                .get(index)
                .map(|time| time.map_or("lost".into(), |time| time.to_string()));
            [or_dash(run.server_segment_sizes.get(index)), or_dash(arrival)]
        };
        sheet.row(
            [[(index + 1).to_string(), frame], cells(observed), cells(model)]
                .concat()
                .into_iter()
                .chain([judged.to_string()]),
        );
    }
    sheet
}

fn inputs(entry: &Entry) -> Markup {
    by_origin(entry.inputs.iter().map(|input| (input.source.name(), format!("{} {}", input.name, input.value))))
}
