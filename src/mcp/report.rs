//! A plan and its outcome in words, the same for the commands and the UI. No value from a definition is in them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::plan::Edit;
use super::verdict::Verdict;
use super::{Absence, Cell, Error, Outcome, Plan, Request, Row};
use crate::config::shorten_home;
use crate::terminal::count;

pub const NO_SERVERS: &str = "No MCP servers. Add one with a CLI's own command, such as `copilot mcp add`.";

#[derive(Clone)]
pub struct Note {
    pub tone: Tone,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Quiet,
    Warning,
    Error,
}

impl Cell {
    pub fn word(&self) -> &'static str {
        self.word_and_mark().0
    }

    /// Its sign in a grid.
    pub fn mark(&self) -> &'static str {
        self.word_and_mark().1
    }

    fn word_and_mark(&self) -> (&'static str, &'static str) {
        match self {
            Self::Present => ("present", "✓"),
            Self::Disabled => ("disabled", "○"),
            Self::Conflict => ("conflict", "!"),
            Self::Changed => ("changed", "*"),
            Self::Outdated => ("outdated", "<"),
            Self::Deleted => ("deleted", "d"),
            Self::Project => ("project", "p"),
            Self::Missing => ("missing", "·"),
            Self::Add(_) => ("add", "+"),
            Self::Update(_) => ("update", "~"),
            Self::Remove => ("remove", "-"),
            Self::Unsupported(_) | Self::Stuck(_) => ("unsupported", "×"),
        }
    }

    /// Why it cannot be added, updated or removed.
    pub fn obstacle(&self) -> Option<String> {
        match self {
            Self::Unsupported(why) | Self::Stuck(why) => Some(why.to_string()),
            _ => None,
        }
    }
}

fn listed(parts: &BTreeSet<&str>) -> String {
    parts.iter().copied().collect::<Vec<_>>().join(", ")
}

impl Row {
    /// The mode whose definition is copied.
    pub fn source(&self) -> Option<&str> {
        if let Verdict::Copy(source) = &self.verdict { Some(&source.mode) } else { None }
    }

    /// Why it is copied nowhere.
    pub fn held_back(&self) -> Option<String> {
        Some(match &self.verdict {
            Verdict::Copy(_) | Verdict::Remove => return None,
            Verdict::Disabled => "it is disabled".into(),
            Verdict::InProjects => "it belongs to a project".into(),
            Verdict::Deleted(modes) => format!("it was deleted from {}", modes.join(", ")),
            Verdict::Changed { modes, parts } => format!("its {} changed in {}", listed(parts), modes.join(", ")),
            Verdict::Conflict { sides, parts } => {
                let sides: Vec<_> = sides.iter().map(|modes| modes.join(", ")).collect();
                format!("a conflict in {} between {}", listed(parts), sides.join(" and "))
            }
            Verdict::Unreadable(mode, why) => format!("its entry in {mode} {why}"),
            Verdict::OwnKeys(mode, keys) => {
                format!("its entry in {mode} has settings of its own ({})", keys.join(", "))
            }
        })
    }

    /// The settings that a copy in this cell does without.
    pub fn dropped<'a>(&'a self, cell: &'a Cell) -> Vec<&'a str> {
        let (Verdict::Copy(source), Cell::Add(translation) | Cell::Update(translation)) = (&self.verdict, cell) else {
            return Vec::new();
        };
        source.entry.preferences.iter().map(String::as_str).chain(translation.dropped.iter().copied()).collect()
    }
}

impl Plan {
    /// What the marks in use mean.
    pub fn legend(&self) -> Vec<&Cell> {
        let mut cells: Vec<_> = self.rows.iter().flat_map(|row| &row.cells).collect();
        cells.sort_by_key(|cell| cell.word());
        cells.dedup_by_key(|cell| cell.word());
        cells
    }

