//! Gives each host that shares a state folder a folder of its own, for its sockets, tabs and locks.
//!
//! The first host uses the state folder itself. Each later one gets `host-NAME-ID` in it. `host.json` in a host folder
//! says whose it is.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::identity::{Identity, is_on_network};
use super::ownership::{Candidate, ServerState, choose};
use super::{Paths, SOCKET};

const PREFIX: &str = "host-";
const OWNER_FILE: &str = "host.json";
/// The tmux server holds a shared lock on this file. Unlike its socket, that can be seen from another host.
const SERVER_LOCK: &str = "server.lock";

/// Another host that uses the same state folder.
#[derive(Debug, Clone)]
pub struct OtherHost {
    pub name: String,
    pub folder: PathBuf,
}

impl OtherHost {
    /// False is no proof: some network file systems keep locks to each host.
    pub fn is_running(&self) -> bool {
        server_state(&self.folder) != ServerState::Silent
    }
}

impl Paths {
    /// Stands for the name of a host that used the state folder before hosts were told apart.
    pub const UNNAMED_HOST: &str = "unnamed";

    /// The folder for what belongs to this host alone. With one host, it is the state folder.
    pub fn host_state(&self) -> &Path {
        // Nothing is decided before there is a state folder, since another host may yet be the first to make it.
        if self.host_folder.get().is_none() && !self.state.is_dir() {
            return &self.state;
        }
        self.host_folder.get_or_init(|| self.find_host_folder())
    }

    pub fn other_hosts(&self) -> Vec<OtherHost> {
        let describe = |folder: PathBuf| {
            let name = owner_of(&folder).map_or(Self::UNNAMED_HOST.into(), |owner| owner.name);
            OtherHost { name, folder }
        };
        let ours = self.host_state();
        self.host_folders().into_iter().filter(|folder| folder != ours).map(describe).collect()
    }

    pub fn is_state_on_network(&self) -> bool {
        is_on_network(&self.state)
    }

    /// The lock for a tmux server to inherit, which tells other hosts that it runs.
    pub fn server_lock(&self) -> std::io::Result<File> {
        let path = self.host_state().join(SERVER_LOCK);
        if !path.exists() {
            File::create(&path)?;
        }
        // A file that is open for writing would keep its file system from being made read-only.
        let file = File::open(path)?;
        file.lock_shared()?;
        Ok(file)
    }

    fn host_folders(&self) -> Vec<PathBuf> {
        let entries = self.state.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut folders: Vec<PathBuf> = entries.filter(|path| is_later_hosts_folder(path)).collect();
        folders.sort();
        folders.insert(0, self.state.clone());
        folders
    }

    fn find_host_folder(&self) -> PathBuf {
        let us = Identity::of_this_host();
        // Without a boot id, a name that came back would hide a server that was started under another.
        if !us.boot_id.is_empty() {
            let is_ours = |folder: &PathBuf| owner_of(folder).is_some_and(|owner| owner.is_unchanged_from(&us));
            if is_ours(&self.state) {
                return self.state.clone();
            }
            if let Some(folder) = self.host_folders().into_iter().find(is_ours) {
                return folder;
            }
        }
        // On a full or read-only disk the choice is not stored, and is made again by the next command.
        let _lock = self.lock("hosts");
        let mut folders = self.host_folders();
        let candidates: Vec<Candidate> = folders.iter().map(|folder| examine(folder)).collect();
        let folder = match choose(&us, &candidates, self.is_state_on_network()) {
            Some(index) => folders.swap_remove(index),
            None => self.state.join(new_folder_name(&us)),
        };
        if owner_of(&folder).as_ref() != Some(&us) {
            let _ = Self::replace(&folder.join(OWNER_FILE), &serde_json::to_vec_pretty(&us).unwrap_or_default());
        }
        folder
    }
}

/// The state folder in which a host has this socket.
pub(super) fn state_of_socket(socket: &Path) -> Option<&Path> {
    let folder = socket.parent()?;
    if is_later_hosts_folder(folder) { folder.parent() } else { Some(folder) }
}

fn is_later_hosts_folder(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}

/// Short, because it becomes part of the path of a socket.
fn new_folder_name(us: &Identity) -> String {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '-';
    let name: String = us.name.chars().take_while(is_plain).take(16).collect();
    let digest = crate::digest::sha256(format!("{} {} {}", us.name, us.machine_id, us.boot_id).as_bytes());
    format!("{PREFIX}{name}-{}", &digest[..6])
}

fn owner_of(folder: &Path) -> Option<Identity> {
    serde_json::from_slice(&std::fs::read(folder.join(OWNER_FILE)).ok()?).ok()
}

fn examine(folder: &Path) -> Candidate {
    let has_tabs = folder.join("sessions").read_dir().is_ok_and(|mut records| records.next().is_some());
    Candidate { owner: owner_of(folder), server: server_state(folder), has_tabs }
}

fn server_state(folder: &Path) -> ServerState {
    if takes_connections(folder) {
        return ServerState::Answers;
    }
    let lock = File::options().read(true).write(true).open(folder.join(SERVER_LOCK));
    match lock.map(|file| file.try_lock()) {
        Ok(Err(std::fs::TryLockError::WouldBlock)) => ServerState::OutOfReach,
        _ => ServerState::Silent,
    }
}

fn takes_connections(folder: &Path) -> bool {
    match UnixStream::connect(folder.join(SOCKET)) {
        Ok(_) => true,
        // The path is too long for a socket's address. Linux has a short one for any open folder.
        Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => File::open(folder)
            .and_then(|open| UnixStream::connect(format!("/proc/self/fd/{}/{SOCKET}", open.as_raw_fd())))
            .is_ok(),
        Err(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_host_name_gives_one_short_folder_from_which_the_state_is_found_again() {
        let mut rng = fastrand::Rng::with_seed(71);
        for _ in 0..300 {
            let name = (0..rng.usize(..70)).map(|_| rng.choice(['a', '-', '.', '/', 'é', '\0']).unwrap()).collect();
            let folder = new_folder_name(&Identity { name, ..Identity::default() });
            assert!(folder.len() <= 28, "{folder}");
            let state = Path::new("/home/a/state");
            assert_eq!(state_of_socket(&state.join(folder).join(SOCKET)), Some(state));
            assert_eq!(state_of_socket(&state.join(SOCKET)), Some(state));
        }
    }
}
