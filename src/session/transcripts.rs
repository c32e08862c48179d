//! Finds the conversation that a session has open.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, getsid};

use super::Session;
use crate::agent::Registry;
use crate::agent::conversations::{self, Open, Transcript};

/// A store can hold thousands of conversations, so one look through it serves for this long.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Transcripts {
    by_store: HashMap<PathBuf, Scan>,
}

struct Scan {
    taken: Instant,
    since: SystemTime,
    /// Each with the terminal session of its process, which is the pane's process id.
    open: Vec<(u32, Open)>,
}

impl Transcripts {
    /// A CLI can have several open; it is showing the one that was touched last.
    pub fn of(&mut self, registry: &Registry, session: &Session) -> Option<Transcript> {
        let (format, store) = (registry.get(&session.record.mode).ok()?.conversations?, session.record.store.as_ref()?);
        let since = SystemTime::UNIX_EPOCH + Duration::from_secs(session.record.created.saturating_sub(2));
        if self.by_store.get(store).is_none_or(|scan| scan.taken.elapsed() > FRESH || scan.since > since) {
            let pane_of =
                |open: Open| Some((getsid(Some(Pid::from_raw(open.pid.max(0))?)).ok()?.as_raw_pid() as u32, open));
            let open = conversations::open_since(format, store, since).into_iter().filter_map(pane_of).collect();
            self.by_store.insert(store.clone(), Scan { taken: Instant::now(), since, open });
        }
        let own = self.by_store.get(store)?.open.iter().filter(|(pane, _)| *pane == session.info.pid);
        own.max_by_key(|(_, open)| open.touched()).map(|(_, open)| open.transcript.clone())
    }
}
