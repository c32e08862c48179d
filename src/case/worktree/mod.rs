//! Gives an agent a git worktree of its own, and merges or removes it afterwards.

mod error;
mod journal;
mod links;
mod merge;
mod open;
mod repository;
mod staged;
mod trash;
mod work;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use error::Error;
pub use journal::Transaction;
pub use merge::{Finish, Merged};
pub use open::{Branch, Opened, folder_name, in_project};
pub use repository::Repository;
pub use trash::{Entry, Removed, Restored, Trash};
pub use work::{Snapshot, Work};

use super::files::Files;

/// What marks a worktree as ours. It lies in git's own folder for that worktree, and so goes when the worktree does.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Mark {
    version: u32,
    pub branch: String,
    /// The branch that it was started from, unless that checkout was on none.
    pub base: Option<String>,
    /// The commit that the base was at.
    pub start: String,
    /// A branch that was there before is never deleted.
    pub is_branch_ours: bool,
}

impl Mark {
    const VERSION: u32 = 1;
    const FILE: &str = "codeman.json";

    fn save(&self, files: Files, git_folder: &Path) -> Result<(), Error> {
        Ok(files.write(&git_folder.join(Self::FILE), &format!("{}\n", serde_json::json!(self)))?)
    }
}

/// The main checkout or a linked one, as git lists it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Checkout {
    pub path: PathBuf,
    /// The commit that is checked out.
    pub head: String,
    pub branch: Option<String>,
    /// Git run in such a folder would find the checkout around it, so nothing may be run there.
    pub is_missing: bool,
    /// With `git worktree lock`.
    pub is_locked: bool,
    /// It is a bare repository, which git lists in place of a main checkout.
    pub is_bare: bool,
}

/// A worktree that codeman made. Only [`Repository`] gives these out, so nothing else can be removed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Worktree {
    pub checkout: Checkout,
    pub mark: Mark,
    /// Git's own folder for it.
    git_folder: PathBuf,
    /// `mark` has a branch's new name, and its file still has the old one.
    is_mark_outdated: bool,
}

impl Worktree {
    /// Whether another host has this very worktree at the same path, as it does with a shared home folder.
    pub fn is_shared_with(&self, host: &crate::host::Host) -> bool {
        serde_json::from_str(&host.text(&self.git_folder.join(Mark::FILE))).is_ok_and(|mark: Mark| mark == self.mark)
    }

    fn check_present(&self) -> Result<(), Error> {
        if self.checkout.is_missing {
            return Err(Error::Missing { branch: self.mark.branch.clone(), path: self.checkout.path.clone() });
        }
        Ok(())
    }
}
