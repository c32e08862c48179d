//! Dialogs lie in a stack. The top one gets the keys, and none knows of another.

mod agents;
mod changes;
mod choice;
mod endpoint_form;
mod help;
mod mcp_servers;
mod past;
mod picker;
mod question;
mod rename;
mod run_menu;
mod runs;
mod side_pane;
mod skills;
mod task_form;
mod timeline;
mod trash;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub use agents::Agents;
pub use changes::{ChangesNews, ChangesTask, ChangesView, EndWorktree};
pub use choice::Choice;
pub use endpoint_form::EndpointForm;
pub use help::Help;
pub use mcp_servers::McpServers;
pub use past::PastSessions;
pub use picker::Picker;
pub use question::Question;
pub use rename::Rename;
pub use run_menu::RunMenu;
pub use runs::Runs;
pub use side_pane::SidePane;
pub use skills::{SetRow, Skills};
pub use task_form::TaskForm;
pub use timeline::TimelineView;
pub use trash::{TrashNews, TrashTask, TrashView};

use super::canvas::{Canvas, Hint, Scene};
use super::catalog::Catalog;
use super::intent::Intent;
use crate::agent::endpoint::{Checked, Discovered, Model};
use crate::config::{BaseUrl, Name};
use crate::failure::Failure;
use crate::mcp;
use crate::session::{Found, Passage, Query, Report};

pub trait Dialog {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene);
    fn handle(&mut self, event: &Event, scene: &Scene) -> Outcome;
    /// For the status line.
    fn hints(&self, scene: &Scene) -> Vec<Hint>;
    /// Called as it closes, to put by what the user would hate to lose.
    fn leave(&self, _catalog: &mut Catalog) {}
}

pub enum Event {
    Key(KeyEvent),
    Paste(String),
    /// On a `Target::Item` of its own.
    Click(usize, usize),
    ClickOutside,
    Wheel(isize),
    /// The key for running unattended, which can be rebound.
    Unattended,
    /// This and the rest go to every open dialog. A tab has appeared where there were none.
    FirstTab,
    Launched(Result<(), Failure>),
    Models(BaseUrl, Result<Vec<Model>, Failure>),
    ServersFound(Vec<Discovered>),
    Runs(Vec<crate::run::Summary>),
    Skills(Vec<SetRow>),
    /// How many logs have been read and of how many, or None once all are.
    PastRead(Option<(usize, usize)>),
    PastFound(Query, Found),
    PastPreview(String, Vec<Passage>),
    /// A report, unless the log has the size that it had; and a sample of a live session's processes.
    Timeline(Option<(std::sync::Arc<Report>, u64)>, Option<crate::host::Usage>),
    /// For a view that follows something live.
    Tick,
    Changes(ChangesNews),
    Trash(TrashNews),
    Tested(Result<Checked, Failure>),
    EndpointSaved(Result<Name, Failure>),
    /// With what the sync before it did, if there was one.
    McpPlanned(std::sync::Arc<mcp::Plan>, Vec<mcp::Note>),
}

impl Event {
    fn is_key(&self, code: KeyCode) -> bool {
        matches!(self, Self::Key(key) if *key == code.into())
    }

    /// Whether it comes from the user.
    fn is_input(&self) -> bool {
        matches!(self, Self::Key(_) | Self::Paste(_) | Self::Click(..) | Self::Wheel(_) | Self::Unattended)
    }

    fn is_cancel(&self) -> bool {
        self.is_key(KeyCode::Esc) || matches!(self, Self::Key(key) if *key == ctrl('c'))
    }

    /// How far it scrolls a page of text.
    fn scroll_step(&self) -> isize {
        match if let Self::Key(key) = self { key.code } else { KeyCode::Null } {
            KeyCode::Char('j') => 1,
            KeyCode::Char('k') => -1,
            KeyCode::Char(' ') => 10,
            KeyCode::Home => isize::MIN,
            KeyCode::End => isize::MAX,
            _ => self.list_step().unwrap_or(0),
        }
    }

    /// How far it moves the selection in a list.
    fn list_step(&self) -> Option<isize> {
        let Self::Key(key) = self else { return if let Self::Wheel(rows) = self { Some(*rows) } else { None } };
        match (key.code, key.modifiers) {
            (KeyCode::Up | KeyCode::BackTab, _) | (KeyCode::Char('p'), KeyModifiers::CONTROL) => Some(-1),
            (KeyCode::Down | KeyCode::Tab, _) | (KeyCode::Char('n'), KeyModifiers::CONTROL) => Some(1),
            (KeyCode::PageUp, _) => Some(-10),
            (KeyCode::PageDown, _) => Some(10),
            _ => None,
        }
    }
}

fn ctrl(c: char) -> KeyEvent {
    KeyEvent::new(KeyCode::Char(c), KeyModifiers::CONTROL)
}

pub enum Outcome {
    Stay,
    Close,
    /// Stays open meanwhile.
    Ask(Intent),
    CloseWith(Intent),
}
