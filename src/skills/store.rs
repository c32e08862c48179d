//! What all processes know of one set: its state, and the last snapshot that was verified.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::snapshot::Tally;
use super::{Cause, Fault, Snapshot};
use crate::config::{self, Paths};
use crate::digest::sha256;

const VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Cold,
    Loading,
    Ready,
    Stale,
    Denied,
    Closed,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Loading => "loading",
            Self::Ready => "ready",
            Self::Stale => "stale",
            Self::Denied => "denied",
            Self::Closed => "closed",
        }
    }
}

/// How the active snapshot was come by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Fresh,
    Cached,
    #[default]
    None,
}

#[derive(Debug, Clone, Default, Deserialize, Serialize)]
pub struct State {
    pub(super) version: u32,
    /// The fingerprint of the source that all this is about.
    pub(super) source: String,
    pub status: Status,
    pub freshness: Freshness,
    /// These two are of the cache, which is the active snapshot only while the set is ready.
    pub revision: Option<String>,
    pub skills: Vec<String>,
    /// Those of the skills that an agent uses only when the user asks for them.
    #[serde(default)]
    pub on_request: Vec<String>,
    pub(super) cache_sha256: Option<String>,
    /// When the last load ended.
    pub checked: Option<SystemTime>,
    pub fault: Option<Fault>,
    /// The kind of load that is under way, as long as the lock is held.
    pub(super) flying: Option<Freshness>,
    pub(super) landed: Option<Flight>,
}

/// How a load ended, for those who waited for it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub(super) struct Flight {
    pub id: u64,
    pub kind: Freshness,
    pub fault: Option<Fault>,
}

impl State {
    pub fn describe(&self) -> String {
        match (self.status, self.freshness) {
            (Status::Ready, Freshness::Cached) => "ready, cached".into(),
            (Status::Ready, _) => "ready, fresh".into(),
            (status, _) => status.word().into(),
        }
    }

    /// None too when the clock has been set back.
    pub fn age(&self) -> Option<Duration> {
        self.checked?.elapsed().ok()
    }

    /// Why nothing may be loaded, until the set is reset.
    pub(super) fn barred(&self) -> Option<Fault> {
        self.fault.clone().filter(|_| matches!(self.status, Status::Denied | Status::Closed))
    }
}

pub struct Store {
    folder: PathBuf,
    source: String,
}

impl Store {
    pub fn new(paths: &Paths, name: &str, source: String) -> Self {
        Self { folder: paths.state.join("skills").join(name), source }
    }

    pub fn cold(&self) -> State {
        State { version: VERSION, source: self.source.clone(), ..State::default() }
    }

    /// A state that cannot be read is cold: its cache goes unused, and the source has to be asked again.
    pub fn state(&self) -> State {
        let stored = std::fs::read(self.folder.join("state.json")).ok();
        stored
            .and_then(|json| serde_json::from_slice::<State>(&json).ok())
            .filter(|state| state.version == VERSION && (state.source == self.source || state.status == Status::Closed))
            .unwrap_or_else(|| self.cold())
    }

    pub fn save(&self, state: &State) -> Result<(), config::Error> {
        self.write("state.json", state).map(drop)
    }

    pub fn cache(&self, state: &State) -> Result<Snapshot, Fault> {
        let expected =
            state.cache_sha256.as_ref().ok_or_else(|| Cause::NoCache.because("it has no cached snapshot"))?;
        let json = std::fs::read(self.folder.join("snapshot.json")).ok().filter(|json| sha256(json) == *expected);
        let snapshot: Snapshot = json
            .and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or_else(|| Cause::CacheCorrupt.because("its cached snapshot is not the one that was verified"))?;
        let mut tally = Tally::default();
        snapshot.skills.iter().try_for_each(|skill| tally.add(&skill.name, skill.text.len() as u64))?;
        Ok(snapshot)
    }

    pub fn keep(&self, state: &mut State, snapshot: &Snapshot) -> Result<(), config::Error> {
        state.cache_sha256 = Some(sha256(&self.write("snapshot.json", snapshot)?));
        state.revision = Some(snapshot.revision.clone());
        state.skills = snapshot.skills.iter().map(|skill| skill.name.clone()).collect();
        let on_request = snapshot.skills.iter().filter(|skill| skill.is_on_request());
        state.on_request = on_request.map(|skill| skill.name.clone()).collect();
        Ok(())
    }

    pub fn drop_cache(&self, state: &mut State) {
        (state.cache_sha256, state.revision, state.skills) = (None, None, Vec::new());
        state.on_request.clear();
        // Without its digest, a file that stays is never read.
        let _ = std::fs::remove_file(self.folder.join("snapshot.json"));
    }

    /// Each caller that waits for a load adds one byte to a file.
    pub fn join(&self) -> u64 {
        let file = std::fs::File::options().create(true).append(true).open(self.folder.join("joined"));
        let _ = file.and_then(|mut file| file.write_all(b"."));
        self.joined()
    }

    pub fn joined(&self) -> u64 {
        self.folder.join("joined").metadata().map_or(0, |file| file.len())
    }

    pub fn forget_joined(&self) {
        let _ = std::fs::remove_file(self.folder.join("joined"));
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<Vec<u8>, config::Error> {
        let path = self.folder.join(name);
        let json = serde_json::to_vec(value)
            .map_err(|error| config::Error::Write { path: path.clone(), source: io::Error::from(error) })?;
        Paths::replace(&path, &json).map(|()| json)
    }
}
