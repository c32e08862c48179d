//! Keeps the MCP servers of the agent CLIs in step: surveys their files, plans the changes, and applies
//! them. A history of digests tells a new server from a deleted one, and a change from a conflict.

mod apply;
mod backup;
mod definition;
mod dialect;
mod document;
mod file;
mod history;
mod plan;
mod report;
mod server;
mod store;
mod survey;
#[cfg(test)]
mod tests;
mod text;
mod verdict;

use std::io;
use std::path::{Path, PathBuf};

pub use apply::{Outcome, Written};
pub use plan::{Cell, Plan, Request, Row};
pub use report::{NO_SERVERS, Note, Tone};
pub use survey::{Absence, LeftOut, Survey, server_names};

/// None of these quotes a file, which may hold keys.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: String },
    #[error("{path}{}: {cause}", .line.map(|line| format!(":{line}")).unwrap_or_default())]
    Invalid { path: PathBuf, line: Option<usize>, cause: String },
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: String },
    #[error("{0} has changed since the plan was made")]
    Changed(PathBuf),
    #[error("{0}, the history of what was synced, is damaged or from a later version")]
    History(PathBuf),
    #[error("there is no MCP server named {name:?}")]
    UnknownServer { name: String, known: Vec<String> },
    #[error("{mode:?} is not among the CLIs that are synced")]
    UnknownMode { mode: String, known: Vec<String> },
    #[error("{mode} has no MCP server named {name} that is switched on")]
    NotInSource { name: String, mode: String },
    #[error("several projects define {name} in different ways: {}", .projects.join(", "))]
    Ambiguous { name: String, projects: Vec<String> },
    #[error("{name} cannot be copied: {why}")]
    HeldBack { name: String, why: String },
    #[error("{mode} keeps its old definition of {name}: {why}")]
    Stuck { name: String, mode: String, why: String },
}

impl Error {
    fn read(path: &Path, error: io::Error) -> Self {
        Self::Read { path: path.into(), cause: error.kind().to_string() }
    }

    fn write(path: &Path, error: io::Error) -> Self {
        Self::Write { path: path.into(), cause: error.kind().to_string() }
    }
}

#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    use crate::config::McpDialect::*;
    let all = [Copilot, Claude, Codex, Gemini, Opencode, Pi, Omp, Grok, Antigravity].map(dialect::Dialect::of);
    let (path, env) = (Path::new("f"), [("TOKEN".into(), "t".into())].into());
    for from in all {
        let Ok(servers) = from.format.parse(path, text).and_then(|file| store::servers(from, path, &file)) else {
            continue;
        };
        let other = serde_json::json!({ "url": "u", "env": { "A": "b" } });
        drop(from.format.set(path, text, &[from.section, "new"], Some(&other)));
        for (name, entry) in &servers {
            drop(from.format.set(path, text, &[from.section, name], Some(&other)));
            drop(from.format.set(path, text, &[from.section, name], None));
            let Ok(dialect::Entry { server, .. }) = from.read(entry, &env) else { continue };
            for to in all {
                let Ok(copy) = to.write(name, &server, &env) else { continue };
                let copy = document::to_object(&copy.fields);
                assert!(to.format.set(path, "", &[to.section, name], Some(&copy)).is_ok());
                assert!(to.read(&copy, &env).is_ok());
            }
        }
    }
}
