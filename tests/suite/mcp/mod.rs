//! Listing and syncing MCP servers, on files alone.

mod changes;
mod interrupted;
mod projects;

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{World, until};

const COPILOT: &str = ".copilot/mcp-config.json";
const CLAUDE: &str = ".claude.json";
const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";
const OPENCODE: &str = ".config/opencode/opencode.json";
const PI: &str = ".pi/agent/mcp.json";
const OMP: &str = ".omp/agent/mcp.json";
const GROK: &str = ".grok/config.toml";
const ANTIGRAVITY: &str = ".gemini/config/mcp_config.json";
const FILES: [&str; 9] = [COPILOT, CLAUDE, CODEX, GEMINI, OPENCODE, PI, OMP, GROK, ANTIGRAVITY];

const SECRET: &str = "hush-hush";

fn world_with(files: &[(&str, &str)]) -> World {
    let world = World::new();
    files.iter().for_each(|(path, text)| drop(world.write(path, text)));
    world
}

fn servers(servers: Value) -> String {
    json!({ "mcpServers": servers }).to_string()
}

fn one(name: &str) -> String {
    servers(json!({ name: { "command": "npx" } }))
}

fn contents(world: &World) -> [String; 9] {
    FILES.map(|path| world.read(path))
}

fn mode_of(world: &World, path: &str) -> u32 {
    world.home.join(path).metadata().unwrap().permissions().mode() & 0o777
}

fn set_mode(world: &World, path: &str, mode: u32) {
    std::fs::set_permissions(world.home.join(path), Permissions::from_mode(mode)).unwrap();
}

/// The modes in which a server has this state, in alphabetical order.
fn modes(world: &World, name: &str, state: &str) -> String {
    let listed = world.json(&["mcp", "ls"]);
    let server = listed["servers"].as_array().unwrap().iter().find(|server| server["name"] == name).unwrap();
    let cells: BTreeMap<_, _> = server["clis"].as_object().unwrap().iter().collect();
    cells.iter().filter(|(_, cell)| cell["state"] == state).map(|(mode, _)| mode.as_str()).collect::<Vec<_>>().join(" ")
}

fn sync(world: &World) -> String {
    world.run(&["mcp", "sync", "--yes"]).ok()
}

