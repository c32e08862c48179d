//! A conversation that was held in a worktree goes on after the worktree has been finished.

use super::start;
use super::support::{until, until_equal};

/// A CLI's log names the folder that the conversation was held in, and several CLIs go back there by themselves.
fn goes_on_in(mode: &str, folder: &str) {
    let (mut world, mock) = start(mode);
    // Otherwise Claude Code refuses to skip its approvals for root, and asks whether that is meant.
    world.set("IS_SANDBOX", "1");
    world.write(".claude/settings.json", r#"{"skipDangerousModePermissionPrompt":true}"#);
    let git = "git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first";
    assert!(world.command("sh").args(["-c", git]).status().unwrap().success());
    let id = &world.spawn(&["-m", mode, "--endpoint", "local", "--worktree", "fix/login"]);
    assert_eq!(world.ask(id, "SAY walrus"), "Answer: walrus");
    let conversation = world.listed("conversation")[0].as_str().unwrap().to_owned();
    world.run(&["worktree", "finish", "fix/login", "--close"]).ok();
    if folder != PROJECT {
        world.agent(&["spawn", "~/myapp", "--resume", &conversation]).fails(4, "only in the", "--worktree fix-login");
    }

    let ui = world.open(120, 40);
    ui.see("─ Run ─");
    ui.command("s");
    ui.see("~/myapp [fix-login]");
    ui.send("\r");
    ui.see(if folder == PROJECT { "the project's own folder" } else { "goes on only there" });
    // This runs it unattended.
    ui.send("\x12");
    let ids = until("the tab", || world.listed("id"), |ids| ids.len() == 1);
    let id = ids[0].as_str().unwrap();
    world.agent(&["wait", id]).ok();
    world.agent(&["send", id, "RUN pwd"]).ok();
    until_equal(|| world.agent(&["read", id]).ok(), format!("The tool printed {}", world.home.join(folder).display()));
    assert!(mock.turn_with("RUN pwd").contains("walrus"));
}

const PROJECT: &str = "myapp";
const WORKTREE: &str = "myapp/.codeman/worktrees/fix-login";

macro_rules! for_each_cli {
    ($($mode:ident: $folder:expr),*) => {$(
        #[test]
        fn $mode() {
            goes_on_in(stringify!($mode), $folder);
        }
    )*};
}

for_each_cli!(copilot: PROJECT, claude: PROJECT, codex: PROJECT);
for_each_cli!(gemini: WORKTREE, grok: WORKTREE, opencode: WORKTREE, omp: WORKTREE, pi: WORKTREE);
