//! The work behind the Run menu: finding CLIs, launching and installing them, and keeping endpoints.

use std::sync::Arc;

use secrecy::SecretString;

use super::App;
use super::timers::Timer;
use crate::agent::endpoint::{self, Connection, Credentials};
use crate::agent::{forget_version, locate_again};
use crate::config::{self, Endpoint, Name};
use crate::failure::Failure;
use crate::host::Host;
use crate::session::{self, Launched, Request};
use crate::ui::catalog::Catalog;
use crate::ui::dialogs::{Agents, Choice, Event, RunMenu};
use crate::ui::intent::Intent;
use crate::ui::keymap::Keymap;

fn connect(saved: &Endpoint, typed_key: Option<SecretString>) -> Result<Connection, endpoint::Error> {
    Connection::open(saved, Credentials::fetch(saved, typed_key)?)
}

impl App {
    pub(super) fn open_run_menu(&mut self, preset: Option<(String, Option<String>)>) {
        let reloaded = self.reload();
        self.open(RunMenu::new(&self.model.scene(), preset));
        self.spawn(session::Instance::limit, |app, limit| (app.model.catalog.limit, app.is_dirty) = (limit, true));
        self.look_for_agents(false);
        reloaded.err().into_iter().for_each(|error| self.report(error));
    }

    /// The one place that asks every CLI for its version again.
    pub(super) fn open_agents(&mut self) {
        let _ = self.reload();
        self.open(Agents::default());
        self.spawn(
            |instance| instance.registry.all().iter().for_each(|agent| forget_version(agent, &instance.paths)),
            |app, ()| app.look_for(|_, _| true),
        );
    }

    /// Takes in changes to the config. A file with a mistake in it changes nothing.
    pub(super) fn reload(&mut self) -> Result<(), config::Error> {
        let instance = self.model.instance.reloaded()?;
        self.model.keymap = Keymap::load(&instance.config)?;
        if instance.config.text() != self.model.instance.config.text() {
            let changed = |mode: &String| {
                instance.registry.get(mode).ok().map(|agent| &agent.command)
                    != self.model.instance.registry.get(mode).ok().map(|agent| &agent.command)
            };
            self.model.catalog.installed.retain(|mode, _| !changed(mode));
            self.model.instance = Arc::new(instance);
        }
        Ok(())
    }

    /// Looks for the CLIs that were missing last time and, unless `only_missing`, for those not yet looked for.
    pub(super) fn look_for_agents(&mut self, only_missing: bool) {
        self.look_for(|catalog, mode| {
            catalog.is_missing(mode) || !(only_missing || catalog.installed.contains_key(mode))
        });
    }

    fn look_for(&mut self, is_wanted: impl Fn(&Catalog, &str) -> bool) {
        let catalog = &self.model.catalog;
        for agent in self.model.instance.registry.all().iter().filter(|agent| is_wanted(catalog, &agent.mode)).cloned()
        {
            self.spawn(
                move |instance| {
                    (locate_again(&agent, &Host::HERE, &instance.inheritable(), &instance.paths), agent.mode)
                },
                |app, (found, mode)| {
                    app.model.catalog.installed.insert(mode, found);
                    app.is_dirty = true;
                },
            );
        }
    }

    pub(super) fn launch(&mut self, request: Request, is_remembered: bool) {
        let installed = self.model.catalog.installed.get(&request.mode).cloned().and_then(Result::ok);
        let (model, is_new) = (request.model.clone(), request.resume.is_none() && request.tab.is_none());
        // Keys typed from here on are meant for the new agent.
        if request.case.is_none() {
            self.hold_input();
        }
        self.save_view();
        let asker = self.asker();
        self.spawn(
            move |instance| {
                request.case.iter().try_for_each(|case| instance.reach(case, Some(&asker)).map(drop))?;
                instance.launch(request, installed)
            },
            move |app, launched| {
                if let Some(launched) = launched.as_ref().ok().filter(|_| is_remembered && is_new) {
                    app.model.catalog.remember(launched, model);
                    let choices = app.model.catalog.choices.clone();
                    app.spawn(
                        move |instance| choices.save(&instance.paths),
                        |app, saved| saved.err().into_iter().for_each(|error| app.mention(error)),
                    );
                }
                app.take_launch(launched);
            },
        );
    }

    pub(super) fn take_launch(&mut self, launched: Result<Launched, session::Error>) {
        match launched {
            Ok(launched) => {
                launched.record.notice.into_iter().for_each(|notice| self.notify(notice));
                self.awaited = Some(launched.id);
                self.refresh(super::link::HERE);
                self.send_to_dialog(&Event::Launched(Ok(())));
            }
            Err(error) => {
                // What was typed ahead for the agent must not work the menu.
                self.held.clear();
                self.timers.clear(Timer::Hold);
                if self.dialogs.is_empty() {
                    self.report(error)
                } else {
                    self.send_to_dialog(&Event::Launched(Err(error.into())))
                }
            }
        }
    }

    pub(super) fn ask_to_install(&mut self, mode: String) {
        let Ok(agent) = self.model.instance.registry.get(&mode) else { return };
        let text = format!("This runs, in a new tab:\n\n{}", agent.install.join(" "));
        self.open(Choice::new(
            &format!("Install {}?", agent.label),
            text,
            vec![('y', "Install", Intent::Install { mode })],
        ));
    }

    pub(super) fn install(&mut self, mode: String) {
        self.spawn(move |instance| instance.launch_installer(instance.registry.get(&mode)?), Self::take_launch);
    }

    pub(super) fn list_models(&mut self, saved: Endpoint, typed: Option<SecretString>) {
        self.spawn(
            |_| {
                let models = connect(&saved, typed).and_then(|connection| endpoint::list_models(&connection));
                Event::Models(saved.base_url, models.map_err(Failure::from))
            },
            |app, event| app.send_to_all_dialogs(&event),
        );
    }

    pub(super) fn test_endpoint(&mut self, saved: Endpoint) {
        self.spawn(
            move |instance| endpoint::check(&connect(&saved, None)?, &saved, instance.registry.all()),
            |app, checked| app.send_to_all_dialogs(&Event::Tested(checked.map_err(Failure::from))),
        );
    }

    pub(super) fn find_servers(&mut self) {
        self.spawn(|_| endpoint::discover(), |app, found| app.send_to_all_dialogs(&Event::ServersFound(found)));
    }

    pub(super) fn save_endpoint(&mut self, name: Name, endpoint: Endpoint, replacing: Option<Name>) {
        self.hold_input();
        self.spawn(
            move |instance| config::save_endpoint(&instance.paths, &name, &endpoint, replacing.as_ref()).map(|()| name),
            |app, saved| {
                app.timers.clear(Timer::Hold);
                let saved = saved.and_then(|name| app.reload().map(|()| name));
                app.send_to_all_dialogs(&Event::EndpointSaved(saved.map_err(Failure::from)));
            },
        );
    }

    pub(super) fn remove_endpoint(&mut self, name: Name) {
        self.spawn(
            move |instance| config::remove_endpoint(&instance.paths, name.as_str()).map(|()| name),
            |app, removed| match removed.and_then(|name| app.reload().map(|()| name)) {
                // The menu finds no such endpoint, and so does not slip onto the next one.
                Ok(name) => app.send_to_all_dialogs(&Event::EndpointSaved(Ok(name))),
                Err(error) => app.report(error),
            },
        );
    }
}
