//! Merging and removing a worktree.

use serde_json::json;

use super::*;
use crate::support::until_equal;

#[test]
fn copilot_works_in_its_worktree_and_finishing_merges_and_leaves_nothing() {
    let (world, _mock) = crate::copilot::start();
    let world = with_project(world);
    let id = &world.spawn(&["src", "--endpoint", "local", "--allow-all", "--worktree", "fix"]);
    assert_eq!(world.listed("cwd"), [json!(world.home.join(FIX).join("src"))]);
    assert_eq!(world.ask(id, "RUN echo new > b.txt; git branch --show-current"), "The tool printed fix");
    assert_eq!(git(&world, "myapp", "status --porcelain -uall"), "");
    let listed = &world.json(&["worktree", "ls"])[0];
    assert_eq!(
        [&listed["base"], &listed["untracked"], &listed["sessions"]],
        [&json!("trunk"), &json!(1), &json!([id])]
    );

    worktree(&world, "finish fix -m b").fails(4, "in use by w1-src", "--close");
    worktree(&world, "finish fix --close").fails(4, "1 untracked file", "--commit");
    assert_eq!(world.listed("status"), ["idle"]);
    let said = worktree(&world, "finish fix --close -m --b").ok();
    assert_eq!(said, "Merged 1 commit of fix into trunk, and removed the worktree.");
    assert_eq!(
        (world.read("myapp/src/b.txt"), git(&world, "myapp", "log -1 --format=%s")),
        ("new\n".into(), "--b".into())
    );
    assert!(world.listed("id").is_empty() && !world.project.join(".codeman").exists());
    assert_eq!(branches(&world), "trunk");
}

#[test]
fn a_conflict_changes_no_checkout_and_can_be_resolved_in_the_worktree() {
    let world = with_project(World::new());
    spawn(&world, "fix").ok();
    commit(&world, FIX, "src/a.txt", "theirs\n");
    commit(&world, "myapp", "src/a.txt", "ours\n");
    let before = git(&world, "myapp", "show-ref");
    worktree(&world, "finish fix --close").fails(4, "fix conflicts with trunk in src/a.txt", "git merge trunk");
    assert_eq!((git(&world, "myapp", "show-ref"), world.listed("id").len()), (before, 1));
    assert_eq!(["myapp", FIX].map(|folder| git(&world, folder, "status --porcelain -uall")), ["", ""]);

    assert!(
        !world
            .command("git")
            .current_dir(world.home.join(FIX))
            .args(["merge", "trunk"])
            .output()
            .unwrap()
            .status
            .success()
    );
    worktree(&world, "finish fix --close -m markers").fails(4, "unresolved conflicts in src/a.txt", "git add");
    world.write(&format!("{FIX}/src/a.txt"), "both\n");
    git(&world, FIX, "add src/a.txt");
    worktree(&world, "finish fix --close -m resolved").ok();
    assert_eq!(world.read("myapp/src/a.txt"), "both\n");
}

#[test]
fn a_merge_keeps_what_is_uncommitted_in_the_base() {
    let world = with_worktree();
    commit(&world, FIX, "secret", "the agent's");
    commit(&world, "myapp", ".gitignore", "secret\n");
    world.write("myapp/src/a.txt", "my edit");
    let ignored = world.write("myapp/secret", "mine");
    worktree(&world, "finish fix").fails(1, "would be overwritten", "Put right");
    assert_eq!(world.read("myapp/secret"), "mine");
    std::fs::remove_file(ignored).unwrap();
    worktree(&world, "finish fix").ok();
    assert_eq!(world.read("myapp/src/a.txt"), "my edit");
    assert_eq!(git(&world, "myapp", "log --first-parent --format=%s"), "Merge branch 'fix'\n.gitignore\nsrc/a.txt");
}

