//! Latency distributions as curves.

use super::{list, maps};
use crate::{
    base::{text::counted, units::Chance},
    model::trials::Spread,
    output::{
        Block, Markup, Table,
        figure::{
            Caption,
            curves::{self, Curve},
        },
        left_out,
    },
    tasks::sweep::report::{Cell, Latency, Sweep},
};

const CURVE_FIGURES: usize = 2;

const CURVE_NOTE: &str = "A curve ends at the highest percentile reported, or where trials start to time out.";

pub(super) fn of_cells(sweep: &Sweep) -> Markup {
    let lossy: Vec<&Cell> = sweep.cells.iter().filter(|cell| cell.loss_percent != Chance::ZERO).collect();
    let (varied, most) = (sweep.varied_axes(), CURVE_FIGURES * curves::LIMIT);
    let shown = sweep.shown();
    let curve_of = |index: usize| curve(maps::place(sweep, &varied, lossy[index]), shown(lossy[index]));
    let curves: Vec<Curve> = maps::evenly(lossy.len(), most).into_iter().map(curve_of).collect();
    let each = curves.len().div_ceil(curves.len().div_ceil(curves::LIMIT).max(1)).max(1);
    let figures =
        curves.chunks(each).enumerate().map(|(index, curves)| draw(curves, &format!("latency-{}", index + 1)));
    figures.chain([left_out(most, lossy.len(), "lossy cell", "evenly spaced")]).collect()
}

/// One scenario's trials, as an analysis has them.
pub(crate) fn distribution(latency: &Latency, id: &str) -> [Block; 2] {
    let mut table = list::with_percentiles(Table::default(), latency);
    table.row(list::percentiles(latency, &latency.handshake));
    [Block::Figure(draw(&[curve(counted(latency.trials, "trial"), &latency.handshake)], id)), table.block()]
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
