//! Everything about a cell but its place. vt100 carries the number of an entry as the cell's 24-bit foreground.

use std::collections::HashMap;
use std::sync::Arc;

use crate::terminal::cell::{Rare, Style};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Look {
    pub style: Style,
    /// Set where vt100 holds a stand-in of the right width.
    pub ch: Option<char>,
    pub rare: Option<Arc<Rare>>,
}

pub struct Looks {
    all: Vec<Look>,
    numbers: HashMap<Look, u32>,
    free: Vec<u32>,
    sweep_at: usize,
}

const FIRST_SWEEP: usize = 8192;

fn number(color: vt100::Color) -> u32 {
    match color {
        vt100::Color::Rgb(high, middle, low) => u32::from_be_bytes([0, high, middle, low]),
        _ => 0,
    }
}

impl Looks {
    pub fn new() -> Self {
        let numbers = HashMap::from([(Look::default(), 0)]);
        Self { all: vec![Look::default()], numbers, free: Vec::new(), sweep_at: FIRST_SWEEP }
    }

    pub fn get(&self, color: vt100::Color) -> &Look {
        self.all.get(number(color) as usize).unwrap_or(&self.all[0])
    }

    /// The foreground that stands for this look.
    pub fn color(&mut self, look: Look) -> [u8; 3] {
        let number = *self.numbers.entry(look).or_insert_with_key(|look| {
            let number = self.free.pop().unwrap_or_else(|| {
                self.all.push(Look::default());
                self.all.len() as u32 - 1
            });
            self.all[number as usize] = look.clone();
            number
        });
        let [_, color @ ..] = number.to_be_bytes();
        color
    }

    /// Once there are many entries, frees those that are no longer on the screen.
    pub fn sweep(&mut self, screen: &vt100::Screen) {
        if self.numbers.len() < self.sweep_at {
            return;
        }
        let (rows, columns) = screen.size();
        let cells = (0..rows.get()).flat_map(|y| (0..columns.get()).filter_map(move |x| screen.cell(y, x)));
        let mut used = vec![false; self.all.len()];
        for color in cells.map(vt100::Cell::fgcolor).chain([vt100::Color::Default, screen.fgcolor()]) {
            used[number(color) as usize] = true;
        }
        self.free.extend(self.numbers.extract_if(|_, number| !used[*number as usize]).map(|(_, number)| number));
        self.sweep_at = FIRST_SWEEP + 2 * self.numbers.len();
    }
}
