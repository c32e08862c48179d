//! One conversation's log, and what was said in it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Entry, Event, Store, lines};
use crate::agent::secrets;
use crate::host::Stat;

#[derive(Debug, Clone)]
pub struct Transcript {
    pub store: Store,
    /// In a store that is one database, that file with the conversation's id as one more part.
    pub path: PathBuf,
}

/// What tells a conversation from the others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    pub id: String,
    pub folder: PathBuf,
    /// One that is kept outside the log.
    pub title: Option<String>,
}

impl Transcript {
    /// None for a conversation that is damaged, or that is only a part of another.
    pub fn head(&self) -> Option<Head> {
        let mut head = self.store.format().head(self)?;
        if let Some(title) = &mut head.title {
            secrets::known().hide(title);
        }
        Some(head)
    }

    /// Its size is past the offset of every entry.
    pub fn stat(&self) -> Option<Stat> {
        self.store.format().stat(self)
    }

    pub fn size(&self) -> u64 {
        self.stat().map_or(0, |stat| stat.size)
    }

    pub fn forwards(&self) -> impl Iterator<Item = Entry> {
        cleaned(self.store.format().rows(self, false).flat_map(|(offset, row)| self.store.entries(offset, &row)))
    }

    pub fn backwards(&self) -> impl Iterator<Item = Entry> {
        let rows = self.store.format().rows(self, true);
        cleaned(rows.flat_map(|(offset, row)| self.store.entries(offset, &row).into_iter().rev()))
    }

    /// What the newest row that has any of these JSON pointers holds at them.
    pub fn last_values(&self, pointers: &[String]) -> Vec<Value> {
        let values = |(_, row): (u64, Value)| pointers.iter().filter_map(|at| row.pointer(at).cloned()).collect();
        self.store.format().rows(self, true).map(values).find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default()
    }

    /// The rows of a log that has one a line. A line that is half written is left out.
    pub(super) fn json_lines(&self, newest_first: bool) -> Box<dyn Iterator<Item = (u64, Value)> + '_> {
        let (host, format) = (&self.store.host, self.store.format());
        let parse = move |(offset, line): (u64, Vec<u8>)| {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            Some((offset, serde_json::from_slice(Some(line).filter(|line| !format.is_ballast(line))?).ok()?))
        };
        if newest_first {
            Box::new(lines::backwards(host, &self.path).filter_map(parse))
        } else {
            Box::new(lines::forwards(host, &self.path).filter_map(parse))
        }
    }

    /// The text of a file in the log's folder.
    pub(super) fn beside(&self, name: impl AsRef<Path>) -> String {
        self.store.host.text(&self.path.with_file_name("").join(name))
    }

    pub fn has_prompt_from(&self, offset: u64) -> bool {
        self.backwards().take_while(|entry| entry.offset >= offset).any(|entry| matches!(entry.event, Event::Prompt(_)))
    }

    /// All that it said since the last prompt.
    pub fn last_answer(&self) -> String {
        spoken(self.backwards().take_while(|entry| !matches!(entry.event, Event::Prompt(_))), usize::MAX)
    }

    /// The prompts, quoted, and the answers: as many of the latest as it takes to fill this many lines.
    pub fn conversation(&self, lines: usize) -> String {
        spoken(self.backwards(), lines)
    }
}

/// Leaves out what a CLI writes a second time, and blanks endpoints' secrets.
fn cleaned(entries: impl Iterator<Item = Entry>) -> impl Iterator<Item = Entry> {
    let (mut seen, secrets) = (HashSet::new(), secrets::known());
    entries.map(move |entry| entry.without(&secrets)).filter(move |entry| match &entry.event {
        Event::Answer { id: Some(id), .. } | Event::Call(super::Call { id, .. }) | Event::Output { call: id, .. } => {
            id.is_empty() || seen.insert((std::mem::discriminant(&entry.event), id.clone()))
        }
        _ => true,
    })
}

fn spoken(newest_first: impl Iterator<Item = Entry>, lines: usize) -> String {
    let mut texts = newest_first.filter_map(|entry| match entry.event {
        Event::Prompt(text) => Some(format!("> {}", text.trim_end().replace('\n', "\n> "))),
        Event::Answer { text, .. } => Some(text.trim_end().into()),
        _ => None,
    });
    let (mut parts, mut count): (Vec<String>, usize) = (Vec::new(), 0);
    while let Some(text) = (count < lines).then(|| texts.next()).flatten() {
        count += text.lines().count() + 1;
        parts.push(text);
    }
    parts.reverse();
    parts.join("\n\n")
}
