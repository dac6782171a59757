//! One record for each cell. An unknown figure is an empty field.

use std::io;

use crate::{
    base::text::spreadsheet_cell,
    output::csv::{self, known, millis},
    scenario::Key,
    tasks::sweep::report::{Cell, Sweep},
};

/// The axes that have a column of their own, whether or not they were given.
const NAMED_AXES: [Key; 10] = [
    Key::To,
    Key::Kex,
    Key::Compress,
    Key::Stack,
    Key::Transport,
    Key::Mtu,
    Key::Initcwnd,
    Key::Rtt,
    Key::Rate,
    Key::Loss,
];

pub(crate) fn write_csv(sweep: &Sweep, out: &mut dyn io::Write) -> io::Result<()> {
    let header = sweep.cells.first().map(|cell| fields(sweep, cell).into_iter().map(|(name, _)| name).collect());
    let rows = sweep.cells.iter().map(|cell| fields(sweep, cell).into_iter().map(|(_, value)| value).collect());
    csv::write(header.into_iter().chain(rows), out)
}

fn fields(sweep: &Sweep, cell: &Cell) -> Vec<(String, String)> {
    let mut fields = Vec::new();
    let mut add = |name: &str, value: String| fields.push((name.replace('-', "_"), value));
    add("chain", spreadsheet_cell(&cell.chain));
    add("to", known(cell.to.as_ref()));
    add("kex", cell.kex.clone());
    add("compress", cell.compress.into());
    add("stack", cell.stack.to_string());
    add("transport", cell.transport.to_string());
    add("mtu", cell.mtu.0.to_string());
    add("initcwnd", cell.initcwnd.to_string());
    add("rtt_ms", millis(Some(cell.rtt_ms)));
    add("rate_bps", known(cell.rate_bps.map(|rate| rate.0)));
    add("loss_percent", cell.loss_percent.as_percent().to_string());
    for (axis, &index) in
        sweep.axes.iter().zip(&cell.position).filter(|(axis, _)| axis.key.is_some_and(|key| !NAMED_AXES.contains(&key)))
    {
        add(axis.name, spreadsheet_cell(&axis.values[index]));
    }
    add("server_flight_bytes", cell.server_flight_bytes.0.to_string());
    add("server_segments", cell.server_segments.to_string());
    add("round_trips", known(cell.round_trips));
    let latency = &cell.latency;
    add("trials", latency.trials.to_string());
    add("failed", latency.failed.to_string());
    add("trials_with_timeouts", latency.with_timeouts.to_string());
    add("mean_ip_bytes", latency.mean_ip_bytes.0.to_string());
    add("handshake_mean_ms", millis(latency.handshake.mean));
    for (index, estimate) in latency.handshake.estimates.iter().enumerate() {
        let percentile = estimate.percentile;
        add(&format!("handshake_{percentile}_ms"), millis(estimate.time));
        add(&format!("handshake_{percentile}_low_ms"), millis(estimate.interval[0]));
        add(&format!("handshake_{percentile}_high_ms"), millis(estimate.interval[1]));
        add(&format!("complete_{percentile}_ms"), millis(latency.complete.estimates[index].time));
        let response = latency.response.as_ref().and_then(|spread| spread.estimates[index].time);
        add(&format!("response_{percentile}_ms"), millis(response));
    }
    add("connects", known(cell.connects));
    fields
}
