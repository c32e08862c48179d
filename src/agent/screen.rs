//! What an agent's screen says.

use crate::config::{Agent, Status, StatusRule};

pub struct Screen<'a> {
    agent: &'a Agent,
    /// Down to the last one with text.
    rows: Vec<&'a str>,
}

impl<'a> Screen<'a> {
    pub fn new(agent: &'a Agent, text: &'a str) -> Self {
        Self { agent, rows: text.trim_end().lines().map(str::trim_end).collect() }
    }

    fn foot(&self, rows: usize) -> String {
        self.rows[self.rows.len().saturating_sub(rows)..].join("\n")
    }

    /// None if no rule matches, as in the middle of a redraw.
    pub fn rule(&self) -> Option<&'a StatusRule> {
        self.agent.status.iter().find(|rule| rule.screen.matches(&self.foot(rule.rows)))
    }

    /// The rows that a rule looked at, which tell one dialog from another.
    pub fn evidence(&self, rule: &StatusRule) -> String {
        self.foot(rule.rows)
    }

    pub fn model(&self, rule: &StatusRule) -> Option<&'a str> {
        let pattern = self.agent.screen.model.as_ref().filter(|_| rule.is != Status::Blocked)?;
        pattern.first_group(self.rows.last()?)
    }

    pub fn is_unattended(&self, rule: &StatusRule) -> Option<bool> {
        let last = self.rows.last().filter(|_| rule.is != Status::Blocked)?;
        let marks = [(&self.agent.screen.approvals_off, true), (&self.agent.screen.approvals_on, false)];
        marks
            .into_iter()
            .find(|(mark, _)| mark.as_ref().is_some_and(|mark| mark.matches(last)))
            .map(|(_, is_off)| is_off)
    }

    /// Whether the composer is there with nothing in it. None for an agent whose composer we do not know.
    pub fn is_composer_empty(&self) -> Option<bool> {
        let text = self.rows.join("\n");
        Some(self.agent.screen.composer.as_ref()?.first_group(&text).is_some_and(|draft| draft.trim().is_empty()))
    }

    /// The composer's rows, or the whole screen for an agent whose composer we do not know.
    pub fn draft(&self) -> String {
        let text = self.rows.join("\n");
        self.agent
            .screen
            .composer
            .as_ref()
            .map_or(Some(&*text), |pattern| pattern.first_group(&text))
            .unwrap_or_default()
            .into()
    }

    /// What stands between the last prompt and the composer, without gutter, bullets or padding.
    /// None for an agent whose prompts we cannot tell.
    pub fn last_answer(&self) -> Option<String> {
        let dialect = &self.agent.screen;
        let text = self
            .rows
            .iter()
            .map(|row| {
                row.strip_suffix(|c| dialect.gutter.contains(c))
                    .filter(|rest| !rest.is_empty())
                    .unwrap_or(row)
                    .trim_end()
            })
            .collect::<Vec<_>>()
            .join("\n");
        let answer = dialect.answer.as_ref()?.first_group(&text).unwrap_or_default();
        let unbulleted = |row: &str| match row.trim_start().strip_prefix(|c| dialect.bullets.contains(c)) {
            Some(rest) => format!("{} {rest}", &row[..row.len() - row.trim_start().len()]),
            None => row.into(),
        };
        Some(textwrap::dedent(&answer.lines().map(unbulleted).collect::<Vec<_>>().join("\n")).trim_matches('\n').into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Registry;

    fn with_copilot<T>(text: &str, look: impl FnOnce(&Screen) -> T) -> T {
        look(&Screen::new(Registry::from_text("").unwrap().get("copilot").unwrap(), text))
    }

    /// The two looks of the composer, with a draft and a footer.
    fn composers(draft: &str, footer: &str) -> [String; 2] {
        [format!(" ~/app\n─────\n❯ {draft}\n─────\n{footer}\n"), format!(" ~/app\n╻▄▄▄▄\n┃ {draft}\n╹▀▀▀▀\n{footer}\n")]
    }

    #[test]
    fn copilots_status_is_read_from_its_footer_whatever_an_answer_quotes() {
        let quote = " ● It shows:\n   ─────\n   ◉ Working esc edit prompt\n   ╰────╯\n";
        for (footer, status, model) in [
            (" ← open sidebar · Interactive · / commands · ? help      gpt-5.1", Status::Idle, Some("gpt-5.1")),
            (" Interactive · Manual Approval · mock-1", Status::Idle, Some("mock-1")),
            (" ctrl+c again to exit", Status::Idle, None),
            (" ○ Working · 88 B esc esc interrupt     mock-1", Status::Working, Some("mock-1")),
            (" ◎ Working esc edit prompt", Status::Working, None),
            (" ● Waiting for background agents", Status::Working, None),
        ] {
            for composer in composers("", footer) {
                with_copilot(&format!("{quote}{composer}"), |screen| {
                    let rule = screen.rule().unwrap();
                    assert_eq!(
                        (rule.is, screen.model(rule), screen.is_composer_empty()),
                        (status, model, Some(true)),
                        "{composer}"
                    );
                });
            }
        }
        for composer in
            ["half a thought", "one\n  two", "\n  two"].into_iter().flat_map(|draft| composers(draft, " Interactive"))
        {
            assert_eq!(with_copilot(&composer, |screen| screen.is_composer_empty()), Some(false), "{composer}");
        }
    }

    #[test]
    fn without_a_transcript_the_answer_is_cut_from_the_screen() {
        let turns = " ❯ first      09:05 ┃\n ● old              ┃\n ❯ second     09:06 ┃\n                    ┃\n ● One              ┃\n     two            ┃\n\n";
        for composer in composers("", " Interactive") {
            assert_eq!(
                with_copilot(&format!("{turns}{composer}"), |screen| screen.last_answer()).unwrap(),
                "One\n  two"
            );
            assert_eq!(with_copilot(&format!(" ● Tip: /app\n{composer}"), |screen| screen.last_answer()).unwrap(), "");
        }
    }
}
