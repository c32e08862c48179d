//! Finds each CLI's MCP files, and reads all that a plan is made from.

use std::path::{Path, PathBuf};

use super::Error;
use super::definition;
use super::dialect::Dialect;
use super::file::{read, real};
use super::history::History;
use super::store::{Store, servers};
use crate::agent::{Environment, first_folder, locate_again, with_settings};
use crate::config::{Agent, Mcp, Paths, expand_home};
use crate::host::Host;

pub struct Survey {
    pub clis: Vec<Store>,
    pub left_out: Vec<LeftOut>,
    pub(super) history: History,
    pub(super) env: Environment,
    /// The current folder and those above it within its project, the nearest first.
    pub(super) project_folders: Vec<PathBuf>,
}

impl Survey {
    /// Reads the files of these CLIs, as they would find them in this environment and folder.
    pub fn take(agents: &[Agent], env: &Environment, paths: &Paths, folder: &Path) -> Result<Self, Error> {
        let (mut clis, left_out) = load_stores(agents, env, paths);
        let project_folders = definition::project_folders(&real(folder));
        let user_files: Vec<PathBuf> = clis.iter().flat_map(|cli| &cli.files).map(|file| real(file)).collect();
        for cli in &mut clis {
            for project in &project_folders {
                for file in cli.dialect.project_files.iter().map(|name| project.join(name)) {
                    // In the home folder, a project's file would be the user's own.
                    if user_files.contains(&real(&file)) {
                        continue;
                    }
                    match definition::in_project_file(cli.dialect, &file, project, env) {
                        Ok(found) => cli.definitions.extend(found),
                        Err(error) => cli.project_errors.push(error),
                    }
                }
            }
        }
        Ok(Self { clis, left_out, history: History::load(paths)?, env: env.clone(), project_folders })
    }

    /// Why some CLIs could not be read.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.left_out.iter().filter_map(|cli| if let Absence::Broken(error) = &cli.why { Some(error) } else { None })
    }
}

pub struct LeftOut {
    pub mode: String,
    pub path: PathBuf,
    pub why: Absence,
}

pub enum Absence {
    /// Neither installed nor configured.
    Unused,
    SameFileAs(String),
    Broken(Error),
}

/// Every CLI that has an MCP file, in the order given.
fn load_stores(agents: &[Agent], env: &Environment, paths: &Paths) -> (Vec<Store>, Vec<LeftOut>) {
    let is_found = |agent: &Agent| locate_again(agent, &Host::HERE, env, paths).is_ok();
    let look = |agent: &Agent, mcp: &Mcp| {
        let files = files(agent, mcp, env);
        let existing = files.iter().find(|file| file.symlink_metadata().is_ok());
        let path = existing.or(files.first())?.clone();
        let mode = agent.mode.clone();
        let loaded = match existing.is_some() || is_found(agent) {
            true => Store::load(&mode, Dialect::of(mcp.dialect), &path, &files, env).map_err(Absence::Broken),
            false => Err(Absence::Unused),
        };
        Some(loaded.map_err(|why| LeftOut { mode, path, why }))
    };
    // Asking a CLI for its version can take seconds.
    let found: Vec<_> = std::thread::scope(|scope| {
        let with_file = agents.iter().filter_map(|agent| Some((agent, agent.mcp.as_ref()?)));
        let looks: Vec<_> = with_file.map(|(agent, mcp)| scope.spawn(move || look(agent, mcp))).collect();
        looks.into_iter().filter_map(|look| look.join().ok()?).collect()
    });
    let (mut stores, mut left_out) = (Vec::<Store>::new(), Vec::new());
    for cli in found {
        match cli {
            Ok(mut store) => match stores.iter_mut().find(|other| real(&other.path) == real(&store.path)) {
                // Pi and OMP are moved by one variable. The file is in the dialect of the one that is in use.
                Some(kept) => {
                    let is_installed = |mode| agents.iter().any(|agent| agent.mode == mode && is_found(agent));
                    match (is_installed(kept.mode.clone()), is_installed(store.mode.clone())) {
                        (false, true) => std::mem::swap(kept, &mut store),
                        (true, true) => kept.other_readers.push((store.mode.clone(), store.dialect)),
                        (_, false) => {}
                    }
                    kept.off.append(&mut store.off);
                    let why = Absence::SameFileAs(kept.mode.clone());
                    left_out.push(LeftOut { mode: store.mode, path: store.path, why });
                }
                None => stores.push(store),
            },
            Err(absent) => left_out.push(absent),
        }
    }
    (stores, left_out)
}

/// The names of the servers in a CLI's own files. A file that cannot be read has none.
pub fn server_names(agent: &Agent, env: &Environment) -> Vec<String> {
    let Some(mcp) = &agent.mcp else { return Vec::new() };
    let dialect = Dialect::of(mcp.dialect);
    let in_file = |path: &PathBuf| servers(dialect, path, &dialect.format.parse(path, &read(path).ok()??).ok()?).ok();
    files(agent, mcp, env).iter().filter_map(in_file).flatten().map(|(name, _)| name).collect()
}

/// Where the CLI would look if it were launched from here.
fn files(agent: &Agent, mcp: &Mcp, env: &Environment) -> Vec<PathBuf> {
    let env = with_settings(agent, &Host::HERE, env);
    let folder = first_folder(&mcp.folder, &env).map(|folder| expand_home(&folder));
    mcp.files.iter().filter_map(|file| std::path::absolute(folder.as_ref()?.join(file)).ok()).collect()
}
