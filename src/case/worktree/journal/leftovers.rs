//! Deals with what outlives an interrupted change: a git that is still running, and the locks of one that was killed.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{Error, Journal};
use crate::case::git;
use crate::case::worktree::trash;
use crate::host::Stat;

const PROCESS_TIMEOUT: Duration = Duration::from_secs(60);
/// How long other gits get to release their locks or end.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The files in a git folder that our commands lock. A bare repository's folder may hold a user's files too.
const LOCKED_FILES: [&str; 11] = [
    "index",
    "HEAD",
    "ORIG_HEAD",
    "AUTO_MERGE",
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_RR",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "packed-refs",
    "config",
];
/// How many folders deep a branch's name is taken to be at most.
const REF_DEPTH: usize = 8;

/// Editors and pagers keep these open for hours, and they take no locks.
const READERS: [&str; 6] = ["cat-file", "fsmonitor--daemon", "log", "show", "blame", "credential-cache--daemon"];

const LIST_GITS: &str = r#"for process in /proc/[0-9]*; do
    read -r name <"$process/comm" || continue
    case $name in git | env) printf '%s\0%s\0' "$(readlink "$process/cwd")" "$(tr '\0' ' ' <"$process/cmdline")" ;; esac
done; :"#;

/// A git, or a process that may be about to become one.
struct GitProcess {
    folder: PathBuf,
    arguments: String,
}

impl Journal {
    fn git_processes(&self) -> Result<Vec<GitProcess>, Error> {
        if let Some(reply) = self.host.shell(LIST_GITS) {
            let output = reply?.1;
            let fields: Vec<&[u8]> = git::fields(&output).collect();
            let describe =
                |[folder, words]: &[&[u8]; 2]| GitProcess { folder: git::path(folder), arguments: git::text(words) };
            return Ok(fields.as_chunks().0.iter().map(describe).collect());
        }
        let mut system = System::new().map_err(crate::host::Error::from)?;
        let details =
            ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let mut found = Vec::new();
        for process in system.processes().values() {
            let could_be_git = process.name() == "git" || process.name() == "env" || process.cmd().is_empty();
            if could_be_git && process.status() != ProcessStatus::Zombie {
                let arguments = process.cmd().join(" ".as_ref() as &std::ffi::OsStr).to_string_lossy().into();
                found.push(GitProcess { folder: process.cwd().map(PathBuf::from).unwrap_or_default(), arguments });
            }
        }
        Ok(found)
    }

    fn is_inside(&self, process: &GitProcess, checkouts: &[String]) -> bool {
        process.folder.starts_with(&self.common)
            || checkouts.iter().any(|checkout| process.folder.starts_with(checkout))
    }

    /// A git goes on when codeman is killed, or when the connection to its host is lost.
    pub(super) fn await_own_processes(&self, checkouts: &[String]) -> Result<(), Error> {
        let (mark, start) = (self.process_mark(), Instant::now());
        // A process has no arguments at the moment when it starts another program.
        let could_be_ours = |process: &GitProcess| {
            process.arguments.contains(&mark) || (process.arguments.is_empty() && self.is_inside(process, checkouts))
        };
        while self.git_processes()?.iter().any(could_be_ours) {
            if start.elapsed() > PROCESS_TIMEOUT {
                return Err(Error::StillRunning);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// Removes the locks that were made after the file `started` and that no running git could be holding.
    pub(super) fn remove_stale_locks(&self, started: &Path, checkouts: &[String]) -> Result<(), Error> {
        let Some(Stat { modified: since, .. }) = self.host.stat(started) else { return Ok(()) };
        let could_hold_one = |process: &GitProcess| {
            self.is_inside(process, checkouts) && !process.arguments.split(' ').any(|word| READERS.contains(&word))
        };
        let (start, mut locks) = (Instant::now(), self.locks());
        locks.retain(|lock| lock.modified >= since);
        while !locks.is_empty() {
            std::thread::sleep(POLL_INTERVAL);
            let is_git_running = self.git_processes()?.iter().any(could_hold_one);
            locks.retain(|lock| self.host.stat(&lock.path).as_ref() == Some(lock));
            if !is_git_running {
                break;
            }
            if let Some(lock) = locks.first()
                && start.elapsed() > LOCK_TIMEOUT
            {
                return Err(Error::GitIsBusy(lock.path.clone()));
            }
        }
        Ok(self.files().remove_files(&locks.into_iter().map(|lock| lock.path).collect::<Vec<_>>())?)
    }

    fn locks(&self) -> Vec<Stat> {
        let mut locks = Vec::new();
        for folder in ["", "worktrees/*/", &format!("{}/*.git/", trash::FOLDER)] {
            let is_gits = |lock: &Stat| LOCKED_FILES.iter().any(|name| lock.path.file_stem() == Some(name.as_ref()));
            locks.extend(self.host.glob(&self.common, &format!("{folder}*.lock")).into_iter().filter(is_gits));
            locks.extend(self.host.glob(&self.common, &format!("{folder}reftable/*.lock")));
        }
        locks.extend(self.host.stat(&self.common.join("packed-refs.new")));
        for depth in 1..=REF_DEPTH {
            locks.extend(self.host.glob(&self.common, &format!("refs/{}*.lock", "*/".repeat(depth))));
        }
        locks
    }
}
