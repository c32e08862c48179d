//! Getting tabs back after everything was killed, and after they were closed.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::copilot::{await_end_of_turn, start};
use crate::support::{KEY, Machine, World, is_root, until, until_equal};

fn tabs(world: &World) -> Vec<Vec<Value>> {
    ["id", "name", "mode", "cwd", "endpoint", "allow_all", "parent"].map(|field| world.listed(field)).into()
}

#[test]
fn every_tab_comes_back_in_its_own_conversation_and_no_prompt_is_sent_again() {
    let (world, mock) = start();
    let first = world.spawn(&["--endpoint", "local", "--allow-all"]);
    let second = world.spawn(&["--endpoint", "local", "--model", "mock-large"]);
    let silent = world.spawn(&["--endpoint", "local"]);
    world.spawn(&["-m", "shell", "~"]);
    world.ask(&first, "SAY apple");
    world.ask(&second, "SAY banana");
    // The user begins another conversation in the first, renames it and moves it.
    let screen = world.open(150, 30);
    screen.see("Answer: apple");
    screen.send("\x1b[200~/new\x1b[201~\r");
    // Copilot gives the model no tools with a prompt that comes sooner.
    screen.see("Started a new session");
    until_equal(|| world.agent(&["read", &first]).ok(), "");
    screen.send("\x1b[200~SAY cherry\x1b[201~\r");
    screen.see("Answer: cherry");
    await_end_of_turn(&world, &first, "Answer: cherry");
    screen.command(",fruit\r");
    screen.command(">");
    let saved = |id| serde_json::from_str::<Value>(&world.read(&format!("cm/state/sessions/{id}.json"))).unwrap();
    until(
        "the records",
        || [&first, &second].map(saved),
        |[first, second]| first["name"] == "fruit" && first["order"].as_u64() > second["order"].as_u64(),
    );
    screen.see("2 ▲ fruit ○");
    screen.command("d");
    let mut screen = screen;
    screen.exit_code();
    let before = tabs(&world);
    world.kill_everything();
    assert!(!saved(&first).to_string().contains(KEY));

    let screen = world.open(150, 30);
    screen.see("Restore 4 tabs?");
    screen.send("\r");
    screen.see("4 $ w4-");
    assert_eq!(tabs(&world), before);
    for (id, own, model) in
        [(&first, "cherry", "mock-coder"), (&second, "banana", "mock-large"), (&silent, "back in", "mock-coder")]
    {
        world.ask(id, &format!("SAY back in {id}"));
        let history = mock.turn_with(&format!("back in {id}"));
        let held = ["SAY apple", "SAY banana", "SAY cherry"].into_iter().filter(|prompt| history.contains(prompt));
        assert!(held.eq(Some(format!("SAY {own}")).filter(|_| *id != silent)) && history.contains(model), "{own}");
    }
    assert_eq!(mock.chats().len(), 6);
    assert_eq!(world.json(&["restore"]), json!([]));
}

#[test]
fn a_closed_tab_is_reopened_and_one_that_exited_restarts_in_its_conversation() {
    let (world, mock) = start();
    world.spawn(&["-m", "shell"]);
    let id = world.spawn(&["--endpoint", "local", "-n", "worker"]);
    world.ask(&id, "SAY walrus");
    world.agent(&["rm", &id]).ok();
    assert_eq!(world.json(&["restore"]), json!([]));
    let screen = world.open(100, 30);
    screen.command("X");
    screen.see("Answer: walrus");
    until_equal(|| world.json(&["timeline", "worker"])["turns"].clone(), 1);
    assert_eq!(world.agent(&["read", "worker"]).ok(), "Answer: walrus");
    world.agent(&["send", "worker", "/exit", "--until", "exit"]).ok();
    screen.see("exited 0");
    screen.command("R");
    screen.see("worker ○");
    world.ask(&id, "SAY still");
    assert!(mock.turn_with("SAY still").contains("walrus"));
}

