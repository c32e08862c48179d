//! `codeman install`

use std::process::Command;

use super::{output, status};
use crate::agent::locate;
use crate::failure::Failure;
use crate::session::Instance;

pub fn run(instance: &Instance, mode: &str, json: bool) -> Result<(), Failure> {
    let agent = instance.registry.get(mode)?;
    let (argv, env) = instance.installer(agent)?;
    output::note(&format!("Running {}", argv.join(" ")));
    let ended = Command::new(&argv[0]).args(&argv[1..]).env_clear().envs(env).stdout(std::io::stderr()).status()?;
    if !ended.success() {
        return Err(Failure::new(
            format!("installing {} ended with {ended}", agent.label),
            "The installer's own message is above.",
        ));
    }
    Ok(status::report(agent, &locate(agent, &instance.inheritable())?, json)?)
}
