//! A flight's segments against the initial window.

use super::{
    Caption,
    canvas::{Area, Canvas, Fill},
    figure,
};
use crate::{
    base::units::{Bytes, Segments},
    output::{Markup, left_out},
};

const HEIGHT: f64 = 34.0;
const LIMIT: usize = 200;
const AT_ONCE: Fill = Fill(0);
const WAITING: Fill = Fill(1);

pub(crate) struct SegmentRow<'a> {
    pub(crate) label: String,
    pub(crate) sizes: &'a [Bytes],
    /// Whether the segments past the window wait for it to open.
    pub(crate) waits: bool,
}

pub(crate) fn draw(caption: &Caption, flights: &[SegmentRow], window: Segments) -> Markup {
    let window = window.0 as usize;
    let longest = flights.iter().map(|flight| flight.sizes.len()).max().unwrap_or(0);
    // A window far beyond the flights would squeeze them into a corner.
    let slots = longest.max(window.min(3 * longest.max(4))).clamp(1, LIMIT);
    let full = flights.iter().flat_map(|flight| flight.sizes).max().map_or(1, |size| size.0.max(1));
    let drawn = figure(caption, |canvas| {
        let slot = (canvas.width / slots as f64).min(56.0);
        for flight in flights {
            canvas.label("strong", 0.0, canvas.width / 1.12, &flight.label);
            canvas.y += 6.0;
            empty_slots(canvas, slot, flight.sizes.len()..window.min(slots));
            boxes(canvas, flight, slot, full, window);
            if window <= slots {
                let x = window as f64 * slot - gap(slot) / 2.0;
                canvas.line("mark", &[(x, canvas.y - 4.0), (x, canvas.y + HEIGHT + 4.0)]);
            }
            canvas.y += HEIGHT + 26.0;
        }
        legend(canvas, flights.iter().any(|flight| flight.waits), window);
    });
    [drawn, left_out(LIMIT, longest, "segment", "the first")].into_iter().collect()
}

fn gap(slot: f64) -> f64 {
    (slot / 5.0).min(6.0)
}

fn empty_slots(canvas: &mut Canvas, slot: f64, unused: std::ops::Range<usize>) {
    for index in unused {
        let area = Area { x: index as f64 * slot, y: canvas.y, width: slot - gap(slot), height: HEIGHT };
        canvas.add(area.rect().class("rule").attr("fill", "none").empty());
    }
}

fn boxes(canvas: &mut Canvas, flight: &SegmentRow, slot: f64, full: u64, window: usize) {
    for (index, size) in flight.sizes.iter().take(LIMIT).enumerate() {
        let (x, width) = (index as f64 * slot, slot - gap(slot));
        let height = (HEIGHT * size.0 as f64 / full as f64).max(1.5);
        let fill = if flight.waits && index >= window { WAITING } else { AT_ONCE };
        let area = Area { x, y: canvas.y + HEIGHT - height, width, height };
        canvas.block(fill, area, &format!("segment {}: {size}", index + 1));
        if slot >= 34.0 {
            canvas.text("small soft middle", (x + width / 2.0, canvas.y + HEIGHT + 10.0), &size.0.to_string());
        }
    }
}

fn legend(canvas: &mut Canvas, any_waits: bool, window: usize) {
    let limit = format!("window of {window}");
    let names = [limit.as_str(), "segment", "waits for an ACK"];
    canvas.legend(&names[..2 + usize::from(any_waits)], |canvas, index, (x, y)| match index {
        0 => canvas.line("mark", &[(x + 20.0, y - 7.0), (x + 20.0, y + 7.0)]),
        _ => {
            canvas.block([AT_ONCE, WAITING][index - 1], Area { x, y: y - 6.0, width: 24.0, height: 12.0 }, names[index])
        }
    });
}
