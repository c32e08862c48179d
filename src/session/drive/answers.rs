//! Reads what an agent said.

use crate::config::Status;
use crate::session::{Error, Watched};
use crate::tmux::Script;

impl Watched<'_> {
    /// Its last answer, or with `full` the whole conversation. Empty if nothing was asked.
    pub fn read(&mut self, full: bool) -> Result<String, Error> {
        self.find_transcript();
        if let Some(transcript) = &self.transcript {
            return Ok(if full { transcript.conversation(usize::MAX) } else { transcript.last_answer() });
        }
        let mut text = self.server.run(&Script::new().text(self.session.id()))?.screen();
        crate::agent::secrets::known().hide(&mut text);
        if full {
            return Ok(text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n"));
        }
        Ok(crate::agent::Screen::new(&self.agent, &text).last_answer().unwrap_or_else(|| {
            match self.session.info.sent.as_str() {
                "" => String::new(),
                sent => without_next_prompt(after_echo(&text, sent)),
            }
        }))
    }

    /// Waits until its answer has this text in it. The echo of what was sent does not count.
    pub fn await_text(&mut self, wanted: &str) -> Result<(), Error> {
        let found = self.until(self.deadline, |watched| {
            let is_line_program = watched.transcript.is_none() && watched.agent.screen.answer.is_none();
            let said = watched.read(is_line_program)?;
            let said = if is_line_program { after_echo(&said, &watched.session.info.sent).1 } else { &said };
            match watched.session.status() {
                _ if said.contains(wanted) => Ok(Some(())),
                Status::Blocked | Status::Exited => Err(watched.disappointment()),
                _ => Ok(None),
            }
        })?;
        found.ok_or_else(|| self.disappointment())
    }
}

/// What stood before the last echo of a line that was sent, and all that follows it. Without an echo, all the text.
fn after_echo<'a>(text: &'a str, sent: &str) -> (&'a str, &'a str) {
    let (sent, mut end) = (sent.trim(), text.len());
    for line in text.split_inclusive('\n').rev().filter(|_| !sent.is_empty()) {
        if let Some(prompt) = line.trim_end().strip_suffix(sent) {
            return (prompt, &text[end..]);
        }
        end -= line.len();
    }
    ("", text)
}

/// A last line that ends as the prompt before it did is the next prompt.
fn without_next_prompt((prompt, output): (&str, &str)) -> String {
    let mut lines: Vec<&str> = output.trim_end().lines().map(str::trim_end).collect();
    let sign = prompt.trim_end().chars().next_back();
    lines.pop_if(|last| sign.is_some_and(|sign| last.ends_with(sign)));
    lines.join("\n")
}
