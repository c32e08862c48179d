//! The Run menu: which agent, on which endpoint, where, and with what first prompt.

mod view;

use crossterm::event::KeyCode;

use super::{Dialog, Event, Outcome};
use crate::agent::endpoint::typed_key;
use crate::case::worktree::{Branch, in_project};
use crate::config::{Agent, Case, Endpoint, Name, shorten_home};
use crate::failure::Failure;
use crate::session::{self, Request};
use crate::ui::action::Action;
use crate::ui::canvas::{Canvas, Hint, Scene};
use crate::ui::catalog::{Catalog, Provider};
use crate::ui::intent::Intent;
use crate::ui::widgets::{Field, Folders, Form, Message, Models, TextInput};

const AGENT: usize = 0;
const ENDPOINT: usize = 1;
const CASE: usize = 2;
const FOLDER: usize = 3;
const NAME: usize = 4;
const MODEL: usize = 5;
const KEY: usize = 6;
const SKILLS: usize = 7;
const WORKTREE: usize = 8;
const BRANCH: usize = 9;
const PROMPT: usize = 10;

pub struct RunMenu {
    form: Form,
    folders: Folders,
    models: Models,
    /// The user has picked the agent, so the choice stays even if it turns out to be missing.
    is_agent_picked: bool,
    /// The user has picked the endpoint, so it stays as they go through the agents.
    is_endpoint_picked: bool,
    /// The row of the endpoint that the menu opened with, for an agent that has never been launched.
    first_endpoint: usize,
    is_touched: bool,
    is_launching: bool,
    /// A launch that goes ahead if the endpoint turns out to have only one model, and whether it is unattended.
    awaits_model: Option<bool>,
    message: Option<Message>,
    /// A conversation or a tab that could not come back as it was.
    reopens: Option<Request>,
}

/// The endpoint list has the CLI's own sign-in first, and a row for adding one last.
fn endpoint_row(scene: &Scene, name: Option<&str>) -> usize {
    scene.instance.config.endpoints.keys().position(|saved| Some(saved.as_str()) == name).map_or(0, |index| index + 1)
}

/// The list of skill sets has a row for none first.
fn skills_row(scene: &Scene, name: Option<&str>) -> usize {
    scene.instance.config.skills.keys().position(|set| Some(&set.get_ref()[..]) == name).map_or(0, |index| index + 1)
}

impl RunMenu {
    /// Starts from `preset`, a mode and an endpoint, or else from the last launch.
    pub fn new(scene: &Scene, preset: Option<(String, Option<String>)>) -> Self {
        let (catalog, last) = (scene.catalog, &scene.catalog.choices);
        let is_agent_picked = preset.is_some();
        let (mode, endpoint) = preset.unwrap_or((last.mode.clone().unwrap_or_default(), last.endpoint.clone()));
        let agent = scene.instance.registry.all().iter().position(|agent| agent.mode == mode);
        let remembered = last.provider(&mode).filter(|provider| provider.endpoint == endpoint);
        let provider = remembered.unwrap_or(Provider { endpoint, model: None });
        let mut folder = Field::text("Folder", TextInput::new(&shorten_home(catalog.folder())));
        folder.suggestions = catalog
            .recent_folders()
            .filter(|recent| *recent != catalog.folder())
            .map(|recent| shorten_home(recent))
            .collect();
        let form = Form::new(vec![
            Field::choice("Agent", agent.unwrap_or(0)),
            Field::choice("Endpoint", 0),
            Field::choice("Case", 0),
            folder,
            Field::text("Name", TextInput::new("")),
            Field::text("Model", TextInput::new("")),
            Field::text("Key", TextInput::new("").masked()),
            Field::choice("Skills", skills_row(scene, last.skills.as_deref())),
            Field::toggle("Worktree", "Its own git branch and folder", catalog.wants_worktree()),
            Field::text("Branch", TextInput::new("")),
            Field::text("Prompt", TextInput::new(&catalog.draft).multiline()),
        ]);
        let mut menu = Self {
            form,
            folders: Folders::default(),
            models: Models::default(),
            is_agent_picked,
            is_endpoint_picked: false,
            first_endpoint: endpoint_row(scene, provider.endpoint.as_deref()),
            is_touched: false,
            is_launching: false,
            awaits_model: None,
            message: None,
            reopens: None,
        };
        menu.choose_provider(scene, provider);
        last.case.iter().for_each(|case| menu.choose_case(scene, Some(case)));
        menu
    }

