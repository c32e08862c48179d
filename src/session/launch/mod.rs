//! Starts sessions in tmux. A request goes through the [`clamp`], is [`prepare`]d into a [`plan`], and starts here.

pub(super) mod checks;
pub(super) mod clamp;
mod endpoint;
pub(super) mod environment;
mod errands;
pub(super) mod kept_store;
pub(super) mod plan;
pub(super) mod prepare;
pub(super) mod request;
pub(super) mod site;
mod skills;
mod worker;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::names::{check_name_is_free, free_name, next_name};
use super::{Error, Instance, Prepared, Record, Request, Saved, Session, Signal, Tab};
use crate::agent::{Environment, Installed};
use crate::config::Status;
use crate::host::TabMark;
use crate::tmux::{NewSession, Script};

#[derive(Debug, Clone)]
pub struct Launched {
    pub id: String,
    pub name: String,
    pub record: Record,
    /// The folder that was asked for, where it works in a worktree of that.
    pub worktree_of: Option<PathBuf>,
}

impl Instance {
    /// `installed` saves looking for the program again.
    pub fn launch(&self, mut request: Request, installed: Option<Installed>) -> Result<Launched, Error> {
        if self.is_config_partial {
            return self.reloaded()?.launch(request, installed);
        }
        self.server()?;
        if let Some(branch) = request.worktree.take() {
            // Before a worktree is made for nothing.
            if let Some(name) = &request.name {
                let own_id = request.tab.as_ref().map_or("", |tab| &tab.id);
                check_name_is_free(&self.sessions()?, name.trim(), own_id)?;
            }
            return self.launch_in_worktree(&branch, request, installed);
        }
        let Prepared { name, tab, record, prompt_args, mut env, handover, .. } = self.prepare(request, installed)?;
        // On another host there is no `codeman` to start workers with.
        if record.location.is_here() {
            env.insert(worker::HANDOVER.into(), serde_json::json!(handover).to_string().into());
        }
        self.await_database(&record);
        self.start(name, tab, record, &prompt_args, env)
    }

    /// Two CLIs that open one database at the same moment can lock each other out, most of all after a crash.
    /// Once one of them has it open, any number can follow.
    fn await_database(&self, record: &Record) {
        const OPENING: Duration = Duration::from_secs(15);
        if self.store_of(record).is_some_and(|store| store.is_database()) {
            let mut others = self.sessions_at(&record.location).unwrap_or_default();
            others.retain(|other| other.record.store == record.store && other.info.exit.is_none());
            if let Some(first) = others.first().filter(|_| others.iter().all(|other| other.record.age() < OPENING)) {
                let started = [Status::Idle, Status::Working].map(Signal::Is);
                // However that ends, this one gets its try.
                let _ = self.watch(first.id(), OPENING).and_then(|mut first| first.await_status(&started));
            }
        }
    }

    fn start(
        &self,
        name: Option<String>,
        tab: Option<Tab>,
        mut record: Record,
        extra_args: &[String],
        mut env: Environment,
    ) -> Result<Launched, Error> {
        let (server, is_here) = (self.server_at(&record.location)?, record.location.is_here());
        let _lock = server.lock()?;
        if let Some(tab) = &tab
            && self.session_at(&record.location, &tab.id)?.is_some()
        {
            return Err(Error::AlreadyOpen(tab.name.clone()));
        }
        let records_lock = self.lock_records(&record.location)?;
        // Held from the listing to the start, so that launches at the same moment get names and places of their own.
        let names_lock = self.paths.host_lock("names")?;
        let (sessions, is_new) = (self.sessions()?, tab.is_none());
        let Tab { id, name: usual_name, order, parent, is_held } =
            tab.unwrap_or_else(|| self.new_tab(&sessions, &record.folder));
        let name = match name {
            Some(chosen) if !record.is_errand => {
                check_name_is_free(&sessions, chosen.trim(), &id)?;
                chosen.trim().to_owned()
            }
            Some(of_errand) => free_name(&sessions, of_errand.trim(), &id),
            // While a tab was lost or closed, another may have taken its name.
            None => free_name(&sessions, &usual_name, &id),
        };
        self.connect(&mut env, &id, is_here)?;
        record.version = Record::VERSION;
        (record.parent, record.is_held) = (parent, is_held);
        record.created = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let json = serde_json::to_string(&record)
            .map_err(|error| Error::Folder { path: record.folder.clone(), source: error.into() })?;
        let argv = [&record.argv, extra_args].concat();
        let new = NewSession {
            id: &id,
            folder: &record.folder,
            argv: &argv,
            env: &env,
            mark: &TabMark::new(&id, record.created),
            history_lines: self.config.history_lines(),
        };
        let mut script = Script::new().configure().new_session(&new).set_name(&id, &name).set_order(&id, order);
        if self.registry.get(&record.mode).is_ok_and(|agent| agent.reports && is_here) {
            script = script.pipe(&id, &self.relay_command(&id));
        }
        if record.is_restorable() {
            self.save_new(&Saved::new(&id, &name, order, &record), &records_lock)?;
        }
        drop(records_lock);
        // A tab on another host is listed as soon as it has a record, and that host may be slow.
        if !is_here {
            drop(names_lock);
        }
        let started = server.start_and_run(&script.set_record(&id, &json).announce(&id));
        if is_new && started.as_ref().is_err_and(|error| !matches!(error, crate::tmux::Error::Host(_))) {
            self.unsave(&id, &record.location);
        }
        started?;
        if !is_here {
            self.nudge();
        }
        Ok(Launched { id, name, record, worktree_of: None })
    }

    fn new_tab(&self, sessions: &[Session], folder: &Path) -> Tab {
        // Past the tabs that are lost too, which keep their places for when they are restored.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        Tab {
            // A first letter keeps tmux from reading the id as a number.
            id: format!("{:08x}", fastrand::u32(0xa000_0000..)),
            name: next_name(sessions, folder),
            order: sessions.last().map_or(now, |last| now.max(last.info.order.saturating_add(1))),
            parent: self.caller(),
            is_held: self.is_caller_held(),
        }
    }
}
