//! Sorts out what a removed worktree holds beyond its last commit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Entry;
use crate::case::git::{self, Status};
use crate::case::worktree::{Error, Transaction};

/// Folders that tools fill again by themselves.
const CACHE_NAMES: [&str; 2] = ["node_modules", "__pycache__"];
/// Any other cache says so with this file: <https://bford.info/cachedir/>.
const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Matches the files that pass through a filter on their way into git, which may leave a part out, as `nbstripout`
/// does with a notebook's output. Git LFS leaves nothing out.
const FILTERED: [&str; 3] = [":(exclude,attr:!filter)", ":(exclude,attr:-filter)", ":(exclude,attr:filter=lfs)"];

pub(super) struct Contents {
    /// What may exist nowhere else.
    pub unique: Vec<PathBuf>,
    pub caches: Vec<PathBuf>,
}

impl Contents {
    pub fn everything() -> Self {
        Self { unique: vec!["all of its files".into()], caches: Vec::new() }
    }
}

impl Transaction {
    pub(super) fn inspect(&self, entry: &Entry, folder: &Path) -> Result<Contents, Error> {
        let files = self.journal.files();
        if files.is_folder(&folder.join(".git"))? {
            return Ok(Contents::everything());
        }
        // The submodules' links do not work from the trash, so git is kept out of them.
        let words =
            "status --porcelain -z --no-renames --untracked-files=normal --ignored=matching --ignore-submodules=all";
        let status = Status::parse(&self.journal.run_quietly(folder, words, &[])?);
        let caches = self.caches(folder, &status.ignored)?;
        // In a folder that had gone, every file counts as deleted.
        let mut unique = if entry.was_missing { status.staged } else { status.uncommitted };
        unique.extend(status.untracked);
        unique.extend(status.ignored.into_iter().filter(|path| !path.ancestors().any(|part| caches.contains(part))));
        unique.extend(self.hidden_from_status(folder)?);
        let modules = self.journal.trash().git_folder(entry).join("modules");
        if unique.is_empty() && !files.list(&modules)?.is_empty() {
            unique.push("its submodules' repositories".into());
        }
        let mut seen = BTreeSet::new();
        unique.retain(|path| seen.insert(path.clone()));
        Ok(Contents { unique, caches: caches.into_iter().collect() })
    }

    /// Only a folder that git ignores can be a cache.
    fn caches(&self, folder: &Path, ignored: &[PathBuf]) -> Result<BTreeSet<PathBuf>, Error> {
        let (mut caches, mut tags) = (BTreeSet::new(), Vec::new());
        for path in ignored {
            if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
                if CACHE_NAMES.iter().any(|name| path.ends_with(name)) {
                    caches.insert(path.components().collect());
                } else {
                    tags.push(path.join(CACHE_TAG));
                }
            } else if path.ends_with(CACHE_TAG) && ignored.contains(&path.with_file_name(".gitignore")) {
                // Such a cache ignores all that it holds, as pytest's does, so git lists its files one by one.
                tags.push(path.clone());
            }
        }
        for (metadata, tag) in self.journal.files().metadata(folder, &tags)?.into_iter().zip(&tags) {
            if metadata.is_none() || self.journal.host.read(&folder.join(tag), 0, 43) != CACHE_SIGNATURE {
                continue;
            }
            let Some(cache) = tag.parent().filter(|cache| cache.parent().is_some()) else { continue };
            let words = "--literal-pathspecs ls-files -z --cached --others --exclude-standard --";
            if self.journal.run_quietly(folder, words, &[cache.as_ref()])?.is_empty() {
                caches.insert(cache.into());
            }
        }
        for cache in caches.clone() {
            if self.holds_repository(&folder.join(&cache))? {
                caches.remove(&cache);
            }
        }
        Ok(caches)
    }

    /// Someone may be working on a package where it is installed. Only the top two levels are looked at, which is
    /// enough for `@scope/name`: a cache can have a million files.
    fn holds_repository(&self, cache: &Path) -> Result<bool, Error> {
        for pattern in [".git", "*/.git", "*/*/.git"] {
            for found in self.journal.host.glob(cache, pattern) {
                // Behind a symbolic link, as `npm link` makes, the repository is safe.
                let way: Vec<PathBuf> = found
                    .path
                    .ancestors()
                    .skip(1)
                    .take_while(|part| part.starts_with(cache))
                    .map(PathBuf::from)
                    .collect();
                if self.journal.files().metadata(cache, &way)?.iter().flatten().all(|part| part.is_folder) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The places where there can be work that `git status` does not show.
    fn hidden_from_status(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let (files, index) = (self.journal.files(), self.journal.git(folder).index(&[])?);
        let mut found = Vec::new();
        for submodule in index.iter().filter(|entry| entry.blob.is_submodule()) {
            if !files.list(&folder.join(&submodule.path))?.is_empty() {
                found.push(submodule.path.join(""));
            }
        }
        let unchecked = index.iter().filter(|entry| entry.is_unchecked && !entry.blob.is_submodule());
        let mut candidates: Vec<PathBuf> = unchecked.map(|entry| entry.path.clone()).collect();
        candidates.extend(git::paths(&self.journal.run_quietly(
            folder,
            "ls-files -z --",
            &FILTERED.map(AsRef::as_ref),
        )?));
        // Git does not notice a repository that was made in a folder with tracked files.
        let tracked: BTreeSet<&Path> = index.iter().flat_map(|entry| entry.path.ancestors().skip(1)).collect();
        candidates.extend(tracked.iter().filter(|inner| inner.parent().is_some()).map(|inner| inner.join(".git")));
        for (metadata, path) in files.metadata(folder, &candidates)?.into_iter().zip(candidates) {
            if metadata.is_some() {
                found.push(path);
            }
        }
        Ok(found)
    }
}
