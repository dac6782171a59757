//! Columns that line up in a terminal.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::style::{STRONG, paint};

/// Rows of cells, which may be painted. Foreign text must already be `printable`.
pub(crate) struct Table {
    alignment: String,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// `alignment` has an `l` or an `r` for each column; its last letter also serves any further ones.
    pub(crate) fn new(alignment: impl Into<String>) -> Self {
        Self { alignment: alignment.into(), rows: Vec::new() }
    }

    pub(crate) fn header<T: fmt::Display>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.row(cells.into_iter().map(|cell| paint(STRONG, cell)));
    }

    pub(crate) fn row<T: fmt::Display>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    fn is_right_aligned(&self, column: usize) -> bool {
        let letters = self.alignment.as_bytes();
        letters.get(column).or(letters.last()) == Some(&b'r')
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for (column, cell) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths[column] = widths[column].max(width(cell));
        }
        for row in &self.rows {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let (shown, padding) = (width(cell), " ".repeat(widths[column] - width(cell)));
                let cell = if shown == 0 { "" } else { cell };
                line.extend(if self.is_right_aligned(column) {
                    [&padding, cell, "  "]
                } else {
                    [cell, &padding, "  "]
                });
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// The columns that `text` takes on screen.
pub(crate) fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(UnicodeWidthStr::width).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_and_wide_characters_do_not_shift_columns() {
        let mut table = Table::new("lr");
        table.header(["name", "n"]);
        table.row(["証明", "120"]);
        let plain = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(plain, "name    n\n証明  120\n");
    }
}
