//! Settings and where files live.

mod agent;
mod case;
mod edit;
mod endpoint;
mod mcp;
mod mistake;
mod paths;
mod pattern;
pub mod policy;
mod screen;
mod skills;
mod trash;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

pub use agent::{Agent, Approvals, Rgb, StoreFormat};
pub use case::{Case, Engine};
pub use edit::{remove_case, remove_endpoint, save_case, save_endpoint};
pub use endpoint::{Api, BaseUrl, Endpoint, EndpointWiring, Name, SettingsCheck, VarName, parse_tokens};
pub use mcp::{Mcp, McpDialect};
pub use mistake::{line_at, mistake, pasted};
pub use paths::{Paths, expand_home, place, shorten_home};
pub use pattern::{EnvPattern, Pattern};
pub use screen::{Status, StatusRule};
pub use skills::{SkillSet, SkillWiring};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find your home folder")]
    NoHome,
    #[error("cannot read {path}")]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {path}")]
    Write { path: PathBuf, source: io::Error },
    #[error("{path}:{line}: {cause}")]
    Invalid { path: PathBuf, line: usize, cause: String },
    #[error("there is no endpoint named {name:?}")]
    UnknownEndpoint { name: String, known: Vec<String> },
    #[error("there is no case named {name:?}")]
    UnknownCase { name: String, known: Vec<String> },
    #[error("a case named {0} already exists")]
    CaseExists(Name),
    #[error("an endpoint named {0} already exists")]
    EndpointExists(Name),
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub ui: Ui,
    pub notify: Notify,
    pub trash: trash::Trash,
    pub keys: BTreeMap<Spanned<String>, OneOrMany>,
    pub endpoints: BTreeMap<Name, Spanned<Endpoint>>,
    pub skills: BTreeMap<Spanned<String>, SkillSet>,
    pub cases: BTreeMap<Name, Spanned<Case>>,
    /// Read here so that mistakes get a line number; the registry lays them over the built-in agents.
    pub agents: BTreeMap<Spanned<String>, Agent>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    text: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ui {
    pub side_pane: bool,
    pub mouse: bool,
    #[serde(deserialize_with = "any_case")]
    pub colors: Colors,
    #[serde(deserialize_with = "any_case")]
    pub theme: Shade,
    pub history_lines: Spanned<u32>,
}

impl Default for Ui {
    fn default() -> Self {
        let history_lines = Spanned::new(0..0, 50_000);
        Self { side_pane: true, mouse: true, colors: Colors::Auto, theme: Shade::Auto, history_lines }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub bell: bool,
    #[serde(deserialize_with = "any_case")]
    pub desktop: Desktop,
    pub command: Option<String>,
}

impl Default for Notify {
    fn default() -> Self {
        Self { bell: true, desktop: Desktop::Auto, command: None }
    }
}

/// The sequence that asks the terminal for a desktop notification.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Desktop {
    Auto,
    Osc9,
    Osc777,
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Colors {
    Auto,
    Truecolor,
    #[serde(rename = "256")]
    Indexed,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shade {
    Auto,
    Light,
    Dark,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

/// A string, which needs no quotes if it is a number.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string in quotes")]
enum Word {
    Text(String),
    Number(u64),
}

fn word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Word::deserialize(deserializer)? {
        Word::Text(text) => text,
        Word::Number(number) => number.to_string(),
    })
}

/// Reads one of an enum's words in any letter case.
fn any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(word(deserializer)?.trim().to_lowercase().into_deserializer())
}

const MAX_HISTORY_LINES: u32 = 1_000_000;

