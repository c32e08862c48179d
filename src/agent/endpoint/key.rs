//! Gets an endpoint's key at the moment it is needed.

use std::process::Command;
use std::time::Duration;

use secrecy::SecretString;

use super::Error;
use crate::agent::process::output_within;
use crate::config::Endpoint;

const COMMAND_LIMIT: Duration = Duration::from_secs(20);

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
