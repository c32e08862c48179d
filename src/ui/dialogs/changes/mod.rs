//! The Changes view: a tab's files that differ from its base, and the diff of one.

mod end;
mod view;

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::KeyCode;

pub use end::EndWorktree;

use super::{Dialog, Event, Outcome};
use crate::case::changes::{Changes, Diff, Review};
use crate::failure::Failure;
use crate::ui::canvas::{Canvas, Hint, Scene};
use crate::ui::intent::Intent;

const FILES: usize = 0;
const DIFF: usize = 1;
const SIDEWAYS: usize = 20;

#[derive(Debug, Clone)]
pub enum ChangesTask {
    List(PathBuf),
    Diff(Arc<Changes>, usize),
    AskToEnd {
        review: Box<Review>,
        is_merged: bool,
    },
    /// What is typed is a commit's message for a merge, and otherwise the name that confirms a discard.
    End {
        review: Box<Review>,
        is_merged: bool,
        typed: Option<String>,
    },
}

/// Each says what it answers, because the view that asked may have given way to another.
pub enum ChangesNews {
    Listed(Result<Arc<Changes>, Failure>, PathBuf),
    Diffed(Arc<Changes>, usize, Result<Arc<Diff>, Failure>),
    Ended { is_gone: bool },
}

#[derive(Default)]
pub struct ChangesView {
    folder: PathBuf,
    /// None until it has been read.
    listed: Option<Result<Arc<Changes>, Failure>>,
    selected: usize,
    /// The last diff that came in, and which file's it is.
    diff: Option<(usize, Result<Arc<Diff>, Failure>)>,
    /// Only one diff is asked for at a time, so that a held key does not start a git for each file that it passes.
    is_asking: bool,
    focus: usize,
    top: usize,
    left: usize,
    /// The rows that the diff had when it was last drawn.
    page: usize,
}

fn ask(task: ChangesTask) -> Outcome {
    Outcome::Ask(Intent::Changes(task))
}

impl ChangesView {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    fn changes(&self) -> Option<&Arc<Changes>> {
        self.listed.as_ref()?.as_ref().ok()
    }

    fn select(&mut self, index: usize) {
        let index = index.min(self.changes().map_or(0, |changes| changes.files.len().saturating_sub(1)));
        if index != self.selected {
            (self.selected, self.top, self.left) = (index, 0, 0);
        }
    }

    fn take_list(&mut self, listed: &Result<Arc<Changes>, Failure>) {
        let shown = self.changes().and_then(|changes| changes.files.get(self.selected)).map(|file| file.path.clone());
        (self.listed, self.diff, self.is_asking) = (Some(listed.clone()), None, false);
        if let Some((changes, shown)) = listed.as_ref().ok().zip(shown) {
            self.selected = changes.files.partition_point(|file| file.path < shown);
            self.select(self.selected);
        }
    }

    fn take_key(&mut self, event: &Event, code: KeyCode) -> Option<Outcome> {
        match code {
            KeyCode::Char('q') => return Some(Outcome::Close),
            KeyCode::Char('r') => return Some(ask(ChangesTask::List(self.folder.clone()))),
            KeyCode::Char(key @ ('f' | 'x')) => {
                let review = self.changes()?.review.clone()?.into();
                return Some(ask(ChangesTask::AskToEnd { review, is_merged: key == 'f' }));
            }
            KeyCode::Tab | KeyCode::BackTab | KeyCode::Enter => self.focus ^= 1,
            KeyCode::Left | KeyCode::Char('h') => self.left = self.left.saturating_sub(SIDEWAYS),
            KeyCode::Right | KeyCode::Char('l') => self.left += SIDEWAYS,
            KeyCode::Char(' ') => self.top = self.top.saturating_add(self.page),
            KeyCode::Char('b') => self.top = self.top.saturating_sub(self.page),
            _ if self.focus == DIFF => self.top = self.top.saturating_add_signed(event.scroll_step()),
            _ => self.select(self.selected.saturating_add_signed(event.scroll_step())),
        }
        None
    }

    fn ask_for_diff(&mut self) -> Outcome {
        let is_wanted = !self.is_asking && self.diff.as_ref().is_none_or(|(index, _)| *index != self.selected);
        let Some(changes) = self.changes().filter(|changes| is_wanted && !changes.files.is_empty()).cloned() else {
            return Outcome::Stay;
        };
        self.is_asking = true;
        ask(ChangesTask::Diff(changes, self.selected))
    }
}

impl Dialog for ChangesView {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        self.draw_all(canvas, scene);
    }

    fn handle(&mut self, event: &Event, _: &Scene) -> Outcome {
        match event {
            Event::Changes(ChangesNews::Listed(listed, folder)) if *folder == self.folder => self.take_list(listed),
            Event::Changes(ChangesNews::Diffed(of, index, diff))
                if self.changes().is_some_and(|changes| Arc::ptr_eq(changes, of)) =>
            {
                (self.diff, self.is_asking) = (Some((*index, diff.clone())), false);
            }
            Event::Changes(ChangesNews::Ended { is_gone: true }) => return Outcome::Close,
            // A merge that stopped may have committed first, or have found the worktree changed.
            Event::Changes(ChangesNews::Ended { .. }) => return ask(ChangesTask::List(self.folder.clone())),
            _ if event.is_cancel() => return Outcome::Close,
            Event::Click(FILES, index) => {
                self.focus = FILES;
                self.select(*index);
            }
            Event::Click(..) => self.focus = DIFF,
            Event::Wheel(_) => drop(self.take_key(event, KeyCode::Null)),
            Event::Key(key) => {
                let is_plain = key.modifiers.is_empty() || key.code == KeyCode::BackTab;
                if let Some(outcome) = self.take_key(event, if is_plain { key.code } else { KeyCode::Null }) {
                    return outcome;
                }
            }
            _ => {}
        }
        self.ask_for_diff()
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        let key = |key, label| Hint::new(KeyCode::Char(key), label);
        let mut hints = vec![Hint::new(KeyCode::Esc, "Close")];
        if self.changes().is_some_and(|changes| changes.review.is_some()) {
            hints.extend([key('f', "Finish"), key('x', "Remove")]);
        }
        if self.changes().is_some_and(|changes| !changes.files.is_empty()) {
            hints.extend([
                Hint::new(KeyCode::Tab, if self.focus == FILES { "Diff" } else { "Files" }),
                key(' ', "Page"),
            ]);
        }
        hints.push(key('r', "Refresh"));
        hints
    }
}
