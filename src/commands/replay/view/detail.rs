//! One handshake in full: the verdict, the evidence, what to do, and what was assumed.

use super::sentences::{self, WORTH_A_LINE};
use crate::{
    base::{
        text::{Origin, counted, or_dash},
        units::Nanos,
    },
    commands::fixes,
    explain::observed::Cause,
    model::judge::Match,
    output::{
        Block, Document, Markup, Medium, Stat, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
            ladder::{HOW_TO_READ, Panel, draw},
        },
        ladder,
    },
    tasks::replay::report::{CapturedHandshake, Ending, ExchangeFigures},
    tls::dissect::Evidence,
};

/// `suffix` keeps the figures' ids apart where a page has several handshakes.
pub(super) fn document(entry: &CapturedHandshake, medium: Medium, suffix: &str) -> Document {
    let listed = |title, lines: Vec<String>| Block::section(title, [Block::paragraphs(lines)]);
    let copied = (!entry.copied.is_empty()).then(|| format!("Copied from the capture: {}", entry.copied.join(", ")));
    let body = vec![
        headline_figures(entry),
        Block::paragraphs(facts(entry)),
        Block::section(
            "Where the time went",
            [medium.figure(|| time_figure(entry, suffix)), causes(entry, usize::MAX, true).block()],
        ),
        client_flight(entry, usize::MAX, true),
        listed("Lost packets", entry.losses.iter().map(sentences::loss).collect()),
        Block::section(
            "What would help",
            [
                cause_fixes(entry, usize::MAX, fixes::how).block(),
                fixes::table("Smaller chains", &entry.chain_fixes, fixes::how).block(),
            ],
        ),
        migration(entry),
        listed("Ruled out", entry.ruled_out.iter().copied().map(sentences::ruled_out).collect()),
        Block::section("Notes", [fixes::findings(&entry.notes)]),
        Block::section("Messages", [messages(entry).block()]),
        Block::section("The server's flight", [segments(entry).block()]),
        Block::chapter("Capture beside model", packets(entry, medium, suffix)),
        Block::section("Inputs of the model", [Block::paragraphs(copied), Block::by_origin(&inputs(entry))]),
    ];
    let (verdict, lead) = opening(entry);
    Document { verdict, lead, body, ..Document::default() }
}

/// The verdict, and whether the model bears it out.
pub(super) fn opening(entry: &CapturedHandshake) -> (Text, Vec<Text>) {
    let tone = match entry.ending {
        Ending::Refused | Ending::Unfinished => Tone::Bad,
        Ending::Completed if sentences::main_cause(entry).or(sentences::client_cause(entry)).is_none() => Tone::Good,
        _ => Tone::Warning,
    };
    let client = sentences::client_flight(entry).map(Text::from);
    let agreement = if entry.agrees == Some(false) { Tone::Warning } else { Tone::Plain };
    (
        tone.on(sentences::verdict(entry)),
        client.into_iter().chain([agreement.on(sentences::agreement(entry))]).collect(),
    )
}

pub(super) fn migration(entry: &CapturedHandshake) -> Block {
    Block::section("After migration", [Block::paragraphs(entry.migration.as_deref().map(sentences::migration))])
}

pub(super) fn inputs(entry: &CapturedHandshake) -> Vec<(Origin, String)> {
    entry.inputs.iter().map(|input| (input.source, format!("{} {}", input.name, input.value))).collect()
}

fn headline_figures(entry: &CapturedHandshake) -> Block {
    let time = |label, figures: &ExchangeFigures| Stat {
        label,
        value: or_dash(figures.handshake_ms),
        note: entry.transport.packets(figures.server_segment_sizes.len()),
    };
    Block::Stats(vec![
        time("Observed", &entry.observed),
        time("Model", &entry.model),
        Stat {
            label: "Minimum",
            value: or_dash(entry.least_ms),
            note: counted(entry.least_round_trips.into(), "round trip"),
        },
        Stat { label: "Server flight", value: or_dash(entry.tls.server_flight_bytes), note: entry.ending.to_string() },
    ])
}

