//! One home folder on several hosts, and one host whose name changes.

use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::CODEMAN;
use crate::support::{Machine, Ran, World, is_root, until_equal};

/// A host with a name, a machine id and a boot id of its own, in namespaces that each of its commands makes anew.
struct Node<'a> {
    world: &'a World,
    /// Runs its arguments there.
    enter: PathBuf,
}

impl<'a> Node<'a> {
    /// `foreign_sockets` are those of other hosts. As over NFS, it sees them and cannot connect to them.
    fn new(world: &'a World, [name, machine_id, boot_id]: [&str; 3], foreign_sockets: &[&str]) -> Self {
        let [unshare, mount] = ["unshare", "mount"].map(|tool| which::which(tool).unwrap().display().to_string());
        let folder = format!("nodes/{name}-{machine_id}-{boot_id}");
        let mut mounts = vec![
            (world.write(&format!("{folder}/machine-id"), machine_id), "/etc/machine-id".into()),
            (world.write(&format!("{folder}/boot_id"), boot_id), "/proc/sys/kernel/random/boot_id".into()),
        ];
        let dead = world.home.join("dead.sock");
        if !dead.exists() {
            UnixListener::bind(&dead).unwrap();
        }
        mounts.extend(foreign_sockets.iter().map(|socket| (dead.clone(), world.home.join(socket))));
        let bind = |(from, to): &(PathBuf, PathBuf)| format!("{mount} -n --bind {} {}; ", from.display(), to.display());
        let mounts: String = mounts.iter().map(bind).collect();
        let inside = format!("echo {name} > /proc/sys/kernel/hostname; {mounts} exec \"$@\"");
        let enter =
            world.script(&format!("{folder}/enter"), &format!("exec {unshare} -um sh -ec '{inside}' sh \"$@\""));
        Self { world, enter }
    }

    fn run(&self, args: &str) -> Ran {
        Ran::of(self.world.command(&self.enter).arg(CODEMAN).args(args.split(' ')))
    }

    /// The name in each row that a command prints.
    #[track_caller]
    fn names(&self, args: &str) -> Vec<Value> {
        let rows: Vec<Value> = serde_json::from_str(&self.run(&format!("{args} --json")).ok()).unwrap();
        rows.iter().map(|row| row["name"].clone()).collect()
    }
}

const FIRST_SOCKET: &str = "cm/state/tmux.sock";

#[test]
fn each_host_of_a_home_has_its_own_server_and_tabs() {
    if !is_root() {
        return;
    }
    // Nodes that boot from one image have one machine id.
    for (name, machine_id) in [("login2", "m2"), ("login2", "m1"), ("login1", "m1")] {
        let world = World::new();
        let first = Node::new(&world, ["login1", "m1", "b1"], &[]);
        first.run("agent spawn -m shell -n one").ok();
        let second = Node::new(&world, [name, machine_id, "b2"], &[FIRST_SOCKET]);
        assert_eq!(second.names("agent ls").len(), 0);
        assert_eq!(second.names("restore").len(), 0);
        second.run("agent spawn -m shell -n two").ok();
        assert_eq!(first.names("agent ls"), ["one"]);
        assert_eq!(second.names("agent ls"), ["two"]);

        // A command in a tab finds the server of that tab.
        second.run("agent send two codeman\tagent\tspawn\t-m\tshell\t-n\tworker").ok();
        until_equal(|| second.names("agent ls"), ["two", "worker"]);
        second.run("agent rm worker").ok();
        assert_eq!(first.names("restore --closed --list").len(), 0);

        world.kill_everything();
        assert_eq!(Node::new(&world, ["login1", "m1", "b3"], &[]).names("restore --list"), ["one"]);
        assert_eq!(second.names("restore --list"), ["two"]);
    }
}

#[test]
fn a_new_name_strands_no_tab_whether_it_runs_or_is_lost() {
    if !is_root() {
        return;
    }
    let mut world = World::new();
    // Its socket's path is longer than an address can be.
    world.set("CODEMAN_HOME", world.home.join("deep".repeat(25)).to_str().unwrap());
    let host = |identity| Node::new(&world, identity, &[]);
    host(["at-home", "m1", "b1"]).run("agent spawn -m shell -n one").ok();
    host(["at-work", "m1", "b1"]).run("agent spawn -m shell -n two").ok();
    assert_eq!(host(["at-home", "m1", "b1"]).names("agent ls"), ["one", "two"]);
    for after_a_reboot in [["renamed", "m1", "b2"], ["rebuilt", "m2", "b3"]] {
        world.kill_everything();
        assert_eq!(host(after_a_reboot).names("restore"), ["one", "two"]);
        assert_eq!(host(after_a_reboot).names("agent ls"), ["one", "two"]);
    }
}

#[test]
fn tabs_from_before_hosts_were_told_apart_carry_on() {
    let world = World::new();
    let forget_the_owner = || {
        for file in ["host.json", "server.lock"] {
            std::fs::remove_file(world.home.join("cm/state").join(file)).unwrap();
        }
    };
    world.spawn(&["-m", "shell", "-n", "one"]);
    forget_the_owner();
    world.spawn(&["-m", "shell", "-n", "two"]);
    assert_eq!(world.listed("name"), ["one", "two"]);
    world.kill_everything();
    forget_the_owner();
    world.run(&["restore"]).ok();
    assert_eq!(world.listed("name"), ["one", "two"]);
}

