//! Past Sessions and the timeline.

use serde_json::{Value, json};

use crate::copilot::start;
use crate::replay::{MODES, install_store};
use crate::support::{World, until, until_equal};

fn titles(world: &World, args: &[&str]) -> Vec<Value> {
    world.json(&[&["past"], args].concat()).as_array().unwrap().iter().map(|past| past["title"].clone()).collect()
}

/// A conversation that Copilot held by itself, on a provider that its log does not name.
fn outside(world: &World, id: &str, folder: &str, prompt: &str, answer: &str) {
    let rows = [
        json!({ "type": "user.message", "data": { "content": prompt } }),
        json!({ "type": "assistant.message", "data": { "content": answer, "model": "private-7b" } }),
    ];
    world.write(
        &format!(".copilot/session-state/{id}/workspace.yaml"),
        &format!("id: {id}\ncwd: {}\n", world.home.join(folder).display()),
    );
    world.write(&format!(".copilot/session-state/{id}/events.jsonl"), &rows.map(|row| format!("{row}\r\n")).concat());
}

#[test]
fn search_covers_titles_and_text_follows_the_stores_and_survives_its_cache() {
    let world = World::new();
    outside(&world, "one", "myapp", "Fix the \x1b]0;login\x07 form", "The Überschrift was \"NULL\". 登录失败");
    until_equal(|| titles(&world, &[]).len(), 1);
    outside(&world, "two", "other", "Plan a trip", "Take the night train.");
    let (first, second) = ("Fix the \x1b]0;login\x07 form", "Plan a trip");
    assert!(!world.run(&["past"]).ok().contains(['\x1b', '\x07']));
    for (args, expected) in [
        (&["TRAIN nig"][..], &[second][..]),
        (&["über"], &[first]),
        (&["ogin"], &[first]),
        (&["失败"], &[first]),
        (&["\"null\"*)"], &[first]),
        (&["train", "form"], &[]),
        (&["%"], &[]),
        (&["--here"], &[first]),
        (&["-m", "claude"], &[]),
    ] {
        assert_eq!(titles(&world, args), expected, "{args:?}");
    }
    outside(&world, "one", "myapp", "Start over", "With a walrus.");
    std::fs::remove_dir_all(world.home.join(".copilot/session-state/two")).unwrap();
    assert_eq!((titles(&world, &[]), titles(&world, &["über"])), (vec![json!("Start over")], vec![]));
    world.write("cm/state/past-2.db", &"not a database ".repeat(100));
    assert_eq!(titles(&world, &["walrus"]), ["Start over"]);
    world.run(&["timeline", "three"]).fails(1, "no session or conversation", "codeman past");
}

#[test]
fn the_stores_are_only_read() {
    let world = World::new();
    let files: Vec<_> = MODES.iter().flat_map(|mode| install_store(&world, mode)).collect();
    let state = || {
        files
            .iter()
            .map(|file| (std::fs::read(file).unwrap(), file.parent().unwrap().read_dir().unwrap().count()))
            .collect::<Vec<_>>()
    };
    let before = state();
    assert_eq!(titles(&world, &["walrus"]).len(), MODES.len());
    assert!(state() == before);
}

#[test]
fn opencodes_store_is_read_after_a_crash_and_left_for_opencode_to_recover() {
    let (world, before_the_crash) = (World::new(), World::new());
    let [store, running] = [&world, &before_the_crash].map(|world| {
        install_store(world, "opencode");
        world.home.join(".local/share/opencode")
    });
    let writer = rusqlite::Connection::open(running.join("opencode.db")).unwrap();
    writer.execute_batch("PRAGMA journal_mode = WAL; UPDATE session SET title = 'Only in the log'").unwrap();
    let names = ["opencode.db", "opencode.db-wal", "opencode.db-shm"];
    names.iter().for_each(|name| _ = std::fs::copy(running.join(name), store.join(name)).unwrap());
    let state = || names.map(|name| std::fs::read(store.join(name)).unwrap());
    let before = state();
    assert_eq!(titles(&world, &["walrus"]), ["Only in the log"]);
    assert!(state() == before);

    // After a clean exit there is neither log nor index.
    drop(writer);
    assert_eq!(titles(&before_the_crash, &["walrus"]), ["Only in the log"]);
}

#[test]
fn enter_reopens_a_conversation_where_it_was_held_or_goes_to_its_tab() {
    let (world, mock) = start();
    let id = world.spawn(&["--endpoint", "local", "--model", "mock-large"]);
    world.ask(&id, "SAY the walrus is called Wanda");
    world.agent(&["rm", &id]).ok();
    world.spawn(&["-m", "shell", "~"]);
    let screen = world.open(150, 40);
    screen.see("▲ SAY the walrus");
    screen.command("swanda");
    screen.see("Answer: the walrus is called Wanda");
    screen.send("\t");
    screen.see("None in this folder");
    screen.send("\t\r");
    screen.see("~/myapp · mock-large · on local");
    let id = world.listed("id")[1].as_str().unwrap().to_owned();
    assert_eq!(world.ask(&id, "SAY again"), "Answer: again");
    assert!(mock.turn_with("SAY again").contains("Wanda"));

    screen.send("\x1b1");
    screen.see_no("on local ·");
    screen.command("s");
    screen.see(" open");
    screen.send("\r");
    screen.see("mock-large · on local");
    assert_eq!(world.listed("id").len(), 2);
}