    fn choose_provider(&mut self, scene: &Scene, Provider { endpoint, model }: Provider) {
        let row = endpoint_row(scene, endpoint.as_deref());
        self.form.fields[ENDPOINT].chosen = row;
        match endpoint {
            Some(name) if row == 0 => {
                let cause = format!("the endpoint {name}, used last time, is no longer saved");
                self.message = Some(Message::Failure(Failure::new(cause, "Check which one is chosen above.")));
            }
            _ => self.form.fields[MODEL].set(&model.unwrap_or_default()),
        }
    }

    /// Starts the endpoint, the model and the key afresh for the agent that is now chosen. A model's name or a key that
    /// was meant for one provider must not go to another.
    fn reset_provider(&mut self, scene: &Scene) {
        self.models = Models::default();
        self.form.fields[MODEL].set("");
        self.form.fields[KEY].set("");
        let remembered = scene.catalog.choices.provider(&self.agent(scene).mode);
        let chosen_row = self.form.fields[ENDPOINT].chosen;
        match remembered {
            Some(last) if !self.is_endpoint_picked || endpoint_row(scene, last.endpoint.as_deref()) == chosen_row => {
                self.choose_provider(scene, last)
            }
            None if !self.is_endpoint_picked => self.form.fields[ENDPOINT].chosen = self.first_endpoint,
            _ => {}
        }
    }

    /// The list of cases has a row for none first. The folder follows the choice.
    fn choose_case(&mut self, scene: &Scene, name: Option<&str>) {
        let found = scene.instance.config.cases.iter().enumerate().find(|(_, (known, _))| Some(known.as_str()) == name);
        self.form.fields[CASE].chosen = found.map_or(0, |(index, _)| index + 1);
        let folder = found.map_or_else(
            || shorten_home(scene.catalog.folder()),
            |(_, (_, case))| case.get_ref().folder.display().to_string(),
        );
        self.form.fields[FOLDER].set(&folder);
        self.form.fields[FOLDER].suggestions.clear();
    }

