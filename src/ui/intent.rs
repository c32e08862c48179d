//! What a click or a dialog asks the app to do.

use secrecy::SecretString;

use super::action::Action;
use crate::config::{Endpoint, Name};
use crate::session::{Past, Query, Report, Request, Saved, Subject};

/// Strings are session ids unless they are named.
#[derive(Debug, Clone)]
pub enum Intent {
    Act(Action),
    Show(String),
    ShowBeside(String),
    AskToClose(String),
    Close(String),
    AskToAnswer(String),
    /// Only if the dialog with this identity is still up.
    Answer {
        id: String,
        dialog: u64,
        approve: bool,
    },
    AskForName(String),
    Rename {
        id: String,
        name: String,
    },
    /// Opens the Run menu with these chosen. Without an endpoint, the agent keeps the provider that it had last.
    Prepare {
        mode: String,
        endpoint: Option<String>,
    },
    Launch(Box<Request>),
    AskToInstall {
        mode: String,
    },
    Install {
        mode: String,
    },
    ListModels {
        endpoint: Box<Endpoint>,
        key: Option<SecretString>,
    },
    EditEndpoint(Name),
    TestEndpoint(Box<Endpoint>),
    /// Looks for a model server at the usual ports of this machine.
    FindServers,
    SaveEndpoint {
        name: Name,
        endpoint: Box<Endpoint>,
        replacing: Option<Name>,
    },
    Changes(super::dialogs::ChangesTask),
    Trash(super::dialogs::TrashTask),
    AskToRemoveEndpoint(Name),
    RemoveEndpoint(Name),
    SyncMcp(std::sync::Arc<crate::mcp::Plan>),
    Skills {
        set: String,
        step: crate::skills::Step,
    },
    SearchPast(Query),
    PreviewPast {
        past: Box<Past>,
        search: String,
    },
    ReopenPast {
        past: Box<Past>,
        fork: bool,
    },
    /// Reopens the latest conversation held in this folder.
    ContinueIn(std::path::PathBuf),
    ShowTimeline(Subject),
    LoadTimeline {
        subject: Subject,
        known_size: Option<u64>,
    },
    Export {
        report: std::sync::Arc<Report>,
        as_json: bool,
    },
    Restore(Vec<Saved>),
    Forget(Vec<Saved>),
    Report(crate::failure::Failure),
    /// Opens the form for a headless run, with this file in it.
    AskForTask(Option<std::path::PathBuf>),
    ShowRun {
        conversation: String,
    },
    AskToRun(std::path::PathBuf),
    Run(Box<crate::run::Task>),
    Copy {
        text: String,
    },
    Open {
        url: String,
    },
}
