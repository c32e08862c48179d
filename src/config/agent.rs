//! How an agent CLI is described: the format of `assets/agents/*.toml` and of `[agents.NAME]` in the config.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    #[serde(skip)]
    pub mode: String,
    pub label: String,
    pub color: Option<Rgb>,
    /// One narrow character for the tab.
    pub mark: Option<char>,
    /// The larger drawing in the Run menu.
    pub art: String,
    /// The program and its fixed arguments. A program of `$SHELL` is the user's shell.
    pub command: Vec<String>,
    pub install: Vec<String>,
    pub version: Option<VersionCheck>,
    pub args: Args,
    pub env: Env,
    pub endpoint: Option<EndpointWiring>,
    pub conversations: Option<Conversations>,
    pub screen: Screen,
    /// The keys, by tmux's names, that stop a turn. The default is Ctrl+C.
    pub interrupt: Option<Vec<String>>,
    /// Keys that take some text out of the composer. They are repeated to remove a prompt that an interrupt put back.
    pub clear: Vec<String>,
    /// The first rule that matches gives the status.
    pub status: Vec<StatusRule>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VersionCheck {
    pub args: Vec<String>,
    /// Its first group is the version. A program whose output does not match is some other program.
    pub pattern: Pattern,
}

/// Argument templates. An empty one means that the CLI has no such option.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Args {
    pub bypass: Vec<String>,
    pub model: Vec<String>,
    pub resume: Vec<String>,
    pub r#continue: Vec<String>,
    pub name: Vec<String>,
    pub prompt: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Env {
    pub set: BTreeMap<String, String>,
    /// What `--env` may set for one session.
    pub allow: Vec<EnvPattern>,
    pub deny: Vec<EnvPattern>,
    /// Variables that switch approvals off, and so are not inherited by a session that keeps them on.
    pub bypass: Vec<EnvPattern>,
}

impl Default for Env {
    fn default() -> Self {
        let patterns = |names: &[&str]| names.iter().map(|&name| EnvPattern(name.into())).collect();
        let deny = patterns(&["GH_TOKEN", "GITHUB_TOKEN"]);
        Self { set: BTreeMap::new(), allow: patterns(&["*"]), deny, bypass: Vec::new() }
    }
}

/// How the CLI is pointed at a custom endpoint. Values may use `{url}`, `{origin}` and `{model}`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EndpointWiring {
    pub env: BTreeMap<String, String>,
    pub args: Vec<String>,
    /// Added when a conversation is resumed, which would otherwise keep the model that it had.
    pub resume_args: Vec<String>,
    /// The variable that carries the key.
    pub key_env: String,
    /// Inherited variables that could redirect the session or travel with its requests.
    pub drop_env: Vec<EnvPattern>,
}

/// The format in which a CLI keeps its past conversations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conversations {
    Copilot,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Screen {
    /// Characters of a scrollbar at the right edge, which a copy leaves out.
    pub gutter: String,
    /// Characters that open a message at the left edge, which a copy leaves out too.
    pub bullets: String,
    /// The CLI breaks long lines itself, so a copy has to join them.
    pub wraps_words: bool,
    /// What Shift+Enter sends.
    pub newline: Option<String>,
    /// Finds the current model, as its first group, in the last row.
    pub model: Option<Pattern>,
    /// Match the last row while its approvals are off, and while they are on.
    pub approvals_off: Option<Pattern>,
    pub approvals_on: Option<Pattern>,
    /// Finds what is typed in the composer, as its first group, in the whole screen.
    pub composer: Option<Pattern>,
    /// Finds the last answer in the same way, for when there is no transcript.
    pub answer: Option<Pattern>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatusRule {
    #[serde(deserialize_with = "super::any_case")]
    pub is: Status,
    /// Why it is blocked, in a word or two.
    pub reason: Option<String>,
    /// How many rows to look at, up from the last one with text.
    pub rows: usize,
    /// Its first group, if it has one, is what a dialog asks.
    pub screen: Pattern,
    /// The keys, by tmux's names, that approve such a dialog once and that deny it.
    #[serde(default)]
    pub approve: Vec<String>,
    #[serde(default)]
    pub deny: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Starting,
    Idle,
    Working,
    Blocked,
    Exited,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Idle => "idle",
            Self::Working => "working",
            Self::Blocked => "blocked",
            Self::Exited => "exited",
        }
    }
}

/// A variable's name, or a prefix followed by `*`.
#[derive(Debug, Clone, Deserialize)]
pub struct EnvPattern(pub String);

impl EnvPattern {
    pub fn any_matches(patterns: &[Self], name: &str) -> bool {
        patterns.iter().any(|Self(pattern)| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        })
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(regex_lite::Regex);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    pub fn first_group<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.0.captures(text)?.iter().skip(1).flatten().next().map(|group| group.as_str())
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        regex_lite::Regex::new(&text).map(Self).map_err(|error| format!("not a regular expression: {error}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rgb(pub [u8; 3]);

impl TryFrom<String> for Rgb {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digits = text.strip_prefix('#').filter(|digits| digits.len() == 6);
        let value = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let [_, red, green, blue] = value.ok_or("a colour is written like \"#a371f7\"")?.to_be_bytes();
        Ok(Self([red, green, blue]))
    }
}
