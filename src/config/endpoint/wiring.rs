//! How an agent CLI is pointed at an endpoint: the `[endpoint]` table of its definition.
//!
//! Its texts are templates. `docs/endpoints.md` lists the values that they can name. A variable, an argument or a
//! fragment that names a value which this endpoint does not have is left out.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::config::EnvPattern;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EndpointWiring {
    #[serde(deserialize_with = "crate::config::any_case")]
    pub api: Api,
    pub env: BTreeMap<String, String>,
    pub args: Vec<String>,
    /// Added when a conversation is resumed, which would otherwise keep the model that it had.
    pub resume_args: Vec<String>,
    /// Optional pieces of a longer text, which names them as it does any other value.
    pub fragments: BTreeMap<String, String>,
    /// Written to `{folder}`. They hold no secret.
    pub files: BTreeMap<String, String>,
    /// The variable that carries the key.
    pub key_env: String,
    /// Sent where the endpoint has no key. Without one, the CLI would not start or would send its own sign-in.
    pub no_key: Option<String>,
    /// Without this, an endpoint that has headers is refused.
    pub headers: Option<HeaderWiring>,
    /// Variables that could redirect the session or travel with its requests. It gets them neither by inheritance
    /// nor from the config.
    pub drop_env: Vec<EnvPattern>,
    /// Those of `drop_env` and `env` that only tune the requests, so that the config and `--env` may set them.
    pub tuning_env: Vec<EnvPattern>,
    /// Options that would choose another provider, if the config's `command` had them.
    pub refuse_args: Vec<String>,
    /// The CLI's own files that have a say in where its requests go.
    pub settings: Vec<SettingsCheck>,
    /// It uses only the models that the server lists, and falls back to its own if it gets no list.
    pub needs_listed_model: bool,
    /// The tokens that its instructions, its tools and room to work take, beside the output limit.
    pub min_input_tokens: u32,
    /// How far below its input limit it compacts, where that is a fixed number of tokens.
    pub compaction_margin: u32,
    pub fixed_window: Option<FixedWindow>,
}

impl EndpointWiring {
    /// Whether any of its templates has this text in it.
    pub fn mentions(&self, text: &str) -> bool {
        let tables = [&self.env, &self.fragments, &self.files].into_iter().flat_map(BTreeMap::values);
        tables.chain(&self.args).any(|template| template.contains(text))
    }

    /// Whether a variable from elsewhere would undo what the endpoint sets, or travel with its requests.
    pub fn controls(&self, variable: &str) -> bool {
        variable == self.key_env || self.env.contains_key(variable) || EnvPattern::any_matches(&self.drop_env, variable)
    }
}

/// How each header is written. Both templates can name `{name}`, and `{variable}`, which is then set to its value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HeaderWiring {
    /// One item of `{headers}`. It can name `{value}` too, because only a variable can have `{headers}`.
    pub each: String,
    pub separator: String,
    pub args: Vec<String>,
}

/// What to look for in a group of a CLI's files: TOML, JSON or `.env`. A key's parts are joined by dots, and may have
/// a `*` or `{model}` in them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsCheck {
    /// The first whose `$VARIABLE` is set is taken. Without any, the project's folder and those above it.
    pub folder: Vec<String>,
    /// Paths from that folder, which may have a `*` in them.
    pub files: Vec<String>,
    /// Keys that a launch cannot override, and so is refused for.
    pub refuse: Vec<String>,
    /// A value of those keys that does no harm.
    pub unless: Option<String>,
    /// Keys that take the place of `no_proxy`. They are refused where that would change the route.
    pub no_proxy: Vec<String>,
    /// Values for the templates, each made of what these keys hold: a list's items, or the names in a table. It is
    /// written as JSON, with a comma after each. The endpoint's own model is left out.
    pub collect: BTreeMap<String, Vec<String>>,
}

/// For a CLI that cannot be told a window. A launch on a smaller one says so.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedWindow {
    pub tokens: u32,
    /// What the user can do.
    pub advice: String,
    /// A value of `collect` that is not empty once the user has done that.
    pub unless_set: String,
}

/// The API that a CLI speaks to a model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "OpenAI chat completions",
            Self::Responses => "OpenAI Responses",
            Self::Anthropic => "Anthropic Messages",
            Self::Gemini => "Gemini",
        }
    }
}
