//! How the Changes view looks. Only the rows on the screen are built.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{ChangesView, DIFF, FILES};
use crate::case::changes::{Change, Changes, DiffLine, Kind, LineKind};
use crate::config::shorten_home;
use crate::terminal::count;
use crate::ui::canvas::{Canvas, Scene, Target, fit, fit_end, inset_left, page_start, row_of};
use crate::ui::theme::Theme;
use crate::ui::widgets::Message;

/// In less room than this, the files go above the diff.
const SIDE_BY_SIDE: u16 = 100;

fn counts((added, removed): (usize, usize), theme: &Theme) -> Line<'static> {
    let part = |sign, number, style| (number > 0).then(|| Span::styled(format!(" {sign}{number}"), style));
    [part('+', added, theme.good()), part('-', removed, theme.error().not_bold())].into_iter().flatten().collect()
}

fn letter(kind: &Kind, theme: &Theme) -> Span<'static> {
    let (letter, style) = match kind {
        Kind::Added => ("A ", theme.good()),
        Kind::Modified => ("M ", theme.warning()),
        Kind::Deleted => ("D ", theme.error()),
        Kind::Renamed { .. } => ("R ", theme.accent()),
        Kind::Untracked => ("? ", theme.good()),
        Kind::Conflicted => ("! ", theme.error()),
    };
    Span::styled(letter, style.bold())
}

fn summary(changes: &Changes, theme: &Theme) -> Line<'static> {
    let lines = changes.files.iter().filter_map(|file| file.lines);
    let total = lines.fold((0, 0), |total, lines| (total.0 + lines.0, total.1 + lines.1));
    let mut line = Line::raw(count(changes.files.len(), "file"));
    line.spans.extend(counts(total, theme));
    line.spans.extend(changes.review.iter().map(|review| Span::styled(format!(" · {}", review.work), theme.quiet())));
    line
}

fn draw_message(canvas: &mut Canvas, area: Rect, message: &Message, theme: &Theme) {
    for (y, line) in message.lines(area.width, theme).into_iter().enumerate() {
        canvas.line(row_of(area, y), line);
    }
}

impl ChangesView {
    pub(super) fn draw_all(&mut self, canvas: &mut Canvas, scene: &Scene) {
        let theme = scene.theme;
        let title = match self.changes().and_then(|changes| changes.review.as_ref()).map(|ours| &ours.worktree.mark) {
            Some(mark) => format!("Changes: {} against {}", mark.branch, mark.base.as_deref().unwrap_or("its start")),
            None => format!("Changes: {} since its last commit", shorten_home(&self.folder)),
        };
        let area = canvas.dialog(scene.layout.large(), &title, theme);
        let changes = match self.listed.clone() {
            None => return draw_message(canvas, area, &Message::Note("Reading…".into()), theme),
            Some(Err(failure)) => return draw_message(canvas, area, &Message::Failure(failure), theme),
            Some(Ok(changes)) => changes,
        };
        let Some(file) = changes.files.get(self.selected) else {
            return draw_message(canvas, area, &Message::Note("No changes.".into()), theme);
        };
        canvas.line(area, summary(&changes, theme));
        let area = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
        let (files, diff) = if area.width >= SIDE_BY_SIDE {
            let width = (area.width / 3).min(56);
            (Rect { width, ..area }, inset_left(area, width + 2))
        } else {
            let height = changes.files.len().min((area.height / 4).max(1).into()).min(area.height.into()) as u16;
            (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
        };
        self.draw_files(canvas, files, &changes.files, theme);
        self.draw_heading(canvas, diff, file, changes.files.len(), theme);
        self.draw_diff(canvas, Rect { y: diff.y + 1, height: diff.height.saturating_sub(1), ..diff }, theme);
    }

    fn draw_files(&self, canvas: &mut Canvas, area: Rect, files: &[Change], theme: &Theme) {
        let room = usize::from(area.height);
        let start = page_start(self.selected, files.len(), room);
        for (index, file) in files.iter().enumerate().skip(start).take(room) {
            let (row, is_selected) = (row_of(area, index - start), index == self.selected);
            let counts = canvas.line_at_right(row, counts(file.lines.unwrap_or_default(), theme));
            let name = fit_end(&file.path.to_string_lossy(), row.width.saturating_sub(counts.width + 3));
            let edge = Span::styled(if is_selected { "▌" } else { " " }, theme.accent());
            canvas.line(row, vec![edge, letter(&file.kind, theme), Span::raw(name)]);
            canvas.on_click(row, Target::Item(FILES, index));
            if is_selected {
                canvas.buffer.set_style(row, if self.focus == FILES { theme.selected() } else { theme.current() });
            }
        }
    }

    fn draw_heading(&self, canvas: &mut Canvas, area: Rect, file: &Change, total: usize, theme: &Theme) {
        let name = match &file.kind {
            Kind::Renamed { from } => format!("{} → {}", from.display(), file.path.display()),
            _ => file.path.display().to_string(),
        };
        canvas.line(area, Span::styled("─".repeat(area.width.into()), theme.line()));
        let place = canvas.line_at_right(area, Span::styled(format!(" {}/{total}", self.selected + 1), theme.quiet()));
        let name = fit_end(&name, area.width.saturating_sub(place.width + 2)) + " ";
        let drawn = canvas.line(area, Span::raw(name));
        let plain = Style::reset().bold();
        canvas.buffer.set_style(drawn, if self.focus == DIFF { plain.patch(theme.selected()) } else { plain });
        canvas.on_click(area, Target::Item(DIFF, 0));
    }

    fn draw_diff(&mut self, canvas: &mut Canvas, area: Rect, theme: &Theme) {
        self.page = usize::from(area.height);
        let diff = match self.diff.as_ref().filter(|(index, _)| *index == self.selected) {
            None => return,
            Some((_, Err(failure))) => return draw_message(canvas, area, &Message::Failure(failure.clone()), theme),
            Some((_, Ok(diff))) => diff,
        };
        self.top = self.top.min(diff.len().saturating_sub(self.page));
        let shown = &diff[self.top..diff.len().min(self.top + self.page)];
        let digits = shown.iter().filter_map(|line| line.number).max().unwrap_or(0).to_string().len().max(3);
        let room = area.width.saturating_sub(digits as u16 + 2);
        let longest = shown.iter().map(|line| Span::raw(&line.text).width()).max().unwrap_or(0);
        self.left = self.left.min(longest.saturating_sub(room.into()));
        for (y, DiffLine { kind, number, text }) in shown.iter().enumerate() {
            let (sign, style) = match kind {
                LineKind::Added => ('+', theme.added()),
                LineKind::Removed => ('-', theme.removed()),
                LineKind::Context => (' ', Style::new()),
                LineKind::Hunk => (' ', theme.accent()),
                LineKind::Note => (' ', theme.quiet()),
            };
            let text: String = text.chars().skip(number.map_or(0, |_| self.left)).collect();
            let number = number.map(|number| number.to_string()).unwrap_or_default();
            let row = row_of(area, y);
            canvas.line(row, Span::styled(format!("{number:>digits$}"), theme.quiet()));
            let row = inset_left(row, digits as u16 + 1);
            canvas.buffer.set_style(row, style);
            canvas.line(row, Span::raw(format!("{sign}{}", fit(&text, room))));
        }
        if self.top + self.page < diff.len() {
            canvas.line_at_right(row_of(area, self.page.saturating_sub(1)), Span::styled(" ↓ more", theme.accent()));
        }
    }
}
