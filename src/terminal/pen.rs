//! The style and link that text is being written with, read from SGR and OSC 8 sequences.

use std::sync::Arc;

use super::cell::Style;
use super::color::Color;

const MAX_LINK: usize = 8192;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pen {
    pub style: Style,
    pub link: Option<Arc<str>>,
}

impl Pen {
    pub fn apply_sgr(&mut self, params: &vte::Params) {
        let style = &mut self.style;
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match *param {
                [0] => *style = Style::default(),
                [4] => style.underline = 1,
                [4, kind] => style.underline = kind.min(5) as u8,
                [21] => style.underline = 2,
                [24] => style.underline = 0,
                [code @ 30..=37] => style.fg = Color::indexed(code as u8 - 30),
                [code @ 40..=47] => style.bg = Color::indexed(code as u8 - 40),
                [code @ 90..=97] => style.fg = Color::indexed(code as u8 - 82),
                [code @ 100..=107] => style.bg = Color::indexed(code as u8 - 92),
                [38, ref rest @ ..] => style.fg = extended_color(rest, &mut params),
                [48, ref rest @ ..] => style.bg = extended_color(rest, &mut params),
                [58, ref rest @ ..] => style.underline_color = extended_color(rest, &mut params),
                [39] => style.fg = Color::DEFAULT,
                [49] => style.bg = Color::DEFAULT,
                [59] => style.underline_color = Color::DEFAULT,
                // How capture-pane writes an overline.
                [5, 3] => style.flags |= Style::OVERLINE,
                [code] => {
                    for (flag, on, off) in Style::CODES {
                        if code == on {
                            style.flags |= flag;
                        } else if code == off {
                            style.flags &= !flag;
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Takes the parts of an OSC 8 sequence that follow its parameters.
    pub fn apply_link(&mut self, parts: &[&[u8]]) {
        let target = String::from_utf8(parts.join(&b';')).unwrap_or_default();
        let usable = (1..=MAX_LINK).contains(&target.len()) && !target.contains(char::is_control);
        self.link = usable.then(|| target.into());
    }
}

/// The colour after 38, 48 or 58, whether written with colons or with semicolons.
fn extended_color<'a>(colons: &[u16], following: &mut impl Iterator<Item = &'a [u16]>) -> Color {
    let mut next = || following.next().and_then(|param| param.first().copied()).unwrap_or(0) as u8;
    match *colons {
        [5, index] => Color::indexed(index as u8),
        [2, .., red, green, blue] => Color::rgb([red as u8, green as u8, blue as u8]),
        [] => match next() {
            5 => Color::indexed(next()),
            2 => Color::rgb([next(), next(), next()]),
            _ => Color::DEFAULT,
        },
        _ => Color::DEFAULT,
    }
}
