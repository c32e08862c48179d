//! A conversation's log, one entry a line. It is read from its end, so its size does not matter.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::SystemTime;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// The CLI opened or closed the conversation. Whatever was under way before is over.
    Opened,
    Prompt(String),
    Answer {
        text: String,
        calls_tools: bool,
    },
    /// A call to the model or to a tool is under way.
    Step,
    /// It needs the user's approval or answer for this.
    Asked(String),
    /// The user has approved, denied or answered.
    Replied,
    /// A step is done with. Another may follow.
    Pause,
    /// The turn was interrupted, or failed with this message.
    Stopped(Option<String>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phase {
    /// Nothing was asked since it was opened.
    Fresh,
    Working,
    Asking(String),
    /// Between two steps, as far as the log shows. It may also have given up there.
    Between,
    /// With the error, if it failed.
    Ended(Option<String>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    /// Where the entry that shows this starts. It tells one turn or question from the next.
    pub offset: u64,
    pub written: SystemTime,
}

#[derive(Debug, Clone)]
pub struct Transcript {
    pub path: PathBuf,
    /// A line that is half written, or of no interest, gives nothing.
    pub(super) parse: fn(&[u8]) -> Option<Entry>,
}

impl Transcript {
    pub fn size(&self) -> u64 {
        self.path.metadata().map_or(0, |facts| facts.len())
    }

    /// Each entry with its offset, the newest first.
    pub fn backwards(&self) -> impl Iterator<Item = (u64, Entry)> {
        let lines = File::open(&self.path).ok().map(|file| Backwards { file, start: self.size(), unread: Vec::new() });
        lines.into_iter().flatten().filter_map(|(offset, line)| Some((offset, (self.parse)(&line)?)))
    }

    pub fn progress(&self) -> Option<Progress> {
        let written = super::modified(&self.path)?;
        let mut entries = self.backwards();
        let (offset, last) = entries.next()?;
        let phase = match last {
            Entry::Opened => Phase::Fresh,
            Entry::Step | Entry::Answer { .. } => Phase::Working,
            Entry::Asked(what) => {
                let turn = entries.take_while(|(_, entry)| !matches!(entry, Entry::Prompt(_) | Entry::Opened));
                let others: isize = turn
                    .map(|(_, entry)| {
                        isize::from(matches!(entry, Entry::Asked(_))) - isize::from(entry == Entry::Replied)
                    })
                    .sum();
                // With several open at once, the log does not say which is on the screen.
                if others > 0 { Phase::Between } else { Phase::Asking(what) }
            }
            Entry::Stopped(error) => Phase::Ended(error),
            Entry::Prompt(_) => Phase::Between,
            Entry::Pause | Entry::Replied => {
                match entries.find(|(_, entry)| !matches!(entry, Entry::Pause | Entry::Replied)) {
                    Some((_, Entry::Answer { calls_tools: false, .. })) => Phase::Ended(None),
                    Some((_, Entry::Stopped(error))) => Phase::Ended(error),
                    _ => Phase::Between,
                }
            }
        };
        Some(Progress { phase, offset, written })
    }

    pub fn has_prompt_from(&self, offset: u64) -> bool {
        self.backwards().take_while(|(at, _)| *at >= offset).any(|(_, entry)| matches!(entry, Entry::Prompt(_)))
    }

    /// All that it said since the last prompt.
    pub fn last_answer(&self) -> String {
        let turn = self.backwards().take_while(|(_, entry)| !matches!(entry, Entry::Prompt(_)));
        spoken(turn.map(|(_, entry)| entry))
    }

    /// Every prompt, quoted, and every answer.
    pub fn conversation(&self) -> String {
        spoken(self.backwards().map(|(_, entry)| entry))
    }
}

fn spoken(newest_first: impl Iterator<Item = Entry>) -> String {
    let text = |entry| match entry {
        Entry::Prompt(text) => Some(format!("> {}", text.trim_end().replace('\n', "\n> "))),
        Entry::Answer { text, .. } if !text.trim().is_empty() => Some(text.trim_end().into()),
        _ => None,
    };
    let mut parts: Vec<String> = newest_first.filter_map(text).collect();
    parts.reverse();
    parts.join("\n\n")
}

/// A file's lines from the last to the first, each with its offset.
struct Backwards {
    file: File,
    /// The offset of `unread`.
    start: u64,
    unread: Vec<u8>,
}

impl Iterator for Backwards {
    type Item = (u64, Vec<u8>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(newline) = memchr::memrchr(b'\n', &self.unread) {
                let line = self.unread.split_off(newline + 1);
                self.unread.pop();
                return Some((self.start + newline as u64 + 1, line));
            }
            if self.start == 0 {
                return (!self.unread.is_empty()).then(|| (0, std::mem::take(&mut self.unread)));
            }
            // Doubling keeps a very long line from being copied over and over.
            let length = self.start.min(self.unread.len().max(8192) as u64);
            self.start -= length;
            let mut block = vec![0; length as usize];
            self.file.read_exact_at(&mut block, self.start).ok()?;
            block.append(&mut self.unread);
            self.unread = block;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_log<T>(text: &str, parse: fn(&[u8]) -> Option<Entry>, look: impl FnOnce(&Transcript) -> T) -> T {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        look(&Transcript { path: file.path().into(), parse })
    }

    #[test]
    fn lines_of_any_length_come_back_in_reverse_with_their_offsets() {
        let mut rng = fastrand::Rng::with_seed(14);
        for _ in 0..60 {
            let lines: Vec<String> = (0..rng.usize(..12))
                .map(|n| n.to_string().repeat(*rng.choice(&[1, 90, 8191, 8192, 40_000]).unwrap()))
                .collect();
            let text = lines.join("\n") + if rng.bool() { "\n" } else { "" };
            let parse = |line: &[u8]| (!line.is_empty()).then(|| Entry::Prompt(String::from_utf8_lossy(line).into()));
            let read: Vec<_> = with_log(&text, parse, |log| log.backwards().collect());
            assert_eq!(read.len(), lines.len());
            for ((offset, entry), line) in read.into_iter().zip(lines.iter().rev()) {
                assert!(entry == Entry::Prompt(line.clone()) && text[offset as usize..].starts_with(line));
            }
        }
    }

    #[test]
    fn copilots_log_gives_the_phase_and_the_answer_wherever_it_is_cut() {
        let ended = Phase::Ended(None);
        let rows = [
            ("session.start", json!({}), Phase::Fresh, ""),
            ("user.message", json!({ "content": "one" }), Phase::Between, ""),
            ("assistant.turn_start", json!({}), Phase::Working, ""),
            ("assistant.message", json!({ "content": "Looking.", "toolRequests": [{}] }), Phase::Working, "Looking."),
            (
                "permission.requested",
                json!({ "permissionRequest": { "kind": "shell", "fullCommandText": "ls" } }),
                Phase::Asking("shell: ls".into()),
                "Looking.",
            ),
            ("permission.requested", json!({}), Phase::Between, "Looking."),
            ("tool.execution_complete", json!({ "result": "files" }), Phase::Between, "Looking."),
            ("assistant.turn_end", json!({}), Phase::Between, "Looking."),
            ("assistant.message", json!({ "content": "aside", "parentToolCallId": "1" }), Phase::Between, "Looking."),
            (
                "assistant.message",
                json!({ "content": "Done.", "toolRequests": [] }),
                Phase::Working,
                "Looking.\n\nDone.",
            ),
            ("assistant.turn_end", json!({}), ended.clone(), "Looking.\n\nDone."),
            ("some.new_kind", json!(7), ended.clone(), "Looking.\n\nDone."),
            ("user.message", json!({ "content": "two" }), Phase::Between, ""),
            ("abort", json!({}), ended, ""),
        ];
        let (mut rng, mut text) = (fastrand::Rng::with_seed(15), String::new());
        for (kind, data, phase, answer) in rows {
            let line = json!({ "type": kind, "data": data }).to_string();
            text += &format!("{line}\n");
            let half_written = format!("{text}{}", &line[..rng.usize(..line.len())]);
            let seen = with_log(&half_written, super::super::copilot::parse, |log| {
                (log.progress().unwrap().phase, log.last_answer())
            });
            assert_eq!(seen, (phase, answer.into()), "after {kind}");
        }
    }
}
