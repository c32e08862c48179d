//! Other places for agents: a host with a real sshd in a network namespace of its own, and a real container.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{Mock, World, until};

/// What codeman runs on another host, beside tmux and the agent.
const UTILITIES: [&str; 14] = [
    "curl", "date", "dirname", "getconf", "grep", "mv", "printf", "readlink", "stat", "tail", "timeout", "xargs", "tr",
    "du",
];

/// The variables of a world that its sshd does not set.
const NOT_AT_LOGIN: [&str; 5] = ["CODEMAN_HOME", "PS1", "LANG", "TERM", "COLORTERM"];

/// Says so on the terminal where a test cannot be run.
pub fn is_root() -> bool {
    let is_root = cfg!(target_os = "linux") && rustix::process::getuid().is_root();
    if !is_root {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Past the test runner, which would swallow it.
        let _ = writeln!(std::io::stderr(), "\nNOT RUN: {test} needs root on Linux, for namespaces.");
    }
    is_root
}

#[track_caller]
fn sh(script: &str) {
    let output = Command::new("sh").args(["-ec", &format!("PATH=$PATH:/usr/sbin:/sbin; {script}")]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
}

fn pass_late(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sender, queue) = std::sync::mpsc::channel();
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = [0; 16384];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
    });
    std::thread::spawn(move || {
        queue.into_iter().try_for_each(|(due, bytes): (Instant, Vec<u8>)| {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        })
    });
}

pub struct Machine {
    pub world: World,
    /// Keeps the namespace.
    holder: Child,
    sshd: Option<Child>,
    link: String,
    /// Its address, and ours as it sees it.
    pub address: String,
    pub gateway: String,
}

impl Machine {
    /// `client` gets an ssh config in which it is `name`, a key for it, and the case `name` for its project.
    pub fn start(client: &World, name: &str, world: World) -> Self {
        UTILITIES
            .iter()
            .for_each(|tool| symlink(which::which(tool).unwrap(), world.home.join("bin").join(tool)).unwrap());
        let holder = world.command(which::which("unshare").unwrap()).args(["-n", "sleep", "86400"]).spawn().unwrap();
        let namespace = |pid: &str| std::fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
        let pid = holder.id();
        until("its namespace", || namespace(&pid.to_string()), |theirs| *theirs != namespace("self"));
        let (link, network) = (format!("cm{pid}"), format!("10.{}.{}", 100 + (pid >> 14) % 100, (pid >> 6) & 255));
        let [gateway, address] = [1, 2].map(|last| format!("{network}.{}", (pid & 63) * 4 + last));
        sh(&format!(
            "ip link add name {link} type veth peer name eth0 netns {pid}; ip addr add {gateway}/30 dev {link}; ip link set {link} up
            nsenter -t {pid} -n sh -ec 'ip addr add {address}/30 dev eth0; ip link set eth0 up; ip link set lo up'"
        ));
        let (home, ours) = (world.home.display(), client.home.display());
        sh(&format!(
            "ssh-keygen -q -t ed25519 -N '' -f {home}/host_key; [ -e {ours}/key ] || ssh-keygen -q -t ed25519 -N '' -f {ours}/key"
        ));
        let passed = world.env.iter().filter(|(name, _)| !NOT_AT_LOGIN.contains(&name.as_str()));
        let variables = passed.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ");
        world.write(".profile", "PATH=$HOME/bin; PS1='$ '; export FROM_PROFILE=yes PS1; echo Welcome");
        world.write(
            "sshd_config",
            &format!(
                "ListenAddress {address}\nHostKey {home}/host_key\nAuthorizedKeysFile {ours}/key.pub\nPidFile none\nStrictModes no\n\
                 UsePAM no\nPasswordAuthentication no\nPermitUserRC no\nSetEnv {variables}\n"
            ),
        );
        client.write("known_hosts", &format!("{}{address} {}", client.read("known_hosts"), world.read("host_key.pub")));
        let entry = format!(
            "Host {name}\nHostName {address}\nIdentityFile {ours}/key\nIdentitiesOnly yes\nUserKnownHostsFile {ours}/known_hosts\n"
        );
        client.write("ssh_config", &(client.read("ssh_config") + &entry));
        // ssh finds the user's config by the account, and not by HOME.
        client
            .script("bin/ssh", &format!("exec {} -F {ours}/ssh_config \"$@\"", which::which("ssh").unwrap().display()));
        client.run(&["case", "add", name, "~/myapp", "--ssh", name]).ok();
        let mut machine = Self { world, holder, sshd: None, link, address, gateway };
        machine.start_sshd();
        machine
    }

    /// A model server that it can reach, added to the client's config as `local`.
    pub fn mock_for(&self, client: &World) -> Mock {
        let mock = Mock::start_on(&self.gateway);
        client.write("cm/config.toml", &(client.read("cm/config.toml") + &mock.config()));
        mock
    }

