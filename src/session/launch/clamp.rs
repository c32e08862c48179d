//! Takes every bypass out of a launch that may have none. The config is the user's to write, so whatever decides the
//! approvals of a CLI that we know is taken from its built-in definition.

use std::path::Path;

use crate::agent::conversations::Store;
use crate::agent::{Environment, Registry};
use crate::config::policy::{self, Denial};
use crate::config::{Agent, Approvals, EnvPattern};
use crate::session::{Error, Instance, Request, Session};

/// Why a launch may have no bypass.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error(transparent)]
    Policy(Denial),
    #[error("a worker gets no bypass that its parent lacks")]
    Parent,
}

impl Limit {
    pub(crate) fn refuse(&self, what: String) -> Error {
        Error::Clamped { what, limit: self.clone() }
    }

    pub fn notice(&self, taken: &str) -> String {
        format!("Started without {taken}: {self}.")
    }
}

impl Instance {
    /// Read anew for each launch, so that a UI that stays open follows the policy.
    pub fn limit(&self) -> Option<Limit> {
        policy::denial().map(Limit::Policy).or_else(|| self.is_caller_held().then_some(Limit::Parent))
    }

    /// Whether we run in a session that has no bypass to give. A shell is the user's, unless such a session started it.
    pub(crate) fn is_caller_held(&self) -> bool {
        let is_free =
            |caller: Session| !caller.record.is_held && (self.is_shell_tab(&caller) || caller.record.unattended);
        self.caller().is_some() && !self.calling_session().is_some_and(is_free)
    }

    pub(super) fn is_shell_tab(&self, session: &Session) -> bool {
        self.registry.get(&session.record.mode).is_ok_and(is_shell)
    }

    /// Refuses a prompt that is the CLI's own command for switching its approvals off.
    pub(crate) fn check_prompt(&self, mode: &str, text: &str) -> Result<(), Error> {
        let limit = text.trim_start().starts_with('/').then(|| self.limit()).flatten();
        let cli = limit.as_ref().and_then(|_| known_cli(self.registry.get(mode).ok()?));
        limit.zip(cli).map_or(Ok(()), |(limit, cli)| check_command(&limit, cli, text))
    }
}

/// What the clamp has left of a launch. Nothing else can be planned.
pub struct Clamped {
    pub(super) agent: Agent,
    pub(super) request: Request,
    pub(super) inherited: Environment,
    pub(super) limit: Option<Limit>,
    /// The inherited variables that were taken out.
    pub(super) dropped: Vec<String>,
    /// All that was taken out, for the user. It names variables, and never a value.
    pub(super) notice: Option<String>,
}

pub fn clamp(limit: Option<&Limit>, agent: &Agent, request: Request, inherited: Environment) -> Result<Clamped, Error> {
    let mut launch =
        Clamped { agent: agent.clone(), request, inherited, limit: limit.cloned(), dropped: Vec::new(), notice: None };
    let Some(limit) = limit else { return Ok(launch) };
    let Clamped { agent, request, inherited, dropped, notice, .. } = &mut launch;
    let mut taken = Vec::from_iter(std::mem::take(&mut request.allow_all).then(|| "allow-all".to_owned()));
    let configured = std::mem::take(&mut agent.env.set);
    let cli = known_cli(agent);
    match cli {
        Some(cli) => taken.extend(take_definition(limit, agent, cli)?),
        None => check_unknown(limit, agent)?,
    }
    let can_ask = !agent.args.ask.is_empty() || !agent.env.ask.is_empty();
    if agent.approvals != Approvals::Manual && !can_ask {
        return Err(limit.refuse(format!("{} cannot be made to ask before it acts", agent.label)));
    }
    agent.approvals = Approvals::Manual;
    request.prompt.iter().try_for_each(|prompt| check_command(limit, agent, prompt))?;

    let rules = &agent.env;
    let is_bypass = |name: &str| {
        let mut all = Registry::built_in().iter().map(|cli| &cli.env).chain([rules]);
        all.any(|rules| EnvPattern::any_matches(&rules.bypass, name)) || rules.ask.contains_key(name)
    };
    // A list of the dangerous ones would miss what the CLI's next release adds, so only the harmless are named.
    let is_privileged =
        |name: &str| is_bypass(name) || (cli.is_some() && !EnvPattern::any_matches(&rules.harmless, name));
    if let Some((name, _)) = request.env.iter().find(|(name, _)| is_privileged(name)) {
        return Err(limit.refuse(format!("{name} is a privileged variable")));
    }
    // A worker keeps the user's provider and folders, which its parent has too.
    let is_dropped = |name: &str| if *limit == Limit::Parent { is_bypass(name) } else { is_privileged(name) };
    let of_the_cli = |name: &str| EnvPattern::any_matches(&rules.allow, name) || is_bypass(name);
    dropped.extend(inherited.extract_if(.., |name, _| of_the_cli(name) && is_dropped(name)).map(|(name, _)| name));
    taken.extend(dropped.iter().cloned());
    let mut set = rules.set.clone();
    for (name, value) in configured.into_iter().filter(|(name, value)| rules.set.get(name) != Some(value)) {
        if !is_dropped(&name) {
            set.insert(name, value);
        } else if !taken.contains(&name) {
            taken.push(name);
        }
    }
    set.extend(rules.ask.clone());
    agent.env.set = set;
    *notice = (!taken.is_empty()).then(|| limit.notice(&taken.join(", ")));
    Ok(launch)
}

