//! Knows the agent CLIs: which there are, where they are installed, what their screens mean and what they can run on.

pub mod conversations;
pub mod endpoint;
mod locate;
mod process;
mod registry;
mod screen;
pub mod secrets;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use locate::{Installed, forget_version, locate, locate_again, npm_prefix_is_writable, program_of};
pub use process::output_within;
pub use registry::Registry;
pub use screen::Screen;

use crate::config::Agent;
use crate::host::Host;

pub type Environment = std::collections::BTreeMap<String, OsString>;

/// This process's variables, without any whose name is not UTF-8.
pub fn own_environment() -> Environment {
    std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect()
}

/// With the variables that the config sets for this CLI, which it gets only on this machine.
pub fn with_settings(agent: &Agent, host: &Host, inherited: &Environment) -> Environment {
    let set = agent.env.set.iter().filter(|_| host.is_here()).map(|(name, value)| (name.clone(), value.into()));
    inherited.clone().into_iter().chain(set).collect()
}

/// The first of these folders that does not start with a `$VARIABLE` that is unset. `~` is `$HOME`.
pub fn first_folder(templates: &[String], env: &Environment) -> Option<PathBuf> {
    templates.iter().find_map(|template| {
        let (first, rest) = template.split_once('/').unwrap_or((template, ""));
        let Some(variable) = first.strip_prefix('$').or((first == "~").then_some("HOME")) else {
            return Some(template.into());
        };
        Some(Path::new(env.get(variable).filter(|value| !value.is_empty())?).join(rest).components().collect())
    })
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("there is no mode named {mode:?}")]
    UnknownMode { mode: String, known: Vec<String> },
    #[error("{label} is not installed{}{}", .on.as_ref().map(|host| format!(" on {host}")).unwrap_or_default(), .passed_over.as_ref().map(|why| format!(" ({why})")).unwrap_or_default())]
    NotInstalled { mode: String, label: String, on: Option<String>, installable: bool, passed_over: Option<String> },
}
