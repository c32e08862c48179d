//! Splits captured lines into their text and their pens.

use crate::terminal::pen::Pen;
use crate::terminal::widths::char_width;

#[derive(Default)]
struct Reader {
    text: String,
    pens: Vec<(usize, Pen)>,
    pen: Pen,
    column: usize,
    /// Between SO and SI, letters stand for DEC's line-drawing set.
    line_drawing: bool,
}

/// The text ends with a newline, and the first pen starts at 0.
pub fn styled_text(lines: &str) -> (String, Vec<(usize, Pen)>) {
    let mut reader = Reader { pens: vec![(0, Pen::default())], ..Reader::default() };
    vte::Parser::new().advance(&mut reader, lines.as_bytes());
    if !reader.text.ends_with('\n') {
        reader.text.push('\n');
    }
    (reader.text, reader.pens)
}

impl Reader {
    fn note_pen(&mut self) {
        self.pens.pop_if(|(start, _)| *start == self.text.len());
        self.pens.push((self.text.len(), self.pen.clone()));
    }
}

impl vte::Perform for Reader {
    fn print(&mut self, c: char) {
        let drawn = || "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·".chars().nth((c as usize).checked_sub('`' as usize)?);
        self.text.push(if self.line_drawing { drawn().unwrap_or(c) } else { c });
        self.column += usize::from(char_width(c));
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                self.text.push('\n');
                self.column = 0;
            }
            b'\t' => (self.column % 8..8).for_each(|_| self.print(' ')),
            0x0e | 0x0f => self.line_drawing = byte == 0x0e,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        if action == 'm' {
            self.pen.apply_sgr(params);
            self.note_pen();
        }
    }

    fn osc_dispatch(&mut self, parts: &[&[u8]], _: bool) {
        if let [b"8", _, target @ ..] = parts {
            self.pen.apply_link(target);
            self.note_pen();
        }
    }
}
