//! What tells this host from the others that share its home folder.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// No one field is enough. Names change, clones of one image have one machine id, and containers share a boot.
/// A field that the system does not have is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Identity {
    pub version: u32,
    pub name: String,
    pub machine_id: String,
    pub boot_id: String,
    pub pid_namespace: String,
}

impl Identity {
    pub fn of_this_host() -> Self {
        let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default().trim().to_owned();
        Self {
            version: 1,
            name: sysinfo::System::host_name().unwrap_or_default(),
            machine_id: read("/etc/machine-id"),
            boot_id: read("/proc/sys/kernel/random/boot_id"),
            pid_namespace: std::fs::read_link("/proc/self/ns/pid").unwrap_or_default().display().to_string(),
        }
    }

    /// The pid namespace is left out, because an agent's sandbox may have its own.
    pub fn is_unchanged_from(&self, other: &Self) -> bool {
        self.name == other.name && self.machine_id == other.machine_id && self.boot_id == other.boot_id
    }

    /// Whether both are one running system, whatever it was called at the time.
    pub fn is_same_system_as(&self, other: &Self) -> bool {
        self.machine_id == other.machine_id
            && self.boot_id == other.boot_id
            && self.pid_namespace == other.pid_namespace
    }
}

/// Whether other hosts can have this folder mounted too.
#[cfg(target_os = "linux")]
pub fn is_on_network(folder: &Path) -> bool {
    const NETWORK_FILE_SYSTEMS: [u32; 16] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xff53_4d42, // CIFS
        0xfe53_4d42, // SMB2
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x00c3_6400, // Ceph
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
        0x1983_0326, // BeeGFS
        0xaad7_aaea, // PanFS
        0x1803_1977, // Weka
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
        0x0102_1997, // 9P
        0x6573_5546, // FUSE, which is how sshfs, GlusterFS and virtiofs show
    ];
    rustix::fs::statfs(folder).is_ok_and(|found| NETWORK_FILE_SYSTEMS.contains(&(found.f_type as u32)))
}

/// Whether other hosts can have this folder mounted too.
#[cfg(not(target_os = "linux"))]
pub fn is_on_network(folder: &Path) -> bool {
    const MNT_LOCAL: u64 = 0x1000;
    rustix::fs::statfs(folder).is_ok_and(|found| found.f_flags as u64 & MNT_LOCAL == 0)
}
