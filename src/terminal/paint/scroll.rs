//! Finds rows that only moved between two frames.

use std::collections::HashMap;
use std::ops::Range;

use ratatui::layout::Rect;

use crate::terminal::cell::Cell;
use crate::terminal::frame::Frame;

#[derive(Debug)]
pub struct Scroll {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// Negative for down.
    pub up: isize,
}

/// About what the sequences for one scroll cost, in bytes.
const SCROLL_COST: isize = 32;
/// About what it costs to move to a row and set a colour there.
const ROW_COST: isize = 10;
/// A scrollbar at the pane's right edge stays put while the text moves.
const SCROLLBAR: usize = 2;

/// The one scroll that saves most in painting `pane`, if any saves something.
pub fn find(old: &Frame, new: &Frame, pane: Rect, margins: bool) -> Option<Scroll> {
    let rows = usize::from(pane.top())..usize::from(pane.bottom()).min(new.height());
    let own = usize::from(pane.left())..usize::from(pane.right()).min(new.width());
    if own.len() <= SCROLLBAR {
        return None;
    }
    let up = likeliest_shift(old, new, rows.clone(), own.start..own.end - SCROLLBAR)?;
    // Without margins, whatever is beside the pane moves too, and its repair counts against the scroll.
    let is_cut = |y, x| old.row(y).get(x).is_some_and(|cell: &Cell| cell.width == 0);
    let fits_margins = margins && !rows.clone().any(|y| is_cut(y, own.start) || is_cut(y, own.end));
    let columns = if fits_margins { own } else { 0..new.width() };

    let blank = vec![Cell::default(); columns.len()];
    let cost = |from: &[Cell], y: usize| {
        let differing = from.iter().zip(&new.row(y)[columns.clone()]).filter(|(a, b)| a != b).count() as isize;
        differing + if differing > 0 { ROW_COST } else { 0 }
    };
    let from_old = |source: usize, y: usize| cost(&old.row(source)[columns.clone()], y);

    // Number the rows in the direction of travel, so that each takes the content of the one `distance` later.
    let order: Vec<usize> = if up > 0 { rows.collect() } else { rows.rev().collect() };
    let distance = up.unsigned_abs();
    let unmoved: Vec<isize> = order.iter().map(|&y| from_old(y, y)).collect();
    let if_cleared: Vec<isize> = order.iter().zip(&unmoved).map(|(&y, unmoved)| unmoved - cost(&blank, y)).collect();
    let (mut best, mut best_saving) = (None, SCROLL_COST);
    let (mut first, mut saving) = (0, 0);
    for last in 0..order.len() - distance {
        if saving <= 0 {
            (first, saving) = (last, 0);
        }
        saving += unmoved[last] - from_old(order[last + distance], order[last]);
        let total = saving + if_cleared[last + 1..][..distance].iter().sum::<isize>();
        if total > best_saving {
            (best, best_saving) = (Some((order[first], order[last + distance])), total);
        }
    }
    best.map(|(a, b)| Scroll { rows: a.min(b)..a.max(b) + 1, columns, up })
}

/// Each changed row votes for the distances to old rows with its text, by how much text that is.
fn likeliest_shift(old: &Frame, new: &Frame, rows: Range<usize>, columns: Range<usize>) -> Option<isize> {
    let digest = |frame: &Frame, y: usize| {
        frame.row(y)[columns.clone()].iter().fold((0u64, 0usize), |(hash, ink), cell| {
            (
                (hash.rotate_left(5) ^ u64::from(cell.ch)).wrapping_mul(0x517c_c1b7_2722_0a95),
                ink + usize::from(cell.ch != ' '),
            )
        })
    };
    let before: Vec<(u64, usize)> = rows.clone().map(|y| digest(old, y)).collect();
    let mut votes: HashMap<isize, usize> = HashMap::new();
    for (index, y) in rows.enumerate() {
        let now = digest(new, y);
        if now != before[index] && now.1 > 0 {
            for (source, _) in before.iter().enumerate().filter(|(_, then)| **then == now) {
                *votes.entry(source as isize - index as isize).or_default() += now.1;
            }
        }
    }
    votes.into_iter().max_by_key(|&(up, ink)| (ink, -up.abs(), up)).map(|(up, _)| up)
}

impl Scroll {
    /// Does to `frame` what the terminal does.
    pub fn apply(&self, frame: &mut Frame) {
        let order: Vec<usize> =
            if self.up > 0 { self.rows.clone().collect() } else { self.rows.clone().rev().collect() };
        let mut moving = vec![Cell::default(); self.columns.len()];
        for (index, &y) in order.iter().enumerate() {
            match order.get(index + self.up.unsigned_abs()) {
                Some(&source) => moving.swap_with_slice(&mut frame.row_mut(source)[self.columns.clone()]),
                None => moving.fill(Cell::default()),
            }
            frame.row_mut(y)[self.columns.clone()].swap_with_slice(&mut moving);
        }
    }
}
