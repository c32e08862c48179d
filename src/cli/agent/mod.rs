//! `codeman agent`

mod ls;
mod spawn;

use std::time::Duration;

use clap::Subcommand;
use serde_json::json;

use super::output;
use crate::failure::Failure;
use crate::session::{Instance, find};

#[derive(Subcommand)]
pub enum Command {
    /// Start an agent in a new tab, and print its id
    Spawn(spawn::Spawn),
    /// List the sessions
    Ls,
    /// End a session and every process in it
    Rm {
        /// An id, the start of one, or a tab's name
        id: String,
    },
}

impl Command {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        match self {
            Self::Spawn(spawn) => spawn.run(instance, json),
            Self::Ls => ls::run(instance, json),
            Self::Rm { id } => {
                let session = find(instance.sessions()?, &id)?;
                instance.remove(&session)?;
                if json {
                    output::json(&json!({ "removed": session.id() }))?;
                }
                Ok(())
            }
        }
    }
}

/// `90s`, `5m`, `2h`, `250ms`, or bare milliseconds.
fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    const FORMS: &str = "expected a time such as 90s, 5m or 1500 (milliseconds), of 30 days at most";
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" | "ms" => 0.001,
        "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => return Err(FORMS),
    };
    let time = number.trim().parse::<f64>().ok().and_then(|count| Duration::try_from_secs_f64(count * unit).ok());
    time.filter(|time| *time <= Duration::from_hours(30 * 24)).ok_or(FORMS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_read_in_every_unit() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..200 {
            let (count, (unit, millis)) = (
                rng.u64(..700),
                *rng.choice(&[("", 1), ("ms", 1), ("S", 1000), ("m", 60_000), ("h", 3_600_000)]).unwrap(),
            );
            assert_eq!(parse_timeout(&format!("{count}{unit}")), Ok(Duration::from_millis(count * millis)));
        }
        for text in ["", "s", "-1", "5d", "1e30s", "nan", "inf", "5é"] {
            assert!(parse_timeout(text).is_err(), "{text}");
        }
    }
}
