//! Aligned columns that can be written a page at a time.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::escape;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub(crate) const BUSY: Style = AnsiColor::Cyan.on_default();

/// A wider cell pushes its own row aside, and is never cut: names must survive copying.
const WIDEST_COLUMN: usize = 60;

pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(text: impl AsRef<str>, style: Style) -> Self {
        let text = match escape(text.as_ref()) {
            text if text.is_empty() => "-".into(),
            // "job" and "job " are two locks.
            text if text.trim() != text => format!("\"{text}\""),
            text => text.into(),
        };
        Self { text, style }
    }

    pub(crate) fn label(text: &'static str) -> Self {
        Self { text: text.into(), style: Style::new().bold() }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(text, PLAIN)
    }
}

pub(crate) type Row = Vec<Cell>;

pub(crate) fn heading(titles: &[&'static str]) -> Row {
    titles.iter().map(|title| Cell::label(title)).collect()
}

pub(crate) struct Table {
    widths: Vec<usize>,
    colour: bool,
}

impl Table {
    pub(crate) fn for_stdout() -> Self {
        Self { widths: Vec::new(), colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never }
    }

    /// Columns only ever widen, so a later page lines up with the earlier ones where it can.
    pub(crate) fn render(&mut self, rows: &[Row]) -> String {
        for row in rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.text.width().min(WIDEST_COLUMN).max(*width);
            }
        }
        let mut text = String::new();
        for row in rows {
            let mut gap = 0;
            for (width, cell) in self.widths.iter().zip(row) {
                let style = if self.colour { cell.style } else { PLAIN };
                text += &format!("{:gap$}{style}{}{style:#}", "", cell.text);
                gap = width.saturating_sub(cell.text.width()) + 2;
            }
            text.push('\n');
        }
        text
    }

    pub(crate) fn print(&mut self, rows: &[Row]) -> io::Result<()> {
        io::stdout().write_all(self.render(rows).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(table: &mut Table, rows: &[[&str; 2]]) -> String {
        table.render(&rows.iter().map(|row| row.map(Cell::from).into()).collect::<Vec<_>>())
    }

    fn plain() -> Table {
        Table { widths: Vec::new(), colour: false }
    }

    #[test]
    fn wide_characters_and_combining_marks_line_up() {
        let text = render(&mut plain(), &[["每日报表", "a"], ["cafe\u{301}", "b"], ["", "c"]]);
        assert_eq!(text, "每日报表  a\ncafe\u{301}      b\n-         c\n");
    }

    #[test]
    fn a_later_page_keeps_the_columns_of_an_earlier_one() {
        let mut table = plain();
        render(&mut table, &[["longer", "a"]]);
        assert_eq!(render(&mut table, &[["x", "b"]]), "x       b\n");
    }

    #[test]
    fn a_very_long_cell_is_kept_whole_and_moves_only_its_own_row() {
        let long = "x".repeat(512);
        let text = render(&mut plain(), &[[&long, "a"], ["y", "b"]]);
        assert_eq!(text, format!("{long}  a\n{:WIDEST_COLUMN$}  b\n", "y"));
    }

    #[test]
    fn outer_spaces_are_made_visible() {
        assert_eq!(render(&mut plain(), &[["job ", "a b"]]), "\"job \"  a b\n");
    }
}
