//! Making a worktree.

use super::*;

#[test]
fn a_bad_launch_says_why_and_leaves_nothing() {
    let world = World::new();
    spawn(&world, "fix").fails(1, "not in a git checkout", "git init");
    git(&world, "myapp", "init -q -b trunk");
    spawn(&world, "fix").fails(1, "no commit", "first commit");
    let world = with_project(world);
    for branch in ["", "-b", "--force", "a b", "a..b", "HEAD", "@{-1}", "a\nb", "../up", "x.lock"] {
        spawn(&world, branch).fails(1, "cannot be a branch's name", "fix/login");
    }
    world.agent(&["spawn", "--worktree", "fix"]).fails(1, "not installed", "codeman install");
    assert!(!world.project.join(".codeman").exists());
    assert_eq!(branches(&world), "trunk");
    std::fs::remove_file(world.home.join("bin/git")).unwrap();
    spawn(&world, "fix").fails(1, "git 2.38 or later", "install git");
}

#[test]
fn launches_at_once_get_a_folder_for_each_branch_and_names_stay_text() {
    let mut world = with_project(World::new());
    git(&world, "myapp", "update-ref refs/remotes/origin/theirs HEAD");
    git(&world, "myapp", "remote add origin .");
    commit(&world, "myapp", "later", "x");
    let names = ["a/b", "a-b", "a/b", "$(touch${IFS}x);'\"`é", "theirs"];
    // As in a git hook.
    world.set("GIT_DIR", "/nowhere");
    std::thread::scope(|scope| {
        names.map(|name| scope.spawn(|| spawn(&world, name).ok())).map(|run| run.join().unwrap())
    });
    world.env.remove("GIT_DIR");
    let listed = world.json(&["worktree", "ls"]);
    let of =
        |index: usize| (listed[index]["branch"].as_str().unwrap(), listed[index]["sessions"].as_array().unwrap().len());
    assert_eq!([0, 1, 2, 3].map(of), [(names[3], 1), ("a-b", 1), ("a/b", 2), ("theirs", 1)]);
    assert_eq!(git(&world, "myapp", "rev-parse theirs"), git(&world, "myapp", "rev-parse origin/theirs"));
    worktree(&world, &format!("finish {} --close", names[3])).ok();
    assert_eq!(git(&world, "myapp", "status --porcelain -uall"), "");
}

#[test]
fn a_worker_branches_from_its_parents_worktree_and_no_tab_removes_its_own() {
    let world = with_project(World::new());
    let id = &world.spawn(&["-m", "shell", "--worktree", "fix"]);
    let line = "codeman agent spawn -m probe --worktree part; codeman worktree rm fix --close; echo code-$?";
    world.agent(&["send", id, line]).ok();
    world.agent(&["wait", id, "--match", "code-4"]).ok();
    commit(&world, "myapp/.codeman/worktrees/part", "b", "b");
    worktree(&world, "finish part --close").ok();
    assert_eq!((world.read(&format!("{FIX}/b")), world.read("myapp/b")), ("b".into(), String::new()));
}

#[test]
fn a_branch_on_several_remotes_is_the_one_that_was_meant_or_a_question() {
    let world = with_project(World::new());
    for remote in ["fork", "origin"] {
        git(&world, "", &format!("clone -q myapp {remote}"));
        git(&world, remote, "branch same");
        git(&world, remote, "switch -qc topic");
        commit(&world, remote, "from", remote);
        git(&world, remote, "branch preferred");
        git(&world, "myapp", &format!("remote add -f {remote} ../{remote}"));
    }
    let source = |name: &str| world.read(&format!("myapp/.codeman/worktrees/{name}/from"));
    spawn(&world, "topic").fails(4, "remotes origin, fork", "origin/topic or fork/topic");
    assert_eq!(branches(&world), "trunk");
    add_worktree(&world, "fork/topic");
    add_worktree(&world, "fork/topic");
    assert_eq!((source("topic"), branches(&world)), ("fork".into(), "topic trunk".into()));
    spawn(&world, "origin/topic").fails(4, "does not track origin", "topic alone");

    add_worktree(&world, "same");
    assert_eq!(git(&world, "myapp", "config branch.same.remote"), "origin");
    git(&world, "myapp", "config checkout.defaultRemote fork");
    add_worktree(&world, "preferred");
    assert_eq!(source("preferred"), "fork");
}

#[test]
fn worktrees_and_the_trash_outlast_git_clean_and_stay_hidden() {
    let world = with_worktree();
    add_worktree(&world, "old");
    world.write("myapp/.codeman/worktrees/old/draft", "kept");
    worktree(&world, "rm old --discard old").ok();
    git(&world, "myapp", "clean -fdxq");
    git(&world, "myapp", "add -A");
    assert_eq!(status(&world, "myapp"), "");
    world.run(&["trash", "restore", "old"]).ok();
    assert_eq!(world.read("myapp/.codeman/worktrees/old/draft"), "kept");
    assert_eq!(world.read("myapp/.git/info/exclude").matches(".codeman").count(), 1);
}