#[test]
fn a_base_that_is_not_checked_out_or_has_gone_is_no_obstacle() {
    let world = with_worktree();
    world.agent(&["rm", &spawn(&world, "other").ok()]).ok();
    commit(&world, FIX, "b", "b");
    commit(&world, "myapp/.codeman/worktrees/other", "c", "c");
    commit(&world, "myapp", "d", "d");
    git(&world, "myapp", "switch -qc elsewhere");
    worktree(&world, "finish fix").ok();
    assert_eq!(git(&world, "myapp", "ls-tree --name-only trunk"), "b\nd\nsrc");
    assert!(!world.project.join("b").exists());

    git(&world, "myapp", "branch -m trunk main");
    worktree(&world, "finish other").fails(1, "trunk is not one", "--into");
    worktree(&world, "finish other --into other").fails(1, "no branch to merge", "--into");
    worktree(&world, "rm other").fails(4, "1 unmerged commit", "--discard other");
    assert_eq!(world.json(&["worktree", "finish", "other", "--into", "main"])["commits"], 1);
    assert_eq!(branches(&world), "elsewhere main");
}

#[test]
fn no_kind_of_work_is_lost_unless_the_branch_is_named() {
    type Make = fn(&World);
    let kinds: [(&str, Make); 5] = [
        ("1 untracked file", |world| drop(world.write(&format!("{FIX}/new/file"), "x"))),
        ("1 uncommitted file", |world| drop(world.write(&format!("{FIX}/src/a.txt"), "x"))),
        ("1 unmerged commit", |world| commit(world, FIX, "b", "b")),
        ("1 unmerged commit", |world| {
            git(world, FIX, "switch -q --detach");
            commit(world, FIX, "b", "b");
            worktree(world, "finish fix").fails(4, "another branch or commit", "check fix out");
        }),
        ("1 unmerged commit", |world| {
            commit(world, FIX, "b", "b");
            std::fs::remove_dir_all(world.home.join(FIX)).unwrap();
            spawn(world, "fix").fails(1, "is no longer at", "finish or remove it");
        }),
    ];
    for (work, make) in kinds {
        let world = with_worktree();
        make(&world);
        worktree(&world, "rm fix").fails(4, work, "--discard fix");
        worktree(&world, "rm fix --discard yes").fails(4, "not the name fix", "own name");
        assert!(worktree(&world, "ls").ok().contains(work));
        worktree(&world, "rm fix --discard fix").ok();
        assert!(!world.home.join(FIX).exists());
        assert_eq!(branches(&world), "trunk");
    }
}

#[test]
fn what_an_agent_writes_as_it_ends_is_kept() {
    let world = with_project(World::new());
    world.configure("[agents.late]\ncommand = ['sh', '-c', 'trap \"echo x > late; exit\" HUP; touch ~/up; while :; do sleep 1 & wait; done']");
    world.spawn(&["-m", "late", "--no-ready", "--worktree", "fix"]);
    until_equal(|| world.home.join("up").exists(), true);
    commit(&world, FIX, "b", "b");
    worktree(&world, "finish fix --close").fails(1, "merged into trunk, but not cleaned up", "finish it again");
    worktree(&world, "finish fix -m late").ok();
    assert_eq!(world.read("myapp/late"), "x\n");
}

#[test]
fn only_what_codeman_made_is_removed() {
    let world = with_worktree();
    git(&world, FIX, "worktree add -q --detach inner");
    worktree(&world, "rm fix --discard fix").fails(4, "has another worktree in it", "git worktree");
    git(&world, FIX, "worktree remove inner");
    // The user's own worktree takes the very place and name of one that was ours.
    git(&world, "myapp", "worktree remove .codeman/worktrees/fix");
    git(&world, "myapp", "worktree add -q .codeman/worktrees/fix fix");
    for branch in ["fix", "trunk"] {
        worktree(&world, &format!("rm {branch} --discard {branch}")).fails(4, "not a worktree that codeman made", "");
        spawn(&world, branch).fails(4, "is checked out in", "another branch");
    }
    world.agent(&["rm", &world.spawn(&["-m", "probe"])]).ok();
    assert!(["myapp", FIX].iter().all(|folder| world.home.join(folder).join("src/a.txt").exists()));

    git(&world, "myapp", "branch mine");
    spawn(&world, "mine").ok();
    worktree(&world, "rm mien").fails(1, "no worktree", "Did you mean mine?");
    worktree(&world, "rm mine --close").ok();
    assert_eq!(branches(&world), "fix mine trunk");
}

