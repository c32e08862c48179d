//! Carries a plan out, one file at a time. It can be killed at any point, and run again.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::document::lookup;
use super::file::{OWNER_ONLY, Staged, read, real};
use super::history::History;
use super::plan::FileEdits;
use super::store::Store;
use super::{Error, Plan, backup};
use crate::config::Paths;

pub struct Outcome {
    pub mode: String,
    pub path: PathBuf,
    pub result: Result<Written, Error>,
}

#[derive(Debug, Default)]
pub struct Written {
    pub added: Vec<String>,
    pub updated: Vec<String>,
    pub removed: Vec<String>,
    /// None if the file is new.
    pub backup: Option<PathBuf>,
    /// Others could read the file, and no longer can.
    pub made_private: bool,
}

impl Plan {
    /// Changes what was planned and nothing else, and brings the history up to date. A file that fails does not stop
    /// the others.
    pub fn apply(&self, paths: &Paths) -> Result<Vec<Outcome>, Error> {
        let no_lock = |error| Error::Write { path: paths.state.clone(), cause: format!("{error}") };
        let _lock = paths.lock("mcp").map_err(no_lock)?;
        let mut history = History::load(paths)?;
        // A source is recorded before it is copied, or else a copy could bring it back once it is deleted.
        history.record_agreed(&self.survey.clis);
        history.save(paths)?;
        // Only now, because the history that a killed process left needs its staged file to be read rightly.
        self.remove_leftovers(paths);

        let mut outcomes = Vec::new();
        for file in &self.files {
            let result = self.edit_file(file, &mut history, paths);
            outcomes.push(Outcome {
                mode: self.survey.clis[file.column].mode.clone(),
                path: file.path.clone(),
                result,
            });
        }

        let reload = |cli: &Store| Store::load(&cli.mode, cli.dialect, &cli.path, &cli.files, &self.survey.env);
        if let Ok(clis) = self.survey.clis.iter().map(reload).collect::<Result<Vec<_>, _>>() {
            history.record_agreed(&clis);
            // A file that cannot be read may still have a server that the others have lost.
            if self.survey.errors().next().is_none() {
                history.forget_removed(&clis);
            }
        }
        history.save(paths)?;
        Ok(outcomes)
    }

    fn remove_leftovers(&self, paths: &Paths) {
        Staged::remove_leftover(&History::path(paths), paths);
        for cli in &self.survey.clis {
            let in_project = |folder: &PathBuf| -> Vec<_> {
                cli.dialect.project_files.iter().map(|name| folder.join(name)).collect()
            };
            for file in cli.files.iter().cloned().chain(self.survey.project_folders.iter().flat_map(in_project)) {
                Staged::remove_leftover(&real(&file), paths);
                Staged::remove_leftover(&backup::path_for(cli, &file), paths);
            }
        }
    }

    fn edit_file(&self, file: &FileEdits, history: &mut History, paths: &Paths) -> Result<Written, Error> {
        let (cli, path) = (&self.survey.clis[file.column], &file.path);
        // Read afresh: the user took their time, and a running CLI keeps other things in this file.
        let old = read(path)?;
        let mut text = old.clone().unwrap_or_default();
        let settings = cli.dialect.format.parse(path, &text)?;
        let (mut written, mut copies, mut has_secret) = (Written::default(), Vec::new(), false);
        for edit in &file.edits {
            let keys: Vec<&str> = edit.section.iter().chain([&edit.name]).map(String::as_str).collect();
            let current = lookup(&settings, &keys);
            if current == edit.after.as_ref() {
                continue;
            }
            if current != edit.before.as_ref() {
                return Err(Error::Changed(path.clone()));
            }
            text = cli.dialect.format.set(path, &text, &keys, edit.after.as_ref())?;
            has_secret |= edit.may_hold_secret;
            let names = match (&edit.before, &edit.after) {
                (None, Some(added)) => {
                    if let Ok(entry) = cli.dialect.read(added, &self.survey.env) {
                        copies.push((edit.name.as_str(), entry.server));
                    }
                    &mut written.added
                }
                (Some(_), Some(_)) => &mut written.updated,
                (_, None) => &mut written.removed,
            };
            if !names.contains(&edit.name) {
                names.push(edit.name.clone());
            }
        }
        if text == old.as_deref().unwrap_or_default() {
            return Ok(written);
        }

        if let Some(old) = &old {
            let backup = backup::path_for(cli, path);
            backup::save(cli, &backup, old, paths).map_err(|error| Error::write(&backup, error))?;
            written.backup = Some(backup);
        }
        let old_mode = path.metadata().map_or(OWNER_ONLY, |file| file.permissions().mode() & 0o7777);
        let mode = if has_secret { old_mode & 0o700 } else { old_mode };
        written.made_private = mode != old_mode;
        let staged = Staged::write(&real(path), &text, mode, paths).map_err(|error| Error::write(path, error))?;
        history.expect(cli, &staged, &copies);
        let replaced = history.save(paths).and_then(|()| match staged.replace_if_unchanged(old.as_deref()) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::Changed(path.clone())),
            Err(error) => Err(Error::write(path, error)),
        });
        if let Err(error) = replaced {
            // The history must stop naming the staged file before that file goes.
            history.cancel();
            history.save(paths)?;
            return Err(error);
        }
        history.settle();
        Ok(written)
    }
}