    pub fn start_sshd(&mut self) {
        let mut command = self.world.command(which::which("nsenter").unwrap());
        command
            .args(["-t", &self.holder.id().to_string(), "-n"])
            .arg(which::which("sshd").unwrap_or("/usr/sbin/sshd".into()));
        let log = std::fs::File::options().create(true).append(true).open(self.world.home.join("sshd.log")).unwrap();
        self.sshd = Some(
            command.args(["-D", "-e", "-f"]).arg(self.world.home.join("sshd_config")).stderr(log).spawn().unwrap(),
        );
        until("sshd to listen", || TcpStream::connect((&*self.address, 22)).is_ok(), |is_up| *is_up);
    }

    /// With every connection that it has.
    pub fn stop_sshd(&mut self) {
        let Some(mut sshd) = self.sshd.take() else { return };
        let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", sshd.id())).unwrap();
        sshd.kill().unwrap();
        sshd.wait().unwrap();
        children.split_whitespace().for_each(|pid| sh(&format!("kill -KILL {pid} || :")));
    }

    pub fn logins(&self) -> usize {
        self.world.read("sshd.log").matches("Accepted publickey").count()
    }

    /// Cut, it drops every packet and tells neither side.
    pub fn set_cut(&self, is_cut: bool) {
        let verb = if is_cut { "add" } else { "del" };
        sh(&format!("nsenter -t {} -n ip route {verb} blackhole {}/32", self.holder.id(), self.gateway));
    }

    /// Sends the client's next connection through a relay that adds this much to each round trip. Not every kernel has netem.
    pub fn delay(&self, client: &World, name: &str, round_trip: Duration) {
        let (relay, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.address.clone());
        let entry = format!(
            "Host {name}\nHostName 127.0.0.1\nPort {}\nHostKeyAlias {address}\n",
            relay.local_addr().unwrap().port()
        );
        client.write("ssh_config", &(entry + &client.read("ssh_config")));
        std::thread::spawn(move || {
            let (near, far) = (relay.accept().unwrap().0, TcpStream::connect((address, 22)).unwrap());
            pass_late(near.try_clone().unwrap(), far.try_clone().unwrap(), round_trip / 2);
            pass_late(far, near, round_trip / 2);
        });
    }

    /// Its agents' tmux.
    pub fn tmux(&self, args: &[&str]) -> String {
        self.world.tmux_at(".local/state/codeman-remote/tmux.sock", args)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.stop_sshd();
        let _ = self.holder.kill();
        self.holder.wait().unwrap();
    }
}

/// The case `box`, in an image that is empty but for this machine's programs, read-only.
pub struct Container<'a>(&'a World);

impl<'a> Container<'a> {
    pub fn add(world: &'a World) -> Self {
        let (home, podman) = (world.home.display(), which::which("podman").unwrap());
        let options = format!(
            "--root {home}/storage --runroot {home}/run --tmpdir {home}/libpod --storage-driver vfs --runtime runc --cgroup-manager cgroupfs"
        );
        world.script(
            "bin/podman",
            &format!(
                "PATH=/usr/sbin:/usr/bin:/sbin:/bin exec {} {options} --events-backend none \"$@\"",
                podman.display()
            ),
        );
        sh(&format!(
            "mkdir -p {home}/image/usr {home}/image/etc; cd {home}/image; mkdir -m 1777 tmp; for top in bin lib lib64 sbin; do ln -s usr/$top $top; done
            tar -c . | HOME={home} {home}/bin/podman import --change 'ENV PATH={home}/bin:/usr/bin' --change 'ENV COPILOT_OFFLINE=true' - localhost/agent"
        ));
        let tools = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools").canonicalize().unwrap();
        let programs =
            world.home.join("bin").read_dir().unwrap().filter_map(|entry| entry.unwrap().path().canonicalize().ok());
        // Node.js and tmux may be outside /usr.
        let prefixes = programs.filter_map(|program| Some(program.ancestors().nth(2)?.to_owned()));
        let mut shared: Vec<_> =
            ["/usr".into(), "/etc/alternatives".into(), "/etc/ssl".into(), tools, world.home.join("bin")].into();
        for prefix in prefixes.filter(|prefix| *prefix != world.home) {
            shared.extend(shared.iter().all(|known| !prefix.starts_with(known)).then_some(prefix));
        }
        let volumes = shared.iter().map(|path| format!("--volume={0}:{0}:ro", path.display()));
        let options = ["--network=host", "--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"].map(String::from);
        let options: Vec<String> = volumes.chain(options).map(|option| format!("--run-arg={option}")).collect();
        let args = ["case", "add", "box", "--image", "localhost/agent", "--engine", "podman"].into_iter();
        world.run(&args.chain(options.iter().map(String::as_str)).collect::<Vec<_>>()).ok();
        Self(world)
    }

    /// Puts Copilot in its home folder, trusting the project.
    pub fn with_copilot(self) -> Self {
        let home = "cm/state/containers/box";
        self.0.write(&format!("{home}/.copilot/config.json"), &self.0.read(".copilot/config.json"));
        for name in ["bin", ".cache"] {
            symlink(self.0.home.join(name).canonicalize().unwrap(), self.0.home.join(home).join(name)).unwrap();
        }
        self
    }

    pub fn podman(&self, args: &[&str]) -> String {
        let output = self.0.command(self.0.home.join("bin/podman")).args(args).stderr(Stdio::null()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        self.podman(&["rm", "--all", "--force", "--time", "0"]);
    }
}
