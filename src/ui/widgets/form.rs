//! Labelled fields above each other, which fold up and scroll to fit any screen.

use std::collections::HashMap;

use crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Message, TextInput};
use crate::ui::canvas::{Canvas, Hint, Scene, Target, fit_end, inset_left, page_start, row_of};
use crate::ui::dialogs::Event;
use crate::ui::theme::Theme;

const MAX_OPTION_ROWS: usize = 12;
const MAX_SUGGESTIONS: usize = 6;
/// Kept for the message under a form, so that the fields stay put as it changes.
pub const MESSAGE_ROWS: usize = 3;
const TEXT_AREA_ROWS: usize = 3;
/// The other fields fold up before the open one has fewer rows than this.
const OPEN_ROWS: usize = 7;
/// The item of a click on a field itself, not on one of its options or suggestions.
const WHOLE_FIELD: usize = usize::MAX;

pub struct Field {
    label: &'static str,
    pub is_shown: bool,
    /// A field has text or else options.
    pub input: Option<TextInput>,
    pub options: Vec<Line<'static>>,
    pub chosen: usize,
    pub suggestions: Vec<String>,
    /// What is shown after a suggestion, or after the text if that is the same.
    pub notes: HashMap<String, String>,
    /// Tab fills in what all the suggestions share, as in a shell.
    pub completes: bool,
    /// For a toggle, whose one option says what it does.
    pub is_on: Option<bool>,
}

impl Field {
    pub fn choice(label: &'static str, chosen: usize) -> Self {
        Self {
            label,
            is_shown: true,
            input: None,
            options: Vec::new(),
            chosen,
            suggestions: Vec::new(),
            notes: HashMap::new(),
            completes: false,
            is_on: None,
        }
    }

    pub fn text(label: &'static str, input: TextInput) -> Self {
        Self { input: Some(input), ..Self::choice(label, 0) }
    }

    pub fn toggle(label: &'static str, text: &'static str, is_on: bool) -> Self {
        Self { is_on: Some(is_on), options: vec![text.into()], ..Self::choice(label, 0) }
    }

    fn is_list(&self) -> bool {
        self.input.is_none() && self.is_on.is_none()
    }

    pub fn value(&self) -> Option<String> {
        self.input.as_ref().filter(|_| self.is_shown)?.value()
    }

    pub fn set(&mut self, text: &str) {
        self.input.iter_mut().for_each(|input| input.set(text));
    }

    pub fn set_placeholder(&mut self, text: &str) {
        self.input.iter_mut().for_each(|input| input.placeholder = text.into());
    }

    /// `limit` is the most rows that any field may take.
    fn height(&self, limit: usize) -> usize {
        if self.is_shown { self.full_height(limit) } else { 0 }
    }

    fn full_height(&self, limit: usize) -> usize {
        match &self.input {
            Some(input) if input.is_multiline => TEXT_AREA_ROWS.min(limit),
            Some(_) => 1,
            None => self.options.len().clamp(1, limit),
        }
    }
}

pub struct Form {
    pub fields: Vec<Field>,
    pub focus: usize,
    highlighted: Option<usize>,
    /// The field of several rows that had the focus last. On a small screen it gets the most room.
    open: usize,
}

