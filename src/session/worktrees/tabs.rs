//! Finds the tabs that work in a worktree, on every host that sees its folder.

use std::ffi::OsStr;
use std::process::Stdio;

use crate::case::worktree::{self, Worktree};
use crate::config::Status;
use crate::host::{self, Host, Location, Tree};
use crate::session::{Error, Instance, Session};
use crate::tmux;

/// Prints the process group in the foreground of the terminal that the process `$1` is on.
const FOREGROUND: &str =
    r#"if read -r line <"/proc/$1/stat"; then set -- ${line##*") "}; echo "$6"; else ps -o tpgid= -p "$1"; fi"#;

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

    /// Refuses if one of `tabs` is in the middle of its work, since its files may be half written.
    pub(super) fn check_at_rest(&self, tabs: &[Session], branch: &str) -> Result<(), Error> {
        let mut locations: Vec<&Location> = Vec::new();
        for tab in tabs {
            if !locations.contains(&&tab.record.location) {
                locations.push(&tab.record.location);
            }
        }
        for location in locations {
            for session in self.observed_at(location)? {
                if tabs.iter().all(|tab| tab.id() != session.id()) {
                    continue;
                }
                let state = match session.status() {
                    status @ (Status::Working | Status::Blocked) => status.word(),
                    Status::Idle if session.record.mode == "shell" && self.runs_command(&session)? => {
                        "running a command"
                    }
                    _ => continue,
                };
                let (branch, tab, state) = (branch.into(), session.info.name, state.into());
                return Err(worktree::Error::Busy { branch, tab, state }.into());
            }
        }
        Ok(())
    }

    /// Whether a shell has given its terminal to a command. The shell itself is the child of the pane's process.
    fn runs_command(&self, shell: &Session) -> Result<bool, Error> {
        let (host, pane) = (self.host(&shell.record.location), shell.info.pid);
        let pane_text = pane.to_string();
        let argv = ["/bin/sh", "-c", FOREGROUND, "sh", &pane_text].map(OsStr::new);
        let output = host.command("/".as_ref(), &argv).stdin(Stdio::null()).output().map_err(tmux::Error::Run)?;
        let Ok(foreground) = String::from_utf8_lossy(&output.stdout).trim().parse::<u32>() else { return Ok(false) };
        let tree = Tree::under(&host, pane)?;
        Ok(foreground != pane && tree.members().get(&foreground).is_none_or(|process| process.parent != pane))
    }
}
