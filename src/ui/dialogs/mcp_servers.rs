//! MCP servers against CLIs, what a sync, an update or a removal would do, and the key that does it.

use std::sync::Arc;

use crossterm::event::KeyCode;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Dialog, Event, Outcome};
use crate::mcp::{Cell, NO_SERVERS, Note, Plan, Request, Row, Tone};
use crate::terminal::count;
use crate::ui::canvas::{Canvas, Hint, Scene, fit, row_of, wrapped};
use crate::ui::intent::Intent;
use crate::ui::theme::Theme;

const WIDTH: u16 = 108;
const NAME_WIDTH: usize = 24;
/// Names get at least this much before the CLIs' names give way to their marks.
const LEAST_NAME_WIDTH: usize = 12;

#[derive(Default)]
pub struct McpServers {
    /// The plan to sync everything. None while the files are read.
    overview: Option<Arc<Plan>>,
    /// A row of the overview.
    selected: usize,
    /// A plan for the selected server alone, which is shown in place of the overview.
    single: Option<Arc<Plan>>,
    /// Why no such plan could be made.
    refusal: Vec<Note>,
    /// What the last sync did.
    done: Vec<Note>,
    is_syncing: bool,
    top: usize,
    /// How many lines were shown at the last drawing.
    room: usize,
}

fn mark(cell: &Cell, theme: &Theme) -> Span<'static> {
    let style = match cell {
        Cell::Present | Cell::Project => Style::new(),
        Cell::Add(_) | Cell::Update(_) => theme.good().bold(),
        Cell::Remove => theme.error().bold(),
        Cell::Conflict | Cell::Changed | Cell::Outdated | Cell::Unsupported(_) | Cell::Stuck(_) => theme.warning(),
        Cell::Disabled | Cell::Missing | Cell::Deleted => theme.quiet(),
    };
    Span::styled(cell.mark(), style)
}

fn padded(span: Span<'static>, width: usize) -> [Span<'static>; 2] {
    let padding = Span::raw(" ".repeat(width.saturating_sub(span.width())));
    [span, padding]
}

/// Signs with their meanings, as many to a line as fit.
fn key(items: impl Iterator<Item = (Span<'static>, String)>, width: u16, theme: &Theme) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = Vec::new();
    for (sign, meaning) in items {
        let needed = sign.width() + 1 + meaning.width();
        let spans = vec![sign, Span::styled(format!(" {meaning}  "), theme.quiet())];
        match lines.last_mut().filter(|line| line.width() + needed <= width.into()) {
            Some(line) => line.spans.extend(spans),
            None => lines.push(spans.into()),
        }
    }
    lines
}

fn grid(plan: &Plan, selected: usize, width: u16, scene: &Scene) -> Vec<Line<'static>> {
    let (theme, room) = (scene.theme, usize::from(width));
    let agents: Vec<_> =
        plan.survey.clis.iter().map(|cli| (&cli.mode, scene.instance.registry.get(&cli.mode).ok())).collect();
    let longest = plan.rows.iter().map(|row| row.name.width()).max().unwrap_or(0).min(NAME_WIDTH);
    let has_modes =
        longest.min(LEAST_NAME_WIDTH) + agents.iter().map(|(mode, _)| mode.len() + 2).sum::<usize>() <= room;
    let heading = |&(mode, agent): &(&String, _)| match has_modes {
        true => (Span::styled(mode.clone(), theme.agent(agent)), mode.len() + 2),
        false => (theme.mark(agent), 2),
    };
    let (headings, widths): (Vec<_>, Vec<_>) = agents.iter().map(heading).unzip();
    let columns: usize = widths.iter().sum();
    let name_width = longest.min(room.saturating_sub(columns)).max(1);
    let line = |name: &str, style: Style, cells: Vec<Span<'static>>, summary: &str| {
        let name =
            padded(Span::styled(fit(name, name_width as u16), style), name_width + if has_modes { 2 } else { 1 });
        let cells = cells.into_iter().zip(&widths).flat_map(|(cell, &width)| padded(cell, width));
        let spare = room.saturating_sub(name_width + 2 + columns) as u16;
        let summary = (spare >= 8).then(|| Span::styled(fit(summary, spare), theme.quiet()));
        name.into_iter().chain(cells).chain(summary).collect::<Line>()
    };
    let mut lines = vec![line("", Style::new(), headings, "")];
    for (index, row) in plan.rows.iter().enumerate() {
        let style = if index == selected { Style::new().reversed() } else { Style::new() };
        let cells = row.cells.iter().map(|cell| mark(cell, theme)).collect();
        lines.push(line(&row.name, style, cells, row.summary.as_deref().unwrap_or_default()));
    }
    lines.push(Line::default());
    lines.extend(key(plan.legend().into_iter().map(|cell| (mark(cell, theme), cell.word().into())), width, theme));
    if !has_modes {
        lines.extend(key(agents.iter().map(|&(mode, agent)| (theme.mark(agent), mode.clone())), width, theme));
    }
    lines
}

