//! Saved endpoints, and where their keys do and do not go.

mod isolation;
mod menu;
mod servers;

use std::net::TcpStream;
use std::path::Path;

use serde_json::json;

use crate::support::{KEY, MODEL, Mock, World, until, until_equal};

/// A CLI with endpoint variables that notes its environment, then runs `$THEN`.
const TELLER: &str = r#"
[agents.tell]
command = ["sh", "-c", "{ env; echo END; } > ~/env-$CODEMAN_SESSION_ID; printf started; eval \"$THEN\"; cat"]
[agents.tell.endpoint]
env = { TELL_URL = "{url}", TELL_MODEL = "{model}", TELL_LIMITS = "{context_tokens} {max_output_tokens}", TELL_CA = "{ca_file}" }
key_env = "TELL_KEY"
drop_env = ["TELL_*"]
"#;

/// The environment that a session of that CLI was given.
#[track_caller]
fn told(world: &World, id: &str) -> String {
    until("its environment", || world.read(&format!("env-{id}")), |env| env.ends_with("END\n"))
}

fn files_with(folder: &Path, text: &str) -> Vec<std::path::PathBuf> {
    let entries =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.is_symlink());
    let read = |path: &Path| match std::fs::read(path) {
        // A temporary file that has just been renamed.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        bytes => bytes.unwrap(),
    };
    let holds = |path: &Path| path.is_file() && String::from_utf8_lossy(&read(path)).contains(text);
    entries
        .flat_map(|path| {
            if path.is_dir() { files_with(&path, text) } else { holds(&path).then_some(path).into_iter().collect() }
        })
        .collect()
}

#[test]
fn endpoints_are_added_changed_and_removed_around_the_users_comments() {
    let world = World::new();
    world.write("cm/config.toml", "# mine\n[ui]\nmouse = false # no mouse\n");
    world.run(&["endpoint", "add", "lab", "http://h:1/", "--api-key-env", "LAB_KEY"]).ok();
    world.run(&["endpoint", "add", "lab", "--model", "m"]).ok();
    let expected = json!([{ "name": "lab", "base_url": "http://h:1", "model": "m", "api_key_env": "LAB_KEY", "api_key_command": null, "context_tokens": null, "max_output_tokens": null, "headers": {}, "header_env": {}, "ca_file": null }]);
    assert_eq!(world.json(&["endpoint", "ls"]), expected);
    for key in [KEY, "gsk_abc123DEF456ghi789jkl012"] {
        let refused = world.run(&["endpoint", "add", "lab", "--api-key-env", key]);
        refused.fails(1, "not its value", "For example");
        assert!(!refused.err.contains(key) && !world.read("cm/config.toml").contains(key));
    }
    let key = "sk-abc123DEF456ghi789jkl012";
    for (option, value, cause) in
        [("--api-key-command", key, "not the key"), ("--header", &format!("api-key={key}"), "--header-env")]
    {
        world.run(&["endpoint", "add", "lab", option, value]).fails(1, cause, "For example");
    }
    world.run(&["endpoint", "rm", "lba"]).fails(1, "no endpoint named", "lab");
    world.run(&["endpoint", "rm", "lab"]).ok();
    assert_eq!(world.read("cm/config.toml"), "# mine\n[ui]\nmouse = false # no mouse\n");
}

#[test]
fn a_test_tells_unreachable_bad_key_and_unknown_model_apart() {
    let (mut world, mock) = (World::new(), Mock::start());
    // Nothing listens on the near end of a connection, and no other test can be given its port.
    let held = TcpStream::connect(mock.url.trim_start_matches("http://")).unwrap();
    let closed = held.local_addr().unwrap();
    let others = format!(
        "[endpoints.down]\nbase_url = 'http://{closed}'\n[endpoints.astray]\nbase_url = '{0}/api'\n\
         [endpoints.vault]\nbase_url = '{0}/v1/'\napi_key_command = 'printf \"{KEY}\\r\\nnotes\"'\n",
        mock.url
    );
    world.configure(&(mock.config() + &others));
    world.run(&["endpoint", "test", "local"]).fails(1, "$LOCAL_KEY, which is not set", "Export LOCAL_KEY");
    world.set("LOCAL_KEY", "sk-wrong");
    world.run(&["endpoint", "test", "local"]).fails(1, "rejected the key", "Check the key");
    world.set("LOCAL_KEY", KEY);
    world.run(&["endpoint", "test", "local", "--model", "mock-codr"]).fails(
        1,
        "unknown model",
        "Did you mean mock-coder?",
    );
    world.run(&["endpoint", "test", "down"]).fails(1, "unreachable", "server is running");
    world.run(&["endpoint", "test", "astray"]).fails(1, "HTTP 404", "path in the base URL");
    assert!(world.run(&["endpoint", "test", "down", "--json"]).out.contains("\"unreachable\""));
    for name in ["local", "vault"] {
        let report = world.json(&["endpoint", "test", name]);
        let expected = json!([true, "ok", MODEL, [MODEL, "mock-large"], null, true]);
        assert_eq!(
            json!(["ok", "result", "model", "models", "context_tokens", "tool_calls"].map(|key| &report[key])),
            expected
        );
    }
}

