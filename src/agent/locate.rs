//! Finds a CLI's program, and makes sure that it is the one we mean.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::process::output_within;
use super::{Environment, Error, Registry};
use crate::config::{Agent, Paths};
use crate::host::Host;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Installed {
    pub path: PathBuf,
    pub version: Option<String>,
    /// The PATH to run it with. One found in an nvm folder needs the `node` beside it.
    pub search_path: OsString,
}

const NOTES: &str = "verified";
/// Copilot unpacks itself on its first run.
const VERSION_LIMIT: Duration = Duration::from_secs(30);

/// Looks on the PATH of `env`, then where npm and its version managers install.
pub fn locate(agent: &Agent, env: &Environment) -> Result<Installed, Error> {
    search(agent, &Host::HERE, env, |program, _, search_path| version(agent, &Host::HERE, program, env, search_path))
}

/// The same on any host. Asking for a version can take seconds, so the answer is noted in the state folder, and the
/// program is not asked again until its file changes.
pub fn locate_again(agent: &Agent, host: &Host, env: &Environment, paths: &Paths) -> Result<Installed, Error> {
    search(agent, host, env, |program, identity, search_path| {
        let (mark, note) =
            (format!("{} {identity}{}\n", program.display(), launched(agent).join(" ")), note_of(agent, host, paths));
        if let Some(noted) = std::fs::read_to_string(&note).unwrap_or_default().strip_prefix(&mark) {
            return Ok(Some(noted.into()));
        }
        let version = version(agent, host, program, env, search_path)?;
        // Where there is no state folder yet, the next look makes the note.
        if let Some(version) = version.as_ref().filter(|_| paths.state.is_dir()) {
            let _ = Paths::replace(&note, (mark + version).as_bytes());
        }
        Ok(version)
    })
}

/// The first program of that name, without asking it for its version.
pub fn program_of(agent: &Agent, host: &Host, env: &Environment) -> Option<PathBuf> {
    let usual = Registry::built_in().iter().find(|cli| cli.mode == agent.mode).and_then(|cli| cli.command.first());
    let is_cli =
        |word: &&String| Path::new(word).file_name().is_some_and(|name| usual.is_some_and(|usual| name == &**usual));
    let behind_launcher =
        launched(agent).iter().find(is_cli).map(|cli| Agent { command: vec![cli.clone()], ..Agent::default() });
    search(behind_launcher.as_ref().unwrap_or(agent), host, env, |_, _, _| Ok(None))
        .ok()
        .map(|installed| installed.path)
}

/// The words after the program. Where that is a launcher, such as `env` or `npx`, they name the CLI.
fn launched(agent: &Agent) -> &[String] {
    agent.command.get(1..).unwrap_or_default()
}

/// Some CLIs update themselves behind a file that stays the same.
pub fn forget_version(agent: &Agent, paths: &Paths) {
    let _ = std::fs::remove_file(note_of(agent, &Host::HERE, paths));
}

fn note_of(agent: &Agent, host: &Host, paths: &Paths) -> PathBuf {
    paths.state.join(NOTES).join(host.location().own(&agent.mode))
}

type Checked = Result<Option<String>, String>;

fn search(
    agent: &Agent,
    host: &Host,
    env: &Environment,
    check: impl Fn(&Path, &str, &OsString) -> Checked,
) -> Result<Installed, Error> {
    let path = env.get("PATH").cloned().unwrap_or_default();
    // A relative entry would let the project in the current folder supply the program.
    let on_path: Vec<PathBuf> = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect();
    let name = agent.command.first().map_or("", String::as_str);
    let candidates: Vec<PathBuf> = match name {
        "$SHELL" => env.get("SHELL").map(PathBuf::from).into_iter().chain(["/bin/sh".into()]).collect(),
        _ if name.contains('/') => vec![std::path::absolute(in_home(name, env)).unwrap_or_default()],
        _ => on_path.iter().cloned().chain(usual_folders(host, env)).map(|folder| folder.join(name)).collect(),
    };
    let (mut passed_over, mut tried) = (None, Vec::new());
    for (found, identity) in host.programs(candidates) {
        if tried.contains(&identity) {
            continue;
        }
        let folder =
            found.parent().filter(|folder| !name.contains(['/', '$']) && !on_path.iter().any(|known| known == folder));
        let extended = folder.and_then(|folder| {
            std::env::join_paths([folder].into_iter().chain(on_path.iter().map(PathBuf::as_path))).ok()
        });
        let search_path = extended.unwrap_or_else(|| path.clone());
        match check(&found, &identity, &search_path) {
            Ok(version) => return Ok(Installed { path: found, version, search_path }),
            Err(why) => drop(passed_over.get_or_insert(format!("passed over {}: {why}", found.display()))),
        }
        tried.push(identity);
    }
    let (mode, label, on) =
        (agent.mode.clone(), agent.label.clone(), (!host.is_here()).then(|| host.location().name().into()));
    Err(Error::NotInstalled { mode, label, on, installable: !agent.install.is_empty(), passed_over })
}

