//! Finds tmux and runs scripts on our private server, here or on another host.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Error, Reply, Script};
use crate::config::Paths;
use crate::host::{self, Host, Location, quote};

/// All that tmux itself gets of our environment. The server would hand anything else to every later session.
pub(super) const PASSED_ON: [&str; 8] =
    ["PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TERMINFO", "TERMINFO_DIRS", "LD_LIBRARY_PATH"];

/// The longest socket path that macOS takes; Linux takes four bytes more.
const MAX_SOCKET_PATH: usize = 103;

const CHOOSE_SOCKET: &str = include_str!("../../assets/remote-socket.sh");

#[derive(Debug, Clone)]
pub struct Server {
    program: PathBuf,
    paths: Paths,
    host: Host,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Reads `3.3a`, `next-3.6` and the like. A build with no number is taken to be the newest.
    pub(super) fn parse(text: &str) -> Self {
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        Self(numbers.next().unwrap_or(u32::MAX), numbers.next().unwrap_or(0))
    }
}

impl Server {
    pub fn find(paths: &Paths) -> Result<Self, Error> {
        let program = which::which("tmux").map_err(|_| Error::Missing)?;
        Ok(Self { program, paths: paths.clone(), host: Host::HERE })
    }

    /// That of another host. Whether tmux is there shows when it is used.
    pub fn on(host: Host, paths: &Paths) -> Self {
        Self { program: "tmux".into(), paths: paths.clone(), host }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// A `sh` script that runs a client on another host, after whatever `first` runs.
    pub(super) fn remote_line(&self, first: &str, args: &[&str]) -> String {
        let (folder, choose_socket) = match self.host.location() {
            // Its home folder is mounted, and may be on a file system that takes no sockets.
            Location::Container { .. } => ("/tmp/codeman", "socket=tmux.sock".into()),
            _ => ("\"$HOME/.local/state/codeman-remote\"", without_comments(CHOOSE_SOCKET)),
        };
        let args: Vec<String> = args.iter().map(quote).collect();
        format!(
            "(umask 077; mkdir -p {folder}) && cd {folder} && {{ {choose_socket}\n}} &&
            {first} tmux -u -f /dev/null -S \"$socket\" {}",
            args.join(" ")
        )
    }

    /// Whether it succeeded, and all that it printed. None on this machine.
    fn run_remote(&self, script: &str) -> Result<Option<(bool, Vec<u8>)>, Error> {
        match self.host.shell(script).transpose() {
            Ok(Some((127, _))) => Err(Error::MissingOn(self.host.location().name().into())),
            ran => Ok(ran?.map(|(status, output)| (status == 0, output))),
        }
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The installed version, if it is recent enough.
    pub fn check_version(&self) -> Result<String, Error> {
        let output = match self.run_remote("tmux -V")? {
            Some((_, output)) => output,
            None => Command::new(&self.program).arg("-V").output()?.stdout,
        };
        let text = String::from_utf8_lossy(&output).trim().trim_start_matches("tmux ").to_owned();
        if Version::parse(&text) < Version(3, 2) { Err(Error::TooOld(text)) } else { Ok(text) }
    }

    /// To be held while a session or a paste is made, a session is ended, or a control client comes or goes.
    /// Up to 3.6 the server crashes if it has such news for a control client that is still introducing itself.
    pub fn lock(&self) -> Result<File, Error> {
        Ok(self.paths.host_lock(&self.host.location().own("tmux"))?)
    }

    /// Runs a script if the server is up.
    pub fn run(&self, script: &Script) -> Result<Reply, Error> {
        if self.host.is_here() && !self.paths.socket().exists() {
            return Err(Error::NoServer);
        }
        match self.source(&["source-file", "-"], script, Self::client) {
            Err(Error::Host(host::Error::Stopped(_))) => Err(Error::NoServer),
            ran => ran,
        }
    }

    /// Runs a script, starting the server if need be. The caller holds [`Self::lock`].
    pub fn start_and_run(&self, script: &Script) -> Result<Reply, Error> {
        let attempt = || self.source(&["start-server", ";", "source-file", "-"], script, Self::starting_client);
        match attempt() {
            // We reached a server that was leaving because its last session had just closed.
            Err(Error::NoServer) => attempt(),
            Err(error) => Err(self.check_version().err().unwrap_or(error)),
            done => done,
        }
    }

    fn source(&self, args: &[&str], script: &Script, client: fn(&Self, &[&str]) -> Command) -> Result<Reply, Error> {
        // printf is part of the shell, so the script is in no argv there either.
        let piped = || self.remote_line(&format!("printf '%s\\n' {} |", quote(script.line())), args) + " 2>&1";
        let (has_succeeded, stdout, stderr) = match (!self.host.is_here())
            .then(|| self.run_remote(&piped()))
            .transpose()?
            .flatten()
        {
            Some((has_succeeded, output)) => (has_succeeded, output, Vec::new()),
            None => {
                let mut child =
                    client(self, args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
                // A client that found no server has closed the pipe, and says so below.
                let _ = child.stdin.take().map(|mut stdin| writeln!(stdin, "{}", script.line()));
                let output = child.wait_with_output()?;
                (output.status.success(), output.stdout, output.stderr)
            }
        };
        if has_succeeded {
            return Ok(Reply::new(&stdout));
        }
        // tmux prints a script's syntax errors on standard output.
        let (complaint, stdout) = (String::from_utf8_lossy(&stderr), String::from_utf8_lossy(&stdout));
        let cause = complaint.lines().next().or(stdout.lines().last()).unwrap_or("it gave no reason");
        let is_gone = ["no server running", "(No such file or directory)", "server exited"]
            .iter()
            .any(|sign| cause.contains(sign));
        Err(if is_gone { Error::NoServer } else { Error::Failed(cause.into()) })
    }

    /// A tmux client, in its own process group so that a hang-up of our terminal lets it close cleanly.
    pub(super) fn client(&self, args: &[&str]) -> Command {
        if let Some(command) = self.host.long_script(&self.remote_line("exec", args), false) {
            return command;
        }
        let mut command = Command::new(&self.program);
        command.args(self.base_args()).args(args).env_clear().envs(Self::environment());
        command.current_dir(self.folder()).process_group(0);
        command
    }

    /// A client that may start the server. A server that it starts inherits [`Paths::server_lock`], and so holds that
    /// for exactly as long as it runs. tmux closes the descriptor in panes and jobs.
    #[allow(unsafe_code)]
    pub(super) fn starting_client(&self, args: &[&str]) -> Command {
        let mut command = self.client(args);
        if self.host.is_here()
            && let Ok(lock) = self.paths.server_lock()
        {
            let keep_open = move || Ok(rustix::io::fcntl_setfd(&lock, rustix::io::FdFlags::empty())?);
            // SAFETY: between the fork and the exec, it makes one system call and allocates nothing.
            unsafe { command.pre_exec(keep_open) };
        }
        command
    }

    pub(super) fn base_args(&self) -> [OsString; 5] {
        let socket = self.paths.socket();
        // Clients run in the socket's folder, so a path that is too long can be given relative to it.
        let short = socket.file_name().filter(|_| socket.as_os_str().len() > MAX_SOCKET_PATH);
        ["-u".into(), "-f".into(), "/dev/null".into(), "-S".into(), short.unwrap_or(socket.as_os_str()).into()]
    }

    pub(super) fn folder(&self) -> &Path {
        self.paths.host_state()
    }

    pub(super) fn environment() -> impl Iterator<Item = (&'static str, OsString)> {
        PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
    }
}

fn without_comments(script: &str) -> String {
    script.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        assert_eq!(Version::parse("3.3a"), Version(3, 3));
        assert!(Version::parse("next-3.10") > Version::parse("3.6a"));
        assert!(Version::parse("master") > Version(3, 6));
    }
}
