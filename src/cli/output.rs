//! Prints results. Names and paths may come from anywhere, so they are made printable first.

use std::io::{self, Write};

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::terminal::printable;

pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

/// For the person, not for a script.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn json(value: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value:#}")
}

pub fn table<const COLUMNS: usize>(
    heading: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> io::Result<()> {
    let rows: Vec<_> =
        [heading.map(String::from)].into_iter().chain(rows.map(|row| row.map(|cell| printable(&cell)))).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let padded = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    let text: String = rows
        .iter()
        .map(|row| row.iter().zip(widths).map(padded).collect::<String>().trim_end().to_owned() + "\n")
        .collect();
    io::stdout().write_all(text.as_bytes())
}
