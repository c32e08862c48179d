//! What a run hands back from a git project, and `run --apply`.

use super::*;
use crate::support::Ran;

/// A project with one commit, and a user whom git knows.
fn project() -> (World, Mock) {
    let (world, mock) = start();
    for program in ["chmod", "ln", "sed", "uname", "basename", "dirname", "wc", "tr"] {
        std::os::unix::fs::symlink(which::which(program).unwrap(), world.home.join("bin").join(program)).unwrap();
    }
    let settings = "[user]\nname = Me\nemail = me@example.com\n[init]\ndefaultBranch = main\n";
    world.write(".gitconfig", &format!("{settings}[protocol \"file\"]\nallow = always\n"));
    sh(&world, "git init -q; for f in a b c; do echo $f > $f; done; git add -A; git commit -qm first");
    (world, mock)
}

#[track_caller]
fn sh(world: &World, script: &str) -> String {
    Ran::of(world.command(world.home.join("bin/sh")).args(["-ec", script])).ok()
}

#[track_caller]
fn work_with(world: &World, script: &str, settings: &str) -> Value {
    let report = run(world, json!([bash(&format!("(set -e; {script})")), "Done."]), settings, ("success", 0));
    assert!(report["timeline"][1]["success"] == true && report["warnings"] == json!([]), "{report:#}");
    report
}

#[track_caller]
fn work(world: &World, script: &str) -> Value {
    work_with(world, script, "allow_all = true\nworkspace = '~/myapp'\n")
}

fn apply(world: &World, report: &Value) -> Ran {
    world.run(&["run", "--apply", report["id"].as_str().unwrap()])
}

/// Applies it twice, since the second time must change nothing.
#[track_caller]
fn apply_fully(world: &World, report: &Value) -> String {
    let said = apply(world, report).ok();
    assert!(apply(world, report).ok().ends_with("already."));
    sh(world, "git fsck --no-dangling");
    said
}

fn status(world: &World) -> String {
    sh(world, "git status --porcelain --branch")
}

#[test]
fn commits_on_a_side_branch_a_tag_and_a_stash_come_back_as_a_bundle() {
    let (world, _mock) = project();
    let refs = sh(&world, "git for-each-ref; git count-objects");
    let script = "git switch -qc side; echo side > a; git commit -qam side; git tag -am v1 v1; git switch -q main; \
        echo idea > b; git stash -q";
    let report = work(&world, script);
    assert_eq!((&report["files"], sh(&world, "git for-each-ref; git count-objects")), (&json!([]), refs));
    let bundle = report["commits"][0]["bundle"].as_str().unwrap();
    assert!(bundle.starts_with(report["output"].as_str().unwrap()));
    assert!(sh(&world, &format!("git bundle verify {bundle}")).contains("refs/heads/side"));

    assert!(apply_fully(&world, &report).contains("Created the branch side."));
    let stash = format!("run-{}/stash-1", report["id"].as_str().unwrap());
    assert_eq!(sh(&world, &format!("git show side:a v1:a {stash}:b")), "side\nside\nidea");
    assert_eq!(status(&world), "## main");
}

