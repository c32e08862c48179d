//! Keeps the versions of files that only a worktree's index has, which committing all of its files would replace.
//!
//! They wait in a tree under a ref. When the worktree is removed they are staged again, and so go to the trash with it.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Error, Transaction, Worktree};
use crate::case::git;

const REFS: &str = "refs/codeman/staged";

fn ref_of(worktree: &Worktree) -> String {
    format!("{REFS}/{}", worktree.git_folder.file_name().unwrap_or_default().to_string_lossy())
}

impl Transaction {
    /// The tree of what has been set aside for a worktree.
    pub(super) fn staged_aside(&self, worktree: &Worktree) -> Result<Option<String>, Error> {
        Ok(self.journal.git(&self.repository.main).resolve(&ref_of(worktree))?)
    }

    pub(super) fn set_staged_aside(&self, worktree: &Worktree, tree: Option<&str>) -> Result<(), Error> {
        let (main, name) = (&self.repository.main, ref_of(worktree));
        match tree {
            Some(tree) => self.journal.run_quietly(main, "update-ref", &[name.as_ref(), tree.as_ref()])?,
            None => self.journal.run_quietly(main, "update-ref -d", &[name.as_ref()])?,
        };
        Ok(())
    }

    /// Makes a tree of the staged versions of `paths`, on top of the tree `earlier`.
    pub(super) fn tree_of_staged(
        &self,
        worktree: &Worktree,
        paths: &[PathBuf],
        earlier: Option<&str>,
    ) -> Result<String, Error> {
        let (git, paths) = (self.journal.git(&worktree.checkout.path), paths.iter().collect::<HashSet<_>>());
        let mut records = match earlier {
            Some(tree) => git.run("ls-tree -r -z --full-tree", &[tree.as_ref()])?,
            None => Vec::new(),
        };
        for entry in git.index(&[])? {
            if paths.contains(&entry.path) && !entry.blob.is_submodule() {
                records.extend(format!("{} {}\t", entry.blob.mode, entry.blob.id).into_bytes());
                records.extend(git::path_list([&entry.path]));
            }
        }
        let index = self.journal.path(&format!("index-{:08x}", fastrand::u32(..)));
        let variables = [git::variable("GIT_INDEX_FILE", index)];
        let settings = "-c core.splitIndex=false -c core.sparseCheckout=false -c core.hooksPath=/dev/null";
        git.run_with(&variables, &format!("{settings} update-index -z --index-info"), &[], &records)?;
        Ok(git::text(git.run_with(&variables, &format!("{settings} write-tree"), &[], &[])?.trim_ascii_end()))
    }

    /// Stages what was set aside, except where something newer is staged.
    pub(super) fn stage_again(&self, worktree: &Worktree) -> Result<(), Error> {
        let Some(tree) = self.staged_aside(worktree)? else { return Ok(()) };
        // The checkout may have gone.
        let git = self.journal.git(&worktree.git_folder);
        let newer = git::paths(&git.run("--git-dir=. diff-index --cached --name-only -z HEAD --", &[])?);
        let listing = git.run("--git-dir=. ls-tree -r -z --full-tree", &[tree.as_ref()])?;
        let mut records = Vec::new();
        for record in git::fields(&listing) {
            if let Some(tab) = memchr::memchr(b'\t', record)
                && !newer.contains(&git::path(&record[tab + 1..]))
            {
                records.extend([record, b"\0"].concat());
            }
        }
        self.journal.feed(git.folder, "--git-dir=. update-index -z --index-info", &[], &records)?;
        self.set_staged_aside(worktree, None)
    }
}
