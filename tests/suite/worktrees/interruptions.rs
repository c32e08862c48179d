//! Kills and Ctrl+Cs inside `worktree finish`, `worktree rm` and `trash restore` lose nothing, and a retry completes.
//!
//! `CODEMAN_TEST_KILLS` sets how many have to land inside each command.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::*;
use crate::support::until_equal;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    CtrlC,
    /// The git that codeman has started runs on.
    KillCodeman,
    /// Git is killed too, and leaves its locks.
    KillAll,
}

impl Blow {
    const ALL: [Self; 3] = [Self::CtrlC, Self::KillCodeman, Self::KillAll];

    fn strike(self, child: &Child) {
        let pid = Pid::from_child(child);
        match self {
            Self::CtrlC => kill_process_group(pid, Signal::INT),
            Self::KillCodeman => kill_process(pid, Signal::KILL),
            Self::KillAll => kill_process_group(pid, Signal::KILL),
        }
        .unwrap();
    }
}

fn start(world: &World, args: &str) -> Child {
    // Tests that run in the background ignore SIGINT, and children would inherit that. They do not inherit a handler.
    static HANDLE_SIGINT: Once = Once::new();
    HANDLE_SIGINT.call_once(|| {
        signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, Arc::new(true.into())).unwrap();
    });
    let mut command = world.command(env!("CARGO_BIN_EXE_codeman"));
    command.args(args.split(' ')).process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Aims blows at the part of a command in which it changes the repository.
struct Aim {
    rng: fastrand::Rng,
    /// How long that part is taken to last. A miss measures it, and each blow stretches it, so that its end is hit too.
    span: Option<Duration>,
    hits: BTreeMap<Blow, usize>,
    /// Those that landed in a retry, which are not among the hits.
    hits_in_retries: usize,
    misses_in_a_row: usize,
}

impl Aim {
    fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            span: None,
            hits: BTreeMap::new(),
            hits_in_retries: 0,
            misses_in_a_row: 0,
        }
    }

    fn wants_more(&self) -> bool {
        let wanted = std::env::var("CODEMAN_TEST_KILLS").map_or(6, |count| count.parse().unwrap());
        self.hits.values().sum::<usize>() < wanted
    }

    /// Runs a command, and returns whether the blow stopped it while its journal was open.
    fn interrupt(&mut self, world: &World, args: &str, blow: Blow) -> bool {
        let journal = world.project.join(".git/codeman-journal/started.json");
        let mut child = start(world, args);
        while !journal.exists() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        let (opened, delay) = (Instant::now(), self.span.map(|span| span.mul_f64(self.rng.f64())));
        while child.try_wait().unwrap().is_none() {
            if delay.is_some_and(|delay| opened.elapsed() >= delay) {
                let is_inside = journal.exists();
                blow.strike(&child);
                self.span = self.span.map(|span| span.mul_f64(1.05));
                return !child.wait().unwrap().success() && is_inside;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() || has_nothing_to_do(&String::from_utf8_lossy(&output.stderr)), "{output:?}");
        self.span = Some(opened.elapsed());
        false
    }

    /// Interrupts a command, and at times its retry too, and then runs it to its end.
    fn interrupt_and_retry(&mut self, world: &World, args: &str) {
        let blow = Blow::ALL[self.hits.values().sum::<usize>() % Blow::ALL.len()];
        self.misses_in_a_row += 1;
        assert!(self.misses_in_a_row < 30, "{blow:?} never stops `{args}`");
        if self.interrupt(world, args, blow) {
            self.misses_in_a_row = 0;
            *self.hits.entry(blow).or_default() += 1;
            if self.rng.u8(..3) == 0 {
                let again = self.rng.choice(Blow::ALL).unwrap();
                self.hits_in_retries += usize::from(self.interrupt(world, args, again));
            }
        }
        let retry = world.run(&args.split(' ').collect::<Vec<_>>());
        assert!(retry.code == 0 || has_nothing_to_do(&retry.err), "after {blow:?}: {retry:?}");
    }

    fn report(&self, world: &World, command: &str) {
        git(world, "myapp", "fsck");
        println!("{command}: hits {:?}, and {} more in retries", self.hits, self.hits_in_retries);
    }
}

