//! The skills and files that the user leaves out of a set, and the faults that leaving out would cure.

use wildmatch::WildMatch;

use super::{Cause, Fault};

/// Each pattern is a skill's name, the end of its folder's path, or `NAME/PATH` for one of its files or folders.
#[derive(Clone, Copy, Default)]
pub struct Exclude<'a>(pub &'a [String]);

impl Exclude<'_> {
    fn matches(self, text: &str) -> bool {
        let mut patterns = self.0.iter().map(|pattern| pattern.trim().trim_end_matches('/'));
        patterns.any(|pattern| pattern == text || WildMatch::new(pattern).matches(text))
    }

    /// `place` is the path of its folder, or for a registry's skill just its name.
    pub(super) fn has_skill(self, place: &str) -> bool {
        // A `*` is for names, and must not take in the folders that a whole collection is in.
        let tails = place.match_indices('/').map(|(index, _)| &place[index + 1..]).chain([place]);
        tails.into_iter().any(|tail| {
            let depth = tail.matches('/').count();
            let as_deep = |pattern: &&String| pattern.trim().trim_end_matches('/').matches('/').count() == depth;
            self.0.iter().filter(as_deep).any(|pattern| Exclude(std::slice::from_ref(pattern)).matches(tail))
        })
    }

    /// Whether a file of a skill, or a folder that it is in, is left out.
    pub(super) fn has_file(self, skill: &str, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(index, _)| &path[..index]);
        let with_path = self.0.iter().filter(|pattern| pattern.trim().trim_end_matches('/').contains('/'));
        let with_path: Vec<String> = with_path.cloned().collect();
        folders.chain([path]).any(|path| Exclude(&with_path).matches(&format!("{skill}/{path}")))
    }

    /// Adds to a fault the whole list with which the rest of the set would load.
    pub(super) fn cure(self, fault: Fault, more: impl IntoIterator<Item = String>) -> Fault {
        Fault { exclude: self.0.iter().cloned().chain(more).collect(), ..fault }
    }
}

/// The skills that keep a set from loading. They are gathered, so that one error can name them all.
#[derive(Default)]
pub(super) struct Unfit {
    with_scripts: Vec<String>,
    others: Vec<(String, Fault)>,
}

impl Unfit {
    /// `name` is one that `exclude` would take for this skill alone.
    pub fn has_scripts(&mut self, name: &str) {
        self.with_scripts.push(name.into());
    }

    pub fn add(&mut self, name: &str, fault: Fault) {
        self.others.push((name.into(), fault));
    }

    /// Fails if there are any. `total` counts all the skills that are not excluded yet.
    pub fn check(&self, exclude: Exclude, total: usize) -> Result<(), Fault> {
        let mut details = match &self.with_scripts[..] {
            [] => Vec::new(),
            [one] => vec![format!("the skill {one} comes with scripts")],
            several => vec![format!("the skills {} come with scripts", several.join(", "))],
        };
        details.extend(self.others.iter().map(|(_, fault)| fault.detail.clone()));
        let cause = match self.others.first() {
            _ if !self.with_scripts.is_empty() => Cause::Script,
            Some((_, fault)) => fault.cause,
            None => return Ok(()),
        };
        let fault = cause.because(details.join("; "));
        let names: Vec<String> =
            self.with_scripts.iter().chain(self.others.iter().map(|(name, _)| name)).cloned().collect();
        Err(if names.len() < total { exclude.cure(fault, names) } else { fault })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_name_the_end_of_a_path_or_a_file() {
        let patterns = ["pdf", "old-*", "team/lint/", "art/fonts", "*/*.png"].map(String::from);
        let skills =
            ["pdf", "/s/pdf", "/s/old-one", "/s/team/lint", "/old-s/new", "/s/other/lint", "/s/pdf2", "/s/art"];
        let found = skills.map(|place| Exclude(&patterns).has_skill(place));
        assert_eq!(found, [true, true, true, true, false, false, false, false]);
        let files =
            ["fonts/a.ttf", "img/a.png", "fonts2/a", "pdf"].map(|path| Exclude(&patterns).has_file("art", path));
        assert_eq!(files, [true, true, false, false]);
    }
}
