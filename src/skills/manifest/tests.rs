use std::io::Write;

use rawzip::{CompressionMethod, ZipArchiveWriter};
use serde_json::json;

use super::*;

/// An archive before it is packed, for a test to spoil.
struct Draft {
    manifest: Value,
    /// Name, content and Unix mode.
    entries: Vec<(String, Vec<u8>, u32)>,
}

impl Draft {
    fn of(skills: &[&[u8]]) -> Self {
        let mut draft =
            Self { manifest: json!({ "schemaVersion": 1, "revision": "r1", "skills": [] }), entries: vec![] };
        for (index, text) in skills.iter().enumerate() {
            let skill = json!({ "name": format!("s{index:03}"), "description": "", "files": [] });
            draft.manifest["skills"].as_array_mut().unwrap().push(skill);
            draft.list(index, "SKILL.md", text);
        }
        draft
    }

    fn list(&mut self, skill: usize, path: &str, content: &[u8]) {
        let file = json!({ "path": path, "size": content.len(), "sha256": sha256(content) });
        self.manifest["skills"][skill]["files"].as_array_mut().unwrap().push(file);
        self.add(&format!("s{skill:03}/{path}"), content);
    }

    fn add(&mut self, name: &str, content: &[u8]) {
        self.entries.push((name.into(), content.into(), 0o100_644));
    }

    fn pack(&self) -> Vec<u8> {
        let mut zip = ZipArchiveWriter::new(Vec::new());
        let manifest = ("manifest.json".to_owned(), self.manifest.to_string().into_bytes(), 0o100_644);
        for (name, content, mode) in [&manifest].into_iter().chain(&self.entries) {
            let file = zip.new_file(rawzip::path::EntryPath::verbatim(name.as_bytes())).unix_permissions(*mode);
            let (mut entry, config) = file.compression_method(CompressionMethod::DEFLATE).start().unwrap();
            let mut writer = config.wrap(flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::fast()));
            writer.write_all(content).unwrap();
            let (encoder, descriptor) = writer.finish().unwrap();
            encoder.finish().unwrap();
            entry.finish(descriptor).unwrap();
        }
        zip.finish().unwrap()
    }
}

/// With an ETag that fits, as a registry that is itself at fault would send.
fn verified(bytes: &[u8]) -> Result<Snapshot, Fault> {
    verify(bytes, "r1", &format!("\"{}\"", sha256(bytes)), Exclude::default())
}

#[test]
fn a_sound_archive_gives_its_skills_in_order_with_their_files() {
    let mut draft = Draft::of(&[b"one", b"two"]);
    draft.list(0, "logo.png", b"\xff\xfe");
    draft.list(1, "notes/scripts/x.md", b"not among the skill's own scripts");
    draft.entries.push(("s000/".into(), Vec::new(), 0o040_755));
    let skills = verified(&draft.pack()).unwrap().skills;
    assert_eq!([&skills[0].text, &skills[1].text, &skills[1].files[0].path], ["one", "two", "notes/scripts/x.md"]);
    assert_eq!(skills[0].files, [SkillFile { path: "logo.png".into(), content: b"\xff\xfe".into() }]);
}

#[test]
fn each_limit_is_exact() {
    let sized = |sizes: &[usize]| {
        let texts: Vec<Vec<u8>> = sizes.iter().map(|&size| vec![b'x'; size]).collect();
        let draft = Draft::of(&texts.iter().map(Vec::as_slice).collect::<Vec<_>>());
        verified(&draft.pack()).map(|snapshot| snapshot.skills.len()).map_err(|fault| fault.cause)
    };
    assert_eq!((sized(&[1; 128]), sized(&[1; 129])), (Ok(128), Err(Cause::TooManySkills)));
    assert_eq!((sized(&[262_144]), sized(&[262_145])), (Ok(1), Err(Cause::SkillTooLarge)));
    assert_eq!(sized(&[262_144; 4]), Ok(4));
    assert_eq!(sized(&[262_144, 262_144, 262_144, 262_144, 1]), Err(Cause::SetTooLarge));
}

