//! The next step and the exit code for each error of each module.

use std::io;

use super::{Code, Failure};
use crate::agent;
use crate::{config, host, mcp, run, session, skills, tmux};

/// Points at the likeliest of `known`, or lists them.
pub(super) fn choices(word: &str, known: &[String]) -> String {
    match config::closest(word, known.iter().map(String::as_str)) {
        Some(meant) => format!("Did you mean {meant}?"),
        None if known.len() > 12 => format!("Choose from {}, and {} more.", known[..12].join(", "), known.len() - 12),
        None => format!("Choose from {}.", known.join(", ")),
    }
}

/// Servers have no code in common for a request that is too long for the model.
fn is_about_context(cause: &str) -> bool {
    ["context size", "context length", "context window"].iter().any(|words| cause.contains(words))
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let code = if error.kind() == io::ErrorKind::BrokenPipe { Code::Silent } else { Code::Error };
        Self::caused_by(&error, "Run `codeman doctor` to check this machine.").with_code(code)
    }
}

impl From<config::Error> for Failure {
    fn from(error: config::Error) -> Self {
        use config::Error::*;
        let next = match &error {
            NoHome => "Set HOME, or CODEMAN_HOME to a folder for codeman's files.".into(),
            Read { source, .. } if source.kind() == io::ErrorKind::InvalidData => "Save the file as UTF-8.".into(),
            Read { .. } => "Check the file's permissions.".into(),
            Write { .. } => "Check permissions and free space, or set CODEMAN_HOME to another folder.".into(),
            Invalid { .. } => "Correct that line; config.example.toml shows every setting.".into(),
            UnknownEndpoint { known, .. } if known.is_empty() => "Add it with `codeman endpoint add NAME URL`.".into(),
            UnknownEndpoint { name, known } => choices(name, known),
            UnknownCase { known, .. } if known.is_empty() => "Add it with `codeman case add NAME FOLDER`.".into(),
            UnknownCase { name, known } => choices(name, known),
            CaseExists(_) => "Choose another name, or remove that case first.".into(),
            EndpointExists(_) => "Choose another name, or edit that endpoint.".into(),
        };
        Self::caused_by(&error, next)
    }
}

impl From<host::Error> for Failure {
    fn from(error: host::Error) -> Self {
        use host::Error::*;
        let next = match error {
            State(error) => return error.into(),
            Missing(_) => "Install it with your package manager.",
            Unreachable { needs_user: true, .. } => {
                "Press Enter in one of its tabs, or run `codeman case connect NAME` in a terminal, to answer ssh."
            }
            Unreachable { .. } => "Check the host and the way there. Agents on it run on, and their tabs reconnect.",
            Stopped(_) => "`codeman restore` starts it, and brings its tabs back.",
            Container { ref cause, .. } if cause.contains(host::AGENT_IMAGE) => {
                "Build that image with `codeman case image`."
            }
            Container { .. } => "Check the case in the config, and that the engine runs.",
            Processes(_) | NoProcessList(_) => "Check that /proc is mounted.",
            Unreadable { .. } => "Check its permissions and its file system, and try again.",
        };
        Self::caused_by(&error, next)
    }
}

impl From<tmux::Error> for Failure {
    fn from(error: tmux::Error) -> Self {
        use tmux::Error::*;
        let next = match error {
            State(error) => return error.into(),
            Host(error) => return error.into(),
            MissingOn(_) => "Install tmux there, with its package manager or in the image.",
            Missing | TooOld(_) => {
                "Install it with your package manager: `sudo apt install tmux` or `brew install tmux`."
            }
            NoServer => "Run `codeman` to start it again.",
            Run(_) | Failed(_) => "Run `codeman doctor` to check this machine.",
        };
        Self::caused_by(&error, next)
    }
}

