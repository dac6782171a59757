//! One row for each cell.

use super::grid::{MAX_ROWS, more_rows};
use crate::{
    base::{
        text::{or_dash, thousands},
        units::Nanos,
    },
    model::trials::{Estimate, Spread},
    output::{Block, Medium, ROW_LIMIT, Table, Text, Tone, cells, or_never},
    tasks::sweep::report::{Latency, Sweep},
};

/// Shorter times are given to a tenth of a millisecond.
const FINE_BELOW: Nanos = Nanos::millis(100);

pub(super) fn table(sweep: &Sweep, medium: Medium) -> Block {
    let (varied, shown) = (sweep.varied_axes(), sweep.shown());
    let table = Table::default().words(varied.iter().map(|&axis| sweep.axes[axis].name));
    let lossy = sweep.cells.first().filter(|_| sweep.has_loss());
    let mut table = match lossy {
        Some(cell) => with_percentiles(table.figures(["round trips"]), &cell.latency),
        None => table.figures(["flight", "segments", "round trips", "time", "bytes"]),
    };
    let most = if medium == Medium::Page { ROW_LIMIT } else { MAX_ROWS };
    for cell in sweep.cells.iter().take(most) {
        let labels = varied.iter().map(|&axis| Text::from(&sweep.axes[axis].values[cell.position[axis]]));
        let figures = match lossy {
            Some(_) => [cells![or_dash(cell.round_trips)], percentiles(&cell.latency, shown(cell))].concat(),
            None => {
                let (time, bytes) = (or_never(shown(cell).estimates[0].time), thousands(cell.latency.mean_ip_bytes.0));
                cells![cell.server_flight_bytes, cell.server_segments, or_dash(cell.round_trips), time, bytes]
            }
        };
        table.row(labels.chain(figures));
    }
    more_rows(&mut table, sweep.cells.len(), most);
    table.block()
}

/// Adds the columns that [`percentiles`] fills.
pub(super) fn with_percentiles(table: Table, latency: &Latency) -> Table {
    let names = latency.handshake.estimates.iter().map(|estimate| format!("{} ms", estimate.percentile));
    let mut table = table.figures(names).figures(["bytes", "with RTO", "failed"]);
    table.note("In brackets: the 95% confidence interval, where it is wider than the figure.");
    table
}

pub(super) fn percentiles(latency: &Latency, times: &Spread) -> Vec<Text> {
    let with_timeouts = format!("{:.1}%", 100.0 * latency.with_timeouts as f64 / latency.trials as f64);
    let rest = cells![thousands(latency.mean_ip_bytes.0), with_timeouts, thousands(latency.failed)];
    times.estimates.iter().map(estimate).chain(rest).collect()
}

/// `1,166 (706-1,166)`.
fn estimate(estimate: &Estimate) -> Text {
    let millis = |time: Option<Nanos>| match time {
        Some(time) if time < FINE_BELOW => format!("{:.1}", time.as_millis()),
        Some(time) => thousands(time.as_millis().round() as u64),
        None => "timed out".into(),
    };
    if !estimate.is_supported {
        return "withheld".into();
    }
    let (middle, [low, high]) = (Text::from(millis(estimate.time)), estimate.interval.map(millis));
    if low == high { middle } else { middle.then(Tone::Faint.on(format_args!(" ({low}-{high})"))) }
}
