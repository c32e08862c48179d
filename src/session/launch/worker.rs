//! What an agent's workers start from. An agent changes the environment of the commands that it runs: it adds `CI`,
//! `NO_COLOR`, its own session's id and tokens. So a worker gets the environment that its parent's tab was given.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::agent::Environment;
use crate::session::{Instance, Session};

/// The `sh` that stays as an agent's parent has this variable, and does not pass it on.
pub(super) const HANDOVER: &str = "CODEMAN_HANDOVER";

/// What a tab keeps for its workers.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Handover {
    pub version: u32,
    /// The inherited variables that its launch took out or overwrote, such as those that chose another provider.
    pub replaced: BTreeMap<String, String>,
    /// The values of its endpoint's secret headers, by the variable that each came from.
    pub secrets: BTreeMap<String, String>,
}

impl Handover {
    fn read(tab_env: &Environment) -> Self {
        tab_env.get(HANDOVER).and_then(|json| serde_json::from_slice(json.as_bytes()).ok()).unwrap_or_default()
    }
}

impl Instance {
    /// What a launch on this machine inherits. A shell tab is the user's, so what they export there counts.
    pub(super) fn launch_environment(&self) -> Environment {
        let parent = self.calling_session().filter(|caller| !caller.record.is_errand && !self.is_shell_tab(caller));
        let Some(mut env) = parent.as_ref().and_then(tab_environment) else { return self.inheritable() };
        let replaced = Handover::read(&env).replaced;
        // These two travel under other names, because tmux would replace them.
        for name in ["PATH", "SHELL"] {
            if let Some(value) = env.remove(&format!("CODEMAN_{name}")) {
                env.insert(name.into(), value);
            }
        }
        let mut inherited = self.inheritable_of(env);
        inherited.extend(replaced.into_iter().map(|(name, value)| (name, value.into())));
        inherited
    }

    pub(super) fn handover_of(&self, session: &Session) -> Handover {
        Handover::read(&tab_environment(session).unwrap_or_default())
    }
}

/// That of the pane's first process. tmux could list it too, but not so that every value can be told from the next.
fn tab_environment(session: &Session) -> Option<Environment> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(session.info.pid));
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    let env: Environment =
        system.process(pid)?.environ().iter().filter_map(|entry| parse_variable(entry.as_bytes())).collect();
    // In a sandbox with process ids of its own, that number is some other process.
    (env.get("CODEMAN_SESSION_ID")? == session.id()).then_some(env)
}

/// `NAME=value`.
pub(super) fn parse_variable(entry: &[u8]) -> Option<(String, std::ffi::OsString)> {
    let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
    Some((str::from_utf8(name).ok()?.to_owned(), OsStr::from_bytes(&value[1..]).into()))
}
