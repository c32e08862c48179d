//! The places where a server is written: in the user's files, and in those of projects.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Error;
use super::dialect::{Dialect, Entry, Unreadable};
use super::document::lookup;
use super::file::read;
use crate::agent::Environment;

pub struct Definition {
    pub name: String,
    pub file: PathBuf,
    /// The keys in the file that lead to the map that holds it.
    pub section: Vec<String>,
    /// None for one that holds in every project.
    pub project: Option<PathBuf>,
    pub written: Value,
    pub entry: Result<Entry, Unreadable>,
}

impl Definition {
    /// Whether it describes the same server as `other`.
    pub fn matches(&self, other: &Entry) -> bool {
        self.entry.as_ref().is_ok_and(|own| own.server.differences(&other.server).is_empty())
    }
}

/// `folder` and the folders above it, up to the top of its git checkout. Outside a checkout, only `folder`.
pub fn project_folders(folder: &Path) -> Vec<PathBuf> {
    let depth = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    folder.ancestors().take(depth + 1).map(PathBuf::from).collect()
}

/// All that one parsed file defines, with what it keeps for single projects.
pub fn in_file(dialect: &Dialect, file: &Path, settings: &Value, env: &Environment) -> Vec<Definition> {
    let mut found = in_section(dialect, file, settings, &[dialect.section], None, env);
    if let Some(key) = dialect.projects
        && let Some(projects) = settings[key].as_object()
    {
        for folder in projects.keys() {
            let section = [key, folder, dialect.section];
            found.extend(in_section(dialect, file, settings, &section, Some(folder.as_ref()), env));
        }
    }
    found
}

pub fn in_project_file(
    dialect: &Dialect,
    file: &Path,
    project: &Path,
    env: &Environment,
) -> Result<Vec<Definition>, Error> {
    // A project may have a file where a CLI would have its folder.
    if !file.parent().is_some_and(Path::is_dir) {
        return Ok(Vec::new());
    }
    let settings = dialect.format.parse(file, &read(file)?.unwrap_or_default())?;
    Ok(in_section(dialect, file, &settings, &[dialect.section], Some(project), env))
}

fn in_section(
    dialect: &Dialect,
    file: &Path,
    settings: &Value,
    section: &[&str],
    project: Option<&Path>,
    env: &Environment,
) -> Vec<Definition> {
    let Some(Value::Object(servers)) = lookup(settings, section) else { return Vec::new() };
    let definition = |(name, written): (&String, &Value)| Definition {
        name: name.clone(),
        file: file.into(),
        section: section.iter().map(|key| key.to_string()).collect(),
        project: project.map(PathBuf::from),
        written: written.clone(),
        entry: dialect.read(written, env),
    };
    servers.iter().map(definition).collect()
}
