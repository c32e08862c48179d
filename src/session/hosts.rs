//! Asks every host that has tabs at once, so that a slow or dead one holds up no other.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{Error, Instance};
use crate::host::Location;

/// A host that has not answered by then counts as unreachable.
const PATIENCE: Duration = Duration::from_secs(3);
/// For this long after that, it gets no more time than a host that is well would need.
const KNOWN_DOWN: Duration = Duration::from_secs(30);
const LITTLE_PATIENCE: Duration = Duration::from_millis(300);

pub struct Answers<T> {
    pub given: Vec<(Location, T)>,
    /// The hosts that failed, or were too slow. Those are left to go on by themselves.
    pub silent: Vec<Location>,
}

impl Instance {
    /// What `work` gives on each of these hosts.
    pub fn on_each<T: Send + 'static>(
        &self,
        hosts: Vec<Location>,
        work: impl Fn(&Self, &Location) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Answers<T> {
        let start = Instant::now();
        let ask = |location: Location| {
            let (sender, answer) = mpsc::channel();
            let (instance, work, there) = (self.clone(), work.clone(), location.clone());
            std::thread::spawn(move || sender.send(work(&instance, &there)));
            (location, answer)
        };
        let mut answers = Answers { given: Vec::new(), silent: Vec::new() };
        for (location, answer) in hosts.into_iter().map(ask).collect::<Vec<_>>() {
            let note = self.paths.host_state().join(location.own("down"));
            let noted = note.metadata().and_then(|facts| facts.modified()).ok().and_then(|time| time.elapsed().ok());
            let is_down = noted.is_some_and(|age| age < KNOWN_DOWN) && !self.host(&location).is_connected();
            let patience = if is_down { LITTLE_PATIENCE } else { PATIENCE };
            let answer = answer.recv_timeout(patience.saturating_sub(start.elapsed())).ok();
            let _ = match answer {
                None if !is_down => std::fs::write(note, ""),
                None => Ok(()),
                Some(_) => std::fs::remove_file(note),
            };
            match answer {
                Some(Ok(given)) => answers.given.push((location, given)),
                _ => answers.silent.push(location),
            }
        }
        answers
    }
}
