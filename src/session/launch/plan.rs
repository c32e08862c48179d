//! The one function that turns a request into a command line and an environment. It touches nothing.

use std::collections::BTreeMap;

use secrecy::ExposeSecret;

use super::checks::{check_first_prompt, check_name, check_served_model, check_travel, check_variable, check_word};
use super::clamp::Clamped;
use super::environment::OWN_VARIABLES;
use super::worker::Handover;
use crate::agent::Environment;
use crate::agent::endpoint::{self, Target, fill};
use crate::config::{Agent, Approvals, EnvPattern};
use crate::session::{Error, Resume};

/// What had to be looked up before planning.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// Where the program is, once it has been found.
    pub program: Option<&'a str>,
    pub endpoint: Option<&'a Target>,
    /// An unused id, for a CLI that lets us name a new conversation.
    pub fresh_id: &'a str,
    /// Where the session's copy of its skills is.
    pub skills_folder: &'a str,
    /// It runs on this machine, and not on an SSH host or in a container.
    pub is_here: bool,
}

impl<'a> Facts<'a> {
    /// Enough to check a request, or to show what it would run.
    pub fn assumed(endpoint: Option<&'a Target>, is_here: bool) -> Self {
        Self { program: None, endpoint, fresh_id: "ID", skills_folder: "SKILLS", is_here }
    }
}

pub struct Plan {
    pub argv: Vec<String>,
    /// What follows them for the first start only: the new conversation's id, and the first prompt.
    pub prompt_args: Vec<String>,
    /// The conversation that it will have open, where that is known.
    pub conversation: Option<String>,
    pub env: Environment,
    /// What the endpoint added to the environment, the key left out.
    pub endpoint_env: Vec<(String, String)>,
    /// What its workers need of the environment that it was not given. It may hold secrets.
    pub(super) handover: Handover,
    pub model: Option<String>,
    pub unattended: bool,
}

