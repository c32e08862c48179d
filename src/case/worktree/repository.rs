//! A repository's checkouts and branches, and which of the checkouts are ours.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::{Checkout, Error, Mark, Worktree, in_project, open, trash};
use crate::case::git::{self, Git};
use crate::host::Host;

/// As it was when it was read.
pub struct Repository {
    pub host: Host,
    /// The checkout that it was found from, and the way down from there to the folder that was given.
    pub here: Checkout,
    pub(super) prefix: PathBuf,
    /// The main checkout, or the repository itself if it is bare.
    pub main: PathBuf,
    /// The git folder that all checkouts share.
    pub common: PathBuf,
    pub(super) checkouts: Vec<Checkout>,
    /// The commit of each branch, local or remote, by its full name.
    pub(super) refs: BTreeMap<String, String>,
    pub worktrees: Vec<Worktree>,
}

impl Repository {
    pub fn at(host: &Host, folder: &Path) -> Result<Self, Error> {
        let Position { folder, top, own, common, prefix } = Position::of(host, folder)?;
        let git = Git { host, folder: &folder };
        let mut checkouts = parse_checkouts(&git.run("worktree list --porcelain -z", &[])?);
        if let Some(main) = checkouts.first_mut() {
            match &top {
                // For a submodule or a separate git folder, git lists that folder in place of the checkout.
                Some(top) if own == common => main.path.clone_from(top),
                Some(top) if main.path == common && !main.is_bare => {
                    main.path = in_project(top).map_or(common.clone(), |(project, _)| project);
                }
                _ => {}
            }
        }
        let here = match &top {
            Some(top) => checkouts.iter().find(|checkout| checkout.path == *top),
            None => checkouts.first(),
        };
        let moved = || git::Error::Failed("this worktree was moved; run `git worktree repair`".into());
        let mut here = here.cloned().ok_or_else(moved)?;
        if here.is_bare {
            // Nothing is checked out there, so the default branch stands in.
            let branch = git.find("symbolic-ref -q HEAD", &[])?.unwrap_or_default();
            here.branch = branch.strip_prefix("refs/heads/").map(String::from);
            here.head = git.resolve("HEAD")?.unwrap_or_default();
        }
        let refs = git.line("for-each-ref --format=%(refname):%(objectname) refs/heads refs/remotes", &[])?;
        let refs = refs.lines().filter_map(|line| line.split_once(':')).map(|(name, id)| (name.into(), id.into()));
        let ours = |file: &Path| {
            let mark =
                serde_json::from_str(&host.text(file)).ok().filter(|mark: &Mark| mark.version == Mark::VERSION)?;
            let link = follow(file.parent()?, host.text(&file.with_file_name("gitdir")).trim_end_matches('\n'));
            let checkout = checkouts.iter().skip(1).find(|checkout| Some(&*checkout.path) == link.parent())?.clone();
            Some(Worktree { checkout, mark, git_folder: file.parent()?.into(), is_mark_outdated: false })
        };
        let marks = host.glob(&common, &format!("worktrees/*/{}", Mark::FILE));
        let worktrees: Vec<Worktree> = marks.iter().filter_map(|file| ours(&file.path)).collect();
        let main = checkouts.first().unwrap_or(&here).path.clone();
        let mut repository =
            Self { host: host.clone(), here, prefix, main, common, refs: refs.collect(), checkouts, worktrees };
        repository.follow_renamed_branches()?;
        repository.worktrees.sort_by(|a, b| a.mark.branch.cmp(&b.mark.branch));
        Ok(repository)
    }

    pub fn common_folder(host: &Host, folder: &Path) -> Result<PathBuf, Error> {
        Ok(Position::of(host, folder)?.common)
    }

    pub fn find(&self, branch: &str) -> Result<&Worktree, Error> {
        self.worktrees.iter().find(|worktree| worktree.mark.branch == branch).ok_or_else(|| {
            let (branch, known) = (branch.to_owned(), self.worktrees.iter().map(|ours| ours.mark.branch.clone()));
            let is_ours = |checkout: &Checkout| self.worktrees.iter().any(|ours| ours.checkout == *checkout);
            match self.checkout_of(&branch).filter(|checkout| !is_ours(checkout)) {
                Some(checkout) => Error::NotOurs { branch, path: checkout.path.clone() },
                None => Error::Unknown { branch, known: known.collect() },
            }
        })
    }

    /// The worktree that it was found from, if that is ours.
    pub fn current(&self) -> Option<&Worktree> {
        self.worktrees.iter().find(|worktree| worktree.checkout == self.here)
    }

    /// The commit that a branch is at.
    pub fn tip(&self, branch: &str) -> Option<&str> {
        self.refs.get(&git::branch_ref(branch)).map(String::as_str)
    }

    /// The commit that a worktree's base is at, or was at if that branch has gone.
    pub fn base_of<'a>(&'a self, worktree: &'a Worktree) -> &'a str {
        worktree.mark.base.as_deref().and_then(|base| self.tip(base)).unwrap_or(&worktree.mark.start)
    }

