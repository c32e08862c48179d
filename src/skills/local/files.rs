//! Lists the files that come with a skill on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::find::PASSED_OVER;
use super::{is_skill_file, unreadable};
use crate::skills::archive::{MAX_BYTES, is_safe};
use crate::skills::{Cause, Exclude, Fault};

const MAX_FILES: usize = 10_000;

pub struct Listed {
    /// From the skill's folder.
    pub path: String,
    pub real: PathBuf,
    pub bytes: u64,
}

/// Hidden files are left out, because they are where secrets are kept. So are skills within the skill, and links that
/// lead out of the collection, with which a published skill could hand the agent any file of the user's.
pub fn list(name: &str, skill_file: &Path, collection: &Path, exclude: Exclude) -> Result<Vec<Listed>, Fault> {
    let real = |path: &Path| path.canonicalize().map_err(|error| unreadable(path, &error));
    let top = real(&skill_file.with_file_name(""))?;
    // Tools for dotfiles link each file on its own, so the real SKILL.md may be somewhere else.
    let bounds = [top.clone(), real(collection)?, real(skill_file)?.with_file_name("")];
    let is_hidden = |path: &Path| path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_in_bounds =
        |path: &Path| bounds.iter().any(|bound| path.strip_prefix(bound).is_ok_and(|rest| !is_hidden(rest)));

    // Each folder is given by the real paths of the folders on the way to it, and its own path in the skill.
    let (mut listed, mut waiting) = (Vec::new(), vec![(vec![top], String::new())]);
    while let Some((way, prefix)) = waiting.pop() {
        let Some(folder) = way.last() else { continue };
        let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let entries = entries.map_err(|error| unreadable(folder, &error))?;
        if !prefix.is_empty() && entries.iter().any(|entry| is_skill_file(&entry.path())) {
            continue;
        }
        for entry in entries {
            let own_name = entry.file_name().to_string_lossy().into_owned();
            let path = format!("{prefix}{own_name}");
            let is_unwanted = own_name.starts_with('.') || PASSED_OVER.contains(&own_name.as_str());
            if is_unwanted || is_skill_file(&entry.path()) || !is_safe(&path) || exclude.has_file(name, &path) {
                continue;
            }
            let Ok(real) = entry.path().canonicalize() else { continue };
            if !is_in_bounds(&real) || way.iter().any(|above| above.starts_with(&real)) {
                continue;
            }
            let facts = real.metadata().map_err(|error| unreadable(&real, &error))?;
            if facts.is_dir() && !real.join("CACHEDIR.TAG").exists() {
                waiting.push(([&way[..], &[real]].concat(), path + "/"));
            } else if facts.is_file() {
                listed.push(Listed { path, real, bytes: facts.len() });
            }
        }
    }
    listed.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(listed)
}

/// Fails if the skills have too many files or bytes in all, and says which of the largest to leave out.
pub fn check_limits<'a>(skills: impl Iterator<Item = (&'a str, &'a [Listed])>, exclude: Exclude) -> Result<(), Fault> {
    // The bytes and files in each entry at the top of a skill.
    let mut sizes: BTreeMap<String, (u64, usize)> = BTreeMap::new();
    for (name, files) in skills {
        for file in files {
            let size = sizes.entry(format!("{name}/{}", file.path.split('/').next().unwrap_or_default())).or_default();
            *size = (size.0.saturating_add(file.bytes), size.1 + 1);
        }
    }
    let mut largest = Vec::new();
    loop {
        let bytes = sizes.values().fold(0_u64, |sum, size| sum.saturating_add(size.0));
        let worst = if bytes > MAX_BYTES {
            sizes.iter().max_by_key(|(_, size)| size.0)
        } else if sizes.values().map(|size| size.1).sum::<usize>() > MAX_FILES {
            sizes.iter().max_by_key(|(_, size)| size.1)
        } else {
            None
        };
        let Some(entry) = worst.map(|(entry, _)| entry.clone()) else { break };
        sizes.remove(&entry);
        largest.push(entry);
    }
    if largest.is_empty() {
        return Ok(());
    }
    let fault = Cause::SetTooLarge.because("the files of its skills come to over 32 MiB or 10,000 files");
    Err(exclude.cure(fault, largest))
}
