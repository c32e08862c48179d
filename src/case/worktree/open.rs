//! Makes a worktree, or finds the one that a branch already has.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::repository::follow;
use super::{Error, Mark, Repository, Transaction};
use crate::case::files::Files;
use crate::case::git::{self, branch_ref};

/// Inside the project, so that whatever holds for the project's folder holds for them: a CLI's trust, or a mount.
pub(super) const FOLDER: &str = ".codeman/worktrees";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Branch {
    Named(String),
    /// The first of `agent-1`, `agent-2` and so on that is free.
    Fresh,
}

pub struct Opened {
    pub branch: String,
    /// The worktree's counterpart of the folder that was given.
    pub folder: PathBuf,
    pub is_new: bool,
}

/// For a folder in a worktree of ours: its counterpart in the main checkout, and the name of the worktree's folder.
pub fn in_project(folder: &Path) -> Option<(PathBuf, String)> {
    let top = folder.ancestors().find(|top| top.parent().is_some_and(|all| all.ends_with(FOLDER)))?;
    let project = top.ancestors().nth(Path::new(FOLDER).iter().count() + 1)?;
    let counterpart = project.iter().chain(folder.strip_prefix(top).ok()?).collect();
    Some((counterpart, top.file_name()?.to_string_lossy().into()))
}

/// The branch that a new worktree gets.
struct Start {
    branch: String,
    /// The full name of the remote branch that it starts from and tracks.
    upstream: Option<String>,
}

impl Transaction {
    pub fn open(&self, branch: &Branch) -> Result<Opened, Error> {
        let repository = &self.repository;
        let start = match branch {
            Branch::Named(name) => repository.start_for(name)?,
            Branch::Fresh => Start { branch: repository.fresh_branch()?, upstream: None },
        };
        let (top, is_new) = match repository.find(&start.branch) {
            Ok(worktree) => {
                worktree.check_present()?;
                repository.check_points_back(&worktree.checkout, &start.branch)?;
                repository.hide_worktrees()?;
                (worktree.checkout.path.clone(), false)
            }
            Err(Error::Unknown { .. }) => (self.make(&start)?, true),
            Err(error) => return Err(error),
        };
        // A folder with nothing committed in it has no counterpart.
        let counterpart = top.join(&repository.prefix);
        let folder = if repository.host.stat(&counterpart).is_some() { counterpart } else { top };
        Ok(Opened { branch: start.branch, folder: folder.components().collect(), is_new })
    }

    fn make(&self, Start { branch, upstream }: &Start) -> Result<PathBuf, Error> {
        let (repository, files) = (&self.repository, self.journal.files());
        let Repository { main, here, .. } = repository;
        let is_misread =
            branch.starts_with('-') || ["HEAD", "@"].contains(&branch.as_str()) || branch.contains(char::is_control);
        if is_misread || !repository.git(main).ask("check-ref-format", &[branch_ref(branch).as_ref()])?.0 {
            return Err(Error::BadBranch(branch.clone()));
        }
        if !here.has_commit() {
            return Err(Error::NoCommits(here.path.clone()));
        }
        let path = main.join(FOLDER).join(repository.free_name(branch)?);
        let mark = Mark {
            version: Mark::VERSION,
            branch: branch.clone(),
            base: here.branch.clone(),
            start: here.head.clone(),
            is_branch_ours: repository.tip(branch).is_none(),
        };
        repository.hide_worktrees()?;
        let add = |options: &str, values: &[&OsStr]| self.journal.run(main, &format!("worktree add {options}"), values);
        let added = match upstream {
            _ if !mark.is_branch_ours => add("-q", &[path.as_ref(), branch.as_ref()]),
            Some(upstream) => add("-q --track -b", &[branch.as_ref(), path.as_ref(), upstream.as_ref()]),
            None => add("-q -b", &[branch.as_ref(), path.as_ref(), mark.start.as_ref()]),
        };
        // When only a hook fails, git leaves the worktree, which must not be left without an owner.
        if let Some(git_folder) = linked_git_folder(files, &path)? {
            mark.save(files, &git_folder)?;
        }
        added.map(|_| path)
    }
}

impl Repository {
    fn remotes(&self) -> Result<Vec<String>, Error> {
        Ok(self.git(&self.main).line("remote", &[])?.lines().map(String::from).collect())
    }

    fn remote_tip(&self, remote: &str, branch: &str) -> Option<&String> {
        self.refs.get(&format!("refs/remotes/{remote}/{branch}"))
    }

    fn fresh_branch(&self) -> Result<String, Error> {
        let remotes = self.remotes()?;
        let is_free = |name: &String| {
            self.is_free_branch(name) && remotes.iter().all(|remote| self.remote_tip(remote, name).is_none())
        };
        Ok((1..).map(|number| format!("agent-{number}")).find(is_free).unwrap_or_default())
    }

