//! The UI's connection to the tmux server, and what it does when that breaks.

use std::time::Duration;

use super::App;
use super::timers::Timer;
use crate::terminal::color::Rgb;
use crate::terminal::widths::Widths;
use crate::tmux::{self, Control, Notice, Reply, Script, Server};

type OnReply = Box<dyn FnOnce(&mut App, Result<Reply, tmux::Error>)>;

/// After this many connections in a row that gave no listing, the UI gives up.
const ATTEMPTS: u32 = 4;

pub struct Link {
    pub server: Server,
    pub control: Option<Control<OnReply>>,
    pub failures: u32,
    /// How this server's version lays out emoji.
    pub widths: Widths,
    /// The colours in which it draws plain text.
    pub plain: Option<(Rgb, Rgb)>,
    pub listing: super::sessions::ListingState,
}

impl Link {
    pub fn connect(server: Server) -> Result<Self, tmux::Error> {
        let widths = Widths { joins_sequences: true, widens_emoji: true };
        Ok(Self {
            control: Some(Control::connect(&server)?),
            server,
            failures: 0,
            widths,
            plain: None,
            listing: Default::default(),
        })
    }

    pub async fn next(&mut self) -> Notice<OnReply> {
        match &mut self.control {
            Some(control) => control.next().await,
            None => std::future::pending().await,
        }
    }

    pub async fn close(self) {
        if let Some(control) = self.control {
            control.close().await;
        }
    }
}

impl App {
    pub(super) fn ask(&mut self, script: &Script, then: impl FnOnce(&mut Self, Result<Reply, tmux::Error>) + 'static) {
        match &mut self.link.control {
            Some(control) => control.send(script, Box::new(then)),
            None => then(self, Err(tmux::Error::NoServer)),
        }
    }

    /// For commands that fail only when their session has just gone, which the next listing shows.
    pub(super) fn tell(&mut self, script: &Script) {
        self.ask(script, |_, _| {});
    }

    pub(super) fn greet_server(&mut self) {
        self.ask(&Script::new().configure(), |app, reply| {
            if let Err(error) = reply {
                app.ending = Some(Err(app.link.server.check_version().err().unwrap_or(error).into()));
            }
        });
        self.refresh();
    }

    pub(super) fn take_notice(&mut self, notice: Notice<OnReply>) {
        match notice {
            Notice::Reply(then, reply) => then(self, reply),
            Notice::Changed => self.refresh(),
            Notice::Output(pane) => self.heard(pane),
            Notice::Closed => self.lose_link(tmux::Error::NoServer),
        }
    }

    fn lose_link(&mut self, error: tmux::Error) {
        self.link.control = None;
        self.link.listing.restart();
        self.watch = Default::default();
        self.link.failures += 1;
        if self.link.failures < ATTEMPTS {
            self.hold_input();
            return self.timers.set(Timer::Reconnect, Duration::from_millis(50) * self.link.failures.pow(2));
        }
        // A plain client says why; a control client only leaves.
        let server = &self.link.server;
        let cause = server.lock().and_then(|_lock| server.start_and_run(&Script::new().list())).err();
        self.ending = Some(Err(self.link.server.check_version().err().or(cause).unwrap_or(error).into()));
    }

    pub(super) fn reconnect(&mut self) {
        match Control::connect(&self.link.server) {
            Ok(control) => {
                self.link.control = Some(control);
                self.greet_server();
            }
            Err(error) => self.lose_link(error),
        }
    }
}
