//! Copilot keeps each conversation in `session-state/ID/`: facts in `workspace.yaml`, events in `events.jsonl`.

use std::path::{Path, PathBuf};

use yaml_rust2::YamlLoader;

use super::Conversation;
use crate::agent::Environment;

pub fn list(env: &Environment) -> Vec<Conversation> {
    let home =
        env.get("COPILOT_HOME").map(PathBuf::from).or_else(|| Some(Path::new(env.get("HOME")?).join(".copilot")));
    let entries = home.and_then(|home| std::fs::read_dir(home.join("session-state")).ok());
    entries.into_iter().flatten().flatten().filter_map(|entry| read(&entry.path())).collect()
}

fn read(folder: &Path) -> Option<Conversation> {
    // A session in which nothing was asked has no events, and cannot be resumed.
    let updated = folder.join("events.jsonl").metadata().ok()?.modified().ok()?;
    let documents = YamlLoader::load_from_str(&std::fs::read_to_string(folder.join("workspace.yaml")).ok()?).ok()?;
    let facts = documents.first()?;
    Some(Conversation { id: facts["id"].as_str()?.into(), folder: facts["cwd"].as_str()?.into(), updated })
}
