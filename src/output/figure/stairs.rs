//! Time against size, with numbered marks.

use super::{
    Caption,
    canvas::{LINE, Point},
    curves::{round_step, stroke},
    figure,
};
use crate::{
    base::{
        text::thousands,
        units::{Bytes, Nanos},
    },
    output::markup::{Markup, tag},
};

const GUTTER: f64 = 52.0;
const HEIGHT: f64 = 220.0;
/// Numbers closer than this stand one above the other.
const NUMBER_WIDTH: f64 = 14.0;

/// Each curve has a name and its corners. Those and `marks` rise in size. The legend has the marks, or else the curves.
pub(crate) fn draw(
    caption: &Caption,
    curves: &[(&str, Vec<(Bytes, Nanos)>)],
    marks: &[(&str, Bytes, Nanos)],
) -> Markup {
    let corners = || curves.iter().flat_map(|(_, corners)| corners);
    let Some(largest) = corners().map(|corner| corner.0).max() else { return Markup::NOTHING };
    let times = corners().map(|corner| corner.1).chain(marks.iter().map(|mark| mark.2));
    let slowest = times.map(Nanos::as_millis).fold(0.001, f64::max);
    let step = round_step(slowest / 6.0);
    let top_millis = (slowest / step).floor() * step + step;
    figure(caption, |canvas| {
        canvas.text("small soft end", (GUTTER - 8.0, canvas.y + LINE / 2.0), "ms");
        let (top, width) = (canvas.y + LINE + 8.0, canvas.width - GUTTER - 18.0);
        let place = |bytes: f64, millis: f64| {
            (GUTTER + width * bytes / largest.0 as f64, top + HEIGHT * (1.0 - millis / top_millis))
        };
        for millis in (0..=(top_millis / step).round() as u32).map(|index| f64::from(index) * step) {
            let (x, y) = place(0.0, millis);
            canvas.line(if millis == 0.0 { "axis" } else { "rule" }, &[(x, y), (x + width, y)]);
            canvas.text("small soft end", (x - 8.0, y), &((millis * 1e4).round() / 1e4).to_string());
        }
        let stride = round_step(largest.0 as f64 / if canvas.is_narrow() { 4.0 } else { 9.0 });
        for bytes in (0..=(largest.0 as f64 / stride) as u32).map(|index| f64::from(index) * stride) {
            let (x, y) = place(bytes, 0.0);
            canvas.line("axis", &[(x, y), (x, y + 4.0)]);
            canvas.text("small soft middle", (x, y + 12.0), &thousands(bytes as u64));
        }
        canvas.text("small soft middle", (GUTTER + width / 2.0, top + HEIGHT + 28.0), "bytes");
        for (index, (_, corners)) in curves.iter().enumerate() {
            let points: Vec<Point> =
                corners.iter().map(|(bytes, time)| place(bytes.0 as f64, time.as_millis())).collect();
            stroke(canvas, index, &points);
        }

        let (mut last_x, mut lift) = (f64::MIN, 0.0);
        for (number, (_, bytes, time)) in (1..).zip(marks) {
            let (x, y) = place(bytes.0 as f64, time.as_millis());
            lift = if x - last_x < NUMBER_WIDTH { lift + 13.0 } else { 0.0 };
            last_x = x;
            canvas.add(tag("circle").class("f1").at([("cx", x), ("cy", y), ("r", 4.0)]).empty());
            canvas.text("small strong middle", (x, y + 14.0 + lift), &number.to_string());
        }
        canvas.y = top + HEIGHT + 2.5 * LINE;
        if curves.len() > 1 {
            let names: Vec<&str> = curves.iter().map(|curve| curve.0).collect();
            return canvas.legend(&names, |canvas, index, (x, y)| stroke(canvas, index, &[(x, y), (x + 24.0, y)]));
        }
        let names: Vec<&str> = marks.iter().map(|mark| mark.0).collect();
        canvas
            .legend(&names, |canvas, index, (x, y)| canvas.text("strong end", (x + 24.0, y), &(index + 1).to_string()));
    })
}
