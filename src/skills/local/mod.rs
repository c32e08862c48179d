//! Reads a set from files on this machine.

mod files;
mod find;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::exclude::Unfit;
use super::snapshot::{INSTRUCTIONS, MAX_SKILL_BYTES, SkillFile, Tally, check_size, is_script};
use super::{Cause, Exclude, Fault, Skill, Snapshot};
use crate::config::shorten_home;
use crate::digest::sha256;

/// A file that a pattern matched.
struct Found {
    name: String,
    path: PathBuf,
    collection: PathBuf,
}

impl Found {
    /// The path that `exclude` is matched against. It ends in the skill's name.
    fn place(&self) -> String {
        let named = if is_skill_file(&self.path) { self.path.parent().unwrap_or(&self.path) } else { &self.path };
        named.with_file_name(&self.name).to_string_lossy().into()
    }

    /// The shortest end of its path that no other of these skills has.
    fn unique_name(&self, all: &[Self]) -> String {
        let place = self.place();
        let mut tails = place.rmatch_indices('/').map(|(index, _)| &place[index..]);
        let unique = tails.find(|tail| all.iter().filter(|other| other.place().ends_with(tail)).count() == 1);
        unique.map_or(self.name.clone(), |tail| tail[1..].into())
    }

    fn has_scripts(&self) -> Result<bool, Fault> {
        if !is_skill_file(&self.path) {
            return Ok(false);
        }
        let folder = self.path.with_file_name("");
        let mut beside = folder.read_dir().map_err(|error| unreadable(&folder, &error))?.flatten();
        Ok(beside.any(|entry| is_script(&format!("{}/", entry.file_name().display())) && entry.path().is_dir()))
    }
}

/// The patterns give the order, and within one pattern the paths do. Relative ones start at `base`.
pub fn read(patterns: &[String], base: &Path, exclude: Exclude) -> Result<Snapshot, Fault> {
    let found = find_skills(patterns, base, exclude)?;
    // Scripts are looked for before any skill is read.
    let mut unfit = Unfit::default();
    for skill in &found {
        let bytes = skill.path.metadata().map_err(|error| unreadable(&skill.path, &error))?.len();
        if skill.has_scripts()? {
            unfit.has_scripts(&skill.unique_name(&found));
        } else if let Err(fault) = check_size(&skill.name, bytes) {
            unfit.add(&skill.unique_name(&found), fault);
        }
    }
    unfit.check(exclude, found.len())?;

    let (mut tally, mut skills, mut listings) = (Tally::default(), Vec::new(), Vec::new());
    for skill in &found {
        let bytes = read_start(&skill.path, MAX_SKILL_BYTES + 1)?;
        tally.add(&skill.name, bytes.len() as u64)?;
        match Skill::decode(&skill.name, &bytes) {
            Ok(decoded) => skills.push(decoded),
            Err(fault) => unfit.add(&skill.unique_name(&found), fault),
        }
        // Only a SKILL.md has a folder of its own.
        let has_folder = is_skill_file(&skill.path);
        listings.push(if has_folder {
            files::list(&skill.name, &skill.path, &skill.collection, exclude)?
        } else {
            Vec::new()
        });
    }
    unfit.check(exclude, found.len())?;
    files::check_limits(skills.iter().zip(&listings).map(|(skill, files)| (&skill.name[..], &files[..])), exclude)?;

    let mut summary = String::new();
    for (skill, listing) in skills.iter_mut().zip(listings) {
        summary += &format!("{} {}\n", sha256(skill.text.as_bytes()), skill.name);
        for file in listing {
            let content = read_start(&file.real, file.bytes)?;
            summary += &format!("{} {}\n", sha256(&content), file.path);
            skill.files.push(SkillFile { path: file.path, content });
        }
    }
    Ok(Snapshot::new(sha256(summary.as_bytes())[..12].into(), None, skills))
}

fn find_skills(patterns: &[String], base: &Path, exclude: Exclude) -> Result<Vec<Found>, Fault> {
    let (mut seen, mut found, mut excluded_folders) = (HashSet::new(), Vec::new(), Vec::new());
    for pattern in patterns {
        let matches = find::matches(pattern.trim(), base)?;
        for path in matches.files {
            let skill = Found { name: name_of(&path), path, collection: matches.collection.clone() };
            if exclude.has_skill(&skill.place()) {
                excluded_folders.extend(is_skill_file(&skill.path).then(|| skill.path.with_file_name("")));
            } else if seen.insert(skill.path.canonicalize().map_err(|error| unreadable(&skill.path, &error))?) {
                found.push(skill);
            }
        }
    }
    // A pattern such as `**/*.md` also matches the references of a skill that is left out.
    found.retain(|skill| {
        is_skill_file(&skill.path) || !excluded_folders.iter().any(|folder| skill.path.starts_with(folder))
    });
    if found.is_empty() && !patterns.is_empty() {
        return Err(Cause::InvalidConfig.because("every one of its skills is excluded"));
    }
    Ok(found)
}

fn read_start(path: &Path, limit: u64) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(path, &error))?;
    Ok(bytes)
}

fn is_skill_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(INSTRUCTIONS))
}

/// A SKILL.md is named by its folder.
fn name_of(path: &Path) -> String {
    let name = if is_skill_file(path) { path.parent().and_then(Path::file_name) } else { path.file_stem() };
    name.unwrap_or_default().to_string_lossy().replace(char::is_control, " ")
}

fn unreadable(path: &Path, error: &io::Error) -> Fault {
    Cause::Unreadable.because(format!("cannot read {}: {}", shorten_home(path), error.kind()))
}
