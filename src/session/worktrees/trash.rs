//! Joins the repositories' trashes into one. The state folder has a note for each repository that has entries.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::case::worktree::{self, Entry, Repository, Restored, Transaction, Trash};
use crate::config::Paths;
use crate::host::{Host, Location};
use crate::session::{Error, Instance, Site};

const FOLDER: &str = "trash";
const VERSION: u32 = 1;

/// Says where a repository's trash is.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
struct Note {
    version: u32,
    location: Location,
    /// The main checkout, or the repository itself if it is bare.
    project: PathBuf,
    /// The git folder that holds the trash.
    common: PathBuf,
}

impl Note {
    fn of(repository: &Repository) -> Self {
        // A container's files are this machine's, and outlast the container.
        let location = if repository.host.shares_files() { Location::Here } else { repository.host.location().clone() };
        Self { version: VERSION, location, project: repository.main.clone(), common: repository.common.clone() }
    }

    fn path(&self, paths: &Paths) -> PathBuf {
        let name = crate::digest::sha256(format!("{}:{}", self.location.name(), self.common.display()).as_bytes());
        paths.state.join(FOLDER).join(format!("{}.json", &name[..16]))
    }
}

#[derive(Debug, Clone)]
pub struct TrashItem {
    pub entry: Entry,
    pub location: Location,
    pub project: PathBuf,
    common: PathBuf,
    /// Where its files lie now.
    pub folder: Option<PathBuf>,
    /// In bytes. Zero unless the listing was measured.
    pub size: u64,
}

impl TrashItem {
    pub fn is_in(&self, repository: &Repository) -> bool {
        let Note { location, common, .. } = Note::of(repository);
        self.location == location && self.common == common
    }

    /// The project as people are shown it.
    pub fn place(&self) -> String {
        self.show_folder(&self.project)
    }

    pub fn describe_restored(&self, Restored { branch, path }: &Restored) -> String {
        let (old, folder) = (&self.entry.mark.branch, self.show_folder(path));
        if branch == old {
            format!("Restored the worktree of {branch} in {folder}.")
        } else {
            format!("Restored the worktree in {folder}. Its branch is now {branch}, because {old} is taken.")
        }
    }

    fn show_folder(&self, folder: &Path) -> String {
        crate::config::place(if self.location.is_here() { None } else { Some(self.location.name()) }, folder)
    }
}

/// Such as `12 kB` or `1.4 GB`.
pub fn format_size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

#[derive(Debug, Default)]
pub struct TrashListing {
    /// The newest first.
    pub items: Vec<TrashItem>,
    /// Why something is left out.
    pub errors: Vec<Error>,
}

impl TrashListing {
    /// The entry with this id, or the only one of this branch. In a repository, `here`, a branch means one of its own.
    pub fn find(mut self, query: &str, here: Option<&Repository>) -> Result<TrashItem, Error> {
        let known = self.items.iter().map(|item| item.entry.id.clone()).collect();
        let is_id = self.items.iter().any(|item| item.entry.id == query);
        if is_id {
            self.items.retain(|item| item.entry.id == query);
        } else {
            self.items.retain(|item| item.entry.mark.branch == query);
        }
        if let Some(here) = here {
            // A copy of a project has entries with the same ids as the original's.
            if self.items.iter().any(|item| item.is_in(here)) {
                self.items.retain(|item| item.is_in(here));
            } else if !is_id && let Some(other) = self.items.first() {
                let (id, project) = (other.entry.id.clone(), other.place());
                return Err(worktree::Error::InOtherTrash { query: query.into(), id, project }.into());
            }
        }
        // Hosts that share a home folder list the same entry.
        self.items.dedup_by(|a, b| a.entry == b.entry);
        if self.items.len() > 1 {
            let ids = self.items.into_iter().map(|item| item.entry.id).collect();
            return Err(worktree::Error::SeveralInTrash { query: query.into(), ids }.into());
        }
        match (self.items.pop(), self.errors.pop()) {
            (Some(item), _) => Ok(item),
            // It may be in what could not be listed.
            (None, Some(error)) => Err(error),
            (None, None) => Err(worktree::Error::NotInTrash { query: query.into(), known }.into()),
        }
    }
}

