//! `codeman agent ls`

use serde_json::{Value, json};

use crate::cli::output;
use crate::failure::Failure;
use crate::session::{Instance, Session, family_order};

pub fn run(instance: &Instance, json: bool) -> Result<(), Failure> {
    let sessions = instance.observed_sessions()?;
    if json {
        output::json(&sessions.iter().map(describe).collect())?;
    } else if sessions.is_empty() {
        output::note("No sessions. Start one with `codeman agent spawn`, or open the UI with `codeman`.");
        instance.other_hosts().iter().for_each(|host| output::note(&host.hint()));
    } else {
        output::table(
            ["ID", "NAME", "MODE", "STATUS", "MODEL", "FOLDER"],
            family_order(&sessions).into_iter().map(|(index, depth)| row(&sessions[index], depth)),
        )?;
    }
    Ok(())
}

fn row(session: &Session, depth: usize) -> [String; 6] {
    let Session { info, record, .. } = session;
    let name = format!("{}{}", "  ".repeat(depth), info.name);
    let model = session.model().unwrap_or("-").into();
    [info.id.clone(), name, record.mode.clone(), session.describe(), model, record.place()]
}

pub fn describe(session: &Session) -> Value {
    let Session { info, record, reading, .. } = session;
    json!({
        "id": info.id,
        "name": info.name,
        "mode": record.mode,
        "case": record.case,
        "cwd": record.folder,
        "model": session.model(),
        "status": session.status(),
        "reason": reading.dialog.as_ref().map(|dialog| &dialog.reason),
        "question": reading.dialog.as_ref().map(|dialog| &dialog.question),
        "unseen": session.is_unseen(),
        "exit_code": session.exit_code(),
        "endpoint": record.endpoint,
        "allow_all": session.is_unattended(),
        "skills": record.skills.as_ref().map(|given| &given.set),
        "skills_revision": record.skills.as_ref().map(|given| &given.revision),
        "conversation": session.conversation_id(),
        "parent": record.parent,
        "created": record.created,
    })
}
