//! Changes files on a host. Unlike the reads of [`Host`], every call here says when it fails.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::git;
use crate::host::{Host, quote};

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {path}")]
pub struct Error {
    action: &'static str,
    path: PathBuf,
    pub source: io::Error,
}

/// The exit codes with which a script on an SSH host reports the errors that callers tell apart.
const NOT_FOUND: i32 = 102;
const CROSSES_DEVICES: i32 = 118;

/// Deletes `$@`. Some tools, such as Go's, leave folders that their owner may not write to.
const DELETE: &str = r#"rm -rf -- "$@" 2>/dev/null || { chmod -R u+rwx -- "$@" 2>/dev/null; rm -rf -- "$@"; }"#;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Metadata {
    pub is_folder: bool,
    pub size: u64,
    /// Differs once the file has been written or replaced.
    pub version: String,
}

#[derive(Clone, Copy)]
pub struct Files<'a>(pub &'a Host);

impl Files<'_> {
    /// Does one thing to `path`: with `local` if the host's files are this machine's, and otherwise with `script`.
    fn perform(
        self,
        action: &'static str,
        path: &Path,
        local: impl FnOnce() -> io::Result<Vec<u8>>,
        script: &str,
    ) -> Result<Vec<u8>, Error> {
        let result = if self.0.shares_files() { local() } else { self.run_remotely(script) };
        result.map_err(|source| Error { action, path: path.into(), source })
    }

    fn run_remotely(self, script: &str) -> io::Result<Vec<u8>> {
        let reply = self.0.shell(&format!("exec 2>&1; export LC_ALL=C\n{script}")).ok_or(ErrorKind::Unsupported)?;
        match reply.map_err(io::Error::other)? {
            (0, output) => Ok(output),
            (NOT_FOUND, _) => Err(ErrorKind::NotFound.into()),
            (CROSSES_DEVICES, _) => Err(ErrorKind::CrossesDevices.into()),
            (_, output) => Err(io::Error::other(git::text(output.trim_ascii()))),
        }
    }

    /// For a script that may be silent for longer than the shared shell of an SSH host waits.
    fn run_slow(self, action: &'static str, script: &str, paths: &[PathBuf]) -> Result<Vec<u8>, Error> {
        let Some(first) = paths.first() else { return Ok(Vec::new()) };
        let host = if self.0.shares_files() { &Host::HERE } else { self.0 };
        let mut argv = Vec::from(["/bin/sh", "-c", script, "sh"].map(OsStr::new));
        argv.extend(paths.iter().map(|path| path.as_os_str()));
        let result = match host.command("/".as_ref(), &argv).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => Ok(output.stdout),
            Ok(output) => Err(io::Error::other(git::text(&output.stderr).lines().next().unwrap_or("it was ended"))),
            Err(error) => Err(error),
        };
        result.map_err(|source| Error { action, path: first.clone(), source })
    }

    /// Describes each of `paths` under `root`, in their order. A symbolic link is not followed.
    pub fn metadata(self, root: &Path, paths: &[PathBuf]) -> Result<Vec<Option<Metadata>>, Error> {
        let paths: Vec<PathBuf> = paths.iter().map(|path| root.join(path)).collect();
        if self.0.shares_files() || paths.is_empty() {
            return paths.into_iter().map(local_metadata).collect();
        }
        let words = paths.iter().map(quote).collect::<Vec<_>>().join(" ");
        // xargs exits with 123 if a file is absent.
        let script = format!(
            "printf '%s\\0' {words} | xargs -0 stat --printf '%n\\0%F\\0%s\\0%i %y %z\\0' -- 2>/dev/null || [ $? = 123 ]"
        );
        let output =
            self.run_remotely(&script).map_err(|source| Error { action: "read", path: root.into(), source })?;
        let found = parse_metadata(&output);
        Ok(paths.iter().map(|path| found.get(path).cloned()).collect())
    }

    pub fn exists(self, path: &Path) -> Result<bool, Error> {
        Ok(self.metadata(path, &[path.into()])?.iter().any(Option::is_some))
    }

    pub fn is_folder(self, path: &Path) -> Result<bool, Error> {
        Ok(self.metadata(path, &[path.into()])?.iter().flatten().any(|found| found.is_folder))
    }

    /// None if there is no such file.
    pub fn read(self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        let script = format!("[ -f {0} ] || exit {NOT_FOUND}; cat {0}", quote(path));
        let local = || if path.metadata()?.is_file() { fs::read(path) } else { Err(ErrorKind::NotFound.into()) };
        unless_absent(self.perform("read", path, local, &script))
    }

    /// The names in a folder. One that is not there has none.
    pub fn list(self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let script = format!(
            "[ -d {0} ] || exit {NOT_FOUND}; cd {0} && for name in * .[!.]* ..?*; do
            if [ -e \"$name\" ] || [ -L \"$name\" ]; then printf '%s\\0' \"$name\"; fi; done",
            quote(folder)
        );
        let local = || {
            let mut names = Vec::new();
            for entry in fs::read_dir(folder)? {
                names.extend(entry?.file_name().as_encoded_bytes());
                names.push(0);
            }
            Ok(names)
        };
        Ok(git::paths(&unless_absent(self.perform("list", folder, local, &script))?.unwrap_or_default()))
    }

    /// Replaces a file whole or not at all. The draft has a fixed name, so that a second try leaves none behind.
    pub fn write(self, path: &Path, text: &str) -> Result<(), Error> {
        let (draft, folder) = (path.with_added_extension("codeman-draft"), path.parent().unwrap_or(path));
        let [file, new, parent] = [path, &draft, folder].map(quote);
        let script = format!("mkdir -p {parent} && printf %s {} >{new} && mv -T {new} {file}", quote(text));
        let local = || {
            fs::create_dir_all(folder)?;
            unless_not_found(fs::remove_file(&draft))?;
            let mut file = File::create_new(&draft)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, path).map(|()| Vec::new())
        };
        self.perform("write", path, local, &script).map(drop)
    }

    pub fn append(self, path: &Path, text: &str) -> Result<(), Error> {
        let folder = path.parent().unwrap_or(path);
        let script = format!("mkdir -p {} && printf %s {} >>{}", quote(folder), quote(text), quote(path));
        let local = || {
            fs::create_dir_all(folder)?;
            File::options().create(true).append(true).open(path)?.write_all(text.as_bytes()).map(|()| Vec::new())
        };
        self.perform("write", path, local, &script).map(drop)
    }

    /// The copy keeps the file's time, by which git judges whether it can trust an index.
    pub fn copy(self, from: &Path, to: &Path) -> Result<(), Error> {
        let local = || {
            let modified = from.metadata()?.modified()?;
            fs::copy(from, to)?;
            File::options().write(true).open(to)?.set_modified(modified).map(|()| Vec::new())
        };
        self.perform("copy", from, local, &format!("cat {0} >{1} && touch -r {0} {1}", quote(from), quote(to)))
            .map(drop)
    }

    /// Moves a file or a folder in one step. It never copies, and never replaces a folder that holds anything.
    pub fn rename(self, from: &Path, to: &Path) -> Result<(), Error> {
        let folder = to.parent().unwrap_or(to);
        let [old, new, parent] = [from, to, folder].map(quote);
        let script = format!(
            "mkdir -p {parent} && device=$(stat -c %d {old}) || exit
            [ \"$device\" = \"$(stat -L -c %d {parent})\" ] || exit {CROSSES_DEVICES}; mv -T {old} {new}"
        );
        let local = || fs::create_dir_all(folder).and_then(|()| fs::rename(from, to)).map(|()| Vec::new());
        self.perform("move", from, local, &script).map(drop)
    }

    /// Those that are not there are no error.
    pub fn remove_files(self, paths: &[PathBuf]) -> Result<(), Error> {
        let Some(first) = paths.first() else { return Ok(()) };
        let words = paths.iter().map(quote).collect::<Vec<_>>().join(" ");
        let local = || paths.iter().try_for_each(|path| unless_not_found(fs::remove_file(path))).map(|()| Vec::new());
        self.perform("remove", first, local, &format!("printf '%s\\0' {words} | xargs -0 rm -f --")).map(drop)
    }

    /// Removes, in the order given, those of these folders that are empty.
    pub fn remove_empty_folders(self, folders: &[PathBuf]) {
        if self.0.shares_files() {
            for folder in folders {
                let _ = fs::remove_dir(folder);
            }
        } else if !folders.is_empty() {
            let words = folders.iter().map(quote).collect::<Vec<_>>().join(" ");
            let _ = self.run_remotely(&format!("printf '%s\\0' {words} | xargs -0 rmdir --"));
        }
    }

    /// Deletes folders with all that they hold.
    pub fn delete(self, folders: &[PathBuf]) -> Result<(), Error> {
        self.run_slow("delete", DELETE, folders).map(drop)
    }

    /// Starts to delete folders, and does not wait. The deletion outlives this process.
    pub fn delete_in_background(self, folders: &[PathBuf]) -> Result<(), Error> {
        self.run_slow("delete", &format!("trap '' HUP; ({DELETE}) >/dev/null 2>&1 &"), folders).map(drop)
    }

    /// The bytes that these folders take on the disk together. What is absent or unreadable counts as nothing.
    pub fn disk_usage(self, folders: &[PathBuf]) -> Result<u64, Error> {
        if self.0.shares_files() {
            let entries = folders.iter().flat_map(walkdir::WalkDir::new).flatten();
            return Ok(entries
                .flat_map(|entry| entry.path().symlink_metadata())
                .map(|found| found.blocks() * 512)
                .sum());
        }
        let output = git::text(&self.run_slow("measure", r#"du -skc -- "$@" 2>/dev/null | tail -n 1"#, folders)?);
        let kibibytes = output.split_whitespace().next().and_then(|number| number.parse::<u64>().ok());
        Ok(kibibytes.unwrap_or(0).saturating_mul(1024))
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn unless_absent<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if is_absent(&error.source) => Ok(None),
        result => result.map(Some),
    }
}

fn unless_not_found(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if is_absent(&error) => Ok(()),
        result => result,
    }
}

fn local_metadata(path: PathBuf) -> Result<Option<Metadata>, Error> {
    let found = unless_absent(path.symlink_metadata().map_err(|source| Error { action: "read", path, source }))?;
    Ok(found.map(|found| {
        let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
        Metadata { is_folder: found.is_dir(), size: found.len(), version: format!("{} {times:?}", found.ino()) }
    }))
}

/// Reads what `stat` printed: a name, a type, a size and a version for each file.
fn parse_metadata(output: &[u8]) -> HashMap<PathBuf, Metadata> {
    let fields: Vec<&[u8]> = git::fields(output).collect();
    let describe = |[name, kind, size, version]: &[&[u8]; 4]| {
        let size = git::text(size).parse().ok()?;
        Some((git::path(name), Metadata { is_folder: *kind == b"directory", size, version: git::text(version) }))
    };
    fields.as_chunks().0.iter().filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::git::tests::odd_name;

    #[test]
    fn remote_files_are_described_whatever_their_names() {
        let mut rng = fastrand::Rng::with_seed(65);
        for _ in 0..300 {
            let (mut output, mut expected) = (Vec::new(), HashMap::new());
            for _ in 0..rng.usize(..6) {
                let (name, is_folder, size) = (odd_name(&mut rng), rng.bool(), rng.u64(..));
                let kind = if is_folder { "directory" } else { "regular file" };
                output.extend([&name[..], format!("\0{kind}\0{size}\x007 now\0").as_bytes()].concat());
                expected.insert(git::path(&name), Metadata { is_folder, size, version: "7 now".into() });
            }
            assert_eq!(parse_metadata(&output), expected);
            assert!(parse_metadata(&output[..rng.usize(..=output.len())]).len() <= expected.len());
        }
    }
}
