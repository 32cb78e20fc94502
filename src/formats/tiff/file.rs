//! A TIFF file's pages, and the description on its first.

use std::path::Path;
use std::sync::Arc;

use super::directory::{Directories, Directory};
use super::page::Page;
use super::tags;
use crate::formats::bytes::text_of;
use crate::formats::problem::{Parsed, Problem};

pub(in crate::formats) struct TiffFile {
    pub(super) path: Arc<Path>,
    pub(super) description: String,
    length: u64,
    /// At least one.
    directories: Vec<Directory>,
}

impl TiffFile {
    pub fn open(path: &Path) -> Parsed<Self> {
        let mut chain = Directories::open(path)?;
        let directories: Vec<_> = std::iter::from_fn(|| chain.next().transpose()).collect::<Parsed<_>>()?;
        let description = text_of(directories[0].bytes(tags::IMAGE_DESCRIPTION).unwrap_or_default());
        Ok(Self { path: path.into(), description, length: chain.length, directories })
    }

    pub(super) fn page(&self, index: usize) -> Parsed<Page> {
        let missing =
            || Problem::damaged(format_args!("its description needs page {index}, which is missing"));
        Page::parse(self.directories.get(index).ok_or_else(missing)?, self.path.clone(), self.length)
    }

    /// The indices of the pages that are not thumbnails of others. There is at least one.
    pub(super) fn full_pages(&self) -> Vec<usize> {
        let is_full =
            |&index: &usize| self.directories[index].number(tags::NEW_SUBFILE_TYPE).unwrap_or(0) & 1 == 0;
        let all = 0..self.directories.len();
        Some(all.clone().filter(is_full).collect::<Vec<_>>())
            .filter(|full| !full.is_empty())
            .unwrap_or(all.collect())
    }

    /// A pixel's width and height in the unit of the resolution.
    pub(super) fn pixel_size(&self) -> [f64; 2] {
        let width = self.directories[0].reciprocal(tags::X_RESOLUTION).unwrap_or(1.0);
        [width, self.directories[0].reciprocal(tags::Y_RESOLUTION).unwrap_or(width)]
    }
}