pub(super) fn ends(entry: &CapturedHandshake) -> String {
    let name = entry.tls.sni.as_deref().map(|name| format!(" ({name})")).unwrap_or_default();
    let file = entry.file.as_ref().map(|file| format!(" of {file}")).unwrap_or_default();
    format!(
        "Stream {}{file}, from frame {}: {} -> {}{name}",
        entry.stream, entry.first_frame, entry.client, entry.server
    )
}

fn facts(entry: &CapturedHandshake) -> impl Iterator<Item = String> {
    [ends(entry), sentences::protocol(entry), sentences::path(entry)]
        .into_iter()
        .chain(sentences::correction(entry))
        .chain(sentences::offer(entry))
        .chain(sentences::amplification(entry))
        .chain(sentences::compression(entry))
}

/// Causes past `most` are summed up. With `explains`, each has its sentence beside its frames.
pub(super) fn causes(entry: &CapturedHandshake, most: usize, explains: bool) -> Table {
    let least = entry.least_ms.filter(|_| entry.observed.handshake_ms.is_some());
    let least = least.map(|least| (counted(entry.least_round_trips.into(), "round trip"), least));
    cause_table(least, &entry.causes, most, explains)
}

/// The same for the client's certificate, where its time follows the handshake's.
pub(super) fn client_flight(entry: &CapturedHandshake, most: usize, explains: bool) -> Block {
    let table = entry.client_flight.as_ref().filter(|_| most > 0).map(|flight| {
        cause_table(Some(("half a round trip".into(), flight.least_ms)), &flight.causes, most, explains).block()
    });
    Block::section("Then the client's certificate", table)
}

fn cause_table(least: Option<(String, Nanos)>, causes: &[Cause], most: usize, explains: bool) -> Table {
    let mut table = Table::default().words([""]).figures([""]).words([""]);
    if let Some((label, least)) = least {
        table.row(cells![label, least, "the minimum for this protocol"]);
    }
    let large = causes.partition_point(|cause| cause.ms >= WORTH_A_LINE);
    let (shown, small) = causes.split_at(large.min(most));
    for cause in shown {
        let frames = sentences::frames(&cause.frames);
        let evidence = match (explains, frames.is_empty()) {
            (true, true) => Text::from(&cause.message),
            (true, false) => Text::from(&cause.message).then(Tone::Faint.on(format_args!(" ({frames})"))),
            (false, _) => Tone::Faint.on(frames),
        };
        table.row(cells![cause.code, cause.ms, evidence]);
    }
    if !small.is_empty() {
        let codes: Vec<&str> = small.iter().map(|cause| cause.code.name()).collect();
        let rest: Nanos = small.iter().map(|cause| cause.ms).sum();
        let each = if large <= most { format!("under {WORTH_A_LINE} each: ") } else { String::new() };
        let row = ["the rest".into(), rest.to_string(), each + &codes.join(", ")];
        table.row(row.map(|cell| Tone::Faint.on(cell)));
    }
    table
}

fn time_figure(entry: &CapturedHandshake, suffix: &str) -> Markup {
    let Some((least, total)) = entry.least_ms.zip(entry.observed.handshake_ms) else { return Markup::NOTHING };
    let causes = entry.causes.iter().map(|cause| (cause.code.name(), cause.ms.0));
    let (names, parts): (Vec<&str>, Vec<u64>) = [("least round trips", least.0)].into_iter().chain(causes).unzip();
    let caption = Caption { id: &format!("time{suffix}"), title: "The observed time, by cause", note: "" };
    let bar = Bar { label: super::name(entry), summary: total.to_string(), parts };
    bars::draw(&caption, &names, &[bar], |nanos| Nanos(nanos).to_string())
}

