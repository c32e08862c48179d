//! The format of a task file.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::Error;
use crate::config::{self, Config, OneOrMany, VarName, expand_home};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    #[serde(skip)]
    pub path: PathBuf,
    pub prompt: Spanned<String>,
    pub model: Option<String>,
    pub endpoint: Option<String>,
    #[serde(default)]
    pub allow_all: bool,
    pub system_prompt: Option<String>,
    /// Only these, where they are given.
    pub tools: Option<Vec<String>>,
    pub exclude_tools: Option<Vec<String>>,
    /// A set from the config.
    pub skills: Option<String>,
    #[serde(default)]
    pub cached_skills: bool,
    pub skill_paths: Option<OneOrMany>,
    /// What to leave out of `skill_paths`, the review's too.
    pub exclude_skills: Option<OneOrMany>,
    #[serde(default)]
    pub mcp_servers: BTreeMap<Spanned<String>, McpServer>,
    /// A folder to start from a copy of.
    pub workspace: Option<PathBuf>,
    /// Patterns as in a `.gitignore`.
    #[serde(default = "usually_ignored")]
    pub ignore: Spanned<Vec<String>>,
    #[serde(default)]
    pub limits: Limits,
    pub review: Option<Review>,
}

/// Folders that tools fill, and can fill again.
pub const CACHES: [&str; 3] = ["node_modules", "__pycache__", ".venv"];

fn usually_ignored() -> Spanned<Vec<String>> {
    Spanned::new(0..0, CACHES.map(String::from).into())
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// Other programs' files have it; here `command` or `url` tells, except for `sse`.
    pub r#type: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Variables of ours that only this server gets.
    pub secret_env: Vec<VarName>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub bearer_token_env: Option<VarName>,
    pub tools: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub turns: NonZeroU32,
    pub files: usize,
    pub output_bytes: u64,
    pub response_seconds: NonZeroU32,
    tool_seconds: Option<NonZeroU32>,
    total_seconds: Option<NonZeroU32>,
}

impl Default for Limits {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self {
            turns: positive(25),
            files: 50,
            output_bytes: 1 << 20,
            response_seconds: positive(600),
            tool_seconds: None,
            total_seconds: None,
        }
    }
}

impl Limits {
    pub fn response(&self) -> Duration {
        Duration::from_secs(self.response_seconds.get().into())
    }

    /// For the whole run, from copying the workspace to the end of the review.
    pub fn total(&self) -> Option<Duration> {
        self.total_seconds.map(|seconds| Duration::from_secs(seconds.get().into()))
    }

    /// By default a tool that hangs is stopped in time for the agent to hear of it.
    pub fn tool(&self) -> Duration {
        self.tool_seconds.map_or(self.response() / 2, |seconds| Duration::from_secs(seconds.get().into()))
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// What to judge by, beyond the task itself.
    pub prompt: Option<String>,
    pub model: Option<String>,
    pub endpoint: Option<String>,
    pub system_prompt: Option<String>,
    pub skills: Option<String>,
    pub skill_paths: Option<OneOrMany>,
}

impl Task {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let unreadable = |source| Error::Read { path: path.into(), source };
        let whole = std::path::absolute(expand_home(path)).map_err(unreadable)?;
        let text = std::fs::read_to_string(&whole).map_err(unreadable)?;
        Ok(Self { path: whole, ..Self::parse(path, &text)? })
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        // TOML would keep the CRs inside a prompt of several lines.
        let text = text.replace("\r\n", "\n");
        let invalid = |span: Range<usize>, cause: &str| Error::Invalid {
            path: path.into(),
            line: config::line_at(&text, span.start),
            cause: cause.into(),
        };
        let task: Self = toml::from_str(&text).map_err(|error| {
            let (line, cause) = config::mistake(&text, &error);
            Error::Invalid { path: path.into(), line, cause }
        })?;
        if task.prompt.get_ref().trim().is_empty() {
            return Err(invalid(task.prompt.span(), "the prompt is empty"));
        }
        if let Err(error) = super::workspace::task_patterns(Path::new("/"), task.ignore.get_ref()) {
            return Err(invalid(task.ignore.span(), &error.to_string()));
        }
        for (name, server) in &task.mcp_servers {
            server.check().map_err(|cause| invalid(name.span(), cause))?;
        }
        Ok(task)
    }

