//! Removes a worktree by moving it to the trash. What it holds is judged only there, where nothing writes to it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Entry, REFS, Resumed, State, VERSION, junk_beside, new_id};
use crate::case::git::{self, IndexEntry, branch_ref};
use crate::case::worktree::{Checkout, Error, Mark, Merged, Repository, Transaction, Worktree, in_project, open};
use crate::terminal::count;

/// How many of the paths that an entry is kept for are stored with it.
const STORED_PATHS: usize = 20;
/// The name of the ref that keeps what was staged.
const INDEX_REF: &str = "index";

#[derive(Debug, Clone)]
pub struct Removed {
    pub branch: String,
    pub merged: Option<Merged>,
    /// None if it held nothing but committed files and caches.
    pub kept: Option<Box<Entry>>,
}

impl Removed {
    /// What became of the branch and the worktree.
    pub fn describe(&self) -> String {
        let branch = &self.branch;
        match &self.merged {
            None => format!("Removed the worktree of {branch}."),
            Some(Merged { into, commits: 0 }) => format!("{into} already has all of {branch}. Removed the worktree."),
            Some(Merged { into, commits }) => {
                format!("Merged {} of {branch} into {into}, and removed the worktree.", count(*commits, "commit"))
            }
        }
    }
}

impl Repository {
    /// Refuses a worktree that must stay where it is, whatever its work.
    pub fn check_movable(&self, worktree: &Worktree) -> Result<(), Error> {
        let branch = worktree.mark.branch.clone();
        self.check_points_back(&worktree.checkout, &branch)?;
        let is_inside = |other: &&Checkout| {
            !other.is_missing && **other != worktree.checkout && other.path.starts_with(&worktree.checkout.path)
        };
        if let Some(inner) = self.checkouts.iter().find(is_inside) {
            return Err(Error::Holds { branch, path: inner.path.clone() });
        }
        if worktree.checkout.is_locked {
            return Err(Error::Locked { branch, path: worktree.checkout.path.clone() });
        }
        Ok(())
    }

    /// `discard` is the branch's name as the user typed it, to confirm that its work is not wanted.
    pub fn check_removal(&self, worktree: &Worktree, discard: Option<&str>) -> Result<(), Error> {
        self.check_movable(worktree)?;
        let branch = worktree.mark.branch.clone();
        match discard {
            Some(given) if given == branch => Ok(()),
            Some(given) => Err(Error::NotConfirmed { branch, given: given.into() }),
            None => match self.work(worktree)? {
                work if work.is_none() => Ok(()),
                work => Err(Error::WouldLose { branch, work }),
            },
        }
    }
}

impl Transaction {
    /// How the removal of this branch's worktree ended, if this transaction began by completing it.
    pub fn resumed_removal(&mut self, wanted: &str) -> Option<Result<Removed, Error>> {
        let is_it = |resumed: &Resumed| matches!(resumed, Resumed::Removal { branch, .. } if branch == wanted);
        match self.resumed.remove(self.resumed.iter().position(is_it)?) {
            Resumed::Removal { result, .. } => Some(result),
            Resumed::Restoration { .. } => None,
        }
    }

    /// Removes the folder, and the branch if we made it.
    pub fn remove(&self, worktree: &Worktree, merged: Option<Merged>) -> Result<Removed, Error> {
        self.stage_again(worktree)?;
        let (Worktree { checkout, mark, git_folder, .. }, trash) = (worktree, self.journal.trash());
        let mut entry = Entry {
            version: VERSION,
            id: new_id(&mark.branch),
            state: State::Removing,
            removed: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            mark: mark.clone(),
            path: checkout.path.clone(),
            git_folder: git_folder.clone(),
            was_missing: !self.journal.files().exists(&checkout.path)?,
            head: checkout.has_commit().then(|| checkout.head.clone()),
            head_branch: checkout.branch.clone(),
            tip: self.repository.tip(&mark.branch).map(String::from),
            merged,
            commits: 0,
            paths: Vec::new(),
            path_count: 0,
        };
        while self.journal.files().exists(&trash.record_path(&entry))? {
            entry.id = new_id(&mark.branch);
        }
        trash.save(&entry)?;
        if let Err(error) = self.keep_objects(&entry) {
            // If this fails too, the next change drops the entry.
            let _ = self.forget(&entry);
            return Err(error);
        }
        self.journal.files().rename(git_folder, &trash.git_folder(&entry))?;
        self.complete_removal(entry)
    }

