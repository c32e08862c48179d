//! One session of Copilot, from its prompt until it is done or stopped.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use github_copilot_sdk::hooks::{HookContext, PostToolUseFailureInput, PostToolUseFailureOutput, SessionHooks};
use github_copilot_sdk::session::Session;
use github_copilot_sdk::{Client, LargeToolOutputConfig, SessionEvent};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::Progress;
use super::approvals::{Policy, Relay};
use super::copilot::{Copilot, GRACE};
use super::meter::Meter;
use super::processes::Resources;
use super::report::{Status, Stop, Work};
use super::setup::Setup;
use super::task::Limits;
use super::workspace::Workspace;
use crate::agent::conversations::{Ending, Entry, Event, Timeline};

const TICK: Duration = Duration::from_millis(500);
/// Copilot and its MCP servers get at least this long to start, however short the limit on a response.
const START_LIMIT: Duration = Duration::from_secs(60);
/// Events that the SDK may hold for us. A command that floods its output sends them in bursts.
const BACKLOG: usize = 8192;
/// How Copilot ends a call whose command we have stopped.
const CANCELLED: &str = "Shell execution cancelled";

/// What the sessions of one run share.
pub struct Stage<'a> {
    pub id: &'a str,
    pub workspace: &'a Workspace,
    /// For tool output that is too long to show the model.
    pub scratch: PathBuf,
    pub limits: Limits,
    pub started: std::time::Instant,
    pub resources: Option<Resources>,
    pub interrupted: watch::Receiver<bool>,
    pub tell: &'a dyn Fn(Progress),
}

impl Stage<'_> {
    pub fn skills_folder(&self) -> PathBuf {
        self.workspace.root.with_file_name("skills")
    }
}

pub struct Outcome {
    pub answer: String,
    pub work: Work,
    pub result: Result<(), Stop>,
}

struct Conversation<'a, 'b> {
    stage: &'a mut Stage<'b>,
    setup: &'a Setup,
    session: Option<Session>,
    meter: Meter,
    timeline: Timeline,
    /// Where each call is in the timeline.
    calls: HashMap<String, usize>,
    answer: String,
    warnings: Vec<String>,
    /// Commands that were stopped in the background, of which Copilot tells the agent nothing.
    overdue: Vec<String>,
    /// How many actions were denied for want of approval.
    denied: usize,
    /// An error that no answer has followed.
    failure: Option<String>,
}

pub async fn hold(stage: &mut Stage<'_>, setup: &Setup, prompt: &str) -> Outcome {
    let mut conversation = Conversation {
        meter: Meter::new(stage.limits),
        stage,
        setup,
        session: None,
        timeline: Timeline::default(),
        calls: HashMap::new(),
        answer: String::new(),
        warnings: setup.warnings.clone(),
        overdue: Vec::new(),
        denied: 0,
        failure: None,
    };
    let result = conversation.run(prompt).await.map_err(|stop| Stop { cause: setup.secrets.hide(&stop.cause), ..stop });
    if let (Err(stop), None) = (&result, &conversation.failure) {
        let event = Event::Ended(Ending::Failed(stop.cause.clone()));
        conversation.record(Entry { event, at: Some(SystemTime::now()), offset: 0 });
    }
    if conversation.denied > 0 {
        conversation.warn(denial_warning(conversation.denied, setup.allow_all));
    }
    let Conversation { session, meter, timeline, answer, warnings, .. } = conversation;
    let work = Work {
        session_id: session.map(|session| session.id().to_string()),
        model: timeline.model,
        turns: meter.turns,
        tokens: timeline.tokens,
        warnings,
        timeline: timeline.actions,
    };
    Outcome { answer, work, result }
}

fn denial_warning(denied: usize, allow_all: bool) -> String {
    let what = if denied == 1 { "1 action was".into() } else { format!("{denied} actions were") };
    let why = if allow_all { "Copilot's managed settings keep that decision for a person" } else { "allow_all is off" };
    format!("{what} denied, because {why}, so the task may not have been done")
}

/// Ends when the run has used up its total time, or never.
async fn time_runs_out(started: std::time::Instant, limit: Option<Duration>) -> Stop {
    let Some(limit) = limit else { return std::future::pending().await };
    sleep_until((started + limit).into()).await;
    Stop::out_of_time(limit)
}

fn lost(error: impl std::fmt::Display) -> Stop {
    Status::Failed.because(format!("Copilot: {error}"))
}

