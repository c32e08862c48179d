//! Endpoints in the Run menu.

use serde_json::json;

use super::TELLER;
use crate::support::{KEY, MODEL, Mock, Rules, World, is_root, until_equal};

#[test]
fn with_two_models_and_none_saved_enter_asks_which_and_shows_their_windows() {
    let (mut world, mock) = (World::new(), Mock::with(Rules { window: Some(32768), ..Rules::default() }));
    world.configure(&(mock.config().replace(&format!("model = '{MODEL}'"), "") + TELLER));
    world.set("LOCAL_KEY", KEY);
    world.write("cm/state/choices.json", r#"{"version":1,"mode":"tell","endpoint":"local"}"#);
    let screen = world.open(80, 24);
    screen.see("one that the server lists");
    screen.send("\r");
    screen.see("Which model? The endpoint has 2.");
    assert!(screen.rows().iter().any(|row| row.contains("mock-large") && row.contains("32k window")));
    screen.send("\x1b[B\r\r");
    screen.see("mock-large · on local");
}

#[test]
fn each_agent_keeps_its_own_endpoint_and_model_through_other_launches() {
    let (mut world, mock) = (World::new(), Mock::start());
    let twin = TELLER.replace("agents.tell", "agents.twin");
    world.configure(&format!("{}{TELLER}{twin}", mock.config()));
    world.set("LOCAL_KEY", KEY);
    // As the first release wrote it, with only the last launch.
    world.write("cm/state/choices.json", r#"{"version":1,"mode":"tell","endpoint":"local","model":"mock-large"}"#);
    let screen = world.open(120, 50);
    // The last agents are the shell, probe, tell and twin.
    let launch = |keys: &str, mode: &str, count: usize| {
        screen.see("Worktree");
        screen.send(format!("{keys}\r"));
        screen.see(&format!("w{count}-myapp ○"));
        until_equal(|| world.read("cm/state/choices.json").contains(&format!("\"mode\": \"{mode}\"")), true);
        screen.command("r");
    };
    let (up, down, left) = ("\x1b[A", "\x1b[B", "\x1b[D");
    launch(&format!("{down}{left}"), "twin", 1);
    launch(&up.repeat(3), "shell", 2);
    launch(&down.repeat(2), "tell", 3);
    launch(down, "twin", 4);
    assert_eq!(json!(world.listed("endpoint")), json!([null, null, "local", null]));
    assert_eq!(world.listed("model")[2], "mock-large");
}

/// It takes one of the usual ports, which only the tests' own network is sure to have free.
#[test]
fn the_form_finds_a_server_on_this_machine_when_asked_and_keeps_what_an_edit_does_not_touch() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let screen = world.open(100, 30);
    screen.see_run_menu_rest_on_the_shell();
    screen.send("a");
    screen.see("Find a server");
    screen.send("\x06");
    screen.see("no model server answers");

    let server = tiny_http::Server::http("127.0.0.1:8000").unwrap();
    std::thread::spawn(move || {
        let models = json!({ "data": [{ "id": "qwen", "max_model_len": 131072 }] }).to_string();
        server.incoming_requests().for_each(|request| drop(request.respond(tiny_http::Response::from_string(&models))));
    });
    screen.send("\x06");
    screen.see("Found a server at 127.0.0.1:8000. It has 1 model.");
    screen.see("128k window");
    screen.send("\t\t2048\t~/ca.pem\tX-Team: web\napi-key: $TEAM_KEY\r");
    screen.see_no("Find a server");
    let saved = json!([{
        "name": "vllm", "base_url": "http://127.0.0.1:8000", "model": "qwen", "api_key_env": null, "api_key_command": null,
        "context_tokens": null, "max_output_tokens": 2048, "ca_file": "~/ca.pem",
        "headers": { "X-Team": "web" }, "header_env": { "api-key": "TEAM_KEY" },
    }]);
    assert_eq!(world.json(&["endpoint", "ls"]), saved);

    screen.click(screen.see("GitHub Copilot"));
    screen.see("● vllm");
    screen.send("e");
    screen.see("api-key: $TEAM_KEY");
    screen.send("\r");
    screen.see_no("Edit the endpoint");
    assert_eq!(world.json(&["endpoint", "ls"]), saved);
}
