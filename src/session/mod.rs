//! Launches, watches, drives and ends sessions. A session is one agent in one tmux session, and one tab in the UI.

mod branch;
mod drive;
mod error;
mod export;
mod hosts;
mod launch;
mod list;
mod names;
mod partial_config;
mod past;
mod record;
mod saved;
mod status;
mod worktrees;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

pub use branch::branch_of;
pub use drive::send::MAX_TEXT;
pub use drive::watch::{Signal, Watched};
pub use error::Error;
pub use export::{Report, Subject};
pub use launch::Launched;
pub use launch::checks::check_name;
pub use launch::clamp::{Limit, clamp};
pub use launch::plan::{Facts, Plan, plan};
pub use launch::prepare::Prepared;
pub use launch::request::{Request, Resume, Tab};
pub use launch::site::{Site, resolve_folder};
pub use list::{Session, family_order, find};
pub use names::{check_name_is_free, next_name};
pub use past::{Found, Index, Passage, Past, Query, words};
pub use record::Record;
pub use saved::{Absent, HostTabs, Reopening, Saved};
pub use status::conversation::{Finder, Sighting};
pub use status::reading::{Dialog, Reading};
#[cfg(fuzzing)]
pub use status::relay::fuzz_relay;
pub use status::relay::relay;
pub use status::schedule::{Glance, ROUND, Schedule, Step};
pub use worktrees::{TrashItem, TrashListing, format_size, sessions_in};

use crate::agent::Registry;
use crate::config::{self, Config, Paths};
use crate::host::{Host, Location, TabMark};
use crate::tmux::{self, Server};

/// One instance of codeman: its files and the agents that it knows.
#[derive(Debug, Clone)]
pub struct Instance {
    pub paths: Paths,
    pub config: Config,
    pub registry: Registry,
    hosts: Arc<Mutex<HashMap<Location, Host>>>,
    /// See [`Self::load_despite_mistakes`].
    is_config_partial: bool,
}

impl Instance {
    pub fn load(paths: Paths) -> Result<Self, config::Error> {
        let config = Config::load(&paths.config)?;
        Self::with_config(paths, config)
    }

    fn with_config(paths: Paths, config: Config) -> Result<Self, config::Error> {
        LazyLock::force(&launch::environment::PROGRAM);
        TabMark::leave_own_tab();
        crate::agent::secrets::start(&paths, &config);
        let registry = Registry::load(&config)?;
        Ok(Self { registry, config, paths, hosts: Arc::default(), is_config_partial: false })
    }

    /// With the config as it is now, and the connections that this one has.
    pub fn reloaded(&self) -> Result<Self, config::Error> {
        Ok(Self { hosts: self.hosts.clone(), ..Self::load(self.paths.clone())? })
    }

    pub fn server_at(&self, location: &Location) -> Result<Server, tmux::Error> {
        if location.is_here() { self.server() } else { Ok(Server::on(self.host(location), &self.paths)) }
    }

    pub fn server(&self) -> Result<Server, tmux::Error> {
        Server::find(&self.paths)
    }

    fn refuse_caller(&self, session: &Session) -> Result<(), Error> {
        if self.caller().as_deref() == Some(session.id()) {
            Err(Error::IsCaller(session.info.name.clone()))
        } else {
            Ok(())
        }
    }

    /// The session of this instance that we are running in, if any.
    pub fn caller(&self) -> Option<String> {
        let is_ours = std::env::var_os("CODEMAN_SOCKET").is_some_and(|socket| socket == self.paths.socket());
        std::env::var("CODEMAN_SESSION_ID").ok().filter(|_| is_ours)
    }

    fn calling_session(&self) -> Option<Session> {
        self.session_at(&Location::Here, &self.caller()?).ok()?
    }
}

/// The name of the lock that whoever sends to a session holds.
fn sender_lock(session: &Session) -> String {
    format!("send-{}", session.id())
}
