//! The machine on which an agent runs: this one, an SSH host or a container. All three are used through the same calls.

mod command;
mod container;
mod files;
mod processes;
mod shell;
mod shutdown;
mod ssh;
mod tab_mark;
mod tree;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

pub use command::quote;
pub use container::{AGENT_IMAGE, Container};
pub use files::Stat;
pub use ssh::{Ask, is_secret_question};
pub use tab_mark::TabMark;
pub use tree::{Tree, Usage};

use crate::config::{self, Engine, Paths};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not installed")]
    Missing(&'static str),
    /// With `needs_user`, trying again would not help, and might get the account locked.
    #[error("cannot reach {host}: {cause}")]
    Unreachable { host: String, cause: String, needs_user: bool },
    #[error("the container {0} is not running")]
    Stopped(String),
    #[error("cannot start the container for {case}: {cause}")]
    Container { case: String, cause: String },
    #[error("cannot list this machine's processes")]
    Processes(#[from] sysinfo::Error),
    #[error("cannot list the processes of {0}")]
    NoProcessList(String),
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: String },
    #[error(transparent)]
    State(#[from] config::Error),
}

/// Which host, in a form that can be stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    #[default]
    Here,
    Ssh(String),
    Container {
        engine: Engine,
        name: String,
    },
}

impl Location {
    pub fn is_here(&self) -> bool {
        *self == Self::Here
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Here => "this machine",
            Self::Ssh(name) | Self::Container { name, .. } => name,
        }
    }

    /// The name of a file or a lock that there is one of for each host.
    pub fn own(&self, what: &str) -> String {
        if self.is_here() { what.into() } else { format!("{what}-{}", short_hash(self.name())) }
    }
}

fn short_hash(text: &str) -> String {
    crate::digest::sha256(text.as_bytes())[..10].into()
}

#[derive(Debug, Clone, Default)]
pub struct Host {
    remote: Option<Arc<Remote>>,
    /// Files that were fetched ahead. See [`Self::with_tails`].
    tails: Option<Arc<files::Tails>>,
    /// Where a read that fails is noted. See [`Self::noting_failures`].
    failure: Option<Arc<Mutex<Option<Error>>>>,
}

#[derive(Debug)]
struct Remote {
    location: Location,
    paths: Paths,
    /// Two, so that a long read does not hold up everything else. sshd allows ten channels on one connection.
    shells: [Mutex<Option<shell::Shell>>; 2],
    facts: OnceLock<shell::Facts>,
}

impl Host {
    pub const HERE: Self = Self { remote: None, tails: None, failure: None };

    /// It connects when it is first used.
    pub fn new(location: &Location, paths: &Paths) -> Self {
        let remote = || Remote {
            location: location.clone(),
            paths: paths.clone(),
            shells: Default::default(),
            facts: OnceLock::new(),
        };
        Self { remote: (!location.is_here()).then(|| remote().into()), tails: None, failure: None }
    }

    pub fn location(&self) -> &Location {
        self.remote.as_ref().map_or(&Location::Here, |remote| &remote.location)
    }

    pub fn is_here(&self) -> bool {
        self.remote.is_none()
    }

    /// A container's project and home are folders of this machine, at the same paths.
    pub fn shares_files(&self) -> bool {
        !matches!(self.location(), Location::Ssh(_))
    }

    /// Whether there seems to be a way there already. It does not ask the host.
    pub fn is_connected(&self) -> bool {
        match self.remote.as_deref() {
            Some(Remote { location: Location::Ssh(destination), paths, .. }) => {
                paths.host_state().join(ssh::socket(destination)).exists()
            }
            _ => true,
        }
    }

    /// Makes sure that there is a way there. Only with `ask` can a password or a new host key be dealt with.
    pub fn connect(&self, ask: Option<Ask>) -> Result<(), Error> {
        match self.remote.as_deref() {
            Some(Remote { location: Location::Ssh(destination), paths, .. }) => ssh::connect(destination, paths, ask),
            _ => Ok(()),
        }
    }
}
