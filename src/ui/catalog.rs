//! What the Run menu has to offer: which CLIs are installed, and what was chosen last time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agent::{self, Installed};
use crate::case::worktree::Branch;
use crate::config::{self, Agent, Paths};
use crate::session::{Launched, Limit, Past, Request};

const RECENT_FOLDERS: usize = 12;

pub struct Catalog {
    /// By mode. One that is absent is still being looked for.
    pub installed: HashMap<String, Result<Installed, agent::Error>>,
    pub choices: Choices,
    /// As of the menu's last opening. It is only for show: a launch looks for itself.
    pub limit: Option<Limit>,
    /// Where the UI was started.
    start: PathBuf,
    /// A first prompt that was typed and not yet sent.
    pub draft: String,
    /// The latest conversations, for the side pane.
    pub recent: Vec<Past>,
}

/// The last launch. Whether it ran unattended is left out on purpose.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Choices {
    version: u32,
    pub mode: Option<String>,
    /// One on another host, or a container.
    pub case: Option<String>,
    pub endpoint: Option<String>,
    pub model: Option<String>,
    /// By mode: what each agent was last launched on.
    providers: BTreeMap<String, Provider>,
    pub skills: Option<String>,
    /// It had a worktree. The next launch gets one of its own.
    pub worktree: bool,
    /// The latest first.
    pub folders: Vec<PathBuf>,
    started_in: PathBuf,
    /// The modes that were installed, so that the next UI can offer them without looking.
    installed: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Provider {
    /// None for the agent's own sign-in.
    pub endpoint: Option<String>,
    /// One that was typed or picked, and not the endpoint's usual one.
    pub model: Option<String>,
}

impl Choices {
    /// None for an agent that has not been launched from the menu.
    pub fn provider(&self, mode: &str) -> Option<Provider> {
        if self.mode.as_deref() == Some(mode) {
            return Some(Provider { endpoint: self.endpoint.clone(), model: self.model.clone() });
        }
        self.providers.get(mode).cloned()
    }

    fn path(paths: &Paths) -> PathBuf {
        paths.state.join("choices.json")
    }

    pub fn save(&self, paths: &Paths) -> Result<(), config::Error> {
        // This fails only for a folder whose name is not UTF-8, which is then not remembered.
        serde_json::to_vec_pretty(self).map_or(Ok(()), |json| Paths::replace(&Self::path(paths), &json))
    }
}

impl Catalog {
    pub fn load(paths: &Paths) -> Self {
        let choices = std::fs::read(Choices::path(paths)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let start = std::env::current_dir().ok().or_else(std::env::home_dir).unwrap_or_default();
        Self {
            installed: HashMap::new(),
            choices: choices.unwrap_or_default(),
            limit: None,
            start,
            draft: String::new(),
            recent: Vec::new(),
        }
    }

    pub fn is_missing(&self, mode: &str) -> bool {
        matches!(self.installed.get(mode), Some(Err(_)))
    }

    /// Whether it is installed, as far as is known.
    pub fn offers(&self, agent: &Agent) -> bool {
        let is_likely = || agent.install.is_empty() || self.choices.installed.contains(&agent.mode);
        self.installed.get(&agent.mode).map_or_else(is_likely, Result::is_ok)
    }

    /// The last folder, unless the user has since gone to another one to start codeman there.
    pub fn folder(&self) -> &Path {
        let is_new_place = self.start != self.choices.started_in && std::env::home_dir().as_ref() != Some(&self.start);
        self.choices.folders.first().filter(|_| !is_new_place).unwrap_or(&self.start)
    }

    /// The choice goes with its folder, because another may be no repository.
    pub fn wants_worktree(&self) -> bool {
        self.choices.worktree && self.choices.folders.first().is_some_and(|last| last == self.folder())
    }

    pub fn recent_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.choices.folders.iter().filter(|folder| **folder != self.start).chain([&self.start])
    }

    pub fn remember(&mut self, launched: &Launched, typed_model: Option<String>) {
        let record = &launched.record;
        let last = launched.worktree_of.as_ref().unwrap_or(&record.folder);
        let last = Some(last).filter(|_| record.location.is_here());
        let others = self.choices.folders.iter().filter(|folder| Some(*folder) != last);
        let known = self.installed.keys().chain(&self.choices.installed).filter(|mode| !self.is_missing(mode));
        let mut providers = self.choices.providers.clone();
        if let Some(earlier) = &self.choices.mode {
            providers.extend(self.choices.provider(earlier).map(|provider| (earlier.clone(), provider)));
        }
        self.choices = Choices {
            providers,
            installed: known.cloned().collect(),
            version: 1,
            mode: Some(record.mode.clone()),
            case: record.case.clone().filter(|_| !record.location.is_here()),
            endpoint: record.endpoint.clone(),
            model: typed_model,
            skills: record.skills.as_ref().map(|given| given.set.clone()),
            worktree: launched.worktree_of.is_some(),
            folders: last.into_iter().chain(others).take(RECENT_FOLDERS).cloned().collect(),
            started_in: self.start.clone(),
        };
        self.draft.clear();
    }

    pub fn last_request(&self) -> Option<Request> {
        let Choices { mode, case, endpoint, model, skills, .. } = self.choices.clone();
        let worktree = self.wants_worktree().then_some(Branch::Fresh);
        Some(Request {
            mode: mode?,
            folder: if case.is_some() { PathBuf::new() } else { self.folder().into() },
            case,
            worktree,
            endpoint,
            model,
            skills,
            ..Request::default()
        })
    }
}
