//! Knows the agent CLIs: which there are, where they are installed, what their screens mean and what they can run on.

pub mod conversations;
pub mod endpoint;
mod locate;
mod process;
mod registry;
mod screen;

use std::ffi::OsString;

pub use locate::{Installed, locate, npm_prefix_is_writable};
pub use registry::Registry;
pub use screen::Screen;

pub type Environment = std::collections::BTreeMap<String, OsString>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("there is no mode named {mode:?}")]
    UnknownMode { mode: String, known: Vec<String> },
    #[error("{label} is not installed{}", .passed_over.as_ref().map(|why| format!(" ({why})")).unwrap_or_default())]
    NotInstalled { mode: String, label: String, installable: bool, passed_over: Option<String> },
}