    /// Whether git's own folder for the worktree is in the trash. From then on, the removal is completed and not dropped.
    pub(super) fn has_left_git(&self, entry: &Entry) -> Result<bool, Error> {
        Ok(self.journal.files().exists(&self.journal.trash().git_folder(entry))?)
    }

    pub(super) fn complete_removal(&self, mut entry: Entry) -> Result<Removed, Error> {
        let (trash, files) = (self.journal.trash(), self.journal.files());
        let git_folder = trash.git_folder(&entry);

        let folder = match trash.files_of(&entry)? {
            Some(folder) => folder,
            None => self.move_files(&entry)?,
        };
        // Git still works in the folder, and what is done there can no longer move a branch.
        self.journal.link(&folder, &git_folder)?;
        if let Some(head) = &entry.head {
            self.journal.run_quietly(&git_folder, "--git-dir=. update-ref --no-deref HEAD", &[head.as_ref()])?;
        }
        self.delete_branch(&entry)?;
        self.remove_parent_if_empty();

        // If git cannot say what the folder holds, all of it is kept.
        let contents = self.inspect(&entry, &folder).unwrap_or_else(|_| super::contents::Contents::everything());
        entry.commits = self.count_lost_commits(&entry)?;
        self.pass_on_base(&entry)?;
        entry.path_count = contents.unique.len();
        entry.paths = contents.unique.iter().take(STORED_PATHS).map(|path| path.to_string_lossy().into()).collect();
        let removed = Removed { branch: entry.mark.branch.clone(), merged: entry.merged.clone(), kept: None };
        if entry.is_empty() {
            return self.discard(entry).map(|()| removed);
        }
        for cache in &contents.caches {
            // A cache that cannot be moved only takes up space.
            let _ = files.rename(&folder.join(cache), &junk_beside(&folder));
        }
        self.delete_junk(&entry)?;
        entry.state = State::Kept;
        trash.save(&entry)?;
        Ok(Removed { kept: Some(entry.into()), ..removed })
    }

    /// Gives a ref to everything that only the worktree and its branch keep from `git gc`.
    fn keep_objects(&self, entry: &Entry) -> Result<(), Error> {
        // The checkout may have gone. `--git-dir` is for those who have set `safe.bareRepository`.
        let (git, main) = (self.journal.git(&entry.git_folder), self.journal.git(&self.repository.main));
        let mut objects: Vec<(String, String)> = Vec::new();
        objects.extend(entry.tip.clone().map(|tip| ("branch".into(), tip)));
        if let Some(head) = &entry.head {
            objects.push(("head".into(), head.clone()));
            // Commits that were made on a detached HEAD and then left are known only to the reflog.
            let reflog = git
                .line("--git-dir=. log --walk-reflogs --no-show-signature --format=%gs HEAD --", &[])
                .unwrap_or_default();
            for commit in left_commits(&reflog) {
                if main.resolve(&format!("{commit}^{{commit}}"))?.is_some() {
                    objects.push((format!("left-{commit}"), commit.into()));
                }
            }
        }
        objects.extend(self.staged_tree(entry)?.map(|tree| (INDEX_REF.into(), tree)));
        let commands: String =
            objects.iter().map(|(name, id)| format!("update {REFS}/{}/{name} {id}\n", entry.id)).collect();
        self.journal.feed(&self.repository.main, "update-ref --stdin", &[], commands.as_bytes()).map(drop)
    }

    /// A tree with every file that only the worktree's index has, unless nothing is staged.
    fn staged_tree(&self, entry: &Entry) -> Result<Option<String>, Error> {
        let git = self.journal.git(&entry.git_folder);
        if let Some(head) = &entry.head
            && git.ask("--git-dir=. diff-index --cached --quiet", &[head.as_ref(), "--".as_ref()])?.0
        {
            return Ok(None);
        }
        let index = IndexEntry::parse(&git.run("--git-dir=. ls-files --stage -v -z", &[])?);
        let tree = if index.iter().any(|file| file.is_conflicted) {
            // An index with conflicts has no tree, so each version of each file is listed under a number.
            let blobs = index.iter().filter(|file| !file.blob.is_submodule()).enumerate();
            let list: String =
                blobs.map(|(number, file)| format!("100644 blob {}\t{number}\n", file.blob.id)).collect();
            self.journal.feed(git.folder, "--git-dir=. mktree --missing", &[], list.as_bytes())?
        } else {
            self.journal.run_quietly(git.folder, "--git-dir=. write-tree", &[])?
        };
        Ok(Some(git::text(tree.trim_ascii_end())))
    }