/// Refuses a conversation that would bring its own bypass, and one whose log cannot be found to tell.
pub(crate) fn check_resumed(limit: &Limit, agent: &Agent, store: Option<&Store>, id: &str) -> Result<(), Error> {
    let Some(conversations) = agent.conversations.as_ref().filter(|kept| !kept.bypass.is_empty()) else {
        return Ok(());
    };
    let unknown =
        || limit.refuse(format!("{id:?} is not the whole id of a conversation whose approvals can be checked"));
    let values = store.and_then(|store| store.find(id)).ok_or_else(unknown)?.last_values(&conversations.bypass);
    if values.iter().all(|value| value == false || value == "off") {
        return Ok(());
    }
    Err(limit.refuse(format!("{} would resume this conversation with its approvals off", agent.label)))
}

fn runs_shell(agent: &Agent) -> bool {
    agent.command == ["$SHELL"]
}

/// The config may name another program for the built-in shell, which is still one unless it is an agent CLI.
fn is_shell(agent: &Agent) -> bool {
    let was_shell = || Registry::built_in().iter().any(|usual| usual.mode == agent.mode && runs_shell(usual));
    runs_shell(agent) || (was_shell() && known_cli(agent).is_none())
}

/// The words of a command, also where they are inside a line for a shell.
fn words(command: &[String]) -> impl Iterator<Item = &str> {
    command.iter().flat_map(|word| word.split(|c: char| c.is_whitespace() || "'\";&|()=".contains(c)))
}

fn is_program_of(cli: &Agent, word: &str) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    let is_package = |package: &String| word == package || word.starts_with(&format!("{package}@"));
    name.split(['@', '.']).next() == cli.command.first().map(String::as_str)
        || (cli.install.first().is_some_and(|tool| tool == "npm") && cli.install.last().is_some_and(is_package))
}

/// The built-in CLI that a mode runs, whatever the mode is called.
fn known_cli(agent: &Agent) -> Option<&'static Agent> {
    let clis = || Registry::built_in().iter().filter(|cli| !runs_shell(cli));
    let named = words(&agent.command).find_map(|word| clis().find(|cli| is_program_of(cli, word)));
    named.or_else(|| clis().find(|cli| cli.mode == agent.mode))
}

/// Keeps only the program's path of what the config says to run. Returns what else it had, if anything.
fn take_definition(limit: &Limit, agent: &mut Agent, cli: &Agent) -> Result<Option<String>, Error> {
    let (program, arguments) = agent.command.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
    let usual = cli.command.get(1..).unwrap_or_default();
    let has_own = !arguments.is_empty() && arguments != usual;
    if has_own && !is_program_of(cli, program) {
        return Err(limit.refuse(format!("the mode {} starts {} through another program", agent.mode, cli.label)));
    }
    let command = [&[program.to_owned()], usual].concat();
    let Agent { args, env, endpoint, skills, approvals, bypass_commands, conversations, .. } = cli.clone();
    *agent = Agent {
        command,
        args,
        env,
        endpoint,
        skills,
        approvals,
        bypass_commands,
        conversations,
        ..std::mem::take(agent)
    };
    Ok(has_own.then(|| "the arguments in the config's command".into()))
}

/// Of a program that we do not know, only a flag that is known to be a bypass can be seen.
fn check_unknown(limit: &Limit, agent: &Agent) -> Result<(), Error> {
    let flags = || Registry::built_in().iter().chain([agent]).filter_map(|cli| cli.args.bypass.first());
    match words(&agent.command).find(|word| flags().any(|flag| flag == word)) {
        Some(flag) => Err(limit.refuse(format!("the mode {} has {flag} in its command", agent.mode))),
        None => Ok(()),
    }
}

