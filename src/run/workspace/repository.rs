//! Gives the copy of a checkout a repository of its own, whether the original is a main checkout, a linked worktree
//! or a submodule. It has its own refs, index and settings, and reads the original's objects where they are.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::rules::{PathSet, at_or_under};
use crate::case::git::path_list;
use crate::run::files;
use crate::run::git::Git;

/// What all the worktrees of a repository share.
const SHARED: [&str; 9] = ["HEAD", "config", "packed-refs", "shallow", "refs", "reftable", "logs", "hooks", "info"];
/// The folders that a worktree has of its own, beside files such as its index.
const OWN_FOLDERS: [&str; 5] = ["logs", "info", "rebase-merge", "rebase-apply", "sequencer"];
/// The files that tie a linked worktree to its repository.
const TIES: [&str; 3] = ["commondir", "gitdir", "locked"];

/// Where a checkout's repository is.
pub struct Layout {
    own: PathBuf,
    /// The same as `own`, except in a linked worktree.
    pub common: PathBuf,
}

impl Layout {
    /// None unless `folder` is the top of a checkout.
    pub fn of(folder: &Path) -> Option<Self> {
        let named_in = |file: &Path, prefix: &[u8]| {
            let text = if file.is_file() { std::fs::read(file).ok()? } else { return None };
            file.with_file_name("").join(OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii())).canonicalize().ok()
        };
        let dot_git = folder.join(".git");
        let own = if dot_git.is_dir() { dot_git.canonicalize().ok()? } else { named_in(&dot_git, b"gitdir:")? };
        let common = named_in(&own.join("commondir"), b"").unwrap_or_else(|| own.clone());
        if own.join("HEAD").exists() { Some(Self { own, common }) } else { None }
    }

    pub fn is_linked(&self) -> bool {
        self.own != self.common
    }

    /// Makes the `.git` folder of `copy`, which is a copy of the checkout at `original`.
    pub fn copy_to(&self, original: &Path, copy: &Path) -> io::Result<()> {
        let dot_git = copy.join(".git");
        for folder in ["refs", "objects/info"] {
            std::fs::create_dir_all(dot_git.join(folder))?;
        }
        let objects = self.common.join("objects");
        std::fs::write(dot_git.join("objects/info/alternates"), [objects.as_os_str().as_bytes(), b"\n"].concat())?;
        for name in SHARED {
            copy_tree(&self.common.join(name), &dot_git.join(name))?;
        }
        for entry in self.own.read_dir()? {
            let (name, is_among) =
                (entry?.file_name(), |names: &[&str], name: &OsStr| names.iter().any(|one| *one == name));
            let is_wanted =
                if self.own.join(&name).is_dir() { is_among(&OWN_FOLDERS, &name) } else { !is_among(&TIES, &name) };
            if is_wanted && (self.is_linked() || !is_among(&SHARED, &name)) {
                copy_tree(&self.own.join(&name), &dot_git.join(&name))?;
            }
        }

        let git = Git(copy);
        // These would lead git back to the original's files, or tell it that there are none. Git is run outside the
        // copy, because with them it may refuse to start there.
        for file in ["config", "config.worktree"].map(|name| dot_git.join(name)) {
            if file.exists() {
                for key in ["core.worktree", "core.bare"] {
                    // It fails if the key is not there.
                    let args =
                        ["config".as_ref(), "--file".as_ref(), file.as_os_str(), "--unset-all".as_ref(), key.as_ref()];
                    let _ = Git(Path::new("/")).run(&args);
                }
            }
        }
        // With the reftable format, a linked worktree's HEAD is in a table of its own.
        if self.is_linked() && self.common.join("reftable").exists() {
            match Git(original).branch()? {
                Some(branch) => git.run(&["symbolic-ref", "HEAD", &branch])?,
                None => git.run(&["update-ref", "--no-deref", "HEAD", &Git(original).text(&["rev-parse", "HEAD"])?])?,
            };
        }
        // The user's identity may depend on where the repository is, through `includeIf`.
        for key in ["user.name", "user.email"] {
            if let Ok(Some(value)) = Git(original).find(&["config", key]) {
                git.run(&["config", "--replace-all", key, &value])?;
            }
        }
        Ok(())
    }
}

/// Tells git that the tracked files which were not copied are absent on purpose. Otherwise `git commit -a` in the copy
/// would delete them. `left_out` holds paths from the checkout's top.
pub fn hide_left_out(copy: &Path, left_out: &[&Path]) -> io::Result<()> {
    if left_out.is_empty() {
        return Ok(());
    }
    let tracked: PathSet = Git(copy).tracked()?.into_iter().map(PathBuf::into_os_string).collect();
    let absent = left_out.iter().flat_map(|path| at_or_under(&tracked, path.as_os_str()));
    let absent: Vec<PathBuf> = absent.map(PathBuf::from).collect();
    if !absent.is_empty() {
        Git(copy).feed(&["update-index", "--skip-worktree", "-z", "--stdin"], &path_list(&absent))?;
    }
    Ok(())
}

/// Copies a file or a folder, if it is there, over what the copy has. A link at the top is followed, so that the copy
/// shares nothing with the original. Locks belong to a git that is running in the original.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(from) = from.canonicalize() else { return Ok(()) };
    for entry in WalkDir::new(&from) {
        let entry = entry?;
        let is_file = entry.file_type().is_file() || entry.file_type().is_symlink();
        if is_file && entry.path().extension().is_none_or(|extension| extension != "lock") {
            let within = entry.path().strip_prefix(&from).map_err(io::Error::other)?;
            let copy: PathBuf = to.join(within).components().collect();
            let _ = std::fs::remove_file(&copy);
            files::copy(entry.path(), &copy).map_err(files::at(entry.path()))?;
        }
    }
    Ok(())
}
