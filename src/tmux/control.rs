//! A control-mode client: one connection for commands, and for news from every session.
//!
//! Control mode has several ways to crash or stall the server, and with it every agent. What is done about
//! each, and the one gap that is left, is in docs/architecture.md.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, ChildStdin};

use super::script::SEPARATOR;
use super::sessions::target;
use super::{Error, Reply, Script, Server};

/// The hidden session that control clients attach to. They hear the output of the windows linked into it.
/// It is never left to `destroy-unattached`, which can free a session that a leaving client still points at.
const HUB: &str = "ui";

/// `Tag` is whatever the caller wants back with a script's reply.
pub struct Control<Tag> {
    server: Server,
    child: Child,
    stdin: ChildStdin,
    stdout: Receiver,
    /// Held until the server has taken the client in. See [`Server::lock`].
    connecting: Option<File>,
    drainer: Child,
    unsent: Vec<u8>,
    parser: Parser,
    waiting: VecDeque<Tag>,
}

#[derive(Debug)]
pub enum Notice<Tag> {
    Reply(Tag, Result<Reply, Error>),
    /// A session came, went, died or was changed.
    Changed,
    /// A watched pane printed something.
    Output(String),
    Closed,
}

impl<Tag> Control<Tag> {
    /// Connects, starting the server if need be. `lock` is [`Server::lock`].
    pub fn connect(server: &Server, lock: File) -> Result<Self, Error> {
        // With pause-after, tmux drops output that we are slow to read instead of holding up the agent.
        let flags = "ignore-size,pause-after=1";
        let mut command = server.starting_client(&[
            "-C",
            "new-session",
            "-AE",
            "-f",
            flags,
            "-n",
            HUB,
            "-s",
            HUB,
            "/bin/sh",
            "-c",
            "read _",
        ]);
        let (reader, writer) = io::pipe()?;
        // The client holds the reading end too, so that its first lines have somewhere to go even if we die now.
        command.stdin(Stdio::piped()).stdout(writer).stderr(reader.try_clone()?);
        let mut child = tokio::process::Command::from(command).spawn()?;
        Ok(Self {
            server: server.clone(),
            stdin: child.stdin.take().ok_or(Error::NoServer)?,
            child,
            drainer: drain_after_us(reader.try_clone()?)?,
            stdout: Receiver::from_owned_fd(reader.into())?,
            connecting: Some(lock),
            unsent: Vec::new(),
            parser: Parser::default(),
            waiting: VecDeque::new(),
        })
    }

    pub fn send(&mut self, script: &Script, tag: Tag) {
        // A failed command cancels the rest of its line, so the end mark has a line of its own.
        let line = script.line();
        let newline = if line.is_empty() { "" } else { "\n" };
        self.unsent.extend(format!("{line}{newline}display-message -p {}.\n", *SEPARATOR).bytes());
        self.waiting.push_back(tag);
    }

    /// Sends what is queued and waits for the next notice. Safe to cancel.
    pub async fn next(&mut self) -> Notice<Tag> {
        loop {
            match self.parser.next() {
                Some(Notice::Reply((), reply)) => match self.waiting.pop_front() {
                    Some(tag) => return Notice::Reply(tag, reply),
                    None => continue,
                },
                Some(Notice::Changed) => return Notice::Changed,
                Some(Notice::Output(pane)) => return Notice::Output(pane),
                Some(Notice::Closed) => return Notice::Closed,
                None => {}
            }
            self.connecting.take_if(|_| self.parser.is_attached);
            let moved: io::Result<usize> = tokio::select! {
                biased;
                sent = self.stdin.write(&self.unsent), if self.parser.is_attached && !self.unsent.is_empty() => {
                    sent.inspect(|&count| drop(self.unsent.drain(..count)))
                }
                read = self.stdout.read_buf(self.parser.buffer()) => read,
            };
            if !matches!(moved, Ok(1..)) {
                return Notice::Closed;
            }
        }
    }

    /// Sends what is still queued and leaves. Killing a control client can crash the server on macOS.
    pub async fn close(self) {
        let Self { server, mut child, mut stdin, mut stdout, connecting, unsent, drainer, .. } = self;
        let is_here = server.host().is_here();
        let _lock = connecting.or_else(|| is_here.then(|| server.lock().ok()).flatten());
        let leave = async {
            let _ = stdin.write_all(&[&unsent[..], b"detach-client\n"].concat()).await;
            let _ = tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await;
            child.wait().await
        };
        // Another host is not waited for a second time. Its hidden session goes with the next tab that is closed.
        match tokio::time::timeout(Duration::from_secs(1), leave).await {
            Ok(_) if is_here => drop(server.run(&Script::new().tidy())),
            Err(_) if !is_here => drop(child.start_kill()),
            _ => {}
        }
        drop(drainer);
    }
}

/// Starts a process that reads the client's output once we are gone, however we go. tmux does not let a control
/// client leave until its output is read, and meanwhile stops reading from the agents.
fn drain_after_us(output: PipeReader) -> io::Result<Child> {
    let mut command = std::process::Command::new("/bin/sh");
    // The pipe is non-blocking, so `cat` fails until it meets the end.
    command
        .args(["-c", "read _; until cat <&2 >/dev/null 2>&1; do sleep 1 || exit; done"])
        .env_clear()
        .envs(Server::environment());
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(output).current_dir("/").process_group(0);
    tokio::process::Command::from(command).spawn()
}

impl Script {
    /// Makes the session's output known to control clients as [`Notice::Output`].
    pub fn watch(self, id: &str) -> Self {
        let link = Self::new().command(["link-window", "-d", "-s", &target(id), "-t", &target(HUB)]);
        self.command(["if-shell", "-F", "-t", &target(id), "#{window_linked}", "", link.line()])
    }

