//! A sweep as a document: the verdict, the grids, the percentiles and what was assumed.

mod csv;
mod curves;
mod grid;
mod list;
mod maps;
mod stairs;

pub(crate) use csv::write_csv;
pub(crate) use curves::distribution;

use crate::{
    base::{text::counted, units::Chance},
    model::{network::Transport, trials::Clock},
    output::{Block, Document, Medium, Tone},
    tasks::sweep::report::{Cell, Sweep},
};

/// Up to this many cells are also listed one by one.
const LISTED_CELLS: usize = 30;

pub(crate) fn document(sweep: &Sweep, medium: Medium) -> Document {
    // A page draws the grid, where a terminal has to lay it out in characters.
    let layout = grid::GridLayout::of(sweep).filter(|_| medium != Medium::Page);
    let is_short = sweep.cells.len() <= LISTED_CELLS;
    let is_by_size = sweep.has_loss() && !sweep.staircases.is_empty();
    let list = (!is_by_size && (layout.is_none() || sweep.has_loss() && is_short) || medium == Medium::Page)
        .then(|| list::table(sweep, medium));
    let grids = layout.iter().flat_map(|layout| [layout.round_trips(), layout.heat_map()]).flatten();
    let body = vec![
        Block::chapter("The staircase", stairs::blocks(sweep, medium)),
        Block::chapter("The grid", grids.chain([medium.figure(|| maps::draw(sweep))])),
        Block::chapter("Latency under loss", [medium.figure(|| curves::of_cells(sweep))]),
        Block::chapter(
            "Cell by cell",
            list.map(|list| if is_short { list } else { Block::Folded("The table".into(), vec![list]) }),
        ),
        Block::paragraphs(variance(sweep)),
        Block::chapter("Assumptions", [Block::paragraphs(notes(sweep).into_iter().map(|note| Tone::Faint.on(note)))]),
    ];
    let varied: Vec<&str> = sweep.varied_axes().into_iter().map(|axis| sweep.axes[axis].name).collect();
    let subject = if varied.is_empty() { "one scenario".into() } else { varied.join(" × ") };
    let lead = [
        failures(sweep, |cell| cell.refusal.as_deref())
            .map(|(count, why)| Tone::Bad.on(format_args!("{count} cannot connect: {why}."))),
        failures(sweep, |cell| cell.doubt.as_deref()).map(|(count, why)| {
            Tone::Warning.on(format_args!("For {count} it is unknown whether the handshake succeeds: {why}."))
        }),
    ];
    let lead = lead.into_iter().flatten().chain(sweep.conditions.iter().map(|condition| Tone::Warning.on(condition)));
    let late = sweep.cells.iter().filter(|cell| cell.client_chain_round_trips > 0).count() as u64;
    let late = (late > 0).then(|| {
        Tone::Warning.on(format_args!(
            "In {} the client's chain then costs a round trip or more, which complete_ms in --json and --csv includes.",
            counted(late, "cell")
        ))
    });
    Document {
        command: "sweep",
        subject,
        verdict: verdict(sweep).into(),
        lead: lead.chain(late).collect(),
        body,
        ..Document::default()
    }
}

/// How many cells have such a `reason`, and the first.
fn failures(sweep: &Sweep, reason: fn(&Cell) -> Option<&str>) -> Option<(String, String)> {
    let reasons: Vec<&str> = sweep.cells.iter().filter_map(reason).collect();
    let more = if reasons.iter().any(|other| *other != reasons[0]) { ", among other reasons" } else { "" };
    Some((counted(reasons.len() as u64, "cell"), format!("{}{more}", reasons.first()?)))
}