    pub fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    /// Where its relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// The variables that hold the keys that it needs.
    pub fn key_variables<'a>(&'a self, config: &'a Config) -> Vec<&'a str> {
        let review = self.review.as_ref();
        let endpoints = self.endpoint.iter().chain(review.and_then(|review| review.endpoint.as_ref()));
        let endpoints =
            endpoints.flat_map(|name| config.endpoint(name)).flat_map(|(_, saved)| saved.secret_variables());
        let named: Vec<_> = self.skills.iter().chain(review.and_then(|review| review.skills.as_ref())).collect();
        let sets =
            config.skills.iter().filter(|(set, _)| named.iter().any(|name| name.eq_ignore_ascii_case(set.get_ref())));
        let servers = self.mcp_servers.values().flat_map(McpServer::secrets);
        endpoints.chain(servers).map(VarName::as_str).chain(sets.filter_map(|(_, set)| set.key_variable())).collect()
    }
}

impl McpServer {
    fn check(&self) -> Result<(), &'static str> {
        let kind = self.r#type.as_deref().map(str::to_lowercase);
        let is_local =
            self.command.is_some() || !(self.args.is_empty() && self.env.is_empty() && self.secret_env.is_empty());
        let is_remote = self.url.is_some() || !self.headers.is_empty() || self.bearer_token_env.is_some();
        match (&self.command, &self.url, kind.as_deref()) {
            (Some(_), _, None | Some("command" | "stdio" | "local")) if !is_remote => Ok(()),
            (_, Some(_), None | Some("http" | "sse")) if !is_local => Ok(()),
            _ => Err("an MCP server has a command (with args and env), or else a url (with headers; type http or sse)"),
        }
    }

    pub fn secrets(&self) -> impl Iterator<Item = &VarName> {
        self.secret_env.iter().chain(&self.bearer_token_env)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Task, String> {
        Task::parse("t.toml".as_ref(), text).map_err(|error| error.to_string())
    }

    /// The manual's second example has every key.
    fn example() -> &'static str {
        include_str!("../../docs/runs.md").split("```toml\n").nth(2).unwrap().split("```").next().unwrap()
    }

    #[test]
    fn a_prompt_alone_gets_the_default_limits_and_no_approvals() {
        let Task { limits, allow_all, .. } = parse("prompt = 'x'").unwrap();
        assert_eq!((limits.turns.get(), limits.files, limits.output_bytes), (25, 50, 1_048_576));
        assert_eq!((limits.response().as_secs(), limits.tool().as_secs(), allow_all), (600, 300, false));
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let saved = parse(&format!("\u{feff}\r\n{}", example().replace('\n', "\r\n"))).unwrap();
        assert_eq!(saved.prompt.get_ref(), parse(example()).unwrap().prompt.get_ref());
        assert!(saved.prompt.get_ref().contains('\n') && saved.mcp_servers.len() == 2);
    }

    #[test]
    fn mistakes_get_a_line_and_a_cause() {
        for (text, expected) in [
            ("model = 'm'", "t.toml:1: missing field `prompt`"),
            ("\nprompt = ' '", "t.toml:2: the prompt is empty"),
            ("prompt = 'x'\nallowall = true", "t.toml:2: unknown key `allowall`; did you mean `allow_all`?"),
            ("prompt = 'x'\n[limits]\nturns = 0", "t.toml:3: expected a whole number from 1"),
            ("prompt = 'x'\n[mcp_servers.a]\ncommand = 'c'\nurl = 'u'", "t.toml:2: an MCP server has a command"),
            ("prompt = 'x'\nignore = ['[z-a]']", "t.toml:2: error parsing glob '[z-a]'"),
            ("prompt = 'x'\n[review]\nallow_all = true", "t.toml:3: unknown key `allow_all`"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn damaged_files_never_panic() {
        let mut rng = fastrand::Rng::with_seed(12);
        for _ in 0..500 {
            let mut bytes = example().as_bytes().to_vec();
            for _ in 0..rng.usize(1..6) {
                bytes[rng.usize(..example().len())] = *rng.choice(b"\n\"[]=#.x0 \\\xff-").unwrap();
            }
            match parse(&String::from_utf8_lossy(&bytes)) {
                Ok(task) => assert!(!task.limits.tool().is_zero()),
                Err(error) => assert!(error.starts_with("t.toml:"), "{error}"),
            }
        }
    }
}
