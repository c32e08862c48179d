//! `codeman restore`

use std::path::PathBuf;

use serde_json::{Value, json};

use super::output;
use crate::config::shorten_home;
use crate::failure::{Code, Failure};
use crate::session::{self, Absent, HostTabs, Instance, Reopening, Saved};

#[derive(clap::Args)]
pub struct Restore {
    /// Only this tab, by its id or name. It may be one that was closed
    id: Option<String>,
    /// Take the tab that was closed last; with --list, those that were closed
    #[arg(long)]
    closed: bool,
    /// List them, and start nothing
    #[arg(long, conflicts_with = "forget")]
    list: bool,
    /// Count them as closed, and start nothing
    #[arg(long, conflicts_with = "closed")]
    forget: bool,
    /// Take the tabs of a host that shared this home folder and is gone
    #[arg(long, value_name = "HOST", conflicts_with = "closed")]
    from: Option<String>,
    /// Take them although that host seems to be running them
    #[arg(long, requires = "from")]
    force: bool,
    /// Use this folder in place of the one that it had
    #[arg(long, value_name = "DIR", requires = "id")]
    folder: Option<PathBuf>,
    /// Use this endpoint in place of the provider that it had
    #[arg(long, requires = "id")]
    endpoint: Option<String>,
    /// Use the CLI's own sign-in in place of the endpoint that it had
    #[arg(long, requires = "id", conflicts_with = "endpoint")]
    own_sign_in: bool,
}

impl Restore {
    pub fn run(self, instance: &Instance, json: bool) -> Result<(), Failure> {
        let Absent { tabs, faults, unchecked } = match &self.from {
            Some(host) => self.take_from(instance, host)?,
            None => self.choose(instance)?,
        };
        if tabs.is_empty() && !self.closed {
            instance.other_hosts().iter().for_each(|host| output::note(&host.hint()));
        }
        for host in &unchecked {
            let name = host.name();
            output::note(&format!(
                "{name} did not answer, so its tabs were not checked. `codeman case connect` says why."
            ));
        }
        let mut failures: Vec<Failure> = faults.into_iter().map(Failure::from).collect();
        let mut rows = Vec::new();
        for saved in &tabs {
            let mut name = saved.name.clone();
            let done = match (self.list, self.forget) {
                (true, _) if self.from.is_some() => Ok("elsewhere"),
                (true, _) => Ok(if self.closed { "closed" } else { "lost" }),
                (_, true) => instance.mark_closed(&saved.id, &saved.launch.location).map(|()| "forgotten"),
                _ => self.restore(instance, saved).map(|given| {
                    name = given;
                    "restored"
                }),
            };
            let done = done.map_err(Failure::from);
            let (launch, error) = (&saved.launch, done.as_ref().err().map(|failure| &failure.message));
            rows.push(json!({
                "id": saved.id, "name": name, "mode": launch.mode, "case": launch.case, "cwd": launch.folder, "endpoint": launch.endpoint,
                "conversation": saved.conversation, "result": done.as_ref().unwrap_or(&"failed"), "error": error,
            }));
            failures.extend(done.err().map(|failure| {
                let next = format!(
                    "{} Then: codeman restore {} [--folder DIR] [--endpoint E | --own-sign-in]",
                    failure.next, saved.id
                );
                Failure::new(format!("{}: {}", saved.name, failure.message), next)
            }));
        }
        let text = |row: &Value, key: &str| row[key].as_str().unwrap_or_default().to_owned();
        let row = |row: &Value| {
            [
                text(row, "id"),
                text(row, "name"),
                text(row, "mode"),
                text(row, "result"),
                shorten_home(text(row, "cwd").as_ref()),
            ]
        };
        match rows.is_empty() {
            _ if json => output::json(&json!(rows))?,
            true if self.closed => output::note("No tab has been closed."),
            true if !unchecked.is_empty() => {}
            true => output::note("No tab is lost. `codeman restore --closed` reopens the one that was closed last."),
            false => output::table(["ID", "NAME", "MODE", "RESULT", "FOLDER"], rows.iter().map(row))?,
        }
        let last = failures.pop();
        failures.iter().for_each(output::failure);
        last.map_or(Ok(()), Err)
    }

