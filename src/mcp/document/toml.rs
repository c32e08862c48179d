//! Edits TOML by splicing text, because writing a whole document back would change its line ends and the order of
//! its dotted keys.

use std::ops::Range;

use serde_json::Value;
use toml_edit::{Document, Item};

use super::{lookup, put};

/// A new server (`is_server`) gets a table at the end of the file. Any other new value goes under its table's header.
pub fn set(text: &str, keys: &[&str], value: Option<&Value>, is_server: bool) -> Option<String> {
    let document = Document::parse(text).ok()?;
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    // The nearest table with a header on the way down: how many keys lead to it, and where its first line can go.
    let (mut header_depth, mut under_header) = (0, 0);
    let mut item = document.as_item();
    for (depth, key) in keys.iter().enumerate() {
        if item.is_inline_table() {
            return set_inline(text, item, keys.split_at(depth), value);
        }
        if let Some(header) = header_of(item)
            && depth > 0
        {
            (header_depth, under_header) = (depth, whole_lines(text, header).end);
        }
        match item.get(key) {
            Some(inner) => item = inner,
            None if is_server => return append_table(text, keys, value?, newline),
            None => {
                let line_break = if under_header == 0 || text[..under_header].ends_with('\n') { "" } else { newline };
                let line = format!("{line_break}{} = {}{newline}", dotted(&keys[header_depth..]), toml_value(value?));
                return Some(spliced(text, under_header..under_header, &line));
            }
        }
    }
    match value {
        Some(value) if item.is_value() => Some(spliced(text, item.span()?, &toml_value(value))),
        Some(value) => set(&without(text, item)?, keys, Some(value), is_server),
        None => without(text, item),
    }
}

/// Changes a value inside `{ ... }`, which the first list of keys leads to.
fn set_inline(text: &str, table: &Item, (outer, inner): (&[&str], &[&str]), value: Option<&Value>) -> Option<String> {
    let span = table.span()?;
    if let ([key], Some(value)) = (inner, value)
        && table.get(key).is_none()
    {
        let comma = if table.as_inline_table()?.is_empty() { "" } else { "," };
        return Some(spliced(text, span.start + 1..span.start + 1, &format!(" {}{comma}", toml_pair(key, value))));
    }
    let document = serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()?;
    let mut changed = lookup(&document, outer)?.clone();
    put(&mut changed, inner, value)?;
    Some(spliced(text, span, &toml_value(&changed)))
}

fn append_table(text: &str, keys: &[&str], table: &Value, newline: &str) -> Option<String> {
    let mut edited = text.to_owned();
    while !edited.is_empty() && !edited.ends_with(&newline.repeat(2)) {
        edited += newline;
    }
    edited += &format!("[{}]{newline}", dotted(keys));
    edited.extend(table.as_object()?.iter().map(|(key, value)| toml_pair(key, value) + newline));
    Some(edited)
}

/// The text without the lines that define `item`, wherever they are. Lines that hold only a comment stay.
fn without(text: &str, item: &Item) -> Option<String> {
    let mut lines = Vec::new();
    find_lines(text, item, &mut lines)?;
    lines.sort_by_key(|range| range.start);
    let (mut kept, mut position) = (String::new(), 0);
    for range in lines {
        kept += text.get(position..range.start)?;
        position = range.end;
    }
    Some(kept + &text[position..])
}

fn find_lines(text: &str, item: &Item, lines: &mut Vec<Range<usize>>) -> Option<()> {
    let Item::Table(table) = item else {
        // A key is always on the line where its value starts.
        lines.push(whole_lines(text, item.span()?));
        return Some(());
    };
    if let Some(header) = header_of(item) {
        let mut line = whole_lines(text, header);
        // The blank line that sets a table apart goes with it.
        for line_break in ["\r\n", "\n"] {
            if text[..line.start].ends_with(&line_break.repeat(2)) {
                line.start -= line_break.len();
                break;
            }
        }
        lines.push(line);
    }
    table.iter().try_for_each(|(_, inner)| find_lines(text, inner, lines))
}

/// Where the `[header]` of a table starts, if it has one.
fn header_of(item: &Item) -> Option<Range<usize>> {
    let table = item.as_table().filter(|table| !table.is_implicit() && !table.is_dotted())?;
    table.span().map(|span| span.start..span.start)
}

fn whole_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let start = text[..span.start].rfind('\n').map_or(0, |index| index + 1);
    let end = text[span.end..].find('\n').map_or(text.len(), |index| span.end + index + 1);
    start..end
}

fn spliced(text: &str, span: Range<usize>, replacement: &str) -> String {
    [&text[..span.start], replacement, &text[span.end..]].concat()
}

fn dotted(keys: &[&str]) -> String {
    keys.iter().map(|key| toml_key(key)).collect::<Vec<_>>().join(".")
}

fn toml_key(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { key.into() } else { toml_value(&key.into()) }
}

fn toml_pair(key: &str, value: &Value) -> String {
    format!("{} = {}", toml_key(key), toml_value(value))
}

/// On one line, and with JSON's escapes, which every version of TOML has.
fn toml_value(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(toml_value).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            format!("{{ {} }}", map.iter().map(|(key, item)| toml_pair(key, item)).collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string().replace('\x7f', "\\u007f"),
    }
}
