//! Each CLI on an endpoint: from a home that has been used, in a small window, and behind a gateway's demands.

use serde_json::json;

use crate::start;
use crate::support::{KEY, LivedIn, MODEL, Mock, Rules, UNLISTED_MODEL, World, until};

/// With what a shell, a CLI's config or JSON would each take for its own.
const GATEWAY_KEY: &str = "!gw-$HOME-\"9f8e7d";
const GATEWAY_HEADERS: &[(&str, &str)] = &[("X-Team", "web, $ops"), ("api-key", GATEWAY_KEY)];
const GATEWAY_CONFIG: &str = "headers = { X-Team = 'web, $ops' }\nheader_env = { api-key = 'GATEWAY_KEY' }\n";

fn behind_gateway(mode: &str, rules: Rules) -> (World, Mock) {
    let (mut world, _) = start(mode);
    let mock = Mock::with(Rules { headers: GATEWAY_HEADERS, ..rules });
    world.configure(&(mock.config() + GATEWAY_CONFIG));
    world.set("GATEWAY_KEY", GATEWAY_KEY);
    (world, mock)
}

/// The call that starts a subagent which the user's settings have put on another provider or model.
fn subagent_call(mode: &str) -> Option<String> {
    let task = "Look for the heron";
    let (tool, arguments) = match mode {
        "copilot" => ("task", json!({ "name": "a", "description": "Look", "agent_type": "explore", "prompt": task })),
        "claude" => ("Agent", json!({ "description": "Look", "subagent_type": "Explore", "prompt": task })),
        "codex" => ("multi_agent_v1.spawn_agent", json!({ "message": task })),
        "gemini" => ("invoke_agent", json!({ "agent_name": "generalist", "prompt": task })),
        "grok" => ("spawn_subagent", json!({ "description": "Look", "prompt": task })),
        "opencode" => ("task", json!({ "description": "Look", "subagent_type": "general", "prompt": task })),
        "omp" => (
            "task",
            json!({ "i": "Look", "context": "None", "tasks": [{ "name": "a", "agent": "helper", "task": task }] }),
        ),
        _ => return None,
    };
    Some(format!("CALL {tool} {arguments}"))
}

pub fn from_a_lived_in_home_all_goes_to_the_endpoint_and_its_secrets_stay_there(mode: &str) {
    let (mut world, mock) = behind_gateway(mode, Rules::default());
    let home = LivedIn::new(&mut world);
    home.settle(&mut world, mode);
    home.add_rival_sign_ins(&mut world, mode);
    world.allow_unattended_claude();
    let id = &world.spawn(&["-m", mode, "--endpoint", "local", "--allow-all"]);
    assert_eq!(world.ask(id, "SAY hello"), "Answer: hello");

    // Some CLIs blank what they take for a key in a tool's output, so the command writes a file too.
    world.ask(id, "RUN env > seen; cat seen");
    let seen = world.read("myapp/seen");
    assert!(seen.contains("CODEMAN_SESSION_ID") && !seen.contains(KEY) && !seen.contains("9f8e7d"), "{seen}");
    if ["codex", "grok"].contains(&mode) {
        assert!(!seen.contains("OPENROUTER_API_KEY"), "the user's own exclusions are lost");
    }
    world.run(&["timeline", id, "--json"]).ok();
    assert_eq!(world.json(&["past", "hello"])[0]["mode"], mode);

    // A worker gets the endpoint's secrets from its parent's tab, and none of what the CLI adds for its commands.
    let teller = "[agents.tell]\ncommand = ['sh', '-c', 'env > ~/told.new; mv ~/told.new ~/told; cat']\n\
        endpoint = { key_env = 'TELL_KEY', env = { TELL_HEADERS = '{headers}' }, headers = { each = '{value}' } }";
    world.configure(&format!("{}{GATEWAY_CONFIG}{teller}", mock.config()));
    std::os::unix::fs::symlink(which::which("mv").unwrap(), world.home.join("bin/mv")).unwrap();
    world.script(
        "work",
        &format!("CI=true {}/cm/state/bin/codeman agent spawn -m tell --endpoint local", world.home.display()),
    );
    let spawned = world.ask(id, "RUN ~/work");
    let told = until(&format!("the worker of {spawned:?}"), || world.read("told"), |told| !told.is_empty());
    assert!(told.contains(&format!("TELL_KEY={KEY}")) && told.contains(GATEWAY_KEY), "{told}");
    let own = ["TELL_", "CODEMAN_", "PWD", "_", "SHLVL", "TERM"];
    for (name, value) in told.lines().filter_map(|line| line.split_once('=')) {
        let is_ours =
            own.iter().any(|start| name.starts_with(start)) || ["PATH", "no_proxy", "NO_PROXY"].contains(&name);
        assert!(is_ours || world.env.get(name).is_some_and(|given| given == value), "{name}={value}");
    }

    if let Some(call) = subagent_call(mode) {
        world.agent(&["send", id, &call]).ok();
        let is_from_subagent = |body: &String| body.contains("Look for the heron") && !body.contains("CALL ");
        let bodies = || [&mock, &home.own].into_iter().flat_map(Mock::seen).map(|seen| seen.body);
        until(
            "the subagent",
            || (bodies().any(|body| is_from_subagent(&body)), world.screen_of(id)),
            |(has_asked, _)| *has_asked,
        );
    }
    home.assert_kept_apart(&world, &mock, &["9f8e7d"]);
    let models: Vec<_> = mock.chats().iter().filter_map(|chat| chat["model"].as_str().map(String::from)).collect();
    assert!(models.iter().all(|model| model == MODEL), "{models:?}");
    // Copilot asks the endpoint for the model that the user's settings name for a subagent, and nothing overrides that.
    assert!(mock.refused().is_empty() || mode == "copilot", "{:?}", mock.refused());
}

