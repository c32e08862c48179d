//! One long-lived container for a case, with Docker or Podman.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::{Error, Location, short_hash};
use crate::config::{self, Case, Engine, Paths, expand_home};

/// What `codeman case image` builds.
pub const AGENT_IMAGE: &str = "localhost/codeman-agent";

/// The first process. It reaps what is orphaned, and at a stop gives the agents a moment to close their conversations.
const IDLE: &str = "trap 'kill -s TERM -- -1; sleep 2; exit' TERM; while :; do sleep 3600 & wait; done";

pub struct Container<'a> {
    case_name: &'a str,
    case: &'a Case,
    image: &'a str,
    pub engine: Engine,
    /// Marks every container that this instance has made for the case.
    label: String,
    paths: &'a Paths,
}

pub(super) fn exec(engine: Engine, name: &str, script: &str, has_terminal: bool) -> Command {
    let mut command = Command::new(engine.program());
    command.args(["exec", "-i"]);
    // The engine would hold back Ctrl+P, the first of its own keys for leaving. Docker cannot be told to have none.
    command.arg(if engine == Engine::Podman { "--detach-keys=" } else { "--detach-keys=ctrl-@,ctrl-^,ctrl-@,ctrl-^" });
    command.args(has_terminal.then_some("-t")).args([name, "/bin/sh", "-c", script]);
    command
}

impl Engine {
    /// Podman if it is there, because it needs no daemon that runs as root.
    pub fn installed() -> Self {
        if which::which("podman").is_ok() || which::which("docker").is_err() { Self::Podman } else { Self::Docker }
    }
}

impl<'a> Container<'a> {
    pub fn of(case_name: &'a str, case: &'a Case, paths: &'a Paths) -> Option<Self> {
        let (image, engine) = (case.image.as_deref()?, case.engine.unwrap_or_else(Engine::installed));
        let label = format!("codeman.case={}", short_hash(&format!("{} {case_name}", paths.state.display())));
        Some(Self { case_name, case, image, engine, label, paths })
    }

    /// A case that was changed gets a new container, and the agents in the old one run on.
    fn name(&self) -> String {
        let plain = self.case_name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let Case { folder, run_args, .. } = self.case;
        format!(
            "codeman-{plain}-{}",
            short_hash(&format!("{} {} {} {}", self.label, self.image, folder.display(), run_args.join(" ")))
        )
    }

    pub fn location(&self) -> Location {
        Location::Container { engine: self.engine, name: self.name() }
    }

    /// It starts empty, and keeps the agents' sign-ins and conversations from one container to the next.
    pub fn home(&self) -> PathBuf {
        self.paths.state.join("containers").join(self.case_name)
    }

    fn refusal(&self, cause: impl Into<String>) -> Error {
        Error::Container { case: self.case_name.into(), cause: cause.into() }
    }

    fn engine<Word: AsRef<std::ffi::OsStr>>(&self, args: impl IntoIterator<Item = Word>) -> Result<String, Error> {
        let program = self.engine.program();
        let mut command = Command::new(program);
        // A container must not end with the tab that happened to start it.
        command.env_remove(super::tab_mark::SESSION_VARIABLE);
        let output = command.args(args).stdin(Stdio::null()).output().map_err(|_| Error::Missing(program))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().into());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(self.refusal(
            said.lines().rfind(|line| !line.is_empty() && !line.contains("--help")).unwrap_or("it gave no reason"),
        ))
    }

    /// Makes it or starts it, unless it runs already.
    pub fn start(&self) -> Result<(), Error> {
        let name = self.name();
        let _lock = self.paths.host_lock(&name)?;
        match self.engine(["container", "inspect", "--format", "{{.State.Running}}", &name]).as_deref() {
            Ok("true") => Ok(()),
            Ok(_) => self.engine(["start", &name]).map(drop),
            Err(_) => self.engine(self.run_args()?).map(drop),
        }
    }

    fn run_args(&self) -> Result<Vec<String>, Error> {
        let folder = expand_home(&self.case.folder);
        let folder = folder.canonicalize().map_err(|error| self.refusal(format!("{}: {error}", folder.display())))?;
        let private = [std::env::home_dir(), Some(self.paths.state.clone())];
        if private.iter().flatten().any(|private| private.canonicalize().is_ok_and(|real| real.starts_with(&folder))) {
            return Err(self.refusal("its folder holds your home folder or codeman's own, and so your credentials"));
        }
        let home = self.home();
        std::fs::create_dir_all(&home).map_err(|source| config::Error::Write { path: home.clone(), source })?;
        let (user, group) = (rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw());
        let mut args = Vec::from(
            ["run", "--detach", "--security-opt=no-new-privileges", "--cap-drop=ALL", "--entrypoint=/bin/sh"]
                .map(String::from),
        );
        args.extend([
            format!("--name={}", self.name()),
            format!("--label={}", self.label),
            format!("--env=HOME={}", home.display()),
        ]);
        // So that what it writes belongs to the user. In a rootless Docker that is its own root.
        let is_rootless = || {
            self.engine(["info", "--format", "{{.SecurityOptions}}"]).is_ok_and(|options| options.contains("rootless"))
        };
        args.push(match self.engine {
            Engine::Podman if user != 0 => "--userns=keep-id".into(),
            Engine::Docker if is_rootless() => "--user=0:0".into(),
            _ => format!("--user={user}:{group}"),
        });
        // Podman would pass on our proxy variables, which may hold a password.
        args.extend((self.engine == Engine::Podman).then(|| "--http-proxy=false".into()));
        args.extend((self.image == AGENT_IMAGE).then(|| "--pull=never".into()));
        for shared in [folder, home] {
            // The value is a row of CSV.
            let path = shared.to_string_lossy().replace('"', "\"\"");
            args.push(format!("--mount=type=bind,\"source={path}\",\"target={path}\""));
        }
        Ok([args, self.case.run_args.clone(), [self.image, "-c", IDLE].map(String::from).into()].concat())
    }

    /// Ends and removes the case's containers. Its home folder stays.
    pub fn remove(&self) -> Result<(), Error> {
        let ids = self.engine(["ps", "--all", "--quiet", "--filter", &format!("label={}", self.label)])?;
        ids.split_whitespace().try_for_each(|id| self.engine(["rm", "--force", id]).map(drop))
    }
}
