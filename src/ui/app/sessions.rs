//! Keeps the tabs in step with tmux, and the panes in step with the tabs.

use std::time::Duration;

use ratatui::layout::Size;

use super::App;
use super::link::HERE;
use super::timers::Timer;
use crate::session::{Session, branch_of};
use crate::terminal::emulator::Effect;
use crate::terminal::viewer::Viewer;
use crate::terminal::widths::Widths;
use crate::tmux::{Attachment, Depth, Exit, Listing, Route, Script, Version};
use crate::ui::dialogs::Event;
use crate::ui::layout::Layout;
use crate::ui::panes::PaneEvent;
use crate::ui::views::status_line::Place;

#[derive(Default)]
pub struct ListingState {
    /// There has been one listing, so there is something to draw.
    pub has_any: bool,
    /// There has been one on this connection.
    pub is_current: bool,
    is_asked: bool,
    /// Something changed after the one that is on its way was asked for.
    is_outdated: bool,
    /// What the server was last told.
    default_size: Option<Size>,
}

impl ListingState {
    pub fn restart(&mut self) {
        *self = Self { has_any: self.has_any, ..Self::default() };
    }
}

impl App {
    pub(super) fn refresh(&mut self, at: usize) {
        let state = &mut self.links[at].listing;
        state.is_outdated = std::mem::replace(&mut state.is_asked, true);
        if state.is_outdated {
            return;
        }
        self.ask(at, &Script::new().list(), move |app, reply| {
            app.links[at].listing.is_asked = false;
            let is_outdated = app.links[at].listing.is_outdated;
            if let Ok(mut reply) = reply {
                app.take_listing(at, reply.listing());
            }
            if is_outdated {
                app.refresh(at);
            }
        });
    }

    fn take_listing(&mut self, at: usize, listing: Listing) {
        let is_first = !std::mem::replace(&mut self.links[at].listing.has_any, true) && at == HERE;
        let is_new_connection = !std::mem::replace(&mut self.links[at].listing.is_current, true);
        (self.links[at].failures, self.links[at].trouble) = (0, None);
        self.links[at].widths = Widths {
            joins_sequences: listing.version >= Version(3, 3),
            widens_emoji: listing.version >= Version(3, 4),
        };
        self.links[at].route = Route::of(listing.version);
        self.links[at].plain = listing.colors;
        if listing.sessions.iter().any(|session| session.exit == Some(Exit::Unknown)) {
            self.tell(at, &Script::new().reap());
        }
        if at == HERE {
            self.follow_hosts();
        }
        let (location, tabs) = (self.links[at].location().clone(), &mut self.model.tabs);
        if is_first {
            tabs.restore(&listing.view);
        }
        let had = tabs.all.len();
        let has_exited = |exit: Option<Exit>| exit.is_some_and(Exit::is_agents_own);
        let was_live = |id: &str| tabs.get(id).is_some_and(|session| !has_exited(session.info.exit));
        let exited: Vec<String> = listing
            .sessions
            .iter()
            .filter(|info| has_exited(info.exit) && was_live(&info.id))
            .map(|info| info.id.clone())
            .collect();
        tabs.update(&location, Session::from_listing(listing.sessions, &location));
        self.panes.retain(|id| tabs.get(id).is_some());
        self.places.retain(|id, _| tabs.get(id).is_some());
        let is_empty = tabs.all.is_empty();
        if let Some(id) = self.awaited.take_if(|id| tabs.get(id).is_some()) {
            tabs.show(&id);
            self.timers.clear(Timer::Hold);
        }
        if is_new_connection {
            self.attach_the_waiting(at);
        }
        self.arrange();
        self.watch_sessions(at);
        if is_new_connection {
            if at == HERE {
                self.timers.clear(Timer::Hold);
            }
            self.share_colors();
            self.timers.set(Timer::View, Duration::from_millis(100));
        }
        // Start-up waits for neither.
        if is_first || self.model.tabs.all.len() < had {
            self.timers.set(Timer::Past, Duration::from_millis(300));
        }
        if is_new_connection && !is_empty {
            self.timers.set(Timer::Lost, Duration::from_millis(300));
        }
        if is_empty && (is_first || (is_new_connection && had > 0)) {
            self.offer_restore(false);
        } else if !exited.is_empty() {
            exited.iter().for_each(|id| self.alert(id, "has exited"));
            // It may have been an installer.
            self.look_for_agents(true);
        }
        if had == 0 && !is_empty && !is_first {
            self.send_to_all_dialogs(&Event::FirstTab);
        }
    }