impl From<agent::Error> for Failure {
    fn from(error: agent::Error) -> Self {
        use agent::Error::*;
        let next = match &error {
            UnknownMode { mode, known } => choices(mode, known),
            NotInstalled { on: Some(_), .. } => "Install it there, on the PATH of a login or in the image.".into(),
            NotInstalled { mode, installable: true, .. } => format!("Install it with `codeman install {mode}`."),
            NotInstalled { label, .. } if label == "npm" => "Install Node.js, which brings npm, and try again.".into(),
            NotInstalled { .. } => "Put it on your PATH, or give its full path as `command` in the config.".into(),
        };
        Self::caused_by(&error, next)
    }
}

impl From<mcp::Error> for Failure {
    fn from(error: mcp::Error) -> Self {
        use mcp::Error::*;
        let next = match error {
            Read { .. } => "Check that it is a UTF-8 file that you may read, and sync again.",
            Invalid { .. } => "Correct the file, which was left as it is, and sync again.",
            Write { .. } => "Check permissions and free space, and sync again.",
            Changed(_) => "Run the command again, for a new plan.",
            History(_) => "Delete it to start over. A server that you deleted from only some CLIs then counts as new.",
            UnknownServer { ref known, .. } | UnknownMode { ref known, .. } if known.is_empty() => {
                "`codeman mcp ls` shows what there is."
            }
            UnknownServer { ref name, ref known } => &choices(name, known),
            UnknownMode { ref mode, ref known } => &choices(mode, known),
            NotInSource { .. } => "Name a CLI that has it, or remove it everywhere with `codeman mcp rm`.",
            Ambiguous { .. } => "Run the command in the folder of the project that you mean.",
            HeldBack { .. } => "Put that right, or name the CLI to copy it from with --from.",
            Stuck { .. } => "Edit or remove that entry yourself; the other CLIs do not depend on it.",
        };
        Self::caused_by(&error, next)
    }
}

impl From<run::Error> for Failure {
    fn from(error: run::Error) -> Self {
        use run::Error::*;
        let next = match error {
            Session(error) => return error.into(),
            Skills(error) => return error.into(),
            Read { ref source, .. } if source.kind() == io::ErrorKind::InvalidData => "Save the file as UTF-8.",
            Read { .. } => "Give the path of a TOML file with at least prompt = \"...\" in it.",
            Invalid { .. } => "Correct that line; docs/runs.md shows every key.",
            SkillPaths { ref fault, .. } if !fault.exclude.is_empty() => {
                &format!("To load the rest, set exclude_skills = {} in the task file.", fault.exclude_in_toml())
            }
            SkillPaths { .. } => "Correct that, or change skill_paths, which start at the task file's folder.",
            SecretUnset { .. } => "Export it before starting codeman.",
            OutputTaken(_) => "Name a new or empty folder; no file is ever replaced.",
            UnknownRun(_) => "Give the id that the run printed at its end, or its output folder.",
            NoOriginal(_) => "Name the folder to apply it to with --to DIR.",
            OriginalGone(_) => "Name another checkout or copy of the project with --to DIR.",
            NoFolder(_) => "Give --to a checkout or copy of the project that exists.",
            WorkMissing(_) => "Put it back, or run the task again.",
            NoRepository(_) => "Give --to a checkout of the same project.",
            Conflict { .. } => {
                "Set your changes to those files aside, or apply it to a checkout without them with --to DIR."
            }
            Staged { .. } => "Commit or stash what is staged, or apply it to another checkout with --to DIR.",
            NotMerged { .. } => "Merge that branch with `git merge`, and then apply the run again for the rest.",
            Apply(_) => "Put that right, and apply it again; what is in place already is passed over.",
        };
        let code = if matches!(error, SkillPaths { .. } | Conflict { .. } | Staged { .. } | NotMerged { .. }) {
            Code::Refused
        } else {
            Code::Error
        };
        Self::caused_by(&error, next).with_code(code)
    }
}

