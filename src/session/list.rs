//! The sessions that exist, in tab order.

use super::{Error, Instance, Reading, Record};
use crate::config::Status;
use crate::host::{Location, TabMark};
use crate::tmux::{self, Exit, Script, SessionInfo};

#[derive(Debug, Clone, PartialEq)]
pub struct Session {
    pub info: SessionInfo,
    pub record: Record,
    /// The latest that its screen has told us.
    pub reading: Reading,
    /// It is on another host, and all that we have is what was last known of it.
    pub is_unreachable: bool,
}

impl Session {
    pub fn from_listing(listed: Vec<SessionInfo>, location: &Location) -> Vec<Self> {
        // A record that we cannot read still has a live agent behind it, which must stay within reach.
        let session = |info: SessionInfo| Self {
            // Another machine may have launched it, and have its own name for the host.
            record: Record { location: location.clone(), ..serde_json::from_str(&info.record).unwrap_or_default() },
            is_unreachable: false,
            reading: Reading::default(),
            info,
        };
        let mut sessions: Vec<Self> = listed.into_iter().map(session).collect();
        Self::sort(&mut sessions);
        sessions
    }

    /// Into tab order. One host under two names lists its sessions twice.
    pub fn sort(sessions: &mut Vec<Self>) {
        sessions.sort_by(|a, b| (a.info.order, &a.info.id).cmp(&(b.info.order, &b.info.id)));
        sessions.dedup_by(|a, b| a.id() == b.id());
    }

    pub fn id(&self) -> &str {
        &self.info.id
    }

    pub(super) fn mark(&self) -> TabMark {
        TabMark::new(self.id(), self.record.created)
    }

    pub fn status(&self) -> Status {
        match self.info.exit {
            _ if self.is_unreachable => Status::Unreachable,
            Some(_) => Status::Exited,
            None => self.reading.status.unwrap_or(Status::Starting),
        }
    }

    pub fn model(&self) -> Option<&str> {
        self.reading.model.as_deref().or(self.record.model.as_deref())
    }

    /// As a shell would report it.
    pub fn exit_code(&self) -> Option<i32> {
        match self.info.exit? {
            Exit::Code(code) => Some(code),
            Exit::Signal(signal) => Some(128 + signal),
            Exit::Unknown => None,
        }
    }

    /// The status with its reason or exit code.
    pub fn describe(&self) -> String {
        match (self.status(), self.exit_code(), &self.reading.dialog) {
            (_, Some(code), _) => format!("exited {code}"),
            (Status::Blocked, _, Some(dialog)) => format!("blocked: {}", dialog.reason),
            (status, ..) => status.word().into(),
        }
    }
}

impl Instance {
    /// Without readings, and with no other host asked: the sessions there are as they were saved.
    pub fn sessions(&self) -> Result<Vec<Session>, Error> {
        let mut sessions = self.sessions_at(&Location::Here)?;
        sessions.extend(self.remote_sessions());
        Session::sort(&mut sessions);
        Ok(sessions)
    }

    /// Those that one host has now. With no server running there are none.
    pub fn sessions_at(&self, location: &Location) -> Result<Vec<Session>, Error> {
        self.listed(location, &Script::new().list())
    }

    /// The one with this id, at a cost that hardly grows with the others.
    pub(super) fn session_at(&self, location: &Location, id: &str) -> Result<Option<Session>, Error> {
        Ok(self.listed(location, &Script::new().list_called(id))?.into_iter().find(|session| session.id() == id))
    }

    fn listed(&self, location: &Location, listing: &Script) -> Result<Vec<Session>, Error> {
        match self.server_at(location)?.run(listing) {
            Ok(mut reply) => Ok(Session::from_listing(reply.listing().sessions, location)),
            Err(tmux::Error::NoServer) => Ok(Vec::new()),
            Err(error) => Err(error.into()),
        }
    }

    /// As [`find`] picks it. Only its own host is asked.
    pub fn session(&self, query: &str) -> Result<Session, Error> {
        let mut exact = self.listed(&Location::Here, &Script::new().list_called(query))?;
        exact.extend(self.remote_sessions());
        exact.retain(|session| session.id() == query || session.info.name == query);
        let known = find(if exact.is_empty() { self.sessions()? } else { exact }, query)?;
        if !known.is_unreachable {
            return Ok(known);
        }
        self.session_at(&known.record.location, known.id())?.ok_or(Error::Gone(known.info.name))
    }
}

/// The session with this id, this name, or an id that starts so.
pub fn find(mut sessions: Vec<Session>, query: &str) -> Result<Session, Error> {
    let ways: [&dyn Fn(&Session) -> bool; 4] = [
        &|session| session.id() == query,
        &|session| session.info.name == query,
        &|session| session.info.name.to_lowercase() == query.to_lowercase(),
        &|session| !query.is_empty() && session.id().starts_with(query),
    ];
    let way = ways.iter().find(|way| sessions.iter().any(way)).ok_or_else(|| Error::Unknown(query.into()))?;
    sessions.retain(way);
    let only = <[Session; 1]>::try_from(sessions).map(|[session]| session);
    only.map_err(|all| Error::Ambiguous {
        query: query.into(),
        ids: all.into_iter().map(|session| session.info.id).collect(),
    })
}

/// The sessions' indices with each worker after its parent, and how many ancestors each has.
pub fn family_order(sessions: &[Session]) -> Vec<(usize, usize)> {
    let index_of = |id: &str| sessions.iter().position(|session| session.id() == id);
    let parents: Vec<Option<usize>> =
        sessions.iter().map(|session| index_of(session.record.parent.as_deref()?)).collect();
    let lineage = |index: usize| {
        let mut line: Vec<usize> =
            std::iter::successors(Some(index), |&index| parents[index]).take(sessions.len()).collect();
        line.reverse();
        (line, index)
    };
    let mut lines: Vec<_> = (0..sessions.len()).map(lineage).collect();
    lines.sort();
    lines.into_iter().map(|(line, index)| (index, line.len() - 1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_finds_its_own_id_and_never_guesses_between_two() {
        let mut rng = fastrand::Rng::with_seed(35);
        let mut word = || (0..rng.usize(1..4)).map(|_| rng.choice(['a', 'A', 'é']).unwrap()).collect::<String>();
        for _ in 0..300 {
            let listed = (0..4).map(|_| SessionInfo { id: word(), name: word(), ..SessionInfo::default() }).collect();
            let (sessions, query) = (Session::from_listing(listed, &Location::Here), word());
            let fits = |session: &&Session| {
                session.id().starts_with(&query) || session.info.name.to_lowercase() == query.to_lowercase()
            };
            let (fitting, is_id) = (sessions.iter().filter(fits).count(), sessions.iter().any(|one| one.id() == query));
            match find(sessions, &query) {
                Ok(found) => assert!(fits(&&found) && is_id == (found.id() == query)),
                Err(Error::Ambiguous { ids, .. }) => assert!(!is_id && (2..=fitting).contains(&ids.len())),
                Err(_) => assert_eq!(fitting, 0),
            }
        }
    }
}
