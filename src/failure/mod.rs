//! Every error as the user meets it: what went wrong, what to do next, and the exit code.

mod advice;
mod endpoint;
mod worktrees;

use std::error::Error;
use std::io;

use crate::terminal::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    /// The reader of our output has left, which is no fault.
    Silent = 0,
    Error = 1,
    TimedOut = 2,
    Dead = 3,
    Refused = 4,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub message: String,
    pub next: String,
    pub code: Code,
    /// What the log may keep of it: its kind, or the place that made it. Never a value that it quotes.
    pub gist: String,
}

impl Failure {
    #[track_caller]
    pub fn new(message: impl AsRef<str>, next: impl AsRef<str>) -> Self {
        let gist = format!("failure at {}", std::panic::Location::caller());
        Self { message: printable(message.as_ref()), next: printable(next.as_ref()), code: Code::Error, gist }
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    fn caused_by<E: Error + 'static>(error: &E, next: impl AsRef<str>) -> Self {
        let chain = || std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        // The system's number for an error adds nothing to its words.
        let words = |text: String| text.split(" (os error ").next().unwrap_or_default().to_owned();
        let message = chain().map(|error| words(error.to_string())).collect::<Vec<_>>().join(": ");
        let system = chain().find_map(|error| error.downcast_ref::<io::Error>());
        let gist = kind_of(error) + &system.map(|error| format!(": {}", error.kind())).unwrap_or_default();
        Self { gist, ..Self::new(message, next) }
    }
}

/// Such as `session::Error::Blocked`. A derived `Debug` begins with the variant's name.
pub fn kind_of<E: Error>(error: &E) -> String {
    let variant: String = format!("{error:?}").chars().take_while(char::is_ascii_alphanumeric).collect();
    // Its public name, also where it is declared in a file of its own.
    let name = std::any::type_name::<E>().trim_start_matches("codeman::").replace("::error::", "::");
    format!("{name}::{variant}")
}