#[test]
fn nothing_is_merged_while_an_agent_is_blocked_or_working() {
    let (world, _mock) = crate::copilot::start();
    let world = with_project(world);
    let id = &world.spawn(&["--endpoint", "local", "--worktree", "fix"]);
    let prompt = "RUN echo half > f; until [ -e ~/go ]; do sleep 0.1; done; echo whole > f";
    world.agent(&["send", id, prompt, "--until", "blocked"]).ok();
    worktree(&world, "finish fix --close -m f").fails(4, "w1-fix is blocked", "answer it");
    world.tmux(&["send-keys", "-t", id, "1"]);
    until_equal(|| world.read(&format!("{FIX}/f")), "half\n");
    worktree(&world, "finish fix --close -m f").fails(4, "w1-fix is working", "Wait for it");
    assert_eq!((status(&world, FIX), world.read("myapp/f")), ("?? f".into(), String::new()));
    world.write("go", "");
    world.agent(&["wait", id]).ok();
    worktree(&world, "finish fix --close -m f").ok();
    assert_eq!(world.read("myapp/f"), "whole\n");
}

#[test]
fn nothing_is_merged_while_a_shell_runs_a_command() {
    let world = with_project(World::new());
    let id = &world.spawn(&["-m", "shell", "--worktree", "fix"]);
    world.agent(&["send", id, "sh -c 'echo half > f; read line; echo whole > f'; echo ended-$?"]).ok();
    until_equal(|| world.read(&format!("{FIX}/f")), "half\n");
    worktree(&world, "finish fix --close -m f").fails(4, "w1-fix is running a command", "Wait for it");
    world.tmux(&["send-keys", "-t", id, "Enter"]);
    world.agent(&["wait", id, "--match", "ended-0"]).ok();
    worktree(&world, "finish fix --close -m f").ok();
    assert_eq!(world.read("myapp/f"), "whole\n");
}

#[test]
fn a_merge_overwrites_nothing_in_an_ignored_folder_and_keeps_what_is_staged() {
    let world = with_worktree();
    commit(&world, FIX, "build/out", "the agent's");
    commit(&world, "myapp", ".gitignore", "build/\n");
    let ignored = world.write("myapp/build/out", "mine");
    world.write("myapp/build/other", "mine too");
    worktree(&world, "finish fix").fails(1, "build/out in", "stash or move it");
    std::fs::remove_file(ignored).unwrap();
    world.write("myapp/src/a.txt", "staged");
    git(&world, "myapp", "add src/a.txt");
    worktree(&world, "finish fix").ok();
    assert_eq!(status(&world, "myapp"), "M  src/a.txt");
    assert_eq!(["out", "other"].map(|name| world.read(&format!("myapp/build/{name}"))), ["the agent's", "mine too"]);
}

#[test]
fn a_locked_worktree_is_neither_merged_nor_removed() {
    let world = with_worktree();
    commit(&world, FIX, "b", "b");
    git(&world, FIX, "worktree lock .");
    for command in ["finish fix", "rm fix --discard fix"] {
        worktree(&world, command).fails(4, "is locked", "git worktree unlock");
    }
    assert_eq!([world.read(&format!("{FIX}/b")), world.read("myapp/b")], ["b", ""]);
}

#[test]
fn an_edit_that_git_is_told_to_skip_is_kept_and_not_committed() {
    let world = with_worktree();
    git(&world, FIX, "update-index --skip-worktree src/a.txt");
    world.write(&format!("{FIX}/src/a.txt"), "my password");
    world.write(&format!("{FIX}/b"), "b");
    assert!(worktree(&world, "finish fix -m b").ok().contains("Kept in the trash: src/a.txt."));
    assert_eq!([world.read("myapp/src/a.txt"), world.read("myapp/b")], ["one\ntwo\nthree\n", "b"]);
}

#[test]
fn commits_that_were_squashed_or_rebased_onto_the_base_count_as_merged() {
    for commands in [&["merge -q --ff --squash fix", "commit -qm squashed"][..], &["cherry-pick fix~ fix"]] {
        let world = with_worktree();
        commit(&world, FIX, "b", "b");
        commit(&world, FIX, "src/a.txt", "one\ntwo\n3\n");
        commit(&world, "myapp", "c", "c");
        worktree(&world, "rm fix").fails(4, "2 unmerged commits", "--discard");
        for command in commands {
            git(&world, "myapp", command);
        }
        commit(&world, "myapp", "src/a.txt", "rewritten since\n");
        commit(&world, FIX, "later", "later");
        worktree(&world, "rm fix").fails(4, "unmerged commit", "--discard");
        git(&world, FIX, "reset -q --hard HEAD~");
        assert!(worktree(&world, "rm fix").ok().contains("Kept in the trash: 2 commits."));
    }
}