    pub(super) fn resize(&mut self) {
        self.model.layout.screen = Viewer::size().into();
        // The terminal may have moved text about as it changed size, even if it is now as it was.
        self.viewer.repaint_all();
        self.viewer.pacer.steered();
        self.arrange();
        self.timers.set(Timer::View, Duration::from_millis(100));
    }

    /// Lays the screen out, and gives each tab on it a pane of the right size.
    pub(super) fn arrange(&mut self) {
        let (size, tabs) = (self.model.layout.screen.as_size(), &self.model.tabs);
        let mut ids = tabs.split().to_vec();
        let mut layout = Layout::new(size, self.wants_side, ids.len());
        if tabs.is_zoomed || layout.panes.len() < ids.len() {
            ids.retain(|id| Some(id.as_str()) == tabs.active_id());
            layout = Layout::new(size, self.wants_side, 1);
        }
        let shown: Vec<_> = ids.into_iter().zip(layout.panes.iter().copied()).collect();
        (self.model.layout, self.is_dirty) = (layout, true);
        // Too small a window keeps its panes as they were, so that keys still reach the agent.
        if self.model.layout.is_too_small() && self.model.tabs.active_id().is_none_or(|id| self.panes.get(id).is_some())
        {
            return self.shown.clear();
        }
        if self.copy_mode.as_ref().is_some_and(|mode| !shown.iter().any(|(id, _)| *id == mode.id)) {
            self.leave_copy_mode();
        }
        let is_reached =
            |(id, _): &&(String, _)| self.model.tabs.get(id).is_some_and(|session| !session.is_unreachable);
        let wanted: Vec<(String, Size)> =
            shown.iter().filter(is_reached).map(|(id, area)| (id.clone(), area.as_size())).collect();
        self.shown = shown;
        let widths: Vec<_> = wanted.iter().map(|(id, _)| (id, self.links[self.link_of(id)].widths)).collect();
        let widths_of = |id: &str| {
            widths.iter().find(|(known, _)| *known == id).map_or(self.links[HERE].widths, |(_, widths)| *widths)
        };
        for (id, size) in self.panes.show(&wanted, widths_of) {
            self.attach(id, size);
        }
        self.timers.set_by(Timer::View, Duration::from_millis(100));
        self.timers.set_by(Timer::Place, Duration::from_millis(20));
    }

    /// A pane whose capture was lost with the last connection would wait for its client for ever.
    fn attach_the_waiting(&mut self, at: usize) {
        let waiting = self.panes.iter_mut().filter(|pane| pane.attachment.is_none());
        for (id, size) in waiting.map(|pane| (pane.id.clone(), pane.emulator.size())).collect::<Vec<_>>() {
            if self.link_of(&id) == at {
                self.attach(id, size);
            }
        }
    }

    /// The capture comes first: it is quick, and starting a client would hold it up in the server.
    fn attach(&mut self, id: String, size: Size) {
        let at = self.link_of(&id);
        self.ask(at, &self.captures(at).capture(&id, Depth::Lines(0)), move |app, reply| {
            if let (Ok(mut reply), Some(pane)) = (reply, app.panes.get_mut(&id)) {
                pane.set_preview(&reply.capture(), app.links[at].widths);
                app.is_dirty = true;
                app.viewer.pacer.steered();
                app.present();
            }
            let (server, session) = (app.links[at].server.clone(), id.clone());
            app.spawn(
                move |_| Attachment::open(&server, &session, size.width, size.height),
                move |app, opened| match (opened, app.panes.get_mut(&id)) {
                    (Ok(attachment), Some(pane)) if pane.attachment.is_none() => pane.attach(attachment),
                    (Ok(_), _) => {}
                    (Err(error), _) => {
                        app.panes.retain(|other| other != id);
                        app.mention(error);
                        app.timers.set(Timer::Reattach, Duration::from_secs(2));
                    }
                },
            );
        });
    }

