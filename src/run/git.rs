//! Runs git in a workspace or in its original, both of which are on this machine.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::case::git::{fields, path, path_list, paths};

/// A hook or a shell may have pointed git at another repository.
pub const REDIRECTING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// The command that reads [`index_entries`]. It drops any entry that is in their way, as `a/b` is in the way of `a`.
pub const SET_ENTRIES: [&str; 4] = ["update-index", "--replace", "-z", "--index-info"];

/// git in one folder. Its errors carry what it said.
#[derive(Clone, Copy)]
pub struct Git<'a>(pub &'a Path);

/// How one path differs between two commits, or a commit and the index. An id is None on the side that lacks the path.
pub struct Difference {
    pub path: PathBuf,
    pub old_id: Option<String>,
    pub new_id: Option<String>,
    /// In octal, and all zeros for a deletion.
    pub new_mode: String,
    pub is_submodule: bool,
}

impl Git<'_> {
    fn command(self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new("git");
        command.current_dir(self.0).args(["-c", "core.fsmonitor=false"]).args(args).env("GIT_TERMINAL_PROMPT", "0");
        for name in REDIRECTING_VARIABLES {
            command.env_remove(name);
        }
        // A checkout whose repository is broken must not be taken for part of one further up.
        if let Some(parent) = self.0.parent()
            && self.0.join(".git").exists()
        {
            command.env("GIT_CEILING_DIRECTORIES", parent);
        }
        command
    }

    pub fn run(self, args: &[impl AsRef<OsStr>]) -> io::Result<Vec<u8>> {
        self.feed(args, &[])
    }

    pub fn feed(self, args: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Vec<u8>> {
        checked(output(self.command(args), input)?)
    }

    pub fn text(self, args: &[&str]) -> io::Result<String> {
        Ok(String::from_utf8_lossy(self.run(args)?.trim_ascii_end()).into())
    }

    /// For a command that says no with status 1.
    pub fn find(self, args: &[&str]) -> io::Result<Option<String>> {
        let output = output(self.command(args), &[])?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(checked(output)?.trim_ascii_end()).into()))
    }

    pub fn id_of(self, name: &str) -> io::Result<Option<String>> {
        self.find(&["rev-parse", "--quiet", "--verify", name])
    }

    /// The full name of the branch that is checked out. None if HEAD is detached.
    pub fn branch(self) -> io::Result<Option<String>> {
        self.find(&["symbolic-ref", "--quiet", "HEAD"])
    }

    pub fn is_ancestor(self, older: &str, newer: &str) -> io::Result<bool> {
        Ok(self.find(&["merge-base", "--is-ancestor", older, newer])?.is_some())
    }

    /// The paths in the index, from this folder on.
    pub fn tracked(self) -> io::Result<Vec<PathBuf>> {
        Ok(paths(&self.run(&["ls-files", "-z"])?))
    }

    pub fn differences(self, old: Option<&str>, new: &str) -> io::Result<Vec<Difference>> {
        let old = self.or_empty_tree(old)?;
        let listed = self.run(&["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", &old, new])?;
        Ok(parse_differences(&listed))
    }

    /// How the index differs from HEAD. Unresolved conflicts and `git add -N` are left out: they stage no content.
    pub fn staged(self) -> io::Result<Vec<Difference>> {
        let head = self.or_empty_tree(self.id_of("HEAD")?.as_deref())?;
        let command = ["diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none"];
        let rest = ["--diff-filter=u", "--ita-invisible-in-index", &head, "--"];
        Ok(parse_differences(&self.run(&[&command[..], &rest].concat())?))
    }

    /// Before the first commit, there is only the empty tree to compare with.
    fn or_empty_tree(self, commit: Option<&str>) -> io::Result<String> {
        match commit {
            Some(commit) => Ok(commit.into()),
            None => self.text(&["hash-object", "-t", "tree", "--stdin"]),
        }
    }

    /// Makes a commit of these changes on top of HEAD, and returns its id. No ref, file or index changes.
    pub fn commit_aside(self, changes: &[Difference], message: &str) -> io::Result<String> {
        let (folder, head) = (tempfile::tempdir()?, self.id_of("HEAD")?);
        let index = folder.path().join("index");
        self.with_index(&index, &["read-tree", &self.or_empty_tree(head.as_deref())?], &[])?;
        self.with_index(&index, &SET_ENTRIES, &index_entries(changes.iter()))?;
        // A partial clone lacks some of its files' objects.
        let tree = self.with_index(&index, &["write-tree", "--missing-ok"], &[])?;
        let tree = String::from_utf8_lossy(tree.trim_ascii_end());
        // Staging needs no identity, so git may know of none.
        let mut args = vec!["-c", "user.name=codeman", "-c", "user.email=codeman@localhost"];
        args.extend(["commit-tree", "--no-gpg-sign", "-m", message, &tree]);
        if let Some(head) = &head {
            args.extend(["-p", head]);
        }
        self.text(&args)
    }

    /// Runs git with the file `index` in place of the checkout's own index.
    fn with_index(self, index: &Path, args: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut command = self.command(&[&["-c", "core.sparseCheckout=false"], args].concat());
        command.env("GIT_INDEX_FILE", index);
        checked(output(command, input)?)
    }

    /// The ids that these files would have if they were committed as they are now. Other paths are left out.
    pub fn ids_on_disk<'p>(self, paths: impl Iterator<Item = &'p PathBuf>) -> io::Result<BTreeMap<PathBuf, String>> {
        let folder = tempfile::tempdir()?;
        let index = folder.path().join("index");
        let files = paths.filter(|path| super::files::find(self.0, path).is_some());
        self.with_index(&index, &["update-index", "--add", "--info-only", "-z", "--stdin"], &path_list(files))?;
        let listed = self.with_index(&index, &["ls-files", "--stage", "-z"], &[])?;
        let entry = |line: &[u8]| {
            let (facts, name) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            Some((path(&name[1..]), String::from_utf8_lossy(facts).split(' ').nth(1)?.to_owned()))
        };
        Ok(fields(&listed).filter_map(entry).collect())
    }
}

