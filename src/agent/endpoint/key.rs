//! Gets an endpoint's key and headers at the moment they are needed.

use std::process::Command;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::Error;
use crate::agent::process::output_within;
use crate::config::Endpoint;

const COMMAND_LIMIT: Duration = Duration::from_secs(20);

/// What every request to an endpoint carries.
#[derive(Debug, Clone, Default)]
pub struct Credentials {
    pub key: Option<SecretString>,
    pub headers: Vec<Header>,
}

#[derive(Debug, Clone)]
pub struct Header {
    pub name: String,
    pub value: SecretString,
    /// The variable that its value came from, if it is a secret.
    pub source: Option<String>,
}

impl Credentials {
    /// From our own environment. A `typed` key takes the place of the usual one.
    pub fn fetch(endpoint: &Endpoint, typed: Option<SecretString>) -> Result<Self, Error> {
        let key = if typed.is_some() { typed } else { fetch_key(endpoint)? };
        Ok(Self { key, headers: fetch_headers(endpoint, |variable| std::env::var(variable).ok())? })
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().filter(|header| header.source.is_some()).map(|header| &header.value);
        self.key.iter().chain(headers).map(|secret| secret.expose_secret())
    }
}

/// `lookup` gives the value of a variable.
pub fn fetch_headers(endpoint: &Endpoint, lookup: impl Fn(&str) -> Option<String>) -> Result<Vec<Header>, Error> {
    let mut headers = Vec::new();
    for (name, value) in &endpoint.headers {
        headers.push(Header { name: name.to_string(), value: value.as_str().into(), source: None });
    }
    for (name, variable) in &endpoint.header_env {
        let Ok(Some(value)) = typed_key(&lookup(variable.as_str()).unwrap_or_default()) else {
            return Err(Error::HeaderUnset { header: name.to_string(), variable: variable.to_string() });
        };
        headers.push(Header { name: name.to_string(), value, source: Some(variable.to_string()) });
    }
    Ok(headers)
}

/// None for an endpoint that needs no key.
pub fn fetch_key(endpoint: &Endpoint) -> Result<Option<SecretString>, Error> {
    if let Some(name) = &endpoint.api_key_env {
        let value = std::env::var(name.as_str()).unwrap_or_default();
        return typed_key(&value)?.ok_or_else(|| Error::KeyUnset(name.to_string())).map(Some);
    }
    let Some(command) = &endpoint.api_key_command else { return Ok(None) };
    // What the command prints is never shown, on either stream: it may be the key.
    let (status, output) = output_within(Command::new("/bin/sh").args(["-c", command]), COMMAND_LIMIT)
        .map_err(|error| Error::KeyCommand(format!("failed: {error}")))?;
    if !status.success() {
        return Err(Error::KeyCommand(format!("ended with {status}")));
    }
    // Password managers print notes after the first line.
    let text = String::from_utf8_lossy(&output);
    let first = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').lines().next();
    typed_key(first.unwrap_or_default())?.ok_or_else(|| Error::KeyCommand("printed nothing".into())).map(Some)
}

/// None if the text is blank.
pub fn typed_key(text: &str) -> Result<Option<SecretString>, Error> {
    let key = text.trim();
    if !key.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return Err(Error::KeyMalformed);
    }
    Ok((!key.is_empty()).then(|| key.into()))
}
