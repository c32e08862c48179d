//! A set of skills: files here, or a container of a CopilotKit Intelligence registry.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use super::{BaseUrl, OneOrMany, VarName};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkillSet {
    /// Glob patterns, from the config's folder. Without them the set is a registry's.
    pub paths: Option<OneOrMany>,
    /// Skills, or files of skills, to leave out.
    exclude: Option<OneOrMany>,
    pub url: Option<BaseUrl>,
    pub container: Option<String>,
    #[serde(deserialize_with = "revision")]
    pub revision: Option<String>,
    pub api_key_env: Option<VarName>,
    pub api_key_command: Option<String>,
    pub refresh_seconds: Option<u32>,
    pub timeout_seconds: Option<std::num::NonZeroU16>,
    pub telemetry_file: Option<PathBuf>,
    pub telemetry_command: Option<String>,
}

fn revision<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    super::word(deserializer).map(Some)
}

impl SkillSet {
    pub(super) fn check(&self, name: &str) -> Result<(), &'static str> {
        // It names a folder too.
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if !is_plain || !name.starts_with(char::is_alphanumeric) || name.chars().count() > 40 {
            return Err("a skill set's name is up to 40 letters, digits, dots, dashes and underscores");
        }
        let has_key = self.api_key_env.is_some() || self.api_key_command.is_some();
        match &self.paths {
            Some(paths) if paths.as_slice().is_empty() => Err("paths is empty"),
            Some(_) if has_key || self.url.is_some() || self.container.is_some() || self.revision.is_some() => {
                Err("a skill set has paths or a registry, not both")
            }
            _ if self.api_key_env.is_some() && self.api_key_command.is_some() => {
                Err("a skill set takes api_key_env or api_key_command, not both")
            }
            _ => Ok(()),
        }
    }

    pub fn exclude(&self) -> &[String] {
        self.exclude.as_ref().map_or(&[], OneOrMany::as_slice)
    }

    /// The variable that holds the registry's key, if one does.
    pub fn key_variable(&self) -> Option<&str> {
        let usual = (self.paths.is_none() && self.api_key_command.is_none()).then_some("CPK_INTELLIGENCE_API_KEY");
        self.api_key_env.as_ref().map(VarName::as_str).or(usual)
    }
}

/// How a CLI takes extra instructions from a file of ours. Values may use `{file}` and its private `{folder}`,
/// which has the skills' own files in `files`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkillWiring {
    /// Within the folder.
    pub file: String,
    /// More files for the folder, by name.
    pub helpers: BTreeMap<String, String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The CLI reads the values as lists with this between the items, so ours can follow the user's own.
    pub separator: Option<char>,
    /// For a CLI with neither `args` nor `env`.
    pub why_not: String,
}

impl Default for SkillWiring {
    fn default() -> Self {
        Self {
            file: "skills.md".into(),
            helpers: BTreeMap::new(),
            args: Vec::new(),
            env: BTreeMap::new(),
            separator: None,
            why_not: "no way is known to add to its instructions".into(),
        }
    }
}

impl SkillWiring {
    pub fn is_possible(&self) -> bool {
        !self.args.is_empty() || !self.env.is_empty()
    }
}
