//! `codeman run`

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::output;
use crate::agent::conversations::Kind;
use crate::config::{expand_home, shorten_home};
use crate::failure::Failure;
use crate::run::{Job, Progress, Report, Summary, Task, apply, run_all};
use crate::session::Instance;
use crate::terminal::{count, fit};

const SHOWN_COLUMNS: u16 = 90;

#[derive(clap::Args)]
pub struct Run {
    #[arg(required_unless_present = "apply", value_name = "TASK.toml")]
    tasks: Vec<PathBuf>,
    /// How many tasks to run at once
    #[arg(short, long, default_value = "1", value_name = "N")]
    jobs: NonZeroUsize,
    /// An empty or new folder for the files produced; of several tasks, each gets a folder in it
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Measure CPU and memory
    #[arg(long)]
    monitor_resources: bool,
    /// How long to wait for a response, in place of the task's limit: 90s, 5m, or milliseconds
    #[arg(short, long, alias = "gen-timeout", value_parser = super::agent::parse_timeout, value_name = "T")]
    timeout: Option<Duration>,
    /// Run nothing, and apply the commits, files and deletions of this run to its original: its id or its output folder
    #[arg(long, value_name = "RUN", conflicts_with_all = ["tasks", "jobs", "output", "monitor_resources", "timeout"])]
    apply: Option<PathBuf>,
    /// With --apply, the folder to change in place of the original
    #[arg(long, value_name = "DIR", requires = "apply", conflicts_with = "tasks")]
    to: Option<PathBuf>,
}

impl Run {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        if let Some(run) = &self.apply {
            return apply_run(instance, run, self.to.as_deref(), json);
        }
        let (jobs, is_alone) = (self.prepare(instance)?, self.tasks.len() == 1);
        let tell = |job: &Job, progress: Progress| {
            let prefix = if is_alone { String::new() } else { format!("[{}] ", job.task.name()) };
            lines(progress).iter().for_each(|line| output::note(&format!("{prefix}{line}")));
        };
        let reports = run_all(&instance.paths, &jobs, self.jobs, self.monitor_resources, &tell)?;
        let failure = reports.iter().find_map(|report| Failure::of_run(&report.summary));
        let printed = match &reports[..] {
            [report] if json => output::json(&json!(report)),
            all if json => output::json(&json!(all)),
            [report] => output::text(&report.summary.answer),
            all => output::table(["TASK", "STATUS", "TURNS", "FILES", "FOLDER"], all.iter().map(row)),
        };
        failure.map_or(Ok(printed?), Err)
    }

    /// A mistake in any task is found before the first one runs.
    fn prepare(&self, instance: &Instance) -> Result<Vec<Job>, Failure> {
        let mut tasks = self.tasks.iter().map(|path| Task::load(path)).collect::<Result<Vec<_>, _>>()?;
        if let Some(limit) = self.timeout {
            let seconds = NonZeroU32::new(limit.as_secs_f64().ceil() as u32).unwrap_or(NonZeroU32::MIN);
            tasks.iter_mut().for_each(|task| task.limits.response_seconds = seconds);
        }
        let root = self.output.as_deref().map(|path| std::path::absolute(expand_home(path))).transpose()?;
        let (names, mut installed) = (tasks.iter().map(Task::name).collect::<Vec<_>>(), None);
        let prepare = |(index, task): (usize, Task)| {
            let output = root.as_ref().map(|root| match names.iter().filter(|name| **name == names[index]).count() {
                _ if names.len() == 1 => root.clone(),
                1 => root.join(&names[index]),
                _ => root.join(format!("{}-{}", names[index], index + 1)),
            });
            Job::prepare(instance, task, output, &mut installed)
        };
        Ok(tasks.into_iter().enumerate().map(prepare).collect::<Result<_, _>>()?)
    }
}