impl Form {
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields, focus: 0, highlighted: None, open: 0 }
    }

    pub fn focus_on(&mut self, index: usize) {
        (self.focus, self.highlighted) = (index, None);
        if self.fields[index].height(MAX_OPTION_ROWS) > 1 {
            self.open = index;
        }
    }

    fn move_focus(&mut self, step: isize) {
        let count = self.fields.len() as isize;
        let mut order = (1..=count).map(|steps| (self.focus as isize + steps * step).rem_euclid(count) as usize);
        self.focus_on(order.find(|&index| self.fields[index].is_shown).unwrap_or(self.focus));
    }

    /// So that Enter takes the first of the focused field's suggestions.
    pub fn highlight_first(&mut self) {
        if !self.fields[self.focus].suggestions.is_empty() {
            self.highlighted = Some(0);
        }
    }

    /// Whether Enter and Esc are for the list of suggestions just now.
    pub fn is_suggesting(&self) -> bool {
        self.highlighted.is_some()
    }

    /// Returns the field whose value changed, if one did.
    pub fn handle(&mut self, event: &Event) -> Option<usize> {
        let focus = self.focus;
        let code = match *event {
            Event::Key(key) => key.code,
            Event::Wheel(rows) => {
                if rows < 0 {
                    KeyCode::Up
                } else {
                    KeyCode::Down
                }
            }
            Event::Click(index, item) => {
                self.focus_on(index);
                return self.take(item).then_some(index);
            }
            _ => KeyCode::Null,
        };
        let step = if matches!(code, KeyCode::Up | KeyCode::Left | KeyCode::BackTab) { -1 } else { 1 };
        let field = &mut self.fields[focus];
        let changed = match (code, &mut field.input, self.highlighted) {
            (KeyCode::Tab | KeyCode::Enter, _, Some(index)) => self.take(index),
            (KeyCode::Esc, ..) => {
                self.highlighted = None;
                false
            }
            (KeyCode::Tab, Some(input), _)
                if field.completes
                    && shared_start(&field.suggestions).len() > input.text().len()
                    && !input.text().ends_with('/') =>
            {
                input.set(shared_start(&field.suggestions));
                true
            }
            (KeyCode::Char(' ') | KeyCode::Left | KeyCode::Right, ..) if field.is_on.is_some() => self.take(0),
            (KeyCode::Up | KeyCode::Down, ..) if field.is_on.is_some() => {
                self.move_focus(step);
                false
            }
            (KeyCode::Up | KeyCode::Down | KeyCode::Left | KeyCode::Right, None, _) => {
                let next = (field.chosen as isize + step).checked_rem_euclid(field.options.len() as isize);
                self.take(next.unwrap_or(0) as usize)
            }
            (KeyCode::Up | KeyCode::Down, _, highlighted)
                if !field.suggestions.is_empty() && (highlighted.is_some() || step > 0) =>
            {
                let next = highlighted.map_or(Some(0), |index| index.checked_add_signed(step));
                self.highlighted = next.map(|index| index.min(field.suggestions.len() - 1));
                false
            }
            (KeyCode::Up | KeyCode::Down, Some(input), _) => {
                if !input.move_vertically(step) {
                    self.move_focus(step);
                }
                false
            }
            (KeyCode::Tab | KeyCode::BackTab, ..) => {
                self.move_focus(step);
                false
            }
            (_, Some(input), _) => input.handle(event),
            _ => false,
        };
        self.highlighted.take_if(|_| changed);
        changed.then_some(focus)
    }

    /// Takes an option or a suggestion of the focused field, and says whether there was one to take.
    fn take(&mut self, item: usize) -> bool {
        let field = &mut self.fields[self.focus];
        if let Some(is_on) = &mut field.is_on {
            *is_on ^= true;
            return true;
        }
        if let Some(text) = field.suggestions.get(item).cloned() {
            field.set(&text);
            return true;
        }
        item < field.options.len() && std::mem::replace(&mut field.chosen, item) != item
    }

    /// The rows that it would like. Hidden fields count, so that a dialog does not jump as they come and go.
    pub fn height(&self) -> u16 {
        self.fields
            .iter()
            .filter(|field| field.input.is_some() || !field.options.is_empty())
            .map(|field| field.full_height(MAX_OPTION_ROWS) + usize::from(field.is_list()))
            .sum::<usize>() as u16
    }

    /// Each field's first row and its height. Where there is room, a blank row follows each list.
    fn arrange(&self, room: usize) -> Vec<(usize, usize)> {
        let heights = |open: usize, others: usize| {
            let fields = self.fields.iter().enumerate();
            fields.map(move |(index, field)| field.height(if index == self.open { open } else { others }))
        };
        let limits = || (1..=MAX_OPTION_ROWS).rev();
        let others =
            limits().find(|&others| heights(others.max(OPEN_ROWS), others).sum::<usize>() <= room).unwrap_or(1);
        let open = limits().find(|&open| heights(open, others).sum::<usize>() <= room).unwrap_or(1);
        let gaps = || self.fields.iter().map(|field| usize::from(field.is_shown && field.is_list()));
        let is_spaced = heights(MAX_OPTION_ROWS, MAX_OPTION_ROWS).chain(gaps()).sum::<usize>() <= room;
        let place = |next: &mut usize, (height, gap)| {
            let top = *next;
            *next += height + if is_spaced { gap } else { 0 };
            Some((top, height))
        };
        heights(open, others).zip(gaps()).scan(0, place).collect()
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, theme: &Theme) {
        let room = usize::from(area.height);
        let places = self.arrange(room);
        let scroll = (places[self.focus].0 + 1).saturating_sub(room);
        let label_width = self.fields.iter().map(|field| field.label.len() as u16).max().unwrap_or(0)
            + if area.width < 50 { 2 } else { 4 };
        let rows_of = |index: usize| {
            let (top, height) = places[index];
            Rect { height: height as u16, ..row_of(area, top.checked_sub(scroll).unwrap_or(room)) }.intersection(area)
        };
        for (index, field) in self.fields.iter().enumerate().filter(|(index, _)| !rows_of(*index).is_empty()) {
            let (rows, has_focus) = (rows_of(index), index == self.focus);
            let label = format!("{}{}", if has_focus { "▌" } else { " " }, field.label);
            canvas.line(rows, Span::styled(label, if has_focus { theme.accent().bold() } else { theme.quiet() }));
            canvas.on_click(rows, Target::Item(index, WHOLE_FIELD));
            let rows = inset_left(rows, label_width);
            match &field.input {
                Some(input) => {
                    canvas.buffer.set_style(rows, if has_focus { theme.current() } else { Style::new() });
                    let text = input.value().unwrap_or(input.placeholder.clone());
                    let rest = draw_note(canvas, rows, field.notes.get(&text), theme);
                    input.draw(canvas, rest, has_focus, theme);
                }
                None => self.draw_options(canvas, rows, index, theme),
            }
        }
        self.draw_suggestions(canvas, rows_of(self.focus), label_width, theme);
    }

    fn draw_options(&self, canvas: &mut Canvas, area: Rect, index: usize, theme: &Theme) {
        let field = &self.fields[index];
        let (count, room) = (field.options.len(), usize::from(area.height));
        let start = page_start(field.chosen, count, room);
        let width = field.options.iter().map(|option| option.width() as u16 + 3).max().unwrap_or(0).min(area.width);
        for (item, option) in field.options.iter().enumerate().skip(start).take(room) {
            let (row, is_chosen) = (row_of(area, item - start), item == field.chosen);
            let is_marked = field.is_on.unwrap_or(is_chosen);
            canvas
                .line(row, if is_marked { Span::styled("●", theme.accent()) } else { Span::styled("○", theme.line()) });
            // The note at an option's end is left out where it would be cut.
            let free = usize::from(row.width).saturating_sub(if room < count { 8 } else { 2 });
            let kept = if option.width() > free { option.spans.len().max(2) - 1 } else { option.spans.len() };
            canvas
                .line(inset_left(row, 2), Line::from_iter(option.spans.iter().take(kept).cloned()).style(option.style));
            canvas.on_click(row, Target::Item(index, item));
            if is_chosen && index == self.focus {
                canvas.buffer.set_style(Rect { width, ..row }, theme.selected());
            }
        }
        if room < count {
            let more = canvas.line_at_right(
                row_of(area, room - 1),
                Span::styled(format!(" {}/{count}↓", field.chosen + 1), theme.quiet()),
            );
            canvas.on_click(more, Target::Item(index, (start + room) % count));
        }
    }

    /// A list that drops down over whatever is below the field.
    fn draw_suggestions(&self, canvas: &mut Canvas, field: Rect, indent: u16, theme: &Theme) {
        let suggestions = &self.fields[self.focus].suggestions;
        let room = usize::from(canvas.buffer.area.height.saturating_sub(field.bottom() + 1))
            .min(MAX_SUGGESTIONS)
            .min(suggestions.len());
        let area = Rect { y: field.bottom(), height: room as u16, ..field };
        canvas.fill(area, Style::new());
        let area = inset_left(area, indent);
        canvas.buffer.set_style(area, theme.bar());
        let start = page_start(self.highlighted.unwrap_or(0), suggestions.len(), room);
        for (item, text) in suggestions.iter().enumerate().skip(start).take(room) {
            let row = row_of(area, item - start);
            let rest = draw_note(canvas, row, self.fields[self.focus].notes.get(text), theme);
            canvas.line(
                rest,
                vec![Span::styled("› ", theme.accent()), Span::raw(fit_end(text, rest.width.saturating_sub(2)))],
            );
            canvas.on_click(row, Target::Item(self.focus, item));
            if self.highlighted == Some(item) {
                canvas.buffer.set_style(row, theme.selected());
            }
        }
    }
}

