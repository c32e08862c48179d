//! A saved model endpoint. Its key is only ever named here, never held.

mod url;
mod wiring;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use url::check_url;
pub use wiring::{Api, EndpointWiring, SettingsCheck};

/// No model has a smaller window, so a number below this was meant in thousands.
const MIN_CONTEXT_TOKENS: u32 = 1024;
/// The client writes these itself.
const RESERVED_HEADERS: [&str; 5] = ["host", "content-length", "content-type", "connection", "transfer-encoding"];

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub base_url: BaseUrl,
    pub model: Option<String>,
    pub api_key_env: Option<VarName>,
    pub api_key_command: Option<String>,
    /// The model's window. Without it, the server is asked.
    pub context_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
    #[serde(default)]
    pub headers: BTreeMap<HeaderName, HeaderValue>,
    /// Headers whose values are secrets, each with the variable that holds it.
    #[serde(default)]
    pub header_env: BTreeMap<HeaderName, VarName>,
    /// A PEM file with certificate authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
}

impl Endpoint {
    pub fn new(base_url: BaseUrl) -> Self {
        Self {
            base_url,
            model: None,
            api_key_env: None,
            api_key_command: None,
            context_tokens: None,
            max_output_tokens: None,
            headers: BTreeMap::new(),
            header_env: BTreeMap::new(),
            ca_file: None,
        }
    }

    pub fn check(&self) -> Result<(), &'static str> {
        if self.api_key_env.is_some() && self.api_key_command.is_some() {
            return Err("an endpoint takes api_key_env or api_key_command, not both");
        }
        if self.context_tokens.is_some_and(|tokens| tokens < MIN_CONTEXT_TOKENS) {
            return Err("context_tokens is a count of tokens from 1024 up, such as 32768");
        }
        if self.max_output_tokens == Some(0) {
            return Err("max_output_tokens is a count of tokens from 1 up, such as 4096");
        }
        if let (Some(context), Some(output)) = (self.context_tokens, self.max_output_tokens)
            && output >= context
        {
            return Err("max_output_tokens has to be less than context_tokens, which includes it");
        }
        let mut names: Vec<String> = self.header_names().map(|name| name.as_str().to_ascii_lowercase()).collect();
        names.sort_unstable();
        if names.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err("a header is given twice; letter case makes no difference to its name");
        }
        Ok(())
    }

    /// From a path as it was typed, which starts at the current folder. A blank one means none.
    pub fn set_ca_file(&mut self, typed: &str) {
        self.ca_file = match typed.trim() {
            "" => None,
            path if path.starts_with('~') => Some(path.into()),
            path => Some(std::path::absolute(path).unwrap_or(path.into())),
        };
    }

    /// The same for one that is about to be saved, which also must not have a key pasted where it would be stored.
    pub fn check_new(&self) -> Result<(), &'static str> {
        let is_key = |text: &str| !text.contains(['/', ' ']) && text.split(['-', '_', '.']).any(looks_random);
        if self.api_key_command.as_deref().is_some_and(|command| is_key(command.trim())) {
            return Err("expected a command that prints the key, such as `pass show llm`, not the key itself");
        }
        for (name, value) in &self.headers {
            let name = name.as_str().to_ascii_lowercase();
            let is_for_secrets = ["key", "token", "secret", "auth"].iter().any(|word| name.contains(word));
            if is_for_secrets && value.as_str().split(' ').any(is_key) {
                return Err(
                    "a header that holds a secret takes it from a variable: --header-env, or $NAME in the form",
                );
            }
        }
        self.check()
    }

    pub fn remove_header(&mut self, name: &str) {
        self.headers.retain(|known, _| !known.as_str().eq_ignore_ascii_case(name));
        self.header_env.retain(|known, _| !known.as_str().eq_ignore_ascii_case(name));
    }

    pub fn header_names(&self) -> impl Iterator<Item = &HeaderName> {
        self.headers.keys().chain(self.header_env.keys())
    }

    /// The variables that hold its key and its secret headers.
    pub fn secret_variables(&self) -> impl Iterator<Item = &VarName> {
        self.api_key_env.iter().chain(self.header_env.values())
    }

    /// Where the key comes from, in words.
    pub fn key_source(&self) -> String {
        match (&self.api_key_env, &self.api_key_command) {
            (Some(variable), _) => format!("${variable}"),
            (None, Some(_)) => "a command".into(),
            (None, None) => "none".into(),
        }
    }
}

