//! Decides which definition of a server is copied, if any. An entry that is switched off has no say.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::definition::Definition;
use super::dialect::{Dialect, Entry, Unreadable};
use super::server::Transport;
use super::store::Store;
use super::{Error, Survey};
use crate::config::shorten_home;

/// The strings are modes, and `parts` names what differs.
pub enum Verdict {
    Copy(Source),
    Remove,
    Disabled,
    /// Only projects have it.
    InProjects,
    /// These CLIs had it, and no longer do.
    Deleted(Vec<String>),
    /// These CLIs have a new definition, and the others still have the one that they shared.
    Changed {
        modes: Vec<String>,
        parts: BTreeSet<&'static str>,
    },
    Conflict {
        sides: Vec<Vec<String>>,
        parts: BTreeSet<&'static str>,
    },
    Unreadable(String, Unreadable),
    OwnKeys(String, Vec<String>),
}

pub struct Source {
    pub mode: String,
    pub project: Option<PathBuf>,
    pub entry: Box<Entry>,
}

/// CLIs that define a server in the same way.
type Side<'a> = Vec<(&'a Store, &'a Entry)>;

fn modes(side: &Side) -> Vec<String> {
    side.iter().map(|(cli, _)| cli.mode.clone()).collect()
}

fn copy(cli: &Store, project: Option<PathBuf>, entry: &Result<Entry, Unreadable>) -> Verdict {
    match entry {
        Ok(entry) => Verdict::Copy(Source { mode: cli.mode.clone(), project, entry: Box::new(entry.clone()) }),
        Err(why) => Verdict::Unreadable(cli.mode.clone(), why.clone()),
    }
}

impl Survey {
    /// The verdict when the user has named no CLI to copy from. A server that was deleted somewhere, or that only a
    /// project has, spreads only if the user has asked for it by name.
    pub(super) fn verdict(&self, name: &str, is_named: bool) -> Result<Verdict, Error> {
        let mut readable = Vec::new();
        for cli in &self.clis {
            match cli.enabled(name) {
                Some(Ok(entry)) => readable.push((cli, entry)),
                // It may well be another server than its namesakes.
                Some(Err(why)) => return Ok(Verdict::Unreadable(cli.mode.clone(), why.clone())),
                None => {}
            }
        }
        // One that names its transport comes first, since one that does not agrees with both.
        readable.sort_by_key(|(_, entry)| entry.server.transport == Transport::Either);
        let Some(&(first_cli, first)) = readable.first() else { return self.verdict_of_projects(name, is_named) };
        let mut sides: Vec<Side> = Vec::new();
        for &(cli, entry) in &readable {
            match sides.iter_mut().find(|side| side[0].1.server.differences(&entry.server).is_empty()) {
                Some(side) => side.push((cli, entry)),
                None => sides.push(vec![(cli, entry)]),
            }
        }
        if sides.len() > 1 {
            let parts = sides.iter().flat_map(|side| first.server.differences(&side[0].1.server)).collect();
            return Ok(match self.changed_side(name, &sides) {
                Some(side) => Verdict::Changed { modes: modes(side), parts },
                None => Verdict::Conflict { sides: sides.iter().map(modes).collect(), parts },
            });
        }
        let deleted: Vec<_> = self.clis.iter().filter(|cli| self.history.was_deleted(name, cli)).collect();
        if !deleted.is_empty() && !is_named {
            return Ok(Verdict::Deleted(deleted.iter().map(|cli| cli.mode.clone()).collect()));
        }
        let has_no_timeout = |entry: &Entry| entry.server.timeout.is_none() && entry.server.startup_timeout.is_none();
        let copyable = readable.iter().filter(|(_, entry)| entry.own_keys.is_empty());
        let Some(&(cli, entry)) = copyable.min_by_key(|(_, entry)| has_no_timeout(entry)) else {
            return Ok(Verdict::OwnKeys(first_cli.mode.clone(), first.own_keys.clone()));
        };
        let mut entry = entry.clone();
        entry.server.transport = first.server.transport;
        Ok(copy(cli, None, &Ok(entry)))
    }

