//! A control-mode client: one connection for commands, and for news from every session.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::script::SEPARATOR;
use super::sessions::target;
use super::{Error, Reply, Script, Server};

/// `Tag` is whatever the caller wants back with a script's reply.
pub struct Control<Tag> {
    child: Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    /// The hidden session that this client is attached to. It ends with the client.
    hub: String,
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
    /// Connects, starting the server if need be.
    pub fn connect(server: &Server) -> Result<Self, Error> {
        let hub = format!("ui-{:08x}", fastrand::u32(..));
        // With pause-after, tmux drops output that we are slow to read instead of holding up the agent.
        let new =
            ["-C", "new-session", "-f", "ignore-size,pause-after=1", "-n", "ui", "-s", &hub, "/bin/sh", "-c", "read _"];
        let mut command = server.client(&new);
        command.args([";", "set", "destroy-unattached", "on"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = tokio::process::Command::from(command).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(Error::NoServer)?;
        Ok(Self { child, stdin, stdout, hub, unsent: Vec::new(), parser: Parser::default(), waiting: VecDeque::new() })
    }

    pub fn send(&mut self, script: &Script, tag: Tag) {
        // A failed command cancels the rest of its line, so the end mark has a line of its own.
        let line = script.line();
        let newline = if line.is_empty() { "" } else { "\n" };
        self.unsent.extend(format!("{line}{newline}display-message -p {}.\n", *SEPARATOR).bytes());
        self.waiting.push_back(tag);
    }

    /// Makes the session's output known to this client as [`Notice::Output`].
    pub fn watch(&self, script: Script, id: &str) -> Script {
        script.command(["link-window", "-d", "-s", &target(id), "-t", &target(&self.hub)])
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
            let moved: io::Result<usize> = tokio::select! {
                biased;
                sent = self.stdin.write(&self.unsent), if !self.unsent.is_empty() => {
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
        let Self { mut child, mut stdin, mut stdout, unsent, .. } = self;
        let leave = async {
            let _ = stdin.write_all(&[&unsent[..], b"detach-client\n"].concat()).await;
            let _ = tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await;
            child.wait().await
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), leave).await;
    }
}

impl Script {
    /// Stops or restarts a watched pane's output notices for this client. The pane itself runs on.
    pub fn hear(self, pane: &str, wanted: bool) -> Self {
        self.command(["refresh-client", "-A", &format!("{pane}:{}", if wanted { "continue" } else { "pause" })])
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
                    b"%output" | b"%extended-output" => {
                        return Some(Notice::Output(String::from_utf8_lossy(words.next().unwrap_or_default()).into()));
                    }
                    b"%sessions-changed" | b"%window-renamed" | b"%unlinked-window-renamed" => {
                        return Some(Notice::Changed);
                    }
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
