//! A host's processes, and the panes that they run in.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, getsid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::{Error, Host, Remote, TabMark};

#[derive(Debug, Clone, Copy)]
pub struct Process {
    pub parent: u32,
    /// The id of the first process on its terminal.
    pub session: u32,
    /// Tells it from a later process with the same id.
    pub started: u64,
    pub cpu_millis: u64,
    pub memory_bytes: u64,
    /// It has the mark that was asked about.
    pub is_marked: bool,
}

/// A line of `/proc/PID/stat`, unless it is that of a zombie. The name in brackets may hold anything.
fn parse_stat(line: &str, page_bytes: u64) -> Option<(u32, Process)> {
    let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
    let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
    let process = Process {
        parent: number(1)?.try_into().ok()?,
        session: number(3)?.try_into().ok()?,
        started: number(19)?,
        // Linux counts a hundred ticks to the second here, on every machine.
        cpu_millis: number(11)?.saturating_add(number(12)?).saturating_mul(10),
        memory_bytes: number(21)?.saturating_mul(page_bytes),
        is_marked: false,
    };
    Some((line.split(' ').next()?.parse().ok().filter(|_| fields[0] != "Z")?, process))
}

/// The processes of this Linux machine, without their memory. It reads one file for each, which is quicker than sysinfo.
fn read_proc() -> HashMap<u32, Process> {
    let mut buffer = [0; 2048];
    let mut read = |entry: std::fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
        parse_stat(&String::from_utf8_lossy(&buffer[..length]), 0)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(&mut read).collect()
}

impl Remote {
    fn processes(&self, mark: Option<&TabMark>) -> Result<HashMap<u32, Process>, Error> {
        let search = mark.map_or(":".into(), TabMark::search_script);
        let (_, output) = self.run(&format!("{search}; echo =; getconf PAGESIZE || echo; cat /proc/[0-9]*/stat"))?;
        let text = String::from_utf8_lossy(&output);
        let (found, stats) = text.split_once("=\n").unwrap_or_default();
        let page_bytes = stats.lines().next().and_then(|size| size.parse().ok()).unwrap_or(4096);
        let mut all: HashMap<u32, Process> = stats.lines().filter_map(|line| parse_stat(line, page_bytes)).collect();
        // There is always the shell that listed them.
        if all.is_empty() {
            return Err(Error::NoProcessList(self.location.name().into()));
        }
        for pid in mark.map(|mark| mark.marked_pids(found)).unwrap_or_default() {
            all.entry(pid).and_modify(|process| process.is_marked = true);
        }
        Ok(all)
    }
}

impl Host {
    /// The living ones, by id. Only on this machine is a `mark` looked for in their environments.
    pub(super) fn processes(&self, mark: Option<&str>) -> Result<HashMap<u32, Process>, Error> {
        if let Some(remote) = &self.remote {
            return remote.processes(None);
        }
        let mut system = System::new()?;
        let details = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        let details = if mark.is_some() { details.with_environ(sysinfo::UpdateKind::Always) } else { details };
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        if system.processes().is_empty() {
            return Err(Error::NoProcessList(self.location().name().into()));
        }
        let describe = |process: &sysinfo::Process| {
            let [parent, session] =
                [process.parent(), process.session_id()].map(|pid| pid.map_or(0, sysinfo::Pid::as_u32));
            let (started, cpu_millis, memory_bytes) =
                (process.start_time(), process.accumulated_cpu_time(), process.memory());
            (
                process.pid().as_u32(),
                Process {
                    parent,
                    session,
                    started,
                    cpu_millis,
                    memory_bytes,
                    is_marked: process.environ().iter().any(|entry| entry.to_str() == mark),
                },
            )
        };
        Ok(system
            .processes()
            .values()
            .filter(|process| process.status() != ProcessStatus::Zombie)
            .map(describe)
            .collect())
    }

    /// The living ones, with those of a tab marked. Those in `unmarked` were looked at before, which saves time here.
    pub(super) fn processes_marking_tab(
        &self,
        mark: &TabMark,
        unmarked: &HashMap<u32, Process>,
    ) -> Result<HashMap<u32, Process>, Error> {
        if let Some(remote) = &self.remote {
            return remote.processes(Some(mark));
        }
        if !cfg!(target_os = "linux") {
            return self.processes(Some(mark.variable()));
        }
        let mut all = read_proc();
        if all.is_empty() {
            return Err(Error::NoProcessList(self.location().name().into()));
        }
        for (pid, process) in &mut all {
            let is_known = unmarked.get(pid).is_some_and(|known| known.started == process.started);
            process.is_marked = !is_known && mark.is_on_local_process(*pid);
        }
        Ok(all)
    }

    /// For each of these processes, the id of the first process of the pane in which it runs.
    pub fn panes_of(&self, pids: impl Iterator<Item = u32>) -> HashMap<u32, u32> {
        let all = std::cell::LazyCell::new(|| self.processes(None).unwrap_or_default());
        let pane = |pid: u32| match self.is_here() {
            true => Some(getsid(Some(Pid::from_raw(pid.try_into().ok()?)?)).ok()?.as_raw_pid() as u32),
            false => Some(all.get(&pid)?.session),
        };
        pids.filter_map(|pid| Some((pid, pane(pid)?))).collect()
    }

    /// The files under `folder` that a pane's agent holds open, where `/proc` tells. The first process down from the
    /// pane's that has any is the agent; those below it are its tools.
    pub fn held_open(&self, pane: u32, folder: &Path) -> Vec<PathBuf> {
        if let Some(remote) = &self.remote {
            let script = format!(
                "folder=$(cd {} && pwd -P) || exit; level={pane}; while [ -n \"$level\" ]; do below=
                for pid in $level; do readlink /proc/$pid/fd/* | grep -F \"$folder/\" && exit
                below=\"$below$(cat /proc/$pid/task/*/children)\"; done; level=$below; done",
                super::quote(folder)
            );
            let output = remote.run(&script).map(|(_, output)| output).unwrap_or_default();
            return String::from_utf8_lossy(&output).lines().map(PathBuf::from).collect();
        }
        let folder = folder.canonicalize().unwrap_or(folder.into());
        let entries = |path: String| std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut level = vec![pane.to_string()];
        while !level.is_empty() {
            let links = level.iter().flat_map(|pid| entries(format!("/proc/{pid}/fd")));
            let held: Vec<_> =
                links.filter_map(|link| link.read_link().ok()).filter(|file| file.starts_with(&folder)).collect();
            if !held.is_empty() {
                return held;
            }
            let threads = level.iter().flat_map(|pid| entries(format!("/proc/{pid}/task")));
            let children: String =
                threads.filter_map(|task| std::fs::read_to_string(task.join("children")).ok()).collect();
            level = children.split_whitespace().map(String::from).collect();
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_cannot_pass_for_another_by_its_name() {
        let mut rng = fastrand::Rng::with_seed(21);
        for _ in 0..200 {
            let name: String =
                (0..rng.usize(..15)).map(|_| rng.choice(") (Z19".chars().collect::<Vec<_>>()).unwrap()).collect();
            let line = format!("42 ({name}) S 7 42 9 0 -1 0 0 0 0 0 3 4 0 0 20 0 1 0 555 1000 25 0");
            let (pid, Process { parent, session, started, cpu_millis, memory_bytes, .. }) =
                parse_stat(&line, 10).unwrap();
            assert_eq!((pid, parent, session, started, cpu_millis, memory_bytes), (42, 7, 9, 555, 70, 250));
            assert!(parse_stat(&line[..rng.usize(..40)], 10).is_none());
        }
    }
}
