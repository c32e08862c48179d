//! A mistake in the config while agents run.

use crate::support::{World, until_equal};

#[test]
fn running_agents_stay_within_reach_and_nothing_is_launched() {
    let world = World::new();
    for mistake in
        ["[ui]\nthme = 'dark'", "[ui]\ntheme = 'dark", "[agents.new]\nlabel = 'x'", "[cases.a]\nfolder = 'a'"]
    {
        world.configure("");
        let id = &world.spawn(&["-m", "shell", "-n", "one"]);
        until_equal(|| world.screen_of(id).trim().to_owned(), "$");
        world.configure(mistake);
        assert_eq!(world.ask("one", "echo reached"), "reached");
        for args in [&["ls"][..], &["read", "one"], &["wait", "one"], &["interrupt", "one"]] {
            let ran = world.agent(args);
            assert!(ran.code == 0 && ran.err.contains("config.toml:"), "{ran:?}");
        }
        world.agent(&["spawn", "-m", "shell"]).fails(1, "config.toml:", "Correct that line");
        world.agent(&["rm", "one"]).ok();
        // With no agent to reach, it is an error as ever.
        world.agent(&["ls"]).fails(1, "config.toml:", "Correct that line");
    }
}

#[test]
fn the_ui_opens_with_the_rest_of_the_config_and_launches_once_it_is_corrected() {
    for (mistake, cause) in [("[ui]\nthme = 'dark'", "unknown key `thme`"), ("[keys]\nnothing = 'z'", "nothing")] {
        let world = World::new();
        let probe = world.probe("one");
        world.configure(mistake);
        let screen = world.open(150, 30);
        screen.see(cause);
        screen.send("typed");
        probe.await_typed("typed");
        if mistake.contains("thme") {
            screen.command("c");
            screen.see("Correct that line");
            screen.send("\x03");
            screen.see_no("Correct that line");
        }
        world.configure("");
        screen.command("c");
        until_equal(|| world.listed("mode"), ["probe", "shell"]);
    }
}
