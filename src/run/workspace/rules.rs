//! Decides which files count: the task's `ignore` patterns first, and then git's own rules.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::repository::Layout;
use crate::run::files::at;
use crate::run::git::Git;

/// Paths from the root of a tree. They are kept as bytes, which compare much faster than paths.
pub type PathSet = BTreeSet<OsString>;

pub struct Rules {
    /// Paths are matched as if they were under this folder, whether they are in the original or in the copy.
    origin: PathBuf,
    task: Gitignore,
    /// The rules of the checkout that the original is a subfolder of.
    outer: Scope,
}

/// Git's rules within one folder.
#[derive(Clone, Default)]
struct Scope {
    /// The one that wins is last.
    files: Vec<Arc<Gitignore>>,
    /// The folder itself is ignored, and was entered only for the files in it that count regardless.
    is_ignored: bool,
}

/// What a walk found, as paths from its root.
#[derive(Default)]
pub struct Listing {
    /// Each comes after the one that holds it.
    pub folders: Vec<PathBuf>,
    /// Links too. Sockets and the like are left out.
    pub files: Vec<PathBuf>,
    /// The folders that have a `.git`.
    pub checkouts: Vec<PathBuf>,
    /// Files and whole folders that do not count.
    pub ignored: Vec<PathBuf>,
    /// The first folder that could not be read.
    pub error: Option<io::Error>,
}

pub enum Tree<'a> {
    /// Its tracked files count whatever git's rules say. Its linked worktrees, and these folders of ours, do not.
    Original { ours: &'a [&'a Path], should_stop: &'a dyn Fn() -> bool },
    /// The files that were copied count whatever git's rules say now.
    Copy { copied: &'a PathSet },
}

pub fn task_patterns(origin: &Path, patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(origin);
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    builder.build()
}

/// Build tools mark their output folders with this file.
pub fn is_tagged_as_cache(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists()
}

/// The members of `set` that are `path` or lie under it.
pub fn at_or_under<'s>(set: &'s PathSet, path: &OsStr) -> impl Iterator<Item = &'s OsString> + use<'s> {
    // `0` is the character after `/`.
    let (mut first, mut end) = (path.to_owned(), path.to_owned());
    first.push("/");
    end.push("0");
    set.get(path).into_iter().chain(set.range(first..end))
}

impl Scope {
    /// The rules within the folder at `real`, whose paths are matched as if it were at `matched`.
    fn enter(&self, real: &Path, matched: &Path) -> Self {
        let mut scope = self.clone();
        let mut own = vec![real.join(".gitignore")];
        // Another repository's rules do not reach into a checkout.
        if let Some(layout) = Layout::of(real) {
            scope.files = vec![Arc::new(GitignoreBuilder::new(matched).build_global().0)];
            own.insert(0, layout.common.join("info/exclude"));
        }
        for file in own.into_iter().filter(|file| file.is_file()) {
            let mut builder = GitignoreBuilder::new(matched);
            // Like git, this passes over a line that is no pattern.
            builder.add(file);
            scope.files.extend(builder.build().map(Arc::new));
        }
        scope
    }

    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut matches = self.files.iter().rev().map(|file| file.matched(path, is_folder));
        self.is_ignored || matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }

    /// The rules that reach `folder` from the checkout above it. There are none if that checkout ignores the folder
    /// itself, as a home folder's repository of dotfiles does.
    fn above(folder: &Path) -> Self {
        let Some(depth) = folder.ancestors().position(|above| above.join(".git").exists()) else {
            return Self::default();
        };
        let way: Vec<&Path> = folder.ancestors().take(depth + 1).collect();
        let mut scope = Self::default();
        for pair in way.windows(2).rev() {
            scope = scope.enter(pair[1], pair[1]);
            if scope.ignores(pair[0], true) {
                return Self::default();
            }
        }
        scope
    }
}

enum Decision {
    Counts,
    /// A folder that git ignores, with files in it that count all the same.
    PartlyCounts,
    Ignored,
}