    /// Works out which branch the user means by `name`: a local one, one on a remote, or a new one.
    fn start_for(&self, name: &str) -> Result<Start, Error> {
        if self.tip(name).is_some() || self.find(name).is_ok() {
            return Ok(Start { branch: name.into(), upstream: None });
        }
        let (git, mut remotes) = (self.git(&self.main), self.remotes()?);
        let on = |remote: &str, branch: &str| Start {
            branch: branch.into(),
            upstream: Some(format!("refs/remotes/{remote}/{branch}")),
        };
        for remote in &remotes {
            let Some(branch) = name.strip_prefix(&format!("{remote}/")) else { continue };
            if self.remote_tip(remote, branch).is_none() {
                continue;
            }
            let tracked = git.find("config", &[format!("branch.{branch}.remote").as_ref()])?;
            if self.tip(branch).is_some() && tracked.as_ref() != Some(remote) {
                return Err(Error::OtherUpstream { branch: branch.into(), remote: remote.clone() });
            }
            return Ok(on(remote, branch));
        }
        remotes.retain(|remote| self.remote_tip(remote, name).is_some());
        remotes.sort_by_key(|remote| remote != "origin");
        let Some(first) = remotes.first() else { return Ok(Start { branch: name.into(), upstream: None }) };
        match git.find("config checkout.defaultRemote", &[])? {
            Some(preferred) if remotes.contains(&preferred) => Ok(on(&preferred, name)),
            _ if remotes.iter().all(|remote| self.remote_tip(remote, name) == self.remote_tip(first, name)) => {
                Ok(on(first, name))
            }
            _ => Err(Error::SeveralRemotes { branch: name.into(), remotes }),
        }
    }

    /// Whether a branch of this name can be made. Git cannot have both `fix` and `fix/login`.
    pub(super) fn is_free_branch(&self, branch: &str) -> bool {
        let wanted = PathBuf::from(branch_ref(branch));
        let is_in_the_way = |name: &String| wanted.starts_with(name) || Path::new(name).starts_with(&wanted);
        !self.refs.keys().any(is_in_the_way) && self.find(branch).is_err()
    }

    /// A name that is free both for a worktree's folder and for git's own folder for it.
    pub(super) fn free_name(&self, branch: &str) -> Result<String, Error> {
        let (first, mut number) = (folder_name(branch), 1);
        loop {
            let name = if number == 1 { first.clone() } else { format!("{first}-{number}") };
            let places = [self.main.join(FOLDER).join(&name), self.common.join("worktrees").join(&name)];
            let is_listed = self.checkouts.iter().any(|checkout| checkout.path == places[0]);
            if !is_listed && Files(&self.host).metadata(&self.main, &places)?.iter().all(Option::is_none) {
                return Ok(name);
            }
            number += 1;
        }
    }

    /// Hides the folder of worktrees without changing a file of the project's.
    pub(super) fn hide_worktrees(&self) -> Result<(), Error> {
        let files = Files(&self.host);
        // Tools that read only `.gitignore` files need this one, but `git clean -x` deletes it.
        let ignore = self.main.join(FOLDER).join(".gitignore");
        if !files.exists(&ignore)? {
            files.append(&ignore, "*\n")?;
        }
        let (exclude, pattern) = (self.common.join("info/exclude"), format!("/{FOLDER}/"));
        let patterns = git::text(&files.read(&exclude)?.unwrap_or_default());
        if !patterns.lines().any(|line| line == pattern) {
            let line_break = if patterns.is_empty() || patterns.ends_with('\n') { "" } else { "\n" };
            files.append(&exclude, &format!("{line_break}{pattern}\n"))?;
        }
        Ok(())
    }
}

/// The path in the `.git` file of a linked worktree or a submodule.
pub(super) fn read_link(files: Files, checkout: &Path) -> Result<Option<String>, Error> {
    let text = git::text(&files.read(&checkout.join(".git"))?.unwrap_or_default());
    Ok(text.trim_end_matches('\n').strip_prefix("gitdir: ").map(String::from))
}

pub(super) fn linked_git_folder(files: Files, checkout: &Path) -> Result<Option<PathBuf>, Error> {
    Ok(read_link(files, checkout)?.map(|link| follow(checkout, &link)))
}

/// One plain part of a path: tools that an agent runs are seldom careful with odd ones.
pub fn folder_name(branch: &str) -> String {
    let words = branch.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("-").chars().take(48).collect();
    if name.is_empty() { "worktree".into() } else { name }
}
