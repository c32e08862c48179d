//! The person's terminal as the UI sees it: events in, frames out, and what it told us about itself.

use std::io;
use std::time::{Duration, Instant};

use ratatui::layout::{Rect, Size};

use super::color::Palette;
use super::emulator::Tracking;
use super::frame::Frame;
use super::input::{Framer, Input, Report};
use super::pacer::Pacer;
use super::paint::Painter;
use super::tty::Tty;

const STATUS_REQUEST: &str = "\x1b[5n";

/// Prints an emoji unseen, and asks where that left the cursor.
const EMOJI_PROBE: &str = "\x1b[2H\x1b[8m➡\u{fe0f}\x1b[6n\x1b[m\x1b[2K";

pub struct Viewer {
    tty: Tty,
    framer: Framer,
    painter: Painter,
    pub pacer: Pacer,
    pub palette: Palette,
    /// It says that it takes OSC 52. Many that do are silent about it.
    pub has_clipboard: bool,
    forced_true_color: Option<bool>,
    tracking: Tracking,
    title: String,
    buffer: Box<[u8]>,
}

fn color_queries() -> String {
    let ansi: String = (0..16).map(|index| format!("\x1b]4;{index};?\x1b\\")).collect();
    format!("\x1b]10;?\x1b\\\x1b]11;?\x1b\\{ansi}")
}

/// ssh passes TERM on but not COLORTERM, so the terminal's own answers count too; see [`Viewer::learn`].
fn environment_promises_true_color() -> bool {
    let has =
        |name, signs: &[&str]| std::env::var(name).is_ok_and(|value| signs.iter().any(|sign| value.contains(sign)));
    // tmux takes any colour, and fits it to its own terminal.
    has("COLORTERM", &["truecolor", "24bit"])
        || has("TERM", &["direct", "tmux", "kitty", "ghostty", "alacritty", "wezterm", "foot"])
}

impl Viewer {
    /// Takes over the terminal and asks what it can do. Nothing waits for the answers.
    pub fn open(forced_true_color: Option<bool>) -> io::Result<Self> {
        let mut painter = Painter::default();
        painter.abilities.true_color = forced_true_color.unwrap_or_else(environment_promises_true_color);
        let mut viewer = Self {
            tty: Tty::enter()?,
            framer: Framer::default(),
            painter,
            pacer: Pacer::new(Instant::now()),
            palette: Palette::default(),
            has_clipboard: false,
            forced_true_color,
            tracking: Tracking::Off,
            title: String::new(),
            buffer: vec![0; 16 * 1024].into(),
        };
        viewer.send(&format!("{}\x1b[?69$p\x1b[?2026$p\x1b[?u\x1b[c{EMOJI_PROBE}{STATUS_REQUEST}", color_queries()));
        Ok(viewer)
    }

    pub fn size() -> Size {
        let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        size.map_or(Size::new(80, 24), |size| Size::new(size.ws_col.min(2000), size.ws_row.min(1000)))
    }

    /// Sends a sequence that draws nothing.
    pub fn send(&mut self, sequence: &str) {
        self.tty.unsent.extend_from_slice(sequence.as_bytes());
        self.tty.flush();
    }

    pub fn set_title(&mut self, title: String) {
        if title != self.title {
            self.send(&format!("\x1b]2;{title}\x1b\\"));
            self.title = title;
        }
    }

    pub fn track_mouse(&mut self, tracking: Tracking) {
        if std::mem::replace(&mut self.tracking, tracking) != tracking {
            self.send(match tracking {
                Tracking::Off => "\x1b[?1003l\x1b[?1002l\x1b[?1000l",
                Tracking::Buttons => "\x1b[?1003l\x1b[?1000h\x1b[?1002h\x1b[?1006h",
                Tracking::Motion => "\x1b[?1000h\x1b[?1002h\x1b[?1003h\x1b[?1006h",
            });
        }
    }

    /// When a frame may go out; none while the terminal is behind.
    pub fn next_frame(&self, is_small: bool) -> Option<Instant> {
        self.pacer.next_frame(is_small).filter(|_| self.tty.unsent.is_empty())
    }

    pub fn paint(&mut self, frame: &mut Frame, panes: &[Rect]) {
        let before = self.tty.unsent.len();
        self.painter.budget = self.pacer.budget();
        self.painter.paint(frame, panes, &mut self.tty.unsent);
        if self.tty.unsent.len() > before {
            self.pacer.frame_sent(self.tty.unsent.len() - before, Instant::now());
            self.tty.flush();
        }
    }

    /// The last frame was cut short, and painting it again will send more of it.
    pub fn is_unfinished(&self) -> bool {
        self.painter.is_unfinished()
    }

    pub fn repaint_all(&mut self) {
        self.painter.forget();
    }

    /// When [`Self::tick`] has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.framer.deadline().into_iter().chain(self.pacer.next_question()).min()
    }

    pub fn tick(&mut self, now: Instant) -> Vec<Input> {
        if self.pacer.next_question().is_some_and(|due| due <= now) {
            self.pacer.question_sent(now);
            self.send(STATUS_REQUEST);
        }
        if self.framer.deadline().is_some_and(|due| due <= now) { self.framer.expire() } else { Vec::new() }
    }

    /// Waits for input. Fails once the terminal is gone. Safe to cancel.
    pub async fn read(&mut self) -> io::Result<Vec<Input>> {
        let bytes = self.tty.read(&mut self.buffer).await?;
        let mut inputs = if bytes.is_empty() { Vec::new() } else { self.framer.push(bytes, Instant::now()) };
        inputs.retain(|input| match input {
            Input::Report(report) => {
                self.learn(*report);
                false
            }
            _ => true,
        });
        Ok(inputs)
    }

    fn learn(&mut self, report: Report) {
        match report {
            Report::Foreground(rgb) => self.palette.foreground = Some(rgb),
            Report::Background(rgb) => self.palette.background = Some(rgb),
            Report::Indexed(index, rgb) => {
                self.palette.ansi.get_mut(usize::from(index)).into_iter().for_each(|own| *own = Some(rgb))
            }
            Report::ShadeChanged => self.send(&color_queries()),
            Report::NarrowEmoji => self.painter.abilities.narrow_emoji = true,
            Report::Clipboard => self.has_clipboard = true,
            Report::CaughtUp => self.pacer.answered(Instant::now()),
            Report::Mode(69) => {
                self.painter.abilities.margins = true;
                self.send("\x1b[?69h");
            }
            Report::Mode(2026) => {
                self.painter.abilities.synchronized = true;
                self.assume_modern();
            }
            Report::Keyboard => {
                self.framer.esc_is_encoded = true;
                self.assume_modern();
            }
            Report::Mode(_) => {}
        }
    }

    /// Terminals with synchronized output or the kitty keyboard also have true colour and styled underlines.
    fn assume_modern(&mut self) {
        self.painter.abilities.styled_underlines = true;
        self.painter.abilities.true_color = self.forced_true_color.unwrap_or(true);
    }

    /// Takes in answers that are still on their way, which would otherwise be typed into the user's shell.
    pub async fn close(mut self) {
        let drain = async { while self.pacer.awaits_answer() && self.read().await.is_ok() {} };
        let _ = tokio::time::timeout(Duration::from_millis(500), drain).await;
    }
}
