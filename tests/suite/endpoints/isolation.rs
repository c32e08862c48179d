//! What a session on an endpoint is kept from, and what is kept from it. The live suite tries this with every CLI.

use serde_json::json;

use super::{TELLER, files_with, told};
use crate::support::{KEY, LivedIn, Mock, World, until};

#[test]
fn copilot_in_a_lived_in_home_sends_everything_to_the_endpoint_and_nothing_of_its_own() {
    let (mut world, mock) = (World::with_copilot(), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    let home = LivedIn::new(&mut world);
    home.settle(&mut world, "copilot");
    home.add_rival_sign_ins(&mut world, "copilot");
    let id = &world.spawn(&["--endpoint", "local", "--allow-all"]);
    assert_eq!(world.ask(id, "RUN echo 42; env"), "The tool printed 42");
    home.assert_kept_apart(&world, &mock, &[]);
}

#[test]
fn a_key_in_a_log_is_blanked_in_all_that_is_shown_indexed_or_saved_long_after_its_tab() {
    let (mut world, mock) = (World::with_copilot(), Mock::start());
    world.write("vault", KEY);
    world.configure(&mock.config().replace("api_key_env = 'LOCAL_KEY'", "api_key_command = 'cat ~/vault'"));
    let id = &world.spawn(&["--endpoint", "local"]);
    world.agent(&["send", id, "SAY a walrus", "--wait"]).ok();
    let conversation = world.listed("conversation")[0].as_str().unwrap().to_owned();
    world.agent(&["rm", id]).ok();
    // Copilot itself blanks the key that it has, which the other CLIs do not.
    let log = format!(".copilot/session-state/{conversation}/events.jsonl");
    for file in [log.clone(), log.replace("events.jsonl", "workspace.yaml")] {
        world.write(&file, &world.read(&file).replace("a walrus", &format!("a walrus KEY={KEY};")));
    }
    std::fs::remove_file(world.home.join("vault")).unwrap();
    world.env.remove("LOCAL_KEY");

    for args in
        [&["past", "walrus", "--json"][..], &["timeline", &conversation], &["timeline", &conversation, "--json"]]
    {
        let shown = world.run(args).ok();
        assert!(shown.contains("KEY=[hidden];") && !shown.contains(KEY), "{shown}");
    }
    assert_eq!(world.json(&["past", "7f3a9c"]), json!([]));
    assert_eq!(files_with(&world.home.join("cm"), "7f3a9c"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_session_takes_the_route_that_the_test_took() {
    let (mut world, mock, proxy) = (World::new(), Mock::start(), Mock::start());
    world.configure(&format!(
        "{}[endpoints.far]\nbase_url = 'http://gpu.corp.invalid'\nmodel = 'm'\n{TELLER}",
        mock.config()
    ));
    world.set("LOCAL_KEY", KEY);
    world.set("http_proxy", &proxy.url.replace("://", "://me:hush@"));
    world.set("NO_PROXY", "10.0.0.0/8, *.corp.invalid");
    assert_eq!(world.json(&["endpoint", "test", "local"])["result"], "ok");
    let env = told(&world, &world.spawn(&["-m", "tell", "--endpoint", "local"]));
    for name in ["no_proxy", "NO_PROXY"] {
        assert!(env.contains(&format!("{name}=10.0.0.0/8,*.corp.invalid,localhost,127.0.0.1,::1\n")), "{env}");
    }
    assert_eq!(proxy.seen().len(), 0);

    // curl takes no wildcard there.
    world.run(&["endpoint", "test", "far"]).fails(1, "no such path", "base URL");
    assert!(proxy.seen()[0].line.contains("gpu.corp.invalid"));
    world.set("http_proxy", "socks5://me:hush@127.0.0.1:1");
    let ran = world.run(&["endpoint", "test", "far"]);
    ran.fails(1, "$http_proxy is not the URL of an http or https proxy", "no_proxy");
    assert!(!ran.err.contains("hush"), "{ran:?}");
}

#[test]
fn a_setting_that_cannot_be_overridden_refuses_the_launch_and_is_named() {
    let (mut world, mock) = (World::new(), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    let launch = |mode: &str| world.agent(&["spawn", "-m", mode, "--endpoint", "local"]);
    world.write(".grok/config.toml", "[endpoints]\nmodels_base_url = 'https://other.example/v1'");
    launch("grok").fails(4, "endpoints.models_base_url in ~/.grok/config.toml", "Remove that setting");
    world.write("myapp/.gemini/settings.json", r#"{"security":{"auth":{"selectedType":"vertex-ai"}}}"#);
    launch("gemini").fails(4, "security.auth.selectedType in ~/myapp/.gemini/settings.json", "Remove that setting");
    world.write(
        "cm/config.toml",
        &(mock.config() + "[agents.claude]\ncommand = ['env', 'ANTHROPIC_AUTH_TOKEN=hush', '~/bin/claude']"),
    );
    let ran = launch("claude");
    ran.fails(4, "ANTHROPIC_AUTH_TOKEN in the command of the mode claude", "Remove that setting");
    assert!(!ran.err.contains("hush") && mock.seen().is_empty());
}

#[test]
fn grok_is_refused_where_it_would_fall_back_to_another_model() {
    let (mut world, mock) = (World::new(), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    let launch = |more: &[&str]| world.agent(&[&["spawn", "-m", "grok", "--endpoint", "local"], more].concat());
    launch(&["--model", crate::support::UNLISTED_MODEL]).fails(
        1,
        "uses only the models that a server lists",
        "mock-coder",
    );
    mock.fail_with(503, "Loading model");
    launch(&[]).fails(1, "is not ready", "loading its model");
}

#[test]
fn a_cli_behind_a_launcher_is_found_and_started() {
    let (world, mock) = (World::with_copilot(), Mock::start());
    let key = format!("api_key_command = 'echo {KEY}'");
    let launcher = format!("[agents.copilot]\ncommand = ['env', 'A=1', '{}/bin/copilot']", world.home.display());
    world.write("cm/config.toml", &(mock.config().replace("api_key_env = 'LOCAL_KEY'", &key) + &launcher));
    assert_eq!(world.json(&["status"])["version"], "1.0.102");
    let id = &world.spawn(&["--endpoint", "local", "--allow-all"]);
    assert_eq!(world.ask(id, "RUN echo A is $A"), "The tool printed A is 1");
}

#[test]
fn a_worker_gets_the_environment_that_its_parents_tab_was_given_and_a_shells_gets_the_shells() {
    let (mut world, mock) = (World::new(), Mock::start());
    world.configure(&(mock.config() + TELLER));
    for (name, value) in [("LOCAL_KEY", KEY), ("EDITOR", "vi"), ("TELL_URL", "mine"), ("NOTE", "two\nlines=$HOME")] {
        world.set(name, value);
    }
    let spawn = "CI=true EDITOR=true NOTE= codeman agent spawn -m tell";
    let worker = || until("a worker", || world.listed("id"), |ids| ids.len() % 2 == 0).pop().unwrap();
    world.spawn(&["-m", "tell", "--endpoint", "local", "--env", &format!("THEN={spawn}")]);
    let env = told(&world, worker().as_str().unwrap());
    assert!(
        ["EDITOR=vi\n", "TELL_URL=mine\n", "NOTE=two\nlines=$HOME\n"].iter().all(|line| env.contains(line)),
        "{env}"
    );
    assert!(!["CI=", "no_proxy", "HANDOVER", KEY].iter().any(|text| env.contains(text)), "{env}");

    world.agent(&["send", &world.spawn(&["-m", "shell"]), spawn]).ok();
    assert!(told(&world, worker().as_str().unwrap()).contains("CI=true\n"));
}
