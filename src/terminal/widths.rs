//! How characters are grouped into cells. This has to agree with the program that laid the text out.

use unicode_width::UnicodeWidthChar;

pub const EMOJI_STYLE: char = '\u{fe0f}';
const JOINER: char = '\u{200d}';
/// tmux's own limit is near this; without one, a run of accents could grow a cell for ever.
const MAX_CLUSTER: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Widths {
    /// The character after a zero-width joiner shares the cell.
    pub joins_sequences: bool,
    /// The emoji selector and skin tones share the cell and make it wide.
    pub widens_emoji: bool,
}

pub enum Placement {
    /// A cell of its own, this wide.
    New(u8),
    /// Part of the cell before, which is now this wide.
    Joins(u8),
    Dropped,
}

pub fn char_width(c: char) -> u8 {
    if c == '\u{ad}' { 1 } else { c.width().unwrap_or(0).min(2) as u8 }
}

impl Widths {
    /// Where `c` goes after a cell that holds `before` and is `width` wide.
    pub fn place(self, before: &str, width: u8, c: char) -> Placement {
        if c.is_control() {
            return Placement::Dropped;
        }
        if c.is_ascii() {
            return Placement::New(1);
        }
        let is_flag_half = |c| ('\u{1f1e6}'..='\u{1f1ff}').contains(&c);
        let is_skin_tone = |c| ('\u{1f3fb}'..='\u{1f3ff}').contains(&c);
        let own = char_width(c);
        let joined = match before.chars().next_back() {
            None if own == 0 => return Placement::Dropped,
            Some(_) if c == EMOJI_STYLE && self.widens_emoji => 2,
            Some(_) if own == 0 => width,
            Some(JOINER) if self.joins_sequences => width,
            Some(last) if is_flag_half(last) && is_flag_half(c) && width == 1 => 2,
            Some(last) if self.widens_emoji && is_skin_tone(c) && !last.is_ascii() && !is_skin_tone(last) => 2,
            _ => return Placement::New(own),
        };
        if before.len() < MAX_CLUSTER { Placement::Joins(joined) } else { Placement::Dropped }
    }
}
