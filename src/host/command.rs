//! Runs programs on a host.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::{Error, Host, Location, Remote, container, ssh};

/// A login that runs a command reads no profile, and tmux or git may be in one of these.
pub(super) const PRELUDE: &str = "PATH=$PATH:/usr/local/bin:/opt/homebrew/bin:$HOME/.local/bin";

/// One word for `sh`, whatever its bytes.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    match word.as_ref().to_str() {
        Some(text) => format!("'{}'", text.replace('\'', r"'\''").replace('\0', "")),
        None => format!("\"$(printf {})\"", quote(escaped(word.as_ref().as_bytes()))),
    }
}

/// As a format for `printf`, with nothing in it that any shell would take for its own.
fn escaped(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, &byte| {
        let is_plain = byte.is_ascii_alphanumeric() || b" /._=:".contains(&byte);
        let _ = if is_plain { text.write_char(byte.into()) } else { write!(text, "\\{byte:03o}") };
        text
    })
}

impl Remote {
    /// A command here that runs a `sh` script there. The script shows in `ps` on both sides.
    pub(super) fn script(&self, script: &str, has_terminal: bool) -> Command {
        let script = format!("{PRELUDE}\n{script}");
        let mut command = match &self.location {
            Location::Container { engine, name } => container::exec(*engine, name, &script, has_terminal),
            location => {
                // ssh hands its command to the login shell, which may be fish or csh.
                let line = format!("exec /bin/sh -c 'eval \"$(printf \"{}\")\"'", escaped(script.as_bytes()));
                ssh::session(location.name(), &line, has_terminal)
            }
        };
        // The path of ssh's socket is given from here, because a whole one may be too long.
        command.current_dir(self.paths.host_state()).process_group(0);
        command
    }
}

impl Host {
    /// Runs `argv` in `folder`. Only the command's standard streams are the caller's to set: a variable goes into
    /// `argv`, after `env`.
    pub fn command(&self, folder: &Path, argv: &[&OsStr]) -> Command {
        if let Some(remote) = &self.remote {
            // If that fails, so does the command, with ssh's own words.
            let _ = self.connect(None);
            let words: Vec<String> = argv.iter().map(quote).collect();
            return remote.script(&format!("cd {} && exec {}", quote(folder), words.join(" ")), false);
        }
        let mut command = Command::new(argv.first().copied().unwrap_or_default());
        command.args(argv.iter().skip(1)).current_dir(folder);
        command
    }

    /// For a program that stays: a command here that runs a `sh` script on another host. None for this machine.
    pub fn long_script(&self, script: &str, has_terminal: bool) -> Option<Command> {
        Some(self.remote.as_ref()?.script(script, has_terminal))
    }

    /// Runs a `sh` script on another host in one round trip, and gives its status and standard output. The script
    /// travels on standard input, so it may hold secrets. None for this machine.
    pub fn shell(&self, script: &str) -> Option<Result<(i32, Vec<u8>), Error>> {
        Some(self.remote.as_ref()?.run(script))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    #[test]
    fn any_word_reaches_a_program_whole_through_two_shells() {
        let mut rng = fastrand::Rng::with_seed(20);
        for round in 0..60 {
            let last = if round % 2 == 0 { 127 } else { 255 };
            let word: Vec<u8> = (0..rng.usize(..30)).map(|_| rng.u8(1..=last)).chain(*b".").collect();
            let script = format!("printf %s {}", quote(std::ffi::OsString::from_vec(word.clone())));
            let line = format!("exec /bin/sh -c 'eval \"$(printf \"{}\")\"'", escaped(script.as_bytes()));
            assert_eq!(Command::new("/bin/sh").args(["-c", &line]).output().unwrap().stdout, word);
        }
    }
}
