//! Applies the work of a run to its original. It first checks that this would lose no change that was made there
//! since. Whatever is in place already is passed over, so it can be run again after an error.

mod merge;
mod repository;
mod target;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use merge::merged;
use repository::Import;
use target::Target;

use super::files::fingerprint;
use super::handback::ORIGINALS;
use super::report::{Change, Produced, folder_of};
use super::{Error, Summary};
use crate::config::Paths;

#[derive(Debug, Default, serde::Serialize)]
pub struct Applied {
    pub folder: String,
    /// What became of each branch and tag, in words.
    pub refs: Vec<String>,
    /// The files that were written or deleted apart from any commit.
    pub files: Vec<Produced>,
    /// The folder with what the overwritten and deleted files held, if there were any.
    pub backup: Option<String>,
}

/// `folder` takes the place of the original.
pub fn apply(paths: &Paths, run: &Summary, folder: Option<&Path>) -> Result<Applied, Error> {
    let folder = destination(run, folder)?;
    let work = run.output.as_ref().or(run.workspace.as_ref()).map(PathBuf::from).unwrap_or_default();
    let loose: Vec<&Produced> = run.files.iter().filter(|file| !file.committed).collect();
    let written = loose.iter().filter(|file| file.change != Change::Deleted).map(|file| work.join(file.exact_path()));
    let bundles = run.commits.iter().filter_map(|commits| commits.bundle.as_ref().map(PathBuf::from));
    if let Some(missing) = written.chain(bundles).find(|path| path.symlink_metadata().is_err()) {
        return Err(Error::WorkMissing(missing));
    }
    if run.source.is_none() {
        std::fs::create_dir_all(folder).map_err(super::files::at(folder))?;
    }
    let _lock = paths.lock("apply").map_err(crate::session::Error::from)?;
    let target = Target::new(folder, &run.files, folder_of(paths, &run.id).join("replaced"))?;
    let imports = run.commits.iter().map(|commits| Import::prepare(&target, commits, &run.id));
    let imports = imports.collect::<Result<Vec<_>, _>>()?;

    let mut conflicts: BTreeSet<PathBuf> = imports.iter().flat_map(|import| import.conflicts.clone()).collect();
    let (originals, mut to_merge) = (folder_of(paths, &run.id).join(ORIGINALS), BTreeSet::new());
    for file in &loose {
        let path = file.exact_path();
        let is_as_committed = imports.iter().any(|import| import.as_committed.contains(&path));
        let is_known = is_as_committed || target.is_as_copied(&path)? || is_in_place(&target, &work, file)?;
        if !is_known && merged(&target, file, &originals, &work)?.is_some() {
            to_merge.insert(path);
        } else if !is_known || (file.change != Change::Deleted && target.is_blocked(&path)) {
            conflicts.insert(path);
        }
    }
    if !conflicts.is_empty() {
        imports.iter().for_each(Import::abandon);
        return Err(Error::Conflict { folder: target.root, files: conflicts.into_iter().collect() });
    }
    let mut staged = Vec::new();
    for import in &imports {
        staged.extend(import.staged_conflicts()?);
    }
    if !staged.is_empty() {
        imports.iter().for_each(Import::abandon);
        return Err(Error::Staged { folder: target.root, files: staged });
    }

    let mut applied = Applied { folder: target.root.to_string_lossy().into(), ..Applied::default() };
    // A submodule's commits come before the commit that names them.
    for import in imports.iter().rev() {
        import.carry_out(&target, &mut applied.refs)?;
    }
    // A deleted file may be where a new folder goes.
    let (deleted, written): (Vec<&Produced>, Vec<_>) = loose.iter().partition(|file| file.change == Change::Deleted);
    for file in deleted.into_iter().chain(written) {
        if is_in_place(&target, &work, file)? {
            continue;
        }
        let path = file.exact_path();
        match file.change {
            Change::Deleted => target.delete(&path)?,
            // It is merged again, because the run's commits may have changed the file since the check.
            Change::Modified if to_merge.contains(&path) => {
                let Some(result) = merged(&target, file, &originals, &work)? else {
                    return Err(io::Error::other(format!("{} no longer merges", file.path)).into());
                };
                if target.fingerprint(&path)? == Some(fingerprint(result.path())?) {
                    continue;
                }
                target.write(&path, result.path())?;
            }
            Change::Created | Change::Modified => target.write(&path, &work.join(&path))?,
        }
        applied.files.push(file.clone());
    }
    applied.backup = target.backup_folder();
    Ok(applied)
}

/// The folder to apply the run to. It may be new only if the run had no original, because changes to files make sense
/// only where those files are.
fn destination<'a>(run: &'a Summary, chosen: Option<&'a Path>) -> Result<&'a Path, Error> {
    match (chosen, run.source.as_deref().map(Path::new)) {
        (None, None) => Err(Error::NoOriginal(run.id.clone())),
        (None, Some(source)) if is_missing(source) => Err(Error::OriginalGone(source.into())),
        (Some(folder), Some(_)) if is_missing(folder) => Err(Error::NoFolder(folder.into())),
        (Some(folder), _) | (None, Some(folder)) => Ok(folder),
    }
}

/// A folder that cannot be read is not missing: that error is reported when it is opened.
fn is_missing(folder: &Path) -> bool {
    match folder.metadata() {
        Ok(facts) => !facts.is_dir(),
        Err(error) => matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
    }
}

fn is_in_place(target: &Target, work: &Path, file: &Produced) -> io::Result<bool> {
    let path = file.exact_path();
    let wanted = if file.change == Change::Deleted { None } else { Some(fingerprint(&work.join(&path))?) };
    Ok(target.fingerprint(&path)? == wanted)
}