#[test]
fn commits_edits_and_deletions_apply_over_the_users_uncommitted_work() {
    let (world, _mock) = project();
    sh(&world, "echo mine >> a; echo staged > s; git add s; mkdir d; echo d > d/e; echo x > x");
    let script = "echo more >> a; git rm -q b; git commit -qm second a b; echo loose >> a; rm -r c d x; echo file > d; \
        mkdir x; echo y > x/y; echo run > go; chmod +x go; ln -s $PWD/go x/link; echo odd > $'\\xff'";
    let task =
        task(&world, "job", &Mock::play(json!([bash(script), "Done."])), "allow_all = true\nworkspace = '~/myapp'");
    let ran = world.run(&["run", &task, "--output", "~/out"]);
    assert!(ran.err.contains("1 commit, on main: ~/out/commits-") && ran.err.contains("  - c\n"), "{ran:?}");
    assert!(ran.err.contains("To apply this to ~/myapp: codeman run --apply 2"), "{ran:?}");

    sh(&world, "echo meanwhile > other");
    let applied = world.json(&["run", "--apply", "~/out"]);
    assert_eq!(sh(&world, "git log --format=%s; git show HEAD:a"), "second\nfirst\na\nmine\nmore");
    assert_eq!(status(&world), "## main\n M a\n D c\nA  s\n?? d\n?? go\n?? other\n?? x/\n?? \"\\377\"");
    assert_eq!(sh(&world, "test -x go; cat a d x/y x/link"), "a\nmine\nmore\nloose\nfile\ny\nrun");
    assert_eq!(world.read(&format!("{}/d/e", applied["backup"].as_str().unwrap())), "d\n");
    assert_eq!(world.json(&["run", "--apply", "~/out"])["files"], json!([]));
}

#[test]
fn a_file_that_changed_in_the_original_stops_it_all() {
    let (world, _mock) = project();
    // The last command stands for the user, who edits the original while the run goes on.
    let script = "echo run > a; git commit -qam run; rm b; echo run > new; echo run > c; echo mine > ~/myapp/c";
    let report = work(&world, script);
    sh(&world, "for f in a b new; do echo mine > $f; done");
    let before = status(&world);
    apply(&world, &report).fails(4, "since the run began: a, b, c, new", "--to");
    assert_eq!((status(&world), &sh(&world, "git log --format=%s; cat a b")[..]), (before, "first\nmine\nmine"));
}

#[test]
fn staged_work_that_the_commits_would_overwrite_stops_it_all() {
    let (world, _mock) = project();
    let script = "echo run > a; git rm -q b; mkdir d; touch d/e f new; git add -A; git commit -qm run; echo run > c";
    let report = work(&world, script);
    let state = || sh(&world, "git ls-files --stage; git for-each-ref; git status --porcelain; cat a b c");
    for (stage, path) in [
        ("echo hours > a; git add a; git restore -s HEAD -W a", "a"),
        ("echo hours > b; git add b; git restore -s HEAD -W b", "b"),
        ("git rm -q --cached a", "a"),
        ("echo hours > new; git add new; rm new", "new"),
        ("echo hours > d; git add d; rm d", "d"),
        ("mkdir f; echo hours > f/g; git add f; rm -r f", "f/g"),
    ] {
        sh(&world, stage);
        let before = state();
        apply(&world, &report).fails(4, &format!("myapp: {path}"), "stash what is staged");
        assert_eq!(state(), before, "{stage}");
        sh(&world, "git reset -q");
    }

    // The commits do not touch this file, so it stays staged.
    sh(&world, "echo hours > c; git add c; git restore -s HEAD -W c");
    apply_fully(&world, &report);
    assert_eq!(sh(&world, "git show :c; cat a c"), "hours\nrun\nrun");
}

#[test]
fn staged_work_that_the_run_committed_is_no_conflict() {
    let (world, _mock) = project();
    sh(&world, "echo staged > a; git add a; echo later > a");
    apply_fully(&world, &work(&world, "git commit -qm staged; git commit -qam later"));
    assert_eq!(sh(&world, "git show HEAD~:a; git status --short; cat a"), "staged\nlater");
}

#[test]
fn staged_work_is_not_lost_to_a_merge() {
    let (world, _mock) = project();
    let stage = "echo hours > c; git add c; git restore -s HEAD -W c";
    sh(&world, "git switch -qc side; echo side > b; git commit -qam side; git switch -q main");
    sh(&world, "git merge -q --no-ff --no-commit side");
    let report = work(&world, "git commit -qm merged");
    sh(&world, stage);
    apply(&world, &report).fails(4, "myapp: c", "stash what is staged");
    assert_eq!(sh(&world, "git show :c"), "hours");

    sh(&world, "git reset -q --hard; git commit -q --allow-empty -m on; git config merge.autoStash true");
    sh(&world, stage);
    apply(&world, &report).fails(4, "cannot be merged", "git merge");
    assert_eq!(sh(&world, "git show :c"), "hours");
}

