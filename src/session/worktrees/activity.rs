//! Finds out whether a tab is in the middle of its work in a worktree, whose files may then be half written.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, getpgid, getpgrp};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::case::worktree::{self, Worktree};
use crate::config::Status;
use crate::host::{self, Host, Location, Tree, quote};
use crate::session::{Error, Instance, Session};
use crate::tmux;

/// Prints the process group in the foreground of the terminal that the process `$1` is on.
const FOREGROUND: &str =
    r#"if read -r line <"/proc/$1/stat"; then set -- ${line##*") "}; echo "$6"; else ps -o tpgid= -p "$1"; fi"#;

impl Instance {
    /// Refuses if a tab is at work in the worktree: one of `tabs`, which were started there, or one that went there.
    pub(super) fn check_at_rest(&self, host: &Host, worktree: &Worktree, tabs: &[Session]) -> Result<(), Error> {
        let mut locations: Vec<Location> = Vec::new();
        for tab in tabs.iter().chain(&self.sessions_sharing_files(host)?) {
            if !tab.is_unreachable && !locations.contains(&tab.record.location) {
                locations.push(tab.record.location.clone());
            }
        }
        for location in &locations {
            let inside = match processes_in(&self.host(location), &worktree.checkout.path) {
                // Nothing runs in a container that has stopped.
                Err(host::Error::Stopped(_)) => continue,
                inside => inside?,
            };
            if inside.is_empty() && tabs.iter().all(|tab| tab.record.location != *location) {
                continue;
            }
            for session in self.observed_at(location)? {
                let was_started_there = tabs.iter().any(|tab| tab.id() == session.id());
                if let Some(state) = self.activity(&session, was_started_there, &inside)? {
                    let (branch, tab) = (worktree.mark.branch.clone(), session.info.name);
                    return Err(worktree::Error::Busy { branch, tab, state: state.into() }.into());
                }
            }
        }
        Ok(())
    }

    /// What a tab is doing in the worktree, if anything. `inside` are the processes whose current folder is in it.
    fn activity(&self, tab: &Session, was_started_there: bool, inside: &[u32]) -> Result<Option<&'static str>, Error> {
        let is_active = matches!(tab.status(), Status::Working | Status::Blocked);
        if is_active && was_started_there {
            return Ok(Some(tab.status().word()));
        }
        let (is_shell, is_caller) = (tab.record.mode == "shell", self.caller().as_deref() == Some(tab.id()));
        // An idle agent's processes are its helpers, such as MCP servers. An agent that calls us is waiting for us.
        if tab.info.exit.is_some() || (!is_shell && (!is_active || is_caller)) {
            return Ok(None);
        }
        let (host, pane) = (self.host(&tab.record.location), tab.info.pid);
        let tree = Tree::under(&host, pane)?;
        let mut is_there = was_started_there;
        for pid in inside {
            let Some(process) = tree.members().get(pid) else { continue };
            is_there = true;
            // The shell itself is the child of the pane's process.
            let is_command = *pid != pane && process.parent != pane;
            if is_shell && is_command && !(is_caller && is_part_of_this_command(*pid, &tree)) {
                return Ok(Some("running a command"));
            }
        }
        if !is_there || is_caller {
            return Ok(None);
        }
        if !is_shell {
            return Ok(Some(tab.status().word()));
        }
        Ok(has_foreground_command(&host, pane, &tree)?.then_some("running a command"))
    }
}

/// The ids of the processes whose current folder is in `folder`.
fn processes_in(host: &Host, folder: &Path) -> Result<Vec<u32>, host::Error> {
    let script = format!(
        r#"(for process in /proc/[0-9]*; do cd -P "$process/cwd" 2>/dev/null || continue
        case $PWD/ in {}/*) echo "${{process#/proc/}}" ;; esac; done; :)"#,
        quote(folder)
    );
    if let Some(reply) = host.shell(&script) {
        return Ok(String::from_utf8_lossy(&reply?.1).lines().filter_map(|line| line.parse().ok()).collect());
    }
    let mut system = System::new()?;
    let details = ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let inside = system.processes().values().filter(|process| process.cwd().is_some_and(|cwd| cwd.starts_with(folder)));
    Ok(inside.map(|process| process.pid().as_u32()).collect())
}

/// Whether a process of our own tab is in one pipeline with us, or is a script that has started us.
fn is_part_of_this_command(pid: u32, tab: &Tree) -> bool {
    let parent_of = |child: &u32| tab.members().get(child).map(|process| process.parent);
    let ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of);
    ancestors.take(tab.members().len()).any(|ancestor| ancestor == pid)
        || getpgid(Pid::from_raw(pid as i32)).is_ok_and(|group| group == getpgrp())
}

/// Whether a shell has given its terminal to a command.
fn has_foreground_command(host: &Host, pane: u32, tab: &Tree) -> Result<bool, Error> {
    let pane_text = pane.to_string();
    let argv = ["/bin/sh", "-c", FOREGROUND, "sh", &pane_text].map(OsStr::new);
    let output = host.command("/".as_ref(), &argv).stdin(Stdio::null()).output().map_err(tmux::Error::Run)?;
    let Ok(foreground) = String::from_utf8_lossy(&output.stdout).trim().parse::<u32>() else { return Ok(false) };
    Ok(foreground != pane && tab.members().get(&foreground).is_none_or(|process| process.parent != pane))
}