impl Failure {
    /// None for a run that succeeded.
    pub fn of_run(run: &run::Summary) -> Option<Self> {
        use run::Status::*;
        let raise = || format!("Raise {} under [limits] if it needs more.", run.limit.as_deref().unwrap_or("it"));
        let (advice, code) = match run.status {
            Success => return None,
            Limit => (raise(), Code::Refused),
            Timeout => (raise(), Code::TimedOut),
            Crashed => ("Check Copilot with `codeman doctor`, and run it again.".into(), Code::Dead),
            Rejected => ("The reviewer's reasons are in the report.".into(), Code::Error),
            Failed => ("If the model is at fault, check the endpoint or Copilot's sign-in.".into(), Code::Error),
            Interrupted => ("Run it again to start over.".into(), Code::Error),
        };
        let kept = run
            .workspace
            .as_ref()
            .map(|path| format!("Its workspace is kept in {}.", config::shorten_home(path.as_ref())));
        let next = [Some(advice), kept];
        let message = format!("{}: {}", run.name, run.error.as_deref().unwrap_or_default().replace('\n', " "));
        let next = next.into_iter().flatten().collect::<Vec<_>>().join(" ");
        Some(Self { code, gist: format!("run::Status::{:?}", run.status), ..Self::new(message, next) })
    }
}

impl From<skills::Error> for Failure {
    fn from(error: skills::Error) -> Self {
        use skills::Cause::*;
        use skills::Error::*;
        let next = match error {
            Config(error) => return error.into(),
            Unknown { ref known, .. } if known.is_empty() => "Add it to the config as [skills.NAME].".into(),
            Unknown { ref name, ref known } => choices(name, known),
            NotReady { ref set, .. } => format!("Load it with `codeman skills sync {set}`."),
            Refused { ref set, ref fault } if !fault.exclude.is_empty() => format!(
                "To load the rest, set exclude = {} under [skills.{}]; until then none of it is used.",
                fault.exclude_in_toml(),
                toml_edit::Key::new(set)
            ),
            Refused { ref set, ref fault } => match fault.cause {
                cause if cause.is_denial() => format!("Once access is put right, run `codeman skills reset {set}`."),
                Closed => format!("Open it again with `codeman skills reset {set}`."),
                NetworkError | Timeout | ServerError | InvalidSnapshot | UnsupportedServer => {
                    format!("Try `codeman skills sync {set}`; with --cached it takes the last verified snapshot.")
                }
                NoCache | CacheCorrupt => format!("Load it with `codeman skills sync {set}`."),
                CopyChanged => "Close this tab, and launch the agent anew.".into(),
                NoKey => "Check its api_key_env or api_key_command. Tabs do not inherit the variable.".into(),
                InvalidConfig | Unreadable => "Check its settings; paths start at the file that names them.".into(),
                SinkFailed | ReentrantLoad | ReentrantClose => "Check its telemetry_file and telemetry_command.".into(),
                InvalidUtf8 => "Save that skill as UTF-8; until then none of the set is used.".into(),
                _ => "Correct that, or take the skill out of the set; until then none of it is used.".into(),
            },
        };
        let code = match error {
            Refused { .. } => Code::Refused,
            NotReady { .. } => Code::TimedOut,
            _ => Code::Error,
        };
        Self::caused_by(&error, next).with_code(code)
    }
}

