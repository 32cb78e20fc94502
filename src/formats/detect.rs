//! Telling formats apart by their contents.

use std::path::Path;

use super::problem::{Parsed, refuse};
use super::stream::Encoding;
use super::{Selection, Source, nifti};

pub(super) fn open(path: &Path, selection: &Selection) -> Parsed<Source> {
    if path.is_dir() {
        refuse!("folders of slices and DICOM series are not read yet; convert it to NIfTI");
    }
    let start = Encoding::of(path)?.first_bytes(path, 4)?;
    match start.as_slice() {
        [] => refuse!("the file is empty"),
        _ if nifti::is_header(&start) || nifti::is_image_of_pair(path) => nifti::open(path, selection),
        _ => refuse!("is not NIfTI; TIFF, DICOM, NRRD and MetaImage are not read yet"),
    }
}
