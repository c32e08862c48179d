use std::os::unix::fs::symlink;

use super::*;

fn write(path: PathBuf, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

fn filled(source: &Path, patterns: &[&str]) -> Workspace {
    let patterns: Vec<String> = patterns.iter().map(|pattern| pattern.to_string()).collect();
    let mut workspace = Workspace::create(&source.join("state/run"), Some(source), &patterns).unwrap();
    workspace.fill(&source.join("state"), &|| false).unwrap();
    workspace
}

fn listed(workspace: &Workspace) -> Vec<String> {
    workspace.changes().iter().map(|file| format!("{}{}", file.change.mark(), file.path)).collect()
}

#[test]
fn the_copy_leads_nowhere_back_and_only_real_work_counts() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().canonicalize().unwrap();
    for path in ["same", "gone", "real", "mode", "sub/.git", "deps/a", "target/CACHEDIR.TAG", "state/old", "a.log"] {
        write(source.join(path), "old");
    }
    symlink(source.join("real"), source.join("link")).unwrap();
    let workspace = filled(&source, &["deps/", "*.log"]);
    let root = workspace.root.clone();
    assert!(workspace.changes().is_empty());
    assert!(["sub/.git", "deps", "target", "state", "a.log"].iter().all(|path| !root.join(path).exists()));

    ["link", "new/file", ".git/index", "deps/b"].into_iter().for_each(|path| write(root.join(path), "new"));
    write(root.join("same"), "old");
    std::fs::set_permissions(root.join("mode"), Permissions::from_mode(0o755)).unwrap();
    let counted = ["new/file", ".git/index", "deps/c/d", "new/b.log", "/else"];
    assert_eq!(counted.map(|path| workspace.counted(&root.join(path)).is_some()), [true, false, false, false, false]);
    std::fs::remove_file(root.join("gone")).unwrap();
    assert_eq!(listed(&workspace), ["~mode", "+new/file", "~real", "-gone"]);
    assert_eq!(std::fs::read(source.join("real")).unwrap(), b"old");

    // A file that was copied is not taken for deleted because a new rule hides it.
    write(root.join(".gitignore"), "*");
    assert_eq!(listed(&workspace), ["~mode", "~real", "-gone"]);

    std::fs::set_permissions(root.join("new"), Permissions::from_mode(0o555)).unwrap();
    workspace.remove().unwrap();
    assert!(!root.exists() && source.join("real").exists());
}

#[test]
fn the_files_that_are_copied_are_those_that_git_sees() {
    const FILES: [&str; 8] = ["a", "b.log", "d/a", "d/b.log", "d/e/a", "d/e/c", "e/a", "e/d/b.log"];
    const RULES: [&str; 14] =
        ["a", "/a", "*.log", "!b.log", "d", "d/", "/e", "!e", "d/*", "**/e/a", "*", "!*/", "!a", "# a"];
    let mut rng = fastrand::Rng::with_seed(42);
    for _ in 0..25 {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        Git(&top).run(&["init", "--quiet"]).unwrap();
        FILES.iter().for_each(|path| write(top.join(path), ""));
        for file in [".gitignore", "d/.gitignore", ".git/info/exclude"] {
            let lines: Vec<_> = (0..rng.usize(..4)).map(|_| rng.choice(RULES).unwrap()).collect();
            let (start, line_end) = rng.choice([("", "\n"), ("\u{feff}", "\r\n")]).unwrap();
            write(top.join(file), &format!("{start}{}{line_end}", lines.join(line_end)));
        }
        Git(&top).run(&["add", "--force", rng.choice(FILES).unwrap()]).unwrap();
        let is_subfolder = rng.bool() && Git(&top).find(&["check-ignore", "--no-index", "d"]).unwrap().is_none();
        let source = if is_subfolder { top.join("d") } else { top };
        let seen = Git(&source).text(&["ls-files", "--cached", "--others", "--exclude-standard"]).unwrap();
        let workspace = filled(&source, &[]);
        assert_eq!(workspace.copied, seen.lines().map(OsString::from).collect());
        assert!(workspace.changes().is_empty());
    }
}
