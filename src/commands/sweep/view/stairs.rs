//! Time against the size of the flight.

use std::collections::BTreeMap;

use super::{list, maps};
use crate::{
    base::{
        text::{or_dash, thousands},
        units::Chance,
    },
    output::{
        Block, Medium, Table, cells,
        figure::{Caption, stairs},
        or_never,
    },
    scenario::Key,
    tasks::sweep::report::{Cell, Staircase, Sweep},
};

pub(super) fn blocks(sweep: &Sweep, medium: Medium) -> Vec<Block> {
    let figure = |(index, staircase): (usize, &Staircase)| {
        let title = format!("Time against the size of the server's flight {}", staircase.label);
        let caption = Caption {
            id: &format!("stairs-{index}"),
            title: title.trim_end(),
            note: "Without loss. Each rise is one more round trip.",
        };
        let corners = staircase.stairs.iter().flat_map(|it| it.server_flight_bytes.into_iter().zip(it.handshake_ms));
        let corners: Vec<_> = corners.filter_map(|(bytes, time)| Some((bytes, time?))).collect();
        let marks: Vec<_> =
            staircase.marks.iter().map(|it| (&*it.name, it.server_flight_bytes, it.handshake_ms)).collect();
        [medium.figure(|| stairs::draw(&caption, &[("", corners.clone())], &marks)), table(staircase, medium).block()]
    };
    sweep.staircases.iter().enumerate().flat_map(figure).chain(under_loss(sweep, medium)).collect()
}

/// For each of the first few lossy combinations of the other flags: the percentiles of its cells against their size.
fn under_loss(sweep: &Sweep, medium: Medium) -> Vec<Block> {
    const MAX_FIGURES: usize = 6;
    const MAX_ROWS: usize = 20;
    let mut others = sweep.varied_axes();
    let Some(pad) = others.iter().position(|&axis| sweep.axes[axis].key == Some(Key::Pad)) else { return Vec::new() };
    others.remove(pad);
    let mut series: BTreeMap<Vec<usize>, Vec<&Cell>> = BTreeMap::new();
    for cell in sweep.cells.iter().filter(|cell| cell.loss_percent != Chance::ZERO) {
        series.entry(others.iter().map(|&axis| cell.position[axis]).collect()).or_default().push(cell);
    }
    let blocks = |(index, mut cells): (usize, Vec<&Cell>)| {
        cells.sort_by_key(|cell| cell.server_flight_bytes);
        let (place, shown) = (maps::place(sweep, &others, cells[0]), sweep.shown());
        let place = if place.is_empty() { format!("loss {}", cells[0].loss_percent) } else { place };
        let names: Vec<String> = sweep.percentiles.iter().map(ToString::to_string).collect();
        let point = |cell: &Cell, at: usize| {
            Some((cell.server_flight_bytes, shown(cell).estimates.get(at).filter(|it| it.is_supported)?.time?))
        };
        let curve = |at: usize| (names[at].as_str(), cells.iter().filter_map(|cell| point(cell, at)).collect());
        let curves: Vec<_> = (0..names.len()).map(curve).collect();
        let title = format!("Percentiles against the size of the server's flight, {place}");
        let caption = Caption { id: &format!("lossy-stairs-{index}"), title: &title, note: "" };
        let mut table = list::with_percentiles(Table::titled(format!("Server flight, {place}")), &cells[0].latency);
        for cell in maps::evenly(cells.len(), MAX_ROWS).into_iter().map(|at| cells[at]) {
            table.row([cells![cell.server_flight_bytes], list::percentiles(&cell.latency, shown(cell))].concat());
        }
        [medium.figure(|| stairs::draw(&caption, &curves, &[])), table.block()]
    };
    series.into_values().take(MAX_FIGURES).enumerate().flat_map(blocks).collect()
}

fn table(staircase: &Staircase, medium: Medium) -> Table {
    const WIDEST_BAR: u32 = 30;
    let title = format!("Server flight {}", staircase.label);
    let mut table = Table::titled(title.trim_end()).figures(["round trips", "time"]).words(["", "algorithms"]);
    for stair in &staircase.stairs {
        let ([least, most], [first, last]) = (stair.server_flight_bytes, stair.handshake_ms.map(or_never));
        let marks = staircase.marks.iter().filter(|mark| Some(mark.round_trips) == stair.round_trips);
        let marks: Vec<&str> = marks.map(|mark| mark.name.as_str()).collect();
        let bar =
            stair.round_trips.filter(|_| medium == Medium::Terminal).map_or(0, |trips| (3 * trips).min(WIDEST_BAR));
        table.row(cells![
            format!("{} to {most}", thousands(least.0)),
            or_dash(stair.round_trips),
            if first == last { first } else { format!("{first} to {last}") },
            "#".repeat(bar as usize),
            marks.join(", "),
        ]);
    }
    table
}
