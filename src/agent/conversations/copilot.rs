//! Copilot keeps each conversation in `session-state/ID/`: facts in `workspace.yaml`, events in `events.jsonl`, and
//! `inuse.PID.lock` while it is open.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use yaml_rust2::YamlLoader;

use super::{Conversation, Entry, Open, Transcript, modified};
use crate::agent::Environment;

pub fn store(env: &Environment) -> Option<PathBuf> {
    let home =
        env.get("COPILOT_HOME").map(PathBuf::from).or_else(|| Some(Path::new(env.get("HOME")?).join(".copilot")));
    Some(home?.join("session-state"))
}

fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

pub fn list(store: &Path) -> Vec<Conversation> {
    entries(store).filter_map(|entry| describe(&entry.path())).collect()
}

fn describe(folder: &Path) -> Option<Conversation> {
    // A session in which nothing was asked has no events, and cannot be resumed.
    let updated = modified(&folder.join("events.jsonl"))?;
    let documents = YamlLoader::load_from_str(&std::fs::read_to_string(folder.join("workspace.yaml")).ok()?).ok()?;
    let facts = documents.first()?;
    Some(Conversation { id: facts["id"].as_str()?.into(), folder: facts["cwd"].as_str()?.into(), updated })
}

pub fn open_since(store: &Path, since: SystemTime) -> Vec<Open> {
    // Making the lock file touches the folder, so older folders need not be looked into.
    let recent = entries(store)
        .filter(|entry| entry.metadata().and_then(|facts| facts.modified()).is_ok_and(|time| time >= since));
    let holders = |folder: PathBuf| {
        let pid = |file: std::fs::DirEntry| {
            file.file_name().to_str()?.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok()
        };
        entries(&folder).filter_map(pid).map(move |pid| Open {
            pid,
            transcript: Transcript { path: folder.join("events.jsonl"), parse },
            facts: folder.join("workspace.yaml"),
        })
    };
    recent.flat_map(|entry| holders(entry.path())).collect()
}

pub(super) fn parse(line: &[u8]) -> Option<Entry> {
    let row: Value = serde_json::from_slice(line).ok()?;
    let data = &row["data"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let is_subagents = !row["agentId"].is_null() || !data["parentToolCallId"].is_null();
    Some(match row["type"].as_str()? {
        "permission.requested" => {
            let request = &data["permissionRequest"];
            let subject = ["fullCommandText", "fileName", "path", "url", "toolName", "intention"]
                .iter()
                .find_map(|key| request[key].as_str());
            Entry::Asked(format!("{}: {}", text(&request["kind"]), subject.unwrap_or_default()))
        }
        "permission.completed" | "human_response.recorded" => Entry::Replied,
        _ if is_subagents => return None,
        "session.start" | "session.resume" | "session.shutdown" => Entry::Opened,
        "user.message" => Entry::Prompt(text(&data["content"])),
        "assistant.message" => {
            let calls_tools = data["toolRequests"].as_array().is_some_and(|requests| !requests.is_empty());
            Entry::Answer { text: text(&data["content"]), calls_tools }
        }
        "tool.execution_start" if data["toolName"] == "ask_user" => Entry::Asked(
            ["message", "question"].iter().find_map(|key| data["arguments"][key].as_str()).unwrap_or_default().into(),
        ),
        "assistant.turn_start" | "tool.execution_start" => Entry::Step,
        "assistant.turn_end" | "tool.execution_complete" => Entry::Pause,
        "abort" => Entry::Stopped(None),
        "session.error" => Entry::Stopped(Some(text(&data["message"]))),
        _ => return None,
    })
}
