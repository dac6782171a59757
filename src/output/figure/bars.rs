//! Stacked bars on one scale.

use super::{
    Caption,
    canvas::{Area, Canvas, Fill, LINE, text_width},
    figure,
};
use crate::output::markup::Markup;

const HEIGHT: f64 = 22.0;

pub(crate) struct Bar {
    pub(crate) label: String,
    /// The total, in words.
    pub(crate) summary: String,
    /// In the order of the figure's names.
    pub(crate) parts: Vec<u64>,
}

/// `names` are the parts', and `show` gives an amount its unit. Bars of one part need only their summaries.
pub(crate) fn draw(caption: &Caption, names: &[&str], bars: &[Bar], show: fn(u64) -> String) -> Markup {
    if bars.is_empty() {
        return Markup::NOTHING;
    }
    let longest = bars.iter().map(|bar| bar.parts.iter().sum()).max().unwrap_or(0_u64).max(1);
    let is_used = |index: usize| bars.iter().any(|bar| bar.parts.get(index).is_some_and(|&part| part > 0));
    let legend: Vec<(Fill, &str)> = names
        .iter()
        .enumerate()
        .filter(|&(index, _)| is_used(index))
        .map(|(index, &name)| (Fill(index), name))
        .collect();
    figure(caption, |canvas| {
        for bar in bars {
            heading(canvas, bar);
            stack(canvas, bar, names, canvas.width / longest as f64, show);
        }
        if names.len() > 1 {
            canvas.fill_legend(&legend);
        }
    })
}

fn heading(canvas: &mut Canvas, bar: &Bar) {
    let (middle, room) = (canvas.y + LINE / 2.0, canvas.width - text_width(&bar.summary) - 12.0);

    canvas.text("end", (canvas.width, middle), &bar.summary);
    canvas.label("strong", 0.0, room / 1.12, &bar.label);
    canvas.y += 2.0;
}

/// The bar, with each amount under its part where there is room.
fn stack(canvas: &mut Canvas, bar: &Bar, names: &[&str], scale: f64, show: fn(u64) -> String) {
    let (mut x, mut is_labelled) = (0.0, false);
    for (index, (&amount, name)) in bar.parts.iter().zip(names).enumerate().filter(|(_, (amount, _))| **amount > 0) {
        let (width, shown) = (amount as f64 * scale, show(amount));
        let named = format!("{name} {shown}");
        let area = Area { x, y: canvas.y, width: (width - 1.0).max(0.6), height: HEIGHT };
        canvas.block(Fill(index), area, &named);
        if let Some(label) = [&named, &shown].into_iter().find(|label| names.len() > 1 && text_width(label) < width) {
            canvas.text("small soft", (x, canvas.y + HEIGHT + 9.0), label);
            is_labelled = true;
        }
        x += width;
    }
    canvas.y += HEIGHT + if is_labelled { 24.0 } else { 12.0 };
}
