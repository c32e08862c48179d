//! Carries out actions and intents.

use super::App;
use super::history::Purpose;
use crate::session::{Request, Subject};
use crate::ui::action::Action;
use crate::ui::dialogs::{Choice, EndpointForm, Event, Help, Picker, Rename, SidePane};
use crate::ui::intent::Intent;
use crate::ui::layout::DOCK_WIDTH;
use crate::ui::tabs::{MAX_SPLIT, Tabs};

impl App {
    /// Changes which tabs are on the screen.
    pub(super) fn change_view(&mut self, change: impl FnOnce(&mut Tabs)) {
        change(&mut self.model.tabs);
        self.side_anchor = None;
        self.arrange();
    }

    pub(super) fn act(&mut self, action: Action) {
        use Action::*;
        let had_dialog = !self.dialogs.is_empty();
        if !matches!(action, RunUnattended | AddEndpoint | Help | Redraw | Paste) {
            self.close_dialogs();
        }
        self.is_dirty = true;
        let tabs = &self.model.tabs;
        let active = tabs.active_id().map(String::from);
        match action {
            RunMenu => self.open_run_menu(None),
            RunAgain => match self.model.catalog.last_request() {
                Some(request) => self.launch(request, true),
                None => self.open_run_menu(None),
            },
            NewShell => self.launch(
                Request {
                    mode: "shell".into(),
                    case: tabs
                        .active()
                        .filter(|session| !session.record.location.is_here())
                        .and_then(|session| session.record.case.clone()),
                    folder: self.current_folder(),
                    ..Request::default()
                },
                false,
            ),
            RunUnattended => self.send_to_dialog(&Event::Unattended),
            AddEndpoint => self.open(EndpointForm::new(None)),
            McpServers => self.open_mcp_servers(),
            Skills => self.open_skills(),
            Runs => self.open_runs(),
            Tab(index) => self.show(
                tabs.all.get(index).map(|session| session.id().into()),
                &format!("There is no tab {}.", index + 1),
            ),
            NextTab => self.change_view(|tabs| tabs.step(1)),
            PreviousTab => self.change_view(|tabs| tabs.step(-1)),
            LastTab => self.show(tabs.previous.clone(), "No other tab has been shown."),
            NextWaiting => self
                .show(self.longest_waiting().map(|session| session.id().into()), "No other agent is waiting for you."),
            Rename => active.into_iter().for_each(|id| self.perform(Intent::AskForName(id))),
            MoveLeft => self.move_tab(-1),
            MoveRight => self.move_tab(1),
            Restart => self.restart(),
            Close => active.into_iter().for_each(|id| self.perform(Intent::AskToClose(id))),
            ToggleSide if self.model.layout.screen.width >= DOCK_WIDTH => {
                self.wants_side ^= true;
                self.arrange();
            }
            ToggleSide if had_dialog => {}
            Sessions | ToggleSide => self.open(SidePane::new(&self.model.scene())),
            PastSessions => self.open_past_sessions(),
            Timeline => match tabs.active() {
                Some(session) => self.show_timeline(Subject::Live(session.clone().into())),
                None => self.notify("There is no tab. Past Sessions has the timeline of each conversation."),
            },
            Changes => self.open_changes(self.current_folder()),
            Trash => self.open_trash(),
            Restore => self.offer_restore(true),
            ReopenClosed => self.reopen_closed(),
            Agents => self.open_agents(),
            Split => {
                let hidden: Vec<_> =
                    tabs.all.iter().filter(|session| !tabs.split().iter().any(|id| id == session.id())).collect();
                match hidden[..] {
                    [] => self.notify("There is no other tab to show. Start one first."),
                    [only] => self.perform(Intent::ShowBeside(only.id().into())),
                    _ => self.open(Picker::split(&self.model.scene())),
                }
            }
            Unsplit | FocusNext | FocusPrevious | Zoom if tabs.split().len() < 2 => {
                self.notify("The view is not split.")
            }
            Unsplit => self.change_view(Tabs::leave_split),
            FocusNext => self.change_view(|tabs| tabs.move_focus(1)),
            FocusPrevious => self.change_view(|tabs| tabs.move_focus(-1)),
            Zoom => self.change_view(|tabs| tabs.is_zoomed ^= true),
            CopyMode => active.into_iter().for_each(|id| self.freeze(id, Purpose::Keyboard)),
            Search => active.into_iter().for_each(|id| self.freeze(id, Purpose::Search)),
            Links => active.into_iter().for_each(|id| self.freeze(id, Purpose::Links)),
            Paste => self.paste_last_copy(),
            Palette => self.open(Picker::palette(&self.model.scene())),
            Help => self.open(self::Help::default()),
            Redraw => self.resize(),
            Detach => self.ending = Some(Ok(())),
        }
    }

