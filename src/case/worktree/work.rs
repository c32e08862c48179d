//! What a worktree has that its base lacks.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::{Checkout, Error, Repository, Worktree};
use crate::case::files::Files;
use crate::case::git::{self, Status};
use crate::terminal::count;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Work {
    pub unmerged: usize,
    pub uncommitted: usize,
    pub untracked: usize,
}

impl Work {
    pub fn of(status: &Status) -> Self {
        Self { unmerged: 0, uncommitted: status.uncommitted.len(), untracked: status.untracked.len() }
    }

    pub fn is_none(self) -> bool {
        self == Self::default()
    }

    pub fn is_committed(self) -> bool {
        self.uncommitted + self.untracked == 0
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kinds = [
            (self.unmerged, "unmerged commit"),
            (self.uncommitted, "uncommitted file"),
            (self.untracked, "untracked file"),
        ];
        let parts: Vec<_> = kinds.iter().filter(|(number, _)| *number > 0).map(|&(n, noun)| count(n, noun)).collect();
        f.write_str(&if parts.is_empty() { "nothing to merge".into() } else { parts.join(", ") })
    }
}

/// A worktree's work at one moment. Taking one writes nothing to the repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    pub(super) head: String,
    /// Each path that is uncommitted or untracked, with what was there.
    pub(super) paths: BTreeMap<PathBuf, Version>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Version {
    Deleted,
    File(String),
    /// A plain folder has taken a file's place. What it holds is listed by itself.
    Folder,
    /// A submodule or another repository, with its commit.
    Repository(Option<String>),
}

impl Repository {
    pub fn work(&self, worktree: &Worktree) -> Result<Work, Error> {
        Ok(Work { unmerged: self.unmerged(worktree)?, ..Work::of(&self.status(&worktree.checkout)?) })
    }

    pub fn status(&self, checkout: &Checkout) -> Result<Status, Error> {
        Ok(if checkout.is_missing { Status::default() } else { self.git(&checkout.path).status()? })
    }

    /// The agent may have left the branch, so the commits of both it and the checkout count.
    pub fn unmerged(&self, Worktree { checkout, mark, .. }: &Worktree) -> Result<usize, Error> {
        let mut tips: Vec<&str> = self.tip(&mark.branch).into_iter().collect();
        if checkout.has_commit() {
            tips.push(&checkout.head);
        }
        tips.dedup();
        let own = format!("--exclude={}", mark.branch);
        match (&tips[..], mark.base.as_deref().and_then(|base| self.tip(base))) {
            ([], _) => Ok(0),
            ([tip], Some(base)) => {
                // This leaves out the commits that the base has copies of, as it does after a rebase.
                let count = self.count_commits(&["--cherry-pick", "--right-only", &format!("{base}...{tip}")])?;
                Ok(if count > 0 && self.is_squashed(tip, base)? { 0 } else { count })
            }
            (_, Some(base)) => self.count_commits(&[&tips[..], &["--not", base]].concat()),
            // With the base gone, a commit is safe only if some other branch has it.
            (_, None) => self.count_commits(&[&tips[..], &["--not", &own, "--branches"]].concat()),
        }
    }

    /// How many commits `git rev-list` finds with these arguments.
    pub(super) fn count_commits(&self, arguments: &[&str]) -> Result<usize, Error> {
        let values: Vec<_> = arguments.iter().map(AsRef::as_ref).collect();
        Ok(self.git(&self.main).line("rev-list --count", &values)?.parse().unwrap_or(usize::MAX))
    }

    /// Whether one commit of `base` makes the same change as all of the commits up to `tip` together.
    fn is_squashed(&self, tip: &str, base: &str) -> Result<bool, Error> {
        let git = self.git(&self.main);
        let Some(start) = git.find("merge-base", &[base.as_ref(), tip.as_ref()])? else { return Ok(false) };
        let Some(file) = git.differences(&start, tip)?.pop() else { return Ok(false) };
        let range = format!("{start}..{base}");
        let words = "--literal-pathspecs rev-list --no-merges";
        let candidates = git.run(words, &[range.as_ref(), "--".as_ref(), file.path.as_ref()])?;
        if candidates.is_empty() {
            return Ok(false);
        }
        // Each line names a commit, and may name a parent to compare it with in place of its own.
        let patch_ids = |commits: &[u8]| -> Result<Vec<String>, Error> {
            let patches = git.run_with(&[], "diff-tree --stdin -p -U0 --full-index", &[], commits)?;
            let output = git::text(&git.run_with(&[], "patch-id --stable", &[], &patches)?);
            Ok(output.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect())
        };
        let (whole, others) = (patch_ids(format!("{tip} {start}\n").as_bytes())?, patch_ids(&candidates)?);
        Ok(whole.iter().any(|id| others.contains(id)))
    }

    pub fn snapshot(&self, checkout: &Checkout, status: &Status) -> Result<Snapshot, Error> {
        let paths = [&status.uncommitted[..], &status.untracked].concat();
        Ok(Snapshot { head: checkout.head.clone(), paths: self.versions(checkout, paths)? })
    }

    /// Whether the commit and the files are as `snapshot` has them. Staging a file changes neither.
    pub(super) fn is_unchanged(&self, checkout: &Checkout, snapshot: &Snapshot) -> Result<bool, Error> {
        if checkout.is_missing {
            return Ok(checkout.head == snapshot.head && snapshot.paths.is_empty());
        }
        let Status { mut uncommitted, untracked, .. } = self.status(checkout)?;
        uncommitted.extend(untracked.into_iter().chain(snapshot.paths.keys().cloned()));
        let head = self.git(&checkout.path).resolve("HEAD")?;
        Ok(head.as_ref() == Some(&snapshot.head) && self.versions(checkout, uncommitted)? == snapshot.paths)
    }

    fn versions(&self, checkout: &Checkout, paths: Vec<PathBuf>) -> Result<BTreeMap<PathBuf, Version>, Error> {
        let files = Files(&self.host);
        let mut versions = BTreeMap::new();
        for (metadata, path) in files.metadata(&checkout.path, &paths)?.into_iter().zip(paths) {
            let place = checkout.path.join(&path);
            let version = match metadata {
                None => Version::Deleted,
                Some(file) if !file.is_folder => Version::File(format!("{} {}", file.size, file.version)),
                Some(_) if files.exists(&place.join(".git"))? => Version::Repository(self.git(&place).resolve("HEAD")?),
                Some(_) => Version::Folder,
            };
            versions.insert(path, version);
        }
        Ok(versions)
    }
}
