//! Which key does what: the defaults, with the config's `[keys]` over them.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers as Mods};

use super::action::{Action, entries};
use crate::config::{self, Config, closest};

pub struct Keymap {
    pub prefix: KeyEvent,
    bindings: Vec<(Chord, Action)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Chord {
    after_prefix: bool,
    key: KeyEvent,
}

const NAMES: [(&str, KeyCode); 16] = [
    ("Enter", KeyCode::Enter),
    ("Tab", KeyCode::Tab),
    ("Shift+Tab", KeyCode::BackTab),
    ("Esc", KeyCode::Esc),
    ("Space", KeyCode::Char(' ')),
    ("Backspace", KeyCode::Backspace),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("PageUp", KeyCode::PageUp),
    ("PageDown", KeyCode::PageDown),
    ("Insert", KeyCode::Insert),
    ("Delete", KeyCode::Delete),
];
const MODIFIERS: [(&str, Mods); 4] =
    [("Ctrl+", Mods::CONTROL), ("Alt+", Mods::ALT), ("Super+", Mods::SUPER), ("Shift+", Mods::SHIFT)];

impl Keymap {
    pub fn load(config: &Config) -> Result<Self, config::Error> {
        let mut keymap = Self { prefix: KeyEvent::new(KeyCode::Char(']'), Mods::CONTROL), bindings: Vec::new() };
        let prefix = config.keys.get_key_value("prefix");
        for (name, keys) in prefix.into_iter().chain(config.keys.iter().filter(|(name, _)| name.get_ref() != "prefix"))
        {
            keymap.bind(name.get_ref(), keys.as_slice()).map_err(|cause| config.invalid(name.span(), cause))?;
        }
        // A default gives way to whatever the user put on its key.
        for entry in entries().filter(|entry| !config.keys.contains_key(entry.name)) {
            let chords = entry.keys.iter().filter_map(|text| parse_chord(text).ok());
            let free: Vec<Chord> = chords.filter(|chord| !keymap.is_taken(*chord)).collect();
            keymap.bindings.extend(free.into_iter().map(|chord| (chord, entry.action)));
        }
        Ok(keymap)
    }

    fn is_taken(&self, chord: Chord) -> bool {
        chord.key == self.prefix || self.bindings.iter().any(|(taken, _)| *taken == chord)
    }

    fn bind(&mut self, name: &str, keys: &[String]) -> Result<(), String> {
        let chords = keys.iter().map(|text| parse_chord(text)).collect::<Result<Vec<_>, _>>()?;
        if name == "prefix" {
            let [Chord { after_prefix: false, key }] = chords[..] else {
                return Err("the prefix is one key, such as \"ctrl+]\"".into());
            };
            self.prefix = key;
            return Ok(());
        }
        let entry = entries().find(|entry| entry.name == name).ok_or_else(|| {
            match closest(name, entries().map(|entry| entry.name).chain(["prefix"])) {
                Some(meant) => format!("unknown action `{name}`; did you mean `{meant}`?"),
                None => format!("unknown action `{name}`"),
            }
        })?;
        for (chord, text) in chords.into_iter().zip(keys) {
            if self.is_taken(chord) {
                return Err(format!("`{text}` is bound twice"));
            }
            self.bindings.push((chord, entry.action));
        }
        Ok(())
    }

    pub fn lookup(&self, key: KeyEvent, after_prefix: bool) -> Option<Action> {
        let bound = |key| {
            self.bindings.iter().find(|(chord, _)| *chord == Chord { after_prefix, key }).map(|(_, action)| *action)
        };
        // Ctrl is often still down from the prefix.
        bound(key).or_else(|| bound(KeyEvent::new(key.code, key.modifiers - Mods::CONTROL)).filter(|_| after_prefix))
    }

    pub fn prefix_label(&self) -> String {
        key_label(self.prefix)
    }

    fn chords(&self, action: Action) -> impl Iterator<Item = Chord> {
        self.bindings.iter().filter(move |(_, bound)| *bound == action).map(|(chord, _)| *chord)
    }

    /// The action's first binding, as it is typed from anywhere.
    pub fn label(&self, action: Action) -> Option<String> {
        let chord = self.chords(action).next()?;
        Some(if chord.after_prefix {
            format!("{} {}", self.prefix_label(), key_label(chord.key))
        } else {
            key_label(chord.key)
        })
    }

