//! One task, from checking all that it needs to its report.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use tokio::sync::watch;

use super::conversation::{self, Outcome, Stage};
use super::instructions::Instructions;
use super::report::{Judgement, Stop, folder_of};
use super::setup::Setup;
use super::workspace::Workspace;
use super::{Error, Progress, Report, Status, Task, handback, review};
use crate::agent::Installed;
use crate::config::{self, Paths, expand_home};
use crate::session::{self, Instance, Request, resolve_folder};

/// The CLI that the SDK speaks to.
const MODE: &str = "copilot";

pub struct Job {
    pub task: Task,
    /// The folder to start from.
    source: Option<PathBuf>,
    output: Option<PathBuf>,
    work: Setup,
    review: Option<Setup>,
}

impl Job {
    /// Fetches keys and skills, and starts nothing. `installed` is filled in for the next job.
    pub fn prepare(
        instance: &Instance,
        task: Task,
        output: Option<PathBuf>,
        installed: &mut Option<Installed>,
    ) -> Result<Self, Error> {
        let is_taken = |path: &&PathBuf| path.read_dir().map_or(path.exists(), |mut entries| entries.next().is_some());
        if let Some(taken) = output.as_ref().filter(is_taken) {
            return Err(Error::OutputTaken(taken.clone()));
        }
        let source = task.workspace.as_ref().map(|path| resolve_folder(&task.folder().join(expand_home(path))));
        let source = source.transpose()?;
        let mut plan = |endpoint: Option<String>, model: Option<String>, allow_all: bool| {
            let folder = source.as_deref().unwrap_or(task.folder()).into();
            let request = Request { mode: MODE.into(), folder, endpoint, model, allow_all, ..Request::default() };
            let prepared = instance.prepare(request, installed.take())?;
            *installed = Some(prepared.installed.clone());
            Ok::<_, session::Error>(prepared)
        };

        let launch = plan(task.endpoint.clone(), task.model.clone(), task.allow_all)?;
        let instructions = Instructions::load(instance, &task, &task.system_prompt, &task.skills, &task.skill_paths)?;
        let work = Setup::for_work(launch, &task, instructions)?;
        let mut review = None;
        if let Some(asked) = &task.review {
            // The task's model may not exist on another endpoint.
            let model = asked.model.clone().or(task.model.clone().filter(|_| asked.endpoint.is_none()));
            let launch = plan(asked.endpoint.clone().or(task.endpoint.clone()), model, false)?;
            let instructions =
                Instructions::load(instance, &task, &asked.system_prompt, &asked.skills, &asked.skill_paths)?;
            review = Some(Setup::for_review(launch, &task, instructions));
        }
        let copilot = instance.registry.get(MODE).map_err(session::Error::from)?;
        let (work, review) =
            (work.without_servers_of(copilot), review.map(|review| review.without_servers_of(copilot)));
        Ok(Self { task, source, output, work, review })
    }

    /// However it goes, there is a report.
    pub(super) fn run(
        &self,
        paths: &Paths,
        is_monitored: bool,
        interrupted: watch::Receiver<bool>,
        tell: &dyn Fn(Progress),
    ) -> Report {
        let (start, mut report) = (Instant::now(), Report { allow_all: self.work.allow_all, ..Report::default() });
        let summary = &mut report.summary;
        summary.started = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        summary.id = format!("{}-{:04x}", summary.started.replace(['-', ':', '.', 'Z'], ""), fastrand::u16(..));
        (summary.name, summary.task) = (self.task.name(), self.task.path.to_string_lossy().into());
        summary.source = self.source.as_ref().map(|source| source.to_string_lossy().into());
        report.resources = is_monitored.then(Default::default);
        if let Err(Stop { status, limit, cause }) = self.carry_out(paths, start, &mut report, interrupted, tell) {
            let summary = &mut report.summary;
            (summary.status, summary.limit, summary.error) = (status, limit.map(String::from), Some(cause));
        }
        report.summary.duration_ms = start.elapsed().as_millis() as u64;
        report.save(paths);
        report
    }

