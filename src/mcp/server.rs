//! An MCP server as no CLI in particular writes it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::text::Text;

/// Its serialized form is what the history takes a digest of. That form is never stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Server {
    pub transport: Transport,
    /// The program and its arguments, for stdio.
    pub command: Vec<Text>,
    pub env: BTreeMap<String, Text>,
    pub cwd: Option<Text>,
    pub url: Text,
    pub headers: BTreeMap<String, Text>,
    /// None allows every tool.
    pub tools: Option<BTreeSet<String>>,
    pub blocked_tools: BTreeSet<String>,
    /// In milliseconds. They are tuning, so servers that differ only in them are the same.
    #[serde(skip)]
    pub timeout: Option<u32>,
    #[serde(skip)]
    pub startup_timeout: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub enum Transport {
    #[default]
    Stdio,
    Http,
    Sse,
    /// From a CLI that tries HTTP and then SSE.
    Either,
}

const SECRET_WORDS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "bearer", "credential"];

impl Server {
    /// The transport to tell a CLI that has to be told.
    pub fn definite_transport(&self) -> Transport {
        let url = self.url.spelled_out();
        let path = url.split('?').next().unwrap_or_default().trim_end_matches('/');
        match self.transport {
            Transport::Either if path.ends_with("/sse") => Transport::Sse,
            Transport::Either => Transport::Http,
            definite => definite,
        }
    }

    /// The names of the parts that make `other` another server.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let pair = [self.transport, other.transport];
        if pair[0] != pair[1] && (pair.contains(&Transport::Stdio) || !pair.contains(&Transport::Either)) {
            return vec!["transport"];
        }
        let headers = |server: &Self| -> BTreeMap<String, Text> {
            server.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect()
        };
        let parts = [
            ("command", self.command.first() != other.command.first()),
            ("args", self.command.get(1..) != other.command.get(1..)),
            ("env", self.env != other.env),
            ("cwd", self.cwd != other.cwd),
            ("url", self.url != other.url),
            ("headers", headers(self) != headers(other)),
            ("tools", (&self.tools, &self.blocked_tools) != (&other.tools, &other.blocked_tools)),
        ];
        parts.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
    }

    /// Errs towards yes, which only costs the file's other readers.
    pub fn may_hold_secret(&self) -> bool {
        let is_spelled_out = |text: &Text| !matches!(text.spelled_out().trim_start_matches("Bearer "), "" | "…");
        let is_suspect = |text: &Text| {
            let text = text.spelled_out().to_lowercase();
            let is_random = |run: &str| run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit());
            SECRET_WORDS.iter().any(|word| text.contains(word))
                || text.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']))
                || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
        };
        self.env.values().chain(self.headers.values()).any(is_spelled_out)
            || self.command.iter().chain([&self.url]).any(is_suspect)
    }

    /// Its transport, and its program or host. Any other part may be a secret.
    pub fn summary(&self) -> String {
        let Some(program) = self.command.first().map(Text::spelled_out) else {
            let url = self.url.spelled_out();
            let authority = url.split_once("://").and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
            let host = authority.and_then(|authority| authority.rsplit('@').next()?.split(':').next());
            let transport = if self.definite_transport() == Transport::Sse { "sse" } else { "http" };
            return format!("{transport} {}", host.unwrap_or("…"));
        };
        let first_word = program.trim_start().split([' ', '=']).next().unwrap_or_default();
        format!("stdio {}", first_word.rsplit('/').next().unwrap_or_default())
    }
}
