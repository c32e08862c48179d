//! What a new session inherits from whoever launches it.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::agent::{Environment, own_environment};
use crate::config;
use crate::session::Instance;

/// Lists the variables that were set for one session alone, so that sessions launched from it do not inherit them.
pub(crate) const OWN_VARIABLES: &str = "CODEMAN_OWN_VARIABLES";

/// These describe the launcher's terminal or shell, not the pane.
const OF_THE_LAUNCHER: [&str; 14] = [
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TERMCAP",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "COLUMNS",
    "LINES",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "SSH_TTY",
    "_",
];

/// The path that this program was started by, which is where an upgrade puts the next one.
/// It is taken at the start: by then the running file may have been moved or deleted.
pub(crate) static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let file = std::env::current_exe().and_then(|program| program.canonicalize()).ok()?;
    let called = std::env::args_os().next().and_then(|name| which::which(name).ok());
    called.filter(|called| called.canonicalize().is_ok_and(|target| target == file)).or(Some(file))
});

pub(crate) fn is_for_panes(name: &str) -> bool {
    !OF_THE_LAUNCHER.contains(&name) && !name.starts_with("CODEMAN_")
}

impl Instance {
    /// Our environment without any endpoint's key, and without what belongs to our own terminal or session.
    pub fn inheritable(&self) -> Environment {
        self.inheritable_of(own_environment())
    }

    pub(super) fn inheritable_of(&self, mut env: Environment) -> Environment {
        let own = env.get(OWN_VARIABLES).map(|names| names.to_string_lossy().into_owned()).unwrap_or_default();
        let keys = self.config.endpoints.values().flat_map(|endpoint| endpoint.get_ref().secret_variables());
        let keys =
            keys.map(|name| name.as_str()).chain(self.config.skills.values().filter_map(|set| set.key_variable()));
        let dropped: Vec<&str> = keys.chain(own.split(',')).collect();
        env.retain(|name, _| !dropped.contains(&name.as_str()) && is_for_panes(name));
        env
    }

    /// Adds what lets a pane find this instance and the `codeman` command.
    /// Another host has neither.
    pub(crate) fn connect(&self, env: &mut Environment, id: &str, is_here: bool) -> Result<(), config::Error> {
        env.entry("SHELL".into()).or_insert("/bin/sh".into());
        // The painter fits colours to each viewer.
        env.insert("COLORTERM".into(), "truecolor".into());
        env.insert("CODEMAN_SESSION_ID".into(), id.into());
        if !is_here {
            return Ok(());
        }
        let folder = self.link_command()?;
        let inherited = env.get("PATH").cloned().unwrap_or_default();
        let others = std::env::split_paths(&inherited).filter(|other| *other != folder && !inherited.is_empty());
        let path = std::env::join_paths([folder.clone()].into_iter().chain(others)).unwrap_or(inherited);
        env.insert("PATH".into(), path);
        env.insert("CODEMAN_MUX".into(), "1".into());
        env.insert("CODEMAN_SOCKET".into(), self.paths.socket().into());
        env.extend(self.paths.home.clone().map(|home| ("CODEMAN_HOME".into(), home.into())));
        Ok(())
    }

    /// A folder that holds only a link to this program, so that its neighbours stay off the pane's PATH.
    fn link_command(&self) -> Result<PathBuf, config::Error> {
        let folder = self.paths.commands();
        let (link, fresh) = (folder.join("codeman"), folder.join(".codeman"));
        // In a tab, this program was started by the link itself.
        let is_elsewhere =
            |program: &&PathBuf| program.canonicalize().is_ok_and(|file| link.canonicalize().ok() != Some(file));
        let Some(program) = PROGRAM.as_ref().filter(is_elsewhere) else { return Ok(folder) };
        let _ = std::fs::remove_file(&fresh);
        let linked = std::fs::create_dir_all(&folder)
            .and_then(|()| symlink(program, &fresh))
            .and_then(|()| std::fs::rename(&fresh, &link));
        linked.map(|()| folder).map_err(|source| config::Error::Write { path: link, source })
    }
}
