//! Reads a CLI's own settings before a launch on an endpoint, for what the launch cannot override.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::{Error, Route, Target, proxy};
use crate::agent::{Environment, first_folder};
use crate::config::{Agent, EndpointWiring, EnvPattern, SettingsCheck, shorten_home};
use crate::host::Host;

/// Refuses a `command` from the config whose own words would choose another provider.
pub fn check_command(agent: &Agent, wiring: &EndpointWiring) -> Result<(), Error> {
    for word in agent.command.iter().skip(1) {
        let name = word.split('=').next().unwrap_or_default();
        let is_assignment = word.contains('=') && (wiring.controls(name) || name.eq_ignore_ascii_case("no_proxy"));
        let is_tuning = EnvPattern::any_matches(&wiring.tuning_env, name);
        if (is_assignment && !is_tuning) || wiring.refuse_args.iter().any(|refused| refused == name) {
            let place = format!("the command of the mode {}", agent.mode);
            return Err(Error::Overridden { label: agent.label.clone(), setting: name.into(), place });
        }
    }
    Ok(())
}

/// Refuses a setting that would send a request or a key elsewhere. Otherwise gives the values that were collected.
pub fn read_settings(
    label: &str,
    wiring: &EndpointWiring,
    target: &Target,
    host: &Host,
    env: &Environment,
    project: &Path,
) -> Result<BTreeMap<String, String>, Error> {
    let files: Vec<Vec<PathBuf>> = wiring.settings.iter().map(|check| files_of(check, host, env, project)).collect();
    // On another host, this fetches them all in one round trip.
    let host = &host.with_tails(files.iter().flatten().map(PathBuf::as_path));
    let mut collected = BTreeMap::<String, String>::new();
    for (check, paths) in wiring.settings.iter().zip(&files) {
        for name in check.collect.keys() {
            collected.entry(name.clone()).or_default();
        }
        for path in paths {
            let settings = parse(path, &host.text(path))?;
            if let Some(setting) = first_conflict(check, &settings, target) {
                let place = if host.is_here() { shorten_home(path) } else { path.display().to_string() };
                return Err(Error::Overridden { label: label.into(), setting, place });
            }
            for (name, keys) in &check.collect {
                collected.entry(name.clone()).or_default().push_str(&collect(&settings, keys, &target.model));
            }
        }
    }
    Ok(collected)
}

fn files_of(check: &SettingsCheck, host: &Host, env: &Environment, project: &Path) -> Vec<PathBuf> {
    let folders: Vec<PathBuf> = if check.folder.is_empty() {
        // In the home folder, such a file is the user's own settings and not a project's.
        let home = env.get("HOME").map(Path::new);
        project.ancestors().filter(|folder| Some(*folder) != home).map(PathBuf::from).collect()
    } else {
        first_folder(&check.folder, env).map(|folder| project.join(folder)).into_iter().collect()
    };
    let mut paths = Vec::new();
    for file in &check.files {
        if file.contains('*') {
            paths.extend(host.glob_in(folders.clone(), file).into_iter().map(|found| found.path));
        } else {
            paths.extend(folders.iter().map(|folder| folder.join(file)));
        }
    }
    paths
}

/// A file that is not there has no text, and so no settings.
fn parse(path: &Path, text: &str) -> Result<Value, Error> {
    let text = text.trim_start_matches('\u{feff}');
    // The parsers' own messages quote the file, which may hold keys.
    let invalid = |cause| Error::UnreadableSettings { path: path.into(), cause };
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if text.trim().is_empty() => Ok(Value::Null),
        Some("toml") => toml::from_str(text).map_err(|_| invalid("it is not valid TOML")),
        Some("json" | "jsonc") => {
            jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|_| invalid("it is not valid JSON"))
        }
        _ => Ok(parse_dotenv(text)),
    }
}

fn parse_dotenv(text: &str) -> Value {
    let assignment = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        Some((name.trim().to_owned(), Value::from(value.trim().trim_matches(['"', '\'']))))
    };
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    Value::Object(lines.filter_map(assignment).collect::<Map<_, _>>())
}

/// The values that a dotted key leads to, each with its full name.
fn lookup<'a>(settings: &'a Value, key: &str, model: &str) -> Vec<(String, &'a Value)> {
    let mut found = vec![(Vec::new(), settings)];
    for part in key.split('.') {
        let matches = |name: &str| if part == "{model}" { name == model } else { WildMatch::new(part).matches(name) };
        let mut deeper = Vec::new();
        for (path, value) in found {
            for (name, inner) in value.as_object().into_iter().flatten().filter(|(name, _)| matches(name)) {
                deeper.push(([&path[..], &[name.as_str()]].concat(), inner));
            }
        }
        found = deeper;
    }
    found.into_iter().map(|(path, value)| (path.join("."), value)).collect()
}

