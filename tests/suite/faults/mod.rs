//! Things going wrong around codeman. No agent may die with the UI, no record be lost, and no terminal be left changed.

mod config;
mod disk;
mod escapes;
mod removal;
mod shared_home;
mod strain;
mod upgrade;

use serde_json::Value;

use crate::support::World;

const CODEMAN: &str = env!("CARGO_BIN_EXE_codeman");

/// The process of each agent, in tab order.
fn agents(world: &World) -> Vec<String> {
    let pid = |id: &Value| world.format(id.as_str().unwrap(), "#{?pane_dead,dead,#{pane_pid}}");
    world.listed("id").iter().map(pid).collect()
}

/// The names of the tabs that would be restored after a power cut, which this brings about.
fn names_on_record(world: &World) -> Vec<Value> {
    world.kill_everything();
    world.json(&["restore", "--list"]).as_array().unwrap().iter().map(|tab| tab["name"].clone()).collect()
}
