//! How each CLI writes an MCP server, and what it can say about one.

mod read;
mod write;

pub use read::{Entry, Unreadable};
pub use write::{Fields, Obstacle, Translation};

use super::document::Format;
use super::server::Transport::{self, Either, Http, Sse, Stdio};
use super::text::Form::{self, *};
use crate::config::McpDialect;

pub struct Dialect {
    pub format: Format,
    /// The key that holds the servers.
    pub section: &'static str,
    /// The transports that it has, each with the `type` to write, if any.
    types: &'static [(Transport, Option<&'static str>)],
    /// What a URL without a `type` means.
    untyped: Transport,
    /// The arguments are in one list with the command.
    joins_command: bool,
    /// It expands nothing, but has keys that name variables: Codex's `env_vars` and the like.
    names_variables: bool,
    env: &'static str,
    url: &'static str,
    headers: &'static str,
    has_cwd: bool,
    tools: Option<&'static str>,
    /// The list of tools has to be there, and this in it stands for all.
    every_tool: Option<&'static str>,
    blocked_tools: Option<&'static str>,
    /// The key, and its unit in milliseconds.
    timeout: Option<(&'static str, u32)>,
    startup_timeout: Option<(&'static str, u32)>,
    /// What it expands in the command, arguments, folder and URL.
    in_words: &'static [Form],
    /// The same for the values of `env` and of headers.
    in_env: &'static [Form],
    in_headers: &'static [Form],
    /// What a name may have besides ASCII letters and digits, if it is limited.
    name_marks: Option<&'static str>,
    /// A name starts with a letter or `_`.
    names_are_identifiers: bool,
    /// Names that differ only in `-` and `_` are one name.
    pub folds_dashes: bool,
    /// Where servers are switched off, besides in their own entries.
    pub switches: &'static [Switch],
    /// The key in the user's file under which each project's folder has a section of its own.
    pub projects: Option<&'static str>,
    /// The files within a project that hold its servers, the one that wins first.
    pub project_files: &'static [&'static str],
}

