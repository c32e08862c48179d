//! Finds the tabs that work in a worktree, on every host that sees its folder.

use crate::case::worktree::{self, Worktree};
use crate::host::{self, Host, Location};
use crate::session::{Error, Instance, Session};
use crate::tmux;

/// The sessions that were launched in a worktree.
pub fn sessions_in<'a>(sessions: &'a [Session], worktree: &Worktree) -> Vec<&'a Session> {
    sessions.iter().filter(|session| session.record.folder.starts_with(&worktree.checkout.path)).collect()
}

impl Instance {
    /// The sessions of `host`, and those that are known to have the same files: this machine's and its containers'.
    pub fn sessions_sharing_files(&self, host: &Host) -> Result<Vec<Session>, Error> {
        if !host.shares_files() {
            return self.sessions_at(host.location());
        }
        let mut sessions = self.sessions()?;
        sessions.retain(|session| self.host(&session.record.location).shares_files());
        Ok(sessions)
    }

    fn tabs_in(&self, host: &Host, worktree: &Worktree) -> Result<Vec<Session>, Error> {
        let mut locations = vec![host.location().clone()];
        for session in sessions_in(&self.sessions()?, worktree) {
            let location = &session.record.location;
            if locations.contains(location) {
                continue;
            }
            let other = self.host(location);
            if (host.shares_files() && other.shares_files()) || worktree.is_shared_with(&other) {
                locations.push(location.clone());
            }
        }
        let mut tabs = Vec::new();
        for location in &locations {
            match self.sessions_at(location) {
                // Nothing runs in a container that has stopped.
                Err(Error::Tmux(tmux::Error::Host(host::Error::Stopped(_)))) => {}
                sessions => tabs.extend(sessions_in(&sessions?, worktree).into_iter().cloned()),
            }
        }
        Session::sort(&mut tabs);
        Ok(tabs)
    }

    pub(super) fn tabs_to_close(
        &self,
        host: &Host,
        worktree: &Worktree,
        may_close: bool,
    ) -> Result<Vec<Session>, Error> {
        self.check_other_hosts(host, worktree)?;
        let tabs = self.tabs_in(host, worktree)?;
        for tab in &tabs {
            self.refuse_caller(tab)?;
        }
        if may_close || tabs.is_empty() {
            return Ok(tabs);
        }
        let tabs = tabs.into_iter().map(|session| session.info.name).collect();
        Err(worktree::Error::InUse { branch: worktree.mark.branch.clone(), tabs }.into())
    }

    /// Another host of a shared home has its own tmux server, so its tabs can be neither watched nor ended from here.
    fn check_other_hosts(&self, host: &Host, worktree: &Worktree) -> Result<(), Error> {
        if !host.shares_files() && !worktree.is_shared_with(&Host::HERE) {
            return Ok(());
        }
        for other in self.other_hosts() {
            for tab in other.tabs {
                let is_on_ssh_host = matches!(tab.launch.location, Location::Ssh(_));
                if !is_on_ssh_host && tab.launch.folder.starts_with(&worktree.checkout.path) {
                    let branch = worktree.mark.branch.clone();
                    return Err(worktree::Error::InUseElsewhere { branch, tab: tab.name, host: other.name }.into());
                }
            }
        }
        Ok(())
    }

    /// Ends `tabs`. A try that was cut short may have ended one and left its record, which would make it a lost tab.
    pub(super) fn close_tabs(&self, host: &Host, worktree: &Worktree, tabs: &[Session]) -> Result<(), Error> {
        for tab in tabs {
            self.remove(tab)?;
        }
        let recorded = self.recorded_sessions();
        for tab in sessions_in(&recorded, worktree) {
            let location = &tab.record.location;
            if location == host.location() && self.session_at(location, tab.id())?.is_none() {
                self.remove(tab)?;
            }
        }
        Ok(())
    }
}
