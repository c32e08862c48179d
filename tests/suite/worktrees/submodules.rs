//! Worktrees with submodules and other repositories in them.

use super::*;

const LIB: &str = "myapp/.codeman/worktrees/fix/lib";

fn with_submodule() -> World {
    let world = with_project(World::new());
    add_submodule(&world);
    add_worktree(&world, "fix");
    git(&world, FIX, "submodule -q update --init");
    world
}

#[test]
fn a_worktree_with_a_submodule_is_merged_and_removed() {
    for command in ["finish fix", "rm fix"] {
        let world = with_submodule();
        if command == "finish fix" {
            commit(&world, FIX, "b", "b");
        }
        worktree(&world, command).ok();
        assert!(!world.home.join(FIX).exists());
        assert_eq!([branches(&world), status(&world, "myapp"), world.read("myapp/lib/code")], ["trunk", "", "one"]);
    }
}

#[test]
fn a_commit_in_a_submodule_outlives_the_worktree_and_the_trash() {
    let world = with_submodule();
    world.write(&format!("{LIB}/code"), "two");
    worktree(&world, "finish fix -m lib").fails(4, "the submodule lib of fix has 1 uncommitted file", "Commit");
    commit(&world, LIB, "code", "two");
    commit(&world, "myapp", "c", "c");
    git(&world, "myapp", "submodule -q deinit lib");
    worktree(&world, "finish fix -m lib").fails(4, "a commit that only the worktree has", "update --init lib");
    git(&world, "myapp", "submodule -q update --init lib");
    worktree(&world, "finish fix").ok();
    world.run(&["trash", "empty", "--yes"]).ok();
    collect_garbage(&world, "myapp/lib");
    git(&world, "myapp", "submodule -q update --no-fetch");
    assert_eq!([world.read("myapp/lib/code"), status(&world, "myapp")], ["two", ""]);
}

#[test]
fn a_pushed_commit_needs_no_copy() {
    let world = with_submodule();
    git(&world, "myapp", "submodule -q deinit lib");
    commit(&world, LIB, "code", "two");
    git(&world, LIB, "push -q origin HEAD:refs/heads/two");
    worktree(&world, "finish fix -m lib").ok();
    assert_eq!(git(&world, "myapp", "rev-parse trunk:lib"), git(&world, "lib", "rev-parse two"));
}

#[test]
fn a_nested_repository_is_not_merged_as_a_bare_pointer() {
    let world = with_worktree();
    git(&world, FIX, "init -q inner");
    commit(&world, &format!("{FIX}/inner"), "code", "only here");
    worktree(&world, "finish fix -m inner").fails(4, "inner in fix is a repository of its own", "submodule");
    git(&world, FIX, "add inner");
    git(&world, FIX, "commit -qm inner");
    worktree(&world, "finish fix").fails(4, "inner in fix is a repository of its own", "submodule");
    worktree(&world, "rm fix --discard fix").ok();
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!(git(&world, &format!("{FIX}/inner"), "show HEAD:code"), "only here");
}

#[test]
fn a_submodules_own_work_comes_back_under_its_old_name_or_a_new_one() {
    for is_name_taken in [false, true] {
        let world = with_submodule();
        git(&world, LIB, "switch -qc side");
        commit(&world, LIB, "code", "on the side");
        git(&world, LIB, "switch -q --detach HEAD~");
        assert!(worktree(&world, "rm fix").ok().contains("Kept in the trash: lib/."));
        if is_name_taken {
            add_worktree(&world, "fix");
        }
        let path = world.json(&["trash", "restore", "fix"])["path"].as_str().unwrap().to_owned();
        assert_eq!(path.ends_with("/fix-restored"), is_name_taken);
        assert_eq!(status(&world, &path), "");
        git(&world, &format!("{path}/lib"), "switch -q side");
        assert_eq!(world.read(&format!("{path}/lib/code")), "on the side");
    }
}

#[test]
fn a_file_in_an_empty_submodule_folder_is_kept() {
    let world = with_project(World::new());
    add_submodule(&world);
    add_worktree(&world, "fix");
    world.write(&format!("{LIB}/notes"), "notes");
    assert!(worktree(&world, "rm fix").ok().contains("Kept in the trash: lib/."));
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!(world.read(&format!("{LIB}/notes")), "notes");
}
