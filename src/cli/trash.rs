//! `codeman trash`

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;

use clap::Subcommand;
use serde_json::{Value, json};

use super::output;
use crate::case::worktree::Repository;
use crate::failure::{Code, Failure};
use crate::session::{Instance, TrashItem, TrashListing, format_size};
use crate::terminal::{count, short_age};

#[derive(Subcommand)]
pub enum Command {
    /// List the removed worktrees that held something that git does not have
    Ls {
        /// List only this repository, which may be one that has been moved [default: all]
        #[arg(value_name = "CASE|DIR")]
        folder: Option<PathBuf>,
    },
    /// Bring a worktree back, with its branch and all of its files
    Restore {
        /// Its id, or its branch
        entry: String,
    },
    /// Delete everything in the trash, or one entry, for good
    Empty {
        /// Its id, or its branch
        entry: Option<String>,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

impl Command {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        if let Self::Ls { folder: Some(folder) } = self {
            let (case, folder) = super::case::place(instance, folder)?;
            let repository = instance.discover_trash(&instance.site(case.as_deref(), &folder)?)?;
            return list(instance, Some(&repository), json);
        }
        // These commands work outside a repository too.
        let here = instance.site(None, ".".as_ref()).and_then(|site| instance.discover_trash(&site)).ok();
        match self {
            Self::Ls { .. } => list(instance, None, json),
            Self::Restore { entry } => restore(instance, &entry, here.as_ref(), json),
            Self::Empty { entry, yes } => empty(instance, entry.as_deref(), here.as_ref(), yes, json),
        }
    }
}

fn describe(item: &TrashItem) -> Value {
    let entry = &item.entry;
    json!({
        "id": entry.id,
        "branch": entry.mark.branch,
        "host": if item.location.is_here() { None } else { Some(item.location.name()) },
        "project": item.project.to_string_lossy(),
        "path": item.folder.as_ref().map(|folder| folder.to_string_lossy()),
        "removed": entry.removed,
        "size": item.size,
        "commits": entry.commits,
        "files": entry.paths,
        "file_count": entry.path_count,
    })
}

fn print_table(items: &[TrashItem]) -> io::Result<()> {
    let row = |item: &TrashItem| {
        let entry = &item.entry;
        let (age, size) = (short_age(entry.removed_at()), format_size(item.size));
        [entry.id.clone(), entry.mark.branch.clone(), age, size, item.place(), entry.summary()]
    };
    output::table(["ENTRY", "BRANCH", "AGE", "SIZE", "PROJECT", "KEPT FOR"], items.iter().map(row))
}

fn note_what_is_left_out(errors: Vec<crate::session::Error>) {
    for error in errors {
        output::note(&format!("Part of the trash is left out: {}.", Failure::from(error).message));
    }
}

fn list(instance: &Instance, only: Option<&Repository>, json: bool) -> Result<(), Failure> {
    instance.expire_all_trash();
    let TrashListing { mut items, errors } = instance.measure_trash(|_| true);
    if let Some(repository) = only {
        items.retain(|item| item.is_in(repository));
    }
    if json {
        output::json(&items.iter().map(describe).collect())?;
    } else if !items.is_empty() {
        print_table(&items)?;
    } else if errors.is_empty() {
        output::note("The trash is empty.");
    }
    note_what_is_left_out(errors);
    Ok(())
}

fn restore(instance: &Instance, query: &str, here: Option<&Repository>, json: bool) -> Result<(), Failure> {
    let item = instance.list_trash(|_| true).find(query, here)?;
    let restored = instance.restore_from_trash(&item)?;
    if json {
        output::json(
            &json!({ "id": item.entry.id, "branch": restored.branch, "path": restored.path.to_string_lossy() }),
        )?;
    } else {
        output::line(&item.describe_restored(&restored))?;
    }
    Ok(())
}

fn empty(
    instance: &Instance,
    query: Option<&str>,
    here: Option<&Repository>,
    yes: bool,
    json: bool,
) -> Result<(), Failure> {
    let listing = instance.measure_trash(|_| true);
    let items = match query {
        Some(query) => vec![listing.find(query, here)?],
        None => {
            note_what_is_left_out(listing.errors);
            listing.items
        }
    };
    let amount =
        format!("{} ({})", count(items.len(), "worktree"), format_size(items.iter().map(|item| item.size).sum()));
    if !items.is_empty() && !yes && (json || !confirm(&items, &amount)?) {
        let failure = Failure::new("nothing was deleted", "Answer y, or give --yes, to delete this for good.");
        return Err(failure.with_code(Code::Refused));
    }
    for item in &items {
        instance.delete_from_trash(item)?;
    }
    if json {
        output::json(&items.iter().map(describe).collect())?;
    } else if items.is_empty() {
        output::line("There is nothing to delete.")?;
    } else {
        output::line(&format!("Deleted {amount}."))?;
    }
    Ok(())
}

/// Anything but yes is no, and so is the end of the input.
fn confirm(items: &[TrashItem], amount: &str) -> io::Result<bool> {
    print_table(items)?;
    write!(io::stderr(), "Delete {amount} for good? [y/N] ")?;
    let mut answer = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut answer)?;
    if !io::stdin().is_terminal() || !answer.ends_with(b"\n") {
        output::note("");
    }
    Ok(matches!(&answer.trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes"))
}

/// The line that `doctor` shows. It opens no connection for this.
pub fn summary(instance: &Instance) -> Result<String, Failure> {
    let TrashListing { items, mut errors } = instance.measure_trash(crate::host::Host::is_connected);
    if let Some(error) = errors.pop() {
        return Err(error.into());
    }
    if items.is_empty() {
        return Ok("empty".into());
    }
    let size = format_size(items.iter().map(|item| item.size).sum());
    Ok(format!("{size} in {}; `codeman trash ls` lists them", count(items.len(), "removed worktree")))
}
