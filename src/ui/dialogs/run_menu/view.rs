//! How the Run menu looks.

use crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{AGENT, BRANCH, CASE, ENDPOINT, FOLDER, KEY, MODEL, NAME, PROMPT, RunMenu, SKILLS, WORKTREE};
use crate::agent::endpoint::Target;
use crate::case::worktree::folder_name;
use crate::config::{Approvals, expand_home};
use crate::failure::Failure;
use crate::session::{Facts, clamp, next_name, plan};
use crate::ui::action::Action;
use crate::ui::canvas::{Canvas, Hint, Scene, fit, row_of, wrapped};
use crate::ui::widgets::{MESSAGE_ROWS, Message, agent_row, draw_frame};

const WIDTH: u16 = 78;
/// The rows around the fields, with the longest command.
const ROOMY_FRAME: u16 = 11;
const ROOMY_COMMAND_ROWS: usize = 6;
const ART_WIDTH: u16 = 16;

impl RunMenu {
    /// Fits the fields to the chosen agent and endpoint, and to what is known by now.
    pub(super) fn refresh(&mut self, scene: &Scene) {
        let (theme, agents) = (scene.theme, scene.instance.registry.all());
        if !self.is_agent_picked && self.is_missing(scene, &self.agent(scene).mode) {
            let installed = agents.iter().position(|agent| !self.is_missing(scene, &agent.mode));
            if installed.unwrap_or(0) != self.form.fields[AGENT].chosen {
                self.form.fields[AGENT].chosen = installed.unwrap_or(0);
                self.reset_provider(scene);
            }
        }
        let agent = self.agent(scene);
        self.form.fields[AGENT].is_shown = self.reopens.is_none();
        let is_here = self.is_here(scene);
        let row = |agent| Line::from_iter(agent_row(scene, agent).spans.into_iter().take(if is_here { 3 } else { 2 }));
        self.form.fields[AGENT].options = agents.iter().map(row).collect();
        let cases = scene.instance.config.cases.iter().map(|(name, case)| {
            Line::from(vec![
                Span::raw(format!("{:18} ", name.as_str())),
                Span::styled(fit(&case.get_ref().describe(), 30), theme.quiet()),
            ])
        });
        let field = &mut self.form.fields[CASE];
        field.options = (cases.len() > 0).then(|| Line::raw("Any folder here")).into_iter().chain(cases).collect();
        field.is_shown = !field.options.is_empty();

        let saved = scene.instance.config.endpoints.iter().map(|(name, endpoint)| {
            let host = Span::styled(fit(endpoint.get_ref().base_url.host(), 24), theme.quiet());
            Line::from(vec![Span::raw(format!("{:18} ", name.as_str())), host])
        });
        let field = &mut self.form.fields[ENDPOINT];
        field.options = [Line::raw("Its own sign-in")]
            .into_iter()
            .chain(saved)
            .chain([Line::styled("Add an endpoint…", theme.accent())])
            .collect();
        field.chosen = field.chosen.min(field.options.len() - 1);
        field.is_shown = agent.endpoint.is_some();

        let endpoint = self.endpoint(scene).map(|(_, endpoint)| endpoint);
        let fields = &mut self.form.fields;
        let folder = expand_home(fields[FOLDER].value().unwrap_or_default().as_ref());
        fields[WORKTREE].is_shown = self.reopens.is_none();
        fields[BRANCH].is_shown = fields[WORKTREE].is_shown && fields[WORKTREE].is_on == Some(true);
        fields[BRANCH].set_placeholder("a new one, such as agent-1");
        // A worktree's folder is named after its branch, and so then is the tab.
        let branch = fields[BRANCH].is_shown.then(|| fields[BRANCH].value().unwrap_or("agent-N".into()));
        let folder = branch.map_or(folder, |branch| folder_name(&branch).into());
        let tab = self.reopens.as_ref().and_then(|request| request.tab.as_ref());
        fields[NAME].set_placeholder(&tab.map_or_else(|| next_name(&scene.tabs.all, &folder), |tab| tab.name.clone()));
        fields[MODEL].is_shown = endpoint.is_some() || (is_here && !agent.args.model.is_empty());
        fields[MODEL].set_placeholder(endpoint.map_or("the agent's own choice", |endpoint| {
            endpoint.model.as_deref().unwrap_or("one that the server lists")
        }));
        self.models.suggest(&mut fields[MODEL]);
        fields[KEY].is_shown = endpoint.is_some();
        let source = endpoint.map(|endpoint| endpoint.key_source()).unwrap_or_default();
        fields[KEY].set_placeholder(&format!(
            "{}{source}, or type one for this launch",
            if source == "none" { "" } else { "from " }
        ));
        let sets = scene.instance.config.skills.keys().map(|set| Line::raw(set.get_ref().clone()));
        fields[SKILLS].options = (sets.len() > 0).then(|| Line::raw("None")).into_iter().chain(sets).collect();
        fields[SKILLS].is_shown = !fields[SKILLS].options.is_empty() && agent.skills.is_possible();
        fields[PROMPT].is_shown = !agent.args.prompt.is_empty() && self.reopens.is_none();
        fields[PROMPT].set_placeholder("optional first prompt");
    }

