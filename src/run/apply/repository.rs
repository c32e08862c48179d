//! Brings the commits of a run into one repository of the original. The branch that is checked out there stays so.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::target::Target;
use crate::case::git::path_list;
use crate::run::commits::{Commits, HEAD, MovedRef, branch_prefix, copy_lfs_files, lfs_folder};
use crate::run::git::{Difference, Git, SET_ENTRIES, index_entries};
use crate::run::workspace::Layout;
use crate::run::{Error, staged};

/// The paths in the public fields are from the target's root.
pub struct Import<'a> {
    commits: &'a Commits,
    run: &'a str,
    /// The checkout, from the target's root, and in full.
    checkout: PathBuf,
    top: PathBuf,
    /// The repository was made just now.
    is_fresh: bool,
    /// The ref that is checked out, if the run moved it, and how it gets there.
    current: Option<(&'a MovedRef, Route)>,
    /// The files that the commits change and that have been changed here too.
    pub conflicts: Vec<PathBuf>,
    /// The files that are just as the run committed them.
    pub as_committed: HashSet<PathBuf>,
}

enum Route {
    /// It has the run's commits already.
    Done,
    /// It is where the run began, so it takes the run's place for its own. Unlike a merge, this works when the run
    /// has committed changes that are still uncommitted here.
    Move(Vec<Difference>),
    Merge,
}

impl<'a> Import<'a> {
    /// Adds the objects to the repository, which no ref leads to yet, and looks for conflicts.
    pub fn prepare(target: &Target, commits: &'a Commits, run: &'a str) -> Result<Self, Error> {
        let checkout = PathBuf::from(if commits.checkout == "." { "" } else { &commits.checkout });
        let top: PathBuf = target.root.join(&checkout).components().collect();
        let git = Git(&top);
        let is_fresh = commits.is_new && top.join(".git").symlink_metadata().is_err();
        if is_fresh {
            std::fs::create_dir_all(&top)?;
            let branch = commits.branch.as_deref().and_then(|name| name.strip_prefix("refs/heads/"));
            git.run(&["init", "--quiet", &format!("--initial-branch={}", branch.unwrap_or("main"))])?;
        }
        let layout = Layout::of(&top).ok_or_else(|| Error::NoRepository(top.clone()))?;
        if let Some(bundle) = &commits.bundle {
            git.run(&["bundle", "unbundle", bundle])?;
            copy_lfs_files(&lfs_folder(Path::new(bundle)), &layout.common.join("lfs/objects"), None)?;
        }

        let (mut current, mut conflicts, mut as_committed) = (None, Vec::new(), HashSet::new());
        let (name, head) = (git.branch()?.unwrap_or(HEAD.into()), git.id_of(HEAD)?);
        // A new repository that the run left detached, such as a submodule, has no branch to start from.
        let name = if commits.is_new && commits.branch.is_none() && head.is_none() { HEAD.into() } else { name };
        if let Some(moved) = commits.refs.iter().find(|moved| moved.name == name) {
            let differences = git.differences(moved.from.as_deref(), &moved.to)?;
            let on_disk = git.ids_on_disk(differences.iter().map(|difference| &difference.path))?;
            let is_where_it_began = head == moved.from;
            for difference in differences.iter().filter(|difference| !difference.is_submodule) {
                let (path, id) = (checkout.join(&difference.path), on_disk.get(&difference.path));
                let is_known = id == difference.old_id.as_ref() || id == difference.new_id.as_ref();
                let is_blocked = difference.new_id.is_some() && target.is_blocked(&path);
                if is_where_it_began && (is_blocked || !(is_known || target.is_as_copied(&path)?)) {
                    conflicts.push(path);
                } else if id == difference.new_id.as_ref() {
                    as_committed.insert(path);
                }
            }
            let route = match &head {
                _ if is_where_it_began => Route::Move(differences),
                Some(head) if git.is_ancestor(&moved.to, head)? => Route::Done,
                _ => Route::Merge,
            };
            current = Some((moved, route));
        }
        Ok(Self { commits, run, checkout, top, is_fresh, current, conflicts, as_committed })
    }

