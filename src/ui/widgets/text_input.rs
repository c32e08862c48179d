//! A text field with the terminal's real cursor, so that an input method follows it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers as Mods};
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use crate::ui::canvas::{Canvas, fit};
use crate::ui::dialogs::Event;
use crate::ui::theme::Theme;

pub struct TextInput {
    area: TextArea<'static>,
    pub is_multiline: bool,
    pub placeholder: String,
}

impl TextInput {
    pub fn new(text: &str) -> Self {
        let mut area = TextArea::default();
        area.set_cursor_style(Style::new());
        area.set_cursor_line_style(Style::new());
        area.insert_str(text);
        Self { area, is_multiline: false, placeholder: String::new() }
    }

    pub fn multiline(mut self) -> Self {
        self.is_multiline = true;
        self.area.set_wrap_mode(WrapMode::WordOrGlyph);
        self
    }

    /// Typing replaces the text, and an arrow key keeps it.
    pub fn selected(mut self) -> Self {
        self.area.set_selection_style(Style::new().reversed());
        self.area.select_all();
        self
    }

    pub fn masked(mut self) -> Self {
        self.area.set_mask_char('•');
        self
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    /// The text without space around it, if there is any.
    pub fn value(&self) -> Option<String> {
        Some(self.text().trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn set(&mut self, text: &str) {
        self.area.clear();
        self.area.insert_str(text);
    }

    /// Moves up or down a row, and says whether there was one.
    pub fn move_vertically(&mut self, step: isize) -> bool {
        let before = self.area.screen_cursor().row;
        self.area.move_cursor(if step < 0 { CursorMove::Up } else { CursorMove::Down });
        self.area.screen_cursor().row != before
    }

    /// Says whether the text changed. Enter alone is left to the dialog.
    pub fn handle(&mut self, event: &Event) -> bool {
        match event {
            Event::Paste(text) => {
                let text = text.replace("\r\n", "\n").replace('\r', "\n");
                let text = if self.is_multiline { text } else { text.trim().replace(['\n', '\t'], " ") };
                self.area.insert_str(text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', ""))
            }
            Event::Key(key) if is_newline(*key) => self.is_multiline && self.area.insert_str("\n"),
            Event::Key(key) => match (key.code, key.modifiers) {
                (KeyCode::Enter | KeyCode::Tab | KeyCode::BackTab, _) | (KeyCode::Char('m'), Mods::CONTROL) => false,
                // As in a shell, where the library would undo.
                (KeyCode::Char('u'), Mods::CONTROL) => self.area.delete_line_by_head(),
                (KeyCode::Char('z' | '_'), Mods::CONTROL) => self.area.undo(),
                _ => self.area.input(*key),
            },
            _ => false,
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, has_focus: bool, theme: &Theme) {
        if area.is_empty() {
            return;
        }
        self.area.render(area, &mut canvas.buffer);
        if self.area.is_empty() {
            canvas.line(area, ratatui::text::Span::styled(fit(&self.placeholder, area.width), theme.quiet()));
        }
        if has_focus {
            let (cursor, (top, left)) = (self.area.screen_cursor(), self.area.scroll_offset());
            let (x, y) = ((cursor.col as u16).saturating_sub(left), (cursor.row as u16).saturating_sub(top));
            canvas.cursor = Some(Position::new(area.x + x.min(area.width - 1), area.y + y.min(area.height - 1)));
        }
    }
}

/// Shift+Enter, Alt+Enter or Ctrl+J: at least one of them works in every terminal.
fn is_newline(key: KeyEvent) -> bool {
    matches!((key.code, key.modifiers), (KeyCode::Enter, Mods::SHIFT | Mods::ALT) | (KeyCode::Char('j'), Mods::CONTROL))
}
