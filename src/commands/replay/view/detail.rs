//! One handshake in full: the verdict, the evidence, what to do, and what was assumed.

use super::sentences::{self, WORTH_A_LINE};
use crate::{
    base::{text::counted, units::Nanos},
    commands::{
        fixes,
        replay::report::{CapturedHandshake, Ending, ExchangeFigures},
    },
    model::judge::Match,
    output::{
        Block, Document, Markup, Medium, Stat, Table, Text, Tone, cells,
        figure::{
            Caption,
            bars::{self, Bar},
            ladder::{HOW_TO_READ, Panel, draw},
        },
        ladder, or_dash,
    },
    tls::dissect::Evidence,
};

/// `suffix` keeps the figures' ids apart where a page has several handshakes.
pub(super) fn document(entry: &CapturedHandshake, medium: Medium, suffix: &str) -> Document {
    let tone = match entry.ending {
        Ending::Refused | Ending::Unfinished => Tone::Bad,
        Ending::Completed if sentences::main_cause(entry).is_none() => Tone::Good,
        _ => Tone::Warning,
    };
    let listed = |title, lines: Vec<String>| Block::section(title, [Block::paragraphs(lines)]);
    let inputs: Vec<_> =
        entry.inputs.iter().map(|input| (input.source, format!("{} {}", input.name, input.value))).collect();
    let copied = (!entry.copied.is_empty()).then(|| format!("Copied from the capture: {}", entry.copied.join(", ")));
    let body = vec![
        headline_figures(entry),
        Block::paragraphs(facts(entry)),
        Block::section("Where the time went", [medium.figure(|| time_figure(entry, suffix)), causes(entry).block()]),
        listed("Lost packets", entry.losses.iter().map(sentences::loss).collect()),
        Block::section(
            "What would help, by the model",
            [cures(entry).block(), fixes::table("Smaller chains", &entry.chain_fixes, true).block()],
        ),
        listed("After migration", entry.migration.as_deref().into_iter().map(sentences::migration).collect()),
        listed("Ruled out", entry.ruled_out.iter().copied().map(sentences::ruled_out).collect()),
        Block::section("Notes", [fixes::findings(&entry.notes)]),
        Block::section("Messages", [messages(entry).block()]),
        Block::section("The server's flight", [segments(entry).block()]),
        Block::chapter("Capture beside model", packets(entry, medium, suffix)),
        Block::section("Inputs of the model", [Block::paragraphs(copied), Block::by_origin(&inputs)]),
    ];
    let agreement =
        if entry.agrees == Some(false) { Tone::Warning } else { Tone::Plain }.on(sentences::agreement(entry));
    Document { verdict: tone.on(sentences::verdict(entry)), lead: vec![agreement], body, ..Document::default() }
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
            label: "Least possible",
            value: or_dash(entry.least_ms),
            note: counted(entry.least_round_trips.into(), "round trip"),
        },
        Stat { label: "Server flight", value: or_dash(entry.tls.server_flight_bytes), note: entry.ending.to_string() },
    ])
}

fn facts(entry: &CapturedHandshake) -> impl Iterator<Item = String> {
    let name = entry.tls.sni.as_deref().map(|name| format!(" ({name})")).unwrap_or_default();
    let file = entry.file.as_ref().map(|file| format!(" of {file}")).unwrap_or_default();
    let ends = format!(
        "Stream {}{file}, from frame {}: {} -> {}{name}",
        entry.stream, entry.first_frame, entry.client, entry.server
    );
    [ends, sentences::protocol(entry), sentences::path(entry)]
        .into_iter()
        .chain(sentences::correction(entry))
        .chain(sentences::offer(entry))
        .chain(sentences::amplification(entry))
        .chain(sentences::compression(entry))
}

fn causes(entry: &CapturedHandshake) -> Table {
    let mut table = Table::default().words([""]).figures([""]).words([""]);
    if let (Some(least), Some(_)) = (entry.least_ms, entry.observed.handshake_ms) {
        table.row(cells![counted(entry.least_round_trips.into(), "round trip"), least, "the least for this protocol"]);
    }
    let (shown, small) = entry.causes.split_at(entry.causes.partition_point(|cause| cause.ms >= WORTH_A_LINE));
    for cause in shown {
        let frames =
            (!cause.frames.is_empty()).then(|| Tone::Faint.on(format_args!(" ({})", sentences::frames(&cause.frames))));
        table.row(cells![cause.code, cause.ms, Text::from(&cause.message).then(frames.unwrap_or_default())]);
    }
    if !small.is_empty() {
        let codes: Vec<&str> = small.iter().map(|cause| cause.code.name()).collect();
        let rest: Nanos = small.iter().map(|cause| cause.ms).sum();
        let row = ["the rest".into(), rest.to_string(), format!("under {WORTH_A_LINE} each: {}", codes.join(", "))];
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

/// Each cause's own fix.
fn cures(entry: &CapturedHandshake) -> Table {
    let mut table = Table::default().words(["change"]).figures(["time"]).words(["who acts", "effect"]);
    for fix in entry.causes.iter().flat_map(|cause| &cause.fix) {
        let effect = match fix.saves_ms {
            Some(saving) => format!("saves {saving}"),
            None => "the handshake finishes".into(),
        };
        table.row_with(
            cells![&fix.action, fix.handshake_ms, fixes::who(&fix.proposal), effect],
            fixes::how(&fix.proposal),
        );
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
    let titles = [entry.transport.traits().packet, "frame", "observed", "arrived", "model", "arrived"];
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
