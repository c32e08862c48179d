//! Verified skills: sets of SKILL.md instructions and their files, which are checked as a whole before an agent is
//! given them. Nothing in a skill is ever run.

mod archive;
mod exclude;
mod fault;
mod given;
mod local;
mod manifest;
mod provider;
mod registry;
mod snapshot;
mod source;
mod store;
mod telemetry;

pub use exclude::Exclude;
pub use fault::{Cause, Fault};
pub use given::Given;
pub use local::read as read_files;
#[cfg(fuzzing)]
pub use manifest::fuzz;
pub use provider::{Load, Provider, Step};
pub use snapshot::{Skill, SkillFile, Snapshot};
pub use store::{Freshness, State, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] crate::config::Error),
    #[error("there is no skill set named {name:?}")]
    Unknown { name: String, known: Vec<String> },
    #[error("the skill set {set} cannot be used: {fault}")]
    Refused { set: String, fault: Fault },
    #[error("time ran out, and the skill set {set} is {}", .status.word())]
    NotReady { set: String, status: Status },
}
