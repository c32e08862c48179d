//! The tabs of the other hosts that share this home folder.

use std::path::PathBuf;

use super::{OPEN, REMOTE, Saved, read_quietly, relocate, shelf_for};
use crate::config::Paths;
use crate::host::Host;
use crate::session::{Error, Instance};

#[derive(Debug, Clone)]
pub struct HostTabs {
    pub name: String,
    /// Its tmux server is known to run. Some network file systems do not let that be seen.
    pub is_running: bool,
    /// As it last saved them, in their order.
    pub tabs: Vec<Saved>,
    folder: PathBuf,
}

impl HostTabs {
    /// Tells a user who may be looking for these tabs where they are.
    pub fn hint(&self) -> String {
        let Self { name, tabs, .. } = self;
        let count = if tabs.len() == 1 { "1 tab".into() } else { format!("{} tabs", tabs.len()) };
        if self.is_running {
            format!("The host {name} is running {count}, which you can reach by logging in there.")
        } else if name == Paths::UNNAMED_HOST {
            format!(
                "An earlier version left {count}. Unless another host runs those, use `codeman restore --from {name}`."
            )
        } else {
            format!("The host {name} has {count}. If it is gone, run `codeman restore --from {name}`.")
        }
    }
}

impl Instance {
    /// Those that have tabs. Their files are only read.
    pub fn other_hosts(&self) -> Vec<HostTabs> {
        let mut hosts = Vec::new();
        for host in self.paths.other_hosts() {
            let files = Host::HERE.glob_in(vec![host.folder.join(OPEN), host.folder.join(REMOTE)], "*.json");
            let mut tabs: Vec<Saved> = files.iter().filter_map(|file| read_quietly(&file.path)).collect();
            tabs.sort_by_key(|saved| saved.order);
            if !tabs.is_empty() {
                hosts.push(HostTabs { is_running: host.is_running(), name: host.name, tabs, folder: host.folder });
            }
        }
        hosts
    }

    /// Makes another host's tab a lost tab of this one.
    pub fn take_over(&self, from: &HostTabs, saved: &Saved) -> Result<(), Error> {
        let _lock = self.lock_records(&saved.launch.location)?;
        let shelf = shelf_for(&saved.launch.location);
        let ours = self.file_of(shelf, &saved.id);
        Ok(relocate(&from.folder.join(shelf).join(ours.file_name().unwrap_or_default()), &ours)?)
    }
}
