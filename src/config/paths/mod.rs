//! Where one instance keeps its config, state and tmux socket.

mod hosts;
mod identity;
mod ownership;

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tempfile::NamedTempFile;

use super::Error;

const SOCKET: &str = "tmux.sock";

#[derive(Debug, Clone)]
pub struct Paths {
    /// `CODEMAN_HOME`, made absolute.
    pub home: Option<PathBuf>,
    pub config: PathBuf,
    /// Shared by every host that has this home folder. See [`Self::host_state`].
    pub state: PathBuf,
    host_folder: Arc<OnceLock<PathBuf>>,
}

impl Paths {
    /// Those of the instance that has this folder as its `CODEMAN_HOME`.
    pub fn in_home(home: &Path) -> Self {
        let (config, state) = (home.join("config.toml"), home.join("state"));
        Self { home: Some(home.into()), config, state, host_folder: Arc::default() }
    }

    pub fn from_env() -> Result<Self, Error> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(path) = variable("CODEMAN_HOME") {
            let home = std::path::absolute(expand_home(&path)).map_err(|source| Error::Read { path, source })?;
            return Ok(Self::in_home(&home));
        }
        let folders = directories::ProjectDirs::from("", "", "codeman").ok_or(Error::NoHome)?;
        // Not the runtime folder or /tmp: logout and cleaners empty those, and the agents would be out of reach.
        let usual = folders.state_dir().unwrap_or(folders.data_local_dir());
        let own_socket = variable("CODEMAN_SOCKET");
        let state = own_socket.as_deref().and_then(hosts::state_of_socket).unwrap_or(usual).into();
        Ok(Self { home: None, config: folders.config_dir().join("config.toml"), state, host_folder: Arc::default() })
    }

    pub fn socket(&self) -> PathBuf {
        self.host_state().join(SOCKET)
    }

    /// The folder in which panes find `codeman`.
    pub fn commands(&self) -> PathBuf {
        self.host_state().join("bin")
    }

    /// Makes the state folder, closed to other accounts because the socket is in it.
    pub fn create_state(&self) -> Result<(), Error> {
        // On a read-only file system even a change to the same mode fails.
        if self.state.metadata().is_ok_and(|found| found.is_dir() && found.permissions().mode() & 0o777 == 0o700) {
            return Ok(());
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.state)
            .and_then(|()| std::fs::set_permissions(&self.state, Permissions::from_mode(0o700)))
            .map_err(|source| Error::Write { path: self.state.clone(), source })
    }

    /// Waits for a lock that every codeman process shares, on any host. Dropping the file releases it.
    pub fn lock(&self, name: &str) -> Result<File, Error> {
        let file = self.lock_file(name)?;
        file.lock().map(|()| file).map_err(|source| Error::Write { path: self.lock_path(name), source })
    }

    /// Waits for a lock that only this host's processes share, for what is in [`Self::host_state`].
    pub fn host_lock(&self, name: &str) -> Result<File, Error> {
        self.create_state()?;
        let path = self.host_state().join(format!("{name}.lock"));
        let file = open_lock(&path)?;
        file.lock().map(|()| file).map_err(|source| Error::Write { path, source })
    }

    /// The file behind a lock, not yet locked.
    pub fn lock_file(&self, name: &str) -> Result<File, Error> {
        self.create_state()?;
        open_lock(&self.lock_path(name))
    }

    pub fn lock_path(&self, name: &str) -> PathBuf {
        self.state.join(format!("{name}.lock"))
    }

    /// Replaces a file whole or not at all, through any symlink, keeping its permissions.
    pub fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
        let write = || {
            let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
            std::fs::create_dir_all(folder)?;
            let mode = target.metadata().ok().map(|old| old.mode() & 0o7777);
            Self::stage(&target, contents, mode)?.persist(&target)?;
            // So that the rename outlives a power cut.
            File::open(folder)?.sync_all()
        };
        write().map_err(|source| Error::Write { path: path.into(), source })
    }

    /// A file that is ready to take the place of `path`, and is removed unless it does. It is never more open than
    /// `mode`; without one, the umask decides.
    pub fn stage(path: &Path, contents: &[u8], mode: Option<u32>) -> io::Result<NamedTempFile> {
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let permissions = Permissions::from_mode(mode.unwrap_or(0o666));
        let create = |name: &Path| File::options().write(true).create_new(true).mode(permissions.mode()).open(name);
        // `tempfile_in` would put the passing name in its errors.
        let staged = tempfile::Builder::new().prefix(".codeman-").make_in(folder, create)?;
        let mut file = staged.as_file();
        if let Ok(old) = path.metadata() {
            // Only root may keep another's ownership, and only root needs to.
            let _ = fchown(file, Some(old.uid()), Some(old.gid()));
        }
        if mode.is_some() {
            file.set_permissions(permissions)?;
        }
        file.write_all(contents)?;
        file.sync_all()?;
        Ok(staged)
    }
}

fn open_lock(path: &Path) -> Result<File, Error> {
    // One that is there can be locked on a read-only file system too.
    let file = File::create(path).or_else(|error| File::open(path).map_err(|_| error));
    file.map_err(|source| Error::Write { path: path.into(), source })
}

pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

pub fn shorten_home(path: &Path) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) if rest.as_os_str().is_empty() => "~".into(),
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// A folder as people are shown it. `case` is one on another host, where `~` would not be our home folder.
pub fn place(case: Option<&str>, folder: &Path) -> String {
    case.map_or_else(|| shorten_home(folder), |case| format!("{case}:{}", folder.display()))
}