/// A count as people type it: `32768`, `32,768` or `32k`. A blank one means none.
pub fn parse_tokens(typed: &str) -> Result<Option<u32>, &'static str> {
    let text = typed.trim().replace([',', '_'], "").to_lowercase();
    let count = match text.strip_suffix('k') {
        _ if text.is_empty() => return Ok(None),
        // Not 1024: a window that is advertised as 128k may have only 128,000 tokens.
        Some(thousands) => thousands.parse().ok().and_then(|thousands: u32| thousands.checked_mul(1000)),
        None => text.parse().ok(),
    };
    count.map(Some).ok_or("a count of tokens is a whole number, such as 32768")
}

/// A string that was checked on the way in, from the config, the command line or a form alike.
macro_rules! checked_string {
    ($name:ident, $check:ident) => {
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = &'static str;
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $check(text.trim()).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;
            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

checked_string!(Name, check_name);
checked_string!(VarName, check_variable);
checked_string!(BaseUrl, check_url);
checked_string!(HeaderName, check_header_name);
checked_string!(HeaderValue, check_header_value);

fn check_name(text: &str) -> Result<String, &'static str> {
    let plain = text.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c));
    if plain && text.starts_with(char::is_alphanumeric) && text.chars().count() <= 40 {
        return Ok(text.into());
    }
    Err("a name is up to 40 letters, digits, spaces, dots, dashes and underscores")
}

fn check_variable(text: &str) -> Result<String, &'static str> {
    let name = text.strip_prefix('$').unwrap_or(text);
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain && name.starts_with(|c: char| !c.is_ascii_digit()) && !name.split('_').any(looks_random) {
        return Ok(name.into());
    }
    Err("expected the name of a variable, such as LOCAL_KEY, not its value")
}

/// Some keys, such as Groq's and Hugging Face's, have only the characters of a variable's name. They differ from one
/// in having a long run that keeps changing between digits, capitals and small letters.
fn looks_random(word: &str) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = word.as_bytes().windows(2).filter(|pair| kind(&pair[0]) != kind(&pair[1])).count();
    let digit_runs = word.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    // A name in camel case changes twice for each of its words, and has few numbers.
    word.len() >= 16
        && (digit_runs >= 3
            || (word.len() >= 24 && changes * 5 >= word.len() * 2)
            || (word.len() >= 32 && changes >= 12))
}

fn check_header_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err("a header's name is letters, digits, dashes and underscores");
    }
    if text.eq_ignore_ascii_case("authorization") {
        return Err("the Authorization header carries the key; give that with api_key_env or api_key_command");
    }
    if RESERVED_HEADERS.iter().any(|reserved| text.eq_ignore_ascii_case(reserved)) {
        return Err("Host, Connection and the headers that describe the body are set by each agent");
    }
    Ok(text.into())
}

fn check_header_value(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return Err("a header's value is one line of ASCII text");
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_not_taken_for_the_name_of_a_variable() {
        let keys = [
            "gsk_abc123DEF456ghi789jkl012",
            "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",
            "a3f9c2e1b7d04c58a6e2f1907b3d5c4e",
            "AIzaSyB4dK9xQ2mN7pL0rT5vW8yZ1cF3gH6jUeo",
        ];
        assert!(keys.iter().all(|key| key.parse::<VarName>().is_err()));
        let names =
            ["LOCAL_KEY", "$llm_key", "AZURE_OPENAI_GPT4O_2024_08_06_KEY", "myCompanyGatewayApiKey2", "A100X8KEY"];
        assert!(names.iter().all(|name| name.parse::<VarName>().is_ok()));

        let mut rng = fastrand::Rng::with_seed(12);
        let is_taken = |key: String| key.parse::<VarName>().is_ok();
        let random =
            std::iter::repeat_with(|| format!("gsk_{}", (0..52).map(|_| rng.alphanumeric()).collect::<String>()));
        assert_eq!(random.take(1000).map(is_taken).filter(|taken| *taken).count(), 0);
    }

    #[test]
    fn settings_that_contradict_each_other_are_refused() {
        for (lines, cause) in [
            ("context_tokens = 32", "from 1024 up"),
            ("context_tokens = 4096\nmax_output_tokens = 4096", "less than context_tokens"),
            ("headers.X-Team = 'a'\nheader_env.x-team = 'TEAM'", "given twice"),
        ] {
            let endpoint: Endpoint = toml::from_str(&format!("base_url = 'http://h'\n{lines}")).unwrap();
            assert!(endpoint.check().unwrap_err().contains(cause), "{lines}");
        }
    }
}