#[test]
fn content_that_a_run_left_only_in_an_index_comes_back_on_a_branch() {
    let (world, _mock) = project();
    sh(&world, "echo mine > c; git add c; echo later > c");
    // The user's own staged work is not the run's, and a staged file that is on disk comes back as a file.
    assert_eq!(work(&world, "echo new > b; git add b; echo n > n; git add -N n")["commits"], json!([]));

    let script = "echo only > n; git add n; rm n; echo staged > a; git add a; echo loose > a; \
        git worktree add -q --detach tree; (cd tree; echo aside > b; git add b; rm b); \
        git init -q tool; cd tool; echo first > t; git add t; rm t";
    let report = work(&world, script);
    let branch = format!("run-{}/staged", report["id"].as_str().unwrap());
    assert!(apply_fully(&world, &report).contains(&format!("Created the branch {branch}-1.")));
    let shown = format!("git show {branch}-1:n {branch}-1:a {branch}-2:b; git -C tool show {branch}-1:t");
    assert_eq!(sh(&world, &shown), "only\nstaged\naside\nfirst");
    assert_eq!(sh(&world, "git log --format=%s; git show :c; cat a"), "first\nmine\nloose");
}

#[test]
fn a_run_whose_original_is_gone_can_be_applied_to_another_checkout() {
    let (world, _mock) = project();
    sh(&world, "git worktree add -q -b topic ~/tree");
    let script = "echo new > a; git commit -qam new; echo loose > b";
    let report = work_with(&world, script, "allow_all = true\nworkspace = '~/tree'");
    sh(&world, "git worktree remove ~/tree");
    apply(&world, &report).fails(1, "tree, the folder that the run started from, is gone", "--to DIR");
    let apply_to = |folder| world.run(&["run", "--apply", report["id"].as_str().unwrap(), "--to", folder]);
    apply_to("~/absent").fails(1, "there is no folder", "--to");
    apply_to("~/myapp/a").fails(1, "there is no folder", "--to");
    apply_to("~/myapp").ok();
    assert_eq!(sh(&world, "git show topic:a; cat b"), "new\nloose");
}

#[test]
fn edits_to_different_lines_of_a_file_are_merged() {
    let (world, _mock) = project();
    sh(&world, "seq 9 > a");
    let report = work(&world, "sed -i s/1/run/ a");
    sh(&world, "sed -i s/9/mine/ a; chmod +x a");
    apply_fully(&world, &report);
    assert_eq!(sh(&world, "test -x a; echo $(cat a)"), "run 2 3 4 5 6 7 8 mine");
}

#[test]
fn runs_that_began_at_one_commit_are_merged_or_left_on_a_branch() {
    let (world, _mock) = project();
    let scripts = [
        "echo 1 > a; git commit -qam one",
        "echo 2 > b; git commit -qam two; echo 3 >> b",
        "echo 4 > a; git commit -qam four",
    ];
    let [one, two, four] = scripts.map(|script| work(&world, script));
    apply_fully(&world, &one);
    assert!(apply_fully(&world, &two).contains("Merged the run's commits into main"));
    assert_eq!((&sh(&world, "cat a b")[..], &status(&world)[..]), ("1\n2\n3", "## main\n M b"));

    let branch = format!("run-{}/main", four["id"].as_str().unwrap());
    apply(&world, &four).fails(4, &format!("they are on the branch {branch}"), "git merge");
    assert_eq!(sh(&world, &format!("cat a; git show {branch}:a")), "1\n4");
    assert_eq!(status(&world), "## main\n M b");
}

