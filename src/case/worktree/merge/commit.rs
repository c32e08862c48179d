//! Commits what a worktree has not committed yet: exactly what a snapshot holds, or nothing.

use std::sync::atomic::Ordering;

use crate::case::git::Status;
use crate::case::worktree::work::Version;
use crate::case::worktree::{Error, Finish, Snapshot, Transaction, Work, Worktree};

impl Transaction {
    /// Returns the commit that holds all of the worktree's work. If none can be made, the index is as it was.
    pub(super) fn commit_all(
        &self,
        worktree: &Worktree,
        snapshot: &Snapshot,
        finish: &Finish,
    ) -> Result<String, Error> {
        let (folder, branch) = (&worktree.checkout.path, worktree.mark.branch.clone());
        self.check_unchanged(worktree, snapshot)?;
        if snapshot.paths.is_empty() {
            return Ok(snapshot.head.clone());
        }
        let git = self.journal.git(folder);
        let status = git.status()?;
        if !status.conflicted.is_empty() {
            return Err(Error::Unresolved { branch, files: status.conflicted });
        }
        self.check_inner_repositories(worktree, snapshot, &status)?;
        let message = match finish.commit.as_deref() {
            Some(message) if !message.trim().is_empty() => message,
            _ => return Err(Error::Uncommitted { branch, work: Work::of(&status) }),
        };
        let (index, saved_index) = (worktree.git_folder.join("index"), self.journal.path("saved-index"));
        self.journal.files().copy(&index, &saved_index)?;
        let earlier = self.staged_aside(worktree)?;
        if !status.only_staged.is_empty() {
            let tree = self.tree_of_staged(worktree, &status.only_staged, earlier.as_deref())?;
            self.set_staged_aside(worktree, Some(&tree))?;
        }
        let result = self.stage_and_commit(worktree, snapshot, message, finish);
        // Git can also fail after it has made the commit, and the old index does not fit that.
        if result.is_err() && git.resolve("HEAD")?.as_ref() == Some(&snapshot.head) {
            self.journal.files().rename(&saved_index, &index)?;
            if !status.only_staged.is_empty() {
                self.set_staged_aside(worktree, earlier.as_deref())?;
            }
        }
        finish.may_exit.store(true, Ordering::SeqCst);
        result?;
        Ok(git.line("rev-parse HEAD", &[])?)
    }

    fn stage_and_commit(
        &self,
        worktree: &Worktree,
        snapshot: &Snapshot,
        message: &str,
        finish: &Finish,
    ) -> Result<(), Error> {
        let folder = &worktree.checkout.path;
        let git = self.journal.git(folder);
        self.journal.run(folder, "add --all --sparse", &[])?;
        self.check_unchanged(worktree, snapshot)?;
        // An edit that was staged and then taken back in the file leaves nothing to commit.
        let is_index_unchanged = git.ask("diff-index --cached --quiet --ignore-submodules=none HEAD --", &[])?.0;
        if !is_index_unchanged || git.resolve("MERGE_HEAD")?.is_some() {
            // After Ctrl+C in a slow hook, we have to be there to put the index back.
            finish.may_exit.store(false, Ordering::SeqCst);
            self.journal.run(folder, "commit -q -m", &[message.as_ref()])?;
        }
        Ok(())
    }

    fn check_unchanged(&self, worktree: &Worktree, snapshot: &Snapshot) -> Result<(), Error> {
        if self.repository.is_unchanged(&worktree.checkout, snapshot)? {
            return Ok(());
        }
        Err(Error::Changed { branch: worktree.mark.branch.clone(), work: self.repository.work(worktree)? })
    }

    /// A commit records only which commit an inner repository is at, and none of its files.
    fn check_inner_repositories(&self, worktree: &Worktree, snapshot: &Snapshot, status: &Status) -> Result<(), Error> {
        for (path, version) in &snapshot.paths {
            if !matches!(version, Version::Repository(_)) {
                continue;
            }
            let (branch, path) = (worktree.mark.branch.clone(), path.components().collect());
            if status.untracked.contains(&path) {
                return Err(Error::NestedRepository { branch, path });
            }
            let work = Work::of(&self.journal.git(&worktree.checkout.path.join(&path)).status()?);
            if !work.is_none() {
                return Err(Error::DirtySubmodule { branch, path, work });
            }
        }
        Ok(())
    }
}
