//! What each model API is asked, and what a server's response to it means.

use std::time::Duration;

use serde_json::{Value, json};

use super::connection::{Connection, Request, Response};
use crate::config::{Api, BaseUrl};

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// A local server may have to load the model first.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const TOOL: &str = "report_ready";

/// How much of a real request is sent.
#[derive(Clone, Copy)]
pub enum Content {
    /// No messages at all. It costs no tokens: a server that has the API calls it a bad request.
    Absent,
    /// An empty list of them, which gets past the check of the request's shape to that of its model.
    Empty,
    /// A greeting, to be answered with as few tokens as the API allows.
    Greeting,
}

pub fn request(api: Api, base: &BaseUrl, model: &str, content: Content) -> Request {
    let (url, field) = match api {
        Api::Chat => (format!("{}/chat/completions", base.api()), "messages"),
        Api::Responses => (format!("{}/responses", base.api()), "input"),
        Api::Anthropic => (format!("{}/v1/messages", base.origin()), "messages"),
        Api::Gemini => (format!("{}/v1beta/models/{model}:generateContent", base.origin()), "contents"),
    };
    let (mut body, greeting) = match api {
        Api::Chat | Api::Anthropic => {
            (json!({ "model": model, "max_tokens": 1 }), json!({ "role": "user", "content": "Hi" }))
        }
        Api::Responses => {
            (json!({ "model": model, "max_output_tokens": 16 }), json!({ "role": "user", "content": "Hi" }))
        }
        Api::Gemini => (
            json!({ "generationConfig": { "maxOutputTokens": 1 } }),
            json!({ "role": "user", "parts": [{ "text": "Hi" }] }),
        ),
    };
    let mut timeout = PROBE_TIMEOUT;
    match content {
        Content::Absent => {}
        Content::Empty => body[field] = json!([]),
        Content::Greeting => (body[field], timeout) = (json!([greeting]), ANSWER_TIMEOUT),
    }
    Request { url, body: Some(body), key_header: (api == Api::Gemini).then_some("x-goog-api-key"), timeout }
}

/// As an agent asks: streamed, and with the choice left to the model.
pub fn tool_call_request(base: &BaseUrl, model: &str) -> Request {
    let parameters =
        json!({ "type": "object", "properties": { "ready": { "type": "boolean" } }, "required": ["ready"] });
    let tool = json!({ "name": TOOL, "description": "Reports that you are ready.", "parameters": parameters });
    let body = json!({
        "model": model,
        "stream": true,
        "max_tokens": 512,
        "messages": [{ "role": "user", "content": format!("Call the tool {TOOL} now, and say nothing else.") }],
        "tools": [{ "type": "function", "function": tool }],
    });
    Request::new(format!("{}/chat/completions", base.api()), Some(body), ANSWER_TIMEOUT)
}

pub fn has_streamed_tool_call(response: &Response) -> bool {
    let events = response.text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok());
    events.into_iter().any(|event: Value| event["choices"][0]["delta"]["tool_calls"][0].is_object())
}

/// What a response says of the request. Servers share no codes for this, so their words have to be read.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Answered,
    /// There is no such API at that address.
    NoSuchPath,
    NoSuchModel,
    /// Some servers report a wrong key as a bad request.
    BadKey,
    /// The API is there, and found something else wrong.
    Rejected,
}

/// The status and the server's own words, for an error message.
pub fn describe_failure(connection: &Connection, response: &Response) -> String {
    match (response.status, error_message(response)) {
        (status, Some(message)) => format!("HTTP {status}, {}", connection.quote(&message)),
        (200, None) => "HTTP 200 with a web page".into(),
        (status, None) => format!("HTTP {status}"),
    }
}

/// The server's own words for what was wrong, if it gave any as JSON.
pub fn error_message(response: &Response) -> Option<String> {
    let body = response.json();
    // Google's servers wrap it in a list.
    let body = body.get(0).unwrap_or(&body);
    let error = match &body["error"] {
        Value::Null if response.status >= 400 => body.get("detail").or(body.get("message"))?,
        Value::Null => return None,
        error => error,
    };
    let message = error.get("message").or(error.get("error")).unwrap_or(error);
    Some(message.as_str().map_or_else(|| message.to_string(), String::from))
}

pub fn verdict(response: &Response) -> Verdict {
    let message = error_message(response);
    if response.status == 200 && message.is_none() {
        // A web page for every path is not an API.
        let is_api =
            response.json().is_object() || response.text.starts_with("data:") || response.text.starts_with("event:");
        return if is_api { Verdict::Answered } else { Verdict::NoSuchPath };
    }
    // A server that quotes a wrong path of the Gemini API is not blaming the model.
    let words = message.unwrap_or_default().to_lowercase().replace("/models/", "/");
    let says = |any: &[&str]| any.iter().any(|phrase| words.contains(phrase));
    let is_missing = says(&[
        "not found",
        "not_found",
        "not exist",
        "invalid model",
        "not a valid model",
        "unknown model",
        "no such",
    ]);
    match response.status {
        400 if says(&["api key", "no connected db"]) => Verdict::BadKey,
        _ if says(&["model", "deployment"]) && is_missing => Verdict::NoSuchModel,
        404 if says(&["model"]) => Verdict::NoSuchModel,
        // LM Studio answers a path that it does not have with 200 and an error.
        200 | 404 | 405 | 501 => Verdict::NoSuchPath,
        _ => Verdict::Rejected,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, text: &str) -> Response {
        Response { status, redirect: None, text: text.into() }
    }

    #[test]
    fn each_servers_words_are_understood() {
        use Verdict::*;
        for (status, text, expected) in [
            (200, r#"{"choices":[],"error":null}"#, Answered),
            (200, "<!doctype html>", NoSuchPath),
            (200, r#"{"error":"Unexpected endpoint or method. (POST /x). Returning 200 anyway"}"#, NoSuchPath),
            (404, r#"{"error":{"message":"File Not Found","type":"not_found_error"}}"#, NoSuchPath),
            (404, r#"{"detail":"Cannot POST /v1beta/models/m:generateContent: not found"}"#, NoSuchPath),
            (404, "404 page not found", NoSuchPath),
            (404, r#"{"error":{"message":"The model `x` does not exist."}}"#, NoSuchModel),
            (404, r#"{"error":{"message":"The API deployment for this resource does not exist."}}"#, NoSuchModel),
            (400, r#"{"error":{"message":"Invalid model name passed in model=x."}}"#, NoSuchModel),
            (400, r#"{"error":{"message":"x is not a valid model ID"}}"#, NoSuchModel),
            (400, r#"[{"error":{"message":"API key not valid."}}]"#, BadKey),
            (400, r#"{"error":{"message":"'messages' is required"}}"#, Rejected),
            (500, "", Rejected),
        ] {
            assert_eq!(verdict(&response(status, text)), expected, "{text}");
        }
    }

    #[test]
    fn no_failure_is_taken_for_an_answer() {
        let pieces = ["{", "}", "[", "]", "\"error\":", "\"message\":", "\"model\"", "null", ",", "data:", "\n"];
        let mut rng = fastrand::Rng::with_seed(43);
        for _ in 0..3000 {
            let text: String = (0..rng.usize(..8)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let failed = response(rng.u16(400..600), &text);
            assert!(verdict(&failed) != Verdict::Answered && !has_streamed_tool_call(&failed), "{text}");
        }
    }
}
