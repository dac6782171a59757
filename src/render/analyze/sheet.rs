//! Tables and paragraphs that the terminal and Markdown share.

use std::fmt::Display;

use crate::{
    render::table::{Table, width},
    text::printable,
    units::Nanos,
};

/// Paragraphs are broken to fit this many columns.
const PAGE_WIDTH: usize = 110;

/// A table of plain cells, which may hold foreign text.
pub(in crate::render) struct Sheet {
    /// As [`Table::new`] takes it.
    pub(in crate::render) alignment: &'static str,
    pub(in crate::render) header: Vec<String>,
    pub(in crate::render) rows: Vec<Vec<String>>,
    pub(in crate::render) notes: Vec<String>,
}

impl Sheet {
    pub(in crate::render) fn new<T: Display>(alignment: &'static str, header: impl IntoIterator<Item = T>) -> Self {
        Self { alignment, header: cells(header), rows: Vec::new(), notes: Vec::new() }
    }

    pub(in crate::render) fn row<T: Display>(&mut self, row: impl IntoIterator<Item = T>) {
        self.rows.push(cells(row));
    }

    /// One line for the header and one for each row, then the notes.
    pub(in crate::render) fn text(&self) -> String {
        let mut table = Table::new(self.alignment);
        table.header(&self.header);
        for row in &self.rows {
            let indent = |column| if column == 0 { "  " } else { "" };
            table.row(row.iter().enumerate().map(|(column, cell)| format!("{}{cell}", indent(column))));
        }
        self.notes.iter().fold(table.to_string(), |text, note| text + &paragraph("  ", note))
    }

    pub(in crate::render) fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let escaped = |row: &Vec<String>| line(row.iter().map(|cell| markdown_text(cell)).collect());
        let letters = self.alignment.chars().chain(self.alignment.chars().last().into_iter().cycle());
        let rule = letters.take(self.header.len()).map(|letter| if letter == 'r' { "--:" } else { "---" }.into());
        let mut text = escaped(&self.header) + &line(rule.collect());
        text.extend(self.rows.iter().map(escaped));
        text.extend(self.notes.iter().map(|note| format!("\n{}\n", markdown_text(note))));
        text
    }
}

fn cells<T: Display>(row: impl IntoIterator<Item = T>) -> Vec<String> {
    row.into_iter().map(|cell| printable(&cell.to_string()).into_owned()).collect()
}

/// `text` after `lead`, with later lines indented as far as `lead` reaches.
pub(in crate::render) fn paragraph(lead: &str, text: &str) -> String {
    let indent = width(lead);
    let (mut lines, mut column) = (lead.to_owned(), indent);
    let text = printable(text);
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

/// Foreign text that Markdown shows as it stands: no markup, table break or mention.
pub(in crate::render) fn markdown_text(text: &str) -> String {
    let chars: Vec<char> = printable(text).chars().collect();
    let mut escaped = String::with_capacity(text.len());
    for (at, &c) in chars.iter().enumerate() {
        let is_in_word =
            at > 0 && chars[at - 1].is_alphanumeric() && chars.get(at + 1).is_some_and(|c| c.is_alphanumeric());
        if "\\`*[]<>|~#&!$".contains(c) || c == '_' && !is_in_word {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    // GitHub links these after it has undone the escapes; an empty comment parts them unseen.
    escaped.replace('@', "@<!---->").replace("://", ":<!---->//")
}

/// A time that may never come.
pub(in crate::render) fn time(time: Option<Nanos>) -> String {
    time.map_or_else(|| "never".into(), |time| time.to_string())
}

pub(in crate::render) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paragraph_hangs_from_its_lead_and_keeps_units_with_their_numbers() {
        let text = paragraph("  note  ", &format!("{} 1,448 B.", "x".repeat(95)));
        assert_eq!(text, format!("  note  {}\n        1,448 B.\n", "x".repeat(95)));
    }

    #[test]
    fn markup_in_a_name_stays_text() {
        assert_eq!(markdown_text("TCP_NODELAY _x_"), r"TCP_NODELAY \_x\_");
        assert_eq!(markdown_text("a|b <img> [x](y) @all\n"), r"a\|b \<img\> \[x\](y) @<!---->all\\n");
    }
}
