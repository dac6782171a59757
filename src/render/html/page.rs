//! The frame of a page, and the parts that all three reports are made of.

use std::fmt::Display;

use super::markup::{Markup, tag};
use crate::{
    render::analyze::sheet::Sheet,
    text::{counted, thousands},
};

/// The page has no script, and this has the browser refuse any request that it might make all the same.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
pub(super) const ROW_LIMIT: usize = 500;

/// How something went. Each has a sign as well as a colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Good,
    Warning,
    Bad,
    Plain,
}

/// The top of a page.
pub(super) struct Heading<'a> {
    pub(super) command: &'static str,
    pub(super) subject: &'a str,
    pub(super) verdict: &'a str,
    pub(super) badges: Markup,
}

/// A headline figure.
pub(super) struct Stat {
    pub(super) label: &'static str,
    pub(super) value: String,
    pub(super) note: String,
}

pub(super) fn document(heading: Heading, sections: impl IntoIterator<Item = Markup>) -> String {
    let Heading { command, subject, verdict, badges } = heading;
    let meta = |name, content| tag("meta").attr("name", name).attr("content", content).empty();
    let head = tag("head").with([
        tag("meta").attr("charset", "utf-8").empty(),
        tag("meta").attr("http-equiv", "Content-Security-Policy").attr("content", POLICY).empty(),
        meta("viewport", "width=device-width, initial-scale=1"),
        meta("color-scheme", "light dark"),
        // Otherwise a browser asks the page's server for an icon.
        tag("link").attr("rel", "icon").attr("href", "data:,").empty(),
        tag("title").text(format_args!("{subject}: certflight {command}")),
        tag("style").with([Markup::literal(include_str!("page.css"))]),
    ]);
    let origin = [tag("b").text(format_args!("certflight {command}")), tag("span").text(subject)];
    let header = tag("header").with([tag("p").class("origin").with(origin), tag("h1").text(typeset(verdict)), badges]);
    let footer = tag("footer").text(format_args!(
        "Written by certflight {}. The same command with --json gives the data behind this page.",
        env!("CARGO_PKG_VERSION")
    ));
    let body = tag("body").with([header, tag("main").with(sections), footer]);
    format!("<!doctype html>\n{}\n", tag("html").attr("lang", "en").with([head, body]).as_str())
}

/// A terminal's sentence with a real arrow, and with its units kept beside their numbers.
fn typeset(sentence: &str) -> String {
    sentence.replace(" -> ", " → ").replace(" ms", "\u{a0}ms")
}

/// A titled section, or nothing if it has no content.
pub(super) fn section(title: &str, content: impl IntoIterator<Item = Markup>) -> Markup {
    unless_empty(content, |content| tag("section").with([tag("h2").text(title), content]))
}

fn unless_empty(content: impl IntoIterator<Item = Markup>, wrap: impl FnOnce(Markup) -> Markup) -> Markup {
    let content: Markup = content.into_iter().collect();
    if content.as_str().is_empty() { content } else { wrap(content) }
}

pub(super) fn stats(stats: impl IntoIterator<Item = Stat>) -> Markup {
    tag("dl").class("stats").with(stats.into_iter().map(|Stat { label, value, note }| {
        tag("div").with([tag("dt").text(label), tag("dd").text(value), tag("dd").class("note").text(note)])
    }))
}

pub(super) fn badge(tone: Tone, text: impl Display) -> Markup {
    let (class, sign) = match tone {
        Tone::Good => ("badge good", "✓ "),
        Tone::Warning => ("badge warning", "▲ "),
        Tone::Bad => ("badge bad", "✕ "),
        Tone::Plain => ("badge", ""),
    };
    tag("span").class(class).text(format_args!("{sign}{text}"))
}

/// Statements, each behind its badge. Nothing if there are none.
pub(super) fn remarks(remarks: impl IntoIterator<Item = (Markup, String)>) -> Markup {
    let item = |(badge, text)| tag("li").with([tag("div").with([badge]), tag("p").text(text)]);
    unless_empty(remarks.into_iter().map(item), |items| tag("ul").class("remarks").with([items]))
}

/// Values by where they came from, such as given and assumed, with the assumed ones last.
pub(super) fn by_origin(values: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
    for (origin, text) in values {
        match groups.iter_mut().find(|(known, _)| *known == origin) {
            Some((_, texts)) => texts.push(text),
            None => groups.push((origin, vec![text])),
        }
    }
    groups.sort_by_key(|&(origin, _)| origin == "assumed");
    remarks(groups.into_iter().map(|(origin, texts)| (badge(Tone::Plain, origin), texts.join(" · "))))
}

pub(super) fn paragraph(text: impl Display) -> Markup {
    tag("p").text(text)
}

pub(super) fn note(text: impl Display) -> Markup {
    tag("p").class("note").text(text)
}

/// Closed on a screen and open in print.
pub(super) fn folded(summary: impl Display, content: impl IntoIterator<Item = Markup>) -> Markup {
    unless_empty(content, |content| tag("details").with([tag("summary").text(summary), content]))
}

/// A table and its notes, or nothing if it has no rows. It scrolls sideways on a phone.
pub(super) fn table(sheet: &Sheet) -> Markup {
    if sheet.rows.is_empty() {
        return Markup::NOTHING;
    }
    let row = |name, cells: &[String]| {
        let cell = |(text, alignment)| if alignment == 'l' { tag(name).class("text") } else { tag(name) }.text(text);
        let last = sheet.alignment.chars().last().into_iter().cycle();
        tag("tr").with(cells.iter().zip(sheet.alignment.chars().chain(last)).map(cell))
    };
    let rows = sheet.rows.iter().take(ROW_LIMIT).map(|cells| row("td", cells));
    let table = tag("table").with([tag("thead").with([row("th", &sheet.header)]), tag("tbody").with(rows)]);
    let parts = [
        tag("div").class("table").attr("tabindex", 0).with([table]),
        left_out(ROW_LIMIT, sheet.rows.len(), "row", "the first"),
    ];
    parts.into_iter().chain(sheet.notes.iter().map(note)).collect()
}

/// Says that only `shown` of `total` are here and which, or nothing if that is all of them.
pub(super) fn left_out(shown: usize, total: usize, noun: &str, which: &str) -> Markup {
    if shown >= total {
        return Markup::NOTHING;
    }
    let (shown, total) = (thousands(shown as u64), counted(total as u64, noun));
    tag("p").class("left-out").text(format_args!("Shown here: {shown} of {total}, {which}. The JSON has them all."))
}
