//! Turns frames into as few bytes as it can for the viewer's terminal.

mod scroll;
#[cfg(test)]
mod tests;
mod writer;

use ratatui::layout::Rect;

use super::cell::Cell;
use super::frame::{Cursor, Frame};
use super::widths::{EMOJI_STYLE, char_width};
use writer::Writer;

/// What the viewer's terminal can do beyond what all of them can.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Abilities {
    pub true_color: bool,
    /// Left and right margins, with their mode switched on.
    pub margins: bool,
    pub synchronized: bool,
    /// Curly and coloured underlines. Older terminals misread these sequences as other attributes.
    pub styled_underlines: bool,
    /// The emoji selector leaves a narrow character narrow, as it does in tmux before 3.4.
    pub narrow_emoji: bool,
}

#[derive(Default)]
pub struct Painter {
    pub abilities: Abilities,
    /// Past this many bytes, the rest of a frame is left for the next. The rows at the cursor always go.
    pub budget: Option<usize>,
    /// The rows that were left, in the order in which they are due.
    left: Vec<usize>,
    /// What the terminal shows now.
    shown: Frame,
    writer: Writer,
    cursor_shown: bool,
    cursor_shape: u8,
}

/// From this many blank cells on, erasing them is shorter than printing them.
const WORTH_ERASING: usize = 10;

impl Painter {
    /// The next paint starts from a cleared screen.
    pub fn forget(&mut self) {
        self.shown = Frame::default();
    }

    pub fn is_unfinished(&self) -> bool {
        !self.left.is_empty()
    }

    /// Appends what turns the screen into `frame`. Rows that moved within one of `panes` are scrolled there.
    pub fn paint(&mut self, frame: &mut Frame, panes: &[Rect], out: &mut Vec<u8>) {
        let mut rows = frame.take_touched();
        if self.is_unfinished() {
            rows = (0..frame.height()).collect();
        }
        self.writer.start(self.abilities, frame.width());
        if (self.shown.width(), self.shown.height()) != (frame.width(), frame.height()) {
            self.shown = Frame::new(frame.width() as u16, frame.height() as u16);
            self.writer.clear_screen();
            rows = (0..frame.height()).collect();
        }
        rows.retain(|&y| frame.row(y) != self.shown.row(y));
        let is_large = rows.len() > 1;
        if rows.len() > 2 {
            for &pane in panes {
                if let Some(found) = scroll::find(&self.shown, frame, pane, self.abilities.margins) {
                    self.writer.scroll(&found);
                    found.apply(&mut self.shown);
                    rows = (0..frame.height()).collect();
                }
            }
        }
        self.paint_rows(rows, frame);
        self.writer.end_link();

        let synchronize = is_large && self.abilities.synchronized;
        if synchronize {
            out.extend(b"\x1b[?2026h");
        }
        if self.cursor_shown && (frame.cursor.is_none() || (is_large && !synchronize)) {
            out.extend(b"\x1b[?25l");
            self.cursor_shown = false;
        }
        if let Some(cursor) = frame.cursor {
            self.place_cursor(cursor);
        }
        out.append(&mut self.writer.out);
        if synchronize {
            out.extend(b"\x1b[?2026l");
        }
    }

    fn paint_rows(&mut self, mut rows: Vec<usize>, frame: &Frame) {
        let at_cursor = |y: usize| frame.cursor.is_some_and(|cursor| (y..y + 3).contains(&cursor.at.y.into()));
        let resume = self.left.first().copied().unwrap_or(0);
        if self.budget.is_some() {
            rows.sort_by_key(|&y| (!at_cursor(y), y < resume, y));
        }
        self.left.clear();
        for y in rows {
            if at_cursor(y) || self.budget.is_none_or(|budget| self.writer.out.len() < budget) {
                paint_row(&mut self.writer, y, self.shown.row_mut(y), frame.row(y));
            } else if self.shown.row(y) != frame.row(y) {
                self.left.push(y);
            }
        }
    }

