//! Git's hooks and signatures, when finishing.

use super::*;

/// `fix` and `trunk` have a commit each, so that merging them takes a merge commit.
fn diverged() -> World {
    let world = with_worktree();
    commit(&world, FIX, "src/a.txt", "changed\n");
    commit(&world, FIX, "new/b", "b");
    commit(&world, "myapp", "c", "c");
    world
}

#[test]
fn a_merge_runs_the_hooks_that_git_merge_does_wherever_the_base_is() {
    for is_checked_out in [true, false] {
        let world = diverged();
        if !is_checked_out {
            git(&world, "myapp", "switch -qc elsewhere");
        }
        // As with Husky, the hooks are in a folder that only the main checkout has.
        git(&world, "myapp", "config core.hooksPath .hooks");
        for name in ["pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-merge"] {
            let trailer = if name == "commit-msg" { "printf '\\nChecked: yes\\n' >> \"$1\"" } else { "" };
            let note = format!("echo {name} $(git branch --show-current) $(cat new/b c) >> ~/ran");
            world.script(&format!("myapp/.hooks/{name}"), &format!("{note}\n{trailer}"));
        }
        worktree(&world, "finish fix").ok();
        let expected =
            "pre-merge-commit trunk bc\nprepare-commit-msg trunk bc\ncommit-msg trunk bc\npost-merge trunk bc\n";
        assert_eq!(world.read("ran"), expected);
        assert_eq!(git(&world, "myapp", "log -1 --format=%B trunk"), "Merge branch 'fix'\nChecked: yes");
        assert_eq!(git(&world, "myapp", "worktree list").lines().count(), 1);
        assert!(!world.project.join(".codeman").exists());
    }
}

#[test]
fn a_hook_that_fails_is_named_and_stops_the_merge_with_nothing_changed() {
    let world = diverged();
    world.write("myapp/c", "my edit");
    let state = || (git(&world, "myapp", "show-ref"), status(&world, "myapp"), files_in(&world.project));
    for base in ["trunk", "elsewhere"] {
        git(&world, "myapp", &format!("switch -qC {base}"));
        let before = state();
        for name in ["pre-merge-commit", "commit-msg"] {
            let hook = world.script(&format!("myapp/.git/hooks/{name}"), "echo the tests fail; exit 3");
            let cause = format!("the {name} hook failed with exit code 3: the tests fail");
            worktree(&world, "finish fix").fails(1, &cause, "what the hook reports");
            assert_eq!(state(), before);
            assert!(!world.project.join(".git/MERGE_HEAD").exists() && !world.project.join("new").exists());
            std::fs::remove_file(hook).unwrap();
        }
    }
    git(&world, "myapp", "switch -q trunk");
    git(&world, "myapp", "add c");
    world.script("myapp/.git/hooks/pre-merge-commit", "exit 0");
    worktree(&world, "finish fix").fails(4, "has c staged", "unstage");
    git(&world, "myapp", "reset -q");
    worktree(&world, "finish fix").ok();
    assert_eq!([world.read("myapp/c"), world.read("myapp/new/b")], ["my edit", "b"]);
}

#[test]
fn a_hook_whose_program_is_missing_is_not_taken_for_a_missing_git() {
    let world = with_worktree();
    world.write(&format!("{FIX}/b"), "b");
    for name in ["pre-commit", "post-checkout"] {
        world.script(&format!("myapp/.git/hooks/{name}"), "no-such-linter");
    }
    worktree(&world, "finish fix -m b").fails(1, "the pre-commit hook failed with exit code 127", "hook");
    spawn(&world, "other").fails(1, "the post-checkout hook failed with exit code 127", "hook");
    assert_eq!(world.json(&["worktree", "ls"]).as_array().unwrap().len(), 2);
}

#[test]
fn every_commit_is_signed_if_git_is_set_to_and_a_missing_key_merges_nothing() {
    for is_checked_out in [true, false] {
        let world = diverged();
        link_programs(&world, &["ssh-keygen"]);
        let key = world.home.join("signing-key");
        Ran::of(world.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key)).ok();
        let signers = world.write("signers", &format!("a@example.com {}", world.read("signing-key.pub")));
        let signers = format!("gpg.ssh.allowedSignersFile {}", signers.display());
        for setting in ["gpg.format ssh", "commit.gpgSign true", "user.signingKey /no/such/key", &signers] {
            git(&world, "myapp", &format!("config {setting}"));
        }
        if !is_checked_out {
            git(&world, "myapp", "switch -qc elsewhere");
        }
        worktree(&world, "finish fix").fails(1, "/no/such/key", "Put right");
        assert_eq!(
            (status(&world, "myapp"), git(&world, "myapp", "log -1 --format=%s trunk")),
            ("".into(), "c".into())
        );

        git(&world, "myapp", &format!("config user.signingKey {}", key.display()));
        world.write(&format!("{FIX}/d"), "d");
        worktree(&world, "finish fix -m d").ok();
        assert_eq!(git(&world, "myapp", "show -s --format=%G? trunk trunk^2"), "G\nG");
    }
}

#[test]
fn what_the_user_does_while_a_hook_runs_is_taken_into_account() {
    let world = diverged();
    world.write(&format!("{FIX}/d"), "d");
    let meanwhile = format!(
        "unset GIT_DIR GIT_INDEX_FILE; git -C ~/myapp switch -qc elsewhere; '{}' agent spawn -m probe -n late .",
        env!("CARGO_BIN_EXE_codeman")
    );
    world.script("myapp/.git/hooks/pre-commit", &meanwhile);
    worktree(&world, "finish fix -m d").fails(1, "not cleaned up: the worktree of fix is in use by late", "again");
    assert_eq!([git(&world, "myapp", "show trunk:d"), world.read("myapp/d")], ["d", ""]);
    worktree(&world, "finish fix --close").ok();
}
