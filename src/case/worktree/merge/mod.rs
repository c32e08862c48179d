//! Merges a worktree's branch into its base. The merge is first worked out away from every checkout, so a conflict
//! changes no file, and the base only ever moves forward.

mod commit;
mod submodules;
mod undo;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use self::undo::PendingMerge;
use super::{Error, Repository, Snapshot, Transaction, Worktree, open};
use crate::case::git::{self, Status, branch_ref};

/// The hooks that `git merge` runs.
const HOOKS: [&str; 4] = ["pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-merge"];
/// The checkout in which hooks run if the base has none. No branch's worktree has a dot in its name.
const SCRATCH: &str = "codeman.merge";

#[derive(Debug, Clone, Default)]
pub struct Finish {
    /// Commits what is uncommitted or untracked first, with this message.
    pub commit: Option<String>,
    /// A branch to merge into, in place of the base.
    pub into: Option<String>,
    /// What the user was shown. If the worktree has changed since, nothing is merged.
    pub reviewed: Option<Arc<Snapshot>>,
    /// Set to false while ending the process would leave a commit or a merge half made, and to true afterwards.
    pub may_exit: Arc<AtomicBool>,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub struct Merged {
    pub into: String,
    pub commits: usize,
}

/// A merge that is known to have no conflict.
struct Plan<'a> {
    base: &'a str,
    /// The base's commit.
    old: &'a str,
    /// The branch's commit.
    tip: &'a str,
    /// The result.
    tree: String,
    is_fast_forward: bool,
    message: String,
}

impl Transaction {
    /// Commits the work that `snapshot` holds, and merges the branch.
    pub fn merge(&self, worktree: &Worktree, snapshot: &Snapshot, finish: &Finish) -> Result<Merged, Error> {
        let branch = &worktree.mark.branch;
        let wanted = finish.into.as_ref().or(worktree.mark.base.as_ref());
        let no_base = || Error::NoBase { branch: branch.clone(), base: wanted.cloned() };
        let base = match wanted {
            Some(base) if base != branch && self.repository.tip(base).is_some() => base,
            _ => return Err(no_base()),
        };
        if worktree.checkout.branch.as_ref() != Some(branch) {
            return Err(Error::OffBranch(branch.clone()));
        }
        if let Some(checkout) = self.repository.checkout_of(base) {
            self.repository.check_points_back(checkout, base)?;
        }
        let tip = &self.commit_all(worktree, snapshot, finish)?;
        // The commit's hooks can take minutes, in which the user may have moved the base or switched away from it.
        let repository = Repository::at(&self.repository.host, &self.repository.main)?;
        let old = repository.tip(base).ok_or_else(no_base)?;
        let git = repository.git(&repository.main);
        let counts = git.line("rev-list --count --left-right", &[format!("{old}...{tip}").as_ref()])?;
        let (behind, ahead) = counts.split_once('\t').unwrap_or_default();
        let merged = Merged { into: base.clone(), commits: ahead.parse().unwrap_or_default() };
        if ahead == "0" {
            return Ok(merged);
        }
        let checkout = match repository.checkout_of(base) {
            Some(checkout) if !checkout.is_missing => Some(checkout.path.as_path()),
            _ => None,
        };
        self.keep_submodule_commits(worktree, old, tip, checkout)?;
        let is_fast_forward = behind == "0";
        let tree = if is_fast_forward { tip.clone() } else { self.merged_tree((base, old), (branch, tip))? };
        let plan = Plan { base, old, tip, tree, is_fast_forward, message: format!("Merge branch '{branch}'") };

        finish.may_exit.store(false, Ordering::SeqCst);
        let result = match checkout {
            Some(checkout) => self.merge_in_checkout(checkout, &plan),
            None => self.merge_without_checkout(&plan),
        };
        // After a failure, the transaction has yet to undo the merge.
        finish.may_exit.store(result.is_ok(), Ordering::SeqCst);
        result.map(|()| merged)
    }

    /// Each side is a branch's name and its commit.
    fn merged_tree(&self, (base, ours): (&str, &str), (branch, theirs): (&str, &str)) -> Result<String, Error> {
        let words = "merge-tree --write-tree --name-only --no-messages -z";
        let (is_clean, output) =
            self.journal.git(&self.repository.main).ask(words, &[ours.as_ref(), theirs.as_ref()])?;
        let mut fields = git::fields(&output).filter(|field| !field.is_empty());
        let tree = fields.next().map(git::text).unwrap_or_default();
        if !is_clean {
            let files = fields.map(git::path).collect();
            return Err(Error::Conflict { branch: branch.into(), base: base.into(), files });
        }
        Ok(tree)
    }

    fn merge_in_checkout(&self, checkout: &Path, plan: &Plan) -> Result<(), Error> {
        let git = self.journal.git(checkout);
        if git.resolve("MERGE_HEAD")?.is_some() {
            return Err(Error::MergeInProgress(checkout.into()));
        }
        let words =
            "status --porcelain -z --no-renames --untracked-files=all --ignored=matching --ignore-submodules=dirty";
        let status = Status::parse(&git.run(words, &[])?);
        let files = self.files_in_the_way(checkout, plan, &status)?;
        if !files.is_empty() {
            return Err(Error::InTheWay { checkout: checkout.into(), files });
        }
        if plan.is_fast_forward || status.staged.is_empty() {
            return self.run_git_merge(checkout, plan, None, "");
        }
        // With anything staged, git makes no merge commit but still fast-forwards. That would skip the commit's hooks.
        if self.hooks_folder(checkout, &HOOKS[..3])?.is_some() {
            return Err(Error::Staged { checkout: checkout.into(), files: status.staged });
        }
        self.run_git_merge(checkout, plan, Some(&self.commit_tree(plan)?), "")
    }

