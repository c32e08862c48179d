//! Drives each real agent CLI on a mock endpoint. `scripts/test live` installs them and runs this.
//!
//! With `CODEMAN_RECORD=1` it also rewrites `tests/recordings/MODE`, which the usual tests replay.
#![allow(clippy::unwrap_used)]

mod clamp;
mod endpoints;
mod mcp;
mod recorder;
mod remote;
mod screenshot;
mod servers;
mod skills;
#[path = "../suite/support/mod.rs"]
mod support;
mod worktrees;

use endpoints::{
    an_exact_url_with_a_query_and_an_unlisted_model_work_or_are_refused,
    from_a_lived_in_home_all_goes_to_the_endpoint_and_its_secrets_stay_there,
    it_lasts_forty_long_turns_in_a_32k_window,
};
use recorder::Recorder;
use remote::it_is_driven_and_restored_on_a_distant_host;
use servers::it_gets_a_reply_from_llama_cpp;
use support::{KEY, LivedIn, MODEL, Mock, World, until, until_equal};

fn start(mode: &str) -> (World, Mock) {
    let (mut world, mock) = (World::with_copilot(), Mock::start());
    world.configure(&mock.config());
    world.set("LOCAL_KEY", KEY);
    if mode != "copilot" {
        world.install(mode);
    }
    (world, mock)
}

/// Where a scenario's tabs get their answers.
struct Stage {
    world: World,
    mock: Mock,
    mode: String,
    is_on_endpoint: bool,
}

impl Stage {
    fn on_an_endpoint(mode: &str) -> Self {
        let (world, mock) = start(mode);
        Self { world, mock, mode: mode.into(), is_on_endpoint: true }
    }

    /// As signed-in users run: in a home that has been used, on the provider that the CLI's own settings name.
    fn on_its_own_provider(mode: &str) -> (Self, Mock) {
        let (mut world, _) = start(mode);
        let home = LivedIn::new(&mut world);
        home.settle(&mut world, mode);
        (Self { world, mock: home.own, mode: mode.into(), is_on_endpoint: false }, home.proxy)
    }

    fn spawn(&self, more: &[&str]) -> String {
        let provider: &[&str] = if self.is_on_endpoint { &["--endpoint", "local"] } else { &[] };
        self.world.spawn(&[&["-m", &self.mode], provider, more].concat())
    }

    /// One field of the last tab, which is the one that a scenario drives.
    fn last(&self, field: &str) -> serde_json::Value {
        self.world.listed(field).pop().unwrap()
    }
}

/// A command that every CLI with approvals asks about.
fn needs_approval(file: &str) -> String {
    format!("RUN node -e 'fs.writeFileSync(\"{file}\", \"\"); console.log(6*7)' # ask")
}

fn from_launch_to_resume(mode: &str) {
    launch_to_resume(&Stage::on_an_endpoint(mode));
}

fn from_launch_to_resume_on_its_own_provider_beside_another_tab(mode: &str) {
    let (stage, _proxy) = Stage::on_its_own_provider(mode);
    let other = &stage.spawn(&["-n", "other"]);
    assert_eq!(stage.world.ask(other, "SAY on my own"), "Answer: on my own");
    launch_to_resume(&stage);
    assert_eq!(stage.world.agent(&["read", other, "--full"]).ok(), "> SAY on my own\n\nAnswer: on my own");
}

