use ratatui::layout::Position;

use super::*;
use crate::terminal::cell::{Style, text_of};
use crate::terminal::color::Color;
use crate::terminal::pen::Pen;

/// A terminal as DEC's manuals describe it, with margins, which no emulator crate has. It takes each code point
/// alone, and refuses any sequence that it was not told about.
struct Model {
    rows: Vec<Vec<Cell>>,
    x: usize,
    y: usize,
    pen: Pen,
    region: (usize, usize),
    margins: Option<(usize, usize)>,
    cursor_shown: bool,
}

impl Model {
    fn new(width: u16, height: u16, margins: bool) -> Self {
        let (width, height) = (usize::from(width), usize::from(height));
        let junk = Cell::new("?", 1, Style::default(), None);
        let (region, margins) = ((0, height), margins.then_some((0, width)));
        Self {
            rows: vec![vec![junk; width]; height],
            x: 0,
            y: 0,
            pen: Pen::default(),
            region,
            margins,
            cursor_shown: false,
        }
    }

    fn write(&mut self, x: usize, cell: Cell) {
        let row = &mut self.rows[self.y];
        match row[x].width {
            0 if cell.width > 0 && row[x - 1].width == 2 => row[x - 1] = Cell::default(),
            2 => row[x + 1] = Cell::default(),
            _ => {}
        }
        row[x] = cell;
    }
}

impl vte::Perform for Model {
    fn print(&mut self, c: char) {
        let (width, columns) = (char_width(c), self.rows[0].len());
        if width == 0 || self.x + usize::from(width) > columns {
            return;
        }
        self.write(self.x, Cell::new(&c.to_string(), width, self.pen.style, self.pen.link.as_ref()));
        if width == 2 {
            self.write(self.x + 1, Cell::right_half());
        }
        self.x += usize::from(width);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.x = 0,
            b'\n' => self.y += 1,
            8 => self.x -= 1,
            _ => panic!("control {byte}"),
        }
    }

    fn osc_dispatch(&mut self, parts: &[&[u8]], _: bool) {
        assert_eq!(parts[0], b"8");
        self.pen.apply_link(&parts[2..]);
    }

    fn csi_dispatch(&mut self, params: &vte::Params, intermediates: &[u8], _: bool, action: char) {
        let (width, height) = (self.rows[0].len(), self.rows.len());
        let arg = |n: usize, default: usize| {
            params.iter().nth(n).map(|p| usize::from(p[0])).filter(|&n| n > 0).unwrap_or(default)
        };
        let erased = Cell::blank(Style { bg: self.pen.style.bg, ..Style::default() });
        match (intermediates, action) {
            ([], 'm') => self.pen.apply_sgr(params),
            ([], 'H') => (self.y, self.x) = (arg(0, 1) - 1, arg(1, 1) - 1),
            ([], 'C') => self.x += arg(0, 1),
            ([], 'J') => self.rows = vec![vec![erased; width]; height],
            ([], 'K') => (self.x..width).for_each(|x| self.write(x, erased.clone())),
            ([], 'X') => (self.x..self.x + arg(0, 1)).for_each(|x| self.write(x, erased.clone())),
            ([], 'r') => (self.region, self.x, self.y) = ((arg(0, 1) - 1, arg(1, height)), 0, 0),
            ([], 's') if self.margins.is_some() => {
                (self.margins, self.x, self.y) = (Some((arg(0, 1) - 1, arg(1, width))), 0, 0)
            }
            ([], 'S' | 'T') => {
                let (before, (top, bottom), (left, right)) =
                    (self.rows.clone(), self.region, self.margins.unwrap_or((0, width)));
                for (y, x) in (top..bottom).flat_map(|y| (left..right).map(move |x| (y, x))) {
                    let source = if action == 'S' { y + arg(0, 1) } else { y.wrapping_sub(arg(0, 1)) };
                    self.rows[y][x] =
                        if (top..bottom).contains(&source) { before[source][x].clone() } else { erased.clone() };
                }
            }
            ([b'?'], 'h' | 'l') if arg(0, 0) == 25 => self.cursor_shown = action == 'h',
            ([b'?'], 'h' | 'l') if arg(0, 0) == 2026 => {}
            ([b' '], 'q') => {}
            _ => panic!("unexpected CSI {action}"),
        }
    }
}

fn random_text(rng: &mut fastrand::Rng, cells: &mut [Cell]) {
    let color = |rng: &mut fastrand::Rng| {
        *rng.choice(&[
            Color::DEFAULT,
            Color::DEFAULT,
            Color::indexed(3),
            Color::indexed(12),
            Color::indexed(99),
            Color::rgb([1, 2, 3]),
        ])
        .unwrap()
    };
    let (mut style, mut link, mut x) = (Style::default(), None, 0);
    cells.fill(Cell::default());
    let end = rng.usize(..=cells.len());
    while x < end {
        if rng.u8(..6) == 0 {
            let fancy = Style {
                fg: color(rng),
                bg: color(rng),
                underline_color: color(rng),
                underline: rng.u8(..3),
                flags: rng.u8(..) & rng.u8(..),
            };
            style = if rng.bool() { Style::default() } else { fancy };
            link = (rng.u8(..8) == 0).then(|| format!("http://h/{}", rng.u8(..2)).into());
        }
        let c = *rng.choice(&['a', 'b', 'c', 'd', ' ', '─', '你', '😀', '❯']).unwrap();
        cells[x] = Cell::new(&c.to_string(), char_width(c), style, link.as_ref());
        if let Some(next) = cells.get_mut(x + 1).filter(|_| char_width(c) == 2) {
            *next = Cell::right_half();
        }
        x += usize::from(char_width(c)) + if rng.u8(..20) == 0 { 12 } else { 0 };
    }
}

