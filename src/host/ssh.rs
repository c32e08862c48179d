//! One shared connection to each host, made by the system's OpenSSH with the user's own config.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::{ExposeSecret, SecretString};

use super::{Error, short_hash};
use crate::config::{self, Paths};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// From the last answer. A user may still have a key to touch, or a sign-in to confirm on a phone.
const ATTENDED_LIMIT: Duration = Duration::from_secs(45);

/// Puts one of ssh's questions to the user. None declines.
pub type Ask<'a> = &'a dyn Fn(&str) -> Option<SecretString>;

/// Whether the answer should be hidden as it is typed.
pub fn is_secret_question(question: &str) -> bool {
    !question.contains("yes/no") && !question.contains("'yes', 'no'")
}

/// ssh runs this for each question. The answer passes through a pipe, and is in no file or argument.
const ASKPASS: &str = "#!/bin/sh\nprintf '%s\\0' \"$1\" >\"$CODEMAN_ASK.question\"\n\
    IFS= read -r answer <\"$CODEMAN_ASK.answer\"\n[ \"${answer%\"${answer#?}\"}\" = + ] && printf '%s\\n' \"${answer#?}\"\n";

/// Within this host's part of the state folder, which is closed to other accounts.
pub fn socket(destination: &str) -> String {
    format!("ssh-{}", short_hash(destination))
}

fn ssh(destination: &str, options: &[&str]) -> Command {
    let mut command = Command::new("ssh");
    command.args([
        "-S",
        &socket(destination),
        "-e",
        "none",
        "-o",
        "RemoteCommand=none",
        "-o",
        "ClearAllForwardings=yes",
    ]);
    command.args(options).args(["--", destination]);
    // The shared connection must not end with the tab that happened to make it.
    command.env_remove(super::tab_mark::SESSION_VARIABLE);
    // A jump host's ssh inherits no options, and would put its questions on the UI's terminal.
    command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
    command
}

/// One more channel on the shared connection.
pub fn session(destination: &str, line: &str, has_terminal: bool) -> Command {
    let terminal: &[&str] = if has_terminal { &["-tt", "-q"] } else { &["-T"] };
    let options =
        ["-o", "ControlMaster=no", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=3"];
    let mut command = ssh(destination, &[terminal, &options].concat());
    command.arg(line);
    command
}

pub fn connect(destination: &str, paths: &Paths, ask: Option<Ask>) -> Result<(), Error> {
    paths.create_state()?;
    let (name, path) = (socket(destination), paths.host_state().join(socket(destination)));
    let quiet = |mut command: Command| {
        command.current_dir(paths.host_state()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let is_up =
        || path.exists() && quiet(ssh(destination, &["-O", "check"])).status().is_ok_and(|status| status.success());
    if is_up() {
        return Ok(());
    }
    let _lock = paths.host_lock(&name)?;
    if is_up() {
        return Ok(());
    }
    let _ = std::fs::remove_file(&path);
    // A silent host is given up after 9 s. The connection stays for ten minutes after its last use.
    let mut options = vec!["-T", "-o", "ControlMaster=yes", "-o", "ControlPersist=600"];
    options.extend(["-o", "ServerAliveInterval=3", "-o", "ServerAliveCountMax=2"]);
    options.extend(if ask.is_none() { &["-o", "BatchMode=yes"][..] } else { &[] });
    let log = path.with_extension("log");
    let unwritable = |source| config::Error::Write { path: log.clone(), source };
    let mut command = quiet(ssh(destination, &options));
    // In a group of its own, neither it nor a jump host's ssh ends with our terminal.
    command.arg("exit").stderr(File::create(&log).map_err(unwritable)?).process_group(0);
    let mut questions = Questions::open(&path, &mut command).map_err(unwritable)?;
    let mut child = command.spawn().map_err(|_| Error::Missing("ssh"))?;
    let unreachable =
        |cause: &str, needs_user| Error::Unreachable { host: destination.into(), cause: cause.into(), needs_user };
    // ssh's own ConnectTimeout would run on while the user answers a jump host's questions.
    let (mut since, limit) = (Instant::now(), if ask.is_some() { ATTENDED_LIMIT } else { CONNECT_LIMIT });
    let status = loop {
        if let Some(ended) = child.try_wait().transpose() {
            break ended;
        }
        let failure = match (questions.next(), ask) {
            (Some(question), Some(ask)) => {
                questions.answer(ask(&question));
                since = Instant::now();
                continue;
            }
            // Declining would try an empty password.
            (Some(_), None) => unreachable("its jump host has a question for you", true),
            (None, _) if since.elapsed() > limit => unreachable("the connection timed out", false),
            (None, _) => {
                std::thread::sleep(Duration::from_millis(5));
                continue;
            }
        };
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let _ = child.wait();
        return Err(failure);
    };
    if status.is_ok_and(|status| status.success()) {
        return Ok(());
    }
    let said = std::fs::read_to_string(&log).unwrap_or_default();
    let signs = ["Permission denied", "Host key verification failed", "authentication failures"];
    let needs_user = signs.iter().any(|sign| said.contains(sign));
    let cause = match said.trim().lines().next_back() {
        _ if said.contains("IDENTIFICATION HAS CHANGED") => "its host key has changed",
        // For a connection that persists, ssh discards what a jump host's ssh says.
        Some(last) if last.contains("UNKNOWN port 65535") => "the way through its jump host or proxy is closed",
        last => last.unwrap_or("ssh gave no reason").trim_start_matches("ssh: ").trim_end_matches('.'),
    };
    Err(unreachable(cause, needs_user))
}

/// The two named pipes through which [`ASKPASS`] reaches us.
struct Questions {
    question: File,
    answer: File,
    unread: Vec<u8>,
}

impl Questions {
    fn open(stem: &Path, ssh: &mut Command) -> std::io::Result<Self> {
        let script = stem.with_extension("askpass");
        std::fs::write(&script, ASKPASS)?;
        std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o700))?;
        ssh.env("SSH_ASKPASS", script).env("SSH_ASKPASS_REQUIRE", "force").env("CODEMAN_ASK", stem);
        let [question, answer] = ["question", "answer"].map(|end| stem.with_extension(end));
        let _ = [&question, &answer].map(std::fs::remove_file);
        Command::new("/bin/sh")
            .args(["-c", "PATH=$PATH:/usr/bin:/bin; mkfifo -m 600 \"$@\"", "sh"])
            .args([&question, &answer])
            .status()?;
        // Open at both ends, a pipe keeps nobody waiting for the other.
        let open = |path| File::options().read(true).write(true).open(path);
        let questions = Self { question: open(question)?, answer: open(answer)?, unread: Vec::new() };
        rustix::io::ioctl_fionbio(&questions.question, true)?;
        Ok(questions)
    }

    fn next(&mut self) -> Option<String> {
        let _ = self.question.read_to_end(&mut self.unread);
        self.unread.pop_if(|last| *last == 0)?;
        Some(String::from_utf8_lossy(&std::mem::take(&mut self.unread)).trim().into())
    }

    fn answer(&mut self, answer: Option<SecretString>) {
        let _ = match answer {
            Some(answer) => writeln!(self.answer, "+{}", answer.expose_secret().lines().next().unwrap_or_default()),
            None => writeln!(self.answer, "-"),
        };
    }
}
