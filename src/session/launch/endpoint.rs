//! All that a launch on a saved endpoint looks up: its secrets, its model and limits, the route to it, the CLI's own
//! settings, and the files that the CLI is given.

use std::path::Path;

use secrecy::SecretString;

use super::checks::check_served_model;
use super::clamp::Clamped;
use crate::agent::endpoint::{self, Connection, Credentials, Limits, Route, Target};
use crate::agent::{Environment, secrets, with_settings};
use crate::config::{Endpoint, EndpointWiring, Paths};
use crate::digest::sha256;
use crate::host::{Host, quote};
use crate::session::{Error, Instance, Session};
use crate::tmux::Script;

const CA_FILE: &str = "ca.pem";

impl Instance {
    /// Fails for all that would keep the agent from its first answer, or send a request or a key elsewhere.
    pub(super) fn resolve_endpoint(
        &self,
        launch: &Clamped,
        wiring: &EndpointWiring,
        (name, saved): (&str, &Endpoint),
        host: &Host,
        project: &Path,
    ) -> Result<Target, Error> {
        let Clamped { agent, request, inherited, .. } = launch;
        let mut env = with_settings(agent, host, inherited);
        env.extend(request.variables());
        let credentials = self.credentials(name, saved, request.key.clone())?;
        let certificates = endpoint::extra_certificates(saved, host, &env)?;
        let ca_file = match certificates.as_str() {
            "" => None,
            text => Some(format!("{}/{CA_FILE}", self.write_files(host, &env, &[(CA_FILE.into(), text.into())])?)),
        };
        let access = self.access(host, saved, &credentials, &env, &certificates, ca_file.clone())?;
        let model = match request.model.as_ref().or(saved.model.as_ref()) {
            Some(model) => model.clone(),
            None => only_model(name, access.connection())?,
        };
        check_served_model(&model)?;

        let route = Route::of(&saved.base_url, &env);
        let route_variables = route.variables(&saved.base_url, &env);
        let mut target = Target { credentials, route, route_variables, ca_file, ..Target::assumed(saved, &model) };
        target.collected = endpoint::read_settings(&agent.label, wiring, &target, host, &env, project)?;
        if let Some(connection) = access.connection() {
            match endpoint::check_launch(connection, saved, &agent.label, wiring, &model) {
                Ok(limits) => target.limits = limits,
                Err(error) if error.is_outage() && matches!(access, Access::FromHereInstead(_)) => {}
                // After a reboot the server is often the slower to start, and the tab has been on it before.
                Err(error) if error.is_outage() && request.tab.is_some() && !wiring.needs_listed_model => {
                    target.limits = last_limits(saved, request.last_limits);
                }
                Err(error) => return Err(error.into()),
            }
        }
        target.limits.check_room(&agent.label, wiring, saved)?;
        target.folder = self.write_files(host, &env, &target.files(wiring))?;
        secrets::remember(&self.paths, target.credentials.secrets())?;
        Ok(target)
    }

    /// A tab has no endpoint's variables. One that runs on this very endpoint may still start workers on it.
    fn credentials(&self, name: &str, saved: &Endpoint, typed: Option<SecretString>) -> Result<Credentials, Error> {
        let parent = || self.calling_session().filter(|caller| caller.record.endpoint.as_deref() == Some(name));
        let key = match typed.map_or_else(|| endpoint::fetch_key(saved), |typed| Ok(Some(typed))) {
            Err(unset @ endpoint::Error::KeyUnset(_)) => {
                Some(parent().and_then(|parent| self.key_of(&parent)).ok_or(unset)?)
            }
            fetched => fetched?,
        };
        let from_parent = |variable: &str| self.handover_of(&parent()?).secrets.remove(variable);
        let headers =
            endpoint::fetch_headers(saved, |variable| std::env::var(variable).ok().or_else(|| from_parent(variable)))?;
        Ok(Credentials { key, headers })
    }

