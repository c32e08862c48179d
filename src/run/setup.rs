//! Turns the plan for a launch, and a task's wishes, into the settings of a session of the SDK.

use std::collections::HashMap;
use std::path::Path;

use github_copilot_sdk::{
    AzureProviderOptions, McpHttpServerConfig, McpServerConfig, McpStdioServerConfig, ProviderConfig, SessionConfig,
    SystemMessageConfig,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::instructions::Instructions;
use super::task::McpServer;
use super::{Error, Task};
use crate::agent::{Environment, secrets};
use crate::config::{Agent, VarName, expand_home};
use crate::mcp;
use crate::session::Prepared;

const READ_ONLY_TOOLS: [&str; 4] = ["view", "grep", "glob", "rg"];

/// All that it takes to start one session.
pub struct Setup {
    pub launch: Prepared,
    pub allow_all: bool,
    config: SessionConfig,
    instructions: Instructions,
    pub secrets: Secrets,
    /// What the clamp took out.
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Secrets(Vec<SecretString>);

impl Secrets {
    /// Servers quote the keys that they reject.
    pub fn hide(&self, text: &str) -> String {
        // Some servers want a placeholder such as "none", which is a word too.
        let real = self.0.iter().map(ExposeSecret::expose_secret).filter(|secret| secret.len() >= 8);
        let mut hidden = real.fold(text.into(), |text: String, secret| text.replace(secret, "[hidden]"));
        // These include the endpoint's secret headers.
        secrets::known().hide(&mut hidden);
        hidden
    }

    pub fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            _ => {}
        }
    }
}

impl Setup {
    fn new(mut launch: Prepared, task: &Task, instructions: Instructions) -> Self {
        let mut config = SessionConfig::default();
        config.client_name = Some("codeman".into());
        config.streaming = Some(true);
        config.model = launch.record.model.clone().or_else(|| variable(&launch.env, "COPILOT_MODEL"));
        config.provider = provider(&launch.env);
        // The session has these now, so the agent's commands need not inherit them. Offline mode insists on the URL.
        launch.env.retain(|name, _| !name.starts_with("COPILOT_PROVIDER_") || name == "COPILOT_PROVIDER_BASE_URL");
        // Nobody has trusted the workspace, so nothing in it may start a server or a hook.
        (config.enable_config_discovery, config.enable_file_hooks) = (Some(false), Some(false));
        let keys = config.provider.iter().flat_map(|provider| [&provider.api_key, &provider.bearer_token]).flatten();
        let mut secrets: Vec<SecretString> = keys.map(|key| key.as_str().into()).collect();
        for name in task.mcp_servers.values().flat_map(McpServer::secrets) {
            launch.env.remove(name.as_str());
            secrets.extend(std::env::var(name.as_str()).ok().map(SecretString::from));
        }
        Self { launch, allow_all: false, config, instructions, secrets: Secrets(secrets), warnings: Vec::new() }
    }

    pub fn for_work(launch: Prepared, task: &Task, instructions: Instructions) -> Result<Self, Error> {
        let mut setup = Self::new(launch, task, instructions);
        // The plan has the last word on approvals.
        setup.allow_all = task.allow_all && setup.launch.record.unattended;
        setup.config.available_tools = task.tools.clone();
        setup.config.excluded_tools = task.exclude_tools.clone();
        setup.warnings.extend(setup.launch.record.notice.clone());
        // A server is a command that runs, or a secret that is sent, with nobody asked.
        if let Some(limit) = setup.launch.limit.as_ref().filter(|_| !task.mcp_servers.is_empty()) {
            setup.warnings.push(limit.notice("the task's MCP servers"));
            return Ok(setup);
        }
        let servers = task.mcp_servers.iter().map(|(name, server)| {
            mcp_server(name.get_ref(), server, task).map(|server| (name.get_ref().clone(), server))
        });
        setup.config.mcp_servers = Some(servers.collect::<Result<_, _>>()?);
        Ok(setup)
    }

    pub fn for_review(launch: Prepared, task: &Task, instructions: Instructions) -> Self {
        let mut setup = Self::new(launch, task, instructions);
        setup.config.available_tools = Some(READ_ONLY_TOOLS.map(String::from).into());
        // The agent under review could have written an AGENTS.md.
        setup.config.skip_custom_instructions = Some(true);
        setup
    }

    /// Copilot starts the servers in the user's config even with discovery off. One of the task's replaces its namesake.
    pub fn without_servers_of(mut self, copilot: &Agent) -> Self {
        let mut names = mcp::server_names(copilot, &self.launch.env);
        names.retain(|name| !self.config.mcp_servers.as_ref().is_some_and(|own| own.contains_key(name)));
        self.config.disabled_mcp_servers = Some(names);
        self
    }

