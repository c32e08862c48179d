//! What an agent's screen says about its state.

use crate::config::{Agent, Status};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    /// None if no rule matched, as in the middle of a redraw.
    pub status: Option<Status>,
    pub reason: Option<String>,
    pub model: Option<String>,
}

pub fn read_screen(agent: &Agent, screen: &str) -> Reading {
    let rows: Vec<&str> = screen.trim_end().lines().map(str::trim_end).collect();
    let foot = |count: usize| rows[rows.len().saturating_sub(count)..].join("\n");
    let Some(rule) = agent.status.iter().find(|rule| rule.screen.matches(&foot(rule.rows))) else {
        return Reading::default();
    };
    let pattern = agent.screen.model.as_ref().filter(|_| rule.is != Status::Blocked);
    let model = pattern.and_then(|pattern| pattern.first_group(rows.last()?)).map(String::from);
    Reading { status: Some(rule.is), reason: rule.reason.clone(), model }
}
