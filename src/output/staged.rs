//! Makes a result appear in its folder whole or not at all.
//!
//! Files are written to a hidden folder inside that and then moved into place. An earlier report is
//! removed first and the new one arrives last, so a folder with a report always holds all of that result.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use super::destination::{Destination, REPORT, SLICES};
use crate::{Error, Result};

const STAGING: &str = ".isofront-partial";

/// Holds what is being replaced, and exists only while a result is being moved into `folder`.
pub(super) fn bin_in(folder: &Path) -> PathBuf {
    folder.join(STAGING).join("replaced")
}

pub(super) fn remove_staging(folder: &Path) -> io::Result<()> {
    allow(fs::remove_dir_all(folder.join(STAGING)), ErrorKind::NotFound)
}

/// The folders that this process is writing to, and whether it made each. Holding the lock keeps
/// results from being moved into place.
static UNFINISHED: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());

fn unfinished() -> MutexGuard<'static, BTreeMap<PathBuf, bool>> {
    UNFINISHED.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// For a process about to exit: lets results that are being moved into place arrive, removes all
/// half-written ones, and stops any other from being begun or finished.
pub fn abandon_unfinished() {
    let folders = unfinished();
    folders.iter().for_each(|(folder, &is_new)| tidy(folder, is_new));
    std::mem::forget(folders);
}

/// Failing harms nothing: the next run in this folder tidies up.
fn tidy(folder: &Path, is_new: bool) {
    // Other threads may still be adding files.
    let _ = (0..100).find(|_| remove_staging(folder).is_ok());
    if is_new {
        let _ = fs::remove_dir(folder);
    }
}

impl Destination {
    /// Makes the folder, and keeps other runs out of it until the result is finished or dropped.
    pub fn begin(&self) -> Result<Staged<'_>> {
        let mut unfinished = unfinished();
        let (staging, is_new) = (self.folder.join(STAGING), !self.folder.exists());
        fs::create_dir_all(&self.folder).map_err(Error::writing(&self.folder))?;
        let lock = self.lock()?;
        let replaced = self.check()?;
        let prepare = || {
            for name in replaced.iter().filter(|_| self.was_cut_short()) {
                allow(fs::remove_file(self.folder.join(name)), ErrorKind::NotFound)?;
            }
            remove_staging(&self.folder).and_then(|()| fs::create_dir(&staging))
        };
        prepare().map_err(Error::writing(&self.folder))?;
        unfinished.insert(self.folder.clone(), is_new);
        Ok(Staged { destination: self, staging, replaced, is_new, written: Mutex::default(), _lock: lock })
    }
}

/// A result that is being written. Dropping it unfinished leaves the folder as it was.
pub struct Staged<'a> {
    destination: &'a Destination,
    staging: PathBuf,
    replaced: Vec<String>,
    is_new: bool,
    written: Mutex<BTreeMap<String, u64>>,
    _lock: Option<File>,
}

impl Staged<'_> {
    pub fn write(&self, name: &str, contents: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let write = || {
            if let Some((folder, _)) = name.split_once('/') {
                allow(fs::create_dir(self.staging.join(folder)), ErrorKind::AlreadyExists)?;
            }
            let mut file = File::create(self.staging.join(name))?;
            contents(&mut file)?;
            let bytes = file.metadata()?.len();
            // NFS reports a full disk only on closing, and dropping a file would swallow that.
            // SAFETY: the descriptor is open, and nothing else owns it.
            if unsafe { libc::close(file.into_raw_fd()) } == 0 {
                Ok(bytes)
            } else {
                Err(io::Error::last_os_error())
            }
        };
        let bytes = write().map_err(Error::writing(self.destination.folder.join(name)))?;
        self.written.lock().expect("inserting cannot panic").insert(name.into(), bytes);
        Ok(())
    }

    /// The size of each file written so far.
    pub fn files(&self) -> BTreeMap<String, u64> {
        self.written.lock().expect("inserting cannot panic").clone()
    }

    /// Moves the files into place. The report must be among them.
    pub fn finish(self) -> Result<()> {
        let (folder, bin) = (&self.destination.folder, bin_in(&self.destination.folder));
        let is_slice = |name: &&String| name.starts_with(SLICES);
        let old_slices = fs::read_dir(folder.join(SLICES)).map_or(0, Iterator::count);
        // One rename in place of hundreds, unless the folder is a link or holds something else too.
        let slices_at_once =
            old_slices == self.replaced.iter().filter(is_slice).count() && !folder.join(SLICES).is_symlink();
        let moved_as =
            |name: &String| if slices_at_once && is_slice(&name) { SLICES.into() } else { name.clone() };
        let [mut old, mut new] =
            [self.replaced.iter().map(moved_as).collect(), Vec::from_iter(self.files().keys().map(moved_as))];
        old.dedup();
        new.dedup();
        new.sort_by_key(|name| name == REPORT);

        old.retain(|name| folder.join(name).symlink_metadata().is_ok());
        let out = old
            .iter()
            .enumerate()
            .map(|(index, name)| (name, folder.join(name), bin.join(index.to_string())));
        let moves: Vec<_> =
            out.chain(new.iter().map(|name| (name, self.staging.join(name), folder.join(name)))).collect();

        let _no_interruption = unfinished();
        fs::create_dir(&bin).map_err(Error::writing(folder))?;
        for (done, (name, from, to)) in moves.iter().enumerate() {
            if let Err(error) = fs::rename(from, to) {
                let _ = moves[..done].iter().rev().try_for_each(|(_, from, to)| fs::rename(to, from));
                return Err(Error::writing(folder.join(name))(error));
            }
        }
        Ok(())
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        tidy(&self.destination.folder, self.is_new);
        unfinished().remove(&self.destination.folder);
    }
}

/// Writes one file by itself, whole or not at all, by way of `scratch` on the same file system.
pub fn write_whole(
    path: &Path,
    scratch: &Path,
    contents: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        let mut file =
            tempfile::Builder::new().prefix(STAGING).make_in(scratch, |path| File::create_new(path))?;
        contents(file.as_file_mut())?;
        Ok(file.persist(path).map(drop)?)
    };
    let _no_interruption = unfinished();
    write().map_err(Error::writing(path))
}

fn allow(result: io::Result<()>, harmless: ErrorKind) -> io::Result<()> {
    result.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}