    fn case<'a>(&self, scene: &Scene<'a>) -> Option<(&'a Name, &'a Case)> {
        let (name, case) = scene.instance.config.cases.iter().nth(self.form.fields[CASE].chosen.checked_sub(1)?)?;
        Some((name, case.get_ref()))
    }

    fn is_here(&self, scene: &Scene) -> bool {
        self.case(scene).is_none_or(|(_, case)| case.ssh.is_none() && case.image.is_none())
    }

    /// What another host has installed shows only at the launch.
    fn is_missing(&self, scene: &Scene, mode: &str) -> bool {
        self.is_here(scene) && scene.catalog.is_missing(mode)
    }

    /// Lets the user choose what takes the place of whatever `failure` says is missing.
    pub fn reopening(scene: &Scene, mut request: Request, error: session::Error) -> Self {
        let is_provider_in_doubt = matches!(error, session::Error::ProviderInDoubt(_));
        let project = in_project(&request.folder).filter(|_| matches!(error, session::Error::Folder { .. }));
        let mut failure = Failure::from(error);
        if let Some((folder, name)) = project {
            request.folder = folder;
            failure.next = "It was in a worktree. Enter goes on in the project's own folder.".into();
            if request.resume.is_some() && scene.instance.stays_in_folder(&request.mode) {
                failure.next = format!("It was in a worktree, and goes on only there. Enter makes {name} again.");
                request.worktree = Some(Branch::Named(name));
            }
        }
        let mut menu = Self::new(scene, Some((request.mode.clone(), request.endpoint.clone())));
        menu.choose_case(scene, request.case.as_deref());
        let fields = &mut menu.form.fields;
        fields[FOLDER].set(&if request.case.is_some() {
            request.folder.display().to_string()
        } else {
            shorten_home(&request.folder)
        });
        fields[MODEL].set(request.model.as_deref().filter(|_| !is_provider_in_doubt).unwrap_or_default());
        fields[SKILLS].chosen = skills_row(scene, request.skills.as_deref());
        // An Enter too many must not send the conversation to the CLI's own provider.
        if is_provider_in_doubt && request.endpoint.is_none() {
            fields[ENDPOINT].chosen = scene.instance.config.endpoints.len() + 1;
        }
        menu.form.focus_on(if is_provider_in_doubt { ENDPOINT } else { FOLDER });
        let name = request.tab.as_ref().map(|tab| format!("{}: ", tab.name)).unwrap_or_default();
        let message = Some(Message::Failure(Failure { message: name + &failure.message, ..failure }));
        Self { message, is_touched: true, reopens: Some(request), ..menu }
    }

    fn agent<'a>(&self, scene: &Scene<'a>) -> &'a Agent {
        let all = scene.instance.registry.all();
        &all[self.form.fields[AGENT].chosen.min(all.len() - 1)]
    }

    fn endpoint<'a>(&self, scene: &Scene<'a>) -> Option<(&'a Name, &'a Endpoint)> {
        let field = &self.form.fields[ENDPOINT];
        let (name, endpoint) =
            scene.instance.config.endpoints.iter().nth(field.chosen.checked_sub(1).filter(|_| field.is_shown)?)?;
        Some((name, endpoint.get_ref()))
    }

    fn is_on_add_row(&self, scene: &Scene) -> bool {
        self.form.fields[ENDPOINT].is_shown && self.form.fields[ENDPOINT].chosen > scene.instance.config.endpoints.len()
    }

    fn request(&self, scene: &Scene, allow_all: bool) -> Result<Request, Failure> {
        let value = |index: usize| self.form.fields[index].value();
        let skills = Some(&self.form.fields[SKILLS])
            .filter(|field| field.is_shown)
            .and_then(|field| field.chosen.checked_sub(1));
        Ok(Request {
            mode: self.agent(scene).mode.clone(),
            case: self.case(scene).map(|(name, _)| name.to_string()),
            folder: value(FOLDER).unwrap_or(".".into()).into(),
            worktree: match &self.reopens {
                Some(reopens) => reopens.worktree.clone(),
                None => self.form.fields[BRANCH].is_shown.then(|| value(BRANCH).map_or(Branch::Fresh, Branch::Named)),
            },
            name: value(NAME),
            endpoint: self.endpoint(scene).map(|(name, _)| name.to_string()),
            key: typed_key(&value(KEY).unwrap_or_default())?,
            model: value(MODEL),
            own_sign_in: self.endpoint(scene).is_none(),
            allow_all: allow_all || self.reopens.as_ref().is_some_and(|request| request.allow_all),
            prompt: value(PROMPT),
            skills: skills
                .and_then(|row| scene.instance.config.skills.keys().nth(row))
                .map(|set| set.get_ref().clone()),
            ..self.reopens.clone().unwrap_or_default()
        })
    }

    fn launch(&mut self, scene: &Scene, allow_all: bool) -> Outcome {
        let agent = self.agent(scene);
        if self.is_on_add_row(scene) {
            return Outcome::Ask(Intent::Act(Action::AddEndpoint));
        }
        if self.is_missing(scene, &agent.mode) && !agent.install.is_empty() {
            return Outcome::Ask(Intent::AskToInstall { mode: agent.mode.clone() });
        }
        let needs_model = self.endpoint(scene).is_some_and(|(_, endpoint)| endpoint.model.is_none())
            && self.form.fields[MODEL].value().is_none();
        // Another host may see other models at that address, so there the launch asks for them.
        if needs_model && self.is_here(scene) && !matches!(self.models.answer(), Some(Ok([_]))) {
            return self.ask_for_model(scene, allow_all);
        }
        match self.request(scene, allow_all) {
            Ok(request) => {
                (self.is_launching, self.message) = (true, Some(Message::Note("Starting…".into())));
                Outcome::Ask(Intent::Launch(request.into()))
            }
            Err(failure) => {
                self.message = Some(Message::Failure(failure));
                Outcome::Stay
            }
        }
    }

    /// Goes to the Model field, and offers the endpoint's models once they are known.
    fn ask_for_model(&mut self, scene: &Scene, allow_all: bool) -> Outcome {
        self.form.focus_on(MODEL);
        self.message = match self.models.answer() {
            None => {
                self.awaits_model = Some(allow_all);
                return self.list_models(scene);
            }
            Some(Err(failure)) => Some(Message::Failure(failure.clone())),
            Some(Ok([])) => Some(Message::Note("The endpoint lists no models. Type the name of one.".into())),
            Some(Ok(models)) => Some(Message::Note(format!("Which model? The endpoint has {}.", models.len()))),
        };
        self.models.suggest(&mut self.form.fields[MODEL]);
        self.form.highlight_first();
        Outcome::Stay
    }

    /// The keys of the two lists, where letters are free.
    fn list_key(&mut self, code: KeyCode, scene: &Scene) -> Option<Outcome> {
        let endpoint = self.endpoint(scene).map(|(name, _)| name.clone());
        let intent = match code {
            KeyCode::Char('a') => Intent::Act(Action::AddEndpoint),
            KeyCode::Char('e') => Intent::EditEndpoint(endpoint?),
            KeyCode::Delete => Intent::AskToRemoveEndpoint(endpoint?),
            KeyCode::Char('i') => Intent::AskToInstall { mode: self.installable(scene)?.mode.clone() },
            _ => return None,
        };
        Some(Outcome::Ask(intent))
    }

    /// The chosen CLI if it is missing, or else the default one if that is.
    fn installable<'a>(&self, scene: &Scene<'a>) -> Option<&'a Agent> {
        let candidates = [self.agent(scene), &scene.instance.registry.all()[0]];
        candidates.into_iter().find(|agent| self.is_missing(scene, &agent.mode) && !agent.install.is_empty())
    }

    fn edit(&mut self, event: &Event, scene: &Scene) -> Outcome {
        // From the list of agents, left and right pick the endpoint without a trip to its field.
        let is_sideways = self.form.focus == AGENT && (event.is_key(KeyCode::Left) || event.is_key(KeyCode::Right));
        if is_sideways && self.form.fields[ENDPOINT].is_shown {
            self.form.focus_on(ENDPOINT);
        }
        let changed = self.form.handle(event);
        if is_sideways {
            self.form.focus_on(AGENT);
        }
        self.message.take_if(|_| changed.is_some());
        match changed {
            Some(field @ (AGENT | ENDPOINT)) => {
                self.is_agent_picked |= field == AGENT;
                self.is_endpoint_picked |= field == ENDPOINT;
                self.reset_provider(scene);
            }
            Some(KEY) => self.models = Models::default(),
            Some(CASE) => self.choose_case(scene, self.case(scene).map(|(name, _)| name.as_str())),
            Some(FOLDER) if self.is_here(scene) => {
                let field = &mut self.form.fields[FOLDER];
                let typed = field.value().unwrap_or_default();
                field.suggestions = if typed.is_empty() { Vec::new() } else { self.folders.complete(&typed) };
                field.completes = !field.suggestions.is_empty();
                if !field.completes {
                    let recent = scene.catalog.recent_folders().map(|recent| shorten_home(recent));
                    field.suggestions = recent.filter(|recent| recent.contains(&typed) && *recent != typed).collect();
                }
            }
            _ => {}
        }
        if matches!(event, Event::Click(ENDPOINT, _)) && self.is_on_add_row(scene) {
            return Outcome::Ask(Intent::Act(Action::AddEndpoint));
        }
        self.list_models(scene)
    }

    /// Only from the field, because fetching the key may run the user's password manager.
    fn list_models(&mut self, scene: &Scene) -> Outcome {
        match self.endpoint(scene) {
            Some((_, endpoint)) if self.form.focus == MODEL && self.models.need(&endpoint.base_url) => {
                Outcome::Ask(Intent::ListModels {
                    endpoint: endpoint.clone().into(),
                    key: self.request(scene, false).ok().and_then(|request| request.key),
                })
            }
            _ => Outcome::Stay,
        }
    }
}

