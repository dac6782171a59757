//! What a report is made of, whatever it is written as.

use super::{Markup, Table, Text, html, markdown, terminal};
use crate::base::text::Origin;

/// What a document is written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Medium {
    Terminal,
    /// For a pull request.
    Markdown,
    /// One self-contained file of HTML, with inline SVG, no script and no outside request.
    Page,
}

/// One command's report.
#[derive(Clone, Debug, Default)]
pub(crate) struct Document {
    pub(crate) command: &'static str,
    /// What it is about, such as a file's name.
    pub(crate) subject: String,
    /// The result in a sentence.
    pub(crate) verdict: Text,
    /// The result in a word or two each, for the top of a page.
    pub(crate) badges: Vec<Text>,
    /// The sentences that follow the verdict.
    pub(crate) lead: Vec<Text>,
    pub(crate) body: Vec<Block>,
}

/// A part of a document. One without content is left out, with its title.
#[derive(Clone, Debug)]
pub(crate) enum Block {
    /// The result for one of several subjects, and the sentences that follow it.
    Verdict(Text, Vec<Text>),
    Paragraphs(Vec<Text>),
    /// Statements, each behind a short label.
    Remarks(Vec<(Text, Text)>),
    /// Lists, each after its name.
    Terms(Vec<(String, String)>),
    /// Settings to copy, each with the program that takes it. They are never broken across lines.
    Settings(Vec<(String, String)>),
    Table(Table),
    Section(String, Vec<Block>),
    /// Blocks that name themselves. Only a page gives the title too.
    Chapter(String, Vec<Block>),
    /// Opens on a click, where there is a pointer.
    Folded(String, Vec<Block>),
    /// Only on a page.
    Stats(Vec<Stat>),
    /// Only on a page.
    Figure(Markup),
}

/// A headline figure.
#[derive(Clone, Debug)]
pub(crate) struct Stat {
    pub(crate) label: &'static str,
    pub(crate) value: String,
    pub(crate) note: String,
}

/// One screen, in the narrowest usual terminal, so that a report is the same in all.
pub(crate) const SCREEN_LINES: usize = 40;
const SCREEN_COLUMNS: usize = 80;

impl Document {
    /// The fullest of `document(room)` that fits one screen, where `room` bounds its lists and is at most `most`.
    pub(crate) fn on_one_screen(most: usize, document: impl Fn(usize) -> Self) -> Self {
        let fits = |it: &Self| it.fitted(SCREEN_COLUMNS).lines().count() <= SCREEN_LINES;
        (1..=most).rev().map(&document).find(fits).unwrap_or_else(|| document(0))
    }

    pub(crate) fn write(&self, medium: Medium) -> String {
        match medium {
            Medium::Terminal => self.fitted(usize::MAX),
            Medium::Markdown => markdown::write(self),
            Medium::Page => html::write(self),
        }
    }

    /// As text for a terminal of this many columns.
    pub(crate) fn fitted(&self, columns: usize) -> String {
        terminal::write(self, columns)
    }

    /// The whole, as part of another document.
    pub(crate) fn into_blocks(self) -> impl Iterator<Item = Block> {
        [Block::Verdict(self.verdict, self.lead)].into_iter().chain(self.body)
    }
}

impl Medium {
    /// Draws a figure only where it would be shown.
    pub(crate) fn figure(self, draw: impl FnOnce() -> Markup) -> Block {
        Block::Figure(if self == Self::Page { draw() } else { Markup::NOTHING })
    }

    /// A chapter of evidence, which a pull request has no room for.
    pub(crate) fn aside(self, title: &str, blocks: Vec<Block>) -> Block {
        if self == Self::Markdown { Block::Folded(title.into(), blocks) } else { Block::Chapter(title.into(), blocks) }
    }
}

impl Block {
    pub(crate) fn paragraphs(texts: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        Self::Paragraphs(texts.into_iter().map(Into::into).collect())
    }

    pub(crate) fn section(title: impl Into<String>, blocks: impl IntoIterator<Item = Self>) -> Self {
        Self::Section(title.into(), blocks.into_iter().collect())
    }

    pub(crate) fn chapter(title: impl Into<String>, blocks: impl IntoIterator<Item = Self>) -> Self {
        Self::Chapter(title.into(), blocks.into_iter().collect())
    }

    /// The model's inputs by where they came from, the assumed ones last.
    pub(crate) fn by_origin(inputs: &[(Origin, String)]) -> Self {
        Self::Terms(Self::origins(inputs))
    }

    /// The terms of [`Self::by_origin`].
    pub(crate) fn origins(inputs: &[(Origin, String)]) -> Vec<(String, String)> {
        let list = |&origin: &Origin| {
            let own: Vec<&str> =
                inputs.iter().filter(|input| input.0 == origin).map(|input| input.1.as_str()).collect();
            let (initial, rest) = origin.name().split_at(1);
            (!own.is_empty()).then(|| (initial.to_uppercase() + rest, own.join(", ")))
        };
        Origin::ALL.iter().filter_map(list).collect()
    }
}
