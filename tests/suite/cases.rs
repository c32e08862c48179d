//! Agents on SSH hosts and in containers.

use serde_json::{Value, json};

use crate::support::{Container, KEY, Machine, World, is_root, until, until_equal};

fn statuses(world: &World) -> Vec<Value> {
    world.listed("status")
}

#[test]
fn a_case_of_this_machine_is_a_name_for_a_folder() {
    let world = World::new();
    world.write("work/api/file", "");
    world.run(&["case", "add", "Work", "~/work"]).ok();
    world.run(&["case", "add", "work", "."]).fails(1, "already exists", "another name");
    world.run(&["case", "add", "far", "--ssh=-oProxyCommand=x"]).fails(1, "does not start with a dash", "For example");
    world.run(&["case", "add", "box", "--run-arg=--privileged"]).fails(1, "no privileged mode", "For example");
    world.spawn(&["work", "-m", "shell"]);
    world.spawn(&["work:api", "-m", "shell"]);
    assert_eq!(world.listed("cwd"), [json!(world.home.join("work")), json!(world.home.join("work/api"))]);
    assert_eq!(world.json(&["case", "ls"])[0]["folder"], "~/work");
    world.run(&["case", "rm", "work"]).ok();
    assert_eq!(world.json(&["case", "ls"]), json!([]));
}

#[test]
fn one_ui_has_copilot_in_a_worktree_on_an_ssh_host_and_in_a_container() {
    if !is_root() {
        return;
    }
    let mut world = World::with_copilot();
    world.set("LOCAL_KEY", KEY);
    world.set("COPILOT_GITHUB_TOKEN", "stays-here");
    let far = Machine::start(&world, "far", World::with_copilot());
    let (mock, container) = (far.mock_for(&world), Container::add(&world).with_copilot());
    let git = "git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first";
    [&world, &far.world]
        .iter()
        .for_each(|world| assert!(world.command("sh").args(["-c", git]).status().unwrap().success()));

    let screen = world.open(150, 40);
    let places: [&[&str]; 3] = [&["--worktree", "topic"], &["far", "--worktree", "theirs"], &["box"]];
    let ids = places.map(|place| world.spawn(&[place, &["--endpoint", "local"]].concat()));
    for (index, id) in ids.iter().enumerate() {
        assert_eq!(world.ask(id, &format!("SAY hello {id}")), format!("Answer: hello {id}"));
        screen.see(&format!("{} ▲ ", index + 1));
        screen.send(format!("\x1b{}", index + 1));
        screen.see(&format!("Answer: hello {id}"));
        screen.send("\x1b[200~RUN touch made && echo \"[$COPILOT_GITHUB_TOKEN]\"\x1b[201~\r");
        screen.see("approval !");
        // It can be answered from the side pane once its question has been read from the log.
        screen.see("shell: touch made && echo");
        screen.command("w\r");
        screen.see("Approve once");
        screen.send("y");
        screen.see(if index == 0 { "The tool printed [" } else { "The tool printed []" });
        world.agent(&["wait", id]).ok();
    }
    assert!(world.project.join("made").exists());
    assert_eq!(world.json(&["worktree", "ls", "far"])[0]["untracked"], 1);
    // Every process of this test, in the container too, has one of the two homes in its environment.
    for process in std::fs::read_dir("/proc").unwrap().flatten() {
        let [argv, env] = ["cmdline", "environ"].map(|file| {
            String::from_utf8_lossy(&std::fs::read(process.path().join(file)).unwrap_or_default()).into_owned()
        });
        let is_ours = [&world, &far.world].iter().any(|world| env.contains(world.home.to_str().unwrap()));
        assert!(!(is_ours && argv.contains(KEY)), "{argv}");
    }
    assert_eq!(far.logins(), 1);
    assert!(world.json(&["timeline", &ids[1]])["resources"]["processes"].as_u64().unwrap() > 1);
    // `past` and `restore` each leave out a host that is slow to answer.
    let cases = || {
        let mut cases: Vec<String> =
            world.json(&["past", "hello"]).as_array().unwrap().iter().map(|past| past["case"].to_string()).collect();
        cases.sort();
        cases
    };
    until_equal(cases, ["\"box\"", "\"far\"", "null"]);

    // The other host and the container go down.
    far.tmux(&["kill-server"]);
    container.podman(&["stop", "--all"]);
    until_equal(|| world.json(&["restore", "--list"]).as_array().unwrap().len(), 2);
    let mut restored = 0;
    let restore = || {
        restored += world.json(&["restore"]).as_array().unwrap().len();
        restored
    };
    until_equal(restore, 2);
    for id in &ids[1..] {
        assert_eq!(world.ask(id, &format!("SAY back {id}")), format!("Answer: back {id}"));
        assert!(mock.turn_with(&format!("back {id}")).contains(&format!("hello {id}")));
    }
    screen.see("3 ▲ ");
    screen.send("\x1b3");
    screen.see(&format!("Answer: back {}", ids[2]));

    world.run(&["case", "rm", "box"]).fails(4, "still has the tab", "Close its tabs");
    ids[1..].iter().for_each(|id| drop(world.agent(&["rm", id]).ok()));
    assert_eq!(far.world.running("--resume"), []);
    world.run(&["case", "rm", "box"]).ok();
    assert_eq!(container.podman(&["ps", "--all", "--quiet"]), "");
}