    /// The command as a shell would take it, from the same function that the launch uses.
    fn preview(&self, scene: &Scene) -> Result<String, Failure> {
        let (agent, endpoint) = (self.agent(scene), self.endpoint(scene).map(|(_, endpoint)| endpoint));
        let request = self.request(scene, false)?;
        let target = endpoint.map(|endpoint| {
            Target::assumed(endpoint, request.model.as_deref().or(endpoint.model.as_deref()).unwrap_or("MODEL"))
        });
        let (limit, is_here) = (scene.catalog.limit.as_ref(), self.is_here(scene));
        let planned =
            plan(&clamp(limit, agent, request.clone(), [].into())?, Facts::assumed(target.as_ref(), is_here))?;
        let quote = |word: &str| shlex::try_quote(&fit(&word.replace('\n', " "), 60)).unwrap_or_default().into_owned();
        let mut variables: Vec<String> =
            planned.endpoint_env.iter().map(|(name, value)| format!("{name}={}", quote(value))).collect();
        // Where the requests go comes first, and then the key, because the last variables may be left out.
        variables.sort_by_key(|variable| !variable.contains("://"));
        let has_key = request.key.is_some() || endpoint.is_some_and(|endpoint| endpoint.key_source() != "none");
        if let Some(wiring) = agent.endpoint.as_ref().filter(|_| has_key) {
            variables.insert(variables.len().min(1), format!("{}=•••", wiring.key_env));
        }
        let mut words = vec![agent.command[0].clone()];
        words.extend(planned.argv[1..].iter().chain(&planned.prompt_args).map(|word| match word.split_once('=') {
            Some((option, value)) if option.starts_with("--") => format!("{option}={}", quote(value)),
            _ => quote(word),
        }));
        let limit = limit.filter(|_| !agent.args.bypass.is_empty());
        let approvals = match limit {
            Some(limit) => format!("Approvals stay on: {limit}.\n"),
            None if agent.approvals == Approvals::None => {
                format!("{} never asks, so it runs unattended.\n", agent.label)
            }
            None => String::new(),
        };
        let keeping = |count: usize| {
            let cut = (count < variables.len()).then_some("…");
            let all = variables[..count].iter().map(String::as_str).chain(cut).chain(words.iter().map(String::as_str));
            format!("{approvals}$ {}", all.collect::<Vec<_>>().join(" "))
        };
        // The last variables give way, and sooner where the fields are short of rows.
        let is_roomy = scene.layout.body.height >= self.form.height() + ROOMY_FRAME;
        let width = WIDTH.min(scene.layout.screen.width).saturating_sub(4);
        let rows = if is_roomy { ROOMY_COMMAND_ROWS } else { MESSAGE_ROWS };
        let fits = |text: &String| wrapped(text, width, Style::new()).len() <= rows;
        Ok((0..=variables.len()).rev().map(keeping).find(fits).unwrap_or_else(|| keeping(0)))
    }

    fn standing_message(&self, scene: &Scene) -> Message {
        if let Some(Err(missing)) = scene.catalog.installed.get(&self.agent(scene).mode).filter(|_| self.is_here(scene))
        {
            let mut failure = Failure::from(missing.clone());
            if !self.agent(scene).install.is_empty() {
                failure.next = format!("Enter offers to run: {}", self.agent(scene).install.join(" "));
            }
            return Message::Failure(failure);
        }
        if self.is_on_add_row(scene) {
            return Message::Note("Run this agent on your own model server, with no sign-in.".into());
        }
        let excuse = self.models.excuse().filter(|_| self.form.focus == MODEL);
        excuse.map_or_else(|| self.preview(scene), Ok).map_or_else(Message::Failure, Message::Note)
    }

    fn buttons(&self, scene: &Scene) -> Vec<Hint> {
        let agent = self.agent(scene);
        if self.is_on_add_row(scene) {
            return vec![Hint::new(KeyCode::Enter, "Add an endpoint")];
        }
        if self.is_missing(scene, &agent.mode) && !agent.install.is_empty() {
            return vec![Hint::new(KeyCode::Enter, "Install")];
        }
        let is_narrow = scene.layout.screen.width < 60;
        let variables = agent.env.unattended.iter().map(|(name, value)| format!("{name}={value}"));
        let flags = variables.chain(agent.args.bypass.clone()).collect::<Vec<_>>().join(" ");
        let may_bypass = scene.catalog.limit.is_none() && self.is_here(scene);
        let unattended = Some(flags).filter(|flags| !flags.is_empty() && may_bypass).and_then(|flags| {
            scene.hint(
                Action::RunUnattended,
                &if is_narrow || flags.len() > 30 { flags } else { format!("Run unattended ({flags})") },
            )
        });
        let install = self.installable(scene).filter(|_| self.form.focus <= ENDPOINT);
        let install = install.map(|agent| {
            Hint::new(KeyCode::Char('i'), &format!("Install {}", if is_narrow { &agent.mode } else { &agent.label }))
        });
        [Some(Hint::new(KeyCode::Enter, "Launch")), unattended, install].into_iter().flatten().collect()
    }

    pub(super) fn draw_all(&self, canvas: &mut Canvas, scene: &Scene) {
        let standing = self.standing_message(scene);
        let area = draw_frame(
            canvas,
            scene,
            &self.reopens.as_ref().map_or("Run".into(), |_| format!("Reopen in {}", self.agent(scene).label)),
            WIDTH,
            &self.form,
            self.message.as_ref().unwrap_or(&standing),
            &self.buttons(scene),
        );
        let agent = self.agent(scene);
        let has_room = area.width >= 70 && area.height >= self.form.height();
        let corner = Rect { x: area.right().saturating_sub(ART_WIDTH), width: ART_WIDTH, ..area };
        for (y, line) in agent.art.lines().enumerate().filter(|_| has_room) {
            canvas.line(row_of(corner, y), Span::styled(fit(line, ART_WIDTH), scene.theme.agent(Some(agent))));
        }
        self.form.draw(canvas, area, scene.theme);
    }
}
