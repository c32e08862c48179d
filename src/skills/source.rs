//! Where a set comes from, once the config and the registry's usual variables are put together.

use std::path::Path;
use std::time::Duration;

use super::registry::Registry;
use super::{Cause, Exclude, Fault, Snapshot, local};
use crate::agent::endpoint;
use crate::config::{BaseUrl, Endpoint, SkillSet};
use crate::digest::sha256;

const USUAL_URL: &str = "https://api.intelligence.copilotkit.ai";

#[derive(Debug)]
pub enum Source<'a> {
    Files { patterns: &'a [String], base: &'a Path },
    Registry { url: String, container: Option<String>, revision: Option<String> },
}

/// A source with all that it takes to read it.
pub enum Reader<'a> {
    Files { patterns: &'a [String], base: &'a Path },
    Registry(Registry),
}

impl<'a> Source<'a> {
    pub fn of(set: &'a SkillSet, base: &'a Path) -> Self {
        if let Some(paths) = &set.paths {
            return Self::Files { patterns: paths.as_slice(), base };
        }
        let setting = |written: Option<&str>, variable: &str| {
            let value = written.map(String::from).or_else(|| std::env::var(variable).ok())?;
            Some(value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        Self::Registry {
            url: setting(set.url.as_ref().map(BaseUrl::as_str), "INTELLIGENCE_API_URL").unwrap_or(USUAL_URL.into()),
            container: setting(set.container.as_deref(), "CPK_INTELLIGENCE_LEARNING_CONTAINER_ID"),
            revision: setting(set.revision.as_deref(), "CPK_INTELLIGENCE_SKILLS_REVISION"),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Files { patterns, .. } => patterns.join(" "),
            Self::Registry { url, container, .. } => {
                let host = url.parse::<BaseUrl>().map_or("?".into(), |url| url.host().to_owned());
                format!("{} at {host}", container.as_deref().unwrap_or("?"))
            }
        }
    }

    /// What was learned of one source says nothing of another.
    pub fn fingerprint(&self, exclude: Exclude) -> String {
        let mut parts = match self {
            Self::Files { patterns, base } => serde_json::json!([patterns, base.to_string_lossy()]),
            Self::Registry { url, container, revision } => serde_json::json!([url, container, revision]),
        };
        // Without any, it is the fingerprint that a set had before there were exclusions.
        if !exclude.0.is_empty() {
            parts = serde_json::json!([parts, exclude.0]);
        }
        sha256(parts.to_string().as_bytes())
    }

    /// A failure here is this process's own, and says nothing of the set.
    pub fn reader(&self, set: &SkillSet) -> Result<Reader<'a>, Fault> {
        let (url, container, revision) = match self {
            Self::Files { patterns, base } => return Ok(Reader::Files { patterns, base }),
            Self::Registry { url, container, revision } => (url, container.clone(), revision.clone()),
        };
        let container =
            container.ok_or_else(|| Cause::InvalidConfig.because("it has neither paths nor a container"))?;
        let base_url: BaseUrl =
            url.parse().map_err(|cause| Cause::InvalidConfig.because(format!("INTELLIGENCE_API_URL: {cause}")))?;
        if base_url.query().is_some() {
            return Err(Cause::InvalidConfig.because("a registry's URL has no query"));
        }
        let url = base_url.clone();
        let api_key_env = set.key_variable().and_then(|name| name.parse().ok());
        let server = Endpoint { api_key_env, api_key_command: set.api_key_command.clone(), ..Endpoint::new(base_url) };
        let no_key = |cause: String| Cause::NoKey.because(cause.replace("the endpoint's", "the registry's"));
        let key = endpoint::fetch_key(&server).map_err(|error| no_key(error.to_string()))?;
        let key = key.ok_or_else(|| no_key("the registry needs a key".into()))?;
        let limit = Duration::from_secs(set.timeout_seconds.map_or(5, |seconds| seconds.get().into()));
        Ok(Reader::Registry(Registry { url, container, revision, key, limit }))
    }
}

impl Reader<'_> {
    pub fn read(&self, held: Option<Snapshot>, exclude: Exclude) -> Result<Snapshot, Fault> {
        match self {
            Self::Files { patterns, base } => local::read(patterns, base, exclude),
            Self::Registry(registry) => registry.fetch(held, exclude),
        }
    }
}
