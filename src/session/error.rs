//! What can go wrong with a session.

use std::io;
use std::path::PathBuf;

use super::Limit;
use crate::agent::{self, endpoint};
use crate::{config, host, tmux};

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
    #[error(transparent)]
    Skills(#[from] crate::skills::Error),
    #[error("{label} cannot take skills: {why}")]
    NoSkills { label: String, why: String },
    #[error(transparent)]
    Worktree(#[from] crate::case::worktree::Error),
    #[error("{what}, and {limit}")]
    Clamped { what: String, limit: Limit },
    #[error("{0} was started with a grant that you no longer have")]
    GrantLost(String),
    #[error("merged into {into}, but not cleaned up")]
    MergedOnly { into: String, source: Box<Error> },
    #[error(transparent)]
    Host(#[from] host::Error),
    #[error("{what} does not travel to another host or a container: {why}")]
    StaysHere { what: &'static str, why: &'static str },
    #[error("the case {0} is no longer where this tab was")]
    CaseChanged(String),
    #[error("cannot work in {path}")]
    Folder { path: PathBuf, source: io::Error },
    #[error("{what} {rule}")]
    BadValue { what: &'static str, rule: &'static str },
    #[error("{label} has no way to {what}")]
    Unsupported { label: String, what: &'static str },
    #[error("{0} has no stop signal")]
    NoStopSignal(String),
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
    #[error("there is no session or conversation {0:?}")]
    UnknownConversation(String),
    #[error("there is no lost or closed tab {0:?}")]
    UnknownTab(String),
    #[error("another tab is called {0}")]
    NameTaken(String),
    #[error("{name} was closed, but some of its processes did not end: {pids:?}")]
    Survivors { name: String, pids: Vec<u32> },
    #[error("{0} is open already")]
    AlreadyOpen(String),
    #[error("the conversation must not go to another provider unasked: {0}")]
    ProviderInDoubt(String),
    #[error("its endpoint's key was typed, and never stored")]
    KeyWasTyped,
    #[error("a tab's record was damaged, and has been set aside as {0}")]
    DamagedRecord(PathBuf),
    #[error("{0} is from a later version of codeman, and was left as it is")]
    NewerRecord(PathBuf),
    #[error("cannot use the index {path}")]
    Index { path: PathBuf, source: rusqlite::Error },
    #[error("{query:?} could be any of {}", .ids.join(", "))]
    Ambiguous { query: String, ids: Vec<String> },
    #[error("{0} is the session that this command runs in")]
    IsCaller(String),
    #[error("{0} has been closed")]
    Gone(String),
    #[error("{name} has {state}")]
    Dead { name: String, state: String },
    #[error("{name} is {state}{}", .question.as_ref().map(|question| format!(" ({question})")).unwrap_or_default())]
    Blocked { name: String, state: String, question: Option<String> },
    #[error("time ran out, and {name} is {state}")]
    TimedOut { name: String, state: String },
    #[error("nothing was sent: {name} is still {state}")]
    Busy { name: String, state: String },
    #[error("nothing was sent: {name} is {state}, and a key could answer that")]
    InDialog { name: String, state: String },
    #[error("nothing was sent: {0} has unsent text in its composer, or is showing something else")]
    HasDraft(String),
    #[error("nothing was sent: {0} no longer shows that dialog")]
    DialogChanged(String),
    #[error("{name} did not {what}")]
    NotTaken { name: String, what: &'static str },
    #[error("the turn of {name} failed: {cause}")]
    TurnFailed { name: String, cause: String },
}
