//! One place on a screen.

use std::sync::Arc;

use super::color::Color;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub fg: Color,
    pub bg: Color,
    pub underline_color: Color,
    /// 0 for none, then single, double, curly, dotted and dashed, as in SGR `4:n`.
    pub underline: u8,
    pub flags: u8,
}

impl Style {
    pub const BOLD: u8 = 1;
    pub const DIM: u8 = 1 << 1;
    pub const ITALIC: u8 = 1 << 2;
    pub const BLINK: u8 = 1 << 3;
    pub const REVERSE: u8 = 1 << 4;
    pub const HIDDEN: u8 = 1 << 5;
    pub const STRIKE: u8 = 1 << 6;
    pub const OVERLINE: u8 = 1 << 7;

    /// Each flag with the SGR codes that set and clear it.
    pub(super) const CODES: [(u8, u16, u16); 8] = [
        (Self::BOLD, 1, 22),
        (Self::DIM, 2, 22),
        (Self::ITALIC, 3, 23),
        (Self::BLINK, 5, 25),
        (Self::REVERSE, 7, 27),
        (Self::HIDDEN, 8, 28),
        (Self::STRIKE, 9, 29),
        (Self::OVERLINE, 53, 55),
    ];
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cell {
    /// The first character of what is shown.
    pub ch: char,
    /// 1 or 2; 0 for the right half of a wide cell.
    pub width: u8,
    pub style: Style,
    pub rare: Option<Arc<Rare>>,
}

/// What few cells have, kept apart so that the others are quick to copy and compare.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Rare {
    /// The characters after the first: accents, joiners and the like.
    pub rest: String,
    pub link: Option<Arc<str>>,
}

impl Rare {
    pub fn new(rest: &str, link: Option<&Arc<str>>) -> Option<Arc<Self>> {
        (!rest.is_empty() || link.is_some()).then(|| Arc::new(Self { rest: rest.into(), link: link.cloned() }))
    }
}

impl Default for Cell {
    fn default() -> Self {
        Self::blank(Style::default())
    }
}

impl Cell {
    pub fn blank(style: Style) -> Self {
        Self { ch: ' ', width: 1, style, rare: None }
    }

    pub fn new(text: &str, width: u8, style: Style, link: Option<&Arc<str>>) -> Self {
        let mut chars = text.chars();
        Self { ch: chars.next().unwrap_or(' '), width, style, rare: Rare::new(chars.as_str(), link) }
    }

    pub fn right_half() -> Self {
        Self { width: 0, ..Self::default() }
    }

    pub fn rest(&self) -> &str {
        self.rare.as_ref().map_or("", |rare| &rare.rest)
    }

    pub fn link(&self) -> Option<&Arc<str>> {
        self.rare.as_ref()?.link.as_ref()
    }

    pub fn is_space(&self) -> bool {
        self.ch == ' ' && self.width == 1 && self.rest().is_empty()
    }

    pub fn push_text(&self, text: &mut String) {
        if self.width > 0 {
            text.push(self.ch);
            text.push_str(self.rest());
        }
    }
}

pub fn text_of(cells: &[Cell]) -> String {
    let mut text = String::new();
    cells.iter().for_each(|cell| cell.push_text(&mut text));
    text
}