impl Conversation<'_, '_> {
    async fn run(&mut self, prompt: &str) -> Result<(), Stop> {
        let mut copilot = Copilot::start(&self.setup.launch, &self.stage.workspace.root, self.stage.id)
            .map_err(|error| Status::Failed.because(format!("cannot start Copilot: {error}")))?;
        let (client, mut interrupted) = (copilot.client.clone(), self.stage.interrupted.clone());
        self.sample();
        let mut result = tokio::select! {
            biased;
            _ = interrupted.wait_for(|is_so| *is_so) => Err(Stop::interrupted()),
            stop = time_runs_out(self.stage.started, self.stage.limits.total()) => Err(stop),
            result = Box::pin(self.talk(client, prompt)) => result,
            crash = copilot.crash() => Err(crash),
        };
        // Its pipes close before its exit can be seen.
        if result.as_ref().is_err_and(|stop| stop.status == Status::Failed) && self.failure.is_none() {
            result = timeout(GRACE, copilot.crash()).await.map_or(result, Err);
        }
        self.sample();
        if let (Some(session), Err(_)) = (&self.session, &result) {
            let _ = timeout(GRACE, session.abort()).await;
        }
        copilot.close(self.stage.id).await;
        // Only now has everything stopped writing.
        result.and_then(|()| self.weigh())
    }

    async fn talk(&mut self, client: Client, prompt: &str) -> Result<(), Stop> {
        let (Stage { limits, workspace, .. }, scratch) = (&*self.stage, self.stage.scratch.clone());
        let (limits, (ask, mut questions)) = (*limits, mpsc::unbounded_channel());
        // Each session gets a new copy, so that the agent cannot change the skills of its reviewer.
        let skills = self.stage.skills_folder();
        let _ = std::fs::remove_dir_all(&skills);
        let config = self.setup.config_in(&workspace.root, &skills);
        let config =
            config.map_err(|error| Status::Failed.because(format!("cannot write the skills' files: {error}")))?;
        let mut config = config.with_permission_handler(Arc::new(Relay(ask)));
        config.hooks_handler = Some(Arc::new(TimeoutNote(limits.tool())));
        config.large_output = Some(LargeToolOutputConfig::new().with_output_directory(&scratch));
        config.event_buffer_capacity = Some(BACKLOG);
        let policy = Policy { allow_all: self.setup.allow_all, readable: [workspace.root.clone(), scratch, skills] };

        let prepared = client.prepare_session(config).map_err(lost)?;
        let mut events = prepared.subscribe();
        let start_limit = limits.response().max(START_LIMIT);
        let start = async {
            client.verify_protocol_version().await?;
            self.session.insert(prepared.start().await?).send(prompt).await
        };
        timeout(start_limit, start).await.map_err(|_| silent(start_limit))?.map_err(lost)?;

        let (began, mut next_tick) = (Instant::now(), Instant::now());
        let mut deadline = began + start_limit;
        loop {
            tokio::select! {
                biased;
                () = sleep_until(next_tick) => {
                    let start = Instant::now();
                    self.sample();
                    self.weigh()?;
                    if began.elapsed() > limits.tool() {
                        let _ = timeout(GRACE * 5, self.cancel_overdue_commands(&client)).await;
                    }
                    // Looking over a large workspace must not take most of the time.
                    next_tick = Instant::now() + TICK.max(start.elapsed() * 5).min(TICK * 20);
                }
                event = events.recv() => {
                    let event = event.map_err(lost)?;
                    if is_response(&event.event_type) {
                        deadline = Instant::now() + limits.response();
                    }
                    let is_idle = event.event_type == "session.idle" && event.agent_id.is_none();
                    self.take(event)?;
                    match (&self.failure, &self.session) {
                        _ if !is_idle => {}
                        (Some(cause), _) => return Err(Status::Failed.because(cause)),
                        (None, Some(session)) if !self.overdue.is_empty() => {
                            let commands = std::mem::take(&mut self.overdue).join("; ");
                            let note = format!("This timed out and was stopped: {commands}\nGo on, or give your answer again.");
                            let sent = timeout(limits.response(), session.send(note)).await;
                            sent.map_err(|_| silent(limits.response()))?.map_err(lost)?;
                        }
                        (None, _) => return Ok(()),
                    }
                }
                Some((request, reply)) = questions.recv() => {
                    if let Some(file) = policy.file_to_create(&request) {
                        self.admit(&file)?;
                    }
                    let _ = reply.send(policy.decide(&request));
                }
                () = sleep_until(deadline) => return Err(silent(limits.response())),
            }
        }
    }