    fn key_of(&self, session: &Session) -> Option<SecretString> {
        let wiring = self.registry.get(&session.record.mode).ok()?.endpoint.as_ref()?;
        if session.record.key_was_typed {
            return None;
        }
        let mut reply = self.server().ok()?.run(&Script::new().variable(session.id(), &wiring.key_env)).ok()?;
        reply.variable().map(SecretString::from)
    }

    fn access(
        &self,
        host: &Host,
        saved: &Endpoint,
        credentials: &Credentials,
        env: &Environment,
        certificates: &str,
        ca_file: Option<String>,
    ) -> Result<Access, Error> {
        let base = &saved.base_url;
        if host.is_here() {
            return Ok(Access::AsTheAgent(Connection::from_here(base, credentials.clone(), env, certificates)?));
        }
        Ok(match Connection::from_host(host, base, credentials.clone(), env, ca_file) {
            Some(connection) => Access::AsTheAgent(connection),
            None if base.is_loopback() => Access::OutOfReach,
            None => Access::FromHereInstead(Connection::from_here(
                base,
                credentials.clone(),
                &self.inheritable(),
                certificates,
            )?),
        })
    }

    /// Puts files on the agent's host, and gives their folder. It is named after their contents, so a tab that is
    /// running never sees them change.
    fn write_files(&self, host: &Host, env: &Environment, files: &[(String, String)]) -> Result<String, Error> {
        let home = Path::new(env.get("HOME").map_or("/".as_ref(), |home| home.as_os_str()));
        let state = if host.is_here() { self.paths.state.clone() } else { home.join(".local/state/codeman-remote") };
        let folder = state.join("endpoints").join(&sha256(format!("{files:?}").as_bytes())[..16]);
        for (name, text) in files {
            let path = folder.join(name);
            let (file, parent) = (quote(&path), quote(path.parent().unwrap_or(&folder)));
            let copy =
                format!("umask 077; mkdir -p {parent} && printf %s {} >{file}.$$ && mv {file}.$$ {file}", quote(text));
            match host.shell(&format!("[ -s {file} ] || {{ {copy}; }}")).transpose()? {
                Some((0, _)) => {}
                Some(_) => {
                    let source = std::io::Error::other(format!("{} refused the write", host.location().name()));
                    return Err(crate::config::Error::Write { path, source }.into());
                }
                None if path.is_file() => {}
                None => self.paths.create_state().and_then(|()| Paths::replace(&path, text.as_bytes()))?,
            }
        }
        Ok(folder.to_string_lossy().into_owned())
    }
}

/// How the server can be asked before a launch.
enum Access {
    /// From the agent's host, and by its route.
    AsTheAgent(Connection),
    /// That host has no `curl`. It may reach a server that this machine does not.
    FromHereInstead(Connection),
    /// That host has no `curl`, and the server is on its loopback.
    OutOfReach,
}

impl Access {
    fn connection(&self) -> Option<&Connection> {
        match self {
            Self::AsTheAgent(connection) | Self::FromHereInstead(connection) => Some(connection),
            Self::OutOfReach => None,
        }
    }
}

fn only_model(endpoint: &str, connection: Option<&Connection>) -> Result<String, Error> {
    let listed = connection.map(endpoint::list_models).transpose()?.unwrap_or_default();
    let names: Vec<String> = listed.into_iter().map(|model| model.id).collect();
    match <[String; 1]>::try_from(names) {
        Ok([only]) => Ok(only),
        Err(known) => Err(Error::NoModel { endpoint: endpoint.into(), known }),
    }
}

/// What the config says now, and otherwise what the tab was last told.
fn last_limits(saved: &Endpoint, last: Limits) -> Limits {
    let context_tokens = saved.context_tokens.or(last.context_tokens);
    let served = endpoint::Model { context_tokens, max_output_tokens: last.max_output_tokens, ..Default::default() };
    Limits::of(saved, &served).unwrap_or(last)
}
