//! The Changes view, and finishing from it.

use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

use super::*;
use crate::support::Screen;

fn open_changes(world: &World, columns: u16, rows: u16) -> Screen {
    let ui = world.open(columns, rows);
    ui.see("w1-");
    ui.command("g");
    ui
}

#[test]
fn from_the_run_menu_through_changes_to_a_merge() {
    let world = with_project(World::new());
    world.write("cm/state/choices.json", r#"{"mode":"probe"}"#);
    let ui = world.open(120, 30);
    ui.click(ui.see("Its own git branch"));
    ui.see("such as agent-1");
    ui.send("\r");
    ui.see("w1-agent-1");
    let folder = "myapp/.codeman/worktrees/agent-1";
    commit(&world, folder, "src/a.txt", "one\n2\nthree\n");
    commit(&world, "myapp", "only-on-trunk", "x");
    world.write(&format!("{folder}/-"), "\x1b]0;title\x07dash\n");
    std::fs::write(world.home.join(folder).join(std::ffi::OsStr::from_bytes(b"z\x1b[2J\xff*")), b"\0\x01").unwrap();
    ui.command("g");
    ui.see("Changes: agent-1 against trunk");
    ui.see("3 files +1 -1 · 1 unmerged commit, 2 untracked files");
    ui.see("]0;title dash");
    ui.click(ui.see("src/a.txt"));
    let colors = ["-two", "+2", " three"].map(|text| {
        let (x, y) = ui.see(&format!("{} {text}", if text == " three" { 3 } else { 2 }));
        ui.state().screen().cell(y as u16 - 1, x as u16 + 2).unwrap().fgcolor()
    });
    assert!(
        matches!(
            colors,
            [vt100::Color::Rgb(150.., ..100, _), vt100::Color::Rgb(..100, 120.., _), vt100::Color::Default]
        ),
        "{colors:?}"
    );
    ui.send("j");
    ui.see("A binary file.");
    ui.see("? z [2J *");

    ui.send("f\r");
    ui.see("A message is needed.");
    ui.send("the rest\r");
    ui.see("Merged 2 commits of agent-1 into trunk");
    ui.see_no("w1-agent-1");
    assert_eq!(world.read("myapp/src/a.txt"), "one\n2\nthree\n");

    // The next launch starts from the project again, with a worktree of its own.
    ui.command("\r");
    ui.see("w1-agent-1");
    world.write(&format!("{folder}/draft"), "x");
    ui.command("g");
    ui.see("? draft");
    ui.send("xyes\r");
    ui.see("That is not the branch's name.");
    ui.send("\x15agent-1\r");
    ui.see("Removed the worktree of agent-1.");
    assert_eq!(branches(&world), "trunk");
}

#[test]
fn changes_shows_any_checkout_at_any_size_and_removes_none() {
    let world = World::new();
    world.spawn(&["-m", "probe"]);
    let ui = open_changes(&world, 80, 24);
    ui.see("is not in a git checkout");
    git(&world, "myapp", "init -q -b trunk");
    world.write("myapp/big", &"a line\n".repeat(400_000));
    ui.send("r");
    ui.see("1 +a line");
    ui.send("\t\x1b[F");
    ui.see("The diff is cut here");
    let world = with_project(world);
    git(&world, "myapp", "mv src/a.txt src/b.txt");
    ui.send("r");
    ui.see("R src/b.txt");
    ui.send("\tjfx");
    ui.see("src/a.txt → src/b.txt");
    assert!(!ui.text().contains("Finish"));
    for (columns, rows) in [(20, 5), (21, 6), (40, 8), (200, 5)] {
        ui.resize_ui(columns, rows);
        ui.see("2 files");
    }
}

#[test]
fn changes_runs_the_same_few_commands_for_five_thousand_files() {
    let world = with_project(World::new());
    let write = |range: std::ops::Range<usize>, last: &str, folder: &str| {
        range.for_each(|n| {
            drop(world.write(&format!("{folder}/many/{n:04}"), &format!("{}{last}-{n}\n", "line\n".repeat(40))))
        });
    };
    write(0..4000, "old", "myapp");
    git(&world, "myapp", "add many");
    git(&world, "myapp", "commit -qm many");
    spawn(&world, "fix").ok();
    write(0..5000, "new", FIX);
    std::fs::remove_file(world.home.join("bin/git")).unwrap();
    world.script("bin/git", &format!("echo >> ~/runs; exec '{}' \"$@\"", which::which("git").unwrap().display()));
    let ui = world.open(200, 50);
    ui.see("w1-fix");
    let start = Instant::now();
    ui.command("g");
    ui.see("5000 files +4000 -4000");
    ui.see("+new-0");
    let (opened, start) = (start.elapsed(), Instant::now());
    assert_eq!(world.read("runs").len(), 8);
    ui.send("\x1b[F");
    ui.see("+new-4999");
    let moved = start.elapsed();
    ui.send("k".repeat(2000));
    ui.see("+new-2999");
    assert!(world.read("runs").len() < 40, "{}", world.read("runs").len());
    println!("opened in {opened:?}; another file in {moved:?}");
}

#[test]
fn the_dialog_merges_only_what_it_counted() {
    let world = with_project(World::new());
    spawn(&world, "fix").ok();
    world.write(&format!("{FIX}/seen"), "one");
    let ui = open_changes(&world, 120, 30);
    type Change = fn(&World);
    let changes: [(Change, &str); 3] = [
        (|world| drop(world.write(&format!("{FIX}/unseen"), "x")), "2 untracked files"),
        (|world| drop(world.write(&format!("{FIX}/seen"), "two")), "2 untracked files"),
        (|world| commit(world, FIX, "late", "x"), "1 unmerged commit, 2 untracked files"),
    ];
    ui.see("1 untracked file");
    for (index, (change, counted)) in changes.into_iter().enumerate() {
        ui.send("f");
        ui.see("Type a message");
        change(&world);
        ui.send("all\r");
        ui.see("fix has changed since");
        assert_eq!(git(&world, "myapp", "log --format=%s"), "src/a.txt");
        ui.send("\r");
        ui.see_no("fix has changed since");
        ui.see(counted);
        // The second change shows only in the diff.
        if index == 1 {
            ui.see("+two");
        }
    }
    ui.send("fall\r");
    ui.see("Merged 2 commits of fix into trunk");
    assert_eq!(git(&world, "myapp", "ls-tree --name-only trunk"), "late\nseen\nsrc\nunseen");
}
