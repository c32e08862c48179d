//! A model server on loopback that checks path, key and model. It speaks the four APIs that the CLIs use.
//!
//! Its reply depends on the last message: `RUN command` calls the shell tool, `SAY text` answers with the text
//! (`\n` for a new line), `COUNT n` with that many lines, and `HOLD` waits for [`Mock::release`].
//! `SAY FAIL` is refused, `WRITE n` is answered with that many words, and `CALL tool json` calls any tool.
//! A line made by [`Mock::play`] gives the replies of a whole turn instead.

mod apis;

use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response, Server};

use apis::{Api, Last, ORDERS, Reply};

pub const KEY: &str = "sk-fake-7f3a9c";
pub const MODEL: &str = "mock-coder";
/// It works, as OpenRouter's variants do, and is in no list.
pub const UNLISTED_MODEL: &str = "mock-coder:nitro";

pub struct Mock {
    pub url: String,
    server: Arc<Server>,
    state: Arc<State>,
}

/// How strict it is. By default it takes any length, at the usual paths.
#[derive(Default)]
pub struct Rules {
    /// Like many small servers, it has `/v1/chat/completions` and no other API.
    pub is_chat_only: bool,
    /// Listed and enforced as vLLM does: the prompt and the output limit together. A token is four bytes.
    pub window: Option<usize>,
    /// What stands in the place of `/v1`.
    pub prefix: Option<&'static str>,
    /// Every request needs these.
    pub query: Option<&'static str>,
    pub headers: &'static [(&'static str, &'static str)],
    /// In place of [`KEY`].
    pub key: Option<&'static str>,
}

/// A request as it came.
#[derive(Debug, Clone)]
pub struct Seen {
    /// Such as `POST /v1/responses`.
    pub line: String,
    pub headers: String,
    pub body: String,
    pub status: u16,
}

#[derive(Default)]
struct State {
    rules: Rules,
    seen: Mutex<Vec<Seen>>,
    /// Its status and message for every request.
    fault: Mutex<Option<(u16, &'static str)>>,
    /// The bodies of the requests for a reply that were accepted.
    chats: Mutex<Vec<Value>>,
    refused: Mutex<Vec<String>>,
    cues: Mutex<Vec<(String, String)>>,
    is_released: Mutex<bool>,
    released: Condvar,
}

impl Mock {
    pub fn start() -> Self {
        Self::start_on("127.0.0.1")
    }

    /// For a link to a host in another network namespace.
    pub fn start_on(address: &str) -> Self {
        Self::serve(address, State::default())
    }

    pub fn chat_only() -> Self {
        Self::with(Rules { is_chat_only: true, ..Rules::default() })
    }

    pub fn with(rules: Rules) -> Self {
        Self::with_on("127.0.0.1", rules)
    }

    pub fn with_on(address: &str, rules: Rules) -> Self {
        Self::serve(address, State { rules, ..State::default() })
    }

    fn serve(address: &str, state: State) -> Self {
        let (server, state) = (Arc::new(Server::http((address, 0)).unwrap()), Arc::new(state));
        let mock =
            Self { url: format!("http://{}", server.server_addr()), server: server.clone(), state: state.clone() };
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let state = state.clone();
                std::thread::spawn(move || state.serve(request));
            }
        });
        mock
    }

    /// A config that saves this server as `local`, with its key in `LOCAL_KEY`.
    pub fn config(&self) -> String {
        format!("[endpoints.local]\nbase_url = '{}'\nmodel = '{MODEL}'\napi_key_env = 'LOCAL_KEY'\n", self.url)
    }

    /// Each step is a text, or a tool's name and arguments in a list. The last is repeated if more is asked.
    pub fn play(steps: Value) -> String {
        format!("PLAY {steps}")
    }

    /// Takes this prompt for that order, so that a screen shows neither orders nor the mock's own wording.
    pub fn cue(&self, prompt: &str, order: &str) {
        self.state.cues.lock().unwrap().push((prompt.into(), order.into()));
    }

    pub fn fail_with(&self, status: u16, message: &'static str) {
        *self.state.fault.lock().unwrap() = Some((status, message));
    }

    pub fn chats(&self) -> Vec<Value> {
        self.state.chats.lock().unwrap().clone()
    }

    /// The last request of a turn, and not for a title or the like, that has this text in it.
    #[track_caller]
    pub fn turn_with(&self, text: &str) -> String {
        let turns = self.chats().into_iter().filter(|body| apis::shell_tool(body).is_some());
        turns.map(|body| body.to_string()).rfind(|body| body.contains(text)).expect(text)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.seen.lock().unwrap().clone()
    }

    pub fn refused(&self) -> Vec<String> {
        self.state.refused.lock().unwrap().clone()
    }

    pub fn release(&self) {
        *self.state.is_released.lock().unwrap() = true;
        self.state.released.notify_all();
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.release();
        self.server.unblock();
    }
}