#[test]
fn history_that_a_run_rewrote_or_left_detached_keeps_a_name() {
    let (world, _mock) = project();
    sh(&world, "git branch old");
    let script = "echo new > a; git commit -qa --amend -m amended; git branch -f old; git checkout -q --detach; \
        echo loose > b; git commit -qam loose";
    let report = work(&world, script);
    apply_fully(&world, &report);
    let id = report["id"].as_str().unwrap();
    let branches = sh(&world, "git for-each-ref --format='%(refname:short) %(subject)'").replace(id, "ID");
    assert_eq!(
        branches,
        "main amended\nold first\nrun-ID/before-main first\nrun-ID/detached loose\nrun-ID/old amended"
    );
    assert_eq!((&sh(&world, "cat a b")[..], &status(&world)[..]), ("new\nb", "## main"));
}

#[test]
fn commits_that_were_left_behind_on_a_detached_head_come_back() {
    let (world, _mock) = project();
    let report = work(&world, "git checkout -q --detach; echo left > a; git commit -qam left; git checkout -q main");
    apply_fully(&world, &report);
    assert_eq!(sh(&world, &format!("git show run-{}/detached-1:a; cat a", report["id"].as_str().unwrap())), "left\na");
}

#[test]
fn a_merge_that_the_run_concludes_is_concluded_in_the_original() {
    let (world, _mock) = project();
    let edit = |text: &str| format!("echo {text} > a; echo {text} > b; git commit -qam {text}");
    sh(
        &world,
        &format!("git switch -qc side; {}; git switch -q main; {}; ! git merge side", edit("side"), edit("main")),
    );
    let report = work(&world, "echo both > a; echo main > b; git commit -qam merged");
    apply_fully(&world, &report);
    assert_eq!(sh(&world, "test ! -e .git/MERGE_HEAD; git log -1 --format=%s HEAD^2; cat a b"), "side\nboth\nmain");
    assert_eq!(status(&world), "## main");
}

#[test]
fn files_in_git_lfs_are_read_from_the_original_and_come_back_with_their_commits() {
    let (world, _mock) = project();
    std::os::unix::fs::symlink(which::which("git-lfs").unwrap(), world.home.join("bin/git-lfs")).unwrap();
    let commit = |text: &str| format!("echo {text} > big.bin; git add -A; git commit -qm {text}");
    sh(&world, &format!("git lfs install; git lfs track '*.bin'; {}; {}", commit("one"), commit("two")));
    let script = format!("git switch -qc side HEAD~; cat big.bin > ~/seen; {}; git switch -q main", commit("three"));
    apply_fully(&world, &work(&world, &script));
    assert_eq!(sh(&world, "git switch -q side; cat ~/seen big.bin"), "one\nthree");
}

#[test]
fn ignored_files_and_worktrees_are_not_copied_or_counted_and_new_ones_are_kept() {
    let (world, _mock) = project();
    sh(
        &world,
        "printf 'build/\\n.env\\n' > .gitignore; mkdir build; touch build/old build/tracked .env x.log tracked.log; \
         git add -f .gitignore build/tracked tracked.log; git commit -qm rules; git worktree add -q trees/one",
    );
    let script = "ls -A . build > ~/seen; git status --short > ~/status; touch $(seq -f build/%g 60) $(seq -f %g.log 60); \
        mkdir node_modules; touch node_modules/m; echo edit > build/tracked; git add build -u; git commit -qam edit";
    let settings = "allow_all = true\nworkspace = '~/myapp'\nignore = ['*.log', '!.env', 'node_modules']";
    let report = work_with(&world, script, settings);
    let seen = world.read("seen").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(seen, ".: .env .git .gitignore a b build c trees build: tracked");
    assert_eq!((&world.read("status")[..], column(&report["files"], "path")), ("", json!(["build/tracked"])));
    let ignored = Path::new(report["ignored"].as_str().unwrap());
    assert!(
        ignored.join("build/60").exists() && ignored.join("60.log").exists() && !ignored.join("node_modules").exists()
    );
    apply_fully(&world, &report);
    assert_eq!(sh(&world, "git ls-files tracked.log; cat build/tracked"), "tracked.log\nedit");
}

