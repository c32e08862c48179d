//! Looks up what a request needs, and plans it. Nothing is started.

use std::path::Path;

use super::clamp::{Clamped, Limit, check_resumed, clamp};
use super::worker::Handover;
use crate::agent::conversations::Store;
use crate::agent::endpoint::Target;
use crate::agent::{self, Environment, Installed};
use crate::host::Host;
use crate::session::{Error, Facts, Instance, Record, Request, Resume, Site, Tab, plan};

/// A launch that has been checked and planned, and has yet to start.
pub struct Prepared {
    pub(super) name: Option<String>,
    pub(super) tab: Option<Tab>,
    pub record: Record,
    pub(super) prompt_args: Vec<String>,
    pub env: Environment,
    pub(super) handover: Handover,
    pub store: Option<Store>,
    pub installed: Installed,
    /// Why it may have no bypass, if it may not.
    pub limit: Option<Limit>,
}

impl Instance {
    /// All of a launch but tmux. A headless run takes it from here.
    pub fn prepare(&self, request: Request, installed: Option<Installed>) -> Result<Prepared, Error> {
        let configured = self.registry.get(&request.mode)?;
        let Site { case, host, folder } = self.site(request.case.as_deref(), &request.folder)?;
        let (is_here, key_was_typed) = (host.is_here(), request.key.is_some());
        let limit = self.limit().or(request.tab.as_ref().filter(|tab| tab.is_held).map(|_| Limit::Parent));
        let mut request = Request { mode: configured.mode.clone(), ..request };
        let (mut configured, mut inherited) = (configured.clone(), self.environment_on(&host)?);
        let kept_store = self.keep_store(&mut configured, &mut request, &mut inherited, &host);
        let mut launch = clamp(limit.as_ref(), &configured, request, inherited)?;
        let reader = host.noting_failures();
        let store = store_of(&launch, &reader, &folder);
        if let Some(kept) = kept_store {
            kept.check(&launch, store.as_ref())?;
        }
        let chosen = self.choose_conversation(&mut launch, store.as_ref(), &folder);
        // Over a link that dropped, an older conversation would pass for the latest.
        reader.take_link_failure()?;
        chosen?;

        let saved = launch.request.endpoint.as_deref().map(|name| self.config.endpoint(name)).transpose()?;
        // A mistake in the request is reported before any server is asked, and before the slow search for the program.
        let assumed =
            saved.map(|(_, saved)| Target::assumed(saved, launch.request.model.as_deref().unwrap_or("MODEL")));
        plan(&launch, Facts::assumed(assumed.as_ref(), is_here))?;
        let mut target = None;
        if let (Some((name, saved)), Some(wiring)) = (saved, &launch.agent.endpoint) {
            let resolved = self.resolve_endpoint(&launch, wiring, (name.as_str(), saved), &host, &folder)?;
            let notices = launch.notice.take().into_iter().chain(resolved.window_notice(&launch.agent.label, wiring));
            launch.notice = notices.reduce(|first, second| format!("{first} {second}"));
            target = Some(resolved);
        }
        let (endpoint_name, endpoint) = saved.unzip();
        let installed = installed
            .filter(|known| is_here && known.path.exists())
            .map_or_else(|| agent::locate_again(&launch.agent, &host, &launch.inherited, &self.paths), Ok)?;
        launch.inherited.insert("PATH".into(), installed.search_path.clone());

        let skills = self.give_skills(&launch.agent, &launch.request)?;
        let skills_folder = skills.as_ref().map(|given| given.folder(&self.paths)).unwrap_or_default();
        let facts = Facts {
            program: Some(&installed.path.to_string_lossy()),
            endpoint: target.as_ref(),
            fresh_id: &uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid().to_string(),
            skills_folder: &skills_folder.to_string_lossy(),
            is_here,
        };
        let first = plan(&launch, facts)?;
        let is_fork = matches!(launch.request.resume, Some(Resume::Fork(_)));
        (launch.request.resume, launch.request.prompt) = (Some(Resume::Id(Record::ANY_CONVERSATION.into())), None);
        let resume_argv = plan(&launch, facts).map(|again| again.argv).unwrap_or_default();

        let Clamped { agent, request, notice, .. } = launch;
        let unconfigured = first.env.keys().filter(|name| endpoint.is_none() && !agent.env.set.contains_key(*name));
        let record = Record {
            provider_variables: self.provider_variables(&agent.mode, unconfigured),
            mode: agent.mode,
            case,
            location: host.location().clone(),
            folder,
            endpoint: endpoint_name.map(ToString::to_string),
            endpoint_url: endpoint.map(|endpoint| endpoint.base_url.api()),
            limits: target.map(|target| target.limits).unwrap_or_default(),
            variables: request.env.into_iter().map(|(name, _)| name).collect(),
            allow_all: request.allow_all,
            is_clamped: limit.is_some(),
            notice,
            resume_argv,
            key_was_typed,
            model: first.model,
            store: store.as_ref().map(|store| store.root.clone()),
            conversation: first.conversation,
            unattended: first.unattended,
            skills,
            argv: first.argv,
            is_fork,
            ..Record::default()
        };
        let (name, tab, prompt_args, env) = (request.name, request.tab, first.prompt_args, first.env);
        Ok(Prepared { name, tab, record, prompt_args, env, handover: first.handover, store, installed, limit })
    }

    /// Settles which conversation is resumed, if any, and with which provider.
    fn choose_conversation(&self, launch: &mut Clamped, store: Option<&Store>, folder: &Path) -> Result<(), Error> {
        let Clamped { agent, request, limit, dropped, .. } = launch;
        // Where we can read the CLI's store, the exact conversation; otherwise the CLI's own idea of the latest.
        if let (Some(Resume::Latest), Some(store)) = (&request.resume, store) {
            let none = || Error::NothingToContinue { label: agent.label.clone(), folder: folder.into() };
            request.resume = Some(Resume::Id(store.latest_in(folder).ok_or_else(none)?));
        }
        if let Some(Resume::Id(id) | Resume::Fork(id)) = request.resume.clone() {
            limit.iter().try_for_each(|limit| check_resumed(limit, agent, store, &id))?;
            self.follow_conversation(request, &id)?;
        }
        // Without the variables that chose its provider, a conversation would go to the CLI's own.
        if let Some(limit) = limit.as_ref().filter(|_| request.resume.is_some() && request.endpoint.is_none())
            && let Some(name) = self.provider_variables(&agent.mode, dropped.iter()).first()
        {
            return Err(limit.refuse(format!("{name}, which chooses the provider, is a privileged variable")));
        }
        Ok(())
    }
}

fn store_of(Clamped { agent, request, inherited, .. }: &Clamped, host: &Host, folder: &Path) -> Option<Store> {
    let mut env = agent::with_settings(agent, host, inherited);
    env.extend(request.variables());
    let mut store = Store::of(agent, host, &env)?;
    store.root = folder.join(store.root);
    Some(store.read_by(|| agent::program_of(agent, host, &env)))
}
