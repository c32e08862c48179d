//! The models that a server offers, and the window of each. Every kind of server tells the window in its own way.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::connection::Request;
use super::requests::{ANSWER_TIMEOUT, describe_failure, error_message};
use super::{Connection, Error};

const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const DETAIL_TIMEOUT: Duration = Duration::from_secs(3);
/// Ollama takes a request for each model's details.
const MAX_DETAILED_MODELS: usize = 20;

/// Where a listed model's window is: vLLM, OpenRouter and LM Studio, Groq, Mistral, LiteLLM and llama.cpp. The window
/// that a model was trained with is left alone, because a server seldom gives it all of that.
const WINDOW_FIELDS: [&str; 7] = [
    "/max_model_len",
    "/top_provider/context_length",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/meta/n_ctx",
];
const OUTPUT_FIELDS: [&str; 3] =
    ["/top_provider/max_completion_tokens", "/max_completion_tokens", "/max_output_tokens"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Model {
    pub id: String,
    pub context_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
}

impl Model {
    /// Ollama lists `name:latest` for `name`.
    pub fn is_named(&self, name: &str) -> bool {
        self.id == name || self.id.strip_suffix(":latest") == Some(name)
    }
}

fn tokens(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok().filter(|count| *count > 0)
}

fn first_of(row: &Value, fields: &[&str]) -> Option<u32> {
    fields.iter().find_map(|field| tokens(row.pointer(field)?))
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn parse_list(body: &Value) -> Option<Vec<Model>> {
    // Ollama's list is null while it has no model.
    let listed = body.get("data").or(body.is_array().then_some(body))?;
    let model = |row: &Value| {
        let (context_tokens, max_output_tokens) = (first_of(row, &WINDOW_FIELDS), first_of(row, &OUTPUT_FIELDS));
        Some(Model { id: row["id"].as_str()?.into(), context_tokens, max_output_tokens })
    };
    Some(rows(listed).iter().filter_map(model).collect())
}

/// The server's list as it is.
pub(super) fn fetch_list(connection: &Connection) -> Result<Vec<Model>, Error> {
    let url = format!("{}/models", connection.base.api());
    let response = connection.send(&Request::new(url.clone(), None, LIST_TIMEOUT))?;
    let what = match (response.status, error_message(&response)) {
        (200, None) => match parse_list(&response.json()) {
            Some(models) => return Ok(models),
            None => "it sent no list of models".into(),
        },
        _ => describe_failure(connection, &response),
    };
    Err(Error::Unexpected { url, what })
}

/// With the windows that can be learned without loading a model.
pub fn list_models(connection: &Connection) -> Result<Vec<Model>, Error> {
    let mut models = fetch_list(connection)?;
    if models.iter().any(|model| model.context_tokens.is_none()) {
        let details = Details::fetch(connection, None);
        for (index, model) in models.iter_mut().enumerate() {
            details.fill(model);
            if details.is_ollama() && model.context_tokens.is_none() && index < MAX_DETAILED_MODELS {
                model.context_tokens = ollama_setting(connection, &model.id);
            }
        }
    }
    Ok(models)
}

/// One model, which need not be listed. Ollama decides on a window only as it loads a model, so it is made to.
pub(super) fn describe(connection: &Connection, listed: &[Model], name: &str) -> Result<Model, Error> {
    // OpenRouter takes a suffix such as `:nitro` on any of its models, and lists none of those.
    let is_variant = |model: &&Model| name.rsplit_once(':').is_some_and(|(plain, _)| model.id == plain);
    let known = listed.iter().find(|model| model.is_named(name)).or_else(|| listed.iter().find(is_variant));
    let mut model = known.cloned().unwrap_or_else(|| Model { id: name.into(), ..Model::default() });
    if model.context_tokens.is_some() {
        return Ok(model);
    }
    let mut details = Details::fetch(connection, Some(name));
    details.fill(&mut model);
    if details.is_ollama() && model.context_tokens.is_none() {
        // Ollama checks a request's shape before its model, so nothing so far has shown a wrong name.
        if known.is_none() && ollama_details(connection, name).is_null() {
            return Err(unknown_model(connection, name, listed));
        }
        // Without a prompt, this only loads it.
        get(connection, "/api/generate", Some(json!({ "model": name })), ANSWER_TIMEOUT);
        details.ollama = get(connection, "/api/ps", None, DETAIL_TIMEOUT);
        details.fill(&mut model);
        model.context_tokens = model.context_tokens.or_else(|| ollama_setting(connection, name));
    }
    Ok(model)
}

pub(super) fn names(models: &[Model]) -> Vec<String> {
    models.iter().map(|model| model.id.clone()).collect()
}

pub(super) fn unknown_model(connection: &Connection, model: &str, listed: &[Model]) -> Error {
    Error::UnknownModel { url: connection.base.api(), model: model.into(), known: names(listed) }
}

/// Null where the server has no such page.
fn get(connection: &Connection, path: &str, body: Option<Value>, timeout: Duration) -> Value {
    match connection.send(&Request::new(format!("{}{path}", connection.base.origin()), body, timeout)) {
        Ok(response) if response.status == 200 => response.json(),
        _ => Value::Null,
    }
}

fn ollama_details(connection: &Connection, name: &str) -> Value {
    get(connection, "/api/show", Some(json!({ "model": name })), DETAIL_TIMEOUT)
}

/// The `num_ctx` of a model's Modelfile.
fn ollama_setting(connection: &Connection, name: &str) -> Option<u32> {
    let shown = ollama_details(connection, name);
    shown["parameters"].as_str()?.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok())
}

/// The pages on which servers that list no windows tell them.
struct Details {
    llama_cpp: Value,
    ollama: Value,
    lm_studio: Value,
    litellm: Value,
}

impl Details {
    /// All are asked at once, since nothing tells for certain which kind of server it is.
    fn fetch(connection: &Connection, model: Option<&str>) -> Self {
        // llama.cpp as a router needs to be told which model is meant.
        let props = model
            .map_or("/props".into(), |name| format!("/props?model={}", utf8_percent_encode(name, NON_ALPHANUMERIC)));
        let [llama_cpp, ollama, lm_studio, litellm] = std::thread::scope(|scope| {
            let paths = [props.as_str(), "/api/ps", "/api/v0/models", "/model/info"];
            let threads = paths.map(|path| scope.spawn(move || get(connection, path, None, DETAIL_TIMEOUT)));
            threads.map(|thread| thread.join().unwrap_or_default())
        });
        Self { llama_cpp, ollama, lm_studio, litellm }
    }

    fn is_ollama(&self) -> bool {
        self.ollama["models"].is_array()
    }

    fn fill(&self, model: &mut Model) {
        let row = |list: &'_ Value, key: &str| {
            rows(list).iter().find(|row| row[key] == model.id).cloned().unwrap_or_default()
        };
        let litellm = row(&self.litellm["data"], "model_name");
        let windows = [
            &self.llama_cpp["default_generation_settings"]["n_ctx"],
            &row(&self.ollama["models"], "name")["context_length"],
            &row(&self.lm_studio["data"], "id")["loaded_context_length"],
            &litellm["model_info"]["max_input_tokens"],
        ];
        let (window, output) =
            (windows.into_iter().find_map(tokens), tokens(&litellm["model_info"]["max_output_tokens"]));
        model.context_tokens = model.context_tokens.or(window);
        model.max_output_tokens = model.max_output_tokens.or(output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_read_from_each_kind_of_list_and_a_wrong_one_is_left_unknown() {
        let list = json!({ "data": [
            { "id": "vllm", "max_model_len": 32768 },
            { "id": "router", "context_length": 200000, "top_provider": { "context_length": 131072, "max_completion_tokens": 8192 } },
            { "id": "llama", "meta": { "n_ctx_train": 131072 } },
            { "id": "odd", "max_model_len": -1, "context_length": "8k", "context_window": 0, "max_input_tokens": 1e30 },
            { "name": "no id" },
        ]});
        let read: Vec<_> =
            parse_list(&list).unwrap().iter().map(|model| (model.context_tokens, model.max_output_tokens)).collect();
        assert_eq!(read, [(Some(32768), None), (Some(131072), Some(8192)), (None, None), (None, None)]);
        assert_eq!((parse_list(&json!({ "data": null })), parse_list(&json!({}))), (Some(Vec::new()), None));
    }
}