impl From<session::Error> for Failure {
    fn from(error: session::Error) -> Self {
        use session::Error::*;
        let next = match error {
            Config(error) => return error.into(),
            Tmux(error) => return error.into(),
            Agent(error) => return error.into(),
            Endpoint(error) => return error.into(),
            Skills(error) => return error.into(),
            Worktree(error) => return error.into(),
            Clamped { limit: session::Limit::Parent, .. } => {
                "Do without it, or ask the user to start this session.".into()
            }
            Clamped { .. } => "Do without it, or ask this server's administrator for the grant.".into(),
            GrantLost(_) => "Close the tab, and reopen it or start another with approvals on.".into(),
            MergedOnly { .. } => "Put that right, and finish it again.".into(),
            Host(error) => return error.into(),
            StaysHere { .. } => "Leave that option out, or run the agent on this machine.".into(),
            CaseChanged(_) => "Put the case back as it was, or forget the tab.".into(),
            Folder { .. } => "Create the folder, or choose another.".into(),
            BadValue { .. } => "Correct it and try again.".into(),
            NoStopSignal(_) => "Wait for idle, exit, or a text with --match.".into(),
            Unsupported { .. } | NoSkills { .. } | VariableTaken(_) => "Leave that option out.".into(),
            VariableRefused { ref allowed, .. } if allowed.is_empty() => "Leave that variable out.".into(),
            VariableRefused { ref name, ref allowed, .. } if name.ends_with("_TOKEN") && allowed[0] == "COPILOT_*" => {
                "Use COPILOT_GITHUB_TOKEN for a sign-in token.".into()
            }
            VariableRefused { ref allowed, .. } => format!("Only {} can be set.", allowed.join(", ")),
            NoModel { ref known, .. } if known.is_empty() => "Name a model.".into(),
            NoModel { ref known, .. } => choices("", known),
            NothingToContinue { .. } => "Start a new one, or name a conversation with --resume.".into(),
            Unknown(_) => "`codeman agent ls` lists the sessions.".into(),
            UnknownConversation(_) => "`codeman agent ls` and `codeman past` list them.".into(),
            UnknownTab(_) => "`codeman restore --list` lists the lost ones, and with --closed the others.".into(),
            NameTaken(_) => "Choose another name, or rename or close that tab.".into(),
            Survivors { .. } => "They may belong to another account, as after sudo. End them with `kill`.".into(),
            AlreadyOpen(_) => "Go to its tab.".into(),
            ProviderInDoubt(_) => "Choose an endpoint for it, or the CLI's own sign-in.".into(),
            KeyWasTyped => "Restore it in the UI and type the key again, or give the endpoint an api_key_env.".into(),
            DamagedRecord(_) => {
                "Its conversation is still in Past Sessions. Delete the file when you have no more use for it.".into()
            }
            NewerRecord(_) => "Restore that tab with the later version.".into(),
            Index { .. } => "Check permissions and free space. It is only a cache, and can be deleted.".into(),
            Ambiguous { .. } => "Give one of those ids.".into(),
            IsCaller(_) => "Run the command from another tab or shell.".into(),
            Gone(_) | Dead { .. } => "Open `codeman` to see its last screen, or spawn another.".into(),
            Blocked { .. } | InDialog { .. } => {
                "Open `codeman` and answer it in its tab; nothing is answered for you.".into()
            }
            TimedOut { .. } => "It is still running. Wait again, or give a longer --timeout.".into(),
            Busy { .. } => "Give a longer --timeout, or interrupt it first.".into(),
            HasDraft(_) | DialogChanged(_) | NotTaken { .. } => "Look at its tab in `codeman`.".into(),
            TurnFailed { ref cause, .. } if is_about_context(cause) => {
                "Give the server a larger context (--ctx-size in llama.cpp), or start a new conversation.".into()
            }
            TurnFailed { .. } => "Check its endpoint or its sign-in, and send the text again.".into(),
        };
        let code = match error {
            VariableRefused { .. }
            | VariableTaken(_)
            | Clamped { .. }
            | GrantLost(_)
            | Unsupported { .. }
            | NoStopSignal(_)
            | StaysHere { .. }
            | ProviderInDoubt(_)
            | NoSkills { .. }
            | IsCaller(_)
            | NameTaken(_)
            | InDialog { .. }
            | HasDraft(_)
            | DialogChanged(_) => Code::Refused,
            Blocked { .. } | TimedOut { .. } | Busy { .. } => Code::TimedOut,
            Gone(_) | Dead { .. } => Code::Dead,
            _ => Code::Error,
        };
        Self::caused_by(&error, next).with_code(code)
    }
}