/// The span of the results, in one or two sentences.
fn verdict(sweep: &Sweep) -> String {
    let trips = span(sweep.cells.iter().filter_map(|cell| cell.round_trips));
    let Some(trips) = trips else { return "No handshake completes.".into() };
    let across = Some(sweep.cells.len() as u64).filter(|&count| count > 1);
    let subject = across.map_or("A".into(), |count| format!("Across {} a", counted(count, "scenario")));
    let subject = match sweep.cells.iter().all(|cell| cell.connects != Some(true)) {
        true => format!("No handshake is known to connect. If it did, {}", subject.to_lowercase()),
        false => subject,
    };
    let mut verdict = format!("{subject} handshake takes {trips} round trip{}", if trips == "1" { "" } else { "s" });
    let (headline, shown) = (headline(sweep), sweep.shown());
    if let Some(times) = span(sweep.cells.iter().filter_map(|cell| shown(cell).estimates[headline].time)) {
        verdict += &match (sweep.has_loss(), sweep.has_response()) {
            (true, _) => format!(", and {}% are done within {times}", sweep.percentiles[headline].as_percent()),
            (false, true) => format!(", and the response is in after {times}"),
            (false, false) => format!(" ({times})"),
        };
    }
    match sweep.cells.iter().filter(|cell| cell.refusal.is_none()).map(|cell| cell.latency.failed).sum() {
        0 => format!("{verdict}."),
        failed => format!("{verdict}. {} timed out.", counted(failed, "trial")),
    }
}

fn span<T: Ord + Copy + std::fmt::Display>(values: impl Iterator<Item = T> + Clone) -> Option<String> {
    let (least, most) = (values.clone().min()?, values.max()?);
    Some(if least == most { least.to_string() } else { format!("{least} to {most}") })
}

/// Which flags matter most, where several vary under loss.
fn variance(sweep: &Sweep) -> Option<String> {
    let axes = sweep.varied_axes();
    let shares = sweep.variance.as_ref().filter(|_| sweep.has_loss() && axes.len() > 1)?;
    let effects = axes.iter().map(|&axis| (sweep.axes[axis].name, shares.axes_percent[axis]));
    let rest = [("flags together", shares.interactions_percent), ("chance", shares.chance_percent)];
    let parts: Vec<String> = effects.chain(rest).map(|(name, percent)| format!("{name} {percent:.1}%")).collect();
    Some(format!("Share of the variance: {}", parts.join(", ")))
}

/// Which percentile stands for a cell: the highest that every cell supports.
fn headline(sweep: &Sweep) -> usize {
    let is_supported =
        |&index: &usize| sweep.cells.iter().all(|cell| cell.latency.handshake.estimates[index].is_supported);
    (0..sweep.percentiles.len()).rfind(is_supported).unwrap_or(0)
}

/// How to read the figures, then what was given, then what was assumed.
fn notes(sweep: &Sweep) -> Vec<String> {
    let mut notes = Vec::new();
    if sweep.built_in {
        notes.push("No chain was named, so these are the built-in chains.".into());
    }
    let start = if sweep.clock == Clock::Syn { "the first packet" } else { "the ClientHello" };
    let end = match sweep.cells.iter().any(|cell| cell.transport == Transport::EapTls) {
        _ if sweep.has_response() => "the response",
        true => "the server flight, and with EAP-TLS the Access-Accept",
        false => "the server flight",
    };
    notes.push(format!("Times are modelled, from {start} until the client has received {end}."));
    if let Some(cell) = sweep.cells.iter().find(|cell| cell.loss_percent != Chance::ZERO) {
        let (trials, seed) = (counted(cell.latency.trials, "trial"), sweep.seed);
        notes.push(format!("Each cell has {trials}. To draw one: analyze --seed {seed} --trial N --packets."));
        for withheld in cell.latency.handshake.estimates.iter().filter(|estimate| !estimate.is_supported) {
            let needed = counted(withheld.percentile.least_trials(), "trial");
            notes.push(format!("{} is withheld: it needs {needed}.", withheld.percentile));
        }
    }
    notes.extend(sweep.presets.iter().map(|preset| format!("--path {} stands for {}", preset.name, preset.flags)));
    let fixed = sweep.axes.iter().filter(|axis| axis.values.len() == 1);
    let given: Vec<String> = fixed.map(|axis| format!("{} {}", axis.name, axis.values[0])).collect();
    if !given.is_empty() {
        notes.push(format!("Given: {}", given.join(", ")));
    }
    notes.extend(sweep.inputs.terms(", ").into_iter().map(|(label, line)| format!("{label}: {line}")));
    notes
}