pub fn an_exact_url_with_a_query_and_an_unlisted_model_work_or_are_refused(mode: &str) {
    let rules =
        Rules { prefix: Some("/openai/deployments/d"), query: Some("api-version=2024-10-21"), ..Rules::default() };
    let (world, mock) = behind_gateway(mode, rules);
    let url = format!("{}/openai/deployments/d/chat/completions?api-version=2024-10-21", mock.url);
    world.run(&["endpoint", "add", "local", &url, "--model", UNLISTED_MODEL]).ok();
    let args = ["-m", mode, "--endpoint", "local"];
    if ["claude", "gemini", "grok"].contains(&mode) {
        return world.agent(&[&["spawn"], &args[..]].concat()).fails(4, "no way to add a query", "another agent");
    }
    assert_eq!(world.ask(&world.spawn(&args), "SAY hello"), "Answer: hello");
    assert!(mock.turn_with("SAY hello").contains(UNLISTED_MODEL));
}

/// Forty turns of about 1,500 tokens each, which is twice the window.
pub fn it_lasts_forty_long_turns_in_a_32k_window(mode: &str) {
    let (world, _) = start(mode);
    let mock = Mock::with(Rules { window: Some(32768), ..Rules::default() });
    world.configure(&mock.config());
    let args = ["spawn", "-m", mode, "--endpoint", "local"];
    let mut spawned = world.agent(&args);
    if mode == "gemini" {
        assert!(spawned.err.contains("needs a window of 1048576 tokens"), "{spawned:?}");
        world.agent(&["rm", spawned.out.trim()]).ok();
        let manual = include_str!("../../docs/endpoints.md");
        world.write(".gemini/settings.json", manual.split("```json").nth(1).unwrap().split("```").next().unwrap());
        spawned = world.agent(&args);
    }
    assert_eq!(spawned.err, "");
    let id = &spawned.ok();
    let sizes = || mock.seen().iter().map(|seen| (seen.body.len() / 4, seen.status)).collect::<Vec<_>>();
    for turn in 0..40 {
        let sent =
            world.agent(&["send", id, &format!("Turn {turn}: {}\nWRITE 800", "and more ".repeat(100)), "--wait"]);
        let answer = world.agent(&["read", id]).ok();
        // Grok compacts with the prompt in hand, and the mock then finds a summary where its order was.
        let is_answered =
            sent.code == 0 && (answer.contains("The end.") || (mode == "grok" && answer == "Answer: done"));
        assert!(is_answered, "turn {turn}: {sent:?} {:.2000?}\n{}", sizes(), world.screen_of(id));
    }
    assert!(sizes().iter().all(|(tokens, status)| *status == 200 || *tokens < 100), "{:?}", sizes());
    println!("{mode}: {:?}", sizes());
}
