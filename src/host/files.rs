//! Reads a host's files. What cannot be read looks as if it were not there, so whoever acts on a file's absence
//! reads through [`Host::noting_failures`].

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, SystemTime};

use wildmatch::WildMatch;

use super::shell::random_mark;
use super::{Error, Host, Remote, quote};

/// What `stat` prints before the name, in a line that [`parse_stat`] reads.
const FACTS: &str = "%s %.6Y";
/// The status with which a script says that a file is there and cannot be read.
const DENIED: i32 = 13;
/// How much of a file's end is fetched ahead.
const TAIL: u64 = 16 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stat {
    pub path: PathBuf,
    pub size: u64,
    pub modified: SystemTime,
}

/// None for a file that is not there.
pub(super) type Tails = HashMap<PathBuf, Option<(Stat, Vec<u8>)>>;

/// With its time by our own clock, which is `ahead` seconds behind the host's.
fn parse_stat(line: &str, ahead: f64) -> Option<Stat> {
    let [size, seconds, path] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
    Some(Stat { path: path.into(), size: size.parse().ok()?, modified: moment(seconds.parse::<f64>().ok()? - ahead)? })
}

fn moment(seconds_since_1970: f64) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds_since_1970).ok()?)
}

impl Remote {
    fn parse_stat(&self, line: &str) -> Option<Stat> {
        parse_stat(line, self.facts().ok()?.ahead)
    }
}

/// The failure in a line that `stat` printed, unless it only says that a file is not there.
fn parse_complaint(line: &str) -> Option<Error> {
    let (subject, cause) = line.strip_prefix("stat: ")?.rsplit_once(": ")?;
    if ["No such file or directory", "Not a directory"].contains(&cause) {
        return None;
    }
    let path = subject.find('/').map_or(subject, |start| &subject[start..]).trim_end_matches(['\'', '"']);
    Some(Error::Unreadable { path: path.into(), cause: cause.into() })
}

impl Host {
    /// This host, keeping the error of a read that fails for [`Self::take_failure`]. Its clones share that.
    pub fn noting_failures(&self) -> Self {
        Self { failure: Some(Arc::default()), ..self.clone() }
    }

