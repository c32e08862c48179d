//! Cuts the bytes from the viewer's terminal into keys, pastes, mouse events and reports.
//!
//! crossterm's reader drops modifyOtherKeys, types out colour replies and keeps no raw bytes, so this is ours.

mod key;
mod mouse;
mod report;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

pub use key::Key;
pub use mouse::{Mouse, MouseKind};
pub use report::Report;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    Key(Key),
    Paste(Vec<u8>),
    PasteTooLarge,
    Mouse(Mouse),
    Focus(bool),
    Report(Report),
}

pub const MAX_PASTE: usize = 16 * 1024 * 1024;
const MAX_SEQUENCE: usize = 256;
const PASTE_END: &[u8] = b"\x1b[201~";
const ESC: u8 = 0x1b;

// How long to wait for the rest of something that may also be complete as it is.
const ESC_WAIT: Duration = Duration::from_millis(25);
const ALT_KEY_WAIT: Duration = Duration::from_millis(150);
const SEQUENCE_WAIT: Duration = Duration::from_secs(2);
const PASTE_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Framer {
    /// The terminal sends the Esc key as a sequence, so a lone ESC is almost surely the start of one.
    pub esc_is_encoded: bool,
    pending: Vec<u8>,
    paste: Option<Paste>,
    last_read: Option<Instant>,
    /// The start of what may have been a sequence, sent on as a key when its wait ran out.
    given_up: Vec<u8>,
}

#[derive(Default)]
struct Paste {
    text: Vec<u8>,
    too_large: bool,
}

impl Framer {
    pub fn push(&mut self, bytes: &[u8], now: Instant) -> Vec<Input> {
        let start = std::mem::take(&mut self.given_up);
        if !start.is_empty() && self.last_read.is_some_and(|then| now < then + SEQUENCE_WAIT) {
            // The late rest of a sequence must not be typed as text. A person's keys come one at a time.
            let joined = [&start[..], bytes].concat();
            if let [ESC, b'[', b'<' | b'?', ..] | [ESC, b'[' | b']', b'0'..=b'9', _, ..] | [ESC, b'[', b'A'..=b'O'] =
                joined[..]
                && bytes.len() > 1
            {
                self.pending = start;
            }
        }
        self.last_read = Some(now);
        self.pending.extend_from_slice(bytes);
        self.drain(false)
    }

    /// When to call [`Self::expire`] if nothing more arrives.
    pub fn deadline(&self) -> Option<Instant> {
        let wait = match self.pending[..] {
            _ if self.paste.is_some() => PASTE_WAIT,
            [] => return None,
            [ESC] | [ESC, ESC] if !self.esc_is_encoded => ESC_WAIT,
            [ESC, _] if !self.esc_is_encoded => ALT_KEY_WAIT,
            _ => SEQUENCE_WAIT,
        };
        Some(self.last_read? + wait)
    }

    pub fn expire(&mut self) -> Vec<Input> {
        if self.paste.is_some() {
            self.pending.extend(PASTE_END);
        } else if self.pending.len() <= 2 {
            self.given_up = self.pending.clone();
        }
        self.drain(true)
    }

