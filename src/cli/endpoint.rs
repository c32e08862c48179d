//! `codeman endpoint`

use clap::Subcommand;
use serde_json::{Value, json};

use super::output;
use crate::agent::endpoint::{Checked, Connection, Credentials, check};
use crate::config::{self, Endpoint, Name, parse_tokens};
use crate::failure::Failure;
use crate::session::Instance;

#[derive(Subcommand)]
pub enum Command {
    /// Save an OpenAI-compatible endpoint, or change the given parts of a saved one
    #[command(visible_alias = "edit")]
    Add(Box<Add>),
    /// List the saved endpoints
    Ls,
    /// Remove a saved endpoint
    Rm { name: String },
    /// Check that an endpoint answers and calls tools, and say its window and which CLIs can use it
    Test {
        name: String,
        /// Test this model instead of the saved one
        #[arg(long)]
        model: Option<String>,
    },
}

// Values are checked by hand: clap's messages quote them, and a key may have been put in the wrong place.
#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// The base URL, with or without /v1; or the exact URL of /chat/completions
    url: Option<String>,
    /// The same as URL
    #[arg(long, conflicts_with = "url", value_name = "URL")]
    base_url: Option<String>,
    /// The model to use unless a launch names another; '' for none
    #[arg(long)]
    model: Option<String>,
    /// The variable that holds the key; '' for none
    #[arg(long, value_name = "VARIABLE", conflicts_with = "api_key_command")]
    api_key_env: Option<String>,
    /// A shell command that prints the key; '' for none
    #[arg(long, value_name = "COMMAND")]
    api_key_command: Option<String>,
    /// The model's window; '' to ask the server
    #[arg(long, value_name = "TOKENS")]
    context_tokens: Option<String>,
    /// The most that one reply may take of it; '' for an eighth
    #[arg(long, value_name = "TOKENS")]
    max_output_tokens: Option<String>,
    /// Send this header with every request; NAME= removes it
    #[arg(long, value_name = "NAME=VALUE")]
    header: Vec<String>,
    /// The same for a secret, which is read from this variable
    #[arg(long, value_name = "NAME=VARIABLE")]
    header_env: Vec<String>,
    /// A PEM file with a private certificate authority to trust; '' for none
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
}

impl Command {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        match self {
            Self::Add(add) => add.run(instance, json),
            Self::Ls => list(instance, json),
            Self::Rm { name } => {
                config::remove_endpoint(&instance.paths, &name)?;
                Ok(if json {
                    output::json(&json!({ "removed": name }))
                } else {
                    output::line(&format!("Removed {name}."))
                }?)
            }
            Self::Test { name, model } => test(instance, &name, model, json),
        }
    }
}

impl Add {
    fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let usage = |cause: &str| {
            Failure::new(cause, "For example: codeman endpoint add local http://127.0.0.1:8080 --api-key-env LOCAL_KEY")
        };
        let (old_name, old) = instance.config.endpoint(&self.name).ok().unzip();
        let name = old_name.cloned().map_or_else(|| self.name.parse(), Ok).map_err(usage)?;
        let endpoint = self.apply_to(old).map_err(usage)?;
        config::save_endpoint(&instance.paths, &name, &endpoint, old_name)?;
        if json {
            return Ok(output::json(&describe(&name, &endpoint))?);
        }
        let verb = if old.is_some() { "Changed" } else { "Saved" };
        output::line(&format!("{verb} {name} in {}.", instance.paths.config.display()))?;
        output::note(&format!(
            "Try it with `codeman endpoint test {}`.",
            shlex::try_quote(name.as_str()).unwrap_or_default()
        ));
        Ok(())
    }

    fn apply_to(self, old: Option<&Endpoint>) -> Result<Endpoint, &'static str> {
        let mut endpoint = match (self.url.or(self.base_url), old) {
            (Some(url), Some(old)) => Endpoint { base_url: url.parse()?, ..old.clone() },
            (Some(url), None) => Endpoint::new(url.parse()?),
            (None, Some(old)) => old.clone(),
            (None, None) => return Err("a new endpoint needs a base URL"),
        };
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        if self.model.is_some() {
            endpoint.model = filled(self.model);
        }
        if self.api_key_env.is_some() || self.api_key_command.is_some() {
            endpoint.api_key_env = filled(self.api_key_env).map(|name| name.parse()).transpose()?;
            endpoint.api_key_command = filled(self.api_key_command);
        }
        if let Some(tokens) = self.context_tokens {
            endpoint.context_tokens = parse_tokens(&tokens)?;
        }
        if let Some(tokens) = self.max_output_tokens {
            endpoint.max_output_tokens = parse_tokens(&tokens)?;
        }
        if let Some(path) = self.ca_file {
            endpoint.set_ca_file(&path);
        }
        let plain = self.header.iter().map(|given| (given, false));
        for (given, is_secret) in plain.chain(self.header_env.iter().map(|given| (given, true))) {
            // curl's `Name: value` is taken too.
            let (name, value) = given.split_once(['=', ':']).ok_or("a header is given as NAME=VALUE")?;
            endpoint.remove_header(name.trim());
            match value.trim() {
                "" => {}
                variable if is_secret => drop(endpoint.header_env.insert(name.parse()?, variable.parse()?)),
                value => drop(endpoint.headers.insert(name.parse()?, value.parse()?)),
            }
        }
        endpoint.check_new()?;
        Ok(endpoint)
    }
}

