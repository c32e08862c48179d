//! Reads OpenCode's database where it is. It holds sign-ins too, so one on an SSH host is never fetched.

use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::agent::conversations::Store;
use crate::host::{self, quote};

pub const FILE: &str = "opencode.db";

pub enum Database<'a> {
    Near(&'a Store, Connection),
    /// Through the OpenCode there. It is a Bun executable, which `BUN_BE_BUN` makes run a script in place of OpenCode.
    Far {
        store: &'a Store,
        program: &'a Path,
        uris: [String; 2],
    },
}

fn connect(uri: &String) -> Option<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags).ok()?;
    connection.busy_timeout(Duration::from_secs(1)).ok()?;
    // The first read is what can fail, and all the others then see the same state.
    connection.execute_batch("BEGIN").ok()?;
    connection.query_row("PRAGMA schema_version", [], |_| Ok(())).ok()?;
    Some(connection)
}

/// A database that is there and gave no answer must not pass for one without conversations.
fn note_failure(store: &Store) {
    let path = store.root.join(FILE);
    if store.host.stat(&path).is_some() {
        store.host.note_failure(host::Error::Unreadable { path, cause: "it is locked or damaged".into() });
    }
}

impl<'a> Database<'a> {
    pub fn of(store: &'a Store) -> Option<Self> {
        let path = store.root.join(FILE);
        let escaped = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        // After a crash, an ordinary reader rebuilds the index of the write-ahead log under a lock, and an OpenCode that
        // starts in that moment exits with "database is locked". So the index is only read, if there is one.
        let uris = ["?readonly_shm=1", ""].map(|options| format!("file:{escaped}{options}"));
        let database = if store.host.shares_files() {
            uris.iter().find_map(connect).map(|connection| Self::Near(store, connection))
        } else {
            store.program.as_deref().map(|program| Self::Far { store, program, uris })
        };
        if database.is_none() {
            note_failure(store);
        }
        database
    }

    /// For a query with one column of JSON. A row that is not a `Row` is left out.
    pub fn query<Row: DeserializeOwned>(&self, sql: &str, params: &[&str]) -> Vec<Row> {
        let texts = || match self {
            Self::Near(_, connection) => {
                let mut query = connection.prepare_cached(sql).ok()?;
                let rows = query.query_map(rusqlite::params_from_iter(params), |row| Ok(row.get(0).ok())).ok()?;
                let texts: Vec<Option<String>> = rows.collect::<Result<_, _>>().ok()?;
                Some(texts.into_iter().flatten().collect())
            }
            Self::Far { store, program, uris } => {
                let request = quote(json!({ "uris": uris, "sql": sql, "params": params }).to_string());
                let (program, script) = (quote(program), quote(include_str!("query.ts")));
                // Bun takes settings from the folder that it runs in.
                let line = format!("cd / && BUN_BE_BUN=1 CODEMAN_QUERY={request} timeout 30 {program} -e {script}");
                let (_, output) = store.host.shell(&line)?.map_err(|error| store.host.note_failure(error)).ok()?;
                serde_json::from_slice::<Vec<String>>(&output).ok()
            }
        };
        let Some(texts) = texts() else {
            let (Self::Near(store, _) | Self::Far { store, .. }) = self;
            note_failure(store);
            return Vec::new();
        };
        texts.iter().filter_map(|text| serde_json::from_str(text).ok()).collect()
    }
}
