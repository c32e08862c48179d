//! Fills a CLI's `[endpoint]` templates in for one launch. It touches nothing.

use std::collections::BTreeMap;

use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{Credentials, Error, Limits, Route, fetch_headers};
use crate::config::{Endpoint, EndpointWiring};

/// Files of ours that a template can name under `{folder}`. Each is written only for a CLI whose templates do.
const PLUGINS: [(&str, &str); 2] = [
    ("pi-endpoint.ts", include_str!("../../../assets/agents/pi-endpoint.ts")),
    ("opencode-endpoint.ts", include_str!("../../../assets/agents/opencode-endpoint.ts")),
];
/// A CLI can take a URL's query if its templates name one of these.
const QUERY_VALUES: [&str; 4] = ["{url_with_query", "{sealed_url", "{query_json}", "{query_toml}"];
/// Stands for a secret in the Run menu's preview.
const MASK: &str = "•••";

/// All that a launch has learned of its endpoint.
#[derive(Debug, Clone)]
pub struct Target {
    pub endpoint: Endpoint,
    pub model: String,
    pub credentials: Credentials,
    pub limits: Limits,
    pub route: Route,
    /// They put the session on that route.
    pub route_variables: Vec<(String, String)>,
    /// The path of the extra certificates, on the agent's host.
    pub ca_file: Option<String>,
    /// Where [`Self::files`] are, on that host.
    pub folder: String,
    /// The values that were collected from the CLI's own settings.
    pub collected: BTreeMap<String, String>,
}

/// What a launch adds for its endpoint, apart from the key and the route.
#[derive(Debug, Default)]
pub struct Wired {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// A value that this endpoint does not have is None.
type Values = BTreeMap<String, Option<String>>;

/// Refuses an endpoint that needs something which the CLI has no way to be given.
pub fn check_abilities(label: &str, wiring: &EndpointWiring, endpoint: &Endpoint) -> Result<(), Error> {
    let what = if endpoint.header_names().next().is_some() && wiring.headers.is_none() {
        "send extra headers"
    } else if endpoint.base_url.query().is_some() && !QUERY_VALUES.iter().any(|value| wiring.mentions(value)) {
        "add a query to its requests"
    } else if endpoint.ca_file.is_some() && endpoint.base_url.is_https() && !wiring.mentions("{ca_file") {
        "trust a private certificate authority"
    } else {
        return Ok(());
    };
    Err(Error::CannotTake { label: label.into(), what })
}

impl Target {
    /// With only what the config says, and no secret. It is enough to check a request, or to show what it would run.
    pub fn assumed(endpoint: &Endpoint, model: &str) -> Self {
        let mut headers = fetch_headers(endpoint, |_| Some("unknown".into())).unwrap_or_default();
        for header in headers.iter_mut().filter(|header| header.source.is_some()) {
            header.value = MASK.into();
        }
        Self {
            endpoint: endpoint.clone(),
            model: model.into(),
            credentials: Credentials { key: None, headers },
            limits: Limits::of(endpoint, &Default::default()).unwrap_or_default(),
            route: Route::Direct,
            route_variables: Vec::new(),
            ca_file: endpoint.ca_file.as_ref().map(|path| path.display().to_string()),
            folder: "FOLDER".into(),
            collected: BTreeMap::new(),
        }
    }

    /// The names and contents of the files that the CLI needs in [`Self::folder`].
    pub fn files(&self, wiring: &EndpointWiring) -> Vec<(String, String)> {
        let is_named = |name: &str| wiring.mentions(name) || (name == PLUGINS[0].0 && wiring.mentions("{extension}"));
        let plugins = PLUGINS.iter().filter(|(name, _)| is_named(name));
        let mut files = fill_each(&wiring.files, &self.values(wiring));
        files.extend(plugins.map(|(name, text)| (name.to_string(), text.to_string())));
        files
    }

    pub fn wire(&self, wiring: &EndpointWiring, is_resuming: bool) -> Wired {
        let mut values = self.values(wiring);
        let resume_args = if is_resuming { &wiring.resume_args[..] } else { &[] };
        let args = wiring.args.iter().chain(resume_args).filter_map(|word| fill_known(word, &values)).collect();
        let mut wired = Wired { args, env: Vec::new() };
        // Only now do the secrets become values, so that none can be in an argument or a file.
        let headers = self.add_headers(wiring, &mut wired);
        values.insert("headers".into(), headers);
        add_fragments(wiring, &mut values);
        wired.env.extend(fill_each(&wiring.env, &values));
        wired
    }

