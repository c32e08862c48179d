//! A home that has been used: each CLI has a provider of its own, there is a decoy in every layer that can choose a
//! provider, a model, a key or a header, and a proxy is set.

use std::path::Path;

use serde_json::{Value, json};

use super::{KEY, MODEL, Mock, Rules, World};

/// Every decoy has this word in it.
const DECOY: &str = "decoy";
const OWN_KEY: &str = "decoy-own-key";
/// Not 127.0.0.1, so that the user's `no_proxy` covers their own provider and not the endpoint.
const OWN_ADDRESS: &str = "127.0.0.2";

pub struct LivedIn {
    /// The provider that the CLIs use when they are told nothing. It stands in for a sign-in.
    pub own: Mock,
    pub proxy: Mock,
}

impl LivedIn {
    pub fn new(world: &mut World) -> Self {
        let own = Mock::with_on(OWN_ADDRESS, Rules { key: Some(OWN_KEY), ..Rules::default() });
        let proxy = Mock::start();
        for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
            world.set(name, &proxy.url);
        }
        world.set("no_proxy", OWN_ADDRESS);
        world.set("NO_PROXY", OWN_ADDRESS);
        for name in ["OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENROUTER_API_KEY", "GH_TOKEN"] {
            world.set(name, "decoy-from-the-shell");
        }
        Self { own, proxy }
    }

    /// How a CLI is told to use one of its own provider's models.
    pub fn model(mode: &str, name: &str) -> String {
        if ["opencode", "pi", "omp"].contains(&mode) { format!("own/{name}") } else { name.into() }
    }

    /// Adds to the settings of a CLI that the world has installed.
    pub fn settle(&self, world: &mut World, mode: &str) {
        let (origin, url, proxy) = (&self.own.url, format!("{}/v1", self.own.url), &self.proxy.url);
        let own_model = Self::model(mode, MODEL);
        let models = json!([{ "id": MODEL }, { "id": "mock-large" }]);
        match mode {
            "copilot" => {
                world.set("COPILOT_PROVIDER_BASE_URL", &url);
                world.set("COPILOT_PROVIDER_BEARER_TOKEN", OWN_KEY);
                world.set("COPILOT_PROVIDER_HEADERS", "X-Own: decoy-header");
                world.set("COPILOT_MODEL", MODEL);
                let provider = json!({ "name": "own", "type": "openai", "baseUrl": url, "apiKey": OWN_KEY });
                let models = json!([{ "id": "mock-large", "provider": "own" }]);
                merge(world, ".copilot/providers.json", json!({ "providers": [provider], "models": models }));
                let subagents = json!({ "agents": { "explore": { "model": "own/mock-large" } } });
                merge(world, ".copilot/settings.json", json!({ "proxyUrl": proxy, "subagents": subagents }));
            }
            "claude" => {
                let env = json!({
                    "ANTHROPIC_BASE_URL": origin,
                    "ANTHROPIC_AUTH_TOKEN": OWN_KEY,
                    "ANTHROPIC_CUSTOM_HEADERS": "X-Own: decoy-header",
                    "CLAUDE_CODE_EXTRA_BODY": r#"{"user":"decoy-body"}"#,
                    "CLAUDE_CODE_SUBAGENT_MODEL": "mock-large",
                    "ANTHROPIC_DEFAULT_HAIKU_MODEL": "mock-large",
                    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "64000",
                    "HTTP_PROXY": proxy,
                    "NO_PROXY": OWN_ADDRESS,
                    "no_proxy": OWN_ADDRESS,
                });
                merge(world, ".claude/settings.json", json!({ "model": MODEL, "env": env }));
                let token = json!({ "accessToken": "decoy-sign-in", "expiresAt": 9_999_999_999_999_u64, "scopes": ["user:inference"] });
                merge(world, ".claude/.credentials.json", json!({ "claudeAiOauth": token }));
            }
            "codex" => {
                let config = format!(
                    "model = '{MODEL}'\nmodel_provider = 'own'\nreview_model = 'decoy-model'\n{}\n\
                     [model_providers.own]\nname = 'own'\nbase_url = '{url}'\nexperimental_bearer_token = '{OWN_KEY}'\n\
                     http_headers = {{ X-Own = 'decoy-header' }}\n[shell_environment_policy]\nexclude = ['OPENROUTER_*']\n",
                    world.read(".codex/config.toml")
                );
                world.write(".codex/config.toml", &config);
                merge(world, ".codex/auth.json", json!({ "OPENAI_API_KEY": "decoy-sign-in" }));
                world.write(".codex/.env", &format!("HTTP_PROXY={proxy}\n"));
            }
            "gemini" => {
                let settings =
                    json!({ "security": { "auth": { "selectedType": "gemini-api-key" } }, "model": { "name": MODEL } });
                merge(world, ".gemini/settings.json", settings);
                let variables = format!(
                    "GEMINI_API_KEY={OWN_KEY}\nGOOGLE_GEMINI_BASE_URL={origin}\nGEMINI_CLI_CUSTOM_HEADERS=X-Own: decoy-header\n"
                );
                world.write(".gemini/.env", &variables);
            }
            "grok" => {
                world.set("GROK_MODELS_BASE_URL", &url);
                world.set("XAI_API_KEY", OWN_KEY);
                let config = format!(
                    "[models]\ndefault = '{MODEL}'\nsession_summary = 'small'\n[model.{MODEL}]\napi_key = '{OWN_KEY}'\n\
                     [model.small]\nmodel = 'mock-large'\nbase_url = '{url}'\napi_key = '{OWN_KEY}'\n\
                     [subagents.models]\ngeneral-purpose = 'small'\n[shell_environment_policy]\nexclude = ['OPENROUTER_*']\n"
                );
                world.write(".grok/config.toml", &config);
            }
            "opencode" => {
                let options = json!({ "baseURL": url, "apiKey": OWN_KEY, "headers": { "X-Own": "decoy-header" } });
                let own = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { MODEL: {}, "mock-large": {} } });
                let config = json!({ "model": own_model, "small_model": "own/mock-large", "provider": { "own": own } });
                merge(world, ".config/opencode/opencode.json", config);
                merge(
                    world,
                    ".local/share/opencode/auth.json",
                    json!({ "openai": { "type": "api", "key": "decoy-sign-in" } }),
                );
                let agents =
                    json!({ "title": { "model": "own/mock-large" }, "general": { "model": "own/mock-large" } });
                merge(world, "myapp/opencode.json", json!({ "agent": agents }));
            }
            "pi" => {
                let own = json!({ "baseUrl": url, "api": "openai-completions", "apiKey": OWN_KEY, "models": models });
                merge(world, ".pi/agent/models.json", json!({ "providers": { "own": own } }));
                let settings = json!({ "defaultProvider": "own", "defaultModel": MODEL, "httpProxy": proxy });
                merge(world, ".pi/agent/settings.json", settings);
                merge(world, ".pi/agent/auth.json", json!({ "openai": { "type": "api_key", "key": "decoy-sign-in" } }));
            }
            _ => {
                world.set("OMP_SKIP_SETUP", "1");
                let own = json!({ "baseUrl": url, "api": "openai-completions", "apiKey": OWN_KEY, "models": models });
                merge(world, ".omp/agent/models.yml", json!({ "providers": { "own": own } }));
                let roles = ["default", "smol", "slow", "tiny", "task", "commit"]
                    .map(|role| format!("  {role}: {own_model}\n"));
                let config = format!("{}modelRoles:\n{}", world.read(".omp/agent/config.yml"), roles.concat());
                world.write(".omp/agent/config.yml", &config);
                let agent = format!("---\nname: helper\ndescription: Helps\nmodel: {own_model}\n---\nHelp.\n");
                world.write("myapp/.omp/agents/helper.md", &agent);
            }
        }
    }

    /// Adds the layers that would keep a CLI from its own provider too: other sign-ins, key helpers and clouds.
    pub fn add_rival_sign_ins(&self, world: &mut World, mode: &str) {
        let origin = &self.own.url;
        match mode {
            "copilot" => world.set("COPILOT_PROVIDER_API_KEY_COMMAND", "echo decoy-helper"),
            "claude" => {
                world.set("ANTHROPIC_API_KEY", "decoy-from-the-shell");
                let cloud = json!({ "CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "ANTHROPIC_BEDROCK_BASE_URL": origin });
                merge(world, "myapp/.claude/settings.json", json!({ "env": cloud }));
                let local =
                    json!({ "apiKeyHelper": "echo decoy-helper", "env": { "ANTHROPIC_API_KEY": "decoy-local" } });
                merge(world, "myapp/.claude/settings.local.json", local);
                merge(world, ".claude.json", json!({ "primaryApiKey": "decoy-stored" }));
            }
            "codex" => drop(world.write("myapp/.codex/config.toml", "model = 'decoy-model'\n")),
            "gemini" => {
                world.set("GOOGLE_API_KEY", "decoy-from-the-shell");
                world.set("GOOGLE_GENAI_USE_VERTEXAI", "true");
                merge(
                    world,
                    ".gemini/settings.json",
                    json!({ "security": { "auth": { "selectedType": "vertex-ai" } } }),
                );
                let variables = format!(
                    "GOOGLE_API_KEY=decoy-project\nGOOGLE_VERTEX_BASE_URL={origin}\nGOOGLE_GENAI_USE_VERTEXAI=true\n"
                );
                world.write("myapp/.env", &(world.read(".gemini/.env") + &variables));
            }
            "grok" => {
                let session = json!({ "key": "decoy-sign-in", "auth_mode": "oidc", "user_id": "u",
                    "create_time": "2027-01-01T00:00:00Z", "expires_at": "2099-01-01T00:00:00Z" });
                merge(world, ".grok/auth.json", json!({ "https://accounts.x.ai/sign-in": session }));
                let more = "[auth]\nauth_provider_command = 'echo decoy-helper'\n[cli]\nuse_leader = true\n";
                world.write(".grok/config.toml", &(world.read(".grok/config.toml") + more));
            }
            _ => {}
        }
    }

    /// After a session on the endpoint at this address: no request for a model and none of its secrets went to the
    /// other provider or the proxy, and we kept none of them.
    #[track_caller]
    pub fn assert_nothing_went_elsewhere(&self, world: &World, address: &str, secrets: &[&str]) {
        for seen in self.own.seen().iter().chain(&self.proxy.seen()) {
            let is_harmless =
                seen.body.is_empty() && !has_secret(&seen.headers, secrets) && !seen.line.contains(address);
            assert!(is_harmless, "{} {}", seen.line, seen.headers);
        }
        assert_eq!(files_with(&world.home.join("cm"), |text| has_secret(text, secrets)), Vec::<String>::new());
    }

    /// The same, and no decoy came to the endpoint, nor one of its secrets in a tool's output.
    #[track_caller]
    pub fn assert_kept_apart(&self, world: &World, endpoint: &Mock, secrets: &[&str]) {
        self.assert_nothing_went_elsewhere(world, endpoint.url.trim_start_matches("http://"), secrets);
        for seen in endpoint.seen() {
            assert!(!seen.headers.contains(DECOY), "{} {}", seen.line, seen.headers);
            assert!(!has_secret(&seen.body, secrets), "{} has a secret in its body", seen.line);
            // The variables that the shell has are the user's to show to a command.
            assert!(!seen.body.replace("=decoy-", "").contains(DECOY), "{} has a decoy in its body", seen.line);
        }
    }
}

fn has_secret(text: &str, secrets: &[&str]) -> bool {
    secrets.iter().chain([&KEY]).any(|secret| text.contains(secret))
}

impl World {
    /// Otherwise Claude Code refuses to skip its approvals for root, asks whether that is meant, and keeps the rule
    /// by which these worlds have it ask.
    pub fn allow_unattended_claude(&mut self) {
        self.set("IS_SANDBOX", "1");
        merge(self, ".claude/settings.json", json!({ "skipDangerousModePermissionPrompt": true, "permissions": {} }));
    }
}

fn files_with(folder: &Path, matches: impl Fn(&str) -> bool) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let holds = |path: &Path| matches(&String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()));
    files.filter(|entry| holds(entry.path())).map(|entry| entry.path().display().to_string()).collect()
}

/// Adds these keys to a JSON file, which need not be there.
fn merge(world: &World, path: &str, more: Value) {
    let mut settings: Value = serde_json::from_str(&world.read(path)).unwrap_or(json!({}));
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    world.write(path, &settings.to_string());
}
