//! Decides what changes in each CLI's files. Nothing here writes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::definition::Definition;
use super::dialect::{Dialect, Entry, Obstacle, Translation};
use super::document::to_object;
use super::file::is_read_only;
use super::store::Store;
use super::verdict::{Source, Verdict};
use super::{Absence, Error, Survey};

#[derive(Clone, PartialEq, Eq)]
pub enum Request {
    /// Without `from`, servers are only added. With it, that mode's definitions also replace the others'.
    Sync {
        name: Option<String>,
        from: Option<String>,
    },
    Remove(String),
}

impl Request {
    pub const SYNC_ALL: Self = Self::Sync { name: None, from: None };
}

/// Servers against CLIs.
pub struct Plan {
    pub survey: Arc<Survey>,
    pub request: Request,
    /// The servers that the request is about, by name.
    pub rows: Vec<Row>,
    /// In the order in which they are written.
    pub(super) files: Vec<FileEdits>,
}

pub struct Row {
    pub name: String,
    /// Its transport, and its program or host.
    pub summary: Option<String>,
    /// One for each CLI.
    pub cells: Vec<Cell>,
    pub(super) verdict: Verdict,
}

pub enum Cell {
    Present,
    Disabled,
    Conflict,
    /// It was edited here since the last sync.
    Changed,
    /// It was edited in another CLI since the last sync.
    Outdated,
    /// It was here at the last sync.
    Deleted,
    /// Only some projects have it.
    Project,
    /// And it stays so, for a reason that the whole row shares.
    Missing,
    Add(Translation),
    Update(Translation),
    Remove,
    Unsupported(Obstacle),
    /// It should be updated or removed, and cannot be.
    Stuck(Obstacle),
}

pub(super) struct FileEdits {
    /// The CLI's place among those of the survey.
    pub column: usize,
    pub path: PathBuf,
    pub edits: Vec<Edit>,
}

pub(super) struct Edit {
    pub name: String,
    pub section: Vec<String>,
    pub project: Option<PathBuf>,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub may_hold_secret: bool,
}

/// A plan holds keys.
impl std::fmt::Debug for Plan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Plan").finish_non_exhaustive()
    }
}

impl Plan {
    pub fn make(survey: &Arc<Survey>, request: Request) -> Result<Self, Error> {
        let mut plan = Self { survey: survey.clone(), request: request.clone(), rows: Vec::new(), files: Vec::new() };
        let definitions = survey.clis.iter().flat_map(|cli| &cli.definitions);
        let names: BTreeSet<&String> = definitions.map(|definition| &definition.name).collect();
        let unknown = |name: &String| match survey.errors().next() {
            // It may be in the file that cannot be read.
            Some(error) => error.clone(),
            None => Error::UnknownServer { name: name.clone(), known: names.iter().copied().cloned().collect() },
        };
        match &request {
            Request::Sync { name: Some(name), .. } if !names.contains(name) => return Err(unknown(name)),
            // A removal that was interrupted may have left nothing but the history.
            Request::Remove(name) if !names.contains(name) && !survey.history.knows(name) => return Err(unknown(name)),
            Request::Remove(name) => plan.add_removal(name)?,
            Request::Sync { name: Some(name), from: Some(mode) } => {
                plan.add_row(name, survey.verdict_from(name, survey.store_of(mode)?)?);
            }
            Request::Sync { name: Some(name), from: None } => plan.add_row(name, survey.verdict(name, true)?),
            Request::Sync { name: None, from: Some(mode) } => {
                let source = survey.store_of(mode)?;
                for name in source.entries.keys() {
                    plan.add_row(name, Survey::verdict_of_own(source, name));
                }
            }
            Request::Sync { name: None, from: None } => {
                for name in &names {
                    plan.add_row(name, survey.verdict(name, false)?);
                }
            }
        }
        // A project's entry is known for a copy by its likeness to the user's. Writing projects first lets the retry
        // of an interrupted command still see that.
        plan.files.sort_by_key(|file| (file.edits.iter().all(|edit| edit.project.is_none()), file.column));
        Ok(plan)
    }

    pub fn files_to_change(&self) -> usize {
        self.files.len()
    }