#[test]
fn nothing_is_merged_while_a_background_job_or_a_tab_from_elsewhere_writes() {
    let job = "sh -c 'echo half > f; until [ -e ~/go ]; do sleep 0.1; done; echo whole > f'";
    let visit = format!("cd ~/{FIX}; {job}");
    for (options, command) in
        [(&["--worktree", "fix"][..], format!("{job} & :")), (&[], visit.clone()), (&[], format!("({visit}) & :"))]
    {
        let world = with_worktree();
        let id = &world.spawn(&[&["-m", "shell", "-n", "writer"], options].concat());
        world.agent(&["send", id, &command]).ok();
        until_equal(|| world.read(&format!("{FIX}/f")), "half\n");
        worktree(&world, "finish fix --close -m f").fails(4, "writer is running a command", "Wait for it");
        world.write("go", "");
        world.agent(&["send", id, "wait; echo ended-$?"]).ok();
        world.agent(&["wait", id, "--match", "ended-0"]).ok();
        worktree(&world, "finish fix --close -m f").ok();
        assert_eq!(world.read("myapp/f"), "whole\n");
    }
}

#[test]
fn neither_an_idle_agents_helper_nor_the_command_itself_holds_up_a_finish() {
    let world = with_project(World::new());
    world.configure("[agents.served]\ncommand = ['sh', '-c', 'sleep 600 & echo x > f; read line']");
    let agent = &world.spawn(&["-m", "served", "--no-ready", "--worktree", "fix"]);
    until_equal(|| world.read(&format!("{FIX}/f")), "x\n");
    world.agent(&["wait", agent]).ok();
    let id = &world.spawn(&["-m", "shell"]);
    let finish = format!("'{}' worktree finish fix --close -m f", env!("CARGO_BIN_EXE_codeman"));
    world.agent(&["send", id, &format!("cd ~/{FIX}; {finish} 2>&1 | cat > ~/said; echo ended-$?")]).ok();
    world.agent(&["wait", id, "--match", "ended-0"]).ok();
    assert_eq!(world.read("said"), "Merged 1 commit of fix into trunk, and removed the worktree.\n");
}

#[test]
fn a_commit_that_fails_leaves_the_index_as_it_was() {
    let world = with_worktree();
    world.write(&format!("{FIX}/b"), "staged");
    git(&world, FIX, "add b");
    world.write(&format!("{FIX}/b"), "edited");
    world.write(&format!("{FIX}/untracked"), "x");
    world.script("myapp/.git/hooks/pre-commit", "exit 1");
    worktree(&world, "finish fix -m x").fails(1, "pre-commit", "hook");
    assert_eq!([status(&world, FIX), git(&world, FIX, "show :b")], ["AM b\n?? untracked", "staged"]);
    assert_eq!(git(&world, "myapp", "for-each-ref refs/codeman"), "");
}

#[test]
fn a_version_that_only_the_index_has_goes_to_the_trash() {
    for is_deleted in [true, false] {
        let world = with_worktree();
        let file = world.write(&format!("{FIX}/b"), "staged");
        git(&world, FIX, "add b");
        if is_deleted {
            std::fs::remove_file(file).unwrap();
        } else {
            // The commit is made by a finish that then stops.
            world.write(&format!("{FIX}/b"), "edited");
            let in_the_way = world.write("myapp/b", "mine");
            worktree(&world, "finish fix -m x").fails(1, "would be overwritten", "");
            std::fs::remove_file(in_the_way).unwrap();
            collect_garbage(&world, "myapp");
        }
        assert!(worktree(&world, "finish fix -m x").ok().contains("Kept in the trash: b."));
        assert_eq!(world.read("myapp/b"), if is_deleted { "" } else { "edited" });
        collect_garbage(&world, "myapp");
        world.run(&["trash", "restore", "fix"]).ok();
        assert_eq!([git(&world, FIX, "show :b"), git(&world, "myapp", "for-each-ref refs/codeman")], ["staged", ""]);
    }
}
