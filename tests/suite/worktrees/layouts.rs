//! Repositories as people have them: with Git LFS, sparse, bare, and with the git folder elsewhere.

use super::*;

#[test]
fn files_in_git_lfs_are_merged_as_their_contents_and_come_back_from_the_trash() {
    let world = with_project(World::new());
    link_programs(&world, &["git-lfs"]);
    git(&world, "myapp", "lfs install --local");
    commit(&world, "myapp", ".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n");
    commit(&world, "myapp", "old.bin", "old weights");
    add_worktree(&world, "fix");
    assert_eq!(world.read(&format!("{FIX}/old.bin")), "old weights");
    commit(&world, FIX, "new.bin", "new weights");
    worktree(&world, "rm fix --discard fix").ok();
    collect_garbage(&world, "myapp");
    world.run(&["trash", "restore", "fix"]).ok();

    world.write(&format!("{FIX}/old.bin"), "tuned weights");
    commit(&world, "myapp", "c", "c");
    let hook = world.script("myapp/.git/hooks/pre-merge-commit", "exit 1");
    worktree(&world, "finish fix -m tuned").fails(1, "pre-merge-commit", "hook");
    assert_eq!([world.read("myapp/old.bin"), status(&world, "myapp")], ["old weights", ""]);
    std::fs::remove_file(hook).unwrap();
    worktree(&world, "finish fix").ok();
    assert_eq!([world.read("myapp/old.bin"), world.read("myapp/new.bin")], ["tuned weights", "new weights"]);
    assert!(git(&world, "myapp", "cat-file -p trunk:old.bin").starts_with("version https://git-lfs"));
    assert_eq!(trash(&world), [] as [Value; 0]);
}

#[test]
fn a_new_file_outside_a_sparse_cone_is_committed() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let world = with_project(World::new());
        commit(&world, "myapp", "docs/old", "old");
        git(&world, "myapp", &format!("sparse-checkout set {index} src"));
        add_worktree(&world, "fix");
        assert!(!world.home.join(FIX).join("docs").exists());
        world.write(&format!("{FIX}/docs/new"), "new");
        world.write(&format!("{FIX}/docs/old"), "edited");
        commit(&world, "myapp", "c", "c");
        let hook = world.script("myapp/.git/hooks/pre-merge-commit", "exit 1");
        worktree(&world, "finish fix -m docs").fails(1, "pre-merge-commit", "hook");
        assert!(status(&world, "myapp").is_empty() && !world.project.join("docs").exists());
        std::fs::remove_file(hook).unwrap();
        worktree(&world, "finish fix").ok();
        assert_eq!(git(&world, "myapp", "show trunk:docs/new trunk:docs/old"), "newedited");
        assert!(status(&world, "myapp").is_empty() && !world.project.join("docs").exists());
    }
}

/// Starts a worktree from `folder`, discards it, restores it and finishes it. Returns where the worktree was.
fn use_worktree_from(world: &mut World, folder: &str) -> String {
    world.project = world.home.join(folder);
    add_worktree(world, "fix");
    let path = world.json(&["worktree", "ls"])[0]["path"].as_str().unwrap().to_owned();
    commit(world, &path, "b", "b");
    world.write(&format!("{path}/draft"), "draft");
    worktree(world, "rm fix --discard fix").ok();
    collect_garbage(world, folder);
    world.run(&["trash", "restore", "fix"]).ok();
    // From inside, as the Changes view does.
    worktree(world, &format!("finish fix {path} -m draft")).ok();
    assert_eq!(git(world, folder, "show trunk:b trunk:draft"), "bdraft");
    assert!(!Path::new(&path).exists() && trash(world).is_empty());
    path
}

#[test]
fn a_bare_repository_has_worktrees_from_its_own_folder_or_from_a_checkout() {
    for from in ["layout", "layout/.bare", "layout/trunk"] {
        let mut world = with_project(World::new());
        git(&world, "", "clone -q --bare myapp layout/.bare");
        world.write("layout/.git", "gitdir: ./.bare\n");
        if from != "layout/.bare" {
            git(&world, "layout", "worktree add -q trunk");
        }
        use_worktree_from(&mut world, from);
        if from != "layout/.bare" {
            assert_eq!([world.read("layout/trunk/b"), status(&world, "layout/trunk")], ["b", ""]);
        }
    }
}

#[test]
fn a_checkout_whose_git_folder_is_elsewhere_has_worktrees() {
    let mut world = with_project(World::new());
    add_submodule(&world);
    git(&world, "", "clone -q --separate-git-dir apart.git lib apart");
    for folder in ["apart", "myapp/lib"] {
        let path = use_worktree_from(&mut world, folder);
        assert!(Path::new(&path).starts_with(&world.project));
        assert_eq!([world.read(&format!("{folder}/b")), status(&world, folder)], ["b", ""]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_worktree_on_another_file_system_than_its_git_folder_is_still_only_renamed() {
    use std::os::unix::fs::MetadataExt;
    let (world, memory) = (World::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    assert_ne!(memory.path().metadata().unwrap().dev(), world.home.metadata().unwrap().dev());
    git(&world, "myapp", &format!("init -q -b trunk --separate-git-dir {}/git", memory.path().display()));
    let world = with_project(world);
    add_worktree(&world, "fix");
    let draft = world.write(&format!("{FIX}/draft"), "draft");
    let inode = draft.metadata().unwrap().ino();
    worktree(&world, "rm fix --discard fix").ok();
    git(&world, "myapp", "clean -fdxq");
    world.run(&["trash", "restore", "fix"]).ok();
    assert_eq!(draft.metadata().unwrap().ino(), inode);
}
