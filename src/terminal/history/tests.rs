use super::*;
use crate::terminal::cell::text_of;
use crate::terminal::color::Color;

const WIDTHS: Widths = Widths { joins_sequences: true, widens_emoji: true };

fn at(row: usize, column: usize) -> Point {
    Point { row, column }
}

fn padded() -> Dialect {
    Dialect { gutter: "┃".into(), bullets: "●".into(), wraps_words: true }
}

fn answer() -> History {
    let rows = [
        " ● A line that is too long for ┃",
        "   one row.                    ┃",
        "   See https://example.com/a?b ┃",
        "   =0123456789012345678901234& ┃",
        "   c=(1). Then:                ┃",
        "                               ┃",
        "   def f(x):                   ┃",
        "       return x                ┃",
        "   • one item that is long     ┃",
        "     enough to wrap, and wraps ┃",
        "   • two                       ┃",
    ];
    History::parse(&rows.join("\n"), 32, WIDTHS)
}

const ADDRESS: &str = "https://example.com/a?b=0123456789012345678901234&c=(1)";

#[test]
fn a_copy_has_no_gutter_or_padding_and_whole_lines() {
    let copy = |first, last| answer().copy(first, last, &padded());
    let expected = format!(
        "A line that is too long for one row.\nSee {ADDRESS}. Then:\n\ndef f(x):\n    return x\n\
         • one item that is long enough to wrap, and wraps\n• two"
    );
    assert_eq!(copy(at(0, 0), at(10, 31)), expected);
    assert_eq!(copy(at(6, 3), at(7, 31)), "def f(x):\n    return x");
    assert_eq!(copy(at(6, 7), at(7, 12)), "f(x):\n    return");
    assert_eq!(copy(at(7, 7), at(7, 31)), "return x");
}

#[test]
fn words_lines_and_links_are_whole() {
    let (history, dialect) = (answer(), padded());
    let text = |(first, last)| history.copy(first, last, &dialect);
    assert_eq!(text(history.word_at(at(3, 9), &dialect)), ADDRESS);
    assert_eq!(text(history.word_at(at(1, 8), &dialect)), "row");
    assert_eq!(text(history.line_at(1, &dialect)), "A line that is too long for one row.");
    assert_eq!(history.links(&dialect), [ADDRESS]);
    let marked = History::parse("\x1b]8;;http://h/a\x1b\\a label\x1b]8;;\x1b\\ (http://h/b)", 40, WIDTHS);
    assert_eq!(marked.links(&Dialect::default()), ["http://h/b", "http://h/a"]);
}

#[test]
fn pens_carry_over_lines_and_line_drawing_is_translated() {
    let history = History::parse("a\x1b[31mb\n\x0elqk\x0f\tq", 20, WIDTHS);
    assert_eq!([0, 1].map(|row| history.cells(row)[0].style.fg), [Color::DEFAULT, Color::indexed(1)]);
    assert_eq!(text_of(&history.cells(1)).trim_end(), "┌─┐     q");
}

#[test]
fn search_ignores_case_unless_asked_and_goes_round() {
    let history = History::parse("你好 Érror\nx\nwrapped érror", 10, WIDTHS);
    let (upper, lower) = ((at(0, 5), at(0, 9)), (at(2, 8), at(3, 2)));
    assert_eq!(history.find("érror", at(3, 9), false), Some(lower));
    assert_eq!(history.find("érror", lower.0, false), Some(upper));
    assert_eq!(history.find("érror", lower.0, true), Some(upper));
    assert_eq!(history.find("Érror", upper.0, true), Some(upper));
    assert_eq!(history.find("absent", upper.0, true), None);
}

#[test]
fn a_part_is_found_in_the_whole_after_rows_have_dropped_off() {
    let lines = |range: Range<usize>| History::parse(&range.map(|n| format!("{n}\n")).collect::<String>(), 9, WIDTHS);
    assert_eq!(lines(0..900).rows_above(&lines(500..600), 500), 500);
    assert_eq!(lines(70..990).rows_above(&lines(500..600), 500), 430);
}

#[test]
fn any_text_is_copied_as_it_was_written_at_any_width() {
    let pieces = ["a", "bc ", "你", "👩‍💻", "e\u{301}", "➡️", "x\n", "http://h)", "●", "┃"];
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..500 {
        let text: String = (0..rng.usize(..30)).map(|_| *rng.choice(&pieces).unwrap()).chain(["."]).collect();
        let history = History::parse(&text, rng.u16(2..20), WIDTHS);
        assert_eq!(history.copy(at(0, 0), at(history.row_count() - 1, 99), &Dialect::default()), text);
        let point = at(rng.usize(..history.row_count()), rng.usize(..history.columns()));
        let (first, last) = history.word_at(point, &padded());
        history.copy(first, last, &padded());
        history.links(&padded());
        history.find("你", point, rng.bool());
    }
}
