//! Types into a session: sends a prompt, interrupts a turn, answers a dialog.

use std::fs::TryLockError;
use std::time::{Duration, Instant};

use super::{Error, Watched};
use crate::agent::conversations::{Phase, Transcript};
use crate::config::Status;
use crate::tmux::Script;

pub const MAX_TEXT: usize = 1024 * 1024;
/// How long a CLI gets to show that it took a paste or a key. It is not cut short by the caller's time-out.
const REACTION: Duration = Duration::from_secs(15);
const REDRAW: Duration = Duration::from_secs(1);
const ENTER_AGAIN: Duration = Duration::from_secs(2);
/// Between two keys that interrupt, so that they are not read as one.
const KEY_GAP: Duration = Duration::from_millis(300);
/// A CLI that has not begun a turn by then took the text as a command of its own, such as `/help`.
const NO_TURN: Duration = Duration::from_secs(3);
/// A program with no status has answered once its screen has been still for this long.
const QUIET: Duration = Duration::from_millis(500);

/// A prompt that was submitted.
pub struct Sent {
    /// The log and its size from before.
    log: Option<(Transcript, u64)>,
    /// It may be one of the CLI's own commands, which start no turn.
    may_be_command: bool,
    has_begun: bool,
    at: Instant,
    /// Other senders wait until this is dropped.
    _turn: std::fs::File,
}

/// The text as a terminal would paste it. A control character could end the paste and act as a key.
fn check_text(text: &str) -> Result<String, Error> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let rule = match text.trim_end_matches('\n') {
        text if text.len() > MAX_TEXT => "is 1 MiB at most",
        text if text.trim().is_empty() => "cannot be empty",
        text if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') => {
            "cannot hold control characters other than newline and tab"
        }
        text => return Ok(text.into()),
    };
    Err(Error::BadValue { what: "the text to send", rule })
}

