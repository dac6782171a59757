//! The one table, for every medium.

use super::{Block, Text};

/// A row from values of any types that can be shown.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($crate::output::Text::from($cell)),*] };
}
pub(crate) use cells;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alignment {
    Left,
    Right,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) title: Text,
    pub(super) alignment: Alignment,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) cells: Vec<Text>,
    /// What stands under the row.
    pub(super) details: Vec<Block>,
}

/// Columns are added from the left: `Table::default().words(["server"]).figures(["count", "failed"])`.
/// Where no column has a title there is no header, and without rows nothing is shown.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Row>,
    pub(super) notes: Vec<Text>,
    /// Whether the first title is the table's own, so that the rows are indented under it.
    pub(super) is_titled: bool,
}

impl Table {
    /// A table whose first column holds the rows' names, under the title of the whole.
    pub(crate) fn titled(title: impl Into<Text>) -> Self {
        Self { is_titled: true, ..Self::default() }.words([title])
    }

    /// Adds columns that are aligned to the left.
    pub(crate) fn words(self, titles: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.with(Alignment::Left, titles)
    }

    /// Adds columns that are aligned to the right.
    pub(crate) fn figures(self, titles: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.with(Alignment::Right, titles)
    }

    /// A row may end before the last column.
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Text>>) {
        self.row_with(cells, Vec::new());
    }

    pub(crate) fn row_with(&mut self, cells: impl IntoIterator<Item = impl Into<Text>>, details: Vec<Block>) {
        let mut cells: Vec<Text> = cells.into_iter().map(Into::into).collect();
        debug_assert!(cells.len() <= self.columns.len(), "a cell has no column");
        cells.resize(self.columns.len(), Text::default());
        self.rows.push(Row { cells, details });
    }

    pub(crate) fn note(&mut self, note: impl Into<Text>) {
        self.notes.push(note.into());
    }

    pub(crate) fn block(self) -> Block {
        Block::Table(self)
    }

    pub(super) fn header(&self) -> Option<Vec<Text>> {
        let has_title = self.columns.iter().any(|column| !column.title.is_empty());
        has_title.then(|| self.columns.iter().map(|column| column.title.clone()).collect())
    }

    fn with(mut self, alignment: Alignment, titles: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.columns.extend(titles.into_iter().map(|title| Column { title: title.into(), alignment }));
        self
    }
}