    fn merge_without_checkout(&self, plan: &Plan) -> Result<(), Error> {
        let main = &self.repository.main;
        let Some(hooks) = self.hooks_folder(main, &HOOKS)? else {
            let new = if plan.is_fast_forward { plan.tip.into() } else { self.commit_tree(plan)? };
            // Unlike update-ref, this refuses a branch that is being rebased.
            let words = "fetch --no-write-fetch-head --no-recurse-submodules --no-tags --no-auto-gc .";
            return self.journal.run(main, words, &[format!("{new}:{}", branch_ref(plan.base)).as_ref()]).map(drop);
        };
        let scratch = main.join(open::FOLDER).join(SCRATCH);
        self.journal.begin_merge(&PendingMerge::new(&scratch, plan, plan.tip))?;
        self.journal.run_quietly(main, "worktree add -q", &[scratch.as_ref(), plan.base.as_ref()])?;
        // A relative `core.hooksPath` may name a folder that is not committed, as Husky's is not.
        self.run_git_merge(&scratch, plan, None, &hooks.to_string_lossy())
    }

    /// With `ready`, it fast-forwards to that merge commit. `hooks` is a folder to take them from, unless it is empty.
    fn run_git_merge(&self, checkout: &Path, plan: &Plan, ready: Option<&str>, hooks: &str) -> Result<(), Error> {
        let commit = ready.unwrap_or(plan.tip);
        let setting = format!("core.hooksPath={hooks}");
        let mut values = if hooks.is_empty() { Vec::new() } else { vec!["-c", &setting] };
        values.extend("merge -q --commit --no-edit --no-squash --no-autostash --no-overwrite-ignore".split(' '));
        if plan.is_fast_forward || ready.is_some() {
            values.extend(["--ff-only", commit]);
        } else {
            values.extend(["--no-ff", "-m", &plan.message, commit]);
        }
        self.journal.begin_merge(&PendingMerge::new(checkout, plan, commit))?;
        self.journal.run(checkout, "--no-pager", &values.into_iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        self.journal.end_merge(checkout)
    }

    /// The folder of hooks, if it has one of these.
    fn hooks_folder(&self, checkout: &Path, names: &[&str]) -> Result<Option<PathBuf>, Error> {
        let output = self.journal.git(checkout).run("rev-parse --path-format=absolute --git-path hooks", &[])?;
        let folder = git::path(output.strip_suffix(b"\n").unwrap_or(&output));
        let found = self.journal.files().metadata(&folder, &names.iter().map(PathBuf::from).collect::<Vec<_>>())?;
        Ok(found.iter().any(Option::is_some).then_some(folder))
    }

    /// The user's files that the merge would overwrite. Git checks this too, but spares ignored files only in a
    /// fast-forward. An undo also relies on there being none.
    fn files_in_the_way(&self, checkout: &Path, plan: &Plan, status: &Status) -> Result<Vec<PathBuf>, Error> {
        let mut differences = self.journal.git(checkout).differences(plan.old, &plan.tree)?;
        // A merge writes nothing inside a submodule.
        differences.retain(|file| ![&file.old, &file.new].into_iter().flatten().all(git::Blob::is_submodule));
        let own: HashSet<&Path> = [&status.uncommitted, &status.untracked, &status.ignored]
            .into_iter()
            .flat_map(|paths| paths.iter().map(PathBuf::as_path))
            .collect();
        let written: HashSet<&Path> =
            differences.iter().filter(|file| file.new.is_some()).map(|file| file.path.as_path()).collect();
        // These are at a path that gets a file, or in a folder that a file replaces.
        let mut files: Vec<PathBuf> =
            own.iter().filter(|path| path.ancestors().any(|part| written.contains(part))).map(PathBuf::from).collect();
        // Git lists an ignored folder as a whole, so whether anything in it is in the way has to be looked up.
        let mut candidates = Vec::new();
        for file in &differences {
            if file.path.ancestors().any(|part| own.contains(part)) {
                candidates.extend(file.path.ancestors().map(PathBuf::from));
            }
        }
        candidates.sort();
        candidates.dedup();
        let tracked: HashSet<&PathBuf> =
            differences.iter().filter(|file| file.old.is_some()).map(|file| &file.path).collect();
        for (metadata, path) in self.journal.files().metadata(checkout, &candidates)?.into_iter().zip(candidates) {
            let is_users = own.contains(path.as_path()) || !tracked.contains(&path);
            if is_users && metadata.is_some_and(|found| !found.is_folder) {
                files.push(path);
            }
        }
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// Makes the merge commit without touching a checkout.
    fn commit_tree(&self, plan: &Plan) -> Result<String, Error> {
        let main = &self.repository.main;
        // commit-tree does not read this setting for itself.
        let sign = if self.journal.git(main).is_set("commit.gpgSign")? { "-S" } else { "--no-gpg-sign" };
        let values = [sign, "-p", plan.old, "-p", plan.tip, "-m", &plan.message, &plan.tree];
        Ok(git::text(self.journal.run(main, "commit-tree", &values.map(AsRef::as_ref))?.trim_ascii_end()))
    }
}
