//! Keeps the previous text of each file that is changed.

use std::io;
use std::path::{Path, PathBuf};

use super::definition::{self, Definition};
use super::file::{OWNER_ONLY, Staged, read};
use super::store::Store;
use crate::agent::Environment;
use crate::config::Paths;
use crate::digest::sha256;

const EXTENSION: &str = "codeman-backup";

/// A backup may hold keys, so it stays out of repositories. It goes beside a link and not beside its target, and that
/// of a project's file goes beside the CLI's own.
pub fn path_for(cli: &Store, file: &Path) -> PathBuf {
    if cli.files.iter().any(|own| own == file) {
        return file.with_added_extension(EXTENSION);
    }
    let project = sha256(file.as_os_str().as_encoded_bytes());
    cli.path.with_added_extension(format!("project-{}.{EXTENSION}", &project[..8]))
}

/// Saves `text` as the latest backup. The one before is kept under a number if it has a definition that `text` lacks,
/// so that a later sync never destroys the only copy of a server that was removed or replaced.
pub fn save(cli: &Store, backup: &Path, text: &str, paths: &Paths) -> io::Result<()> {
    if let Ok(Some(previous)) = read(backup) {
        let (before, now) = (definitions(cli, backup, &previous), definitions(cli, backup, text));
        let is_kept = |old: &Definition| {
            now.iter().any(|new| (&new.section, &new.name, &new.written) == (&old.section, &old.name, &old.written))
        };
        if !before.iter().all(is_kept) {
            let mut numbered = (1..u32::MAX).map(|number| backup.with_extension(format!("{number}.{EXTENSION}")));
            let free = numbered.find(|path| path.symlink_metadata().is_err()).ok_or(io::ErrorKind::AlreadyExists)?;
            std::fs::rename(backup, free)?;
        }
    }
    Staged::write(backup, text, OWNER_ONLY, paths)?.replace()
}

fn definitions(cli: &Store, path: &Path, text: &str) -> Vec<Definition> {
    let settings = cli.dialect.format.parse(path, text).unwrap_or_default();
    definition::in_file(cli.dialect, path, &settings, &Environment::new())
}
