//! All the processes of a pane or a run: what they use, and how to end them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rustix::process::{Pid, kill_process};

use super::processes::Process;
use super::shutdown::{Shutdown, Signal, Step};
use super::{Error, Host, TabMark};

/// A shorter sample would be mostly rounding.
const SAMPLE: Duration = Duration::from_millis(250);
/// Between two listings of processes that are ending.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Usage {
    /// Of one core, since the sample before.
    pub cpu_percent: f32,
    /// The sum of their resident sizes, so what they share counts for each.
    pub memory_bytes: u64,
    pub processes: usize,
}

impl std::fmt::Display for Usage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Self { cpu_percent, memory_bytes, processes }, plural) =
            (self, if self.processes == 1 { "" } else { "es" });
        write!(formatter, "CPU {cpu_percent:.0}% · {} MB · {processes} process{plural}", memory_bytes / 1_000_000)
    }
}

/// What picks out the processes at the top of a tree.
#[derive(Clone)]
enum Root {
    Pane(u32),
    /// `NAME=VALUE`, in their environment.
    Mark(String),
    Parent(u32),
    /// With its pane, while that lives.
    Tab(Option<u32>, TabMark),
}

pub struct Tree {
    host: Host,
    root: Root,
    members: HashMap<u32, Process>,
    others: HashMap<u32, Process>,
    taken: Instant,
}

impl Tree {
    /// The root's descendants, and orphans that are still in its terminal's session.
    pub fn under(host: &Host, root: u32) -> Result<Self, Error> {
        Self::of(host, Root::Pane(root))
    }

    /// Those here with this variable, even if they have left their parents, and their descendants.
    pub fn marked(name: &str, value: &str) -> Result<Self, Error> {
        Self::of(&Host::HERE, Root::Mark(format!("{name}={value}")))
    }

    /// All that a tab has started, daemons included. `pane` is the id of its first process, unless that has exited.
    pub fn of_tab(host: &Host, pane: Option<u32>, mark: TabMark) -> Result<Self, Error> {
        Self::of(host, Root::Tab(pane, mark))
    }

    pub fn below_us() -> Result<Self, Error> {
        Self::of(&Host::HERE, Root::Parent(std::process::id()))
    }

    fn of(host: &Host, root: Root) -> Result<Self, Error> {
        let mut tree =
            Self { host: host.clone(), root, members: HashMap::new(), others: HashMap::new(), taken: Instant::now() };
        tree.refresh()?;
        Ok(tree)
    }

    /// Drops the members that have ended, and takes in new ones. A member stays one when it loses its parent.
    fn refresh(&mut self) -> Result<(), Error> {
        let mut others = match &self.root {
            Root::Mark(variable) => self.host.processes(Some(variable))?,
            Root::Tab(_, mark) => self.host.processes_marking_tab(mark, &self.others)?,
            Root::Pane(_) | Root::Parent(_) => self.host.processes(None)?,
        };
        let mut members = HashMap::new();
        loop {
            let belongs = |pid: &u32, process: &mut Process| {
                // An id that was given out again is not ours.
                let was_member = self.members.get(pid).is_some_and(|known| known.started == process.started);
                let is_root = match self.root {
                    Root::Pane(pane) => process.session == pane,
                    Root::Mark(_) => process.is_marked,
                    Root::Parent(parent) => process.parent == parent,
                    Root::Tab(pane, _) => process.is_marked || pane == Some(process.session),
                };
                was_member || is_root || members.contains_key(&process.parent)
            };
            let found: Vec<_> = others.extract_if(belongs).collect();
            if found.is_empty() {
                break;
            }
            members.extend(found);
        }
        if self.host.is_here() {
            members.remove(&std::process::id());
        }
        (self.members, self.others, self.taken) = (members, others, Instant::now());
        Ok(())
    }

    /// By id.
    pub fn members(&self) -> &HashMap<u32, Process> {
        &self.members
    }

    /// Waits for as long as it takes to tell their share of the CPU.
    pub fn sample(&mut self) -> Result<Usage, Error> {
        std::thread::sleep(SAMPLE.saturating_sub(self.taken.elapsed()));
        let before = std::mem::replace(self, Self::of(&self.host, self.root.clone())?);
        let used = |(pid, now): (&u32, &Process)| {
            now.cpu_millis.saturating_sub(before.members.get(pid).map_or(0, |then| then.cpu_millis))
        };
        Ok(Usage {
            cpu_percent: self.members.iter().map(used).sum::<u64>() as f32
                / 10.0
                / (self.taken - before.taken).as_secs_f32(),
            memory_bytes: self.members.values().map(|process| process.memory_bytes).sum(),
            processes: self.members.len(),
        })
    }

    /// [`Self::try_end`], for a caller that can do nothing about a failure.
    pub fn end(self) {
        let _ = self.try_end();
    }

    /// Signals them, and any that they start meanwhile, more firmly each time, and waits for them. Returns the ids of
    /// those that outlast SIGKILL.
    pub fn try_end(mut self) -> Result<Vec<u32>, Error> {
        let first = match self.root {
            Root::Tab(Some(pane), _) => {
                // The pane's own `sh` would otherwise report an exit, and hold the terminal open for a second.
                if self.members.contains_key(&pane) {
                    self.signal(&[pane], Signal::Kill)?;
                }
                Signal::Hangup
            }
            // They had their hang-up when the pane died.
            Root::Tab(None, _) => Signal::Terminate,
            // Such a tree may have been listed long ago.
            Root::Pane(_) | Root::Mark(_) | Root::Parent(_) => self.refresh().map(|()| Signal::Hangup)?,
        };
        let mut shutdown = Shutdown::starting_with(first);
        loop {
            let mut pids: Vec<u32> = self.members.keys().copied().collect();
            pids.sort_unstable();
            match shutdown.step(Instant::now(), pids.is_empty()) {
                Step::Send(signal) => {
                    self.signal(&pids, signal)?;
                    std::thread::sleep(POLL_INTERVAL / 5);
                }
                Step::Wait => std::thread::sleep(POLL_INTERVAL),
                Step::ListAgain => {}
                Step::Done | Step::GiveUp => return Ok(pids),
            }
            self.refresh()?;
        }
    }

    /// A process that has ended, or that we may not signal, is no failure: the next listing tells.
    fn signal(&self, pids: &[u32], signal: Signal) -> Result<(), Error> {
        let (number, name) = match signal {
            Signal::Hangup => (rustix::process::Signal::HUP, "HUP"),
            Signal::Terminate => (rustix::process::Signal::TERM, "TERM"),
            Signal::Kill => (rustix::process::Signal::KILL, "KILL"),
        };
        let words: String = pids.iter().map(|pid| format!(" {pid}")).collect();
        if let Some(sent) = self.host.shell(&format!("kill -s {name}{words}")) {
            return sent.map(drop);
        }
        for pid in pids.iter().filter_map(|pid| Pid::from_raw(*pid as i32)) {
            let _ = kill_process(pid, number);
        }
        Ok(())
    }
}
