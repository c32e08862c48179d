//! Keeps the tabs' records up to date, and brings back tabs and conversations that are gone.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::App;
use super::latest::Lane;
use super::link::HERE;
use super::timers::Timer;
use crate::host::Location;
use crate::session::{self, Absent, HostTabs, Instance, Launched, Past, Reopening, Request, Saved};
use crate::ui::action::Action;
use crate::ui::dialogs::{Choice, RunMenu};
use crate::ui::intent::Intent;

const NAMES_SHOWN: usize = 8;

/// How an attempt to bring something back ended. A request that comes back is the user's to correct.
type Attempt = Result<(Launched, Vec<String>), Box<(Request, session::Error)>>;

fn attempt(instance: &Instance, Reopening { request, obstacle, losses }: Reopening) -> Attempt {
    match obstacle.map_or_else(|| instance.launch(request.clone(), None), Err) {
        Ok(launched) => Ok((launched, losses)),
        Err(error) => Err((request, error).into()),
    }
}

impl App {
    /// After a change that tmux has taken.
    pub(super) fn save_tabs(&mut self, at: usize) {
        let location = self.links[at].location().clone();
        self.spawn_latest(
            Lane::Records(at),
            move |instance| instance.save_tabs(&location),
            |app, saved| saved.err().into_iter().for_each(|error| app.report(error)),
        );
    }

    /// Does what cannot be left undone as the UI ends.
    pub(super) fn hand_over(&self) {
        let instance = &self.model.instance;
        if self.lanes.is_busy(Lane::Records(HERE)) {
            let _ = instance.save_tabs(&Location::Here);
        }
        // One that is still starting has yet to show which conversation is its own. Any command that looks notes that.
        for session in &self.model.tabs.all {
            let is_young = session.record.age() < Duration::from_secs(30) && session.info.exit.is_none();
            if is_young && session.record.store.is_some() && session.conversation_id().is_none() {
                let mut command = Command::new(instance.paths.commands().join("codeman"));
                command.args(["agent", "wait", session.id(), "--until", "exit", "--timeout", "30s"]).process_group(0);
                let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            }
        }
    }

    /// With nothing lost, it says so if `is_asked`, and otherwise opens the Run menu where there are no tabs.
    pub(super) fn offer_restore(&mut self, is_asked: bool) {
        // Keys that are typed ahead are for whichever of those opens.
        let is_holding = self.model.tabs.all.is_empty() || is_asked;
        if is_holding && self.links.len() == 1 {
            self.hold_input();
        }
        let look = |instance: &Instance| (instance.lost_tabs(), instance.other_hosts());
        self.spawn(look, move |app, (lost, other_hosts)| {
            if is_holding {
                app.timers.clear(Timer::Hold);
            }
            let Absent { tabs, faults, unchecked } =
                lost.unwrap_or_else(|error| Absent { faults: vec![error], ..Absent::default() });
            app.lost = tabs.iter().map(|saved| saved.id.clone()).collect();
            match tabs.len() {
                0 if is_asked && let Some(host) = unchecked.first() => {
                    app.notify(format!("{} did not answer, so its tabs were not checked.", host.name()))
                }
                0 if is_asked => app.notify(other_hosts.first().map_or("No tab is lost.".into(), HostTabs::hint)),
                0 if app.model.tabs.all.is_empty() && app.dialogs.is_empty() => {
                    app.act(Action::RunMenu);
                    if let Some(host) = other_hosts.first() {
                        app.notify(host.hint());
                    }
                }
                0 => {}
                // A dialog would take keys that are meant for an agent.
                count if !is_holding => {
                    let key = app.model.keymap.label(Action::Restore).unwrap_or("`codeman restore`".into());
                    let (tabs, them) = if count == 1 { ("tab was", "it") } else { ("tabs were", "them") };
                    app.notify(format!("{count} {tabs} lost. {key} brings {them} back."));
                }
                _ => app.open(offer(tabs)),
            }
            faults.into_iter().for_each(|fault| app.report(fault));
        });
    }

