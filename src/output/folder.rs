//! The output folder, in which a result appears whole or not at all.
//!
//! Files are written to a hidden folder inside it and then moved into place. An earlier report is
//! removed first and the new one arrives last, so a folder with a report always holds all of that result.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;

use crate::{Error, Result};

pub const REPORT: &str = "report.json";
pub const SLICES: &str = "slices";
const STAGING: &str = ".isofront-partial";
/// Inside the staging folder while a result is being moved into place.
const REPLACED: &str = "replaced";

/// The staging folders of this process. Holding the lock keeps results from being moved into place.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// For a process about to exit: lets results that are being moved into place arrive, removes all
/// half-written ones, and stops any other from being begun or finished.
pub fn abandon_unfinished() {
    let staging = unfinished();
    for folder in staging.iter() {
        // Other threads may still be adding files.
        let _ = (0..100).find(|_| remove_folder(folder).is_ok());
        let _ = folder.parent().map(fs::remove_dir);
    }
    std::mem::forget(staging);
}

/// A folder for one result, and what may be done to an earlier one in it.
pub struct Destination {
    pub folder: PathBuf,
    pub overwrite: bool,
    /// The names, other than the report's, that the result will have.
    pub names: Vec<String>,
    /// Files that must survive.
    pub inputs: Vec<PathBuf>,
}

/// Refuses a folder that cannot be made because a file is in its way.
pub fn check_is_folder(folder: &Path) -> Result<()> {
    match folder.ancestors().find(|path| path.exists()) {
        Some(file) if !file.is_dir() => {
            Err(Error::Usage(format!("{} is a file; give -o a folder", file.display())))
        }
        _ => Ok(()),
    }
}

impl Destination {
    pub fn earlier_report(&self) -> Option<Value> {
        serde_json::from_slice(&fs::read(self.folder.join(REPORT)).ok()?).ok()
    }

    /// Whether each file that `report` lists is there, at its size.
    pub fn holds_all_of(&self, report: &Value) -> bool {
        let is_whole = |(name, bytes): (&String, &Value)| {
            self.folder.join(name).metadata().is_ok_and(|file| *bytes == file.len())
        };
        report["files"].as_object().is_some_and(|files| files.iter().all(is_whole))
    }

    /// Removes what a killed run left beside a finished result.
    pub fn clear_leftovers(&self) {
        if let Ok(_lock) = self.lock() {
            let _ = remove_folder(&self.folder.join(STAGING));
        }
    }

    /// Where a file system has no locks, runs have to keep out of each other's way by themselves.
    fn lock(&self) -> Result<Option<File>> {
        let lock = File::open(&self.folder).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(Error::Usage(format!(
                "another run is writing to {}; choose another folder",
                self.folder.display()
            )));
        }
        Ok(lock)
    }

    /// Refuses a folder that the result may not go in, and otherwise lists the files that it replaces.
    pub fn check(&self) -> Result<Vec<String>> {
        let shown = self.folder.display();
        check_is_folder(&self.folder)?;
        let listed = self.earlier_report();
        let was_written =
            |name: &str| listed.as_ref().is_some_and(|report| report["files"].get(name).is_some());
        let is_wanted = |name: &str| self.names.iter().any(|wanted| name.split('/').next() == Some(wanted));
        let mut replaced = own_names_in(&self.folder);
        replaced.retain(|name| name == REPORT || was_written(name) || is_wanted(name));

        let was_cut_short = self.folder.join(STAGING).join(REPLACED).exists() && listed.is_none();
        if let Some(name) = replaced.first().filter(|_| !self.overwrite && !was_cut_short) {
            return Err(Error::Usage(format!(
                "{shown} already holds {name}; add --overwrite to replace it, or choose another folder"
            )));
        }
        let inputs: Vec<_> =
            self.inputs.iter().filter(|_| !replaced.is_empty()).flat_map(fs::canonicalize).collect();
        let is_input =
            |name: &String| fs::canonicalize(self.folder.join(name)).is_ok_and(|path| inputs.contains(&path));
        if let Some(name) =
            replaced.iter().find(|name| is_input(name) && (is_wanted(name) || *name == REPORT))
        {
            return Err(Error::Usage(format!(
                "{shown}/{name} is an input of this run and would be replaced; choose another folder"
            )));
        }
        replaced.retain(|name| !is_input(name));
        Ok(replaced)
    }

    /// Makes the folder, and keeps other runs out of it until the result is finished or dropped.
    pub fn begin(&self) -> Result<Staged<'_>> {
        let mut unfinished = unfinished();
        let (staging, is_new) = (self.folder.join(STAGING), !self.folder.exists());
        fs::create_dir_all(&self.folder).map_err(Error::writing(&self.folder))?;
        let lock = self.lock()?;
        let replaced = self.check()?;
        // What a run that was killed in mid-move left has no report, and is of no use.
        if staging.join(REPLACED).exists() && !self.folder.join(REPORT).exists() {
            replaced
                .iter()
                .try_for_each(|name| remove_file(&self.folder.join(name)))
                .map_err(Error::writing(&self.folder))?;
        }
        remove_folder(&staging)
            .and_then(|()| fs::create_dir(&staging))
            .map_err(Error::writing(&self.folder))?;
        unfinished.push(staging.clone());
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
            Ok(file.metadata()?.len())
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
        let (folder, bin) = (&self.destination.folder, self.staging.join(REPLACED));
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

        let _no_interruption = unfinished();
        fs::create_dir(&bin).map_err(Error::writing(folder))?;
        for (index, name) in old.iter().enumerate() {
            allow(fs::rename(folder.join(name), bin.join(index.to_string())), ErrorKind::NotFound)
                .map_err(Error::writing(folder.join(name)))?;
        }
        new.iter().try_for_each(|name| {
            fs::rename(self.staging.join(name), folder.join(name)).map_err(Error::writing(folder.join(name)))
        })
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        // Failing to tidy up harms nothing: the next run in this folder clears it.
        let _ = remove_folder(&self.staging);
        if self.is_new {
            let _ = fs::remove_dir(&self.destination.folder);
        }
        unfinished().retain(|staging| *staging != self.staging);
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

/// The files in `folder` that have names isofront writes, the report first.
fn own_names_in(folder: &Path) -> Vec<String> {
    let names_in = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string())
    };
    let is_numbered = |name: &str, prefix: &str| {
        let digits = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(".png"));
        digits.is_some_and(|digits| digits.parse::<u32>().is_ok())
    };
    let is_own = |name: &String| {
        matches!(name.split_once('.'), Some(("mask" | "phi" | "speed", "nii.gz" | "tif" | "nrrd")))
            || [REPORT, "overview.png", "candidates.png", "surface.stl"].contains(&name.as_str())
    };
    let slices = names_in(folder.join(SLICES))
        .filter(|name| is_numbered(name, "z"))
        .map(|name| format!("{SLICES}/{name}"));
    let mut names: Vec<_> = names_in(folder.into()).filter(is_own).chain(slices).collect();
    names.sort_by_key(|name| (name != REPORT, name.clone()));
    names
}

fn remove_file(path: &Path) -> io::Result<()> {
    allow(fs::remove_file(path), ErrorKind::NotFound)
}

fn remove_folder(path: &Path) -> io::Result<()> {
    allow(fs::remove_dir_all(path), ErrorKind::NotFound)
}

fn allow(result: io::Result<()>, harmless: ErrorKind) -> io::Result<()> {
    result.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}
