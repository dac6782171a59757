//! An SVG that grows downwards. It carries its own style, so it looks the same outside the page.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::{
    base::text::printable,
    output::markup::{Markup, Tag, tag},
};

/// The reader's font is unknown, so a letter is assumed to be as wide as in a wide one, at 12 px.
const LETTER: f64 = 6.9;
pub(super) const LINE: f64 = 18.0;

/// What tells the fills apart without their colours: paths in a tile of 6 by 6.
const TEXTURES: [&str; 7] =
    ["", "M-1 1l2-2M0 6l6-6M5 7l2-2", "M2.3 3h1.4", "M0 3h6", "M-1 5l2 2M0 0l6 6M5-1l2 2", "M3 0v6", "M0 3h6M3 0v6"];

pub(super) type Point = (f64, f64);

/// A colour with its texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fill(pub(super) usize);

#[derive(Clone, Copy)]
pub(super) struct Area {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

pub(super) struct Canvas {
    id: String,
    pub(super) width: f64,
    /// The top of the free space.
    pub(super) y: f64,
    shapes: Markup,
    textures: [bool; TEXTURES.len()],
}

impl Canvas {
    pub(super) fn new(id: String, width: f64) -> Self {
        Self { id, width, y: 0.0, shapes: Markup::NOTHING, textures: [false; _] }
    }

    pub(super) fn is_narrow(&self) -> bool {
        self.width < super::WIDE
    }

    pub(super) fn add(&mut self, shape: Markup) {
        self.shapes.push(shape);
    }

    /// One line, with the middle of its height at the point.
    pub(super) fn text(&mut self, class: &str, (x, y): Point, text: &str) {
        self.add(tag("text").class(class).at([("x", x), ("y", y + 4.0)]).text(text));
    }

    /// Text across the whole width.
    pub(super) fn paragraph(&mut self, class: &str, text: &str) {
        self.label(class, 0.0, if class == "title" { self.width / 1.25 } else { self.width }, text);
    }

    /// Text from `x` on as many lines as it needs.
    pub(super) fn label(&mut self, class: &str, x: f64, room: f64, text: &str) {
        for line in wrapped(text, room) {
            self.text(class, (x, self.y + LINE / 2.0), &line);
            self.y += LINE;
        }
    }

    pub(super) fn line(&mut self, class: &str, points: &[Point]) {
        self.add(path(class, points).empty());
    }

    /// A filled rectangle, with a tip for the pointer.
    pub(super) fn block(&mut self, Fill(index): Fill, area: Area, tip: &str) {
        let index = index % TEXTURES.len();
        let mut layers = vec![tag("title").text(tip), area.rect().class(format_args!("f{index}")).empty()];
        if !TEXTURES[index].is_empty() {
            self.textures[index] = true;
            layers.push(area.rect().attr("fill", format_args!("url(#{}-t{index})", self.id)).empty());
        }
        self.add(tag("g").with(layers));
    }

    /// Names side by side, each after a sample 24 px wide that `sample` draws from its left middle.
    pub(super) fn legend(&mut self, names: &[&str], mut sample: impl FnMut(&mut Self, usize, Point)) {
        const SAMPLE: f64 = 30.0;
        let mut x = 0.0;
        for (index, name) in names.iter().enumerate() {
            let lines = wrapped(name, self.width - SAMPLE);
            let width = SAMPLE + text_width(name);
            if x > 0.0 && x + width > self.width {
                (x, self.y) = (0.0, self.y + LINE);
            }
            sample(self, index, (x, self.y + LINE / 2.0));
            for (row, line) in lines.iter().enumerate() {
                self.y += if row > 0 { LINE } else { 0.0 };
                self.text("soft", (x + SAMPLE, self.y + LINE / 2.0), line);
            }
            x += width + 12.0;
        }
        self.y += LINE;
    }

    pub(super) fn fill_legend(&mut self, fills: &[(Fill, &str)]) {
        let names: Vec<&str> = fills.iter().map(|&(_, name)| name).collect();
        self.legend(&names, |canvas, index, (x, y)| {
            canvas.block(fills[index].0, Area { x, y: y - 6.0, width: 24.0, height: 12.0 }, fills[index].1);
        });
    }

    pub(super) fn finish(self, title: &str) -> Markup {
        const MARGIN: f64 = 4.0;
        let (width, height) = (self.width + 2.0 * MARGIN, (self.y + 2.0 * MARGIN).ceil());
        let used = TEXTURES.iter().enumerate().filter(|&(index, _)| self.textures[index]);
        let patterns = used.map(|(index, texture)| {
            let tile =
                tag("pattern").attr("id", format_args!("{}-t{index}", self.id)).attr("patternUnits", "userSpaceOnUse");
            tile.at([("width", 6.0), ("height", 6.0)]).with([tag("path").class("texture").attr("d", texture).empty()])
        });
        tag("svg")
            .attr("id", &self.id)
            .attr("xmlns", "http://www.w3.org/2000/svg")
            .class("figure")
            .attr("role", "img")
            .attr("aria-label", title)
            .attr("viewBox", format_args!("-{MARGIN} -{MARGIN} {width} {height}"))
            .at([("width", width), ("height", height)])
            .with([
                tag("style").with([Markup::literal(include_str!("figure.css"))]),
                tag("defs").with(patterns),
                Area { x: -MARGIN, y: -MARGIN, width, height }.rect().class("paper").empty(),
                self.shapes,
            ])
    }
}

impl Area {
    pub(super) fn rect(self) -> Tag {
        tag("rect").at([("x", self.x), ("y", self.y), ("width", self.width), ("height", self.height)])
    }
}

pub(super) fn path(class: &str, points: &[Point]) -> Tag {
    let mut steps = String::new();
    for (index, (x, y)) in points.iter().enumerate() {
        let _ = write!(steps, "{}{x:.1} {y:.1}", if index == 0 { 'M' } else { 'L' });
    }
    tag("path").class(class).attr("d", steps)
}

pub(super) fn text_width(text: &str) -> f64 {
    printable(text).width() as f64 * LETTER
}

/// Only a name far longer than any real one is cut, so that it cannot fill the page.
pub(super) fn wrapped(text: &str, room: f64) -> Vec<String> {
    const MAX_LINES: usize = 12;
    let options = textwrap::Options::new((room / LETTER) as usize).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut lines: Vec<String> = textwrap::wrap(&printable(text), options).into_iter().map(Into::into).collect();
    if lines.len() > MAX_LINES {
        lines.splice(MAX_LINES - 1.., ["…".into()]);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_wrapped_and_not_cut() {
        assert_eq!(wrapped("one two three four", 9.5 * LETTER), ["one two", "three", "four"]);
        assert_eq!(wrapped("証明証明証明", 8.5 * LETTER), ["証明証明", "証明"]);
    }
}
