//! A still copy of a pane's screen and history, to scroll through, search and select from.

mod copy;
mod links;
mod parse;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use copy::Dialect;

use super::cell::Cell;
use super::color::{Color, Rgb};
use super::pen::Pen;
use super::widths::{Placement, Widths};

/// Text is kept as text and turned into cells a row at a time: 50,000 rows of cells would take 300 MB.
pub struct History {
    columns: u16,
    widths: Widths,
    /// All lines, each ended by a newline.
    text: String,
    /// Where in the text the pen changes.
    pens: Vec<(usize, Pen)>,
    rows: Vec<Range<usize>>,
    blank: Cell,
    /// For the last rows, what the cells past the text look like.
    ends: Vec<Cell>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub row: usize,
    pub column: usize,
}

/// One cell's text: where it is, and how wide.
type Cluster = (Range<usize>, u8);

impl History {
    /// Reads lines with SGR and OSC 8 sequences, and wraps them at `columns`.
    pub fn parse(lines: &str, columns: u16, widths: Widths) -> Self {
        let (text, pens) = parse::styled_text(lines);
        let mut history = Self {
            columns: columns.max(2),
            widths,
            text,
            pens,
            rows: Vec::new(),
            blank: Cell::default(),
            ends: Vec::new(),
        };
        let (mut rows, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', history.text.as_bytes()) {
            // No character is wider than it is long.
            if end - start > history.columns.into() {
                let mut used = 0;
                for (range, width) in history.clusters(start..end) {
                    if used + u16::from(width) > history.columns {
                        rows.push(start..range.start);
                        (start, used) = (range.start, 0);
                    }
                    used += u16::from(width);
                }
            }
            rows.push(start..end);
            start = end + 1;
        }
        history.rows = rows;
        history
    }

    /// Gives plain text and empty cells these colours.
    pub fn with_colors(mut self, foreground: Option<Rgb>, background: Option<Rgb>) -> Self {
        for (_, Pen { style, .. }) in &mut self.pens {
            for (color, plain) in [(&mut style.fg, foreground), (&mut style.bg, background)] {
                *color = plain.filter(|_| *color == Color::DEFAULT).map_or(*color, Color::rgb);
            }
        }
        self.blank.style.bg = background.map_or(Color::DEFAULT, Color::rgb);
        self
    }

    /// A capture leaves out cells that were erased at the end of a row, even to a colour. These stand in for them.
    pub fn with_ends(self, ends: Vec<Cell>) -> Self {
        Self { ends, ..self }
    }

    fn clusters(&self, range: Range<usize>) -> Vec<Cluster> {
        let mut clusters: Vec<Cluster> = Vec::with_capacity(range.len());
        for (offset, c) in self.text[range.clone()].char_indices() {
            let (start, end) = (range.start + offset, range.start + offset + c.len_utf8());
            let (before, width) = clusters.last().map_or(("", 0), |(range, width)| (&self.text[range.clone()], *width));
            match (self.widths.place(before, width, c), clusters.last_mut()) {
                (Placement::New(width), _) => clusters.push((start..end, width)),
                (Placement::Joins(width), Some(last)) => *last = (last.0.start..end, width),
                _ => {}
            }
        }
        clusters
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn columns(&self) -> usize {
        self.columns.into()
    }

    fn row_text(&self, row: usize) -> &str {
        self.rows.get(row).map_or("", |range| &self.text[range.clone()])
    }

    /// Whether the terminal wrapped this row into the next.
    fn is_wrapped(&self, row: usize) -> bool {
        self.rows.get(row + 1).is_some_and(|next| next.start == self.rows[row].end)
    }

    /// Fills `cells` with the row, and with blanks after it.
    pub fn read_row(&self, row: usize, cells: &mut [Cell]) {
        let range = self.rows.get(row).cloned().unwrap_or_default();
        let mut pen = self.pens.partition_point(|(start, _)| *start <= range.start) - 1;
        let mut cells = cells.iter_mut();
        for (range, width) in self.clusters(range) {
            while self.pens.get(pen + 1).is_some_and(|(start, _)| *start <= range.start) {
                pen += 1;
            }
            let (Pen { style, link }, Some(cell)) = (&self.pens[pen].1, cells.next()) else { break };
            *cell = Cell::new(&self.text[range], width, *style, link.as_ref());
            if width == 2 {
                cells.next().into_iter().for_each(|cell| *cell = Cell::right_half());
            }
        }
        let end = (row + self.ends.len()).checked_sub(self.rows.len()).and_then(|index| self.ends.get(index));
        cells.for_each(|cell| *cell = end.unwrap_or(&self.blank).clone());
    }

    pub fn cells(&self, row: usize) -> Vec<Cell> {
        let mut cells = vec![Cell::default(); self.columns()];
        self.read_row(row, &mut cells);
        cells
    }

    fn point_at(&self, offset: usize) -> Point {
        let row = self.rows.partition_point(|range| range.start <= offset).saturating_sub(1);
        let before = self.clusters(self.rows[row].clone()).into_iter().take_while(|(range, _)| range.end <= offset);
        Point { row, column: before.map(|(_, width)| usize::from(width)).sum() }
    }

    fn offset_at(&self, point: Point) -> usize {
        let range = self.rows.get(point.row).cloned().unwrap_or(self.text.len()..self.text.len());
        let mut column = 0;
        let found = self.clusters(range.clone()).into_iter().find(|(_, width)| {
            column += usize::from(*width);
            column > point.column
        });
        found.map_or(range.end, |(range, _)| range.start)
    }

    /// The first and last cell of the next match after or before `from`, going round at the ends.
    /// Letter case counts only if the query has a capital.
    pub fn find(&self, query: &str, from: Point, forward: bool) -> Option<(Point, Point)> {
        let folded = (!query.contains(char::is_uppercase)).then(|| fold_case(&self.text));
        let (text, query) = (folded.as_ref().unwrap_or(&self.text).as_bytes(), query.as_bytes());
        let offset = self.offset_at(from);
        let start = if query.is_empty() {
            None
        } else if forward {
            let after = (offset + 1).min(text.len());
            memchr::memmem::find(&text[after..], query)
                .map(|found| after + found)
                .or_else(|| memchr::memmem::find(text, query))
        } else {
            let before = (offset + query.len() - 1).min(text.len());
            memchr::memmem::rfind(&text[..before], query).or_else(|| memchr::memmem::rfind(text, query))
        }?;
        Some((self.point_at(start), self.point_at(start + query.len() - 1)))
    }

    /// How many rows this later, longer copy has above the first row of `part`. `expected` is right unless rows
    /// have since dropped off the top.
    pub fn rows_above(&self, part: &Self, expected: usize) -> usize {
        // The first row may be the tail of a line, and the last ones were still on the screen.
        let compared = 1..(part.row_count() / 2).min(200);
        let fits = |above: &usize| compared.clone().all(|row| self.row_text(above + row) == part.row_text(row));
        (0..=expected).rev().find(fits).unwrap_or(0)
    }
}

/// Lower case, as far as that leaves every character where it was.
fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars()
        .map(|c| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c))
        .collect()
}