impl Rules {
    pub fn new(original: Option<&Path>, root: &Path, patterns: &[String]) -> io::Result<Self> {
        let origin = original.unwrap_or(root);
        let task = task_patterns(origin, patterns).map_err(io::Error::other)?;
        Ok(Self { origin: origin.into(), task, outer: original.map(Scope::above).unwrap_or_default() })
    }

    fn decide(&self, scope: &Scope, root: &Path, path: &Path, is_folder: bool, kept: &PathSet) -> Decision {
        let matched = self.origin.join(path);
        match self.task.matched(&matched, is_folder) {
            Match::Ignore(_) => return Decision::Ignored,
            Match::Whitelist(_) => return Decision::Counts,
            Match::None => {}
        }
        if !is_folder && kept.contains(path.as_os_str()) {
            return Decision::Counts;
        }
        let is_ignored = scope.ignores(&matched, is_folder) || (is_folder && is_tagged_as_cache(&root.join(path)));
        if !is_ignored {
            Decision::Counts
        } else if is_folder && at_or_under(kept, path.as_os_str()).next().is_some() {
            Decision::PartlyCounts
        } else {
            Decision::Ignored
        }
    }

    /// Whether a file at this path of the copy would count.
    pub fn counts(&self, root: &Path, file: &Path, copied: &PathSet) -> bool {
        let (mut scope, mut path) = (self.outer.clone(), PathBuf::new());
        for name in file {
            scope = scope.enter(&root.join(&path), &self.origin.join(&path));
            path.push(name);
            match self.decide(&scope, root, &path, path != file, copied) {
                _ if name == ".git" => return false,
                Decision::Ignored => return false,
                Decision::Counts => scope.is_ignored = false,
                Decision::PartlyCounts => scope.is_ignored = true,
            }
        }
        true
    }

    pub fn walk(&self, root: &Path, tree: Tree) -> Listing {
        let (mut listing, mut tracked) = (Listing::default(), PathSet::new());
        let mut waiting = vec![(PathBuf::new(), self.outer.clone())];
        while let Some((folder, scope)) = waiting.pop() {
            let real = root.join(&folder);
            let entries = match entries_of(&real) {
                Ok(entries) => entries,
                Err(error) => {
                    listing.error.get_or_insert(at(&real)(error));
                    continue;
                }
            };
            let is_checkout = entries.iter().any(|(name, _)| name == ".git");
            if is_checkout {
                listing.checkouts.push(folder.clone());
            }
            let kept = match &tree {
                Tree::Original { should_stop, .. } if should_stop() => break,
                Tree::Original { .. } => {
                    // The root may be a subfolder of a checkout. Where git does not work, nothing is tracked.
                    if is_checkout || (folder.as_os_str().is_empty() && !self.outer.files.is_empty()) {
                        let own = Git(&real).tracked().unwrap_or_default();
                        tracked.extend(own.into_iter().map(|path| folder.join(path).into_os_string()));
                    }
                    &tracked
                }
                Tree::Copy { copied } => copied,
            };
            let scope = scope.enter(&real, &self.origin.join(&folder));
            for (name, kind) in entries {
                let (path, is_folder) = (folder.join(&name), kind.is_dir());
                if name == ".git" || !(is_folder || kind.is_file() || kind.is_symlink()) {
                    continue;
                }
                if let (Tree::Original { ours, .. }, true) = (&tree, is_folder) {
                    let real = root.join(&path);
                    if ours.contains(&real.as_path()) || Layout::of(&real).is_some_and(|layout| layout.is_linked()) {
                        continue;
                    }
                }
                match self.decide(&scope, root, &path, is_folder, kept) {
                    Decision::Ignored => listing.ignored.push(path),
                    _ if !is_folder => listing.files.push(path),
                    decision => {
                        let is_ignored = matches!(decision, Decision::PartlyCounts);
                        listing.folders.push(path.clone());
                        waiting.push((path, Scope { is_ignored, ..scope.clone() }));
                    }
                }
            }
        }
        listing
    }
}

fn entries_of(folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    folder.read_dir()?.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))).collect()
}
