//! Telling formats apart by their contents.

use std::path::Path;

use super::problem::{Parsed, refuse};
use super::stream::{Encoding, length_of};
use super::{Selection, Source, dicom, folder, metaimage, nifti, nrrd, picture, slices, tiff};

const SIGNATURE_BYTES: usize = 1024;

pub(super) fn open(path: &Path, selection: &Selection) -> Parsed<Source> {
    if path.is_dir() {
        return open_folder(path, selection);
    }
    if length_of(path)? == 0 {
        refuse!("the file is empty; copy or export it again");
    }
    if nifti::is_image_of_pair(path) {
        return nifti::open(path, selection);
    }
    let encoding = Encoding::of(path)?;
    let start = encoding.first_bytes(path, SIGNATURE_BYTES)?;
    // DICOM's preamble may itself be a TIFF header, so it is asked first.
    let open = match encoding {
        _ if nifti::is_header(&start) => nifti::open,
        Encoding::Gzip => refuse!("is gzipped and holds no NIfTI; unpack it first"),
        _ if dicom::is_dicom(&start) => dicom::open_file,
        _ if tiff::is_tiff(&start) => tiff::open,
        _ if nrrd::is_nrrd(&start) => nrrd::open,
        _ if picture::is_picture(&start) => slices::open_file,
        _ if metaimage::is_metaimage(&start) => metaimage::open,
        _ => refuse!(
            "is not NIfTI, Analyze, DICOM, TIFF, NRRD, MetaImage, PNG, JPEG or BMP, or its start is damaged; \
             convert it to one of these"
        ),
    };
    open(path, selection)
}

/// DICOM comes first, since exports often have pictures beside it. Only DICOM is sought in subfolders.
fn open_folder(path: &Path, selection: &Selection) -> Parsed<Source> {
    let listing = folder::list(path)?;
    let (pictures, others): (Vec<_>, Vec<_>) =
        listing.files.into_iter().partition(|file| slices::is_named_as_slice(file));
    if let Some(source) = dicom::open_files(&others, selection)? {
        return Ok(source);
    }
    if !pictures.is_empty() {
        return slices::open_files(&pictures, selection);
    }
    match dicom::open_files(&folder::files_under(listing.folders)?, selection)? {
        Some(source) => Ok(source),
        None => refuse!(
            "holds no DICOM images and no PNG, TIFF, JPEG or BMP slices; name the scan's file or folder"
        ),
    }
}
