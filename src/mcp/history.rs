//! Remembers which CLI had which server when they last agreed. It holds names and salted digests, and no values.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Error;
use super::file::{OWNER_ONLY, Staged, read};
use super::server::Server;
use super::store::Store;
use crate::config::Paths;
use crate::digest::sha256;

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct History {
    version: u32,
    salt: String,
    /// Digests by server, and then by [`Store::history_key`].
    servers: BTreeMap<String, BTreeMap<String, String>>,
    pending: Option<Pending>,
}

/// Copies that are about to be written. A CLI's file and the history cannot be replaced in one step, so the history
/// is saved first and names the staged file. After a kill, the copies were made unless that file is still waiting.
#[derive(Clone, PartialEq, Eq, Deserialize, Serialize)]
struct Pending {
    staged: String,
    inode: u64,
    cli: String,
    /// Digests by server.
    copies: BTreeMap<String, String>,
}

impl History {
    pub fn path(paths: &Paths) -> PathBuf {
        paths.state.join("mcp.json")
    }

    /// A history that cannot be read is an error, because without it deleted servers would come back.
    pub fn load(paths: &Paths) -> Result<Self, Error> {
        let path = Self::path(paths);
        let Some(text) = read(&path)? else {
            let salt = format!("{:032x}", fastrand::u128(..));
            return Ok(Self { version: VERSION, salt, servers: BTreeMap::new(), pending: None });
        };
        match serde_json::from_str::<Self>(&text) {
            Ok(mut history) if history.version == VERSION => {
                history.settle();
                Ok(history)
            }
            _ => Err(Error::History(path)),
        }
    }

    /// Writes only what has changed. The caller holds the lock.
    pub fn save(&self, paths: &Paths) -> Result<(), Error> {
        let (path, text) = (Self::path(paths), format!("{:#}\n", serde_json::json!(self)));
        if read(&path)?.as_ref() == Some(&text) {
            return Ok(());
        }
        let saved = Staged::write(&path, &text, OWNER_ONLY, paths).and_then(|staged| staged.replace());
        saved.map_err(|error| Error::write(&path, error))
    }

    fn digest(&self, server: &Server) -> String {
        sha256(serde_json::json!([self.salt, server]).to_string().as_bytes())
    }

    fn recorded(&self, name: &str, cli: &Store) -> Option<&String> {
        self.servers.get(name)?.get(&cli.history_key())
    }

    pub fn had(&self, name: &str, cli: &Store) -> bool {
        self.recorded(name, cli).is_some()
    }

    pub fn had_as(&self, name: &str, cli: &Store, server: &Server) -> bool {
        self.recorded(name, cli) == Some(&self.digest(server))
    }

    pub fn knows(&self, name: &str) -> bool {
        self.servers.contains_key(name)
    }

    pub fn was_deleted(&self, name: &str, cli: &Store) -> bool {
        self.had(name, cli) && !cli.entries.contains_key(name)
    }

    /// Records each server on which the CLIs agree. The others keep their past, which shows who changed them.
    pub fn record_agreed(&mut self, clis: &[Store]) {
        for cli in clis {
            for (name, entry) in &cli.entries {
                let Ok(entry) = entry else { continue };
                let mut enabled = clis.iter().filter_map(|other| other.enabled(name)?.as_ref().ok());
                if cli.is_off(name) || enabled.all(|other| other.server.differences(&entry.server).is_empty()) {
                    let digest = self.digest(&entry.server);
                    self.servers.entry(name.clone()).or_default().insert(cli.history_key(), digest);
                }
            }
        }
    }

    /// Forgets the servers that none of these CLIs has any more, so that their names can be used again.
    pub fn forget_removed(&mut self, clis: &[Store]) {
        for (name, digests) in &mut self.servers {
            if clis.iter().all(|cli| !cli.entries.contains_key(name)) {
                digests.retain(|key, _| clis.iter().all(|cli| cli.history_key() != *key));
            }
        }
        self.servers.retain(|_, digests| !digests.is_empty());
    }

    /// Notes that `cli` will have these servers once `staged` has taken the place of its file.
    pub fn expect(&mut self, cli: &Store, staged: &Staged, copies: &[(&str, Server)]) {
        self.pending = Some(Pending {
            staged: staged.path.to_string_lossy().into(),
            inode: staged.inode,
            cli: cli.history_key(),
            copies: copies.iter().map(|(name, server)| (name.to_string(), self.digest(server))).collect(),
        });
    }

    /// The file that was expected has not been replaced, and will not be.
    pub fn cancel(&mut self) {
        self.pending = None;
    }

    /// Records the expected copies if their file has been put in place.
    pub fn settle(&mut self) {
        let Some(pending) = self.pending.take() else { return };
        let is_waiting = std::fs::metadata(&pending.staged).is_ok_and(|file| file.ino() == pending.inode);
        if !is_waiting {
            for (name, digest) in pending.copies {
                self.servers.entry(name).or_default().insert(pending.cli.clone(), digest);
            }
        }
    }
}
