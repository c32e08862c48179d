//! The program in every tab. It answers each key with a mark: a letter that no multiplexer draws itself.

use std::io::{Read, Write};
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub const SCROLL: u8 = b'S';
pub const REPAINT: u8 = b'R';
pub const COPILOT: u8 = b'C';
pub const FLOOD: u8 = b'F';
/// A flood that goes on until the next key.
pub const ENDLESS: u8 = b'E';

const FRAME: Duration = Duration::from_millis(40);

pub fn mark(key: u8) -> char {
    char::from_u32(0x400 + u32::from(key)).unwrap()
}

pub fn tab_mark(index: usize) -> char {
    char::from_u32(0x3b1 + index.min(9) as u32).unwrap()
}

fn print(text: impl AsRef<[u8]>) {
    let mut stdout = std::io::stdout();
    stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()).unwrap();
}

fn line() -> String {
    let word = || (0..fastrand::usize(2..10)).map(|_| fastrand::lowercase()).collect::<String>();
    format!("\x1b[3{}m{}\x1b[m {}", fastrand::u8(1..7), word(), [(); 11].map(|()| word()).join(" "))
}

fn lines(count: usize) -> String {
    (0..count).map(|_| line() + "\r\n").collect()
}

fn has_key() -> bool {
    poll(&mut [PollFd::new(&std::io::stdin(), PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
}

fn play(frames: impl Iterator<Item = String>, gap: Duration) {
    for frame in frames {
        print(frame);
        std::thread::sleep(gap);
    }
}

fn work(key: u8) {
    match key {
        SCROLL => play((0..100).map(|_| lines(1)), FRAME),
        REPAINT => {
            let height = usize::from(crossterm::terminal::size().unwrap().1) - 4;
            let transcript: Vec<String> = (0..height + 100).map(|_| line()).collect();
            let frame =
                |rows: &[String]| rows.iter().zip(1..).map(|(row, y)| format!("\x1b[{y}H{row}\x1b[K")).collect();
            play(transcript.windows(height).map(frame), FRAME);
        }
        COPILOT => {
            // Copilot ends each of its frames by showing the cursor.
            play(
                include_str!("../../tests/recordings/copilot.ansi").split_inclusive("\x1b[?25h").map(String::from),
                FRAME / 2,
            );
            print("\x1b[r\x1b[?1049l\x1b[?1003l\x1b[?1004l\x1b[>4m\x1b]110\x07\x1b]111\x07");
            rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush).unwrap();
        }
        FLOOD | ENDLESS => {
            let block = lines(500);
            let count = if key == FLOOD { (32 << 20) / block.len() } else { usize::MAX };
            (0..count).take_while(|_| !has_key()).for_each(|_| print(&block));
        }
        _ => return print(format!("\r> {}", mark(key))),
    }
    print(format!("\r\n{}\r\n", mark(key)));
}

/// A datagram to `folder/index` switches a stream of 40 lines a second on or off.
pub fn run(folder: &Path, index: usize) {
    crossterm::terminal::enable_raw_mode().unwrap();
    print(format!("\x1b[?2004h{}{}\r\n", lines(1000), tab_mark(index)));
    let switch = UnixDatagram::bind(folder.join(index.to_string())).unwrap();
    let (mut stdin, mut buffer, mut is_streaming) = (std::io::stdin(), [0; 65536], false);
    loop {
        let mut sources = [PollFd::new(&stdin, PollFlags::IN), PollFd::new(&switch, PollFlags::IN)];
        poll(&mut sources, is_streaming.then_some(&Timespec { tv_sec: 0, tv_nsec: 50_000_000 })).unwrap();
        match sources.map(|source| !source.revents().is_empty()) {
            [false, false] => print(lines(2)),
            [false, true] => is_streaming ^= switch.recv(&mut buffer).is_ok(),
            [true, _] => match stdin.read(&mut buffer) {
                Ok(0) | Err(_) => return,
                Ok(count) if buffer[..count].ends_with(b"1~") => work(b'~'),
                Ok(1) if !b"0123456789 ".contains(&buffer[0]) => work(buffer[0]),
                Ok(_) => {}
            },
        }
    }
}
