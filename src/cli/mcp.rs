//! `codeman mcp`

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use clap::Subcommand;
use serde_json::{Map, Value, json};

use super::output;
use crate::failure::Failure;
use crate::mcp::{Absence, Cell, LeftOut, NO_SERVERS, Note, Outcome, Plan, Request, Row, Survey};
use crate::session::Instance;
use crate::terminal::count;

#[derive(Subcommand)]
pub enum Command {
    /// Show which CLI has which MCP server
    Ls,
    /// Add to each CLI the servers that the others have; shows its plan and asks first
    Sync {
        /// Only this server [default: all]
        name: Option<String>,
        /// Take this CLI's definition, and replace the others' with it
        #[arg(long, value_name = "MODE")]
        from: Option<String>,
        /// Apply the plan without asking. With --json, nothing is changed unless this is given
        #[arg(short, long)]
        yes: bool,
    },
    /// Remove a server from every CLI; shows its plan and asks first
    Rm {
        name: String,
        /// Apply the plan without asking. With --json, nothing is changed unless this is given
        #[arg(short, long)]
        yes: bool,
    },
}

impl Command {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());
        let survey =
            Arc::new(Survey::take(instance.registry.all(), &instance.inheritable(), &instance.paths, &folder)?);
        let plan = |request| Plan::make(&survey, request);
        match self {
            Self::Ls if json => Ok(output::json(&describe(&plan(Request::SYNC_ALL)?))?),
            Self::Ls => Ok(list(&plan(Request::SYNC_ALL)?)?),
            Self::Sync { name, from, yes } => carry_out(instance, &plan(Request::Sync { name, from })?, yes, json),
            Self::Rm { name, yes } => carry_out(instance, &plan(Request::Remove(name))?, yes, json),
        }
    }
}

fn print(notes: impl IntoIterator<Item = Note>) -> io::Result<()> {
    notes.into_iter().try_for_each(|note| output::line(&note.text))
}

fn list(plan: &Plan) -> io::Result<()> {
    if plan.rows.is_empty() {
        output::note(NO_SERVERS);
    } else {
        let modes = plan.survey.clis.iter().map(|cli| cli.mode.clone());
        let heading = ["SERVER".into()].into_iter().chain(modes).chain(["RUNS".into()]).collect();
        let row = |row: &Row| {
            let marks = row.cells.iter().map(|cell| cell.mark().into());
            [row.name.clone()].into_iter().chain(marks).chain(row.summary.clone()).collect()
        };
        output::grid([heading].into_iter().chain(plan.rows.iter().map(row)).collect())?;
        let legend: Vec<_> = plan.legend().iter().map(|cell| format!("{} {}", cell.mark(), cell.word())).collect();
        output::line("")?;
        output::line(&legend.join("  "))?;
    }
    print(plan.exceptions())?;
    if plan.files_to_change() > 0 {
        output::note("`codeman mcp sync` adds those marked +.");
    }
    Ok(())
}

fn carry_out(instance: &Instance, plan: &Plan, yes: bool, json: bool) -> Result<(), Failure> {
    let files = plan.files_to_change();
    if !json {
        let shown = print(plan.changes().into_iter().chain(plan.exceptions()));
        // A reader that has left, such as `head`, does not take back a yes.
        shown.or_else(|error| if yes && error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;
    }
    // A plan that changes no file needs no answer. Applying it records that the CLIs agree.
    let is_applied = yes || (!json && (files == 0 || confirm(files)?));
    let outcomes = if is_applied { plan.apply(&instance.paths)? } else { Vec::new() };
    if json {
        let mut report = describe(plan);
        report["applied"] = is_applied.into();
        report["changes"] = outcomes.iter().map(describe_outcome).collect();
        output::json(&report)?;
    } else if files == 0 {
        output::line(plan.nothing_to_do())?;
    } else if is_applied {
        print(outcomes.iter().map(|outcome| outcome.note(&plan.request)))?;
    } else {
        output::line("Nothing was changed. Answer y, or give --yes, to apply this.")?;
    }
    let failed = outcomes.into_iter().find_map(|outcome| outcome.result.err());
    match failed.or_else(|| plan.shortfall()) {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}

/// Anything but yes is no, and so is the end of the input.
fn confirm(files: usize) -> io::Result<bool> {
    write!(io::stderr(), "Change {}? [y/N] ", count(files, "file"))?;
    let mut answer = Vec::new();
    io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut answer)?;
    if !io::stdin().is_terminal() || !answer.ends_with(b"\n") {
        output::note("");
    }
    Ok(matches!(&answer.trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes"))
}

fn describe(plan: &Plan) -> Value {
    let taking_part =
        plan.survey.clis.iter().map(
            |cli| json!({ "mode": cli.mode, "path": cli.path.to_string_lossy(), "state": "ready", "reason": null }),
        );
    let left_out = plan.survey.left_out.iter().map(|LeftOut { mode, path, why }| {
        let (state, reason) = match why {
            Absence::Unused => ("unused", None),
            Absence::SameFileAs(other) => ("shared", Some(format!("it uses the same file as {other}"))),
            Absence::Broken(error) => ("unreadable", Some(error.to_string())),
        };
        json!({ "mode": mode, "path": path.to_string_lossy(), "state": state, "reason": reason })
    });
    let server = |row: &Row| {
        let cell =
            |cell: &Cell| json!({ "state": cell.word(), "reason": cell.obstacle(), "without": row.dropped(cell) });
        let clis: Map<_, _> =
            plan.survey.clis.iter().map(|cli| cli.mode.clone()).zip(row.cells.iter().map(cell)).collect();
        let projects = plan.projects(row).into_iter();
        let projects: Value =
            projects.map(|(mode, folder)| json!({ "mode": mode, "folder": folder.to_string_lossy() })).collect();
        json!({
            "name": row.name,
            "runs": row.summary,
            "source": row.source(),
            "held_back": row.held_back(),
            "clis": clis,
            "projects": projects,
        })
    };
    json!({ "clis": taking_part.chain(left_out).collect::<Value>(), "servers": plan.rows.iter().map(server).collect::<Value>() })
}

fn describe_outcome(Outcome { mode, path, result }: &Outcome) -> Value {
    let written = result.as_ref().ok();
    json!({
        "mode": mode,
        "path": path.to_string_lossy(),
        "added": written.map_or(&[][..], |written| &written.added),
        "updated": written.map_or(&[][..], |written| &written.updated),
        "removed": written.map_or(&[][..], |written| &written.removed),
        "backup": written.and_then(|written| Some(written.backup.as_ref()?.to_string_lossy())),
        "made_private": written.is_some_and(|written| written.made_private),
        "error": result.as_ref().err().map(ToString::to_string),
    })
}
