//! Brings a worktree back from the trash. It replaces nothing: where its name is taken by now, it gets another.

use std::path::{Path, PathBuf};

use super::{Entry, Resumed, State, is_plain_name};
use crate::case::git::branch_ref;
use crate::case::worktree::repository::follow;
use crate::case::worktree::{Error, Mark, Transaction, folder_name, open};

#[derive(Debug, Clone)]
pub struct Restored {
    pub branch: String,
    pub path: PathBuf,
}

impl Transaction {
    pub fn restore(&mut self, wanted: &str) -> Result<Restored, Error> {
        for resumed in std::mem::take(&mut self.resumed) {
            if let Resumed::Restoration { id, result } = resumed
                && id == wanted
            {
                return result;
            }
        }
        let trash = self.journal.trash();
        let mut entry = match trash.entries()?.0.into_iter().find(|entry| entry.id == wanted) {
            Some(entry) if entry.state == State::Kept => entry,
            Some(entry) => return Err(Error::Unfinished(entry.id)),
            None => return Err(Error::NotInTrash { query: wanted.into(), known: Vec::new() }),
        };
        let branch = self.branch_for(&entry);
        let name = self.repository.free_name(&branch)?;
        entry.state = State::Restoring { branch: branch.clone(), name: name.clone() };
        trash.save(&entry)?;
        self.complete_restoration(&entry, &branch, &name)
    }

    /// The entry's own branch, unless that is in use or has moved on.
    fn branch_for(&self, entry: &Entry) -> String {
        let (repository, own) = (&self.repository, &entry.mark.branch);
        if repository.is_free_branch(own) || self.is_unused_at(own, entry.tip.as_deref()) {
            return own.clone();
        }
        let first = format!("{}-restored", folder_name(own));
        let mut names = [first.clone()].into_iter().chain((2..).map(|number| format!("{first}-{number}")));
        names.find(|name| repository.is_free_branch(name)).unwrap_or_default()
    }

    fn is_unused_at(&self, branch: &str, commit: Option<&str>) -> bool {
        let repository = &self.repository;
        let is_used = repository.checkout_of(branch).is_some() || repository.find(branch).is_ok();
        !is_used && commit.is_some() && repository.tip(branch) == commit
    }

    pub(super) fn complete_restoration(&self, entry: &Entry, branch: &str, name: &str) -> Result<Restored, Error> {
        let (trash, files) = (self.journal.trash(), self.journal.files());
        if !is_plain_name(name) {
            return Err(Error::Unreadable(trash.record_path(entry)));
        }
        let path = self.repository.main.join(open::FOLDER).join(name);
        let (stored, git_folder) = (trash.git_folder(entry), self.journal.common.join("worktrees").join(name));
        self.repository.hide_worktrees()?;
        if files.exists(&stored)? {
            self.put_on_branch(entry, branch, &stored)?;
            if let Some(folder) = trash.files_of(entry)? {
                files.rename(&folder, &path)?;
            }
            self.journal.link(&path, &git_folder)?;
            files.write(&stored.join("gitdir"), &format!("{}\n", path.join(".git").display()))?;
            files.rename(&stored, &git_folder)?;
        }
        if entry.was_missing {
            // This overwrites only what an earlier try wrote.
            self.journal.run_quietly(&path, "checkout-index --all --force -u", &[])?;
        }
        if path != entry.path || git_folder != entry.git_folder {
            self.relink_submodules(entry, &path, &git_folder, "".as_ref())?;
        }
        self.forget(entry)?;
        Ok(Restored { branch: branch.into(), path })
    }

    /// Makes the branch again, and checks out in `git_folder` what was checked out before.
    fn put_on_branch(&self, entry: &Entry, branch: &str, git_folder: &Path) -> Result<(), Error> {
        let (main, name) = (&self.repository.main, branch_ref(branch));
        let is_branch_ours = entry.mark.is_branch_ours || branch != entry.mark.branch;
        let mark = Mark { branch: branch.into(), is_branch_ours, ..entry.mark.clone() };
        mark.save(self.journal.files(), git_folder)?;
        if let Some(tip) = entry.tip.as_ref().or(entry.head.as_ref())
            && self.repository.tip(branch) != Some(tip)
        {
            // The empty value makes it fail if someone has made that branch meanwhile.
            self.journal.run_quietly(main, "update-ref", &[&name, tip, ""].map(AsRef::as_ref))?;
        }
        let checked_out = match &entry.head_branch {
            Some(own) if *own == entry.mark.branch => Some(name),
            Some(other) if self.is_unused_at(other, entry.head.as_deref()) => Some(branch_ref(other)),
            _ => None,
        };
        if let Some(name) = checked_out {
            self.journal.run_quietly(git_folder, "--git-dir=. symbolic-ref HEAD", &[name.as_ref()])?;
        }
        Ok(())
    }

    /// A submodule and its repository name each other by their paths, which are new. `inner` is the checkout within
    /// the worktree `top` whose submodules are meant.
    fn relink_submodules(&self, entry: &Entry, top: &Path, git_folder: &Path, inner: &Path) -> Result<(), Error> {
        let files = self.journal.files();
        for submodule in self.journal.git(&top.join(inner)).index(&[])?.iter().filter(|file| file.blob.is_submodule()) {
            let inner = inner.join(&submodule.path);
            let folder = top.join(&inner);
            let Some(link) = open::read_link(files, &folder)? else { continue };
            let old = follow(&entry.path.join(&inner), &link);
            // The second is for a link that an earlier try has written.
            let Ok(rest) = old.strip_prefix(&entry.git_folder).or(old.strip_prefix(git_folder)) else { continue };
            let repository = git_folder.join(rest);
            let config = repository.join("config");
            files.remove_files(&[config.with_extension("lock")])?;
            let values = [config.as_os_str(), "core.worktree".as_ref(), folder.as_ref()];
            self.journal.run_quietly(top, "config --file", &values)?;
            self.journal.link(&folder, &repository)?;
            self.relink_submodules(entry, top, git_folder, &inner)?;
        }
        Ok(())
    }
}
