//! `codeman status`

use serde_json::json;

use super::output;
use crate::agent::{Installed, locate};
use crate::config::Agent;
use crate::failure::Failure;
use crate::session::Instance;

/// That a CLI is missing is an answer, not an error.
pub fn run(instance: &Instance, mode: &str, json: bool) -> Result<(), Failure> {
    let agent = instance.registry.get(mode)?;
    match locate(agent, &instance.inheritable()) {
        Ok(installed) => report(agent, &installed, json)?,
        Err(_) if json => output::json(&json!({ "available": false, "path": null, "version": null }))?,
        Err(missing) => {
            let missing = Failure::from(missing);
            output::line(&missing.message)?;
            output::note(&missing.next);
        }
    }
    Ok(())
}

pub fn report(agent: &Agent, installed: &Installed, json: bool) -> std::io::Result<()> {
    if json {
        return output::json(
            &json!({ "available": true, "path": installed.path.to_string_lossy(), "version": installed.version }),
        );
    }
    output::line(&format!("{} {}", agent.label, describe(installed)))
}

pub fn describe(installed: &Installed) -> String {
    format!("{} at {}", installed.version.as_deref().unwrap_or("found"), installed.path.display())
}
