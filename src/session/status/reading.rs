//! A session's state, put together from its screen and its CLI's log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant, SystemTime};

use crate::agent::conversations::{Ending, Phase, Progress};
use crate::agent::{Registry, Screen};
use crate::config::{Status, StatusRule};
use crate::session::{Session, Sighting};

/// How long after its screen has come to rest a CLI may still be writing the end of the turn to its log.
const LOG_LAG: Duration = Duration::from_millis(1500);
/// No CLI takes longer than this to draw its first screen.
const START: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    /// None until something has told us.
    pub status: Option<Status>,
    pub since: Option<SystemTime>,
    pub model: Option<String>,
    /// Whether its approvals are off, where its screen says. That can be changed from inside.
    pub unattended: Option<bool>,
    pub dialog: Option<Dialog>,
    /// When its last turn ended.
    pub finished: Option<SystemTime>,
    /// Where that is in the log.
    finished_at: Option<u64>,
    /// That turn ended by itself, and no other has begun.
    pub has_stopped: bool,
    /// When it was seen to go from a turn to rest.
    came_to_rest: Option<Instant>,
    /// When it was first seen at rest.
    first_seen: Option<Instant>,
    /// The screen and the log disagree, so one of them is about to change.
    pub is_unsettled: bool,
}

/// What a blocked agent is waiting at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dialog {
    pub reason: String,
    pub question: Option<String>,
    /// Differs from one dialog to the next.
    pub identity: u64,
    /// The keys that approve once and deny. Empty where the dialog has to be answered in its tab.
    pub approve: Vec<String>,
    pub deny: Vec<String>,
}

impl Dialog {
    fn new(rule: &StatusRule, shown: Option<String>, log: Option<&Progress>) -> Self {
        let logged = log.and_then(|log| match (&log.phase, &log.command) {
            (Phase::Asking(what), _) => Some(what.clone()),
            (_, Some(command)) if !rule.approve.is_empty() => Some(format!("shell: {command}")),
            _ => None,
        });
        // The log has it whole, and the same at any width.
        let question = logged.or(shown);
        let mut hasher = DefaultHasher::new();
        (&question, log.filter(|_| question.is_some()).map(|log| log.offset)).hash(&mut hasher);
        // Nobody should approve what they have not been shown.
        let keys = |keys: &Vec<String>| if question.is_some() { keys.clone() } else { Vec::new() };
        // A box that looks like an approval is something else if the log shows no tool that could be asking.
        let is_asked_for =
            question.is_some() || log.is_some_and(|log| matches!(log.phase, Phase::Working | Phase::Between));
        let reason = rule.reason.clone().filter(|_| is_asked_for || rule.approve.is_empty()).unwrap_or("dialog".into());
        Self { reason, identity: hasher.finish(), approve: keys(&rule.approve), deny: keys(&rule.deny), question }
    }
}

/// The status that a rule and the log give together.
fn weigh(rule: Option<&StatusRule>, log: Option<&Progress>) -> Option<Status> {
    let (shown, is_recent) = (rule.map(|rule| rule.is), log.is_some_and(is_recent));
    let is_approval = rule.is_some_and(|rule| !rule.approve.is_empty());
    match (shown, log.map(|log| &log.phase)) {
        // A hint or a menu can hide the footer's word in the middle of a turn.
        (Some(Status::Idle) | None, Some(Phase::Working)) => Some(Status::Working),
        (None, Some(Phase::Asking(_))) if !is_recent => Some(Status::Blocked),
        // The dialog is about to be drawn.
        (Some(Status::Idle) | None, Some(Phase::Asking(_))) => Some(Status::Working),
        (None, Some(Phase::Ended(_))) => Some(Status::Idle),
        (Some(Status::Idle), Some(Phase::Between | Phase::Answered)) if is_recent => Some(Status::Working),
        // An approval that the log has as answered is about to leave the screen.
        (Some(Status::Blocked), Some(Phase::Answered | Phase::Ended(_))) if is_approval && is_recent => {
            Some(Status::Working)
        }
        _ => shown,
    }
}

impl Reading {
    /// Keeps track of when its status changed, and when a turn ended.
    fn move_to(&mut self, status: Option<Status>, log: Option<&Progress>) {
        let is_idle = status == Some(Status::Idle);
        // The first dialog, before any turn, is not one.
        let was_busy = self.status == Some(Status::Working) || (self.status == Some(Status::Blocked) && log.is_some());
        let ended = log.filter(|log| matches!(log.phase, Phase::Ended(_)) && Some(log.offset) != self.finished_at);
        // The log also shows a turn that was too short to be seen.
        let has_finished = is_idle && (ended.is_some() || (was_busy && log.is_none()));
        if status != self.status || has_finished {
            let is_first = self.status.is_none();
            self.since = Some(log.filter(|_| is_first || has_finished).map_or_else(SystemTime::now, |log| log.written));
            self.came_to_rest = (is_idle && was_busy).then(Instant::now);
        }
        if has_finished {
            (self.finished, self.finished_at) = (self.since, ended.map(|log| log.offset));
        }
        self.has_stopped = log.is_some_and(|log| log.phase == Phase::Ended(Ending::Done));
        self.status = status;
    }
}