impl Instance {
    pub(super) fn note_trash(&self, repository: &Repository) -> Result<(), Error> {
        let note = Note::of(repository);
        let (path, json) = (note.path(&self.paths), serde_json::to_vec(&note).unwrap_or_default());
        if std::fs::read(&path).ok().as_ref() != Some(&json) {
            self.paths.create_state()?;
            Paths::replace(&path, &json)?;
        }
        Ok(())
    }

    /// Makes the trash of a repository known, for one that was moved or whose note was lost with the state folder.
    pub fn discover_trash(&self, site: &Site) -> Result<Repository, Error> {
        let repository = Repository::at(&site.host, &site.folder)?;
        self.note_trash(&repository)?;
        Ok(repository)
    }

    fn trash_notes(&self) -> Vec<Note> {
        let files = std::fs::read_dir(self.paths.state.join(FOLDER)).into_iter().flatten().flatten();
        let notes = files.filter_map(|file| serde_json::from_slice::<Note>(&std::fs::read(file.path()).ok()?).ok());
        notes.filter(|note| note.version == VERSION).collect()
    }

    /// Lists the trash on the hosts that `is_wanted` accepts.
    pub fn list_trash(&self, is_wanted: impl Fn(&Host) -> bool) -> TrashListing {
        let mut listing = TrashListing::default();
        for note in self.trash_notes() {
            let host = self.host(&note.location);
            if is_wanted(&host)
                && let Err(error) = self.add_to_listing(&host, &note, &mut listing)
            {
                listing.errors.push(error);
            }
        }
        listing.items.sort_by(|a, b| (b.entry.removed, &b.entry.id).cmp(&(a.entry.removed, &a.entry.id)));
        listing
    }

    /// The same with each entry's size, which takes a walk through its files.
    pub fn measure_trash(&self, is_wanted: impl Fn(&Host) -> bool) -> TrashListing {
        let mut listing = self.list_trash(is_wanted);
        for item in &mut listing.items {
            match (Trash { host: &self.host(&item.location), common: &item.common }).size_of(&item.entry) {
                Ok(size) => item.size = size,
                Err(error) => listing.errors.push(error.into()),
            }
        }
        listing
    }

    fn add_to_listing(&self, host: &Host, note: &Note, listing: &mut TrashListing) -> Result<(), Error> {
        host.connect(None)?;
        let trash = Trash { host, common: &note.common };
        let (entries, unreadable) = trash.entries()?;
        // A repository that is not there may be on a disk that is not mounted.
        if entries.is_empty() && unreadable.is_empty() && (!host.is_here() || note.common.exists()) {
            let _ = std::fs::remove_file(note.path(&self.paths));
        }
        listing.errors.extend(unreadable.into_iter().map(|path| worktree::Error::Unreadable(path).into()));
        for entry in entries {
            let Note { location, project, common, .. } = note.clone();
            listing.items.push(TrashItem {
                folder: trash.files_of(&entry)?,
                entry,
                location,
                project,
                common,
                size: 0,
            });
        }
        Ok(())
    }

    pub fn restore_from_trash(&self, item: &TrashItem) -> Result<Restored, Error> {
        let host = self.host(&item.location);
        self.change_repository(&host, &item.project, |transaction| Ok(transaction.restore(&item.entry.id)?))
    }

    pub fn delete_from_trash(&self, item: &TrashItem) -> Result<(), Error> {
        let host = self.host(&item.location);
        self.change_repository(&host, &item.project, |transaction| Ok(transaction.delete_from_trash(&item.entry.id)?))
    }

    /// Deletes a repository's entries that are older than the user wants them kept. Any that fail are tried next time.
    pub(super) fn expire_trash(&self, transaction: &Transaction) {
        let Some(age) = self.config.trash.expire_after else { return };
        let Repository { host, common, .. } = &transaction.repository;
        for entry in (Trash { host, common }).entries().unwrap_or_default().0 {
            if entry.is_older_than(age) {
                let _ = transaction.delete_from_trash(&entry.id);
            }
        }
    }

    /// The same for every repository.
    pub fn expire_all_trash(&self) {
        let Some(age) = self.config.trash.expire_after else { return };
        for item in self.list_trash(|_| true).items {
            if item.entry.is_older_than(age) {
                let _ = self.delete_from_trash(&item);
            }
        }
    }
}