    fn place_cursor(&mut self, cursor: Cursor) {
        self.writer.move_to(cursor.at.x.into(), cursor.at.y.into());
        if self.cursor_shape != cursor.shape {
            self.cursor_shape = cursor.shape;
            self.writer.out.extend(format!("\x1b[{} q", cursor.shape).bytes());
        }
        if !std::mem::replace(&mut self.cursor_shown, true) {
            self.writer.out.extend(b"\x1b[?25h");
        }
    }
}

fn paint_row(writer: &mut Writer, y: usize, shown: &mut [Cell], wanted: &[Cell]) {
    let differs = |x: &usize| shown[*x] != wanted[*x];
    let Some(first) = (0..wanted.len()).find(differs) else { return };
    let end = (first..wanted.len()).rfind(differs).unwrap_or(first) + 1;
    let blank = Cell::default();
    let content_end = wanted.iter().rposition(|cell| *cell != blank).map_or(0, |x| x + 1);
    // Cells before this may have been drawn over by a character that the terminal takes to be wider than we do.
    let mut suspect_end = 0;
    // The cell before may be an emoji that spills into the first one changed.
    let mut x = first - usize::from(first > 0 && wanted[first - 1].width == 1);
    while x < end.max(suspect_end).min(wanted.len()) {
        let cell = &wanted[x];
        // Most cells are plain letters, or as they were.
        if cell.rare.is_none() && cell.width == 1 {
            if x >= suspect_end && shown[x] == *cell {
                x += 1;
                continue;
            }
            if cell.ch.is_ascii_graphic() || (cell.ch == ' ' && wanted.get(x + 1).is_some_and(|next| next.ch != ' ')) {
                writer.reach(x, y, wanted);
                writer.put(cell);
                x += 1;
                continue;
            }
        }
        // A narrow emoji is drawn wide by most terminals. It gets the blank after it, or else its narrow form.
        let spills = !writer.abilities.narrow_emoji && cell.width == 1 && cell.rest().contains(EMOJI_STYLE);
        let has_room = spills && wanted.get(x + 1).is_some_and(Cell::is_space);
        let span = x..(x + usize::from(cell.width.max(1)) + usize::from(spills)).min(wanted.len());
        if x >= suspect_end && shown[span.clone()] == wanted[span.clone()] {
            x += usize::from(cell.width.max(1)) + usize::from(has_room);
            continue;
        }
        if x >= content_end {
            writer.erase(x, y, None);
            break;
        }
        let blanks = wanted[x..content_end].iter().take_while(|cell| **cell == blank).count();
        let stale = (x..x + blanks).rfind(|&x| x < suspect_end || shown[x] != blank).map_or(0, |last| last + 1 - x);
        if stale >= WORTH_ERASING {
            writer.erase(x, y, Some(stale));
            x += stale;
            continue;
        }
        writer.reach(x, y, wanted);
        if is_width_certain(cell) {
            writer.put(cell);
            x += usize::from(cell.width.max(1));
            continue;
        }
        let covered = usize::from(cell.width) + usize::from(has_room);
        if covered == 2 {
            // In case the terminal draws it narrow.
            writer.move_to(x + 1, y);
            writer.put(&if has_room { wanted[x + 1].clone() } else { Cell::blank(cell.style) });
            writer.move_to(x, y);
        }
        if spills && !has_room {
            let narrow = format!("{}{}", cell.ch, cell.rest()).replace(EMOJI_STYLE, "");
            writer.put(&Cell::new(&narrow, 1, cell.style, cell.link()));
        } else {
            writer.put(cell);
        }
        writer.lose_cursor();
        let widest: usize = cell.rest().chars().chain([cell.ch]).map(|c| usize::from(char_width(c))).sum();
        suspect_end = suspect_end.max(x + widest);
        x += covered;
    }
    shown[first..end].clone_from_slice(&wanted[first..end]);
}

/// Whether every terminal moves its cursor by this cell's width: alphabets, box drawing and CJK.
fn is_width_certain(cell: &Cell) -> bool {
    cell.rest().is_empty()
        && matches!(cell.ch, ' '..='\u{ac}' | '\u{ae}'..='\u{10ff}' | '\u{1e00}'..='\u{22ff}' | '\u{2500}'..='\u{25fc}'
            | '\u{2800}'..='\u{28ff}' | '\u{3041}'..='\u{30ff}' | '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
}
