//! Parses another program's JSON or TOML, and changes one entry in it with the rest left as it is.

mod json;
mod toml;

use std::ops::Range;
use std::path::Path;

use jsonc_parser::ParseOptions;
use serde_json::{Value, json};

use super::Error;
use super::dialect::Fields;
use crate::config::{line_at, pasted};

const BOM: char = '\u{feff}';

#[derive(Debug, Clone, Copy)]
pub enum Format {
    /// With what the CLI accepts beyond plain JSON.
    Json {
        comments: bool,
        trailing_commas: bool,
    },
    Toml,
}

impl Format {
    /// Always an object, which for a blank file is empty.
    pub fn parse(self, path: &Path, text: &str) -> Result<Value, Error> {
        let text = text.trim_start_matches(BOM);
        let invalid = |span: Option<Range<usize>>, cause: &str| Error::Invalid {
            path: path.into(),
            line: span.as_ref().map(|span| line_at(text, span.start)),
            cause: span.and_then(|span| pasted(text, span)).map_or(cause.to_lowercase(), String::from),
        };
        let parsed = match self {
            Self::Json { .. } => jsonc_parser::parse_to_serde_value(text, &self.options())
                .map_err(|error| invalid(Some(error.range().start..error.range().end), &error.kind().to_string()))?,
            Self::Toml => text
                .parse::<::toml::Table>()
                .map(|table| serde_json::to_value(table).unwrap_or_default())
                .map_err(|error| invalid(error.span(), error.message()))?,
        };
        match parsed {
            Value::Null => Ok(json!({})),
            Value::Object(_) => Ok(parsed),
            _ => Err(invalid(None, "it does not hold an object")),
        }
    }

    /// The text with the entry at `keys` added, changed, or with None removed. The result is parsed again, to be sure
    /// that nothing else changed.
    pub fn set(self, path: &Path, text: &str, keys: &[&str], entry: Option<&Value>) -> Result<String, Error> {
        let refused = || Error::Invalid {
            path: path.into(),
            line: None,
            cause: format!("`{}` is written twice, or in a way that cannot be edited", keys.first().unwrap_or(&"")),
        };
        let mut expected = self.parse(path, text)?;
        let mut steps = Vec::new();
        find_steps(keys.to_vec(), lookup(&expected, keys), entry, &mut steps);
        let body = text.trim_start_matches(BOM);
        let mut edited = body.to_owned();
        for (step_keys, value) in steps {
            let result = match self {
                Self::Json { .. } => json::set(&edited, &self.options(), &step_keys, value),
                Self::Toml => toml::set(&edited, &step_keys, value, step_keys.len() == keys.len()),
            };
            edited = result.ok_or_else(refused)?;
        }
        put(&mut expected, keys, entry).ok_or_else(refused)?;
        let mut parsed = self.parse(path, &edited).map_err(|_| refused())?;
        // In TOML, a section that has no header of its own goes with its last entry.
        if entry.is_none() && lookup(&parsed, keys).is_none() {
            put(&mut parsed, keys, None).ok_or_else(refused)?;
        }
        if parsed != expected {
            return Err(refused());
        }
        Ok(text[..text.len() - body.len()].to_owned() + &edited)
    }

    fn options(self) -> ParseOptions {
        ParseOptions {
            allow_comments: matches!(self, Self::Json { comments: true, .. }),
            allow_trailing_commas: matches!(self, Self::Json { trailing_commas: true, .. }),
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        }
    }
}

pub fn strings(list: &Value) -> Option<Vec<String>> {
    list.as_array()?.iter().map(|item| item.as_str().map(String::from)).collect()
}

pub fn to_object(fields: &Fields) -> Value {
    fields.iter().cloned().collect()
}

pub fn lookup<'a>(document: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(document, |value, key| value.get(key))
}

/// Sets or removes a value, making the objects on the way to it. Fails if something else is in their place.
fn put(document: &mut Value, keys: &[&str], value: Option<&Value>) -> Option<()> {
    if document.is_null() {
        *document = json!({});
    }
    let object = document.as_object_mut()?;
    match (keys, value) {
        ([], _) => return None,
        ([key], Some(value)) => _ = object.insert((*key).into(), value.clone()),
        ([key], None) => object.retain(|other, _| other != key),
        ([key, rest @ ..], _) => put(object.entry(*key).or_insert(Value::Null), rest, value)?,
    }
    Some(())
}

/// A value to set, or with None to remove, and the keys that lead to it.
type Step<'a> = (Vec<&'a str>, Option<&'a Value>);

/// Finds the smallest edits that turn `old` into `new`, so that the comments around other values stay.
fn find_steps<'a>(keys: Vec<&'a str>, old: Option<&'a Value>, new: Option<&'a Value>, steps: &mut Vec<Step<'a>>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) if !new.is_empty() => {
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            for key in new.keys().chain(removed) {
                find_steps([&keys[..], &[key.as_str()]].concat(), old.get(key), new.get(key), steps);
            }
        }
        _ => steps.push((keys, new)),
    }
}