    fn choose(&self, instance: &Instance) -> Result<Absent, session::Error> {
        let mut absent = if self.closed { instance.closed_tabs() } else { instance.lost_tabs() }?;
        if let Some(query) = &self.id {
            absent.tabs.extend(instance.closed_tabs()?.tabs);
            absent.tabs = vec![find(&absent.tabs, query)?];
        } else if self.closed && !self.list {
            absent.tabs.truncate(1);
        }
        Ok(absent)
    }

    /// Makes the tabs of another host lost tabs of this one, unless they are only to be listed.
    fn take_from(&self, instance: &Instance, name: &str) -> Result<Absent, Failure> {
        let (hosts, others): (Vec<HostTabs>, Vec<HostTabs>) =
            instance.other_hosts().into_iter().partition(|host| host.name.eq_ignore_ascii_case(name));
        if hosts.is_empty() {
            let names: Vec<&str> = others.iter().map(|host| host.name.as_str()).collect();
            let next = if names.is_empty() {
                "Leave --from out.".into()
            } else {
                format!("Choose from {}.", names.join(", "))
            };
            return Err(Failure::new(format!("no other host named {name:?} has tabs in this home folder"), next));
        }
        let mut tabs: Vec<Saved> = hosts.iter().flat_map(|host| host.tabs.clone()).collect();
        if let Some(query) = &self.id {
            tabs = vec![find(&tabs, query)?];
        }
        if !self.list {
            if hosts.iter().any(|host| host.is_running) && !self.force {
                let next = "Log in there to reach them. If that host is gone for good, add --force.";
                return Err(Failure::new(format!("{name} is still running its tabs"), next).with_code(Code::Refused));
            }
            for host in &hosts {
                for saved in host.tabs.iter().filter(|saved| tabs.contains(saved)) {
                    instance.take_over(host, saved)?;
                }
            }
        }
        Ok(Absent { tabs, ..Absent::default() })
    }

    /// Returns the name that the tab has now.
    fn restore(&self, instance: &Instance, saved: &Saved) -> Result<String, session::Error> {
        let mut saved = saved.clone();
        saved.launch.folder = self.folder.clone().unwrap_or(saved.launch.folder);
        if self.endpoint.is_some() || self.own_sign_in {
            saved.launch.forget_provider();
        }
        saved.launch.case.iter().try_for_each(|case| super::case::reach(instance, case).map(drop)).ok();
        let Reopening { mut request, obstacle, losses } = instance.reopening_of_tab(&saved);
        request.endpoint = self.endpoint.clone().or(request.endpoint);
        match obstacle.map_or_else(|| instance.launch(request, None), Err) {
            // Another restore got there first.
            Err(session::Error::AlreadyOpen(_)) => {}
            Ok(launched) => {
                if launched.name != saved.name {
                    output::note(&format!(
                        "{} is now called {}, since another tab has its name.",
                        saved.name, launched.name
                    ));
                    saved.name = launched.name;
                }
                launched.record.notice.iter().for_each(|notice| output::note(&format!("{}: {notice}", saved.name)))
            }
            Err(error) => return Err(error),
        }
        losses.iter().for_each(|loss| output::note(&format!("{}: {loss}.", saved.name)));
        Ok(saved.name)
    }
}

fn find(tabs: &[Saved], query: &str) -> Result<Saved, session::Error> {
    let found = tabs.iter().find(|saved| saved.id == query).or(tabs.iter().find(|saved| saved.name == query));
    found.cloned().ok_or_else(|| session::Error::UnknownTab(query.into()))
}
