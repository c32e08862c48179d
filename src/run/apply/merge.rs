//! Merges a run's edit of a file with one that was made in the original since.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::target::Target;
use crate::run::files::{find, fingerprint};
use crate::run::git::Git;
use crate::run::report::Produced;

/// A file with both edits. None if they overlap, or if any of the three versions is missing or is not a text file.
pub fn merged(target: &Target, file: &Produced, originals: &Path, work: &Path) -> io::Result<Option<NamedTempFile>> {
    let path = file.exact_path();
    let plain = |root: &Path| find(root, &path).filter(|found| !found.is_symlink());
    let (Some(ours), Some(base), Some(theirs)) = (plain(&target.root), plain(originals), plain(work)) else {
        return Ok(None);
    };
    if Some(fingerprint(&base)?) != file.original {
        return Ok(None);
    }
    let args = [Path::new("merge-file"), Path::new("--stdout"), &ours, &base, &theirs];
    let Ok(text) = Git(Path::new("/")).run(&args) else { return Ok(None) };
    let mut result = NamedTempFile::new()?;
    result.write_all(&text)?;
    let permissions = |path: &Path| path.metadata().map(|facts| facts.permissions());
    let changed_by_run = permissions(&theirs)? != permissions(&base)?;
    result.as_file().set_permissions(permissions(if changed_by_run { &theirs } else { &ours })?)?;
    Ok(Some(result))
}
