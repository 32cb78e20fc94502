//! What an output folder already holds, and which of that a new result may replace.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::CANDIDATES;
use super::staged::{bin_in, remove_staging};
use crate::{Error, Result};

pub const REPORT: &str = "report.json";
pub const SLICES: &str = "slices";

/// A folder for one result, and what may be done to an earlier one in it.
pub struct Destination {
    pub folder: PathBuf,
    pub overwrite: bool,
    /// The names, other than the report's, that the result will have.
    pub names: Vec<String>,
    /// Files that must survive.
    pub inputs: Vec<PathBuf>,
}

/// How the files of an earlier result compare with its report.
pub enum Condition {
    Whole,
    /// Some are missing or empty, and the others untouched.
    Incomplete,
    /// This one has been changed, perhaps corrected by hand.
    Edited(String),
}

/// Refuses a folder that cannot be made because something else is in its way.
pub fn check_is_folder(folder: &Path) -> Result<()> {
    match folder.ancestors().find(|path| path.symlink_metadata().is_ok()).filter(|path| !path.is_dir()) {
        Some(other) => {
            let kind = if other.exists() { "a file" } else { "a link to nothing" };
            Err(Error::Usage(format!("{} is {kind}, and the results need a folder there", other.display())))
        }
        None => Ok(()),
    }
}

/// Whether `path` is one of `files`, by whatever names they go.
pub fn is_among(path: &Path, files: &[PathBuf]) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(path).is_some_and(|own| files.iter().any(|file| identity(file) == Some(own)))
}

/// Whether isofront writes a file or folder of this name in a result's folder.
pub fn is_own_name(name: &str) -> bool {
    matches!(name.split_once('.'), Some(("mask" | "phi" | "speed", "nii.gz" | "tif" | "nrrd")))
        || [REPORT, SLICES, CANDIDATES, "overview.png", "surface.stl"].contains(&name)
}

impl Destination {
    pub fn earlier_report(&self) -> Option<Value> {
        read_report(&self.folder.join(REPORT))
    }

    pub fn condition_of(&self, report: &Value) -> Condition {
        let facts = |name: &str| self.folder.join(name).metadata().ok().filter(|file| file.len() > 0);
        let files = || report["files"].as_object().into_iter().flatten();
        if files().all(|(name, bytes)| facts(name).is_some_and(|file| *bytes == file.len())) {
            return Condition::Whole;
        }
        let written = facts(REPORT).and_then(|report| report.modified().ok());
        let is_edited = |(name, bytes): &(&String, &Value)| {
            facts(name).is_some_and(|file| **bytes != file.len() || file.modified().ok() > written)
        };
        files().find(is_edited).map_or(Condition::Incomplete, |(name, _)| Condition::Edited(name.clone()))
    }

    /// Removes what a killed run left beside a finished result.
    pub fn clear_leftovers(&self) {
        if let Ok(_lock) = self.lock() {
            let _ = remove_staging(&self.folder);
        }
    }

    /// Where a file system has no locks, runs have to keep out of each other's way by themselves.
    pub(super) fn lock(&self) -> Result<Option<File>> {
        let lock = File::open(&self.folder).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(Error::Usage(format!(
                "another run is writing to {}; choose another folder",
                self.folder.display()
            )));
        }
        Ok(lock)
    }

    /// Whether a run was killed while it moved its result into place. What it left is of no use.
    pub(super) fn was_cut_short(&self) -> bool {
        bin_in(&self.folder).exists() && !self.folder.join(REPORT).exists()
    }

    /// Refuses a folder that the result may not go in, and otherwise lists the files that it replaces.
    pub fn check(&self) -> Result<Vec<String>> {
        let (shown, was_cut_short) = (self.folder.display(), self.was_cut_short());
        let is_wanted = |name: &str| {
            name == REPORT || self.names.iter().any(|wanted| name.split('/').next() == Some(wanted))
        };
        check_is_folder(&if is_wanted(SLICES) { self.folder.join(SLICES) } else { self.folder.clone() })?;
        // The earlier report is the first thing to go in the bin.
        let listed =
            if was_cut_short { read_report(&bin_in(&self.folder).join("0")) } else { self.earlier_report() };
        let mut replaced = own_names_in(&self.folder);
        replaced.retain(|name| {
            is_wanted(name) || listed.as_ref().is_some_and(|report| report["files"].get(name).is_some())
        });

        let is_input = |name: &String| is_among(&self.folder.join(name), &self.inputs);
        let problem = if let Some(name) = replaced.iter().find(|name| self.folder.join(name).is_dir()) {
            format!(
                "{shown}/{name} is a folder, and the result has a file of that name; choose another folder"
            )
        } else if let Some(name) = replaced.first().filter(|_| !self.overwrite && !was_cut_short) {
            format!("{shown} already holds {name}; add --overwrite to replace it, or choose another folder")
        } else if let Some(name) = replaced.iter().find(|name| is_wanted(name) && is_input(name)) {
            format!("{shown}/{name} is an input of this run and would be replaced; choose another folder")
        } else {
            replaced.retain(|name| !is_input(name));
            return Ok(replaced);
        };
        Err(Error::Usage(problem))
    }
}

fn read_report(path: &Path) -> Option<Value> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// The files in `folder` that have names isofront writes, the report first.
fn own_names_in(folder: &Path) -> Vec<String> {
    let names_in = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string())
    };
    let is_slice = |name: &String| {
        let digits = name.strip_prefix('z').and_then(|rest| rest.strip_suffix(".png"));
        digits.is_some_and(|digits| digits.parse::<u32>().is_ok())
    };
    let slices = names_in(folder.join(SLICES)).filter(is_slice).map(|name| format!("{SLICES}/{name}"));
    let mut names: Vec<_> =
        names_in(folder.into()).filter(|name| name != SLICES && is_own_name(name)).chain(slices).collect();
    names.sort_by_key(|name| (name != REPORT, name.clone()));
    names
}
