//! Makes every change to a repository's worktrees safe to interrupt.
//!
//! While a change runs, a folder in the repository's git folder says so. Whoever finds that folder there knows that a
//! change was cut short, and clears up after it before doing anything else.

mod hooks;
mod leftovers;

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::trash::Resumed;
use super::{Error, Repository};
use crate::case::files::Files;
use crate::case::git::{self, Git};
use crate::host::Host;

const FOLDER: &str = "codeman-journal";
const STARTED: &str = "started.json";
const LOCK: &str = "codeman-lock";
const VERSION: u32 = 1;

/// Its presence says that a change has begun.
#[derive(Deserialize, Serialize)]
struct Started {
    /// The folders in which a git that holds one of this repository's locks could be running.
    checkouts: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

pub struct Journal {
    pub(super) host: Host,
    /// The git folder that all checkouts share.
    pub(super) common: PathBuf,
    /// Who commits, where git on the host would not know.
    identity: Vec<OsString>,
    /// A git that fails may have been killed, and have left locks or half a merge.
    has_git_failed: Cell<bool>,
}

/// A repository that nobody else is changing, with nothing left over from an earlier change.
pub struct Transaction {
    pub repository: Repository,
    pub(super) journal: Journal,
    /// The moves to and from the trash that had been cut short.
    pub(super) resumed: Vec<Resumed>,
}

impl Transaction {
    /// Runs `change` on the repository of `folder`. Callers have to take turns on an SSH host, where no lock is held.
    pub fn run<T, E: From<Error>>(
        host: &Host,
        folder: &Path,
        change: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let common = Repository::common_folder(host, folder)?;
        let _lock = if host.shares_files() { Some(lock(&common.join(LOCK))?) } else { None };
        let identity = identity_for(host, folder);
        let journal = Journal { host: host.clone(), common, identity, has_git_failed: Cell::new(false) };
        journal.recover()?;
        let repository = Repository::at(host, folder)?;
        let checkouts = repository.checkouts.iter().map(|checkout| checkout.path.to_string_lossy().into()).collect();
        journal.record(STARTED, &Started { checkouts })?;
        let mut transaction = Self { repository, journal, resumed: Vec::new() };
        let prepared = transaction.repair().and_then(|()| transaction.resume_trash());
        let result = prepared.map_err(E::from).and_then(|()| change(&mut transaction));
        // What cannot be cleared up now is left for the next change.
        let journal = transaction.journal;
        let _ = if journal.has_git_failed.get() { journal.recover() } else { journal.close() };
        result
    }

    /// Reads the checkouts and branches again. The folder that it was found from may have gone by now.
    pub fn reread(&mut self) -> Result<(), Error> {
        let Repository { host, here, prefix, main, .. } = &self.repository;
        let fresh = Repository::at(host, main)?;
        self.repository = match fresh.checkouts.iter().find(|checkout| checkout.path == here.path) {
            Some(here) => Repository { here: here.clone(), prefix: prefix.clone(), ..fresh },
            None => fresh,
        };
        Ok(())
    }
}

fn lock(path: &Path) -> Result<File, Error> {
    let take = || {
        let file = File::options().create(true).append(true).open(path)?;
        file.lock().map(|()| file)
    };
    take().map_err(|source| Error::Lock { path: path.into(), source })
}

/// A container has none of the user's git settings. Git still runs inside it, since the agent may have written hooks.
fn identity_for(host: &Host, folder: &Path) -> Vec<OsString> {
    let mut variables = Vec::new();
    if host.is_here() || !host.shares_files() {
        return variables;
    }
    for role in ["GIT_AUTHOR", "GIT_COMMITTER"] {
        let line = Git { host: &Host::HERE, folder }.line(&format!("var {role}_IDENT"), &[]).unwrap_or_default();
        if let Some((name, rest)) = line.split_once(" <")
            && let Some((email, _)) = rest.split_once('>')
        {
            variables.push(git::variable(&format!("{role}_NAME"), name));
            variables.push(git::variable(&format!("{role}_EMAIL"), email));
        }
    }
    variables
}

impl Journal {
    pub(super) fn files(&self) -> Files<'_> {
        Files(&self.host)
    }