/// The strings are JSON pointers and the names of files beside the main one.
pub enum Switch {
    Denied(&'static str),
    /// If this list is there, every server that is not in it is off.
    Allowed(&'static str),
    DeniedIn(&'static str, &'static str),
    /// A map from lower-case names to `{"enabled": false}`.
    StatesIn(&'static str),
}

const MILLISECONDS: u32 = 1;
const SECONDS: u32 = 1000;

/// The form that Claude Code has, and the others vary.
const USUAL: Dialect = Dialect {
    format: Format::Json { comments: false, trailing_commas: false },
    section: "mcpServers",
    types: &[(Stdio, Some("stdio")), (Http, Some("http")), (Sse, Some("sse"))],
    untyped: Http,
    joins_command: false,
    names_variables: false,
    env: "env",
    url: "url",
    headers: "headers",
    has_cwd: false,
    tools: None,
    every_tool: None,
    blocked_tools: None,
    timeout: Some(("timeout", MILLISECONDS)),
    startup_timeout: None,
    in_words: &[Braces, Default],
    in_env: &[Braces, Default],
    in_headers: &[Braces, Default],
    name_marks: None,
    names_are_identifiers: false,
    folds_dashes: false,
    switches: &[],
    projects: None,
    project_files: &[],
};

const CLAUDE: Dialect = Dialect { projects: Some("projects"), project_files: &[".mcp.json"], ..USUAL };

const COPILOT: Dialect = Dialect {
    format: Format::Json { comments: true, trailing_commas: true },
    types: &[(Stdio, Some("local")), (Http, Some("http")), (Sse, Some("sse"))],
    has_cwd: true,
    tools: Some("tools"),
    every_tool: Some("*"),
    in_words: &[Braces, Default, DollarIfSet],
    in_env: &[Braces, Default, DollarIfSet, Name],
    in_headers: &[Braces, Default, DollarIfSet],
    switches: &[Switch::DeniedIn("settings.json", "/disabledMcpServers")],
    ..USUAL
};

const CODEX: Dialect = Dialect {
    format: Format::Toml,
    section: "mcp_servers",
    types: &[(Stdio, None), (Http, None)],
    names_variables: true,
    headers: "http_headers",
    has_cwd: true,
    tools: Some("enabled_tools"),
    blocked_tools: Some("disabled_tools"),
    timeout: Some(("tool_timeout_sec", SECONDS)),
    startup_timeout: Some(("startup_timeout_sec", SECONDS)),
    in_words: &[],
    in_env: &[],
    in_headers: &[],
    name_marks: Some("-_:@/."),
    project_files: &[".codex/config.toml"],
    ..USUAL
};

const GEMINI: Dialect = Dialect {
    format: Format::Json { comments: true, trailing_commas: false },
    types: &[(Stdio, None), (Http, Some("http")), (Sse, Some("sse"))],
    untyped: Either,
    has_cwd: true,
    tools: Some("includeTools"),
    blocked_tools: Some("excludeTools"),
    in_words: &[Braces, Default, DollarIfSet],
    in_env: &[Braces, Default, Dollar],
    in_headers: &[Braces, Default, Dollar],
    switches: &[
        Switch::Denied("/mcp/excluded"),
        Switch::Allowed("/mcp/allowed"),
        Switch::StatesIn("mcp-server-enablement.json"),
    ],
    project_files: &[".gemini/settings.json"],
    ..USUAL
};

const OPENCODE: Dialect = Dialect {
    format: Format::Json { comments: true, trailing_commas: true },
    section: "mcp",
    types: &[(Stdio, Some("local")), (Http, Some("remote")), (Sse, Some("remote"))],
    joins_command: true,
    env: "environment",
    has_cwd: true,
    in_words: &[Tagged],
    in_env: &[Tagged],
    in_headers: &[Tagged],
    project_files: &["opencode.jsonc", "opencode.json"],
    ..USUAL
};

const PI: Dialect = Dialect {
    types: &[(Stdio, None), (Http, Some("http"))],
    has_cwd: true,
    timeout: Some(("timeout", SECONDS)),
    in_words: &[Home],
    in_env: &[Braces, Dollar, DoubleDollar, Command],
    in_headers: &[Braces, Dollar, DoubleDollar, Command],
    name_marks: Some("-_"),
    folds_dashes: true,
    project_files: &[".pi/mcp.json"],
    ..USUAL
};

const OMP: Dialect = Dialect {
    has_cwd: true,
    in_env: &[Braces, Default, Name, Command],
    in_headers: &[Braces, Default, Name, Command],
    name_marks: Some("-_."),
    switches: &[Switch::Denied("/disabledServers")],
    project_files: &[".omp/mcp.json"],
    ..USUAL
};

const GROK: Dialect = Dialect {
    format: Format::Toml,
    section: "mcp_servers",
    types: &[(Stdio, None), (Http, None), (Sse, Some("sse"))],
    timeout: CODEX.timeout,
    startup_timeout: CODEX.startup_timeout,
    in_words: &[Braces, Default, DollarIfSet, Twice],
    in_env: &[Braces, Default, DollarIfSet, Twice],
    in_headers: &[Braces, Default, DollarIfSet, Twice],
    name_marks: Some("-_"),
    names_are_identifiers: true,
    switches: &[Switch::Denied("/disabled_mcp_servers")],
    project_files: &[".grok/config.toml"],
    ..USUAL
};

/// Not checked against the program, so only the plainest servers are written.
const ANTIGRAVITY: Dialect = Dialect {
    types: &[(Stdio, None), (Http, None)],
    untyped: Either,
    url: "serverUrl",
    timeout: None,
    in_words: &[],
    in_env: &[],
    in_headers: &[],
    ..USUAL
};

impl Dialect {
    pub fn of(name: McpDialect) -> &'static Self {
        match name {
            McpDialect::Copilot => &COPILOT,
            McpDialect::Claude => &CLAUDE,
            McpDialect::Codex => &CODEX,
            McpDialect::Gemini => &GEMINI,
            McpDialect::Opencode => &OPENCODE,
            McpDialect::Pi => &PI,
            McpDialect::Omp => &OMP,
            McpDialect::Grok => &GROK,
            McpDialect::Antigravity => &ANTIGRAVITY,
        }
    }
}
