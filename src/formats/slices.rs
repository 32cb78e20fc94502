//! A folder of numbered PNG, TIFF, JPEG or BMP slices.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::folder::has_ending;
use super::numbering::order_slices;
use super::picture::{self, Picture, PictureKind};
use super::problem::{Parsed, name_of, refuse};
use super::{Selection, Source, tiff};

pub(super) fn is_named_as_slice(path: &Path) -> bool {
    has_ending(path, &["png", "tif", "tiff", "jpg", "jpeg", "bmp"])
}

/// One picture, as a volume of one slice.
pub(super) fn open_file(path: &Path, selection: &Selection) -> Parsed<Source> {
    selection.refuse_series()?;
    let mut source = stack("picture", vec![Picture::open(path)?], selection, path)?;
    source.notes.push("this is one slice; name its folder to read the whole stack".into());
    Ok(source)
}

/// The series among one or more `candidates` of one folder.
pub(super) fn open_files(candidates: &[PathBuf], selection: &Selection) -> Parsed<Source> {
    let first = &candidates[0];
    if tiff::is_part_of_set(first) {
        let mut source = tiff::open(first, selection).map_err(|problem| problem.in_file(first))?;
        source.notes.push(format!("read as the OME-TIFF set that {} belongs to", name_of(first)));
        return Ok(source);
    }
    let names: Vec<String> = candidates.iter().map(|path| name_of(path)).collect();
    let (order, notes) = order_slices(&names, selection.series.as_deref())?;
    let files: Vec<PathBuf> = order.iter().map(|&index| candidates[index].clone()).collect();
    let opened: Vec<_> =
        files.par_iter().map(|path| Picture::open(path).map_err(|problem| problem.in_file(path))).collect();
    let pictures: Vec<Picture> = opened.into_iter().collect::<Parsed<_>>()?;
    // Optimisers store some slices of a grey stack with a palette, so the channels may differ.
    let essence = |kind: PictureKind| (kind.width, kind.height, kind.stored);
    let kind = pictures[0].kind();
    if let Some(odd) = pictures.iter().position(|picture| essence(picture.kind()) != essence(kind)) {
        refuse!(
            "its slices differ in size or type: {} is {kind} and {} is {}; move out what does not belong",
            name_of(&files[0]),
            name_of(&files[odd]),
            pictures[odd].kind()
        );
    }
    let mut source = stack("folder of slices", pictures, selection, Path::new(""))?;
    source.notes.extend(notes);
    source.files = files;
    Ok(source)
}

fn stack(
    format_name: &'static str,
    pictures: Vec<Picture>,
    selection: &Selection,
    named: &Path,
) -> Parsed<Source> {
    selection.frame_among(1)?;
    picture::stack(format_name, pictures, |kind| selection.sample_among(kind.samples, kind.colours), named)
}
