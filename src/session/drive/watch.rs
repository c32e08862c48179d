//! Looks at sessions from a command, with no UI to keep track of them.
//!
//! A command asks tmux afresh each time. It opens no control client, because several of those coming and going at once
//! can crash the server.

use std::time::{Duration, Instant};

use crate::agent::Screen;
use crate::agent::conversations::Transcript;
use crate::config::{Agent, Status};
use crate::host::Location;
use crate::session::status::resting::Resting;
use crate::session::{Error, Finder, Instance, Session};
use crate::tmux::{self, Script, Server};

/// Between looks at a screen, the log's size is checked this often, and a change ends the wait.
const LOG_CHECK: Duration = Duration::from_millis(5);
const SCREEN_CHECK: Duration = Duration::from_millis(100);
/// How long a CLI gets to show that it took a paste or a key. It is not cut short by the caller's time-out.
pub(super) const REACTION: Duration = Duration::from_secs(15);

/// Something to wait for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Is(Status),
    /// Its last turn has ended by itself.
    Stop,
}

impl Instance {
    /// Every session with its present status.
    pub fn observed_sessions(&self) -> Result<Vec<Session>, Error> {
        let mut sessions = self.remote_sessions();
        for (location, live) in self.on_each(crate::session::saved::hosts_of(&sessions), Self::observed_at).given {
            sessions.retain(|session| session.record.location != location);
            sessions.extend(live);
        }
        sessions.extend(self.observed_at(&Location::Here)?);
        Session::sort(&mut sessions);
        Ok(sessions)
    }

    pub(in crate::session) fn observed_at(&self, location: &Location) -> Result<Vec<Session>, Error> {
        let mut attempts = 0;
        loop {
            let mut sessions = self.sessions_at(location)?;
            let resting = Resting::load(self, &sessions);
            match self.observe(location, &mut sessions, &resting) {
                // A session closed between the listing and the look at its screen.
                Err(tmux::Error::Failed(_) | tmux::Error::NoServer) if attempts < 5 => attempts += 1,
                observed => {
                    observed?;
                    resting.save(&sessions);
                    return Ok(sessions);
                }
            }
        }
    }

    fn observe(&self, location: &Location, sessions: &mut [Session], resting: &Resting) -> Result<(), tmux::Error> {
        let (mut ruled, plain): (Vec<_>, Vec<_>) =
            sessions.iter_mut().partition(|session| session.has_rules(&self.registry));
        plain.into_iter().for_each(|session| session.observe(&self.registry, "", &Default::default()));
        ruled.retain_mut(|session| !resting.recall(session));
        if ruled.is_empty() {
            return Ok(());
        }
        let mut reply = self
            .server_at(location)?
            .run(&ruled.iter().fold(Script::new(), |script, session| script.screen(session.id())))?;
        let mut finder = Finder::default();
        finder.fetch_ahead(self, &ruled.iter().map(|session| &**session).collect::<Vec<_>>());
        for session in ruled {
            let screen = &reply.screen();
            let sighting = finder.sight(self, session, screen);
            session.observe(&self.registry, screen, &sighting);
        }
        Ok(())
    }

