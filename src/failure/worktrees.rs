//! The next step and the exit code for each error of git, worktrees and the trash.

use std::path::Path;

use super::advice::choices;
use super::{Code, Failure};
use crate::case::{git, worktree};

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

impl From<git::Error> for Failure {
    fn from(error: git::Error) -> Self {
        use git::Error::*;
        let next = match error {
            Run { .. } => "Check that the folder is still there.",
            Missing => "Install it with your package manager: `sudo apt install git` or `brew install git`.",
            NoRepository(_) => "Choose a folder of a git project, or run `git init` and commit there.",
            Failed(_) => "Put right what git reports, and try again.",
            Interrupted => "Run the command again to complete it.",
        };
        Self::caused_by(&error, next)
    }
}

impl From<worktree::Error> for Failure {
    fn from(error: worktree::Error) -> Self {
        use worktree::Error::*;
        let error = match error {
            Git(error) => return error.into(),
            Host(error) => return error.into(),
            error => error,
        };
        let (code, next): (Code, String) = match &error {
            Git(_) | Host(_) | Files(_) | Lock { .. } => {
                (Code::Error, "Check permissions and free space, and run the command again.".into())
            }
            Unreadable(_) => (Code::Error, "Use the version that wrote it, or move that file away.".into()),
            StillRunning => (Code::TimedOut, "Run the command again once that git and its hooks have ended.".into()),
            GitIsBusy(_) => (Code::Refused, "Run the command again once that git has ended.".into()),
            Hook { .. } => (Code::Error, "Put right what the hook reports, or the hook itself, and try again.".into()),
            Unfinished(_) => {
                (Code::Error, "Run the command that was interrupted again; it says what is in the way.".into())
            }

            BadBranch(_) => {
                (Code::Error, "Choose one such as fix/login, without spaces and not starting with a dash.".into())
            }
            NoCommits(_) => (Code::Error, "Make a first commit there.".into()),
            SeveralRemotes { branch, remotes } => {
                let names: Vec<String> = remotes.iter().map(|remote| format!("{remote}/{branch}")).collect();
                (Code::Refused, format!("Name the one that you mean as the branch: {}.", names.join(" or ")))
            }
            OtherUpstream { branch, .. } => {
                (Code::Refused, format!("Name {branch} alone to use the local branch, or rename that one first."))
            }
            NotOurs { .. } => {
                (Code::Refused, "Choose another branch, or work in that folder without a worktree.".into())
            }
            Unknown { known, .. } if known.is_empty() => (
                Code::Error,
                "Check the folder; `codeman worktree ls DIR` lists them, and `codeman trash ls` the removed ones."
                    .into(),
            ),
            Unknown { branch, known } => (Code::Error, choices(branch, known)),
            NeededForConversation { project, name } => {
                (Code::Refused, format!("Give `{} --worktree {name}` to make it again.", quoted(project)))
            }
            Missing { .. } => (
                Code::Error,
                "If it moved, run `git worktree repair` with its new path. Otherwise finish or remove it.".into(),
            ),

            OtherRepository { .. } => (
                Code::Refused,
                "If this project is a copy, run the command in the original. If it was moved, run `git worktree repair`."
                    .into(),
            ),
            OffBranch(branch) => {
                (Code::Refused, format!("Bring that work onto {branch}, and check {branch} out there again."))
            }
            NoBase { .. } => (Code::Error, "Name one with `codeman worktree finish BRANCH --into BASE`.".into()),
            Busy { .. } => (Code::Refused, "Wait for it, answer it or interrupt it, and finish again.".into()),
            Changed { .. } => (Code::Refused, "Look at the changes, and finish again.".into()),
            Uncommitted { .. } => (Code::Refused, "Commit that work, or give --commit MESSAGE.".into()),
            Unresolved { .. } => {
                (Code::Refused, "Resolve them in the worktree, `git add` the files, and finish again.".into())
            }
            Conflict { base, .. } => {
                let merge = format!("git merge {}", quoted(base));
                (
                    Code::Refused,
                    format!("Run `{merge}` in the worktree and resolve it, or ask its agent to. Then finish again."),
                )
            }
            NestedRepository { .. } => (
                Code::Refused,
                "Make it a submodule, move its .git away to commit its files, or have git ignore it.".into(),
            ),
            DirtySubmodule { .. } => (Code::Refused, "Commit that work in the submodule, and finish again.".into()),
            UnpushedSubmodule { path, .. } => {
                let update = format!("git submodule update --init {}", quoted_path(path));
                (
                    Code::Refused,
                    format!("Push that commit, or run `{update}` in the base's checkout so that it can take a copy."),
                )
            }
            InTheWay { .. } => {
                (Code::Error, "Put right what is in the way: commit, stash or move it. Then finish again.".into())
            }
            Staged { .. } => (Code::Refused, "Commit or unstage that, as for `git merge`, and finish again.".into()),
            MergeInProgress(_) => (Code::Refused, "Complete or abort that merge, and finish again.".into()),

            WouldLose { branch, .. } => (
                Code::Refused,
                format!("Finish it, or give `--discard {}` to move that work to the trash.", quoted(branch)),
            ),
            Holds { .. } => (Code::Refused, "Move or remove that one first, with `git worktree`.".into()),
            Locked { path, .. } => (Code::Refused, format!("Run `git worktree unlock {}` first.", quoted_path(path))),
            NotConfirmed { .. } => (Code::Refused, "Give the branch's own name to discard its work.".into()),
            InUse { .. } => (Code::Refused, "Give --close to end those sessions too.".into()),

            InUseElsewhere { host, .. } => (
                Code::Refused,
                format!(
                    "Run the command there. If that host is gone, run `codeman restore --from {}` first.",
                    quoted(host)
                ),
            ),

            NotInTrash { known, .. } if known.is_empty() => {
                (Code::Error, "The trash is empty. `codeman trash ls DIR` looks in a repository that has moved.".into())
            }
            NotInTrash { query, known } => (Code::Error, choices(query, known)),
            InOtherTrash { id, project, .. } => {
                (Code::Error, format!("{project} has one. Give its id, {id}, if you mean that."))
            }
            SeveralInTrash { .. } => (Code::Error, "Give one of those ids; `codeman trash ls` describes them.".into()),
        };
        Self::caused_by(&error, next).with_code(code)
    }
}
