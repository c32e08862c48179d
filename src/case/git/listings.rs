//! Parses the lists of files that git prints with `-z`.

use std::path::PathBuf;

use super::{fields, path, text};

/// What `status --porcelain --no-renames` prints. A folder that it lists as a whole ends in a slash.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Tracked files that differ from the last commit.
    pub uncommitted: Vec<PathBuf>,
    /// Those of them that differ in the index.
    pub staged: Vec<PathBuf>,
    /// Those of the staged that have been edited or deleted since, so that only the index has that version.
    pub only_staged: Vec<PathBuf>,
    pub conflicted: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    /// Listed only with `--ignored`.
    pub ignored: Vec<PathBuf>,
}

impl Status {
    pub fn parse(output: &[u8]) -> Self {
        let mut status = Self::default();
        for (code, name) in fields(output).filter_map(|entry| entry.split_at_checked(3)) {
            match code {
                b"?? " => status.untracked.push(path(name)),
                b"!! " => status.ignored.push(path(name)),
                _ => {
                    status.uncommitted.push(path(name));
                    if code[0] != b' ' {
                        status.staged.push(path(name));
                    }
                    if matches!(code, [b'A' | b'M' | b'T', b'M' | b'D' | b'T', _]) {
                        status.only_staged.push(path(name));
                    }
                    if matches!(code, [b'U', ..] | [_, b'U', _] | b"AA " | b"DD ") {
                        status.conflicted.push(path(name));
                    }
                }
            }
        }
        status
    }
}

/// One version of a file, or the commit of a submodule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blob {
    pub mode: String,
    pub id: String,
}

impl Blob {
    /// None for the zeros that stand for a file that is not there.
    fn new(mode: &str, id: &str) -> Option<Self> {
        (mode != "000000").then(|| Self { mode: mode.into(), id: id.into() })
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

/// A record of `diff-tree -r --no-renames`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub path: PathBuf,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

impl Difference {
    pub fn parse(output: &[u8]) -> Vec<Self> {
        let parse_record = |[header, name]: &[&[u8]; 2]| {
            let header = text(header);
            let [old_mode, new_mode, old, new, _] = header.strip_prefix(':')?.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Self { path: path(name), old: Blob::new(old_mode, old), new: Blob::new(new_mode, new) })
        };
        fields(output).collect::<Vec<_>>().as_chunks().0.iter().filter_map(parse_record).collect()
    }
}

/// A record of `ls-files --stage -v`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexEntry {
    pub path: PathBuf,
    pub blob: Blob,
    /// It is marked `skip-worktree` or `assume-unchanged`, so `git status` does not look at the file.
    pub is_unchecked: bool,
    pub is_conflicted: bool,
}

impl IndexEntry {
    pub fn parse(output: &[u8]) -> Vec<Self> {
        let parse_record = |record: &[u8]| {
            let tab = memchr::memchr(b'\t', record)?;
            let header = text(&record[..tab]);
            let [tag, mode, id, stage] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some(Self {
                path: path(&record[tab + 1..]),
                blob: Blob::new(mode, id)?,
                is_unchecked: tag == "S" || tag.starts_with(char::is_lowercase),
                is_conflicted: stage != "0",
            })
        };
        fields(output).filter_map(parse_record).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::git::tests::odd_name;

    #[test]
    fn a_status_is_read_whatever_its_files_are_named() {
        let mut rng = fastrand::Rng::with_seed(60);
        for _ in 0..300 {
            let (mut output, mut expected) = (Vec::new(), Status::default());
            for _ in 0..rng.usize(..6) {
                let code = rng.choice(["??", "!!", " M", "A ", "D ", "UU", "DU", "AA"]).unwrap();
                let name = odd_name(&mut rng);
                output.extend([code.as_bytes(), b" ", &name, b"\0"].concat());
                let lists = match code {
                    "??" => vec![&mut expected.untracked],
                    "!!" => vec![&mut expected.ignored],
                    " M" => vec![&mut expected.uncommitted],
                    "A " | "D " => vec![&mut expected.uncommitted, &mut expected.staged],
                    _ => vec![&mut expected.uncommitted, &mut expected.staged, &mut expected.conflicted],
                };
                for list in lists {
                    list.push(path(&name));
                }
            }
            assert_eq!(Status::parse(&output), expected);
            let cut = Status::parse(&output[..rng.usize(..=output.len())]);
            assert!(cut.uncommitted.len() <= expected.uncommitted.len());
        }
    }

    #[test]
    fn differences_and_the_index_are_read_whatever_their_files_are_named() {
        let mut rng = fastrand::Rng::with_seed(66);
        for _ in 0..300 {
            let (mut diff, mut differences, mut index, mut entries) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for _ in 0..rng.usize(..6) {
                let (name, old) = (odd_name(&mut rng), rng.choice(["000000", "100644", "160000"]).unwrap());
                let blob = Blob { mode: "100755".into(), id: "2e".into() };
                diff.extend([format!(":{old} 100755 1f 2e M\0").as_bytes(), &name, b"\0"].concat());
                differences.push(Difference { path: path(&name), old: Blob::new(old, "1f"), new: Some(blob.clone()) });
                let (tag, stage) = (rng.choice(["H", "S", "h"]).unwrap(), rng.u8(..4));
                index.extend([format!("{tag} 100755 2e {stage}\t").as_bytes(), &name, b"\0"].concat());
                entries.push(IndexEntry {
                    path: path(&name),
                    blob,
                    is_unchecked: tag != "H",
                    is_conflicted: stage > 0,
                });
            }
            assert_eq!(Difference::parse(&diff), differences);
            assert_eq!(IndexEntry::parse(&index), entries);
            assert!(Difference::parse(&diff[rng.usize(..=diff.len())..]).len() <= differences.len());
            assert!(IndexEntry::parse(&index[rng.usize(..=index.len())..]).len() <= entries.len());
        }
    }
}