    /// What a user should know of a CLI that cannot be told this window.
    pub fn window_notice(&self, label: &str, wiring: &EndpointWiring) -> Option<String> {
        let (fixed, window) = (wiring.fixed_window.as_ref()?, self.limits.context_tokens?);
        let is_adjusted = self.collected.get(&fixed.unless_set).is_some_and(|value| !value.is_empty());
        if window >= fixed.tokens || is_adjusted {
            return None;
        }
        let (tokens, advice) = (fixed.tokens, &fixed.advice);
        Some(format!(
            "{label} needs a window of {tokens} tokens to compact in time, and this one has {window}. {advice}"
        ))
    }

    /// Where to compact, so that one more long turn and the request for a summary still fit.
    fn compact_tokens(&self) -> Option<u32> {
        Some(self.limits.input_tokens()? / 5 * 4)
    }

    /// The window to tell a CLI that compacts a fixed `margin` below its input limit. In a small window that would
    /// leave it no room beside its own instructions, so it is told of one in which it compacts where the others do.
    fn padded_context_tokens(&self, margin: u32) -> Option<u32> {
        let padded = self.compact_tokens()?.saturating_add(self.limits.max_output_tokens?).saturating_add(margin);
        Some(padded.max(self.limits.context_tokens?))
    }

    /// [`Self::compact_tokens`] as a part of the window that the CLI believes in.
    fn compact_share(&self, wiring: &EndpointWiring) -> Option<f64> {
        let believed = wiring.fixed_window.as_ref().map(|fixed| fixed.tokens).or(self.limits.context_tokens)?;
        Some(f64::from(self.compact_tokens()?) / f64::from(believed))
    }

    fn values(&self, wiring: &EndpointWiring) -> Values {
        let base = &self.endpoint.base_url;
        // A CLI that adds its path to the end of this adds it to the fragment, which is never sent.
        let sealed_url = base.query().map_or(base.api(), |query| format!("{}/chat/completions?{query}#", base.api()));
        let texts = [
            ("url", Some(base.api())),
            ("origin", Some(base.origin())),
            ("url_with_query", Some(base.with_query(&base.api()))),
            ("sealed_url", Some(sealed_url)),
            ("model", Some(self.model.clone())),
            ("ca_file", self.ca_file.clone()),
            ("folder", Some(self.folder.clone())),
            ("extension", Some(format!("{}/{}", self.folder, PLUGINS[0].0))),
        ];
        let mut values = Values::new();
        for (name, text) in texts {
            let quoted = text.as_ref().map(|text| json!(text).to_string());
            values.insert(format!("{name}_escaped"), quoted.as_ref().map(|quoted| quoted[1..quoted.len() - 1].into()));
            values.insert(format!("{name}_json"), quoted);
            values.insert(name.into(), text);
        }
        let numbers = [
            ("context_tokens", self.limits.context_tokens),
            ("max_output_tokens", self.limits.max_output_tokens),
            ("input_tokens", self.limits.input_tokens()),
            ("compact_tokens", self.compact_tokens()),
            ("compact_percent", self.compact_share(wiring).map(|share| (share * 100.0) as u32)),
            ("padded_context_tokens", self.padded_context_tokens(wiring.compaction_margin)),
        ];
        values.insert("compact_share".into(), self.compact_share(wiring).map(|share| format!("{share:.4}")));
        values.extend(numbers.map(|(name, number)| (name.into(), number.map(|number| number.to_string()))));
        let query: BTreeMap<String, String> = base.parameters().collect();
        values.insert("query_json".into(), Some(json!(query).to_string()));
        values.insert("query_toml".into(), Some(toml_edit::InlineTable::from_iter(query).to_string()));
        for name in wiring.settings.iter().flat_map(|check| check.collect.keys()) {
            values.insert(name.clone(), Some(self.collected.get(name).cloned().unwrap_or_default()));
        }
        values.insert("headers".into(), None);
        add_fragments(wiring, &mut values);
        values
    }

