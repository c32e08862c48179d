//! The folder that a run is applied to.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::run::files::{self, at, fingerprint};
use crate::run::report::{Change, Produced};

/// Paths are from its root.
pub struct Target<'a> {
    pub root: PathBuf,
    changes: HashMap<PathBuf, &'a Produced>,
    backups: PathBuf,
}

impl<'a> Target<'a> {
    pub fn new(root: &Path, changes: &'a [Produced], backups: PathBuf) -> io::Result<Self> {
        let changes = changes.iter().map(|file| (file.exact_path(), file)).collect();
        Ok(Self { root: root.canonicalize().map_err(at(root))?, changes, backups })
    }

    /// None if there is no file or link there.
    pub fn fingerprint(&self, path: &Path) -> io::Result<Option<String>> {
        files::find(&self.root, path).map(|file| fingerprint(&file).map_err(at(&file))).transpose()
    }

    /// Whether a file that the run changed is still as the run found it.
    pub fn is_as_copied(&self, path: &Path) -> io::Result<bool> {
        Ok(match self.changes.get(path) {
            Some(file) if file.change == Change::Created => self.fingerprint(path)?.is_none(),
            Some(file) => file.original.is_some() && self.fingerprint(path)? == file.original,
            None => false,
        })
    }

    /// Whether the workspace ended with this path as it began.
    pub fn was_left_alone(&self, path: &Path) -> bool {
        !self.changes.contains_key(path)
    }

    /// Whether something that the run did not delete keeps a file from being written at `path`.
    pub fn is_blocked(&self, path: &Path) -> bool {
        let stays = |path: &Path| self.changes.get(path).is_none_or(|file| file.change != Change::Deleted);
        if let Some(file) = files::in_the_way(&self.root, path) {
            return stays(file);
        }
        let full = self.root.join(path);
        if !full.symlink_metadata().is_ok_and(|facts| facts.is_dir()) {
            return false;
        }
        WalkDir::new(full).into_iter().any(|entry| match entry {
            Ok(entry) => !entry.file_type().is_dir() && entry.path().strip_prefix(&self.root).is_ok_and(stays),
            Err(_) => true,
        })
    }

    /// Keeps what is at `path`, unless an earlier attempt has.
    pub fn back_up(&self, path: &Path) -> io::Result<()> {
        let backup = self.backups.join(path);
        match files::find(&self.root, path) {
            Some(file) if backup.symlink_metadata().is_err() => copy_whole(&file, &backup).map_err(at(&backup)),
            _ => Ok(()),
        }
    }

    pub fn backup_folder(&self) -> Option<String> {
        self.backups.exists().then(|| self.backups.to_string_lossy().into())
    }

    /// As in git, the folders that this leaves empty go too.
    pub fn delete(&self, path: &Path) -> io::Result<()> {
        let Some(file) = files::find(&self.root, path) else { return Ok(()) };
        self.back_up(path)?;
        std::fs::remove_file(&file).map_err(at(&file))?;
        let current = std::env::current_dir().unwrap_or_default();
        for folder in file.ancestors().skip(1) {
            if folder == self.root || folder == current || std::fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }

    pub fn write(&self, path: &Path, from: &Path) -> io::Result<()> {
        let file = self.root.join(path);
        if files::in_the_way(&self.root, path).is_some() {
            return Err(at(&file)(io::ErrorKind::NotADirectory.into()));
        }
        self.back_up(path)?;
        // An empty folder may be left where the run put a file.
        let _ = std::fs::remove_dir(&file);
        copy_whole(from, &file).map_err(at(&file))
    }
}

/// Never leaves half a file at `to`. What an interrupted copy leaves beside it is taken away by the next.
fn copy_whole(from: &Path, to: &Path) -> io::Result<()> {
    let partial = to.with_file_name(".codeman-partial");
    let _ = std::fs::remove_file(&partial);
    let copied = files::copy(from, &partial).and_then(|()| std::fs::rename(&partial, to));
    if copied.is_err() {
        let _ = std::fs::remove_file(&partial);
    }
    copied
}