    fn drain(&mut self, no_more: bool) -> Vec<Input> {
        let (mut inputs, mut taken) = (Vec::new(), 0);
        loop {
            let rest = &self.pending[taken..];
            if let Some(paste) = &mut self.paste {
                let end = memchr::memmem::find(rest, PASTE_END);
                let length = end.unwrap_or(rest.len().saturating_sub(PASTE_END.len()));
                paste.too_large |= paste.text.len() + length > MAX_PASTE;
                if !paste.too_large {
                    paste.text.extend_from_slice(&rest[..length]);
                }
                taken += length;
                let Some(paste) = self.paste.take_if(|_| end.is_some()) else { break };
                taken += PASTE_END.len();
                inputs.push(if paste.too_large { Input::PasteTooLarge } else { Input::Paste(paste.text) });
                continue;
            }
            // Cut short, it is Esc, or Alt with a key, or a broken character.
            let short = || (no_more && !rest.is_empty()).then(|| rest.len().min(if rest[0] == ESC { 2 } else { 1 }));
            let Some(length) = unit_length(rest).or_else(short) else { break };
            taken += length;
            match &rest[..length] {
                b"\x1b[200~" => self.paste = Some(Paste::default()),
                // Two presses, which is how several agents are interrupted.
                [ESC, ESC] => inputs.extend([ESC; 2].map(|esc| Input::Key(Key::decode(&[esc])))),
                unit => inputs.extend(classify(unit)),
            }
        }
        self.pending.drain(..taken);
        inputs
    }
}

/// The length of the first key or sequence, if all of it is there.
fn unit_length(bytes: &[u8]) -> Option<usize> {
    let complete = |length: usize| (bytes.len() >= length).then_some(length);
    match *bytes {
        [] | [ESC] | [ESC, ESC] | [ESC, b']'] => None,
        [ESC, b'[', b'M', ..] => complete(6),
        [ESC, b'[', b'[', ..] => complete(4),
        [ESC, b'[' | b'O', ref rest @ ..] => {
            match rest.iter().take(MAX_SEQUENCE).position(|byte| !(0x20..0x40).contains(byte)) {
                Some(end) if (0x40..0x7f).contains(&rest[end]) => Some(end + 3),
                None if rest.len() < MAX_SEQUENCE => None,
                _ => Some(2),
            }
        }
        [ESC, b']', b'0'..=b'9', ..] => match bytes[2..].iter().take(MAX_SEQUENCE).position(|&byte| byte < 0x20) {
            Some(end) if bytes[end + 2] == 0x07 => Some(end + 3),
            Some(end) if bytes[end + 2] == ESC => complete(end + 4).map(|n| if bytes[n - 1] == b'\\' { n } else { 2 }),
            None if bytes.len() < MAX_SEQUENCE + 2 => None,
            _ => Some(2),
        },
        // The Esc key, then a sequence. Sent on one after the other, they are the same bytes as Alt with that key.
        [ESC, ESC, ..] => Some(1),
        [ESC, ref rest @ ..] => unit_length(rest).map(|length| length + 1),
        [first, ref rest @ ..] => {
            let wanted = if first < 0xc0 { 0 } else { first.leading_ones().min(4) as usize - 1 };
            let present = rest.iter().take(wanted).take_while(|&&byte| byte & 0xc0 == 0x80).count();
            (present == wanted || present < rest.len()).then_some(present + 1)
        }
    }
}

fn classify(unit: &[u8]) -> Option<Input> {
    match unit {
        b"\x1b[I" => Some(Input::Focus(true)),
        b"\x1b[O" => Some(Input::Focus(false)),
        PASTE_END => None,
        // A report of the cursor's place. Any other in the first row is F3 with modifiers.
        b"\x1b[1;1R" | [ESC, b'[', b'2'..=b'9', .., b'R'] => Report::decode(unit).map(Input::Report),
        [ESC, b'[', b'<' | b'M', ..] => Mouse::decode(unit).map(Input::Mouse),
        [ESC, b'[', b'?' | b'>', ..] | [ESC, b'[', .., b'n' | b'y' | b't'] | [ESC, b']', _, ..] => {
            Report::decode(unit).map(Input::Report)
        }
        _ => Some(Input::Key(Key::decode(unit))),
    }
}

/// The numbers between a sequence's semicolons, each with its colon-separated parts. A missing number is 0.
fn parameters(bytes: &[u8]) -> Vec<Vec<u32>> {
    let numbers = |field: &str| field.split(':').map(|digits| digits.parse().unwrap_or(0)).collect();
    String::from_utf8_lossy(bytes).split(';').map(numbers).collect()
}
