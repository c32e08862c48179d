//! The work behind the view of MCP servers.

use std::path::Path;
use std::sync::Arc;

use super::App;
use crate::mcp::{Error, Note, Plan, Request, Survey};
use crate::session::Instance;
use crate::ui::dialogs::{Event, McpServers};

fn make_plan(instance: &Instance, folder: &Path) -> Result<Plan, Error> {
    let survey = Survey::take(instance.registry.all(), &instance.inheritable(), &instance.paths, folder)?;
    Plan::make(&Arc::new(survey), Request::SYNC_ALL)
}

impl App {
    pub(super) fn open_mcp_servers(&mut self) {
        let (reloaded, folder) = (self.reload(), self.current_folder());
        self.open(McpServers::default());
        self.spawn(move |instance| make_plan(instance, &folder), |app, plan| app.show_mcp_plan(plan, Vec::new()));
        if let Err(error) = reloaded {
            self.report(error);
        }
    }

    pub(super) fn sync_mcp(&mut self, plan: Arc<Plan>) {
        let folder = self.current_folder();
        self.spawn(
            move |instance| (plan.apply(&instance.paths), make_plan(instance, &folder), plan),
            |app, (applied, next, plan)| {
                let notes = applied.iter().flatten().map(|outcome| outcome.note(&plan.request)).collect();
                app.show_mcp_plan(next, notes);
                // The view may have been closed meanwhile.
                match applied.map(|outcomes| outcomes.into_iter().find_map(|outcome| outcome.result.err())) {
                    Ok(None) => app.notify("Done. A running agent sees the change when it restarts."),
                    Ok(Some(error)) | Err(error) => app.report(error),
                }
            },
        );
    }

    fn show_mcp_plan(&mut self, plan: Result<Plan, Error>, done: Vec<Note>) {
        match plan {
            Ok(plan) => self.send_to_all_dialogs(&Event::McpPlanned(Arc::new(plan), done)),
            Err(error) => self.report(error),
        }
    }
}
