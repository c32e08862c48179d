//! The names of tabs. Commands find a tab by its name, so no two open tabs have the same one.

use std::path::Path;

use super::{Error, Session};

/// `w3-myapp`, with a number above that of every such name in use.
pub fn next_name(sessions: &[Session], folder: &Path) -> String {
    let number = |session: &Session| session.info.name.strip_prefix('w')?.split_once('-')?.0.parse::<u32>().ok();
    let next = sessions.iter().filter_map(number).max().map_or(1, |last| u64::from(last) + 1);
    let base = folder.file_name().map_or("root".into(), |name| name.to_string_lossy());
    format!("w{next}-{}", base.chars().filter(|c| !c.is_control()).take(40).collect::<String>())
}

/// Refuses a name by which a command would find a tab other than the one with `own_id`.
pub fn check_name_is_free(sessions: &[Session], name: &str, own_id: &str) -> Result<(), Error> {
    let has_it = |other: &Session| other.id() != own_id && (other.info.name == name || other.id() == name);
    if sessions.iter().any(has_it) {
        return Err(Error::NameTaken(name.into()));
    }
    Ok(())
}

/// The name if it is free, and otherwise the first of `NAME-2`, `NAME-3` and so on that is.
pub(super) fn free_name(sessions: &[Session], name: &str, own_id: &str) -> String {
    let (mut candidate, mut number) = (name.to_owned(), 1);
    while check_name_is_free(sessions, &candidate, own_id).is_err() {
        number += 1;
        candidate = format!("{name}-{number}");
    }
    candidate
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Location;
    use crate::session::find;
    use crate::tmux::SessionInfo;

    #[test]
    fn every_tab_is_found_by_the_free_name_that_it_was_given() {
        let (mut rng, mut sessions) = (fastrand::Rng::with_seed(73), Vec::new());
        for number in 0..60 {
            let id = format!("id{number}");
            let name = free_name(&sessions, rng.choice(["a", "A", "a-2", "id0"]).unwrap(), &id);
            sessions
                .extend(Session::from_listing(vec![SessionInfo { id, name, ..Default::default() }], &Location::Here));
        }
        for session in &sessions {
            assert_eq!(find(sessions.clone(), &session.info.name).unwrap(), *session);
        }
    }
}
