//! How a session was launched. tmux keeps it with the session. It holds no secret values.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Record {
    pub version: u32,
    pub mode: String,
    pub case: Option<String>,
    pub location: crate::host::Location,
    pub folder: PathBuf,
    pub endpoint: Option<String>,
    pub endpoint_url: Option<String>,
    /// What the CLI was told of that endpoint's window.
    pub limits: crate::agent::endpoint::Limits,
    /// Without an endpoint, the names of the variables that chose its provider.
    pub provider_variables: Vec<String>,
    /// The names of the variables that were set for it alone.
    pub variables: Vec<String>,
    /// The endpoint's key was typed for this one launch.
    pub key_was_typed: bool,
    pub model: Option<String>,
    /// Where its CLI keeps conversations.
    pub store: Option<PathBuf>,
    /// The id of the conversation that it was launched with, where we chose it.
    pub conversation: Option<String>,
    /// It was launched to make a copy of a conversation, and go on in that.
    pub is_fork: bool,
    /// It was asked to switch its approvals off.
    pub allow_all: bool,
    /// The agent's own approvals are off, for that reason or another.
    pub unattended: bool,
    /// It was planned under the clamp, and what that took out.
    pub is_clamped: bool,
    pub notice: Option<String>,
    /// It descends from an agent without a bypass, and so has none to give, even if it is a shell.
    pub is_held: bool,
    pub skills: Option<crate::skills::Given>,
    /// Seconds since 1970.
    pub created: u64,
    /// The session that spawned this one.
    pub parent: Option<String>,
    /// The command line without the first prompt, which a restart must not send again.
    pub argv: Vec<String>,
    /// The same to resume the conversation [`Self::ANY_CONVERSATION`]. Empty if its CLI cannot.
    pub resume_argv: Vec<String>,
    /// It runs one job, such as an install, and is not brought back.
    pub is_errand: bool,
}

impl Record {
    pub const VERSION: u32 = 1;

    pub(super) const ANY_CONVERSATION: &str = "the-conversation-to-resume";

    pub(super) fn argv_for(&self, conversation: Option<&str>) -> Vec<String> {
        match conversation.filter(|id| !self.resume_argv.is_empty() && id.starts_with(char::is_alphanumeric)) {
            Some(id) => self.resume_argv.iter().map(|word| word.replace(Self::ANY_CONVERSATION, id)).collect(),
            None => self.argv.clone(),
        }
    }

    /// One that we could not read has no mode.
    pub(super) fn is_restorable(&self) -> bool {
        !self.is_errand && !self.mode.is_empty() && self.version <= Self::VERSION
    }

    /// Its folder, with its case in front where that is on another host.
    pub fn place(&self) -> String {
        crate::config::place(self.case.as_deref().filter(|_| !self.location.is_here()), &self.folder)
    }

    pub fn forget_provider(&mut self) {
        (self.endpoint, self.endpoint_url, self.model, self.key_was_typed) = (None, None, None, false);
        self.provider_variables.clear();
    }

    pub fn age(&self) -> Duration {
        self.launched().elapsed().unwrap_or_default()
    }

    pub fn launched(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(self.created)).unwrap_or(SystemTime::UNIX_EPOCH)
    }
}
