//! Checks a registry's archive against its manifest, file by file.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;

use super::archive::{Archive, invalid, is_safe};
use super::exclude::Unfit;
use super::snapshot::{INSTRUCTIONS, SkillFile, Tally, check_size, is_script};
use super::{Cause, Exclude, Fault, Skill, Snapshot};
use crate::digest::sha256;

#[derive(Deserialize)]
struct Manifest {
    revision: String,
    skills: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    name: String,
    #[serde(rename = "description")]
    _description: String,
    files: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    path: String,
    size: u64,
    sha256: String,
    role: Option<String>,
}

/// `revision` and `etag` are from the response's headers. What is excluded is verified too, and then dropped.
pub fn verify(bytes: &[u8], revision: &str, etag: &str, exclude: Exclude) -> Result<Snapshot, Fault> {
    if format!("\"{}\"", sha256(bytes)) != etag {
        return Err(invalid("its archive does not match its ETag"));
    }
    let mut archive = Archive::open(bytes)?;
    let manifest = parse(&archive.take("manifest.json")?)?;
    if manifest.revision != revision {
        return Err(invalid("its manifest is of another revision"));
    }
    check(&manifest.skills, exclude)?;
    let (mut skills, mut unfit, mut total) = (Vec::new(), Unfit::default(), 0);
    for skill in &manifest.skills {
        let (mut instructions, mut files) = (Vec::new(), Vec::new());
        for file in &skill.files {
            let path = format!("{}/{}", skill.name, file.path);
            let content = archive.take(&path)?;
            if content.len() as u64 != file.size || sha256(&content) != file.sha256 {
                return Err(invalid(format!("{path} does not match the manifest")));
            }
            if file.path == INSTRUCTIONS {
                instructions = content;
            } else if !exclude.has_file(&skill.name, &file.path) {
                files.push(SkillFile { path: file.path.clone(), content });
            }
        }
        if !exclude.has_skill(&skill.name) {
            total += 1;
            match Skill::decode(&skill.name, &instructions) {
                Ok(decoded) => skills.push(Skill { files, ..decoded }),
                Err(fault) => unfit.add(&skill.name, fault),
            }
        }
    }
    unfit.check(exclude, total)?;
    match archive.first_left() {
        Some(extra) => Err(invalid(format!("{extra} is not in the manifest"))),
        None => Ok(Snapshot::new(manifest.revision, Some(etag.into()), skills)),
    }
}

fn parse(bytes: &[u8]) -> Result<Manifest, Fault> {
    let json: Value = serde_json::from_slice(bytes).map_err(|_| invalid("its manifest is not JSON"))?;
    if json["schemaVersion"].as_f64() != Some(1.0) {
        return Err(Cause::UnsupportedServer.because("its manifest is not of schema version 1"));
    }
    serde_json::from_value(json)
        .map_err(|_| Cause::UnsupportedDescriptor.because("its manifest does not describe each skill and file"))
}

/// All that can be told before any content is read.
fn check(skills: &[Descriptor], exclude: Exclude) -> Result<(), Fault> {
    let runs = |file: &Listed| {
        let parts: Vec<&str> = file.path.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
        is_script(&parts.join("/")) || file.role.as_ref().is_some_and(|role| role.eq_ignore_ascii_case("script"))
    };
    let instructions =
        |skill: &Descriptor| skill.files.iter().find(|file| file.path == INSTRUCTIONS).map(|file| file.size);
    let wanted: Vec<&Descriptor> = skills.iter().filter(|skill| !exclude.has_skill(&skill.name)).collect();
    let mut unfit = Unfit::default();
    for skill in &wanted {
        let name = &skill.name;
        let none = || Cause::UnsupportedDescriptor.because(format!("the skill {name} has no {INSTRUCTIONS}"));
        if skill.files.iter().any(runs) {
            unfit.has_scripts(name);
        } else if let Err(fault) = instructions(skill).ok_or_else(none).and_then(|size| check_size(name, size)) {
            unfit.add(name, fault);
        }
    }
    unfit.check(exclude, wanted.len())?;
    let mut tally = Tally::default();
    for skill in wanted {
        tally.add(&skill.name, instructions(skill).unwrap_or_default())?;
    }
    for Descriptor { name, files, .. } in skills {
        if !is_safe(name) || name.contains('/') || !files.iter().all(|file| is_safe(&file.path)) {
            return Err(invalid("its manifest has an unsafe path"));
        }
        let paths: HashSet<&str> = files.iter().map(|file| file.path.as_str()).collect();
        if paths.iter().any(|path| path.match_indices('/').any(|(index, _)| paths.contains(&path[..index]))) {
            return Err(invalid("its manifest has a file and a folder of one name"));
        }
    }
    let has_files_in_order = |skill: &Descriptor| skill.files.is_sorted_by(|a, b| a.path < b.path);
    if !skills.is_sorted_by(|a, b| a.name < b.name) || !skills.iter().all(has_files_in_order) {
        return Err(invalid("its manifest is out of order"));
    }
    Ok(())
}

/// The manifest is also tried alone, because few archives get past their checksums.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let _ = verify(bytes, "r1", &format!("\"{}\"", sha256(bytes)), Exclude::default());
    let _ = (parse(bytes).map(|manifest| check(&manifest.skills, Exclude::default())), Skill::decode("s", bytes));
}

#[cfg(test)]
mod tests;
