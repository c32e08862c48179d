//! Worktrees on an SSH host and in a container.

use super::*;
use crate::support::{Container, Machine, is_root, until_equal};

/// Has a shell tab write half of the file `f`, and the rest at the next Enter.
fn start_writing(world: &World, id: &str) {
    world.agent(&["send", id, "sh -c 'echo half > f; read line; echo whole > f'; echo ended-$?"]).ok();
}

fn end_writing(world: &World, id: &str) {
    world.agent(&["send", id, "go on"]).ok();
    world.agent(&["wait", id, "--match", "ended-0"]).ok();
}

#[test]
fn a_containers_tab_holds_its_worktree_and_finishing_there_commits_as_the_user() {
    if !is_root() {
        return;
    }
    let world = with_project(World::new());
    let _container = Container::add(&world);
    commit(&world, "myapp", ".gitignore", ".env\n");
    let id = &world.spawn(&["box", "-m", "shell", "--worktree", "fix"]);
    assert_eq!(world.json(&["worktree", "ls"])[0]["sessions"][0], **id);
    worktree(&world, "rm fix").fails(4, "in use by w1-fix", "--close");
    start_writing(&world, id);
    until_equal(|| world.read(&format!("{FIX}/f")), "half\n");
    worktree(&world, "finish fix --close -m f").fails(4, "w1-fix is running a command", "Wait");
    end_writing(&world, id);

    // Nor does the case overlook a tab on this machine.
    world.spawn(&["-m", "probe", "--worktree", "fix"]);
    worktree(&world, "finish fix box -m f").fails(4, "in use by w1-fix, w2-fix", "--close");
    commit(&world, "myapp", "c", "c");
    world.write(&format!("{FIX}/.env"), "KEY=1");
    worktree(&world, "finish fix box --close -m f").ok();
    let people = git(&world, "myapp", "show -s --format=%an,%ae,%cn,%ce trunk trunk^2");
    assert_eq!(people, ["A,a@example.com,A,a@example.com"; 2].join("\n"));
    assert_eq!((world.read("myapp/f"), world.listed("id").len()), ("whole\n".into(), 0));
    world.run(&["case", "rm", "box"]).ok();
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!(world.read(&format!("{FIX}/.env")), "KEY=1");
}

#[test]
fn an_ssh_host_has_the_same_checks_and_its_own_trash() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let machine = Machine::start(&world, "far", with_project(World::new()));
    let far = &machine.world;
    commit(far, "myapp", ".gitignore", "*.env\nnode_modules\n");
    let id = &world.spawn(&["far", "-m", "shell", "--worktree", "fix"]);
    start_writing(&world, id);
    until_equal(|| far.read(&format!("{FIX}/f")), "half\n");
    worktree(&world, "finish fix far --close -m f").fails(4, "w1-fix is running a command", "Wait");
    end_writing(&world, id);
    // Both hosts see the same folders, as with a shared home.
    let path = far.project.to_str().unwrap();
    worktree(&world, &format!("rm fix {path} --discard fix")).fails(4, "in use by w1-fix", "--close");

    let secret = format!("{FIX}/$(touch x) '\n.env");
    far.write(&secret, &"x".repeat(100_000));
    far.write(&format!("{FIX}/node_modules/x"), "x");
    commit(far, "myapp", "c", "c");
    far.script("myapp/.git/hooks/pre-merge-commit", "exit 1");
    worktree(&world, "finish fix far --close -m f").fails(1, "the pre-merge-commit hook failed", "hook");
    assert_eq!(status(far, "myapp"), "");
    // Git is killed with a lock in place, and its merge half made.
    far.script("myapp/.git/hooks/pre-merge-commit", "rm \"$0\"; : > .git/index.lock; kill -KILL $PPID");
    assert_eq!(worktree(&world, "finish fix far --close").code, 1);
    assert!(worktree(&world, "finish fix far --close").ok().contains("Kept in the trash"));
    assert_eq!([far.read("myapp/f"), status(far, "myapp")], ["whole\n", ""]);

    let entry = &trash(&world)[0];
    assert!(entry["host"] == "far" && entry["size"].as_u64().unwrap() > 100_000, "{entry}");
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!((far.read(&secret).len(), status(far, FIX)), (100_000, String::new()));
    worktree(&world, "rm fix far").ok();
    world.run(&["trash", "empty", "--yes"]).ok();
    assert_eq!(far.project.join(".git/codeman-trash").read_dir().unwrap().count(), 0);
}
