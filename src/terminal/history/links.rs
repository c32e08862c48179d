//! Words and web addresses, whole even where they run over several rows.

use super::{Dialect, History, Point};
use crate::terminal::cell::{Cell, text_of};

/// How far back links are listed.
const LINK_ROWS: usize = 400;

/// Where the address in a run of cells without spaces starts and ends, if it holds one.
fn address_in(word: &[Cell]) -> Option<(usize, usize)> {
    let starts_with =
        |at: usize, prefix: &str| word[at..].iter().map(|cell| cell.ch).take(prefix.len()).eq(prefix.chars());
    let start = (0..word.len()).find(|&at| starts_with(at, "https://") || starts_with(at, "http://"))?;
    let mut end = start + word[start..].iter().take_while(|cell| !"\"<>`│".contains(cell.ch)).count();
    let count = |end: usize, c| word[start..end].iter().filter(|cell| cell.ch == c).count();
    // Punctuation at the end belongs to the sentence, unless it closes a bracket within the address.
    while match word[end - 1].ch {
        ')' => count(end, ')') > count(end, '('),
        ']' => count(end, ']') > count(end, '['),
        last => ".,;:!?'".contains(last),
    } {
        end -= 1;
    }
    Some((start, end))
}

fn is_gap(cell: &Cell) -> bool {
    cell.width > 0 && cell.ch.is_whitespace()
}

impl History {
    /// The first and last cell of the word at a point. An address or a path is one word.
    pub fn word_at(&self, point: Point, dialect: &Dialect) -> (Point, Point) {
        let (first, last) = self.line_at(point.row, dialect);
        let (points, cells): (Vec<Point>, Vec<Cell>) = self.flow(first, last, dialect).unzip();
        let Some(at) = points.iter().position(|other| *other == point).filter(|&at| !is_gap(&cells[at])) else {
            return (point, point);
        };
        let around = |belongs: &dyn Fn(&Cell) -> bool| {
            let start = at - cells[..at].iter().rev().take_while(|cell| belongs(cell)).count();
            (start, at + cells[at..].iter().take_while(|cell| belongs(cell)).count().max(1))
        };
        let (start, end) = around(&|cell| !is_gap(cell));
        let address = address_in(&cells[start..end]).map(|(from, to)| (start + from, start + to));
        let (start, mut end) = address.filter(|(from, to)| (*from..*to).contains(&at)).unwrap_or_else(|| {
            around(&|cell| cell.width == 0 || cell.ch.is_alphanumeric() || "_-./~@+%".contains(cell.ch))
        });
        while end - 1 > at && cells[end - 1].ch == '.' {
            end -= 1;
        }
        (points[start], points[end - 1])
    }

    /// Addresses in the text and behind OSC 8 links, newest first, each once.
    pub fn links(&self, dialect: &Dialect) -> Vec<String> {
        let end = Point { row: self.row_count(), column: 0 };
        let start = Point { row: self.row_count().saturating_sub(LINK_ROWS), column: 0 };
        let cells: Vec<Cell> = self.flow(start, end, dialect).map(|(_, cell)| cell).collect();
        let mut links: Vec<String> = Vec::new();
        for word in cells.rsplit(is_gap) {
            let behind = word.iter().find_map(Cell::link).map(|link| link.to_string());
            let found = behind.or_else(|| address_in(word).map(|(start, end)| text_of(&word[start..end])));
            links.extend(found.filter(|link| !links.contains(link)));
        }
        links
    }
}