impl Config {
    /// Reads the file; a missing one means the defaults.
    pub fn load(path: &Path) -> Result<Self, Error> {
        match std::fs::read_to_string(path) {
            Ok(text) => Self::parse(path, text),
            Err(source) if source.kind() == io::ErrorKind::NotFound => Self::parse(path, String::new()),
            Err(source) => Err(Error::Read { path: path.into(), source }),
        }
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, Error> {
        let parsed = toml::from_str::<Self>(&text).map_err(|error| {
            let (line, cause) = mistake(&text, &error);
            Error::Invalid { path: path.into(), line, cause }
        })?;
        let mut config = Self { path: path.into(), text, ..parsed };
        for ca_file in config.endpoints.values_mut().filter_map(|endpoint| endpoint.get_mut().ca_file.as_mut()) {
            if !ca_file.starts_with("~") {
                *ca_file = path.with_file_name("").join(&ca_file);
            }
        }
        for endpoint in config.endpoints.values() {
            endpoint.get_ref().check().map_err(|cause| config.invalid(endpoint.span(), cause))?;
        }
        for (name, set) in &config.skills {
            set.check(name.get_ref()).map_err(|cause| config.invalid(name.span(), cause))?;
        }
        for case in config.cases.values() {
            case.get_ref().check().map_err(|cause| config.invalid(case.span(), cause))?;
        }
        if config.history_lines() > MAX_HISTORY_LINES {
            let cause = format!("history_lines can be {MAX_HISTORY_LINES} at most");
            return Err(config.invalid(config.ui.history_lines.span(), cause));
        }
        Ok(config)
    }

    /// An error that points at a place in the file.
    pub fn invalid(&self, span: Range<usize>, cause: impl Into<String>) -> Error {
        Error::Invalid { path: self.path.clone(), line: line_at(&self.text, span.start), cause: cause.into() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn history_lines(&self) -> u32 {
        *self.ui.history_lines.get_ref()
    }

    pub fn endpoint(&self, name: &str) -> Result<(&Name, &Endpoint), Error> {
        find_named(&self.endpoints, name).map_err(|known| Error::UnknownEndpoint { name: name.into(), known })
    }

    pub fn case(&self, name: &str) -> Result<(&str, &Case), Error> {
        let found = find_named(&self.cases, name).map(|(name, case)| (name.as_str(), case));
        found.map_err(|known| Error::UnknownCase { name: name.into(), known })
    }
}

/// By its exact name, or else in any letter case. Otherwise, the names that there are.
fn find_named<'a, T>(all: &'a BTreeMap<Name, Spanned<T>>, name: &str) -> Result<(&'a Name, &'a T), Vec<String>> {
    let found = all.iter().find(|(known, _)| known.as_str() == name);
    let found = found.or_else(|| all.iter().find(|(known, _)| known.as_str().eq_ignore_ascii_case(name)));
    found.map(|(name, value)| (name, value.get_ref())).ok_or_else(|| all.keys().map(Name::to_string).collect())
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse(Path::new("c.toml"), text.into()).map_err(|error| error.to_string())
    }

    #[test]
    fn mistakes_get_a_line_and_a_cause() {
        for (text, expected) in [
            ("\n[endpoints.a]\nbase_ulr = 'x'", "c.toml:3: unknown key `base_ulr`; did you mean `base_url`?"),
            ("[endpoint.a]", "c.toml:1: unknown key `endpoint`; did you mean `endpoints`?"),
            ("[agents.x]\ncomand = ['x']", "c.toml:2: unknown key `comand`; did you mean `command`?"),
            ("[ui]\n\nhistory_lines = 2000000", "c.toml:3: history_lines can be 1000000 at most"),
            ("[endpoints.a]\nbase_url = 'ftp://h'", "c.toml:2: a base URL starts with http:// or https://"),
            ("\n\n[endpoints.a]\nmodel = 'm'", "c.toml:3: missing field `base_url`"),
        ] {
            assert_eq!(parse(text).unwrap_err(), expected);
        }
    }

    #[test]
    fn a_key_written_into_the_file_is_not_repeated() {
        for line in ["api_key = 'sk-hush'", "api_key_env = 'sk-hush'", "api_key_env = sk-hush"] {
            let error = parse(&format!("[endpoints.a]\nbase_url = 'http://h'\n{line}")).unwrap_err();
            assert!(error.starts_with("c.toml:3:") && !error.contains("hush"), "{error}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config =
            parse("\u{feff}[endpoints.Local]\r\n\r\nbase_url = 'http://h/'\r\n[ui]\r\ntheme = 'Dark'").unwrap();
        assert_eq!(config.ui.theme, Shade::Dark);
        assert_eq!(config.endpoint("local").unwrap().1.base_url.api(), "http://h/v1");
    }

    #[test]
    fn damaged_files_never_panic() {
        let example = include_str!("../../config.example.toml").as_bytes();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut bytes = example.to_vec();
            for _ in 0..rng.usize(1..6) {
                bytes[rng.usize(..example.len())] = *rng.choice(b"\n\"[]=#.x0 \\").unwrap();
            }
            if let Err(error) = parse(&String::from_utf8_lossy(&bytes)) {
                assert!(error.starts_with("c.toml:"), "{error}");
            }
        }
    }

    #[test]
    fn keywords_are_read_in_any_case_and_numbers_without_quotes() {
        let config = parse(
            "ui.colors = 256\nskills.a.revision = 42\ncases.a = { folder = '/a', image = 'i', engine = 'Podman' }\n\
             [agents.a]\napprovals = 'None'\nendpoint.api = 'Responses'\nconversations = { format = 'Pi', folder = [] }",
        );
        let Config { ui, skills, cases, agents, .. } = config.unwrap();
        assert_eq!((ui.colors, skills["a"].revision.as_deref()), (Colors::Indexed, Some("42")));
        assert_eq!(find_named(&cases, "a").unwrap().1.engine, Some(Engine::Podman));
        let Agent { approvals, endpoint, conversations, .. } = agents["a"].clone();
        assert_eq!((approvals, endpoint.unwrap().api), (Approvals::None, Api::Responses));
        assert_eq!(conversations.unwrap().format, StoreFormat::Pi);
    }
}
