//! `codeman skills`

use std::time::{Duration, Instant, SystemTime};

use clap::Subcommand;
use serde_json::{Value, json};

use super::output;
use crate::failure::Failure;
use crate::session::Instance;
use crate::skills::{Fault, Provider, State, Status, Step};

#[derive(Subcommand)]
pub enum Command {
    /// Load a set from its source now, and verify it
    Sync {
        /// [default: all]
        set: Option<String>,
        /// Use only the last verified snapshot, and ask no source
        #[arg(long)]
        cached: bool,
    },
    /// Show how the sets stand, without loading any
    Status {
        /// [default: all]
        set: Option<String>,
        /// Wait this long for them to be ready: 90s, 5m, or milliseconds
        #[arg(short, long, value_parser = super::agent::parse_timeout, value_name = "T")]
        wait: Option<Duration>,
    },
    /// Refuse a set to every later launch. Running agents keep it
    Close { set: String },
    /// Forget a set's denial, its close and its cache
    Reset { set: String },
}

impl Command {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let name = match &self {
            Self::Sync { set, .. } | Self::Status { set, .. } => set.as_ref(),
            Self::Close { set } | Self::Reset { set } => Some(set),
        };
        let sets: Vec<Provider> = match name {
            Some(name) => vec![Provider::find(&instance.config, &instance.paths, name)?],
            None => Provider::all(&instance.config, &instance.paths).collect(),
        };
        let start = Instant::now();
        let apply = |set: &Provider| match self {
            Self::Sync { cached, .. } => set.take(if cached { Step::UseCache } else { Step::Sync }),
            Self::Status { wait, .. } => {
                wait.map_or(Ok(()), |limit| set.wait_until_ready(limit.saturating_sub(start.elapsed())))
            }
            Self::Close { .. } => set.take(Step::Close),
            Self::Reset { .. } => set.take(Step::Reset),
        };
        // One set that fails does not keep the others from their turn.
        let results: Vec<_> = sets.iter().map(apply).collect();
        let shown = sets.iter().zip(&results).map(|(set, result)| (set, set.state_after(result)));
        if json {
            output::json(&shown.map(|(set, state)| describe(set, &state)).collect())?;
        } else if sets.is_empty() {
            output::note("No skill sets. Add one to the config as [skills.NAME].");
        } else {
            let rows = shown.map(|(set, state)| row(set, &state));
            output::table(["SET", "STATUS", "SKILLS", "REVISION", "SOURCE", "PROBLEM"], rows)?;
        }
        Ok(results.into_iter().collect::<Result<(), _>>()?)
    }
}

fn row(set: &Provider, state: &State) -> [String; 6] {
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    [
        set.name.into(),
        state.describe(),
        or_dash(state.revision.as_ref().map(|_| state.skills.len().to_string())),
        or_dash(state.revision.clone()),
        set.origin(),
        or_dash(state.fault.as_ref().map(|fault| fault.detail.clone())),
    ]
}

fn describe(set: &Provider, state: &State) -> Value {
    let error = |fault: &Fault| {
        json!({
            "code": fault.cause.code(),
            "cause": fault.cause,
            "category": fault.cause.category(),
            "retryable": fault.cause.is_retryable(),
            "message": fault.detail,
            "exclude": fault.exclude,
            "request_id": fault.request_id,
            "trace_id": fault.trace_id,
        })
    };
    let checked = state.checked.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    json!({
        "name": set.name,
        "source": set.origin(),
        "status": state.status,
        "ready": state.status == Status::Ready,
        "freshness": state.freshness,
        "revision": state.revision,
        "skills": state.skills,
        "on_request": state.on_request,
        "checked": checked.map(|time| time.as_secs()),
        "error": state.fault.as_ref().map(error),
    })
}
