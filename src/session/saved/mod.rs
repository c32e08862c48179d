//! A file for each tab, which outlives tmux and the machine. It holds no secret values.
//!
//! tmux has the truth about a tab while it lives, and the file is brought up to date from there.

mod origin;
mod other_hosts;
mod reopen;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use other_hosts::HostTabs;
pub use reopen::Reopening;

use super::names::free_name;
use super::{Error, Instance, Record, Session};
use crate::config::{self, Paths};
use crate::host::Location;
use crate::tmux::{Script, SessionInfo};

const VERSION: u32 = 1;
const OPEN: &str = "sessions";
/// Apart from the others, so that those need not be read to find which hosts have tabs.
const REMOTE: &str = "remote-sessions";
const CLOSED: &str = "closed";
const DAMAGED: &str = "damaged";
const CLOSED_KEPT: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Saved {
    version: u32,
    pub id: String,
    pub name: String,
    pub order: i64,
    /// The one that it had open last.
    pub conversation: Option<String>,
    pub launch: Record,
}

/// Tabs that are no longer in tmux, and the files that could not be read as such.
#[derive(Default)]
pub struct Absent {
    pub tabs: Vec<Saved>,
    pub faults: Vec<Error>,
    /// The hosts that did not answer, whose tabs may be lost or not.
    pub unchecked: Vec<Location>,
}

impl Saved {
    pub(super) fn new(id: &str, name: &str, order: i64, launch: &Record) -> Self {
        let (conversation, launch) = (launch.conversation.clone(), launch.clone());
        Self { version: VERSION, id: id.into(), name: name.into(), order, conversation, launch }
    }

    fn of(session: &Session) -> Self {
        let saved = Self::new(session.id(), &session.info.name, session.info.order, &session.record);
        Self { conversation: session.conversation_id().map(String::from), ..saved }
    }

    /// The tab as it was last known.
    fn into_session(self) -> Session {
        let Self { id, name, order, conversation, launch, .. } = self;
        Session {
            info: SessionInfo { id, name, order, ..SessionInfo::default() },
            record: Record { conversation, ..launch },
            reading: Default::default(),
            is_unreachable: true,
        }
    }
}

/// Proof that the caller holds the lock on one host's records.
pub(super) struct RecordsLock {
    _file: File,
}

/// For a reader without the lock, who leaves a damaged file as it is.
fn read_quietly(path: &Path) -> Option<Saved> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn shelf_for(location: &Location) -> &'static str {
    if location.is_here() { OPEN } else { REMOTE }
}

