//! The work behind the Changes view.

use std::path::PathBuf;
use std::sync::Arc;

use super::App;
use crate::case::changes::Changes;
use crate::case::worktree::{Finish, Removed};
use crate::failure::Failure;
use crate::terminal::{count, printable};
use crate::ui::dialogs::{ChangesNews, ChangesTask, ChangesView, EndWorktree, Event};

/// Short enough that a status line of 80 columns still shows the word about the trash.
fn notice(removed: &Removed) -> String {
    let branch = &removed.branch;
    match (&removed.kept, &removed.merged) {
        (None, _) => removed.describe(),
        (Some(_), None) => format!("Removed the worktree of {branch}. It is in the trash."),
        (Some(_), Some(merged)) => {
            let commits = count(merged.commits, "commit");
            format!("Merged {commits} of {branch} into {}. Its worktree is in the trash.", merged.into)
        }
    }
}

impl App {
    pub(super) fn open_changes(&mut self, folder: PathBuf) {
        let location = self.model.tabs.active().map(|session| session.record.location.clone()).unwrap_or_default();
        self.changes_host = self.model.instance.host(&location);
        self.open(ChangesView::new(folder.clone()));
        self.work_on_changes(ChangesTask::List(folder));
    }

    pub(super) fn work_on_changes(&mut self, task: ChangesTask) {
        let tell = |app: &mut Self, news| app.send_to_all_dialogs(&Event::Changes(news));
        let host = self.changes_host.clone();
        match task {
            ChangesTask::List(folder) => self.spawn(
                move |_| {
                    ChangesNews::Listed(Changes::read(&host, &folder).map(Arc::new).map_err(Failure::from), folder)
                },
                tell,
            ),
            ChangesTask::Diff(changes, index) => self.spawn(
                move |_| {
                    let diff = changes.files.get(index).map_or(Ok(Vec::new()), |file| changes.diff(file));
                    ChangesNews::Diffed(changes, index, diff.map(Arc::new).map_err(Failure::from))
                },
                tell,
            ),
            ChangesTask::AskToEnd { review, is_merged } => self.open(EndWorktree::new(review, is_merged)),
            ChangesTask::End { review, is_merged, typed } => self.spawn(
                move |instance| {
                    let (folder, branch) = (&review.worktree.checkout.path, &review.worktree.mark.branch);
                    if is_merged {
                        let finish = Finish { commit: typed, reviewed: Some(review.snapshot), ..Finish::default() };
                        instance.finish_worktree(&host, folder, branch, &finish, true)
                    } else {
                        instance.remove_worktree(&host, folder, branch, typed.as_deref(), true)
                    }
                },
                move |app, ended| {
                    tell(app, ChangesNews::Ended { is_gone: ended.is_ok() });
                    match ended {
                        Ok(removed) => app.notify(printable(&notice(&removed))),
                        Err(error) => app.report(error),
                    }
                },
            ),
        }
    }
}
