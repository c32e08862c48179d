//! The CLIs' own stores of conversations. They are only ever read.

mod copilot;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use transcript::{Entry, Phase, Progress, Transcript};

use super::Environment;
use crate::config::Conversations;

#[derive(Debug, Clone)]
pub struct Conversation {
    pub id: String,
    pub folder: PathBuf,
    pub updated: SystemTime,
}

/// A conversation that a running CLI has open.
#[derive(Debug, Clone)]
pub struct Open {
    pub pid: i32,
    pub transcript: Transcript,
    /// A file that is written when the conversation starts, before there is a transcript.
    pub facts: PathBuf,
}

impl Open {
    pub fn touched(&self) -> Option<SystemTime> {
        modified(&self.transcript.path).or_else(|| modified(&self.facts))
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Where a CLI that runs with this environment keeps its conversations.
pub fn store(format: Conversations, env: &Environment) -> Option<PathBuf> {
    match format {
        Conversations::Copilot => copilot::store(env),
    }
}

/// The id of the latest conversation that was held in this very folder.
pub fn latest_in(format: Conversations, store: &Path, folder: &Path) -> Option<String> {
    let all = match format {
        Conversations::Copilot => copilot::list(store),
    };
    let here = all
        .into_iter()
        .filter(|one| one.folder == folder || one.folder.canonicalize().is_ok_and(|real| real == folder));
    here.max_by_key(|one| one.updated).map(|one| one.id)
}

/// The conversations that were opened after `since`, and not closed.
pub fn open_since(format: Conversations, store: &Path, since: SystemTime) -> Vec<Open> {
    match format {
        Conversations::Copilot => copilot::open_since(store, since),
    }
}
