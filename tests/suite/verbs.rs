//! `agent send`, `wait`, `read` and `interrupt`, and how the UI calls for attention.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::copilot::start;
use crate::support::{World, until, until_equal};

#[test]
fn two_hundred_rounds_over_four_workers_lose_double_and_mix_up_nothing() {
    let (world, mock) = start();
    std::thread::scope(|scope| {
        for worker in 0..4 {
            let world = &world;
            scope.spawn(move || {
                let id = world.spawn(&["--endpoint", "local"]);
                assert_eq!(world.agent(&["read", &id]).ok(), "");
                for round in 0..50 {
                    assert_eq!(world.ask(&id, &format!("SAY {worker}-{round}")), format!("Answer: {worker}-{round}"));
                }
            });
        }
    });
    assert_eq!(mock.chats().len(), 200);
}

#[test]
fn long_prompts_and_answers_go_through_whole_and_without_tool_rows() {
    let (world, mock) = start();
    let id = world.spawn(&["--endpoint", "local", "--allow-all"]);
    let prompt = "a line of a long task\n".repeat(200) + "SAY got it";
    assert_eq!(world.ask(&id, &prompt), "Answer: got it");
    assert!(mock.chats()[0].to_string().contains(&prompt.replace('\n', "\\n")));
    assert_eq!(world.ask(&id, "COUNT 140").lines().filter(|line| line.starts_with("row-")).count(), 140);
    assert_eq!(world.ask(&id, "RUN echo from-a-tool"), "The tool printed from-a-tool");
    assert!(
        world
            .agent(&["read", &id, "--full"])
            .ok()
            .ends_with("row-140\n\n> RUN echo from-a-tool\n\nThe tool printed from-a-tool")
    );

    for (size, code) in [(1 << 20, 0), ((1 << 20) + 1, 1)] {
        let mut send = world
            .command(env!("CARGO_BIN_EXE_codeman"))
            .args(["agent", "send", &id, "-", "-w"])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        send.stdin.take().unwrap().write_all(&b"0123456\n".repeat(1 << 18)[1..=size]).unwrap();
        assert_eq!(send.wait().unwrap().code(), Some(code));
    }
    world.agent(&["send", &id, "a\x1b[201~b"]).fails(1, "control characters", "Correct it");

    // The conversation in a pane can change while it runs.
    world.agent(&["send", &id, "/new", "--wait"]).ok();
    until("the new one", || world.screen_of(&id), |screen| screen.contains("Started a new session"));
    until_equal(|| world.agent(&["read", &id]).ok(), "");
    assert_eq!(world.ask(&id, "SAY afresh"), "Answer: afresh");
}

#[test]
fn nothing_is_typed_into_a_dialog_or_onto_a_persons_draft() {
    let (world, mock) = start();
    let id = world.spawn(&["--endpoint", "local"]);
    world.agent(&["send", &id, "RUN touch made", "--wait"]).fails(2, "blocked: approval", "answer it in its tab");
    until_equal(|| world.listed("question"), ["shell: touch made"]);
    world.agent(&["send", &id, "yes"]).fails(4, "nothing was sent", "answer it in its tab");
    world.agent(&["wait", &id, "--until", "blocked,exit"]).ok();
    world.agent(&["wait", &id, "--until", "stop"]).fails(4, "no stop signal", "--match");
    world.agent(&["interrupt", &id]).ok();
    assert!(!world.project.join("made").exists());

    world.tmux(&["send-keys", "-t", &id, "-l", "my own thought"]);
    until("the draft", || world.tmux(&["capture-pane", "-p", "-t", &id]), |screen| screen.contains("my own thought"));
    world.agent(&["send", &id, "SAY no"]).fails(4, "unsent text", "Look at its tab");
    world.tmux(&["send-keys", "-t", &id, "C-u"]);
    until_equal(|| world.tmux(&["capture-pane", "-p", "-t", &id]).contains("my own thought"), false);
    world.agent(&["send", &id, "SAY in ", "--no-enter"]).ok();
    assert_eq!(world.ask(&id, "two parts"), "Answer: in two parts");
    assert_eq!(mock.chats().len(), 2);
}

