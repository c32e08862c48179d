//! Kills and Ctrl+Cs in the middle of writing. `CODEMAN_TEST_KILLS` says how many must land in each command.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use super::changes::keyed;
use super::*;

/// Each file has a setting of the user's, and Copilot's has the server.
fn fresh_world() -> World {
    let world = World::new();
    for path in FILES {
        world.write(path, if path.ends_with(".toml") { "mine = 1\n" } else { "{ \"mine\": 1 }\n" });
    }
    world.write(COPILOT, &json!({ "mine": 1, "mcpServers": { "hub": keyed("token-old") } }).to_string());
    world
}

fn all_files(world: &World) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(&world.home).sort_by_file_name().into_iter().flatten();
    let files = entries.map(|entry| entry.path().strip_prefix(&world.home).unwrap().to_owned());
    // Only a command that fails or is signalled has anything to log.
    files.filter(|path| !path.to_string_lossy().contains(".log")).collect()
}

/// Signals the command a moment after it has begun on a file that is chosen at random. Says whether that ended it.
fn interrupt(world: &World, args: &[&str], rng: &mut fastrand::Rng) -> bool {
    let folder = world.home.join(rng.choice(&FILES[1..]).unwrap()).with_file_name("");
    let changed = || folder.metadata().unwrap().modified().unwrap();
    let before = std::time::SystemTime::UNIX_EPOCH;
    std::fs::File::open(&folder).unwrap().set_modified(before).unwrap();
    let mut command = world.command(env!("CARGO_BIN_EXE_codeman"));
    let mut child = command.args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while changed() == before {
        if child.try_wait().unwrap().is_some() {
            return false;
        }
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
    std::thread::sleep(std::time::Duration::from_micros(rng.u64(..4000)));
    kill_process(Pid::from_child(&child), if rng.bool() { Signal::KILL } else { Signal::INT }).unwrap();
    child.wait().unwrap().signal().is_some()
}

/// Interrupts the command in worlds that `prepare` makes. `between` looks at each before the retry, and says which
/// file it has emptied, if any.
fn survives(args: &[&str], prepare: fn() -> World, between: fn(&World) -> Option<&'static str>) {
    let wanted = std::env::var("CODEMAN_TEST_KILLS").map_or(8, |count| count.parse().unwrap());
    let whole = prepare();
    let before = contents(&whole);
    whole.run(args).ok();
    let after = contents(&whole);
    let (mut rng, mut hits, mut tries, mut half_done) = (fastrand::Rng::with_seed(13), 0, 0, 0);
    while hits < wanted {
        tries += 1;
        assert!(tries <= wanted * 20, "only {hits} of {tries} signals landed");
        let world = prepare();
        if !interrupt(&world, args, &mut rng) {
            continue;
        }
        let found = contents(&world);
        // A removal that had written everything has no server left to name.
        if found == after && args.contains(&"rm") {
            continue;
        }
        hits += 1;
        half_done += usize::from(found != before && found != after);
        for (index, path) in FILES.iter().enumerate() {
            assert!(found[index] == before[index] || found[index] == after[index], "{path}: {}", found[index]);
            assert!(found[index] == before[index] || world.read(&format!("{path}.codeman-backup")) == before[index]);
        }
        if let Some(emptied) = between(&world) {
            world.run(args).ok();
            assert_eq!(world.read(emptied), "", "a deleted server came back to {emptied}");
            continue;
        }
        world.run(args).ok();
        assert_eq!((contents(&world), all_files(&world)), (after.clone(), all_files(&whole)));
    }
    println!("{}: {hits} of {tries} signals landed, {half_done} between two files", args.join(" "));
    assert!(half_done > 0);
}

fn synced_world() -> World {
    let world = fresh_world();
    sync(&world);
    world
}

#[test]
fn a_sync_loses_nothing_and_a_retry_completes_it() {
    survives(&["mcp", "sync", "--yes"], fresh_world, |_| None);
}

#[test]
fn a_copy_that_an_interrupted_sync_made_is_remembered() {
    survives(&["mcp", "sync", "--yes"], fresh_world, |world| {
        let latest = FILES.into_iter().filter(|path| world.read(path).contains("hub"));
        let latest = latest.max_by_key(|path| world.home.join(path).metadata().unwrap().modified().unwrap())?;
        world.write(latest, "");
        Some(latest)
    });
}

#[test]
fn an_update_loses_nothing_and_a_retry_completes_it() {
    let prepare = || {
        let world = synced_world();
        world.write(COPILOT, &world.read(COPILOT).replace("token-old", "token-new"));
        world
    };
    survives(&["mcp", "sync", "hub", "--from", "copilot", "--yes"], prepare, |_| None);
}

#[test]
fn a_removal_loses_nothing_and_a_retry_completes_it() {
    survives(&["mcp", "rm", "hub", "--yes"], synced_world, |_| None);
}
