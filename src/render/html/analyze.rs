//! The page of one chain.

use super::{
    advice,
    figure::{
        Caption,
        bars::{self, Bar},
        ladder::{self, Panel},
    },
    markup::{Markup, tag},
    page::{Heading, Stat, Tone, badge, document, folded, note, paragraph, section, stats, table},
    sizes, sweep,
};
use crate::{
    render::{
        analyze::{
            sheet::{Sheet, or_dash, time},
            sizes::{columns, compression},
        },
        connection, measure,
    },
    report::{
        analyze::{Analysis, Figures, Severity},
        connection::Connection,
        measure::{Compute, DeviceCost},
    },
    units::Nanos,
};

pub(crate) fn analysis(analysis: &Analysis) -> String {
    let columns = columns(analysis);
    let gate = analysis.gate.as_ref();
    let badges = [outcome_badge(analysis), advice::gate_badge(gate)].into_iter().collect();
    let heading = Heading { command: "analyze", subject: &analysis.source, verdict: &analysis.verdict, badges };
    let sections = [
        analysis.asides().map(paragraph).collect(),
        advice::gate_failures(gate),
        headline_figures(analysis),
        sizes::flight_figure(&columns),
        section("Findings", [advice::findings(&analysis.findings)]),
        section("Fixes", [advice::fixes(analysis.remedies.as_ref())]),
        section("Where the bytes go", [sizes::fields(&columns)]),
        section("Compression", [sizes::compression_figure(&analysis.figures), table(&compression(&analysis.figures))]),
        section("Packet by packet", [packets(analysis, "ladder"), messages(&analysis.figures)]),
        optional_sections(analysis, ""),
        advice::assumptions(&analysis.assumptions),
    ];
    document(heading, sections)
}

/// The sections that only some flags bring. `suffix` keeps their figures' ids apart where a page has several chains.
pub(super) fn optional_sections(analysis: &Analysis, suffix: &str) -> Markup {
    let of = if suffix.is_empty() { String::new() } else { format!(": {}", analysis.source) };
    let latency = analysis.latency.iter().map(|latency| sweep::distribution(latency, &format!("latency{suffix}")));
    [
        section(&format!("Under loss{of}"), latency),
        section(
            &format!("What a connection costs{of}"),
            analysis.connection.as_deref().into_iter().map(connection_cost),
        ),
        section(&format!("Compute and energy{of}"), analysis.compute.iter().map(|report| compute(report, suffix))),
    ]
    .into_iter()
    .collect()
}

pub(super) fn outcome_badge(analysis: &Analysis) -> Markup {
    let fails = analysis.findings.iter().any(|finding| finding.severity == Severity::Error);
    match (fails, analysis.fits) {
        (true, _) => badge(Tone::Bad, "can fail"),
        (false, false) => badge(Tone::Warning, "does not fit"),
        (false, true) => badge(Tone::Good, "fits"),
    }
}

fn headline_figures(analysis: &Analysis) -> Markup {
    let stat = |label, value: fn(&Figures) -> String, otherwise: String| {
        let before = analysis.baseline.as_ref().map(|baseline| format!("today: {}", value(baseline)));
        Stat { label, value: value(&analysis.figures), note: before.unwrap_or(otherwise) }
    };
    let Figures { chain, transport, .. } = &analysis.figures;
    let least = format!("the least is {}", transport.least_round_trips);
    stats([
        stat("Handshake", |figures| time(figures.transport.handshake_ms), "until the flight is in".into()),
        stat("Round trips", |figures| or_dash(figures.transport.round_trips), least),
        stat("Server flight", |figures| figures.handshake.server_flight_bytes.to_string(), sizes::packets(transport)),
        stat(
            "Certificate message",
            |figures| figures.chain.certificate_message_bytes.to_string(),
            chain.algorithms.clone(),
        ),
    ])
}

pub(super) fn packets(analysis: &Analysis, id: &str) -> Markup {
    let Some(packets) = &analysis.ladder else { return Markup::NOTHING };
    let Figures { chain, transport, .. } = &analysis.figures;
    let draw = transport.trial.map_or(String::new(), |draw| format!(", seed {} and trial {}", draw.seed, draw.number));
    let title = format!("{}: {}{draw}", chain.algorithms, sizes::packets(transport));
    let caption = Caption { id, title: "The handshake, as modelled", note: ladder::HOW_TO_READ };
    ladder::draw(&caption, &[Panel { title, ladder: packets, done: transport.handshake_ms }])
}

fn messages(figures: &Figures) -> Markup {
    let mut sheet = Sheet::new("llr", ["From", "message", "length"]);
    for flight in &figures.handshake.flights {
        for message in &flight.messages {
            sheet.row([flight.from.to_string(), message.name.to_string(), message.bytes.to_string()]);
        }
    }
    folded("Messages", [table(&sheet)])
}

fn connection_cost(report: &Connection) -> Markup {
    let mut rows = connection::rows(report).into_iter();
    let mut sheet = Sheet::new("lr", rows.next().unwrap_or_default());
    rows.for_each(|row| sheet.row(row));
    sheet.notes = connection::notes(report);
    [paragraph(connection::verdict(report)), table(&sheet)].into_iter().collect()
}

fn compute(report: &Compute, suffix: &str) -> Markup {
    let bars: Vec<Bar> = measure::milestones(report)
        .map(|(label, split)| Bar {
            label: label.into(),
            summary: split.total_ms.to_string(),
            parts: vec![split.network_ms.0, split.compute_ms.0],
        })
        .collect();
    let caption = Caption {
        id: &format!("compute{suffix}"),
        title: "Network and compute time",
        note: "The network's share is the same connection with no compute time.",
    };
    let figure = bars::draw(&caption, &["network", "compute"], &bars, |nanos| Nanos(nanos).to_string());
    [figure].into_iter().chain(report.devices.iter().map(device)).collect()
}

fn device(device: &DeviceCost) -> Markup {
    let mut sheet = Sheet::new("llrl", ["Algorithm", "operation", "time", "code"]);
    device.operations.iter().for_each(|cost| sheet.row(measure::operation_cells(cost)));
    let parts = [
        tag("h3").text(measure::device_summary(device)),
        paragraph(format_args!("{}.", measure::energy_sentence(&device.energy_estimate))),
        table(&sheet),
    ];
    parts.into_iter().chain(device.source.iter().map(|source| note(format_args!("Source: {source}.")))).collect()
}
