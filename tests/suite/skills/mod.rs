//! Loading sets of skills, from files and from a registry.

mod files;

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Mock, REGISTRY_KEY, Ran, Registry, Reply, World, until, until_equal};

/// A mode that keeps what it is given, for as long as it runs.
const READER: &str = r#"
[agents.reader]
command = ["sh", "-c", "cat \"$0\" > \"$HOME/given-$CODEMAN_SESSION_ID\"; read line; cat \"$0\" > \"$HOME/later\""]
skills = { args = ["{file}"] }
"#;

fn first() -> Reply {
    Reply::snapshot("r1", &[("alpha/SKILL.md", "Say walrus."), ("beta/SKILL.md", "Say heron.")])
}

fn start(settings: &str) -> (World, Registry) {
    let (mut world, registry) = (World::new(), Registry::start(first()));
    world.set("SKILLS_KEY", REGISTRY_KEY);
    configure(&world, &registry, 60, settings);
    (world, registry)
}

fn configure(world: &World, registry: &Registry, timeout_seconds: u32, settings: &str) {
    let own = format!("telemetry_file = 'events.jsonl'\ntimeout_seconds = {timeout_seconds}\n{settings}");
    world.configure(&format!("{}{own}\n{READER}", registry.config()));
}

fn status(world: &World) -> Value {
    world.json(&["skills", "status", "team"])[0].clone()
}

fn sync(world: &World) -> Ran {
    world.run(&["skills", "sync", "team"])
}

fn sync_cached(world: &World) -> Ran {
    world.run(&["skills", "sync", "team", "--cached"])
}

fn spawn(world: &World, more: &[&str]) -> Ran {
    world.run(&[&["agent", "spawn", "-m", "reader", "--skills", "team"], more].concat())
}

fn given(world: &World, ran: Ran) -> String {
    let file = format!("given-{}", ran.ok());
    until("the agent to read its skills", || world.read(&file), |text| !text.is_empty())
}

