//! The whole screen as it should look.

use ratatui::buffer::{self, CellWidth};
use ratatui::layout::Position;
use ratatui::style::{self, Modifier};

use super::cell::{Cell, Style};
use super::color::Color;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor {
    pub at: Position,
    /// As in DECSCUSR; 0 is the viewer's own.
    pub shape: u8,
}

#[derive(Debug, Clone, Default)]
pub struct Frame {
    width: usize,
    cells: Vec<Cell>,
    /// The rows that were handed out for writing since the last paint.
    touched: Vec<bool>,
    pub cursor: Option<Cursor>,
}

impl Frame {
    pub fn new(width: u16, height: u16) -> Self {
        let (width, height) = (usize::from(width), usize::from(height));
        Self { width, cells: vec![Cell::default(); width * height], touched: vec![true; height], cursor: None }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.touched.len()
    }

    pub fn row(&self, y: usize) -> &[Cell] {
        &self.cells[y * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, y: usize) -> &mut [Cell] {
        self.touched[y] = true;
        &mut self.cells[y * self.width..][..self.width]
    }

    /// The rows touched since the last call, with any wide cell that was cut in two blanked.
    pub(super) fn take_touched(&mut self) -> Vec<usize> {
        let rows: Vec<usize> = (0..self.height()).filter(|&y| self.touched[y]).collect();
        for &y in &rows {
            mend(self.row_mut(y));
        }
        self.touched.fill(false);
        rows
    }
}

fn mend(row: &mut [Cell]) {
    let mut x = 0;
    while x < row.len() {
        match row[x].width {
            1 => {}
            2 if row.get(x + 1).is_some_and(|next| next.width == 0) => x += 1,
            _ => row[x] = Cell::blank(row[x].style),
        }
        x += 1;
    }
}

impl From<&buffer::Cell> for Cell {
    fn from(cell: &buffer::Cell) -> Self {
        let modifiers = [
            (Modifier::BOLD, Style::BOLD),
            (Modifier::DIM, Style::DIM),
            (Modifier::ITALIC, Style::ITALIC),
            (Modifier::REVERSED, Style::REVERSE),
        ];
        let style = Style {
            fg: cell.fg.into(),
            bg: cell.bg.into(),
            underline: cell.modifier.contains(Modifier::UNDERLINED).into(),
            flags: modifiers
                .iter()
                .filter(|(modifier, _)| cell.modifier.contains(*modifier))
                .map(|(_, flag)| flag)
                .sum(),
            ..Style::default()
        };
        match cell.symbol() {
            " " => Self::blank(style),
            // The last line of defence: no text drawn by a widget can act on the terminal.
            symbol if symbol.contains(char::is_control) => Self::blank(style),
            symbol => Self::new(symbol, symbol.cell_width().clamp(1, 2) as u8, style, None),
        }
    }
}

impl From<style::Color> for Color {
    fn from(color: style::Color) -> Self {
        match color {
            style::Color::Rgb(red, green, blue) => Self::rgb([red, green, blue]),
            style::Color::Indexed(index) => Self::indexed(index),
            _ => Self::DEFAULT,
        }
    }
}
