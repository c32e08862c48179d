//! Servers that are deleted or changed after a sync, and the commands that pass that on.

use super::*;

const OLD: &str = "token-revoked";
const NEW: &str = "token-fresh";

pub fn keyed(token: &str) -> Value {
    json!({ "command": "npx", "env": { "KEY": token } })
}

/// Every CLI has `hub`, with the old token, and `plain`.
fn synced() -> World {
    let source = servers(json!({ "hub": keyed(OLD), "plain": { "command": "x" } }));
    let world = world_with(&FILES.map(|path| (path, if path == COPILOT { &source[..] } else { "" })));
    sync(&world);
    world
}

fn files_with(world: &World, text: &str) -> usize {
    contents(world).iter().filter(|content| content.contains(text)).count()
}

fn change_token(world: &World, path: &str, token: &str) {
    world.write(path, &world.read(path).replace(OLD, token));
}

#[test]
fn a_server_that_is_deleted_from_any_cli_stays_deleted_until_it_is_asked_for() {
    for (path, mode) in [(COPILOT, "copilot"), (CLAUDE, "claude"), (CODEX, "codex")] {
        let world = synced();
        world.write(path, "");
        let before = contents(&world);
        let said = sync(&world);
        assert!(
            said.contains(&format!("hub is not copied: it was deleted from {mode}. `codeman mcp rm hub`")),
            "{said}"
        );
        world.run(&["mcp", "sync", "hub", "--yes"]).ok();
        world.run(&["mcp", "sync", "--from", "gemini", "--yes"]).ok();
        assert_eq!((contents(&world), &modes(&world, "hub", "deleted")[..]), (before, mode));

        let said = world.run(&["mcp", "sync", "plain", "--from", "gemini", "--yes"]).ok();
        assert!(said.contains("plain (which was deleted there)"), "{said}");
        assert!(world.read(path).contains("plain") && !world.read(path).contains(OLD));
    }
}

#[test]
fn a_deleted_server_reaches_a_new_cli_only_by_name() {
    let world = world_with(&[(COPILOT, &one("files")), (CLAUDE, "")]);
    sync(&world);
    world.write(COPILOT, "");
    world.write(PI, "");
    sync(&world);
    assert_eq!(world.read(PI), "");
    world.run(&["mcp", "sync", "files", "--yes"]).ok();
    assert_eq!(modes(&world, "files", "present"), "claude pi");
}

#[test]
fn servers_that_were_in_step_before_there_was_a_history_are_remembered_by_the_first_sync() {
    let world = world_with(&[(COPILOT, &one("files")), (CLAUDE, &one("files"))]);
    assert!(world.run(&["mcp", "sync"]).ok().ends_with("Nothing to add."));
    world.write(CLAUDE, "");
    assert_eq!(modes(&world, "files", "deleted"), "claude");
}

#[test]
fn a_change_in_one_cli_is_told_from_a_conflict_and_from_passes_it_on() {
    let world = synced();
    let with_own =
        r#"{ "mcpServers": { /* mine */ "hub": { "trust": true, "command": "npx", "env": { "KEY": "OLD" } } } }"#;
    world.write(GEMINI, &with_own.replace("OLD", OLD));
    change_token(&world, CODEX, NEW);
    let said = sync(&world);
    assert!(said.contains("its env changed in codex. `codeman mcp sync hub --from codex` updates"), "{said}");
    assert_eq!((&modes(&world, "hub", "changed")[..], files_with(&world, OLD)), ("codex", 8));

    change_token(&world, GROK, "token-other");
    assert_eq!(modes(&world, "hub", "conflict").split(' ').count(), 9);
    world.run(&["mcp", "sync", "hub", "--yes"]).fails(1, "a conflict in env", "--from");

    let dry = world.run(&["mcp", "sync", "hub", "--from", "Codex"]).ok();
    assert!(dry.contains("Update in claude (~/.claude.json): hub (its env)") && !dry.contains("token-"), "{dry}");
    assert_eq!(files_with(&world, NEW), 1);
    let report = world.json(&["mcp", "sync", "hub", "--from", "codex", "--yes"]);
    assert_eq!(report["changes"][0]["updated"], json!(["hub"]));
    assert_eq!((files_with(&world, NEW), files_with(&world, OLD)), (9, 0));
    assert!(world.read(GEMINI).contains("/* mine */") && world.read(GEMINI).contains("trust"));
    assert!(world.read(".grok/config.toml.codeman-backup").contains("token-other"));

    world.write(PI, &world.read(PI).replace(NEW, "token-third"));
    assert_eq!(modes(&world, "hub", "changed"), "pi");
    let history = world.read("cm/state/mcp.json");
    assert!(history.contains("hub") && !history.contains("token-") && !history.contains("npx"), "{history}");
}

