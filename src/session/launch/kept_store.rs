//! Brings a tab back in the folder that its conversation is in, whatever `CLAUDE_CONFIG_DIR` or its like says now.

use std::path::{Path, PathBuf};

use super::clamp::Clamped;
use crate::agent::conversations::Store;
use crate::agent::{Environment, first_folder, with_settings};
use crate::config::Agent;
use crate::host::Host;
use crate::session::{Error, Instance, Record, Request};

/// The variable that was set to put a tab's store back where it was.
pub struct KeptStore {
    variable: String,
    root: PathBuf,
}

/// The variables that can move this CLI's store, each with the store's path below its value.
pub(in crate::session) fn store_variables(agent: &Agent) -> Vec<(&str, &Path)> {
    let templates = agent.conversations.iter().flat_map(|conversations| &conversations.folder);
    let with_variable = templates.filter_map(|template| template.strip_prefix('$'));
    let split = with_variable.map(|template| template.split_once('/').unwrap_or((template, "")));
    split.map(|(name, below)| (name, Path::new(below))).collect()
}

impl Instance {
    /// Sets or unsets the variable, for a request that brings a tab back. It comes before the clamp, because a record is
    /// the user's to write, and such a folder holds the CLI's settings too.
    pub(super) fn keep_store(
        &self,
        agent: &mut Agent,
        request: &mut Request,
        inherited: &mut Environment,
        host: &Host,
    ) -> Option<KeptStore> {
        let record = self.record_of_tab(&request.tab.as_ref()?.id)?;
        keep_store_of(record, agent, request, inherited, host)
    }
}

fn keep_store_of(
    record: Record,
    agent: &mut Agent,
    request: &mut Request,
    inherited: &mut Environment,
    host: &Host,
) -> Option<KeptStore> {
    let is_same_host = if host.is_here() { record.location.is_here() } else { record.case == request.case };
    if record.mode != agent.mode || !is_same_host {
        return None;
    }
    let (root, templates) = (record.store?, &agent.conversations.as_ref()?.folder);
    let leads_there =
        |env: &Environment| first_folder(templates, env).is_some_and(|found| request.folder.join(found) == root);
    let mut env = with_settings(agent, host, inherited);
    env.extend(request.variables());
    if leads_there(&env) {
        return None;
    }

    let variables = store_variables(agent);
    let names: Vec<String> = variables.iter().map(|(name, _)| name.to_string()).collect();
    env.retain(|name, _| !names.contains(name));
    let mut setting = None;
    if !leads_there(&env) {
        let fitting = variables.into_iter().filter(|(_, below)| root.ends_with(below));
        let (name, below) = fitting.max_by_key(|(_, below)| below.components().count())?;
        setting = Some((name.to_owned(), root.ancestors().nth(below.components().count())?.to_owned()));
    }
    inherited.retain(|name, _| !names.contains(name));
    agent.env.set.retain(|name, _| !names.contains(name));
    request.env.retain(|(name, _)| !names.contains(name));

    let (variable, value) = setting?;
    if record.variables.contains(&variable) {
        // It was given to this tab alone, so its workers do not inherit it.
        request.env.push((variable.clone(), value.to_string_lossy().into_owned().into()));
    } else {
        inherited.insert(variable.clone(), value.into());
    }
    Some(KeptStore { variable, root })
}

impl KeptStore {
    /// Refuses to resume if the clamp has taken the variable out, since the CLI would not find its conversation.
    pub(super) fn check(&self, launch: &Clamped, store: Option<&Store>) -> Result<(), Error> {
        let is_kept = store.is_some_and(|store| store.root == self.root);
        match &launch.limit {
            Some(limit) if !is_kept && launch.request.resume.is_some() => Err(limit
                .refuse(format!("{}, which says where its conversation is, is a privileged variable", self.variable))),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Registry;

    #[test]
    fn every_cli_gets_the_store_that_it_had_whatever_its_variable_is_now() {
        let mut tried = 0;
        for cli in Registry::built_in() {
            for (variable, _) in store_variables(cli) {
                let env = |value: Option<&str>| -> Environment {
                    let set = value.map(|value| (variable.into(), value.into()));
                    set.into_iter().chain([("HOME".into(), "/home/a".into())]).collect()
                };
                let store_in = |agent: &Agent, env: &Environment| {
                    Store::of(agent, &Host::HERE, &with_settings(agent, &Host::HERE, env)).map(|store| store.root)
                };
                for (then, now) in [(Some("/work"), None), (None, Some("/work")), (Some("/work"), Some("/other"))] {
                    let store = store_in(cli, &env(then));
                    let record = Record { mode: cli.mode.clone(), store: store.clone(), ..Record::default() };
                    // The config may set it too.
                    let (mut agent, mut inherited) = (cli.clone(), env(now));
                    agent.env.set.extend(now.map(|value| (variable.into(), value.into())));
                    keep_store_of(record, &mut agent, &mut Request::default(), &mut inherited, &Host::HERE);
                    assert_eq!(store_in(&agent, &inherited), store, "{} {variable}", cli.mode);
                    assert!(then.is_some() || !inherited.contains_key(variable));
                    tried += 1;
                }
            }
        }
        assert!(tried >= 8 * 3);
    }
}