    /// The key to press once the prefix is down.
    pub fn label_after_prefix(&self, action: Action) -> Option<String> {
        self.chords(action).find(|chord| chord.after_prefix).map(|chord| key_label(chord.key))
    }
}

pub fn key_label(key: KeyEvent) -> String {
    let mut label: String =
        MODIFIERS.iter().filter(|(_, modifier)| key.modifiers.contains(*modifier)).map(|(name, _)| *name).collect();
    match (NAMES.iter().find(|(_, code)| *code == key.code), key.code) {
        (Some((name, _)), _) => label.push_str(name),
        (_, KeyCode::Char(c)) if label.is_empty() => label.push(c),
        (_, KeyCode::Char(c)) => {
            label.extend([if c.is_ascii_uppercase() { "Shift+" } else { "" }, &c.to_ascii_uppercase().to_string()])
        }
        (_, KeyCode::F(number)) => label.push_str(&format!("F{number}")),
        _ => label.push('?'),
    }
    label
}

/// Reads `alt+1`, `prefix R`, `Ctrl+Shift+Left` and the like. A letter's case counts only without modifiers.
fn parse_chord(text: &str) -> Result<Chord, String> {
    let unknown = || format!("`{text}` is not a key; write one like \"alt+n\", \"prefix n\" or \"f2\"");
    let (after_prefix, mut rest) = match text.split_whitespace().collect::<Vec<_>>()[..] {
        [key] => (false, key),
        [prefix, key] if prefix.eq_ignore_ascii_case("prefix") => (true, key),
        _ => return Err(unknown()),
    };
    let mut modifiers = Mods::NONE;
    while let Some((name, modifier)) =
        MODIFIERS.iter().find(|(name, _)| rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name)))
    {
        (rest, modifiers) = (&rest[name.len()..], modifiers | *modifier);
    }
    let named = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(rest)).map(|(_, code)| *code);
    let function =
        rest.strip_prefix(['f', 'F']).and_then(|number| number.parse().ok()).filter(|number| (1..=12).contains(number));
    let shifted = modifiers.contains(Mods::SHIFT);
    let (code, modifiers) =
        match named.or(function.map(KeyCode::F)).or(rest.parse().ok().map(KeyCode::Char)).ok_or_else(unknown)? {
            KeyCode::Tab if shifted => (KeyCode::BackTab, modifiers - Mods::SHIFT),
            KeyCode::Char(c) if shifted => (KeyCode::Char(c.to_ascii_uppercase()), modifiers - Mods::SHIFT),
            KeyCode::Char(c) if !modifiers.is_empty() => (KeyCode::Char(c.to_ascii_lowercase()), modifiers),
            code => (code, modifiers),
        };
    Ok(Chord { after_prefix, key: KeyEvent::new(code, modifiers) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(keys: &str) -> Result<Keymap, String> {
        Keymap::load(&Config::parse("c.toml".as_ref(), format!("[keys]\n{keys}")).unwrap())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn every_default_is_bound_and_in_the_example_config() {
        let example = include_str!("../../config.example.toml");
        let config = Config::parse("c.toml".as_ref(), example.into()).unwrap();
        for entry in entries() {
            assert_eq!(load("").unwrap().chords(entry.action).count(), entry.keys.len(), "{}", entry.name);
            assert_eq!(config.keys[entry.name].as_slice(), entry.keys, "{}", entry.name);
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        let (manual, keymap) = (include_str!("../../docs/keys.md"), load("").unwrap());
        for entry in entries().filter(|entry| !matches!(entry.action, Action::Tab(_))) {
            let key = keymap.label(entry.action).map_or("none".into(), |label| format!("`{label}`"));
            let row = format!("| {key} | {} | `{}` |", entry.title, entry.name);
            assert!(manual.contains(&row), "docs/keys.md lacks {row}");
        }
    }

    #[test]
    fn a_binding_replaces_its_default_and_takes_the_key_from_others() {
        let keymap = load("prefix = 'Ctrl+A'\nhelp = ['F1', 'prefix r']").unwrap();
        assert_eq!(keymap.label(Action::Detach).unwrap(), "Ctrl+A d");
        assert_eq!(keymap.lookup(KeyCode::Char('r').into(), true), Some(Action::Help));
        assert_eq!((keymap.lookup(KeyCode::Char('?').into(), true), keymap.label(Action::RunMenu)), (None, None));
    }

    #[test]
    fn mistakes_name_their_line() {
        assert_eq!(
            load("\nnext_tabb = 'f1'").err().unwrap(),
            "c.toml:3: unknown action `next_tabb`; did you mean `next_tab`?"
        );
        assert_eq!(load("help = 'f1'\nzoom = 'F1'").err().unwrap(), "c.toml:3: `F1` is bound twice");
        assert!(load("help = 'hyper+x'").err().unwrap().starts_with("c.toml:2: `hyper+x` is not a key"));
    }

    #[test]
    fn a_label_reads_back_as_its_key() {
        let mut rng = fastrand::Rng::with_seed(12);
        for _ in 0..2000 {
            let text: String = (0..rng.usize(1..4))
                .map(|_| {
                    *rng.choice(&["ctrl+", "ALT+", "shift+", "+", "a", "Z", "é", "tab", "f3", "left", " "]).unwrap()
                })
                .collect();
            if let Ok(chord) = parse_chord(&text) {
                assert_eq!(parse_chord(&key_label(chord.key)), Ok(chord), "{text}");
            }
        }
    }
}
