//! Follows the status of every tab. tmux tells us that a pane printed; a moment later we look at its screen and log.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::App;
use super::timers::Timer;
use crate::agent::conversations::Progress;
use crate::session::Transcripts;
use crate::tmux::Script;

/// A pane that never stops printing is looked at this often.
const LOOK_DELAY: Duration = Duration::from_millis(80);

#[derive(Default)]
pub struct Watch {
    /// The sessions whose output we hear of.
    linked: HashSet<String>,
    /// Panes that printed. They are silenced until we have looked, so that a flood costs nothing more.
    unread: HashSet<String>,
    /// Panes with a look under way. A second one could overtake it, and be undone by it.
    looking: HashSet<String>,
    transcripts: Arc<Mutex<Transcripts>>,
}

impl App {
    pub(super) fn watch_sessions(&mut self) {
        let registry = &self.model.instance.registry;
        self.watch.linked.retain(|id| self.model.tabs.get(id).is_some());
        let mut new = Vec::new();
        for session in &mut self.model.tabs.all {
            if !session.has_rules(registry) {
                session.observe(registry, "", None);
            } else if self.watch.linked.insert(session.id().into()) {
                self.watch.unread.insert(session.info.pane.clone());
                new.push(session.id().to_owned());
            }
        }
        for id in new {
            self.tell(&Script::new().watch(&id));
            self.timers.set_by(Timer::Screens, Duration::ZERO);
        }
    }

    pub(super) fn heard(&mut self, pane: String) {
        if !self.watch.unread.contains(&pane) {
            self.tell(&Script::new().hear(&pane, false));
            self.watch.unread.insert(pane);
            self.timers.set_by(Timer::Screens, LOOK_DELAY);
        }
    }

    pub(super) fn read_screens(&mut self) {
        let Watch { unread, looking, .. } = &mut self.watch;
        for pane in unread.extract_if(|pane| !looking.contains(pane)).collect::<Vec<_>>() {
            let Some(session) = self.model.tabs.all.iter().find(|session| session.info.pane == pane).cloned() else {
                continue;
            };
            self.watch.looking.insert(pane.clone());
            self.ask(&Script::new().hear(&pane, true).screen(session.id()), move |app, reply| {
                let (screen, transcripts) =
                    (reply.ok().map(|mut reply| reply.screen().to_owned()), app.watch.transcripts.clone());
                app.spawn(
                    move |instance| {
                        let transcript =
                            transcripts.lock().ok().and_then(|mut all| all.of(&instance.registry, &session));
                        (transcript.and_then(|transcript| transcript.progress()), session.info.id)
                    },
                    move |app, (log, id)| {
                        app.watch.looking.remove(&pane);
                        screen.into_iter().for_each(|screen| app.take_look(&id, &screen, log.as_ref()));
                        if app.watch.unread.contains(&pane) {
                            app.timers.set_by(Timer::Screens, LOOK_DELAY);
                        }
                    },
                );
            });
        }
    }

    fn take_look(&mut self, id: &str, screen: &str, log: Option<&Progress>) {
        let Some(session) = self.model.tabs.get_mut(id) else { return };
        let before = session.reading.clone();
        session.observe(&self.model.instance.registry, screen, log);
        if session.reading.is_unsettled {
            self.watch.unread.insert(session.info.pane.clone());
        }
        if session.reading != before {
            self.is_dirty = true;
            self.notice_change(id, &before);
        }
    }
}
