//! Reads which servers one CLI has, and which are switched off.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Error;
use super::definition::{self, Definition};
use super::dialect::{Dialect, Entry, Obstacle, Switch, Translation, Unreadable};
use super::document::{strings, to_object};
use super::file::read;
use super::server::Server;
use crate::agent::Environment;

/// A CLI that takes part.
pub struct Store {
    pub mode: String,
    /// The file that is added to.
    pub path: PathBuf,
    pub(super) dialect: &'static Dialect,
    /// All the user's files that the CLI reads, whether or not they exist.
    pub(super) files: Vec<PathBuf>,
    /// The servers of those files together, which the CLI has in every project.
    pub(super) entries: BTreeMap<String, Result<Entry, Unreadable>>,
    /// Each place where a server is written, in those files and in projects.
    pub(super) definitions: Vec<Definition>,
    /// Why some files of the current project could not be read.
    pub(super) project_errors: Vec<Error>,
    /// The installed CLIs that read the same file, by mode.
    pub(super) other_readers: Vec<(String, &'static Dialect)>,
    pub(super) off: Vec<String>,
    off_in_any_case: Vec<String>,
    allowed: Option<Vec<String>>,
}

/// The entries in a parsed file.
pub(super) fn servers(dialect: &Dialect, path: &Path, settings: &Value) -> Result<Map<String, Value>, Error> {
    match &settings[dialect.section] {
        Value::Object(servers) => Ok(servers.clone()),
        Value::Null => Ok(Map::new()),
        _ => Err(wrong_shape(path, dialect.section, "a map of servers")),
    }
}

fn wrong_shape(path: &Path, key: &str, shape: &str) -> Error {
    Error::Invalid { path: path.into(), line: None, cause: format!("`{key}` is not {shape}") }
}

fn names(path: &Path, settings: &Value, pointer: &str) -> Result<Option<Vec<String>>, Error> {
    let invalid = || wrong_shape(path, &pointer[1..].replace('/', "."), "a list of names");
    settings.pointer(pointer).filter(|list| !list.is_null()).map(|list| strings(list).ok_or_else(invalid)).transpose()
}

/// Objects merge; any other value replaces what was there.
fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

impl Store {
    pub(super) fn load(
        mode: &str,
        dialect: &'static Dialect,
        path: &Path,
        files: &[PathBuf],
        env: &Environment,
    ) -> Result<Self, Error> {
        let parse = |path: &Path| dialect.format.parse(path, &read(path)?.unwrap_or_default());
        let (mut settings, mut definitions) = (Value::Null, Vec::new());
        for file in files.iter().rev() {
            let parsed = parse(file)?;
            definitions.extend(definition::in_file(dialect, file, &parsed, env));
            merge(&mut settings, parsed);
        }
        let servers = servers(dialect, path, &settings)?;
        let switched_off = |states: &Map<String, Value>| -> Vec<String> {
            states.iter().filter(|(_, state)| Dialect::is_switched_off(state)).map(|(name, _)| name.clone()).collect()
        };
        let (mut off, mut off_in_any_case, mut allowed) = (switched_off(&servers), Vec::new(), None);
        for switch in dialect.switches {
            match switch {
                Switch::Denied(list) => off.extend(names(path, &settings, list)?.unwrap_or_default()),
                Switch::Allowed(list) => allowed = names(path, &settings, list)?.filter(|names| !names.is_empty()),
                Switch::DeniedIn(file, list) => {
                    let file = path.with_file_name(file);
                    off.extend(names(&file, &parse(&file)?, list)?.unwrap_or_default());
                }
                Switch::StatesIn(file) => {
                    off_in_any_case
                        .extend(parse(&path.with_file_name(file))?.as_object().into_iter().flat_map(switched_off));
                }
            }
        }
        Ok(Self {
            mode: mode.into(),
            path: path.into(),
            dialect,
            entries: servers.into_iter().map(|(name, entry)| (name, dialect.read(&entry, env))).collect(),
            files: files.into(),
            definitions,
            project_errors: Vec::new(),
            other_readers: Vec::new(),
            off,
            off_in_any_case,
            allowed,
        })
    }

    /// Names the CLI in the history. A CLI that a variable has moved has other files, and so another past.
    pub(super) fn history_key(&self) -> String {
        format!("{} {}", self.mode, self.path.parent().unwrap_or(&self.path).display())
    }

    /// The entry of this name, unless it is switched off.
    pub(super) fn enabled(&self, name: &str) -> Option<&Result<Entry, Unreadable>> {
        if self.is_off(name) { None } else { self.entries.get(name) }
    }

    pub(super) fn definitions_of(&self, name: &str) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(move |definition| definition.name == name)
    }

    /// The server as it would stand in this file.
    pub(super) fn translate(&self, name: &str, server: &Server, env: &Environment) -> Result<Translation, Obstacle> {
        let translation = self.dialect.write(name, server, env)?;
        let meaning = |dialect: &Dialect| dialect.read(&to_object(&translation.fields), env);
        match self.other_readers.iter().find(|(_, other)| meaning(other) != meaning(self.dialect)) {
            Some((mode, _)) => Err(Obstacle::Misread(mode.clone())),
            None => Ok(translation),
        }
    }

    /// A name can be switched off without being defined.
    pub(super) fn is_off(&self, name: &str) -> bool {
        self.off.iter().any(|off| off == name)
            || self.off_in_any_case.contains(&name.trim().to_lowercase())
            || self.allowed.as_ref().is_some_and(|allowed| allowed.iter().all(|allowed| allowed != name))
    }
}