pub(super) fn hosts_of(sessions: &[Session]) -> Vec<Location> {
    let all: HashSet<_> = sessions.iter().map(|session| session.record.location.clone()).collect();
    all.into_iter().collect()
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<(), config::Error> {
    let json = serde_json::to_vec_pretty(value)
        .map_err(|error| config::Error::Write { path: path.into(), source: error.into() })?;
    Paths::replace(path, &json)
}

fn relocate(from: &Path, to: &Path) -> Result<(), config::Error> {
    let moved = std::fs::create_dir_all(to.with_file_name("")).and_then(|()| std::fs::rename(from, to));
    moved.map_err(|source| config::Error::Write { path: to.into(), source })
}

impl Instance {
    /// Open and closed tabs are this host's. The rest is about conversations, which hosts share with their home.
    fn folder_of(&self, shelf: &str) -> PathBuf {
        match shelf {
            OPEN | REMOTE | CLOSED => self.paths.host_state().join(shelf),
            _ => self.paths.state.join(shelf),
        }
    }

    fn file_of(&self, shelf: &str, id: &str) -> PathBuf {
        self.folder_of(shelf).join(id.replace('/', "_") + ".json")
    }

    /// The oldest first.
    fn files_on(&self, shelf: &str) -> Vec<PathBuf> {
        let mut files = crate::host::Host::HERE.glob(&self.folder_of(shelf), "*.json");
        files.sort_by_key(|file| file.modified);
        files.into_iter().map(|file| file.path).collect()
    }

    /// A damaged file is moved aside, and one from a later version is left as it is. The caller holds the lock.
    fn read_saved(&self, path: &Path) -> Result<Option<Saved>, Error> {
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|source| config::Error::Read { path: path.into(), source })?,
        };
        let json = serde_json::from_slice::<serde_json::Value>(&bytes);
        if json.as_ref().is_ok_and(|json| json["version"].as_u64().is_some_and(|version| version > VERSION.into())) {
            return Err(Error::NewerRecord(path.into()));
        }
        let saved = json.and_then(serde_json::from_value::<Saved>).ok();
        if let Some(saved) = saved.filter(|saved| path.file_stem().is_some_and(|stem| *stem == *saved.id)) {
            return Ok(Some(saved));
        }
        let stamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let aside = self.file_of(DAMAGED, &format!("{}-{stamp}", path.file_stem().unwrap_or_default().display()));
        relocate(path, &aside)?;
        Err(Error::DamagedRecord(aside))
    }

    /// Records that were set aside.
    pub fn damaged_records(&self) -> Vec<PathBuf> {
        self.files_on(DAMAGED)
    }

    /// One for each host, because it is held while that host is asked. It is taken after that of the host's tmux.
    pub(super) fn lock_records(&self, location: &Location) -> Result<RecordsLock, config::Error> {
        Ok(RecordsLock { _file: self.paths.host_lock(&location.own("records"))? })
    }

    /// The tabs on other hosts, as they were last saved.
    pub fn remote_sessions(&self) -> Vec<Session> {
        let mut sessions = self.sessions_on(REMOTE);
        sessions.retain(|session| !session.record.location.is_here());
        sessions
    }

    /// Every tab that has not been closed, as it was last saved, whether it is still in tmux or not.
    pub(super) fn recorded_sessions(&self) -> Vec<Session> {
        [self.sessions_on(OPEN), self.remote_sessions()].concat()
    }

    fn sessions_on(&self, shelf: &str) -> Vec<Session> {
        self.files_on(shelf).iter().filter_map(|path| read_quietly(path)).map(Saved::into_session).collect()
    }

    /// How a tab that is open, lost or closed was launched.
    pub(super) fn record_of_tab(&self, id: &str) -> Option<Record> {
        let saved = [OPEN, REMOTE, CLOSED].iter().find_map(|shelf| read_quietly(&self.file_of(shelf, id)))?;
        Some(saved.launch)
    }

    pub(super) fn is_closed(&self, id: &str) -> bool {
        self.file_of(CLOSED, id).exists()
    }

    pub fn remote_records_changed(&self) -> Option<SystemTime> {
        self.folder_of(REMOTE).metadata().ok()?.modified().ok()
    }

    /// Tells open UIs to look at those records.
    pub(super) fn nudge(&self) {
        let _ = self.server().and_then(|server| server.run(&Script::new().nudge()));
    }

    /// Makes tabs of all the sessions that a host has, whoever launched them, and counts them.
    pub fn adopt(&self, location: &Location) -> Result<usize, Error> {
        let lock = self.lock_records(location)?;
        let (live, mut known) = (self.sessions_at(location)?, self.sessions()?);
        for mut session in live.iter().filter(|session| session.record.is_restorable()).cloned() {
            // Whoever launched it did not know the names that are in use here.
            let name = free_name(&known, &session.info.name, session.id());
            if name != session.info.name {
                self.server_at(location)?.run(&Script::new().set_name(session.id(), &name).announce(session.id()))?;
                session.info.name = name;
            }
            self.save_new(&Saved::of(&session), &lock)?;
            known.push(session);
        }
        self.nudge();
        Ok(live.len())
    }

    /// Written before the session starts, so that there is never one without it.
    pub(super) fn save_new(&self, saved: &Saved, _: &RecordsLock) -> Result<(), Error> {
        self.write_saved(saved)?;
        // Made now, so that the tab can be closed when the disk is full.
        let _ = std::fs::create_dir(self.folder_of(CLOSED));
        let _ = std::fs::remove_file(self.file_of(CLOSED, &saved.id));
        Ok(())
    }

    /// Takes back [`Self::save_new`] for a tab that was never there.
    pub(super) fn unsave(&self, id: &str, location: &Location) {
        let _ = std::fs::remove_file(self.file_of(shelf_for(location), id));
    }

    fn write_saved(&self, saved: &Saved) -> Result<(), Error> {
        saved.conversation.iter().try_for_each(|id| self.save_origin(id, &saved.launch))?;
        Ok(write_json(&self.file_of(shelf_for(&saved.launch.location), &saved.id), saved)?)
    }

    /// Brings the files of a host's live tabs up to date. Any number of callers in any order leave the same files.
    pub fn save_tabs(&self, location: &Location) -> Result<(), Error> {
        let _lock = self.lock_records(location)?;
        self.catch_up(&self.sessions_at(location)?).into_iter().next().map_or(Ok(()), Err)
    }

    fn catch_up(&self, live: &[Session]) -> Vec<Error> {
        let mut faults = Vec::new();
        for current in live.iter().filter(|session| session.record.is_restorable()).map(Saved::of) {
            if self.is_closed(&current.id) {
                // A tab on another host can be closed while that is out of reach, and its agent runs on.
                if !current.launch.location.is_here() {
                    continue;
                }
                // An earlier version filed a tab as closed before it had ended.
                let _ = relocate(&self.file_of(CLOSED, &current.id), &self.file_of(OPEN, &current.id));
            }
            let before = self.read_saved(&self.file_of(shelf_for(&current.launch.location), &current.id));
            let is_due = match &before {
                Ok(before) => before.as_ref() != Some(&current),
                Err(fault) => matches!(fault, Error::DamagedRecord(_)),
            };
            faults.extend(before.err().into_iter().chain(is_due.then(|| self.write_saved(&current).err()).flatten()));
        }
        faults
    }

    /// The tabs that were never closed and are gone, in their order.
    pub fn lost_tabs(&self) -> Result<Absent, Error> {
        let mut all = self.lost_at(&Location::Here)?;
        let answers = self.on_each(hosts_of(&self.remote_sessions()), Self::lost_at);
        all.unchecked = answers.silent;
        for (_, Absent { tabs, faults, .. }) in answers.given {
            all.tabs.extend(tabs);
            all.faults.extend(faults);
        }
        all.tabs.sort_by_key(|saved| saved.order);
        Ok(all)
    }

    fn lost_at(&self, location: &Location) -> Result<Absent, Error> {
        if !self.folder_of(shelf_for(location)).exists() {
            return Ok(Absent::default());
        }
        // A launch holds the first from before its file is written until its session is there.
        let _locks = (self.server_at(location)?.lock()?, self.lock_records(location)?);
        let live = self.sessions_at(location)?;
        let faults = self.catch_up(&live);
        let mut absent = self.read_all(shelf_for(location), &live, faults);
        absent.tabs.retain(|saved| saved.launch.location == *location);
        absent.tabs.sort_by_key(|saved| saved.order);
        Ok(absent)
    }

    /// The one that was closed last comes first.
    pub fn closed_tabs(&self) -> Result<Absent, Error> {
        let _lock = self.lock_records(&Location::Here)?;
        let mut absent = self.read_all(CLOSED, &self.sessions()?, Vec::new());
        absent.tabs.reverse();
        Ok(absent)
    }

    fn read_all(&self, shelf: &str, live: &[Session], faults: Vec<Error>) -> Absent {
        let mut absent = Absent { faults, ..Absent::default() };
        let of_the_live: HashSet<PathBuf> = live.iter().map(|session| self.file_of(shelf, session.id())).collect();
        for path in self.files_on(shelf).into_iter().filter(|path| !of_the_live.contains(path)) {
            match self.read_saved(&path) {
                Ok(saved) => absent.tabs.extend(saved),
                Err(fault) => absent.faults.push(fault),
            }
        }
        absent
    }

    /// Moves a tab's file to those that were closed, from where it can still be reopened.
    pub fn mark_closed(&self, id: &str, location: &Location) -> Result<(), Error> {
        self.move_to_closed(id, location, &self.lock_records(location)?)
    }

    pub(super) fn move_to_closed(&self, id: &str, location: &Location, _: &RecordsLock) -> Result<(), Error> {
        let (open, closed) = (self.file_of(shelf_for(location), id), self.file_of(CLOSED, id));
        if open.exists() {
            // The file's time says when that was.
            let _ = File::open(&open).and_then(|file| file.set_modified(SystemTime::now()));
            relocate(&open, &closed)?;
        }
        self.files_on(CLOSED).iter().rev().skip(CLOSED_KEPT).for_each(|old| drop(std::fs::remove_file(old)));
        Ok(())
    }
}
