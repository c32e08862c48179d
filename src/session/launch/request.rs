//! What someone asks to have launched. Every way to start an agent builds one of these.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use crate::agent::endpoint::Limits;
use crate::case::worktree::Branch;

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub mode: String,
    pub case: Option<String>,
    /// In a case, a relative one starts at the case's folder.
    pub folder: PathBuf,
    /// Work in a worktree of the folder's repository, and not in the folder itself.
    pub worktree: Option<Branch>,
    /// A name that the user chose.
    pub name: Option<String>,
    pub endpoint: Option<String>,
    /// No endpoint is wanted, whichever the conversation was held on.
    pub own_sign_in: bool,
    /// A key for the endpoint, in place of its usual one.
    pub key: Option<SecretString>,
    pub model: Option<String>,
    pub allow_all: bool,
    pub resume: Option<Resume>,
    pub prompt: Option<String>,
    /// A set of skills, and whether its cache is to be used in place of its source.
    pub skills: Option<String>,
    pub cached_skills: bool,
    /// Variables for this session alone.
    pub env: Vec<(String, SecretString)>,
    /// The tab that this brings back.
    pub tab: Option<Tab>,
    /// What that tab's endpoint last said, in case it cannot be asked now.
    pub last_limits: Limits,
}

impl Request {
    pub(super) fn variables(&self) -> impl Iterator<Item = (String, std::ffi::OsString)> {
        self.env.iter().map(|(name, value)| (name.clone(), value.expose_secret().into()))
    }

    pub fn has_provider(&self) -> bool {
        self.endpoint.is_some() || self.own_sign_in
    }
}

#[derive(Debug, Clone)]
pub struct Tab {
    pub id: String,
    pub name: String,
    pub order: i64,
    pub parent: Option<String>,
    pub is_held: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resume {
    Id(String),
    /// The latest conversation in the folder.
    Latest,
    /// A new conversation that begins as a copy of this one.
    Fork(String),
}
