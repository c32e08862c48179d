//! Finds out which hook made a command fail. Git does not say, but its trace does.

use std::collections::HashMap;

use serde::Deserialize;

/// A line of git's trace2 event format.
#[derive(Deserialize)]
struct Event {
    event: String,
    /// Names the process. That of a git started by another git has a slash in it.
    sid: String,
    child_id: Option<u64>,
    hook_name: Option<String>,
    code: Option<i64>,
}

/// The name and exit code of the last hook that failed.
pub fn failed_hook(trace: &str) -> Option<(String, i64)> {
    let events: Vec<Event> = trace.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let command = &events.first()?.sid;
    let (mut hooks, mut failed) = (HashMap::new(), None);
    for event in events.iter().filter(|event| event.sid == *command) {
        match (event.event.as_str(), &event.hook_name, event.code) {
            ("child_start", Some(name), _) => {
                hooks.insert(event.child_id, name);
            }
            ("child_exit", _, Some(code)) if code != 0 => {
                if let Some(name) = hooks.get(&event.child_id) {
                    failed = Some((name.to_string(), code));
                }
            }
            _ => {}
        }
    }
    failed
}

/// What a command printed, without git's advice about a merge that we are going to undo.
pub fn own_words(output: &str) -> String {
    let words = output.split("Not committing merge;").next().unwrap_or_default().trim();
    if words.starts_with("exit status: ") { String::new() } else { words.into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_failed_hook_of_the_command_itself_is_named() {
        let mut rng = fastrand::Rng::with_seed(67);
        for _ in 0..300 {
            let (mut trace, mut expected) = (json!({ "event": "start", "sid": "top" }).to_string(), None);
            for id in 0..rng.usize(..6) {
                let sid = rng.choice(["top", "top/inner"]).unwrap();
                let name = rng.choice([None, Some("pre-commit"), Some("commit-msg")]).unwrap();
                let code = rng.choice([0, 1, 127]).unwrap();
                let start = json!({ "event": "child_start", "sid": sid, "child_id": id, "hook_name": name });
                let exit = json!({ "event": "child_exit", "sid": sid, "child_id": id, "code": code });
                trace += &format!("\n{start}\n{{\"cut\n{exit}");
                if let Some(name) = name
                    && sid == "top"
                    && code != 0
                {
                    expected = Some((name.to_owned(), code));
                }
            }
            assert_eq!(failed_hook(&trace), expected);
        }
    }
}
