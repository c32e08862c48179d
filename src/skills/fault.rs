//! Why a set cannot be used. A fault is stored, so that every process gives the same answer.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Fault {
    pub cause: Cause,
    /// In our own words. What a server says may quote a key.
    pub detail: String,
    pub request_id: Option<String>,
    pub trace_id: Option<String>,
    /// The value of `exclude` with which the rest of the set would load. Empty if none would help.
    #[serde(default)]
    pub exclude: Box<[String]>,
}

/// Where the registry has a code of its own, this is that code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Cause {
    AuthenticationFailed,
    AuthorizationFailed,
    EntitlementRequired,
    DeliveryDisabled,
    ContainerNotFound,
    ContainerArchived,
    ProjectMismatch,
    RevisionNotFound,
    RevisionRevoked,
    RegistryUnrecoverable,

    NetworkError,
    Timeout,
    ServerError,
    Unreadable,
    InvalidSnapshot,
    UnsupportedServer,
    CacheCorrupt,
    CopyChanged,

    TooManySkills,
    SkillTooLarge,
    SetTooLarge,
    InvalidUtf8,
    Script,
    UnsupportedDescriptor,

    InvalidConfig,
    NoKey,
    NoCache,
    Closed,
    ReentrantLoad,
    ReentrantClose,
    SinkFailed,
}

impl Cause {
    pub(super) fn because(self, detail: impl Into<String>) -> Fault {
        Fault { cause: self, detail: detail.into(), request_id: None, trace_id: None, exclude: Box::default() }
    }

    /// The canonical code and its category.
    fn class(self) -> (&'static str, &'static str) {
        use Cause::*;
        match self {
            AuthenticationFailed
            | AuthorizationFailed
            | EntitlementRequired
            | DeliveryDisabled
            | ContainerNotFound
            | ContainerArchived
            | ProjectMismatch
            | RevisionNotFound
            | RevisionRevoked
            | RegistryUnrecoverable => ("LEARNING_REGISTRY_DENIED", "denial"),
            NetworkError | Timeout | ServerError | Unreadable => ("LEARNING_REGISTRY_STALE", "transient"),
            InvalidSnapshot | UnsupportedServer | CacheCorrupt | CopyChanged => {
                ("LEARNING_REGISTRY_STALE", "integrity")
            }
            TooManySkills => ("LEARNING_SKILLS_TOO_MANY", "validation"),
            SkillTooLarge => ("LEARNING_SKILL_TOO_LARGE", "validation"),
            SetTooLarge => ("LEARNING_SKILLS_TOO_LARGE", "validation"),
            InvalidUtf8 => ("LEARNING_SKILL_INVALID_UTF8", "validation"),
            Script => ("LEARNING_SKILL_SCRIPT", "validation"),
            UnsupportedDescriptor => ("LEARNING_SKILL_UNSUPPORTED_DESCRIPTOR", "validation"),
            InvalidConfig | NoKey => ("LEARNING_REGISTRY_INVALID_CONFIG", "config"),
            NoCache => ("LEARNING_REGISTRY_COLD", "lifecycle"),
            Closed => ("LEARNING_REGISTRY_CLOSED", "lifecycle"),
            ReentrantLoad => ("LEARNING_REGISTRY_REENTRANT_LOAD", "lifecycle"),
            ReentrantClose => ("LEARNING_REGISTRY_REENTRANT_CLOSE", "lifecycle"),
            SinkFailed => ("LEARNING_TELEMETRY_SINK_FAILED", "telemetry"),
        }
    }

    pub fn code(self) -> &'static str {
        self.class().0
    }

    pub fn category(self) -> &'static str {
        self.class().1
    }

    pub fn is_denial(self) -> bool {
        self.category() == "denial"
    }

    pub fn is_retryable(self) -> bool {
        self.category() == "transient"
    }
}

impl Fault {
    /// Its `exclude` as it is written in TOML.
    pub fn exclude_in_toml(&self) -> String {
        toml::Value::from(self.exclude.to_vec()).to_string()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.detail, self.cause.code())
    }
}

impl std::error::Error for Fault {}
