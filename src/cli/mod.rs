//! The commands. Results go to standard output; everything else goes to standard error.

mod agent;
mod case;
mod doctor;
mod endpoint;
mod install;
mod man;
mod mcp;
mod output;
mod past;
mod restore;
mod run;
mod skills;
mod status;
mod timeline;
mod trash;
mod worktree;

#[cfg(fuzzing)]
pub use agent::parse_timeout;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::Paths;
use crate::failure::{Code, Failure};
use crate::log;
use crate::session::Instance;

/// Run many AI coding agents in tabs. With no command, opens the UI.
#[derive(Parser)]
#[command(
    name = "codeman",
    version,
    after_help = "Exit codes: 0 done, 1 error, 2 timed out, 3 the session is dead, 4 refused."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Start, list, drive and end sessions
    #[command(subcommand)]
    Agent(agent::Command),
    /// List or search the past conversations of every CLI
    Past(past::Past),
    /// Show what was done in a session or a past conversation
    Timeline(timeline::Timeline),
    /// Bring back the tabs that a reboot or the end of tmux took, or one that was closed
    Restore(restore::Restore),
    /// Save places to work: folders here, on SSH hosts and in containers
    #[command(subcommand)]
    Case(case::Command),
    /// Save and test your own model endpoints
    #[command(subcommand)]
    Endpoint(endpoint::Command),
    /// List the agent CLIs' MCP servers, and give each the others'
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Load and check the sets of skills that agents can be given
    #[command(subcommand)]
    Skills(skills::Command),
    /// Have Copilot do tasks with no terminal, each in a workspace of its own
    Run(run::Run),
    /// List, merge and remove the git worktrees of `agent spawn --worktree`
    #[command(subcommand)]
    Worktree(worktree::Command),
    /// List, restore and delete the removed worktrees that held something that git does not have
    #[command(subcommand)]
    Trash(trash::Command),
    /// Say whether an agent CLI is installed, where, and at which version
    Status {
        #[arg(default_value = crate::agent::Registry::DEFAULT_MODE)]
        mode: String,
    },
    /// Install an agent CLI
    Install { mode: String },
    /// Check that this machine has what codeman needs
    Doctor,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    /// Take a pane's output on standard input, and note the status that it reports
    #[command(hide = true)]
    Relay { id: String },
}

pub fn main() -> ExitCode {
    let parse = |matches: ArgMatches| Ok((Cli::from_arg_matches(&matches)?, name_of(&matches)));
    let (cli, name) = match Cli::command().try_get_matches().and_then(parse) {
        Ok(parsed) => parsed,
        Err(usage) => {
            let _ = usage.print();
            // clap's own code for bad usage is 2, which here means a time-out.
            return u8::from(usage.use_stderr()).into();
        }
    };
    if let Ok(paths) = Paths::from_env() {
        log::start(&paths, name);
    }
    let Err(failure) = run(cli) else { return ExitCode::SUCCESS };
    if failure.code != Code::Silent {
        log::note(&format!("exit {}: {}", failure.code as u8, failure.gist));
        output::failure(&failure);
    }
    (failure.code as u8).into()
}

/// Such as `agent send`.
fn name_of(matches: &ArgMatches) -> String {
    let levels = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    levels.map(|(name, _)| name.to_owned()).reduce(|outer, inner| format!("{outer} {inner}")).unwrap_or("ui".into())
}

/// For a command that only reaches agents, which a mistake in the config must not put out of reach.
fn instance_for_running_agents() -> Result<Instance, Failure> {
    let (instance, mistake) = Instance::load_despite_mistakes(Paths::from_env()?, |_| Ok(()))?;
    if let Some(mistake) = mistake {
        let Failure { message, .. } = mistake.into();
        output::note(&format!("codeman: warning: {message}"));
        output::note("  Nothing can be launched until that is corrected.");
    }
    Ok(instance)
}

fn run(Cli { command, json }: Cli) -> Result<(), Failure> {
    let instance = || Instance::load(Paths::from_env()?);
    match command {
        None => {
            let check_keys = |config: &_| crate::ui::Keymap::load(config).map(drop);
            // The UI shows the mistake itself.
            crate::ui::run(Instance::load_despite_mistakes(Paths::from_env()?, check_keys)?.0)
        }
        Some(Command::Agent(command @ agent::Command::Spawn(_))) => command.run(&instance()?, json),
        Some(Command::Agent(command)) => command.run(&instance_for_running_agents()?, json),
        Some(Command::Past(command)) => command.run(&instance()?, json),
        Some(Command::Timeline(command)) => command.run(&instance_for_running_agents()?, json),
        Some(Command::Restore(command)) => command.run(&instance()?, json),
        Some(Command::Case(command @ case::Command::Connect { .. })) => {
            command.run(&instance_for_running_agents()?, json)
        }
        Some(Command::Case(command)) => command.run(&instance()?, json),
        Some(Command::Endpoint(command)) => command.run(&instance()?, json),
        Some(Command::Mcp(command)) => command.run(&instance()?, json),
        Some(Command::Skills(command)) => command.run(&instance()?, json),
        Some(Command::Run(run)) => run.run(&instance()?, json),
        Some(Command::Worktree(command)) => command.run(&instance()?, json),
        Some(Command::Trash(command)) => command.run(&instance()?, json),
        Some(Command::Status { mode }) => status::run(&instance()?, &mode, json),
        Some(Command::Install { mode }) => install::run(&instance()?, &mode, json),
        Some(Command::Relay { id }) => Ok(crate::session::relay(&Paths::from_env()?, &id)?),
        Some(Command::Doctor) => doctor::run(Paths::from_env()?, json),
        Some(Command::Man) => Ok(man::run(Cli::command())?),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "codeman", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_a_row_for_each_command_with_exactly_its_options() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md")).unwrap();
        let mut root = Cli::command();
        root.build();
        let commands = man::leaves(&root);
        for command in &commands {
            let name = command.get_bin_name().unwrap();
            let is_its =
                |row: &&str| row.strip_prefix(&format!("| `{name}")).is_some_and(|rest| rest.starts_with([' ', '`']));
            let row = manual.lines().find(is_its).expect(name);
            let words = row.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
            let written: std::collections::BTreeSet<_> = words.filter_map(|word| word.strip_prefix("--")).collect();
            let options = command.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(clap::Arg::get_long);
            assert_eq!(written, options.filter(|long| !["help", "json"].contains(long)).collect(), "{name}");
        }
        assert_eq!(manual.lines().filter(|row| row.starts_with("| `codeman ")).count(), commands.len());
    }
}
