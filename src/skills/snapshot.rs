//! A whole set of skills, and the limits that it has passed.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::archive::is_safe;
use super::{Cause, Fault};

pub(super) const INSTRUCTIONS: &str = "SKILL.md";
const MAX_SKILLS: usize = 128;
pub(super) const MAX_SKILL_BYTES: u64 = 262_144;
const MAX_SET_BYTES: u64 = 1_048_576;
/// Version 0 kept no file but each skill's instructions.
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Snapshot {
    #[serde(default)]
    version: u32,
    pub revision: String,
    /// The registry's tag for it.
    pub etag: Option<String>,
    pub skills: Vec<Skill>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct Skill {
    pub name: String,
    pub text: String,
    /// All but its instructions.
    #[serde(default)]
    pub files: Vec<SkillFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
pub struct SkillFile {
    /// From the skill's folder.
    pub path: String,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub content: Vec<u8>,
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Snapshot {
    pub(super) fn new(revision: String, etag: Option<String>, skills: Vec<Skill>) -> Self {
        Self { version: VERSION, revision, etag, skills }
    }

    /// An older one has to be fetched again, even if its source has not changed.
    pub(super) fn has_files(&self) -> bool {
        self.version >= VERSION
    }

    /// What is added to an agent's own instructions, when [`Self::write_files`] has filled `folder`.
    pub fn instructions(&self, folder: &Path) -> String {
        // The opening line also keeps a CLI from reading the first skill's front matter as settings for the file.
        let mut text = String::from("Follow these skills, as well as your other instructions.\n");
        if self.skills.iter().any(Skill::is_on_request) {
            let pattern = folder.join("NAME").join(INSTRUCTIONS);
            text += &format!("Read a further skill, {}, only if the user asks for it by name.\n", pattern.display());
        }
        for (skill, name) in self.with_folder_names().filter(|(skill, _)| !skill.is_on_request()) {
            text += &format!("\n# Skill: {}\n\n", skill.name);
            if !skill.files.is_empty() {
                let folder = folder.join(name);
                text += &format!("This skill's files are in {} and the paths in it start there.\n\n", folder.display());
            }
            text.extend([skill.text.trim_end(), "\n"]);
        }
        text
    }

    /// Writes each skill to a folder of its own in `folder`. The files can be neither changed nor run.
    pub fn write_files(&self, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        for (skill, name) in self.with_folder_names() {
            let others = skill.files.iter().map(|file| (file.path.as_str(), &file.content[..]));
            for (path, content) in [(INSTRUCTIONS, skill.text.as_bytes())].into_iter().chain(others) {
                if !is_safe(path) {
                    return Err(io::ErrorKind::InvalidFilename.into());
                }
                let path = folder.join(&name).join(path);
                std::fs::create_dir_all(path.with_file_name(""))?;
                File::options().write(true).create_new(true).mode(0o400).open(path)?.write_all(content)?;
            }
        }
        Ok(())
    }

    /// Two skills from different folders may share a name, and some file systems ignore letter case.
    fn with_folder_names(&self) -> impl Iterator<Item = (&Skill, String)> {
        let mut taken = std::collections::HashSet::new();
        self.skills.iter().map(move |skill| {
            // A CLI would take a folder such as `.github` for settings of its own.
            let own = skill.name.trim_start_matches('.');
            let own = if is_safe(own) && !own.contains('/') { own } else { "skill" };
            let mut name = own.to_owned();
            for number in 2.. {
                if taken.insert(name.to_lowercase()) {
                    break;
                }
                name = format!("{own}-{number}");
            }
            (skill, name)
        })
    }
}

impl Skill {
    pub(super) fn decode(name: &str, bytes: &[u8]) -> Result<Self, Fault> {
        let text = str::from_utf8(bytes).map_err(|error| {
            Cause::InvalidUtf8.because(format!("the skill {name} is not UTF-8, from byte {}", error.valid_up_to()))
        })?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { name: name.into(), text, files: Vec::new() })
    }

    /// Whether its front matter has `disable-model-invocation: true`. This goes line by line, because the front matter
    /// of published skills is often not valid YAML as a whole.
    pub fn is_on_request(&self) -> bool {
        let mut lines = self.text.trim_start().lines().map(str::trim_end);
        if lines.next() != Some("---") {
            return false;
        }
        let unquoted = |text: &str| text.trim().trim_matches(['"', '\'']).to_lowercase();
        let settings = lines.take_while(|line| *line != "---").filter(|line| !line.starts_with([' ', '\t']));
        settings.filter_map(|line| line.split_once(':')).any(|(key, value)| {
            let value = unquoted(value.split('#').next().unwrap_or_default());
            unquoted(key) == "disable-model-invocation" && ["true", "yes", "on", "1"].contains(&value.as_str())
        })
    }
}

/// Counts skills against the limits.
#[derive(Default)]
pub(super) struct Tally {
    skills: usize,
    bytes: u64,
}

impl Tally {
    pub fn add(&mut self, name: &str, bytes: u64) -> Result<(), Fault> {
        self.skills += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        if self.skills > MAX_SKILLS {
            return Err(Cause::TooManySkills.because(format!("it has more than {MAX_SKILLS} skills")));
        }
        check_size(name, bytes)?;
        if self.bytes > MAX_SET_BYTES {
            return Err(Cause::SetTooLarge.because(format!("its skills come to over {MAX_SET_BYTES} bytes")));
        }
        Ok(())
    }
}

pub(super) fn check_size(name: &str, bytes: u64) -> Result<(), Fault> {
    if bytes > MAX_SKILL_BYTES {
        return Err(Cause::SkillTooLarge.because(format!("the skill {name} is over {MAX_SKILL_BYTES} bytes")));
    }
    Ok(())
}

/// Whether a path within a skill's folder is among its scripts.
pub(super) fn is_script(path: &str) -> bool {
    path.split_once('/').is_some_and(|(first, _)| first.eq_ignore_ascii_case("scripts"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_front_matter_can_keep_a_skill_from_the_model() {
        let lines = [
            ("disable-model-invocation: true", true),
            ("\"disable-model-invocation\" : 'True'  # mine", true),
            ("disable-model-invocation: false # true", false),
            ("  disable-model-invocation: true", false),
            ("# disable-model-invocation: true", false),
            ("description: Use when: it is: not YAML", false),
            ("", false),
        ];
        let mut rng = fastrand::Rng::with_seed(38);
        for _ in 0..500 {
            let chosen: Vec<_> = (0..rng.usize(..4)).map(|_| rng.choice(lines).unwrap()).collect();
            let front: String = chosen.iter().map(|(line, _)| format!("{line}\n")).collect();
            let (start, has_front) =
                rng.choice([("---\n", true), ("\u{feff}\n--- \n", true), ("Text\n", false)]).unwrap();
            let text =
                format!("{start}{front}---\n{}\n", lines[0].0).replace('\n', rng.choice(["\n", "\r\n"]).unwrap());
            let expected = has_front && chosen.iter().any(|(_, is_set)| *is_set);
            assert_eq!(Skill::decode("s", text.as_bytes()).unwrap().is_on_request(), expected, "{text}");
        }
    }
}
