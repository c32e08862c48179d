//! Asks before a worktree is merged or removed.

use crossterm::event::KeyCode;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{ChangesNews, ChangesTask, ask};
use crate::case::changes::Review;
use crate::case::worktree::Work;
use crate::session::sessions_in;
use crate::ui::canvas::{Canvas, Hint, Scene, row_of, wrapped};
use crate::ui::dialogs::{Dialog, Event, Outcome};
use crate::ui::widgets::TextInput;

const WIDTH: u16 = 68;

pub struct EndWorktree {
    review: Box<Review>,
    is_merged: bool,
    /// For a commit's message or the branch's name, where one is needed.
    input: Option<TextInput>,
    is_running: bool,
    is_refused: bool,
}

impl EndWorktree {
    pub fn new(review: Box<Review>, is_merged: bool) -> Self {
        let needs_text = if is_merged { !review.work.is_committed() } else { !review.work.is_none() };
        let input = needs_text.then(|| TextInput::new(""));
        Self { review, is_merged, input, is_running: false, is_refused: false }
    }

    fn text(&self, scene: &Scene) -> String {
        let (mark, work) = (&self.review.worktree.mark, self.review.work);
        let (branch, base) = (&mark.branch, mark.base.as_deref().unwrap_or("its base"));
        let removed = if mark.is_branch_ours { "its folder and its branch" } else { "its folder, but not its branch" };
        let mut text = match self.is_merged {
            true => format!("This merges {branch} into {base}, and then removes {removed}."),
            false => format!("This merges nothing of {branch}, and removes {removed}."),
        };
        text += " What git does not have, such as ignored files, goes to the trash.";
        let tabs: Vec<&str> =
            sessions_in(&scene.tabs.all, &self.review.worktree).iter().map(|tab| &tab.info.name[..]).collect();
        if !tabs.is_empty() {
            text += &format!(" It ends {}.", tabs.join(", "));
        }
        match (&self.input, self.is_merged) {
            (None, _) => text,
            (_, true) => format!("{text}\n\nType a message to commit {}:", Work { unmerged: 0, ..work }),
            (_, false) => format!("{text}\n\nIt has {work}. Type {branch} to discard that:"),
        }
    }

    fn confirm(&mut self) -> Outcome {
        let typed = self.input.as_ref().and_then(TextInput::value);
        let is_right = typed.as_ref().is_some_and(|typed| self.is_merged || *typed == self.review.worktree.mark.branch);
        self.is_refused = self.input.is_some() && !is_right;
        if self.is_refused {
            return Outcome::Stay;
        }
        self.is_running = true;
        ask(ChangesTask::End { review: self.review.clone(), is_merged: self.is_merged, typed })
    }
}

impl Dialog for EndWorktree {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let theme = scene.theme;
        let lines = wrapped(&self.text(scene), scene.layout.centered(WIDTH, 1).width.saturating_sub(4), Style::new());
        let title = if self.is_merged { "Finish the worktree?" } else { "Remove the worktree?" };
        let field_rows = usize::from(self.input.is_some());
        let area = canvas.dialog(scene.layout.centered(WIDTH, (lines.len() + field_rows) as u16 + 4), title, theme);
        let text_rows = usize::from(area.height).saturating_sub(field_rows + 2);
        for (y, line) in lines.into_iter().take(text_rows).enumerate() {
            canvas.line(row_of(area, y), line);
        }
        if let Some(input) = &self.input {
            canvas.buffer.set_style(row_of(area, text_rows), theme.current());
            input.draw(canvas, row_of(area, text_rows), !self.is_running, theme);
        }
        let state = match (self.is_running, self.is_refused, self.is_merged) {
            (true, ..) => Span::styled("Working…", theme.quiet()),
            (_, true, true) => Span::styled("A message is needed.", theme.error()),
            (_, true, false) => Span::styled("That is not the branch's name.", theme.error()),
            _ => Span::default(),
        };
        canvas.line(row_of(area, text_rows + field_rows), state);
        canvas.hints(row_of(area, text_rows + field_rows + 1), &self.hints(scene), theme);
    }

    fn handle(&mut self, event: &Event, _: &Scene) -> Outcome {
        match event {
            Event::Changes(ChangesNews::Ended { .. }) if self.is_running => return Outcome::Close,
            _ if event.is_cancel() => return Outcome::Close,
            _ if self.is_running => {}
            _ if event.is_key(KeyCode::Enter) => return self.confirm(),
            _ => self.is_refused &= !self.input.as_mut().is_some_and(|input| input.handle(event)),
        }
        Outcome::Stay
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        if self.is_running {
            return vec![Hint::new(KeyCode::Esc, "Hide")];
        }
        let label = if self.is_merged { "Merge and remove" } else { "Remove" };
        vec![Hint::new(KeyCode::Enter, label), Hint::new(KeyCode::Esc, "Cancel")]
    }
}
