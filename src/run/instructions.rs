//! What a session is told after Copilot's own instructions: the task's system prompt, and its skills.

use std::io;
use std::path::Path;

use super::{Error, Task};
use crate::config::OneOrMany;
use crate::session::Instance;
use crate::skills::{self, Exclude, Load, Provider, Snapshot};

#[derive(Default)]
pub struct Instructions {
    own: Option<String>,
    sets: Vec<Snapshot>,
}

impl Instructions {
    /// Loads and verifies a set from the config, and the skills at some paths.
    pub fn load(
        instance: &Instance,
        task: &Task,
        own: &Option<String>,
        set: &Option<String>,
        paths: &Option<OneOrMany>,
    ) -> Result<Self, Error> {
        let mut sets = Vec::new();
        if let Some(name) = set {
            let set = Provider::find(&instance.config, &instance.paths, name)?;
            sets.push(set.load(Load::for_launch(task.cached_skills))?);
        }
        if let Some(paths) = paths {
            let exclude = Exclude(task.exclude_skills.as_ref().map_or(&[], OneOrMany::as_slice));
            let read = skills::read_files(paths.as_slice(), task.folder(), exclude);
            sets.push(read.map_err(|fault| Error::SkillPaths { task: task.name(), fault })?);
        }
        Ok(Self { own: own.clone(), sets })
    }

    /// Writes the skills' files in `folder`, and returns the text that says so. None if there is nothing to tell.
    pub fn write(&self, folder: &Path) -> io::Result<Option<String>> {
        let mut texts = Vec::from_iter(self.own.clone());
        for (index, set) in self.sets.iter().enumerate() {
            let folder = folder.join((index + 1).to_string());
            set.write_files(&folder)?;
            texts.push(set.instructions(&folder));
        }
        Ok(if texts.is_empty() { None } else { Some(texts.join("\n\n")) })
    }
}
