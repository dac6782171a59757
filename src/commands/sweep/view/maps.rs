//! A sweep's cells as heat maps: one flag across, one down, and a map for each combination of the others.

use std::collections::BTreeMap;

use super::headline;
use crate::{
    base::{
        text::{or_dash, thousands},
        units::Nanos,
    },
    model::trials::Spread,
    output::{
        Markup,
        figure::{
            Caption,
            heat::{self, Map, SHADES, Tile},
        },
        left_out, or_never,
    },
    scenario::Key,
    tasks::sweep::report::{Cell, Sweep},
};

const MAP_LIMIT: usize = 8;
const COLUMN_LIMIT: usize = 40;
const ROW_LIMIT: usize = 20;

/// Which axes go where, and what the tiles show.
struct MapLayout<'a> {
    sweep: &'a Sweep,
    across: usize,
    down: Option<usize>,
    others: Vec<usize>,
    /// The percentile that stands for a cell.
    headline: usize,
    /// Otherwise the round trips tell the times, and the tiles show those.
    shows_time: bool,
    shown: fn(&Cell) -> &Spread,
}

pub(super) fn draw(sweep: &Sweep) -> Markup {
    let Some(layout) = MapLayout::of(sweep) else { return Markup::NOTHING };
    let mut groups: BTreeMap<Vec<usize>, Vec<&Cell>> = BTreeMap::new();
    for cell in &sweep.cells {
        groups.entry(layout.others.iter().map(|&axis| cell.position[axis]).collect()).or_default().push(cell);
    }
    let groups: Vec<Vec<&Cell>> = groups.into_values().collect();
    let thinned = |axis: usize, limit| {
        let axis = &sweep.axes[axis];
        left_out(limit, axis.values.len(), &format!("{} value", axis.name), "evenly spaced")
    };
    let cuts = [left_out(MAP_LIMIT, groups.len(), "map", "evenly spaced"), thinned(layout.across, COLUMN_LIMIT)];
    let drawn = evenly(groups.len(), MAP_LIMIT).into_iter().map(|index| layout.draw(&groups[index], index + 1));
    cuts.into_iter().chain(layout.down.map(|axis| thinned(axis, ROW_LIMIT))).chain(drawn).collect()
}

/// At most `limit` indexes below `count`, the first and the last among them.
pub(super) fn evenly(count: usize, limit: usize) -> Vec<usize> {
    if count <= limit {
        (0..count).collect()
    } else {
        (0..limit).map(|step| step * (count - 1) / (limit - 1)).collect()
    }
}

/// A cell's values on `axes`, such as `mtu 1500, loss 1%`.
pub(super) fn place(sweep: &Sweep, axes: &[usize], cell: &Cell) -> String {
    let value = |&axis: &usize| format!("{} {}", sweep.axes[axis].name, sweep.axes[axis].values[cell.position[axis]]);
    axes.iter().map(value).collect::<Vec<_>>().join(", ")
}

impl<'a> MapLayout<'a> {
    /// `None` if nothing varies.
    fn of(sweep: &'a Sweep) -> Option<Self> {
        let mut others = sweep.varied_axes();
        let mut take = |preferred: Key| {
            let rank = |&(_, &axis): &(usize, &usize)| {
                (sweep.axes[axis].key == Some(preferred), sweep.axes[axis].values.len())
            };
            let (index, _) = others.iter().enumerate().max_by_key(rank)?;
            Some(others.remove(index))
        };
        let (across, down, headline) = (take(Key::Initcwnd)?, take(Key::Mtu), headline(sweep));
        let (shown, shows_time) = (sweep.shown(), !sweep.has_only_whole_trips(headline));
        Some(Self { sweep, across, down, others, headline, shown, shows_time })
    }

    fn draw(&self, cells: &[&Cell], number: usize) -> Markup {
        let (across, down) = (&self.sweep.axes[self.across], self.down.map(|axis| &self.sweep.axes[axis]));
        let position = |cell: &Cell| (self.down.map_or(0, |axis| cell.position[axis]), cell.position[self.across]);
        let placed: BTreeMap<(usize, usize), &Cell> = cells.iter().map(|&cell| (position(cell), cell)).collect();
        // Maps that stand side by side share one scale.
        let times = || self.sweep.cells.iter().filter_map(|cell| self.time(cell));
        let extremes = [times().min(), times().max()].map(Option::unwrap_or_default);
        let columns = evenly(across.values.len(), COLUMN_LIMIT);
        let row = |row: usize| {
            let tile =
                |&column: &usize| placed.get(&(row, column)).map(|cell| self.tile(cell, extremes)).unwrap_or_default();
            (down.map_or(String::new(), |axis| axis.values[row].clone()), columns.iter().map(tile).collect())
        };
        let map = Map {
            column_axis: across.name.into(),
            columns: columns.iter().map(|&column| across.values[column].clone()).collect(),
            row_axis: down.map_or("", |axis| axis.name).into(),
            rows: evenly(down.map_or(1, |axis| axis.values.len()), ROW_LIMIT).into_iter().map(row).collect(),
        };
        let note = format!("The shade follows the time, from {} to {}.", extremes[0], extremes[1]);
        heat::draw(&Caption { id: &format!("grid-{number}"), title: &self.title(cells[0]), note: &note }, &map)
    }

    fn title(&self, cell: &Cell) -> String {
        let quantity = match (self.shows_time, self.sweep.has_loss()) {
            (false, _) => "Round trips".into(),
            (true, false) => "Time in ms".into(),
            (true, true) => format!("Time in ms, {}", self.sweep.percentiles[self.headline]),
        };
        if self.others.is_empty() { quantity } else { format!("{quantity}: {}", place(self.sweep, &self.others, cell)) }
    }

    fn time(&self, cell: &Cell) -> Option<Nanos> {
        (self.shown)(cell).estimates[self.headline].time
    }

    fn tile(&self, cell: &Cell, extremes: [Nanos; 2]) -> Tile {
        let taken = self.time(cell);
        let millis = taken.map(|taken| match taken.as_millis() {
            millis @ ..10.0 => format!("{millis:.1}"),
            millis => thousands(millis.round() as u64),
        });
        let axes: Vec<usize> = self.down.into_iter().chain([self.across]).collect();
        Tile {
            text: if self.shows_time { or_dash(millis) } else { or_dash(cell.round_trips) },
            tip: format!("{}: {}", place(self.sweep, &axes, cell), or_never(taken)),
            shade: taken.map(|taken| shade(taken, extremes)),
            round_trips: cell.round_trips,
        }
    }
}

/// On a logarithmic scale that spans at least a doubling, so that small differences look small.
fn shade(time: Nanos, [least, most]: [Nanos; 2]) -> usize {
    let doublings = |time: Nanos| (time.0.max(1) as f64 / least.0.max(1) as f64).log2();
    ((SHADES - 1) as f64 * doublings(time) / doublings(most).max(1.0)).round() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_both_ends() {
        assert_eq!(evenly(3, 5), [0, 1, 2]);
        assert_eq!(evenly(101, 5), [0, 25, 50, 75, 100]);
    }
}
