//! Each CLI that takes skills can read their files, and asks for no approval to do so.

use crate::start;

fn it_reads_a_skills_file_where_it_is_told(mode: &str) {
    let (mut world, mock) = start(mode);
    // Copilot reads the folder for temporary files without asking, and this home is in it.
    let temporary = world.write("tmp/.keep", "").with_file_name("");
    world.set("TMPDIR", temporary.to_str().unwrap());
    world.configure(&format!("{}[skills.team]\npaths = '~/skills'", mock.config()));
    world.write("skills/api/SKILL.md", "See references/api.md.");
    world.write("skills/api/references/api.md", "Walrus API\n");
    // Each CLI's usual approvals, in place of those that ask about every command. Claude denies what it would ask.
    world.write(
        ".claude/settings.json",
        r#"{ "permissions": { "defaultMode": "dontAsk", "disableAutoMode": "disable" } }"#,
    );
    world.write(".config/opencode/opencode.json", "{}");
    world.write(".omp/agent/config.yml", "");
    let id = world.spawn(&["-m", mode, "--endpoint", "local", "--skills", "team"]);
    assert_eq!(world.ask(&id, "SAY ready"), "Answer: ready");
    let told = mock.turn_with("See references/api.md.");
    let folder = told.split_once("skill's files are in ").unwrap().1.split(' ').next().unwrap();
    assert_eq!(world.ask(&id, &format!("RUN cat {folder}/references/api.md")), "The tool printed Walrus API");

    // That opens no other folder. Pi and OMP ask about none.
    if !["pi", "omp"].contains(&mode) {
        let private = world.write("private/note", "Heron secret\n");
        let ran = world.agent(&["send", &id, &format!("RUN cat {}", private.display()), "--wait"]);
        assert_eq!(ran.code, if mode == "claude" { 0 } else { 2 }, "{ran:?}");
        assert!(mock.chats().iter().all(|chat| !chat.to_string().contains("Heron secret")));
    }
}

macro_rules! for_each_cli {
    ($($mode:ident),*) => {$(
        #[test]
        fn $mode() {
            it_reads_a_skills_file_where_it_is_told(stringify!($mode));
        }
    )*};
}

for_each_cli!(copilot, claude, opencode, pi, omp);
