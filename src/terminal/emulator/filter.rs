//! Reads a client's output, keeps styles, modes and queries for itself, and passes text and movement on to vt100.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use ratatui::layout::Size;
use unicode_width::UnicodeWidthChar;

use super::looks::{Look, Looks};
use crate::terminal::cell::Rare;
use crate::terminal::color::Palette;
use crate::terminal::pen::Pen;
use crate::terminal::widths::{Placement, Widths};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Ask(Query),
    Copy(String),
    Bell,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Query {
    Identity,
    Model,
    Version,
    Foreground,
    Background,
    Indexed(u8),
    Shade,
    Cells,
    Pixels,
}

impl Query {
    pub fn answer(self, palette: &Palette, size: Size) -> String {
        let color = |what: &str, [r, g, b]: [u8; 3]| {
            format!("\x1b]{what};rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}\x1b\\")
        };
        match self {
            Self::Identity => "\x1b[?1;2c".into(),
            Self::Model => "\x1b[>0;0;0c".into(),
            Self::Version => format!("\x1bP>|codeman {}\x1b\\", env!("CARGO_PKG_VERSION")),
            Self::Foreground => color("10", palette.foreground.unwrap_or([229; 3])),
            Self::Background => color("11", palette.background.unwrap_or([0; 3])),
            Self::Indexed(index) => color(&format!("4;{index}"), palette.indexed(index)),
            Self::Shade => format!("\x1b[?997;{}n", if palette.is_light() { 2 } else { 1 }),
            Self::Cells => format!("\x1b[8;{};{}t", size.height, size.width),
            Self::Pixels => format!("\x1b[4;{};{}t", u32::from(size.height) * 32, u32::from(size.width) * 16),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tracking {
    #[default]
    Off,
    Buttons,
    Motion,
}

#[derive(Debug, Clone, Default)]
pub struct Modes {
    pub tracking: Tracking,
    pub cursor_hidden: bool,
    pub cursor_shape: u8,
    /// Inside a synchronized update: the screen is half drawn.
    pub mid_frame: bool,
    /// How many synchronized updates have ended.
    pub frames: u64,
}

/// What a control sequence may do to the screen's cells.
#[derive(PartialEq)]
enum Changes {
    Nothing,
    RestOfRow,
    CursorRow,
    AnyRow,
}

pub struct Filter {
    pub grid: vt100::Parser,
    pub looks: Looks,
    pub modes: Modes,
    pub changed: Vec<bool>,
    /// For each row, a column from which on all its cells are alike. vt100 is slow to give out cells one by one.
    pub tails: Vec<u16>,
    widths: Widths,
    pen: Pen,
    /// vt100's foreground stands for the pen as it is now.
    pen_sent: bool,
    /// Text and colours not yet given to vt100, and how many columns they take.
    run: String,
    run_width: usize,
    /// The cell just written, which the next character may join.
    last: String,
    last_width: u8,
    effects: Vec<Effect>,
}

impl Filter {
    pub fn new(grid: vt100::Parser, widths: Widths) -> Self {
        Self {
            changed: vec![true; grid.screen().size().0.get().into()],
            tails: vec![0; grid.screen().size().0.get().into()],
            grid,
            looks: Looks::new(),
            modes: Modes::default(),
            widths,
            pen: Pen::default(),
            pen_sent: true,
            run: String::new(),
            run_width: 0,
            last: String::new(),
            last_width: 0,
            effects: Vec::new(),
        }
    }

    pub fn finish(&mut self) -> Vec<Effect> {
        self.flush();
        self.looks.sweep(self.grid.screen());
        std::mem::take(&mut self.effects)
    }

    pub fn change_all(&mut self) {
        let rows = self.grid.screen().size().0.get().into();
        (self.changed, self.tails) = (vec![true; rows], vec![u16::MAX; rows]);
    }

    fn flush(&mut self) {
        if self.run.is_empty() {
            return;
        }
        let screen = self.grid.screen();
        let (y, x) = screen.cursor_position();
        if usize::from(x) + self.run_width > screen.size().1.get().into() {
            self.change_all();
        } else if self.run_width > 0 {
            self.changed[usize::from(y)] = true;
            self.tails[usize::from(y)] = self.tails[usize::from(y)].max(x + self.run_width as u16 + 1);
        }
        self.grid.process(self.run.as_bytes());
        self.run.clear();
        self.run_width = 0;
    }

    fn control(&mut self, sequence: std::fmt::Arguments, changes: Changes) {
        self.flush();
        self.last.clear();
        let (y, x) = self.grid.screen().cursor_position();
        match changes {
            Changes::AnyRow => self.change_all(),
            Changes::CursorRow => (self.changed[usize::from(y)], self.tails[usize::from(y)]) = (true, u16::MAX),
            Changes::RestOfRow => (self.changed[usize::from(y)], self.tails[usize::from(y)]) = (true, x),
            Changes::Nothing => {}
        }
        let _ = self.run.write_fmt(sequence);
        self.flush();
    }

    fn send_look(&mut self, ch: Option<char>, rest: &str) {
        let look = Look { style: self.pen.style, ch, rare: Rare::new(rest, self.pen.link.as_ref()) };
        let [high, middle, low] = self.looks.color(look);
        let _ = write!(self.run, "\x1b[38;2;{high};{middle};{low}m");
        self.pen_sent = ch.is_none();
    }

    fn send_pen(&mut self) {
        if !self.pen_sent {
            self.send_look(None, "");
        }
    }

    /// Writes the last cell as a stand-in of its width, with the real text in its look.
    fn send_stand_in(&mut self) {
        let text = std::mem::take(&mut self.last);
        let mut chars = text.chars();
        self.send_look(chars.next(), chars.as_str());
        self.run.push(if self.last_width == 2 { '一' } else { 'x' });
        self.last = text;
    }

    fn set_mode(&mut self, mode: u16, on: bool) {
        match mode {
            25 => self.modes.cursor_hidden = !on,
            1000 | 1002 | 1003 if !on => self.modes.tracking = Tracking::Off,
            1000 | 1002 if self.modes.tracking == Tracking::Off => self.modes.tracking = Tracking::Buttons,
            1003 => self.modes.tracking = Tracking::Motion,
            2026 => {
                self.modes.frames += u64::from(self.modes.mid_frame && !on);
                self.modes.mid_frame = on;
            }
            _ => {}
        }
    }

    fn ask(&mut self, query: Query) {
        self.effects.push(Effect::Ask(query));
    }
}

impl vte::Perform for Filter {
    fn print(&mut self, c: char) {
        match self.widths.place(&self.last, self.last_width, c) {
            Placement::New(width) => {
                self.last.clear();
                self.last.push(c);
                self.last_width = width;
                if c.is_ascii() || (c != '\u{fffd}' && c.width() == Some(width.into())) {
                    self.send_pen();
                    self.run.push(c);
                } else {
                    self.send_stand_in();
                }
            }
            Placement::Joins(width) => {
                let (mut text, back) = (std::mem::take(&mut self.last), self.last_width);
                self.control(format_args!("\x1b[{back}D"), Changes::Nothing);
                let screen = self.grid.screen();
                let room = screen.size().1.get().saturating_sub(screen.cursor_position().1);
                text.push(c);
                (self.last, self.last_width) = (text, if room < 2 { 1 } else { width });
                self.send_stand_in();
            }
            Placement::Dropped => return,
        }
        self.run_width += usize::from(self.last_width);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            0x07 => self.effects.push(Effect::Bell),
            b'\r' | b'\t' | 0x08 => self.control(format_args!("{}", char::from(byte)), Changes::Nothing),
            b'\n' => {
                self.flush();
                let row = |filter: &Self| filter.grid.screen().cursor_position().0;
                let before = row(self);
                self.control(format_args!("\n"), Changes::Nothing);
                if row(self) == before {
                    // It scrolled.
                    self.change_all();
                }
            }
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, intermediates: &[u8], _ignore: bool, action: char) {
        let mut numbers = params.iter().map(|param| param.first().copied().unwrap_or(0));
        let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        let changes = match (intermediates, action, first) {
            ([], 'A'..='H' | 'd' | 'f' | '`', _) => Changes::Nothing,
            ([], 'K', 0) => Changes::RestOfRow,
            ([], 'K' | 'X' | 'P' | '@', _) => Changes::CursorRow,
            ([], 'J' | 'L' | 'M' | 'S' | 'T' | 'r', _) => Changes::AnyRow,
            other => {
                match other {
                    ([], 'm', _) => {
                        self.pen.apply_sgr(params);
                        self.pen_sent = false;
                    }
                    ([b'?'], 'h' | 'l', _) => {
                        params.iter().flatten().for_each(|&mode| self.set_mode(mode, action == 'h'))
                    }
                    ([b' '], 'q', 0..=6) => self.modes.cursor_shape = first as u8,
                    ([], 'c', 0) => self.ask(Query::Identity),
                    ([b'>'], 'c', 0) => self.ask(Query::Model),
                    ([b'>'], 'q', 0) => self.ask(Query::Version),
                    ([b'?'], 'n', 996) => self.ask(Query::Shade),
                    ([], 't', 18) => self.ask(Query::Cells),
                    ([], 't', 14) => self.ask(Query::Pixels),
                    _ => {}
                }
                return;
            }
        };
        if changes != Changes::Nothing {
            // Erased cells take the pen's background.
            self.send_pen();
        }
        self.control(format_args!("\x1b[{first};{second}{action}"), changes);
    }

    fn osc_dispatch(&mut self, parts: &[&[u8]], _bell: bool) {
        match parts {
            [b"8", _, target @ ..] => {
                self.pen.apply_link(target);
                self.pen_sent = false;
            }
            [b"10", b"?"] => self.ask(Query::Foreground),
            [b"11", b"?"] => self.ask(Query::Background),
            [b"4", index, b"?"] => {
                let index = String::from_utf8_lossy(index).parse();
                self.effects.extend(index.map(|index| Effect::Ask(Query::Indexed(index))));
            }
            // A request to read the clipboard has `?` here, which does not decode.
            [b"52", _, data] => {
                let text = BASE64_STANDARD.decode(data).ok().filter(|bytes| !bytes.is_empty());
                self.effects.extend(text.map(|bytes| Effect::Copy(String::from_utf8_lossy(&bytes).into())));
            }
            _ => {}
        }
    }
}
