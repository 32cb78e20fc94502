//! The files in a folder, without hidden ones such as `.DS_Store` and `._slice1.png`.

use std::path::{Path, PathBuf};

use super::problem::{Parsed, Problem, name_of};

/// Enough for patient, study and series under a disc's own folders. It also ends loops of links.
const DEEPEST: usize = 6;

/// Each sorted by name.
pub(super) struct Listing {
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

pub(super) fn list(folder: &Path) -> Parsed<Listing> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Parsed<Vec<_>>>()?;
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort();
    let (folders, files) = paths.into_iter().partition(|path| path.is_dir());
    Ok(Listing { files, folders })
}

pub(super) fn files_under(mut folders: Vec<PathBuf>) -> Parsed<Vec<PathBuf>> {
    let mut files = Vec::new();
    for _ in 0..DEEPEST {
        for folder in std::mem::take(&mut folders) {
            let listing = list(&folder).map_err(|problem: Problem| problem.in_file(&folder))?;
            files.extend(listing.files);
            folders.extend(listing.folders);
        }
    }
    Ok(files)
}

/// Whether the name ends in a dot and one of `endings`, in any letter case.
pub(super) fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}