/// The run before had done all of the work, which the caller goes on to check.
fn has_nothing_to_do(error: &str) -> bool {
    error.contains("has no worktree of codeman's") || error.contains("the trash has no entry")
}

fn project() -> World {
    let world = with_project(World::new());
    commit(&world, "myapp", ".gitignore", ".env\nnode_modules/\n");
    add_submodule(&world);
    world
}

/// Gives `fix` a tab and work of every kind, and returns its files apart from caches.
fn fill_worktree(world: &World, round: usize) -> BTreeMap<PathBuf, String> {
    spawn(world, "fix").ok();
    git(world, FIX, "submodule -q update --init");
    let _ = std::fs::remove_dir_all(world.home.join(FIX).join("many"));
    for number in round..round + 60 {
        world.write(&format!("{FIX}/many/{}/{number}", number % 7), &format!("{round} {number}\n").repeat(1000));
    }
    git(world, FIX, "add -A");
    git(world, FIX, "commit -qm many");
    world.write(&format!("{FIX}/staged"), &round.to_string());
    git(world, FIX, "add staged");
    for name in ["staged", ".env", &format!("new-{round}")] {
        world.write(&format!("{FIX}/{name}"), &format!("{name} {round}"));
    }
    let files = files_in(&world.home.join(FIX));
    world.write(&format!("{FIX}/node_modules/x"), "x");
    files
}

fn assert_removed(world: &World) {
    assert!(!world.home.join(FIX).exists() && world.listed("id").is_empty());
    assert_eq!((branches(world), git(world, "myapp", "worktree list").lines().count()), ("trunk".into(), 1));
    assert_eq!((trash(world).len(), world.json(&["restore", "--list"])), (1, Value::Array(Vec::new())));
}

fn git_state(world: &World, folder: &str) -> [String; 4] {
    let lib = git(world, &format!("{folder}/lib"), "rev-parse HEAD");
    [status(world, folder), git(world, folder, "rev-parse HEAD"), git(world, folder, "show :staged"), lib]
}

fn clear_away(world: &World, branch: &str) {
    worktree(world, &format!("rm {branch} --discard {branch} --close")).ok();
    world.run(&["trash", "empty", "--yes"]).ok();
}

#[test]
fn finish_survives_kills() {
    let (world, mut aim, mut round) = (project(), Aim::new(70), 0);
    world.script("myapp/.git/hooks/pre-merge-commit", "echo ran > ~/hook");
    while aim.wants_more() {
        round += 1;
        let mut files = fill_worktree(&world, round);
        let is_fast_forward = round % 4 == 0;
        if !is_fast_forward {
            commit(&world, "myapp", "on-trunk", &round.to_string());
        }
        world.write("hook", "");
        world.write("myapp/src/a.txt", "my edit");
        let tip = git(&world, FIX, "rev-parse HEAD");
        aim.interrupt_and_retry(&world, "worktree finish fix --close -m rest");

        assert_removed(&world);
        git(&world, "myapp", &format!("merge-base --is-ancestor {tip} trunk"));
        assert_eq!(status(&world, "myapp"), " M src/a.txt");
        assert_eq!(world.read("hook").is_empty(), is_fast_forward);
        assert!(!world.project.join(".git/MERGE_HEAD").exists());
        assert_eq!(files_in(trash(&world)[0]["path"].as_str().unwrap().as_ref()), files);
        files.remove(Path::new(".env"));
        files.insert("src/a.txt".into(), "my edit".into());
        files.insert("on-trunk".into(), git(&world, "myapp", "show trunk:on-trunk"));
        assert_eq!(files_in(&world.project), files);
        world.run(&["trash", "empty", "--yes"]).ok();
    }
    aim.report(&world, "worktree finish");
}

#[test]
fn rm_survives_kills() {
    let (world, mut aim, mut round) = (project(), Aim::new(71), 0);
    while aim.wants_more() {
        round += 1;
        let (files, state) = (fill_worktree(&world, round), git_state(&world, FIX));
        aim.interrupt_and_retry(&world, "worktree rm fix --discard fix --close");
        assert_removed(&world);
        collect_garbage(&world, "myapp");
        world.run(&["trash", "restore", "fix"]).ok();
        assert_eq!((files_in(&world.home.join(FIX)), git_state(&world, FIX)), (files, state));
        clear_away(&world, "fix");
    }
    aim.report(&world, "worktree rm");
}