    /// Where the active tab is working, or else where the next one would start.
    pub(super) fn current_folder(&self) -> std::path::PathBuf {
        let place = self
            .model
            .tabs
            .active()
            .map(|session| self.places.get(session.id()).map_or(&session.record.folder, |place| &place.folder));
        place.map_or(self.model.catalog.folder(), |folder| folder).into()
    }

    fn show(&mut self, id: Option<String>, otherwise: &str) {
        match id {
            Some(id) => self.change_view(|tabs| tabs.show(&id)),
            None => self.notify(otherwise),
        }
    }

    pub(super) fn perform(&mut self, intent: Intent) {
        self.is_dirty = true;
        let tabs = &self.model.tabs;
        match intent {
            Intent::Act(action) => self.act(action),
            Intent::Show(id) => {
                self.close_dialogs();
                self.change_view(|tabs| tabs.show(&id));
            }
            Intent::ShowBeside(_) if tabs.split().len() == MAX_SPLIT => self.notify("A split holds four tabs at most."),
            Intent::ShowBeside(id) => {
                self.change_view(|tabs| tabs.add_to_split(&id));
                if self.shown.len() < self.model.tabs.split().len() {
                    self.notify("The window is too small to show the split.");
                }
            }
            Intent::AskToClose(id) => match tabs.get(&id).filter(|session| session.info.exit.is_none()) {
                Some(session) if session.is_unreachable => {
                    let text = format!(
                        "{} is out of reach, so only its tab can be closed. `codeman case connect` finds the agent again.",
                        session.info.name
                    );
                    self.open(Choice::new("Close the tab?", text, vec![('y', "Close", Intent::Close(id))]));
                }
                Some(session) => {
                    let text = format!(
                        "{} is still running. Closing the tab ends it, and everything that it started.",
                        session.info.name
                    );
                    self.open(Choice::new("Close the tab?", text, vec![('y', "End it and close", Intent::Close(id))]));
                }
                None => self.close(&id),
            },
            Intent::Close(id) => self.close(&id),
            Intent::AskToAnswer(id) => self.offer_answer(id),
            Intent::Answer { id, dialog, approve } => self.answer(id, dialog, approve),
            Intent::AskForName(id) => tabs.get(&id).map(Rename::new).into_iter().for_each(|dialog| self.open(dialog)),
            Intent::Rename { id, name } => self.rename(&id, name),
            Intent::Prepare { mode, endpoint } => {
                self.close_dialogs();
                let endpoint = endpoint.or_else(|| self.model.catalog.choices.provider(&mode)?.endpoint);
                self.open_run_menu(Some((mode, endpoint)));
            }
            Intent::Launch(request) => self.launch(*request, true),
            Intent::AskToInstall { mode } => self.ask_to_install(mode),
            Intent::Install { mode } => self.install(mode),
            Intent::ListModels { endpoint, key } => self.list_models(*endpoint, key),
            Intent::EditEndpoint(name) => {
                self.open(EndpointForm::new(self.model.instance.config.endpoint(name.as_str()).ok()))
            }
            Intent::TestEndpoint(endpoint) => self.test_endpoint(*endpoint),
            Intent::FindServers => self.find_servers(),
            Intent::SaveEndpoint { name, endpoint, replacing } => self.save_endpoint(name, *endpoint, replacing),
            Intent::AskToRemoveEndpoint(name) => {
                let text = format!("{name} will be taken out of the config. Agents that run on it are not affected.");
                self.open(Choice::new(
                    "Remove the endpoint?",
                    text,
                    vec![('y', "Remove", Intent::RemoveEndpoint(name))],
                ));
            }
            Intent::RemoveEndpoint(name) => self.remove_endpoint(name),
            Intent::Changes(task) => self.work_on_changes(task),
            Intent::Trash(task) => self.work_on_trash(task),
            Intent::SyncMcp(plan) => self.sync_mcp(plan),
            Intent::Skills { set, step } => self.survey_skills(Some((set, step))),
            Intent::SearchPast(query) => self.search_past(query),
            Intent::PreviewPast { past, search } => self.preview_past(*past, search),
            Intent::ReopenPast { past, fork } => self.reopen_past(*past, fork),
            Intent::ContinueIn(folder) => self.continue_in(folder),
            Intent::ShowTimeline(subject) => self.show_timeline(subject),
            Intent::LoadTimeline { subject, known_size } => self.load_timeline(subject, known_size),
            Intent::Export { report, as_json } => self.export(report, as_json),
            Intent::Restore(tabs) => self.restore(tabs),
            Intent::Forget(tabs) => self.forget(tabs),
            Intent::Report(failure) => self.report(failure),
            Intent::AskForTask(path) => self.ask_for_task(path),
            Intent::ShowRun { conversation } => self.show_run(conversation),
            Intent::AskToRun(path) => self.ask_to_run(path),
            Intent::Run(task) => self.start_run(task),
            Intent::Copy { text } => self.copy(text),
            Intent::Open { url } => self.open_link(url),
        }
    }
}