fn launch_to_resume(stage: &Stage) {
    let (world, mock, mode) = (&stage.world, &stage.mock, stage.mode.as_str());
    let id = &stage.spawn(&["-n", "worker"]);
    let recorder = Recorder::new(world, mode, id).saving_only_if(stage.is_on_endpoint);
    recorder.at_each_width("idle", "fresh");
    assert_eq!(world.agent(&["read", id]).ok(), "");
    assert_eq!(world.ask(id, "Keep a walrus in mind, will you?\nSAY one\\n\\ntwo"), "Answer: one\n\ntwo");
    assert!(mock.turn_with("walrus").contains("Keep a walrus in mind, will you?\\nSAY one"));
    assert_eq!(stage.last("model"), MODEL);
    assert_eq!(world.ask(id, "COUNT 140").lines().filter(|line| line.starts_with("row-")).count(), 140);
    let marks = "esc to interrupt, esc to cancel, Working… [stop] Do you want to proceed? ❯ 1. Yes, Allow once";
    assert_eq!(world.ask(id, &format!("SAY {marks}")), format!("Answer: {marks}"));
    recorder.at_each_width("idle", "quoting");

    world.agent(&["send", id, "HOLD SAY late"]).ok();
    recorder.at_each_width("working", "held");
    let stopped = world.agent(&["interrupt", id]);
    assert_eq!((stopped.code, stage.last("status")), (0, "idle".into()), "{stopped:?}\n{}", world.screen_of(id));
    mock.release();
    let long = "a line of a long task\n".repeat(200) + "SAY got it";
    assert_eq!(world.ask(id, &long), "Answer: got it");
    assert!(mock.turn_with("got it").contains(&long.replace('\n', "\\n")));

    world.tmux(&["set-buffer", "my own thought", ";", "paste-buffer", "-p", "-t", id]);
    until("the draft", || world.screen_of(id), |screen| screen.contains("my own thought"));
    recorder.at_each_width("idle", "draft");
    world.agent(&["send", id, "SAY no"]).fails(4, "unsent text", "Look at its tab");
    world.tmux(&["send-keys", "-t", id, "C-u"]);
    until("no draft", || world.screen_of(id), |screen| !screen.contains("my own thought"));

    if mode == "pi" {
        assert_eq!(world.ask(id, &needs_approval("approved")), "The tool printed 42");
    } else {
        world.agent(&["send", id, &needs_approval("denied"), "--wait"]).fails(2, "blocked", "answer it in its tab");
        recorder.at_each_width("blocked", "approval");
        world.agent(&["send", id, "yes"]).fails(4, "nothing was sent", "answer it in its tab");
        let ui = world.open(150, 40);
        ui.command(&world.listed("id").len().to_string());
        for (key, file) in [("d", "denied"), ("y", "approved")] {
            if key == "y" {
                world.agent(&["send", id, &needs_approval(file), "--until", "blocked"]).ok();
            }
            until("the question", || stage.last("question").to_string(), |question| question.contains(file));
            ui.see("worker !");
            // Some CLIs say that they are blocked before they draw the dialog that could be answered.
            ui.see(&format!("    {:.12}", stage.last("question").as_str().unwrap()));
            ui.command("w\r");
            ui.see("worker asks");
            ui.send(key);
            ui.see("worker ○");
            world.agent(&["wait", id]).ok();
        }
        assert_eq!(world.agent(&["read", id]).ok(), "The tool printed 42");
    }
    assert!(world.project.join("approved").exists() && !world.project.join("denied").exists());
    recorder.store();

    world.agent(&["rm", id]).ok();
    let model = if stage.is_on_endpoint { "mock-large".into() } else { LivedIn::model(mode, "mock-large") };
    let id = &stage.spawn(&["--continue", "--model", &model]);
    assert_eq!(world.ask(id, "SAY and now"), "Answer: and now");
    assert!(mock.turn_with("and now").contains("walrus"));
    // OpenCode resumes with the model that it had, as long as it still has that one.
    until_equal(|| stage.last("model"), if mode == "opencode" && !stage.is_on_endpoint { MODEL } else { "mock-large" });
    assert!(world.agent(&["read", id, "--full"]).ok().starts_with("> Keep a walrus"));
    assert_eq!(mock.refused().iter().find(|refusal| refusal.contains("wrong key")), None);
}

fn two_in_one_folder_keep_their_own_conversations_through_a_power_cut(mode: &str) {
    two_through_a_power_cut(&Stage::on_an_endpoint(mode));
}

fn two_on_their_own_provider_keep_their_own_conversations_through_a_power_cut(mode: &str) {
    let (stage, _proxy) = Stage::on_its_own_provider(mode);
    two_through_a_power_cut(&stage);
}

/// Some CLIs would run every tab's work in one server, under whichever tab came first.
fn a_tabs_command_outlives_another_tab_and_ends_with_its_own(mode: &str) {
    let (mut stage, _proxy) = Stage::on_its_own_provider(mode);
    stage.world.allow_unattended_claude();
    let world = &stage.world;
    let mut earlier = stage.spawn(&["--allow-all"]);
    assert_eq!(world.ask(&earlier, "SAY first"), "Answer: first");
    let conversation = stage.last("conversation").as_str().unwrap().to_owned();
    let mut ways = vec![vec![], vec!["--resume", &conversation]];
    if !["copilot", "gemini", "omp"].contains(&mode) {
        ways.push(vec!["--fork", &conversation]);
    }
    for way in ways {
        let later = stage.spawn(&[&["--allow-all"], &way[..]].concat());
        world.agent(&["send", &later, "RUN node -e 'setInterval(() => {}, 9)' 987"]).ok();
        until_equal(|| world.running("987").len(), 1);
        world.agent(&["rm", &earlier]).ok();
        assert_eq!(world.running("987").len(), 1, "{way:?}");
        earlier = stage.spawn(&["--allow-all"]);
        world.agent(&["rm", &later]).ok();
        assert_eq!(world.running("987").len(), 0, "{way:?}");
    }
}

