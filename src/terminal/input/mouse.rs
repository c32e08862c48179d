//! Mouse reports, in and out.

use ratatui::layout::Position;

use super::parameters;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mouse {
    pub at: Position,
    /// The report's button and modifier bits.
    code: u32,
    released: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MouseKind {
    /// These three are of the left button.
    Press,
    Drag,
    Release,
    /// Rows to scroll by, negative for up.
    Wheel(isize),
    Hover,
    Other,
}

const MODIFIERS: u32 = 0b1_1100;
const WHEEL_ROWS: isize = 3;

impl Mouse {
    pub(super) fn decode(unit: &[u8]) -> Option<Self> {
        let (code, x, y, released) = match unit {
            [_, _, b'M', code, x, y] => {
                let [code, x, y] = [code, x, y].map(|byte| u32::from(byte.wrapping_sub(32)));
                // This older form does not say which button was released.
                if code & !MODIFIERS == 3 { (code & MODIFIERS, x, y, true) } else { (code, x, y, false) }
            }
            [_, _, b'<', inside @ .., last @ (b'M' | b'm')] => {
                let [code, x, y] = &parameters(inside)[..] else { return None };
                (code[0], x[0], y[0], *last == b'm')
            }
            _ => return None,
        };
        let from_zero = |number: u32| u16::try_from(number.saturating_sub(1)).ok();
        Some(Self { at: Position::new(from_zero(x)?, from_zero(y)?), code, released })
    }

    pub fn kind(self) -> MouseKind {
        match (self.code & !MODIFIERS, self.released) {
            (0, false) => MouseKind::Press,
            (0, true) => MouseKind::Release,
            (32, _) => MouseKind::Drag,
            (35, _) => MouseKind::Hover,
            (64, _) => MouseKind::Wheel(-WHEEL_ROWS),
            (65, _) => MouseKind::Wheel(WHEEL_ROWS),
            _ => MouseKind::Other,
        }
    }

    pub fn with_shift(self) -> bool {
        self.code & 4 != 0
    }

    /// The SGR report for a pane whose first cell is at `origin`.
    pub fn encode(self, origin: Position) -> String {
        let (x, y) = (self.at.x.saturating_sub(origin.x) + 1, self.at.y.saturating_sub(origin.y) + 1);
        format!("\x1b[<{};{x};{y}{}", self.code, if self.released { 'm' } else { 'M' })
    }
}