/// Draws a note at the right end of a row, and returns what is left of the row.
fn draw_note(canvas: &mut Canvas, row: Rect, note: Option<&String>, theme: &Theme) -> Rect {
    let Some(note) = note else { return row };
    let taken = canvas.line_at_right(row, Span::styled(format!(" {note} "), theme.quiet()));
    Rect { width: row.width.saturating_sub(taken.width), ..row }
}

fn shared_start(texts: &[String]) -> &str {
    let Some(first) = texts.first() else { return "" };
    let ends = first.char_indices().map(|(index, c)| index + c.len_utf8());
    &first[..ends.take_while(|&end| texts.iter().all(|text| text.starts_with(&first[..end]))).last().unwrap_or(0)]
}

/// Draws a form's dialog, with a message and buttons under the fields. Returns where the fields go, to be drawn last.
pub fn draw_frame(
    canvas: &mut Canvas,
    scene: &Scene,
    title: &str,
    width: u16,
    form: &Form,
    message: &Message,
    buttons: &[Hint],
) -> Rect {
    let theme = scene.theme;
    let width = width.min(scene.layout.screen.width);
    let lines = message.lines(width - 4, theme);
    let wanted = form.height() + lines.len().max(MESSAGE_ROWS) as u16 + 5;
    let area = canvas.dialog(scene.layout.centered(width, wanted), title, theme);
    let is_roomy = area.height + 2 >= wanted;
    let height = usize::from(area.height);
    // On a small screen a note gets what the fields can spare, and an error gets half.
    let spare = height.saturating_sub(form.fields.iter().filter(|field| field.is_shown).count() + 2);
    let limit = if matches!(message, Message::Failure(_)) { spare.max(height / 2) } else { spare };
    let message_rows = if is_roomy { lines.len().max(MESSAGE_ROWS) } else { lines.len().max(MESSAGE_ROWS).min(limit) };
    let top = height.saturating_sub(message_rows + 1);
    canvas.line(row_of(area, top.saturating_sub(1)), Span::styled("─".repeat(area.width.into()), theme.line()));
    for (y, line) in lines.into_iter().take(message_rows).enumerate() {
        canvas.line(row_of(area, top + y), line);
    }
    canvas.hints(row_of(area, height.saturating_sub(1)), buttons, theme);
    let padding = u16::from(is_roomy);
    Rect { y: area.y + padding, height: (top as u16).saturating_sub(1 + padding), ..area }
}
