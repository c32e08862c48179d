//! A session's state, put together from its screen and its CLI's log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::SystemTime;

use super::Session;
use crate::agent::conversations::{Phase, Progress};
use crate::agent::{Registry, Screen};
use crate::config::{Status, StatusRule};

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
    fn new(rule: &StatusRule, evidence: &str, log: Option<&Progress>) -> Self {
        let logged =
            log.and_then(
                |log| if let Phase::Asking(what) = &log.phase { Some((what.as_str(), log.offset)) } else { None },
            );
        let question = logged.map(|(what, _)| what).or(rule.screen.first_group(evidence));
        let mut hasher = DefaultHasher::new();
        (question, logged).hash(&mut hasher);
        // Nobody should approve what they have not been shown.
        let keys = |keys: &Vec<String>| if question.is_some() { keys.clone() } else { Vec::new() };
        // A box that looks like an approval is something else if the log shows no tool that could be asking.
        let is_asked_for = question.is_some() || log.is_some_and(|log| log.phase == Phase::Working);
        let reason = rule.reason.clone().filter(|_| is_asked_for || rule.approve.is_empty()).unwrap_or("dialog".into());
        Self {
            reason,
            question: question.map(String::from),
            identity: hasher.finish(),
            approve: keys(&rule.approve),
            deny: keys(&rule.deny),
        }
    }
}

impl Session {
    /// Whether its screen can tell us anything.
    pub fn has_rules(&self, registry: &Registry) -> bool {
        self.info.exit.is_none() && registry.get(&self.record.mode).is_ok_and(|agent| !agent.status.is_empty())
    }

    /// Takes in the screen and the log. What neither shows stays as it was.
    pub fn observe(&mut self, registry: &Registry, screen: &str, log: Option<&Progress>) {
        let reading = &mut self.reading;
        let Some(agent) = registry.get(&self.record.mode).ok().filter(|agent| !agent.status.is_empty()) else {
            reading.status = Some(Status::Idle);
            return;
        };
        let screen = Screen::new(agent, screen);
        let rule = screen.rule();
        let (shown, phase) = (rule.map(|rule| rule.is), log.map(|log| &log.phase));
        let is_approval = rule.is_some_and(|rule| !rule.approve.is_empty());
        let status = match (shown, phase) {
            // A hint or a menu can hide the footer's word in the middle of a turn.
            (Some(Status::Idle) | None, Some(Phase::Working)) => Some(Status::Working),
            (None, Some(Phase::Asking(_))) if !log.is_some_and(is_recent) => Some(Status::Blocked),
            // The dialog is about to be drawn.
            (Some(Status::Idle) | None, Some(Phase::Asking(_))) => Some(Status::Working),
            (None, Some(Phase::Ended(_))) => Some(Status::Idle),
            (Some(Status::Idle), Some(Phase::Between)) if log.is_some_and(is_recent) => Some(Status::Working),
            // An approval that the log has as answered is about to leave the screen.
            (Some(Status::Blocked), Some(Phase::Between | Phase::Ended(_)))
                if is_approval && log.is_some_and(is_recent) =>
            {
                Some(Status::Working)
            }
            _ => shown.or(reading.status),
        };
        let is_question_late = shown == Some(Status::Blocked) && phase == Some(&Phase::Working);
        reading.is_unsettled = is_question_late || (status == Some(Status::Working) && status != shown);
        reading.model = rule.and_then(|rule| screen.model(rule)).map(String::from).or(reading.model.take());
        if let Some(rule) = rule {
            reading.unattended = screen.is_unattended(rule).or(reading.unattended);
            reading.dialog = (rule.is == Status::Blocked).then(|| Dialog::new(rule, &screen.evidence(rule), log));
        }
        reading.dialog.take_if(|_| status != Some(Status::Blocked));

        let was_busy = matches!(reading.status, Some(Status::Working | Status::Blocked));
        let ended = log.filter(|log| matches!(log.phase, Phase::Ended(_)) && Some(log.offset) != reading.finished_at);
        // The log also shows a turn that was too short to be seen.
        let has_finished =
            status == Some(Status::Idle) && (ended.is_some() || (was_busy && agent.conversations.is_none()));
        if status != reading.status || has_finished {
            let is_first = reading.status.is_none();
            reading.since =
                Some(log.filter(|_| is_first || has_finished).map_or_else(SystemTime::now, |log| log.written));
        }
        if has_finished {
            (reading.finished, reading.finished_at) = (reading.since, ended.map(|log| log.offset));
        }
        reading.status = status;
    }

    pub fn is_unattended(&self) -> bool {
        self.reading.unattended.unwrap_or(self.record.unattended)
    }

    /// Its last turn ended, and nobody has looked since.
    pub fn is_unseen(&self) -> bool {
        self.status() == Status::Idle && self.reading.finished.is_some_and(|finished| finished > self.info.seen)
    }

    pub fn needs_attention(&self) -> bool {
        self.status() == Status::Blocked || self.is_unseen()
    }
}

/// Between two steps the log is silent for milliseconds. After a second, the turn has ended there.
fn is_recent(log: &Progress) -> bool {
    log.written.elapsed().map_or(true, |age| age.as_millis() < 1000)
}