impl Watched<'_> {
    fn refuse_caller(&self) -> Result<(), Error> {
        self.instance.refuse_caller(&self.session)
    }

    fn press(&self, key: &str) -> Result<(), Error> {
        self.server.run(&Script::new().press(self.session.id(), key))?;
        Ok(())
    }

    fn await_own_turn(&self) -> Result<std::fs::File, Error> {
        let file = self.instance.paths.lock_file(&super::sender_lock(&self.session))?;
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            if Instant::now() >= self.deadline {
                return Err(Error::Busy {
                    name: self.session.info.name.clone(),
                    state: "taking another sender's text".into(),
                });
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(file)
    }

    /// Waits until the agent is at rest, pastes the text, and makes sure that it is submitted.
    pub fn send(&mut self, text: &str, submit: bool) -> Result<Sent, Error> {
        let text = check_text(text)?;
        self.refuse_caller()?;
        let turn = self.await_own_turn()?;
        self.await_status(&[Status::Idle]).map_err(|error| match error {
            Error::Blocked { name, state, .. } => Error::InDialog { name, state },
            Error::TimedOut { name, state } => Error::Busy { name, state },
            other => other,
        })?;
        // Our own unsubmitted text may be added to, and a person's draft may not.
        let is_free = |watched: &mut Self| {
            let has_room = watched.screen().is_composer_empty() != Some(false)
                || watched.session.info.draft == watched.draft_identity();
            Ok((has_room && watched.session.status() == Status::Idle).then_some(()))
        };
        // The composer is also missing for a moment in a redraw.
        if is_free(self)?.is_none() && self.until(Instant::now() + REDRAW, is_free)?.is_none() {
            return Err(Error::HasDraft(self.session.info.name.clone()));
        }
        let log = self.transcript.as_ref().map(|transcript| (transcript.clone(), transcript.size()));
        let mut sent = Sent {
            log,
            may_be_command: text.starts_with(['/', '!', '?']),
            has_begun: false,
            at: Instant::now(),
            _turn: turn,
        };

        let (id, before) = (self.session.id().to_owned(), self.draft_identity());
        self.server
            .run(&Script::new().paste(&id, &text).set_sent(&id, text.lines().next_back().unwrap_or_default()))?;
        let knows_composer = self.agent.screen.composer.is_some();
        // A program whose composer we do not know may not echo at all.
        let limit = if knows_composer { REACTION } else { QUIET };
        let shown = self.until(Instant::now() + limit, |watched| {
            Ok((watched.draft_identity() != before && watched.screen().is_composer_empty() != Some(true)).then_some(()))
        })?;
        if shown.is_none() && knows_composer {
            return Err(Error::NotTaken { name: self.session.info.name.clone(), what: "show the text" });
        }
        if submit {
            self.submit(&mut sent)?;
        } else {
            self.server.run(&Script::new().set_draft(&id, self.draft_identity()))?;
        }
        Ok(sent)
    }

    /// Changes whenever the text at the foot of the screen does.
    fn draft_identity(&self) -> u64 {
        use std::hash::{Hash, Hasher};
        let mut hasher = std::hash::DefaultHasher::new();
        self.screen().draft().hash(&mut hasher);
        hasher.finish()
    }

    fn has_begun(&self, sent: &Sent) -> bool {
        match (&self.transcript, &sent.log) {
            (Some(now), Some((then, size))) if now.path == then.path => now.has_prompt_from(*size),
            (Some(other), _) => {
                other.progress().is_some_and(|log| log.written.elapsed().is_ok_and(|age| age <= sent.at.elapsed()))
                    && other.has_prompt_from(0)
            }
            (None, _) => matches!(self.session.status(), Status::Working | Status::Blocked),
        }
    }

    fn submit(&mut self, sent: &mut Sent) -> Result<(), Error> {
        let give_up = Instant::now() + REACTION;
        while Instant::now() < give_up {
            // An Enter in a dialog would approve it.
            if self.session.status() != Status::Idle {
                return Err(self.disappointment());
            }
            self.press("Enter")?;
            sent.at = Instant::now();
            let taken = self.until(Instant::now() + ENTER_AGAIN, |watched| {
                sent.has_begun = watched.has_begun(sent);
                let has_left_composer =
                    watched.screen().is_composer_empty() != Some(false) || watched.session.status() != Status::Idle;
                let must_be_logged = watched.transcript.is_some() && !sent.may_be_command;
                Ok((sent.has_begun || (has_left_composer && !must_be_logged)).then_some(()))
            })?;
            // Out of the composer and not in the log yet: a slow start, which another Enter would not help.
            if taken.is_none() && self.screen().is_composer_empty() != Some(false) {
                sent.has_begun = self.until(give_up, |watched| Ok(watched.has_begun(sent).then_some(())))?.is_some();
            }
            if taken.is_some() || sent.has_begun {
                return Ok(());
            }
        }
        Err(Error::NotTaken { name: self.session.info.name.clone(), what: "submit the text" })
    }

    /// Waits until the turn that `sent` started has reached one of these states.
    pub fn await_turn(&mut self, mut sent: Sent, wanted: &[Status]) -> Result<(), Error> {
        let has_rules = !self.agent.status.is_empty();
        let mut still = (String::new(), Instant::now());
        let begun = self.until(self.deadline, |watched| {
            if watched.screen != still.0 {
                still = (watched.screen.clone(), Instant::now());
            }
            sent.has_begun = sent.has_begun || watched.has_begun(&sent);
            let is_over = if has_rules { sent.at.elapsed() > NO_TURN } else { still.1.elapsed() > QUIET };
            Ok((sent.has_begun || is_over || matches!(watched.session.status(), Status::Blocked | Status::Exited))
                .then_some(()))
        })?;
        begun.ok_or_else(|| self.disappointment())?;
        if sent.has_begun && wanted.contains(&Status::Working) {
            return Ok(());
        }
        self.await_status(wanted)?;
        match self.transcript.as_ref().and_then(Transcript::progress).map(|log| log.phase) {
            Some(Phase::Ended(Some(cause))) if sent.has_begun => {
                Err(Error::TurnFailed { name: self.session.info.name.clone(), cause })
            }
            _ => Ok(()),
        }
    }

    /// Stops the turn, if there is one, and makes sure that it has stopped.
    pub fn interrupt(&mut self) -> Result<(), Error> {
        self.refuse_caller()?;
        let keys = self.agent.interrupt.clone().unwrap_or(vec!["C-c".into()]);
        if self.look()? == Status::Exited {
            return Err(self.disappointment());
        }
        if self.agent.status.is_empty() {
            return keys.iter().try_for_each(|key| self.press(key));
        }
        let had_no_draft = self.screen().is_composer_empty() == Some(true);
        self.stop_turn(&keys)?;
        // Stopped before its first word, a CLI may put the prompt back, where it would block the next one.
        if had_no_draft && !self.agent.clear.is_empty() {
            self.until(Instant::now() + REACTION, |watched| {
                if watched.session.status() != Status::Idle || watched.screen().is_composer_empty() != Some(false) {
                    return Ok(Some(()));
                }
                watched.agent.clear.iter().try_for_each(|key| watched.press(key)).map(|()| None)
            })?;
        }
        Ok(())
    }

    fn stop_turn(&mut self, keys: &[String]) -> Result<(), Error> {
        // The keys mean other things at rest, so each is sent only while the turn goes on.
        let has_stopped = |watched: &mut Self| {
            Ok((!matches!(watched.session.status(), Status::Working | Status::Blocked)).then_some(()))
        };
        for (index, key) in keys.iter().enumerate().cycle().take(3 * keys.len()) {
            if has_stopped(self)?.is_some() {
                return Ok(());
            }
            // A dialog that no turn opened, such as the one for trust, is not ours to answer.
            if self
                .session
                .reading
                .dialog
                .as_ref()
                .is_some_and(|dialog| dialog.deny.is_empty() && dialog.question.is_none())
                && !self.session.reading.is_unsettled
            {
                return Err(Error::InDialog { name: self.session.info.name.clone(), state: self.session.describe() });
            }
            let is_one_of_several = index + 1 < keys.len() && self.session.status() != Status::Blocked;
            self.press(key)?;
            // Also after the last one: whatever is typed next must not be read together with it.
            std::thread::sleep(KEY_GAP);
            self.until(Instant::now() + if is_one_of_several { Duration::ZERO } else { ENTER_AGAIN }, has_stopped)?;
        }
        has_stopped(self)?.ok_or_else(|| Error::NotTaken { name: self.session.info.name.clone(), what: "stop" })
    }

    /// Approves once or denies, if the dialog with this identity is still the one that is up.
    pub fn answer(&mut self, identity: u64, approve: bool) -> Result<(), Error> {
        self.look()?;
        let dialog = self
            .session
            .reading
            .dialog
            .as_ref()
            .filter(|dialog| dialog.identity == identity && self.session.info.exit.is_none());
        let dialog = dialog.ok_or_else(|| Error::DialogChanged(self.session.info.name.clone()))?;
        if approve { &dialog.approve } else { &dialog.deny }.iter().try_for_each(|key| self.press(key))
    }
}
