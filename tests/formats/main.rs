//! Reading and writing, on files that are built here byte by byte from each format's specification.
//! `tests/interop` checks against other people's readers and writers.

mod damage;
mod dicom;
mod metaimage;
mod nifti;
mod nrrd;
mod onto;
mod scratch;
mod seeds;
mod slices;
mod statistics;
mod tiff;
mod writing;
