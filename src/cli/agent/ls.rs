//! `codeman agent ls`

use serde_json::{Value, json};

use crate::cli::output;
use crate::config::shorten_home;
use crate::failure::Failure;
use crate::session::{Instance, Session};

pub fn run(instance: &Instance, json: bool) -> Result<(), Failure> {
    let sessions = instance.observed_sessions()?;
    if json {
        output::json(&sessions.iter().map(describe).collect())?;
    } else if sessions.is_empty() {
        output::note("No sessions. Start one with `codeman agent spawn`, or open the UI with `codeman`.");
    } else {
        output::table(["ID", "NAME", "MODE", "STATUS", "MODEL", "FOLDER"], sessions.iter().map(row))?;
    }
    Ok(())
}

fn row(session: &Session) -> [String; 6] {
    let Session { info, record, .. } = session;
    let model = session.model().unwrap_or("-").into();
    [info.id.clone(), info.name.clone(), record.mode.clone(), session.describe(), model, shorten_home(&record.folder)]
}

fn describe(session: &Session) -> Value {
    let Session { info, record, reading } = session;
    json!({
        "id": info.id,
        "name": info.name,
        "mode": record.mode,
        "cwd": record.folder,
        "model": session.model(),
        "status": session.status(),
        "reason": reading.reason,
        "exit_code": session.exit_code(),
        "endpoint": record.endpoint,
        "allow_all": record.unattended,
        "parent": record.parent,
        "created": record.created,
    })
}
