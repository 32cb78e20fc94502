//! Bytes to volumes and back.
//!
//! [`open`] reads headers only and gives a [`Source`], from which memory can be planned before
//! [`Source::read`] decodes the voxels. [`write()`] streams any [`Field`] to a file.

mod align;
mod block;
mod bytes;
mod codec;
mod compress;
mod detect;
mod dicom;
mod fields;
mod folder;
mod metaimage;
mod nifti;
mod nrrd;
mod numbering;
mod picture;
mod problem;
mod seeds;
mod selection;
mod slicer;
mod slices;
mod source;
mod stream;
pub(crate) mod table;
mod text_voxels;
mod tiff;
mod units;

use std::fs::File;
use std::io;

pub use seeds::{SeedPoint, read_seeds};
pub use selection::Selection;
pub use source::{Source, open};

use crate::volume::{Field, Grid, Voxel};

#[cfg(target_endian = "big")]
compile_error!("voxels are decoded and written as a little-endian machine holds them");

/// What fits in a NIfTI header.
const LONGEST_DESCRIPTION: usize = 79;

/// A format that volumes are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Gzipped NIfTI, for FSLeyes, ITK-SNAP and nibabel
    Nifti,
    /// ImageJ TIFF, for Fiji and napari
    Tiff,
    /// Gzipped NRRD, for 3D Slicer
    Nrrd,
}

impl Format {
    /// How a file's name ends, without the first dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Nifti => "nii.gz",
            Self::Tiff => "tif",
            Self::Nrrd => "nrrd",
        }
    }
}

/// Writes `values` with the geometry of `grid` to the empty file `out`, on the current rayon pool.
/// The bytes do not depend on the number of threads.
///
/// `description` is at most 79 printable ASCII characters, and comes back as [`Source::description`].
pub fn write<T: Voxel>(
    out: &mut File,
    format: Format,
    grid: &Grid,
    values: &dyn Field<T>,
    description: &str,
) -> io::Result<()> {
    let invalid = |problem: &str| Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
    if values.shape() != grid.shape || grid.voxel_count() == 0 {
        return invalid("the values are empty or differ in shape from their grid");
    }
    if description.len() > LONGEST_DESCRIPTION
        || !description.bytes().all(|byte| (b' '..=b'~').contains(&byte))
    {
        return invalid("a description is at most 79 printable ASCII characters");
    }
    match format {
        Format::Nifti => nifti::write(out, grid, values, description),
        Format::Tiff => tiff::write(out, grid, values, description),
        Format::Nrrd => nrrd::write(out, grid, values, description),
    }
}
