//! How each API words a request and a reply.

use serde_json::{Value, json};

pub const ORDERS: [&str; 5] = ["CALL ", "RUN ", "COUNT ", "WRITE ", "SAY "];

/// In and out.
type Tokens = (usize, usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

pub enum Last {
    Prompt(String),
    ToolOutput(String),
}

pub enum Reply {
    Text(String),
    /// A tool's name and its arguments.
    Call(String, Value),
}

impl Reply {
    pub fn tokens(&self) -> usize {
        match self {
            Self::Text(text) => text.len() / 4 + 1,
            Self::Call(_, arguments) => arguments.to_string().len() / 4 + 1,
        }
    }

    pub fn shell(tool: &str, command: &str) -> Self {
        let arguments = match tool {
            // Codex asks for approval only where the model wants to leave its sandbox.
            "exec_command" if command.contains("ask") => {
                json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "Run it?" })
            }
            "exec_command" => json!({ "cmd": command }),
            _ => json!({ "command": command, "description": "Run it" }),
        };
        Self::Call(tool.into(), arguments)
    }
}

/// None for a request that offers no shell, such as one for a title.
pub fn shell_tool(body: &Value) -> Option<&'static str> {
    let tools = body["tools"].to_string();
    let known = ["bash", "Bash", "exec_command", "run_shell_command", "run_terminal_command"];
    known.into_iter().find(|name| tools.contains(&format!("\"name\":\"{name}\"")))
}

pub fn messages(body: &Value) -> Option<&Vec<Value>> {
    ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array())
}

pub fn output_limit(body: &Value) -> usize {
    let places = ["/max_tokens", "/max_completion_tokens", "/max_output_tokens", "/generationConfig/maxOutputTokens"];
    places.iter().find_map(|place| body.pointer(place)?.as_u64()).unwrap_or(0) as usize
}

/// A string, or the texts in a list of parts.
fn text(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(text).collect::<Vec<_>>().join("\n"),
        _ => content.as_str().or(content["text"].as_str()).unwrap_or_default().into(),
    }
}

fn stream(events: impl IntoIterator<Item = Value>) -> String {
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    events.into_iter().map(|event| format!("{}data: {event}\n\n", name(&event))).collect()
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        match path {
            "/v1/chat/completions" => Some(Self::Chat),
            "/v1/responses" => Some(Self::Responses),
            "/v1/messages" => Some(Self::Anthropic),
            _ => (path.starts_with("/v1beta/models/") && path.ends_with("enerateContent")).then_some(Self::Gemini),
        }
    }

    pub fn last(self, body: &Value) -> Option<Last> {
        let last =
            messages(body)?.iter().rfind(|message| message["role"] != "system" && message["role"] != "developer")?;
        let content = if self == Self::Gemini { &last["parts"] } else { &last["content"] };
        let parts = content.as_array().map_or(&[][..], Vec::as_slice);
        let output = parts.iter().find_map(|part| match self {
            Self::Anthropic => part.get("tool_use_id").map(|_| &part["content"]),
            _ => part.pointer("/functionResponse/response/output"),
        });
        let is_ordered = ORDERS.iter().any(|word| text(content).contains(word));
        Some(match output.or(last.get("output")) {
            Some(output) if !is_ordered => Last::ToolOutput(text(output)),
            _ if last["role"] == "tool" => Last::ToolOutput(text(content)),
            _ => Last::Prompt(text(content)),
        })
    }

    pub fn encode(self, reply: &Reply, model: &str, is_streamed: bool, tokens: Tokens) -> String {
        let id = format!("id_{}", fastrand::u64(..));
        match self {
            Self::Chat => chat(reply, &id, model, is_streamed, tokens),
            Self::Responses => responses(reply, &id, tokens),
            Self::Anthropic => anthropic(reply, &id, model, is_streamed, tokens),
            Self::Gemini => gemini(reply, model, is_streamed, tokens),
        }
    }
}

fn chat(reply: &Reply, id: &str, model: &str, is_streamed: bool, tokens: Tokens) -> String {
    let (message, finish) = match reply {
        Reply::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Reply::Call(name, arguments) => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
    };
    let chunk = |key: &str, message: &Value, finish: Option<&str>| {
        let usage = finish.map(|_| json!({ "prompt_tokens": tokens.0, "completion_tokens": tokens.1, "total_tokens": tokens.0 + tokens.1 }));
        let choices = json!([{ "index": 0, key: message, "finish_reason": finish }]);
        json!({ "id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "choices": choices, "usage": usage })
    };
    if !is_streamed {
        return chunk("message", &message, Some(finish)).to_string();
    }
    stream([chunk("delta", &message, None), chunk("delta", &json!({}), Some(finish))]) + "data: [DONE]\n\n"
}

fn responses(reply: &Reply, id: &str, tokens: Tokens) -> String {
    let item = match reply {
        Reply::Text(text) => {
            json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Reply::Call(name, arguments) => {
            let (namespace, name) = name.split_once('.').map_or((None, &**name), |(outer, inner)| (Some(outer), inner));
            json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": arguments.to_string() })
        }
    };
    let usage = json!({ "input_tokens": tokens.0, "output_tokens": tokens.1, "total_tokens": tokens.0 + tokens.1 });
    stream([
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}

fn anthropic(reply: &Reply, id: &str, model: &str, is_streamed: bool, tokens: Tokens) -> String {
    let (empty, delta, whole, stop) = match reply {
        Reply::Text(text) => {
            let block = |kind: &str, text: &str| json!({ "type": kind, "text": text });
            (block("text", ""), block("text_delta", text), block("text", text), "end_turn")
        }
        Reply::Call(name, arguments) => {
            let block = |input: &Value| json!({ "type": "tool_use", "id": id, "name": name, "input": input });
            let delta = json!({ "type": "input_json_delta", "partial_json": arguments.to_string() });
            (block(&json!({})), delta, block(arguments), "tool_use")
        }
    };
    let usage = json!({ "input_tokens": tokens.0, "output_tokens": tokens.1 });
    let message = |content: Value, stop: Option<&str>| json!({ "id": id, "type": "message", "role": "assistant", "model": model, "content": content, "stop_reason": stop, "usage": usage });
    if !is_streamed {
        return message(json!([whole]), Some(stop)).to_string();
    }
    stream([
        json!({ "type": "message_start", "message": message(json!([]), None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": empty }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ])
}

fn gemini(reply: &Reply, model: &str, is_streamed: bool, tokens: Tokens) -> String {
    let part = match reply {
        Reply::Text(text) => json!({ "text": text }),
        Reply::Call(name, arguments) => json!({ "functionCall": { "name": name, "args": arguments } }),
    };
    let response = json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP", "index": 0 }],
        "usageMetadata": { "promptTokenCount": tokens.0, "candidatesTokenCount": tokens.1, "totalTokenCount": tokens.0 + tokens.1 },
        "modelVersion": model,
    });
    if is_streamed { stream([response]) } else { response.to_string() }
}