#[test]
fn any_sequence_of_frames_ends_in_the_right_screen() {
    let mut rng = fastrand::Rng::with_seed(6);
    let mut scrolls = [0, 0];
    for round in 0..400 {
        let margins = round % 2 == 0;
        let (width, height) = (rng.u16(8..70), rng.u16(3..20));
        let (left, top) = (rng.u16(..width / 3), rng.u16(..2));
        let pane = Rect::new(left, top, width - left - rng.u16(..3), height - top - rng.u16(..2));
        let (columns, rows) =
            (usize::from(pane.left())..pane.right().into(), usize::from(pane.top())..pane.bottom().into());
        let abilities = Abilities {
            margins,
            true_color: true,
            synchronized: rng.bool(),
            styled_underlines: true,
            narrow_emoji: false,
        };
        let mut painter = Painter { abilities, ..Painter::default() };
        let (mut frame, mut model) = (Frame::new(width, height), Model::new(width, height, margins));
        // A second opinion from an emulator that we did not write.
        let mut other = vt100::Parser::new(height.try_into().unwrap(), width.try_into().unwrap(), 0);
        (0..frame.height()).for_each(|y| random_text(&mut rng, frame.row_mut(y)));
        for _ in 0..12 {
            if rng.u8(..4) > 0 {
                let band = rows.start + rng.usize(..2).min(rows.len() - 1)..rows.end;
                let up = *rng.choice(&[1, 1, 2, 5, -1, -3]).unwrap();
                scroll::Scroll { rows: band, columns: columns.clone(), up }.apply(&mut frame);
            }
            for _ in 0..rng.usize(..3) {
                let start = rng.usize(..frame.width());
                let y = rng.usize(..frame.height());
                random_text(&mut rng, &mut frame.row_mut(y)[start..]);
            }
            frame.cursor = rng
                .bool()
                .then(|| Cursor { at: Position::new(rng.u16(..width), rng.u16(..height)), shape: rng.u8(..7) });
            let mut out = Vec::new();
            painter.budget = (rng.u8(..4) == 0).then(|| rng.usize(1..300));
            painter.paint(&mut frame, &[pane], &mut out);
            while painter.is_unfinished() && rng.u8(..8) > 0 {
                painter.paint(&mut frame, &[pane], &mut out);
            }
            vte::Parser::new().advance(&mut model, &out);
            other.process(&out);
            scrolls[usize::from(margins)] += usize::from(out.contains(&b'S') || out.contains(&b'T'));
            for y in (0..frame.height()).filter(|_| !painter.is_unfinished()) {
                assert_eq!(model.rows[y], frame.row(y), "round {round}, row {y}: {:?}", String::from_utf8_lossy(&out));
                if !margins {
                    assert_eq!(
                        other.screen().rows(0, width).nth(y).unwrap().trim_end(),
                        text_of(frame.row(y)).trim_end()
                    );
                }
            }
            let cursor = model.cursor_shown.then(|| Position::new(model.x as u16, model.y as u16));
            assert_eq!(cursor, frame.cursor.map(|cursor| cursor.at));
            assert_eq!((model.region, model.pen.link.is_some()), ((0, frame.height()), false));
        }
    }
    assert!(scrolls.iter().all(|&count| count > 300), "too few scrolls were tried: {scrolls:?}");
}

#[test]
fn a_scrolled_pane_costs_one_row_and_an_unchanged_frame_nothing() {
    let mut painter = Painter { abilities: Abilities { margins: true, ..Abilities::default() }, ..Painter::default() };
    let mut frame = Frame::new(120, 40);
    let costs = [0, 1, 1, 0].map(|first_line: u64| {
        for y in 0..40 {
            let mut rng = fastrand::Rng::with_seed(first_line + y as u64);
            frame.row_mut(y)[30..110].fill_with(|| Cell { ch: rng.lowercase(), ..Cell::default() });
            frame.row_mut(y)[0].ch = char::from(b'0' + y as u8);
        }
        let mut out = Vec::new();
        painter.paint(&mut frame, &[Rect::new(30, 0, 90, 40)], &mut out);
        out.len()
    });
    assert!(costs[0] > 3200 && costs[1] < 130 && costs[2] == 0 && costs[3] < 130, "{costs:?}");
}

#[test]
fn a_border_stays_put_on_a_terminal_that_groups_emoji_differently() {
    for (text, width) in [("➡️", 1), ("➡️", 2), ("🇧🇷", 2), ("👩‍💻", 2), ("👨‍👩‍👧‍👦", 2), ("👍🏽", 2)]
    {
        let (mut painter, mut frame, mut model) = (Painter::default(), Frame::new(16, 1), Model::new(16, 1, false));
        for with_emoji in [false, true, false] {
            frame.row_mut(0).fill(Cell { ch: '│', ..Cell::default() });
            if with_emoji {
                frame.row_mut(0)[4] = Cell::right_half();
                frame.row_mut(0)[5 - usize::from(width)] = Cell::new(text, width, Style::default(), None);
            }
            let mut out = Vec::new();
            painter.paint(&mut frame, &[], &mut out);
            vte::Parser::new().advance(&mut model, &out);
            assert_eq!(
                text_of(&model.rows[0]).matches('│').count(),
                16 - usize::from(width) * usize::from(with_emoji),
                "{text}"
            );
            assert_eq!(model.rows[0][5..], frame.row(0)[5..]);
        }
    }
}
