//! The removed worktrees that can be brought back.

use crossterm::event::KeyCode;
use ratatui::text::{Line, Span};

use super::{Dialog, Event, Outcome};
use crate::failure::Failure;
use crate::session::{TrashItem, format_size};
use crate::terminal::{printable, short_age};
use crate::ui::canvas::{Canvas, Hint, Scene, fit};
use crate::ui::intent::Intent;
use crate::ui::widgets::{Listing, Message};

const DETAIL_ROWS: usize = 5;
const BRANCH_WIDTH: u16 = 24;

#[derive(Debug, Clone)]
pub enum TrashTask {
    Restore(Box<TrashItem>),
    AskToDelete(Vec<TrashItem>),
    Delete(Vec<TrashItem>),
}

/// The trash as it is now.
#[derive(Clone)]
pub struct TrashNews {
    pub items: Vec<TrashItem>,
    /// How the task before the listing ended, or else why a part of the trash is left out.
    pub message: Option<Result<String, Failure>>,
}

#[derive(Default)]
pub struct TrashView {
    /// None until the trash has been read, and while an entry is restored.
    news: Option<TrashNews>,
    selected: usize,
}

impl TrashView {
    fn items(&self) -> &[TrashItem] {
        self.news.as_ref().map_or(&[], |news| &news.items)
    }

    fn detail(&self) -> Message {
        let Some(news) = &self.news else { return Message::Note("Working…".into()) };
        match (&news.message, news.items.get(self.selected)) {
            (Some(Ok(text)), _) => Message::Success(printable(text)),
            (Some(Err(failure)), _) => Message::Failure(failure.clone()),
            (None, Some(item)) => Message::Note(format!(
                "From {}, and kept for {}.\nRestoring brings back the whole worktree, and replaces nothing.",
                printable(&item.place()),
                printable(&item.entry.summary())
            )),
            (None, None) => Message::Note(
                "The trash is empty. A removed worktree comes here if it holds something that git does not have."
                    .into(),
            ),
        }
    }

    fn select(&mut self, index: usize) {
        self.selected = index.min(self.items().len().saturating_sub(1));
        if let Some(news) = &mut self.news {
            news.message = None;
        }
    }

    fn task_for(&self, event: &Event) -> Option<TrashTask> {
        let item = self.items().get(self.selected)?.clone();
        if event.is_key(KeyCode::Enter) {
            Some(TrashTask::Restore(item.into()))
        } else if event.is_key(KeyCode::Char('x')) {
            Some(TrashTask::AskToDelete(vec![item]))
        } else if event.is_key(KeyCode::Char('X')) {
            Some(TrashTask::AskToDelete(self.items().to_vec()))
        } else {
            None
        }
    }
}

impl Dialog for TrashView {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let (theme, width) = (scene.theme, Listing::width(scene));
        let branch = |item: &TrashItem| Span::raw(fit(&item.entry.mark.branch, BRANCH_WIDTH));
        let branch_width = self.items().iter().map(|item| branch(item).width()).max().unwrap_or(0);
        let row = |item: &TrashItem| {
            let padding = " ".repeat(branch_width - branch(item).width());
            let facts =
                format!("{padding}  {:>4}  {:>7}  ", short_age(item.entry.removed_at()), format_size(item.size));
            let mut line = Line::from(vec![branch(item), Span::styled(facts, theme.quiet())]);
            line.push_span(fit(&item.entry.summary(), width.saturating_sub(line.width() as u16)));
            line
        };
        let (rows, detail) = (self.items().iter().map(row).collect(), self.detail().lines(width, theme));
        let listing = Listing { title: "Trash", rows, selected: self.selected, detail };
        listing.draw(canvas, scene, DETAIL_ROWS, &self.hints(scene));
    }

    fn handle(&mut self, event: &Event, _: &Scene) -> Outcome {
        if let Some(task) = self.task_for(event) {
            if matches!(task, TrashTask::Restore(_)) {
                self.news = None;
            }
            return Outcome::Ask(Intent::Trash(task));
        }
        match event {
            Event::Trash(news) => {
                self.selected = self.selected.min(news.items.len().saturating_sub(1));
                self.news = Some(news.clone());
            }
            Event::Click(_, index) => self.select(*index),
            Event::ClickOutside => return Outcome::Close,
            _ if event.is_cancel() => return Outcome::Close,
            _ => {
                if let Some(step) = event.list_step() {
                    self.select(self.selected.saturating_add_signed(step));
                }
            }
        }
        Outcome::Stay
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        let mut hints = Vec::new();
        if !self.items().is_empty() {
            hints.push(Hint::new(KeyCode::Enter, "Restore"));
            hints.push(Hint::new(KeyCode::Char('x'), "Delete"));
            hints.push(Hint::new(KeyCode::Char('X'), "Empty the trash"));
        }
        hints.push(Hint::new(KeyCode::Esc, "Close"));
        hints
    }
}
