//! Runs a helper program that must not hang us.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

const MAX_OUTPUT: u64 = 64 * 1024;

/// Its status and standard output. Past `limit`, it is ended with all that it started.
pub fn output_within(command: &mut Command, limit: Duration) -> io::Result<(ExitStatus, Vec<u8>)> {
    let start = Instant::now();
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0).spawn()?;
    let (sender, receiver) = mpsc::channel();
    if let Some(stdout) = child.stdout.take() {
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            sender.send(stdout.take(MAX_OUTPUT).read_to_end(&mut bytes).map(|_| bytes))
        });
    }
    if let Ok(bytes) = receiver.recv_timeout(limit)
        && let Some(status) = child.wait_timeout(limit.saturating_sub(start.elapsed()))?
    {
        return Ok((status, bytes?));
    }
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait()?;
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {} s", limit.as_secs())))
}
