//! Launches, watches and ends sessions. A session is one agent in one tmux session, and one tab in the UI.

mod branch;
mod environment;
mod launch;
mod list;
mod plan;
mod record;
mod remove;
mod request;
mod watch;

use std::io;
use std::path::PathBuf;

pub use branch::branch_of;
pub use launch::{Launched, next_name, resolve_folder};
pub use list::{Session, find};
pub use plan::{Facts, Plan, check_name, plan};
pub use record::Record;
pub use request::{Request, Resume};
pub use watch::Readiness;

use crate::agent::{self, Registry, endpoint};
use crate::config::{self, Config, Paths};
use crate::tmux::{self, Server};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Tmux(#[from] tmux::Error),
    #[error(transparent)]
    Agent(#[from] agent::Error),
    #[error(transparent)]
    Endpoint(#[from] endpoint::Error),
    #[error("cannot list this machine's processes")]
    Processes(#[from] sysinfo::Error),
    #[error("cannot work in {path}")]
    Folder { path: PathBuf, source: io::Error },
    #[error("{what} {rule}")]
    BadValue { what: &'static str, rule: &'static str },
    #[error("{label} has no way to {what}")]
    Unsupported { label: String, what: &'static str },
    #[error("{name} cannot be set for a session of {label}")]
    VariableRefused { name: String, label: String, allowed: Vec<String> },
    #[error("{0} is set by the endpoint, and cannot be given as well")]
    VariableTaken(String),
    #[error("no model is chosen for the endpoint {endpoint}")]
    NoModel { endpoint: String, known: Vec<String> },
    #[error("{label} has no conversation in {folder} to continue")]
    NothingToContinue { label: String, folder: PathBuf },
    #[error("there is no session {0:?}")]
    Unknown(String),
    #[error("{query:?} could be any of {}", .ids.join(", "))]
    Ambiguous { query: String, ids: Vec<String> },
    #[error("{0} is the session that this command runs in")]
    IsCaller(String),
}

/// One instance of codeman: its files and the agents that it knows.
#[derive(Debug, Clone)]
pub struct Instance {
    pub paths: Paths,
    pub config: Config,
    pub registry: Registry,
}

impl Instance {
    pub fn load(paths: Paths) -> Result<Self, config::Error> {
        let config = Config::load(&paths.config)?;
        Ok(Self { registry: Registry::load(&config)?, config, paths })
    }

    pub fn server(&self) -> Result<Server, tmux::Error> {
        Server::find(&self.paths)
    }

    /// The session of this instance that we are running in, if any.
    pub fn caller(&self) -> Option<String> {
        let is_ours = std::env::var_os("CODEMAN_SOCKET").is_some_and(|socket| socket == self.paths.socket());
        std::env::var("CODEMAN_SESSION_ID").ok().filter(|_| is_ours)
    }
}
