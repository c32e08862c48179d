//! The copy of a snapshot that one session reads. No later load, denial or close touches it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Cause, Error, Snapshot};
use crate::config::{self, Paths, SkillWiring};
use crate::digest::sha256;

/// A younger folder may belong to a launch that is still under way.
const SETTLED: Duration = Duration::from_hours(1);

/// Within a session's folder. The `skills` settings of the agents name it too.
const FILES: &str = "files";

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Given {
    pub set: String,
    pub revision: String,
    id: String,
    file: PathBuf,
    sha256: String,
    /// Of the names and contents of the skills' files. None for a copy from before those were given.
    files_sha256: Option<String>,
}

fn root(paths: &Paths) -> PathBuf {
    paths.host_state().join("given")
}

/// Changes if any file in the folder is changed, added or removed.
fn digest_of(folder: &Path) -> std::io::Result<String> {
    let mut summary = String::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        let content = if entry.file_type().is_file() { sha256(&std::fs::read(entry.path())?) } else { String::new() };
        summary += &format!("{content} {}\n", entry.path().strip_prefix(folder).unwrap_or(entry.path()).display());
    }
    Ok(sha256(summary.as_bytes()))
}

impl Given {
    pub fn write(paths: &Paths, set: &str, snapshot: &Snapshot, wiring: &SkillWiring) -> Result<Self, Error> {
        let mut given = Self {
            set: set.into(),
            revision: snapshot.revision.clone(),
            id: format!("{:016x}", fastrand::u64(..)),
            file: wiring.file.clone().into(),
            sha256: String::new(),
            files_sha256: None,
        };
        let files = given.folder(paths).join(FILES);
        let text = snapshot.instructions(&files);
        let written = snapshot.write_files(&files).and_then(|()| digest_of(&files));
        given.files_sha256 = Some(written.map_err(|source| config::Error::Write { path: files, source })?);
        given.sha256 = sha256(text.as_bytes());
        for (name, text) in wiring.helpers.iter().chain([(&wiring.file, &text)]) {
            let path = given.folder(paths).join(name);
            Paths::replace(&path, text.as_bytes())?;
            std::fs::set_permissions(&path, Permissions::from_mode(0o400))
                .map_err(|source| config::Error::Write { path, source })?;
        }
        Ok(given)
    }

    pub fn folder(&self, paths: &Paths) -> PathBuf {
        // The id comes back from tmux, where any pane could have changed it.
        root(paths).join(Path::new(&self.id).file_name().unwrap_or("none".as_ref()))
    }

    pub fn verify(&self, paths: &Paths) -> Result<(), Error> {
        let folder = self.folder(paths);
        let has_instructions = std::fs::read(folder.join(&self.file)).is_ok_and(|bytes| sha256(&bytes) == self.sha256);
        if has_instructions && (self.files_sha256.is_none() || digest_of(&folder.join(FILES)).ok() == self.files_sha256)
        {
            return Ok(());
        }
        let fault = Cause::CopyChanged.because("this session's copy is not the one that was verified");
        Err(Error::Refused { set: self.set.clone(), fault })
    }

    pub fn discard(&self, paths: &Paths) {
        let _ = std::fs::remove_dir_all(self.folder(paths));
    }

    /// Removes what sessions left that ended without being closed, as at a reboot.
    pub fn discard_all_but<'a>(paths: &Paths, in_use: impl Iterator<Item = &'a Self>) {
        let in_use: Vec<PathBuf> = in_use.map(|given| given.folder(paths)).collect();
        for folder in root(paths).read_dir().into_iter().flatten().flatten() {
            let age = folder.metadata().and_then(|facts| facts.modified()).ok().and_then(|time| time.elapsed().ok());
            if !in_use.contains(&folder.path()) && age.is_some_and(|age| age > SETTLED) {
                let _ = std::fs::remove_dir_all(folder.path());
            }
        }
    }
}