#[test]
fn a_cli_that_cannot_take_the_change_is_named_and_the_command_fails() {
    let world = synced();
    world.write(CLAUDE, &servers(json!({ "hub": { "type": "sse", "url": "http://h/events" } })));
    let ran = world.run(&["mcp", "sync", "hub", "--from", "claude", "--yes"]);
    ran.fails(1, "codex keeps its old definition of hub: SSE is not supported", "yourself");
    assert!(ran.out.contains("hub stays as it is in codex, "), "{ran:?}");
    assert!(!world.read(GROK).contains(OLD) && !world.read(GROK).contains("npx"));
    assert_eq!(modes(&world, "hub", "outdated"), "antigravity codex pi");
}

#[test]
fn rm_asks_reaches_every_file_and_keeps_each_removed_server_in_a_backup() {
    let world = synced();
    world.write(".config/opencode/config.json", &world.read(OPENCODE));
    world.write(".copilot/settings.json", r#"{ "disabledMcpServers": ["hub"] }"#);
    let asked = world.run(&["mcp", "rm", "hub"]);
    assert!(asked.err.contains("Change 10 files? [y/N]") && asked.out.contains("Remove from pi ("), "{asked:?}");
    assert_eq!((&world.json(&["mcp", "rm", "hub"])["applied"], files_with(&world, OLD)), (&json!(false), 9));

    assert!(world.run(&["mcp", "rm", "hub", "--yes"]).ok().contains("Removed 1 server from codex. Backup: "));
    assert!(files_with(&world, OLD) == 0 && !world.read(".config/opencode/config.json").contains(OLD));
    assert_eq!((&sync(&world)[..], files_with(&world, "plain")), ("Nothing to add.", 9));
    world.run(&["mcp", "rm", "plain", "--yes"]).ok();
    assert!(world.read(".claude.json.1.codeman-backup").contains(OLD));
    assert!(world.read(".claude.json.codeman-backup").contains("plain"));

    // The name is free again.
    world.write(CLAUDE, &servers(json!({ "hub": keyed(NEW) })));
    sync(&world);
    assert_eq!(files_with(&world, NEW), 8);
}

#[test]
fn a_file_that_rm_could_not_change_does_not_bring_the_server_back() {
    let world = synced();
    let gemini = world.read(GEMINI);
    world.write(GEMINI, "{");
    set_mode(&world, PI, 0o444);
    let ran = world.run(&["mcp", "rm", "hub", "--yes"]);
    assert!(ran.code == 1 && ran.out.contains("hub stays as it is in pi: the file is read-only."), "{ran:?}");
    world.write(GEMINI, &gemini);
    sync(&world);
    assert_eq!(modes(&world, "hub", "present"), "gemini pi");
}

#[test]
fn wrong_names_and_a_damaged_history_are_explained() {
    let world = synced();
    world.run(&["mcp", "rm", "plaim"]).fails(1, "no MCP server named \"plaim\"", "Did you mean plain?");
    world.run(&["mcp", "sync", "hub", "--from", "claud"]).fails(1, "\"claud\" is not among", "Did you mean claude?");
    world.write(CLAUDE, "");
    world.run(&["mcp", "sync", "hub", "--from", "claude"]).fails(1, "claude has no MCP server named hub", "mcp rm");
    world.write("cm/state/mcp.json", "{");
    world.run(&["mcp", "sync", "--yes"]).fails(1, "mcp.json, the history", "Delete it to start over");
    assert_eq!(world.read(CLAUDE), "");
}

#[test]
fn the_view_passes_a_change_on_and_removes_a_server() {
    let world = synced();
    change_token(&world, CODEX, NEW);
    world.probe("one");
    let screen = world.open(120, 50);
    screen.see("probe");
    screen.command("m");
    screen.see("changed in codex");
    screen.send("f");
    screen.see("copy from codex");
    screen.send("y");
    screen.see("Updated 1 server in claude.");
    assert_eq!(files_with(&world, NEW), 9);
    screen.send("jd");
    screen.see("Remove from claude (~/.claude.json): plain");
    screen.send("y");
    screen.see("Removed 1 server from claude.");
    assert_eq!((files_with(&world, "plain"), files_with(&world, NEW)), (0, 9));
}
