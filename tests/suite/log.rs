//! The log of failures.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{KEY, Mock, World, until};

const LOG: &str = "cm/state/codeman.log";

#[test]
fn failures_are_logged_for_the_owner_and_doctor_says_where() {
    let world = World::new();
    let path = world.home.join(LOG);
    assert!(world.run(&["doctor"]).ok().contains(path.to_str().unwrap()));
    world.spawn(&["-m", "shell"]);
    assert!(!path.exists());
    world.agent(&["read", "nobody"]).fails(1, "no session", "agent ls");
    world.agent(&["spawn", "-m", "claude"]).fails(1, "not installed", "");
    let log = world.read(LOG);
    let lines: Vec<_> = log.lines().map(|line| line.split_once("] ").unwrap().1).collect();
    assert_eq!(
        lines,
        ["agent read: exit 1: session::Error::Unknown", "agent spawn: exit 1: agent::Error::NotInstalled"]
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn what_a_message_quotes_is_not_logged() {
    let (mut world, mock) = (World::with_copilot(), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    let id = world.spawn(&["--endpoint", "local"]);
    world.agent(&["send", &id, "RUN touch walrus", "--wait"]).fails(2, "walrus", "answer it");
    world.agent(&["spawn", "--env", KEY]).fails(1, KEY, "Export it");
    world.configure("walrus = 1");
    world.agent(&["spawn"]).fails(1, "walrus", "Correct that line");
    let log = world.read(LOG);
    assert!(log.lines().count() == 3 && log.contains("Blocked"), "{log}");
    assert!(!log.contains("walrus") && !log.contains(KEY), "{log}");
}

#[test]
fn a_log_that_cannot_be_written_changes_nothing() {
    let world = World::new();
    world.run(&["doctor"]).ok();
    let fail = || world.agent(&["read", "nobody"]);
    let (usual, path) = (fail(), world.home.join(LOG));
    std::fs::remove_file(&path).unwrap();
    // No room on Linux, and no leave to write on macOS.
    symlink("/dev/full", &path).unwrap();
    let full = fail();
    std::fs::remove_file(&path).unwrap();
    std::fs::create_dir(&path).unwrap();
    for ran in [full, fail()] {
        assert_eq!((ran.code, &ran.err), (usual.code, &usual.err));
    }
}

#[test]
fn the_ui_logs_a_lost_link() {
    let world = World::new();
    world.spawn(&["-m", "shell", "-n", "notes"]);
    let screen = world.open(100, 30);
    screen.see("notes");
    world.tmux(&["kill-server"]);
    until("the line", || world.read(LOG), |log| log.contains("ui: lost the link to"));
}