    /// What to say of a plan that changes no file.
    pub fn nothing_to_do(&self) -> &'static str {
        match self.request {
            Request::Sync { from: None, .. } => "Nothing to add.",
            Request::Sync { .. } => "Nothing to change.",
            Request::Remove(_) => "Nothing to remove.",
        }
    }

    /// The modes that a server could be copied from, with those first where it was changed.
    pub fn sources(&self, row: &Row) -> Vec<&str> {
        let mut holders: Vec<_> = self.survey.clis.iter().zip(&row.cells).collect();
        holders.retain(|(cli, _)| !cli.is_off(&row.name) && cli.definitions_of(&row.name).next().is_some());
        holders.sort_by_key(|(_, cell)| !matches!(cell, Cell::Changed));
        holders.into_iter().map(|(cli, _)| cli.mode.as_str()).collect()
    }

    /// The projects that define a server, each with the mode that has it there.
    pub fn projects(&self, row: &Row) -> Vec<(&str, &PathBuf)> {
        let mut projects = Vec::new();
        for cli in &self.survey.clis {
            let folders = cli.definitions_of(&row.name).filter_map(|definition| definition.project.as_ref());
            projects.extend(folders.map(|folder| (cli.mode.as_str(), folder)));
        }
        projects
    }

    /// The first reason why applying this plan would not do all that was asked.
    pub fn shortfall(&self) -> Option<Error> {
        if let Some(error) = self.survey.errors().next() {
            return Some(error.clone());
        }
        for row in &self.rows {
            let name = row.name.clone();
            if let (Request::Sync { name: Some(_), .. }, Some(why)) = (&self.request, row.held_back()) {
                return Some(Error::HeldBack { name, why });
            }
            for (cli, cell) in self.survey.clis.iter().zip(&row.cells) {
                if let Cell::Stuck(why) = cell {
                    return Some(Error::Stuck { name, mode: cli.mode.clone(), why: why.to_string() });
                }
            }
        }
        None
    }

    /// What applying it would write.
    pub fn changes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for row in &self.rows {
            if let Verdict::Copy(source) = &row.verdict
                && let Some(project) = &source.project
                && !self.files.is_empty()
            {
                let (project, runs) = (shorten_home(project), source.entry.server.summary());
                let text = format!("{} ({runs}) is taken from {} in the project {project}.", row.name, source.mode);
                notes.push(Note { tone: Tone::Warning, text });
            }
        }
        for file in &self.files {
            let cli = &self.survey.clis[file.column];
            for verb in ["Add to", "Update in", "Remove from"] {
                let edits = file.edits.iter().filter(|edit| verb_of(edit) == verb);
                let names: Vec<_> = edits.map(|edit| self.describe_edit(file.column, edit)).collect();
                if !names.is_empty() {
                    let text = format!("{verb} {} ({}): {}", cli.mode, shorten_home(&file.path), names.join(", "));
                    notes.push(Note { tone: Tone::Good, text });
                }
            }
        }
        for row in &self.rows {
            let dropped = |cell: &Cell| Some(row.dropped(cell).join(", ")).filter(|dropped| !dropped.is_empty());
            for (dropped, modes) in self.grouped(row, &dropped) {
                let text = format!("{} goes to {modes} without its {dropped}.", row.name);
                notes.push(Note { tone: Tone::Warning, text });
            }
        }
        notes
    }

    /// The server's name, and what else the user should know before agreeing.
    fn describe_edit(&self, column: usize, edit: &Edit) -> String {
        let cli = &self.survey.clis[column];
        let mut text = edit.name.clone();
        let read = |entry| cli.dialect.read(entry, &self.survey.env);
        match (edit.before.as_ref().map(read), edit.after.as_ref().map(read)) {
            (Some(Ok(old)), Some(Ok(new))) => {
                text += &format!(" (its {})", old.server.differences(&new.server).join(", "));
            }
            (None, _) if self.survey.history.was_deleted(&edit.name, cli) => text += " (which was deleted there)",
            _ => {}
        }
        if let Some(project) = &edit.project {
            text += &format!(" in the project {}", shorten_home(project));
        }
        text
    }

    /// What the user can do about a server that is copied nowhere.
    fn advice(&self, row: &Row) -> String {
        let name = shlex::try_quote(&row.name).unwrap_or_default();
        let source = self.sources(row).first().copied().unwrap_or("MODE");
        match &row.verdict {
            Verdict::Deleted(_) => format!(
                " `codeman mcp rm {name}` removes it from the others; `codeman mcp sync {name} --from {source}` puts it back."
            ),
            Verdict::Changed { .. } => format!(" `codeman mcp sync {name} --from {source}` updates the others."),
            Verdict::Conflict { .. } => format!(" Rename one, or choose with `codeman mcp sync {name} --from MODE`."),
            Verdict::InProjects => format!(" `codeman mcp sync {name} --from {source}` gives it to every CLI."),
            _ => String::new(),
        }
    }

    fn row_exceptions(&self, row: &Row, notes: &mut Vec<Note>) {
        let name = &row.name;
        let projects = self.projects(row);
        let is_everywhere = row.cells.iter().all(|cell| matches!(cell, Cell::Present | Cell::Disabled));
        if let Some(mut why) = row.held_back()
            && !is_everywhere
        {
            if let Verdict::InProjects = row.verdict {
                let places = projects.iter().map(|(mode, folder)| format!("{mode} in {}", shorten_home(folder)));
                why += &format!(" ({})", places.collect::<Vec<_>>().join(", "));
            }
            let is_usual = matches!(row.verdict, Verdict::Disabled | Verdict::InProjects);
            let tone = if is_usual { Tone::Quiet } else { Tone::Warning };
            notes.push(Note { tone, text: format!("{name} is not copied: {why}.{}", self.advice(row)) });
        }
        let mut warn = |text| notes.push(Note { tone: Tone::Warning, text });
        let unsupported = |cell: &Cell| if let Cell::Unsupported(why) = cell { Some(why.to_string()) } else { None };
        for (why, modes) in self.grouped(row, &unsupported) {
            warn(format!("{name} is not copied to {modes}: {why}."));
        }
        let stuck = |cell: &Cell| if let Cell::Stuck(why) = cell { Some(why.to_string()) } else { None };
        for (why, modes) in self.grouped(row, &stuck) {
            warn(format!("{name} stays as it is in {modes}: {why}."));
        }
        // A project's own definition hides the user's there, so a user who changes or removes one should know of it.
        for (column, cli) in self.survey.clis.iter().enumerate() {
            for definition in cli.definitions_of(name) {
                let Some(project) = &definition.project else { continue };
                let edits = self.files.iter().filter(|file| file.column == column).flat_map(|file| &file.edits);
                let is_edited = edits.into_iter().any(|edit| edit.name == *name && edit.project == definition.project);
                let differs = match &row.verdict {
                    Verdict::Copy(source) => !definition.matches(&source.entry),
                    Verdict::Remove => true,
                    _ => false,
                };
                if differs && !is_edited {
                    warn(format!("{} has another {name} in the project {}.", cli.mode, shorten_home(project)));
                }
            }
        }
    }

    /// What it would leave, and why.
    pub fn exceptions(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for row in &self.rows {
            self.row_exceptions(row, &mut notes);
        }
        for error in self.survey.clis.iter().flat_map(|cli| &cli.project_errors) {
            notes.push(Note { tone: Tone::Warning, text: format!("A file of this project is left out: {error}.") });
        }
        let mut unused = Vec::new();
        for cli in &self.survey.left_out {
            let (tone, why) = match &cli.why {
                Absence::Unused => {
                    unused.push(cli.mode.as_str());
                    continue;
                }
                Absence::SameFileAs(other) => (Tone::Quiet, format!("it uses the same file as {other}")),
                Absence::Broken(error) => (Tone::Error, error.to_string()),
            };
            notes.push(Note { tone, text: format!("{} is left out: {why}.", cli.mode) });
        }
        if !unused.is_empty() {
            notes.push(Note {
                tone: Tone::Quiet,
                text: format!("Neither installed nor configured: {}.", unused.join(", ")),
            });
        }
        notes
    }

    /// Each thing that there is to say about a row's cells, with the modes that it is true of.
    fn grouped(&self, row: &Row, remark: &dyn Fn(&Cell) -> Option<String>) -> Vec<(String, String)> {
        let mut groups: Vec<(String, String)> = Vec::new();
        for (remark, cli) in
            row.cells.iter().zip(&self.survey.clis).filter_map(|(cell, cli)| Some((remark(cell)?, cli)))
        {
            match groups.iter_mut().find(|(known, _)| *known == remark) {
                Some((_, modes)) => *modes += &format!(", {}", cli.mode),
                None => groups.push((remark, cli.mode.clone())),
            }
        }
        groups
    }
}

