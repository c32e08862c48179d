//! OpenCode keeps everything in one SQLite database. A row here is a message with its parts, and its offset is the
//! time at which it was made.

mod database;

use std::path::Path;

use super::*;
use crate::agent::conversations::Ending;
use database::{Database, FILE};

pub struct OpenCode;

/// A message's time, id and data, and the data of its parts.
type Message = (u64, String, String, Vec<String>);

fn id_in(path: &Path) -> &str {
    path.file_name().and_then(|id| id.to_str()).unwrap_or_default()
}

fn query<Row: serde::de::DeserializeOwned>(store: &Store, sql: &str, id: &str) -> Vec<Row> {
    Database::of(store).map(|database| database.query(sql, &[id])).unwrap_or_default()
}

/// Up to `count` messages that come after the one with this time and id.
fn page(database: &Database, session: &str, after: &(u64, String), count: usize, newest_first: bool) -> Vec<Message> {
    let (beyond, order) = if newest_first { ("<", "DESC") } else { (">", "ASC") };
    let sql = format!(
        "SELECT json_array(time_created, id, data,
            json((SELECT json_group_array(data) FROM (SELECT data FROM part WHERE message_id = m.id ORDER BY id))))
        FROM message m WHERE session_id = ? AND (time_created, id) {beyond} (CAST(? AS INTEGER), ?)
        ORDER BY time_created {order}, id {order} LIMIT {count}"
    );
    database.query(&sql, &[session, &after.0.to_string(), &after.1])
}

impl Format for OpenCode {
    fn list(&self, store: &Store, id: &str) -> Vec<Stat> {
        let sql =
            "SELECT json_array(s.id, m.time_created, max(s.time_updated, m.time_updated)) FROM session s JOIN message m
            ON m.id = (SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC LIMIT 1)
            WHERE s.parent_id IS NULL AND s.id GLOB ?";
        let stat = |(id, made, changed): (String, u64, u64)| {
            let modified = store.host.by_our_clock(from_millis(changed)?)?;
            Some(Stat { path: store.root.join(FILE).join(id), size: made.saturating_add(1), modified })
        };
        query(store, sql, id).into_iter().filter_map(stat).collect()
    }

    fn stat(&self, transcript: &Transcript) -> Option<Stat> {
        self.list(&transcript.store, id_in(&transcript.path)).pop()
    }

    fn head(&self, transcript: &Transcript) -> Option<Head> {
        let (id, sql) = (id_in(&transcript.path), "SELECT json_array(directory, title) FROM session WHERE id = ?");
        let (folder, title): (String, String) = query(&transcript.store, sql, id).pop()?;
        Some(Head {
            id: id.into(),
            folder: folder.into(),
            title: Some(title).filter(|title| !title.starts_with("New session - ")),
        })
    }

    fn rows<'a>(&self, transcript: &'a Transcript, newest_first: bool) -> Rows<'a> {
        let (database, session) = (Database::of(&transcript.store), id_in(&transcript.path));
        // Most readers stop after a few, and on another host each page is a round trip.
        let (mut after, mut count) = ((if newest_first { u64::MAX } else { 0 }, String::new()), 2);
        let pages = std::iter::from_fn(move || {
            count = (count * 2).min(64);
            let messages = page(database.as_ref()?, session, &after, count, newest_first);
            after = messages.last().map(|(made, id, ..)| (*made, id.clone()))?;
            Some(messages)
        });
        let parse = |text: &String| serde_json::from_str(text).unwrap_or(Value::Null);
        Box::new(pages.flatten().map(move |(made, _, message, parts)| {
            (
                made,
                serde_json::json!({ "message": parse(&message), "parts": Value::from_iter(parts.iter().map(parse)) }),
            )
        }))
    }

    fn events(&self, row: &Value) -> Option<Vec<Event>> {
        Some(self.entries(0, row).into_iter().map(|entry| entry.event).collect())
    }

    fn entries(&self, offset: u64, row: &Value) -> Vec<Entry> {
        let message = &row["message"];
        let (made, completed) = (&message["time"]["created"], &message["time"]["completed"]);
        let entry = |event, at: &Value| Entry { event, at: at.as_u64().and_then(from_millis), offset };
        // The summary that a compaction writes is no answer.
        let is_said = |part: &Value| part["type"] == "text" && part["synthetic"] != true && message["summary"] != true;
        if message["role"] == "user" {
            // OpenCode itself asks for a compaction, and then to go on, in the middle of the user's turn.
            let is_its_own = |part: &Value| part["type"] == "compaction" || part["synthetic"] == true;
            if !parts(&row["parts"]).is_empty() && parts(&row["parts"]).iter().all(is_its_own) {
                return vec![entry(Event::Step, made)];
            }
            let said: Value = parts(&row["parts"]).iter().filter(|part| is_said(part)).cloned().collect();
            return vec![entry(Event::Prompt(text(&said)), made)];
        }
        let used = usage(None, &message["tokens"], &["/input", "/cache/read", "/cache/write"], "/output");
        let mut entries: Vec<Entry> = [named_provider(&message["providerID"]), model(&message["modelID"]), used]
            .into_iter()
            .flatten()
            .map(|event| entry(event, made))
            .collect();
        for part in parts(&row["parts"]) {
            let (id, state) = (&part["callID"], &part["state"]);
            if is_said(part) {
                entries.extend(answer(None, text(part)).map(|event| entry(event, &part["time"]["start"])));
            } else if part["type"] == "tool" {
                entries.push(entry(call(id, &part["tool"], &state["input"]), &state["time"]["start"]));
                let is_denied = text(&state["error"]).contains("rejected permission");
                let denial = is_denied.then(|| Event::Replied { call: text(id), approved: false });
                let success = state["status"] == "completed" && state["metadata"]["exit"].as_i64().unwrap_or(0) == 0;
                let result = state.get("output").or(state.get("error")).map(|content| output(id, content, success));
                let events = [denial, result, is_denied.then_some(Event::Ended(Ending::Interrupted))];
                entries.extend(events.into_iter().flatten().map(|event| entry(event, &state["time"]["end"])));
            }
        }
        let ending = match (message["error"]["name"].as_str(), message["finish"].as_str()) {
            (Some("MessageAbortedError"), _) => Some(Ending::Interrupted),
            (Some(_), _) => Some(Ending::Failed(text(&message["error"]["data"]["message"]))),
            (None, None | Some("tool-calls" | "unknown")) => None,
            (None, Some(_)) => Some(Ending::Done),
        };
        entries.extend(ending.map(|ending| entry(Event::Ended(ending), completed)));
        entries
    }
}
