//! A `sh` that stays open on another host. Starting one for each request would cost three round trips, and not one.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Error, Location, Remote, ssh};

/// ssh itself gives a silent host up sooner. This is for a host that answers ssh and hangs all the same.
const SILENCE: Timespec = Timespec { tv_sec: 40, tv_nsec: 0 };

#[derive(Debug)]
pub struct Shell {
    child: Child,
    /// Stands before and after each reply. It is random, so that no file can hold it.
    mark: String,
}

#[derive(Debug)]
pub struct Facts {
    /// How many seconds its clock is ahead of ours. Zero unless that is beyond doubt.
    pub ahead: f64,
}

/// Its first letter is nowhere else in it, so two never overlap.
pub fn random_mark() -> String {
    format!("m{:032x}", fastrand::u128(..))
}

impl Drop for Shell {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The status and the output that lie between two marks, once both have come. What a login's files print, at once or
/// later from the background, falls outside them.
fn read_reply(mark: &str, mut read: impl FnMut(&mut [u8]) -> io::Result<usize>) -> io::Result<(i32, Vec<u8>)> {
    let (mut output, mut buffer, mut marks) = (Vec::new(), vec![0; 64 * 1024], Vec::<usize>::new());
    loop {
        if let [start, end, ..] = marks[..] {
            output.truncate(end);
            output.drain(..start + mark.len());
            let status = output.split_off(output.len().saturating_sub(3));
            return Ok((String::from_utf8_lossy(&status).parse().unwrap_or(255), output));
        }
        // A mark may have been cut in two.
        let unsearched = (output.len() + 1).saturating_sub(mark.len());
        match read(&mut buffer)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => output.extend(&buffer[..count]),
        }
        marks.extend(memchr::memmem::find_iter(&output[unsearched..], mark).map(|at| unsearched + at));
    }
}

impl Shell {
    fn start(command: &mut Command) -> io::Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        Ok(Self { child, mark: random_mark() })
    }

    fn request(&mut self, script: &str) -> io::Result<(i32, Vec<u8>)> {
        let (Some(stdin), Some(stdout)) = (&mut self.child.stdin, &mut self.child.stdout) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let mark = &self.mark;
        let line = format!("printf {mark}; (\n{script}\n) </dev/null 2>/dev/null; printf '%03d{mark}' $?\n");
        stdin.write_all(line.as_bytes())?;
        read_reply(mark, |buffer| {
            match rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(stdout, PollFlags::IN)], Some(&SILENCE)))? {
                0 => Err(io::ErrorKind::TimedOut.into()),
                _ => stdout.read(buffer),
            }
        })
    }

    /// What ssh or the engine said as it ended.
    fn last_words(mut self) -> String {
        let _ = self.child.kill();
        let mut words = vec![0; 4096];
        // ssh's shared connection may still hold the pipe open.
        let stderr = self.child.stderr.take().filter(|stderr| rustix::io::ioctl_fionbio(stderr, true).is_ok());
        let count = stderr.and_then(|mut stderr| stderr.read(&mut words).ok()).unwrap_or(0);
        String::from_utf8_lossy(&words[..count]).trim().lines().next_back().unwrap_or("the connection was lost").into()
    }
}

impl Remote {
    fn open(&self) -> Result<Shell, Error> {
        self.paths.create_state()?;
        let program = match &self.location {
            Location::Container { engine, .. } => engine.program(),
            location => ssh::connect(location.name(), &self.paths, None).map(|()| "ssh")?,
        };
        let mut shell = Shell::start(&mut self.script("exec /bin/sh", false)).map_err(|_| Error::Missing(program))?;
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let before = now();
        let Ok((_, output)) = shell.request("date +%s") else { return Err(self.failure(shell)) };
        let output = String::from_utf8_lossy(&output);
        let theirs = output.lines().next_back().and_then(|time| time.parse::<f64>().ok()).unwrap_or(before);
        let ahead = if (before - 1.0..now()).contains(&theirs) { 0.0 } else { theirs + 0.5 - now() };
        let _ = self.facts.set(Facts { ahead });
        Ok(shell)
    }

    fn failure(&self, shell: Shell) -> Error {
        let (host, cause) = (self.location.name().to_owned(), shell.last_words());
        let is_stopped = ["no such container", "not running", "running containers"]
            .iter()
            .any(|sign| cause.to_lowercase().contains(sign));
        if is_stopped { Error::Stopped(host) } else { Error::Unreachable { host, cause, needs_user: false } }
    }

    pub(super) fn facts(&self) -> Result<&Facts, Error> {
        loop {
            match self.facts.get() {
                Some(facts) => return Ok(facts),
                None => self.run(":")?,
            };
        }
    }

    pub(super) fn run(&self, script: &str) -> Result<(i32, Vec<u8>), Error> {
        let free = self.shells.iter().find_map(|slot| slot.try_lock().ok());
        let mut slot =
            free.unwrap_or_else(|| self.shells[fastrand::usize(..2)].lock().unwrap_or_else(|held| held.into_inner()));
        let living = slot.take().and_then(|mut shell| matches!(shell.child.try_wait(), Ok(None)).then_some(shell));
        let mut shell = living.map_or_else(|| self.open(), Ok)?;
        // It is never sent a second time: it may have been carried out.
        let Ok(reply) = shell.request(script) else { return Err(self.failure(shell)) };
        *slot = Some(shell);
        Ok(reply)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::config::Paths;
    use crate::host::Host;

    /// An SSH host whose shell is open already, and is one on this machine.
    pub fn near_host() -> Host {
        let paths = Paths::in_home("/dev/null".as_ref());
        let shell = Shell::start(Command::new("/bin/sh").args(["-c", "echo Welcome; exec /bin/sh"])).unwrap();
        let (shells, facts) = ([Some(shell).into(), None.into()], Facts { ahead: 0.0 }.into());
        let remote = Remote { location: Location::Ssh("near".into()), paths, shells, facts };
        Host { remote: Some(remote.into()), tails: None, failure: None }
    }

    #[test]
    fn a_reply_is_the_same_however_it_is_cut_and_whatever_is_printed_around_it() {
        let (mut rng, mark) = (fastrand::Rng::with_seed(38), random_mark());
        for _ in 0..1000 {
            let mut text = || {
                let pieces = ["\n", "\0", "é", "127", &mark[..rng.usize(..mark.len())]];
                (0..rng.usize(..5)).map(|_| format!("{}-", rng.choice(pieces).unwrap())).collect::<String>()
            };
            let (before, output, after, status) = (text(), text(), text(), rng.i32(0..256));
            let sent = format!("{before}{mark}{output}{status:03}{mark}{after}");
            let mut reply = |length: usize| {
                let (mut rest, most) = (&sent.as_bytes()[..length], rng.usize(1..200));
                read_reply(&mark, |buffer| rest.read(&mut buffer[..rng.usize(1..=most)])).ok()
            };
            assert_eq!(reply(sent.len()), Some((status, output.into())));
            assert_eq!(reply(sent.len() - after.len() - 1), None);
        }
    }

    #[test]
    fn a_real_shell_gives_back_any_bytes_and_any_status() {
        let (mut rng, host) = (fastrand::Rng::with_seed(39), near_host());
        for _ in 0..100 {
            let (bytes, status) = ((0..rng.usize(..300)).map(|_| rng.u8(..)).collect::<Vec<_>>(), rng.i32(0..256));
            let format: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
            let script = format!("printf '{format}'; echo noise >&2; read -r next; exit {status}");
            assert_eq!(host.shell(&script).unwrap().unwrap(), (status, bytes));
        }
    }
}