fn describe(name: &Name, endpoint: &Endpoint) -> Value {
    let mut described = json!(endpoint);
    described["name"] = json!(name);
    described
}

fn list(instance: &Instance, json: bool) -> Result<(), Failure> {
    let all = instance.config.endpoints.iter().map(|(name, endpoint)| (name, endpoint.get_ref()));
    if json {
        output::json(&all.map(|(name, endpoint)| describe(name, endpoint)).collect())?;
    } else if instance.config.endpoints.is_empty() {
        output::note("No endpoints. Add one with `codeman endpoint add NAME URL`.");
    } else {
        let row = |(name, endpoint): (&Name, &Endpoint)| {
            [
                name.to_string(),
                endpoint.base_url.to_string(),
                endpoint.model.clone().unwrap_or("-".into()),
                endpoint.key_source(),
            ]
        };
        output::table(["NAME", "URL", "MODEL", "KEY"], all.map(row))?;
    }
    Ok(())
}

fn test(instance: &Instance, name: &str, model: Option<String>, json: bool) -> Result<(), Failure> {
    let (name, saved) = instance.config.endpoint(name)?;
    let endpoint = Endpoint { model: model.or(saved.model.clone()), ..saved.clone() };
    let connection =
        Credentials::fetch(&endpoint, None).and_then(|credentials| Connection::open(&endpoint, credentials));
    let result = connection.and_then(|connection| check(&connection, &endpoint, instance.registry.all()));
    match &result {
        Ok(checked) if json => output::json(&report_as_json(checked))?,
        Err(error) if json => {
            output::json(&json!({ "ok": false, "result": error.kind(), "error": error.to_string() }))?
        }
        Ok(checked) => report(name, checked).iter().try_for_each(|line| output::line(line))?,
        Err(_) => {}
    }
    Ok(result.map(drop)?)
}

fn report_as_json(checked: &Checked) -> Value {
    let agents = checked.fits.iter().map(|fit| {
        json!({ "mode": fit.mode, "ok": fit.obstacle.is_none(), "error": fit.obstacle.as_ref().map(ToString::to_string) })
    });
    json!({
        "ok": true,
        "result": "ok",
        "model": checked.answered,
        "models": checked.models.iter().map(|model| &model.id).collect::<Vec<_>>(),
        "context_tokens": checked.limits.context_tokens,
        "max_output_tokens": checked.limits.max_output_tokens,
        "tool_calls": checked.calls_tools,
        "agents": agents.collect::<Vec<_>>(),
    })
}

fn report(name: &Name, checked: &Checked) -> Vec<String> {
    let Some(model) = &checked.answered else { return vec![format!("{name} is reachable, but lists no models.")] };
    let mut lines = vec![format!("{name} works: {model} answered.")];
    lines.push(match (checked.limits.context_tokens, checked.limits.max_output_tokens) {
        (Some(window), Some(output)) => format!("Window: {window} tokens, with up to {output} for a reply."),
        _ => "Window: the server does not say. Set context_tokens, or each agent will guess.".into(),
    });
    match checked.calls_tools {
        Some(true) => lines.push("Tools: a streamed tool call came back.".into()),
        Some(false) => {
            lines.push("Tools: no streamed tool call came back, so an agent may be able to talk but not to act.".into())
        }
        None => {}
    }
    let fitting: Vec<&str> = checked.fits.iter().filter(|fit| fit.obstacle.is_none()).map(|fit| &*fit.label).collect();
    lines.push(format!(
        "Agents that can use it: {}.",
        if fitting.is_empty() { "none".into() } else { fitting.join(", ") }
    ));
    for fit in &checked.fits {
        if let Some(obstacle) = &fit.obstacle {
            lines.push(format!("  Not {}: {obstacle}.", fit.mode));
        }
    }
    if !checked.models.is_empty() {
        lines.push("Models:".into());
    }
    for model in &checked.models {
        let window = model.context_tokens.map(|tokens| format!(" ({tokens} tokens)")).unwrap_or_default();
        lines.push(format!("  {}{window}", model.id));
    }
    lines
}
