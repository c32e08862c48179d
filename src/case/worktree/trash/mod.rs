//! Keeps a removed worktree, whole, if it holds anything that the repository does not.
//!
//! The trash lies in the repository's git folder, where `git clean` does not reach. For an entry `ID` it has:
//!
//! | Name | What |
//! |---|---|
//! | `ID.json` | The [`Entry`] |
//! | `ID` | The worktree's folder |
//! | `ID.git` | Git's own folder for the worktree, with its index and its submodules' repositories |
//! | `*.junk` | What is being deleted |
//!
//! Refs under `refs/codeman/trash/ID` keep its commits from `git gc`. Each move is written into the entry before
//! it starts, and each of its steps can be run again, so that whoever comes next can complete it.

mod contents;
mod remove;
mod restore;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub use remove::Removed;
pub use restore::Restored;

use super::journal::Journal;
use super::{Error, Mark, Merged, Transaction, folder_name};
use crate::case::files::Files;
use crate::case::git;
use crate::host::Host;
use crate::terminal::count;

pub(super) const FOLDER: &str = "codeman-trash";
/// Beside the worktrees, it takes the files of one that is on another file system than the git folder.
const NEAR_FOLDER: &str = ".trash";
const REFS: &str = "refs/codeman/trash";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Entry {
    version: u32,
    /// It is the file's name, and is not stored in it.
    #[serde(skip)]
    pub id: String,
    state: State,
    /// Seconds since 1970.
    pub removed: u64,
    pub mark: Mark,
    /// Where the worktree was.
    pub path: PathBuf,
    /// Where git's own folder for it was.
    git_folder: PathBuf,
    /// The folder had gone before the worktree was removed.
    was_missing: bool,
    /// The commit and the branch that were checked out.
    head: Option<String>,
    head_branch: Option<String>,
    /// The commit that the worktree's own branch was at.
    tip: Option<String>,
    merged: Option<Merged>,
    /// How many of its commits no branch has.
    pub commits: usize,
    /// The first few of the paths that it is kept for, and how many there are.
    pub paths: Vec<String>,
    pub path_count: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Removing,
    Kept,
    /// `name` is that of both the worktree's folder and git's own folder for it.
    Restoring {
        branch: String,
        name: String,
    },
    Deleting,
}

/// A move that had been cut short, and how the next try ended.
pub(super) enum Resumed {
    Removal { branch: String, result: Result<Removed, Error> },
    Restoration { id: String, result: Result<Restored, Error> },
}

impl Entry {
    pub fn removed_at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(self.removed)).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// Whether its removal found nothing to keep it for.
    fn is_empty(&self) -> bool {
        self.commits == 0 && self.path_count == 0
    }

    pub fn is_older_than(&self, age: Duration) -> bool {
        self.state == State::Kept && self.removed_at().elapsed().is_ok_and(|elapsed| elapsed > age)
    }

    /// What it is kept for, such as `2 commits, .env, data/ and 4 more`.
    pub fn summary(&self) -> String {
        const SHOWN: usize = 3;
        match self.state {
            State::Removing => return "its removal was interrupted".into(),
            State::Restoring { .. } => return "its restoration was interrupted".into(),
            State::Deleting => return "its deletion was interrupted".into(),
            State::Kept => {}
        }
        let mut parts: Vec<String> = self.paths.iter().take(SHOWN).cloned().collect();
        if self.commits > 0 {
            parts.insert(0, count(self.commits, "commit"));
        }
        match self.path_count.saturating_sub(SHOWN) {
            0 => parts.join(", "),
            more => format!("{} and {more} more", parts.join(", ")),
        }
    }
}

/// One repository's trash. Reading it runs no git, and changes nothing.
#[derive(Clone, Copy)]
pub struct Trash<'a> {
    pub host: &'a Host,
    /// The git folder that all of the repository's checkouts share.
    pub common: &'a Path,
}

impl Trash<'_> {
    fn folder(&self) -> PathBuf {
        self.common.join(FOLDER)
    }

    fn record_path(&self, entry: &Entry) -> PathBuf {
        self.folder().join(format!("{}.json", entry.id))
    }

    fn git_folder(&self, entry: &Entry) -> PathBuf {
        self.folder().join(format!("{}.git", entry.id))
    }

    /// The usual place for the entry's files, and the one on the worktree's own file system.
    fn places(&self, entry: &Entry) -> [PathBuf; 2] {
        [self.folder().join(&entry.id), entry.path.with_file_name(NEAR_FOLDER).join(&entry.id)]
    }

    /// Where the entry's files are, once they have been moved.
    pub fn files_of(&self, entry: &Entry) -> Result<Option<PathBuf>, Error> {
        let places = self.places(entry);
        let found = Files(self.host).metadata(self.common, &places)?;
        Ok(places.into_iter().zip(found).find(|(_, found)| found.is_some()).map(|(place, _)| place))
    }

    /// The oldest first, and then the files that are damaged or come from a later version.
    pub fn entries(&self) -> Result<(Vec<Entry>, Vec<PathBuf>), Error> {
        let (files, mut entries, mut unreadable) = (Files(self.host), Vec::new(), Vec::new());
        for name in files.list(&self.folder())? {
            let Some(id) = name.to_str().and_then(|name| name.strip_suffix(".json")) else { continue };
            let path = self.folder().join(&name);
            let Some(json) = files.read(&path)? else { continue };
            match serde_json::from_slice::<Entry>(&json) {
                Ok(entry) if entry.version == VERSION && is_plain_name(id) => {
                    entries.push(Entry { id: id.into(), ..entry })
                }
                _ => unreadable.push(path),
            }
        }
        entries.sort_by(|a, b| (a.removed, &a.id).cmp(&(b.removed, &b.id)));
        Ok((entries, unreadable))
    }

    /// The bytes that an entry takes on the disk. Its commits are not counted.
    pub fn size_of(&self, entry: &Entry) -> Result<u64, Error> {
        let [usual, near] = self.places(entry);
        Ok(Files(self.host).disk_usage(&[usual, near, self.git_folder(entry)])?)
    }

    fn save(&self, entry: &Entry) -> Result<(), Error> {
        let path = self.record_path(entry);
        let json = serde_json::to_string_pretty(entry).map_err(|_| Error::Unreadable(path.clone()))?;
        Ok(Files(self.host).write(&path, &json)?)
    }
}

