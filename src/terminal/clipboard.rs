//! The ways to reach the clipboard of the person at the keyboard.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

pub fn osc52(text: &str) -> String {
    format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text))
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}

/// Whether this machine's desktop is the one that the user is looking at.
pub fn is_local() -> bool {
    !is_set("SSH_CONNECTION")
        && !is_set("SSH_TTY")
        && (cfg!(target_os = "macos") || is_set("WAYLAND_DISPLAY") || is_set("DISPLAY"))
}

/// Copies with the desktop's own tool, and says whether that worked.
pub fn copy_locally(text: &str) -> bool {
    let tools: [&[&str]; 4] = [&["pbcopy"], &["wl-copy"], &["xclip", "-selection", "clipboard"], &["xsel", "-ib"]];
    is_local() && tools.iter().any(|tool| pipe(tool, text))
}

/// By default a tmux around us ignores OSC 52 from its panes, but sends on what it is handed this way.
pub fn copy_through_outer_tmux(text: &str) {
    if is_set("TMUX") {
        pipe(&["tmux", "load-buffer", "-w", "-"], text);
    }
}

/// Opens a web address in the desktop's browser, and says whether that worked.
pub fn open_locally(url: &str) -> bool {
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    is_local() && (url.starts_with("https://") || url.starts_with("http://")) && pipe(&[opener, url], "")
}

fn pipe(argv: &[&str], text: &str) -> bool {
    let child = Command::new(argv[0])
        .args(&argv[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    child.is_ok_and(|mut child| {
        let written = child.stdin.take().is_some_and(|mut stdin| stdin.write_all(text.as_bytes()).is_ok());
        child.wait().is_ok_and(|status| status.success()) && written
    })
}
