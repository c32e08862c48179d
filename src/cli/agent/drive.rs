//! `codeman agent send`, `wait`, `read` and `interrupt`

use std::io::Read;
use std::time::Duration;

use clap::ValueEnum;
use serde_json::json;

use crate::cli::output;
use crate::config::Status;
use crate::failure::Failure;
use crate::session::{self, Instance, MAX_TEXT, Watched};

#[derive(clap::Args)]
pub struct Target {
    /// An id, the start of one, or a tab's name
    id: String,
}

#[derive(clap::Args)]
pub struct Waiting {
    /// What to wait for, as a comma list [default: idle]
    #[arg(short, long, value_delimiter = ',', ignore_case = true, value_name = "SIGNALS")]
    until: Vec<Signal>,
    /// How long to wait: 90s, 5m, or milliseconds
    #[arg(short, long, default_value = "60s", value_parser = super::parse_timeout, value_name = "T")]
    timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Signal {
    Idle,
    Working,
    Blocked,
    Exit,
    Stop,
}

impl Waiting {
    fn signals(&self) -> Vec<session::Signal> {
        let signal = |signal: &Signal| match signal {
            Signal::Idle => session::Signal::Is(Status::Idle),
            Signal::Working => session::Signal::Is(Status::Working),
            Signal::Blocked => session::Signal::Is(Status::Blocked),
            Signal::Exit => session::Signal::Is(Status::Exited),
            Signal::Stop => session::Signal::Stop,
        };
        if self.until.is_empty() { &[Signal::Idle] } else { &self.until[..] }.iter().map(signal).collect()
    }
}

#[derive(clap::Args)]
pub struct Send {
    #[command(flatten)]
    target: Target,
    /// The text, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Wait until the turn that this starts has ended. --until implies it
    #[arg(short, long)]
    wait: bool,
    /// Leave the text in the composer
    #[arg(long, conflicts_with_all = ["wait", "until"])]
    no_enter: bool,
    #[command(flatten)]
    waiting: Waiting,
}

impl Send {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let wanted = self.waiting.signals();
        let mut text = self.text;
        if text == "-" {
            let mut bytes = Vec::new();
            // Twice the limit, because CRLF counts as one.
            std::io::stdin().take(2 * MAX_TEXT as u64 + 8).read_to_end(&mut bytes)?;
            text = String::from_utf8(bytes).map_err(|_| {
                Failure::new("standard input is not UTF-8 text of 1 MiB at most", "Send text, or the path of the file.")
            })?;
        }
        let mut watched = instance.watch(&self.target.id, self.waiting.timeout)?;
        watched.check_signals(&wanted)?;
        let sent = watched.send(&text, !self.no_enter)?;
        let waits = self.wait || !self.waiting.until.is_empty();
        let ended = if waits { watched.await_turn(sent, &wanted) } else { Ok(()) };
        report(&watched, json, ended)
    }
}

#[derive(clap::Args)]
pub struct Wait {
    #[command(flatten)]
    target: Target,
    /// Wait until its answer has this text in it
    #[arg(short = 'm', long = "match", conflicts_with = "until", value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

impl Wait {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let wanted = self.waiting.signals();
        let mut watched = instance.watch(&self.target.id, self.waiting.timeout)?;
        watched.check_signals(&wanted)?;
        let ended = match &self.text {
            Some(text) => watched.await_text(text),
            None => watched.await_status(&wanted),
        };
        report(&watched, json, ended)
    }
}

impl Target {
    pub fn read(self, instance: &Instance, full: bool, json: bool) -> Result<(), Failure> {
        let mut watched = instance.watch(&self.id, Duration::ZERO)?;
        let text = watched.read(full)?;
        if json {
            return Ok(output::json(&json!({ "id": watched.session.id(), "text": text }))?);
        }
        Ok(output::text(&text)?)
    }

    pub fn interrupt(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let mut watched = instance.watch(&self.id, Duration::ZERO)?;
        let ended = watched.interrupt();
        report(&watched, json, ended)
    }

    pub fn remove(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let id = instance.remove_by_query(&self.id)?;
        if json {
            output::json(&json!({ "removed": id }))?;
        }
        Ok(())
    }
}

/// With `--json`, the session as it was last seen, however the command ended.
fn report(watched: &Watched, json: bool, ended: Result<(), crate::session::Error>) -> Result<(), Failure> {
    if json {
        output::json(&super::ls::describe(&watched.session))?;
    }
    Ok(ended?)
}
