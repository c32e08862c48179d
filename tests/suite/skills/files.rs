//! The files that come with skills, and collections that load only in part.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::*;

/// The folder that the instructions name for the files of the first skill that has any.
fn folder_in(instructions: &str) -> PathBuf {
    instructions.split_once("files are in ").expect(instructions).1.split(' ').next().unwrap().into()
}

/// The setting that a refusal spells out.
fn setting_in(ran: &Ran) -> &str {
    let setting = ran.err.split_once("To load the rest, set ").expect(&ran.err).1;
    &setting[..=setting.find(']').unwrap()]
}

fn with_reference(revision: &str, text: &str) -> Reply {
    Reply::snapshot(revision, &[("api/SKILL.md", "See references/api.md."), ("api/references/api.md", text)])
}

#[test]
fn a_session_keeps_the_files_that_were_verified_and_is_told_where() {
    let (world, registry) = start("");
    *registry.reply() = with_reference("r1", "Walrus API");
    let file = folder_in(&given(&world, spawn(&world, &["-n", "early"]))).join("references/api.md");
    let cached = folder_in(&given(&world, spawn(&world, &["--cached-skills"]))).join("references/api.md");
    *registry.reply() = with_reference("r2", "Heron API");
    sync(&world).ok();
    assert!(file != cached && file.metadata().unwrap().permissions().mode() & 0o777 == 0o400);
    assert_eq!([&file, &cached].map(|path| std::fs::read_to_string(path).unwrap()), ["Walrus API"; 2]);

    std::fs::remove_file(&file).unwrap();
    std::fs::write(&file, "Altered").unwrap();
    world.run(&["agent", "send", "early", "go"]);
    let screen = world.open(100, 30);
    screen.command("1");
    screen.see("exited");
    screen.command("R");
    screen.see("this session's copy");
}

#[test]
fn a_cache_from_before_files_were_kept_still_opens_and_is_fetched_whole() {
    let (world, registry) = start("");
    *registry.reply() = with_reference("r1", "Walrus API");
    sync(&world).ok();
    let [cache, state] = ["snapshot", "state"].map(|name| format!("cm/state/skills/team/{name}.json"));
    let [new, mut old_state] = [&cache, &state].map(|path| serde_json::from_str::<Value>(&world.read(path)).unwrap());
    let old =
        json!({ "revision": "r1", "etag": new["etag"], "skills": [{ "name": "api", "text": "Old." }] }).to_string();
    let digest = ring::digest::digest(&ring::digest::SHA256, old.as_bytes());
    old_state["cache_sha256"] = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
    old_state.as_object_mut().unwrap().remove("on_request");
    world.write(&cache, &old);
    world.write(&state, &old_state.to_string());
    assert!(given(&world, spawn(&world, &["--cached-skills"])).ends_with("Old.\n"));
    sync(&world).ok();
    assert!(folder_in(&given(&world, spawn(&world, &[]))).join("references/api.md").exists());
    assert_eq!(registry.answered(), ["200", "200"]);
}

#[test]
fn a_published_collection_loads_with_the_exclude_that_its_refusal_gives() {
    let files = [
        ("deploy/SKILL.md", "---\nname: deploy\ndisable-model-invocation: true\n---\nShip it."),
        ("docx/SKILL.md", "Run it."),
        ("docx/scripts/x.py", ""),
        ("pdf/SKILL.md", "Run it."),
        ("pdf/scripts/x.py", ""),
        ("style/SKILL.md", "Say walrus."),
        ("style/guide.md", "Tusks."),
    ];
    let (world, registry) = start("");
    *registry.reply() = Reply::snapshot("r1", &files);
    files.iter().for_each(|(path, text)| drop(world.write(&format!("published/skills/{path}"), text)));
    world.write("published/node_modules/m/SKILL.md", "Run it.");
    for set in [registry.config(), "[skills.team]\npaths = '~/published'\n".into()] {
        world.configure(&format!("{set}{READER}"));
        let refused = spawn(&world, &[]);
        refused.fails(4, "the skills docx, pdf come with scripts", r#"exclude = ["docx", "pdf"] under [skills.team]"#);
        assert_eq!(status(&world)["error"]["exclude"], json!(["docx", "pdf"]));

        world.configure(&format!("{set}{}\n{READER}", setting_in(&refused)));
        let text = given(&world, spawn(&world, &[]));
        assert!(
            text.contains("Say walrus.") && !["Run it.", "Ship it.", "deploy"].iter().any(|word| text.contains(word))
        );
        assert_eq!(
            (&status(&world)["skills"], &status(&world)["on_request"]),
            (&json!(["deploy", "style"]), &json!(["deploy"]))
        );
        let style = folder_in(&text);
        assert!(style.join("guide.md").exists() && style.with_file_name("deploy/SKILL.md").exists());
        assert!(!style.with_file_name("pdf").exists());
    }
}

#[test]
fn a_headless_run_reads_a_skills_file_without_approval() {
    let (world, mock) = crate::copilot::start();
    world.write("skills/api/SKILL.md", "See references/api.md.");
    world.write("skills/api/references/api.md", "Walrus API");
    ["SKILL.md", "scripts/x"].iter().for_each(|path| drop(world.write(&format!("skills/pdf/{path}"), "")));
    let run = |more: &str| {
        let prompt = json!(Mock::play(json!([["view", { "path": "../skills/1/api/references/api.md" }], "Read."])));
        let task = format!("prompt = {prompt}\nendpoint = 'local'\nskill_paths = 'skills'\n{more}");
        world.run(&["run", world.write("task.toml", &task).to_str().unwrap(), "--json"])
    };
    let refused = run("");
    refused.fails(4, "the skill pdf comes with scripts", "exclude_skills");
    let report: Value = serde_json::from_str(&run(setting_in(&refused)).ok()).unwrap();
    assert_eq!(report["warnings"], json!([]));
    let told = mock.turn_with("Walrus API");
    assert_eq!(folder_in(&told), PathBuf::from(report["output"].as_str().unwrap()).with_file_name("skills/1/api"));
}
