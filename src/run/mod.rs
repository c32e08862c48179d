//! Headless runs: Copilot works on a task in a workspace of its own, within limits, with nobody to ask.

mod apply;
mod approvals;
mod commits;
mod conversation;
mod copilot;
mod files;
mod git;
mod handback;
mod instructions;
mod job;
mod meter;
mod processes;
mod queue;
mod report;
mod review;
mod setup;
mod staged;
mod task;
mod workspace;

use std::io;
use std::path::PathBuf;

pub use apply::{Applied, apply};
pub use job::Job;
pub use queue::{Progress, run_all};
pub use report::{Change, Report, Status, Summary, runs_folder};
pub use task::Task;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Session(#[from] crate::session::Error),
    #[error(transparent)]
    Skills(#[from] crate::skills::Error),
    #[error("the skill_paths of {task} cannot be used: {fault}")]
    SkillPaths { task: String, fault: crate::skills::Fault },
    #[error("cannot read the task {path}")]
    Read { path: PathBuf, source: io::Error },
    #[error("{path}:{line}: {cause}")]
    Invalid { path: PathBuf, line: usize, cause: String },
    #[error("the MCP server {server} needs ${variable}, which is not set")]
    SecretUnset { server: String, variable: String },
    #[error("{0} is not an empty folder")]
    OutputTaken(PathBuf),
    #[error("no run that has ended has the id or the folder {0}")]
    UnknownRun(PathBuf),
    #[error("the run {0} has no original on record")]
    NoOriginal(String),
    #[error("{0}, the folder that the run started from, is gone")]
    OriginalGone(PathBuf),
    #[error("there is no folder {0} to apply the run to")]
    NoFolder(PathBuf),
    #[error("{0}, which the run handed back, is no longer there")]
    WorkMissing(PathBuf),
    #[error("the run made commits, and {0} is not the top of a git checkout")]
    NoRepository(PathBuf),
    #[error("nothing was applied, because these have changed in {folder} since the run began: {}", name_some(.files))]
    Conflict { folder: PathBuf, files: Vec<PathBuf> },
    #[error("nothing was applied, because it would overwrite what is staged in {folder}: {}", name_some(.files))]
    Staged { folder: PathBuf, files: Vec<PathBuf> },
    #[error("the run's commits cannot be merged in {folder}, so they are on the branch {branch} ({cause})")]
    NotMerged { folder: PathBuf, branch: String, cause: String },
    #[error("cannot apply the run")]
    Apply(#[from] io::Error),
}

fn name_some(files: &[PathBuf]) -> String {
    const SHOWN: usize = 20;
    let names: Vec<_> = files.iter().take(SHOWN).map(|file| file.to_string_lossy()).collect();
    let more = if files.len() > SHOWN { format!(", and {} more", files.len() - SHOWN) } else { String::new() };
    names.join(", ") + &more
}
