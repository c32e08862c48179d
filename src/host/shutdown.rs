//! Decides which signal to send, and when, to processes that have to end. It does no I/O.

use std::time::{Duration, Instant};

/// How long processes get to leave after SIGHUP, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(1500);
/// What outlasts SIGKILL by this long belongs to another account, or is stuck in the kernel.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Hangup,
    Terminate,
    Kill,
}

/// What to do before the processes are listed again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Send(Signal),
    Wait,
    ListAgain,
    Done,
    GiveUp,
}

pub struct Shutdown {
    first: Signal,
    /// The latest signal, and when it was first sent.
    sent: Option<(Signal, Instant)>,
    was_empty: bool,
}

impl Shutdown {
    pub fn starting_with(first: Signal) -> Self {
        Self { first, sent: None, was_empty: false }
    }

    /// Takes the result of one listing.
    pub fn step(&mut self, now: Instant, is_empty: bool) -> Step {
        let was_empty = std::mem::replace(&mut self.was_empty, is_empty);
        if is_empty {
            // A listing takes time, and misses both a parent that forks and exits during it and the child.
            return if was_empty { Step::Done } else { Step::ListAgain };
        }
        let next = match self.sent {
            None => self.first,
            Some((Signal::Kill, since)) if now - since >= KILL_TIMEOUT => return Step::GiveUp,
            // Again each time, for the children that were forked since the last listing.
            Some((Signal::Kill, _)) => return Step::Send(Signal::Kill),
            Some((_, since)) if now - since < GRACE => return Step::Wait,
            Some((Signal::Hangup, _)) => Signal::Terminate,
            Some((Signal::Terminate, _)) => Signal::Kill,
        };
        self.sent = Some((next, now));
        Step::Send(next)
    }
}

#[cfg(test)]
mod tests {
    use super::Signal::*;
    use super::Step::*;
    use super::*;

    fn steps(listings: &[(u64, bool)]) -> Vec<Step> {
        let (mut shutdown, start) = (Shutdown::starting_with(Hangup), Instant::now());
        let step = |&(millis, is_empty): &(u64, bool)| shutdown.step(start + Duration::from_millis(millis), is_empty);
        listings.iter().map(step).collect()
    }

    #[test]
    fn each_signal_has_its_time_and_survivors_are_given_up() {
        assert_eq!(
            steps(&[0, 1499, 1500, 2999, 3000, 3005, 8000].map(|millis| (millis, false))),
            [Send(Hangup), Wait, Send(Terminate), Wait, Send(Kill), Send(Kill), GiveUp]
        );
    }

    #[test]
    fn only_two_empty_listings_in_a_row_end_it() {
        assert_eq!(
            steps(&[(0, false), (5, true), (6, false), (1500, false), (1505, true), (1506, true)]),
            [Send(Hangup), ListAgain, Wait, Send(Terminate), ListAgain, Done]
        );
    }
}