    fn take(&mut self, event: SessionEvent) -> Result<(), Stop> {
        self.meter.count(&event.event_type, &event.data)?;
        let mut row = json!(event);
        self.setup.secrets.hide_in(&mut row);
        if event.event_type == "session.mcp_server_status_changed" && row["data"]["status"] == "failed" {
            let [name, cause] = ["serverName", "error"].map(|key| row["data"][key].as_str().unwrap_or("?"));
            self.warn(format!("the MCP server {name} did not start: {cause}"));
        }
        // Its events are the rows of its log, and are read as those are.
        for entry in self.setup.launch.store.iter().flat_map(|store| store.entries(0, &row)) {
            match &entry.event {
                // Copilot asks about every step, so only a denial is worth a line.
                Event::Asked { .. } | Event::Replied { approved: true, .. } => continue,
                Event::Replied { .. } => self.denied += 1,
                Event::Answer { text, .. } => (self.answer, self.failure) = (text.clone(), None),
                // The agent was waiting on that one, and has been told.
                Event::Output { text, success: false, .. } if text.contains(CANCELLED) => drop(self.overdue.pop()),
                Event::Ended(Ending::Failed(cause)) => self.failure = Some(cause.clone()),
                _ => {}
            }
            self.record(entry);
        }
        if event.event_type == "tool.execution_complete" { self.weigh() } else { Ok(()) }
    }

    fn warn(&mut self, warning: String) {
        (self.stage.tell)(Progress::Warning(&warning));
        self.warnings.push(warning);
    }

    fn record(&mut self, entry: Entry) {
        let known = self.timeline.actions.len();
        let ended = match &entry.event {
            Event::Call(call) => self.calls.insert(call.id.clone(), known).and(None),
            Event::Output { call, .. } => self.calls.remove(call),
            _ => None,
        };
        self.timeline.add(entry);
        for action in self.timeline.actions.iter_mut().skip(known) {
            // A run has one prompt, so its turns are the calls to the model.
            action.turn = self.meter.turns.max(1) as usize;
            (self.stage.tell)(Progress::Began(action));
        }
        if let Some(action) = ended.and_then(|index| self.timeline.actions.get(index)) {
            (self.stage.tell)(Progress::Ended(action));
        }
    }

    fn weigh(&self) -> Result<(), Stop> {
        self.meter.weigh(&self.stage.workspace.changes())
    }

    /// Copilot's own tools say which file they are about to create, so the one too many is never written.
    fn admit(&mut self, file: &Path) -> Result<(), Stop> {
        let workspace = self.stage.workspace;
        workspace.counted(file).map_or(Ok(()), |file| self.meter.admit(file, &workspace.changes()))
    }

    fn sample(&mut self) {
        self.stage.resources.iter_mut().for_each(|resources| resources.sample(self.stage.id));
    }

    /// Copilot times out MCP tools by itself, but would wait on a shell command for ever.
    async fn cancel_overdue_commands(&mut self, client: &Client) -> Option<()> {
        let session = self.session.as_ref()?.id();
        let listed = client.call("session.tasks.list", Some(json!({ "sessionId": session }))).await.ok()?;
        let age = |task: &Value| humantime::parse_rfc3339(task["startedAt"].as_str()?).ok()?.elapsed().ok();
        for task in listed["tasks"].as_array()? {
            if task["type"] == "shell" && task["status"] == "running" && age(task) > Some(self.stage.limits.tool()) {
                self.overdue.extend(task["command"].as_str().map(String::from));
                client
                    .call("session.tasks.cancel", Some(json!({ "sessionId": session, "id": task["id"] })))
                    .await
                    .ok()?;
            }
        }
        Some(())
    }
}

/// From the model or a tool. Copilot's retries of a request are neither.
fn is_response(kind: &str) -> bool {
    ["user.", "assistant.", "tool."].iter().any(|prefix| kind.starts_with(prefix)) && !kind.contains("retry")
}

fn silent(limit: Duration) -> Stop {
    let cause = format!("there was no response for {} s", limit.as_secs());
    Stop { status: Status::Timeout, ..Stop::at_limit("response_seconds", cause) }
}

/// Tells the agent why its command was cancelled.
struct TimeoutNote(Duration);

#[async_trait]
impl SessionHooks for TimeoutNote {
    async fn on_post_tool_use_failure(
        &self,
        input: PostToolUseFailureInput,
        _: HookContext,
    ) -> Option<PostToolUseFailureOutput> {
        let note = format!("It timed out: a command may run for {} s here.", self.0.as_secs_f32());
        input.error.contains(CANCELLED).then_some(PostToolUseFailureOutput { additional_context: Some(note) })
    }
}
