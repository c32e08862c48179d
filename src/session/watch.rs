//! Keeps sessions' status up to date from their screens.

use std::time::{Duration, Instant};

use super::{Error, Instance, Session, find};
use crate::agent::{Registry, read_screen};
use crate::config::Status;
use crate::tmux::{self, Script};

#[derive(Debug)]
pub enum Readiness {
    Ready,
    /// It is blocked, dead, or was still starting when the time ran out.
    Not(Box<Session>),
}

impl Session {
    /// Whether its screen can tell us anything.
    pub fn has_rules(&self, registry: &Registry) -> bool {
        self.info.exit.is_none() && registry.get(&self.record.mode).is_ok_and(|agent| !agent.status.is_empty())
    }

    /// Takes in the screen. What it does not show stays as it was.
    pub fn observe(&mut self, registry: &Registry, screen: &str) {
        match registry.get(&self.record.mode) {
            Ok(agent) if !agent.status.is_empty() => {
                let mut reading = read_screen(agent, screen);
                if reading.status.is_some() {
                    reading.model = reading.model.or(self.reading.model.take());
                    self.reading = reading;
                }
            }
            _ => self.reading.status = Some(Status::Idle),
        }
    }
}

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
        plain.into_iter().for_each(|session| session.observe(&self.registry, ""));
        if !ruled.is_empty() {
            let mut reply =
                self.server()?.run(&ruled.iter().fold(Script::new(), |script, session| script.screen(session.id())))?;
            ruled.into_iter().for_each(|session| session.observe(&self.registry, reply.screen()));
        }
        Ok(())
    }

    /// Waits until a new session shows its composer.
    pub fn await_ready(&self, id: &str, limit: Duration) -> Result<Readiness, Error> {
        let start = Instant::now();
        loop {
            let mut session = [find(self.sessions()?, id)?];
            self.observe(&mut session)?;
            let [session] = session;
            match session.status() {
                Status::Idle => return Ok(Readiness::Ready),
                Status::Starting | Status::Working if start.elapsed() < limit => {
                    std::thread::sleep(Duration::from_millis(50))
                }
                _ => return Ok(Readiness::Not(session.into())),
            }
        }
    }
}