    pub(super) fn restore(&mut self, tabs: Vec<Saved>) {
        self.notify("Restoring…");
        self.reopen(move |instance| {
            tabs.iter().map(|saved| attempt(instance, instance.reopening_of_tab(saved))).collect()
        });
    }

    pub(super) fn forget(&mut self, tabs: Vec<Saved>) {
        self.lost.clear();
        self.spawn(
            move |instance| tabs.iter().try_for_each(|saved| instance.mark_closed(&saved.id, &saved.launch.location)),
            |app, closed| closed.err().into_iter().for_each(|error| app.report(error)),
        );
    }

    pub(super) fn reopen_closed(&mut self) {
        self.spawn(Instance::closed_tabs, |app, closed| match closed.map(|closed| closed.tabs.into_iter().next()) {
            Ok(Some(last)) => app.restore(vec![last]),
            Ok(None) => app.notify("No tab has been closed."),
            Err(error) => app.report(error),
        });
    }

    pub(super) fn reopen_past(&mut self, past: Past, fork: bool) {
        self.close_dialogs();
        match self.model.tabs.all.iter().find(|session| session.holds(&past) && !fork) {
            Some(open) => self.perform(Intent::Show(open.id().into())),
            None => self.reopen(move |instance| vec![attempt(instance, instance.reopening_of_past(&past, fork))]),
        }
    }

    /// Shows the first that starts, and opens the Run menu for each that needs a choice.
    fn reopen(&mut self, work: impl FnOnce(&Instance) -> Vec<Attempt> + Send + 'static) {
        let _ = self.reload();
        if self.model.instance.config.cases.is_empty() {
            self.hold_input();
        }
        self.save_view();
        self.spawn(work, |app, attempts| {
            (app.notice, app.is_dirty) = (None, true);
            let mut losses = Vec::new();
            for attempt in attempts.into_iter().rev() {
                match attempt.map_err(|boxed| *boxed) {
                    Ok((launched, lost)) => {
                        losses.extend(lost.iter().map(|loss| format!("{}: {loss}.", launched.name)));
                        losses.extend(launched.record.notice.map(|notice| format!("{}: {notice}", launched.name)));
                        app.awaited = Some(launched.id);
                    }
                    Err((_, session::Error::AlreadyOpen(_))) => {}
                    Err((request, error)) => {
                        app.held.clear();
                        app.open(RunMenu::reopening(&app.model.scene(), request, error));
                        app.look_for_agents(false);
                    }
                }
            }
            if !losses.is_empty() {
                app.inform("Restored, but for this", losses.join("\n"));
            }
            if app.awaited.is_none() {
                app.timers.clear(Timer::Hold);
            }
            app.refresh(HERE);
        });
    }

    pub(super) fn restart(&mut self) {
        match self.model.tabs.active().cloned() {
            Some(session) if session.info.exit.is_some() => {
                self.spawn(
                    move |instance| instance.restart(&session),
                    |app, done| done.err().into_iter().for_each(|error| app.report(error)),
                );
            }
            Some(_) => self.notify("This agent is still running."),
            None => {}
        }
    }
}

fn offer(tabs: Vec<Saved>) -> Choice {
    let line = |saved: &Saved| {
        let unattended = if saved.launch.allow_all { ", unattended" } else { "" };
        format!("{} ({}{unattended}) in {}\n", saved.name, saved.launch.mode, saved.launch.place())
    };
    let names: String = tabs.iter().take(NAMES_SHOWN).map(line).collect();
    let more =
        tabs.len().checked_sub(NAMES_SHOWN + 1).map(|more| format!("and {} more\n", more + 1)).unwrap_or_default();
    let text = format!(
        "These ended with a reboot, or with the tmux server:\n\n{names}{more}\nEach comes back in its own conversation. No prompt is sent again."
    );
    let title = format!("Restore {} tab{}?", tabs.len(), if tabs.len() == 1 { "" } else { "s" });
    Choice::new(
        &title,
        text,
        vec![('y', "Restore", Intent::Restore(tabs.clone())), ('f', "Forget them", Intent::Forget(tabs))],
    )
}