fn first_conflict(check: &SettingsCheck, settings: &Value, target: &Target) -> Option<String> {
    let under = |keys: &[String]| keys.iter().flat_map(|key| lookup(settings, key, &target.model)).collect::<Vec<_>>();
    let base = &target.endpoint.base_url;
    let is_harmless = |value: &Value| {
        let text = value.as_str().map(|text| text.trim_end_matches('/'));
        text.is_some() && (text == check.unless.as_deref() || text == Some(&base.api()))
    };
    let keeps_route = |value: &Value| {
        proxy::is_exempt(value.as_str().unwrap_or_default(), &base.host_name()) == (target.route == Route::Direct)
    };
    let refused = under(&check.refuse).into_iter().find(|(_, value)| !is_harmless(value));
    refused.or_else(|| under(&check.no_proxy).into_iter().find(|(_, value)| !keeps_route(value))).map(|(name, _)| name)
}

fn collect(settings: &Value, keys: &[String], model: &str) -> String {
    let mut items: Vec<Value> = Vec::new();
    for (_, value) in keys.iter().flat_map(|key| lookup(settings, key, model)) {
        match value {
            Value::Array(list) => items.extend(list.iter().cloned()),
            Value::Object(table) => items.extend(table.keys().map(|name| name.as_str().into())),
            single => items.push(single.clone()),
        }
    }
    items.iter().filter(|item| *item != model).map(|item| format!("{item},")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Registry;
    use crate::config::Endpoint;

    fn read(mode: &str, file: &str, text: &str) -> Result<BTreeMap<String, String>, String> {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        let target = Target::assumed(&Endpoint::new("localhost:1".parse().unwrap()), "q/m-3.5");
        let (registry, env) = (Registry::default(), [("HOME".into(), home.path().into())].into());
        let wiring = registry.get(mode).unwrap().endpoint.as_ref().unwrap();
        read_settings(mode, wiring, &target, &Host::HERE, &env, &home.path().join("app/src"))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_setting_that_cannot_be_overridden_is_named_without_its_value() {
        for (mode, file, text, setting) in [
            (
                "grok",
                ".grok/config.toml",
                "\u{feff}[endpoints]\r\nmodels_base_url = 'http://hush'",
                "endpoints.models_base_url",
            ),
            ("grok", ".grok/managed_config.toml", "model.'q/m-3.5'.base_url = 'http://hush'", "model.q/m-3.5.base_url"),
            ("grok", ".grok/config.toml", "models.extra_headers.X-Key = 'hush'", "models.extra_headers.X-Key"),
            ("codex", ".codex/.env", "# ours\nexport NO_PROXY=\"hush\"", "NO_PROXY"),
            ("codex", "app/.codex/agents/a.toml", "model_provider = 'hush'", "model_provider"),
            (
                "gemini",
                "app/.gemini/settings.json",
                "// x\n{\"security\":{\"auth\":{\"selectedType\":\"hush\"}}}",
                "security.auth.selectedType",
            ),
        ] {
            let error = read(mode, file, text).unwrap_err();
            assert!(
                error.starts_with(&format!("{setting} in ")) && error.contains(file) && !error.contains("hush"),
                "{error}"
            );
        }
        assert!(read("grok", ".grok/config.toml", "api_key = hush").unwrap_err().ends_with("not valid TOML"));
    }

    #[test]
    fn a_setting_that_agrees_with_the_endpoint_or_is_for_another_model_is_let_be() {
        for (mode, file, text) in [
            ("grok", ".grok/config.toml", "endpoints.models_base_url = 'http://localhost:1/v1/'"),
            ("codex", ".codex/.env", "NO_PROXY=localhost,.corp\n# no_proxy=x"),
            ("gemini", "app/.gemini/settings.json", r#"{"security":{"auth":{"selectedType":"gemini-api-key"}}}"#),
            ("gemini", ".gemini/settings.json", r#"{"security":{"auth":{"selectedType":"vertex-ai"}}}"#),
        ] {
            assert_eq!(read(mode, file, text).err(), None);
        }
        let text = "models.disabled_models = ['a*']\nmodel.other.base_url = 'http://o'\nmodel.'q/m-3.5'.api_key = 'k'";
        assert_eq!(read("grok", ".grok/config.toml", text).unwrap()["own_models"], r#""other","a*","#);
    }

    #[test]
    fn a_variable_is_found_among_any_other_lines() {
        let mut rng = fastrand::Rng::with_seed(45);
        for _ in 0..500 {
            let pieces = ["A", "=", "\"", "#", " ", "\n", "\r\n", "export ", "é"];
            let noise: String = (0..rng.usize(..12)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let line = rng.choice(["K=v", "export K = 'v'", "  K=\"v\"\r"]).unwrap();
            assert_eq!(parse_dotenv(&format!("{noise}\n{line}\n{noise}"))["K"], "v");
        }
    }
}
