//! Remembers which sessions were found at rest, so that a listing need not read their screens and logs again.
//!
//! A note holds only while the pane has printed nothing and the log has not changed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::config::Status;
use crate::session::{Instance, Session};

const FILE: &str = "resting-1.json";
/// tmux tells the time of a pane's last output in whole seconds.
const QUIET: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Note {
    signs: u64,
    model: Option<String>,
    unattended: Option<bool>,
    finished: Option<SystemTime>,
}

/// For one look at the sessions of this machine.
pub(crate) struct Resting<'a> {
    instance: &'a Instance,
    before: BTreeMap<String, Note>,
    /// Taken before the look, so that what happens during it voids the note.
    signs: BTreeMap<String, u64>,
}

impl<'a> Resting<'a> {
    pub fn load(instance: &'a Instance, sessions: &[Session]) -> Self {
        let before = serde_json::from_slice(&std::fs::read(instance.paths.host_state().join(FILE)).unwrap_or_default());
        let mut rules = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), instance.config.text()).hash(&mut rules);
        let signs = |session: &Session| {
            let info = &session.info;
            let quiet = (SystemTime::UNIX_EPOCH + Duration::from_secs(info.printed.into())).elapsed().ok()?;
            if quiet < QUIET || !session.record.location.is_here() {
                return None;
            }
            let log = instance.store_of(&session.record)?.transcript(session.noted()?.1).stat()?;
            let mut hasher = rules.clone();
            (info.pid, info.printed, &info.report, &info.conversation, log.size, log.modified).hash(&mut hasher);
            Some((session.id().to_owned(), hasher.finish()))
        };
        Self { instance, before: before.unwrap_or_default(), signs: sessions.iter().filter_map(signs).collect() }
    }

    /// Gives a session the status that it had, if nothing has happened in it since.
    pub fn recall(&self, session: &mut Session) -> bool {
        let note = self.before.get(session.id()).filter(|note| self.signs.get(session.id()) == Some(&note.signs));
        let Some(Note { model, unattended, finished, .. }) = note.cloned() else { return false };
        let reading = &mut session.reading;
        (reading.status, reading.model) = (Some(Status::Idle), model);
        (reading.unattended, reading.finished) = (unattended, finished);
        true
    }

    pub fn save(self, sessions: &[Session]) {
        let note = |session: &Session| {
            let reading = &session.reading;
            let (model, unattended, finished) = (reading.model.clone(), reading.unattended, reading.finished);
            let note = Note { signs: *self.signs.get(session.id())?, model, unattended, finished };
            (session.status() == Status::Idle && !reading.is_unsettled).then(|| (session.id().to_owned(), note))
        };
        let notes: BTreeMap<String, Note> = sessions.iter().filter_map(note).collect();
        // Not `Paths::replace`, whose syncs would take longer than the listing.
        let write = || -> std::io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(self.instance.paths.host_state())?;
            file.write_all(&serde_json::to_vec(&notes)?)?;
            file.persist(self.instance.paths.host_state().join(FILE))?;
            Ok(())
        };
        if !notes.is_empty() && notes != self.before {
            // Without it the next listing only takes longer.
            let _ = write();
        }
    }
}
