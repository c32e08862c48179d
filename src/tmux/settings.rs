//! Our tmux settings, and the server-wide values that the UI keeps up to date.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Script;
use super::server::PASSED_ON;

/// How many pastes can be on their way through one client at once.
pub(super) const PASTE_KEYS: usize = 8;

/// A sequence that no keyboard sends. It makes tmux paste a buffer, in its turn among the keys.
pub(super) fn paste_key(slot: usize) -> String {
    format!("\x1b[{}~", 9900 + slot)
}

fn settings() -> String {
    let file = include_str!("../../assets/tmux.conf").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let forget = PASSED_ON.iter().chain(&["PWD"]).map(|name| format!("set-environment -gu {name}"));
    let paste = (0..PASTE_KEYS).map(|slot| {
        let key = paste_key(slot).replace('\x1b', "\\033");
        // Pasting into a dead pane crashes tmux before 3.4.
        let action = format!("#{{?pane_dead,delete-buffer,paste-buffer -p -r -d}} -b paste-#{{client_pid}}-{slot}");
        format!("set -s user-keys[{slot}] \"{key}\"\nbind -n User{slot} run-shell -C '{action}'")
    });
    file.map(String::from).chain(forget).chain(paste).collect::<Vec<_>>().join("\n")
}

impl Script {
    /// Applies our settings unless the server has this very set already.
    pub fn configure(self) -> Self {
        let settings = settings();
        let mut hasher = DefaultHasher::new();
        settings.hash(&mut hasher);
        let stamp = hasher.finish();
        let outdated = format!("#{{!=:#{{@settings}},{stamp}}}");
        self.command(["if-shell", "-F", &outdated, &format!("{settings}\nset -s @settings {stamp}")])
    }

    /// The size at which new sessions start.
    pub fn set_default_size(self, columns: u16, rows: u16) -> Self {
        self.command(["set", "-g", "default-size", &format!("{columns}x{rows}")]).command(["set", "-s", "@sized", "1"])
    }

    /// What tmux tells a program that asks for the terminal's colours. It then draws plain text in them too.
    pub fn set_colors(self, foreground: [u8; 3], background: [u8; 3]) -> Self {
        let hex = |[red, green, blue]: [u8; 3]| format!("#{red:02x}{green:02x}{blue:02x}");
        self.command(["set", "-g", "window-style", &format!("fg={},bg={}", hex(foreground), hex(background))])
    }

    /// A note that the next UI finds in its listing. It is a hidden variable because setting any option redraws every client.
    pub fn set_view(self, view: &str) -> Self {
        self.command(["set-environment", "-gh", "CODEMAN_VIEW", view])
    }
}
