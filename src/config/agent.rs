//! How an agent CLI is described: the format of `assets/agents/*.toml` and of `[agents.NAME]` in the config.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::screen::Screen;
use super::{EndpointWiring, EnvPattern, Pattern, StatusRule};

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
    pub skills: super::SkillWiring,
    pub conversations: Option<Conversations>,
    pub mcp: Option<super::Mcp>,
    pub screen: Screen,
    /// What it does about approvals when left to itself, for the status line.
    #[serde(deserialize_with = "super::any_case")]
    pub approvals: Approvals,
    /// Its own commands that can switch approvals off, which a prompt under the clamp may not be.
    pub bypass_commands: Vec<String>,
    /// It tells its status with OSC 7501.
    pub reports: bool,
    /// It tells a turn that ended by itself from one that was interrupted, and so can be waited for with `stop`.
    pub stop_signal: bool,
    /// The keys, by tmux's names, that stop a turn. The default is Ctrl+C.
    pub interrupt: Option<Vec<String>>,
    /// Keys that take some text out of the composer. They are repeated to remove a prompt that an interrupt put back.
    pub clear: Vec<String>,
    /// The first rule that matches gives the status.
    pub status: Vec<StatusRule>,
}

impl Agent {
    pub fn has_bypass_in_command(&self) -> bool {
        self.args.bypass.first().is_some_and(|flag| self.command.contains(flag))
    }

    /// Patterns are compiled when first used, because most never are. This finds a mistake in one ahead of that.
    pub fn check_patterns(&self) -> Result<(), String> {
        let Screen { model, approvals_off, approvals_on, composer, placeholder, answer, .. } = &self.screen;
        let of_rules = self.status.iter().flat_map(|rule| [&rule.screen, &rule.title, &rule.report]);
        let all =
            [model, approvals_off, approvals_on, composer, placeholder, answer].into_iter().chain(of_rules).flatten();
        all.chain(self.version.as_ref().map(|check| &check.pattern)).try_for_each(Pattern::check)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approvals {
    /// It asks before it runs a command or changes a file.
    #[default]
    Manual,
    /// It decides for itself, or by its own settings, and may well not ask.
    Own,
    /// It never asks.
    None,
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
    /// Added to every launch, whatever the config makes of `command`.
    pub always: Vec<String>,
    pub bypass: Vec<String>,
    /// Makes it ask before it acts, whatever its own settings say. Added under the clamp.
    pub ask: Vec<String>,
    pub model: Vec<String>,
    pub resume: Vec<String>,
    pub r#continue: Vec<String>,
    /// Starts a new conversation as a copy of `{id}`.
    pub fork: Vec<String>,
    /// Gives a new conversation an `{id}` of our choosing, for a CLI that would not tell us its own.
    pub new: Vec<String>,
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
    /// Set for a launch with approvals off, for a CLI that has no flag for that.
    pub unattended: BTreeMap<String, String>,
    /// Variables that switch approvals off, and so are not inherited by a session that keeps them on.
    pub bypass: Vec<EnvPattern>,
    /// Set under the clamp, for a CLI that has no flag to make it ask.
    pub ask: BTreeMap<String, String>,
    /// Those of `allow` that a built-in CLI keeps under the clamp. All the others are privileged.
    pub harmless: Vec<EnvPattern>,
}

impl Default for Env {
    fn default() -> Self {
        let patterns = |names: &[&str]| names.iter().map(|&name| EnvPattern(name.into())).collect();
        let deny = patterns(&["GH_TOKEN", "GITHUB_TOKEN"]);
        let [set, unattended, ask] = Default::default();
        Self { set, allow: patterns(&["*"]), deny, unattended, bypass: Vec::new(), ask, harmless: Vec::new() }
    }
}

/// How and where a CLI keeps its conversations.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conversations {
    #[serde(deserialize_with = "super::any_case")]
    pub format: StoreFormat,
    /// Each may start with `~` or a `$VARIABLE`. The first whose variable is set is taken.
    pub folder: Vec<String>,
    /// It resumes a conversation only in the folder that the conversation was held in.
    #[serde(default)]
    pub stays_in_folder: bool,
    /// For a CLI that resumes a conversation with the approvals that it had: JSON pointers into the rows that note a
    /// change of them. They are on while each value is `false` or `"off"`.
    #[serde(default)]
    pub bypass: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoreFormat {
    Copilot,
    Claude,
    Codex,
    Gemini,
    Grok,
    Opencode,
    Pi,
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