fn events(world: &World) -> Vec<Value> {
    // The last line may be half written.
    world
        .read("cm/events.jsonl")
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn event_names(world: &World) -> Vec<Value> {
    events(world).iter().map(|event| event["event"].clone()).collect()
}

fn start_sync(world: &World) -> Child {
    let mut command = world.command(env!("CARGO_BIN_EXE_codeman"));
    command.args(["skills", "sync", "--json"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_launch_loads_the_set_once_in_thirty_seconds_and_sync_always_asks() {
    let (world, registry) = start("");
    assert_eq!((&status(&world)["status"], &status(&world)["freshness"]), (&json!("cold"), &json!("none")));
    for _ in 0..2 {
        let text = given(&world, spawn(&world, &[]));
        assert!(text.ends_with("# Skill: alpha\n\nSay walrus.\n\n# Skill: beta\n\nSay heron.\n"), "{text}");
    }
    assert_eq!(registry.answered(), ["200"]);
    assert_eq!(event_names(&world), ["load.started", "status.changed", "load.succeeded", "load.throttled"]);
    assert!(sync(&world).ok().contains("ready, fresh  2       r1"));
    *registry.reply() = Reply::snapshot("r2", &[("gamma/SKILL.md", "Say otter.")]);
    sync(&world).ok();
    assert!(given(&world, spawn(&world, &[])).ends_with("instructions.\n\n# Skill: gamma\n\nSay otter.\n"));
    assert_eq!(registry.answered(), ["200", "304", "200"]);
    assert_eq!(world.listed("skills"), ["team"; 3]);
    let has_key = |process: &sysinfo::Process| {
        process.environ().iter().any(|entry| entry.to_string_lossy().contains(REGISTRY_KEY)).then(|| process.pid())
    };
    assert_eq!(world.processes(has_key), []);
    assert_eq!(world.project.read_dir().unwrap().count(), 0);
}

#[test]
fn a_failed_refresh_never_falls_back_and_the_cache_is_used_only_when_asked_for() {
    let (world, registry) = start("");
    sync_cached(&world).fails(4, "LEARNING_REGISTRY_COLD", "skills sync team");
    spawn(&world, &["--cached-skills"]).fails(4, "LEARNING_REGISTRY_COLD", "skills sync team");
    sync(&world).ok();
    *registry.reply() = Reply::error(503, "BUSY");
    sync(&world).fails(4, "HTTP 503, server error (LEARNING_REGISTRY_STALE)", "--cached");
    assert_eq!(status(&world)["error"]["retryable"], true);
    assert!(given(&world, spawn(&world, &["--cached-skills"])).contains("walrus"));
    spawn(&world, &[]).fails(4, "LEARNING_REGISTRY_STALE", "--cached");
    assert_eq!(world.listed("id").len(), 1);

    sync_cached(&world).ok();
    assert_eq!(status(&world)["freshness"], "cached");
    assert!(given(&world, spawn(&world, &[])).contains("walrus"));
    assert_eq!(registry.answered(), ["200", "503"]);
}

#[test]
fn a_tampered_cache_is_refused_and_then_fetched_whole() {
    let (world, registry) = start("");
    sync(&world).ok();
    let cache = "cm/state/skills/team/snapshot.json";
    world.write(cache, &world.read(cache).replace("walrus", "sudo!!"));
    assert_eq!(status(&world)["status"], "stale");
    for ran in [spawn(&world, &[]), spawn(&world, &["--cached-skills"]), sync_cached(&world)] {
        ran.fails(4, "not the one that was verified", "skills sync team");
    }
    assert!(given(&world, spawn(&world, &[])).contains("walrus"));
    assert_eq!(registry.answered(), ["200", "200"]);
}

#[test]
fn a_response_that_is_not_what_it_claims_starts_no_agent() {
    let (world, registry) = start("refresh_seconds = 0\nrevision = 'r1'");
    let changed = |change: fn(&mut Reply)| {
        let mut reply = first();
        change(&mut reply);
        reply
    };
    let moved = Reply { status: 302, headers: vec![("Location", format!("{}/moved", registry.url))], body: vec![] };
    let cases = [
        (changed(|reply| reply.body[60] ^= 1), "does not match its ETag"),
        (changed(|reply| drop(reply.headers.remove(0))), "no ETag"),
        (changed(|reply| reply.headers[2].1 = "text/html".into()), "no ZIP"),
        (changed(|reply| reply.status = 304), "not the one held here"),
        (changed(|reply| reply.body = vec![0; (32 << 20) + 2]), "over 32 MiB"),
        (Reply::snapshot("r2", &[]), "than the pinned one"),
        (Reply::snapshot("r1", &[("a/SKILL.md", ""), ("a/scripts/x.sh", "")]), "LEARNING_SKILL_SCRIPT"),
        (Reply::snapshot("r1", &[("a/SKILL.md", &"x".repeat(262_145))]), "LEARNING_SKILL_TOO_LARGE"),
        (moved, "HTTP 302"),
    ];
    let count = cases.len();
    for (reply, words) in cases {
        *registry.reply() = reply;
        spawn(&world, &[]).fails(4, words, "");
        assert_eq!(status(&world)["status"], "stale");
    }
    assert_eq!(world.listed("id").len(), 0);
    assert_eq!(registry.answered().iter().filter(|answer| answer.ends_with("?revision=r1")).count(), count);
}

#[test]
fn every_denial_clears_the_set_and_lasts_until_a_reset() {
    let (world, registry) = start("");
    let unreadable = |status| (Reply { status, headers: vec![], body: b"<html>\xff".into() }, "");
    let codes = ["ENTITLEMENT_REQUIRED", "DELIVERY_DISABLED", "CONTAINER_NOT_FOUND", "CONTAINER_ARCHIVED"];
    let more = ["PROJECT_MISMATCH", "REVISION_NOT_FOUND", "REVISION_REVOKED", "REGISTRY_UNRECOVERABLE"];
    let coded = codes.into_iter().chain(more).map(|code| (Reply::error(409, code), code));
    for (denial, code) in [401, 403, 404, 410].map(unreadable).into_iter().chain(coded) {
        sync(&world).ok();
        *registry.reply() = denial;
        let denied = sync(&world);
        *registry.reply() = first();
        let asked = registry.answered().len();
        for ran in [denied, sync(&world), sync_cached(&world), spawn(&world, &[]), spawn(&world, &["--cached-skills"])]
        {
            ran.fails(4, "LEARNING_REGISTRY_DENIED", "skills reset team");
            assert!(!format!("{ran:?}").contains(REGISTRY_KEY));
        }
        let status = status(&world);
        assert_eq!((&status["status"], &status["skills"]), (&json!("denied"), &json!([])));
        assert!(code.is_empty() || status["error"]["cause"] == code, "{status}");
        assert_eq!(registry.answered().len(), asked);
        assert!(!world.home.join("cm/state/skills/team/snapshot.json").exists());
        world.run(&["skills", "reset", "team"]).ok();
    }
}

#[test]
fn closing_is_idempotent_and_leaves_a_running_agent_its_snapshot() {
    let (world, registry) = start("");
    let text = given(&world, spawn(&world, &["-n", "early"]));
    *registry.reply() = Reply::snapshot("r2", &[("gamma/SKILL.md", "Say otter.")]);
    sync(&world).ok();
    for _ in 0..2 {
        assert!(world.run(&["skills", "close", "TEAM"]).ok().contains("closed"));
    }
    assert_eq!(events(&world).iter().filter(|event| event["status"] == "closed").count(), 1);
    let waited = world.run(&["skills", "status", "--wait", "10m"]);
    for ran in [sync(&world), sync_cached(&world), spawn(&world, &[]), waited] {
        ran.fails(4, "LEARNING_REGISTRY_CLOSED", "skills reset team");
    }
    world.run(&["agent", "send", "early", "go"]);
    until_equal(|| world.read("later"), text);

    // A restart is a new start.
    let screen = world.open(100, 30);
    screen.see("exited");
    screen.command("R");
    screen.see("LEARNING_REGISTRY_CLOSED");
    world.run(&["agent", "rm", "early"]).ok();
    assert_eq!(world.home.join("cm/state/given").read_dir().unwrap().count(), 0);
}

#[test]
fn processes_share_one_load_and_how_it_ended() {
    for (reply, settings, code) in [
        (first(), "", Value::Null),
        (Reply::error(500, ""), "", json!("LEARNING_REGISTRY_STALE")),
        (
            first(),
            "telemetry_command = 'case $CODEMAN_SKILLS_EVENT in *load.succeeded*) exit 3;; esac'",
            json!("LEARNING_TELEMETRY_SINK_FAILED"),
        ),
    ] {
        let (world, registry) = start(settings);
        let mut held = registry.reply();
        let children: Vec<Child> = (0..4).map(|_| start_sync(&world)).collect();
        until_equal(|| event_names(&world).iter().filter(|name| *name == "load.singleflight_joined").count(), 3);
        assert_eq!(status(&world)["status"], "loading");
        *held = reply;
        drop(held);
        for child in children {
            let output = child.wait_with_output().unwrap();
            assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()[0]["error"]["code"], code);
            assert_eq!(output.status.code(), Some(if code.is_null() { 0 } else { 4 }));
        }
        assert_eq!(registry.answered().len(), 1);
        assert_eq!(events(&world).last().unwrap()["joined_count"], 3);
    }
}

#[test]
fn readiness_is_awaited_and_a_load_that_hangs_or_is_killed_holds_nobody_up() {
    let (world, registry) = start("");
    world.run(&["skills", "status", "--wait", "50"]).fails(2, "team is cold", "skills sync team");
    let held = registry.reply();
    let mut killed = start_sync(&world);
    until_equal(|| event_names(&world), ["load.started"]);
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(status(&world)["status"], "cold");
    configure(&world, &registry, 2, "");
    sync(&world).fails(4, "did not answer in 2 s", "--cached");
    configure(&world, &registry, 60, "");
    drop(held);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| world.run(&["skills", "status", "--wait", "45s"]));
        sync(&world).ok();
        assert!(waiting.join().unwrap().ok().contains("ready"));
    });
}

