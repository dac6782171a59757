//! Cells laid out with one flag across and all others down.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    base::{
        text::{counted, thousands},
        units::Nanos,
    },
    output::{Block, Table, Text, Tone},
    scenario::Key,
    tasks::sweep::report::{Cell, Sweep},
};

/// The flags that go across, by preference.
const ACROSS: [Key; 6] = [Key::Initcwnd, Key::Mtu, Key::Loss, Key::Rtt, Key::Rate, Key::ClientHello];
pub(super) const MAX_ROWS: usize = 120;
/// More columns than this are merged where they agree, or drawn as bare shades.
const WIDE_COLUMNS: usize = 20;
const NUMBERED_COLUMNS: usize = 10;
const SHADED_COLUMNS: usize = 64;

/// From the shortest time to the longest. The glyphs carry the meaning where there is no colour.
const SHADES: [(&str, Tone); 5] =
    [("·", Tone::Good), ("░", Tone::Fair), ("▒", Tone::Warning), ("▓", Tone::Poor), ("█", Tone::Bad)];

pub(super) struct GridLayout<'a> {
    sweep: &'a Sweep,
    across: usize,
    down: Vec<usize>,
}

type GridRow<'a> = Vec<&'a Cell>;

impl<'a> GridLayout<'a> {
    /// `None` if no quantity varies.
    pub(super) fn of(sweep: &'a Sweep) -> Option<Self> {
        let mut down = sweep.varied_axes();
        let place = ACROSS.iter().find_map(|&key| down.iter().position(|&axis| sweep.axes[axis].key == Some(key)))?;
        Some(Self { sweep, across: down.remove(place), down })
    }

    /// Round trips, with a bar wherever they change.
    pub(super) fn round_trips(&self) -> Option<Block> {
        let axis = &self.sweep.axes[self.across];
        // Round trips are counted without loss and on an unlimited link.
        let is_idle =
            |axis: usize| matches!(self.sweep.axes[axis].key, Some(Key::Loss | Key::Burst | Key::Rate | Key::Queue));
        if is_idle(self.across) || axis.key == Some(Key::Rtt) {
            return None;
        }
        let down: Vec<usize> = self.down.iter().copied().filter(|&axis| !is_idle(axis)).collect();
        let rows = self.rows(&down);
        let columns = self.merged_columns(&rows);

        let title = |run: &Range<usize>| match run.len() {
            1 => axis.values[run.start].clone(),
            _ => format!("{}..{}", axis.values[run.start], axis.values[run.end - 1]),
        };
        let mut table = Table::default().words(self.names(&down)).figures(columns.iter().map(title)).words([""]);
        for row in rows.iter().take(MAX_ROWS) {
            let entries = columns.iter().map(|run| trips_entry(row, run.start));
            table.row(self.labels(&down, row).chain(entries).chain([self.threshold(row).into()]));
        }
        more_rows(&mut table, rows.len(), MAX_ROWS);
        Some(Block::section(format!("Round trips, by {}", axis.name), [table.block()]))
    }

    /// Times, unless the round trips tell them all.
    pub(super) fn heat_map(&self) -> Option<Block> {
        let (sweep, headline) = (self.sweep, super::headline(self.sweep));
        let shown = sweep.shown();
        let time = |cell: &Cell| shown(cell).estimates[headline].time;
        if self.round_trips().is_some() && sweep.has_only_whole_trips(headline) {
            return None;
        }
        let scale = Scale(sweep.cells.iter().filter_map(time).min()?, sweep.cells.iter().filter_map(time).max()?);
        let (axis, rows) = (&sweep.axes[self.across], self.rows(&self.down));
        let count = axis.values.len();
        let step = count.div_ceil(SHADED_COLUMNS);
        let titles = match count {
            ..=NUMBERED_COLUMNS => axis.values.clone(),
            _ if step == 1 => vec![format!("{} to {}", axis.values[0], axis.values[count - 1])],
            _ => vec![format!("{} to {}, one in {step}", axis.values[0], axis.values[count - 1])],
        };
        let mut table = Table::default().words(self.names(&self.down)).figures(titles);
        for row in rows.iter().take(MAX_ROWS) {
            let entries: Vec<Text> = match count {
                ..=NUMBERED_COLUMNS => row.iter().map(|cell| scale.numbered(time(cell))).collect(),
                _ => vec![row.iter().step_by(step).map(|cell| scale.shade(time(cell))).collect()],
            };
            table.row(self.labels(&self.down, row).chain(entries));
        }
        let what = if sweep.has_loss() { sweep.percentiles[headline].to_string() } else { "Time".into() };
        more_rows(&mut table, rows.len(), MAX_ROWS);
        table.note(scale.legend());
        Some(Block::section(format!("{what} in ms, by {}", axis.name), [table.block()]))
    }