    pub(super) fn git<'a>(&'a self, folder: &'a Path) -> Git<'a> {
        Git { host: &self.host, folder }
    }

    /// A place for a file that lasts as long as the change.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.common.join(FOLDER).join(name)
    }

    pub(super) fn record(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let path = self.path(name);
        let json = serde_json::to_string(&Versioned { version: VERSION, value });
        Ok(self.files().write(&path, &json.map_err(|_| Error::Unreadable(path.clone()))?)?)
    }

    pub(super) fn recorded<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let path = self.path(name);
        let Some(json) = self.files().read(&path)? else { return Ok(None) };
        match serde_json::from_slice(&json) {
            Ok(Versioned { version: VERSION, value }) => Ok(Some(value)),
            _ => Err(Error::Unreadable(path)),
        }
    }

    /// A setting without effect. It shows in the arguments of each git that changes this repository for us.
    fn process_mark(&self) -> String {
        format!("codeman.journal={}", &crate::digest::sha256(self.common.as_os_str().as_encoded_bytes())[..12])
    }

    /// Runs a command that changes the repository as the user would, hooks included.
    pub(super) fn run(&self, folder: &Path, words: &str, values: &[&OsStr]) -> Result<Vec<u8>, Error> {
        let trace = self.path("trace");
        self.files().remove_files(std::slice::from_ref(&trace))?;
        let mut variables = self.identity.clone();
        variables.push(git::variable("GIT_TRACE2_EVENT", &trace));
        match self.run_marked(folder, &variables, words, values, &[]) {
            Err(git::Error::Failed(output)) => match hooks::failed_hook(&self.host.text(&trace)) {
                Some((name, code)) => Err(Error::Hook { name, code, output: hooks::own_words(&output) }),
                None => Err(git::Error::Failed(output).into()),
            },
            result => Ok(result?),
        }
    }

    /// Runs a command of our own bookkeeping, which is no concern of the repository's hooks.
    pub(super) fn run_quietly(&self, folder: &Path, words: &str, values: &[&OsStr]) -> Result<Vec<u8>, Error> {
        self.feed(folder, words, values, &[])
    }

    /// The same, with `input` on its standard input.
    pub(super) fn feed(&self, folder: &Path, words: &str, values: &[&OsStr], input: &[u8]) -> Result<Vec<u8>, Error> {
        let words = format!("-c core.hooksPath=/dev/null -c core.fsmonitor=false {words}");
        Ok(self.run_marked(folder, &self.identity, &words, values, input)?)
    }

    fn run_marked(
        &self,
        folder: &Path,
        variables: &[OsString],
        words: &str,
        values: &[&OsStr],
        input: &[u8],
    ) -> Result<Vec<u8>, git::Error> {
        let result =
            self.git(folder).run_with(variables, &format!("-c {} {words}", self.process_mark()), values, input);
        if result.is_err() {
            self.has_git_failed.set(true);
        }
        result
    }

    /// Clears up after a change that was cut short, if there was one.
    fn recover(&self) -> Result<(), Error> {
        let Some(Started { checkouts }) = self.recorded(STARTED)? else { return Ok(()) };
        self.await_own_processes(&checkouts)?;
        self.remove_stale_locks(&self.path(STARTED), &checkouts)?;
        self.close()
    }

    fn close(&self) -> Result<(), Error> {
        self.undo_merge()?;
        let folder = self.common.join(FOLDER);
        let mut names = self.files().list(&folder)?;
        // Until the last file has gone, the next change has to see that this one was not closed.
        names.sort_by_key(|name| name == Path::new(STARTED));
        self.files().remove_files(&names.iter().map(|name| folder.join(name)).collect::<Vec<_>>())?;
        self.files().remove_empty_folders(&[folder]);
        Ok(())
    }
}