/// The input with which [`SET_ENTRIES`] makes these changes to an index.
pub fn index_entries<'d>(changes: impl Iterator<Item = &'d Difference>) -> Vec<u8> {
    let mut entries = Vec::new();
    for change in changes {
        let id = change.new_id.as_ref().or(change.old_id.as_ref()).map_or("", String::as_str);
        let facts = format!("{} {id}\t", change.new_mode);
        entries.extend([facts.as_bytes(), change.path.as_os_str().as_bytes(), b"\0"].concat());
    }
    entries
}

/// Each is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and then its path.
fn parse_differences(listed: &[u8]) -> Vec<Difference> {
    let (mut fields, mut differences) = (fields(listed).filter(|field| !field.is_empty()), Vec::new());
    while let (Some(facts), Some(name)) = (fields.next(), fields.next()) {
        let facts = String::from_utf8_lossy(facts);
        let [old_mode, new_mode, old_id, new_id, _] = facts.split(' ').collect::<Vec<_>>()[..] else { continue };
        let id = |id: &str| if id.trim_matches('0').is_empty() { None } else { Some(id.to_owned()) };
        differences.push(Difference {
            path: path(name),
            old_id: id(old_id),
            new_id: id(new_id),
            new_mode: new_mode.into(),
            is_submodule: old_mode == ":160000" || new_mode == "160000",
        });
    }
    differences
}

fn output(mut command: Command, input: &[u8]) -> io::Result<Output> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| io::Error::other(format!("cannot run git: {}", error.kind())))?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
        // If git stops reading, its status says why.
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })
}

fn checked(output: Output) -> io::Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let lines: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.starts_with("hint:")).take(6).collect();
    Err(io::Error::other(format!("git: {}", lines.join(" "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_are_read_whatever_their_files_are_named_and_wherever_the_list_is_cut() {
        let mut rng = fastrand::Rng::with_seed(41);
        for _ in 0..300 {
            let name = |_| (0..rng.usize(1..9)).map(|_| *rng.choice(b"a :\t\n0\xff").unwrap()).collect::<Vec<u8>>();
            let names: Vec<_> = (0..4).map(name).collect();
            let listed: Vec<u8> =
                names.iter().flat_map(|name| [b":000000 100755 0000 a0b0 A\0", &name[..], b"\0"].concat()).collect();
            let read = parse_differences(&listed);
            assert!(read.iter().map(|one| one.path.clone()).eq(names.iter().map(|name| path(name))));
            assert!(read.iter().all(|one| one.old_id.is_none() && one.new_id.as_deref() == Some("a0b0")));
            assert!(parse_differences(&listed[..rng.usize(..listed.len())]).len() <= read.len());
        }
    }
}