    /// One row for each combination of `down`, from the first value of any other axis.
    fn rows(&self, down: &[usize]) -> Vec<GridRow<'a>> {
        let is_shown = |cell: &&Cell| self.down.iter().all(|axis| down.contains(axis) || cell.position[*axis] == 0);
        let mut rows: BTreeMap<Vec<usize>, GridRow> = BTreeMap::new();
        for cell in self.sweep.cells.iter().filter(is_shown) {
            rows.entry(down.iter().map(|&axis| cell.position[axis]).collect()).or_default().push(cell);
        }
        rows.into_values().collect()
    }

    fn merged_columns(&self, rows: &[GridRow]) -> Vec<Range<usize>> {
        let count = self.sweep.axes[self.across].values.len();
        let mut runs: Vec<Range<usize>> = Vec::new();
        for column in 0..count {
            let repeats = || rows.iter().all(|row| row[column].round_trips == row[column - 1].round_trips);
            match runs.last_mut() {
                Some(run) if count > WIDE_COLUMNS && repeats() => run.end += 1,
                _ => runs.push(column..column + 1),
            }
        }
        runs
    }

    /// From which value on the initial window costs no round trip.
    fn threshold(&self, row: &GridRow) -> String {
        let axis = &self.sweep.axes[self.across];
        let size = |cell: &&&Cell| (cell.initcwnd, cell.mtu);
        let largest_miss = row.iter().filter(|cell| !cell.fits_window).max_by_key(size);
        let first_fit =
            row.iter().filter(|cell| largest_miss.is_none_or(|miss| size(cell) > size(&miss))).min_by_key(size);
        match (axis.key, largest_miss, first_fit) {
            _ if row.iter().all(|cell| cell.round_trips.is_none()) => "never completes".into(),
            (Some(Key::Initcwnd | Key::Mtu), None, _) => "fits throughout".into(),
            (Some(Key::Initcwnd | Key::Mtu), _, None) => "does not fit in this range".into(),
            (Some(Key::Initcwnd | Key::Mtu), _, Some(cell)) => {
                format!("fits from {} {}", axis.name, axis.values[cell.position[self.across]])
            }
            _ => String::new(),
        }
    }

    fn names(&self, down: &[usize]) -> impl Iterator<Item = Text> {
        down.iter().map(|&axis| self.sweep.axes[axis].name.into())
    }

    fn labels(&self, down: &[usize], row: &GridRow) -> impl Iterator<Item = Text> {
        down.iter().map(|&axis| (&self.sweep.axes[axis].values[row[0].position[axis]]).into())
    }
}

fn trips_entry(row: &GridRow, column: usize) -> Text {
    let cell = row[column];
    let bar = if column > 0 && row[column - 1].round_trips != cell.round_trips { "|" } else { "" };
    let tone = if cell.fits_window { Tone::Good } else { Tone::Warning };
    Text::from(bar).then(cell.round_trips.map_or_else(|| Tone::Bad.on("x"), |trips| tone.on(trips)))
}

pub(super) fn more_rows(table: &mut Table, rows: usize, shown: usize) {
    if rows > shown {
        table.note(format!("and {}: --csv and --json have them all", counted((rows - shown) as u64, "more row")));
    }
}

/// Shades of equal width in the logarithm of the time.
struct Scale(Nanos, Nanos);

impl Scale {
    fn shade(&self, time: Option<Nanos>) -> Text {
        let Some(time) = time else { return Tone::Bad.on("x") };
        let level = (1..SHADES.len()).filter(|&level| time > self.floor(level)).count();
        SHADES[level].1.on(SHADES[level].0)
    }

    fn floor(&self, level: usize) -> Nanos {
        let ratio = self.1.0 as f64 / self.0.0.max(1) as f64;
        Nanos((self.0.0 as f64 * ratio.powf(level as f64 / SHADES.len() as f64)) as u64)
    }

    fn numbered(&self, time: Option<Nanos>) -> Text {
        let number = time.map(|time| match time.as_millis() {
            millis @ ..10.0 => format!("{millis:.2}"),
            millis => thousands(millis.round() as u64),
        });
        Text::from(number.unwrap_or_default() + " ").then(self.shade(time))
    }

    fn legend(&self) -> Text {
        let shades: Text = SHADES.iter().map(|(glyph, tone)| tone.on(glyph)).collect();
        Text::from(format!("{} ", self.0)).then(shades).then(format!(" {}, on a log scale; x: no figure", self.1))
    }
}
