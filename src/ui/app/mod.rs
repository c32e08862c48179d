//! The UI's state, and the loop that owns it. Each file beside this one handles one kind of happening.

mod actions;
mod attention;
mod changes;
mod clipboard;
mod history;
mod hosts;
mod keys;
mod latest;
mod launches;
mod link;
mod mcp;
mod mouse;
mod past;
mod present;
mod restore;
mod runs;
mod sessions;
mod skills;
mod timers;
mod trash;
mod watch;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::canvas::{Canvas, Scene};
use super::catalog::Catalog;
use super::copy_mode::CopyMode;
use super::dialogs::{Choice, Dialog, Event};
use super::keymap::Keymap;
use super::layout::Layout;
use super::panes::Panes;
use super::tabs::Tabs;
use super::theme::Theme;
use super::views::status_line::Place;
use crate::config::Colors;
use crate::failure::Failure;
use crate::session::Instance;
use crate::terminal::color::Palette;
use crate::terminal::frame::Frame;
use crate::terminal::input::Input;
use crate::terminal::viewer::Viewer;
use crate::tmux::Server;
use link::Link;
use timers::{Timer, Timers};

/// What a job or a tmux reply does to the app once it is in.
type Followup = Box<dyn FnOnce(&mut App) + Send>;

/// Everything that views and dialogs may look at.
struct Model {
    instance: Arc<Instance>,
    keymap: Keymap,
    theme: Theme,
    layout: Layout,
    tabs: Tabs,
    catalog: Catalog,
}

impl Model {
    fn scene(&self) -> Scene<'_> {
        let Self { instance, keymap, theme, layout, tabs, catalog } = self;
        Scene { instance, keymap, theme, layout, tabs, catalog }
    }
}

struct App {
    model: Model,
    viewer: Viewer,
    links: Vec<Link>,
    /// When the records of tabs on other hosts had last changed, as we read them.
    remote_records: Option<std::time::SystemTime>,
    /// A session to show as soon as it is listed.
    awaited: Option<String>,
    /// The ids of the tabs that could be restored.
    lost: Vec<String>,
    panes: Panes,
    jobs: mpsc::UnboundedSender<Followup>,
    lanes: latest::Lanes,
    timers: Timers,
    is_reading_past: bool,
    /// That of the tab for which the Changes view was opened.
    changes_host: crate::host::Host,

    dialogs: Vec<Box<dyn Dialog>>,
    copy_mode: Option<CopyMode>,
    after_prefix: bool,
    pointer: mouse::Pointer,
    /// Input waits here while [`Timer::Hold`] is set, so that it meets the state that the input before it asked for.
    held: VecDeque<Input>,
    /// Until then the loop does not sleep, because a key's echo is about to arrive.
    echo_due: Option<Instant>,
    last_copy: Option<String>,
    notice: Option<String>,

    /// The tabs on the screen, and where.
    shown: Vec<(String, Rect)>,
    /// The same, as of the last frame.
    painted: Vec<(String, Rect)>,
    wants_side: bool,
    /// The item that the side pane was scrolled to, in place of the active tab.
    side_anchor: Option<usize>,
    places: HashMap<String, Place>,
    palette: Palette,
    has_focus: bool,
    canvas: Canvas,
    frame: Frame,
    /// More than the panes' content has changed since the last frame.
    is_dirty: bool,
    ending: Option<Result<(), Failure>>,
}

pub async fn run(instance: Instance, server: Server, keymap: Keymap) -> Result<(), Failure> {
    let mut link = Link::new(server);
    link.connect()?;
    // Read while tmux is connecting.
    instance.registry.all();
    let mut resized = signal(SignalKind::window_change())?;
    let mut endings = [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()]
        .into_iter()
        .map(signal)
        .collect::<Result<Vec<_>, _>>()?;
    let (jobs, mut finished) = mpsc::unbounded_channel();
    let mut app = App::new(instance, keymap, link, jobs)?;
    let mut alarm = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
    while app.ending.is_none() {
        let next_frame = app.present();
        let deadline =
            [next_frame, app.timers.next(), app.viewer.deadline(), app.panes.deadline()].into_iter().flatten().min();
        if let Some(deadline) = deadline.filter(|deadline| *deadline != alarm.deadline().into_std()) {
            alarm.as_mut().reset(deadline.into());
        }
        let ended = std::future::poll_fn(|context| {
            match endings.iter_mut().any(|ending| ending.poll_recv(context).is_ready()) {
                true => std::task::Poll::Ready(()),
                false => std::task::Poll::Pending,
            }
        });
        // In this order, so that a flood in a pane comes after everything else.
        tokio::select! {
            biased;
            inputs = app.viewer.read() => match inputs {
                Ok(inputs) => app.take_inputs(inputs),
                // The terminal has gone, with or without a signal.
                Err(_) => app.ending = Some(Ok(())),
            },
            () = ended => app.ending = Some(Ok(())),
            _ = resized.recv() => app.resize(),
            () = &mut alarm, if deadline.is_some() => app.tick(Instant::now()),
            Some(followup) = finished.recv() => followup(&mut app),
            (at, notice) = link::next(&mut app.links) => app.take_notice(at, notice),
            event = std::future::poll_fn(|context| app.panes.poll(context, &app.palette)) => app.take_pane_event(event),
            () = tokio::task::yield_now(), if app.echo_due.is_some_and(|due| Instant::now() < due) => std::thread::yield_now(),
        }
        app.take_held_inputs();
    }
    app.save_view();
    app.hand_over();
    let App { viewer, links, ending, panes, .. } = app;
    drop(panes);
    let closing = tokio::task::LocalSet::new();
    links.into_iter().for_each(|link| drop(closing.spawn_local(link.close())));
    tokio::join!(viewer.close(), closing);
    ending.unwrap_or(Ok(()))
}

