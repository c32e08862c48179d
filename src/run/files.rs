//! Single files and links: telling whether they have changed, and copying them.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};

/// What the file system says of a file. While this stays the same, so does the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub bytes: u64,
    modified: (i64, i64),
    changed: (i64, i64),
    inode: u64,
}

impl Stamp {
    pub fn of(facts: &Metadata) -> Self {
        Self {
            bytes: facts.len(),
            modified: (facts.mtime(), facts.mtime_nsec()),
            changed: (facts.ctime(), facts.ctime_nsec()),
            inode: facts.ino(),
        }
    }
}

/// The file or link that stands where `path` needs a folder, as a path from `root`.
pub fn in_the_way<'p>(root: &Path, path: &'p Path) -> Option<&'p Path> {
    let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    folders.filter(|folder| root.join(folder).symlink_metadata().is_ok_and(|facts| !facts.is_dir())).last()
}

/// The full path of the file or link at `path`, if there is one and no link leads to it.
pub fn find(root: &Path, path: &Path) -> Option<PathBuf> {
    let full = root.join(path);
    let is_there = full.symlink_metadata().is_ok_and(|facts| facts.is_file() || facts.is_symlink());
    if is_there && in_the_way(root, path).is_none() { Some(full) } else { None }
}

/// The permissions and the SHA-256 of a file, or the SHA-256 of a link's target.
pub fn fingerprint(path: &Path) -> io::Result<String> {
    let (facts, mut digest) = (path.symlink_metadata()?, Context::new(&SHA256));
    let kind = if facts.is_symlink() {
        digest.update(path.read_link()?.as_os_str().as_encoded_bytes());
        "link".into()
    } else {
        let (mut file, mut buffer) = (File::open(path)?, vec![0; 64 << 10]);
        loop {
            match file.read(&mut buffer)? {
                0 => break,
                length => digest.update(&buffer[..length]),
            }
        }
        format!("{:o}", facts.mode() & 0o777)
    };
    let hex: String = digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{kind}:{hex}"))
}

/// Copies a file, or a link as a link, and makes the folders that it needs.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if let Some(folder) = to.parent() {
        std::fs::create_dir_all(folder)?;
    }
    match from.read_link() {
        Ok(target) => symlink(target, to),
        Err(_) => std::fs::copy(from, to).map(drop),
    }
}

/// Says which path an error is about.
pub fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {}", path.display(), error.kind()))
}
