//! Turns a tab that is gone, or a past conversation, into a request to launch.

use super::Saved;
use super::origin::Origin;
use crate::agent::conversations::Store;
use crate::config::policy;
use crate::host::Location;
use crate::session::launch::kept_store::store_variables;
use crate::session::launch::site::resolve_folder_on;
use crate::session::{Error, Instance, Past, Request, Resume, Session, Tab};
use crate::tmux::Script;

#[derive(Debug)]
pub struct Reopening {
    pub request: Request,
    /// Why it cannot be as it was. The user has to choose what takes the place of that.
    pub obstacle: Option<Error>,
    /// What will be missing from it, though it can start.
    pub losses: Vec<String>,
}

impl Instance {
    pub fn reopening_of_tab(&self, saved: &Saved) -> Reopening {
        let record = &saved.launch;
        // A case of this machine was only a name for the folder.
        let case = record.case.clone().filter(|_| !record.location.is_here());
        let site = self.site(case.as_deref(), &record.folder).and_then(|site| {
            match (site.host.location(), &record.location) {
                // A container that is made anew has the home folder of the last one.
                (Location::Container { .. }, Location::Container { .. }) => Ok(()),
                (now, then) => (now == then).then_some(()).ok_or(Error::CaseChanged(case.clone().unwrap_or_default())),
            }
        });
        let conversation = saved.conversation.as_deref();
        let (resume, log) = match resumable(self.store_of(record), conversation) {
            Ok(resume) => (resume, Ok(())),
            Err(error) => (conversation, Err(error)),
        };
        let (env, mut unset): (Vec<_>, Vec<_>) = record
            .variables
            .iter()
            .map(|name| (name, std::env::var(name).ok()))
            .partition(|(_, value)| value.is_some());
        // The launch sets these again, from where its conversation is.
        let kept = self.registry.get(&record.mode).map(store_variables).unwrap_or_default();
        unset.retain(|(name, _)| kept.iter().all(|(variable, _)| variable != name));
        let mut request = Request {
            mode: record.mode.clone(),
            case,
            folder: record.folder.clone(),
            model: record.model.clone(),
            last_limits: record.limits,
            allow_all: record.allow_all,
            skills: record.skills.as_ref().map(|given| given.set.clone()),
            resume: resume.map(|id| Resume::Id(id.into())),
            env: env.into_iter().filter_map(|(name, value)| Some((name.clone(), value?.into()))).collect(),
            tab: Some(Tab {
                id: saved.id.clone(),
                name: saved.name.clone(),
                order: saved.order,
                parent: record.parent.clone(),
                is_held: record.is_held,
            }),
            ..Request::default()
        };
        let provider = self.follow(&mut request, &Origin::of(record));
        let has_no_key =
            request.endpoint.as_ref().and_then(|name| self.config.endpoint(name).ok()).is_some_and(|(_, endpoint)| {
                record.key_was_typed && endpoint.api_key_env.is_none() && endpoint.api_key_command.is_none()
            });
        request.own_sign_in = request.endpoint.is_none() && provider.is_ok();
        let obstacle = provider.and(site).and(log).err().or(has_no_key.then_some(Error::KeyWasTyped));
        let losses = unset.into_iter().map(|(name, _)| format!("{name} is not set again: its value was never stored"));
        Reopening { request, obstacle, losses: losses.collect() }
    }

    pub fn reopening_of_past(&self, past: &Past, fork: bool) -> Reopening {
        let resume = if fork { Resume::Fork } else { Resume::Id }(past.id.clone());
        let mut request = Request {
            mode: past.mode.clone(),
            case: past.case.clone(),
            folder: past.folder.clone(),
            resume: Some(resume),
            ..Request::default()
        };
        let takes_endpoints = self.registry.get(&past.mode).is_ok_and(|agent| agent.endpoint.is_some());
        let provider = match self.origin(&past.mode, &past.id) {
            Some(origin) => self.follow(&mut request, &origin),
            None if past.is_on_own_sign_in || !takes_endpoints => Ok(()),
            None => {
                let mut saved = self.config.endpoints.iter();
                let likely = saved.find(|(_, endpoint)| past.model.is_some() && endpoint.get_ref().model == past.model);
                request.endpoint = likely.map(|(name, _)| name.to_string());
                let model = past.model.as_deref().unwrap_or("a model");
                Err(Error::ProviderInDoubt(format!(
                    "it was held outside codeman with {model}, and its log does not say where"
                )))
            }
        };
        request.own_sign_in = request.endpoint.is_none() && provider.is_ok();
        Reopening {
            obstacle: provider.and(self.site(past.case.as_deref(), &past.folder)).err(),
            request,
            losses: Vec::new(),
        }
    }

    /// Starts an agent that has exited again, in the conversation and with the environment that it had.
    pub fn restart(&self, session: &Session) -> Result<(), Error> {
        let record = &session.record;
        resolve_folder_on(&self.host(&record.location), &record.folder)?;
        // A restart runs the command that was planned at the time.
        if !record.is_clamped && !record.is_errand && policy::denial().is_some() {
            return Err(Error::GrantLost(session.info.name.clone()));
        }
        self.check_skills(record)?;
        let conversation = resumable(self.store_of(record), session.conversation_id())?;
        self.server_at(&record.location)?.run(&Script::new().restart(session.id(), &record.argv_for(conversation)))?;
        Ok(())
    }
}

/// The conversation, unless nothing was ever asked in it. Without a store to look in, it is taken on trust.
/// A log that cannot be read is an error: a new conversation would take the place of this one in the tab's record.
fn resumable(store: Option<Store>, conversation: Option<&str>) -> Result<Option<&str>, Error> {
    let (Some(mut store), Some(id)) = (store, conversation) else { return Ok(conversation) };
    store.host = store.host.noting_failures();
    if store.find(id).is_some_and(|log| log.has_prompt_from(0)) {
        return Ok(conversation);
    }
    store.host.take_failure()?;
    Ok(None)
}
