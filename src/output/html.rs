//! A document as a page.

use super::{
    Block, Document, Stat, Table, Text, Tone,
    markup::{Markup, tag},
    table::{Alignment, Row},
};
use crate::base::text::{counted, thousands};

/// The page has no script, and this has the browser refuse any request that it might make all the same.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// More are folded away.
const MAX_OPEN_SETTINGS: usize = 2;
/// A longer table is cut, and says so.
pub(crate) const ROW_LIMIT: usize = 500;

pub(super) fn write(document: &Document) -> String {
    let Document { command, subject, verdict, badges, lead, body } = document;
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
    let header =
        [tag("p").class("origin").with(origin), tag("h1").text(typeset(verdict)), badges.iter().map(badge).collect()];
    let footer = tag("footer").text(format_args!(
        "Written by certflight {}. The same command with --json gives the data behind this page.",
        env!("CARGO_PKG_VERSION")
    ));
    let body = tag("body").with([
        tag("header").with(header),
        tag("main").with([paragraphs(lead), blocks(body, false)]),
        footer,
    ]);
    format!("<!doctype html>\n{}\n", tag("html").attr("lang", "en").with([head, body]).as_str())
}

/// Says that only `shown` of `total` are here and which, or nothing if that is all of them.
pub(crate) fn left_out(shown: usize, total: usize, noun: &str, which: &str) -> Markup {
    if shown >= total {
        return Markup::NOTHING;
    }
    let (shown, total) = (thousands(shown as u64), counted(total as u64, noun));
    tag("p").class("left-out").text(format_args!("Shown here: {shown} of {total}, {which}. The JSON has them all."))
}

/// A terminal's sentence with a real arrow, and with its units kept beside their numbers.
fn typeset(sentence: &Text) -> String {
    sentence.words().replace(" -> ", " → ").replace(" ms", "\u{a0}ms")
}

fn blocks(blocks: &[Block], is_nested: bool) -> Markup {
    blocks.iter().map(|part| block(part, is_nested)).collect()
}

fn block(block: &Block, is_nested: bool) -> Markup {
    match block {
        Block::Verdict(sentence, lead) => {
            [tag("p").with([tag("b").text(typeset(sentence))]), paragraphs(lead)].into_iter().collect()
        }
        Block::Paragraphs(texts) => paragraphs(texts),
        Block::Remarks(items) => remarks(items.iter().map(|(label, text)| (badge(label), inline(text)))),
        Block::Terms(terms) => remarks(terms.iter().map(|(name, list)| (badge(&name.into()), Markup::text(list)))),
        Block::Settings(settings) => {
            let each = settings.iter().flat_map(|(program, setting)| [note(&program.into()), tag("pre").text(setting)]);
            if settings.len() > MAX_OPEN_SETTINGS { folded("Settings", each.collect()) } else { each.collect() }
        }
        Block::Table(rows) if rows.rows.iter().any(|row| !row.details.is_empty()) => cards(rows),
        Block::Table(rows) => table(rows),
        Block::Section(title, content) | Block::Chapter(title, content) => {
            unless_empty(blocks(content, true), |content| {
                if is_nested {
                    [tag("h3").text(title), content].into_iter().collect()
                } else {
                    tag("section").with([tag("h2").text(title), content])
                }
            })
        }
        Block::Folded(title, content) => folded(title, blocks(content, true)),
        Block::Stats(stats) => tag("dl").class("stats").with(stats.iter().map(|Stat { label, value, note }| {
            tag("div").with([tag("dt").text(label), tag("dd").text(value), tag("dd").class("note").text(note)])
        })),
        Block::Figure(figure) => figure.clone(),
    }
}

fn unless_empty(content: Markup, wrap: impl FnOnce(Markup) -> Markup) -> Markup {
    if content.as_str().is_empty() { content } else { wrap(content) }
}

/// Closed on a screen and open in print.
fn folded(title: &str, content: Markup) -> Markup {
    unless_empty(content, |content| tag("details").with([tag("summary").text(title), content]))
}

fn inline(text: &Text) -> Markup {
    Markup::text(text.words())
}

fn paragraphs(texts: &[Text]) -> Markup {
    texts
        .iter()
        .map(|text| if text.tone() == Tone::Faint { note(text) } else { tag("p").with([inline(text)]) })
        .collect()
}

fn note(text: &Text) -> Markup {
    tag("p").class("note").with([inline(text)])
}

fn badge(text: &Text) -> Markup {
    let (class, sign) = match text.tone() {
        Tone::Good | Tone::Fair => ("badge good", "✓ "),
        Tone::Warning | Tone::Poor => ("badge warning", "▲ "),
        Tone::Bad => ("badge bad", "✕ "),
        Tone::Plain | Tone::Strong | Tone::Faint => ("badge", ""),
    };
    tag("span").class(class).text(format_args!("{sign}{}", text.words()))
}

fn remarks(remarks: impl Iterator<Item = (Markup, Markup)>) -> Markup {
    let items = remarks.map(|(badge, text)| tag("li").with([tag("div").with([badge]), tag("p").with([text])]));
    unless_empty(items.collect(), |items| tag("ul").class("remarks").with([items]))
}

/// It scrolls sideways on a phone.
fn table(table: &Table) -> Markup {
    let row = |name, cells: &[Text]| {
        let aligned = |alignment| if alignment == Alignment::Left { tag(name).class("text") } else { tag(name) };
        tag("tr")
            .with(cells.iter().zip(&table.columns).map(|(text, column)| aligned(column.alignment).with([inline(text)])))
    };
    unless_empty(table.rows.iter().take(ROW_LIMIT).map(|it| row("td", &it.cells)).collect(), |rows| {
        let head = table.header().map(|titles| tag("thead").with([row("th", &titles)]));
        let grid = tag("table").with(head.into_iter().chain([tag("tbody").with([rows])]));
        let parts = [
            tag("div").class("table").attr("tabindex", 0).with([grid]),
            left_out(ROW_LIMIT, table.rows.len(), "row", "the first"),
        ];
        parts.into_iter().chain(table.notes.iter().map(note)).collect()
    })
}

/// Rows with details would not fit a table. The first cell is a card's title, and the last its text.
fn cards(table: &Table) -> Markup {
    let card = |Row { cells, details }: &Row| {
        let [title, middle @ .., last] = &cells[..] else { return Markup::NOTHING };
        let of = |alignment| {
            let own = middle.iter().zip(&table.columns[1..]).filter(move |(_, column)| column.alignment == alignment);
            own.map(|(cell, column)| format!("{}: {}", column.title.words(), cell.words()))
        };
        let badges = of(Alignment::Left).map(|words| badge(&words.into()));
        tag("li").with([
            tag("h3").with([inline(title)]),
            tag("p").class("outcome").text(of(Alignment::Right).collect::<Vec<_>>().join(" · ")),
            tag("p").with(badges.chain([tag("span").class("effect").with([inline(last)])])),
            blocks(details, true),
        ])
    };
    [tag("ol").class("fixes").with(table.rows.iter().map(card))]
        .into_iter()
        .chain(table.notes.iter().map(note))
        .collect()
}
