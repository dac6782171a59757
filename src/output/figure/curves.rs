//! Latency distributions: time against percentile, on a scale that opens up the tail.

use super::{
    Caption,
    canvas::{Canvas, LINE, Point, path},
    figure,
};
use crate::{
    base::{text::thousands, units::Nanos},
    output::markup::Markup,
};

/// A pattern for each curve, so that colour is not all that tells them apart.
const DASHES: [&str; 6] = ["none", "7 3", "2 3", "10 3 2 3", "4 4", "14 4"];
/// The most curves that one figure can tell apart.
pub(crate) const LIMIT: usize = DASHES.len();
const GUTTER: f64 = 52.0;
const HEIGHT: f64 = 230.0;
const TICKS: [f64; 7] = [0.0, 50.0, 90.0, 99.0, 99.9, 99.99, 99.999];

pub(crate) struct Curve {
    pub(crate) label: String,
    /// Rising percentiles below 100, each with its time.
    pub(crate) points: Vec<(f64, Nanos)>,
}

/// The plot's place on the canvas, and the values at its far ends.
struct Plot {
    top: f64,
    width: f64,
    nines: f64,
    millis: f64,
}

pub(crate) fn draw(caption: &Caption, curves: &[Curve]) -> Markup {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let slowest = points().map(|(_, time)| time.as_millis()).fold(0.001, f64::max);
    let step = round_step(slowest / 7.0);
    let nines = points().map(|&(percentile, _)| nines(percentile)).fold(1.0, f64::max);
    figure(caption, |canvas| {
        canvas.text("small soft end", (GUTTER - 8.0, canvas.y + LINE / 2.0), "ms");
        let width = canvas.width - GUTTER - 18.0;
        let frame = Plot { top: canvas.y + LINE + 8.0, width, nines, millis: (slowest / step).ceil() * step };
        frame.grid(canvas, step);
        for (index, curve) in curves.iter().enumerate() {
            let points: Vec<Point> =
                curve.points.iter().map(|&(share, time)| frame.place(share, time.as_millis())).collect();
            stroke(canvas, index, &points);
        }
        canvas.y = frame.top + HEIGHT + 2.5 * LINE;
        let names: Vec<&str> = curves.iter().map(|curve| curve.label.as_str()).collect();
        canvas.legend(&names, |canvas, index, (x, y)| stroke(canvas, index, &[(x, y), (x + 24.0, y)]));
    })
}

pub(super) fn stroke(canvas: &mut Canvas, index: usize, points: &[Point]) {
    canvas.add(
        path(&format!("curve s{}", index % LIMIT), points).attr("stroke-dasharray", DASHES[index % LIMIT]).empty(),
    );
}

/// 1 for the 90th percentile, 2 for the 99th.
fn nines(percentile: f64) -> f64 {
    -(1.0 - percentile / 100.0).max(1e-9).log10()
}

/// The least of 1, 2 or 5 times a power of ten that reaches `least`.
pub(super) fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

impl Plot {
    fn place(&self, percentile: f64, millis: f64) -> Point {
        (GUTTER + self.width * nines(percentile) / self.nines, self.top + HEIGHT * (1.0 - millis / self.millis))
    }

    fn grid(&self, canvas: &mut Canvas, step: f64) {
        for index in 0..=(self.millis / step).round() as u32 {
            let millis = f64::from(index) * step;
            let (x, y) = self.place(0.0, millis);
            canvas.line(if index == 0 { "axis" } else { "rule" }, &[(x, y), (x + self.width, y)]);
            let label = if step >= 1.0 { thousands(millis as u64) } else { ((millis * 1e4).round() / 1e4).to_string() };
            canvas.text("small soft end", (x - 8.0, y), &label);
        }
        for percentile in TICKS.into_iter().filter(|&tick| nines(tick) <= self.nines + 1e-6) {
            let (x, y) = self.place(percentile, 0.0);
            canvas.line("rule", &[(x, self.top), (x, y + 4.0)]);
            canvas.text("small soft middle", (x, y + 12.0), &percentile.to_string());
        }
        canvas.text("small soft middle", (GUTTER + self.width / 2.0, self.top + HEIGHT + 28.0), "percentile");
    }
}