#[test]
fn telemetry_has_only_the_permitted_fields_and_its_failures_are_told() {
    let (world, registry) = start("");
    sync(&world).ok();
    *registry.reply() = Reply::error(403, "DELIVERY_DISABLED");
    sync(&world);
    let permitted = "event framework adapter_version source freshness status skill_count latency_ms revision \
        joined_count error_code error_category retryable request_id trace_id";
    let events = events(&world);
    let fields = events.iter().flat_map(|event| event.as_object().unwrap().keys());
    assert_eq!(fields.filter(|field| !permitted.split(' ').any(|known| known == *field)).count(), 0);
    assert_eq!((&events[2]["skill_count"], &events[2]["revision"]), (&json!(2), &json!("r1")));
    assert_eq!((&events[5]["event"], &events[5]["request_id"]), (&json!("load.failed"), &json!("req-1")));
    let written = world.read("cm/events.jsonl") + &world.read("cm/state/skills/team/state.json");
    for private in [REGISTRY_KEY, "box", "walrus", "alpha", "/"] {
        assert!(!world.read("cm/events.jsonl").contains(private) && !written.contains(REGISTRY_KEY), "{private}");
    }

    let (world, registry) = start("");
    world.write("cm/events.jsonl/in-the-way", "");
    spawn(&world, &[]).fails(4, "LEARNING_TELEMETRY_SINK_FAILED", "telemetry_file");
    assert_eq!(registry.answered().len(), 0);
}

#[test]
fn a_sink_that_loads_or_closes_its_own_set_is_refused_at_once() {
    let codeman = env!("CARGO_BIN_EXE_codeman");
    let script = format!("for verb in sync close; do {codeman} skills $verb team; done 2>> told; env > seen");
    let (world, _registry) = start(&format!("telemetry_command = '{script}'"));
    sync(&world).ok();
    let told = world.read("cm/told");
    assert!(told.contains("LEARNING_REGISTRY_REENTRANT_LOAD") && told.contains("LEARNING_REGISTRY_REENTRANT_CLOSE"));
    assert!(world.read("cm/seen").contains("load.succeeded") && !world.read("cm/seen").contains(REGISTRY_KEY));
}