fn section(title: &str, notes: &[Note], width: u16, theme: &Theme) -> Vec<Line<'static>> {
    let mut lines = Vec::from_iter((!notes.is_empty()).then(|| Line::styled(title.to_owned(), Style::new().bold())));
    for Note { tone, text } in notes {
        let style = match tone {
            Tone::Good => Style::new(),
            Tone::Quiet => theme.quiet(),
            Tone::Warning => theme.warning(),
            Tone::Error => theme.error(),
        };
        for (index, mut line) in wrapped(text, width.saturating_sub(2), style).into_iter().enumerate() {
            line.spans.insert(0, Span::raw(if index == 0 { "• " } else { "  " }));
            lines.push(line);
        }
    }
    lines
}

impl McpServers {
    fn lines(&self, width: u16, scene: &Scene) -> Vec<Line<'static>> {
        let theme = scene.theme;
        let Some(plan) = self.shown() else { return wrapped("Reading each CLI's servers…", width, theme.quiet()) };
        let (done, selected) = if self.single.is_some() { (&[][..], 0) } else { (&self.done[..], self.selected) };
        let mut changes = plan.changes();
        if changes.is_empty() && !plan.rows.is_empty() && done.is_empty() {
            changes.push(Note { tone: Tone::Quiet, text: plan.nothing_to_do().into() });
        }
        let mut parts = vec![
            if plan.rows.is_empty() {
                wrapped(NO_SERVERS, width, Style::new())
            } else {
                grid(plan, selected, width, scene)
            },
            section("Not possible", &self.refusal, width, theme),
            section("Done", done, width, theme),
            section("Plan", &changes, width, theme),
            section("Left alone", &plan.exceptions(), width, theme),
        ];
        parts.retain(|part| !part.is_empty());
        parts.join(&Line::default())
    }

    fn shown(&self) -> Option<&Arc<Plan>> {
        self.single.as_ref().or(self.overview.as_ref())
    }

    fn plan_to_apply(&self) -> Option<&Arc<Plan>> {
        self.shown().filter(|plan| !self.is_syncing && plan.files_to_change() > 0)
    }

    fn selection(&self) -> Option<(&Plan, &Row)> {
        let overview = self.overview.as_ref()?;
        Some((overview, overview.rows.get(self.selected)?))
    }

    /// The request to copy the selected server from the CLI after the one whose plan is shown.
    fn next_source(&self) -> Option<Request> {
        let (overview, row) = self.selection()?;
        let request = |mode: &str| Request::Sync { name: Some(row.name.clone()), from: Some(mode.into()) };
        let requests: Vec<Request> = overview.sources(row).into_iter().map(request).collect();
        let shown =
            requests.iter().position(|request| self.single.as_ref().is_some_and(|plan| plan.request == *request));
        requests.get(shown.map_or(0, |index| (index + 1) % requests.len())).cloned()
    }

    fn show_plan_for(&mut self, request: Option<Request>) {
        let (Some(overview), Some(request)) = (&self.overview, request) else { return };
        self.top = 0;
        match Plan::make(&overview.survey, request) {
            Ok(plan) => (self.single, self.refusal) = (Some(Arc::new(plan)), Vec::new()),
            Err(error) => self.refusal = vec![Note { tone: Tone::Error, text: format!("{error}.") }],
        }
    }

    /// Moves the selection through the servers, and past the last one scrolls to the notes.
    fn step(&mut self, step: isize) {
        let rows = if self.single.is_some() { 0 } else { self.overview.as_ref().map_or(0, |plan| plan.rows.len()) };
        let is_past_the_last = self.selected + 1 >= rows && (step > 0 || self.top > rows);
        if rows == 0 || is_past_the_last {
            self.top = self.top.saturating_add_signed(step);
        } else if step != 0 {
            self.selected = self.selected.saturating_add_signed(step).min(rows - 1);
            self.top = self.top.min(self.selected).max((self.selected + 2).saturating_sub(self.room));
        }
    }

    fn title(&self) -> String {
        match self.single.as_ref().map(|plan| &plan.request) {
            _ if self.is_syncing => "MCP servers: writing…".into(),
            Some(Request::Remove(name)) => format!("MCP servers: remove {}", fit(name, NAME_WIDTH as u16)),
            Some(Request::Sync { from: Some(mode), .. }) => format!("MCP servers: copy from {mode}"),
            _ => "MCP servers".into(),
        }
    }
}