    /// Asks which watched panes have printed since this was last asked, by any UI. Read with [`Reply::activity`].
    pub fn activity(self) -> Self {
        self.query(["list-windows", "-t", &target(HUB), "-F", "#{pane_id}|#{window_activity_flag}|#{pane_title}"])
            // With -C it ends nothing, and only clears the flags.
            .command(["kill-session", "-C", "-t", &target(HUB)])
    }

    /// Ends the hidden session if no UI is on it. With no agents left, the server then ends too.
    pub fn tidy(self) -> Self {
        let is_unused = format!("#{{S:#{{?#{{==:#{{session_name}},{HUB}}},#{{?session_attached,,1}},}}}}");
        self.command(["if-shell", "-F", &is_unused, Self::new().command(["kill-session", "-t", &target(HUB)]).line()])
    }

    /// Has every open UI list its sessions again.
    pub fn nudge(self) -> Self {
        self.command(["rename-window", "-t", &format!("={HUB}:^"), HUB])
    }

    /// Stops or restarts a watched pane's output notices for this client. The pane itself runs on.
    pub fn hear(self, pane: &str, wanted: bool) -> Self {
        self.command(["refresh-client", "-A", &format!("{pane}:{}", if wanted { "continue" } else { "pause" })])
    }
}

pub struct Activity<'a> {
    pub pane: &'a str,
    pub has_printed: bool,
    pub title: &'a str,
}

impl Reply {
    pub fn activity(&mut self) -> impl Iterator<Item = Activity<'_>> {
        self.next().lines().filter_map(|line| {
            let mut fields = line.splitn(3, '|');
            Some(Activity { pane: fields.next()?, has_printed: fields.next()? == "1", title: fields.next()? })
        })
    }
}

#[derive(Default)]
struct Parser {
    input: Vec<u8>,
    taken: usize,
    /// What follows `%begin` on the line that opened the current block. Its last line repeats it.
    block: Option<Vec<u8>>,
    block_start: usize,
    output: Vec<u8>,
    failure: Option<String>,
    /// Before 3.4, commands sent earlier than this can run before the one that makes the hidden session.
    is_attached: bool,
}

impl Parser {
    fn buffer(&mut self) -> &mut Vec<u8> {
        self.input.drain(..std::mem::take(&mut self.taken));
        self.input.reserve(16 * 1024);
        &mut self.input
    }

    fn next(&mut self) -> Option<Notice<()>> {
        loop {
            let rest = &self.input[self.taken..];
            let line = &rest[..memchr::memchr(b'\n', rest)?];
            self.taken += line.len() + 1;
            let Some(guard) = &self.block else {
                let mut words = line.split(|&byte| byte == b' ');
                match words.next().unwrap_or_default() {
                    b"%begin" => (self.block, self.block_start) = (Some(line[6..].into()), self.output.len()),
                    // tmux pauses a pane itself when we are a second behind it.
                    b"%output" | b"%extended-output" | b"%pause" => {
                        return Some(Notice::Output(String::from_utf8_lossy(words.next().unwrap_or_default()).into()));
                    }
                    b"%sessions-changed" | b"%window-renamed" | b"%unlinked-window-renamed" => {
                        return Some(Notice::Changed);
                    }
                    b"%session-changed" => self.is_attached = true,
                    b"%exit" => return Some(Notice::Closed),
                    _ => {}
                }
                continue;
            };
            match line.strip_suffix(&guard[..]) {
                Some(b"%end") => self.block = None,
                Some(b"%error") => {
                    let cause = self.output.split_off(self.block_start.min(self.output.len()));
                    self.failure = Some(String::from_utf8_lossy(&cause).trim().into());
                    self.block = None;
                }
                _ if line.strip_prefix(SEPARATOR.as_bytes()) == Some(b".") => {
                    let reply = Reply::new(&std::mem::take(&mut self.output));
                    return Some(Notice::Reply((), self.failure.take().map(Error::Failed).map_or(Ok(reply), Err)));
                }
                _ => self.output.extend([line, b"\n"].into_iter().flatten()),
            }
        }
    }
}

/// 0xff stands for the separator, which is random, and a NUL ends a read.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let bytes = bytes.split(|&byte| byte == 0xff).collect::<Vec<_>>().join(SEPARATOR.as_bytes());
    let mut parser = Parser::default();
    for read in bytes.split(|&byte| byte == 0) {
        parser.buffer().extend(read);
        while parser.next().is_some() {}
    }
    let reply = || Reply::new(&bytes);
    let _ = (reply().listing(), reply().session(), reply().capture(), reply().variable(), reply().folder());
    reply().activity().for_each(drop);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notices_are_the_same_however_the_stream_is_cut() {
        let end = format!("%begin 1 9 1\n{}.\n%end 1 9 1\n", *SEPARATOR);
        let stream = format!(
            "%begin 1 2 1\n%end 1 1 1\n%exit\n%end 1 2 1\n%sessions-changed\n{end}%extended-output %4 0 : %exit\n\
             %begin 1 3 1\nno such session\n%error 1 3 1\n{end}%exit\n"
        );
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let (mut parser, mut seen) = (Parser::default(), Vec::new());
            for chunk in stream.as_bytes().chunks(rng.usize(1..60)) {
                parser.buffer().extend(chunk);
                seen.extend(std::iter::from_fn(|| parser.next()).map(|notice| match notice {
                    Notice::Reply((), Ok(mut reply)) => reply.next().to_owned(),
                    Notice::Reply((), Err(error)) => error.to_string(),
                    other => format!("{other:?}"),
                }));
            }
            assert_eq!(
                seen,
                ["Changed", "%end 1 1 1\n%exit\n", "Output(\"%4\")", "tmux failed: no such session", "Closed"]
            );
        }
    }
}