    pub(super) fn checkout_of(&self, branch: &str) -> Option<&Checkout> {
        self.checkouts.iter().find(|checkout| checkout.branch.as_deref() == Some(branch))
    }

    pub fn git<'a>(&'a self, folder: &'a Path) -> Git<'a> {
        Git { host: &self.host, folder }
    }
}

/// Where a folder lies in its repository.
struct Position {
    /// A folder in which git can be run.
    folder: PathBuf,
    /// The top of the checkout. There is none in a bare repository.
    top: Option<PathBuf>,
    /// Git's own folder for that checkout.
    own: PathBuf,
    common: PathBuf,
    /// The way down from the top.
    prefix: PathBuf,
}

impl Position {
    fn of(host: &Host, folder: &Path) -> Result<Self, Error> {
        // A shell that was in a worktree follows it into the trash.
        if let Some(trash) = folder.ancestors().find(|part| part.ends_with(trash::FOLDER))
            && let Some(common) = trash.parent()
            && host.stat(&common.join("HEAD")).is_some()
        {
            return Self::ask_git(host, common);
        }
        match Self::ask_git(host, folder) {
            // Halfway to or from the trash, a worktree's folder belongs to no repository.
            Err(error @ Error::Git(git::Error::NoRepository(_) | git::Error::Run { .. })) => {
                let project = folder.ancestors().find(|part| part.ends_with(open::FOLDER));
                project.and_then(|all| all.ancestors().nth(2)).map_or(Err(error), |top| Self::ask_git(host, top))
            }
            found => found,
        }
    }

    fn ask_git(host: &Host, folder: &Path) -> Result<Self, Error> {
        let (git, words) = (Git { host, folder }, "rev-parse --path-format=absolute --git-dir --git-common-dir");
        let (output, has_checkout) = match git.run(&format!("{words} --show-toplevel --show-prefix"), &[]) {
            Err(git::Error::NoRepository(_)) => (git.run(words, &[])?, false),
            output => (output?, true),
        };
        let lines: Vec<PathBuf> = output.split(|&byte| byte == b'\n').map(git::path).collect();
        let (own, common, top, prefix) = match &lines[..] {
            [own, common, top, prefix, _] if has_checkout => (own, common, Some(top.clone()), prefix.clone()),
            [own, common, _] if !has_checkout => (own, common, None, PathBuf::new()),
            _ => return Err(git::Error::Failed("the path has a line break in it".into()).into()),
        };
        Ok(Self { folder: folder.into(), top, own: own.clone(), common: common.clone(), prefix })
    }
}

impl Checkout {
    /// Before the first commit, git lists zeros.
    pub fn has_commit(&self) -> bool {
        self.head.bytes().any(|digit| digit != b'0')
    }
}

/// Where a path in one of git's link files leads. It may be relative, and its target may have gone.
pub(super) fn follow(from: &Path, link: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in from.join(link).components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

fn parse_checkouts(output: &[u8]) -> Vec<Checkout> {
    let mut checkouts: Vec<Checkout> = Vec::new();
    for field in git::fields(output) {
        if let Some(path) = field.strip_prefix(b"worktree ") {
            checkouts.push(Checkout { path: git::path(path), ..Checkout::default() });
        } else if let Some(last) = checkouts.last_mut() {
            last.head.extend(field.strip_prefix(b"HEAD ").map(git::text));
            last.branch = field.strip_prefix(b"branch refs/heads/").map(git::text).or(last.branch.take());
            last.is_missing |= field.starts_with(b"prunable");
            last.is_locked |= field.starts_with(b"locked");
            last.is_bare |= field == b"bare";
        }
    }
    checkouts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::git::tests::odd_name;

    #[test]
    fn checkouts_are_read_whatever_their_paths() {
        let mut rng = fastrand::Rng::with_seed(61);
        for _ in 0..300 {
            let (mut output, mut expected) = (Vec::new(), Vec::new());
            for _ in 0..rng.usize(..4) {
                let (path, branch, is_missing) = (odd_name(&mut rng), rng.bool().then(|| "a/b".to_owned()), rng.bool());
                let place = if branch.is_some() { "branch refs/heads/a/b" } else { "detached" };
                let state = if is_missing { "prunable gitdir file points nowhere" } else { "locked worktree x" };
                output
                    .extend([b"worktree ", &path[..], format!("\0HEAD 1f\0{place}\0{state}\0\0").as_bytes()].concat());
                let (path, head) = (git::path(&path), "1f".into());
                expected.push(Checkout { path, head, branch, is_missing, is_locked: !is_missing, is_bare: false });
            }
            assert_eq!(parse_checkouts(&output), expected);
            assert!(parse_checkouts(&output[rng.usize(..=output.len())..]).len() <= expected.len());
        }
    }

    #[test]
    fn a_relative_link_leads_where_an_absolute_one_does() {
        for link in ["/r/w/.git", "../../../w/.git"] {
            assert_eq!(follow("/r/.git/worktrees/w".as_ref(), link), Path::new("/r/w/.git"));
        }
    }
}