#[test]
fn a_conversation_never_goes_to_another_provider_unasked() {
    let (world, mock) = start();
    let id = world.spawn(&["--endpoint", "local"]);
    world.ask(&id, "SAY a secret");
    world.agent(&["rm", &id]).ok();
    let conversation = world.json(&["past"])[0]["id"].as_str().unwrap()[..8].to_owned();

    // By its address, whatever it is now called.
    world.configure(&mock.config().replace("endpoints.local", "endpoints.renamed"));
    let id = world.spawn(&["--resume", &conversation]);
    assert_eq!(world.listed("endpoint"), ["renamed"]);
    world.agent(&["rm", &id]).ok();

    world.configure(&mock.config().replace("127.0.0.1", "localhost"));
    world.agent(&["spawn", "--resume", &conversation]).fails(4, "which is no longer saved", "Choose an endpoint");
    world.agent(&["spawn", "--continue"]).fails(4, "which is no longer saved", "Choose an endpoint");
    let screen = world.open(100, 30);
    screen.command("ssecret\r");
    screen.see("must not go to another provider");
    screen.see("Enter Add an endpoint");
    screen.send("\x1b[A\r");
    screen.see("Answer: a secret");
    assert_eq!(world.listed("endpoint"), ["local"]);

    outside(&world, "one", "gone", "Held elsewhere", "Yes");
    screen.command("selsewhere");
    screen.see("› Held elsewhere");
    screen.send("\r");
    screen.see("private-7b");
    screen.see("Enter Add an endpoint");
    screen.send("\x1b[A\r");
    screen.see("cannot work in");
    assert_eq!(world.listed("id").len(), 1);
}

#[test]
fn a_conversation_whose_worktree_is_gone_is_offered_its_project() {
    let (world, _mock) = start();
    let worktree = world.write("myapp/.codeman/worktrees/fix/file", "").with_file_name("");
    let id = world.spawn(&["--endpoint", "local", "~/myapp/.codeman/worktrees/fix"]);
    world.ask(&id, "SAY fixed");
    world.agent(&["rm", &id]).ok();
    std::fs::remove_dir_all(worktree).unwrap();
    let screen = world.open(100, 30);
    screen.see("─ Run ─");
    screen.command("s");
    screen.see("~/myapp [fix]");
    screen.send("\r");
    screen.see("It was in a worktree");
    screen.send("\r");
    until_equal(|| world.listed("cwd"), [json!(world.project)]);
}

#[test]
fn the_timeline_has_calls_approvals_tokens_and_what_the_processes_use() {
    let (world, _mock) = start();
    let id = world.spawn(&["--endpoint", "local", "-n", "worker"]);
    world.agent(&["send", &id, "RUN touch a && echo '```' made", "--until", "blocked"]).ok();
    until("the dialog", || world.screen_of(&id), |screen| screen.contains("Do you want to run"));
    world.tmux(&["send-keys", "-t", &id, "1"]);
    until_equal(|| world.agent(&["read", &id]).ok(), "The tool printed ``` made");
    world.agent(&["wait", &id]).ok();
    let timeline = world.json(&["timeline", "worker"]);
    let summary = |action: &Value| (action["type"].clone(), action["success"].clone(), action["duration_ms"].is_u64());
    assert_eq!(
        json!(timeline["actions"].as_array().unwrap().iter().map(summary).collect::<Vec<_>>()),
        json!([["prompt", null, true], ["shell", true, true], ["approval", true, true], ["answer", null, false]])
    );
    assert_eq!(timeline["tokens"], json!({ "input": 200, "output": 20 }));
    assert!(timeline["resources"]["memory_bytes"].as_u64().unwrap() > 10_000_000);
    let markdown = world.run(&["timeline", "worker", "--markdown"]).ok();
    assert!(markdown.contains("\n````\ntouch a && echo '```' made\n````\n"), "{markdown}");

    let screen = world.open(100, 30);
    screen.command("t");
    screen.see("1 turn · 1 tool call · 200 tokens in, 20 out");
    screen.see(" MB · ");
    world.ask(&id, "SAY more");
    // The view may have read the log in the middle of the turn, and what it shows is what is saved.
    screen.see("Turn 2");
    screen.see("answer   Answer: more");
    screen.see("2 turns · 1 tool call · 300 tokens in, 30 out");
    screen.send("m");
    screen.see("Saved");
    let saved = world.read(&format!("cm/state/exports/copilot-{}.md", timeline["id"].as_str().unwrap()));
    assert_eq!(saved.trim_end(), world.run(&["timeline", "worker", "--markdown"]).ok());
}
