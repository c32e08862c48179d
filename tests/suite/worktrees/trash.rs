//! What leaves with a worktree can be brought back.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::*;
use crate::support::until_equal;

const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

fn with_ignored_files() -> World {
    let world = with_project(World::new());
    commit(&world, "myapp", ".gitignore", ".env\ndata/\nnode_modules/\ntarget/\n");
    add_worktree(&world, "fix");
    world
}

fn discard(world: &World, branch: &str) -> String {
    add_worktree(world, branch);
    world.write(&format!("myapp/.codeman/worktrees/{branch}/draft"), branch);
    world.json(&["worktree", "rm", branch, "--discard", branch])["trash"].as_str().unwrap().into()
}

#[test]
fn what_git_status_does_not_show_is_kept_and_the_user_is_told() {
    type Make = fn(&World);
    let kinds: [(&str, Make); 6] = [
        (".env", |world| drop(world.write(&format!("{FIX}/.env"), "KEY=1"))),
        ("src/a.txt", |world| {
            git(world, FIX, "update-index --skip-worktree src/a.txt");
            world.write(&format!("{FIX}/src/a.txt"), "local");
        }),
        ("src/a.txt", |world| {
            git(world, FIX, "update-index --assume-unchanged src/a.txt");
            world.write(&format!("{FIX}/src/a.txt"), "local");
        }),
        ("src/.git", |world| drop(git(world, FIX, "init -q src"))),
        ("src/a.txt", |world| {
            world.write("myapp/.git/info/attributes", "*.txt filter=strip\n");
            git(world, FIX, &format!("config filter.strip.clean {}", world.script("strip", "head -n 3").display()));
            world.write(&format!("{FIX}/src/a.txt"), "one\ntwo\nthree\nthe output of a notebook\n");
            git(world, FIX, "add src/a.txt");
        }),
        ("1 commit", |world| {
            git(world, FIX, "switch -q --detach");
            commit(world, FIX, "b", "b");
            git(world, FIX, "switch -q fix");
        }),
    ];
    for (index, (kept, make)) in kinds.into_iter().enumerate() {
        let world = with_ignored_files();
        make(&world);
        let before = files_in(&world.home.join(FIX));
        let said = worktree(&world, if index % 2 == 0 { "finish fix" } else { "rm fix" }).ok();
        let id = trash(&world)[0]["id"].as_str().unwrap().to_owned();
        assert!(said.contains(&format!("Kept in the trash: {kept}. `codeman trash restore {id}`")), "{said}");
        assert!(!world.home.join(FIX).exists() && branches(&world) == "trunk");
        world.run(&["trash", "restore", &id]).ok();
        assert_eq!(files_in(&world.home.join(FIX)), before);
        assert_eq!(trash(&world), [] as [Value; 0]);
    }
}

#[test]
fn discarded_work_comes_back_as_it_was_after_git_gc_and_no_file_is_copied() {
    let world = with_ignored_files();
    git(&world, "", "config --global safe.bareRepository explicit");
    commit(&world, FIX, "b", "committed");
    world.write(&format!("{FIX}/b"), "staged");
    git(&world, FIX, "add b");
    world.write(&format!("{FIX}/b"), "edited");
    let data = world.write(&format!("{FIX}/data/big"), &"x".repeat(2_000_000));
    let state = || (status(&world, FIX), git(&world, FIX, "show HEAD:b :b"), data.metadata().unwrap().ino());
    let (before, listed) = (state(), world.json(&["worktree", "ls"]));
    worktree(&world, "rm fix --discard fix").ok();
    collect_garbage(&world, "myapp");

    let entry = &trash(&world)[0];
    assert_eq!([&entry["commits"], &entry["files"]], [&json!(1), &json!(["b", "data/"])]);
    assert_eq!(world.read(&format!("{}/b", entry["path"].as_str().unwrap())), "edited");
    assert!((2_000_000..2_500_000).contains(&entry["size"].as_u64().unwrap()));
    for command in [&["trash", "ls"][..], &["doctor"]] {
        assert!(world.run(command).out.contains(" MB "), "{command:?}");
    }
    let said = Ran::of(world.command(env!("CARGO_BIN_EXE_codeman")).current_dir("/").args(["trash", "restore", "fix"]));
    assert_eq!(said.ok(), "Restored the worktree of fix in ~/myapp/.codeman/worktrees/fix.");
    assert_eq!((state(), world.json(&["worktree", "ls"])), (before, listed));
    assert_eq!(git(&world, "myapp", "for-each-ref refs/codeman"), "");
    git(&world, "myapp", "fsck");
}