impl Dialog for McpServers {
    fn draw(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let lines = self.lines(scene.layout.centered(WIDTH, 1).width.saturating_sub(4), scene);
        let title = &self.title();
        let area = canvas.dialog(scene.layout.centered(WIDTH, lines.len().min(200) as u16 + 4), title, scene.theme);
        let room = usize::from(area.height).saturating_sub(2);
        self.room = room;
        let last_top = lines.len().saturating_sub(room);
        self.top = self.top.min(last_top);
        for (y, line) in lines.into_iter().skip(self.top).take(room).enumerate() {
            canvas.line(row_of(area, y), line);
        }
        if self.top < last_top {
            canvas.line_at_right(row_of(area, room), Span::styled("↓ more", scene.theme.accent()));
        }
        canvas.hints(row_of(area, room + 1), &self.hints(scene), scene.theme);
    }

    fn handle(&mut self, event: &Event, _: &Scene) -> Outcome {
        let is_key = |c| event.is_key(KeyCode::Char(c));
        if let Event::McpPlanned(plan, done) = event {
            *self = Self { overview: Some(plan.clone()), done: done.clone(), room: self.room, ..Self::default() };
        } else if self.single.is_some() && (event.is_cancel() || is_key('n')) {
            (self.single, self.top) = (None, (self.selected + 2).saturating_sub(self.room));
        } else if is_key('f') {
            self.show_plan_for(self.next_source());
        } else if is_key('d') {
            self.show_plan_for(self.selection().map(|(_, row)| Request::Remove(row.name.clone())));
        } else if event.is_cancel() || is_key('n') || is_key('q') || matches!(event, Event::ClickOutside) {
            return Outcome::Close;
        // Not Enter, which is too easily pressed for something that writes to other programs' files.
        } else if let Some(plan) = self.plan_to_apply().filter(|_| is_key('y')).cloned() {
            self.is_syncing = true;
            return Outcome::Ask(Intent::SyncMcp(plan));
        }
        self.step(event.scroll_step());
        Outcome::Stay
    }

    fn hints(&self, _: &Scene) -> Vec<Hint> {
        let label = self.plan_to_apply().map(|plan| format!("Change {}", count(plan.files_to_change(), "file")));
        let apply = label.map(|label| Hint::new(KeyCode::Char('y'), &label));
        let mut hints = Vec::from_iter(apply);
        if self.selection().is_some() {
            let copy = if self.single.is_some() { "Next source" } else { "Copy from…" };
            hints.extend([Hint::new(KeyCode::Char('f'), copy), Hint::new(KeyCode::Char('d'), "Remove")]);
        }
        hints.push(Hint::new(KeyCode::Esc, if self.single.is_some() { "Back" } else { "Close" }));
        hints
    }
}
