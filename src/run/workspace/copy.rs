//! Copies the original's files, several at a time.

use std::fs::File;
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::fs::OFlags;

use crate::run::files::{Stamp, at};

const MAX_THREADS: usize = 8;
/// Neighbours in the list share a folder, and threads that write to one folder wait for each other.
const BATCH: usize = 128;

pub struct Copied {
    pub original: Stamp,
    pub copy: Stamp,
}

/// Returns each file that was still there to be copied. The folders must exist.
pub fn copy_files<'p>(
    source: &Path,
    root: &Path,
    files: &'p [PathBuf],
    should_stop: &(dyn Fn() -> bool + Sync),
) -> io::Result<Vec<(&'p PathBuf, Copied)>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        while let Some(batch) = files.chunks(BATCH).nth(next.fetch_add(1, Ordering::Relaxed)) {
            for path in batch {
                if should_stop() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                match copy_file(source, root, path) {
                    Ok(copied) => done.push((path, copied)),
                    // An editor's or a build's passing file.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => return Err(at(&source.join(path))(error)),
                }
            }
        }
        Ok(done)
    };
    let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_THREADS));
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let mut all = Vec::new();
        for worker in workers {
            all.extend(worker.join().map_err(|_| io::ErrorKind::Other)??);
        }
        Ok(all)
    })
}

/// The copy keeps the permissions and the time of last change, which build tools go by.
fn copy_file(source: &Path, root: &Path, path: &Path) -> io::Result<Copied> {
    let (from, to) = (source.join(path), root.join(path));
    let mut original = match File::options().read(true).custom_flags(OFlags::NOFOLLOW.bits() as i32).open(&from) {
        Ok(file) => file,
        Err(_) if from.is_symlink() => {
            // A link to a place within the original leads to that place in the copy.
            let target = from.read_link()?;
            symlink(target.strip_prefix(source).map_or(target.clone(), |within| root.join(within)), &to)?;
            let stamp = |link: &Path| link.symlink_metadata().map(|facts| Stamp::of(&facts));
            return Ok(Copied { original: stamp(&from)?, copy: stamp(&to)? });
        }
        Err(error) => return Err(error),
    };
    let facts = original.metadata()?;
    let mut copy = File::create_new(&to)?;
    copy.set_permissions(facts.permissions())?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(facts.modified()?)?;
    Ok(Copied { original: Stamp::of(&facts), copy: Stamp::of(&copy.metadata()?) })
}
