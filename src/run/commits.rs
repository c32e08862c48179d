//! Finds the commits that a run made in one checkout, and packs them into a bundle.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::git::{Difference, Git};
use super::workspace::Layout;
use super::{files, staged};

/// The name of a detached HEAD among the refs.
pub const HEAD: &str = "HEAD";

/// Where the refs of a repository point, and what is staged.
#[derive(Default)]
pub struct Refs {
    /// Ids by full name.
    ids: BTreeMap<String, String>,
    /// None before the first commit.
    pub head: Option<String>,
    /// The branch that is checked out, if one is.
    branch: Option<String>,
    stashes: Vec<String>,
    /// The commits at which a detached HEAD was left for another.
    left_detached: Vec<String>,
    staged: Vec<Difference>,
}

/// What a run did to one repository.
#[derive(Debug, Clone, Deserialize, Serialize)]
pub struct Commits {
    /// The checkout, from the top of the workspace, which itself is `.`.
    pub checkout: String,
    /// The run made this repository.
    pub is_new: bool,
    /// The branch that was checked out at the end.
    pub branch: Option<String>,
    pub count: usize,
    pub refs: Vec<MovedRef>,
    /// None if refs only moved among commits that the original has.
    pub bundle: Option<String>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
pub struct MovedRef {
    pub name: String,
    /// None for a new one.
    pub from: Option<String>,
    pub to: String,
}

impl MovedRef {
    pub fn short_name(&self) -> &str {
        self.name.splitn(3, '/').nth(2).unwrap_or(&self.name)
    }
}

/// The start of the names of the branches that stand for what has no name of its own, or cannot take its own.
pub fn branch_prefix(run: &str) -> String {
    format!("run-{run}")
}

/// The folder beside a bundle that holds the Git LFS files of its commits.
pub fn lfs_folder(bundle: &Path) -> PathBuf {
    bundle.with_extension("lfs")
}

impl Refs {
    pub fn read(git: Git) -> io::Result<Self> {
        let listed = git.text(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
        let pairs = listed.lines().filter_map(|line| line.split_once(' '));
        let ids: BTreeMap<String, String> = pairs.map(|(name, id)| (name.into(), id.into())).collect();
        let mut stashes = Vec::new();
        if ids.contains_key("refs/stash") {
            stashes.extend(git.text(&["rev-list", "--walk-reflogs", "refs/stash", "--"])?.lines().map(String::from));
        }
        // There is no reflog before the first commit.
        let moves =
            git.text(&["log", "--walk-reflogs", "--no-show-signature", "--format=%gs", HEAD, "--"]).unwrap_or_default();
        let left = moves.lines().filter_map(|line| line.strip_prefix("checkout: moving from ")?.split(' ').next());
        let is_id = |name: &&str| name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let left_detached = left.filter(is_id).map(String::from).collect();
        Ok(Self { ids, head: git.id_of(HEAD)?, branch: git.branch()?, stashes, left_detached, staged: git.staged()? })
    }

    fn moved_since(&self, before: &Self) -> Vec<MovedRef> {
        let mut moved = Vec::new();
        for (name, id) in &self.ids {
            let is_work = ["refs/heads/", "refs/tags/", "refs/notes/"].iter().any(|start| name.starts_with(start));
            if is_work && before.ids.get(name) != Some(id) {
                moved.push(MovedRef { name: name.clone(), from: before.ids.get(name).cloned(), to: id.clone() });
            }
        }
        if let (None, Some(head)) = (&self.branch, &self.head)
            && self.head != before.head
        {
            moved.push(MovedRef { name: HEAD.into(), from: before.head.clone(), to: head.clone() });
        }
        moved
    }
}

impl Commits {
    /// Writes what is new since `before` to `bundle`. None if there is nothing to hand back.
    pub fn pack(git: Git, checkout: &str, before: Option<&Refs>, run: &str, bundle: &Path) -> io::Result<Option<Self>> {
        let (is_new, nothing) = (before.is_none(), Refs::default());
        let (before, mut now) = (before.unwrap_or(&nothing), Refs::read(git)?);
        // A bundle holds only what a ref leads to.
        for (index, id) in now.stashes.iter().filter(|id| !before.stashes.contains(id)).enumerate() {
            let name = format!("refs/heads/{}/stash-{}", branch_prefix(run), index + 1);
            git.run(&["update-ref", &name, id])?;
            now.ids.insert(name, id.clone());
        }
        for (index, id) in now.left_detached.iter().filter(|id| !before.left_detached.contains(id)).enumerate() {
            if git.run(&["rev-list", "-1", id, "--not", "--all", "--"])?.is_empty() || before.head.as_ref() == Some(id)
            {
                continue;
            }
            let name = format!("refs/heads/{}/detached-{}", branch_prefix(run), index + 1);
            git.run(&["update-ref", &name, id])?;
            now.ids.insert(name, id.clone());
        }
        for (index, id) in commit_indexes(git, before)?.into_iter().enumerate() {
            let name = format!("refs/heads/{}/staged-{}", branch_prefix(run), index + 1);
            git.run(&["update-ref", &name, &id])?;
            now.ids.insert(name, id);
        }
        let refs = now.moved_since(before);
        if refs.is_empty() {
            return Ok(None);
        }
        let mut range: String = refs.iter().map(|moved| format!("{}\n", moved.name)).collect();
        if is_new {
            // A clone that the agent only read is handed back as files.
            // HEAD is missing before the first commit.
            let own = ["rev-list", "-1", "--ignore-missing", "--branches", HEAD, "--not", "--remotes", "--tags", "--"];
            if git.run(&own)?.is_empty() && now.ids.keys().any(|name| name.starts_with("refs/remotes/")) {
                return Ok(None);
            }
            if git.text(&["rev-parse", "--is-shallow-repository"])? == "true" {
                return Err(io::Error::other("a shallow clone cannot be bundled"));
            }
        }
        range.extend(before.ids.values().chain(&before.head).chain(&before.stashes).map(|id| format!("^{id}\n")));
        let count = git.feed(&["rev-list", "--count", "--stdin"], range.as_bytes())?;
        let count = String::from_utf8_lossy(&count).trim().parse().map_err(io::Error::other)?;
        // An annotated tag is a new object without a new commit.
        let has_objects = count > 0 || !git.feed(&["rev-list", "--objects", "--stdin"], range.as_bytes())?.is_empty();
        if has_objects {
            let args =
                ["bundle".as_ref(), "create".as_ref(), "--quiet".as_ref(), bundle.as_os_str(), "--stdin".as_ref()];
            git.feed(&args, range.as_bytes())?;
        }
        let bundle = has_objects.then(|| bundle.to_string_lossy().into());
        Ok(Some(Self { checkout: checkout.into(), is_new, branch: now.branch, count, refs, bundle }))
    }
}

/// The ids of new commits with what is only in the checkout's index, or in that of a worktree that the agent added.
fn commit_indexes(git: Git, before: &Refs) -> io::Result<Vec<String>> {
    let mut ids = Vec::from_iter(staged::commit(git, &before.staged)?);
    let listed = git.text(&["worktree", "list", "--porcelain"])?;
    for folder in listed.lines().filter_map(|line| line.strip_prefix("worktree ")).map(Path::new) {
        if Layout::of(folder).is_some_and(|layout| layout.is_linked()) {
            ids.extend(staged::commit(Git(folder), &[])?);
        }
    }
    Ok(ids)
}

/// Copies the Git LFS files under `from` that neither `to` nor `known` has. They are named by their contents.
pub fn copy_lfs_files(from: &Path, to: &Path, known: Option<&Path>) -> io::Result<()> {
    if !from.exists() {
        return Ok(());
    }
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let within = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        let is_known = to.join(within).exists() || known.is_some_and(|known| known.join(within).exists());
        if entry.file_type().is_file() && !is_known {
            // Under its own name, half a file would be taken for the whole.
            let partial = to.join(within).with_extension("partial");
            let _ = std::fs::remove_file(&partial);
            files::copy(entry.path(), &partial)?;
            std::fs::rename(partial, to.join(within))?;
        }
    }
    Ok(())
}
