//! An OpenAI-compatible server on loopback that checks path, key and model.
//!
//! Its reply depends on the last message: `RUN command` calls the shell tool, `SAY text` answers with the text
//! (`\n` for a new line), `COUNT n` with that many lines, and `HOLD` waits for [`Mock::release`].

use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

pub const KEY: &str = "sk-fake-7f3a9c";
pub const MODEL: &str = "mock-coder";

pub struct Mock {
    pub url: String,
    server: Arc<Server>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// The bodies of the chat requests that were accepted.
    chats: Mutex<Vec<Value>>,
    refused: Mutex<Vec<String>>,
    is_released: Mutex<bool>,
    released: Condvar,
}

impl Mock {
    pub fn start() -> Self {
        let (server, state) = (Arc::new(Server::http("127.0.0.1:0").unwrap()), Arc::new(State::default()));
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

    pub fn chats(&self) -> Vec<Value> {
        self.state.chats.lock().unwrap().clone()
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
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let has_key = request
            .headers()
            .iter()
            .any(|header| header.field.equiv("Authorization") && header.value == *format!("Bearer {KEY}"));
        let error = |message: &str| json!({ "error": { "message": message } }).to_string();
        let (status, text) = match request.url() {
            // Like llama.cpp, it lists its models to anyone.
            "/v1/models" => (200, json!({ "data": [{ "id": MODEL }, { "id": "mock-large" }] }).to_string()),
            "/v1/chat/completions" if !has_key => (401, error("wrong key")),
            "/v1/chat/completions" if body["model"] != MODEL && body["model"] != "mock-large" => {
                (404, error("no such model"))
            }
            "/v1/chat/completions" => (200, self.chat(&body)),
            _ => (404, error("no such path")),
        };
        if status != 200 {
            self.refused.lock().unwrap().push(format!("{} {text}", request.url()));
        }
        let kind = if text.starts_with("data:") { "text/event-stream" } else { "application/json" };
        let _ = request.respond(
            Response::from_string(text)
                .with_status_code(status)
                .with_header(Header::from_bytes("Content-Type", kind).unwrap()),
        );
    }

    fn chat(&self, body: &Value) -> String {
        self.chats.lock().unwrap().push(body.clone());
        let last = body["messages"].as_array().unwrap().last().unwrap();
        let text = last["content"].as_str().unwrap_or_default();
        let after = |word: &str| text.split_once(word).map(|(_, rest)| rest.lines().next().unwrap_or_default());
        if text.contains("HOLD") {
            drop(self.released.wait_while(self.is_released.lock().unwrap(), |is_released| !*is_released));
        }
        let (delta, finish) = if last["role"] == "tool" {
            (json!({ "content": format!("The tool printed {}", text.lines().next().unwrap_or_default()) }), "stop")
        } else if let Some(command) = after("RUN ") {
            let function = json!({ "name": "bash", "arguments": json!({ "command": command, "description": "Run it" }).to_string() });
            (
                json!({ "tool_calls": [{ "index": 0, "id": format!("call-{}", fastrand::u32(..)), "type": "function", "function": function }] }),
                "tool_calls",
            )
        } else if let Some(count) = after("COUNT ") {
            (
                json!({ "content": (1..=count.trim().parse().unwrap()).map(|n: u32| format!("row-{n:03}\n\n")).collect::<String>() }),
                "stop",
            )
        } else {
            (json!({ "content": format!("Answer: {}", after("SAY ").unwrap_or("done").replace("\\n", "\n")) }), "stop")
        };
        let chunk = |delta: Value, finish: Option<&str>| {
            let choices = json!([{ "index": 0, "delta": delta, "finish_reason": finish }]);
            format!(
                "data: {}\n\n",
                json!({ "id": "chat", "object": "chat.completion.chunk", "model": body["model"], "choices": choices })
            )
        };
        chunk(delta, None) + &chunk(json!({}), Some(finish)) + "data: [DONE]\n\n"
    }
}
