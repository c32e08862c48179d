//! `codeman case`

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use clap::Subcommand;
use secrecy::SecretString;
use serde_json::{Value, json};

use super::output;
use crate::config::{self, Case, Engine, Name, shorten_home};
use crate::failure::{Code, Failure};
use crate::host::{AGENT_IMAGE, Container, Host, Location, is_secret_question, quote};
use crate::session::{self, Instance, Saved, resolve_folder};
use crate::terminal::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Save a place to work: a folder here, on an SSH host, or in a container
    Add(Add),
    /// List the cases
    Ls,
    /// Remove a case that has no tabs, with its container. Its folder stays
    Rm { name: String },
    /// Connect to a case's host or start its container, and take up the agents that run there
    Connect { name: String },
    /// Build the image that containers use unless they name another
    Image {
        #[arg(long)]
        engine: Option<Engine>,
        /// Print its Containerfile, and build nothing
        #[arg(long)]
        print: bool,
    },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// The folder to work in [default: this one, or the home folder on an SSH host]
    folder: Option<PathBuf>,
    /// On this host, as ssh takes it: an alias from your ssh config, or USER@HOST
    #[arg(long, value_name = "HOST", conflicts_with_all = ["container", "image", "engine", "run_arg"])]
    ssh: Option<String>,
    /// In a container of the image that `codeman case image` builds
    #[arg(long)]
    container: bool,
    /// In a container of this image, which needs tmux and the agent's CLI
    #[arg(long)]
    image: Option<String>,
    /// [default: podman if it is installed]
    #[arg(long)]
    engine: Option<Engine>,
    /// One more option for the engine's `run`, such as --run-arg=--network=none
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    run_arg: Vec<String>,
}

/// Connects to a case. At a terminal, ssh's questions are put to the user.
pub fn reach(instance: &Instance, case: &str) -> Result<Host, session::Error> {
    let ask = |question: &str| {
        let question: String = question.lines().map(printable).collect::<Vec<_>>().join("\n") + " ";
        if is_secret_question(&question) {
            return rpassword::prompt_password(question).ok().map(SecretString::from);
        }
        write!(std::io::stderr(), "{question}").ok()?;
        std::io::stdin().lines().next()?.ok().map(SecretString::from)
    };
    // An agent's shell tool may have a terminal, and nobody at it.
    let is_attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    instance.reach(case, is_attended.then_some(&ask))
}

/// Reads `CASE`, `CASE:FOLDER` or a folder, and connects to the case. A folder with a case's name is given as `./NAME`.
pub fn place(instance: &Instance, given: PathBuf) -> Result<(Option<String>, PathBuf), session::Error> {
    let text = given.to_string_lossy();
    let (name, folder) = text.split_once(':').unwrap_or((&text, ""));
    let Ok((name, _)) = instance.config.case(name) else { return Ok((None, given)) };
    reach(instance, name)?;
    Ok((Some(name.into()), folder.into()))
}

fn describe(name: &str, case: &Case) -> Value {
    let mut described = json!(case);
    described["name"] = json!(name);
    described
}

impl Command {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let report = |value: Value, text: String| Ok(if json { output::json(&value) } else { output::line(&text) }?);
        match self {
            Self::Add(add) => {
                let (name, mut case) = add.check()?;
                if let Some(destination) = &case.ssh {
                    case.folder = folder_meant_on(instance, destination, &case.folder);
                }
                config::save_case(&instance.paths, &name, &case)?;
                report(
                    describe(name.as_str(), &case),
                    format!("Saved {name}. Start an agent there with `codeman agent spawn {name}`."),
                )
            }
            Self::Ls => list(instance, json),
            Self::Rm { name } => {
                let (name, case) = instance.config.case(&name)?;
                let is_elsewhere = !instance.location_of(name, case).is_here();
                let sessions = instance.sessions()?;
                if let Some(open) =
                    sessions.iter().find(|session| is_elsewhere && session.record.case.as_deref() == Some(name))
                {
                    let message = format!("{name} still has the tab {}", open.info.name);
                    return Err(Failure::new(message, "Close its tabs first.").with_code(Code::Refused));
                }
                // Hosts that share the home folder share the config, and need the case to restore their tabs.
                for host in instance.other_hosts() {
                    let is_in_case = |saved: &&Saved| is_elsewhere && saved.launch.case.as_deref() == Some(name);
                    if let Some(open) = host.tabs.iter().find(is_in_case) {
                        let message = format!("{name} still has the tab {} on the host {}", open.name, host.name);
                        return Err(Failure::new(message, host.hint()).with_code(Code::Refused));
                    }
                }
                let container = Container::of(name, case, &instance.paths);
                container.iter().try_for_each(Container::remove)?;
                config::remove_case(&instance.paths, name)?;
                let home = container.map(|container| container.home()).filter(|home| home.exists());
                let kept = home.map(|home| format!(" Its sign-ins and conversations stay in {}.", shorten_home(&home)));
                report(json!({ "removed": name }), format!("Removed {name}.{}", kept.unwrap_or_default()))
            }
            Self::Connect { name } => {
                let count = instance.adopt(reach(instance, &name)?.location())?;
                report(json!({ "connected": name, "sessions": count }), format!("Connected. Agents there: {count}."))
            }
            Self::Image { print: true, .. } => Ok(output::text(CONTAINERFILE)?),
            Self::Image { engine, .. } => {
                build(engine.unwrap_or_else(Engine::installed))?;
                report(json!({ "image": AGENT_IMAGE }), format!("Built {AGENT_IMAGE}."))
            }
        }
    }
}