#[test]
fn a_turn_is_waited_for_interrupted_and_never_matched_by_its_echo() {
    let (world, mock) = start();
    let id = world.spawn(&["--endpoint", "local"]);
    world.agent(&["interrupt", &id]).ok();
    world.agent(&["send", &id, "HOLD SAY marker"]).ok();
    until_equal(|| mock.chats().len(), 1);
    world.agent(&["wait", &id, "--match", "marker", "-t", "300"]).fails(2, "is working", "--timeout");
    world.agent(&["send", &id, "SAY later", "-t", "300"]).fails(2, "nothing was sent", "interrupt");
    assert_eq!(world.json(&["agent", "interrupt", &id])["status"], "idle");
    mock.release();

    std::thread::scope(|scope| {
        for sender in ["first", "second", "third"] {
            let (world, id) = (&world, &id);
            scope.spawn(move || world.agent(&["send", id, &format!("SAY {sender}")]).ok());
        }
    });
    world.agent(&["wait", &id, "--match", "Answer"]).ok();
    let conversation = world.agent(&["read", &id, "--full"]).ok();
    assert!(
        ["first", "second", "third"]
            .iter()
            .all(|sender| conversation.contains(&format!("> SAY {sender}\n\nAnswer: {sender}"))),
        "{conversation}"
    );

    world.agent(&["send", &id, "/exit", "--until", "exit"]).ok();
    world.agent(&["send", &id, "SAY anything"]).fails(3, "has exited 0", "spawn another");
}

/// Has Copilot's screen and files. It looks at rest throughout a turn, and is slow to go on after its tool call.
const LAGGARD: &str = r#"[ "$1" = --version ] && exec echo GitHub Copilot CLI 1.0.0
own=~/.copilot/session-state/one; mkdir -p $own; touch $own/inuse.$$.lock
printf 'id: one\ncwd: %s\n' "$PWD" > $own/workspace.yaml
draw() { printf '\033[2J\033[H─\n❯ \n─\n Interactive\033[2;3H'; }
log() { printf '%s\n' "$@" >> $own/events.jsonl; }
draw; read line; draw
log '{"type":"user.message","data":{"content":"go"}}' '{"type":"tool.execution_complete","data":{}}'
sleep 4
log '{"type":"assistant.message","data":{"content":"At last."}}' '{"type":"assistant.turn_end"}'
exec cat"#;

#[test]
fn a_turn_is_not_over_at_a_tools_output_though_the_screen_looks_at_rest() {
    let world = World::new();
    world.script("bin/copilot", LAGGARD);
    assert_eq!(world.ask(&world.spawn(&[]), "go"), "At last.");
}

/// Has Copilot's screens. Its turn is over by the time that keys come, so two of them open a menu and a third closes it.
const JUST_DONE: &str = r#"[ "$1" = --version ] && exec echo GitHub Copilot CLI 1.0.0
stty -icanon -echo; printf '─\n❯ \n─\n ● Working'
head -c 2 > ~/keys; printf '\033[2J\033[H╭─╮\n│ Rewind to a previous point\n╰─╯'
head -c 1 >> ~/keys; printf '\033[2J\033[H─\n❯ \n─\n Interactive'; exec cat >> ~/keys"#;

#[test]
fn a_menu_that_an_interrupt_opens_by_coming_too_late_is_closed_again() {
    let world = World::new();
    world.script("bin/copilot", JUST_DONE);
    let id = world.spawn(&["--no-ready"]);
    until_equal(|| world.listed("status"), ["working"]);
    assert_eq!(world.json(&["agent", "interrupt", &id])["status"], "idle");
    assert_eq!(world.read("keys"), "\x1b".repeat(3));
}

#[test]
fn a_turn_that_fails_is_not_reported_as_done() {
    let (world, _mock) = start();
    let id = world.spawn(&["--endpoint", "local"]);
    world.agent(&["send", &id, "SAY FAIL", "--wait"]).fails(1, "the turn of w1-myapp failed", "Check its endpoint");
}

#[test]
fn a_copilot_drives_a_worker_through_its_shell_tool() {
    let (world, _mock) = start();
    let id = world.spawn(&["--endpoint", "local", "--allow-all", "-n", "lead"]);
    world.spawn(&["-m", "shell", "-n", "bystander"]);
    world.script("task", "w=$(codeman agent spawn --endpoint local -n helper) && codeman agent send $w -w 'SAY from below' && codeman agent read $w");
    assert_eq!(world.ask(&id, "RUN ~/task"), "The tool printed Answer: from below");
    assert_eq!(
        world.ask(&id, "RUN codeman agent send lead hi 2>&1"),
        "The tool printed codeman: lead is the session that this command runs in"
    );
    assert_eq!(world.listed("parent"), [json!(null), json!(null), json!(id)]);
    let screen = world.open(150, 30);
    until_equal(|| screen.see("3 └ ▲ helper").1, 5);
}

