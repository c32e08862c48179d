//! The folder that a run works in, and what has changed there.

mod copy;
mod repository;
mod rules;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub use repository::Layout;
pub use rules::{Listing, is_tagged_as_cache, task_patterns};
use rules::{PathSet, Rules, Tree};

use super::commits::Refs;
use super::files::{self, Stamp, at, fingerprint};
use super::git::Git;
use super::report::{Change, Produced};

pub struct Workspace {
    pub root: PathBuf,
    /// The real path of the folder that it is a copy of.
    pub source: Option<PathBuf>,
    rules: Rules,
    /// How each file stood when it was copied.
    before: BTreeMap<OsString, Before>,
    /// The keys of `before`, as the set that the rules take.
    copied: PathSet,
    /// How each checkout's refs stood at the start, by its path from the root.
    pub refs: BTreeMap<PathBuf, Refs>,
}

struct Before {
    original: Stamp,
    /// The latest stamp with which the copy was known to be the same as the original.
    copy: Cell<Stamp>,
}

impl Workspace {
    pub fn create(root: &Path, source: Option<&Path>, patterns: &[String]) -> io::Result<Self> {
        std::fs::create_dir_all(root)?;
        let root = root.canonicalize()?;
        let (rules, source) = (Rules::new(source, &root, patterns)?, source.map(PathBuf::from));
        Ok(Self { root, source, rules, before: BTreeMap::new(), copied: PathSet::new(), refs: BTreeMap::new() })
    }

    /// Copies the original, leaving out the `state` folder, and returns warnings. Nothing that is done in the copy
    /// changes the original.
    pub fn fill(&mut self, state: &Path, should_stop: &(dyn Fn() -> bool + Sync)) -> io::Result<Vec<String>> {
        let Some(source) = self.source.clone() else { return Ok(Vec::new()) };
        let mut listing = self.rules.walk(&source, Tree::Original { ours: &[state, &self.root], should_stop });
        if let Some(error) = listing.error.take() {
            return Err(error);
        }
        for folder in &listing.folders {
            std::fs::create_dir(self.root.join(folder)).map_err(at(&source.join(folder)))?;
        }
        let copied = copy::copy_files(&source, &self.root, &listing.files, should_stop)?.into_iter();
        let before = |stamps: copy::Copied| Before { original: stamps.original, copy: Cell::new(stamps.copy) };
        self.before = copied.map(|(path, stamps)| (path.into(), before(stamps))).collect();
        self.copied = self.before.keys().cloned().collect();

        let mut warnings = Vec::new();
        for checkout in &listing.checkouts {
            match self.copy_repository(&source, checkout, &listing) {
                Ok(refs) => _ = self.refs.insert(checkout.clone(), refs),
                Err(error) => {
                    // Half a repository could still lead back to the original.
                    let dot_git = self.root.join(checkout).join(".git");
                    if dot_git.exists() {
                        std::fs::remove_dir_all(dot_git)?;
                    }
                    warnings.push(format!("the copy of {} has no git: {error}", source.join(checkout).display()));
                }
            }
        }
        Ok(warnings)
    }

    fn copy_repository(&self, source: &Path, checkout: &Path, listing: &Listing) -> io::Result<Refs> {
        let (original, copy) = (source.join(checkout), self.root.join(checkout));
        let layout = Layout::of(&original).ok_or_else(|| io::Error::other("its .git leads to no repository"))?;
        layout.copy_to(&original, &copy)?;
        let top = Git(&copy).run(&["rev-parse", "--show-cdup"])?;
        if !top.trim_ascii().is_empty() {
            return Err(io::Error::other("its settings tie it to the original's files"));
        }
        let left_out: Vec<&Path> = listing.ignored.iter().filter_map(|path| path.strip_prefix(checkout).ok()).collect();
        repository::hide_left_out(&copy, &left_out)?;
        Refs::read(Git(&copy))
    }

    /// A real path from the root on, if a file there would be among the changes.
    pub fn counted<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        file.strip_prefix(&self.root).ok().filter(|path| self.rules.counts(&self.root, path, &self.copied))
    }

    pub fn list(&self) -> Listing {
        self.rules.walk(&self.root, Tree::Copy { copied: &self.copied })
    }

    pub fn changes(&self) -> Vec<Produced> {
        self.changes_in(&self.list())
    }

    /// Those that were written come first, and each kind is in the order of its paths.
    pub fn changes_in(&self, listing: &Listing) -> Vec<Produced> {
        let mut changes = Vec::new();
        for path in &listing.files {
            let Ok(facts) = self.root.join(path).symlink_metadata() else { continue };
            let change = match self.before.get(path.as_os_str()) {
                None => Change::Created,
                Some(before) if self.is_unchanged(path, before, Stamp::of(&facts)) => continue,
                Some(_) => Change::Modified,
            };
            changes.push(Produced::new(path, change, facts.len()));
        }
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        let present: PathSet = listing.files.iter().map(OsString::from).collect();
        for path in self.copied.difference(&present).map(Path::new) {
            // A file in a folder that cannot be read is not listed either, and must not be taken for deleted.
            let facts = self.root.join(path).symlink_metadata();
            let is_hidden = facts.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
            if !is_hidden && files::find(&self.root, path).is_none() {
                changes.push(Produced::new(path, Change::Deleted, 0));
            }
        }
        changes
    }

    /// A file that was only written again, as by a switch to another branch and back, has not changed.
    fn is_unchanged(&self, path: &Path, before: &Before, now: Stamp) -> bool {
        if now == before.copy.get() {
            return true;
        }
        let is_same = now.bytes == before.original.bytes
            && self
                .original_fingerprint(path)
                .is_some_and(|old| fingerprint(&self.root.join(path)).is_ok_and(|new| new == old));
        if is_same {
            before.copy.set(now);
        }
        is_same
    }

    /// The fingerprint of a file as it was copied. None if the original has been changed since.
    pub fn original_fingerprint(&self, path: &Path) -> Option<String> {
        let (original, before) = (self.source.as_ref()?.join(path), self.before.get(path.as_os_str())?);
        let is_as_copied = || original.symlink_metadata().is_ok_and(|facts| Stamp::of(&facts) == before.original);
        let fingerprint = if is_as_copied() { fingerprint(&original).ok() } else { None };
        if is_as_copied() { fingerprint } else { None }
    }

    pub fn remove(&self) -> io::Result<()> {
        std::fs::remove_dir_all(&self.root).or_else(|_| {
            // Some tools, such as Go, leave folders that are closed to writing.
            for folder in WalkDir::new(&self.root).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
                let _ = std::fs::set_permissions(folder.path(), Permissions::from_mode(0o700));
            }
            std::fs::remove_dir_all(&self.root)
        })
    }
}