    pub(super) fn take_pane_event(&mut self, event: PaneEvent) {
        match event {
            PaneEvent::Drew(effects) => {
                self.echo_due = None;
                for effect in effects {
                    match effect {
                        Effect::Copy(text) => self.copy(text),
                        Effect::Bell => self.viewer.send("\x07"),
                        Effect::Ask(_) => {}
                    }
                }
                // What it printed may have been a `cd` or a checkout.
                self.timers.set_by(Timer::Place, Duration::from_secs(1));
            }
            PaneEvent::FalseStart { id, size } => self.attach(id, size),
            PaneEvent::Ended { id, was_live: true } => self.refresh(self.link_of(&id)),
            PaneEvent::Ended { was_live: false, .. } => self.timers.set(Timer::Reattach, Duration::from_millis(500)),
        }
    }

    /// Leaves word for the next UI, and for sessions that start before they are shown.
    pub(super) fn save_view(&mut self) {
        let body = self.model.layout.body;
        for at in 0..self.links.len() {
            let state = &mut self.links[at].listing;
            if state.is_current && !body.is_empty() {
                let script = if at == HERE { Script::new().set_view(&self.model.tabs.view()) } else { Script::new() };
                if state.default_size.replace(body.as_size()) != Some(body.as_size()) {
                    self.tell(at, &script.set_default_size(body.width, body.height));
                } else if at == HERE {
                    self.tell(at, &script);
                }
            }
        }
    }

    /// Has tmux answer agents' questions about colours with this viewer's.
    pub(super) fn share_colors(&mut self) {
        let Some((foreground, background)) = self.palette.foreground.zip(self.palette.background) else { return };
        for at in 0..self.links.len() {
            let link = &mut self.links[at];
            if link.listing.is_current && link.plain.replace((foreground, background)) != Some((foreground, background))
            {
                self.is_dirty = true;
                // Other UIs have to learn which colours now mean plain text.
                self.tell(at, &Script::new().set_colors(foreground, background).nudge());
            }
        }
    }

    pub(super) fn look_up_place(&mut self) {
        let Some((id, launched_in)) = self
            .model
            .tabs
            .active()
            .filter(|session| !session.is_unreachable)
            .map(|session| (session.id().to_owned(), session.record.folder.clone()))
        else {
            return;
        };
        let at = self.link_of(&id);
        let host = self.links[at].server.host().clone();
        self.ask(at, &Script::new().current_folder(&id), |app, reply| {
            let folder = reply.ok().and_then(|mut reply| reply.folder()).unwrap_or(launched_in);
            app.spawn(
                move |_| Place { branch: branch_of(&host, &folder), folder },
                |app, place| app.is_dirty |= app.places.insert(id, place.clone()) != Some(place),
            );
        });
    }

    pub(super) fn rename(&mut self, id: &str, name: String) {
        self.change_tab(id, Script::new().set_name(id, &name));
        self.model.tabs.get_mut(id).into_iter().for_each(|session| session.info.name.clone_from(&name));
    }

    pub(super) fn move_tab(&mut self, step: isize) {
        let tabs = &mut self.model.tabs;
        let Some(from) = tabs.active_index() else { return };
        let Some(to) = from.checked_add_signed(step).filter(|&to| to < tabs.all.len()) else { return };
        let (here, there) = (tabs.all[from].info.order, tabs.all[to].info.order);
        (tabs.all[from].info.order, tabs.all[to].info.order) = (there, here);
        tabs.all.swap(from, to);
        for (id, order) in [(tabs.all[to].id().to_owned(), there), (tabs.all[from].id().to_owned(), here)] {
            self.change_tab(&id, Script::new().set_order(&id, order));
        }
    }

    /// Makes a change that other UIs and the tab's record have to follow.
    fn change_tab(&mut self, id: &str, script: Script) {
        let at = self.link_of(id);
        self.ask(at, &script.announce(id), move |app, reply| match reply {
            Ok(_) => app.save_tabs(at),
            Err(_) => app.notify("That was not changed: the tab is out of reach."),
        });
    }

    pub(super) fn close(&mut self, id: &str) {
        let Some(session) = self.model.tabs.get(id).cloned() else { return };
        self.spawn(
            move |instance| match session.is_unreachable {
                true => instance.mark_closed(session.id(), &session.record.location),
                false => instance.remove(&session),
            },
            |app, removed| match removed {
                Ok(()) => app.refresh(HERE),
                Err(error) => app.report(error),
            },
        );
    }
}