#[test]
fn copilot_is_interrupted_over_a_link_that_is_slower_than_its_double_escape() {
    if !is_root() {
        return;
    }
    let mut world = World::new();
    world.set("LOCAL_KEY", KEY);
    let far = Machine::start(&world, "far", World::with_copilot());
    let mock = far.mock_for(&world);
    far.delay(&world, "far", std::time::Duration::from_millis(150));
    let id = world.spawn(&["far", "--endpoint", "local"]);
    world.agent(&["send", &id, "HOLD"]).ok();
    until_equal(|| mock.chats().len(), 1);
    assert_eq!(world.json(&["agent", "interrupt", &id])["status"], "idle");
    mock.release();
    assert_eq!(world.ask(&id, "SAY on we go"), "Answer: on we go");
}

#[test]
fn what_does_not_travel_is_refused_and_text_stays_text() {
    if !is_root() {
        return;
    }
    let mut world = World::new();
    world.set("MINE", "secret");
    let far = Machine::start(&world, "far", World::new());
    for option in [&["--allow-all"][..], &["--model", "m"], &["--env", "COPILOT_X=1"]] {
        world.agent(&[&["spawn", "far"], option].concat()).fails(4, "does not travel", "Leave that option out");
    }
    world.agent(&["spawn", "far"]).fails(1, "not installed on far", "Install it there");
    world.agent(&["spawn", "far:absent", "-m", "shell"]).fails(1, "far has no such folder", "Create the folder");
    let odd = "it's $(touch x) `y` \\ \"é\" #{pid};";
    far.world.write(&format!("myapp/{odd}/file"), "");
    let id = world.spawn(&[&format!("far:{odd}"), "-m", "shell", "-n", odd]);
    until("its prompt", || far.tmux(&["capture-pane", "-p", "-t", &id]), |screen| screen.contains('$'));
    world.agent(&["send", odd, "echo \"[$MINE] $FROM_PROFILE ${PWD##*/}\"", "--wait"]).ok();
    assert_eq!(world.agent(&["read", &id]).ok(), format!("[] yes {odd}"));

    // ssh's own escape, a paste and a selection.
    let screen = world.open(100, 30);
    screen.see(&format!("[] yes {odd}"));
    screen.send("\r~.\x15\x1b[200~echo pasted-$((6*7))\x1b[201~\r");
    let (x, y) = screen.see("pasted-42");
    screen.drag((x, y), (x + 8, y));
    until_equal(|| screen.last_copy(), "pasted-42");

    // Another machine with the same case finds the agent.
    drop(screen);
    std::fs::remove_dir_all(world.home.join("cm/state/remote-sessions")).unwrap();
    assert_eq!(world.listed("id").len(), 0);
    world.run(&["case", "connect", "far"]).ok();
    assert_eq!(world.listed("name"), [odd]);
}

fn lock_key(world: &World) {
    let mut command = world.command(which::which("ssh-keygen").unwrap());
    command.args(["-q", "-p", "-N", "open sesame", "-f"]).arg(world.home.join("key"));
    assert!(command.output().unwrap().status.success());
}

#[test]
fn a_jump_host_asks_in_a_dialog_and_never_over_the_ui() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let mut far = Machine::start(&world, "far", World::new());
    let direct = world.read("ssh_config");
    world.write("ssh_config", &format!("{direct}ProxyJump hop\n{}", direct.replace("Host far", "Host hop")));
    world.spawn(&["far", "-m", "shell"]);
    assert_eq!(far.logins(), 2);
    let screen = world.open(100, 40);
    screen.see("w1-myapp ○");

    lock_key(&world);
    far.stop_sshd();
    far.start_sshd();
    screen.see("its jump host has a question");
    assert!(!screen.received().contains("passphrase"));
    screen.send("\r");
    for logins in [3, 4] {
        screen.see("Enter passphrase");
        screen.send("open sesame");
        screen.see("•••••••••••");
        screen.send("\r");
        until_equal(|| far.logins(), logins);
        screen.see_no("•••••••••••");
    }
    screen.see("w1-myapp ○");
}

