//! `codeman doctor`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{output, status};
use crate::agent::locate;
use crate::config::{Paths, policy};
use crate::failure::Failure;
use crate::session::Instance;
use crate::tmux::Server;

#[derive(Clone, Copy, PartialEq)]
enum Level {
    /// Something can be done without, or may go wrong later.
    Warning,
    Error,
}

struct Check {
    name: String,
    level: Level,
    found: Result<String, Failure>,
}

pub fn run(paths: Paths, json: bool) -> Result<(), Failure> {
    let mut checks = Vec::new();
    let mut check = |name: &str, level, found| checks.push(Check { name: name.into(), level, found });
    check("tmux", Level::Error, tmux(&paths));
    check(
        "state",
        Level::Error,
        paths.lock("config").map(|_| paths.state.display().to_string()).map_err(Failure::from),
    );
    check("log", Level::Warning, Ok(log(&paths)));
    check("socket", Level::Warning, socket(&paths));
    check("logout", Level::Warning, logout(Path::new("/")));
    check("policy", Level::Warning, grant());
    match Instance::load(paths).and_then(|instance| crate::ui::Keymap::load(&instance.config).map(|_| instance)) {
        Err(error) => check("config", Level::Error, Err(error.into())),
        Ok(instance) => {
            let absent = if instance.paths.config.exists() { "" } else { " (absent, so the defaults apply)" };
            check("config", Level::Error, Ok(format!("{}{absent}", instance.paths.config.display())));
            for path in instance.damaged_records() {
                check("record", Level::Warning, Err(crate::session::Error::DamagedRecord(path).into()));
            }
            check("trash", Level::Warning, super::trash::summary(&instance));
            let env = instance.inheritable();
            std::thread::scope(|scope| {
                let searches: Vec<_> =
                    instance.registry.all().iter().map(|agent| (agent, scope.spawn(|| locate(agent, &env)))).collect();
                for (agent, found) in
                    searches.into_iter().filter_map(|(agent, search)| Some((agent, search.join().ok()?)))
                {
                    check(
                        &agent.mode,
                        Level::Warning,
                        found.map(|installed| status::describe(&installed)).map_err(Failure::from),
                    );
                }
            });
            for (name, endpoint) in &instance.config.endpoints {
                let endpoint = endpoint.get_ref();
                // A key command is not run: it may ask for a fingerprint or a PIN.
                let key =
                    endpoint.api_key_env.as_ref().map(|_| crate::agent::endpoint::fetch_key(endpoint)).transpose();
                let found = key.map(|_| format!("{}, key: {}", endpoint.base_url, endpoint.key_source()));
                check(&format!("endpoint {name}"), Level::Warning, found.map_err(Failure::from));
            }
        }
    }
    report(&checks, json)?;
    match checks.iter().filter(|check| check.level == Level::Error && check.found.is_err()).count() {
        0 => Ok(()),
        _ => Err(Failure::new("codeman cannot run here yet", "Take the step given with each error above.")),
    }
}

fn report(checks: &[Check], json: bool) -> std::io::Result<()> {
    let rows = checks.iter().map(|check| match (&check.found, check.level) {
        (Ok(detail), _) => ("ok", &check.name, detail, None),
        (Err(failure), Level::Warning) => ("warning", &check.name, &failure.message, Some(&failure.next)),
        (Err(failure), Level::Error) => ("error", &check.name, &failure.message, Some(&failure.next)),
    });
    if json {
        return output::json(&rows.map(|(status, name, detail, next)| json!({ "check": name, "status": status, "detail": detail, "next": next })).collect());
    }
    let lines = rows.flat_map(|(status, name, detail, next)| {
        let next = next.map(|next| [String::new(), String::new(), next.clone()]);
        [[name.clone(), status.into(), detail.clone()]].into_iter().chain(next)
    });
    output::table(["CHECK", "RESULT", "DETAIL"], lines)
}

fn tmux(paths: &Paths) -> Result<String, Failure> {
    let server = Server::find(paths)?;
    Ok(format!("{} at {}", server.check_version()?, server.program().display()))
}

fn log(paths: &Paths) -> String {
    let path = crate::log::path(paths);
    format!("{}{}", path.display(), if path.exists() { "" } else { " (absent, as nothing has failed)" })
}

fn grant() -> Result<String, Failure> {
    let denied =
        |why| Failure::new(format!("{why}"), "Agents keep their approvals on. An administrator can change that.");
    policy::denial().map_or(Ok("you may run agents unattended".into()), |why: policy::Denial| Err(denied(why)))
}

fn socket(paths: &Paths) -> Result<String, Failure> {
    let socket = paths.socket();
    if ["/tmp", "/var/tmp", "/run/user", "/private/tmp"].iter().any(|folder| socket.starts_with(folder)) {
        let message = format!("{} is in a folder that logout or a cleaner may empty", socket.display());
        return Err(Failure::new(message, "Set CODEMAN_HOME or XDG_STATE_HOME to a lasting folder."));
    }
    Ok(socket.display().to_string())
}

/// systemd-logind can be set to end all of a login's processes with it, tmux included.
fn logout(root: &Path) -> Result<String, Failure> {
    let folders = ["usr/lib/systemd", "etc/systemd"].map(|folder| root.join(folder));
    let drop_ins = folders
        .iter()
        .flat_map(|folder| std::fs::read_dir(folder.join("logind.conf.d")).into_iter().flatten().flatten());
    let mut drop_ins: Vec<PathBuf> = drop_ins.map(|entry| entry.path()).collect();
    drop_ins.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    let files = folders.iter().map(|folder| folder.join("logind.conf")).chain(drop_ins);
    let text = files.filter_map(|file| std::fs::read_to_string(file).ok()).collect::<Vec<_>>().join("\n");
    let setting =
        text.lines().filter_map(|line| line.split_once('=')).rfind(|(key, _)| key.trim() == "KillUserProcesses");
    if setting.is_some_and(|(_, value)| ["yes", "true", "on", "1"].contains(&value.trim().to_lowercase().as_str())) {
        return Err(Failure::new(
            "systemd-logind has KillUserProcesses on, so agents end when you log out",
            "Run `loginctl enable-linger` once, and start codeman with `systemd-run --user --scope codeman`.",
        ));
    }
    Ok("nothing here is set to end agents when you log out".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_logind_setting_decides() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("etc/systemd");
        std::fs::create_dir_all(folder.join("logind.conf.d")).unwrap();
        std::fs::write(folder.join("logind.conf"), "[Login]\n#KillUserProcesses=yes\n").unwrap();
        assert!(logout(root.path()).is_ok());
        std::fs::write(folder.join("logind.conf.d/10-site.conf"), "[Login]\nKillUserProcesses = Yes\n").unwrap();
        assert!(logout(root.path()).unwrap_err().message.contains("KillUserProcesses"));
    }
}
