//! TIFF stacks: plain, ImageJ's, tifffile's and OME.
//!
//! Samples come out as stored, with no palette or inversion applied, as in ImageJ and tifffile.

mod compression;
mod directory;
mod file;
mod hyperstack;
mod imagej;
mod ome;
mod page;
mod pixels;
mod sample;
mod shaped;
mod tags;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::picture::{self, Picture};
use super::problem::{Parsed, Problem, refuse};
use super::selection::Samples;
use super::source::require_room;
use super::{Selection, Source};
use crate::volume::Affine;
use file::TiffFile;
use hyperstack::Hyperstack;
use imagej::ImageJ;
pub(super) use page::Page;
pub(super) use write::write;

/// The selected volume of a file or a set of files.
struct Stack {
    format_name: &'static str,
    /// One for each slice.
    pages: Vec<Page>,
    samples: Samples,
    calibration: Calibration,
    files: BTreeSet<PathBuf>,
}

/// What a description says beside the axes.
#[derive(Default)]
struct Calibration {
    /// Millimetres along x, y and z.
    steps: [Option<f64>; 3],
    affine: Option<Affine>,
    description: String,
    note: Option<String>,
}

pub(super) fn is_tiff(start: &[u8]) -> bool {
    directory::signature(start).is_some()
}

/// Whether `path` is one file of an OME set, which says for itself how its files are ordered.
pub(super) fn is_part_of_set(path: &Path) -> bool {
    TiffFile::open(path).is_ok_and(|file| ome::spans_files(&file))
}

/// The only page of a file in a folder of slices.
pub(super) fn open_slice(path: &Path) -> Parsed<Page> {
    let file = TiffFile::open(path)?;
    let pages = file.full_pages();
    let first = file.page(pages[0])?;
    match described_axes(&file, &first)?.map_or(pages.len(), |axes| axes.plane_count()) {
        1 => Ok(first),
        count => {
            refuse!("is a stack of {count} pages and not one slice; name the file instead of its folder")
        }
    }
}

pub(super) fn open(path: &Path, selection: &Selection) -> Parsed<Source> {
    let file = TiffFile::open(path)?;
    let stack =
        if ome::is_ome(&file) { ome::stack(file, selection) } else { single_file_stack(&file, selection) };
    let Stack { format_name, pages, samples, calibration, files } = stack?;
    let kind = pages[0].kind;
    if let Some(slice) = pages.iter().position(|page| page.kind != kind) {
        refuse!(
            "its pages differ in size or type: slice 0 is {kind} and slice {slice} is {}; \
             save the pages of one volume on their own",
            pages[slice].kind
        );
    }
    require_distinct_pixels(&pages)?;
    let depth = pages.len();
    let mut source =
        picture::stack(format_name, pages.into_iter().map(Picture::Tiff).collect(), |_| Ok(samples), path)?;
    match calibration.steps {
        [Some(x), Some(y), z] if z.is_some() || depth == 1 => {
            source.grid.spacing = Some([x, y, z.unwrap_or(1.0)]);
            source.grid.affine = calibration.affine;
        }
        [Some(x), Some(y), _] => source.notes.push(format!(
            "the file gives pixels of {},{} mm but no slice spacing; give all three with --spacing",
            x as f32, y as f32
        )),
        _ => {}
    }
    source.notes.extend(calibration.note);
    source.description = calibration.description;
    source.files = files.into_iter().collect();
    Ok(source)
}

fn described_axes(file: &TiffFile, first: &Page) -> Parsed<Option<Hyperstack>> {
    match ImageJ::of(file) {
        Some(imagej) => imagej.hyperstack(first.kind.samples),
        None => shaped::hyperstack(&file.description, first.kind),
    }
}

fn single_file_stack(file: &TiffFile, selection: &Selection) -> Parsed<Stack> {
    selection.refuse_series()?;
    let indices = file.full_pages();
    let first = file.page(indices[0])?;
    let axes =
        described_axes(file, &first)?.map_or_else(|| Hyperstack::new(vec![('Z', indices.len())]), Ok)?;
    let (claimed, present) = (axes.plane_count(), indices.len());
    if present == 1 && claimed > 1 {
        first.following(claimed - 1)?;
    } else if claimed != present {
        return Err(Problem::damaged(format_args!(
            "its description claims {claimed} pages and it has {present}"
        )));
    }
    let (planes, samples) = axes.choose(first.kind, selection)?;
    let page_of =
        |plane| indices.get(plane).map_or_else(|| first.following(plane), |&index| file.page(index));
    let imagej = ImageJ::of(file);
    Ok(Stack {
        format_name: if imagej.is_some() { "ImageJ TIFF" } else { "TIFF" },
        pages: planes.map(page_of).collect::<Parsed<_>>()?,
        samples,
        calibration: imagej.map(|imagej| imagej.calibration(file)).transpose()?.unwrap_or_default(),
        files: BTreeSet::new(),
    })
}

/// Each page fits in its file, but pages that share their bytes could still claim terabytes.
fn require_distinct_pixels(pages: &[Page]) -> Parsed<()> {
    let room_of = |page: &Page| page.file_length.saturating_mul(page.compression.greatest_ratio());
    let mut rooms = BTreeMap::new();
    for page in pages {
        let room = rooms.entry(&page.path).or_insert(0);
        *room = room_of(page).max(*room);
    }
    let claimed = pages.iter().map(Page::packed_bytes).fold(0, u64::saturating_add);
    require_room(claimed, rooms.into_values().fold(0, u64::saturating_add))
}