#[test]
fn two_ssh_hosts_with_one_home_each_have_their_own_server() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let far = Machine::start(&world, "far", World::new());
    let config = world.read("ssh_config");
    // Each alias logs in with a key of its own, which sshd ties to one of the nodes.
    let log_in_to = |alias: &str, node: &Node| {
        let key = world.home.join(alias);
        if !key.exists() {
            let mut keygen = world.command(which::which("ssh-keygen").unwrap());
            Ran::of(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key)).ok();
            let entry = config.replace("Host far", &format!("Host {alias}")).replace("/key\n", &format!("/{alias}\n"));
            world.write("ssh_config", &(world.read("ssh_config") + &entry));
            let command = format!("command=\"~/{alias}\" {}", world.read(&format!("{alias}.pub")));
            world.write("key.pub", &(world.read("key.pub") + &command));
            world.run(&["case", "add", alias, "~/myapp", "--ssh", alias]).ok();
        }
        far.world.script(alias, &format!("exec {} sh -c \"$SSH_ORIGINAL_COMMAND\"", node.enter.display()));
    };
    log_in_to("gpu1", &Node::new(&far.world, ["gpu1", "m", "b1"], &[]));
    let one = world.spawn(&["gpu1", "-m", "shell", "-n", "one"]);
    log_in_to("gpu2", &Node::new(&far.world, ["gpu2", "m", "b2"], &[".local/state/codeman-remote/tmux.sock"]));
    world.spawn(&["gpu2", "-m", "shell", "-n", "two"]);
    let names_of_hosts = || ["one", "two"].map(|tab| world.ask(tab, "cat /proc/sys/kernel/hostname"));
    until_equal(|| world.listed("status"), ["idle", "idle"]);
    assert_eq!(names_of_hosts(), ["gpu1", "gpu2"]);
    assert_eq!(far.tmux(&["list-sessions", "-F", "#S"]).trim(), one);

    // Both get new names, and the first has its server from a version that named no owner.
    std::fs::remove_file(far.world.home.join(".local/state/codeman-remote/tmux.owner")).unwrap();
    log_in_to("gpu1", &Node::new(&far.world, ["renamed1", "m", "b1"], &[]));
    log_in_to("gpu2", &Node::new(&far.world, ["renamed2", "m", "b2"], &[".local/state/codeman-remote/tmux.sock"]));
    assert_eq!(names_of_hosts(), ["gpu1", "gpu2"]);
    assert_eq!(world.json(&["restore", "--list"]), json!([]));
}

#[test]
fn the_tabs_of_a_host_that_is_gone_are_pointed_out_and_can_be_taken_over() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let first = Node::new(&world, ["login1", "m1", "b1"], &[]);
    first.run("agent spawn -m shell -n one").ok();
    first.run("agent spawn -m shell -n two").ok();
    let second = Node::new(&world, ["login2", "m2", "b2"], &[FIRST_SOCKET]);
    assert!(second.run("agent ls").err.contains("login1 is running 2 tabs"));
    second.run("restore --from login1").fails(4, "still running", "--force");
    second.run("restore --from login3").fails(1, "no other host", "login1");

    world.kill_everything();
    assert!(second.run("restore").err.contains("codeman restore --from login1"));
    assert_eq!(second.names("restore --from login1 --list"), ["one", "two"]);
    assert_eq!(second.names("restore two --from login1"), ["two"]);
    assert_eq!(second.names("agent ls"), ["two"]);
    assert_eq!(first.names("restore --list"), ["one"]);
}

#[test]
fn a_case_stays_while_another_host_has_a_tab_in_it() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let first = Node::new(&world, ["login1", "m1", "b1"], &[]);
    first.run("agent spawn -m shell").ok();
    let second = Node::new(&world, ["login2", "m2", "b2"], &[FIRST_SOCKET]);
    // From here on, the machine that runs the test is a third host.
    let _far = Machine::start(&world, "far", World::new());
    second.run("agent spawn far -m shell -n one").ok();
    first.run("case rm far").fails(4, "the tab one on the host login2", "login2");
    second.run("agent rm one").ok();
    first.run("case rm far").ok();
}

#[test]
fn a_worktree_stays_while_another_host_has_a_tab_in_it() {
    if !is_root() {
        return;
    }
    let world = World::new();
    let git = "git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first";
    Ran::of(world.command("sh").args(["-c", git])).ok();
    let first = Node::new(&world, ["login1", "m1", "b1"], &[]);
    first.run("agent spawn -m shell -n one --worktree fix").ok();
    let second = Node::new(&world, ["login2", "m2", "b2"], &[FIRST_SOCKET]);
    for command in ["worktree finish fix --close", "worktree rm fix --close"] {
        second.run(command).fails(4, "in use by one on the host login1", "Run the command there");
    }
    first.run("agent rm one").ok();
    second.run("worktree finish fix").ok();
}