#[test]
fn caches_are_not_kept_but_a_folder_that_only_looks_like_one_is() {
    let world = with_ignored_files();
    let fill = || {
        world.write(&format!("{FIX}/src/node_modules/left-pad/index.js"), "x");
        world.write(&format!("{FIX}/target/CACHEDIR.TAG"), CACHE_TAG);
        world.write(&format!("{FIX}/.pytest_cache/CACHEDIR.TAG"), CACHE_TAG);
        world.write(&format!("{FIX}/.pytest_cache/.gitignore"), "*\n");
    };
    fill();
    assert_eq!(worktree(&world, "rm fix").ok(), "Removed the worktree of fix.");
    until_equal(|| world.project.join(".git/codeman-trash").read_dir().unwrap().count(), 0);
    assert_eq!(git(&world, "myapp", "for-each-ref --format=%(refname)"), "refs/heads/trunk");

    add_worktree(&world, "fix");
    fill();
    world.write(&format!("{FIX}/data/CACHEDIR.TAG"), "not the signature");
    assert!(worktree(&world, "rm fix").ok().contains("Kept in the trash: data/."));
    world.run(&["trash", "restore", "fix"]).ok();
    let names: Vec<PathBuf> = files_in(&world.home.join(FIX)).into_keys().collect();
    assert_eq!(names, [".gitignore", "data/CACHEDIR.TAG", "src/a.txt"].map(PathBuf::from));
}

#[test]
fn restoring_replaces_nothing_and_never_guesses() {
    let world = with_project(World::new());
    world.run(&["trash", "restore", "fix"]).fails(1, "no entry", "The trash is empty");
    let ids = [discard(&world, "fix"), discard(&world, "fix")];
    world.run(&["trash", "restore", "fix"]).fails(1, "could be any of", "one of those ids");
    world.run(&["trash", "restore", "../../x"]).fails(1, "no entry", &ids[0]);
    add_worktree(&world, "fix");
    commit(&world, FIX, "draft", "newer");
    for (id, name) in ids.iter().zip(["fix-restored", "fix-restored-2"]) {
        assert!(world.run(&["trash", "restore", id]).ok().contains(&format!("is now {name}, because fix is taken")));
        let folder = format!("myapp/.codeman/worktrees/{name}");
        assert_eq!([git(&world, &folder, "branch --show-current"), status(&world, &folder)], [name, "?? draft"]);
    }
    assert_eq!([world.read(&format!("{FIX}/draft")), status(&world, FIX)], ["newer", ""]);
}

#[test]
fn the_commits_of_a_worktree_whose_folder_had_gone_come_back() {
    let world = with_worktree();
    commit(&world, FIX, "b", "b");
    std::fs::remove_dir_all(world.home.join(FIX)).unwrap();
    assert!(worktree(&world, "rm fix --discard fix").ok().contains("Kept in the trash: 1 commit."));
    collect_garbage(&world, "myapp");
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!([world.read(&format!("{FIX}/b")), status(&world, FIX)], ["b", ""]);
}

