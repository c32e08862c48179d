//! Blanks endpoints' secrets in what is read from a conversation. An agent that prints its environment puts them in
//! its CLI's log, which outlives the tab and may be read where the secret itself is not to be had. So each launch
//! leaves a fingerprint of its secrets, by which they are found again. No value is stored.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{self, Config, Paths};
use crate::digest::sha256;

const FILE: &str = "key-fingerprints.jsonl";
const BLANK: &str = "[hidden]";
/// Servers that check no key are often given a word such as `none` or `ollama`, which is no secret.
const MIN_LENGTH: usize = 8;
const MULTIPLIER: u32 = 0x0100_0193;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
struct Fingerprint {
    version: u32,
    length: usize,
    /// Cheap to work out at every position in a text. The digest then confirms a match.
    rolling_hash: u32,
    sha256: String,
}

impl Fingerprint {
    /// One for each word, so that of `Bearer abc…` only the token counts, wherever it stands.
    fn all_of(secret: &str) -> impl Iterator<Item = Self> {
        secret.split_ascii_whitespace().map(str::as_bytes).filter(|word| word.len() >= MIN_LENGTH).map(|word| Self {
            version: 1,
            length: word.len(),
            rolling_hash: rolling_hash(word),
            sha256: sha256(word),
        })
    }
}

fn rolling_hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |hash: u32, &byte| hash.wrapping_mul(MULTIPLIER).wrapping_add(byte.into()))
}

#[derive(Debug, Default)]
pub struct Secrets {
    /// By length.
    rolling_hashes: BTreeMap<usize, HashSet<u32>>,
    digests: HashSet<String>,
}

impl FromIterator<Fingerprint> for Secrets {
    fn from_iter<I: IntoIterator<Item = Fingerprint>>(fingerprints: I) -> Self {
        let mut secrets = Self::default();
        for Fingerprint { length, rolling_hash, sha256, .. } in fingerprints {
            secrets.rolling_hashes.entry(length.max(MIN_LENGTH)).or_default().insert(rolling_hash);
            secrets.digests.insert(sha256);
        }
        secrets
    }
}

impl Secrets {
    pub fn hide(&self, text: &mut String) {
        let Some(&shortest) = self.rolling_hashes.keys().next() else { return };
        let (mut found, mut start) = (Vec::new(), 0);
        for word in text.as_bytes().split(u8::is_ascii_whitespace) {
            if word.len() >= shortest {
                self.find_in(word, |from, to| found.push((start + from, start + to)));
            }
            start += word.len() + 1;
        }
        if found.is_empty() {
            return;
        }
        found.sort_unstable();
        let (mut hidden, mut done) = (String::new(), 0);
        for (from, to) in found {
            // There is no such range where two matches overlap, and they become one blank.
            if let Some(before) = text.get(done..from) {
                hidden.extend([before, BLANK]);
            }
            done = done.max(to);
        }
        *text = hidden + text.get(done..).unwrap_or_default();
    }

    pub fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            _ => {}
        }
    }

    /// The Rabin-Karp search, once for each length.
    fn find_in(&self, word: &[u8], mut found: impl FnMut(usize, usize)) {
        for (&length, hashes) in self.rolling_hashes.range(..=word.len()) {
            let weight_of_first = MULTIPLIER.wrapping_pow(length as u32 - 1);
            let mut hash = rolling_hash(&word[..length - 1]);
            for (start, window) in word.windows(length).enumerate() {
                hash = hash.wrapping_mul(MULTIPLIER).wrapping_add(window[length - 1].into());
                if hashes.contains(&hash) && self.digests.contains(&sha256(window)) {
                    found(start, start + length);
                }
                hash = hash.wrapping_sub(weight_of_first.wrapping_mul(window[0].into()));
            }
        }
    }
}

/// Logs are read in many places that know nothing of the instance, so the process has one of these, as it has one log.
struct Source {
    file: PathBuf,
    /// Those in our own environment, which cover conversations that were held before any was noted.
    from_environment: Vec<Fingerprint>,
    /// With the size that the file had.
    loaded: Option<(u64, Arc<Secrets>)>,
}

static SOURCE: Mutex<Option<Source>> = Mutex::new(None);

/// Says where this process finds the fingerprints. Nothing is read until they are needed.
pub fn start(paths: &Paths, config: &Config) {
    let variables = config.endpoints.values().flat_map(|endpoint| endpoint.get_ref().secret_variables());
    let values: Vec<String> = variables.filter_map(|name| std::env::var(name.as_str()).ok()).collect();
    let from_environment = values.iter().flat_map(|value| Fingerprint::all_of(value)).collect();
    let source = Source { file: paths.state.join(FILE), from_environment, loaded: None };
    *SOURCE.lock().unwrap_or_else(PoisonError::into_inner) = Some(source);
}

/// As of now: another process may have launched a tab with a new key.
pub fn known() -> Arc<Secrets> {
    let mut source = SOURCE.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(Source { file, from_environment, loaded }) = source.as_mut() else { return Arc::default() };
    let size = file.metadata().map_or(0, |facts| facts.len());
    loaded.take_if(|(loaded_size, _)| *loaded_size != size);
    let load = || (size, Arc::new(stored(file).into_iter().chain(from_environment.iter().cloned()).collect()));
    loaded.get_or_insert_with(load).1.clone()
}

fn stored(file: &PathBuf) -> Vec<Fingerprint> {
    let bytes = std::fs::read(file).unwrap_or_default();
    bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

/// Notes the secrets that an agent is about to be given.
pub fn remember<'a>(paths: &Paths, secrets: impl Iterator<Item = &'a str>) -> Result<(), config::Error> {
    let path = paths.state.join(FILE);
    let old = stored(&path);
    let new = secrets.flat_map(Fingerprint::all_of).filter(|fingerprint| !old.contains(fingerprint));
    // Each starts its own line, so one that a crash cut short cannot spoil the next.
    let lines: String = new.map(|fingerprint| format!("\n{}", serde_json::json!(fingerprint))).collect();
    if lines.is_empty() {
        return Ok(());
    }
    paths.create_state()?;
    let file = File::options().create(true).append(true).mode(0o600).open(&path);
    let written = file.and_then(|mut file| file.write_all(lines.as_bytes()).and_then(|()| file.sync_data()));
    written.map_err(|source| config::Error::Write { path, source })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hidden(secrets: &[&str], text: &str) -> String {
        let mut text = text.to_owned();
        secrets.iter().flat_map(|secret| Fingerprint::all_of(secret)).collect::<Secrets>().hide(&mut text);
        text
    }

    #[test]
    fn a_secret_is_blanked_wherever_it_stands_and_nothing_else_is() {
        let secrets = ["sk-12345678", "Basic dXNlcjpwYXNz"];
        let pieces = ["sk-12345678", "sk-1234567", "dXNlcjpwYXNz", "Basic", " ", "\n", "KEY=", "é", "\""];
        let mut rng = fastrand::Rng::with_seed(47);
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..9)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            assert_eq!(hidden(&secrets, &text), text.replace(secrets[0], BLANK).replace("dXNlcjpwYXNz", BLANK));
        }
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_between_them_and_a_placeholder_is_no_secret() {
        assert_eq!(hidden(&["abcdefgh", "efghijklm", "none"], "<abcdefghijklm> none"), "<[hidden]> none");
    }
}
