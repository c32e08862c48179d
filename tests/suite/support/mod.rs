// The live suite shares this, and neither suite uses all of it.
#![allow(dead_code, unused_imports)]

mod certificates;
mod lived_in;
mod machine;
mod mock;
mod registry;
mod screen;
mod site;
mod sshd;
mod world;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use certificates::Certificates;
pub use lived_in::LivedIn;
pub use machine::{Container, Machine, is_root};
pub use mock::{KEY, MODEL, Mock, Rules, Seen, UNLISTED_MODEL};
pub use registry::{REGISTRY_KEY, Registry, Reply};
pub use screen::{Screen, Viewer};
pub use site::{ALICE, BOB, Site};
pub use sshd::Sshd;
pub use world::{Probe, Ran, World};

pub const PREFIX: &str = "\x1d";

/// Only a failing test ever waits this long.
const PATIENCE: Duration = Duration::from_secs(45);

/// Looks until it likes what it sees, and returns that.
#[track_caller]
pub fn until<T: Debug>(what: &str, mut look: impl FnMut() -> T, is_right: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let seen = look();
        if is_right(&seen) {
            return seen;
        }
        assert!(
            start.elapsed() < PATIENCE,
            "gave up waiting for {what}; saw {}",
            format!("{seen:.9000?}").replace("\\n", "\n")
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn until_equal<T: Debug + PartialEq<Expected>, Expected: Debug>(look: impl FnMut() -> T, expected: Expected) {
    until(&format!("{expected:.300?}"), look, |seen| *seen == expected);
}