#[test]
fn the_trash_moves_with_its_repository_and_a_damaged_entry_hides_no_other() {
    let mut world = with_project(World::new());
    discard(&world, "fix");
    std::fs::rename(&world.project, world.home.join("moved")).unwrap();
    world.project = world.home.clone();
    assert_eq!(trash(&world).len(), 0);
    world.write("moved/.git/codeman-trash/other.json", r#"{"version": 2}"#);
    let listed = world.run(&["trash", "ls", "moved"]);
    assert!(listed.out.contains("~/moved") && listed.err.contains("other.json is damaged, or"), "{listed:?}");
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!(status(&world, "moved/.codeman/worktrees/fix"), "?? draft");
}

#[test]
fn nothing_leaves_the_trash_unless_the_user_says_so_or_sets_a_time() {
    let world = with_project(World::new());
    let ids = ["old", "one", "two"].map(|branch| discard(&world, branch));
    let record = format!("myapp/.git/codeman-trash/{}.json", ids[0]);
    let mut entry: Value = serde_json::from_str(&world.read(&record)).unwrap();
    entry["removed"] = json!(1_000_000);
    world.write(&record, &entry.to_string());
    let refused = world.run(&["trash", "empty"]);
    assert!(refused.code == 4 && refused.err.contains("--yes"), "{refused:?}");
    assert_eq!(trash(&world).len(), 3);

    world.configure("[trash]\nexpire_after = 0");
    world.run(&["trash", "ls"]).fails(1, "expected a time such as", "Correct that line");
    world.configure("[trash]\nexpire_after = '30d'");
    assert_eq!(trash(&world).len(), 2);
    assert!(world.run(&["trash", "empty", "one", "--yes"]).ok().starts_with("Deleted 1 worktree ("));
    assert_eq!(trash(&world)[0]["branch"], "two");
    let answered = format!("echo y | '{}' trash empty", env!("CARGO_BIN_EXE_codeman"));
    Ran::of(world.command("sh").args(["-c", &answered])).ok();
    assert_eq!(world.project.join(".git/codeman-trash").read_dir().unwrap().count(), 0);
    assert_eq!(git(&world, "myapp", "for-each-ref refs/codeman"), "");
}

#[test]
fn the_palette_restores_and_deletes() {
    let world = with_project(World::new());
    discard(&world, "older");
    spawn(&world, "fix").ok();
    world.write(&format!("{FIX}/draft"), "draft");
    let ui = world.open(120, 30);
    ui.see("w1-fix");
    ui.command("g");
    ui.see("? draft");
    ui.send("xfix\r");
    ui.see("Removed the worktree of fix. It is in the trash.");
    ui.command(" trash\r");
    ui.click(ui.see("fix  "));
    ui.send("\r");
    ui.see("Restored the worktree of fix");
    assert_eq!(world.read(&format!("{FIX}/draft")), "draft");
    ui.send("x");
    ui.see("This deletes the worktree of older");
    ui.send("y");
    ui.see("Deleted the worktree of older");
    assert_eq!(trash(&world).len(), 0);
}

#[test]
fn what_is_staged_is_kept_in_a_conflict_too_and_a_locked_index_is_no_reason_to_drop_it() {
    let world = with_worktree();
    let stage = |text: &str| {
        world.write(&format!("{FIX}/b"), text);
        git(&world, FIX, "add b");
        world.write(&format!("{FIX}/b"), "edited");
    };
    stage("staged");
    let lock = world.write("myapp/.git/worktrees/fix/index.lock", "");
    worktree(&world, "rm fix --discard fix").fails(1, "index.lock", "Put right");
    assert_eq!((trash(&world).len(), git(&world, FIX, "show :b")), (0, "staged".into()));
    std::fs::remove_file(lock).unwrap();

    git(&world, FIX, "reset -q --hard");
    commit(&world, FIX, "src/a.txt", "theirs\n");
    commit(&world, "myapp", "src/a.txt", "ours\n");
    assert_eq!(Ran::of(world.command("git").current_dir(world.home.join(FIX)).args(["merge", "trunk"])).code, 1);
    stage("staged in the conflict");
    worktree(&world, "rm fix --discard fix").ok();
    collect_garbage(&world, "myapp");
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!([status(&world, FIX), git(&world, FIX, "show :b")], ["AM b\nUU src/a.txt", "staged in the conflict"]);
    collect_garbage(&world, "myapp");
}

#[test]
fn a_repository_in_a_cache_is_kept_and_a_link_to_one_is_not() {
    let world = with_ignored_files();
    for package in ["mylib", "@me/lib"] {
        let folder = format!("{FIX}/node_modules/{package}");
        git(&world, "", &format!("init -q {folder}"));
        commit(&world, &folder, "code", "mine");
        assert!(worktree(&world, "rm fix").ok().contains("Kept in the trash: node_modules/."));
        world.run(&["trash", "restore", "fix"]).ok();
        assert_eq!(git(&world, &folder, "show HEAD:code"), "mine");
        std::fs::remove_dir_all(world.home.join(folder)).unwrap();
    }
    std::os::unix::fs::symlink(&world.project, world.home.join(FIX).join("node_modules/linked")).unwrap();
    assert_eq!(worktree(&world, "rm fix").ok(), "Removed the worktree of fix.");
}

#[test]
fn in_a_repository_a_branch_never_means_anothers_entry() {
    let mut world = with_project(World::new());
    let id = discard(&world, "fix");
    git(&world, "", "init -q other");
    world.project = world.home.join("other");
    for command in [&["trash", "restore", "fix"][..], &["trash", "empty", "fix", "--yes"]] {
        world.run(command).fails(1, "this repository's trash has no entry", &id);
    }
    assert_eq!((world.json(&["trash", "ls", "."]), trash(&world).len()), (json!([]), 1));
    world.run(&["trash", "restore", &id]).ok();
}
