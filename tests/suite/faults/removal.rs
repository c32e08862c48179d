//! `agent rm` of an agent that leaves processes behind, and one that fails or is killed half way.

use std::collections::BTreeMap;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use super::CODEMAN;
use crate::support::{Container, Machine, World, is_root, until, until_equal};

/// How many live processes have this word among their arguments, on any of a test's hosts.
fn count(word: &str) -> usize {
    let has_word = |entry: &std::fs::DirEntry| {
        let argv = std::fs::read(entry.path().join("cmdline")).unwrap_or_default();
        argv.split(|byte| *byte == 0).any(|argument| argument == word.as_bytes())
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(has_word).count()
}

/// A time to sleep that no other test uses, so that it tells a process of this one.
fn unique_time() -> String {
    format!("9000.{}", fastrand::u64(..))
}

/// Adds a mode that runs this script, in which `$TIME` is `time`.
fn add_mode(world: &World, mode: &str, script: &str, time: &str) {
    let mut script = script.to_owned();
    for tool in ["setsid", "nohup"] {
        script = script.replace(tool, which::which(tool).unwrap().to_str().unwrap());
    }
    // The script takes the time from a variable, so that only its children have it as an argument.
    let command = json!(["sh", "-c", format!("TIME={time}; {script}")]);
    world.write("cm/config.toml", &format!("{}\n[agents.{mode}]\ncommand = {command}\n", world.read("cm/config.toml")));
}

/// Each script, and how many processes it has started once it is ready.
const LEAVERS: [(&str, &str, usize); 4] = [
    ("daemon", "(setsid sleep $TIME &); exec cat", 1),
    ("nameless", "(setsid env -i HOME=$HOME PATH=$PATH sleep $TIME &); exec cat", 1),
    ("exited", "trap '' HUP; nohup sleep $TIME >/dev/null 2>&1 & exit", 1),
    // It forks as it is told to end, and so does its child.
    (
        "forker",
        "export TIME; trap 'setsid sh -c \"trap \\\"sleep $TIME & exit\\\" TERM; sleep $TIME & wait\" & exit' HUP; sleep $TIME & wait",
        1,
    ),
];

fn assert_nothing_is_left(world: &World, place: &str) {
    let bystander = unique_time();
    add_mode(world, "bystander", LEAVERS[0].1, &bystander);
    world.spawn(&[place, "-m", "bystander"]);
    for (mode, script, started) in LEAVERS {
        let time = unique_time();
        add_mode(world, mode, script, &time);
        world.spawn(&[place, "-m", mode, "-n", mode, "--no-ready"]);
        until_equal(|| count(&time), started);
        if mode == "exited" {
            world.agent(&["wait", mode, "--until", "exit"]).ok();
        }
        world.agent(&["rm", mode]).ok();
        assert_eq!(count(&time), 0, "{mode}");
    }
    assert_eq!(count(&bystander), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn daemons_orphans_and_late_children_end_with_their_tab() {
    assert_nothing_is_left(&World::new(), ".");
}

#[test]
fn they_end_on_an_ssh_host_too() {
    if is_root() {
        let world = World::new();
        let _far = Machine::start(&world, "far", World::new());
        assert_nothing_is_left(&world, "far");
    }
}

#[test]
fn they_end_in_a_container_too() {
    if is_root() {
        let world = World::new();
        let _container = Container::add(&world);
        assert_nothing_is_left(&world, "box");
    }
}

#[test]
fn a_worker_and_the_connection_that_it_uses_outlive_the_tab_that_made_them() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let far = Machine::start(&world, "far", World::new());
    add_mode(&world, "lead", "codeman agent spawn far -m shell -n worker; touch ~/spawned; exec cat", "0");
    world.spawn(&["-m", "lead", "-n", "lead"]);
    until_equal(|| world.home.join("spawned").exists(), true);
    world.agent(&["rm", "lead"]).ok();
    assert_eq!(world.ask("worker", "echo still here"), "still here");
    assert_eq!(far.logins(), 1);
}

#[test]
fn a_removal_that_fails_leaves_the_tab_listed_and_on_record() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let far = Machine::start(&world, "far", World::new());
    let id = world.spawn(&["far", "-m", "shell", "-n", "one"]);
    let with_broken = |tool: &str, body: &str, cause: &str| {
        let (path, real) = (far.world.home.join("bin").join(tool), far.world.home.join(tool));
        std::fs::rename(&path, &real).unwrap();
        far.world.script(&format!("bin/{tool}"), body);
        world.agent(&["rm", "one"]).fails(1, cause, "");
        std::fs::rename(real, path).unwrap();
        assert_eq!(world.listed("name"), ["one"]);
        assert_eq!(world.json(&["restore", "--closed", "--list"]), json!([]));
    };
    with_broken("cat", "exit 1", "cannot list the processes of far");
    assert_eq!(far.tmux(&["display-message", "-p", "-t", &id, "#{pane_dead}"]), "0\n");
    let refuse_kill =
        r#"read -r line; case $line in *kill-window*) echo busy; exit 1; esac; printf '%s\n' "$line" | ~/tmux "$@""#;
    with_broken("tmux", refuse_kill, "busy");
    world.agent(&["rm", "one"]).ok();
    assert_eq!(world.json(&["restore", "--closed", "--list"])[0]["name"], "one");
}

#[test]
fn a_running_tab_that_an_earlier_version_filed_as_closed_is_restored() {
    let world = World::new();
    let id = world.spawn(&["-m", "shell", "-n", "one"]);
    let [open, closed] = ["sessions", "closed"].map(|folder| world.home.join(format!("cm/state/{folder}/{id}.json")));
    std::fs::rename(open, closed).unwrap();
    world.run(&["restore"]).ok();
    assert_eq!(super::names_on_record(&world), ["one"]);
}

/// `CODEMAN_TEST_KILLS=200` makes it the full run, and `--nocapture` shows where the hits landed.
#[cfg(target_os = "linux")]
#[test]
fn kills_inside_a_removal_lose_no_record_and_no_agent_and_a_retry_completes_it() {
    let wanted = std::env::var("CODEMAN_TEST_KILLS").map_or(20, |count| count.parse().unwrap());
    let (world, mut rng, time) = (World::new(), fastrand::Rng::with_seed(76), unique_time());
    // It takes a moment to leave, as an agent does that saves its conversation.
    add_mode(
        &world,
        "slow",
        "trap 'trap \"\" HUP; sleep 0.03; kill $!; exit' HUP; (setsid sleep $TIME &); nohup sleep $TIME & wait",
        &time,
    );
    let bystander = world.probe("bystander");
    let (mut hits, mut span) = (BTreeMap::<&str, usize>::new(), None);
    while hits.values().sum::<usize>() < wanted {
        let id = world.spawn(&["-m", "slow", "--no-ready"]);
        until_equal(|| count(&time), 2);
        let pane = format!("/proc/{}/cmdline", world.format(&id, "#{pane_pid}"));
        let mut command = world.command(CODEMAN);
        let mut removal = command.args(["agent", "rm", &id]).process_group(0).stderr(Stdio::null()).spawn().unwrap();
        // The first thing that a removal changes is the pane's own process, so only a signal after that counts.
        while std::fs::read(&pane).is_ok_and(|argv| !argv.is_empty()) && removal.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        // The first round measures the span to aim at. The moment is what is tested, so this sleep waits for nothing.
        let begun = Instant::now();
        if let Some(span) = span {
            std::thread::sleep(std::time::Duration::mul_f64(span, rng.f64()));
            let signal = if rng.bool() { Signal::KILL } else { Signal::INT };
            if removal.try_wait().unwrap().is_none() {
                kill_process_group(Pid::from_child(&removal), signal).unwrap();
            }
        }
        let status = removal.wait().unwrap();
        assert!(status.success() || status.signal().is_some(), "{status}");
        span = Some(span.unwrap_or(begun.elapsed()).mul_f64(if status.success() { 0.8 } else { 1.03 }));

        let has_record = |folder: &str| world.home.join(format!("cm/state/{folder}/{id}.json")).exists();
        let is_running = count(&time) > 0;
        let is_listed = world.listed("id").contains(&json!(id));
        assert_ne!(has_record("sessions"), has_record("closed"));
        assert!(is_listed || !is_running);
        assert!(has_record("sessions") || !is_listed);
        if !status.success() {
            let stage = match (is_running, is_listed, has_record("sessions")) {
                (true, ..) => "processes left",
                (false, true, _) => "tab left",
                (false, false, true) => "record left",
                (false, false, false) => "nothing left",
            };
            *hits.entry(stage).or_default() += 1;
        }

        world.agent(&["rm", &id]).ok();
        assert_eq!((count(&time), has_record("sessions"), has_record("closed")), (0, false, true));
        assert_eq!(world.listed("name"), ["bystander"]);
    }
    println!("hits: {hits:?}");
    world.agent(&["send", "bystander", "alive"]).ok();
    until("its input", || bystander.typed(), |typed| typed.contains("alive"));
    assert_eq!(super::names_on_record(&world), ["bystander"]);
}

#[test]
fn a_removal_that_got_as_far_as_the_tab_is_completed_by_name() {
    let world = World::new();
    let id = world.spawn(&["-m", "shell", "-n", "one"]);
    world.tmux(&["kill-session", "-t", &id]);
    assert_eq!(world.json(&["agent", "rm", "one"]), json!({ "removed": id }));
    assert_eq!(world.json(&["restore", "--list"]), json!([]));
}

#[test]
fn a_hidden_tab_that_is_removed_makes_no_call_for_attention() {
    let world = World::new();
    let time = unique_time();
    add_mode(&world, "stubborn", "trap '' HUP; sleep $TIME", &time);
    world.spawn(&["-m", "shell", "-n", "shown"]);
    world.spawn(&["-m", "stubborn", "-n", "hidden"]);
    world.spawn(&["-m", "shell", "-n", "leaver"]);
    let screen = world.open(120, 30);
    screen.see("hidden ○");
    world.agent(&["rm", "hidden"]).ok();
    world.agent(&["send", "leaver", "exit", "--until", "exit"]).ok();
    screen.receive("leaver has exited");
    assert!(!screen.received().contains("hidden has exited"));
}
