//! Makes sure that a merge never points the base at a submodule's commit that would leave with the worktree.
//!
//! Each worktree has a clone of each submodule of its own, so a commit made there is nowhere else.

use std::path::{Path, PathBuf};

use crate::case::git::{self, Blob};
use crate::case::worktree::{Error, Transaction, Worktree, folder_name};

/// In a submodule of the base's checkout, these refs keep the commits that were copied to it.
const MERGED_REFS: &str = "refs/codeman/merged";

impl Transaction {
    /// `checkout` is that of the base, whose commit is `old`.
    pub(super) fn keep_submodule_commits(
        &self,
        worktree: &Worktree,
        old: &str,
        tip: &str,
        checkout: Option<&Path>,
    ) -> Result<(), Error> {
        let main = self.repository.main.as_path();
        let git = self.journal.git(main);
        let start = git.find("merge-base", &[old.as_ref(), tip.as_ref()])?.unwrap_or(old.into());
        // The base's checkout may be a worktree that is removed later, so the main one gets the commits too.
        let mut targets: Vec<&Path> = checkout.into_iter().chain([main]).collect();
        targets.dedup();
        targets.retain(|target| *target != worktree.checkout.path);
        for (path, commit) in self.changed_submodules(main, &start, tip)? {
            let is_repository = self.is_repository(&worktree.checkout.path.join(&path))?;
            if is_repository && !self.submodule_paths(tip)?.contains(&path) {
                return Err(Error::NestedRepository { branch: worktree.mark.branch.clone(), path });
            }
            self.keep_commit(worktree, &targets, &path, &commit)?;
        }
        Ok(())
    }

    fn changed_submodules(&self, folder: &Path, old: &str, new: &str) -> Result<Vec<(PathBuf, String)>, Error> {
        let differences = self.journal.git(folder).differences(old, new)?.into_iter();
        Ok(differences.filter_map(|file| Some((file.path, file.new.filter(Blob::is_submodule)?.id))).collect())
    }

    fn is_repository(&self, folder: &Path) -> Result<bool, Error> {
        Ok(self.journal.files().exists(&folder.join(".git"))?)
    }

    /// The paths that a commit's `.gitmodules` names.
    fn submodule_paths(&self, commit: &str) -> Result<Vec<PathBuf>, Error> {
        let git = self.journal.git(&self.repository.main);
        let Some(blob) = git.resolve(&format!("{commit}:.gitmodules"))? else { return Ok(Vec::new()) };
        let values = [&blob, "--get-regexp", r"^submodule\..*\.path$"].map(AsRef::as_ref);
        let (_, output) = git.ask("config -z --blob", &values)?;
        let value = |setting: &[u8]| Some(git::path(&setting[memchr::memchr(b'\n', setting)? + 1..]));
        Ok(git::fields(&output).filter_map(value).collect())
    }

    /// Copies a commit of the submodule at `path` to the same submodule of `targets`, unless a remote has it.
    fn keep_commit(&self, worktree: &Worktree, targets: &[&Path], path: &Path, commit: &str) -> Result<(), Error> {
        let source = worktree.checkout.path.join(path);
        let git = self.journal.git(&source);
        if !self.is_repository(&source)? || git.resolve(&format!("{commit}^{{commit}}"))?.is_none() {
            return Ok(());
        }
        if git.line("rev-list -1", &[commit, "--not", "--remotes"].map(AsRef::as_ref))?.is_empty() {
            return Ok(());
        }
        let mut is_kept = false;
        for target in targets.iter().map(|checkout| checkout.join(path)) {
            if self.is_repository(&target)? {
                self.copy_commit(&source, &target, commit, &worktree.mark.branch)?;
                is_kept = true;
            }
        }
        if !is_kept {
            return Err(Error::UnpushedSubmodule { branch: worktree.mark.branch.clone(), path: path.into() });
        }
        let empty_tree = git.line("hash-object -t tree /dev/null", &[])?;
        for (inner, commit) in self.changed_submodules(&source, &empty_tree, commit)? {
            self.keep_commit(worktree, targets, &path.join(inner), &commit)?;
        }
        Ok(())
    }

    fn copy_commit(&self, source: &Path, target: &Path, commit: &str, branch: &str) -> Result<(), Error> {
        if !self.journal.git(target).line("for-each-ref --points-at", &[commit.as_ref()])?.is_empty() {
            return Ok(());
        }
        // A name of its own each time, so that the lock of a fetch that was killed is in nobody's way.
        let refspec = format!("{commit}:{MERGED_REFS}/{}-{:08x}", folder_name(branch), fastrand::u32(..));
        let words = "-c protocol.version=2 -c protocol.file.allow=always \
            fetch -q --no-write-fetch-head --no-recurse-submodules --no-tags --no-auto-gc --update-shallow";
        self.journal.run_quietly(target, words, &[source.as_ref(), refspec.as_ref()]).map(drop)
    }
}
