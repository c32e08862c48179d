//! Follows the status of every tab. tmux tells us that a pane printed; a moment later we look at its screen.

use std::collections::HashSet;
use std::time::Duration;

use super::App;
use super::timers::Timer;
use crate::tmux::Script;

/// A pane that never stops printing is looked at this often.
const LOOK_DELAY: Duration = Duration::from_millis(80);

#[derive(Default)]
pub struct Watch {
    /// The sessions whose output we hear of.
    linked: HashSet<String>,
    /// Panes that printed. They are silenced until we have looked, so that a flood costs nothing more.
    unread: HashSet<String>,
}

impl App {
    pub(super) fn watch_sessions(&mut self) {
        let registry = &self.model.instance.registry;
        self.watch.linked.retain(|id| self.model.tabs.get(id).is_some());
        let mut new = Vec::new();
        for session in &mut self.model.tabs.all {
            if !session.has_rules(registry) {
                session.observe(registry, "");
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
        for pane in std::mem::take(&mut self.watch.unread) {
            let Some(id) = self
                .model
                .tabs
                .all
                .iter()
                .find(|session| session.info.pane == pane)
                .map(|session| session.id().to_owned())
            else {
                continue;
            };
            self.ask(&Script::new().hear(&pane, true).screen(&id), move |app, reply| {
                if let (Ok(mut reply), Some(session)) = (reply, app.model.tabs.get_mut(&id)) {
                    let before = session.reading.clone();
                    session.observe(&app.model.instance.registry, reply.screen());
                    app.is_dirty |= session.reading != before;
                }
            });
        }
    }
}
