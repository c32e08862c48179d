//! Projects that were copied or moved, and branches that were renamed or have gone.

use super::*;

#[test]
fn a_copy_of_a_project_leaves_the_originals_worktree_alone() {
    let mut world = with_worktree();
    world.write(&format!("{FIX}/draft"), "draft");
    link_programs(&world, &["cp"]);
    Ran::of(world.command("cp").current_dir(&world.home).args(["-a", "myapp", "copy"])).ok();
    let before = git(&world, "myapp", "show-ref");
    world.project = world.home.join("copy");
    for command in ["rm fix --discard fix", "finish fix -m x"] {
        worktree(&world, command).fails(4, "belongs to another repository", "in the original");
    }
    spawn(&world, "fix").fails(4, "belongs to another repository", "in the original");
    add_worktree(&world, "own");
    commit(&world, "copy/.codeman/worktrees/own", "b", "b");
    worktree(&world, "finish own --into fix").fails(4, "belongs to another repository", "in the original");
    assert_eq!([git(&world, "myapp", "show-ref"), status(&world, FIX)], [&before, "?? draft"]);
}

#[test]
fn a_worktree_moves_with_its_project() {
    for is_listed_first in [false, true] {
        let mut world = with_worktree();
        commit(&world, FIX, "b", "b");
        world.write(&format!("{FIX}/b"), "hours");
        world.write(&format!("{FIX}/new"), "new");
        std::fs::rename(&world.project, world.home.join("moved")).unwrap();
        world.project = world.home.join("moved");
        if is_listed_first {
            assert!(worktree(&world, "ls").ok().contains("1 uncommitted file, 1 untracked file"));
        }
        worktree(&world, "finish fix -m x").ok();
        assert_eq!([world.read("moved/b"), world.read("moved/new")], ["hours", "new"]);
        assert!(!world.project.join(".codeman").exists());
    }
}

#[test]
fn a_worktree_goes_by_its_branchs_new_name_and_hands_its_base_on() {
    let world = with_worktree();
    world.agent(&["rm", &world.spawn(&[".codeman/worktrees/fix", "-m", "shell", "--worktree", "next"])]).ok();
    commit(&world, FIX, "b", "b");
    commit(&world, "myapp/.codeman/worktrees/next", "c", "c");
    git(&world, FIX, "branch -m better");
    worktree(&world, "finish fix").fails(1, "no worktree", "better");
    worktree(&world, "finish better").ok();
    assert!(worktree(&world, "finish next").ok().contains("of next into trunk"));
    assert_eq!([world.read("myapp/b"), world.read("myapp/c"), branches(&world)], ["b", "c", "trunk"]);
}

#[test]
fn a_branch_that_only_took_the_place_of_ours_is_not_deleted() {
    let world = with_worktree();
    git(&world, FIX, "switch -qc mine");
    git(&world, FIX, "branch -D fix");
    worktree(&world, "rm mine").ok();
    assert_eq!(branches(&world), "mine trunk");
}