#[test]
fn a_shell_is_driven_by_its_screen() {
    let world = World::new();
    let id = world.spawn(&["-m", "shell"]);
    assert_eq!(world.agent(&["read", &id]).ok(), "");
    until_equal(|| world.tmux(&["capture-pane", "-p", "-t", &id]).trim().to_owned(), "$");
    assert_eq!(
        world.ask(&id, "seq 200").lines().collect::<Vec<_>>(),
        (1..=200).map(|n| n.to_string()).collect::<Vec<_>>()
    );
    world.agent(&["send", &id, "sleep 7003; echo marker"]).ok();
    world.agent(&["wait", &id, "--match", "marker", "-t", "300"]).fails(2, "time ran out", "--timeout");
    until_equal(|| world.running("7003").len(), 1);
    world.agent(&["interrupt", &id]).ok();
    until_equal(|| world.running("7003").len(), 0);
    world.agent(&["send", &id, "echo marker"]).ok();
    world.agent(&["wait", &id, "--match", "marker"]).ok();
}

#[test]
fn a_hidden_tab_calls_for_attention_and_is_approved_from_the_side_pane() {
    let (world, mock) = start();
    world.configure(&(mock.config() + "[notify]\ncommand = 'echo \"$CODEMAN_TAB_MESSAGE\" >> ~/notified'"));
    world.spawn(&["-m", "shell"]);
    let id = world.spawn(&["--endpoint", "local", "-n", "worker"]);
    let screen = world.open(150, 30);
    screen.see("worker ○");
    world.agent(&["send", &id, "RUN touch a && echo approved"]).ok();
    screen.see("shell: touch a && echo");
    screen.receive("\x1b]9;codeman: worker needs you\x1b\\\x07");
    screen.receive("\x1b]2;(1) codeman");
    screen.command("wj\r");
    screen.see("Approve once");
    screen.send("y");
    screen.see("worker ✓");
    until_equal(|| world.read("notified"), "worker needs you\nworker has finished\n");
    assert!(world.project.join("a").exists());

    // An answer to a dialog that has since been replaced is not sent.
    world.agent(&["send", &id, "RUN touch b"]).ok();
    screen.see("shell: touch b");
    screen.command("wj\r");
    screen.see("Approve once");
    world.agent(&["interrupt", &id]).ok();
    world.agent(&["send", &id, "RUN touch c", "--until", "blocked"]).ok();
    screen.send("y");
    screen.see("no longer shows that dialog");
    screen.see("shell: touch c");
    screen.command("wj\rd");
    screen.see("worker ✓");
    assert!(!world.project.join("b").exists() && !world.project.join("c").exists());

    // What finished unseen is still marked in the next UI, until its tab is shown. A watched tab makes no call.
    drop(screen);
    let screen = world.open(150, 30);
    screen.see("worker ✓");
    screen.command("a");
    screen.see("worker ○");
    world.agent(&["send", &id, "SAY watched", "--wait"]).ok();
    until("the answer", || screen.text(), |text| text.contains("Answer: watched") && text.contains("worker ○"));
    until_equal(|| world.listed("unseen"), [false, false]);
    assert!(!screen.received().contains("\x1b]9;"));
}

#[test]
fn a_tab_noted_as_resting_is_looked_at_again_once_it_prints() {
    let (world, _mock) = start();
    let id = &world.spawn(&["--endpoint", "local"]);
    world.agent(&["send", id, "SAY hello", "--wait"]).ok();
    let looked = world.json(&["agent", "ls"]);
    let note = || (world.listed("id"), world.read("cm/state/resting-1.json")).1;
    until("the note", note, |note| note.contains(id));
    assert_eq!(world.json(&["agent", "ls"]), looked);

    // A menu changes the screen, and not the log.
    world.tmux(&["send-keys", "-t", id, "/model"]);
    until("the command", || world.screen_of(id), |screen| screen.contains("/model"));
    world.tmux(&["send-keys", "-t", id, "Enter"]);
    until_equal(|| world.listed("status"), ["blocked"]);
}

#[test]
fn no_two_tabs_get_one_name() {
    let world = World::new();
    let spawn = |name: &str| world.agent(&["spawn", "-m", "shell", "-n", name]);
    let mut codes: Vec<i32> = std::thread::scope(|scope| {
        let launches: Vec<_> = (0..4).map(|_| scope.spawn(|| spawn("api").code)).collect();
        launches.into_iter().map(|launch| launch.join().unwrap()).collect()
    });
    codes.sort();
    assert_eq!(codes, [0, 4, 4, 4]);
    let id = spawn("web").ok();
    for name in [" api ", &id] {
        spawn(name).fails(4, "another tab is called", "another name");
    }

    let screen = world.open(100, 30);
    screen.see("web ○");
    screen.command(",web\r");
    screen.see("another tab is called web");
    screen.send("2\r");
    until_equal(|| world.listed("name"), ["web2", "web"]);
}