fn two_through_a_power_cut(stage: &Stage) {
    let (world, mock, mode) = (&stage.world, &stage.mock, stage.mode.as_str());
    let ids = [(); 2].map(|()| stage.spawn(&[]));
    std::thread::scope(|scope| {
        for id in &ids {
            scope.spawn(move || {
                assert_eq!(world.ask(id, "SAY the same"), "Answer: the same");
                for round in 0..4 {
                    assert_eq!(world.ask(id, &format!("SAY {id} {round}")), format!("Answer: {id} {round}"));
                }
            });
        }
    });
    let command = if ["claude", "gemini"].contains(&mode) { "/clear" } else { "/new" };
    world.agent(&["send", &ids[0], command, "--wait"]).ok();
    assert_eq!(world.ask(&ids[0], "SAY afresh"), "Answer: afresh");
    assert_eq!(world.agent(&["read", &ids[0], "--full"]).ok(), "> SAY afresh\n\nAnswer: afresh");
    assert_eq!(world.agent(&["read", &ids[1]]).ok(), format!("Answer: {} 3", ids[1]));

    world.kill_everything();
    world.run(&["restore"]).ok();
    for (id, own, other) in
        [(&ids[0], "SAY afresh", "SAY the same"), (&ids[1], &format!("SAY {} 3", ids[1]), "SAY afresh")]
    {
        assert_eq!(world.ask(id, &format!("SAY back in {id}")), format!("Answer: back in {id}"));
        let history = mock.turn_with(&format!("SAY back in {id}"));
        assert!(history.matches(own).count() > 0 && !history.contains(other));
    }
    if !["copilot", "gemini", "omp"].contains(&mode) {
        let original = world.json(&["past", "afresh"])[0]["id"].as_str().unwrap().to_owned();
        let fork = world.spawn(&["--fork", &original]);
        assert!(!world.screen_of(&fork).contains("Ask anything"), "OpenCode has yet to open the fork");
        assert_eq!(world.ask(&fork, "SAY in the fork"), "Answer: in the fork");
        assert!(mock.turn_with("in the fork").contains("SAY afresh"));
        assert_ne!(world.listed("conversation")[2], original);
    }
}

fn a_first_prompt_counts_as_sent_before_it_is_answered(mode: &str) {
    let (world, mock) = start(mode);
    let id = &world.spawn(&["-m", mode, "--endpoint", "local"]);
    world.agent(&["send", id, "HOLD SAY late"]).ok();
    world.agent(&["wait", id, "--until", "working"]).ok();
    mock.release();
    world.agent(&["wait", id, "--match", "Answer: late"]).ok();
}

fn trust_is_left_to_the_user_and_a_failed_turn_fails(mode: &str) {
    let (world, _mock) = start(mode);
    if !["opencode", "omp"].contains(&mode) {
        world.write("elsewhere/.agents/skills/a/SKILL.md", "---\nname: a\ndescription: A skill\n---\nText\n");
        assert!(world.command("git").args(["init", "-q", "../elsewhere"]).status().unwrap().success());
        let ran = world.agent(&["spawn", "~/elsewhere", "-m", mode, "--endpoint", "local"]);
        assert_eq!(ran.code, 2, "{}", world.screen_of(ran.out.trim()));
        Recorder::new(&world, mode, ran.out.trim()).at_each_width("blocked", "trust");
        until_equal(|| world.listed("reason"), ["trust"]);
        world.agent(&["rm", ran.out.trim()]).ok();
    }
    let id = &world.spawn(&["-m", mode, "--endpoint", "local"]);
    let ran = world.agent(&["send", id, "SAY FAIL", "--wait"]);
    // Gemini asks whether to try again.
    let (code, cause) = if mode == "gemini" { (2, "is blocked") } else { (1, "the turn of w1-myapp failed") };
    assert!(ran.code == code && ran.err.contains(cause), "{ran:?}\n{}", world.screen_of(id));
}

fn the_run_menu_runs_it_unattended_with_a_first_prompt(mode: &str) {
    let (mut world, _mock) = start(mode);
    world.allow_unattended_claude();
    world.write("cm/state/choices.json", &serde_json::json!({ "mode": mode, "endpoint": "local" }).to_string());
    let ui = world.open(120, 40);
    ui.see("Its own sign-in");
    ui.send(format!("\x1b[Z-x {}\x12", needs_approval("made").replace(" # ask", "")));
    ui.see("The tool printed 42");
    ui.see("unattended");
    let id = world.listed("id")[0].as_str().unwrap().to_owned();
    let stopped = world.agent(&["wait", &id, "--until", "stop"]);
    assert_eq!(stopped.code, if ["gemini", "opencode"].contains(&mode) { 4 } else { 0 }, "{stopped:?}");
    world.agent(&["wait", &id]).ok();
    assert_eq!(world.agent(&["read", &id]).ok(), "The tool printed 42");
}

