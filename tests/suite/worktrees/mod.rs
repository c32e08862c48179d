//! Worktrees, the trash and the Changes view, on real git.

mod changes;
mod finishing;
mod hooks;
mod hosts;
mod interruptions;
mod layouts;
mod moving;
mod starting;
mod submodules;
mod trash;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Ran, World};

/// From the home folder, as `World::write` wants it.
const FIX: &str = "myapp/.codeman/worktrees/fix";

#[track_caller]
fn git(world: &World, folder: &str, args: &str) -> String {
    let output = world.command("git").current_dir(world.home.join(folder)).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {args}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

fn commit(world: &World, folder: &str, file: &str, text: &str) {
    world.write(&format!("{folder}/{file}"), text);
    git(world, folder, &format!("add -- {file}"));
    git(world, folder, &format!("commit -qm {file}"));
}

fn with_project(mut world: World) -> World {
    world.set("GIT_CONFIG_NOSYSTEM", "1");
    // These settings would each hide work, or change what git prints or does.
    let settings = "[status]\nshowUntrackedFiles = no\n[color]\nui = always\n[diff]\nexternal = false\nnoprefix = true\n\
        [merge]\nff = false\nautoStash = true\n";
    world.write(".gitconfig", &format!("[user]\nname = A\nemail = a@example.com\n{settings}"));
    git(&world, "myapp", "init -q -b trunk");
    commit(&world, "myapp", "src/a.txt", "one\ntwo\nthree\n");
    world
}

/// With a worktree named `fix` that no session uses.
fn with_worktree() -> World {
    let world = with_project(World::new());
    add_worktree(&world, "fix");
    world
}

fn add_worktree(world: &World, branch: &str) {
    world.agent(&["rm", &spawn(world, branch).ok()]).ok();
}

/// Puts more of this machine's programs on the world's PATH.
fn link_programs(world: &World, names: &[&str]) {
    for name in names {
        let (program, link) = (which::which(name).expect(name), world.home.join("bin").join(name));
        if !link.exists() {
            std::os::unix::fs::symlink(program, link).unwrap();
        }
    }
}

fn spawn(world: &World, branch: &str) -> Ran {
    world.agent(&["spawn", "-m", "probe", "--no-ready", &format!("--worktree={branch}")])
}

fn worktree(world: &World, args: &str) -> Ran {
    world.run(&["worktree"].into_iter().chain(args.split(' ')).collect::<Vec<_>>())
}

fn branches(world: &World) -> String {
    git(world, "myapp", "for-each-ref --format=%(refname:lstrip=2) refs/heads").replace('\n', " ")
}

fn trash(world: &World) -> Vec<Value> {
    world.json(&["trash", "ls"]).as_array().unwrap().clone()
}

/// Everything that git says is uncommitted or untracked.
fn status(world: &World, folder: &str) -> String {
    git(world, folder, "status --porcelain -uall")
}

/// Each file under a folder with its contents, apart from git's own.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, String> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().path().to_owned());
    let files = entries.filter(|path| path.is_file()).map(|path| path.strip_prefix(folder).unwrap().to_owned());
    let read = |name: PathBuf| {
        let text = String::from_utf8_lossy(&std::fs::read(folder.join(&name)).unwrap()).into();
        (name, text)
    };
    files.filter(|name| name.iter().all(|part| part != ".git")).map(read).collect()
}

/// Has git delete every object that no ref keeps.
fn collect_garbage(world: &World, folder: &str) {
    git(world, folder, "reflog expire --expire=now --all");
    git(world, folder, "gc -q --prune=now");
}

/// Adds the repository `~/lib`, which holds `code`, as the submodule `lib`.
fn add_submodule(world: &World) {
    git(world, "", "config --global protocol.file.allow always");
    // `git submodule` is a shell script.
    link_programs(world, &["basename", "dirname", "grep", "sed", "uname", "wc"]);
    git(world, "", "init -q -b trunk lib");
    commit(world, "lib", "code", "one");
    git(world, "myapp", "submodule -q add ../lib lib");
    git(world, "myapp", "commit -qm lib");
}