    /// Returns the folder's new place. If it cannot be moved, the worktree is put back as it was.
    fn move_files(&self, entry: &Entry) -> Result<PathBuf, Error> {
        let (trash, files) = (self.journal.trash(), self.journal.files());
        let [usual, near] = trash.places(entry);
        if entry.was_missing || !self.is_worktree_of(entry)? {
            return Ok(usual);
        }
        let moved = match files.rename(&entry.path, &usual) {
            Err(error) if error.source.kind() == ErrorKind::CrossesDevices => files.rename(&entry.path, &near),
            moved => moved,
        };
        // Over a connection that failed, the move may have been made all the same.
        match (trash.files_of(entry)?, moved) {
            (Some(folder), _) => Ok(folder),
            (None, moved) => {
                let name = entry.git_folder.file_name().unwrap_or_default();
                files.rename(&trash.git_folder(entry), &self.journal.common.join("worktrees").join(name))?;
                self.forget(entry)?;
                moved?;
                Err(Error::Unfinished(entry.id.clone()))
            }
        }
    }

    /// An entry is read from a file that an agent could have written, so it is not trusted to name any folder.
    fn is_worktree_of(&self, entry: &Entry) -> Result<bool, Error> {
        if !self.journal.files().exists(&entry.path)? {
            return Ok(false);
        }
        let linked = open::linked_git_folder(self.journal.files(), &entry.path)?;
        Ok(linked.as_ref() == Some(&entry.git_folder) || in_project(&entry.path).is_some())
    }

    fn delete_branch(&self, entry: &Entry) -> Result<(), Error> {
        let (repository, branch) = (&self.repository, &entry.mark.branch);
        // The user may have checked the branch out elsewhere, or have moved it since the removal began.
        let is_elsewhere =
            repository.checkouts.iter().any(|other| other.branch.as_ref() == Some(branch) && other.path != entry.path);
        let tip = repository.git(&repository.main).resolve(&branch_ref(branch))?;
        if entry.mark.is_branch_ours && tip.is_some() && tip == entry.tip && !is_elsewhere {
            self.journal.run_quietly(&repository.main, "branch -q -D --", &[branch.as_ref()])?;
        }
        Ok(())
    }

    /// The worktrees that were started from a branch that has now gone get the branch that has its work as their base.
    fn pass_on_base(&self, entry: &Entry) -> Result<(), Error> {
        let (repository, gone) = (&self.repository, &entry.mark.branch);
        // They hold its commits too, so finishing them would merge what the user has just discarded.
        if entry.merged.is_none() && entry.commits > 0 {
            return Ok(());
        }
        for other in repository.worktrees.iter().filter(|other| other.mark.base.as_ref() == Some(gone)) {
            if other.git_folder == entry.git_folder
                || repository.git(&repository.main).resolve(&branch_ref(gone))?.is_some()
            {
                continue;
            }
            let base = match &entry.merged {
                Some(Merged { into, .. }) if *into != other.mark.branch => Some(into.clone()),
                _ => entry.mark.base.clone(),
            };
            Mark { base, ..other.mark.clone() }.save(self.journal.files(), &other.git_folder)?;
        }
        Ok(())
    }

    /// The folder of worktrees goes once it holds nothing else. Whether it does changes nothing for the user.
    fn remove_parent_if_empty(&self) {
        let (files, folder) = (self.journal.files(), self.repository.main.join(open::FOLDER));
        if files.list(&folder).is_ok_and(|names| names.iter().all(|name| name == Path::new(".gitignore"))) {
            let _ = files.remove_files(&[folder.join(".gitignore")]);
            files.remove_empty_folders(&folder.ancestors().take(2).map(PathBuf::from).collect::<Vec<_>>());
        }
    }

    fn count_lost_commits(&self, entry: &Entry) -> Result<usize, Error> {
        let objects = self.kept_objects(entry)?;
        let mut values: Vec<&str> =
            objects.iter().filter(|(name, _)| name != INDEX_REF).map(|(_, id)| id.as_str()).collect();
        if values.is_empty() {
            return Ok(0);
        }
        values.extend(["--not", "--branches", "--tags", "--remotes"]);
        self.repository.count_commits(&values)
    }
}

/// The detached commits that a reflog shows to have been left for something else.
fn left_commits(reflog: &str) -> std::collections::BTreeSet<&str> {
    let moves = reflog.lines().filter_map(|line| line.strip_prefix("checkout: moving from "));
    let names = moves.filter_map(|rest| rest.split(' ').next());
    names.filter(|name| [40, 64].contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit())).collect()
}