    fn add_row(&mut self, name: &str, verdict: Verdict) {
        let survey = self.survey.clone();
        let mut cells = Vec::new();
        for (column, cli) in survey.clis.iter().enumerate() {
            let cell = match (&verdict, self.standing(cli, name, &verdict)) {
                (Verdict::Copy(source), Cell::Missing | Cell::Project) => self.plan_addition(column, name, source),
                (Verdict::Copy(source), Cell::Deleted) if self.restores_deleted() => {
                    self.plan_addition(column, name, source)
                }
                (Verdict::Copy(source), Cell::Present) if self.replaces() => self.plan_update(column, name, source),
                (_, standing) => standing,
            };
            cells.push(cell);
        }
        let summary = match &verdict {
            Verdict::Copy(source) => Some(source.entry.server.summary()),
            Verdict::Conflict { .. } => None,
            _ => survey.summary_of(name),
        };
        self.rows.push(Row { name: name.into(), summary, cells, verdict });
    }

    fn replaces(&self) -> bool {
        matches!(self.request, Request::Sync { from: Some(_), .. })
    }

    fn restores_deleted(&self) -> bool {
        matches!(self.request, Request::Sync { name: Some(_), from: Some(_) })
    }

    /// How a server stands in one CLI before anything is changed.
    fn standing(&self, cli: &Store, name: &str, verdict: &Verdict) -> Cell {
        if cli.is_off(name) {
            Cell::Disabled
        } else if cli.entries.contains_key(name) {
            match verdict {
                Verdict::Conflict { .. } => Cell::Conflict,
                Verdict::Changed { modes, .. } if modes.contains(&cli.mode) => Cell::Changed,
                Verdict::Changed { .. } => Cell::Outdated,
                _ => Cell::Present,
            }
        } else if self.survey.history.was_deleted(name, cli) {
            Cell::Deleted
        } else if cli.definitions_of(name).next().is_some() {
            Cell::Project
        } else {
            Cell::Missing
        }
    }

    fn plan_addition(&mut self, column: usize, name: &str, source: &Source) -> Cell {
        let survey = self.survey.clone();
        let cli = &survey.clis[column];
        if is_read_only(&cli.path) {
            return Cell::Unsupported(Obstacle::ReadOnly);
        }
        if !source.entry.own_keys.is_empty() {
            return Cell::Unsupported(Obstacle::OwnKeys(source.mode.clone(), source.entry.own_keys.join(", ")));
        }
        if let Some(twin) = self.twin_of(column, name) {
            return Cell::Unsupported(Obstacle::NameTaken(twin.clone()));
        }
        let translation = match cli.translate(name, &source.entry.server, &survey.env) {
            Ok(translation) => translation,
            Err(obstacle) => return Cell::Unsupported(obstacle),
        };
        let edit = Edit {
            name: name.into(),
            section: vec![cli.dialect.section.into()],
            project: None,
            before: None,
            after: Some(to_object(&translation.fields)),
            may_hold_secret: source.entry.server.may_hold_secret(),
        };
        self.add_edit(column, cli.path.clone(), edit);
        Cell::Add(translation)
    }

    /// Another name that this CLI has or is about to get, and cannot tell from `name`.
    fn twin_of(&self, column: usize, name: &str) -> Option<&String> {
        let cli = &self.survey.clis[column];
        if !cli.dialect.folds_dashes {
            return None;
        }
        let planned = self.files.iter().filter(|file| file.column == column).flat_map(|file| &file.edits);
        let mut taken = cli.entries.keys().chain(planned.map(|edit| &edit.name));
        taken.find(|other| other.replace('-', "_") == name.replace('-', "_"))
    }

