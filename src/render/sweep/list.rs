//! One line for each cell.

use super::grid::{MAX_ROWS, left_out};
use crate::{
    render::{
        style::{FAINT, paint},
        table::Table,
    },
    report::sweep::{Cell, Sweep},
    sweep::{Estimate, Spread},
    text::{printable, thousands},
    units::Nanos,
};

pub(super) fn text(sweep: &Sweep) -> String {
    let (varied, has_loss) = (sweep.varied_axes(), sweep.has_loss());
    let mut table = Table::new("l".repeat(varied.len()) + "r");
    let mut header: Vec<String> = varied.iter().map(|&axis| sweep.axes[axis].name.into()).collect();
    if has_loss {
        header.push("round trips".into());
        header.extend(sweep.percentiles.iter().map(|percentile| format!("{percentile} ms")));
        header.extend(["bytes", "with RTO", "failed"].map(String::from));
    } else {
        header.extend(["flight", "segments", "round trips", "time", "bytes"].map(String::from));
    }
    table.header(header);
    let shown = sweep.shown();
    for cell in sweep.cells.iter().take(MAX_ROWS) {
        let labels = varied.iter().map(|&axis| printable(&sweep.axes[axis].values[cell.position[axis]]).into_owned());
        table.row(labels.chain(if has_loss { under_loss(cell, shown(cell)) } else { without_loss(cell, shown(cell)) }));
    }
    let legend = "In brackets: the 95% confidence interval, where it is wider than the figure.\n";
    format!("{table}{}{}", left_out(sweep.cells.len()), if has_loss { legend } else { "" })
}

fn without_loss(cell: &Cell, times: &Spread) -> Vec<String> {
    let time = times.estimates[0].time.map_or("never".into(), |time| time.to_string());
    vec![
        cell.server_flight_bytes.to_string(),
        cell.server_segments.to_string(),
        round_trips(cell),
        time,
        thousands(cell.latency.mean_ip_bytes.0),
    ]
}

fn under_loss(cell: &Cell, times: &Spread) -> Vec<String> {
    let latency = &cell.latency;
    let mut entries = vec![round_trips(cell)];
    entries.extend(times.estimates.iter().map(estimate));
    entries.push(thousands(latency.mean_ip_bytes.0));
    entries.push(format!("{:.1}%", 100.0 * latency.with_timeouts as f64 / latency.trials as f64));
    entries.push(thousands(latency.failed));
    entries
}

fn round_trips(cell: &Cell) -> String {
    cell.round_trips.map_or("-".into(), |trips| trips.to_string())
}

/// `1,166 (706-1,166)`.
pub(crate) fn estimate(estimate: &Estimate) -> String {
    let millis = |time: Option<Nanos>| match time {
        Some(time) if time < Nanos::millis(100) => format!("{:.1}", time.as_millis()),
        Some(time) => thousands(time.as_millis().round() as u64),
        None => "timed out".into(),
    };
    if !estimate.is_supported {
        return "withheld".into();
    }
    let (middle, [low, high]) = (millis(estimate.time), estimate.interval.map(millis));
    if low == high { middle } else { format!("{middle} {}", paint(FAINT, format_args!("({low}-{high})"))) }
}