/// Names that are read from the trash become parts of paths and refs.
fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
}

fn new_id(branch: &str) -> String {
    format!("{}-{:04x}", folder_name(branch), fastrand::u16(..))
}

/// A new name for something that is to be deleted, on the same file system as `place`.
fn junk_beside(place: &Path) -> PathBuf {
    place.with_file_name(format!("{:016x}.junk", fastrand::u64(..)))
}

impl Journal {
    fn trash(&self) -> Trash<'_> {
        Trash { host: &self.host, common: &self.common }
    }

    /// Makes `folder` the checkout that belongs to `git_folder`, unless someone has made it a repository of its own.
    pub(super) fn link(&self, folder: &Path, git_folder: &Path) -> Result<(), Error> {
        let link = folder.join(".git");
        if !self.files().is_folder(&link)? {
            self.files().write(&link, &format!("gitdir: {}\n", git_folder.display()))?;
        }
        Ok(())
    }
}

impl Transaction {
    /// Completes every move that was cut short. One that fails again does not stand in the way of other work.
    pub(super) fn resume_trash(&mut self) -> Result<(), Error> {
        for entry in self.journal.trash().entries()?.0 {
            match entry.state.clone() {
                State::Kept => continue,
                // Nothing was moved, so the worktree may have been in use since.
                State::Removing if !self.has_left_git(&entry)? => self.forget(&entry)?,
                State::Removing => {
                    let branch = entry.mark.branch.clone();
                    self.resumed.push(Resumed::Removal { branch, result: self.complete_removal(entry) });
                }
                State::Restoring { branch, name } => {
                    let result = self.complete_restoration(&entry, &branch, &name);
                    self.resumed.push(Resumed::Restoration { id: entry.id, result });
                }
                State::Deleting if entry.is_empty() => {
                    let removed =
                        Removed { branch: entry.mark.branch.clone(), merged: entry.merged.clone(), kept: None };
                    let branch = removed.branch.clone();
                    self.resumed.push(Resumed::Removal { branch, result: self.discard(entry).map(|()| removed) });
                }
                // If this fails, the entry stays listed, and deleting it says why.
                State::Deleting => drop(self.discard(entry)),
            }
            self.reread()?;
        }
        Ok(())
    }

    /// Deletes an entry for good, and waits until its space is free.
    pub fn delete_from_trash(&self, id: &str) -> Result<(), Error> {
        let entries = self.journal.trash().entries()?.0;
        let Some(entry) = entries.into_iter().find(|entry| entry.id == id) else { return Ok(()) };
        // The worktree of a move that cannot be completed may be only half in the trash.
        if !matches!(entry.state, State::Kept | State::Deleting) {
            return Err(Error::Unfinished(entry.id));
        }
        self.discard(entry.clone())?;
        Ok(self.journal.files().delete(&self.junk(&entry)?)?)
    }

    /// Takes an entry out of the trash. Its files are deleted in the background.
    fn discard(&self, mut entry: Entry) -> Result<(), Error> {
        let (trash, files) = (self.journal.trash(), self.journal.files());
        entry.state = State::Deleting;
        trash.save(&entry)?;
        let [usual, near] = trash.places(&entry);
        for (from, beside) in [(&usual, &usual), (&near, &near), (&trash.git_folder(&entry), &usual)] {
            if files.exists(from)? {
                files.rename(from, &junk_beside(beside))?;
            }
        }
        self.delete_junk(&entry)?;
        self.forget(&entry)
    }

    /// Deletes the entry's refs, and then the entry.
    fn forget(&self, entry: &Entry) -> Result<(), Error> {
        let main = &self.repository.main;
        let prefix = format!("{REFS}/{}", entry.id);
        let commands =
            self.journal.git(main).run("for-each-ref", &["--format=delete %(refname)".as_ref(), prefix.as_ref()])?;
        self.journal.feed(main, "update-ref --stdin", &[], &commands)?;
        Ok(self.journal.files().remove_files(&[self.journal.trash().record_path(entry)])?)
    }

    /// All junk where the entry's would be, since an earlier deletion may not have got through its own.
    fn junk(&self, entry: &Entry) -> Result<Vec<PathBuf>, Error> {
        let mut junk = Vec::new();
        for place in self.journal.trash().places(entry) {
            let names = self.journal.files().list(place.parent().unwrap_or(&place))?;
            let others = names.iter().filter(|name| name.extension() == Some("junk".as_ref()));
            junk.extend(others.map(|name| place.with_file_name(name)));
        }
        Ok(junk)
    }

    fn delete_junk(&self, entry: &Entry) -> Result<(), Error> {
        Ok(self.journal.files().delete_in_background(&self.junk(entry)?)?)
    }

    /// The refs that keep an entry's objects, each with its object.
    fn kept_objects(&self, entry: &Entry) -> Result<Vec<(String, String)>, Error> {
        let prefix = format!("{REFS}/{}", entry.id);
        let values = ["--format=%(refname:lstrip=4) %(objectname)".as_ref(), prefix.as_ref()];
        let output = git::text(&self.journal.git(&self.repository.main).run("for-each-ref", &values)?);
        Ok(output.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect())
    }
}
