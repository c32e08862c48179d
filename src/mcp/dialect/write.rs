//! Writes a server in a CLI's own terms, or says what stands in the way.

use serde_json::{Map, Value, json};

use super::Dialect;
use crate::agent::Environment;
use crate::mcp::server::{Server, Transport};
use crate::mcp::text::{Form, Lack, Syntax, Text};

/// An entry's keys, in the order in which they are written.
pub type Fields = Vec<(&'static str, Value)>;

pub struct Translation {
    pub fields: Fields,
    /// The timeouts that this CLI cannot be given.
    pub dropped: Vec<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("that name is not allowed")]
    Name,
    #[error("that name counts as {0}")]
    NameTaken(String),
    #[error("SSE is not supported")]
    Sse,
    #[error("a working folder cannot be set")]
    Cwd,
    #[error("tools cannot be limited in that way")]
    Tools,
    #[error("{0} in {1}")]
    Text(Lack, String),
    #[error("the file is read-only")]
    ReadOnly,
    #[error("{0} uses the same file and would misread it")]
    Misread(String),
    #[error("its entry in {0} has settings of its own ({1})")]
    OwnKeys(String, String),
}

fn written(text: &Text, forms: &[Form], env: &Environment, place: &str) -> Result<Value, Obstacle> {
    Syntax { forms, env }.write(text).map(Value::from).map_err(|lack| Obstacle::Text(lack, place.into()))
}

impl Dialect {
    pub fn write(&self, name: &str, server: &Server, env: &Environment) -> Result<Translation, Obstacle> {
        if !self.allows_name(name) {
            return Err(Obstacle::Name);
        }
        let transport = server.definite_transport();
        let (_, kind) = self.types.iter().find(|(known, _)| *known == transport).ok_or(Obstacle::Sse)?;
        let mut fields: Fields = kind.iter().map(|kind| ("type", json!(kind))).collect();
        fields.extend(match transport {
            Transport::Stdio => self.write_local(server, env)?,
            _ => self.write_remote(server, env)?,
        });
        match &server.tools {
            Some(tools) if self.every_tool.is_some_and(|all| tools.contains(all)) => return Err(Obstacle::Tools),
            Some(tools) => fields.push((self.tools.ok_or(Obstacle::Tools)?, json!(tools))),
            None => fields.extend(self.tools.zip(self.every_tool).map(|(key, all)| (key, json!([all])))),
        }
        if !server.blocked_tools.is_empty() {
            fields.push((self.blocked_tools.ok_or(Obstacle::Tools)?, json!(server.blocked_tools)));
        }
        let mut dropped = Vec::new();
        for (what, key, milliseconds) in [
            ("timeout", self.timeout, server.timeout),
            ("startup timeout", self.startup_timeout, server.startup_timeout),
        ] {
            let Some(milliseconds) = milliseconds else { continue };
            match key.filter(|(_, unit)| milliseconds % unit == 0) {
                Some((key, unit)) => fields.push((key, json!(milliseconds / unit))),
                None => dropped.push(what),
            }
        }
        Ok(Translation { fields, dropped })
    }

    /// An entry with its definition replaced by `fields`. What else it has, such as approvals, stays.
    pub fn redefined(&self, entry: &Value, fields: &Fields) -> Value {
        let mut entry = entry.as_object().cloned().unwrap_or_default();
        entry.retain(|key, _| !self.defines(key));
        entry.extend(fields.iter().map(|(key, value)| (key.to_string(), value.clone())));
        entry.into()
    }

    /// Whether this key of an entry is part of what the server is.
    pub fn defines(&self, key: &str) -> bool {
        const COMMON: [&str; 6] = ["type", "command", "args", "cwd", "url", "httpUrl"];
        const VARIABLES: [&str; 3] = ["env_vars", "env_http_headers", "bearer_token_env_var"];
        COMMON.contains(&key)
            || VARIABLES.contains(&key)
            || [self.env, self.url, self.headers].contains(&key)
            || [self.tools, self.blocked_tools].contains(&Some(key))
    }

    fn allows_name(&self, name: &str) -> bool {
        let is_allowed = |c: char| match self.name_marks {
            Some(marks) => c.is_ascii_alphanumeric() || marks.contains(c),
            None => !c.is_control(),
        };
        let may_start = |c: char| !self.names_are_identifiers || c.is_ascii_alphabetic() || c == '_';
        name.starts_with(may_start) && name.chars().all(is_allowed)
    }

    fn write_local(&self, server: &Server, env: &Environment) -> Result<Fields, Obstacle> {
        let word = |text| written(text, self.in_words, env, "the command or its arguments");
        let command = server.command.iter().map(word).collect::<Result<Vec<_>, _>>()?;
        let mut fields = match command.split_first().filter(|_| !self.joins_command) {
            Some((program, args)) => vec![("command", program.clone()), ("args", args.into())],
            None => vec![("command", command.into())],
        };
        let (mut values, mut passed_on) = (Map::new(), Vec::new());
        for (name, value) in &server.env {
            if self.names_variables && value.as_variable_after("") == Some(name) {
                passed_on.push(name);
            } else {
                values.insert(name.clone(), written(value, self.in_env, env, &format!("env {name}"))?);
            }
        }
        fields.extend(filled(self.env, values));
        fields.extend((!passed_on.is_empty()).then(|| ("env_vars", json!(passed_on))));
        if let Some(cwd) = &server.cwd {
            let cwd = self.has_cwd.then_some(cwd).ok_or(Obstacle::Cwd)?;
            fields.push(("cwd", written(cwd, self.in_words, env, "the working folder")?));
        }
        Ok(fields)
    }

    fn write_remote(&self, server: &Server, env: &Environment) -> Result<Fields, Obstacle> {
        let mut fields = vec![(self.url, written(&server.url, self.in_words, env, "the URL")?)];
        let (mut values, mut variables, mut token) = (Map::new(), Map::new(), None);
        for (name, value) in &server.headers {
            let variable_after = |prefix| value.as_variable_after(prefix).filter(|_| self.names_variables);
            if let Some(variable) = variable_after("Bearer ").filter(|_| name.eq_ignore_ascii_case("authorization")) {
                token = Some(("bearer_token_env_var", variable.into()));
            } else if let Some(variable) = variable_after("") {
                variables.insert(name.clone(), variable.into());
            } else {
                values.insert(name.clone(), written(value, self.in_headers, env, &format!("the header {name}"))?);
            }
        }
        fields
            .extend([token, filled(self.headers, values), filled("env_http_headers", variables)].into_iter().flatten());
        Ok(fields)
    }
}

fn filled(key: &'static str, map: Map<String, Value>) -> Option<(&'static str, Value)> {
    (!map.is_empty()).then(|| (key, map.into()))
}
