//! A question or a message, with a key for each answer.

use crossterm::event::KeyCode;
use ratatui::style::Style;

use super::{Dialog, Event, Outcome};
use crate::failure::Failure;
use crate::ui::canvas::{Canvas, Hint, Scene, row_of, wrapped};
use crate::ui::intent::Intent;

const WIDTH: u16 = 64;

pub struct Choice {
    title: String,
    text: String,
    /// Enter takes the first.
    answers: Vec<(char, &'static str, Intent)>,
}

impl Choice {
    pub fn new(title: &str, text: String, answers: Vec<(char, &'static str, Intent)>) -> Self {
        Self { title: title.into(), text, answers }
    }

    /// Whether all of the text can be shown on a screen of this size.
    pub fn fits(text: &str, screen: ratatui::layout::Size) -> bool {
        wrapped(text, WIDTH.min(screen.width).saturating_sub(4), Style::new()).len() + 5 <= screen.height.into()
    }

    pub fn failure(failure: &Failure) -> Self {
        Self::new("That did not work", format!("{}\n\n{}", failure.message, failure.next), Vec::new())
    }
}

impl Dialog for Choice {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let lines = wrapped(&self.text, WIDTH.min(scene.layout.screen.width) - 4, Style::new());
        let area = canvas.dialog(scene.layout.centered(WIDTH, lines.len() as u16 + 4), &self.title, scene.theme);
        let last = usize::from(area.height).saturating_sub(1);
        for (y, line) in lines.into_iter().enumerate().take(last) {
            canvas.line(row_of(area, y), line);
        }
        canvas.hints(row_of(area, last), &self.hints(scene), scene.theme);
    }

    fn handle(&mut self, event: &Event, _: &Scene) -> Outcome {
        let by_key = self.answers.iter().find(|(key, ..)| event.is_key(KeyCode::Char(*key)));
        match by_key.or(self.answers.first().filter(|_| event.is_key(KeyCode::Enter))) {
            Some((.., intent)) => Outcome::CloseWith(intent.clone()),
            None if event.is_cancel() || event.is_key(KeyCode::Enter) || event.is_key(KeyCode::Char('n')) => {
                Outcome::Close
            }
            None if matches!(event, Event::ClickOutside) => Outcome::Close,
            None => Outcome::Stay,
        }
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        let answers = self.answers.iter().map(|(key, label, _)| Hint::new(KeyCode::Char(*key), label));
        answers.chain([Hint::new(KeyCode::Esc, if self.answers.is_empty() { "Close" } else { "Cancel" })]).collect()
    }
}