fn skills_are_added_to_its_own_instructions_or_refused(mode: &str) {
    let (world, mock) = start(mode);
    world.configure(&format!("{}[skills.team]\npaths = '~/skills'", mock.config()));
    let own = ["myapp/AGENTS.md", "myapp/CLAUDE.md"];
    own.iter().for_each(|file| drop(world.write(file, "Mind the project.")));
    for (text, more) in [("Mind the walrus.", &[][..]), ("Mind the heron.", &["--continue"])] {
        world.write("skills/a/SKILL.md", text);
        let args = [&["-m", mode, "--endpoint", "local", "--skills", "team"], more].concat();
        if ["codex", "gemini", "grok"].contains(&mode) {
            return world.agent(&[&["spawn"], &args[..]].concat()).fails(4, "cannot take skills: it ", "Leave");
        }
        let id = world.spawn(&args);
        world.agent(&["send", &id, &format!("SAY {}", more.len())]).ok();
        until_equal(|| world.agent(&["read", &id]).ok(), format!("Answer: {}", more.len()));
        assert!(mock.turn_with(text).contains("Mind the project."));
        world.agent(&["rm", &id]).ok();
    }
}

/// Some CLIs then draw another composer.
fn it_is_read_on_a_terminal_that_tells_its_colours(mode: &str) {
    let (world, _mock) = start(mode);
    let viewer = support::Viewer { colors: Some(("dcdc/dfdf/e4e4", "1616/1818/1d1d")), ..Default::default() };
    let _ui = world.open_on(viewer, 140, 40);
    until("the colours", || world.tmux(&["show", "-g", "window-style"]), |style| style.contains("#16181d"));
    let id = &world.spawn(&["-m", mode, "--endpoint", "local"]);
    assert_eq!(world.ask(id, "1. First\n\nSAY 1. Trust and continue"), "Answer: 1. Trust and continue");
    assert_eq!(world.listed("model"), [MODEL]);
    if mode != "pi" {
        world.agent(&["send", id, &needs_approval("denied"), "--until", "blocked"]).ok();
        until("the question", || world.listed("question")[0].to_string(), |question| question.contains("denied"));
        world.agent(&["interrupt", id]).ok();
    }
    world.tmux(&["set-buffer", "my own thought", ";", "paste-buffer", "-p", "-t", id]);
    until("the draft", || world.screen_of(id), |screen| screen.contains("my own thought"));
    world.agent(&["send", id, "SAY no"]).fails(4, "unsent text", "Look at its tab");
}

macro_rules! for_each_cli {
    ($($mode:ident),*) => {$(
        mod $mode {
            for_each_cli!($mode: from_launch_to_resume, two_in_one_folder_keep_their_own_conversations_through_a_power_cut,
                trust_is_left_to_the_user_and_a_failed_turn_fails, the_run_menu_runs_it_unattended_with_a_first_prompt,
                skills_are_added_to_its_own_instructions_or_refused, it_is_read_on_a_terminal_that_tells_its_colours,
                a_first_prompt_counts_as_sent_before_it_is_answered, it_is_driven_and_restored_on_a_distant_host);
            for_each_cli!($mode: on providers);
        }
    )*};
    ($mode:ident: on providers) => {
        for_each_cli!($mode: from_a_lived_in_home_all_goes_to_the_endpoint_and_its_secrets_stay_there,
            an_exact_url_with_a_query_and_an_unlisted_model_work_or_are_refused, it_lasts_forty_long_turns_in_a_32k_window,
            from_launch_to_resume_on_its_own_provider_beside_another_tab,
            two_on_their_own_provider_keep_their_own_conversations_through_a_power_cut,
            a_tabs_command_outlives_another_tab_and_ends_with_its_own, it_gets_a_reply_from_llama_cpp);
    };
    ($mode:ident: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            super::$test(stringify!($mode));
        }
    )*};
}

for_each_cli!(claude, codex, gemini, opencode, pi, omp, grok);

/// The usual suite has the rest for Copilot.
mod copilot {
    for_each_cli!(copilot: on providers);
}

#[test]
fn copilot_drives_a_worker_of_another_cli_through_its_shell_tool() {
    let (world, _mock) = start("claude");
    let id = world.spawn(&["--endpoint", "local", "--allow-all"]);
    world.script("task", "w=$(codeman agent spawn -m claude --endpoint local) && codeman agent send $w -u stop 'SAY from below' && codeman agent read $w");
    assert_eq!(world.ask(&id, "RUN ~/task"), "The tool printed Answer: from below");
    assert_eq!(world.listed("mode"), ["copilot", "claude"]);
}