#[test]
fn what_is_missing_is_never_replaced_in_silence() {
    let (mut world, mock) = start();
    let folder = world.write("work/file", "").with_file_name("");
    world.spawn(&["-m", "shell", "-n", "homeless", "~/work", "--env", "MINE=hush"]);
    world.spawn(&["--endpoint", "local", "-n", "private"]);
    world.set("COPILOT_PROVIDER_BASE_URL", &mock.url);
    world.set("COPILOT_MODEL", "mock-coder");
    world.spawn(&["-n", "inherited"]);
    world.kill_everything();
    world.env.remove("COPILOT_PROVIDER_BASE_URL");
    std::fs::remove_dir_all(folder).unwrap();
    world.configure("");

    let ran = world.run(&["restore"]);
    for cause in ["homeless: cannot work in", "endpoint local at", "held with COPILOT_PROVIDER_BASE_URL set"] {
        assert!(ran.code == 1 && ran.err.contains(cause), "{ran:?}");
    }
    assert_eq!(world.listed("id").len(), 0);
    assert!(world.run(&["restore", "homeless", "--folder", "~"]).err.contains("MINE is not set again"));
    world.configure(&mock.config().replace("127.0.0.1", "localhost"));
    world.run(&["restore", "private", "--endpoint", "local"]).ok();
    world.run(&["restore", "--forget"]).ok();
    assert_eq!(world.listed("name"), ["homeless", "private"]);
    assert_eq!(world.json(&["restore", "--closed", "--list"])[0]["name"], "inherited");
}

#[test]
fn a_damaged_record_is_set_aside_and_a_newer_one_is_left_alone() {
    let world = World::new();
    let ids = ["whole", "damaged", "newer"].map(|name| world.spawn(&["-m", "shell", "-n", name]));
    world.kill_everything();
    world.write(&format!("cm/state/sessions/{}.json", ids[1]), "{\"version\": 1, \"id");
    let newer = world.write(&format!("cm/state/sessions/{}.json", ids[2]), "{\"version\": 2}");
    let ran = world.run(&["restore"]);
    assert!(ran.code == 1 && ran.err.contains("set aside as") && ran.err.contains("later version"), "{ran:?}");
    assert_eq!(world.listed("name"), ["whole"]);
    let aside = world.home.join("cm/state/damaged").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(
        [aside, newer].map(|path| std::fs::read_to_string(path).unwrap()),
        ["{\"version\": 1, \"id", "{\"version\": 2}"]
    );
    assert!(world.run(&["doctor"]).out.contains("set aside"));
}

#[test]
fn two_hundred_kills_during_launches_and_closes_lose_nothing_that_was_acknowledged() {
    let (world, mut rng) = (World::new(), fastrand::Rng::with_seed(19));
    let start = std::time::Instant::now();
    let (mut open, mut closed) = (vec![world.spawn(&["-m", "probe", "--no-ready"])], Vec::new());
    let mut limit = start.elapsed();
    let mut kills = 0;
    while kills < 200 {
        // Two writers at once. The moment of the kill is what is tested, so this sleep waits for nothing.
        let victim = (open.len() > 3).then(|| open.remove(0));
        let spawn = ["agent", "spawn", "-m", "probe", "--no-ready"];
        let commands = [spawn.to_vec(), victim.as_ref().map_or(spawn.to_vec(), |id| vec!["agent", "rm", id])];
        let mut writers = commands.map(|args| {
            world
                .command(env!("CARGO_BIN_EXE_codeman"))
                .args(args)
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        });
        std::thread::sleep(limit.mul_f64(rng.f64()));
        writers.iter_mut().for_each(|writer| writer.kill().unwrap());
        for (index, output) in writers.map(|writer| writer.wait_with_output().unwrap()).into_iter().enumerate() {
            open.extend(String::from_utf8(output.stdout).unwrap().lines().map(String::from));
            closed.extend(victim.clone().filter(|_| index == 1 && output.status.success()));
            // It keeps to the time that a command takes, so that some finish and most do not.
            kills += usize::from(!output.status.success());
            limit = limit.mul_f64(if output.status.success() { 0.9 } else { 1.05 });
        }
    }
    world.kill_everything();
    let lost = world.json(&["restore", "--list"]);
    let is_lost = |id: &String| lost.as_array().unwrap().iter().any(|tab| tab["id"] == **id);
    assert!(open.iter().all(is_lost) && !closed.iter().any(is_lost) && open.len() > 1, "{open:?} {closed:?} {lost}");
    assert!(!world.home.join("cm/state/damaged").exists());
    world.run(&["restore"]).ok();
    until_equal(|| world.listed("id").len(), lost.as_array().unwrap().len());
}

