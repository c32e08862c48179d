//! What an agent's screen, title and reports say.

use crate::config::{Agent, Pattern, Status, StatusRule};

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
    pub fn rule(&self, title: &str, report: &str) -> Option<&'a StatusRule> {
        self.agent.status.iter().find(|rule| {
            rule.report.as_ref().is_none_or(|pattern| pattern.matches(report))
                && rule.title.as_ref().is_none_or(|pattern| pattern.matches(title))
                && rule.screen.as_ref().is_none_or(|pattern| pattern.matches(&self.foot(rule.rows)))
        })
    }

    pub fn is_welcome(&self) -> bool {
        self.agent.screen.welcome.as_ref().is_some_and(|pattern| pattern.matches(&self.rows.join("\n")))
    }

    /// What the dialog that a rule found asks, without its box. None if the screen shows only a part of it.
    pub fn question(&self, rule: &StatusRule) -> Option<String> {
        let foot = self.foot(rule.rows);
        let is_frame = |c: char| c.is_whitespace() || ('\u{2500}'..='\u{257f}').contains(&c);
        let rows = rule.screen.as_ref()?.first_group(&foot)?.lines().map(|row| row.trim_matches(is_frame));
        let rows: Vec<&str> = rows.filter(|row| !row.is_empty()).collect();
        let is_cut = |row: &&str| row.contains('…') || row.contains(" hidden");
        if rows.is_empty() || rows.iter().any(is_cut) {
            return None;
        }
        let mut question = rows.join("\n");
        super::secrets::known().hide(&mut question);
        Some(question)
    }

    fn footer(&self, rule: &StatusRule) -> Option<String> {
        (rule.is != Status::Blocked).then(|| self.foot(self.agent.screen.footer_above.saturating_add(1)))
    }

    pub fn model(&self, rule: &StatusRule) -> Option<String> {
        self.agent.screen.model.as_ref()?.first_group(&self.footer(rule)?).map(String::from)
    }

    pub fn is_unattended(&self, rule: &StatusRule) -> Option<bool> {
        let (footer, marks) = (self.footer(rule)?, &self.agent.screen);
        let shows = |mark: &Option<Pattern>| mark.as_ref().is_some_and(|mark| mark.matches(&footer));
        shows(&marks.approvals_off).then_some(true).or_else(|| shows(&marks.approvals_on).then_some(false))
    }

    /// What is typed in the composer. None if that is not on the screen, or not known for this agent.
    /// `styled` is the same screen with its SGR sequences, by which a hint is told from a draft.
    pub fn draft(&self, styled: &str) -> Option<String> {
        let (text, dialect) = (self.rows.join("\n"), &self.agent.screen);
        let place = dialect.composer.as_ref()?.first_group_at(&text)?;
        let from_composer = styled.lines().skip(text[..place.start].matches('\n').count());
        let is_hint = dialect
            .placeholder
            .as_ref()
            .is_some_and(|hint| hint.matches(&from_composer.collect::<Vec<_>>().join("\n")));
        let draft = &text[place];
        Some(if is_hint || draft.chars().all(|c| c.is_whitespace() || "│┃".contains(c)) { "" } else { draft }.into())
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
                    let rule = screen.rule("", "").unwrap();
                    assert_eq!(
                        (rule.is, screen.model(rule).as_deref(), screen.draft("").as_deref()),
                        (status, model, Some("")),
                        "{composer}"
                    );
                });
            }
        }
        for composer in
            ["half a thought", "one\n  two", "\n  two"].into_iter().flat_map(|draft| composers(draft, " Interactive"))
        {
            assert_eq!(
                with_copilot(&composer, |screen| screen.draft("").map(|draft| draft.is_empty())),
                Some(false),
                "{composer}"
            );
        }
    }

    #[test]
    fn codexs_shaded_composer_is_told_from_a_menu_and_from_what_an_answer_quotes() {
        let registry = Registry::from_text("").unwrap();
        let codex = registry.get("codex").unwrap();
        let turn = "› first\n\n• It shows:\n  1. Trust and continue\n\n";
        let text = format!("{turn}› one\n\n  two\n\n  mock-1 default · ~/app\n  ← for agents · ? for shortcuts\n");
        let screen = Screen::new(codex, &text);
        let rule = screen.rule("", "").unwrap();
        assert_eq!((rule.is, screen.model(rule).as_deref()), (Status::Idle, Some("mock-1")));
        assert_eq!(screen.draft("").unwrap(), " one\n\n  two");
        assert_eq!(screen.last_answer().unwrap(), "It shows:\n1. Trust and continue");
        let menu = format!("{turn}› 1. Large\n  2. Small\n\n  enter select · esc back\n");
        assert_eq!(Screen::new(codex, &menu).rule("", "").unwrap().is, Status::Blocked);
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

    #[test]
    fn any_screen_gives_a_draft_question_and_answer_from_its_own_text() {
        let pieces = [
            "\n",
            "\n",
            " ",
            "❯ ",
            "> ",
            "› ",
            "─────\n",
            "┃",
            "│",
            "● ",
            "╭─╮\n",
            "╰─╯\n",
            "\u{3000}",
            "\t",
            "é",
            "x",
        ];
        let mut rng = fastrand::Rng::with_seed(32);
        for agent in Registry::built_in().iter().cycle().take(1100) {
            let text: String = (0..rng.usize(..25)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let screen = Screen::new(agent, &text);
            let asked = agent.status.iter().filter_map(|rule| screen.question(rule));
            for found in asked.chain(screen.draft(&text)).chain(screen.last_answer()) {
                let mut rest = text.chars();
                assert!(found.chars().filter(|c| !c.is_whitespace()).all(|c| rest.any(|shown| shown == c)), "{text:?}");
            }
        }
    }
}
