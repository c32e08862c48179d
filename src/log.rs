//! A short record of what went wrong, for when the message is no longer on the screen.
//!
//! Messages and panics can quote a key, a prompt or a pane. So a line takes a failure's gist, never its message.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::config::Paths;
use crate::terminal::printable;

/// At this size the file becomes the one older file that is kept.
const MOST_BYTES: u64 = 64 * 1024;
const LONGEST_LINE: usize = 500;

struct Log {
    path: PathBuf,
    command: String,
}

static LOG: OnceLock<Log> = OnceLock::new();

pub fn path(paths: &Paths) -> PathBuf {
    paths.state.join("codeman.log")
}

/// Touches no file until there is something to note. `command` is its name, without arguments.
pub fn start(paths: &Paths, command: String) {
    LOG.get_or_init(|| Log { path: path(paths), command });
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // A literal is the only kind of message that cannot hold data.
        let literal = panic.payload().downcast_ref::<&str>().map(|text| format!(": {text}"));
        let place = panic.location().map(Location::to_string);
        note(&format!("panic at {}{}", place.unwrap_or_default(), literal.unwrap_or_default()));
        report(panic);
    }));
}

/// A line that cannot be written is dropped.
pub fn note(text: &str) {
    let Some(Log { path, command }) = LOG.get() else { return };
    let (time, version) = (humantime::format_rfc3339_seconds(SystemTime::now()), env!("CARGO_PKG_VERSION"));
    let text = printable(&text[..text.floor_char_boundary(LONGEST_LINE)]);
    let _ = append(path, &format!("{time} {version} [{}] {command}: {text}\n", std::process::id()));
}

/// In one write, so that the lines of several processes do not mix.
fn append(path: &Path, line: &str) -> io::Result<()> {
    let open = || -> io::Result<File> { OpenOptions::new().append(true).create(true).mode(0o600).open(path) };
    if path.metadata().is_ok_and(|file| file.len() + line.len() as u64 > MOST_BYTES) {
        std::fs::rename(path, path.with_added_extension("old"))?;
    }
    open()?.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_bounded_files_keep_the_latest_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("codeman.log");
        (0..3000).for_each(|count| append(&path, &format!("{count:99}\n")).unwrap());
        let sizes = folder.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len());
        assert_eq!(sizes.map(|size| size <= MOST_BYTES).collect::<Vec<_>>(), [true, true]);
        assert!(std::fs::read_to_string(path).unwrap().ends_with(" 2999\n"));
    }

    #[test]
    fn a_panic_is_noted_without_the_data_in_its_message() {
        let folder = tempfile::tempdir().unwrap();
        let paths = Paths::in_home(folder.path());
        paths.create_state().unwrap();
        start(&paths, "ui".into());
        let key = String::from("sk-fake");
        std::panic::catch_unwind(|| panic!("cannot use {key}")).unwrap_err();
        std::panic::catch_unwind(|| panic!("out of tabs")).unwrap_err();
        let log = std::fs::read_to_string(path(&paths)).unwrap();
        assert_eq!(log.matches("ui: panic at src/log.rs:").count(), 2, "{log}");
        assert!(log.contains(": out of tabs\n") && !log.contains(&key), "{log}");
    }
}