#[test]
fn a_new_host_key_is_the_users_to_accept_and_a_changed_one_is_refused() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let far = Machine::start(&world, "far", World::new());
    world.write("known_hosts", &format!("{} {}", far.address, world.read("key.pub")));
    world.agent(&["spawn", "far", "-m", "shell"]).fails(1, "its host key has changed", "answer ssh");
    world.write("known_hosts", "");
    world.agent(&["spawn", "far", "-m", "shell"]).fails(1, "Host key verification failed", "answer ssh");
    lock_key(&world);

    let screen = world.open(100, 40);
    screen.see_run_menu_rest_on_the_shell();
    screen.click(screen.see("$ Shell"));
    screen.click(screen.see("ssh far"));
    screen.send("\r");
    screen.see("key fingerprint is");
    screen.send("yes\r");
    screen.see("Enter passphrase");
    screen.send("open sesame");
    screen.see("•••••••••••");
    screen.send("\r");
    screen.see("1 $ w1-myapp ○");
    screen.send("echo $HOME\r");
    screen.see(&format!("{}\n", far.world.home.display()));
    assert!(world.read("known_hosts").contains("ssh-ed25519") && !screen.received().contains("sesame"));
}

#[test]
fn ten_hosts_with_ten_tabs_each_come_through_a_cut_link_a_restart_and_delay() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let mut hosts: Vec<Machine> = (0..10).map(|n| Machine::start(&world, &format!("h{n}"), World::new())).collect();
    hosts[2].delay(&world, "h2", std::time::Duration::from_millis(100));
    std::thread::scope(|scope| {
        for host in 0..10 {
            let world = &world;
            scope.spawn(move || {
                (0..10).for_each(|tab| {
                    drop(world.spawn(&[&format!("h{host}"), "-m", "shell", "-n", &format!("h{host}-t{tab}")]))
                })
            });
        }
    });
    until_equal(|| statuses(&world), ["idle"; 100]);
    let screen = world.open(120, 30);
    let visit = |tab: &str, word: &str| {
        screen.command(&format!(" {tab}\r"));
        screen.see(&format!("{tab} ○"));
        screen.send(format!("echo {word}-$((6*7))\r"));
        screen.see(&format!("{word}-42"));
    };
    // More than the ten channels of one connection.
    (0..10).for_each(|tab| visit(&format!("h0-t{tab}"), &format!("tab{tab}")));
    visit("h2-t5", "slow");
    assert!(hosts.iter().all(|host| host.logins() == 1));

    visit("h0-t0", "before");
    hosts[0].set_cut(true);
    visit("h3-t3", "unhindered");
    assert_eq!(world.ask("h4-t4", "echo still"), "still");
    until_equal(|| statuses(&world).iter().filter(|status| *status == "unreachable").count(), 10);
    screen.command(" h0-t0\r");
    screen.see("cannot reach h0");
    hosts[0].set_cut(false);
    screen.see("before-42");
    visit("h0-t0", "after");

    visit("h1-t1", "earlier");
    hosts[1].stop_sshd();
    screen.see("h1-t1 ?");
    world.agent(&["send", "h1-t1", "echo lost"]).fails(1, "cannot reach h1", "Agents on it run on");
    let restore = world.run(&["restore"]).err;
    assert!(restore.contains("h1 did not answer") && !restore.contains("No tab is lost"), "{restore}");
    screen.command("U");
    screen.see("did not answer, so its tabs");
    hosts[1].start_sshd();
    screen.see("earlier-42");
    visit("h1-t1", "later");
    until_equal(|| statuses(&world), ["idle"; 100]);
}

#[test]
fn a_folder_in_our_own_home_is_read_as_the_ssh_host_has_it() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let mut far = Machine::start(&world, "far", World::new());
    // The two share a file system here, so what is in our home is there under the same path.
    world.write("typed/file", "");
    far.world.write("typed/file", "");
    far.world.write("expanded/file", "");
    let add = |name: &str| {
        let ran = world.run(&["case", "add", name, world.home.join(name).to_str().unwrap(), "--ssh", "far", "--json"]);
        (serde_json::from_str::<Value>(&ran.out).unwrap()["folder"].clone(), ran.err)
    };
    world.run(&["case", "connect", "far"]).ok();
    assert_eq!(add("typed"), (json!(world.home.join("typed")), String::new()));
    let (folder, note) = add("expanded");
    assert!(folder == "~/expanded" && note.contains("read as ~/expanded"), "{folder} {note}");
    far.stop_sshd();
    let (folder, note) = add("unknown");
    assert!(folder == json!(world.home.join("unknown")) && note.contains("'~/unknown' in quotes"), "{folder} {note}");
}

#[test]
fn an_agent_that_is_taken_up_from_a_host_gets_a_name_of_its_own() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let _far = Machine::start(&world, "far", World::new());
    world.spawn(&["far", "-m", "shell", "-n", "api"]);
    world.agent(&["spawn", "-m", "shell", "-n", "api"]).fails(4, "another tab is called api", "another name");
    std::fs::remove_dir_all(world.home.join("cm/state/remote-sessions")).unwrap();
    world.spawn(&["-m", "shell", "-n", "api"]);
    world.run(&["case", "connect", "far"]).ok();
    assert_eq!(world.listed("name"), ["api-2", "api"]);
}
