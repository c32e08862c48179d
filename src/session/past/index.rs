//! The index: an SQLite file with a row for each conversation, and the set of its words. It can be deleted at any time.
//!
//! Hosts that share a home folder each have their own, so no two ever have one file open.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, params, params_from_iter};

use super::words::{folded, raw_words};
use super::{Found, Past, Query, Source, words};
use crate::agent::conversations::{Event, Store};
use crate::host::{Host, Location, Stat};
use crate::session::{Error, Instance};

/// A new layout gets a new name.
const FILE: &str = "past-2.db";
/// It was built without blanking endpoints' keys, so it is not left behind.
const FORMER_FILE: &str = "past-1.db";
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS logs (row INTEGER PRIMARY KEY, host, path, size, updated, mode, case_name, root, id, folder, title, folded, model, own);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, content='', contentless_delete=1, detail=none, prefix='1 2 3', tokenize=ascii);
    PRAGMA user_version = 1;";
/// What was read is stored, and shown, this often.
const BATCH: Duration = Duration::from_millis(300);
const TITLE_CHARS: usize = 120;

pub struct Index<'a> {
    instance: &'a Instance,
}

/// What the index keeps of one conversation.
struct Summary {
    id: String,
    folder: String,
    title: String,
    model: Option<String>,
    is_on_own_sign_in: bool,
    words: String,
}

/// None for a log that is damaged, a part of another, or without a prompt.
fn summarize(store: &Store, path: &std::path::Path) -> Option<Summary> {
    let transcript = store.transcript(path.into());
    let head = transcript.head()?;
    let (mut title, mut first_prompt, mut model, mut is_on_own_sign_in) = (head.title, None, None, false);
    let mut seen: HashSet<Box<str>> = HashSet::new();
    let mut take_in = |text: &str| {
        for word in raw_words(text) {
            if !seen.contains(word) {
                seen.insert(word.into());
            }
        }
    };
    for entry in transcript.forwards() {
        match entry.event {
            Event::Prompt(text) => {
                take_in(&text);
                first_prompt.get_or_insert(text);
            }
            Event::Answer { text, .. } => take_in(&text),
            Event::Call(call) => take_in(&call.subject()),
            Event::Title(text) => title = Some(text),
            Event::Model(name) => model = Some(name),
            Event::Provider { is_usual } => is_on_own_sign_in = is_usual,
            _ => {}
        }
    }
    let (first_prompt, folder) = (first_prompt?, head.folder.to_string_lossy().into_owned());
    let title = title.unwrap_or(first_prompt);
    let title: String = title.split_whitespace().flat_map(|word| word.chars().chain([' '])).take(TITLE_CHARS).collect();
    [&title, &head.id, folder.rsplit('/').next().unwrap_or_default()].into_iter().for_each(take_in);
    let words = seen.iter().map(|word| folded(word) + " ").collect();
    Some(Summary { id: head.id, folder, title: title.trim_end().into(), model, is_on_own_sign_in, words })
}

/// A file's time can be anything, and only a year of four digits can be shown.
fn micros(time: SystemTime) -> i64 {
    const END_OF_9999: Duration = Duration::from_secs(253_402_300_799);
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().min(END_OF_9999).as_micros() as i64
}

impl<'a> Index<'a> {
    pub fn new(instance: &'a Instance) -> Self {
        Self { instance }
    }

    fn path(&self) -> PathBuf {
        self.instance.paths.host_state().join(FILE)
    }

    fn remove(&self, database: &str) {
        for suffix in ["", "-wal", "-shm", "-journal"] {
            let _ = std::fs::remove_file(self.path().with_file_name(format!("{database}{suffix}")));
        }
    }