impl Session {
    /// Whether its screen can tell us anything.
    pub fn has_rules(&self, registry: &Registry) -> bool {
        self.info.exit.is_none()
            && !self.is_unreachable
            && registry.get(&self.record.mode).is_ok_and(|agent| !agent.status.is_empty())
    }

    /// Takes in the screen and the log. What neither shows stays as it was.
    pub fn observe(&mut self, registry: &Registry, screen: &str, sighting: &Sighting) {
        let reading = &mut self.reading;
        let Some(agent) = registry.get(&self.record.mode).ok().filter(|agent| !agent.status.is_empty()) else {
            reading.status = Some(Status::Idle);
            return;
        };
        let (screen, log) = (Screen::new(agent, screen), sighting.log.as_ref());
        let rule = screen.rule(&self.info.title, sighting.report.as_ref().unwrap_or(&self.info.report));
        // What is sent before the fork is open would begin a conversation without its history.
        let awaits_fork = self.record.is_fork && log.is_none() && self.record.age() < START;
        let rule = rule.filter(|_| !(awaits_fork && screen.is_welcome()));
        // While a resumed CLI starts, its log still ends with the last turn of the time before.
        let is_starting = rule.is_none() && reading.status.is_none() && self.record.age() < START;
        let is_from_before = log.and_then(|log| log.at).is_some_and(|at| at < self.record.launched());
        // A fork of a conversation that was cut off in a turn has a log that never ends that turn.
        let is_inherited_turn = is_from_before && self.record.is_fork && self.record.location.is_here();
        let status = weigh(rule, log.filter(|_| !is_starting && !is_inherited_turn)).or(reading.status);
        let logged_model = log.and_then(|log| log.model.clone()).filter(|_| agent.screen.model.is_none());
        reading.model = rule.and_then(|rule| screen.model(rule)).or(logged_model).or(reading.model.take());
        if let Some(rule) = rule {
            reading.unattended = screen.is_unattended(rule).or(reading.unattended);
            reading.dialog = (rule.is == Status::Blocked).then(|| Dialog::new(rule, screen.question(rule), log));
        }
        reading.dialog.take_if(|_| status != Some(Status::Blocked));
        reading.move_to(status, log);
        // A resumed conversation ends with a turn that is no news. Another host's clock counts for less than what we saw.
        if is_from_before && (self.record.location.is_here() || reading.came_to_rest.is_none()) {
            reading.finished = None;
        }

        let (shown, phase) = (rule.map(|rule| rule.is), log.map(|log| &log.phase));
        reading.is_unsettled = match status {
            Some(Status::Working) => status != shown,
            // The question is late.
            Some(Status::Blocked) => phase == Some(&Phase::Working),
            Some(Status::Idle) if self.info.sent.is_empty() && reading.came_to_rest.is_none() => {
                let shown_for = reading.first_seen.get_or_insert_with(Instant::now).elapsed();
                self.record.age() < START && shown_for < Duration::from_millis(agent.screen.settle_ms)
            }
            _ => {
                agent.conversations.is_some()
                    && matches!(phase, None | Some(Phase::Between | Phase::Answered))
                    && reading.came_to_rest.is_some_and(|then| then.elapsed() < LOG_LAG)
            }
        };
    }

    pub fn is_unattended(&self) -> bool {
        self.reading.unattended.unwrap_or(self.record.unattended)
    }

    /// Its last turn ended, and nobody has looked since.
    pub fn is_unseen(&self) -> bool {
        self.status() == Status::Idle && self.reading.finished > self.info.seen
    }

    pub fn needs_attention(&self) -> bool {
        self.status() == Status::Blocked || self.is_unseen()
    }
}

/// Between two steps the log is silent for milliseconds. After a second, the turn has ended there.
fn is_recent(log: &Progress) -> bool {
    log.written.elapsed().map_or(true, |age| age.as_millis() < 1000)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Location;
    use crate::tmux::SessionInfo;

    #[test]
    fn a_turn_from_before_the_launch_is_not_marked_as_unseen() {
        let registry = Registry::from_text("").unwrap();
        let is_unseen = |ended: u64| {
            let info = SessionInfo { record: r#"{"mode":"copilot","created":1000}"#.into(), ..SessionInfo::default() };
            let mut session = Session::from_listing(vec![info], &Location::Here).remove(0);
            let (phase, at) = (Phase::Ended(Ending::Done), Some(SystemTime::UNIX_EPOCH + Duration::from_secs(ended)));
            let log = Progress { phase, at, written: SystemTime::now(), command: None, model: None, offset: 9 };
            session.observe(&registry, "──\n❯\n──\n Interactive", &Sighting { log: Some(log), ..Sighting::default() });
            session.is_unseen()
        };
        assert_eq!([is_unseen(999), is_unseen(1001)], [false, true]);
    }
}
