//! Runs git on a host, and reads what it says about a repository.

mod listings;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub use listings::{Blob, Difference, IndexEntry, Status};

use crate::host::Host;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git in {folder}")]
    Run { folder: PathBuf, source: io::Error },
    #[error("git 2.38 or later is needed")]
    Missing,
    #[error("{0} is not in a git checkout")]
    NoRepository(PathBuf),
    #[error("git failed: {0}")]
    Failed(String),
    #[error("git was interrupted")]
    Interrupted,
}

/// A hook or a shell may have pointed git at another repository. Its words are read, so they have to be English.
const ENV: &str =
    "env -u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE -u GIT_COMMON_DIR LANGUAGE=C GIT_TERMINAL_PROMPT=0";

/// git, in one folder. Each method takes the fixed words of a command as one string, and then the values.
#[derive(Clone, Copy)]
pub struct Git<'a> {
    pub host: &'a Host,
    pub folder: &'a Path,
}

impl Git<'_> {
    fn command(&self, variables: &[OsString], words: &str, values: &[&OsStr]) -> Command {
        let mut argv: Vec<&OsStr> = ENV.split(' ').map(OsStr::new).collect();
        argv.extend(variables.iter().map(OsString::as_os_str));
        argv.extend(["git", "--no-optional-locks"].into_iter().chain(words.split(' ')).map(OsStr::new));
        argv.extend(values);
        let mut command = self.host.command(self.folder, &argv);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn unrunnable(&self, source: io::Error) -> Error {
        Error::Run { folder: self.folder.into(), source }
    }

    fn failure(&self, output: &Output) -> Error {
        let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        let lines = said.lines().map(|line| line.trim().trim_start_matches("fatal: ").trim_start_matches("error: "));
        let said: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.starts_with("hint:")).take(12).collect();
        match (output.status.code(), said.join(" ")) {
            // A hook's exit code can become git's, so the code alone does not show that git is absent or too old.
            (Some(127), said) if said.starts_with("env: ") && said.contains("git") => Error::Missing,
            (Some(129), said) if said.contains("usage: git") => Error::Missing,
            // Through a container's engine or a shell, SIGINT, SIGKILL and SIGTERM arrive as these codes.
            (None | Some(130 | 137 | 143), _) => Error::Interrupted,
            (_, said) if said.starts_with("not a git repository") || said.contains("must be run in a work tree") => {
                Error::NoRepository(self.folder.into())
            }
            (_, said) if said.is_empty() => Error::Failed(output.status.to_string()),
            (_, said) => Error::Failed(said.chars().take(600).collect()),
        }
    }

    fn output(&self, words: &str, values: &[&OsStr], last_good_code: i32) -> Result<Output, Error> {
        let output = self.command(&[], words, values).output().map_err(|source| self.unrunnable(source))?;
        if output.status.code().is_some_and(|code| code <= last_good_code) {
            return Ok(output);
        }
        Err(self.failure(&output))
    }

    pub fn run(&self, words: &str, values: &[&OsStr]) -> Result<Vec<u8>, Error> {
        Ok(self.output(words, values, 0)?.stdout)
    }

    /// Runs a command with more variables, each as `NAME=VALUE`, and with `input` on its standard input.
    pub fn run_with(
        &self,
        variables: &[OsString],
        words: &str,
        values: &[&OsStr],
        input: &[u8],
    ) -> Result<Vec<u8>, Error> {
        let child = self.command(variables, words, values).stdin(Stdio::piped()).spawn();
        let mut child = child.map_err(|source| self.unrunnable(source))?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // If git stops reading, its exit code says why.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        });
        let output = output.map_err(|source| self.unrunnable(source))?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// For a command that prints one line.
    pub fn line(&self, words: &str, values: &[&OsStr]) -> Result<String, Error> {
        Ok(text(self.run(words, values)?.trim_ascii_end()))
    }

    /// For a command that says no with status 1.
    pub fn ask(&self, words: &str, values: &[&OsStr]) -> Result<(bool, Vec<u8>), Error> {
        self.output(words, values, 1).map(|output| (output.status.success(), output.stdout))
    }

    /// The line that such a command prints if it says yes.
    pub fn find(&self, words: &str, values: &[&OsStr]) -> Result<Option<String>, Error> {
        self.ask(words, values).map(|(is_found, line)| is_found.then(|| text(line.trim_ascii_end())))
    }

    /// Up to `limit` bytes of what a command prints, after which it is ended.
    pub fn start_of(&self, words: &str, values: &[&OsStr], limit: usize) -> Result<Vec<u8>, Error> {
        let read = || {
            let (mut child, mut bytes) = (self.command(&[], words, values).spawn()?, Vec::new());
            let read = child.stdout.take().map(|stdout| stdout.take(limit as u64).read_to_end(&mut bytes));
            if bytes.len() == limit {
                child.kill()?;
            }
            let output = child.wait_with_output()?;
            read.transpose().map(|_| (bytes, output))
        };
        let (bytes, output) = read().map_err(|source| self.unrunnable(source))?;
        if bytes.is_empty() && !output.status.success() { Err(self.failure(&output)) } else { Ok(bytes) }
    }

    /// The commit or other object that a name stands for.
    pub fn resolve(&self, name: &str) -> Result<Option<String>, Error> {
        self.find("rev-parse -q --verify", &[name.as_ref()])
    }

    /// Whether a setting is true.
    pub fn is_set(&self, name: &str) -> Result<bool, Error> {
        Ok(self.find("config --type=bool", &[name.as_ref()])?.is_some_and(|value| value == "true"))
    }

    /// The files that differ between two trees or commits.
    pub fn differences(&self, old: &str, new: &str) -> Result<Vec<Difference>, Error> {
        let words = "diff-tree -r -z --no-renames --no-abbrev --ignore-submodules=none";
        Ok(Difference::parse(&self.run(words, &[old.as_ref(), new.as_ref()])?))
    }

    /// The index, or with `variables` the one that they name.
    pub fn index(&self, variables: &[OsString]) -> Result<Vec<IndexEntry>, Error> {
        Ok(IndexEntry::parse(&self.run_with(variables, "ls-files --stage -v -z", &[], &[])?))
    }

    /// What is not committed. No setting of the user's hides any of it.
    pub fn status(&self) -> Result<Status, Error> {
        let words = "status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=none";
        Ok(Status::parse(&self.run(words, &[])?))
    }
}

/// The parts of what git prints with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0)
}

/// The paths that git lists with `-z`.
pub fn paths(output: &[u8]) -> Vec<PathBuf> {
    fields(output).filter(|field| !field.is_empty()).map(path).collect()
}

/// Paths as git takes them with `-z --stdin`.
pub fn path_list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0])).copied().collect()
}

/// An argument for [`Git::run_with`].
pub fn variable(name: &str, value: impl AsRef<OsStr>) -> OsString {
    [name.as_ref(), value.as_ref()].join(OsStr::new("="))
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// A branch's name in a form that neither an option nor a tag can be taken for.
pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

#[cfg(test)]
pub(super) mod tests {
    /// A file's name, made of what could confuse a parser.
    pub fn odd_name(rng: &mut fastrand::Rng) -> Vec<u8> {
        (0..rng.usize(1..9)).map(|_| *rng.choice(b"a :\t\n\"?U-1\xff").unwrap()).collect()
    }
}
