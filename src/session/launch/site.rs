//! Where a launch happens: on which host, in which folder, and with what environment to start from.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::worker::parse_variable;
use crate::agent::Environment;
use crate::config::{Case, expand_home};
use crate::host::{Ask, Container, Host, Location, quote};
use crate::session::{Error, Instance};

pub struct Site {
    /// By the name that it is saved under.
    pub case: Option<String>,
    pub host: Host,
    /// Its real path on that host.
    pub folder: PathBuf,
}

impl Instance {
    /// The same one each time, so that its connection is shared.
    pub fn host(&self, location: &Location) -> Host {
        let mut hosts = self.hosts.lock().unwrap_or_else(|held| held.into_inner());
        hosts.entry(location.clone()).or_insert_with(|| Host::new(location, &self.paths)).clone()
    }

    pub fn location_of(&self, name: &str, case: &Case) -> Location {
        let container = Container::of(name, case, &self.paths).map(|container| container.location());
        container.or(case.ssh.clone().map(Location::Ssh)).unwrap_or_default()
    }

    /// Connects to a case's host, or starts its container.
    pub fn reach(&self, case: &str, ask: Option<Ask>) -> Result<Host, Error> {
        let (name, case) = self.config.case(case)?;
        Container::of(name, case, &self.paths).iter().try_for_each(Container::start)?;
        let host = self.host(&self.location_of(name, case));
        host.connect(ask)?;
        Ok(host)
    }

    /// In a case, a relative `folder` starts at the case's own.
    pub fn site(&self, case: Option<&str>, folder: &Path) -> Result<Site, Error> {
        let Some((name, saved)) = case.map(|case| self.config.case(case)).transpose()? else {
            return Ok(Site { case: None, host: Host::HERE, folder: resolve_folder(folder)? });
        };
        let host = self.reach(name, None)?;
        let path = if folder.starts_with("~") {
            folder.into()
        } else {
            saved.folder.join(folder).components().collect::<PathBuf>()
        };
        Ok(Site { case: Some(name.into()), folder: resolve_folder_on(&host, &path)?, host })
    }

    /// Here it is ours. Elsewhere it is that of a login there, and nothing of ours goes along.
    pub(crate) fn environment_on(&self, host: &Host) -> Result<Environment, Error> {
        // A container has no login. A profile may print, or may fail.
        let script = match host.location() {
            Location::Here => return Ok(self.launch_environment()),
            Location::Ssh(_) => {
                "\"${SHELL:-/bin/sh}\" -l -c 'exec /bin/sh -c \"printf \\\\\\\\0; env -0\"' || { printf '\\0'; env -0; }"
            }
            Location::Container { .. } => "[ -x /bin/bash ] && export SHELL=${SHELL:-/bin/bash}; printf '\\0'; env -0",
        };
        let (_, output) = host.shell(script).transpose()?.unwrap_or_default();
        let mut env: Environment = output.split(|byte| *byte == 0).skip(1).filter_map(parse_variable).collect();
        env.retain(|name, _| super::environment::is_for_panes(name));
        env.entry("LANG".into()).or_insert("C.UTF-8".into());
        Ok(env)
    }
}

/// The folder's real path, if an agent can work in it.
pub fn resolve_folder(path: &Path) -> Result<PathBuf, Error> {
    let resolve = || {
        let real = expand_home(path).canonicalize()?;
        // Fails on a file, and on a folder that we may not enter.
        real.join(".").metadata()?;
        if !real.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(real)
    };
    resolve().map_err(|source| Error::Folder { path: path.into(), source })
}

pub(crate) fn resolve_folder_on(host: &Host, path: &Path) -> Result<PathBuf, Error> {
    // A container's folders are given as this machine knows them.
    let word = match path.strip_prefix("~") {
        _ if host.shares_files() => quote(resolve_folder(path)?),
        Ok(rest) => format!("~/{}", quote(rest)),
        Err(_) => quote(Path::new(".").join(path)),
    };
    match host.shell(&format!("cd {word} && pwd -P")).transpose()? {
        None => resolve_folder(path),
        Some((0, real)) => Ok(std::ffi::OsStr::from_bytes(real.strip_suffix(b"\n").unwrap_or(&real)).into()),
        Some(_) => {
            let source = io::Error::other(format!("{} has no such folder that you may enter", host.location().name()));
            Err(Error::Folder { path: path.into(), source })
        }
    }
}