/// The fixes of the largest causes.
pub(super) fn cause_fixes(entry: &CapturedHandshake, most: usize, details: fixes::Details) -> Table {
    let mut table = Table::default().words(["change"]).figures(["time"]).words(["who acts", "effect"]);
    for (cause, fix) in entry.all_causes().filter_map(|cause| Some((cause, cause.fix.as_ref()?))).take(most) {
        let effect = match (fix.saves_ms, fix.handshake_ms) {
            (Some(saving), _) if fix.complete_ms.is_some() => {
                format!("saves {saving} of the client's flight, by the model")
            }
            (Some(saving), _) => format!("saves {saving}, by the model"),
            (None, Some(_)) => "the handshake finishes, by the model".into(),
            (None, None) => sentences::unmodelled_effect(cause.code, cause.ms),
        };
        let time = or_dash(fix.complete_ms.or(fix.handshake_ms));
        table.row_with(cells![&fix.action, time, fixes::who(&fix.proposal), effect], details(&fix.proposal));
    }
    table
}

fn messages(entry: &CapturedHandshake) -> Table {
    let mut table = Table::default().words(["", ""]).figures([""]).words([""]);
    for (index, row) in entry.tls.messages.iter().enumerate() {
        let is_same_sender = index > 0 && entry.tls.messages[index - 1].from == row.from;
        let evidence = match row.evidence {
            Evidence::Inferred => "inferred from record lengths",
            Evidence::Unknown => "not readable",
            Evidence::Clear | Evidence::Decrypted => "",
        };
        table.row(cells![
            if is_same_sender { "" } else { row.from.name() },
            row.kind,
            row.bytes,
            Tone::Faint.on(evidence)
        ]);
    }
    table
}

fn segments(entry: &CapturedHandshake) -> Table {
    let titles = [entry.transport.packet(), "frame", "observed", "arrived", "model", "arrived"];
    let mut table = Table::default().figures(titles).words([""]);
    for (index, verdict) in entry.comparison.segments.iter().enumerate() {
        let frame = entry.observed.server_segment_frames.get(index).copied().flatten();
        let ([seen, seen_at], [modelled, modelled_at]) =
            (segment(&entry.observed, index), segment(&entry.model, index));
        let tone = match verdict {
            Match::Same => Tone::Good,
            Match::Differs => Tone::Warning,
            Match::Inferred => Tone::Faint,
        };
        table.row(cells![
            index + 1,
            frame.map(Text::from).unwrap_or_default(),
            seen,
            seen_at,
            modelled,
            modelled_at,
            tone.on(verdict)
        ]);
    }
    table
}

fn segment(figures: &ExchangeFigures, index: usize) -> [Text; 2] {
    let both = figures.server_segment_sizes.get(index).zip(figures.server_segment_arrivals_ms.get(index));
    both.map(|(size, at)| [size.into(), at.map_or_else(|| Tone::Bad.on("lost"), Text::from)]).unwrap_or_default()
}

fn packets(entry: &CapturedHandshake, medium: Medium, suffix: &str) -> Vec<Block> {
    let titles =
        if medium == Medium::Page { ["Capture", "Model"] } else { ["Packets observed", "Packets of the model"] };
    let runs = titles.into_iter().zip([&entry.observed, &*entry.model]);
    let panels = runs.filter_map(|(title, run)| {
        Some(Panel { title: title.into(), ladder: run.ladder.as_ref()?, done: run.handshake_ms })
    });
    let panels: Vec<Panel> = panels.collect();
    if medium != Medium::Page || panels.is_empty() {
        return panels
            .into_iter()
            .map(|panel| Block::section(panel.title, [ladder::table(panel.ladder).block()]))
            .collect();
    }
    let caption = Caption { id: &format!("ladder{suffix}"), title: &super::name(entry), note: HOW_TO_READ };
    let vantage = entry.path.vantage.and_then(ladder::vantage_note).map(|note| Tone::Faint.on(note));
    vec![Block::Figure(draw(&caption, &panels)), Block::paragraphs(vantage)]
}