    /// The paths, from the target's root, with a staged change that the commits would overwrite and that is nowhere
    /// else. One that its file has too is safe, because the file is checked and backed up.
    pub fn staged_conflicts(&self) -> io::Result<Vec<PathBuf>> {
        // On the other routes, only `git merge` changes the index, and it makes this check itself.
        let Some((moved, Route::Move(differences))) = &self.current else { return Ok(Vec::new()) };
        let git = Git(&self.top);
        let resets_index = self.concludes_merge(moved)?;
        let mut conflicts = Vec::new();
        for change in staged::only_in_index(git)? {
            let is_same = |one: &Difference| one.path == change.path && one.new_id == change.new_id;
            // A file also takes the place of a folder of the same name, and a folder that of a file.
            let overlaps = |one: &Difference| one.path.starts_with(&change.path) || change.path.starts_with(&one.path);
            let is_overwritten = match change.new_id {
                Some(_) => differences.iter().any(overlaps),
                None => differences.iter().any(|one| one.path == change.path),
            };
            if (is_overwritten || resets_index)
                && !differences.iter().any(is_same)
                && !self.has_committed(moved, &change)?
            {
                conflicts.push(self.checkout.join(&change.path));
            }
        }
        Ok(conflicts)
    }

    /// Whether any of the run's commits has this content, as when it committed what was staged and then went on.
    fn has_committed(&self, moved: &MovedRef, change: &Difference) -> io::Result<bool> {
        let Some(id) = &change.new_id else { return Ok(false) };
        let range = match &moved.from {
            Some(from) => format!("{from}..{}", moved.to),
            None => moved.to.clone(),
        };
        let objects = Git(&self.top).text(&["rev-list", "--objects", &range, "--"])?;
        Ok(objects.lines().any(|line| line.starts_with(id)))
    }

    /// Whether the run concluded a merge that is under way here.
    fn concludes_merge(&self, moved: &MovedRef) -> io::Result<bool> {
        let git = Git(&self.top);
        match git.id_of("MERGE_HEAD")? {
            Some(merging) => git.is_ancestor(&merging, &moved.to),
            None => Ok(false),
        }
    }

    /// Takes away a repository that was made only to look for conflicts.
    pub fn abandon(&self) {
        if self.is_fresh {
            let _ = std::fs::remove_dir_all(self.top.join(".git"));
        }
    }

    /// Adds a line to `told` for each ref that changes.
    pub fn carry_out(&self, target: &Target, told: &mut Vec<String>) -> Result<(), Error> {
        let place = if self.commits.checkout == "." { String::new() } else { format!("{}: ", self.commits.checkout) };
        let mut tell = |line: Option<String>| told.extend(line.map(|line| format!("{place}{line}")));
        for moved in &self.commits.refs {
            // Only a branch keeps the commits of a detached HEAD from being pruned.
            if moved.name == HEAD || self.current.as_ref().is_none_or(|(current, _)| current.name != moved.name) {
                tell(self.place_other(moved)?);
            }
        }
        match &self.current {
            None | Some((_, Route::Done)) => {}
            Some((moved, Route::Move(differences))) => tell(Some(self.move_current(target, moved, differences)?)),
            Some((moved, Route::Merge)) => tell(Some(self.merge(moved)?)),
        }
        Ok(())
    }

    /// Creates or advances a ref that is not checked out here. Where that would lose something, the commits get a
    /// name of the run's.
    fn place_other(&self, moved: &MovedRef) -> io::Result<Option<String>> {
        let (git, name) = (Git(&self.top), moved.short_name());
        if moved.name != HEAD {
            let now = git.id_of(&moved.name)?;
            let can_move = match &now {
                None => true,
                Some(id) if *id == moved.to => return Ok(None),
                Some(_) if moved.name.starts_with("refs/tags/") => false,
                Some(id) if git.is_ancestor(&moved.to, id)? => return Ok(None),
                Some(id) => {
                    let worktree = git.text(&["for-each-ref", "--format=%(worktreepath)", &moved.name])?;
                    git.is_ancestor(id, &moved.to)? && worktree.is_empty()
                }
            };
            // A name can also be taken by a folder of other refs.
            if can_move && self.update_ref(&moved.name, &moved.to, now.as_deref()).is_ok() {
                let what = if now.is_some() { "Moved" } else { "Created" };
                let kind = if moved.name.starts_with("refs/tags/") { "tag" } else { "branch" };
                return Ok(Some(format!("{what} the {kind} {name}.")));
            }
        }
        let (spare, is_new) = self.save_aside(moved, "", &moved.to)?;
        Ok(is_new.then(|| format!("Saved the run's {name} as {spare}.")))
    }

