//! The git branch of a folder, read from its files: starting git for each tab would be felt.

use std::path::Path;

/// The branch's name, or the start of the commit's id where none is checked out.
pub fn branch_of(folder: &Path) -> Option<String> {
    let mut git = folder.ancestors().map(|folder| folder.join(".git")).find(|git| git.exists())?;
    if git.is_file() {
        // A worktree or a submodule.
        git = git.parent()?.join(std::fs::read_to_string(&git).ok()?.strip_prefix("gitdir:")?.trim());
    }
    let head = std::fs::read_to_string(git.join("HEAD")).ok()?;
    match head.trim().strip_prefix("ref: refs/heads/") {
        // A repository with a reftable keeps its branch elsewhere, and this in its place.
        Some(".invalid") => None,
        Some(branch) => Some(branch.into()),
        None => head.get(..7).map(String::from),
    }
}
