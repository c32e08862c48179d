//! Looks at sessions from a command, with no UI to keep track of them.
//!
//! A command asks tmux afresh each time. It opens no control client, because several of those coming and going at once
//! can crash the server.

use std::time::{Duration, Instant};

use super::{Error, Instance, Session, Transcripts, find};
use crate::agent::Screen;
use crate::agent::conversations::Transcript;
use crate::config::{Agent, Status};
use crate::tmux::{self, Script, Server};

/// Between looks at a screen, the log's size is checked this often, and a change ends the wait.
const LOG_CHECK: Duration = Duration::from_millis(5);
const SCREEN_CHECK: Duration = Duration::from_millis(100);

impl Instance {
    /// Every session with its present status.
    pub fn observed_sessions(&self) -> Result<Vec<Session>, Error> {
        let mut attempts = 0;
        loop {
            let mut sessions = self.sessions()?;
            match self.observe(&mut sessions) {
                // A session closed between the listing and the look at its screen.
                Err(tmux::Error::Failed(_) | tmux::Error::NoServer) if attempts < 5 => attempts += 1,
                observed => return Ok(observed.map(|()| sessions)?),
            }
        }
    }

    fn observe(&self, sessions: &mut [Session]) -> Result<(), tmux::Error> {
        let (ruled, plain): (Vec<_>, Vec<_>) =
            sessions.iter_mut().partition(|session| session.has_rules(&self.registry));
        plain.into_iter().for_each(|session| session.observe(&self.registry, "", None));
        if ruled.is_empty() {
            return Ok(());
        }
        let mut reply =
            self.server()?.run(&ruled.iter().fold(Script::new(), |script, session| script.screen(session.id())))?;
        let mut transcripts = Transcripts::default();
        for session in ruled {
            let log = transcripts.of(&self.registry, session).and_then(|transcript| transcript.progress());
            session.observe(&self.registry, reply.screen(), log.as_ref());
        }
        Ok(())
    }

    /// Follows the session with this id, name or start of an id.
    pub fn watch(&self, query: &str, limit: Duration) -> Result<Watched<'_>, Error> {
        let session = find(self.sessions()?, query)?;
        let (server, deadline) = (self.server()?, Instant::now() + limit);
        let agent = self.registry.get(&session.record.mode).cloned().unwrap_or_default();
        Ok(Watched {
            instance: self,
            server,
            agent,
            session,
            screen: String::new(),
            transcript: None,
            transcripts: Transcripts::default(),
            deadline,
            log_size: 0,
        })
    }
}

/// One session, as it was at the last look.
pub struct Watched<'a> {
    pub(super) instance: &'a Instance,
    pub(super) server: Server,
    pub(super) agent: Agent,
    pub session: Session,
    pub(super) screen: String,
    pub(super) transcript: Option<Transcript>,
    transcripts: Transcripts,
    log_size: u64,
    pub(super) deadline: Instant,
}

impl Watched<'_> {
    pub(super) fn find_transcript(&mut self) {
        self.transcript = self.transcripts.of(&self.instance.registry, &self.session);
    }

    pub(super) fn look(&mut self) -> Result<Status, Error> {
        self.find_transcript();
        self.log_size = self.transcript.as_ref().map_or(0, Transcript::size);
        let gone = || Error::Gone(self.session.info.name.clone());
        let mut reply = match self.server.run(&Script::new().describe(self.session.id()).screen(self.session.id())) {
            Err(tmux::Error::Failed(_) | tmux::Error::NoServer) => return Err(gone()),
            reply => reply?,
        };
        self.session.info = reply.session().ok_or_else(gone)?;
        self.screen = reply.screen().into();
        let log = self.transcript.as_ref().and_then(Transcript::progress);
        self.session.observe(&self.instance.registry, &self.screen, log.as_ref());
        Ok(self.session.status())
    }

    pub(super) fn screen(&self) -> Screen<'_> {
        Screen::new(&self.agent, &self.screen)
    }

    /// Looks until `decide` has an answer. None if `deadline` comes first.
    pub(super) fn until<T>(
        &mut self,
        deadline: Instant,
        mut decide: impl FnMut(&mut Self) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        // Quickly at first, and again after each entry in the log: that is when the screen is about to change.
        let mut gap = LOG_CHECK;
        loop {
            self.look()?;
            if let Some(answer) = decide(self)? {
                return Ok(Some(answer));
            }
            let next = deadline.min(Instant::now() + gap);
            if Instant::now() >= deadline {
                return Ok(None);
            }
            gap = (gap * 3 / 2).min(SCREEN_CHECK);
            while Instant::now() < next {
                std::thread::sleep(LOG_CHECK);
                if self.transcript.as_ref().is_some_and(|transcript| transcript.size() != self.log_size) {
                    gap = LOG_CHECK;
                    break;
                }
            }
        }
    }

    /// The error for a session that is not in the state that was wanted.
    pub(super) fn disappointment(&self) -> Error {
        let (name, state) = (self.session.info.name.clone(), self.session.describe());
        match self.session.status() {
            Status::Exited => Error::Dead { name, state },
            Status::Blocked => Error::Blocked {
                name,
                state,
                question: self.session.reading.dialog.clone().and_then(|dialog| dialog.question),
            },
            _ => Error::TimedOut { name, state },
        }
    }

    /// Waits for one of these states. Being blocked or dead ends the wait too, as an error unless it was wanted.
    pub fn await_status(&mut self, wanted: &[Status]) -> Result<(), Error> {
        let reached = self.until(self.deadline, |watched| match watched.session.status() {
            status if wanted.contains(&status) => Ok(Some(())),
            Status::Blocked | Status::Exited => Err(watched.disappointment()),
            _ => Ok(None),
        })?;
        reached.ok_or_else(|| self.disappointment())
    }
}
