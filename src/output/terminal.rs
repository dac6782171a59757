//! A document as text. Colours are always written; the output stream strips them where they do not belong.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::{Block, Document, Table, Text, Tone, table::Alignment};
use crate::base::text::printable;

/// Paragraphs are broken to fit this many columns.
const PAGE_WIDTH: usize = 110;
const INDENT: &str = "  ";
/// The names of the programs before their settings are padded to this.
const PROGRAM_WIDTH: usize = 10;

pub(super) fn write(document: &Document) -> String {
    let mut parts = vec![verdict(&document.verdict, &document.lead, "")];
    spaced(&document.body, &mut parts);
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// `text` in its colours, with anything that a terminal would obey escaped.
pub(crate) fn painted(text: &Text) -> String {
    styled(text, Style::new())
}

/// The blocks that a blank line parts.
fn spaced(blocks: &[Block], parts: &mut Vec<String>) {
    for part in blocks {
        match part {
            Block::Chapter(_, blocks) | Block::Folded(_, blocks) => spaced(blocks, parts),
            _ => parts.push(block(part, "")),
        }
    }
}

fn blocks(blocks: &[Block], indent: &str) -> String {
    blocks.iter().map(|part| block(part, indent)).collect()
}

fn block(block: &Block, indent: &str) -> String {
    match block {
        Block::Verdict(sentence, lead) => verdict(sentence, lead, indent),
        Block::Paragraphs(texts) => paragraphs(texts, indent),
        Block::Remarks(remarks) => {
            let widest = remarks.iter().map(|(label, _)| width(&painted(label))).max().unwrap_or(0);
            let lead = |label: String| format!("{indent}{label}{}  ", " ".repeat(widest - width(&label)));
            remarks.iter().map(|(label, text)| paragraph(&lead(painted(label)), &painted(text))).collect()
        }
        Block::Terms(terms) => {
            terms.iter().map(|(name, list)| paragraph(&format!("{indent}{name}: "), &printable(list))).collect()
        }
        Block::Settings(settings) => {
            let line = |(program, setting): &(String, String)| {
                Tone::Faint.on(format_args!("{program:PROGRAM_WIDTH$} ")).then(setting)
            };
            settings.iter().map(|setting| format!("{indent}{}\n", painted(&line(setting)))).collect()
        }
        Block::Table(rows) => table(rows, indent),
        Block::Section(title, content) => match blocks(content, &format!("{indent}{INDENT}")) {
            content if content.is_empty() => content,
            content => format!("{indent}{}\n{content}", painted(&Tone::Strong.on(title))),
        },
        Block::Chapter(_, content) | Block::Folded(_, content) => blocks(content, indent),
        Block::Stats(_) | Block::Figure(_) => String::new(),
    }
}

/// The sentence stays on one line, for a script that takes the first.
fn verdict(sentence: &Text, lead: &[Text], indent: &str) -> String {
    let line = (!sentence.is_empty()).then(|| format!("{indent}{}\n", styled(sentence, Style::new().bold())));
    line.unwrap_or_default() + &paragraphs(lead, indent)
}

fn table(table: &Table, indent: &str) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let inner = if table.is_titled { INDENT } else { "" };
    let header =
        table.header().map(|titles| (titles.iter().map(|title| styled(title, Style::new().bold())).collect(), &[][..]));
    let rows = table.rows.iter().map(|row| {
        let mut cells: Vec<String> = row.cells.iter().map(painted).collect();
        cells[0].insert_str(0, inner);
        (cells, &row.details[..])
    });
    let lines: Vec<(Vec<String>, &[Block])> = header.into_iter().chain(rows).collect();
    let widest = |column: usize| lines.iter().map(|(cells, _)| width(&cells[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..table.columns.len()).map(widest).collect();
    let mut text = String::new();
    for (cells, details) in &lines {
        let mut line = indent.to_owned();
        for ((cell, column), room) in cells.iter().zip(&table.columns).zip(&widths) {
            let padding = " ".repeat(room - width(cell));
            line.extend(if column.alignment == Alignment::Right {
                [&padding, cell, "  "]
            } else {
                [cell, &padding, "  "]
            });
        }
        text.extend([line.trim_end(), "\n", &blocks(details, &format!("{indent}{inner}{INDENT}{INDENT}"))]);
    }
    text + &paragraphs(&table.notes, &format!("{indent}{inner}"))
}

fn paragraphs(texts: &[Text], indent: &str) -> String {
    texts.iter().map(|text| paragraph(indent, &painted(text))).collect()
}

/// `text` after `lead`, with later lines indented as far as `lead` reaches.
fn paragraph(lead: &str, text: &str) -> String {
    let indent = width(lead);
    let (mut lines, mut column) = (lead.to_owned(), indent);
    let mut words = text.split(' ').peekable();
    while let Some(word) = words.next() {
        // A number stays with its unit.
        let unit = words.next_if(|next| matches!(next.trim_end_matches(['.', ',', ':', ';', ')']), "B" | "ms"));
        let word = unit.map_or_else(|| word.to_owned(), |unit| format!("{word} {unit}"));
        if column > indent && column + 1 + width(&word) > PAGE_WIDTH {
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
        assert_eq!(anstream::adapter::strip_str(&table(&rows, "")).to_string(), "name    n\n証明  120\n\\n      7\n");
    }

    #[test]
    fn a_paragraph_hangs_from_its_lead_and_keeps_units_with_their_numbers() {
        let text = paragraph("  note  ", &format!("{} 1,448 B.", "x".repeat(95)));
        assert_eq!(text, format!("  note  {}\n        1,448 B.\n", "x".repeat(95)));
    }
}