impl Dialog for RunMenu {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        self.refresh(scene);
        self.draw_all(canvas, scene);
    }

    fn handle(&mut self, event: &Event, scene: &Scene) -> Outcome {
        self.refresh(scene);
        self.is_touched |= event.is_input();
        self.awaits_model.take_if(|_| event.is_input());
        match event {
            // It opened because there were no tabs, and should not hide one that a command has started.
            Event::FirstTab if !self.is_touched => return Outcome::Close,
            Event::Launched(Ok(())) => return Outcome::Close,
            Event::Launched(Err(failure)) => {
                (self.is_launching, self.message) = (false, Some(Message::Failure(failure.clone())))
            }
            Event::Models(url, answer) => {
                self.models.receive(url, answer);
                if let Some(allow_all) = self.awaits_model.take_if(|_| self.models.answer().is_some()) {
                    return self.launch(scene, allow_all);
                }
            }
            Event::EndpointSaved(Ok(name)) => {
                self.form.fields[ENDPOINT].chosen = endpoint_row(scene, Some(name.as_str()));
                self.is_endpoint_picked = true;
                [MODEL, KEY].into_iter().for_each(|index| self.form.fields[index].set(""));
                (self.models, self.message) = (Models::default(), None);
            }
            _ if !event.is_input() => {}
            _ if event.is_cancel() && !self.form.is_suggesting() => return Outcome::Close,
            _ if self.is_launching => {}
            _ if event.is_key(KeyCode::Enter) && !self.form.is_suggesting() => return self.launch(scene, false),
            Event::Unattended => return self.launch(scene, true),
            Event::Key(key) if self.form.focus <= ENDPOINT && key.modifiers.is_empty() => {
                return self.list_key(key.code, scene).unwrap_or_else(|| self.edit(event, scene));
            }
            _ => return self.edit(event, scene),
        }
        Outcome::Stay
    }

    fn hints(&self, scene: &Scene) -> Vec<Hint> {
        let mut hints = vec![Hint::new(KeyCode::Tab, "Next field")];
        if self.form.focus == AGENT && self.form.fields[ENDPOINT].is_shown {
            hints.push(Hint { key: "←→".into(), ..Hint::new(KeyCode::Right, "Endpoint") });
        }
        if self.form.focus <= ENDPOINT && self.endpoint(scene).is_some() {
            hints.extend([Hint::new(KeyCode::Char('e'), "Edit it"), Hint::new(KeyCode::Delete, "Remove it")]);
        }
        if self.form.focus == WORKTREE {
            hints.push(Hint::new(KeyCode::Char(' '), "On or off"));
        }
        if self.form.focus == PROMPT {
            hints.push(Hint::new(super::ctrl('j'), "New line"));
        }
        hints
            .extend([Some(Hint::new(KeyCode::Esc, "Close")), scene.hint(Action::Detach, "Quit")].into_iter().flatten());
        hints
    }

    fn leave(&self, catalog: &mut Catalog) {
        if !self.is_launching && self.reopens.is_none() {
            catalog.draft = self.form.fields[PROMPT].input.as_ref().map(TextInput::text).unwrap_or_default();
        }
    }
}
