//! Ties worktrees to the sessions that work in them.

mod activity;
mod tabs;
mod trash;

use std::path::Path;

pub use tabs::sessions_in;
pub use trash::{TrashItem, TrashListing, format_size};

use super::{Error, Instance, Launched, Request, Session, Site};
use crate::agent::Installed;
use crate::case::worktree::{self, Branch, Finish, Merged, Removed, Repository, Transaction, in_project};
use crate::host::Host;

/// Held while worktrees on an SSH host are made, merged or removed: git fails where two of these meet.
const LOCK: &str = "worktrees";

impl Instance {
    fn change_repository<T>(
        &self,
        host: &Host,
        folder: &Path,
        change: impl FnOnce(&mut Transaction) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // A repository on this machine has a lock of its own.
        let _lock = if host.shares_files() { None } else { Some(self.paths.lock(&host.location().own(LOCK))?) };
        Transaction::run(host, folder, change)
    }

    /// Reads a repository. Worktrees that have moved with it are repaired first, or their work would not be seen.
    pub fn repository_at(&self, host: &Host, folder: &Path) -> Result<Repository, Error> {
        let repository = Repository::at(host, folder)?;
        if !repository.needs_repair()? {
            return Ok(repository);
        }
        self.change_repository(host, folder, |_| Ok(Repository::at(host, folder)?))
    }

    /// Whether a mode's CLI resumes a conversation only in the folder that the conversation was held in.
    pub fn stays_in_folder(&self, mode: &str) -> bool {
        self.registry.get(mode).is_ok_and(|agent| agent.conversations.as_ref().is_some_and(|all| all.stays_in_folder))
    }

    /// Refuses to reopen a conversation that was held in `folder`, if it needs that worktree and it has been removed.
    pub fn check_worktree_of(&self, mode: &str, case: Option<&str>, folder: &Path) -> Result<(), Error> {
        if self.stays_in_folder(mode)
            && let Some((project, name)) = in_project(folder)
            && let Err(Error::Folder { .. }) = self.site(case, folder)
        {
            let project = match case {
                Some(case) => format!("{case}:{}", project.display()),
                None => project.display().to_string(),
            };
            return Err(worktree::Error::NeededForConversation { project, name }.into());
        }
        Ok(())
    }

    /// A launch that fails leaves no new worktree behind.
    pub(super) fn launch_in_worktree(
        &self,
        branch: &Branch,
        request: Request,
        installed: Option<Installed>,
    ) -> Result<Launched, Error> {
        let Site { host, folder: project, .. } = self.site(request.case.as_deref(), &request.folder)?;
        let opened = self.change_repository(&host, &project, |transaction| Ok(transaction.open(branch)?))?;
        let launched = self.launch(Request { folder: opened.folder, ..request }, installed);
        if launched.is_err() && opened.is_new {
            // The launch's own error is the one to report, and `worktree ls` shows what could not be removed.
            let _ = self.remove_worktree(&host, &project, &opened.branch, None, false);
        }
        Ok(Launched { worktree_of: Some(project), ..launched? })
    }

    /// Merges a worktree and then removes it. If the merge fails, its tabs stay open, so that an agent can resolve it.
    pub fn finish_worktree(
        &self,
        host: &Host,
        folder: &Path,
        branch: &str,
        finish: &Finish,
        may_close: bool,
    ) -> Result<Removed, Error> {
        self.change_repository(host, folder, |transaction| {
            if let Some(removed) = transaction.resumed_removal(branch) {
                return Ok(removed?);
            }
            let repository = &transaction.repository;
            let worktree = repository.find(branch)?;
            repository.check_movable(worktree)?;
            // Taken before the agents are looked at, so that one that starts to work after that look is noticed too.
            let snapshot = match &finish.reviewed {
                Some(snapshot) => snapshot.clone(),
                None => repository.snapshot(&worktree.checkout, &repository.status(&worktree.checkout)?)?.into(),
            };
            let tabs_at_rest = || {
                let tabs = self.tabs_to_close(host, worktree, may_close)?;
                self.check_at_rest(host, worktree, &tabs).map(|()| tabs)
            };
            tabs_at_rest()?;
            let merged = transaction.merge(worktree, &snapshot, finish)?;
            let into = merged.into.clone();
            // While the hooks ran, a tab may have been opened there or given a prompt.
            tabs_at_rest()
                .and_then(|tabs| self.close_and_remove(transaction, branch, &tabs, Some(merged), None))
                .map_err(|source| Error::MergedOnly { into, source: source.into() })
        })
    }

    /// `discard` is the branch's name as the user typed it, to confirm that its work is not wanted.
    pub fn remove_worktree(
        &self,
        host: &Host,
        folder: &Path,
        branch: &str,
        discard: Option<&str>,
        may_close: bool,
    ) -> Result<Removed, Error> {
        self.change_repository(host, folder, |transaction| {
            if let Some(removed) = transaction.resumed_removal(branch) {
                return Ok(removed?);
            }
            let worktree = transaction.repository.find(branch)?;
            transaction.repository.check_removal(worktree, discard)?;
            let tabs = self.tabs_to_close(host, worktree, may_close)?;
            self.close_and_remove(transaction, branch, &tabs, None, discard)
        })
    }

    /// An agent can write and commit until it has ended, so its work is counted again after that.
    fn close_and_remove(
        &self,
        transaction: &mut Transaction,
        branch: &str,
        tabs: &[Session],
        merged: Option<Merged>,
        discard: Option<&str>,
    ) -> Result<Removed, Error> {
        self.close_tabs(&transaction.repository.host, transaction.repository.find(branch)?, tabs)?;
        transaction.reread()?;
        let worktree = transaction.repository.find(branch)?;
        let mut against_target = worktree.clone();
        if let Some(merged) = &merged {
            against_target.mark.base = Some(merged.into.clone());
        }
        transaction.repository.check_removal(&against_target, discard)?;
        self.note_trash(&transaction.repository)?;
        let removed = transaction.remove(worktree, merged)?;
        // A listing that came in between has dropped the note, because the trash was still empty.
        self.note_trash(&transaction.repository)?;
        self.expire_trash(transaction);
        Ok(removed)
    }
}
