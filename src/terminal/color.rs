//! Colours, and what the viewer's terminal says about its own.

pub type Rgb = [u8; 3];

/// One integer, because frames are compared cell by cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Color(u32);

pub enum ColorKind {
    Default,
    Indexed(u8),
    Rgb(Rgb),
}

impl Color {
    pub const DEFAULT: Self = Self(0);

    pub const fn indexed(index: u8) -> Self {
        Self(u32::from_be_bytes([1, 0, 0, index]))
    }

    pub const fn rgb([red, green, blue]: Rgb) -> Self {
        Self(u32::from_be_bytes([2, red, green, blue]))
    }

    pub fn kind(self) -> ColorKind {
        match self.0.to_be_bytes() {
            [1, .., index] => ColorKind::Indexed(index),
            [2, rgb @ ..] => ColorKind::Rgb(rgb),
            _ => ColorKind::Default,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Palette {
    pub foreground: Option<Rgb>,
    pub background: Option<Rgb>,
    pub ansi: [Option<Rgb>; 16],
}

const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];

impl Palette {
    pub fn is_light(&self) -> bool {
        self.background.is_some_and(|background| luminance(background) > 0.3)
    }

    /// The viewer's own colour where it told us, otherwise xterm's.
    pub fn indexed(&self, index: u8) -> Rgb {
        let own = self.ansi.get(usize::from(index)).copied().flatten();
        own.unwrap_or_else(|| match index {
            7 => [229; 3],
            8 => [127; 3],
            0..16 => [0, 1, 2].map(|bit| (index >> bit & 1) * if index < 8 { 205 } else { 255 }),
            16..232 => [36, 6, 1].map(|step| CUBE[usize::from((index - 16) / step % 6)]),
            232.. => [8 + 10 * (index - 232); 3],
        })
    }
}

/// The nearest of the 240 colours that are the same in every 256-colour terminal.
pub fn nearest_indexed(rgb: Rgb) -> u8 {
    let level = |value: u8| (0..6u8).min_by_key(|&level| CUBE[usize::from(level)].abs_diff(value)).unwrap_or(0);
    let in_cube = 16 + 36 * level(rgb[0]) + 6 * level(rgb[1]) + level(rgb[2]);
    let mean = rgb.iter().map(|&value| u16::from(value)).sum::<u16>() / 3;
    let grey = 232 + (mean.saturating_sub(3) / 10).min(23) as u8;
    let distance = |index: u8| -> u32 {
        Palette::default().indexed(index).iter().zip(rgb).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    if distance(grey) < distance(in_cube) { grey } else { in_cube }
}

/// Relative luminance, from 0 for black to 1 for white.
pub fn luminance(rgb: Rgb) -> f32 {
    let [red, green, blue] = rgb.map(|value| (f32::from(value) / 255.0).powf(2.2));
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}

pub fn blend(from: Rgb, to: Rgb, share: f32) -> Rgb {
    [0, 1, 2].map(|n| (f32::from(from[n]) * (1.0 - share) + f32::from(to[n]) * share + 0.5) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fixed_colour_is_its_own_nearest() {
        for index in 16..=255 {
            assert_eq!(nearest_indexed(Palette::default().indexed(index)), index);
        }
    }
}
