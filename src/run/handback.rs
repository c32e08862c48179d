//! Takes all the work out of a workspace: its files, its commits, and what the agent made that does not count.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::commits::{Commits, HEAD, Refs, copy_lfs_files, lfs_folder};
use super::files::{self, at};
use super::git::Git;
use super::report::{Change, Summary};
use super::task::CACHES;
use super::workspace::{Layout, Workspace, is_tagged_as_cache};

/// The folder, within a run's own, that has the files which it modified as they were before.
pub const ORIGINALS: &str = "originals";

/// Notes in the summary all that it takes to apply the run, and bundles its commits in `folder`. Returns what could
/// not be saved, which is a reason to keep the workspace.
pub fn record(workspace: &Workspace, summary: &mut Summary, folder: &Path) -> Vec<String> {
    let listing = workspace.list();
    let mut problems = Vec::from_iter(listing.error.iter().map(|error| format!("cannot read {error}")));
    summary.files = workspace.changes_in(&listing);
    for file in &mut summary.files {
        let path = file.exact_path();
        file.original = workspace.original_fingerprint(&path);
        if let (Change::Modified, Some(_), Some(source)) = (file.change, &file.original, &workspace.source) {
            // Without it, a later edit of the original is a conflict and cannot be merged. Nothing is lost.
            let _ = files::copy(&source.join(&path), &folder.join(ORIGINALS).join(&path));
        }
        if let Err(error) = make_link_relative(&workspace.root, &path) {
            problems.push(format!("cannot rewrite the link {}: {error}", file.path));
        }
    }
    for checkout in &listing.checkouts {
        // The branches of a worktree that the agent added are among those of its repository.
        if Layout::of(&workspace.root.join(checkout)).is_none_or(|layout| layout.is_linked()) {
            continue;
        }
        if let Err(error) = record_commits(workspace, checkout, summary, folder) {
            problems.push(format!("cannot bundle the commits in {}: {error}", Path::new(".").join(checkout).display()));
        }
    }
    problems
}

/// A link that names the workspace would lead nowhere once the workspace has gone.
fn make_link_relative(root: &Path, path: &Path) -> io::Result<()> {
    let Some(link) = files::find(root, path) else { return Ok(()) };
    let Ok(target) = link.read_link() else { return Ok(()) };
    let Ok(within) = target.strip_prefix(root) else { return Ok(()) };
    let to_root: PathBuf = path.components().skip(1).map(|_| "..").collect();
    std::fs::remove_file(&link)?;
    symlink(if within.as_os_str().is_empty() { to_root.join(".") } else { to_root.join(within) }, link)
}

fn record_commits(workspace: &Workspace, checkout: &Path, summary: &mut Summary, folder: &Path) -> io::Result<()> {
    let (top, before) = (workspace.root.join(checkout), workspace.refs.get(checkout));
    let name = match checkout.to_str() {
        Some("") => ".",
        Some(name) => name,
        None => return Err(io::Error::other("its name is not UTF-8")),
    };
    let number = if summary.commits.is_empty() { String::new() } else { format!("-{}", summary.commits.len() + 1) };
    let bundle = folder.join(format!("commits-{}{number}.bundle", summary.id));
    let commits = Commits::pack(Git(&top), name, before, &summary.id, &bundle)?;
    if commits.as_ref().is_some_and(|commits| commits.bundle.is_some()) {
        let lfs_files = |top: &Path| Layout::of(top).map(|layout| layout.common.join("lfs/objects"));
        let known = workspace.source.as_ref().and_then(|source| lfs_files(&source.join(checkout)));
        if let Some(own) = lfs_files(&top) {
            copy_lfs_files(&own, &lfs_folder(&bundle), known.as_deref())?;
        }
    }
    if commits.is_some() || before.is_some() {
        mark_committed(Git(&top), checkout, before, summary)?;
    }
    summary.commits.extend(commits);
    Ok(())
}

/// Marks the files whose change is all in the commit that the checkout ended on.
fn mark_committed(git: Git, checkout: &Path, before: Option<&Refs>, summary: &mut Summary) -> io::Result<()> {
    let Some(head) = git.id_of(HEAD)? else { return Ok(()) };
    let differences = git.differences(before.and_then(|refs| refs.head.as_deref()), &head)?;
    if differences.is_empty() {
        return Ok(());
    }
    let on_disk = git.ids_on_disk(differences.iter().map(|difference| &difference.path))?;
    let committed = differences.iter().filter(|difference| on_disk.get(&difference.path) == difference.new_id.as_ref());
    let committed: std::collections::HashSet<PathBuf> =
        committed.map(|difference| checkout.join(&difference.path)).collect();
    for file in &mut summary.files {
        file.committed |= committed.contains(&file.exact_path());
    }
    Ok(())
}

/// Copies the files that were written to `output`, and moves the bundles there. It replaces no file.
pub fn deliver(workspace: &Workspace, summary: &mut Summary, output: &Path) -> io::Result<()> {
    std::fs::create_dir_all(output)?;
    for file in summary.files.iter().filter(|file| file.change != Change::Deleted) {
        let path = file.exact_path();
        if output.join(&path).symlink_metadata().is_ok() {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("{} is there already", file.path)));
        }
        files::copy(&workspace.root.join(&path), &output.join(&path)).map_err(at(&path))?;
    }
    for bundle in summary.commits.iter_mut().filter_map(|commits| commits.bundle.as_mut()) {
        let old = PathBuf::from(&*bundle);
        let new = output.join(old.file_name().unwrap_or_default());
        files::copy(&old, &new)?;
        copy_lfs_files(&lfs_folder(&old), &lfs_folder(&new), None)?;
        *bundle = new.to_string_lossy().into();
        let _ = (std::fs::remove_file(&old), std::fs::remove_dir_all(lfs_folder(&old)));
    }
    Ok(())
}

/// Moves what the agent made in ignored places to `folder`, except for caches.
pub fn keep_ignored(workspace: &Workspace, folder: &Path) -> io::Result<()> {
    let is_cache = |path: &PathBuf| {
        CACHES.iter().any(|name| path.ends_with(name)) || is_tagged_as_cache(&workspace.root.join(path))
    };
    let mut ignored = workspace.list().ignored;
    ignored.retain(|path| !is_cache(path));
    for path in &ignored {
        std::fs::create_dir_all(folder.join(path.parent().unwrap_or(path)))?;
        std::fs::rename(workspace.root.join(path), folder.join(path)).map_err(at(path))?;
    }
    Ok(())
}
