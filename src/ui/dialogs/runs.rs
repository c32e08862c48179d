//! The headless runs that have ended, and the way to start another.

use crossterm::event::KeyCode;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Dialog, Event, Outcome};
use crate::config::shorten_home;
use crate::failure::Failure;
use crate::run::{Status, Summary};
use crate::terminal::count;
use crate::ui::canvas::{Canvas, Hint, Scene, fit, wrapped};
use crate::ui::intent::Intent;
use crate::ui::theme::Theme;
use crate::ui::widgets::{Listing, Message};

const DETAIL_ROWS: usize = 9;
/// More of an answer than the dialog could show.
const ANSWER_CHARACTERS: usize = 1000;

#[derive(Default)]
pub struct Runs {
    /// None until they have been read.
    runs: Option<Vec<Summary>>,
    selected: usize,
}

impl Runs {
    fn runs(&self) -> &[Summary] {
        self.runs.as_deref().unwrap_or_default()
    }

    fn detail(&self, width: u16, theme: &Theme) -> Vec<Line<'static>> {
        let Some(run) = self.runs().get(self.selected) else {
            let none = "No runs yet. A run is Copilot doing a task by itself, in a folder of its own. \
                Write its task in a TOML file, and press n:\n\nprompt = \"Write fizzbuzz.py.\"\nallow_all = true";
            return wrapped(if self.runs.is_some() { none } else { "Reading the runs…" }, width, theme.quiet());
        };
        let output = || Message::Note(format!("Files: {}", shorten_home(run.output.as_deref().unwrap_or("").as_ref())));
        let mut lines = Failure::of_run(run).map_or_else(output, Message::Failure).lines(width, theme);
        for warning in run.warnings.iter().take(2) {
            lines.extend(wrapped(&format!("Warning: {warning}"), width, theme.warning()));
        }
        if run.has_work() && run.source.is_some() {
            lines.push(Line::styled(fit(&format!("To apply: codeman run --apply {}", run.id), width), theme.quiet()));
        }
        let commits = run.commits.iter().map(|commits| count(commits.count, "commit"));
        let files = run.files.iter().take(50).map(|file| format!("{}{}", file.change.mark(), file.path));
        let files: Vec<_> = commits.chain(files).collect();
        lines.push(Line::styled(fit(&files.join("  "), width), theme.good()));
        lines.extend(wrapped(&run.answer.chars().take(ANSWER_CHARACTERS).collect::<String>(), width, Style::new()));
        lines
    }
}

impl Dialog for Runs {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let theme = scene.theme;
        let row = |run: &Summary, width: u16| {
            let status = if run.status == Status::Success { theme.good() } else { theme.error() };
            let started = run.started.get(..16).unwrap_or_default().replace('T', " ");
            let room = width.saturating_sub(13).min(24);
            Line::from(vec![
                Span::styled(format!("{:12}", run.status.word()), status),
                Span::raw(format!("{:1$} ", fit(&run.name, room), room.into())),
                Span::styled(format!("{started} UTC  {:5} s", run.duration_ms.div_ceil(1000)), theme.quiet()),
            ])
        };
        let width = Listing::width(scene);
        let rows = self.runs().iter().map(|run| row(run, width)).collect();
        let listing =
            Listing { title: "Headless runs", rows, selected: self.selected, detail: self.detail(width, theme) };
        listing.draw(canvas, scene, DETAIL_ROWS, &self.hints(scene));
    }

    fn handle(&mut self, event: &Event, _: &Scene) -> Outcome {
        let chosen = self.runs().get(self.selected);
        match event {
            Event::Runs(runs) => self.runs = Some(runs.clone()),
            Event::Click(_, index) => self.selected = *index,
            Event::ClickOutside | Event::Launched(Ok(())) => return Outcome::Close,
            _ if event.is_cancel() => return Outcome::Close,
            _ if event.is_key(KeyCode::Char('n')) => return Outcome::CloseWith(Intent::AskForTask(None)),
            _ if event.is_key(KeyCode::Char('r')) && chosen.is_some() => {
                return Outcome::CloseWith(Intent::AskForTask(chosen.map(|run| run.task.clone().into())));
            }
            _ if event.is_key(KeyCode::Enter) => {
                let id = chosen.and_then(|run| run.session_id.clone());
                return id.map_or(Outcome::Stay, |conversation| Outcome::Ask(Intent::ShowRun { conversation }));
            }
            _ if event.is_key(KeyCode::Char('c')) => {
                let folder = chosen.and_then(|run| run.output.clone().or(run.workspace.clone()));
                return folder.map_or(Outcome::Stay, |text| Outcome::Ask(Intent::Copy { text }));
            }
            _ => {}
        }
        let moved = self.selected.saturating_add_signed(event.list_step().unwrap_or(0));
        self.selected = moved.min(self.runs().len().saturating_sub(1));
        Outcome::Stay
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        let keys = [
            (KeyCode::Char('n'), "New run"),
            (KeyCode::Enter, "Timeline"),
            (KeyCode::Char('r'), "Run again"),
            (KeyCode::Char('c'), "Copy its folder"),
        ];
        let offered = keys.into_iter().take(if self.runs().is_empty() { 1 } else { keys.len() });
        offered.map(|(key, label)| Hint::new(key, label)).chain([Hint::new(KeyCode::Esc, "Close")]).collect()
    }
}