    /// Updates the CLI's own entry, and the entries of projects that are copies of it.
    fn plan_update(&mut self, column: usize, name: &str, source: &Source) -> Cell {
        let survey = self.survey.clone();
        let (cli, server) = (&survey.clis[column], &source.entry.server);
        let own = cli.entries.get(name).and_then(|entry| entry.as_ref().ok());
        let parts = own.map(|own| own.server.differences(server));
        let is_outdated = |definition: &&Definition| match (&definition.project, &definition.entry) {
            // An entry that only switches the server on has no definition to replace.
            (None, _) => {
                let defines = |keys: &serde_json::Map<_, _>| keys.keys().any(|key| cli.dialect.defines(key));
                parts.as_ref().is_none_or(|parts| !parts.is_empty())
                    && (own.is_none() || definition.written.as_object().is_some_and(defines))
            }
            (Some(_), Ok(entry)) => {
                let is_copy =
                    own.is_some_and(|own| definition.matches(own)) || survey.history.had_as(name, cli, &entry.server);
                is_copy && !definition.matches(&source.entry) && !Dialect::is_switched_off(&definition.written)
            }
            (Some(_), Err(_)) => false,
        };
        let outdated: Vec<&Definition> = cli.definitions_of(name).filter(is_outdated).collect();
        if outdated.is_empty() {
            return Cell::Present;
        }
        if outdated.iter().any(|definition| is_read_only(&definition.file)) {
            return Cell::Stuck(Obstacle::ReadOnly);
        }
        // Settings such as OAuth's were meant for the old address.
        if let (Some(own), Some(parts)) = (own, &parts)
            && !own.own_keys.is_empty()
            && (parts.contains(&"url") || parts.contains(&"transport"))
        {
            return Cell::Stuck(Obstacle::OwnKeys(cli.mode.clone(), own.own_keys.join(", ")));
        }
        let translation = match cli.translate(name, server, &survey.env) {
            Ok(translation) => translation,
            Err(obstacle) => return Cell::Stuck(obstacle),
        };
        for definition in outdated {
            let after = cli.dialect.redefined(&definition.written, &translation.fields);
            let edit = Edit { may_hold_secret: server.may_hold_secret(), ..Edit::of(definition, Some(after)) };
            self.add_edit(column, definition.file.clone(), edit);
        }
        Cell::Update(translation)
    }

    /// Removes the user's entries, the current project's, and those of other projects that are the same server.
    fn add_removal(&mut self, name: &str) -> Result<(), Error> {
        let survey = self.survey.clone();
        let all = || survey.clis.iter().flat_map(|cli| cli.definitions_of(name));
        let is_meant = |definition: &Definition| definition.project.is_none() || survey.is_here(definition);
        let mut meant: Vec<&Definition> = all().filter(|definition| is_meant(definition)).collect();
        if meant.is_empty() {
            meant.extend(survey.project_definition(name, &survey.clis)?.map(|(_, definition)| definition));
        }
        let servers: Vec<&Entry> = meant.iter().filter_map(|definition| definition.entry.as_ref().ok()).collect();
        let mut cells = Vec::new();
        for (column, cli) in survey.clis.iter().enumerate() {
            let mut cell = if cli.definitions_of(name).next().is_some() { Cell::Project } else { Cell::Missing };
            for definition in cli.definitions_of(name) {
                if !is_meant(definition) && !servers.iter().any(|server| definition.matches(server)) {
                    continue;
                }
                if is_read_only(&definition.file) {
                    cell = Cell::Stuck(Obstacle::ReadOnly);
                    break;
                }
                self.add_edit(column, definition.file.clone(), Edit::of(definition, None));
                cell = Cell::Remove;
            }
            cells.push(cell);
        }
        self.rows.push(Row { name: name.into(), summary: survey.summary_of(name), cells, verdict: Verdict::Remove });
        Ok(())
    }

    fn add_edit(&mut self, column: usize, path: PathBuf, edit: Edit) {
        match self.files.iter_mut().find(|file| file.path == path) {
            Some(file) => file.edits.push(edit),
            None => self.files.push(FileEdits { column, path, edits: vec![edit] }),
        }
    }
}

impl Edit {
    fn of(definition: &Definition, after: Option<Value>) -> Self {
        Self {
            name: definition.name.clone(),
            section: definition.section.clone(),
            project: definition.project.clone(),
            before: Some(definition.written.clone()),
            after,
            may_hold_secret: false,
        }
    }
}

impl Survey {
    /// A CLI that shares its file with another stands for that one.
    fn store_of(&self, mode: &str) -> Result<&Store, Error> {
        let is_named = |known: &str| known.eq_ignore_ascii_case(mode.trim());
        if let Some(cli) = self.clis.iter().find(|cli| is_named(&cli.mode)) {
            return Ok(cli);
        }
        match self.left_out.iter().find(|cli| is_named(&cli.mode)).map(|cli| &cli.why) {
            Some(Absence::SameFileAs(other)) if !is_named(other) => self.store_of(other),
            Some(Absence::Broken(error)) => Err(error.clone()),
            _ => {
                let known = self.clis.iter().map(|cli| cli.mode.clone()).collect();
                Err(Error::UnknownMode { mode: mode.into(), known })
            }
        }
    }

    fn summary_of(&self, name: &str) -> Option<String> {
        let mut definitions = self.clis.iter().flat_map(|cli| cli.definitions_of(name));
        definitions.find_map(|definition| Some(definition.entry.as_ref().ok()?.server.summary()))
    }
}