    /// Fails if a read has failed since the last call. A lost link counts before a file that cannot be read.
    pub fn take_failure(&self) -> Result<(), Error> {
        let Some(failure) = &self.failure else { return Ok(()) };
        failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    /// The same for a search through many files, in which one that cannot be read costs only itself.
    pub fn take_link_failure(&self) -> Result<(), Error> {
        match self.take_failure() {
            Err(Error::Unreadable { .. }) => Ok(()),
            result => result,
        }
    }

    pub fn note_failure(&self, error: Error) {
        let Some(failure) = &self.failure else { return };
        let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(*failure, None | Some(Error::Unreadable { .. })) {
            *failure = Some(error);
        }
    }

    fn noted<T>(&self, path: &Path, result: io::Result<T>) -> Option<T> {
        if let Err(error) = &result
            && !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
        {
            self.note_failure(Error::Unreadable { path: path.into(), cause: error.to_string() });
        }
        result.ok()
    }

    fn run(&self, remote: &Remote, script: &str) -> (i32, Vec<u8>) {
        remote.run(script).map_err(|error| self.note_failure(error)).unwrap_or_default()
    }

    fn output(&self, remote: &Remote, script: &str) -> Vec<u8> {
        self.run(remote, script).1
    }

    fn stats(&self, remote: &Remote, words: &str) -> Vec<Stat> {
        let script = format!("printf '%s\\0' {words} | LC_ALL=C xargs -0 stat -L -c '{FACTS} %n' -- 2>&1");
        let mut stats = Vec::new();
        for line in String::from_utf8_lossy(&self.output(remote, &script)).lines() {
            match parse_complaint(line) {
                Some(error) => self.note_failure(error),
                None => stats.extend(remote.parse_stat(line)),
            }
        }
        stats
    }

    fn with_own_files(&self) -> Option<&Remote> {
        self.remote.as_deref().filter(|_| !self.shares_files())
    }

    /// For a time that a program on the host wrote down.
    pub fn by_our_clock(&self, time: SystemTime) -> Option<SystemTime> {
        let Some(remote) = self.with_own_files() else { return Some(time) };
        moment(time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64() - remote.facts().ok()?.ahead)
    }

    pub fn stat(&self, path: &Path) -> Option<Stat> {
        if let Some(fetched) = self.tails.as_ref().and_then(|tails| tails.get(path)) {
            return fetched.as_ref().map(|(stat, _)| stat.clone());
        }
        if let Some(remote) = self.with_own_files() {
            return self.stats(remote, &quote(path)).pop();
        }
        let facts = self.noted(path, path.metadata())?;
        Some(Stat { path: path.into(), size: facts.len(), modified: facts.modified().ok()? })
    }

    /// What lies under `root` and matches a pattern such as `*/log-*.jsonl`.
    pub fn glob(&self, root: &Path, pattern: &str) -> Vec<Stat> {
        self.glob_in(vec![root.into()], pattern)
    }

    pub fn glob_in(&self, roots: Vec<PathBuf>, pattern: &str) -> Vec<Stat> {
        if let Some(remote) = self.with_own_files().filter(|_| !roots.is_empty()) {
            let pattern = pattern.split('*').map(quote).collect::<Vec<_>>().join("*");
            return self
                .stats(remote, &roots.iter().map(|root| format!("{}/{pattern} ", quote(root))).collect::<String>());
        }
        let step = |folders: Vec<PathBuf>, part: &str| {
            if !part.contains('*') {
                return folders.into_iter().map(|folder| folder.join(part)).collect();
            }
            let wanted = WildMatch::new(part);
            let entries =
                folders.iter().flat_map(|folder| self.noted(folder, folder.read_dir()).into_iter().flatten().flatten());
            entries
                .filter(|entry| wanted.matches(&entry.file_name().to_string_lossy()))
                .map(|entry| entry.path())
                .collect()
        };
        pattern.split('/').fold(roots, step).iter().filter_map(|path| self.stat(path)).collect()
    }

    /// Up to `length` bytes from `offset` on.
    pub fn read(&self, path: &Path, offset: u64, length: u64) -> Vec<u8> {
        match self.tails.as_ref().and_then(|tails| tails.get(path)) {
            Some(None) => return Vec::new(),
            Some(Some((stat, tail)))
                if let Some(skipped) = offset.checked_sub(stat.size.saturating_sub(tail.len() as u64)) =>
            {
                return tail.iter().skip(skipped as usize).take(length as usize).copied().collect();
            }
            _ => {}
        }
        // A pipe by that name would never end.
        if let Some(remote) = self.with_own_files() {
            let (file, start) = (quote(path), offset + 1);
            let script = format!(
                "[ -f {file} ] || exit 0; [ -r {file} ] || exit {DENIED}; tail -c +{start} {file} | head -c {length}"
            );
            let (status, bytes) = self.run(remote, &script);
            if status == DENIED {
                self.note_failure(Error::Unreadable { path: path.into(), cause: "Permission denied".into() });
            }
            return bytes;
        }
        let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
        if self.noted(path, path.metadata()).is_some_and(|facts| facts.is_file()) {
            let read = File::open(path).and_then(|mut file| {
                file.seek(SeekFrom::Start(offset))?;
                file.take(length).read_to_end(&mut bytes)
            });
            self.noted(path, read);
        }
        bytes
    }

    /// A file that is not a log, and so has no reason to be large.
    pub fn text(&self, path: &Path) -> String {
        String::from_utf8_lossy(&self.read(path, 0, 64 << 20)).into()
    }

    /// This host with the ends of these files fetched in one round trip, and held as they are now.
    pub fn with_tails<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Self {
        let Some(remote) = self.with_own_files() else { return self.clone() };
        let mut tails = self.tails.as_deref().cloned().unwrap_or_default();
        let wanted: Vec<&Path> = paths.filter(|path| !tails.contains_key(*path)).collect();
        let (words, mark) = (wanted.iter().map(quote).collect::<Vec<_>>().join(" "), random_mark());
        // The size is taken first and kept to, because the file may grow meanwhile.
        let script = format!(
            "for file in {words}; do printf {mark}
            [ -f \"$file\" ] && line=$(LC_ALL=C stat -L -c '{FACTS} -' -- \"$file\") || continue
            size=${{line%% *}}; start=$((size > {TAIL} ? size - {TAIL} : 0)); echo \"$line\"
            tail -c +$((start + 1)) \"$file\" | head -c $((size - start)); done; printf {mark}"
        );
        let output = if wanted.is_empty() { Vec::new() } else { self.output(remote, &script) };
        let marks: Vec<usize> = memchr::memmem::find_iter(&output, &mark).collect();
        let mut parts = marks.windows(2).map(|pair| &output[pair[0] + mark.len()..pair[1]]);
        // They are told apart by their order, because a name may hold anything.
        for path in wanted {
            let part = parts.next().unwrap_or_default();
            let (line, tail) = part.split_at(memchr::memchr(b'\n', part).map_or(0, |end| end + 1));
            let stat = remote.parse_stat(&String::from_utf8_lossy(line)).map(|stat| Stat { path: path.into(), ..stat });
            // Of one that was cut meanwhile, this is not the end. It is left to be read when it is wanted.
            if stat.as_ref().is_none_or(|stat| stat.size.min(TAIL) == tail.len() as u64) {
                tails.insert(path.into(), stat.map(|stat| (stat, tail.to_vec())));
            }
        }
        Self { tails: Some(tails.into()), ..self.clone() }
    }

    /// Those of these paths that are programs, each with what tells that file from any other and from an earlier one.
    pub fn programs(&self, paths: Vec<PathBuf>) -> Vec<(PathBuf, String)> {
        use std::os::unix::fs::MetadataExt;
        let Some(remote) = &self.remote else {
            let describe = |path: PathBuf| {
                let facts = path.metadata().ok().filter(|facts| facts.is_file())?;
                rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).ok()?;
                Some((path, format!("{}-{}.{}", facts.ino(), facts.ctime(), facts.ctime_nsec())))
            };
            return paths.into_iter().filter_map(describe).collect();
        };
        let words = paths.iter().map(quote).collect::<Vec<_>>().join(" ");
        let script = format!(
            "for file in {words}; do [ -f \"$file\" ] && [ -x \"$file\" ] && stat -L -c '%i-%Z %n' -- \"$file\"; done"
        );
        let output = String::from_utf8_lossy(&self.output(remote, &script)).into_owned();
        output.lines().filter_map(|line| line.split_once(' ')).map(|(mark, path)| (path.into(), mark.into())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An SSH host's `stat` has to be that of Linux.
    #[cfg(target_os = "linux")]
    #[test]
    fn what_was_fetched_ahead_reads_as_the_file_did_whatever_its_name() {
        use std::os::unix::ffi::OsStringExt;
        let (mut rng, host) = (fastrand::Rng::with_seed(40), crate::host::shell::tests::near_host());
        for _ in 0..10 {
            let (folder, mut files) = (tempfile::tempdir().unwrap(), Vec::new());
            for number in b'0'..b'6' {
                let odd = (0..rng.usize(..4)).map(|_| *rng.choice(b"a *'\n\\\xff").unwrap());
                let name = [number].into_iter().chain(odd).chain(*b" ").collect();
                let path = folder.path().join(std::ffi::OsString::from_vec(name));
                let size = rng.choice([None, Some(0), Some(9), Some(TAIL - 1), Some(TAIL), Some(TAIL + 9)]).unwrap();
                let bytes = size.map(|size| (0..size).map(|_| rng.u8(..)).collect::<Vec<_>>());
                bytes.iter().for_each(|bytes| std::fs::write(&path, bytes).unwrap());
                files.push((path, bytes));
            }
            let fetched = host.with_tails(files.iter().map(|(path, _)| &**path));
            for (path, bytes) in files {
                let whole = bytes.clone().unwrap_or_default();
                assert_eq!(fetched.read(&path, 0, 2 * TAIL), whole, "{path:?}");
                std::fs::write(&path, "written since").unwrap();
                let stat = fetched.stat(&path).map(|stat| (stat.path, stat.size as usize));
                assert_eq!(stat, bytes.map(|bytes| (path.clone(), bytes.len())));
                let (start, length) =
                    (rng.usize(whole.len().saturating_sub(TAIL as usize)..=whole.len()), rng.usize(..99));
                let expected = &whole[start..whole.len().min(start + length)];
                assert_eq!(fetched.read(&path, start as u64, length as u64), expected);
            }
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_file_that_is_absent_is_no_failure_and_one_that_cannot_be_reached_is() {
        let (mut rng, folder) = (fastrand::Rng::with_seed(75), tempfile::tempdir().unwrap());
        // Root may read anything, but not through a link to itself.
        std::os::unix::fs::symlink("loop", folder.path().join("loop")).unwrap();
        for host in [Host::HERE, crate::host::shell::tests::near_host()].map(|host| host.noting_failures()) {
            for _ in 0..10 {
                let name: String = (0..rng.usize(1..6)).map(|_| rng.choice(['a', ' ', ':', '\'']).unwrap()).collect();
                assert!(host.glob(&folder.path().join(&name), "*/log").is_empty() && host.take_failure().is_ok());
                assert!(host.glob(&folder.path().join("loop").join(&name), "*/log").is_empty());
                assert!(matches!(host.take_failure(), Err(Error::Unreadable { .. })), "{name:?}");
            }
        }
    }

    #[test]
    fn a_file_is_described_whatever_its_name_and_its_hosts_clock() {
        let mut rng = fastrand::Rng::with_seed(31);
        for _ in 0..300 {
            let path: String = (0..rng.usize(1..9)).map(|_| rng.choice(['a', ' ', '1', '.', 'é']).unwrap()).collect();
            let (size, seconds, ahead) = (rng.u64(..), rng.u32(..), rng.i32(-9999..9999));
            let line = format!("{size} {}.000000 {path}", i64::from(seconds) + i64::from(ahead));
            let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into());
            assert_eq!(parse_stat(&line, ahead.into()), Some(Stat { path: path.into(), size, modified }));
            let odd = rng.choice(["nan", "inf", "-1e9", "1e19", "1e300", ""]).unwrap();
            assert_eq!(parse_stat(&format!("{size} {odd} f"), ahead.into()), None);
        }
    }
}
