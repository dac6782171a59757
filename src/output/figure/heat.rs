//! A heat map with a number in every cell.

use std::ops::Range;

use super::{
    Caption,
    canvas::{Area, Canvas, LINE, text_width, wrapped},
    figure,
};
use crate::output::markup::{Markup, tag};

const ROW: f64 = 26.0;
/// The number of shades. Text on the last two is inverted.
pub(crate) const SHADES: usize = 5;

pub(crate) struct Map {
    pub(crate) column_axis: String,
    pub(crate) columns: Vec<String>,
    pub(crate) row_axis: String,
    /// Each row's label, and a tile for each column.
    pub(crate) rows: Vec<(String, Vec<Tile>)>,
}

#[derive(Default)]
pub(crate) struct Tile {
    pub(crate) text: String,
    pub(crate) tip: String,
    /// `None` for a cell with no result.
    pub(crate) shade: Option<usize>,
    /// A line runs between neighbours that differ in this.
    pub(crate) round_trips: Option<u32>,
}

/// Columns that do not fit go on below.
pub(crate) fn draw(caption: &Caption, map: &Map) -> Markup {
    let widest = |texts: &mut dyn Iterator<Item = &String>| texts.map(|text| text_width(text)).fold(0.0, f64::max);
    let tiles = map.rows.iter().flat_map(|(_, tiles)| tiles).map(|tile| &tile.text);
    let least = widest(&mut tiles.chain(&map.columns)).max(14.0) + 6.0;
    let labels = widest(&mut map.rows.iter().map(|(label, _)| label).chain([&map.row_axis]));
    figure(caption, |canvas| {
        // A label may take two lines.
        let gutter = labels.min((labels * 0.6).clamp(canvas.width * 0.36, canvas.width * 0.7)) + 10.0;
        let (room, count) = (canvas.width - gutter, map.columns.len().max(1));
        let across = count.div_ceil(count.div_ceil(((room / least) as usize).max(1)));
        let width = (room / across as f64).min(least.max(96.0));
        for first in (0..count).step_by(across) {
            let block = Band { map, columns: first..count.min(first + across), gutter, width };
            block.headings(canvas);
            block.tiles(canvas);
            block.borders(canvas, "halo");
            block.borders(canvas, "mark");
            canvas.y += ROW * map.rows.len() as f64 + 12.0;
        }
        canvas.legend(&["round trips change"], |canvas, _, (x, y)| canvas.line("mark", &[(x, y), (x + 24.0, y)]));
    })
}

/// The columns that share one line of the figure.
struct Band<'a> {
    map: &'a Map,
    columns: Range<usize>,
    gutter: f64,
    width: f64,
}

impl Band<'_> {
    fn headings(&self, canvas: &mut Canvas) {
        canvas.text("small soft", (self.gutter, canvas.y + LINE / 2.0), &self.map.column_axis);
        canvas.y += 2.0 * LINE;
        let above = canvas.y - LINE / 2.0;
        centred(canvas, "small soft end", (self.gutter - 8.0, above), self.gutter - 8.0, &self.map.row_axis);
        for (column, label) in self.map.columns.iter().enumerate().filter(|(column, _)| self.columns.contains(column)) {
            let area = self.area(canvas, 0, column);
            centred(canvas, "small middle", (area.x + area.width / 2.0, above), self.width, label);
        }
        for (row, (label, _)) in self.map.rows.iter().enumerate() {
            let middle = canvas.y + (row as f64 + 0.5) * ROW;
            centred(canvas, "small end", (self.gutter - 8.0, middle), self.gutter - 8.0, label);
        }
    }

    fn tiles(&self, canvas: &mut Canvas) {
        for (row, column, tile) in self.cells() {
            let area = self.area(canvas, row, column);
            let inner = Area { x: area.x + 0.5, y: area.y + 0.5, width: area.width - 1.0, height: ROW - 1.0 };
            let fill = tile.shade.map_or("paper rule".into(), |shade| format!("h{shade}"));
            canvas.add(inner.rect().class(fill).with([tag("title").text(&tile.tip)]));
            let class = if tile.shade >= Some(SHADES - 2) { "small middle inverse" } else { "small middle" };
            canvas.text(class, (area.x + area.width / 2.0, area.y + ROW / 2.0), &tile.text);
        }
    }

    fn borders(&self, canvas: &mut Canvas, class: &str) {
        for (row, column, tile) in self.cells() {
            let Area { x, y, width, height } = self.area(canvas, row, column);
            let differs = |row: Option<usize>, column: Option<usize>| {
                row.zip(column)
                    .is_some_and(|(row, column)| self.map.rows[row].1[column].round_trips != tile.round_trips)
            };
            if differs(Some(row), column.checked_sub(1)) {
                canvas.line(class, &[(x, y), (x, y + height)]);
            }
            if differs(row.checked_sub(1), Some(column)) {
                canvas.line(class, &[(x, y), (x + width, y)]);
            }
        }
    }

    fn cells(&self) -> impl Iterator<Item = (usize, usize, &Tile)> {
        let rows = self.map.rows.iter().enumerate();
        rows.flat_map(|(row, (_, tiles))| {
            self.columns.clone().filter_map(move |column| Some((row, column, tiles.get(column)?)))
        })
    }

    fn area(&self, canvas: &Canvas, row: usize, column: usize) -> Area {
        let x = self.gutter + (column - self.columns.start) as f64 * self.width;
        Area { x, y: canvas.y + row as f64 * ROW, width: self.width, height: ROW }
    }
}

/// `text` on as many close lines as it needs, around `y`.
fn centred(canvas: &mut Canvas, class: &str, (x, y): (f64, f64), room: f64, text: &str) {
    let lines = wrapped(text, room);
    for (index, line) in lines.iter().enumerate() {
        canvas.text(class, (x, y + (index as f64 - (lines.len() - 1) as f64 / 2.0) * ROW * 0.45), line);
    }
}
