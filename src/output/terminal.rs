//! A document as text. Colours are always written; the output stream strips them where they do not belong.

use anstyle::{AnsiColor, Style};
use textwrap::WordSplitter;
use unicode_width::UnicodeWidthStr;

use super::{
    Block, Document, Table, Text, Tone,
    table::{Alignment, Column},
};
use crate::base::text::printable;

/// Longer lines are hard to read, even where they fit.
const PAGE_WIDTH: usize = 110;
/// A column of words is not made narrower than this.
const NARROWEST: usize = 12;
const INDENT: &str = "  ";
/// The names of the programs before their settings are padded to this.
const PROGRAM_WIDTH: usize = 10;

/// Where a block may stand.
#[derive(Clone, Copy)]
struct Margins {
    indent: usize,
    width: usize,
}

impl Margins {
    fn further(self, steps: usize) -> Self {
        Self { indent: self.indent + steps * INDENT.len(), ..self }
    }
}

/// The indentation.
impl std::fmt::Display for Margins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:1$}", "", self.indent)
    }
}

pub(super) fn write(document: &Document, columns: usize) -> String {
    let margins = Margins { indent: 0, width: columns.min(PAGE_WIDTH) };
    let mut parts = vec![verdict(&document.verdict, &document.lead, margins)];
    spaced(&document.body, margins, &mut parts);
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// `text` in its colours, with anything that a terminal would obey escaped.
pub(crate) fn painted(text: &Text) -> String {
    styled(text, Style::new())
}

/// The blocks that a blank line parts.
fn spaced(blocks: &[Block], margins: Margins, parts: &mut Vec<String>) {
    for part in blocks {
        match part {
            Block::Chapter(_, blocks) | Block::Folded(_, blocks) => spaced(blocks, margins, parts),
            _ => parts.push(block(part, margins)),
        }
    }
}

fn blocks(blocks: &[Block], indent: Margins) -> String {
    blocks.iter().map(|part| block(part, indent)).collect()
}

fn block(block: &Block, indent: Margins) -> String {
    match block {
        Block::Verdict(sentence, lead) => verdict(sentence, lead, indent),
        Block::Paragraphs(texts) => paragraphs(texts, indent),
        Block::Remarks(remarks) => {
            let widest = remarks.iter().map(|(label, _)| width(&painted(label))).max().unwrap_or(0);
            let lead = |label: String| format!("{indent}{label}{}  ", " ".repeat(widest - width(&label)));
            remarks.iter().map(|(label, text)| paragraph(&lead(painted(label)), &painted(text), indent.width)).collect()
        }
        Block::Terms(terms) => terms
            .iter()
            .map(|(name, list)| paragraph(&format!("{indent}{name}: "), &printable(list), indent.width))
            .collect(),
        Block::Settings(settings) => {
            let line = |(program, setting): &(String, String)| {
                Tone::Faint.on(format_args!("{program:PROGRAM_WIDTH$} ")).then(setting)
            };
            settings.iter().map(|setting| format!("{indent}{}\n", painted(&line(setting)))).collect()
        }
        Block::Table(rows) => table(rows, indent),
        Block::Section(title, content) => match blocks(content, indent.further(1)) {
            content if content.is_empty() => content,
            content => format!("{indent}{}\n{content}", painted(&Tone::Strong.on(title))),
        },
        Block::Chapter(_, content) | Block::Folded(_, content) => blocks(content, indent),
        Block::Stats(_) | Block::Figure(_) => String::new(),
    }
}

/// The sentence stays on one line, for a script that takes the first.
fn verdict(sentence: &Text, lead: &[Text], indent: Margins) -> String {
    let line = (!sentence.is_empty()).then(|| format!("{indent}{}\n", styled(sentence, Style::new().bold())));
    line.unwrap_or_default() + &paragraphs(lead, indent)
}

fn table(table: &Table, indent: Margins) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let inner = indent.further(table.is_titled.into());
    let header = table.header();
    let rows = || table.rows.iter().map(|row| (&row.cells, &row.details[..], false));
    let lines = || header.iter().map(|titles| (titles, &[][..], true)).chain(rows());
    // A titled table's title stands out to the left of its first column.
    let outdent =
        |column: usize, is_header: bool| if column == 0 && is_header { inner.indent - indent.indent } else { 0 };
    let widest = |column: usize| {
        let own = lines()
            .map(|(cells, _, is_header)| width(&painted(&cells[column])).saturating_sub(outdent(column, is_header)));
        own.max().unwrap_or(0)
    };
    let widths = narrowed(table, (0..table.columns.len()).map(widest).collect(), inner);
    let mut text = String::new();
    for (cells, details, is_header) in lines() {
        let style = if is_header { Style::new().bold() } else { Style::new() };
        let room = |column: usize| widths[column] + outdent(column, is_header);
        let cells: Vec<_> = cells.iter().enumerate().map(|(column, cell)| wrapped(cell, style, room(column))).collect();
        for number in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let mut line = if is_header { indent } else { inner }.to_string();
            for (index, (cell, column)) in cells.iter().zip(&table.columns).enumerate() {
                let cell = cell.get(number).map_or("", String::as_str);
                let padding = " ".repeat(room(index).saturating_sub(width(cell)));
                line.extend(if column.alignment == Alignment::Right {
                    [&padding, cell, "  "]
                } else {
                    [cell, &padding, "  "]
                });
            }
            text.extend([line.trim_end(), "\n"]);
        }
        text += &blocks(details, inner.further(2));
    }
    text + &paragraphs(&table.notes, inner)
}

