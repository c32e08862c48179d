//! The terminal's answers to our questions.

use super::parameters;
use crate::terminal::color::Rgb;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Foreground(Rgb),
    Background(Rgb),
    Indexed(u8, Rgb),
    /// It has this private mode.
    Mode(u32),
    /// It speaks the kitty keyboard protocol, and has it switched on.
    Keyboard,
    /// It lists OSC 52 among its features.
    Clipboard,
    /// It draws a narrow character with the emoji selector in one cell.
    NarrowEmoji,
    /// It went from light to dark, or back.
    ShadeChanged,
    /// It has drawn everything up to our status request.
    CaughtUp,
}

impl Report {
    pub(super) fn decode(unit: &[u8]) -> Option<Self> {
        match &unit[1..] {
            b"[2;2R" => Some(Self::NarrowEmoji),
            b"[0n" => Some(Self::CaughtUp),
            b"[?997;1n" | b"[?997;2n" => Some(Self::ShadeChanged),
            [b'[', b'?', inside @ .., b'$', b'y'] => match &parameters(inside)[..] {
                [mode, state] if matches!(state[0], 1..=3) => Some(Self::Mode(mode[0])),
                _ => None,
            },
            [b'[', b'?', flags @ .., b'u'] => (parameters(flags)[0][0] & 1 == 1).then_some(Self::Keyboard),
            [b'[', b'?', list @ .., b'c'] => parameters(list)[1..].contains(&vec![52]).then_some(Self::Clipboard),
            [b']', text @ ..] => {
                let text = str::from_utf8(text).ok()?.trim_end_matches(['\x07', '\x1b', '\\']);
                match text.split(';').collect::<Vec<_>>()[..] {
                    ["10", color] => parse_color(color).map(Self::Foreground),
                    ["11", color] => parse_color(color).map(Self::Background),
                    ["4", index, color] => Some(Self::Indexed(index.parse().ok()?, parse_color(color)?)),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// `rgb:R/G/B`, with one to four hexadecimal digits each.
fn parse_color(text: &str) -> Option<Rgb> {
    let mut channels = text.split_once(':')?.1.split('/').map(|digits| {
        let value = u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?;
        Some((value * 255).div_euclid((1 << (4 * digits.len())) - 1) as u8)
    });
    Some([channels.next()??, channels.next()??, channels.next()??])
}