    /// Of two sides, the one that was edited since the last sync, if the other was not.
    fn changed_side<'a>(&self, name: &str, sides: &'a [Side<'a>]) -> Option<&'a Side<'a>> {
        let is_as_synced = |(cli, entry): &(&Store, &Entry)| self.history.had_as(name, cli, &entry.server);
        let is_edited = |member: &(&Store, &Entry)| self.history.had(name, member.0) && !is_as_synced(member);
        let [one, other] = sides else { return None };
        for (changed, unchanged) in [(one, other), (other, one)] {
            if changed.iter().any(is_edited) && unchanged.iter().all(is_as_synced) {
                return Some(changed);
            }
        }
        None
    }

    fn verdict_of_projects(&self, name: &str, is_named: bool) -> Result<Verdict, Error> {
        if self.clis.iter().any(|cli| cli.entries.contains_key(name)) {
            return Ok(Verdict::Disabled);
        }
        if !is_named {
            return Ok(Verdict::InProjects);
        }
        Ok(match self.project_definition(name, &self.clis)? {
            Some((cli, definition)) => copy(cli, definition.project.clone(), &definition.entry),
            None => Verdict::Disabled,
        })
    }

    /// The verdict when the user has named both a server and the CLI to copy it from.
    pub(super) fn verdict_from(&self, name: &str, source: &Store) -> Result<Verdict, Error> {
        // As in the CLI itself, the current project's definition wins. But if that is still the one that was last
        // synced, any news is in the user's own file.
        let is_as_synced = |definition: &Definition| {
            definition.entry.as_ref().is_ok_and(|entry| self.history.had_as(name, source, &entry.server))
        };
        let in_project = self.project_definition(name, std::slice::from_ref(source));
        match (source.enabled(name), in_project) {
            (Some(_), Ok(Some((_, definition)))) if self.is_here(definition) && !is_as_synced(definition) => {
                Ok(copy(source, definition.project.clone(), &definition.entry))
            }
            (Some(entry), _) => Ok(copy(source, None, entry)),
            (None, Ok(Some((_, definition)))) => Ok(copy(source, definition.project.clone(), &definition.entry)),
            (None, Ok(None)) => Err(Error::NotInSource { name: name.into(), mode: source.mode.clone() }),
            (None, Err(error)) => Err(error),
        }
    }

    /// The verdict on a server of the user's own when all of one CLI's servers are copied.
    pub(super) fn verdict_of_own(source: &Store, name: &str) -> Verdict {
        source.enabled(name).map_or(Verdict::Disabled, |entry| copy(source, None, entry))
    }

    pub(super) fn is_here(&self, definition: &Definition) -> bool {
        definition.project.as_ref().is_some_and(|project| self.project_folders.contains(project))
    }

    /// The current project's definition, or else the one that other projects agree on.
    pub(super) fn project_definition<'a>(
        &self,
        name: &str,
        clis: &'a [Store],
    ) -> Result<Option<(&'a Store, &'a Definition)>, Error> {
        let mut found = Vec::new();
        for cli in clis {
            let in_projects = cli.definitions_of(name).filter(|definition| definition.project.is_some());
            let enabled = in_projects.filter(|definition| !Dialect::is_switched_off(&definition.written));
            found.extend(enabled.map(|definition| (cli, definition)));
        }
        if let Some(here) = found.iter().find(|(_, definition)| self.is_here(definition)) {
            return Ok(Some(*here));
        }
        if let [(_, Definition { entry: Ok(first), .. }), others @ ..] = &found[..]
            && others.iter().any(|(_, other)| !other.matches(first))
        {
            let projects = found.iter().filter_map(|(_, definition)| definition.project.as_deref().map(shorten_home));
            return Err(Error::Ambiguous { name: name.into(), projects: projects.collect() });
        }
        Ok(found.first().copied())
    }
}