/// Runs a sync, and does `meanwhile` between its plan and the answer.
fn answer(world: &World, answer: &str, meanwhile: impl FnOnce()) -> (i32, String) {
    let mut command = world.command(env!("CARGO_BIN_EXE_codeman"));
    let command = command.args(["mcp", "sync"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut errors = BufReader::new(child.stderr.take().unwrap());
    let mut question = Vec::new();
    errors.read_until(b']', &mut question).unwrap();
    assert!(question.ends_with(b"? [y/N]"));
    meanwhile();
    child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn every_cli_gives_and_gains_and_a_second_run_changes_nothing() {
    let world = world_with(&[
        (COPILOT, &one("a")),
        (CLAUDE, &servers(json!({ "b": { "type": "http", "url": "http://h/mcp" } }))),
        (CODEX, "[mcp_servers.c]\ncommand = 'npx'\n"),
        (GEMINI, &one("d")),
        (OPENCODE, r#"{ "mcp": { "e": { "type": "remote", "url": "http://h/e" } } }"#),
        (PI, &one("f")),
        (OMP, &one("g")),
        (GROK, "[mcp_servers.h]\ncommand = 'npx'\n"),
        (ANTIGRAVITY, &servers(json!({ "i": { "serverUrl": "http://h/i" } }))),
    ]);
    let report = world.json(&["mcp", "sync", "--yes"]);
    let added = report["changes"].as_array().unwrap().iter().map(|change| change["added"].as_array().unwrap().len());
    assert_eq!(added.collect::<Vec<_>>(), [8; 9]);
    for name in ["a", "b", "c", "d", "e", "f", "g", "h", "i"] {
        assert_eq!(modes(&world, name, "present"), "antigravity claude codex copilot gemini grok omp opencode pi");
    }
    let synced = (contents(&world), world.read(".claude.json.codeman-backup"));
    assert_eq!(sync(&world), "Nothing to add.");
    assert_eq!((contents(&world), world.read(".claude.json.codeman-backup")), synced);
}

#[test]
fn nothing_is_written_without_a_yes() {
    let world = world_with(&[(COPILOT, &one("files")), (CLAUDE, "{}")]);
    let before = contents(&world);
    let listed = world.run(&["mcp", "ls"]).ok();
    assert!(listed.starts_with("SERVER  copilot  claude  RUNS\nfiles   ✓        +       stdio npx\n"), "{listed}");
    assert_eq!(world.json(&["mcp", "sync"])["applied"], false);
    for no in ["n\n", "\n", "", "yep\n"] {
        let (code, out) = answer(&world, no, || {});
        assert!(code == 0 && out.starts_with("Add to claude (~/.claude.json): files\n"), "{out}");
        assert!(out.contains("Nothing was changed."), "{out}");
    }
    assert_eq!(contents(&world), before);
    assert!(answer(&world, " Y\r\n", || {}).1.contains("Added 1 server to claude."));
    assert_eq!(modes(&world, "files", "present"), "claude copilot");
}

#[test]
fn only_the_plan_is_applied_and_to_the_file_as_it_then_is() {
    let world = world_with(&[(COPILOT, &one("files")), (CLAUDE, "{}"), (PI, "{}")]);
    let (code, out) = answer(&world, "y\n", || {
        world.write(CLAUDE, r#"{ "startups": 2 }"#);
        world.write(PI, &servers(json!({ "files": { "command": "mine" } })));
        world.write(COPILOT, &one("unplanned"));
    });
    assert!(code == 1 && out.contains("Nothing was added to pi: ") && out.contains("has changed since"), "{out}");
    let claude: Value = serde_json::from_str(&world.read(CLAUDE)).unwrap();
    assert_eq!(
        claude,
        json!({ "startups": 2, "mcpServers": { "files": { "type": "stdio", "command": "npx", "args": [] } } })
    );
    assert!(world.read(PI).contains("mine"));
}

#[test]
fn conflicts_and_what_a_cli_cannot_take_are_reported_without_secrets() {
    let with_key = |key: &str| json!({ "command": "npx", "args": ["--key", SECRET], "env": { "KEY": key } });
    let events =
        json!({ "type": "sse", "url": format!("http://me:{SECRET}@h/sse?k={SECRET}"), "headers": { "K": SECRET } });
    let signed_in = json!({ "type": "http", "url": "http://h", "oauth": { "clientSecret": SECRET } });
    let world = world_with(&[
        (COPILOT, &servers(json!({ "hub": with_key(SECRET), "events": events, "\u{1b}[2J": { "command": "x" } }))),
        (CLAUDE, &servers(json!({ "hub": with_key("other"), "signed": signed_in }))),
        (
            GEMINI,
            &servers(
                json!({ "trusted": { "command": "x", "trust": true }, "a-b": { "command": "x" }, "a_b": { "command": "y" } }),
            ),
        ),
        (PI, ""),
    ]);
    let asked: [&[&str]; 4] = [&["ls"], &["ls", "--json"], &["sync"], &["sync", "--yes", "--json"]];
    let said = asked.map(|args| world.run(&[&["mcp"], args].concat())).map(|ran| ran.err.clone() + &ran.ok()).concat();
    assert!(!said.contains(SECRET) && !said.contains('\x1b'), "{said}");
    for line in [
        "hub is not copied: a conflict in env between copilot and claude.",
        "events is not copied to pi: SSE is not supported.",
        "signed is not copied: its entry in claude has settings of its own (oauth).",
        "a_b is not copied to pi: that name counts as a-b.",
        "trusted goes to copilot, claude, pi without its trust.",
    ] {
        assert!(said.contains(line), "{line} is not in {said}");
    }
    assert_eq!(
        (&modes(&world, "hub", "conflict")[..], &modes(&world, "hub", "missing")[..]),
        ("claude copilot", "gemini pi")
    );
    assert_eq!(modes(&world, "events", "present"), "claude copilot gemini");
}

#[test]
fn a_disabled_server_neither_spreads_nor_conflicts_nor_comes_back() {
    let settings = "// mine\n{ \"disabledMcpServers\": [\"a\", \"on\"] }";
    let world = world_with(&[
        (COPILOT, &one("a")),
        (".copilot/settings.json", settings),
        (CLAUDE, &one("on")),
        (CODEX, "[mcp_servers.b]\ncommand = 'x'\nenabled = false\n[mcp_servers.on]\ncommand = 'old'\nenabled = false"),
        (
            GEMINI,
            r#"{ "mcpServers": { "C": { "command": "x" }, "d": { "command": "x" } }, "mcp": { "excluded": ["d"] } }"#,
        ),
        (".gemini/mcp-server-enablement.json", r#"{ "c": { "enabled": false } }"#),
        (OPENCODE, r#"{ "mcp": { "e": { "type": "local", "command": ["x"] } } }"#),
        (".config/opencode/opencode.jsonc", r#"{ "mcp": { "e": { "enabled": false } } }"#),
        (OMP, r#"{ "mcpServers": { "f": { "command": "x" } }, "disabledServers": ["f"] }"#),
        (GROK, "disabled_mcp_servers = ['g']\n[mcp_servers.g]\ncommand = 'x'"),
        (ANTIGRAVITY, &servers(json!({ "h": { "command": "x", "disabled": true } }))),
    ]);
    let changes = world.json(&["mcp", "sync", "--yes"])["changes"].clone();
    assert!(changes.as_array().unwrap().iter().all(|change| change["added"] == json!(["on"])), "{changes}");
    assert_eq!(modes(&world, "on", "present"), "antigravity claude gemini grok omp opencode");
    assert_eq!(modes(&world, "on", "disabled"), "codex copilot");
    assert_eq!((world.read(COPILOT), &world.read(".copilot/settings.json")[..]), (one("a"), settings));
}

#[test]
fn a_cli_takes_part_if_it_is_installed_or_configured_wherever_its_variable_says() {
    let mut world =
        world_with(&[("moved/.claude.json", &one("files")), (CLAUDE, &one("stale")), ("both/mcp.json", "")]);
    for (name, folder) in
        [("CLAUDE_CONFIG_DIR", "moved"), ("COPILOT_HOME", "new/home"), ("PI_CODING_AGENT_DIR", "both")]
    {
        world.set(name, world.home.join(folder).to_str().unwrap());
    }
    world.script("bin/copilot", "echo GitHub Copilot CLI 1.0.102.");
    let said = sync(&world);
    assert!(said.contains("omp is left out: it uses the same file as pi."), "{said}");
    assert_eq!(modes(&world, "files", "present"), "claude copilot pi");
    assert!(world.read("new/home/mcp-config.json").contains("files") && !said.contains("stale"));
    assert_eq!((mode_of(&world, "new/home"), mode_of(&world, "new/home/mcp-config.json")), (0o700, 0o600));
    assert!([".copilot", ".codex", ".gemini", ".config", ".grok"].iter().all(|name| !world.home.join(name).exists()));
}

#[test]
fn a_file_that_two_clis_share_belongs_to_the_one_that_is_installed() {
    let of_omp = r#"{ "mcpServers": { "a": { "command": "x", "timeout": 5000 }, "b": { "command": "x" } },
        "disabledServers": ["b"] }"#;
    let mut world = world_with(&[("both/mcp.json", of_omp), (CLAUDE, "")]);
    world.set("PI_CODING_AGENT_DIR", "~/both");
    assert_eq!(modes(&world, "b", "disabled"), "pi");
    world.script("bin/omp", "echo omp/18.2.3");
    assert!(sync(&world).contains("pi is left out: it uses the same file as omp."));
    let claude: Value = serde_json::from_str(&world.read(CLAUDE)).unwrap();
    assert_eq!(claude["mcpServers"], json!({ "a": { "type": "stdio", "command": "x", "args": [], "timeout": 5000 } }));

    world.script("bin/pi", "echo 1.11.0");
    world.write(CLAUDE, &servers(json!({ "plain": { "command": "x" }, "timed": { "command": "x", "timeout": 9000 } })));
    assert!(sync(&world).contains("timed is not copied to pi: omp uses the same file and would misread it."));
    assert_eq!(modes(&world, "plain", "present"), "claude pi");
}

#[test]
fn links_and_permissions_survive_until_a_secret_arrives() {
    let mine = "# mine\nmodel = 'm'\n";
    let world =
        world_with(&[(COPILOT, &one("plain")), ("dotfiles/codex.toml", mine), (".codex/other", ""), (PI, "{}")]);
    symlink("../dotfiles/codex.toml", world.home.join(CODEX)).unwrap();
    set_mode(&world, CODEX, 0o664);
    set_mode(&world, PI, 0o444);
    assert!(sync(&world).contains("plain is not copied to pi: the file is read-only."));
    assert_eq!(
        world.read("dotfiles/codex.toml"),
        format!("{mine}\n[mcp_servers.plain]\ncommand = \"npx\"\nargs = []\n")
    );
    assert_eq!((mode_of(&world, CODEX), &world.read(PI)[..]), (0o664, "{}"));
    let backup = ".codex/config.toml.codeman-backup";
    assert_eq!((mode_of(&world, backup), &world.read(backup)[..]), (0o600, mine));

    world.write(COPILOT, &servers(json!({ "keyed": { "command": "x", "env": { "KEY": SECRET } } })));
    assert!(sync(&world).contains("only you can read it"));
    assert!(mode_of(&world, CODEX) == 0o600 && world.home.join(CODEX).is_symlink());
    assert_eq!(world.home.join("dotfiles").read_dir().unwrap().count(), 1);
}

#[test]
fn a_file_that_cannot_be_read_or_backed_up_is_left_and_the_rest_go_on() {
    let world = world_with(&[
        (COPILOT, &one("maybe-off")),
        (".copilot/settings.json", "{"),
        (CLAUDE, &one("files")),
        (CODEX, &format!("\nkey = {SECRET}")),
        (GEMINI, r#"{ "mcpServers": [] }"#),
        (PI, "{}"),
        (".pi/agent/mcp.json.codeman-backup/in-the-way", ""),
        (OMP, "{}"),
        (".grok/other", ""),
    ]);
    symlink("missing", world.home.join(GROK)).unwrap();
    let mut expected = contents(&world);
    let ran = world.run(&["mcp", "sync", "--yes"]);
    ran.fails(1, "mcp.json.codeman-backup", "Check permissions");
    for words in
        ["settings.json:1: ", "config.toml:2: ", "`mcpServers` is not a map", "a link to a file that is missing"]
    {
        assert!(ran.out.contains(words) && !ran.out.contains(SECRET), "{ran:?}");
    }
    assert_eq!(modes(&world, "files", "present"), "claude omp");
    expected[6] = world.read(OMP);
    assert_eq!(contents(&world), expected);
    assert_eq!(world.home.join(".pi/agent").read_dir().unwrap().count(), 2);
}

#[test]
fn the_view_shows_the_plan_and_applies_it_on_y_alone() {
    let keyed = servers(json!({ "files": { "command": "npx", "env": { "KEY": SECRET } } }));
    let world = world_with(&FILES.map(|path| (path, if path == COPILOT { &keyed[..] } else { "" })));
    world.probe("one");
    let before = contents(&world);
    let screen = world.open(120, 36);
    screen.see("probe");
    screen.command("m");
    screen.see("Add to claude (~/.claude.json): files");
    screen.see("stdio npx");
    screen.send("\rn");
    screen.see_no("MCP servers");
    assert_eq!(contents(&world), before);

    screen.resize_ui(40, 14);
    screen.command("m");
    screen.see("▲ copilot");
    screen.click(screen.see("Change 8 files"));
    until("the last file", || modes(&world, "files", "add"), String::is_empty);
    screen.resize_ui(120, 36);
    screen.see("Added 1 server to claude.");
    screen.see_no("Change 8 files");
    assert!(!screen.received().contains(SECRET));
}
