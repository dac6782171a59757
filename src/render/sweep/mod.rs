//! A sweep in the terminal: the verdict, the grids, the percentiles and what was assumed.

mod csv;
mod grid;
mod list;

pub(crate) use csv::write_csv;
pub(crate) use list::estimate;

use super::style::{FAINT, STRONG, paint};
use crate::{
    report::sweep::Sweep,
    sweep::Clock,
    text::{counted, printable},
    units::Chance,
};

/// Up to this many cells are also listed one by one.
const LISTED_CELLS: usize = 30;

pub(crate) fn text(sweep: &Sweep) -> String {
    let layout = grid::Layout::of(sweep);
    let is_listed = layout.is_none() || (sweep.has_loss() && sweep.cells.len() <= LISTED_CELLS);
    let sections = [
        Some(format!("{}\n", paint(STRONG, verdict(sweep)))),
        layout.as_ref().and_then(grid::Layout::round_trips),
        layout.as_ref().and_then(grid::Layout::heat_map),
        is_listed.then(|| list::text(sweep)),
        variance(sweep),
        Some(notes(sweep).iter().map(|note| format!("{}\n", paint(FAINT, printable(note)))).collect()),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// The span of the results, in one or two sentences.
pub(crate) fn verdict(sweep: &Sweep) -> String {
    let trips = span(sweep.cells.iter().filter_map(|cell| cell.round_trips));
    let mut verdict = match trips {
        Some(trips) if trips == "1" => format!("{}: 1 round trip", counted(sweep.cells.len() as u64, "cell")),
        Some(trips) => format!("{}: {trips} round trips", counted(sweep.cells.len() as u64, "cell")),
        None => return "No handshake completes.".into(),
    };
    let (headline, shown) = (headline(sweep), sweep.shown());
    if let Some(times) = span(sweep.cells.iter().filter_map(|cell| shown(cell).estimates[headline].time)) {
        let name = if sweep.has_loss() { sweep.percentiles[headline].to_string() } else { "in".into() };
        verdict += &format!(", {name} {times}");
    }
    match sweep.cells.iter().map(|cell| cell.latency.failed).sum() {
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
    Some(format!("Share of the variance: {}\n", parts.join(", ")))
}

/// Which percentile stands for a cell: the highest that every cell supports.
pub(crate) fn headline(sweep: &Sweep) -> usize {
    let is_supported =
        |&index: &usize| sweep.cells.iter().all(|cell| cell.latency.handshake.estimates[index].is_supported);
    (0..sweep.percentiles.len()).rfind(is_supported).unwrap_or(0)
}

/// How to read the figures, then what was given, then what was assumed.
pub(crate) fn notes(sweep: &Sweep) -> Vec<String> {
    let mut notes = Vec::new();
    if sweep.built_in {
        notes.push("No chain was named, so these are the built-in chains.".into());
    }
    let start = if sweep.clock == Clock::Syn { "the first packet" } else { "the ClientHello" };
    let end = if sweep.has_response() { "the response" } else { "the server flight" };
    notes.push(format!("Times are modelled, from {start} until the client holds {end}."));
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
    notes.push(format!("Assumed: {}", sweep.assumed.join(", ")));
    notes
}
