//! The user's terminal, 200 by 50, at the end of a link that can be slowed down.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use memchr::memmem;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const ANSWERS: [(&str, &str); 6] = [
    ("\x1b[?69$p", "\x1b[?69;2$y"),
    ("\x1b[?2026$p", "\x1b[?2026;2$y"),
    ("\x1b]10;?", "\x1b]10;rgb:dd/dd/dd\x07"),
    ("\x1b]11;?", "\x1b]11;rgb:11/11/11\x07"),
    ("\x1b[c", "\x1b[?62;22c"),
    ("\x1b[5n", "\x1b[0n"),
];
const PACKET: usize = 512;

pub struct Terminal {
    pty: File,
    child: Box<dyn Child + Send + Sync>,
    _master: Box<dyn MasterPty + Send>,
    has_margins: bool,
    pub received: usize,
    unsent: VecDeque<u8>,
    bytes_per_second: Option<u32>,
    /// Like sshd, the link takes all that it is given. Each packet has the time at which it arrives.
    link: VecDeque<(Instant, Vec<u8>)>,
    /// The end of what arrived before, in case a mark or a query was cut in two.
    tail: Vec<u8>,
}

impl Terminal {
    pub fn open(command: CommandBuilder, has_margins: bool) -> Self {
        let pair =
            portable_pty::native_pty_system().openpty(PtySize { cols: 200, rows: 50, ..PtySize::default() }).unwrap();
        let child = pair.slave.spawn_command(command).unwrap();
        // SAFETY: the master keeps its descriptor open while it is borrowed.
        #[allow(unsafe_code)]
        let pty = unsafe { std::os::fd::BorrowedFd::borrow_raw(pair.master.as_raw_fd().unwrap()) }
            .try_clone_to_owned()
            .unwrap();
        rustix::io::ioctl_fionbio(&pty, true).unwrap();
        let (unsent, link, tail) = Default::default();
        Self {
            pty: pty.into(),
            child,
            _master: pair.master,
            has_margins,
            received: 0,
            unsent,
            bytes_per_second: None,
            link,
            tail,
        }
    }

    pub fn slow_down(&mut self, bytes_per_second: u32) {
        self.bytes_per_second = Some(bytes_per_second);
    }

    pub fn send(&mut self, keys: &[u8]) {
        self.unsent.extend(keys);
        while let Ok(count @ 1..) = self.pty.write(self.unsent.as_slices().0) {
            self.unsent.drain(..count);
        }
    }

    /// The time from the keys until the mark has arrived.
    pub fn press(&mut self, keys: &[u8], mark: char) -> Duration {
        self.press_within(keys, mark, Duration::from_secs(30)).unwrap_or_else(|| panic!("{mark} was never drawn"))
    }

    pub fn press_within(&mut self, keys: &[u8], mark: char, limit: Duration) -> Option<Duration> {
        let start = Instant::now();
        self.send(keys);
        self.run(start + limit, Some(mark)).then(|| start.elapsed())
    }

    pub fn idle(&mut self, time: Duration) {
        self.run(Instant::now() + time, None);
    }

    fn run(&mut self, end: Instant, mark: Option<char>) -> bool {
        let mut buffer = [0; 65536];
        while Instant::now() < end {
            let wait =
                self.link.front().map_or(end, |(due, _)| end.min(*due)).saturating_duration_since(Instant::now());
            let events = if self.unsent.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
            poll(&mut [PollFd::new(&self.pty, events)], Some(&Timespec::try_from(wait).unwrap())).unwrap();
            let count = self.pty.read(&mut buffer).unwrap_or(0);
            for packet in buffer[..count].chunks(PACKET) {
                let start = self.link.back().map_or(Instant::now(), |(due, _)| Instant::now().max(*due));
                let passage = self
                    .bytes_per_second
                    .map_or(Duration::ZERO, |rate| Duration::from_secs(packet.len() as u64) / rate);
                self.link.push_back((start + passage, packet.into()));
            }
            let mut is_seen = false;
            while let Some((_, packet)) = self.link.pop_front_if(|(due, _)| *due <= Instant::now()) {
                is_seen |= self.arrive(&packet, mark);
            }
            if !self.unsent.is_empty() {
                self.send(b"");
            }
            if is_seen {
                return true;
            }
        }
        false
    }

    fn arrive(&mut self, packet: &[u8], mark: Option<char>) -> bool {
        self.received += packet.len();
        let bytes = [&self.tail, packet].concat();
        let count =
            |text: &str| memmem::find_iter(&bytes[self.tail.len().saturating_sub(text.len() - 1)..], text).count();
        let answers: String = ANSWERS
            .iter()
            .skip(usize::from(!self.has_margins))
            .map(|(query, answer)| answer.repeat(count(query)))
            .collect();
        let is_seen = mark.is_some_and(|mark| count(&mark.to_string()) > 0);
        self.unsent.extend(answers.bytes());
        self.tail = bytes[bytes.len().saturating_sub(16)..].into();
        is_seen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