#[test]
fn any_one_fault_rejects_the_whole_set() {
    use Cause::*;
    type Spoil = fn(&mut Draft);
    let cases: &[(Spoil, Cause, &str)] = &[
        (|draft| draft.entries[1].1 = b"twO".into(), InvalidSnapshot, "s001/SKILL.md does not match"),
        (|draft| draft.manifest["skills"][0]["files"][0]["size"] = json!(2), InvalidSnapshot, "does not match"),
        (|draft| drop(draft.entries.pop()), InvalidSnapshot, "lacks s001/SKILL.md"),
        (|draft| draft.add("s001/extra.md", b""), InvalidSnapshot, "not in the manifest"),
        (|draft| draft.add("s001/SKILL.md", b"two"), InvalidSnapshot, "one name twice"),
        (|draft| draft.add("../x", b""), InvalidSnapshot, "unsafe path"),
        (|draft| draft.add("/x", b""), InvalidSnapshot, "unsafe path"),
        (|draft| draft.add("a\\b", b""), InvalidSnapshot, "unsafe path"),
        (|draft| draft.add("c:x", b""), InvalidSnapshot, "unsafe path"),
        (|draft| draft.add("a\x1bb", b""), InvalidSnapshot, "unsafe path"),
        (|draft| draft.add("a/", b"x"), InvalidSnapshot, "link or special"),
        (|draft| draft.entries[0].2 = 0o120_777, InvalidSnapshot, "link or special"),
        (|draft| (0..998).for_each(|n| draft.add(&n.to_string(), b"")), InvalidSnapshot, "over 1,000 entries"),
        (|draft| draft.add("big", &vec![0; 32 << 20]), InvalidSnapshot, "over 32 MiB"),
        (|draft| draft.manifest["revision"] = json!("r2"), InvalidSnapshot, "another revision"),
        (|draft| draft.manifest["skills"].as_array_mut().unwrap().reverse(), InvalidSnapshot, "out of order"),
        (|draft| draft.list(0, "SKILL.md/x", b""), InvalidSnapshot, "a file and a folder"),
        (|draft| draft.list(0, "A.md", b""), InvalidSnapshot, "out of order"),
        (|draft| draft.manifest["skills"][0]["name"] = json!("a/b"), InvalidSnapshot, "unsafe path"),
        (|draft| draft.manifest["schemaVersion"] = json!(2), UnsupportedServer, "schema version"),
        (|draft| draft.manifest["skills"][0]["files"] = json!([]), UnsupportedDescriptor, "has no SKILL.md"),
        (|draft| draft.manifest["skills"][0] = json!("s000"), UnsupportedDescriptor, "does not describe"),
        (|draft| *draft = Draft::of(&[b"one", b"\xc0\xaf"]), InvalidUtf8, "s001 is not UTF-8"),
        (|draft| draft.list(1, "scripts/run.sh", b""), Script, "s001 comes with scripts"),
        (|draft| draft.manifest["skills"][1]["files"][0]["role"] = json!("script"), Script, "s001"),
        (|draft| draft.manifest["skills"][1]["files"][0]["path"] = json!("./Scripts\\x"), Script, "s001"),
    ];
    for (spoil, cause, words) in cases {
        let mut draft = Draft::of(&[b"one", b"two"]);
        spoil(&mut draft);
        let fault = verified(&draft.pack()).unwrap_err();
        assert!(fault.cause == *cause && fault.detail.contains(words), "{words}: {fault:?}");
    }
}

#[test]
fn a_script_is_found_before_any_content_is_read() {
    let mut draft = Draft::of(&[b"one", b"two"]);
    draft.list(1, "scripts/run.sh", b"");
    draft.entries.clear();
    assert_eq!(verified(&draft.pack()).unwrap_err().cause, Cause::Script);
}

#[test]
fn damage_never_panics_and_never_changes_what_is_accepted() {
    let sound = Draft::of(&[b"one one one one", b"two"]).pack();
    let (expected, mut rng) = (verified(&sound).unwrap(), fastrand::Rng::with_seed(7));
    for _ in 0..3000 {
        let mut bytes = sound.clone();
        for _ in 0..rng.usize(1..4) {
            bytes[rng.usize(..sound.len())] = if rng.bool() { 0xff } else { rng.u8(..) };
        }
        bytes.truncate(rng.usize(..sound.len() * 8));
        assert!(bytes == sound || verify(&bytes, "r1", expected.etag.as_ref().unwrap(), Exclude::default()).is_err());
        if let Ok(snapshot) = verified(&bytes) {
            assert_eq!(snapshot.skills, expected.skills);
        }
    }
}
