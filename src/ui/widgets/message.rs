//! The line or two under a form that says how things stand.

use ratatui::style::Style;
use ratatui::text::Line;

use crate::failure::Failure;
use crate::ui::canvas::wrapped;
use crate::ui::theme::Theme;

pub enum Message {
    Note(String),
    Success(String),
    Failure(Failure),
}

impl Message {
    pub fn lines(&self, width: u16, theme: &Theme) -> Vec<Line<'static>> {
        match self {
            Self::Note(text) => wrapped(text, width, theme.quiet()),
            Self::Success(text) => wrapped(text, width, theme.good()),
            Self::Failure(failure) => {
                [wrapped(&failure.message, width, theme.error()), wrapped(&failure.next, width, Style::new())].concat()
            }
        }
    }
}
