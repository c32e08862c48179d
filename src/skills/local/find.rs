//! Finds the files that a pattern of `paths` matches.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::{is_skill_file, unreadable};
use crate::config::shorten_home;
use crate::skills::{Cause, Fault};

/// Folders of other people's code. No wildcard leads into them.
pub const PASSED_OVER: [&str; 4] = ["node_modules", ".git", ".venv", "__pycache__"];

pub struct Matches {
    /// The folder that the pattern names before its first wildcard.
    pub collection: PathBuf,
    /// In the order of their paths.
    pub files: Vec<PathBuf>,
}

enum Part {
    Name(String),
    Wildcard(Pattern),
    AnyFolders,
}

pub fn matches(written: &str, base: &Path) -> Result<Matches, Fault> {
    let (mut collection, rest) = match (Path::new(written).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => (home, rest),
        _ => (base.into(), Path::new(written)),
    };
    let shown: PathBuf = collection.join(rest).components().collect();
    let rest = if shown.is_dir() {
        collection = shown.clone();
        Path::new("**/SKILL.md")
    } else {
        rest
    };
    let mut parts = Vec::new();
    let names: Vec<_> = rest.iter().filter(|name| *name != ".").map(|name| name.to_string_lossy()).collect();
    for (index, name) in names.iter().enumerate() {
        let is_last = index + 1 == names.len();
        let invalid = |error: glob::PatternError| {
            Cause::InvalidConfig.because(format!("{written:?} is not a glob pattern: {}", error.msg))
        };
        if name == "**" {
            parts.push(Part::AnyFolders);
        } else if name.contains(['*', '?', '[']) || (is_last && is_skill_file(Path::new(&**name))) {
            // Letter case is ignored only where there is a wildcard, and in SKILL.md.
            parts.push(Part::Wildcard(Pattern::new(name).map_err(invalid)?));
        } else if parts.is_empty() && !is_last {
            collection.push(&**name);
        } else {
            parts.push(Part::Name(name.to_string()));
        }
    }
    let mut files = Vec::new();
    expand(&collection, &parts, &mut Vec::new(), &mut files)?;
    files.sort();
    if files.is_empty() {
        return Err(Cause::Unreadable.because(format!("no file matches {}", shorten_home(&shown))));
    }
    Ok(Matches { collection, files })
}

/// `above` holds the real paths of the folders that `**` is within, so that a link back to one is not followed.
fn expand(path: &Path, parts: &[Part], above: &mut Vec<PathBuf>, files: &mut Vec<PathBuf>) -> Result<(), Fault> {
    let Some((part, rest)) = parts.split_first() else {
        // A link that leads nowhere stays, to be reported.
        if path.is_file() || (path.is_symlink() && !path.exists()) {
            files.push(path.into());
        }
        return Ok(());
    };
    if !path.is_dir() {
        return Ok(());
    }
    match part {
        Part::Name(name) => expand(&path.join(name), rest, above, files)?,
        Part::Wildcard(pattern) => {
            let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
            for entry in entries(path)? {
                if pattern.matches_with(&entry.file_name().unwrap_or_default().to_string_lossy(), options) {
                    expand(&entry, rest, above, files)?;
                }
            }
        }
        Part::AnyFolders => {
            let real = path.canonicalize().map_err(|error| unreadable(path, &error))?;
            if !above.contains(&real) {
                expand(path, rest, above, files)?;
                above.push(real);
                for entry in entries(path)? {
                    expand(&entry, parts, above, files)?;
                }
                above.pop();
            }
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let mut paths = Vec::new();
    for entry in folder.read_dir().map_err(|error| unreadable(folder, &error))? {
        let entry = entry.map_err(|error| unreadable(folder, &error))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // `._NAME` is what macOS leaves beside a file that it copied.
        if !PASSED_OVER.contains(&name.as_str()) && !name.starts_with("._") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}
