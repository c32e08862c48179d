//! The files that differ from a checkout's base. The list takes the same few commands however long it is, and a file's
//! diff is read only when it is wanted.

mod diff;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use diff::{Diff, DiffLine, LineKind};

use super::git;
use super::worktree::{Error, Repository, Snapshot, Work, Worktree};
use crate::host::Host;

/// Finding renamed files takes time by the square of their number. Past this many, only exact ones are found.
const DIFF: &str = "diff --no-color --no-ext-diff --no-textconv --submodule=short -M -l200";

#[derive(Debug)]
pub struct Changes {
    host: Host,
    /// The top of the checkout.
    pub top: PathBuf,
    /// The commit that the files are compared with: where a worktree of ours parts from its base, or else the last.
    base: String,
    /// In the order of their paths.
    pub files: Vec<Change>,
    /// None unless the checkout is a worktree of ours.
    pub review: Option<Review>,
}

/// A worktree as the user is shown it.
#[derive(Debug, Clone)]
pub struct Review {
    pub worktree: Worktree,
    pub work: Work,
    pub snapshot: Arc<Snapshot>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub kind: Kind,
    /// Added and removed. Not known for a binary or an untracked file.
    pub lines: Option<(usize, usize)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Added,
    Modified,
    Deleted,
    Renamed { from: PathBuf },
    Untracked,
    Conflicted,
}

impl Changes {
    pub fn read(host: &Host, folder: &Path) -> Result<Self, Error> {
        let repository = Repository::at(host, folder)?;
        let (here, worktree) = (&repository.here, repository.current());
        let git = repository.git(&here.path);
        let base = match worktree {
            _ if !here.has_commit() => git.line("hash-object -t tree /dev/null", &[])?,
            Some(worktree) => git
                .find("merge-base", &[repository.base_of(worktree).as_ref(), here.head.as_ref()])?
                .unwrap_or(worktree.mark.start.clone()),
            None => here.head.clone(),
        };
        let status = git.status()?;
        // The snapshot comes first, so that whatever changes after it counts as not yet seen.
        let review = match worktree {
            Some(worktree) => Some(Review {
                snapshot: repository.snapshot(here, &status)?.into(),
                work: Work { unmerged: repository.unmerged(worktree)?, ..Work::of(&status) },
                worktree: worktree.clone(),
            }),
            None => None,
        };
        let mut files = parse(&git.run(&format!("{DIFF} --raw --numstat -z"), &[base.as_ref(), "--".as_ref()])?);
        files.extend(status.untracked.into_iter().map(|path| Change { path, kind: Kind::Untracked, lines: None }));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        for path in status.conflicted {
            match files.binary_search_by(|file| file.path.cmp(&path)) {
                Ok(index) => files[index].kind = Kind::Conflicted,
                Err(index) => files.insert(index, Change { path, kind: Kind::Conflicted, lines: None }),
            }
        }
        Ok(Self { host: host.clone(), top: here.path.clone(), base, files, review })
    }
}

/// Reads `--raw --numstat -z`: a record for each file, and then its counts in the same order.
fn parse(output: &[u8]) -> Vec<Change> {
    let (mut fields, mut files, mut counted) = (git::fields(output), Vec::new(), 0);
    while let Some(field) = fields.next() {
        if field.starts_with(b":") {
            let mut path = || fields.next().map(git::path).unwrap_or_default();
            let kind = match field.rsplit(|&byte| byte == b' ').next().and_then(<[u8]>::first) {
                Some(b'A') => Kind::Added,
                Some(b'D') => Kind::Deleted,
                Some(b'R') => Kind::Renamed { from: path() },
                _ => Kind::Modified,
            };
            files.push(Change { path: path(), kind, lines: None });
        } else if let [added, removed, name] = field.splitn(3, |&byte| byte == b'\t').collect::<Vec<_>>()[..] {
            // For a rename, both names follow.
            let path = git::path(if name.is_empty() { fields.nth(1).unwrap_or_default() } else { name });
            // Git leaves out the counts of a file that turns out to be unchanged.
            let Some(skipped) = files[counted..].iter().position(|file| file.path == path) else { continue };
            files[counted + skipped].lines = git::text(added).parse().ok().zip(git::text(removed).parse().ok());
            counted += skipped + 1;
        }
    }
    files
}

#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let _ = (parse(bytes), git::Status::parse(bytes), git::Difference::parse(bytes), git::IndexEntry::parse(bytes));
    assert!(diff::parse(&git::text(bytes)).iter().all(|line| line.text == crate::terminal::printable(&line.text)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::git::tests::odd_name;

    #[test]
    fn a_list_is_read_whatever_its_files_are_named() {
        let mut rng = fastrand::Rng::with_seed(62);
        for _ in 0..300 {
            let (mut records, mut counts, mut expected) = (Vec::new(), Vec::new(), Vec::new());
            for _ in 0..rng.usize(..6) {
                let (name, old, lines) =
                    (odd_name(&mut rng), odd_name(&mut rng), rng.bool().then(|| (rng.usize(..99), 7)));
                let kinds =
                    [("A", Kind::Added), ("T", Kind::Modified), ("R090", Kind::Renamed { from: git::path(&old) })];
                let (code, kind) = rng.choice(kinds).unwrap();
                let (start, names) =
                    if code == "R090" { ("\0", [&old[..], &name].join(&0)) } else { ("", name.clone()) };
                let numbers = lines.map_or("-\t-".into(), |(added, removed)| format!("{added}\t{removed}"));
                records.extend([format!(":100644 100644 1f 00 {code}\0").as_bytes(), &names, b"\0"].concat());
                counts.extend([format!("{numbers}\t{start}").as_bytes(), &names, b"\0"].concat());
                expected.push(Change { path: git::path(&name), kind, lines });
            }
            let output = [records, counts].concat();
            assert_eq!(parse(&output), expected);
            assert!(parse(&output[..rng.usize(..=output.len())]).len() <= expected.len());
        }
    }
}
