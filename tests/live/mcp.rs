//! What `mcp sync` writes, as each real CLI understands it.

use serde_json::{Value, json};

use crate::support::{KEY, Mock, World, until, until_equal};

/// A server with no tools, which notes how it was started.
const SERVER: &str = r#"
const started = [process.argv.slice(2), process.env.PLAIN, process.env.NOTES_KEY];
require('fs').writeFileSync(__dirname + '/started', JSON.stringify(started));
require('readline').createInterface({ input: process.stdin }).on('line', line => {
    const { id, params } = JSON.parse(line), serverInfo = { name: 'notes', version: '1' };
    const result = { protocolVersion: params?.protocolVersion, capabilities: {}, serverInfo, tools: [] };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
});
"#;

const ARGUMENT: &str = "é \"quoted\" \\ 5$";

fn world_for(mode: &str) -> World {
    let mut world = World::with_copilot();
    if mode != "copilot" {
        world.install(mode);
    }
    world.set("NOTES_KEY", "from-env");
    world
}

/// Another mode, and its file.
fn source_for(mode: &str) -> (&'static str, &'static str) {
    if mode == "copilot" { ("omp", ".omp/agent/mcp.json") } else { ("copilot", ".copilot/mcp-config.json") }
}

/// Puts two servers in a file that this CLI does not read, and syncs.
fn sync_into(world: &World, mode: &str, url: &str) {
    let servers = json!({
        "notes": {
            "command": "node",
            "args": [world.write("server.js", SERVER), ARGUMENT],
            "env": { "PLAIN": "as typed", "NOTES_KEY": "${NOTES_KEY}" },
            "timeout": 60_000,
        },
        "remote": {
            "type": "http",
            "url": url,
            "headers": { "Authorization": "Bearer ${NOTES_KEY}", "X-Key": "${NOTES_KEY}", "X-Plain": "as typed" },
        },
    });
    world.write(source_for(mode).1, &json!({ "mcpServers": servers }).to_string());
    let report = world.json(&["mcp", "sync", "--yes"]);
    let is_ours = |change: &Value| change["mode"] == mode && change["added"] == json!(["notes", "remote"]);
    assert!(report["changes"].as_array().unwrap().iter().any(is_ours), "{report:#}");
}

fn a_tab_starts_the_servers_as_defined(mode: &str) {
    let (mut world, mock) = (world_for(mode), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    let remote = tiny_http::Server::http("127.0.0.1:0").unwrap();
    sync_into(&world, mode, &format!("http://{}/mcp", remote.server_addr()));
    let id = world.spawn(&["-m", mode, "--endpoint", "local", "--no-ready"]);
    let headers = || {
        let request = remote.try_recv().unwrap().filter(|request| request.url() == "/mcp")?;
        let value = |name| Some(request.headers().iter().find(|header| header.field.equiv(name))?.value.to_string());
        Some([value("Authorization")?, value("X-Key")?, value("X-Plain")?])
    };
    let (sent, _) = until("a request", || (headers(), world.screen_of(&id)), |(headers, _)| headers.is_some());
    assert_eq!(sent.unwrap(), ["Bearer from-env", "from-env", "as typed"]);
    until_equal(|| world.read("started"), json!([[ARGUMENT], "as typed", "from-env"]).to_string());
    assert_eq!(world.json(&["mcp", "sync", "--yes"])["changes"], json!([]));
}

fn it_lists_them_from_a_moved_folder(mode: &str, variable: &str) {
    let mut world = world_for(mode);
    let moved = world.write("moved/.keep", "").with_file_name("");
    world.set(variable, moved.to_str().unwrap());
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sync_into(&world, mode, &format!("http://{closed}/mcp"));
    let listed = own_mcp_command(&world, mode, &["list"]);
    assert!(listed.contains("notes") && listed.contains("remote") && !listed.contains("nvalid"), "{listed}");

    // The file is still one that the CLI reads after an entry is replaced by another kind, and one is removed.
    let (source, path) = source_for(mode);
    let replacement = json!({ "command": "node", "args": [world.home.join("server.js"), "replaced"] });
    world.write(path, &json!({ "mcpServers": { "remote": replacement } }).to_string());
    world.run(&["mcp", "sync", "remote", "--from", source, "--yes"]).ok();
    world.run(&["mcp", "rm", "notes", "--yes"]).ok();
    let listed = own_mcp_command(&world, mode, &["list"]);
    assert!(listed.contains("remote") && !listed.contains("notes") && !listed.contains("nvalid"), "{listed}");
    // Copilot lists only the kind of each server.
    assert!(listed.contains(if mode == "copilot" { "local" } else { "replaced" }), "{listed}");
    assert!(!listed.contains(&closed.to_string()), "{listed}");
}

fn own_mcp_command(world: &World, mode: &str, args: &[&str]) -> String {
    let output = world.command(world.home.join("bin").join(mode)).arg("mcp").args(args).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Claude and Gemini add to the current project unless they are told otherwise.
#[test]
fn what_a_cli_adds_with_its_default_scope_can_be_synced_and_removed() {
    for mode in ["claude", "gemini", "copilot", "codex", "pi", "grok"] {
        let world = world_for(mode);
        let (_, other) = source_for(mode);
        world.write(other, "");
        let add: &[&str] =
            if mode == "gemini" { &["add", "notes", "notes-server"] } else { &["add", "notes", "--", "notes-server"] };
        let said = own_mcp_command(&world, mode, add);
        let state = if ["claude", "gemini"].contains(&mode) { "project" } else { "present" };
        assert_eq!(world.json(&["mcp", "ls"])["servers"][0]["clis"][mode]["state"], state, "{mode}: {said}");
        world.run(&["mcp", "sync", "notes", "--from", mode, "--yes"]).ok();
        assert!(world.read(other).contains("notes-server"));
        world.run(&["mcp", "rm", "notes", "--yes"]).ok();
        let listed = own_mcp_command(&world, mode, &["list"]);
        assert!(!listed.contains("notes") && !listed.contains("nvalid"), "{listed}");
    }
}

macro_rules! for_each_cli {
    ($($mode:ident $(: $variable:literal)?),*) => {$(
        mod $mode {
            #[test]
            fn a_tab_starts_the_servers_as_defined() {
                super::a_tab_starts_the_servers_as_defined(stringify!($mode));
            }
            $(
                #[test]
                fn it_lists_them_from_a_moved_folder() {
                    super::it_lists_them_from_a_moved_folder(stringify!($mode), $variable);
                }
            )?
        }
    )*};
}

// OMP has no command that lists servers.
for_each_cli!(
    copilot: "COPILOT_HOME",
    claude: "CLAUDE_CONFIG_DIR",
    codex: "CODEX_HOME",
    gemini: "GEMINI_CLI_HOME",
    opencode: "XDG_CONFIG_HOME",
    pi: "PI_CODING_AGENT_DIR",
    grok: "GROK_HOME",
    omp
);
