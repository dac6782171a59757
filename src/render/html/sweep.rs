//! The page of a sweep: heat maps, latency distributions and the cells.

use super::{
    figure::{
        Caption,
        curves::{self, Curve},
    },
    grid,
    markup::Markup,
    page::{Heading, ROW_LIMIT, document, folded, left_out, paragraph, section, table},
};
use crate::{
    render::{
        analyze::sheet::{Sheet, or_dash, time},
        sweep::{estimate, notes, verdict},
    },
    report::sweep::{Cell, Latency, Sweep},
    sweep::Spread,
    text::{counted, thousands},
    units::Chance,
};

const CURVE_FIGURES: usize = 2;
/// A table of more cells than this starts folded.
const OPEN_CELLS: usize = 30;
const CURVE_NOTE: &str = "A curve ends at the highest percentile reported, or where trials start to time out.";

pub(crate) fn sweep(sweep: &Sweep) -> String {
    let varied: Vec<&str> = sweep.varied_axes().into_iter().map(|axis| sweep.axes[axis].name).collect();
    let subject = if varied.is_empty() { "one scenario".into() } else { varied.join(" × ") };
    let heading = Heading { command: "sweep", subject: &subject, verdict: &verdict(sweep), badges: Markup::NOTHING };
    let cells = [table(&cells(sweep)), left_out(ROW_LIMIT, sweep.cells.len(), "cell", "the first")];
    let cells = if sweep.cells.len() > OPEN_CELLS { folded("The table", cells) } else { cells.into_iter().collect() };
    let sections = [
        section("The grid", [grid::maps(sweep)]),
        section("Latency under loss", [distributions(sweep)]),
        section("Cell by cell", [cells]),
        section("Assumptions", notes(sweep).iter().map(paragraph)),
    ];
    document(heading, sections)
}

fn distributions(sweep: &Sweep) -> Markup {
    let lossy: Vec<&Cell> = sweep.cells.iter().filter(|cell| cell.loss_percent != Chance::ZERO).collect();
    let (varied, most) = (sweep.varied_axes(), CURVE_FIGURES * curves::LIMIT);
    let shown = sweep.shown();
    let curve_of = |index: usize| curve(grid::place(sweep, &varied, lossy[index]), shown(lossy[index]));
    let curves: Vec<Curve> = grid::evenly(lossy.len(), most).into_iter().map(curve_of).collect();
    let each = curves.len().div_ceil(curves.len().div_ceil(curves::LIMIT).max(1)).max(1);
    let figures =
        curves.chunks(each).enumerate().map(|(index, curves)| draw(curves, &format!("latency-{}", index + 1)));
    figures.chain([left_out(most, lossy.len(), "lossy cell", "evenly spaced")]).collect()
}

/// One scenario's trials, as an analysis has them.
pub(super) fn distribution(latency: &Latency, id: &str) -> Markup {
    let mut sheet = Sheet::new("r", latency_header(latency));
    sheet.row(latency_cells(latency, &latency.handshake));
    [draw(&[curve(counted(latency.trials, "trial"), &latency.handshake)], id), table(&sheet)].into_iter().collect()
}

fn draw(curves: &[Curve], id: &str) -> Markup {
    curves::draw(&Caption { id, title: "Time by percentile", note: CURVE_NOTE }, curves)
}

/// A staircase, since times under loss come in lumps.
fn curve(label: String, times: &Spread) -> Curve {
    let supported = times.estimates.iter().filter(|estimate| estimate.is_supported);
    let last = supported.map(|estimate| estimate.percentile.as_percent()).fold(0.0, f64::max);
    let (mut points, mut reached) = (Vec::new(), 0.0);
    for &(time, share) in &times.curve {
        if reached < last {
            let next = (100.0 * share).min(last);
            points.extend([(reached, time), (next, time)]);
            reached = next;
        }
    }
    Curve { label: if label.is_empty() { "all trials".into() } else { label }, points }
}

fn cells(sweep: &Sweep) -> Sheet {
    let (varied, has_loss) = (sweep.varied_axes(), sweep.has_loss());
    let mut header: Vec<String> = varied.iter().map(|&axis| sweep.axes[axis].name.into()).collect();
    header.extend(["flight", "packets", "round trips"].map(String::from));
    header.extend(
        sweep.cells.first().filter(|_| has_loss).map_or(vec!["time".into()], |cell| latency_header(&cell.latency)),
    );
    let mut sheet = Sheet::new(if varied.is_empty() { "r" } else { "lr" }, header);
    let shown = sweep.shown();
    for cell in sweep.cells.iter().take(ROW_LIMIT) {
        let place = varied.iter().map(|&axis| sweep.axes[axis].values[cell.position[axis]].clone());
        let sizes = [cell.server_flight_bytes.to_string(), cell.server_segments.to_string(), or_dash(cell.round_trips)];
        let lossless = || vec![time(shown(cell).estimates.first().and_then(|estimate| estimate.time))];
        sheet.row(place.chain(sizes).chain(if has_loss {
            latency_cells(&cell.latency, shown(cell))
        } else {
            lossless()
        }));
    }
    sheet.notes.extend(has_loss.then(|| "In brackets: the 95% confidence interval.".into()));
    sheet
}

fn latency_header(latency: &Latency) -> Vec<String> {
    let percentiles = latency.handshake.estimates.iter().map(|estimate| format!("{} ms", estimate.percentile));
    percentiles.chain(["failed".into()]).collect()
}

fn latency_cells(latency: &Latency, times: &Spread) -> Vec<String> {
    let unpainted = |each| anstream::adapter::strip_str(&estimate(each)).to_string();
    times.estimates.iter().map(unpainted).chain([thousands(latency.failed)]).collect()
}
