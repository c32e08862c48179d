//! The work behind the view of the trash.

use super::App;
use crate::failure::Failure;
use crate::session::{Error, Instance, TrashItem, format_size};
use crate::terminal::{count, printable};
use crate::ui::dialogs::{Choice, Event, TrashNews, TrashTask, TrashView};
use crate::ui::intent::Intent;

fn describe(items: &[TrashItem]) -> String {
    let size = format_size(items.iter().map(|item| item.size).sum());
    match items {
        [only] => format!("the worktree of {} ({size})", printable(&only.entry.mark.branch)),
        _ => format!("{} ({size})", count(items.len(), "worktree")),
    }
}

impl App {
    pub(super) fn open_trash(&mut self) {
        self.open(TrashView::default());
        self.list_trash_after(|instance| {
            instance.expire_all_trash();
            Ok(None)
        });
    }

    pub(super) fn work_on_trash(&mut self, task: TrashTask) {
        match task {
            TrashTask::Restore(item) => self.list_trash_after(move |instance| {
                Ok(Some(item.describe_restored(&instance.restore_from_trash(&item)?)))
            }),
            TrashTask::AskToDelete(items) => {
                let text = format!("This deletes {} for good.", describe(&items));
                let answers = vec![('y', "Delete", Intent::Trash(TrashTask::Delete(items)))];
                self.open(Choice::new("Delete from the trash?", text, answers));
            }
            TrashTask::Delete(items) => self.list_trash_after(move |instance| {
                for item in &items {
                    instance.delete_from_trash(item)?;
                }
                Ok(Some(format!("Deleted {}.", describe(&items))))
            }),
        }
    }

    /// `task` gives the sentence to show if it succeeds.
    fn list_trash_after(&mut self, task: impl FnOnce(&Instance) -> Result<Option<String>, Error> + Send + 'static) {
        self.spawn(
            |instance| (task(instance), instance.measure_trash(|_| true)),
            |app, (result, mut listing)| {
                let left_out = listing.errors.pop().map(|error| Err(Failure::from(error)));
                let message = match result {
                    Ok(Some(text)) => Some(Ok(text)),
                    Ok(None) => left_out,
                    Err(error) => {
                        // The view may have been closed meanwhile, so this gets a dialog of its own.
                        app.report(error);
                        left_out
                    }
                };
                app.send_to_all_dialogs(&Event::Trash(TrashNews { items: listing.items, message }));
            },
        );
    }
}