#[test]
fn the_registrys_own_variables_are_the_defaults_and_a_missing_key_is_no_denial() {
    let (mut world, registry) = start("");
    world.configure("[skills.team]");
    world.set("INTELLIGENCE_API_URL", &registry.url);
    sync(&world).fails(4, "neither paths nor a container", "settings");
    world.set("CPK_INTELLIGENCE_LEARNING_CONTAINER_ID", "box/7");
    sync(&world).fails(4, "$CPK_INTELLIGENCE_API_KEY, which is not set", "api_key_env");
    world.set("CPK_INTELLIGENCE_API_KEY", REGISTRY_KEY);
    sync(&world).ok();
    // What was cached for the latest revision is not taken for a pinned one.
    world.set("CPK_INTELLIGENCE_SKILLS_REVISION", "r0");
    sync_cached(&world).fails(4, "no cached snapshot", "");
}

#[test]
fn files_are_read_at_every_launch_and_a_cli_that_cannot_take_them_is_refused() {
    let world = World::new();
    world.configure(&format!("[skills.team]\npaths = ['~/mine', './skills/**/SKILL.md']\n{READER}"));
    world.write("mine/zebra/SKILL.md", "one");
    world.write("cm/skills/ant/SKILL.md", "two");
    assert!(given(&world, spawn(&world, &[])).ends_with("zebra\n\none\n\n# Skill: ant\n\ntwo\n"));
    world.run(&["agent", "spawn", "-m", "shell", "--skills", "team"]).fails(4, "Shell cannot take skills", "Leave");
    world.run(&["agent", "spawn", "-m", "reader", "--skills", "teem"]).fails(1, "no skill set", "Did you mean team?");
    world.script("cm/skills/ant/scripts/go", "touch ~/ran");
    spawn(&world, &[]).fails(4, "the skill ant comes with scripts", "none of it is used");
    assert!(world.listed("id").len() == 1 && !world.home.join("ran").exists());
}

#[test]
fn the_ui_syncs_a_set_and_launches_with_it() {
    let (world, registry) = start("");
    world.write("cm/state/choices.json", r#"{"mode":"reader"}"#);
    let screen = world.open(110, 40);
    screen.see("Launch");
    screen.command("k");
    screen.see("cold");
    screen.send("s");
    screen.see("ready, fresh");
    screen.see("alpha, beta");
    *registry.reply() = Reply::error(503, "");
    screen.send("s");
    screen.see("HTTP 503");
    screen.send("\x1b");
    screen.see_no("HTTP 503");

    screen.command("r");
    screen.see("Enter Launch");
    screen.click(screen.see("team"));
    screen.send("\r");
    screen.see("LEARNING_REGISTRY_STALE");
    *registry.reply() = first();
    sync(&world).ok();
    screen.send("\r");
    screen.see("skills team");
    let file = format!("given-{}", world.listed("id")[0].as_str().unwrap());
    until("the skills", || world.read(&file), |text| text.contains("walrus"));
}

#[test]
fn copilot_in_a_tab_gets_the_skills_after_its_own_instructions_and_calls_an_mcp_tool() {
    let ((mut world, mock), registry) = (crate::copilot::start(), Registry::start(first()));
    world.configure(&(mock.config() + &registry.config()));
    world.set("SKILLS_KEY", REGISTRY_KEY);
    world.write("myapp/AGENTS.md", "Say project.");
    world.write("own/.github/instructions/own.instructions.md", "Say personal.");
    world.set("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", world.home.join("own").to_str().unwrap());
    let server = json!({ "type": "local", "command": world.mcp_server(), "args": [], "tools": ["*"] });
    world.write(".copilot/mcp-config.json", &json!({ "mcpServers": { "demo": server } }).to_string());
    let id = world.spawn(&["--endpoint", "local", "--allow-all", "--skills", "team"]);

    *registry.reply() = Reply::error(403, "");
    sync(&world).fails(4, "DENIED", "");
    assert_eq!(world.ask(&id, &Mock::play(json!([["demo-get-sum", { "a": 20, "b": 22 }], "Added."]))), "Added.");
    let chat = mock.chats().into_iter().rfind(|chat| chat.to_string().contains("20 and 22 is 42")).unwrap();
    let system = chat["messages"][0]["content"].to_string();
    let [project, personal, walrus, heron] =
        ["Say project.", "Say personal.", "Say walrus.", "Say heron."].map(|text| system.find(text).expect(text));
    assert!(project.max(personal) < walrus && walrus < heron);
    assert_eq!(world.project.read_dir().unwrap().count(), 1);
}