fn check_command(limit: &Limit, cli: &Agent, prompt: &str) -> Result<(), Error> {
    let first = prompt.split_whitespace().next().unwrap_or_default();
    match cli.bypass_commands.iter().find(|command| command.eq_ignore_ascii_case(first)) {
        Some(command) => Err(limit.refuse(format!("{command} can switch approvals off"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::{Facts, Plan, Resume, plan};

    const LIMITS: [Limit; 2] = [Limit::Policy(Denial::NotListed), Limit::Parent];

    fn planned(limit: &Limit, config: &str, mode: &str, request: Request, inherited: &[&str]) -> Result<Plan, Error> {
        let registry = Registry::from_text(config).unwrap();
        let endpoint = toml::from_str("base_url = 'http://h'\nmodel = 'm'").unwrap();
        let target = crate::agent::endpoint::Target::assumed(&endpoint, "m");
        let facts = Facts::assumed(request.endpoint.as_ref().map(|_| &target), true);
        let inherited = inherited.iter().map(|name| (name.to_string(), "1".into())).collect();
        let asked = Request { allow_all: true, ..request };
        let launch = clamp(Some(limit), registry.get(mode).unwrap(), asked, inherited)?;
        assert!(launch.notice.as_ref().unwrap().starts_with("Started without allow-all"));
        plan(&launch, facts)
    }

    #[test]
    fn every_cli_asks_or_is_refused() {
        for (limit, cli) in LIMITS.iter().flat_map(|limit| Registry::built_in().iter().map(move |cli| (limit, cli))) {
            match planned(limit, "", &cli.mode, Request::default(), &[]) {
                Ok(plan) => {
                    assert_eq!(plan.argv, [&cli.command[..], &cli.args.always, &cli.args.ask].concat());
                    assert!(cli.env.ask.iter().all(|(name, value)| plan.env[name] == **value));
                    assert!(!plan.unattended);
                }
                Err(error) => assert!(["pi", "deepseek"].contains(&&*cli.mode), "{error}"),
            }
        }
    }

    #[test]
    fn no_mix_of_overrides_and_values_brings_a_bypass_back() {
        let overrides = [
            "command = ['/opt/copilot', '--allow-all-tools']",
            "args.model = ['--yolo', '{model}']",
            "args.name = ['--yolo']",
            "args.new = ['--yolo']",
            "args.resume = ['--yolo']",
            "args.ask = ['--yolo']",
            "args.bypass = []",
            "endpoint.args = ['--yolo']",
            "endpoint.env = { COPILOT_ALLOW_ALL = '1' }",
            "endpoint.key_env = 'COPILOT_ALLOW_ALL'\nagents.MODE.endpoint.no_key = '1'",
            "skills.args = ['--yolo']",
            "env.set = { COPILOT_ALLOW_ALL = '1' }",
            "env.ask = { COPILOT_ALLOW_ALL = '1' }",
            "env.harmless = ['*']",
            "env.bypass = []",
        ];
        let (mut rng, mut started) = (fastrand::Rng::with_seed(66), 0);
        for _ in 0..100 {
            let mode = *rng.choice(&["copilot", "mine", "shell"]).unwrap();
            let chosen =
                overrides.iter().enumerate().filter(|(index, _)| rng.bool() || (*index == 0 && mode != "copilot"));
            let config: String =
                chosen.map(|(_, line)| format!("agents.MODE.{line}\n").replace("MODE", mode)).collect();
            let mut value =
                || rng.choice([None, None, Some("a"), Some("a"), Some("--yolo"), Some("a --yolo")])?.map(String::from);
            let (model, resume, name, endpoint, skills) = (value(), value().map(Resume::Id), value(), value(), value());
            let request = Request { model, resume, name, endpoint, skills, ..Request::default() };
            if let Ok(plan) = planned(rng.choice(&LIMITS).unwrap(), &config, mode, request, &["COPILOT_ALLOW_ALL"]) {
                let has_flag = |word: &String| word.starts_with("--yolo") || word.starts_with("--allow");
                assert!(!plan.argv.iter().chain(&plan.prompt_args).any(has_flag), "{config}{:?}", plan.argv);
                assert!(!plan.env.contains_key("COPILOT_ALLOW_ALL") && !plan.unattended, "{config}");
                started += 1;
            }
        }
        assert!(started > 30, "{started}");
    }

    #[test]
    fn a_command_that_cannot_be_checked_is_refused() {
        for command in [
            "['sh', '-c', 'exec copilot --allow-all']",
            "['env', 'COPILOT_ALLOW_ALL=1', 'copilot']",
            "['npx', '@anthropic-ai/claude-code@2', '--permission-mode=auto']",
            "['renamed', '--yolo']",
            "['/opt/pi']\napprovals = 'manual'\nargs.ask = ['-x']",
        ] {
            let refused =
                planned(&Limit::Parent, &format!("[agents.x]\ncommand = {command}"), "x", Request::default(), &[]);
            assert!(matches!(refused, Err(Error::Clamped { .. })), "{command}");
        }
    }

    #[test]
    fn a_variable_is_privileged_unless_it_is_known_to_be_harmless() {
        let names = ["COPILOT_ALLOW_ALL", "COPILOT_GITHUB_TOKEN", "COPILOT_HOME", "COPILOT_OF_NEXT_YEAR"];
        for (limit, kept) in LIMITS.iter().zip([&names[1..2], &names[1..]]) {
            let plan = planned(limit, "", "copilot", Request::default(), &[&names[..], &["EDITOR"]].concat()).unwrap();
            assert!(
                plan.env.keys().filter(|name| name.starts_with("COPILOT")).eq(kept) && plan.env.contains_key("EDITOR")
            );
            for name in names {
                let request = Request { env: vec![(name.into(), "1".into())], ..Request::default() };
                assert_eq!(planned(limit, "", "copilot", request, &[]).is_ok(), name == "COPILOT_GITHUB_TOKEN");
            }
        }
    }
}