    fn carry_out(
        &self,
        paths: &Paths,
        started: Instant,
        report: &mut Report,
        interrupted: watch::Receiver<bool>,
        tell: &dyn Fn(Progress),
    ) -> Result<(), Stop> {
        let limits = self.task.limits;
        let reason_to_stop = || match limits.total() {
            _ if *interrupted.borrow() => Err(Stop::interrupted()),
            Some(limit) if started.elapsed() > limit => Err(Stop::out_of_time(limit)),
            _ => Ok(()),
        };
        paths.create_state().map_err(|error: config::Error| Status::Failed.because(error.to_string()))?;
        reason_to_stop()?;
        let (id, folder) = (report.summary.id.clone(), folder_of(paths, &report.summary.id));
        let mut workspace =
            Workspace::create(&folder.join("workspace"), self.source.as_deref(), self.task.ignore.get_ref())
                .map_err(failed("make the workspace"))?;
        report.summary.workspace = Some(workspace.root.to_string_lossy().into());
        self.work.warnings.iter().for_each(|warning| tell(Progress::Warning(warning)));
        tell(Progress::Started { workspace: &workspace.root, allow_all: self.work.allow_all });
        let filled = workspace.fill(&paths.state.canonicalize().unwrap_or_default(), &|| reason_to_stop().is_err());
        reason_to_stop()?;
        let warnings = filled.map_err(failed("copy the workspace"))?;
        warnings.iter().for_each(|warning| tell(Progress::Warning(warning)));
        let scratch = workspace.root.with_file_name("scratch");
        std::fs::create_dir(&scratch).map_err(failed("make the workspace"))?;

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed("start"))?;
        let resources = report.resources.take();
        let mut stage =
            Stage { id: &id, workspace: &workspace, scratch, limits, started, resources, interrupted, tell };
        let result = runtime.block_on(self.converse(&mut stage, report));
        let _ = std::fs::remove_dir_all(stage.skills_folder());
        report.resources = stage.resources;
        report.work.warnings.extend(warnings);
        // Only if it is empty: what a tool printed may explain a failure.
        let _ = std::fs::remove_dir(&stage.scratch);

        // The work of a run that did not succeed can be applied too, from its workspace.
        let mut problems = handback::record(&workspace, &mut report.summary, &folder);
        let result = result.and_then(|()| self.hand_back(&workspace, &folder, report, &mut problems));
        if result.is_ok() && problems.is_empty() {
            let _ = std::fs::remove_dir_all(&stage.scratch);
            if workspace.remove().is_ok() {
                report.summary.workspace = None;
            }
        }
        for problem in problems {
            let warning = format!("{problem}; the workspace is kept");
            tell(Progress::Warning(&warning));
            report.work.warnings.push(warning);
        }
        result
    }

    /// Adds to `problems` what has to stay in the workspace.
    fn hand_back(
        &self,
        workspace: &Workspace,
        folder: &Path,
        Report { summary, .. }: &mut Report,
        problems: &mut Vec<String>,
    ) -> Result<(), Stop> {
        let output = self.output.clone().unwrap_or(workspace.root.with_file_name("files"));
        let delivered = handback::deliver(workspace, summary, &output);
        delivered.map_err(failed(&format!("hand the files back in {}", output.display())))?;
        summary.output = Some(output.to_string_lossy().into());
        if problems.is_empty() {
            let ignored = folder.join("ignored");
            if let Err(error) = handback::keep_ignored(workspace, &ignored) {
                problems.push(format!("cannot move the ignored file {error}"));
            }
            summary.ignored = ignored.exists().then(|| ignored.to_string_lossy().into());
        }
        Ok(())
    }

    async fn converse(&self, stage: &mut Stage<'_>, report: &mut Report) -> Result<(), Stop> {
        let Outcome { answer, work, result } = conversation::hold(stage, &self.work, self.task.prompt.get_ref()).await;
        (report.summary.answer, report.summary.files, report.work) = (answer, stage.workspace.changes(), work);
        result?;
        let (Some(setup), Some(asked)) = (&self.review, &self.task.review) else { return Ok(()) };
        (stage.tell)(Progress::Reviewing);
        let prompt = review::prompt(&self.task, asked.prompt.as_deref(), &report.summary);
        let Outcome { answer, work, result } = conversation::hold(stage, setup, &prompt).await;
        let passed = review::verdict(&answer).filter(|_| result.is_ok());
        report.review = Some(Judgement { passed, answer, work });
        result.map_err(|stop| Stop { cause: format!("in the review, {}", stop.cause), ..stop })?;
        match passed {
            Some(true) => Ok(()),
            Some(false) => Err(Status::Rejected.because("the review rejected the result")),
            None => Err(Status::Failed.because("the review gave no verdict")),
        }
    }
}

fn failed(what: &str) -> impl Fn(std::io::Error) -> Stop {
    move |error| Status::Failed.because(format!("cannot {what}: {error}"))
}
