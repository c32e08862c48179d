//! Asks for a tab's new name.

use crossterm::event::KeyCode;
use ratatui::text::Span;

use super::{Dialog, Event, Outcome};
use crate::session::{Session, check_name, check_name_is_free};
use crate::ui::canvas::{Canvas, Hint, Scene, row_of};
use crate::ui::intent::Intent;
use crate::ui::widgets::TextInput;

pub struct Rename {
    id: String,
    input: TextInput,
    problem: Option<String>,
}

impl Rename {
    pub fn new(session: &Session) -> Self {
        Self { id: session.id().into(), input: TextInput::new(&session.info.name).selected(), problem: None }
    }
}

impl Dialog for Rename {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let area = canvas.dialog(
            scene.layout.centered(60, 3 + u16::from(self.problem.is_some())),
            "Rename the tab",
            scene.theme,
        );
        self.input.draw(canvas, row_of(area, 0), true, scene.theme);
        canvas.line(row_of(area, 1), Span::styled(self.problem.clone().unwrap_or_default(), scene.theme.error()));
    }

    fn handle(&mut self, event: &Event, scene: &Scene) -> Outcome {
        if event.is_cancel() {
            return Outcome::Close;
        }
        if event.is_key(KeyCode::Enter) {
            let name = self.input.value().unwrap_or_default();
            match check_name(&name).and_then(|()| check_name_is_free(&scene.tabs.all, &name, &self.id)) {
                Ok(()) => return Outcome::CloseWith(Intent::Rename { id: self.id.clone(), name }),
                Err(error) => self.problem = Some(error.to_string()),
            }
        }
        self.input.handle(event);
        Outcome::Stay
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        vec![Hint::new(KeyCode::Enter, "Rename"), Hint::new(KeyCode::Esc, "Cancel")]
    }
}
