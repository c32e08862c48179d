//! A `tmux attach` client on a pseudo-terminal of ours.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll, ready};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{Action, tcflow};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::sessions::target;
use super::settings::{PASTE_KEYS, paste_key};
use super::{Error, Script, Server};

pub struct Attachment {
    pty: AsyncFd<OwnedFd>,
    /// Its own writer is never taken: dropping that would type a newline and Ctrl+D into the agent.
    master: Box<dyn MasterPty + Send>,
    /// Only while input is waiting for room: a pty reports that it is writable after each read at its other end.
    backlog: Option<AsyncFd<OwnedFd>>,
    /// Reaps the client after the pty above has closed and hung it up.
    client: Reaper,
    unsent: VecDeque<u8>,
    /// tmux has put the terminal in raw mode. Before that, the line discipline would edit and echo keys.
    ready: bool,
    /// tmux's end of the pty, while its output is stopped.
    stopped: Option<OwnedFd>,
    pastes: usize,
}

struct Reaper(Option<Box<dyn Child + Send + Sync>>);

impl Drop for Reaper {
    fn drop(&mut self) {
        if let Some(mut client) = self.0.take() {
            std::thread::spawn(move || client.wait());
        }
    }
}

fn watch(descriptor: BorrowedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the AsyncFd owns this copy of the descriptor for as long as it lives.
    #[allow(unsafe_code)]
    Ok(unsafe { AsyncFd::register_with_interest(descriptor.try_clone_to_owned()?, interest) }?)
}

fn size(columns: u16, rows: u16) -> PtySize {
    PtySize { cols: columns, rows, ..PtySize::default() }
}

impl Attachment {
    /// Starts the client. This forks, so call it off the UI's thread.
    pub fn open(server: &Server, id: &str, columns: u16, rows: u16) -> Result<Self, Error> {
        let pair = portable_pty::native_pty_system().openpty(size(columns, rows)).map_err(io::Error::other)?;
        let mut command = CommandBuilder::new(server.program());
        command.args(server.base_args());
        // Without -N, attaching would start a new server where ours has just ended.
        command.args(["-N", "attach-session", "-E", "-t", &target(id)]);
        command.cwd(server.folder());
        command.env_clear();
        Server::environment().for_each(|(name, value)| command.env(name, value));
        command.env("TERM", "xterm-256color");
        let client = Reaper(Some(pair.slave.spawn_command(command).map_err(io::Error::other)?));
        let descriptor = pair.master.as_raw_fd().ok_or_else(|| io::Error::other("the pty has no descriptor"))?;
        // SAFETY: the master keeps its descriptor open while it is borrowed.
        #[allow(unsafe_code)]
        let pty = watch(unsafe { BorrowedFd::borrow_raw(descriptor) }, Interest::READABLE)?;
        rustix::io::ioctl_fionbio(pty.get_ref(), true).map_err(io::Error::from)?;
        let unsent = VecDeque::new();
        Ok(Self { pty, master: pair.master, backlog: None, client, unsent, ready: false, stopped: None, pastes: 0 })
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        // It fails only on a closed pty, which the next read reports.
        let _ = self.master.resize(size(columns, rows));
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
        if self.ready {
            // What does not fit now is sent from `poll_read`.
            let _ = Self::send(self.pty.get_ref(), &mut self.unsent);
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    fn send(pty: &OwnedFd, unsent: &mut VecDeque<u8>) -> io::Result<()> {
        while !unsent.is_empty() {
            let count = rustix::io::write(pty, unsent.as_slices().0)?;
            unsent.drain(..count);
        }
        Ok(())
    }

    /// Answers a query of tmux's ahead of queued keys: until it is answered, tmux holds back a lone Esc.
    pub fn answer(&mut self, bytes: &[u8]) {
        let sent = rustix::io::write(self.pty.get_ref(), bytes).unwrap_or(0);
        self.unsent.extend(&bytes[sent..]);
    }

    /// Scripts that store the text in tmux, and the key to write once they have run.
    ///
    /// Typed through the pty instead, each byte would be parsed and looked up as a key.
    pub fn prepare_paste(&mut self, text: &[u8]) -> (Vec<Script>, String) {
        let slot = self.pastes % PASTE_KEYS;
        self.pastes += 1;
        let pid = self.client.0.as_ref().and_then(|client| client.process_id()).unwrap_or_default();
        let buffer = format!("paste-{pid}-{slot}");
        // tmux searches an unfinished line from its start after every read, so lines are kept short.
        let scripts = text.chunks(256 * 1024).enumerate().map(|(index, chunk)| {
            let flags = if index == 0 { "-b" } else { "-ab" };
            Script::new().command([b"set-buffer", flags.as_bytes(), buffer.as_bytes(), b"--", chunk])
        });
        (scripts.collect(), paste_key(slot))
    }

    /// Stops or restarts tmux's output. While it is stopped tmux skips redraws; unread, they would pile up in the kernel.
    pub fn set_flowing(&mut self, flowing: bool) {
        if flowing {
            let _ = self.stopped.take().map(|slave| tcflow(slave, Action::OOn));
        } else if self.stopped.is_none() {
            let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC | OFlags::NONBLOCK;
            let slave = self.master.tty_name().and_then(|name| rustix::fs::open(name, flags, Mode::empty()).ok());
            self.stopped = slave.filter(|slave| tcflow(slave, Action::OOff).is_ok());
        }
    }

    /// Reads what tmux drew, and sends queued input meanwhile. Zero means that the client has ended.
    pub fn poll_read(&mut self, context: &mut Context, buffer: &mut [u8]) -> Poll<usize> {
        while self.ready
            && Self::send(self.pty.get_ref(), &mut self.unsent)
                .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            self.backlog = self.backlog.take().or_else(|| watch(self.pty.get_ref().as_fd(), Interest::WRITABLE).ok());
            let Some(Poll::Ready(Ok(mut guard))) =
                self.backlog.as_ref().map(|backlog| backlog.poll_write_ready(context))
            else {
                break;
            };
            if guard.ready().is_write_closed() {
                return Poll::Ready(0);
            }
            guard.clear_ready();
        }
        self.backlog.take_if(|_| self.unsent.is_empty());
        loop {
            let Ok(mut guard) = ready!(self.pty.poll_read_ready(context)) else { return Poll::Ready(0) };
            if let Ok(read) = guard.try_io(|pty| Ok(rustix::io::read(pty.get_ref(), &mut *buffer)?)) {
                self.ready = true;
                return Poll::Ready(read.unwrap_or(0));
            }
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.set_flowing(true);
    }
}
