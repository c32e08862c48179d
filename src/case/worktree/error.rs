//! What can go wrong with a worktree or the trash.

use std::path::PathBuf;

use super::Work;
use crate::case::{files, git};
use crate::host;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Files(#[from] files::Error),
    #[error(transparent)]
    Host(#[from] host::Error),
    #[error("cannot lock {path}")]
    Lock { path: PathBuf, source: std::io::Error },
    #[error("{0} is damaged, or is from a later version of codeman")]
    Unreadable(PathBuf),
    #[error("a git that an interrupted command started is still running")]
    StillRunning,
    #[error("another git is running in this repository, and may be holding {0}")]
    GitIsBusy(PathBuf),
    #[error("the {name} hook failed with exit code {code}{}{output}", if .output.is_empty() { "" } else { ": " })]
    Hook { name: String, code: i64, output: String },
    #[error("{branch} is at different commits on the remotes {}", .remotes.join(", "))]
    SeveralRemotes { branch: String, remotes: Vec<String> },
    #[error("there is a local branch {branch}, and it does not track {remote}")]
    OtherUpstream { branch: String, remote: String },
    #[error("{0:?} cannot be a branch's name")]
    BadBranch(String),
    #[error("{0} has no commit to start a worktree from")]
    NoCommits(PathBuf),
    #[error("{branch} is checked out in {path}, which is not a worktree that codeman made")]
    NotOurs { branch: String, path: PathBuf },
    #[error("this repository has no worktree of codeman's for {branch:?}")]
    Unknown { branch: String, known: Vec<String> },
    #[error("the worktree of {branch} is no longer at {path}")]
    Missing { branch: String, path: PathBuf },
    #[error("{branch} is checked out in {path}, which belongs to another repository")]
    OtherRepository { branch: String, path: PathBuf },
    #[error("the worktree of {0} has another branch or commit checked out")]
    OffBranch(String),
    #[error("there is no branch to merge {branch} into{}", .base.as_ref().map(|base| format!(": {base} is not one")).unwrap_or_default())]
    NoBase { branch: String, base: Option<String> },
    #[error("nothing was merged: {branch} has {work}")]
    Uncommitted { branch: String, work: Work },
    #[error("nothing was merged: {branch} has unresolved conflicts in {}", some_of(.files))]
    Unresolved { branch: String, files: Vec<PathBuf> },
    #[error("nothing was merged: {branch} conflicts with {base} in {}", some_of(.files))]
    Conflict { branch: String, base: String, files: Vec<PathBuf> },
    #[error("{tab} is {state} in the worktree of {branch}")]
    Busy { branch: String, tab: String, state: String },
    #[error("nothing was merged: {branch} has changed since its work was counted, and now has {work}")]
    Changed { branch: String, work: Work },
    #[error("nothing was merged: {path} in {branch} is a repository of its own, and not a submodule")]
    NestedRepository { branch: String, path: PathBuf },
    #[error("nothing was merged: the submodule {path} of {branch} has {work}")]
    DirtySubmodule { branch: String, path: PathBuf, work: Work },
    #[error("nothing was merged: the submodule {path} of {branch} is at a commit that only the worktree has")]
    UnpushedSubmodule { branch: String, path: PathBuf },
    #[error("nothing was merged: {} in {checkout} would be overwritten", some_of(.files))]
    InTheWay { checkout: PathBuf, files: Vec<PathBuf> },
    #[error("nothing was merged: the merge's hooks cannot run while {checkout} has {} staged", some_of(.files))]
    Staged { checkout: PathBuf, files: Vec<PathBuf> },
    #[error("nothing was merged: another merge is in progress in {0}")]
    MergeInProgress(PathBuf),
    #[error("the worktree of {branch} is locked")]
    Locked { branch: String, path: PathBuf },
    #[error("that conversation can go on only in the worktree {name}, which has been removed")]
    NeededForConversation { project: String, name: String },
    #[error("the trash has no entry {query:?}")]
    NotInTrash { query: String, known: Vec<String> },
    #[error("this repository's trash has no entry {query:?}")]
    InOtherTrash { query: String, id: String, project: String },
    #[error("{query:?} could be any of {}", .ids.join(", "))]
    SeveralInTrash { query: String, ids: Vec<String> },
    #[error("the move of {0} to or from the trash was interrupted, and cannot be completed")]
    Unfinished(String),
    #[error("the worktree was kept: {branch} has {work}")]
    WouldLose { branch: String, work: Work },
    #[error("the worktree of {branch} has another worktree in it, {path}")]
    Holds { branch: String, path: PathBuf },
    #[error("nothing was removed: {given:?} is not the name {branch}")]
    NotConfirmed { branch: String, given: String },
    #[error("the worktree of {branch} is in use by {}", .tabs.join(", "))]
    InUse { branch: String, tabs: Vec<String> },
    #[error("the worktree of {branch} is in use by {tab} on the host {host}")]
    InUseElsewhere { branch: String, tab: String, host: String },
}

fn some_of(files: &[PathBuf]) -> String {
    const SHOWN: usize = 8;
    let names: Vec<_> = files.iter().take(SHOWN).map(|file| file.to_string_lossy()).collect();
    let rest = (files.len() > SHOWN).then(|| format!(" and {} more", files.len() - SHOWN));
    names.join(", ") + &rest.unwrap_or_default()
}