    /// Follows the session with this id, name or start of an id.
    pub fn watch(&self, query: &str, limit: Duration) -> Result<Watched<'_>, Error> {
        let session = self.session(query)?;
        let (server, deadline) = (self.server_at(&session.record.location)?, Instant::now() + limit);
        let agent = self.registry.get(&session.record.mode).cloned().unwrap_or_default();
        Ok(Watched {
            instance: self,
            server,
            agent,
            session,
            screen: String::new(),
            transcript: None,
            finder: Finder::default(),
            styled: String::new(),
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
    styled: String,
    finder: Finder,
    log_size: u64,
    pub(super) deadline: Instant,
}

impl Watched<'_> {
    pub(super) fn find_transcript(&mut self) {
        self.transcript = self.finder.transcript(self.instance, &self.session, None);
    }

    /// Over SSH, asking for it would take as long as a look.
    fn log_size(&self) -> u64 {
        self.transcript.as_ref().filter(|transcript| transcript.store.host.shares_files()).map_or(0, Transcript::size)
    }

    pub(super) fn look(&mut self) -> Result<Status, Error> {
        self.log_size = self.log_size();
        let (id, gone) = (self.session.id(), || Error::Gone(self.session.info.name.clone()));
        let script = Script::new().describe(id).screen(id);
        let script = if self.agent.screen.placeholder.is_some() { script.styled_screen(id) } else { script };
        let mut reply = match self.server.run(&script) {
            Err(tmux::Error::Failed(_) | tmux::Error::NoServer) => return Err(gone()),
            reply => reply?,
        };
        self.session.info = reply.session().ok_or_else(gone)?;
        (self.screen, self.styled) = (reply.screen(), reply.screen());
        let sighting = self.finder.sight(self.instance, &self.session, &self.screen);
        self.session.observe(&self.instance.registry, &self.screen, &sighting);
        self.transcript = sighting.transcript;
        Ok(self.session.status())
    }

    pub(super) fn draft(&self) -> Option<String> {
        Screen::new(&self.agent, &self.screen).draft(&self.styled)
    }

    /// Whether the composer is there with nothing in it. None for an agent whose composer we do not know.
    pub(super) fn is_composer_empty(&self) -> Option<bool> {
        self.agent.screen.composer.as_ref().map(|_| self.draft().is_some_and(|draft| draft.is_empty()))
    }

    pub(super) fn refuse_caller(&self) -> Result<(), Error> {
        self.instance.refuse_caller(&self.session)
    }

    pub(super) fn press(&self, key: &str) -> Result<(), Error> {
        self.server.run(&Script::new().press(self.session.id(), key))?;
        Ok(())
    }

    /// Looks until `decide` has an answer. None if `deadline` comes first.
    pub(super) fn until<T>(
        &mut self,
        deadline: Instant,
        mut decide: impl FnMut(&mut Self) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        // Quickly at first, and again after each entry in the log: that is when the screen is about to change.
        let mut stirred = Instant::now();
        loop {
            match self.look() {
                // The link may be back before the time is up.
                Err(Error::Tmux(error @ tmux::Error::Host(_))) if !error.needs_user() && Instant::now() < deadline => {
                    std::thread::sleep(5 * SCREEN_CHECK);
                    continue;
                }
                looked => looked?,
            };
            if let Some(answer) = decide(self)? {
                return Ok(Some(answer));
            }
            let next = deadline.min(Instant::now() + (stirred.elapsed() / 16).clamp(LOG_CHECK, SCREEN_CHECK));
            if Instant::now() >= deadline {
                return Ok(None);
            }
            while Instant::now() < next {
                std::thread::sleep(LOG_CHECK);
                if self.log_size() != self.log_size {
                    stirred = Instant::now();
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

    /// Refuses a signal that this agent never gives.
    pub fn check_signals(&self, wanted: &[Signal]) -> Result<(), Error> {
        if wanted.contains(&Signal::Stop) && !self.agent.stop_signal {
            return Err(Error::NoStopSignal(self.agent.label.clone()));
        }
        Ok(())
    }

    pub(super) fn has_reached(&self, wanted: &[Signal]) -> bool {
        let (status, reading) = (self.session.status(), &self.session.reading);
        // At rest counts once the log has caught up, so that the answer can be read.
        let is_settled = status != Status::Idle || !reading.is_unsettled;
        let has_stopped = status == Status::Idle && reading.has_stopped;
        is_settled && (wanted.contains(&Signal::Is(status)) || (has_stopped && wanted.contains(&Signal::Stop)))
    }

    /// Waits for one of these. Being blocked or dead ends the wait too, as an error unless it was wanted.
    pub fn await_status(&mut self, wanted: &[Signal]) -> Result<(), Error> {
        let reached = self.until(self.deadline, |watched| match watched.session.status() {
            _ if watched.has_reached(wanted) => Ok(Some(())),
            Status::Blocked | Status::Exited => Err(watched.disappointment()),
            _ => Ok(None),
        })?;
        reached.ok_or_else(|| self.disappointment())
    }
}
