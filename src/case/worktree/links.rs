//! Notices what was copied, moved or renamed behind our back.
//!
//! A repository and its worktree name each other by absolute paths. So a copy of a project still lists the original's
//! worktrees, and a project that was moved lists folders that are no longer there.

use std::path::PathBuf;

use super::open::{FOLDER, linked_git_folder};
use super::{Checkout, Error, Repository, Transaction, Worktree};
use crate::case::files::Files;
use crate::case::git::branch_ref;

impl Repository {
    /// Refuses a linked checkout whose folder does not point back here. Git run there would change another repository.
    pub(super) fn check_points_back(&self, checkout: &Checkout, branch: &str) -> Result<(), Error> {
        let (files, path) = (Files(&self.host), &checkout.path);
        if *path == self.main || !files.exists(path)? {
            return Ok(());
        }
        let is_ours = match linked_git_folder(files, path)? {
            Some(git_folder) => git_folder.parent() == Some(&self.common.join("worktrees")),
            // Its link was deleted, so only its place can tell.
            None => path.starts_with(self.main.join(FOLDER)),
        };
        if is_ours { Ok(()) } else { Err(Error::OtherRepository { branch: branch.into(), path: path.clone() }) }
    }

    /// Where a worktree is now, if it has moved along with its project.
    fn new_place_of(&self, worktree: &Worktree) -> Result<Option<PathBuf>, Error> {
        let (files, old) = (Files(&self.host), &worktree.checkout.path);
        let new = self.main.join(FOLDER).join(old.file_name().unwrap_or_default());
        if self.checkouts.iter().any(|checkout| checkout.path == new) || files.exists(old)? {
            return Ok(None);
        }
        match linked_git_folder(files, &new)? {
            Some(git_folder) if git_folder.file_name() == worktree.git_folder.file_name() => Ok(Some(new)),
            _ => Ok(None),
        }
    }

    /// Whether a worktree has moved along with its project. The next [`Transaction`] repairs that.
    pub fn needs_repair(&self) -> Result<bool, Error> {
        for worktree in &self.worktrees {
            if self.new_place_of(worktree)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A worktree whose branch has gone goes by the branch that it has checked out, as after `git branch -m`.
    pub(super) fn follow_renamed_branches(&mut self) -> Result<(), Error> {
        for index in 0..self.worktrees.len() {
            let Worktree { checkout, mark, .. } = &self.worktrees[index];
            let (old, Some(new)) = (mark.branch.clone(), checkout.branch.clone()) else { continue };
            let is_taken = self.worktrees.iter().any(|other| other.mark.branch == new);
            if self.tip(&old).is_some() || self.tip(&new).is_none() || is_taken {
                continue;
            }
            let words = "log --walk-reflogs --no-show-signature --format=%gs";
            let reflog = self.git(&self.main).line(words, &[branch_ref(&new).as_ref(), "--".as_ref()])?;
            let was_renamed = reflog.contains(&format!("renamed {} to ", branch_ref(&old)));

            let worktree = &mut self.worktrees[index];
            worktree.mark.branch.clone_from(&new);
            // Any other branch is the user's own, and must outlast the worktree.
            worktree.mark.is_branch_ours &= was_renamed;
            worktree.is_mark_outdated = true;
            for other in &mut self.worktrees {
                if was_renamed && other.mark.base.as_ref() == Some(&old) {
                    other.mark.base = Some(new.clone());
                    other.is_mark_outdated = true;
                }
            }
        }
        Ok(())
    }
}

impl Transaction {
    /// Writes down the new names and places of our worktrees. `git worktree repair` is not used, because in a copy of
    /// a project it also takes over the original's worktrees.
    pub(super) fn repair(&mut self) -> Result<(), Error> {
        let (files, mut has_changed) = (self.journal.files(), false);
        for worktree in &self.repository.worktrees {
            if worktree.is_mark_outdated {
                worktree.mark.save(files, &worktree.git_folder)?;
                has_changed = true;
            }
            if let Some(path) = self.repository.new_place_of(worktree)? {
                // In this order, a repair that is cut short is made again.
                self.journal.link(&path, &worktree.git_folder)?;
                files.write(&worktree.git_folder.join("gitdir"), &format!("{}\n", path.join(".git").display()))?;
                has_changed = true;
            }
        }
        if has_changed { self.reread() } else { Ok(()) }
    }
}