    /// Gives a commit a name of the run's, such as `run-ID/main`. Returns that, and whether it is new.
    fn save_aside(&self, moved: &MovedRef, prefix: &str, id: &str) -> io::Result<(String, bool)> {
        let own = if moved.name == HEAD { "detached" } else { moved.short_name() };
        let name = format!("{}/{prefix}{own}", branch_prefix(self.run));
        let full = format!("refs/{}/{name}", if moved.name.starts_with("refs/tags/") { "tags" } else { "heads" });
        let is_new = Git(&self.top).id_of(&full)?.is_none();
        if is_new {
            self.update_ref(&full, id, None)?;
        }
        Ok((name, is_new))
    }

    /// Fails unless the ref is still at `old`.
    fn update_ref(&self, name: &str, new: &str, old: Option<&str>) -> io::Result<()> {
        let reason = format!("codeman: apply run {}", self.run);
        Git(&self.top).run(&["update-ref", "--no-deref", "-m", &reason, name, new, old.unwrap_or("")]).map(drop)
    }

    /// Changes the files and the index only where the commits do, and moves the ref last.
    fn move_current(&self, target: &Target, moved: &MovedRef, differences: &[Difference]) -> io::Result<String> {
        let git = Git(&self.top);
        let mut line = format!("Moved {} to {:.10}.", moved.short_name(), moved.to);
        if let Some(from) = &moved.from
            && !git.is_ancestor(from, &moved.to)?
        {
            line += &format!(" The run rewrote it, so it is kept as {}.", self.save_aside(moved, "before-", from)?.0);
        }
        let (deleted, written): (Vec<_>, Vec<_>) = differences.iter().partition(|one| one.new_id.is_none());
        git.feed(&SET_ENTRIES, &index_entries(deleted.iter().chain(&written).copied()))?;
        for difference in &deleted {
            // A file that the run only stopped tracking stays, as it did in the workspace.
            let path = self.checkout.join(&difference.path);
            if !target.was_left_alone(&path) {
                target.delete(&path)?;
            }
        }
        let files = written.iter().filter(|difference| !difference.is_submodule).map(|difference| &difference.path);
        for path in files.clone() {
            target.back_up(&self.checkout.join(path))?;
        }
        git.feed(&["checkout-index", "--force", "--index", "-z", "--stdin"], &path_list(files))?;
        self.update_ref(&moved.name, &moved.to, moved.from.as_deref())?;
        // That merge is then over here too.
        if self.concludes_merge(moved)? {
            git.run(&["reset", "--quiet"])?;
        }
        Ok(line)
    }

    /// A merge that does not go through is taken back, and left to the user.
    fn merge(&self, moved: &MovedRef) -> Result<String, Error> {
        let git = Git(&self.top);
        let was_merging = git.id_of("MERGE_HEAD")?.is_some();
        let message = format!("Merge run {}", self.run);
        // With `merge.autoStash` set, git would put the files back afterwards, but not what was staged.
        let args = ["merge", "--no-edit", "--no-autostash", "--no-overwrite-ignore", "-m", &message, &moved.to];
        let Err(cause) = git.run(&args) else {
            return Ok(format!("Merged the run's commits into {}, which had moved on.", moved.short_name()));
        };
        let (branch, _) = self.save_aside(moved, "", &moved.to)?;
        if !was_merging && git.id_of("MERGE_HEAD")?.is_some() {
            git.run(&["merge", "--abort"])?;
        }
        Err(Error::NotMerged { folder: self.top.clone(), branch, cause: cause.to_string() })
    }
}
