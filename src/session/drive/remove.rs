//! Ends a session with every process in it. No file is touched.
//!
//! The processes go first, then the tab, and the record last. So wherever a removal stops, an agent that still runs has
//! its tab and its record, and the removal can be run again.

use crate::host::{self, Tree};
use crate::session::{Error, Finder, Instance, Session, find};
use crate::tmux::{self, Script};

impl Instance {
    /// Removes the session that `query` names, also if only its record is left, and returns its id.
    pub fn remove_by_query(&self, query: &str) -> Result<String, Error> {
        let session = match self.session(query) {
            Err(absent @ (Error::Unknown(_) | Error::Gone(_))) => match find(self.recorded_sessions(), query) {
                Ok(recorded) => recorded,
                Err(_) if self.is_closed(query) => return Ok(query.into()),
                Err(Error::Unknown(_)) => return Err(absent),
                Err(error) => return Err(error),
            },
            found => found?,
        };
        self.remove(&session)?;
        Ok(session.info.id)
    }

    pub fn remove(&self, session: &Session) -> Result<(), Error> {
        self.refuse_caller(session)?;
        let location = &session.record.location;
        // Its conversation is noted now, for whoever reopens it.
        Finder::default().transcript(self, session, None);
        let survivors = self.end_processes(session)?;
        let _ = std::fs::remove_file(self.paths.lock_path(&crate::session::sender_lock(session)));

        // With both locks held, nobody takes the tab for lost between its end and the move of its record.
        let server = self.server_at(location)?;
        let (_server_lock, records_lock) = (server.lock()?, self.lock_records(location)?);
        match server.run(&Script::new().kill(session.id()).tidy()) {
            Ok(_) | Err(tmux::Error::NoServer) => {}
            Err(tmux::Error::Failed(_)) if self.session_at(location, session.id())?.is_none() => {}
            Err(error) => return Err(error.into()),
        }
        if let Some(given) = &session.record.skills {
            given.discard(&self.paths);
        }
        self.move_to_closed(session.id(), location, &records_lock)?;
        if survivors.is_empty() {
            return Ok(());
        }
        Err(Error::Survivors { name: session.info.name.clone(), pids: survivors })
    }

    /// Returns the ids of those that outlast SIGKILL.
    fn end_processes(&self, session: &Session) -> Result<Vec<u32>, Error> {
        // A dead pane's process id may be someone else's by now.
        let is_live = session.info.exit.is_none() && !session.is_unreachable;
        let pane = is_live.then_some(session.info.pid);
        let host = self.host(&session.record.location);
        match Tree::of_tab(&host, pane, session.mark()).and_then(Tree::try_end) {
            // Everything in a container ends with it.
            Err(host::Error::Stopped(_)) => Ok(Vec::new()),
            ended => Ok(ended?),
        }
    }
}
