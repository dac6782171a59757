//! Figures. Each is drawn twice, for a wide screen and for a phone, so that its text never shrinks.

pub(crate) mod bars;
mod canvas;
pub(crate) mod curves;
pub(crate) mod heat;
pub(crate) mod ladder;
pub(crate) mod segments;
pub(crate) mod stairs;
pub(crate) mod timeline;

use base64::{Engine, prelude::BASE64_STANDARD};
use canvas::Canvas;

use super::markup::{Markup, tag};

const WIDE: f64 = 800.0;
const NARROW: f64 = 350.0;

/// What a figure is called, and how to read it.
pub(crate) struct Caption<'a> {
    /// Unique in the page. It names the saved file too.
    pub(crate) id: &'a str,
    pub(crate) title: &'a str,
    pub(crate) note: &'a str,
}

fn figure(caption: &Caption, draw: impl Fn(&mut Canvas)) -> Markup {
    let svg = |id: String, width| {
        let mut canvas = Canvas::new(id, width);
        canvas.paragraph("title", caption.title);
        canvas.y += 10.0;
        draw(&mut canvas);
        canvas.finish(caption.title)
    };
    let (wide, narrow) = (svg(caption.id.into(), WIDE), svg(format!("{}-narrow", caption.id), NARROW));
    let save = tag("a")
        .attr("download", format_args!("{}.svg", caption.id))
        .attr("href", format_args!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(wide.as_str())))
        .text("Save as SVG");
    // On lines of its own, a figure can be cut out of the page by a script.
    let wide = [Markup::literal("\n"), wide, Markup::literal("\n")];
    tag("figure").with([
        tag("div").class("wide").with(wide),
        tag("div").class("narrow").with([narrow]),
        tag("figcaption").with([tag("span").text(caption.note), save]),
    ])
}