fn apply_run(instance: &Instance, run: &Path, folder: Option<&Path>, json: bool) -> Result<(), Failure> {
    let run = Summary::find(&instance.paths, &expand_home(run))?;
    let applied = apply(&instance.paths, &run, folder.map(expand_home).as_deref())?;
    if json {
        return Ok(output::json(&json!(applied))?);
    }
    let folder = shorten_home(applied.folder.as_ref());
    if applied.refs.is_empty() && applied.files.is_empty() {
        return Ok(output::line(&format!("{folder} has all the work of {} already.", run.name))?);
    }
    output::line(&format!("Applied {} to {folder}:", run.name))?;
    let files = applied.files.iter().map(|file| format!("{} {}", file.change.mark(), file.path));
    for line in applied.refs.iter().cloned().chain(files) {
        output::line(&format!("  {line}"))?;
    }
    if let Some(backup) = &applied.backup {
        output::note(&format!("What it replaced is kept in {}.", shorten_home(backup.as_ref())));
    }
    Ok(())
}

fn row(Report { summary, work, .. }: &Report) -> [String; 5] {
    let folder = summary.output.as_ref().or(summary.workspace.as_ref());
    let folder = folder.map_or("-".into(), |folder| shorten_home(folder.as_ref()));
    [
        summary.name.clone(),
        summary.status.word().into(),
        work.turns.to_string(),
        summary.files.len().to_string(),
        folder,
    ]
}

fn lines(progress: Progress) -> Vec<String> {
    match progress {
        Progress::Started { workspace, allow_all } => {
            let approvals = if allow_all { "unattended" } else { "what needs approval is denied" };
            vec![format!("Working in {} ({approvals}).", shorten_home(workspace))]
        }
        Progress::Began(action) => {
            let label = if action.kind == Kind::Approval { "denied" } else { action.label() };
            vec![format!("{:3} {label}: {}", action.turn, glimpse(&action.text))]
        }
        Progress::Ended(action) => {
            let (outcome, took) = (action.outcome().unwrap_or_default(), action.duration().unwrap_or_default());
            vec![format!("    {outcome}, {took}: {}", glimpse(action.output.as_deref().unwrap_or_default()))]
        }
        Progress::Warning(text) => vec![format!("Warning: {text}")],
        Progress::Reviewing => vec!["Reviewing.".into()],
        Progress::Done(report) => closing_lines(report),
    }
}

fn closing_lines(Report { summary, work, review, resources, .. }: &Report) -> Vec<String> {
    let mut lines: Vec<String> =
        review.iter().flat_map(|review| review.answer.lines()).map(|line| format!("  │ {line}")).collect();
    let seconds = summary.duration_ms as f64 / 1000.0;
    lines.push(format!("Ended: {}. Turns: {}. Time: {seconds:.1} s.", summary.status.word(), work.turns));
    lines.extend(resources.as_ref().map(|used| {
        let memory = used.peak_memory_bytes >> 20;
        format!("CPU: {:.1} s, at most {}%. Memory: at most {memory} MiB.", used.cpu_seconds, used.peak_cpu_percent)
    }));
    if let Some(output) = summary.output.as_ref().filter(|_| !summary.files.is_empty()) {
        lines.push(format!("Files, in {}:", shorten_home(Path::new(output))));
        lines.extend(summary.files.iter().map(|file| format!("  {} {}", file.change.mark(), file.path)));
    }
    for commits in &summary.commits {
        let refs: Vec<&str> = commits.refs.iter().map(|moved| moved.short_name()).collect();
        let place = if commits.checkout == "." { String::new() } else { format!(" in {}", commits.checkout) };
        let bundle = commits.bundle.as_ref().map(|bundle| format!(": {}", shorten_home(bundle.as_ref())));
        let made = count(commits.count, "commit");
        lines.push(format!("{made}{place}, on {}{}", refs.join(", "), bundle.unwrap_or_default()));
    }
    if let Some(ignored) = &summary.ignored {
        lines.push(format!("The ignored files that it made are in {}.", shorten_home(ignored.as_ref())));
    }
    if let Some(source) = &summary.source
        && summary.has_work()
    {
        lines.push(format!("To apply this to {}: codeman run --apply {}", shorten_home(source.as_ref()), summary.id));
    }
    lines
}

fn glimpse(text: &str) -> String {
    fit(&text.split_whitespace().take(SHOWN_COLUMNS.into()).collect::<Vec<_>>().join(" "), SHOWN_COLUMNS)
}