pub fn plan(launch: &Clamped, facts: Facts) -> Result<Plan, Error> {
    let Clamped { agent, request, inherited, limit, .. } = launch;
    let Facts { program, endpoint, fresh_id, skills_folder, is_here } = facts;
    if !is_here {
        check_travel(request, agent)?;
    }
    let option = |template: &[String], what, values: &[(&str, &str)]| match template {
        [] => Err(unsupported(agent, what)),
        _ => Ok(template.iter().map(|word| fill(word, values)).collect::<Vec<_>>()),
    };
    let mut plan = Plan {
        argv: agent.command.clone(),
        prompt_args: Vec::new(),
        conversation: None,
        env: inherited.clone(),
        endpoint_env: Vec::new(),
        handover: Handover { version: 1, ..Handover::default() },
        model: endpoint.map(|target| target.model.clone()).or(request.model.clone()),
        unattended: request.allow_all || agent.approvals == Approvals::None,
    };
    if let (Some(name), Some(path)) = (plan.argv.first_mut(), program) {
        *name = path.into();
    }
    if !request.allow_all {
        plan.env.retain(|name, _| !EnvPattern::any_matches(&agent.env.bypass, name));
    }

    // Resuming comes first, because for some CLIs it is a subcommand.
    match &request.resume {
        Some(Resume::Id(id)) => {
            check_word("a conversation's id", id)?;
            plan.argv.extend(option(&agent.args.resume, "resume a conversation", &[("id", id)])?);
            plan.conversation = Some(id.clone());
        }
        Some(Resume::Fork(id)) => {
            check_word("a conversation's id", id)?;
            plan.argv.extend(option(&agent.args.fork, "fork a conversation", &[("id", id)])?);
        }
        Some(Resume::Latest) => plan.argv.extend(option(&agent.args.r#continue, "continue a conversation", &[])?),
        None => {
            plan.prompt_args.extend(agent.args.new.iter().map(|word| fill(word, &[("id", fresh_id)])));
            plan.conversation = plan.prompt_args.first().map(|_| fresh_id.into());
        }
    }
    plan.argv.extend(agent.args.always.iter().cloned());
    if limit.is_some() {
        plan.argv.extend(agent.args.ask.iter().cloned());
    }
    let mut configured = if is_here { agent.env.set.clone() } else { BTreeMap::new() };
    let mut own: Vec<(String, String)> = Vec::new();
    if request.allow_all && agent.approvals != Approvals::None {
        own.extend(agent.env.unattended.clone());
        if own.is_empty() {
            plan.argv.extend(option(&agent.args.bypass, "switch approvals off", &[])?);
        }
    }

    if let Some(target) = endpoint {
        add_endpoint(launch, target, &mut plan, &mut configured, &mut own)?;
    } else if let Some(model) = &request.model {
        check_word("a model's name", model)?;
        plan.argv.extend(option(&agent.args.model, "choose a model", &[("model", model)])?);
    }

    if let Some(name) = &request.name {
        check_name(name)?;
        // A conversation that is resumed keeps the name that it had.
        if request.resume.is_none() && is_here {
            plan.argv.extend(agent.args.name.iter().map(|word| fill(word, &[("name", name)])));
        }
    }
    if let Some(prompt) = &request.prompt {
        check_first_prompt(prompt)?;
        // Given both, Gemini CLI ends up deleting the conversation.
        if request.resume.is_some() {
            return Err(unsupported(agent, "take a first prompt as it resumes"));
        }
        plan.prompt_args.extend(option(&agent.args.prompt, "take a first prompt", &[("prompt", prompt)])?);
    }

    let from_endpoint = own.len();
    for (name, value) in &request.env {
        check_variable(agent, name)?;
        // The route was chosen with these variables in view, and has been written over them.
        if endpoint.is_some_and(|target| target.route_variables.iter().any(|(routed, _)| routed == name)) {
            continue;
        }
        if own[..from_endpoint].iter().any(|(taken, _)| taken == name) {
            return Err(Error::VariableTaken(name.clone()));
        }
        own.push((name.clone(), value.expose_secret().into()));
    }
    if request.skills.is_some() {
        add_skills(agent, skills_folder, &mut plan, &mut own)?;
    }
    let names: Vec<&str> = agent.env.set.keys().chain(own.iter().map(|(name, _)| name)).map(String::as_str).collect();
    plan.env.insert(OWN_VARIABLES.into(), names.join(",").into());
    plan.env.extend(configured.into_iter().chain(own).map(|(name, value)| (name, value.into())));
    for (name, value) in inherited {
        if plan.env.get(name) != Some(value) && !EnvPattern::any_matches(&agent.env.bypass, name) {
            plan.handover.replaced.insert(name.clone(), value.to_string_lossy().into());
        }
    }
    // However the approvals came to be off, the tab has to say so.
    plan.unattended |= agent.has_bypass_in_command()
        || plan.env.iter().any(|(name, value)| {
            let is_off = ["", "0", "false", "no", "n", "off"].iter().any(|off| value.eq_ignore_ascii_case(off));
            EnvPattern::any_matches(&agent.env.bypass, name) && !is_off
        });
    Ok(plan)
}

fn unsupported(agent: &Agent, what: &'static str) -> Error {
    Error::Unsupported { label: agent.label.clone(), what }
}

/// `configured` holds the variables that the config sets for this CLI.
fn add_endpoint(
    Clamped { agent, request, .. }: &Clamped,
    target: &Target,
    plan: &mut Plan,
    configured: &mut BTreeMap<String, String>,
    own: &mut Vec<(String, String)>,
) -> Result<(), Error> {
    let wiring = agent.endpoint.as_ref().ok_or_else(|| unsupported(agent, "use a custom endpoint"))?;
    check_served_model(&target.model)?;
    endpoint::check_abilities(&agent.label, wiring, &target.endpoint)?;
    endpoint::check_command(agent, wiring)?;
    let is_tuning = |name: &str| EnvPattern::any_matches(&wiring.tuning_env, name);
    let is_redirecting = |name: &str| name == wiring.key_env || EnvPattern::any_matches(&wiring.drop_env, name);
    plan.env.retain(|name, _| !is_redirecting(name));
    configured.retain(|name, _| is_tuning(name) || !is_redirecting(name));

    let wired = target.wire(wiring, request.resume.is_some());
    plan.argv.extend(wired.args);
    let is_chosen = |name: &str| configured.contains_key(name) || request.env.iter().any(|(given, _)| given == name);
    plan.endpoint_env = wired.env.into_iter().filter(|(name, _)| !(is_tuning(name) && is_chosen(name))).collect();
    own.extend(plan.endpoint_env.clone());
    match target.credentials.key.as_ref().map(|key| key.expose_secret()).or(wiring.no_key.as_deref()) {
        Some(_) if wiring.key_env.is_empty() => return Err(unsupported(agent, "take a key for an endpoint")),
        key => own.extend(key.map(|key| (wiring.key_env.clone(), key.into()))),
    }
    own.extend(target.route_variables.clone());
    for header in &target.credentials.headers {
        if let Some(variable) = &header.source {
            plan.handover.secrets.insert(variable.clone(), header.value.expose_secret().into());
        }
    }
    Ok(())
}

/// Skills add to the instructions that the user has given the CLI, and never take their place.
fn add_skills(agent: &Agent, folder: &str, plan: &mut Plan, own: &mut Vec<(String, String)>) -> Result<(), Error> {
    let wiring = &agent.skills;
    let refuse = |why: String| Err(Error::NoSkills { label: agent.label.clone(), why });
    if !wiring.is_possible() {
        return refuse(wiring.why_not.clone());
    }
    if let Some(separator) = wiring.separator.filter(|separator| folder.contains(*separator)) {
        return refuse(format!("it would split the path {folder} at {separator:?}"));
    }
    let file = format!("{folder}/{}", wiring.file);
    let values = [("folder", folder), ("file", &file)];
    plan.argv.extend(wiring.args.iter().map(|word| fill(word, &values)));
    for (name, template) in &wiring.env {
        let given = own.iter().rfind(|(known, _)| known == name).map(|(_, value)| value).or(agent.env.set.get(name));
        let users = given.cloned().or_else(|| Some(plan.env.get(name)?.to_string_lossy().into()));
        let ours = fill(template, &values);
        own.push(match (users.filter(|value| !value.is_empty()), wiring.separator) {
            (None, _) => (name.clone(), ours),
            (Some(users), Some(separator)) => (name.clone(), format!("{users}{separator}{ours}")),
            (Some(_), None) => return refuse(format!("they need {name}, which is already set")),
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Registry;
    use crate::session::{Request, clamp};

    fn copilot(request: &Request, inherited: &[(&str, &str)]) -> Result<Plan, Error> {
        let registry = Registry::from_text("").unwrap();
        let endpoint = toml::from_str("base_url = 'http://h:1/'\nmodel = 'saved'").unwrap();
        let mut target = Target::assumed(&endpoint, "saved");
        target.credentials.key = request.key.clone();
        let inherited = inherited.iter().map(|(name, value)| (name.to_string(), value.into())).collect();
        let facts =
            Facts { skills_folder: "/given", ..Facts::assumed(request.endpoint.as_ref().map(|_| &target), true) };
        plan(&clamp(None, registry.get("copilot").unwrap(), request.clone(), inherited)?, facts)
    }

    fn command_line(request: Request) -> String {
        let plan = copilot(&request, &[]).unwrap();
        [plan.argv, plan.prompt_args].concat().join(" ")
    }

    fn text(text: &str) -> Option<String> {
        Some(text.into())
    }

    #[test]
    fn only_what_was_asked_for_is_passed() {
        let named = || Request { name: text("--yolo {prompt}"), ..Request::default() };
        assert_eq!(command_line(Request::default()), "copilot");
        assert_eq!(
            command_line(Request { allow_all: true, model: text("gpt-5.1"), ..Request::default() }),
            "copilot --yolo --model gpt-5.1"
        );
        assert_eq!(
            command_line(Request { prompt: text("-x"), ..named() }),
            "copilot --name=--yolo {prompt} --interactive=-x"
        );
        assert_eq!(
            command_line(Request { resume: Some(Resume::Id("ab-1".into())), ..named() }),
            "copilot --resume ab-1"
        );
    }

    #[test]
    fn no_value_can_become_a_flag() {
        let mut rng = fastrand::Rng::with_seed(10);
        for _ in 0..1000 {
            let mut value = || {
                Some(
                    (0..rng.usize(..4))
                        .map(|_| *rng.choice(&["--yolo", "-", " ", "a", "\n", "{id}", "="]).unwrap())
                        .collect::<String>(),
                )
            };
            let (model, resume) = (value(), value().map(Resume::Id));
            for request in [Request { model, ..Request::default() }, Request { resume, ..Request::default() }] {
                if let Ok(plan) = copilot(&request, &[]) {
                    assert!(
                        plan.argv.len() == 3 && plan.argv[2].starts_with('a') && !plan.argv[2].contains([' ', '\n']),
                        "{:?}",
                        plan.argv
                    );
                }
            }
        }
    }

    #[test]
    fn an_endpoint_replaces_every_inherited_provider_variable() {
        let inherited = [
            ("COPILOT_PROVIDER_BEARER_TOKEN", "other"),
            ("COPILOT_PROVIDER_API_KEY", "other"),
            ("COPILOT_PROVIDERS_CONFIG", "other"),
            ("COPILOT_ALLOW_ALL", "true"),
            ("EDITOR", "vi"),
        ];
        let request = Request { endpoint: text("e"), ..Request::default() };
        let mut plan = copilot(&request, &inherited).unwrap();
        plan.env.remove(OWN_VARIABLES);
        let expected = [
            ("COPILOT_MODEL", "saved"),
            ("COPILOT_PROVIDER_BASE_URL", "http://h:1/v1"),
            ("COPILOT_PROVIDERS_CONFIG", "FOLDER/providers.json"),
            ("EDITOR", "vi"),
        ];
        assert!(plan.handover.replaced.len() == 3 && plan.handover.replaced.values().all(|value| value == "other"));
        assert_eq!(plan.env, expected.map(|(name, value)| (name.into(), value.into())).into());
        assert_eq!((plan.argv, plan.unattended), (vec!["copilot".to_owned()], false));
        let plan = copilot(&Request { key: Some("k".into()), ..request }, &inherited).unwrap();
        assert_eq!(plan.env["COPILOT_PROVIDER_API_KEY"], "k");
    }

    #[test]
    fn skills_follow_the_users_own_instructions() {
        let (name, request) = ("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", Request { skills: text("s"), ..Request::default() });
        assert_eq!(copilot(&request, &[]).unwrap().env[name], "/given");
        assert_eq!(copilot(&request, &[(name, "/mine")]).unwrap().env[name], "/mine,/given");
    }

    #[test]
    fn only_copilots_own_variables_can_be_set() {
        let with = |name: &str| copilot(&Request { env: vec![(name.into(), "1".into())], ..Request::default() }, &[]);
        for name in ["GH_TOKEN", "GITHUB_TOKEN", "PATH", "NODE_OPTIONS", "copilot_x"] {
            assert!(matches!(with(name), Err(Error::VariableRefused { .. })), "{name}");
        }
        assert!(!with("COPILOT_GITHUB_TOKEN").unwrap().unattended);
        assert!(with("COPILOT_ALLOW_ALL").unwrap().unattended);
    }
}