    /// The skills' files are written in the folder `skills`.
    pub fn config_in(&self, workspace: &Path, skills: &Path) -> std::io::Result<SessionConfig> {
        let mut config = self.config.clone();
        let instructions = self.instructions.write(skills)?;
        config.system_message =
            instructions.map(|text| SystemMessageConfig::new().with_mode("append").with_content(text));
        config.working_directory = Some(workspace.into());
        for server in config.mcp_servers.iter_mut().flat_map(|servers| servers.values_mut()) {
            if let McpServerConfig::Stdio(server) = server {
                server.args.iter_mut().for_each(|arg| *arg = arg.replace("{workspace}", &workspace.to_string_lossy()));
            }
        }
        Ok(config)
    }
}

fn variable(env: &Environment, name: &str) -> Option<String> {
    env.get(name)?.to_str().filter(|value| !value.is_empty()).map(String::from)
}

/// As a server Copilot ignores the variables that give it an endpoint in a tab, so they go into the session instead.
fn provider(env: &Environment) -> Option<ProviderConfig> {
    let setting = |name: &str| variable(env, &format!("COPILOT_PROVIDER_{name}"));
    let mut provider = ProviderConfig::new(setting("BASE_URL")?);
    provider.provider_type = setting("TYPE");
    provider.wire_api = setting("WIRE_API");
    provider.transport = setting("TRANSPORT");
    provider.api_key = setting("API_KEY");
    provider.api_key_command = setting("API_KEY_COMMAND");
    provider.bearer_token = setting("BEARER_TOKEN");
    provider.model_id = setting("MODEL_ID");
    provider.wire_model = setting("WIRE_MODEL");
    provider.max_prompt_tokens = setting("MAX_PROMPT_TOKENS").and_then(|count| count.parse().ok());
    provider.max_output_tokens = setting("MAX_OUTPUT_TOKENS").and_then(|count| count.parse().ok());
    provider.azure = setting("AZURE_API_VERSION").map(|version| AzureProviderOptions { api_version: Some(version) });
    provider.headers = setting("HEADERS").map(|text| {
        let pairs = text.lines().flat_map(|line| line.split("\\n")).filter_map(|header| header.split_once(':'));
        pairs.map(|(name, value)| (name.trim().into(), value.trim().into())).collect()
    });
    Some(provider)
}

fn mcp_server(name: &str, server: &McpServer, task: &Task) -> Result<McpServerConfig, Error> {
    let secret = |variable: &VarName| {
        let value = std::env::var(variable.as_str()).ok().filter(|value| !value.is_empty());
        value.ok_or_else(|| Error::SecretUnset { server: name.into(), variable: variable.to_string() })
    };
    let (tools, timeout) = (server.tools.clone(), i32::try_from(task.limits.tool().as_millis()).unwrap_or(i32::MAX));
    let timeout = Some(timeout.into());
    if let Some(command) = &server.command {
        let mut env: HashMap<_, _> = server.env.clone().into_iter().collect();
        for variable in &server.secret_env {
            env.insert(variable.to_string(), secret(variable)?);
        }
        let path = command.contains('/').then(|| task.folder().join(expand_home(command.as_ref())));
        let command = path.map_or(command.clone(), |path| path.to_string_lossy().into());
        let (args, working_directory) = (server.args.clone(), Some(task.folder().to_string_lossy().into()));
        return Ok(McpServerConfig::Stdio(McpStdioServerConfig {
            tools,
            timeout,
            command,
            args,
            env,
            working_directory,
        }));
    }
    let mut headers: HashMap<_, _> = server.headers.clone().into_iter().collect();
    if let Some(variable) = &server.bearer_token_env {
        headers.insert("Authorization".into(), format!("Bearer {}", secret(variable)?));
    }
    let remote = McpHttpServerConfig { tools, timeout, url: server.url.clone().unwrap_or_default(), headers };
    let is_sse = server.r#type.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case("sse"));
    Ok(if is_sse { McpServerConfig::Sse(remote) } else { McpServerConfig::Http(remote) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_read_from_real_and_written_line_breaks() {
        let mut rng = fastrand::Rng::with_seed(36);
        for _ in 0..200 {
            let (mut text, mut expected) = (String::new(), HashMap::new());
            for number in 0..rng.usize(1..5) {
                let value = rng.choice(["", "a", "a: b", "http://h:1", "é"]).unwrap();
                text += &format!(" X-{number} : {value}{}", rng.choice(["\n", "\r\n", "\\n", "\n\n"]).unwrap());
                expected.insert(format!("X-{number}"), value.to_owned());
            }
            let env = [("BASE_URL", "http://h"), ("HEADERS", &text)]
                .map(|(name, value)| (format!("COPILOT_PROVIDER_{name}"), value.into()));
            assert_eq!(provider(&env.into()).unwrap().headers, Some(expected));
        }
    }
}
