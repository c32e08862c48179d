use super::*;

fn folder_with(files: &[(String, Vec<u8>)]) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("a [b]*").tempdir().unwrap();
    for (path, bytes) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

fn read_in(folder: &Path, patterns: &[&str], exclude: &[String]) -> Result<Snapshot, Fault> {
    read(&patterns.iter().map(|&pattern| pattern.into()).collect::<Vec<_>>(), folder, Exclude(exclude))
}

fn read_from(files: &[(String, Vec<u8>)], patterns: &[&str]) -> Result<Snapshot, Cause> {
    read_in(folder_with(files).path(), patterns, &[]).map_err(|fault| fault.cause)
}

/// Each skill's name, and then its files.
fn outline(snapshot: &Snapshot) -> Vec<String> {
    let files = |skill: &Skill| skill.files.iter().map(|file| format!(" {}", file.path)).collect::<String>();
    snapshot.skills.iter().map(|skill| skill.name.clone() + &files(skill)).collect()
}

fn file(path: &str, bytes: impl AsRef<[u8]>) -> (String, Vec<u8>) {
    (path.into(), bytes.as_ref().into())
}

#[test]
fn patterns_then_paths_give_the_order_and_no_file_comes_twice() {
    let files = ["s/b/SKILL.md", "s/a/deep/SKILL.md", "s/z/SKILL.md", "s/note.md", "s/._note.md"];
    let read = read_from(&files.map(|path| file(path, "x")), &["s/z", "./s/**/SKILL.md", "s/*.md"]).unwrap();
    assert_eq!(read.skills.iter().map(|skill| &skill.name[..]).collect::<Vec<_>>(), ["z", "deep", "b", "note"]);
}

#[test]
fn a_file_saved_on_windows_is_the_same_skill() {
    let clean = read_from(&[file("a/SKILL.md", "one\ntwo\n")], &["**/SKILL.md"]).unwrap();
    assert_eq!(read_from(&[file("a/Skill.MD", "\u{feff}one\r\ntwo\r\n")], &["**/SKILL.md"]), Ok(clean));
}

#[test]
fn each_limit_is_exact_and_rejects_the_whole_set() {
    let sized = |sizes: &[usize]| {
        let files = sizes.iter().enumerate().map(|(n, &size)| file(&format!("{n}/SKILL.md"), vec![b'x'; size]));
        read_from(&files.collect::<Vec<_>>(), &["."]).map(|snapshot| snapshot.skills.len())
    };
    assert_eq!((sized(&[1; 128]), sized(&[1; 129])), (Ok(128), Err(Cause::TooManySkills)));
    assert_eq!((sized(&[1, 262_144]), sized(&[1, 262_145])), (Ok(2), Err(Cause::SkillTooLarge)));
    assert_eq!(sized(&[262_144; 4]), Ok(4));
    assert_eq!(sized(&[262_144, 262_144, 262_144, 262_144, 1]), Err(Cause::SetTooLarge));
}

#[test]
fn scripts_bad_bytes_and_bad_patterns_are_refused() {
    let (good, bad) = (file("b/SKILL.md", "x"), file("a/SKILL.md", b"\xed\xa0\x80"));
    assert_eq!(read_from(&[bad.clone(), good.clone()], &["."]), Err(Cause::InvalidUtf8));
    // Scripts are found before any skill is read.
    assert_eq!(read_from(&[bad, good.clone(), file("b/Scripts/x.sh", "")], &["."]), Err(Cause::Script));
    assert_eq!(read_from(std::slice::from_ref(&good), &[".", "c/*.md"]), Err(Cause::Unreadable));
    assert_eq!(read_from(&[good], &["a**b/["]), Err(Cause::InvalidConfig));
}

#[test]
fn a_skill_keeps_its_own_files_and_none_that_a_link_reaches_outside() {
    let paths = ["s/a/SKILL.md", "s/a/ref/api.md", "s/a/.env", "s/a/node_modules/m/SKILL.md", "s/a/in/SKILL.md"];
    let more = ["s/a/in/own.txt", "s/shared.md", "s/.secret", "private"];
    let folder = folder_with(&paths.iter().chain(&more).map(|path| file(path, "x")).collect::<Vec<_>>());
    let links =
        [("../shared.md", "shared"), ("../../private", "out"), ("../.secret", "hid"), ("..", "up"), ("no", "none")];
    for (target, link) in links {
        std::os::unix::fs::symlink(target, folder.path().join("s/a").join(link)).unwrap();
    }
    let first = read_in(folder.path(), &["s"], &[]).unwrap();
    assert_eq!(outline(&first), ["a ref/api.md shared", "in own.txt"]);
    assert_eq!(outline(&read_in(folder.path(), &["s/*/node_modules/*/SKILL.md"], &[]).unwrap()), ["m"]);
    std::fs::write(folder.path().join("s/a/ref/api.md"), "y").unwrap();
    assert_ne!(read_in(folder.path(), &["s"], &[]).unwrap().revision, first.revision);
}

#[test]
fn the_exclude_that_a_refusal_gives_loads_every_other_skill() {
    let mut rng = fastrand::Rng::with_seed(39);
    for _ in 0..60 {
        let (mut files, mut sound) = (vec![file("z/SKILL.md", "x")], 1);
        for place in ["one/a", "two/a", "one/two/a", "one/b", "b c", "z/b"] {
            let flaw = rng.usize(..5);
            files.push(file(&format!("{place}/SKILL.md"), vec![b'x'; if flaw == 0 { 262_145 } else { 1 }]));
            files.push(file(&format!("{place}/{}/x.md", if flaw == 1 { "scripts" } else { "ref" }), "x"));
            sound += usize::from(flaw > 1);
        }
        let (folder, own) = (folder_with(&files), ["mine".to_owned()]);
        let exclude = read_in(folder.path(), &["."], &own).map_or_else(|fault| fault.exclude.into(), |_| own.to_vec());
        assert_eq!(exclude[0], "mine");
        assert_eq!(read_in(folder.path(), &["."], &exclude).unwrap().skills.len(), sound, "{exclude:?}");
    }
}

#[test]
fn a_set_with_too_much_in_its_files_says_which_to_leave_out() {
    let folder = folder_with(&["a/SKILL.md", "a/ref.md", "a/data/big"].map(|path| file(path, "x")));
    File::create(folder.path().join("a/data/big")).unwrap().set_len(32 << 20).unwrap();
    let fault = read_in(folder.path(), &["."], &[]).unwrap_err();
    assert_eq!((fault.cause, &fault.exclude[..]), (Cause::SetTooLarge, &["a/data".to_owned()][..]));
    assert_eq!(outline(&read_in(folder.path(), &["."], &fault.exclude).unwrap()), ["a ref.md"]);
}