fn verb_of(edit: &Edit) -> &'static str {
    match (&edit.before, &edit.after) {
        (None, _) => "Add to",
        (Some(_), Some(_)) => "Update in",
        (Some(_), None) => "Remove from",
    }
}

impl Outcome {
    pub fn note(&self, request: &Request) -> Note {
        let mode = &self.mode;
        let written = match &self.result {
            Ok(written) => written,
            Err(error) => {
                let done = if let Request::Sync { from: None, .. } = request { "added to" } else { "changed in" };
                return Note { tone: Tone::Error, text: format!("Nothing was {done} {mode}: {error}.") };
            }
        };
        let mut sentences = Vec::new();
        for (verb, names, preposition) in [
            ("Added", &written.added, "to"),
            ("Updated", &written.updated, "in"),
            ("Removed", &written.removed, "from"),
        ] {
            if !names.is_empty() {
                sentences.push(format!("{verb} {} {preposition} {mode}.", count(names.len(), "server")));
            }
        }
        if sentences.is_empty() {
            return Note { tone: Tone::Quiet, text: format!("{mode} was up to date already.") };
        }
        if written.made_private {
            sentences.push("Its file may now hold a secret, so only you can read it.".into());
        }
        if let Some(backup) = &written.backup {
            sentences.push(format!("Backup: {}", shorten_home(backup)));
        }
        Note { tone: Tone::Good, text: sentences.join(" ") }
    }
}
