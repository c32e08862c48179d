//! The CLIs' own stores of past conversations. They are only ever read.

mod copilot;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Environment;
use crate::config::Conversations;

#[derive(Debug, Clone)]
pub struct Conversation {
    pub id: String,
    pub folder: PathBuf,
    pub updated: SystemTime,
}

/// The id of the latest conversation that was held in this very folder.
pub fn latest_in(format: Conversations, folder: &Path, env: &Environment) -> Option<String> {
    let all = match format {
        Conversations::Copilot => copilot::list(env),
    };
    let here = all
        .into_iter()
        .filter(|one| one.folder == folder || one.folder.canonicalize().is_ok_and(|real| real == folder));
    here.max_by_key(|one| one.updated).map(|one| one.id)
}
