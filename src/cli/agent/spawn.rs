//! `codeman agent spawn`

use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use serde_json::json;

use crate::agent::Registry;
use crate::case::worktree::Branch;
use crate::cli::{case, output};
use crate::config::Status;
use crate::failure::Failure;
use crate::session::{Instance, Request, Resume, Signal};

#[derive(clap::Args)]
pub struct Spawn {
    /// A case, CASE:FOLDER, or a folder here [default: this one, or that of the conversation to resume]
    #[arg(value_name = "CASE|DIR")]
    folder: Option<PathBuf>,
    /// The agent CLI: copilot, claude, codex, opencode, gemini, antigravity, pi, grok, deepseek, omp, shell, or one from
    /// the config [default: copilot, or that of the conversation to resume]
    #[arg(short, long)]
    mode: Option<String>,
    /// The tab's name [default: one like w1-myapp]
    #[arg(short, long)]
    name: Option<String>,
    /// A saved endpoint to run on
    #[arg(long)]
    endpoint: Option<String>,
    /// Resume on the CLI's own sign-in, and not on the endpoint that the conversation was held on
    #[arg(long, conflicts_with = "endpoint")]
    own_sign_in: bool,
    /// The model [default: the endpoint's, or the CLI's own choice]
    #[arg(long)]
    model: Option<String>,
    /// Switch the agent's approvals off
    #[arg(long)]
    allow_all: bool,
    /// Resume this conversation
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// Start from a copy of this conversation
    #[arg(long, value_name = "ID", conflicts_with_all = ["resume", "latest"])]
    fork: Option<String>,
    /// Resume the latest conversation held in the folder
    #[arg(long = "continue", conflicts_with = "resume")]
    latest: bool,
    /// Set a variable for this session. KEY alone passes on its value here, and keeps it off the command line
    #[arg(long, value_name = "KEY[=VALUE]")]
    env: Vec<String>,
    /// Work in a git worktree on this branch, which is made if need be
    #[arg(long, value_name = "BRANCH")]
    worktree: Option<String>,
    /// Add this set of skills to the agent's instructions, or do not start it
    #[arg(long, value_name = "SET")]
    skills: Option<String>,
    /// Take the set's last verified snapshot, and do not ask its source
    #[arg(long, requires = "skills")]
    cached_skills: bool,
    /// Do not wait for the agent to be ready
    #[arg(long)]
    no_ready: bool,
    /// How long to wait: 90s, 5m, or milliseconds
    #[arg(short, long, default_value = "60s", value_parser = super::parse_timeout, value_name = "T")]
    timeout: Duration,
}

impl Spawn {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let given = self.resume.as_ref().or(self.fork.as_ref());
        let mode =
            self.mode.as_deref().map(|mode| instance.registry.get(mode)).transpose()?.map(|agent| agent.mode.clone());
        // What we do not find may be a name or an id that the CLI itself knows.
        let past = given.and_then(|id| instance.locate_conversation(id, mode.as_deref()));
        if let (Some(past), None) = (&past, &self.worktree) {
            instance.check_worktree_of(&past.mode, past.case.as_deref(), &past.folder)?;
        }
        let id = |given: String| past.as_ref().map_or(given, |past| past.id.clone());
        let (case, folder) = match (self.folder, &past) {
            (Some(given), _) => case::place(instance, given)?,
            (None, Some(past)) => {
                past.case.iter().try_for_each(|name| case::reach(instance, name).map(drop))?;
                (past.case.clone(), past.folder.clone())
            }
            (None, None) => (None, ".".into()),
        };
        let request = Request {
            mode: mode.or(past.as_ref().map(|past| past.mode.clone())).unwrap_or(Registry::DEFAULT_MODE.into()),
            case,
            folder,
            own_sign_in: self.own_sign_in,
            name: self.name,
            endpoint: self.endpoint,
            model: self.model,
            allow_all: self.allow_all,
            resume: (self.resume.map(id).map(Resume::Id))
                .or(self.fork.map(id).map(Resume::Fork))
                .or(self.latest.then_some(Resume::Latest)),
            env: self.env.iter().map(|given| variable(given)).collect::<Result<_, _>>()?,
            worktree: self.worktree.map(Branch::Named),
            skills: self.skills,
            cached_skills: self.cached_skills,
            ..Request::default()
        };
        let launched = instance.launch(request, None)?;
        launched.record.notice.iter().for_each(|notice| output::note(notice));
        if json {
            output::json(&json!({ "id": launched.id, "name": launched.name, "notice": launched.record.notice }))
        } else {
            output::line(&launched.id)
        }?;
        if self.no_ready {
            return Ok(());
        }
        let ready = instance
            .watch(&launched.id, self.timeout)
            .and_then(|mut watched| watched.await_status(&[Signal::Is(Status::Idle)]));
        ready
            .map_err(Failure::from)
            .map_err(|failure| Failure { message: format!("not ready: {}", failure.message), ..failure })
    }
}

fn variable(given: &str) -> Result<(String, SecretString), Failure> {
    if let Some((name, value)) = given.split_once('=') {
        return Ok((name.into(), value.into()));
    }
    let value = std::env::var(given).map_err(|_| {
        Failure::new(format!("--env {given}: no such variable here"), "Export it first, or give KEY=VALUE.")
    })?;
    Ok((given.into(), value.into()))
}
