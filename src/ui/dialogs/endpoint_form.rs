//! Adds or edits a saved endpoint.

use crossterm::event::KeyCode;

use super::{Dialog, Event, Outcome, ctrl};
use crate::agent::endpoint::{Checked, Discovered};
use crate::config::{Endpoint, Name, parse_tokens, shorten_home};
use crate::failure::Failure;
use crate::terminal::count;
use crate::ui::canvas::{Canvas, Hint, Scene};
use crate::ui::intent::Intent;
use crate::ui::widgets::{Field, Form, Message, Models, TextInput, draw_frame};

const NAME: usize = 0;
const URL: usize = 1;
const KEY_VARIABLE: usize = 2;
const KEY_COMMAND: usize = 3;
const MODEL: usize = 4;
const WINDOW: usize = 5;
const OUTPUT: usize = 6;
const CA_FILE: usize = 7;
const HEADERS: usize = 8;

const ABOUT: &str = "Any OpenAI-compatible server. Ctrl+F looks on this machine for llama.cpp, Ollama, vLLM and \
    LM Studio. The key itself is never saved: name where it comes from, or type it in the Run menu.";

/// The field that holds a mistake, and its cause.
type Mistake = (usize, &'static str);

pub struct EndpointForm {
    form: Form,
    replacing: Option<(Name, Endpoint)>,
    models: Models,
    message: Option<Message>,
    /// How often a server that was found has been filled in. Each look fills in the next.
    finds: usize,
}

/// One a line. A value that comes from a variable is written `$NAME`.
fn header_lines(endpoint: &Endpoint) -> String {
    let plain = endpoint.headers.iter().map(|(name, value)| format!("{name}: {value}"));
    let secret = endpoint.header_env.iter().map(|(name, variable)| format!("{name}: ${variable}"));
    plain.chain(secret).collect::<Vec<_>>().join("\n")
}

impl EndpointForm {
    pub fn new(saved: Option<(&Name, &Endpoint)>) -> Self {
        let field = |label, placeholder| {
            let mut field = Field::text(label, TextInput::new(""));
            field.set_placeholder(placeholder);
            field
        };
        let mut headers = Field::text("Headers", TextInput::new("").multiline());
        headers.set_placeholder("optional, such as X-Team: web or api-key: $AZURE_KEY");
        let mut form = Form::new(vec![
            field("Name", "such as local"),
            field("Base URL", "such as http://127.0.0.1:8080"),
            field("Key variable", "optional, such as LOCAL_KEY"),
            field("Key command", "optional, such as pass show llm"),
            field("Model", "optional"),
            field("Window", "tokens; otherwise the server is asked"),
            field("Output limit", "tokens; otherwise an eighth of the window"),
            field("CA file", "optional, for a private certificate authority"),
            headers,
        ]);
        if let Some((name, endpoint)) = saved {
            let texts = [
                (NAME, Some(name.to_string())),
                (URL, Some(endpoint.base_url.to_string())),
                (KEY_VARIABLE, endpoint.api_key_env.as_ref().map(ToString::to_string)),
                (KEY_COMMAND, endpoint.api_key_command.clone()),
                (MODEL, endpoint.model.clone()),
                (WINDOW, endpoint.context_tokens.map(|tokens| tokens.to_string())),
                (OUTPUT, endpoint.max_output_tokens.map(|tokens| tokens.to_string())),
                (CA_FILE, endpoint.ca_file.as_deref().map(shorten_home)),
                (HEADERS, Some(header_lines(endpoint))),
            ];
            for (index, text) in texts {
                form.fields[index].set(&text.unwrap_or_default());
            }
        }
        let replacing = saved.map(|(name, endpoint)| (name.clone(), endpoint.clone()));
        Self { form, replacing, models: Models::default(), message: None, finds: 0 }
    }

    fn text(&self, index: usize) -> String {
        self.form.fields[index].value().unwrap_or_default()
    }

    fn endpoint(&self) -> Result<Endpoint, Mistake> {
        let mut endpoint = Endpoint::new(self.text(URL).parse().map_err(|cause| (URL, cause))?);
        if let Some(name) = self.form.fields[KEY_VARIABLE].value() {
            endpoint.api_key_env = Some(name.parse().map_err(|cause| (KEY_VARIABLE, cause))?);
        }
        // Checked after each part, so that a mistake is put down to the field that brought it.
        endpoint.api_key_command = self.form.fields[KEY_COMMAND].value();
        endpoint.check_new().map_err(|cause| (KEY_COMMAND, cause))?;
        endpoint.model = self.form.fields[MODEL].value();
        endpoint.context_tokens = parse_tokens(&self.text(WINDOW)).map_err(|cause| (WINDOW, cause))?;
        endpoint.check().map_err(|cause| (WINDOW, cause))?;
        endpoint.max_output_tokens = parse_tokens(&self.text(OUTPUT)).map_err(|cause| (OUTPUT, cause))?;
        endpoint.check().map_err(|cause| (OUTPUT, cause))?;
        endpoint.set_ca_file(&self.text(CA_FILE));
        self.read_headers(&mut endpoint).and_then(|()| endpoint.check_new()).map_err(|cause| (HEADERS, cause))?;
        Ok(endpoint)
    }

    fn read_headers(&self, endpoint: &mut Endpoint) -> Result<(), &'static str> {
        for line in self.text(HEADERS).lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').ok_or("a header is written Name: value, one a line")?;
            let (name, value) = (name.parse()?, value.trim());
            // A saved value may itself start with a dollar sign.
            let saved = self.replacing.as_ref().and_then(|(_, saved)| saved.headers.get(&name));
            if value.starts_with('$') && saved.is_none_or(|saved| saved.as_str() != value) {
                endpoint.header_env.insert(name, value.parse()?);
            } else {
                endpoint.headers.insert(name, value.parse()?);
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<Intent, Mistake> {
        let name = self.text(NAME).parse().map_err(|cause| (NAME, cause))?;
        let replacing = self.replacing.as_ref().map(|(name, _)| name.clone());
        Ok(Intent::SaveEndpoint { name, endpoint: self.endpoint()?.into(), replacing })
    }

    fn attempt(&mut self, intent: Result<Intent, Mistake>, meanwhile: &str) -> Outcome {
        match intent {
            Ok(intent) => {
                self.message = Some(Message::Note(meanwhile.into()));
                Outcome::Ask(intent)
            }
            Err((field, cause)) => {
                self.form.focus_on(field);
                self.message = Some(Message::Failure(Failure::new(cause, "")));
                Outcome::Stay
            }
        }
    }

    fn fill_in(&mut self, found: &[Discovered]) {
        let Some(index) = self.finds.checked_rem(found.len()) else {
            let next = "Start one, or type the base URL of one that has another port or host.";
            self.message = Some(Message::Failure(Failure::new("no model server answers at a usual port here", next)));
            return;
        };
        self.finds += 1;
        let server = &found[index];
        let name = self.text(NAME);
        if name.is_empty() || found.iter().any(|earlier| earlier.name == name) {
            self.form.fields[NAME].set(server.name);
        }
        self.form.fields[URL].set(server.base_url.as_str());
        self.form.fields[MODEL].set(if let [only] = &server.models[..] { &only.id } else { "" });
        self.models = Models::default();
        self.models.need(&server.base_url);
        self.models.receive(&server.base_url, &Ok(server.models.clone()));
        self.form.focus_on(if server.needs_key { KEY_VARIABLE } else { MODEL });
        let state = if server.needs_key {
            "It needs a key".into()
        } else {
            format!("It has {}", count(server.models.len(), "model"))
        };
        let others =
            if found.len() > 1 { format!(" Ctrl+F takes the next of {}.", found.len()) } else { String::new() };
        self.message =
            Some(Message::Success(format!("Found a server at {}. {state}.{others}", server.base_url.host())));
    }
}

fn describe(checked: &Checked) -> String {
    let Some(model) = &checked.answered else { return "It is reachable, but lists no models.".into() };
    let window =
        checked.limits.context_tokens.map_or("Its window is not known".into(), |tokens| format!("Window {tokens}"));
    let tools = match checked.calls_tools {
        Some(true) => "; it calls tools",
        Some(false) => "; no tool call came back",
        None => "",
    };
    let unfit: Vec<&str> = checked.fits.iter().filter(|fit| fit.obstacle.is_some()).map(|fit| &*fit.label).collect();
    let agents =
        if unfit.is_empty() { "Every agent can use it.".into() } else { format!("Not for {}.", unfit.join(", ")) };
    format!("It works: {model} answered. {window}{tools}. {agents}")
}

impl Dialog for EndpointForm {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let excuse = if self.form.focus == MODEL { self.models.excuse() } else { None };
        let note = Message::Note(excuse.unwrap_or(ABOUT.into()));
        let title = if self.replacing.is_some() { "Edit the endpoint" } else { "Add an endpoint" };
        let message = self.message.as_ref().unwrap_or(&note);
        let area = draw_frame(canvas, scene, title, 76, &self.form, message, &self.hints(scene));
        self.form.draw(canvas, area, scene.theme);
    }

    fn handle(&mut self, event: &Event, _: &Scene) -> Outcome {
        match event {
            Event::EndpointSaved(Ok(_)) => return Outcome::Close,
            Event::EndpointSaved(Err(failure)) | Event::Tested(Err(failure)) => {
                self.message = Some(Message::Failure(failure.clone()))
            }
            Event::Tested(Ok(checked)) => self.message = Some(Message::Success(describe(checked))),
            Event::Models(url, answer) => self.models.receive(url, answer),
            Event::ServersFound(found) => self.fill_in(found),
            Event::Key(key) if *key == ctrl('t') => {
                return self.attempt(self.endpoint().map(|endpoint| Intent::TestEndpoint(endpoint.into())), "Testing…");
            }
            Event::Key(key) if *key == ctrl('f') => return self.attempt(Ok(Intent::FindServers), "Looking…"),
            _ if event.is_cancel() && !self.form.is_suggesting() => return Outcome::Close,
            _ if event.is_key(KeyCode::Enter) && !self.form.is_suggesting() => {
                return self.attempt(self.save(), "Saving…");
            }
            _ => {
                if let Some(changed) = self.form.handle(event) {
                    self.message = None;
                    if ![NAME, MODEL, WINDOW, OUTPUT].contains(&changed) {
                        self.models = Models::default();
                    }
                }
            }
        }
        self.models.suggest(&mut self.form.fields[MODEL]);
        match self.endpoint() {
            Ok(endpoint) if self.form.focus == MODEL && self.models.need(&endpoint.base_url) => {
                Outcome::Ask(Intent::ListModels { endpoint: endpoint.into(), key: None })
            }
            _ => Outcome::Stay,
        }
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        let last = if self.form.focus == HEADERS {
            Hint::new(ctrl('j'), "New line")
        } else {
            Hint::new(KeyCode::Tab, "Next field")
        };
        vec![
            Hint::new(KeyCode::Enter, "Save"),
            Hint::new(ctrl('t'), "Test"),
            Hint::new(ctrl('f'), "Find a server"),
            Hint::new(KeyCode::Esc, "Cancel"),
            last,
        ]
    }
}