const CONTAINERFILE: &str = include_str!("../../assets/Containerfile");

fn build(engine: Engine) -> Result<(), Failure> {
    let context = tempfile::tempdir()?;
    std::fs::write(context.path().join("Dockerfile"), CONTAINERFILE)?;
    let mut command = std::process::Command::new(engine.program());
    command.args(["build", "--tag", AGENT_IMAGE]).arg(context.path()).stdin(Stdio::null()).stdout(std::io::stderr());
    match command.status().map_err(|_| crate::host::Error::Missing(engine.program()))? {
        status if status.success() => Ok(()),
        status => Err(Failure::new(format!("the build ended with {status}"), "The engine's own message is above.")),
    }
}

impl Add {
    fn check(self) -> Result<(Name, Case), Failure> {
        let usage = |cause: &str| Failure::new(cause, "For example: codeman case add gpu '~/myapp' --ssh gpu-box");
        let is_container = self.container || self.engine.is_some() || !self.run_arg.is_empty();
        let image = self.image.or(is_container.then(|| AGENT_IMAGE.into()));
        let folder = match self.ssh {
            Some(_) => self.folder.unwrap_or("~".into()),
            None => shorten_home(&resolve_folder(&self.folder.unwrap_or(".".into()))?).into(),
        };
        let engine = image.as_ref().map(|_| self.engine.unwrap_or_else(Engine::installed));
        let case = Case { folder, ssh: self.ssh, image, engine, run_args: self.run_arg };
        case.check().map_err(usage)?;
        Ok((self.name.parse().map_err(usage)?, case))
    }
}

/// A path in our own home folder was either typed for the SSH host, or is what the shell here made of a `~`.
/// The host is asked which of the two it has. Without an answer, the path stays as it was given.
fn folder_meant_on(instance: &Instance, destination: &str, given: &Path) -> PathBuf {
    let (shown, with_tilde) = (given.display(), shorten_home(given));
    let below_home = match with_tilde.strip_prefix('~') {
        Some(below_home) if given.is_absolute() => below_home,
        _ => return given.into(),
    };
    let script = format!(
        "if [ -d {} ]; then echo given; elif [ -d \"$HOME\"{} ]; then echo home; fi",
        quote(given),
        quote(below_home)
    );
    let ask = move |instance: &Instance, location: &Location| {
        let (_, output) = instance.host(location).shell(&script).transpose()?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&output).trim().to_owned())
    };
    let answer = instance.on_each(vec![Location::Ssh(destination.into())], ask).given.pop();
    match answer.as_ref().map(|(_, found)| found.as_str()) {
        Some("given") => given.into(),
        Some("home") => {
            output::note(&format!("{destination} has no {shown}, so it was read as {with_tilde} there."));
            with_tilde.into()
        }
        _ => {
            output::note(&format!(
                "The folder is {shown} on {destination}. If you meant the home folder there, remove the case and give '{with_tilde}' in quotes."
            ));
            given.into()
        }
    }
}

fn list(instance: &Instance, json: bool) -> Result<(), Failure> {
    let all = instance.config.cases.iter().map(|(name, case)| (name.as_str(), case.get_ref()));
    if json {
        output::json(&all.map(|(name, case)| describe(name, case)).collect())?;
    } else if instance.config.cases.is_empty() {
        output::note("No cases. Add one with `codeman case add NAME FOLDER`, and --ssh HOST or --container.");
    } else {
        output::table(
            ["NAME", "WHERE", "FOLDER"],
            all.map(|(name, case)| [name.into(), case.describe(), case.folder.display().to_string()]),
        )?;
    }
    Ok(())
}