/// With a `~` taken for the home folder of that environment.
fn in_home(path: &str, env: &Environment) -> PathBuf {
    path.strip_prefix("~/").zip(env.get("HOME")).map_or(path.into(), |(rest, home)| Path::new(home).join(rest))
}

fn version(agent: &Agent, host: &Host, program: &Path, env: &Environment, search_path: &OsString) -> Checked {
    let ask = |words: &[String]| ask_version(agent, host, program, words, env, search_path);
    match launched(agent) {
        [] => ask(&[]),
        // Options are most often the CLI's own, and some of them do not go with the question.
        words if words[0].starts_with('-') => ask(&[]).or_else(|_| ask(words)),
        words => ask(words).or_else(|why| ask(&[]).map_err(|_| why)),
    }
}

fn ask_version(
    agent: &Agent,
    host: &Host,
    program: &Path,
    words: &[String],
    env: &Environment,
    search_path: &OsString,
) -> Checked {
    let Some(check) = &agent.version else { return Ok(None) };
    let mut path = OsString::from("PATH=");
    path.push(search_path);
    let argv = ["/usr/bin/env".as_ref(), path.as_os_str(), program.as_os_str()]
        .into_iter()
        .chain(words.iter().chain(&check.args).map(|arg| arg.as_ref()));
    let mut command = host.command("/".as_ref(), &argv.collect::<Vec<_>>());
    if host.is_here() {
        command.env_clear().envs(env);
    }
    let asked = check.args.join(" ");
    let (status, output) =
        output_within(&mut command, VERSION_LIMIT).map_err(|error| format!("{asked} failed: {error}"))?;
    match check.pattern.first_group(&String::from_utf8_lossy(&output)) {
        Some(version) => Ok(Some(version.into())),
        None if status.success() => Err(format!("its {asked} says something else")),
        None => Err(format!("its {asked} ended with {status}")),
    }
}

fn usual_folders(host: &Host, env: &Environment) -> Vec<PathBuf> {
    let variable = |name: &str| env.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = variable("HOME").unwrap_or_default();
    let npmrc = host.text(&home.join(".npmrc"));
    let configured = npmrc.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "prefix");
    let configured = configured.map(|(_, value)| in_home(&value.trim().replace("${HOME}", "~"), env));

    let nvm = variable("NVM_DIR").unwrap_or(home.join(".nvm")).join("versions/node");
    let mut node_versions: Vec<PathBuf> = host.glob(&nvm, "*").into_iter().map(|entry| entry.path).collect();
    node_versions.sort_by_cached_key(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        std::cmp::Reverse(name.split(['v', '.']).filter_map(|number| number.parse().ok()).collect::<Vec<u32>>())
    });

    let prefixes = ["NPM_CONFIG_PREFIX", "npm_config_prefix"].into_iter().filter_map(variable).chain(configured);
    let prefixes =
        prefixes.chain([".local", ".npm-global", ".volta", ".bun"].map(|name| home.join(name))).chain(node_versions);
    let prefixes = prefixes.chain(["/usr/local", "/opt/homebrew"].map(PathBuf::from));
    prefixes.filter(|prefix| prefix.is_absolute()).map(|prefix| prefix.join("bin")).collect()
}

/// Whether `npm install -g` would work without root.
pub fn npm_prefix_is_writable(npm: &Path, env: &Environment) -> bool {
    let asked = output_within(Command::new(npm).args(["prefix", "-g"]).env_clear().envs(env), VERSION_LIMIT);
    let modules = asked.map(|(_, output)| Path::new(String::from_utf8_lossy(&output).trim()).join("lib/node_modules"));
    let nearest = modules.as_deref().ok().and_then(|modules| modules.ancestors().find(|folder| folder.exists()));
    nearest.is_none_or(|folder| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok())
}
