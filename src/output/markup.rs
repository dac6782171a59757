//! HTML and SVG as a type. Text gets in only through escaping, and names and assets only from the program's literals.

use std::fmt::Display;

use crate::base::text::printable;

/// Well-formed nodes, valid as HTML and as XML.
#[derive(Clone, Debug, Default)]
pub(crate) struct Markup(String);

/// A start tag that still takes attributes.
#[must_use]
pub(super) struct Tag {
    name: &'static str,
    start: String,
}

pub(super) fn tag(name: &'static str) -> Tag {
    Tag { name, start: format!("<{name}") }
}

impl Tag {
    pub(super) fn attr(mut self, name: &'static str, value: impl Display) -> Self {
        self.start.extend([" ", name, "=\""]);
        escape(&value.to_string(), &mut self.start);
        self.start.push('"');
        self
    }

    pub(super) fn class(self, class: impl Display) -> Self {
        self.attr("class", class)
    }

    /// Coordinates, to a tenth of a pixel.
    pub(super) fn at<const N: usize>(self, coordinates: [(&'static str, f64); N]) -> Self {
        coordinates.into_iter().fold(self, |tag, (name, value)| tag.attr(name, (value * 10.0).round() / 10.0))
    }

    pub(super) fn text(self, text: impl Display) -> Markup {
        self.with([Markup::text(text)])
    }

    pub(super) fn with(self, children: impl IntoIterator<Item = Markup>) -> Markup {
        let children: Markup = children.into_iter().collect();
        Markup(format!("{}>{}</{}>", self.start, children.0, self.name))
    }

    /// For SVG shapes and HTML's void elements.
    pub(super) fn empty(self) -> Markup {
        Markup(self.start + "/>")
    }
}

impl Markup {
    pub(crate) const NOTHING: Self = Self(String::new());

    pub(super) fn text(text: impl Display) -> Self {
        let mut escaped = String::new();
        escape(&text.to_string(), &mut escaped);
        Self(escaped)
    }

    /// A style sheet or a line break, as it stands in the source.
    pub(super) fn literal(source: &'static str) -> Self {
        Self(source.into())
    }

    pub(super) fn push(&mut self, next: Self) {
        self.0.push_str(&next.0);
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromIterator<Markup> for Markup {
    fn from_iter<I: IntoIterator<Item = Markup>>(nodes: I) -> Self {
        Self(nodes.into_iter().map(|node| node.0).collect())
    }
}

fn escape(text: &str, out: &mut String) {
    for c in printable(text).chars() {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            // XML forbids these two, so a saved figure would not open.
            '\u{fffe}' | '\u{ffff}' => out.extend(c.escape_default()),
            _ => out.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_leave_an_element_or_an_attribute() {
        let name = "\"></p><b>&\0\u{202e}\u{ffff}";
        let inert = "&quot;&gt;&lt;/p&gt;&lt;b&gt;&amp;\\u{0}\\u{202e}\\u{ffff}";
        assert_eq!(tag("p").attr("title", name).text(name).as_str(), format!("<p title=\"{inert}\">{inert}</p>"));
    }
}
