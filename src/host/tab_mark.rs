//! Recognises the processes that a tab started, also after they have left its terminal and their parents.
//!
//! A variable is not enough: `env -i` drops it, servers such as Redis write their title over it, and ssh-agent lets
//! nobody read its environment. So on Linux a tab also has a number as its soft limit on file locks. Every child
//! inherits that limit, anyone can read it in `/proc`, and the kernel has not enforced it since version 2.4.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::quote;

/// Holds the id of the tab that a process was started in.
pub const SESSION_VARIABLE: &str = "CODEMAN_SESSION_ID";
/// Far above any limit that someone would mean.
const NUMBERS: Range<u64> = 1 << 48..1 << 49;
const LIMIT_NAME: &str = "Max file locks";

#[derive(Debug, Clone)]
pub struct TabMark {
    /// `NAME=VALUE`
    variable: String,
    pub number: u64,
}

impl TabMark {
    /// `created` tells it from a tab with the same id that was restored from a copy of the records.
    pub fn new(id: &str, created: u64) -> Self {
        let digest = crate::digest::sha256(format!("{id} {created}").as_bytes());
        let number = NUMBERS.start + u64::from_str_radix(&digest[..12], 16).unwrap_or_default();
        Self { variable: format!("{SESSION_VARIABLE}={id}"), number }
    }

    /// Keeps a tmux server or a shared connection that this process starts from passing for part of its tab.
    pub fn leave_own_tab() {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
            let limit = getrlimit(Resource::Locks);
            if limit.current.is_some_and(|number| NUMBERS.contains(&number)) {
                let _ = setrlimit(Resource::Locks, Rlimit { current: limit.maximum, ..limit });
            }
        }
    }

    pub(super) fn variable(&self) -> &str {
        &self.variable
    }

    /// A process with no number is judged by its variable. It may be from a tab of an earlier version.
    pub(super) fn is_on_local_process(&self, pid: u32) -> bool {
        let read = |file: &str| std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        match String::from_utf8_lossy(&read("limits")).lines().find_map(parse_number) {
            Some(number) => number == self.number,
            None => read("environ").split(|byte| *byte == 0).any(|entry| entry == self.variable.as_bytes()),
        }
    }

    /// Prints the lines that [`Self::marked_pids`] reads.
    pub(super) fn search_script(&self) -> String {
        let variable = quote(&self.variable);
        format!("grep -H '^{LIMIT_NAME}  *[0-9]' /proc/[0-9]*/limits; grep -lzxF -e {variable} /proc/[0-9]*/environ")
    }

    /// Judges as [`Self::is_on_local_process`] does.
    pub(super) fn marked_pids(&self, found: &str) -> HashSet<u32> {
        let (mut numbers, mut marked) = (HashMap::new(), HashSet::new());
        for line in found.lines() {
            let Some((pid, rest)) = line.strip_prefix("/proc/").and_then(|line| line.split_once('/')) else { continue };
            let Ok(pid) = pid.parse::<u32>() else { continue };
            if rest == "environ" {
                marked.insert(pid);
            } else if let Some(number) = rest.strip_prefix("limits:").and_then(parse_number) {
                numbers.insert(pid, number);
            }
        }
        for (pid, number) in numbers {
            if number == self.number {
                marked.insert(pid);
            } else {
                marked.remove(&pid);
            }
        }
        marked
    }
}

/// The number of a tab, if this line of `/proc/PID/limits` has one.
fn parse_number(line: &str) -> Option<u64> {
    let number = line.strip_prefix(LIMIT_NAME)?.split_whitespace().next()?.parse().ok()?;
    NUMBERS.contains(&number).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_decides_and_without_one_the_variable_does() {
        let mut rng = fastrand::Rng::with_seed(72);
        for _ in 0..200 {
            let (ours, theirs) = (TabMark::new("a1", rng.u64(..)), TabMark::new("a1", rng.u64(..)));
            let (mut lines, mut expected) = (vec!["/proc/".to_owned(), "/proc/x/environ".into()], HashSet::new());
            for pid in 1..20 {
                let (limit, has_variable) = (rng.choice([ours.number, theirs.number, 1024]).unwrap(), rng.bool());
                lines.push(format!("/proc/{pid}/limits:Max file locks      {limit}    unlimited   locks  "));
                if has_variable {
                    lines.push(format!("/proc/{pid}/environ"));
                }
                if limit == ours.number || (has_variable && limit == 1024) {
                    expected.insert(pid);
                }
            }
            rng.shuffle(&mut lines);
            assert_eq!(ours.marked_pids(&lines.join("\n")), expected);
        }
    }
}
