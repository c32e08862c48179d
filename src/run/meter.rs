//! Holds a session to its limits.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::report::{Change, Produced, Stop};
use super::task::Limits;

pub struct Meter {
    limits: Limits,
    /// Calls to the model, subagents' among them.
    pub turns: u32,
    printed: u64,
    /// What has been counted of each message and each tool's output, which come first in pieces and then whole.
    counted: HashMap<String, u64>,
    /// Files that may be written in this turn, and may not be there yet: a turn's tools run side by side.
    admitted: HashSet<PathBuf>,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        Self { limits, turns: 0, printed: 0, counted: HashMap::new(), admitted: HashSet::new() }
    }

    pub fn count(&mut self, kind: &str, data: &Value) -> Result<(), Stop> {
        let length = |text: &Value| text.as_str().map_or(0, |text| text.len() as u64);
        let (id, bytes, is_whole) = match kind {
            "assistant.message_delta" => (&data["messageId"], length(&data["deltaContent"]), false),
            "assistant.message" => (&data["messageId"], length(&data["content"]), true),
            "assistant.reasoning_delta" => (&data["reasoningId"], length(&data["deltaContent"]), false),
            "assistant.tool_call_delta" => (&Value::Null, length(&data["inputDelta"]), false),
            "tool.shell_output" => (&data["toolCallId"], length(&data["text"]), false),
            "tool.execution_complete" => (&data["toolCallId"], length(&data["result"]["content"]), true),
            _ => (&Value::Null, 0, false),
        };
        let counted = self.counted.entry(id.as_str().unwrap_or_default().into()).or_default();
        let more = if is_whole && id.is_string() { bytes.saturating_sub(*counted) } else { bytes };
        *counted += more;
        self.printed += more;
        let Limits { turns, output_bytes, .. } = self.limits;
        if self.printed > output_bytes {
            return Err(Stop::at_limit(
                "output_bytes",
                format!("the agent and its tools printed over {output_bytes} bytes"),
            ));
        }
        // A tool that is called in the last turn could never be answered, so it is not run.
        let calls_tool = kind == "assistant.message" && data["toolRequests"].get(0).is_some();
        let is_new_turn = kind == "assistant.turn_start";
        if self.turns >= turns.get() && (is_new_turn || calls_tool) {
            return Err(Stop::at_limit("turns", format!("the agent was not done after {turns} turns")));
        }
        if is_new_turn {
            self.turns += 1;
            self.admitted.clear();
        }
        Ok(())
    }

    /// Counts a file before it is written.
    pub fn admit(&mut self, file: &Path, changes: &[Produced]) -> Result<(), Stop> {
        self.admitted.insert(file.into());
        let all: HashSet<_> = written(changes).chain(self.admitted.iter().cloned()).collect();
        if all.len() > self.limits.files {
            let cause = format!("the agent was about to write more than {} files", self.limits.files);
            return Err(Stop::at_limit("files", cause));
        }
        Ok(())
    }

    pub fn weigh(&self, changes: &[Produced]) -> Result<(), Stop> {
        let Limits { files, output_bytes, .. } = self.limits;
        if written(changes).count() > files {
            Err(Stop::at_limit("files", format!("the agent wrote more than {files} files")))
        } else if changes.iter().fold(0_u64, |sum, file| sum.saturating_add(file.bytes)) > output_bytes {
            Err(Stop::at_limit(
                "output_bytes",
                format!("the files that the agent wrote come to over {output_bytes} bytes"),
            ))
        } else {
            Ok(())
        }
    }
}

fn written(changes: &[Produced]) -> impl Iterator<Item = PathBuf> {
    changes.iter().filter(|file| file.change != Change::Deleted).map(Produced::exact_path)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_text_counts_once_however_it_was_cut_into_pieces() {
        let mut rng = fastrand::Rng::with_seed(13);
        for _ in 0..200 {
            let (mut limits, text) = (Limits::default(), "x".repeat(rng.usize(98..103)));
            limits.output_bytes = 100;
            let mut meter = Meter::new(limits);
            for piece in text.as_bytes()[..rng.usize(..=text.len())].chunks(rng.usize(1..30)) {
                let _ = meter.count(
                    "assistant.message_delta",
                    &json!({ "messageId": "m", "deltaContent": &text[..piece.len()] }),
                );
            }
            let whole = meter.count("assistant.message", &json!({ "messageId": "m", "content": text }));
            assert_eq!(whole.is_ok(), text.len() <= 100);
        }
    }
}