#[test]
fn a_tab_comes_back_in_the_folder_that_its_conversation_is_in() {
    let (mut world, mock) = start();
    let moved = world.write("work-account/config.json", &world.read(".copilot/config.json")).with_file_name("");
    let moved = moved.to_str().unwrap();
    world.spawn(&["--endpoint", "local", "-n", "usual"]);
    world.spawn(&["--endpoint", "local", "-n", "given", "--env", &format!("COPILOT_HOME={moved}")]);
    world.set("COPILOT_HOME", moved);
    world.spawn(&["--endpoint", "local", "-n", "inherited"]);
    let names = ["usual", "given", "inherited"];
    for name in names {
        world.ask(name, &format!("SAY first of {name}"));
    }
    // An empty value counts as none.
    for (round, value) in ["", "/elsewhere"].into_iter().enumerate() {
        world.kill_everything();
        world.set("COPILOT_HOME", value);
        let restored = world.run(&["restore"]);
        assert_eq!((restored.code, restored.err.as_str()), (0, ""));
        for name in names {
            world.ask(name, &format!("SAY round {round} of {name}"));
            assert!(mock.turn_with(&format!("round {round} of {name}")).contains(&format!("first of {name}")));
        }
    }
}

#[test]
fn a_log_that_cannot_be_read_fails_the_restore_and_the_record_keeps_its_conversation() {
    if !is_root() {
        return;
    }
    let mut world = World::new();
    world.set("LOCAL_KEY", KEY);
    let far = Machine::start(&world, "far", World::with_copilot());
    let mock = far.mock_for(&world);
    let id = world.spawn(&["far", "--endpoint", "local"]);
    world.ask(&id, "SAY walrus");
    let record = || world.read(&format!("cm/state/remote-sessions/{id}.json"));
    let before = record();
    far.tmux(&["kill-server"]);
    until_equal(|| far.world.running("--session-id").len() + far.world.running("codeman").len(), 0);
    let fail_to_restore = |cause: &str| {
        // A host that is slow to answer is left out.
        until("a try", || world.run(&["restore"]), |ran| !ran.err.contains("did not answer")).fails(1, cause, "");
        assert_eq!(record(), before);
    };

    // The link drops once, as the log is looked for or as it is read, and is back for whatever follows.
    let drop_link_at = |tool: &str, argument: &str| {
        let (path, real) = (far.world.home.join("bin").join(tool), far.world.home.join(tool));
        std::fs::rename(&path, &real).unwrap();
        let mv = which::which("mv").unwrap();
        let drop_link = format!("{} ~/{tool} ~/bin/{tool}; kill -KILL 0", mv.display());
        let body = format!("case $* in *{argument}*) {drop_link}; esac; exec ~/{tool} \"$@\"");
        far.world.script(&format!("bin/{tool}"), &body);
    };
    for (tool, argument) in [("xargs", "stat"), ("tail", "events.jsonl")] {
        drop_link_at(tool, argument);
        fail_to_restore("cannot reach far");
        drop_link_at(tool, argument);
        world.agent(&["spawn", "far", "--continue"]).fails(1, "cannot reach far", "");
    }
    let store = far.world.home.join(".copilot/session-state");
    std::fs::rename(&store, store.with_extension("real")).unwrap();
    std::os::unix::fs::symlink(&store, &store).unwrap();
    fail_to_restore("cannot read");
    std::fs::remove_file(&store).unwrap();
    std::fs::rename(store.with_extension("real"), &store).unwrap();

    world.run(&["restore", &id]).ok();
    world.ask(&id, "SAY again");
    assert!(mock.turn_with("SAY again").contains("walrus"));
}

#[test]
fn a_tab_whose_name_was_taken_meanwhile_comes_back_under_another() {
    let world = World::new();
    world.spawn(&["-m", "shell"]);
    world.kill_everything();
    world.spawn(&["-m", "shell"]);
    assert!(world.run(&["restore"]).err.contains("w1-myapp is now called w1-myapp-2"));
    assert_eq!(world.listed("name"), ["w1-myapp-2", "w1-myapp"]);
}
