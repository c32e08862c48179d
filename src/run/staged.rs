//! What a checkout has in its index and in no commit. Unless a file has the same content, the index is its only copy.

use std::io;

use super::commits::HEAD;
use super::git::{Difference, Git};

/// The staged changes that the files on disk do not have too.
pub fn only_in_index(git: Git) -> io::Result<Vec<Difference>> {
    let staged = git.staged()?;
    let on_disk = git.ids_on_disk(staged.iter().map(|change| &change.path))?;
    let mut found = Vec::new();
    for change in staged {
        // What a submodule has on disk is the commit that is checked out there.
        let folder = git.0.join(&change.path);
        let id = if change.is_submodule && folder.join(".git").exists() {
            Git(&folder).id_of(HEAD)?
        } else {
            on_disk.get(&change.path).cloned()
        };
        if id != change.new_id {
            found.push(change);
        }
    }
    Ok(found)
}

/// Makes a commit of the content that a run left only in the index, and returns its id. None if there is no such
/// content. What was staged `before` the run is left out, because the original has it.
pub fn commit(git: Git, before: &[Difference]) -> io::Result<Option<String>> {
    let mut changes = only_in_index(git)?;
    changes.retain(|change| {
        let was_staged = before.iter().any(|old| old.path == change.path && old.new_id == change.new_id);
        change.new_id.is_some() && !change.is_submodule && !was_staged
    });
    if changes.is_empty() {
        return Ok(None);
    }
    git.commit_aside(&changes, "Keep what the run left only in the index").map(Some)
}
