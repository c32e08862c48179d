//! What happens in a conversation, in the same words for every CLI.

use std::time::SystemTime;

use serde_json::Value;

use crate::agent::secrets::Secrets;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub event: Event,
    pub at: Option<SystemTime>,
    /// Grows through the transcript. Entries of one row share it.
    pub offset: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// The CLI opened or closed the conversation. Whatever was under way before is over.
    Opened,
    Prompt(String),
    /// A message with an `id` may be written again as it grows.
    Answer {
        id: Option<String>,
        text: String,
    },
    Call(Call),
    Output {
        call: String,
        text: String,
        success: bool,
    },
    /// It needs the user's approval or answer for this.
    Asked {
        call: String,
        what: String,
    },
    Replied {
        call: String,
        approved: bool,
    },
    /// A call to the model or to a tool is under way. Only a CLI that always logs its end says so.
    Step,
    /// A step is done with. After an answer that is the end of the turn.
    Pause,
    Ended(Ending),
    /// Tokens. Of several with the same `id`, the last counts.
    Usage {
        id: Option<String>,
        input: u64,
        output: u64,
    },
    Model(String),
    /// Whether it is held with the provider that the CLI uses when it is told nothing.
    Provider {
        is_usual: bool,
    },
    Title(String),
}

impl Entry {
    pub fn without(mut self, secrets: &Secrets) -> Self {
        match &mut self.event {
            Event::Prompt(text)
            | Event::Answer { text, .. }
            | Event::Output { text, .. }
            | Event::Asked { what: text, .. }
            | Event::Ended(Ending::Failed(text))
            | Event::Title(text) => secrets.hide(text),
            Event::Call(call) => secrets.hide_in(&mut call.arguments),
            _ => {}
        }
        self
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Done,
    Interrupted,
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub arguments: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Prompt,
    Answer,
    Shell,
    FileRead,
    FileWrite,
    /// Any other tool.
    Tool,
    Approval,
    /// The turn was interrupted, or failed.
    Stop,
}

impl Call {
    pub fn kind(&self) -> Kind {
        match self.tool.to_lowercase().as_str() {
            "bash"
            | "shell"
            | "powershell"
            | "exec_command"
            | "shell_command"
            | "run_shell_command"
            | "run_terminal_command" => Kind::Shell,
            "view" | "read" | "read_file" | "read_many_files" => Kind::FileRead,
            "create" | "edit" | "multiedit" | "notebookedit" | "write" | "write_file" | "replace"
            | "search_replace" | "apply_patch" | "patch" => Kind::FileWrite,
            _ => Kind::Tool,
        }
    }

    /// The command, file or query that it is about.
    pub fn subject(&self) -> String {
        let keys = ["command", "cmd", "file_path", "filePath", "path", "target_file", "pattern", "query", "url"];
        match keys.iter().find_map(|key| self.arguments.get(key)).unwrap_or(&self.arguments) {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }
}