impl State {
    fn serve(&self, mut request: Request) {
        let mut raw = String::new();
        let _ = request.as_reader().read_to_string(&mut raw);
        let (status, text) = self.answer(&request, &raw);
        // codeman asks whether an API is there with a bad request, and for the window at pages that few servers have.
        if status != 200 && status != 400 && !(status == 404 && *request.method() == Method::Get) {
            self.refused.lock().unwrap().push(format!("{} {text}", request.url()));
        }
        let headers = request.headers().iter().map(|header| format!("{header}\n")).collect();
        let line = format!("{} {}", request.method(), request.url());
        self.seen.lock().unwrap().push(Seen { line, headers, body: raw, status });
        let kind = if text.starts_with('{') { "application/json" } else { "text/event-stream" };
        let _ = request.respond(
            Response::from_string(text)
                .with_status_code(status)
                .with_header(Header::from_bytes("Content-Type", kind).unwrap()),
        );
    }

    fn answer(&self, request: &Request, raw: &str) -> (u16, String) {
        let (rules, body) = (&self.rules, serde_json::from_str::<Value>(raw).unwrap_or_default());
        let has = |name: &'static str, value: &str| {
            request.headers().iter().any(|header| header.field.equiv(name) && header.value == *value)
        };
        let key = rules.key.unwrap_or(KEY);
        let has_key = has("Authorization", &format!("Bearer {key}")) || has("x-goog-api-key", key);
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let path = match rules.prefix {
            Some(prefix) => path.strip_prefix(prefix).map(|rest| format!("/v1{rest}")).unwrap_or_default(),
            None => path.into(),
        };
        let model = body["model"].as_str().or(path.rsplit('/').next().and_then(|last| last.split(':').next()));
        let model = model.unwrap_or_default();
        let error = |status: u16, message: &str| (status, json!({ "error": { "message": message } }).to_string());
        if let Some((status, message)) = *self.fault.lock().unwrap() {
            return error(status, message);
        }
        if rules.query.is_some_and(|wanted| !query.split('&').any(|pair| pair == wanted)) {
            return error(404, "no such version");
        }
        let has_headers = rules.headers.iter().all(|(name, value)| has(name, value));
        let prompt_tokens = raw.len() / 4;
        match Api::at(&path).filter(|api| *api == Api::Chat || !rules.is_chat_only) {
            // Like llama.cpp, it lists its models to anyone.
            None if path == "/v1/models" => {
                let listed = [MODEL, "mock-large"].map(|id| json!({ "id": id, "max_model_len": rules.window }));
                (200, json!({ "data": listed }).to_string())
            }
            None => error(404, "no such path"),
            Some(_) if !has_key || !has_headers => error(401, "wrong key"),
            Some(_) if apis::messages(&body).is_none() => error(400, "no messages"),
            Some(_) if ![MODEL, "mock-large", UNLISTED_MODEL].contains(&model) => error(404, "no such model"),
            Some(api) if api.last(&body).is_none() => error(400, "no messages"),
            Some(_) if raw.contains("SAY FAIL") => error(404, "no such model"),
            Some(_)
                if let Some(window) =
                    rules.window.filter(|window| prompt_tokens + apis::output_limit(&body) > *window) =>
            {
                let asked = prompt_tokens + apis::output_limit(&body);
                error(
                    400,
                    &format!(
                        "This model's maximum context length is {window} tokens. However, you requested {asked} tokens."
                    ),
                )
            }
            Some(api) => {
                let (reply, is_streamed) = (self.reply(api, &body), body["stream"] == true || path.contains(":stream"));
                let tokens = if rules.window.is_some() { (prompt_tokens, reply.tokens()) } else { (100, 10) };
                (200, api.encode(&reply, model, is_streamed, tokens))
            }
        }
    }

    fn reply(&self, api: Api, body: &Value) -> Reply {
        self.chats.lock().unwrap().push(body.clone());
        match next_step(body) {
            Some(Value::String(text)) => return Reply::Text(text),
            Some(call) => return Reply::Call(call[0].as_str().unwrap().into(), call[1].clone()),
            None => {}
        }
        if body["tools"][0]["function"]["name"] == "report_ready" {
            return Reply::Call("report_ready".into(), json!({ "ready": true }));
        }
        if self.rules.window.is_some() && is_for_a_summary(api, body) {
            let summary = "The user asked for many long lists of words, and each was written out. ".repeat(20);
            return Reply::Text(format!("<summary>\n{summary}\n</summary>"));
        }
        let cue_in = |text: &str| self.cues.lock().unwrap().iter().find(|(prompt, _)| text.contains(prompt)).cloned();
        let (Some(tool), Some(last)) = (apis::shell_tool(body), api.last(body)) else {
            return Reply::Text(cue_in(&body.to_string()).map_or("Mock title".into(), |(prompt, _)| prompt));
        };
        let text = match last {
            Last::Prompt(text) => match cue_in(&text) {
                Some((_, order)) if order.starts_with("SAY ") => return Reply::Text(order["SAY ".len()..].into()),
                Some((_, order)) => order,
                None => text,
            },
            Last::ToolOutput(text) => {
                // Some CLIs put a report of their own before the output.
                let output = text.rsplit("Output:").next().unwrap_or_default().trim_start();
                let line = output.lines().find(|line| !line.starts_with("exit: ")).unwrap_or_default();
                return Reply::Text(format!("The tool printed {line}"));
            }
        };
        if text.contains("HOLD") {
            drop(self.released.wait_while(self.is_released.lock().unwrap(), |is_released| !*is_released));
        }
        // A prompt that was interrupted may come again in front of the next.
        let order = text
            .lines()
            .rev()
            .find_map(|line| ORDERS.into_iter().find_map(|word| Some((word, line.split_once(word)?.1))));
        match order.unwrap_or(("SAY ", "done")) {
            ("CALL ", call) => {
                let (name, arguments) = call.split_once(' ').unwrap_or_default();
                let arguments = serde_json::Deserializer::from_str(arguments).into_iter().flatten().next();
                Reply::Call(name.into(), arguments.unwrap_or_default())
            }
            ("RUN ", command) => Reply::shell(tool, command),
            ("COUNT ", count) => {
                Reply::Text((1..=count.trim().parse().unwrap_or(1)).map(|n: u32| format!("row-{n:03}\n\n")).collect())
            }
            ("WRITE ", count) => {
                let words =
                    (0..count.trim().parse().unwrap_or(1)).map(|_: u32| format!("w{:04} ", fastrand::u32(..10000)));
                Reply::Text(words.collect::<String>() + "The end.")
            }
            (_, text) => Reply::Text(format!("Answer: {}", text.replace("\\n", "\n"))),
        }
    }
}

/// A CLI words that request itself, so it does not end in one of our orders.
fn is_for_a_summary(api: Api, body: &Value) -> bool {
    let Some(Last::Prompt(text)) = api.last(body) else { return false };
    let is_order = apis::shell_tool(body).is_some() && ORDERS.iter().any(|order| text.contains(order));
    !is_order && ["summar", "handoff", "snapshot"].iter().any(|word| text.to_lowercase().contains(word))
}

fn next_step(body: &Value) -> Option<Value> {
    let messages = body["messages"].as_array()?;
    let mut lines = messages.iter().filter_map(|message| message["content"].as_str()).flat_map(str::lines).rev();
    let steps: Vec<Value> = serde_json::from_str(lines.find_map(|line| line.strip_prefix("PLAY "))?).ok()?;
    let taken = messages.iter().filter(|message| message["role"] == "assistant").count();
    steps.get(taken).or(steps.last()).cloned()
}
