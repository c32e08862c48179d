//! Edits JSON text, keeping its comments, order and indentation.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

pub fn set(text: &str, options: &ParseOptions, keys: &[&str], value: Option<&Value>) -> Option<String> {
    let root = CstRootNode::parse(text, options).ok()?;
    let (key, parents) = keys.split_last()?;
    let parent = parents.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key));
    match (parent.get(key), value) {
        (Some(property), Some(value)) => property.set_value(json_input(value)),
        (Some(property), None) => property.remove(),
        (None, Some(value)) => _ = parent.append(key, json_input(value)),
        (None, None) => {}
    }
    Some(root.to_string())
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(map) => {
            CstInputValue::Object(map.iter().map(|(key, item)| (key.clone(), json_input(item))).collect())
        }
    }
}