#[test]
fn restore_survives_kills() {
    let (world, mut aim, mut round) = (project(), Aim::new(72), 0);
    while aim.wants_more() {
        round += 1;
        let (files, state) = (fill_worktree(&world, round), git_state(&world, FIX));
        worktree(&world, "rm fix --discard fix --close").ok();
        let is_name_taken = round % 2 == 1;
        if is_name_taken {
            git(&world, "myapp", "branch fix");
        }
        aim.interrupt_and_retry(&world, "trash restore fix");
        let branch = if is_name_taken { "fix-restored" } else { "fix" };
        let folder = format!("myapp/.codeman/worktrees/{branch}");
        assert_eq!((files_in(&world.home.join(&folder)), git_state(&world, &folder)), (files, state));
        assert_eq!(git(&world, &folder, "branch --show-current"), branch);
        assert_eq!((trash(&world).len(), world.json(&["worktree", "ls"]).as_array().unwrap().len()), (0, 1));
        clear_away(&world, branch);
        if is_name_taken {
            git(&world, "myapp", "branch -D fix");
        }
    }
    aim.report(&world, "trash restore");
}

/// Starts a finish, and holds it once git has written `a`, `b` and `folder` to the main checkout, but not yet `z`.
fn hold_in_the_middle_of_the_merge() -> (World, Child) {
    let world = with_project(World::new());
    commit(&world, "myapp", "folder/old", "old");
    add_worktree(&world, "fix");
    git(&world, FIX, "rm -q folder/old");
    for name in ["a", "b", "folder", "z"] {
        commit(&world, FIX, name, &name.repeat(10_000));
    }
    let filter = world.script("hold", "touch ~/held; until [ -e ~/go ]; do sleep 0.05; done; cat");
    git(&world, "myapp", &format!("config filter.hold.smudge {}", filter.display()));
    world.write("myapp/.git/info/attributes", "z filter=hold\n");
    let child = start(&world, "worktree finish fix");
    until_equal(|| world.home.join("held").exists(), true);
    assert_eq!([world.read("myapp/b").len(), world.read("myapp/z").len()], [10_000, 0]);
    (world, child)
}

#[test]
fn ctrl_c_in_the_middle_of_the_merge_leaves_the_main_checkout_as_it_was() {
    let (world, mut child) = hold_in_the_middle_of_the_merge();
    Blow::CtrlC.strike(&child);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!([status(&world, "myapp"), world.read("myapp/folder/old")], ["", "old"]);
    world.write("go", "");
    // From a shell that is in the worktree, which then follows it to the trash.
    world.write(&format!("{FIX}/.gitignore"), "*\n");
    let twice = format!("'{0}' worktree finish fix && '{0}' trash restore fix", env!("CARGO_BIN_EXE_codeman"));
    Ran::of(world.command("sh").current_dir(world.home.join(FIX)).args(["-c", &twice])).ok();
    assert_eq!(world.read("myapp/z").len(), 10_000);
}

#[test]
fn after_a_power_cut_a_half_written_file_is_replaced_and_a_later_edit_is_not() {
    let (world, mut child) = hold_in_the_middle_of_the_merge();
    Blow::KillAll.strike(&child);
    child.wait().unwrap();
    assert!(world.project.join(".git/index.lock").exists());
    world.write("go", "");
    world.write("myapp/a", &"a".repeat(4096));
    let edited = world.write("myapp/b", "my edit");
    worktree(&world, "finish fix").fails(1, "nothing was merged: b in", "move it");
    assert_eq!([status(&world, "myapp"), world.read("myapp/b")], ["?? b", "my edit"]);
    std::fs::remove_file(edited).unwrap();
    worktree(&world, "finish fix").ok();
    assert_eq!((status(&world, "myapp"), world.read("myapp/a").len()), (String::new(), 10_000));
}
