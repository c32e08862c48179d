//! What a key is, for our own bindings, and the bytes that stand for it on the way to an agent.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers as Mods};

use super::{ESC, parameters};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    /// A shifted character has no Shift modifier. A key that we do not know has the code `Null`.
    pub event: KeyEvent,
    /// As typed, except that an extended key with a classic form has that form. We ask the terminal for extended
    /// keys to tell Shift+Enter from Enter, and programs that did not ask must not be affected.
    pub bytes: Vec<u8>,
}

/// Caps Lock and Num Lock, which the kitty protocol reports among the modifiers.
const LOCKS: u32 = 0b1100_0000;

impl Key {
    pub fn decode(unit: &[u8]) -> Self {
        let (code, modifiers) = match unit {
            [ESC, b'[' | b'O', inside @ .., last] => return Self::from_sequence(unit, inside, *last),
            [ESC, rest @ ..] if !rest.is_empty() => (plain(rest).0, plain(rest).1 | Mods::ALT),
            _ => plain(unit),
        };
        Self { event: KeyEvent::new(code, modifiers), bytes: unit.into() }
    }

    fn from_sequence(unit: &[u8], inside: &[u8], last: u8) -> Self {
        let params = parameters(inside);
        let param = |index: usize| params.get(index).map_or(0, |parts| parts[0]);
        let reported = param(1).saturating_sub(1);
        let bits = reported & !LOCKS;
        let code = match (last, param(0)) {
            (b'u', _) => return Self::extended(&params[0], bits),
            (b'~', 27) => return Self::extended(&[param(2)], bits),
            (b'A', _) => KeyCode::Up,
            (b'B', _) => KeyCode::Down,
            (b'C', _) => KeyCode::Right,
            (b'D', _) => KeyCode::Left,
            (b'H', _) | (b'~', 1 | 7) => KeyCode::Home,
            (b'F', _) | (b'~', 4 | 8) => KeyCode::End,
            (b'Z', _) => KeyCode::BackTab,
            (b'P'..=b'S', _) => KeyCode::F(last - b'P' + 1),
            (b'~', 2) => KeyCode::Insert,
            (b'~', 3) => KeyCode::Delete,
            (b'~', 5) => KeyCode::PageUp,
            (b'~', 6) => KeyCode::PageDown,
            (b'~', number @ 11..=15) => KeyCode::F(number as u8 - 10),
            (b'~', number @ 17..=21) => KeyCode::F(number as u8 - 11),
            (b'~', number @ 23..=24) => KeyCode::F(number as u8 - 12),
            _ => KeyCode::Null,
        };
        let bytes = match (code, bits) {
            (KeyCode::F(number @ 1..=4), 0) => vec![ESC, b'O', b'P' + number - 1],
            _ if reported == bits => unit.into(),
            (_, 0) if last == b'~' => format!("\x1b[{}~", param(0)).into(),
            (_, 0) => vec![ESC, b'[', last],
            _ => format!("\x1b[{};{}{}", param(0), bits + 1, char::from(last)).into(),
        };
        Self { event: KeyEvent::new(code, modifiers(bits)), bytes }
    }

    /// `codes` is the key, then optionally its shifted form and the key in its place on a US layout.
    fn extended(codes: &[u32], bits: u32) -> Self {
        let mut mods = modifiers(bits);
        let alternative = |index: usize| codes.get(index).copied().filter(|&code| code > 0);
        let mut number = codes[0];
        match number {
            57399..=57416 => number = b"0123456789./*-+\r=,"[number as usize - 57399].into(),
            57417..=57426 => {
                let end = ["1D", "1C", "1A", "1B", "5~", "6~", "1H", "1F", "2~", "3~"][number as usize - 57417];
                return Self::decode(format!("\x1b[{};{}{}", &end[..1], (bits | LOCKS) + 1, &end[1..]).as_bytes());
            }
            128.. if mods.contains(Mods::CONTROL) => number = alternative(2).unwrap_or(number),
            _ => {}
        }
        let code = match char::from_u32(number) {
            Some('\r') => KeyCode::Enter,
            Some('\t') if mods.contains(Mods::SHIFT) => KeyCode::BackTab,
            Some('\t') => KeyCode::Tab,
            Some('\x1b') => KeyCode::Esc,
            Some('\x08' | '\x7f') => KeyCode::Backspace,
            Some(c) if c.is_control() || ('\u{e000}'..='\u{f8ff}').contains(&c) => KeyCode::Null,
            Some(c) if mods.contains(Mods::SHIFT) => {
                KeyCode::Char(alternative(1).and_then(char::from_u32).unwrap_or(c.to_ascii_uppercase()))
            }
            Some(c) => KeyCode::Char(c),
            None => KeyCode::Null,
        };
        if code != KeyCode::Enter {
            mods.remove(Mods::SHIFT);
        }
        let bytes = classic(code, mods).unwrap_or_else(|| format!("\x1b[{number};{}u", bits + 1).into());
        Self { event: KeyEvent::new(code, mods), bytes }
    }
}

fn modifiers(bits: u32) -> Mods {
    let all = [(1, Mods::SHIFT), (2, Mods::ALT), (4, Mods::CONTROL), (0b11_1000, Mods::SUPER)];
    all.into_iter().filter(|(bit, _)| bits & bit != 0).map(|(_, modifier)| modifier).collect()
}

fn plain(bytes: &[u8]) -> (KeyCode, Mods) {
    match *bytes {
        [b'\r'] => (KeyCode::Enter, Mods::NONE),
        [b'\t'] => (KeyCode::Tab, Mods::NONE),
        [ESC] => (KeyCode::Esc, Mods::NONE),
        [0x7f] => (KeyCode::Backspace, Mods::NONE),
        [0] => (KeyCode::Char(' '), Mods::CONTROL),
        [byte @ 1..0x20] => (KeyCode::Char(char::from(byte + 0x40).to_ascii_lowercase()), Mods::CONTROL),
        _ => {
            let c = str::from_utf8(bytes).ok().and_then(|text| text.chars().next()).filter(|c| !c.is_control());
            (c.map_or(KeyCode::Null, KeyCode::Char), Mods::NONE)
        }
    }
}

/// What a terminal without extended keys sends, for the chords that have such a form.
fn classic(code: KeyCode, mods: Mods) -> Option<Vec<u8>> {
    let bytes = match (code, mods - Mods::ALT) {
        (KeyCode::Enter, Mods::NONE) => vec![b'\r'],
        (KeyCode::Tab, Mods::NONE) => vec![b'\t'],
        (KeyCode::BackTab, Mods::NONE) => b"\x1b[Z".into(),
        (KeyCode::Esc, Mods::NONE | Mods::CONTROL) => vec![ESC],
        (KeyCode::Backspace, Mods::NONE) => vec![0x7f],
        (KeyCode::Backspace, Mods::CONTROL) => vec![0x08],
        (KeyCode::Char(c), Mods::NONE) => c.to_string().into(),
        (KeyCode::Char(c @ ('a'..='z' | '@' | '['..='_' | ' ')), Mods::CONTROL) => vec![c as u8 & 0x1f],
        (KeyCode::Char('/' | '-'), Mods::CONTROL) => vec![0x1f],
        (KeyCode::Char('2'), Mods::CONTROL) => vec![0],
        (KeyCode::Char(c @ '3'..='7'), Mods::CONTROL) => vec![c as u8 - b'3' + ESC],
        _ => return None,
    };
    Some(if mods.contains(Mods::ALT) { [&[ESC], &bytes[..]].concat() } else { bytes })
}