#[test]
fn git_works_in_the_copy_of_a_worktree_whatever_its_repository_is_like() {
    for clone in ["clone -q", "clone -q --bare", "clone -q --depth 1"] {
        let (mut world, _mock) = project();
        sh(&world, &format!("git {clone} file://$PWD ~/repo; cd ~/repo; git worktree add -q -b topic ~/tree"));
        world.project = world.home.join("tree");
        let script = "test -z \"$(git status --short)\"; echo new > a; git commit -qam new";
        let report = work_with(&world, script, "allow_all = true\nworkspace = '~/tree'");
        assert_eq!(sh(&world, "git log --format=%s; cat a"), "first\na");
        apply_fully(&world, &report);
        assert_eq!(sh(&world, "git log --format=%s topic main; cat a"), "new\nfirst\nnew");
        assert_eq!(status(&world), "## topic");
    }
}

#[test]
fn commits_in_a_submodule_and_in_a_new_repository_come_back() {
    let (world, _mock) = project();
    sh(
        &world,
        "git clone -q . ~/lib; git submodule -q add ~/lib lib; git commit -qm lib; git -C lib checkout -q --detach",
    );
    let script = "echo fix > lib/a; git -C lib commit -qam fix; git commit -qam bump; \
        git init -q tool; cd tool; echo t > t; git add t; git commit -qm tool; echo u > u";
    let report = work(&world, script);
    assert_eq!(world.read("myapp/lib/a"), "a\n");
    apply_fully(&world, &report);
    assert_eq!(
        sh(&world, "for r in . lib tool; do git -C $r log -1 --format=%s; done; cat lib/a"),
        "bump\nfix\ntool\nfix"
    );
    assert_eq!((&status(&world)[..], &sh(&world, "git -C tool status --short")[..]), ("## main\n?? tool/", "?? u"));
}

#[test]
fn a_run_from_an_empty_folder_or_one_that_hit_a_limit_can_be_applied_too() {
    let (world, _mock) = project();
    let report = work_with(&world, "git init -q; echo a > a; git add a; git commit -qm made", ALLOW_ALL);
    apply(&world, &report).fails(1, "no original", "--to DIR");
    world.run(&["run", "--apply", report["id"].as_str().unwrap(), "--to", "~/new"]).ok();
    assert_eq!(sh(&world, "cd ~/new; git log --format=%s; git status --short; cat a"), "made\na");
    world.run(&["run", "--apply", "absent"]).fails(1, "no run that has ended", "id");

    let steps = json!([bash("echo half > a; git commit -qam half; echo loose > b"), bash("echo")]);
    let report = run(&world, steps, "allow_all = true\nworkspace = '~/myapp'\nlimits.turns = 2", ("limit", 4));
    apply_fully(&world, &report);
    assert_eq!(sh(&world, "git log --format=%s; cat a b"), "half\nfirst\nhalf\nloose");
}

#[test]
fn commits_that_cannot_be_bundled_keep_the_workspace() {
    let (world, _mock) = project();
    let script = "git clone -q --depth 1 file://$HOME/myapp lib; cd lib; echo new > a; git commit -qam new";
    let ran =
        world.run(&["run", &task(&world, "job", &Mock::play(json!([bash(script), "Done."])), ALLOW_ALL), "--json"]);
    assert!(ran.err.contains("Warning: cannot bundle the commits in ./lib"), "{ran:?}");
    let report: Value = serde_json::from_str(&ran.ok()).unwrap();
    let kept = report["workspace"].as_str().unwrap();
    assert_eq!(sh(&world, &format!("git -C {kept}/lib log -1 --format=%s")), "new");
}