impl App {
    fn new(
        instance: Instance,
        keymap: Keymap,
        link: Link,
        jobs: mpsc::UnboundedSender<Followup>,
    ) -> Result<Self, Failure> {
        let settings = &instance.config.ui;
        let true_color = [(Colors::Truecolor, true), (Colors::Indexed, false)]
            .into_iter()
            .find(|(colors, _)| *colors == settings.colors);
        let mut app = Self {
            viewer: Viewer::open(true_color.map(|(_, forced)| forced))?,
            wants_side: settings.side_pane,
            model: Model {
                keymap,
                theme: Theme::new(&Palette::default(), false),
                layout: Layout::default(),
                tabs: Tabs::default(),
                catalog: Catalog::load(&instance.paths),
                instance: Arc::new(instance),
            },
            links: vec![link],
            remote_records: None,
            awaited: None,
            lost: Vec::new(),
            panes: Panes::new(),
            jobs,
            lanes: latest::Lanes::default(),
            is_reading_past: false,
            changes_host: Default::default(),
            timers: Timers::default(),
            dialogs: Vec::new(),
            copy_mode: None,
            after_prefix: false,
            pointer: mouse::Pointer::default(),
            held: VecDeque::new(),
            echo_due: None,
            last_copy: None,
            notice: None,
            shown: Vec::new(),
            painted: Vec::new(),
            side_anchor: None,
            places: HashMap::new(),
            palette: Palette::default(),
            has_focus: true,
            canvas: Canvas::default(),
            frame: Frame::default(),
            is_dirty: true,
            ending: None,
        };
        app.adopt_palette();
        app.resize();
        app.hold_input();
        app.greet_server(link::HERE);
        app.paint_blank();
        if app.model.instance.is_config_partial()
            && let Err(mistake) = app.reload()
        {
            app.mention(mistake);
        }
        Ok(app)
    }

    /// Does slow work on another thread, and hands the result back on this one.
    fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Instance) -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let (instance, jobs) = (self.model.instance.clone(), self.jobs.clone());
        tokio::task::spawn_blocking(move || {
            let result = work(&instance);
            let _ = jobs.send(Box::new(move |app| then(app, result)));
        });
    }

    fn tick(&mut self, now: Instant) {
        self.panes.tick(now);
        let expired = self.viewer.tick(now);
        self.take_inputs(expired);
        for timer in self.timers.take_due(now) {
            match timer {
                Timer::Hold => {}
                Timer::Notice => (self.notice, self.is_dirty) = (None, true),
                Timer::Clock => self.is_dirty = true,
                Timer::Tick => self.send_to_all_dialogs(&Event::Tick),
                Timer::Past => self.read_past(),
                Timer::Lost => self.offer_restore(false),
                Timer::Reconnect => self.reconnect(),
                Timer::Reattach => self.arrange(),
                Timer::Place => self.look_up_place(),
                Timer::View => self.save_view(),
                Timer::Pack => {
                    self.panes.pack_hidden();
                    super::heap::trim();
                }
                Timer::Screens => self.read_screens(),
                Timer::EdgeScroll => self.scroll_past_edge(),
                Timer::Unselect => self.leave_copy_mode(),
            }
        }
    }

    /// Shows a line in the status line for a moment.
    fn notify(&mut self, text: impl Into<String>) {
        (self.notice, self.is_dirty) = (Some(text.into()), true);
        self.timers.set(Timer::Notice, Duration::from_secs(4));
    }

    fn open(&mut self, dialog: impl Dialog + 'static) {
        self.dialogs.push(Box::new(dialog));
        self.is_dirty = true;
    }

    fn inform(&mut self, title: &str, text: String) {
        self.open(Choice::new(title, text, Vec::new()));
    }

    fn report(&mut self, failure: impl Into<Failure>) {
        let failure = failure.into();
        crate::log::note(&failure.gist);
        self.open(Choice::failure(&failure));
    }

    /// For a failure that is not worth a dialog.
    fn mention(&mut self, failure: impl Into<Failure>) {
        let failure = failure.into();
        crate::log::note(&failure.gist);
        self.notify(failure.message);
    }
}
