//! A document as a comment for a pull request.

use super::{Block, Document, Table, Text, table::Alignment};
use crate::base::text::printable;

pub(super) fn write(document: &Document) -> String {
    let title = format!("### certflight: {}\n", escaped(&document.subject));
    joined([title, verdict(&document.verdict, &document.lead), blocks(&document.body)])
}

/// Parts that end in a newline, with a blank line between them. Empty ones are left out.
fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn blocks(blocks: &[Block]) -> String {
    joined(blocks.iter().map(block))
}

fn block(block: &Block) -> String {
    match block {
        Block::Verdict(sentence, lead) => verdict(sentence, lead),
        Block::Paragraphs(texts) => paragraphs(texts),
        Block::Remarks(remarks) => {
            remarks.iter().map(|(label, text)| format!("- **{}** {}\n", inline(label), inline(text))).collect()
        }
        Block::Terms(terms) => joined(terms.iter().map(|(name, list)| format!("{name}: {}\n", escaped(list)))),
        Block::Settings(settings) => code(settings),
        Block::Table(rows) => table(rows),
        Block::Section(title, content) => {
            unless_empty(blocks(content), |content| format!("**{}**\n\n{content}", escaped(title)))
        }
        Block::Chapter(_, content) => blocks(content),
        Block::Folded(title, content) => folded(title, blocks(content)),
        Block::Stats(_) | Block::Figure(_) => String::new(),
    }
}

fn unless_empty(content: String, wrap: impl FnOnce(String) -> String) -> String {
    if content.is_empty() { content } else { wrap(content) }
}

fn verdict(sentence: &Text, lead: &[Text]) -> String {
    joined([unless_empty(inline(sentence), |sentence| format!("**{sentence}**\n")), paragraphs(lead)])
}

fn paragraphs(texts: &[Text]) -> String {
    joined(texts.iter().map(|text| inline(text) + "\n"))
}

fn folded(title: &str, content: String) -> String {
    let title = super::Markup::text(title);
    unless_empty(content, |content| {
        format!("<details><summary>{}</summary>\n\n{content}\n</details>\n", title.as_str())
    })
}

/// Indented, so that no text inside it can end the block.
fn code(settings: &[(String, String)]) -> String {
    let lines =
        settings.iter().map(|(program, setting)| format!("    # {}\n    {}\n", printable(program), printable(setting)));
    // The comment ends any list above, which would otherwise take the block for one of its paragraphs.
    unless_empty(lines.collect(), |lines| format!("<!-- -->\n\n{lines}"))
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let titles = table.columns.iter().map(|column| inline(&column.title));
    let rule =
        table.columns.iter().map(|column| if column.alignment == Alignment::Right { "--:" } else { "---" }.into());
    let rows = table.rows.iter().map(|row| line(row.cells.iter().map(inline).collect()));
    let details = table
        .rows
        .iter()
        .map(|row| unless_empty(blocks(&row.details), |details| format!("**{}**\n\n{details}", inline(&row.cells[0]))));
    unless_empty(rows.collect(), |rows| {
        joined([
            line(titles.collect()) + &line(rule.collect()) + &rows,
            paragraphs(&table.notes),
            folded("Settings", joined(details)),
        ])
    })
}

fn inline(text: &Text) -> String {
    escaped(&text.words())
}

/// Foreign text that Markdown shows as it stands: no markup, table break or mention.
fn escaped(text: &str) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_name_stays_text() {
        assert_eq!(escaped("TCP_NODELAY _x_"), r"TCP_NODELAY \_x\_");
        assert_eq!(escaped("a|b <img> [x](y) @all\n"), r"a\|b \<img\> \[x\](y) @<!---->all\\n");
    }
}
