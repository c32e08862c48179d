//! `codeman worktree`

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{Args, Subcommand};
use serde_json::json;
use signal_hook::consts::SIGINT;

use super::output;
use crate::case::worktree::{Finish, Removed, Work, Worktree};
use crate::config::shorten_home;
use crate::failure::Failure;
use crate::session::{Instance, Site, sessions_in};

#[derive(Subcommand)]
pub enum Command {
    /// List a repository's worktrees that codeman made, with the work in each
    Ls(Place),
    /// Merge a worktree into its base, and remove it. A conflict stops this with nothing merged
    Finish {
        #[command(flatten)]
        target: Target,
        /// First commit what is uncommitted or untracked, with this message
        #[arg(short = 'm', long, value_name = "MESSAGE", allow_hyphen_values = true)]
        commit: Option<String>,
        /// The branch to merge into [default: the one that it was started from]
        #[arg(long, value_name = "BRANCH")]
        into: Option<String>,
    },
    /// Remove a worktree and the branch that was made for it, unless it has work to merge
    Rm {
        #[command(flatten)]
        target: Target,
        /// Move its uncommitted, untracked and unmerged work to the trash. Give the branch's name again to confirm that
        #[arg(long, value_name = "BRANCH")]
        discard: Option<String>,
    },
}

#[derive(Args)]
pub struct Place {
    /// Any folder of the repository: a case, CASE:FOLDER, or one here
    #[arg(default_value = ".", value_name = "CASE|DIR")]
    folder: PathBuf,
}

impl Place {
    fn site(self, instance: &Instance) -> Result<Site, Failure> {
        let (case, folder) = super::case::place(instance, self.folder)?;
        Ok(instance.site(case.as_deref(), &folder)?)
    }
}

#[derive(Args)]
pub struct Target {
    branch: String,
    #[command(flatten)]
    place: Place,
    /// End the sessions that work in it
    #[arg(long)]
    close: bool,
}

impl Command {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let removed = match self {
            Self::Ls(place) => return list(instance, &place.site(instance)?, json),
            Self::Finish { target: Target { branch, place, close }, commit, into } => {
                let Site { host, folder, .. } = place.site(instance)?;
                let finish = Finish { commit, into, reviewed: None, may_exit: guard_against_interrupt()? };
                instance.finish_worktree(&host, &folder, &branch, &finish, close)?
            }
            Self::Rm { target: Target { branch, place, close }, discard } => {
                let Site { host, folder, .. } = place.site(instance)?;
                instance.remove_worktree(&host, &folder, &branch, discard.as_deref(), close)?
            }
        };
        Ok(report(&removed, json)?)
    }
}

/// While the flag is false, a first Ctrl+C reaches only git, so that we are there to undo what it leaves half done.
fn guard_against_interrupt() -> std::io::Result<Arc<AtomicBool>> {
    let may_exit = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_default(SIGINT, may_exit.clone())?;
    signal_hook::flag::register(SIGINT, may_exit.clone())?;
    Ok(may_exit)
}

fn report(removed: &Removed, json: bool) -> std::io::Result<()> {
    if json {
        let mut report = json!({ "branch": removed.branch, "trash": removed.kept.as_ref().map(|entry| &entry.id) });
        if let Some(merged) = &removed.merged {
            report["into"] = json!(merged.into);
            report["commits"] = json!(merged.commits);
        }
        return output::json(&report);
    }
    output::line(&removed.describe())?;
    match &removed.kept {
        Some(entry) => output::line(&format!(
            "Kept in the trash: {}. `codeman trash restore {}` brings the worktree back.",
            entry.summary(),
            entry.id
        )),
        None => Ok(()),
    }
}

fn list(instance: &Instance, site: &Site, json: bool) -> Result<(), Failure> {
    let repository = instance.repository_at(&site.host, &site.folder)?;
    let sessions = instance.sessions_sharing_files(&site.host)?;
    let with_work = repository.worktrees.iter().map(|worktree| repository.work(worktree).map(|work| (worktree, work)));
    let all: Vec<(&Worktree, Work)> = with_work.collect::<Result<_, _>>()?;
    let describe = |&(worktree, work): &(&Worktree, Work)| {
        json!({
            "branch": worktree.mark.branch,
            "base": worktree.mark.base,
            "path": worktree.checkout.path.to_string_lossy(),
            "missing": worktree.checkout.is_missing,
            "unmerged": work.unmerged,
            "uncommitted": work.uncommitted,
            "untracked": work.untracked,
            "sessions": sessions_in(&sessions, worktree).iter().map(|session| session.id()).collect::<Vec<_>>(),
        })
    };
    let row = |&(worktree, work): &(&Worktree, Work)| {
        let Worktree { checkout, mark, .. } = worktree;
        let tabs: Vec<&str> = sessions_in(&sessions, worktree).iter().map(|session| &session.info.name[..]).collect();
        let tabs = if tabs.is_empty() { "-".into() } else { tabs.join(", ") };
        let folder = shorten_home(&checkout.path) + if checkout.is_missing { " (missing)" } else { "" };
        [mark.branch.clone(), mark.base.clone().unwrap_or("-".into()), work.to_string(), tabs, folder]
    };
    if json {
        output::json(&all.iter().map(describe).collect())?;
    } else if all.is_empty() {
        output::note("No worktrees of codeman's here. Start one with `codeman agent spawn --worktree BRANCH`.");
    } else {
        output::table(["BRANCH", "BASE", "WORK", "TABS", "FOLDER"], all.iter().map(row))?;
    }
    Ok(())
}
