//! One handshake in full: the verdict, the evidence, what to do, and what was assumed.

use super::sentences;
use crate::{
    compare::Match,
    diagnose::Source,
    network::Transport,
    render::{
        ladder,
        style::{BAD, FAINT, GOOD, STRONG, WARNING, paint},
        table::Table,
    },
    report::replay::{Ending, Entry, Figures},
    text::{counted, printable},
    tls::dissect::Evidence,
    units::Nanos,
};

pub(super) fn text(entry: &Entry) -> String {
    let sections = [
        opening(entry),
        section("Where the time went", causes(entry)),
        section("Lost packets", lines(entry.losses.iter().map(sentences::loss))),
        section(
            "What would help, by the model",
            lines(entry.causes.iter().flat_map(|cause| &cause.fix).map(sentences::fix)),
        ),
        section("After migration", lines(entry.migration.iter().map(sentences::migration))),
        section("Ruled out", lines(entry.ruled_out.iter().copied().map(sentences::ruled_out))),
        section("Notes", lines(entry.notes.iter().map(|note| printable(&note.message).into_owned()))),
        section("Messages", messages(entry)),
        section("The server's flight", segments(entry)),
        section("Packets observed", entry.observed.ladder.as_ref().map(ladder::text).unwrap_or_default()),
        section("Packets of the model", entry.model.ladder.as_ref().map(ladder::text).unwrap_or_default()),
        section("Inputs of the model", inputs(entry)),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn section(title: &str, body: String) -> String {
    if body.is_empty() {
        return body;
    }
    format!("{}\n{}", paint(STRONG, title), lines(body.lines().map(|line| format!("  {line}"))))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| line + "\n").collect()
}

fn opening(entry: &Entry) -> String {
    let tone = match entry.ending {
        Ending::Refused | Ending::Unfinished => BAD,
        Ending::Completed if sentences::main_cause(entry).is_none() => GOOD,
        _ => WARNING,
    };
    let agreement = sentences::agreement(entry);
    let name = entry.tls.sni.as_deref().map(|name| format!(" ({})", printable(name))).unwrap_or_default();
    let parts = [
        Some(paint(tone.bold(), sentences::verdict(entry))),
        Some(if entry.agrees == Some(false) { paint(WARNING, agreement) } else { agreement }),
        Some(String::new()),
        Some(format!(
            "Stream {}, from frame {}: {} -> {}{name}",
            entry.stream, entry.first_frame, entry.client, entry.server
        )),
        Some(sentences::protocol(entry)),
        Some(sentences::path(entry)),
        sentences::amplification(entry),
        sentences::compression(entry),
    ];
    lines(parts.into_iter().flatten())
}

fn causes(entry: &Entry) -> String {
    let mut table = Table::new("lrl");
    if let (Some(least), Some(_)) = (entry.least_ms, entry.observed.handshake_ms) {
        let trips = counted(entry.least_round_trips.into(), "round trip");
        table.row([trips, least.to_string(), "the least for this protocol".into()]);
    }
    let (shown, small) = entry.causes.split_at(entry.causes.partition_point(|cause| cause.ms >= Nanos::millis(1)));
    for cause in shown {
        let frames = if cause.frames.is_empty() {
            String::new()
        } else {
            paint(FAINT, format!(" ({})", sentences::frames(&cause.frames)))
        };
        table.row([cause.code.to_string(), cause.ms.to_string(), format!("{}{frames}", cause.message)]);
    }
    if !small.is_empty() {
        let codes: Vec<&str> = small.iter().map(|cause| cause.code.name()).collect();
        let rest: Nanos = small.iter().map(|cause| cause.ms).sum();
        table.row(
            ["the rest".into(), rest.to_string(), format!("under 1 ms each: {}", codes.join(", "))]
                .map(|cell| paint(FAINT, cell)),
        );
    }
    table.to_string()
}

fn messages(entry: &Entry) -> String {
    let mut table = Table::new("llrl");
    for (index, row) in entry.tls.messages.iter().enumerate() {
        let is_same_sender = index > 0 && entry.tls.messages[index - 1].from == row.from;
        let evidence = match row.evidence {
            Evidence::Inferred => "inferred from record lengths",
            Evidence::Unknown => "not readable",
            Evidence::Clear | Evidence::Decrypted => "",
        };
        let from = if is_same_sender { "" } else { row.from.name() };
        table.row([from.into(), row.kind.to_string(), row.bytes.to_string(), paint(FAINT, evidence)]);
    }
    table.to_string()
}

fn segments(entry: &Entry) -> String {
    if entry.comparison.segments.is_empty() {
        return String::new();
    }
    let mut table = Table::new("rrrrrrl");
    let noun = if entry.transport == Transport::Quic { "datagram" } else { "segment" };
    table.header([noun, "frame", "observed", "arrived", "model", "arrived", ""]);
    for (index, verdict) in entry.comparison.segments.iter().enumerate() {
        let frame = entry.observed.server_segment_frames.get(index).copied().flatten();
        let ([seen, seen_at], [modelled, modelled_at]) =
            (segment(&entry.observed, index), segment(&entry.model, index));
        let verdict = match verdict {
            Match::Same => paint(GOOD, verdict),
            Match::Differs => paint(WARNING, verdict),
            Match::Inferred => paint(FAINT, verdict),
        };
        let frame = frame.map(|frame| frame.to_string()).unwrap_or_default();
        table.row([(index + 1).to_string(), frame, seen, seen_at, modelled, modelled_at, verdict]);
    }
    table.to_string()
}

fn segment(figures: &Figures, index: usize) -> [String; 2] {
    let arrival = |at: Option<Nanos>| at.map_or_else(|| paint(BAD, "lost"), |at| at.to_string());
    let both = figures.server_segment_sizes.get(index).zip(figures.server_segment_arrivals_ms.get(index));
    both.map(|(size, &at)| [size.to_string(), arrival(at)]).unwrap_or_default()
}

fn inputs(entry: &Entry) -> String {
    let mut table = Table::new("l");
    for &source in Source::ALL {
        let inputs = entry.inputs.iter().filter(|input| input.source == source);
        let values: Vec<String> = inputs.map(|input| format!("{} {}", input.name, printable(&input.value))).collect();
        if !values.is_empty() {
            table.row([source.to_string(), values.join(", ")]);
        }
    }
    table.to_string()
}