    /// Adds the arguments and the variable of each header, and gives the value of `{headers}`.
    fn add_headers(&self, wiring: &EndpointWiring, wired: &mut Wired) -> Option<String> {
        let form = wiring.headers.as_ref()?;
        let mut items = Vec::new();
        for (index, header) in self.credentials.headers.iter().enumerate() {
            let (variable, value) = (format!("CODEMAN_ENDPOINT_HEADER_{}", index + 1), header.value.expose_secret());
            let public = [("name", header.name.as_str()), ("variable", &variable)];
            wired.args.extend(form.args.iter().map(|word| fill(word, &public)));
            let quoted = Value::from(value).to_string();
            items.push(fill(&form.each, &[public[0], public[1], ("value", value), ("value_json", &quoted)]));
            if form.args.iter().chain([&form.each]).any(|template| template.contains("{variable}")) {
                wired.env.push((variable, value.into()));
            }
        }
        (!items.is_empty()).then(|| items.join(&form.separator))
    }
}

fn add_fragments(wiring: &EndpointWiring, values: &mut Values) {
    for (name, template) in &wiring.fragments {
        let text = fill_known(template, values).unwrap_or_default();
        values.insert(name.clone(), Some(text));
    }
}

fn fill_each(templates: &BTreeMap<String, String>, values: &Values) -> Vec<(String, String)> {
    templates.iter().filter_map(|(name, template)| Some((name.clone(), fill_known(template, values)?))).collect()
}

/// None if the template names a value that this endpoint does not have.
fn fill_known(template: &str, values: &Values) -> Option<String> {
    let mut known = Vec::new();
    for (name, value) in values {
        match value {
            Some(value) => known.push((name.as_str(), value.as_str())),
            None if template.contains(&format!("{{{name}}}")) => return None,
            None => {}
        }
    }
    Some(fill(template, &known))
}

/// Replaces each `{name}` in one pass, so that a value is never read as a template.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match values.iter().find_map(|(name, value)| Some((value, piece.strip_prefix(name)?.strip_prefix('}')?))) {
            Some((value, rest)) => text.extend([value, rest]),
            None => text.extend(["{", piece]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Registry;

    #[test]
    fn every_cli_gets_well_formed_settings_and_no_secret_in_an_argument_or_a_file() {
        let (mut rng, mut parsed) = (fastrand::Rng::with_seed(46), 0);
        for _ in 0..200 {
            let lines = [
                "context_tokens = 32768",
                "max_output_tokens = 99",
                "headers.X-A = 'a \"b\"'",
                "header_env.K = 'V'",
                "ca_file = '/c'",
            ];
            let chosen: Vec<&str> = lines.into_iter().filter(|_| rng.bool()).collect();
            let url = rng.choice(["https://h", "https://h/x?a=%22&b.c"]).unwrap();
            let endpoint = toml::from_str(&format!("base_url = '{url}'\n{}", chosen.join("\n"))).unwrap();
            let target = Target::assumed(&endpoint, rng.choice(["m", "a/b:c", "q\"\\{url}"]).unwrap());
            for wiring in Registry::built_in().iter().filter_map(|agent| agent.endpoint.as_ref()) {
                let (Wired { args, env }, files) = (target.wire(wiring, true), target.files(wiring));
                let json_files = files.iter().filter(|(name, _)| name.ends_with(".json") || name.ends_with(".yml"));
                let settings = args.iter().filter_map(|word| word.strip_prefix("--settings="));
                let objects =
                    env.iter().chain(json_files).map(|(_, text)| text.as_str()).filter(|text| text.starts_with('{'));
                for text in settings.chain(objects) {
                    // OpenCode replaces this before it parses.
                    let text = text.replace("{env:CODEMAN_ENDPOINT_HEADERS}", "\"a\":1");
                    assert!(serde_json::from_str::<Value>(&text).is_ok(), "{text}");
                    parsed += 1;
                }
                for setting in
                    args.iter().filter_map(|word| word.strip_prefix("--config=")).filter(|text| text.contains('='))
                {
                    assert!(setting.parse::<toml::Table>().is_ok(), "{setting}");
                }
                assert!(!args.iter().chain(files.iter().map(|(_, text)| text)).any(|text| text.contains(MASK)));
                let has_secret = !endpoint.header_env.is_empty() && wiring.headers.is_some();
                assert_eq!(env.iter().any(|(_, value)| value.contains(MASK)), has_secret);
            }
        }
        assert!(parsed >= 800, "{parsed}");
    }
}
