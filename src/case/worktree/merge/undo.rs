//! Takes back a merge that a hook stopped or that was cut short.
//!
//! `git merge --abort` cannot do that: a git that is killed has written some files and no record of them. Nor may
//! everything be reset, since the user can have edited the checkout since. So each file is put back only if it holds
//! what the merge wrote.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Plan, SCRATCH};
use crate::case::git::{self, Blob, Difference, branch_ref};
use crate::case::worktree::Error;
use crate::case::worktree::journal::Journal;

const RECORD: &str = "merge.json";
/// A write that is cut short ends after a whole number of these.
const PAGE_SIZE: u64 = 4096;

/// Recorded before git starts to change a checkout.
#[derive(Deserialize, Serialize)]
pub(super) struct PendingMerge {
    checkout: PathBuf,
    base: String,
    /// The base's commit before the merge.
    old: String,
    /// The commit that is merged.
    merged: String,
    /// The result.
    tree: String,
}

impl PendingMerge {
    pub(super) fn new(checkout: &Path, plan: &Plan, merged: &str) -> Self {
        let (base, old, tree) = (plan.base.into(), plan.old.into(), plan.tree.clone());
        Self { checkout: checkout.into(), base, old, merged: merged.into(), tree }
    }
}

impl Journal {
    pub(super) fn begin_merge(&self, merge: &PendingMerge) -> Result<(), Error> {
        self.record(RECORD, merge)
    }

    pub(super) fn end_merge(&self, checkout: &Path) -> Result<(), Error> {
        if checkout.ends_with(SCRATCH) {
            self.files().delete(&[self.common.join("worktrees").join(SCRATCH), checkout.into()])?;
        }
        Ok(self.files().remove_files(&[self.path(RECORD)])?)
    }

    pub(in crate::case::worktree) fn undo_merge(&self) -> Result<(), Error> {
        let Some(merge) = self.recorded::<PendingMerge>(RECORD)? else { return Ok(()) };
        let checkout = &merge.checkout;
        if checkout.ends_with(SCRATCH) || !self.files().exists(checkout)? {
            return self.end_merge(checkout);
        }
        let git = self.git(checkout);
        let merging = git.resolve("MERGE_HEAD")?;
        if merging.as_ref().is_some_and(|commit| *commit != merge.merged) {
            // The user has begun another merge since.
            return self.end_merge(checkout);
        }
        let is_on_base = git.find("symbolic-ref -q HEAD", &[])? == Some(branch_ref(&merge.base));
        if is_on_base && git.resolve("HEAD")?.as_ref() == Some(&merge.old) {
            let differences = git.differences(&merge.old, &merge.tree)?;
            self.undo_index(checkout, &differences)?;
            self.undo_files(checkout, &differences)?;
        }
        self.run_quietly(checkout, "merge --quit", &[])?;
        self.end_merge(checkout)
    }

    fn undo_index(&self, checkout: &Path, differences: &[Difference]) -> Result<(), Error> {
        let index = self.git(checkout).index(&[])?;
        let index: HashMap<&Path, _> = index.iter().map(|entry| (entry.path.as_path(), entry)).collect();
        let (mut removals, mut additions) = (Vec::new(), Vec::new());
        for Difference { path, old, new } in differences {
            let entry = index.get(path.as_path());
            if entry.map(|entry| &entry.blob) != new.as_ref() && !entry.is_some_and(|entry| entry.is_conflicted) {
                continue;
            }
            let record =
                |mode: &str, id: &str| [format!("{mode} {id}\t").into_bytes(), git::path_list([path])].concat();
            if let Some(entry) = entry {
                removals.extend(record("0", &entry.blob.id));
            }
            if let Some(old) = old {
                additions.extend(record(&old.mode, &old.id));
            }
        }
        self.feed(checkout, "update-index -z --index-info", &[], &[removals, additions].concat()).map(drop)
    }

    fn undo_files(&self, checkout: &Path, differences: &[Difference]) -> Result<(), Error> {
        let files = self.files();
        let paths: Vec<PathBuf> = differences.iter().map(|file| file.path.clone()).collect();
        files.remove_files(&self.written_files(checkout, differences, &paths)?)?;
        // Deepest first, so that a folder that held only folders goes too.
        let added = differences.iter().filter(|file| file.old.is_none());
        let folders: BTreeSet<&Path> = added.flat_map(|file| file.path.ancestors()).collect();
        let folders = folders.iter().rev().filter(|folder| folder.parent().is_some());
        files.remove_empty_folders(&folders.map(|folder| checkout.join(folder)).collect::<Vec<_>>());

        let index = self.git(checkout).index(&[])?;
        let wanted: BTreeSet<&PathBuf> =
            index.iter().filter(|entry| !entry.is_unchecked).map(|entry| &entry.path).collect();
        let mut absent = Vec::new();
        for (metadata, path) in files.metadata(checkout, &paths)?.iter().zip(&paths) {
            if metadata.is_none() && wanted.contains(path) {
                absent.push(path);
            }
        }
        self.feed(checkout, "checkout-index -u -z --stdin", &[], &git::path_list(absent))?;
        if self.git(checkout).is_set("core.sparseCheckout")? {
            self.run_quietly(checkout, "sparse-checkout reapply", &[])?;
        }
        Ok(())
    }

    /// The files that hold what the merge wrote, or the start of what it or an earlier undo was writing.
    fn written_files(&self, checkout: &Path, all: &[Difference], paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
        let mut present = Vec::new();
        for (metadata, file) in self.files().metadata(checkout, paths)?.into_iter().zip(all) {
            if let Some(metadata) = metadata
                && !metadata.is_folder
            {
                present.push((file, metadata.size));
            }
        }
        let found = self.hash_files(checkout, present.iter().map(|(file, _)| &file.path))?;
        let mut written = Vec::new();
        for (file, size) in present {
            let (path, blob) = (checkout.join(&file.path), found.get(&file.path));
            if blob == file.old.as_ref() {
                continue;
            }
            let is_new = blob.map(|blob| &blob.id) == file.new.as_ref().map(|blob| &blob.id);
            if is_new || (size % PAGE_SIZE == 0 && self.is_cut_short(checkout, file)?) {
                written.push(path);
            }
        }
        Ok(written)
    }

    /// What these files would be committed as. An index of our own takes them, since `hash-object` follows links.
    fn hash_files<'a>(
        &self,
        checkout: &Path,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<HashMap<PathBuf, Blob>, Error> {
        let (git, index) = (self.git(checkout), self.path(&format!("index-{:08x}", fastrand::u32(..))));
        let variables = [git::variable("GIT_INDEX_FILE", index)];
        let words = "-c core.splitIndex=false -c core.safecrlf=false update-index --add --info-only -z --stdin";
        git.run_with(&variables, words, &[], &git::path_list(paths))?;
        Ok(git.index(&variables)?.into_iter().map(|entry| (entry.path, entry.blob)).collect())
    }

    fn is_cut_short(&self, checkout: &Path, file: &Difference) -> Result<bool, Error> {
        let start = self.files().read(&checkout.join(&file.path))?.unwrap_or_default();
        for blob in [&file.new, &file.old].into_iter().flatten().filter(|blob| !blob.is_submodule()) {
            let values = [file.path.as_ref(), blob.id.as_ref()];
            let whole = self.git(checkout).start_of("cat-file --filters --path", &values, start.len() + 1)?;
            if whole.starts_with(&start) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