#[test]
fn a_key_reaches_its_own_session_and_nothing_else() {
    let (mut world, mock) = (World::new(), Mock::start());
    world.configure(&(mock.config() + TELLER));
    // Any tmux command line is noted, however briefly it runs.
    let tmux = world.home.join("bin/tmux").read_link().unwrap();
    std::fs::remove_file(world.home.join("bin/tmux")).unwrap();
    world.script("bin/tmux", &format!("echo \"$@\" >> ~/tmux-args; exec {} \"$@\"", tmux.display()));
    world.set("LOCAL_KEY", KEY);
    world.set("TELL_HEADERS", "inherited");
    let owner = world.spawn(&["-m", "tell", "--endpoint", "local", "--env", "THEN=codeman agent spawn -m tell"]);
    until_equal(|| world.listed("parent"), [json!(null), json!(owner)]);
    world.spawn(&["-m", "tell"]);
    for id in world.listed("id") {
        until_equal(|| world.tmux(&["capture-pane", "-p", "-t", id.as_str().unwrap()]).contains("started"), true);
    }

    let own = world.read(&format!("env-{owner}"));
    let mut variables: Vec<&str> =
        own.lines().filter(|line| line.starts_with("TELL_") || line.starts_with("LOCAL_")).collect();
    variables.sort_unstable();
    assert_eq!(
        variables,
        [format!("TELL_KEY={KEY}"), format!("TELL_MODEL={MODEL}"), format!("TELL_URL={}/v1", mock.url)]
    );
    assert_eq!(files_with(&world.home, KEY), [world.home.join(format!("env-{owner}"))]);
    assert!(!world.tmux(&["show-environment", "-g"]).contains(KEY));
    let holders = world.processes(|process| {
        let has =
            |texts: &[std::ffi::OsString], text: &str| texts.iter().any(|entry| entry.to_string_lossy().contains(text));
        (has(process.cmd(), KEY) || (has(process.environ(), KEY) && !has(process.environ(), &owner)))
            .then(|| process.cmd().to_vec())
    });
    assert!(holders.is_empty(), "{holders:?}");
}

#[test]
fn an_endpoint_is_added_in_the_run_menu_and_takes_a_typed_key_for_one_launch() {
    let (world, mock) = (World::new(), Mock::start());
    world.configure(TELLER);
    let screen = world.open(100, 30);
    screen.see_run_menu_rest_on_the_shell();
    screen.click(screen.see("/13↓"));
    screen.click(screen.see("■ tell"));
    screen.click(screen.see("Add an endpoint…"));
    screen.send(format!("lab\t{}\t\t\t", mock.url));
    screen.click(screen.see("mock-large"));
    screen.send("\x14");
    screen.see("needs a key");
    screen.send("\r");
    screen.see("TELL_MODEL=mock-large");
    screen.click(screen.see("Key "));
    screen.send(format!("\x1b[200~{KEY}\n\x1b[201~"));
    screen.see("TELL_KEY=•••");
    screen.send("\r");
    screen.see("started");
    screen.see("on lab");
    screen.command("\r");
    screen.see("needs a key");
    let ids = world.listed("id");
    assert_eq!(ids.len(), 1);
    assert_eq!(files_with(&world.home, KEY), [world.home.join(format!("env-{}", ids[0].as_str().unwrap()))]);
    assert!(!screen.received().contains(KEY));
}

#[test]
fn one_enter_launches_on_a_servers_only_model() {
    let (world, server) = (World::new(), tiny_http::Server::http("127.0.0.1:0").unwrap());
    world.configure(&format!("{TELLER}[endpoints.lab]\nbase_url = 'http://{}'", server.server_addr()));
    std::thread::spawn(move || {
        let models = json!({ "data": [{ "id": "sole" }] }).to_string();
        server.incoming_requests().for_each(|request| drop(request.respond(tiny_http::Response::from_string(&models))));
    });
    world.write("cm/state/choices.json", r#"{"mode":"tell","endpoint":"lab"}"#);
    let screen = world.open(80, 24);
    screen.see("one that the server lists");
    screen.send("\r");
    screen.see("sole · on lab");
}

#[test]
fn an_endpoint_without_the_api_that_a_cli_needs_is_refused_before_the_launch() {
    let (mut world, mock) = (World::new(), Mock::chat_only());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    for (mode, api) in [("claude", "Anthropic Messages"), ("codex", "OpenAI Responses"), ("gemini", "Gemini")] {
        let ran = world.agent(&["spawn", "-m", mode, "--endpoint", "local"]);
        ran.fails(1, &format!("needs the {api} API"), "Choose another agent or endpoint");
    }
    world.agent(&["spawn", "-m", "pi", "--endpoint", "local"]).fails(1, "Pi is not installed", "codeman install pi");
    world.agent(&["spawn", "-m", "antigravity", "--endpoint", "local"]).fails(
        4,
        "no way to use a custom endpoint",
        "Leave",
    );
    assert_eq!((mock.chats().len(), world.listed("id").len()), (0, 0));
}

/// The messages are llama.cpp's.
#[test]
fn a_model_that_is_loading_or_has_too_small_a_context_gets_its_own_advice() {
    let (mut world, mock) = (World::with_copilot(), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    let id = world.spawn(&["--endpoint", "local"]);
    mock.fail_with(503, "Loading model");
    world.run(&["endpoint", "test", "local"]).fails(1, "is not ready", "loading its model");
    mock.fail_with(400, "request (6098 tokens) exceeds the available context size (4096 tokens), try increasing it");
    world.agent(&["send", &id, "SAY hello", "--wait"]).fails(1, "6098 tokens", "larger context");
}