/// Takes from the widest column of words, or of a title above narrower figures, until the table fits. Names stay whole,
/// for a user to copy, except that as a last resort the last column breaks inside its words.
fn narrowed(table: &Table, mut widths: Vec<usize>, margins: Margins) -> Vec<usize> {
    let whole_words = |column: usize| {
        let Column { title, alignment } = &table.columns[column];
        let cells = table.rows.iter().map(|row| &row.cells[column]);
        let least = |cell: &Text| {
            if *alignment == Alignment::Left { longest_word(cell).max(NARROWEST) } else { width(&painted(cell)) }
        };
        cells.map(least).fold(longest_word(title), usize::max)
    };
    let mut least: Vec<usize> = (0..widths.len()).map(whole_words).collect();
    for _ in 0..2 {
        while margins.indent + widths.iter().map(|width| width + 2).sum::<usize>() > margins.width + 2
            && let Some(widest) =
                (0..widths.len()).filter(|&column| widths[column] > least[column]).max_by_key(|&column| widths[column])
        {
            widths[widest] -= 1;
        }
        if let Some((least, Column { alignment: Alignment::Left, .. })) = least.last_mut().zip(table.columns.last()) {
            *least = NARROWEST;
        }
    }
    widths
}

fn longest_word(cell: &Text) -> usize {
    printable(&cell.words()).split(' ').map(width).max().unwrap_or(0)
}

/// A cell's lines. One that is broken keeps only its first tone.
fn wrapped(cell: &Text, style: Style, room: usize) -> Vec<String> {
    match styled(cell, style) {
        whole if width(&whole) <= room => vec![whole],
        _ => {
            let splitter =
                if longest_word(cell) <= room { WordSplitter::NoHyphenation } else { WordSplitter::HyphenSplitter };
            let options = textwrap::Options::new(room).word_splitter(splitter);
            textwrap::wrap(&printable(&cell.words()), options)
                .iter()
                .map(|line| styled(&cell.tone().on(line), style))
                .collect()
        }
    }
}

fn paragraphs(texts: &[Text], indent: Margins) -> String {
    texts.iter().map(|text| paragraph(&indent.to_string(), &painted(text), indent.width)).collect()
}

/// `text` after `lead`, with later lines indented as far as `lead` reaches.
fn paragraph(lead: &str, text: &str, page: usize) -> String {
    let indent = width(lead);
    let (mut lines, mut column) = (lead.to_owned(), indent);
    let mut words = text.split(' ').peekable();
    while let Some(word) = words.next() {
        // A number stays with its unit.
        let unit = words.next_if(|next| matches!(next.trim_end_matches(['.', ',', ':', ';', ')']), "B" | "ms"));
        let word = unit.map_or_else(|| word.to_owned(), |unit| format!("{word} {unit}"));
        if column > indent && column + 1 + width(&word) > page {
            lines += &format!("\n{:indent$}", "");
            column = indent;
        } else if column > indent {
            lines.push(' ');
            column += 1;
        }
        column += width(&word);
        lines += &word;
    }
    lines + "\n"
}

fn styled(text: &Text, base: Style) -> String {
    let span = |(tone, words): &(Tone, String)| {
        let coloured = |colour: AnsiColor| base.fg_color(Some(colour.into()));
        let style = match tone {
            Tone::Plain => base,
            Tone::Strong => base.bold(),
            Tone::Faint => base.dimmed(),
            Tone::Good => coloured(AnsiColor::Green),
            Tone::Fair => coloured(AnsiColor::Cyan),
            Tone::Warning => coloured(AnsiColor::Yellow),
            Tone::Poor => coloured(AnsiColor::Magenta),
            Tone::Bad => coloured(AnsiColor::Red),
        };
        format!("{style}{}{style:#}", printable(words))
    };
    text.0.iter().filter(|(_, words)| !words.is_empty()).map(span).collect()
}

/// The columns that `text` takes on screen.
fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(UnicodeWidthStr::width).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_wide_characters_and_escapes_do_not_shift_columns() {
        let mut rows = Table::default().words(["name"]).figures(["n"]);
        rows.row([Tone::Bad.on("証明"), "120".into()]);
        rows.row(["\n", "7"]);
        assert_eq!(
            anstream::adapter::strip_str(&table(&rows, Margins { indent: 0, width: 80 })).to_string(),
            "name    n\n証明  120\n\\n      7\n"
        );
    }

    #[test]
    fn a_wide_table_breaks_its_words_and_never_a_figure() {
        let mut rows = Table::default().words(["name"]).figures(["bytes in all"]);
        rows.row(["one two three four five", "1,000 B"]);
        let text = anstream::adapter::strip_str(&table(&rows, Margins { indent: 0, width: 22 })).to_string();
        assert_eq!(text, "name          bytes in\n                   all\none two        1,000 B\nthree four\nfive\n");
    }

    #[test]
    fn a_paragraph_hangs_from_its_lead_and_keeps_units_with_their_numbers() {
        let text = paragraph("  note  ", &format!("{} 1,448 B.", "x".repeat(95)), PAGE_WIDTH);
        assert_eq!(text, format!("  note  {}\n        1,448 B.\n", "x".repeat(95)));
    }
}
