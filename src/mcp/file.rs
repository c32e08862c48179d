//! Reads and replaces a file that another program may be writing too.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::Error;
use crate::config::Paths;
use crate::digest::sha256;

pub const OWNER_ONLY: u32 = 0o600;

/// The file behind any links.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// None if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, Error> {
    let refuse = |cause: &str| Err(Error::Read { path: path.into(), cause: cause.into() });
    match path.metadata() {
        // Reading a pipe would never end.
        Ok(found) if !found.is_file() => refuse("it is not a regular file"),
        Ok(_) => {
            let bytes = std::fs::read(path).map_err(|error| Error::read(path, error))?;
            String::from_utf8(bytes).map(Some).or_else(|_| refuse("it is not UTF-8"))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::read(path, error)),
        Err(_) if path.is_symlink() => refuse("it is a link to a file that is missing"),
        Err(_) => Ok(None),
    }
}

pub fn is_read_only(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.permissions().readonly())
}

/// New text that waits beside a file, ready to take its place. It is removed when this is dropped.
pub struct Staged {
    pub path: PathBuf,
    pub inode: u64,
    target: PathBuf,
}

impl Staged {
    /// The name is always the same, so that what a killed process left, which may hold keys, can be found again.
    /// Each instance has its own, because only an instance's own processes share a lock.
    fn path_for(target: &Path, paths: &Paths) -> PathBuf {
        let instance = sha256(paths.state.as_os_str().as_encoded_bytes());
        target.with_added_extension(format!("codeman-{}", &instance[..8]))
    }

    pub fn remove_leftover(target: &Path, paths: &Paths) {
        let _ = std::fs::remove_file(Self::path_for(target, paths));
    }

    /// A folder that has to be made is private, because the file may hold keys.
    pub fn write(target: &Path, text: &str, mode: u32, paths: &Paths) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(target.parent().ok_or(io::ErrorKind::IsADirectory)?)?;
        Self::remove_leftover(target, paths);
        let path = Self::path_for(target, paths);
        let mut file = File::options().write(true).create_new(true).mode(OWNER_ONLY).open(&path)?;
        let staged = Self { path, inode: file.metadata()?.ino(), target: target.into() };
        if let Ok(old) = target.metadata() {
            // Only root may keep another's ownership, and only root needs to.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        Ok(staged)
    }

    pub fn replace(&self) -> io::Result<()> {
        std::fs::rename(&self.path, &self.target)?;
        self.sync_folder();
        Ok(())
    }

    /// Replaces the file only if it still holds `old`, and says whether it did. The two files are swapped, and
    /// swapped back if a running CLI has saved something since the last look.
    pub fn replace_if_unchanged(&self, old: Option<&str>) -> io::Result<bool> {
        let holds_old = |path: &Path| read(path).is_ok_and(|text| text.as_deref() == old);
        if !holds_old(&self.target) {
            return Ok(false);
        }
        let flags = if old.is_some() { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, &self.path, CWD, &self.target, flags) {
            Ok(()) if old.is_some() && !holds_old(&self.path) => {
                self.replace()?;
                return Ok(false);
            }
            Ok(()) => self.sync_folder(),
            Err(rustix::io::Errno::EXIST | rustix::io::Errno::NOENT) => return Ok(false),
            // Some file systems, such as NFS, have only the plain rename.
            Err(_) => self.replace()?,
        }
        Ok(true)
    }

    /// Makes a rename outlive a power cut, where the file system can.
    fn sync_folder(&self) {
        if let Some(Ok(folder)) = self.target.parent().map(File::open) {
            let _ = folder.sync_all();
        }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