    /// Does the work, and again on a new index if this one turns out to be damaged.
    fn with<T>(&self, mut work: impl FnMut(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        self.instance.paths.create_state()?;
        // A write-ahead log needs shared memory, which SQLite does not support on a network file system.
        let journal = if self.instance.paths.is_state_on_network() { "delete" } else { "wal" };
        let mut attempt = || {
            let connection = Connection::open(self.path())?;
            connection.busy_timeout(Duration::from_secs(10))?;
            connection.execute_batch("PRAGMA synchronous = NORMAL")?;
            let is_new = connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? == 0;
            if is_new || connection.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))? != journal {
                // Two that switch the journal's mode at once do not wait for each other.
                let _lock = self.instance.paths.host_lock("past-schema");
                connection.pragma_update(None, "journal_mode", journal)?;
                connection.execute_batch(SCHEMA)?;
                self.remove(FORMER_FILE);
            }
            work(&connection)
        };
        let is_damage = |error: &rusqlite::Error| {
            matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        };
        let result = match attempt() {
            Err(error) if is_damage(&error) => {
                self.remove(FILE);
                attempt()
            }
            result => result,
        };
        result.map_err(|source| Error::Index { path: self.path(), source })
    }

    /// Reads the logs on this machine that are new or changed, the newest first. `report` hears how many of those are
    /// done, and of how many.
    pub fn refresh(&self, report: impl FnMut(usize, usize)) -> Result<(), Error> {
        self.refresh_from(&Host::HERE, &self.instance.near_sources(), report)
    }

    /// The same for the SSH hosts to which there is a connection. Returns those that were too slow to finish.
    pub fn refresh_far(&self) -> Vec<Location> {
        let hosts = self.instance.far_cases().into_iter().map(|(_, location)| location);
        let connected = hosts.filter(|location| self.instance.host(location).is_connected());
        let answers = self.instance.on_each(connected.collect(), |instance, location| {
            let case = instance.far_cases().into_iter().find(|(_, known)| known == location).map(|(case, _)| case);
            let host = instance.host(location).noting_failures();
            Index::new(instance).refresh_from(
                &host,
                &instance.sources_on(&host, case, &instance.environment_on(&host)?),
                |_, _| {},
            )
        });
        answers.silent
    }

    fn refresh_from(
        &self,
        origin: &Host,
        sources: &[Source],
        mut report: impl FnMut(usize, usize),
    ) -> Result<(), Error> {
        let location = origin.location();
        let (_lock, host) = (self.instance.paths.host_lock(&location.own("past"))?, location.name());
        let mut present: Vec<(&Source, Stat)> =
            sources.iter().flat_map(|source| source.store.list().into_iter().map(move |stat| (source, stat))).collect();
        present.sort_by_key(|(_, stat)| std::cmp::Reverse(stat.modified));
        // While its link is down, a host lists nothing and reads as empty.
        origin.take_link_failure()?;
        let mut known: HashMap<Vec<u8>, (i64, i64, i64)> = self.with(|connection| {
            let mut listing = connection.prepare("SELECT path, row, size, updated FROM logs WHERE host = ?")?;
            listing.query_map([host], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?, row.get(3)?))))?.collect()
        })?;
        let mut due = Vec::new();
        for (source, stat) in &present {
            let before = known.remove(stat.path.as_os_str().as_bytes());
            // Another host's times are moved by a guess at its clock.
            let is_same =
                |(_, size, time)| size == stat.size as i64 && (time == micros(stat.modified) || !location.is_here());
            if !before.is_some_and(is_same) {
                due.push((*source, stat, before.map(|(row, ..)| row)));
            }
        }
        let (mut outdated, mut batch): (Vec<i64>, Vec<_>) =
            (known.into_values().map(|(row, ..)| row).collect(), Vec::new());
        let mut done = 0;
        while done < due.len() || !outdated.is_empty() {
            let begun = Instant::now();
            for (source, stat, before) in due[done..].iter().take_while(|_| begun.elapsed() < BATCH) {
                outdated.extend(*before);
                batch.push((*source, *stat, summarize(&source.store, &stat.path)));
            }
            origin.take_link_failure()?;
            self.with(|connection| {
                let transaction = connection.unchecked_transaction()?;
                for row in &outdated {
                    connection.prepare_cached("DELETE FROM words WHERE rowid = ?")?.execute([row])?;
                    connection.prepare_cached("DELETE FROM logs WHERE row = ?")?.execute([row])?;
                }
                batch
                    .iter()
                    .try_for_each(|(source, stat, summary)| insert(connection, host, source, stat, summary.as_ref()))?;
                transaction.commit()
            })?;
            done += std::mem::take(&mut batch).len();
            outdated.clear();
            if done < due.len() {
                report(done, due.len());
            }
        }
        Ok(())
    }

    pub fn search(&self, query: &Query) -> Result<Found, Error> {
        let (mut conditions, mut values) = (String::from("id IS NOT NULL"), Vec::<Value>::new());
        let mut require = |condition: &str, given: &[&str]| {
            conditions += &format!(" AND {condition}");
            values.extend(given.iter().map(|&value| Value::Text(value.into())));
        };
        let typed = query.text.trim().to_lowercase();
        if !typed.is_empty() {
            // Only letters and digits are in a word, so nothing in it is syntax.
            let all: Vec<String> = words(&typed).take(20).map(|word| format!("\"{word}\"*")).collect();
            match all.is_empty() {
                true => require("instr(folded, ?)", &[&typed]),
                false => {
                    require("(row IN (SELECT rowid FROM words(?)) OR instr(folded, ?))", &[&all.join(" "), &typed])
                }
            }
        }
        query.folder.iter().for_each(|folder| require("folder = ?", &[&folder.to_string_lossy()]));
        let cases: Vec<&str> = self.instance.config.cases.keys().map(|name| name.as_str()).collect();
        require(&format!("(case_name IS NULL OR case_name IN ({}))", vec!["?"; cases.len()].join(", ")), &cases);
        query.mode.iter().for_each(|mode| require("mode = ?", &[mode]));
        query.id.iter().for_each(|id| require("instr(id, ?) = 1", &[id]));
        self.with(|connection| {
            let mut matching = connection.prepare(&format!("SELECT updated, row FROM logs WHERE {conditions}"))?;
            let mut rows: Vec<(i64, i64)> =
                matching.query_map(params_from_iter(&values), |row| row.try_into())?.collect::<Result<_, _>>()?;
            rows.sort_unstable_by(|a, b| b.cmp(a));
            let mut one = connection.prepare(
                "SELECT id, mode, folder, title, model, own, path, updated, case_name, root FROM logs WHERE row = ?",
            )?;
            let read = |row: &rusqlite::Row| {
                Ok(Past {
                    id: row.get(0)?,
                    mode: row.get(1)?,
                    folder: row.get::<_, String>(2)?.into(),
                    case: row.get(8)?,
                    root: row.get::<_, String>(9)?.into(),
                    title: row.get(3)?,
                    model: row.get(4)?,
                    is_on_own_sign_in: row.get(5)?,
                    path: std::ffi::OsStr::from_bytes(&row.get::<_, Vec<u8>>(6)?).into(),
                    updated: SystemTime::UNIX_EPOCH + Duration::from_micros(row.get::<_, i64>(7)?.unsigned_abs()),
                })
            };
            // A row may have been written anew meanwhile.
            let shown = rows
                .iter()
                .take(query.limit.unwrap_or(usize::MAX))
                .filter_map(|(_, row)| one.query_row([row], read).ok());
            Ok(Found { shown: shown.collect(), total: rows.len() })
        })
    }
}

/// A log without a summary gets a row too, so that it is not read again until it changes.
fn insert(
    connection: &Connection,
    host: &str,
    source: &Source,
    stat: &Stat,
    summary: Option<&Summary>,
) -> rusqlite::Result<()> {
    let facts = params![host, stat.path.as_os_str().as_bytes(), stat.size as i64, micros(stat.modified)];
    let Some(Summary { id, folder, title, model, is_on_own_sign_in, words }) = summary else {
        return connection.execute("INSERT INTO logs (host, path, size, updated) VALUES (?, ?, ?, ?)", facts).map(drop);
    };
    let root = source.store.root.to_string_lossy();
    let folded = title.to_lowercase();
    let values =
        [facts, params![source.mode, source.case, root, id, folder, title, folded, model, is_on_own_sign_in]].concat();
    let row = connection
        .prepare_cached("INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .insert(&*values)?;
    connection.prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?.execute(params![row, words]).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_time_of_a_file_can_be_shown() {
        let kept = Duration::from_micros(micros(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 50)) as u64);
        assert_eq!(humantime::format_rfc3339(SystemTime::UNIX_EPOCH + kept).to_string(), "9999-12-31T23:59:59Z");
    }
}
