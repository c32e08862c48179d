//! Servers that a CLI has in one project only.

use super::changes::keyed;
use super::*;

const OF_GEMINI: &str = "myapp/.gemini/settings.json";

/// Claude's file, with a server named `db` for each of these folders.
fn claude_with(world: &World, projects: &[(&str, &str)]) {
    let mut settings: Value = serde_json::from_str(&world.read(CLAUDE)).unwrap_or(json!({}));
    for (folder, token) in projects {
        settings["projects"][world.home.join(folder).to_str().unwrap()] =
            json!({ "mcpServers": { "db": keyed(token) } });
    }
    world.write(CLAUDE, &settings.to_string());
}

#[test]
fn they_are_listed_and_copied_only_when_they_are_named() {
    let mut world = world_with(&[(COPILOT, ""), (GEMINI, ""), (OF_GEMINI, &one("docs")), ("myapp/.git/HEAD", "")]);
    claude_with(&world, &[("myapp", "token-a")]);
    world.project = world.write("myapp/src/main.rs", "").with_file_name("");
    assert_eq!([modes(&world, "db", "project"), modes(&world, "docs", "project")], ["claude", "gemini"]);
    let said = sync(&world);
    assert!(said.contains("(claude in ~/myapp). `codeman mcp sync db --from claude` gives it"), "{said}");
    world.run(&["mcp", "sync", "--from", "gemini", "--yes"]).ok();
    assert_eq!(world.read(COPILOT), "");

    let said = world.run(&["mcp", "sync", "db", "--from", "claude", "--yes"]).ok();
    assert!(said.starts_with("db (stdio npx) is taken from claude in the project ~/myapp."), "{said}");
    world.run(&["mcp", "sync", "docs", "--yes"]).ok();
    assert_eq!([modes(&world, "db", "present"), modes(&world, "docs", "present")], ["claude copilot gemini"; 2]);
    assert_eq!(world.read(OF_GEMINI), one("docs"));
}

#[test]
fn a_token_that_changes_in_the_project_or_for_the_user_reaches_every_copy() {
    let world = world_with(&[(COPILOT, "")]);
    claude_with(&world, &[("myapp", "token-a"), ("other", "token-own")]);
    let from_claude = || world.run(&["mcp", "sync", "db", "--from", "claude", "--yes"]).ok();
    from_claude();
    claude_with(&world, &[("myapp", "token-b")]);
    from_claude();
    assert!(world.read(COPILOT).contains("token-b") && !world.read(CLAUDE).contains("token-a"));

    let mut settings: Value = serde_json::from_str(&world.read(CLAUDE)).unwrap();
    settings["mcpServers"]["db"] = keyed("token-c");
    world.write(CLAUDE, &settings.to_string());
    assert!(from_claude().contains("claude has another db in the project ~/other."));
    assert!(world.read(COPILOT).contains("token-c") && !world.read(CLAUDE).contains("token-b"));
    assert!(world.read(CLAUDE).contains("token-own"));
}

#[test]
fn rm_takes_the_copies_in_projects_and_leaves_no_backup_there() {
    let world = world_with(&[(GEMINI, ""), (OF_GEMINI, &servers(json!({ "db": keyed("token-a") })))]);
    claude_with(&world, &[("same", "token-a"), ("other", "token-own")]);
    let report = world.json(&["mcp", "rm", "db", "--yes"]);
    assert!(!world.read(OF_GEMINI).contains("token-a") && !world.read(CLAUDE).contains("token-a"));
    assert!(world.read(CLAUDE).contains("token-own"));
    assert_eq!(world.home.join("myapp/.gemini").read_dir().unwrap().count(), 1);
    assert!(world.read(report["changes"][1]["backup"].as_str().unwrap()).contains("token-a"), "{report:#}");

    claude_with(&world, &[("third", "token-third")]);
    world.run(&["mcp", "rm", "db", "--yes"]).fails(1, "several projects define db", "folder of the project");
}

#[test]
fn a_projects_broken_file_holds_nothing_up() {
    let world =
        world_with(&[(COPILOT, &one("files")), (GEMINI, ""), (OF_GEMINI, "{"), ("myapp/.codex", ""), (CODEX, "")]);
    assert_eq!(sync(&world).matches("A file of this project is left out").count(), 1);
    assert_eq!(modes(&world, "files", "present"), "codex copilot gemini");
}
