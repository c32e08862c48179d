//! How a run ended. It is printed with `--json`, and kept in the run's folder.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Error;
use super::commits::Commits;
use super::processes::Resources;
use crate::agent::conversations::{Action, Tokens};
use crate::config::Paths;

const VERSION: u32 = 1;
const FILE: &str = "report.json";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Success,
    /// By the review.
    Rejected,
    Limit,
    Timeout,
    Crashed,
    Failed,
    Interrupted,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Rejected => "rejected",
            Self::Limit => "limit",
            Self::Timeout => "timeout",
            Self::Crashed => "crashed",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }

    pub(super) fn because(self, cause: impl Into<String>) -> Stop {
        Stop { status: self, limit: None, cause: cause.into() }
    }
}

/// Why a run did not succeed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stop {
    pub status: Status,
    /// Its key under `[limits]`.
    pub limit: Option<&'static str>,
    pub cause: String,
}

impl Stop {
    pub fn at_limit(limit: &'static str, cause: String) -> Self {
        Self { status: Status::Limit, limit: Some(limit), cause }
    }

    pub fn out_of_time(limit: std::time::Duration) -> Self {
        let cause = format!("it was not done after {} s", limit.as_secs());
        Self { status: Status::Timeout, ..Self::at_limit("total_seconds", cause) }
    }

    pub fn interrupted() -> Self {
        Status::Interrupted.because("it was interrupted")
    }
}

/// The part of a report that is read back.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
pub struct Summary {
    version: u32,
    pub id: String,
    pub name: String,
    pub task: String,
    pub status: Status,
    pub error: Option<String>,
    pub limit: Option<String>,
    pub started: String,
    pub duration_ms: u64,
    pub files: Vec<Produced>,
    #[serde(default)]
    pub commits: Vec<Commits>,
    /// The folder that the workspace was a copy of.
    pub source: Option<String>,
    /// Where the ignored files that the agent made were kept, if there were any.
    pub ignored: Option<String>,
    /// Where the files were handed back, after a success.
    pub output: Option<String>,
    /// Where it was kept, after anything else.
    pub workspace: Option<String>,
    pub answer: String,
    /// These two are only read here: a report has them from its [`Work`].
    #[serde(default, skip_serializing)]
    pub warnings: Vec<String>,
    #[serde(skip_serializing)]
    pub session_id: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(flatten)]
    pub work: Work,
    pub allow_all: bool,
    pub review: Option<Judgement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
}

/// What one session of Copilot did.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Work {
    pub session_id: Option<String>,
    pub model: Option<String>,
    pub turns: u32,
    pub tokens: Tokens,
    pub warnings: Vec<String>,
    pub timeline: Vec<Action>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Judgement {
    /// None if the reviewer gave no verdict.
    pub passed: Option<bool>,
    pub answer: String,
    #[serde(flatten)]
    pub work: Work,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
pub struct Produced {
    pub path: String,
    pub change: Change,
    pub bytes: u64,
    /// The change is all in the commit that the run ended on.
    #[serde(default)]
    pub committed: bool,
    /// The fingerprint of the file that the run started from. None if there was none, or the original changed meanwhile.
    pub(super) original: Option<String>,
    /// Only for a path that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    path_bytes: Option<Vec<u8>>,
}

impl Produced {
    pub(super) fn new(path: &Path, change: Change, bytes: u64) -> Self {
        let path_bytes = path.to_str().is_none().then(|| path.as_os_str().as_encoded_bytes().into());
        Self { path: path.to_string_lossy().into(), change, bytes, committed: false, original: None, path_bytes }
    }

    /// The path as it is on the disk.
    pub(super) fn exact_path(&self) -> PathBuf {
        match &self.path_bytes {
            Some(bytes) => OsString::from_vec(bytes.clone()).into(),
            None => self.path.clone().into(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Created,
    Modified,
    Deleted,
}

impl Change {
    pub fn mark(self) -> char {
        match self {
            Self::Created => '+',
            Self::Modified => '~',
            Self::Deleted => '-',
        }
    }
}

pub fn runs_folder(paths: &Paths) -> PathBuf {
    paths.state.join("runs")
}

pub(super) fn folder_of(paths: &Paths, id: &str) -> PathBuf {
    runs_folder(paths).join(id)
}

impl Report {
    pub(super) fn save(&mut self, paths: &Paths) {
        self.summary.version = VERSION;
        let path = folder_of(paths, &self.summary.id).join(FILE);
        if let Err(error) = Paths::replace(&path, format!("{:#}\n", serde_json::json!(self)).as_bytes()) {
            self.work.warnings.push(error.to_string());
        }
    }
}

impl Summary {
    /// By its id, its own folder, or the folder that its files were handed back in.
    pub fn find(paths: &Paths, wanted: &Path) -> Result<Self, Error> {
        let real = wanted.canonicalize().ok();
        let is_it = |folder: PathBuf| real.is_some() && folder.canonicalize().ok() == real;
        let is_wanted = |run: &Self| {
            let folders = run.output.iter().chain(&run.workspace).map(PathBuf::from);
            wanted == Path::new(&run.id) || folders.chain([folder_of(paths, &run.id)]).any(is_it)
        };
        Self::all(paths).find(is_wanted).ok_or_else(|| Error::UnknownRun(wanted.into()))
    }

    /// Whether there is anything to apply.
    pub fn has_work(&self) -> bool {
        !self.files.is_empty() || !self.commits.is_empty()
    }

    /// The runs that have ended, the latest first.
    pub fn latest(paths: &Paths, count: usize) -> Vec<Self> {
        Self::all(paths).take(count).collect()
    }

    fn all(paths: &Paths) -> impl Iterator<Item = Self> {
        let mut folders: Vec<PathBuf> =
            runs_folder(paths).read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        folders.sort();
        let read = |folder: PathBuf| serde_json::from_slice::<Self>(&std::fs::read(folder.join(FILE)).ok()?).ok();
        folders.into_iter().rev().filter_map(read).filter(|summary| summary.version == VERSION)
    }
}
