//! DICOM series and multi-frame files.

mod attributes;
mod elements;
mod geometry;
mod pixels;
mod series;
mod slice;
mod syntax;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use dicom_dictionary_std::tags;
use rayon::prelude::*;

use super::folder::has_ending;
use super::problem::{Parsed, Problem, listed, name_of, refuse};
use super::selection::Samples;
use super::{Selection, Source};
use crate::volume::{Grid, Voxel, VoxelType, Voxels, with_values};
pub(super) use elements::is_dicom;
use elements::{Header, read_header};
use series::Series;
use slice::Slice;

/// Bounds the buffers and tables of one thread's decoder.
const DECODER_BYTES: u64 = 2 << 20;

/// One file alone, whatever lies beside it.
pub(super) fn open_file(path: &Path, selection: &Selection) -> Parsed<Source> {
    let Some(header) = read_header(path)?.filter(|header| header.pixels.is_some()) else {
        refuse!("is DICOM with no image in it, or is cut short; name the folder that holds the series");
    };
    let mut source = open_series(vec![(path.into(), header)], selection, path)?;
    if source.grid.shape[2] == 1 {
        source.notes.push("this is one slice; name its folder to read the whole series".into());
    }
    Ok(source)
}

/// The series among `paths`, or `None` if none of them is a DICOM image.
pub(super) fn open_files(paths: &[PathBuf], selection: &Selection) -> Parsed<Option<Source>> {
    let headers: Vec<_> =
        paths.par_iter().map(|path| header_if_dicom(path).map_err(|problem| problem.in_file(path))).collect();
    let (mut images, mut others): (Series, Series) = Default::default();
    for (path, header) in paths.iter().zip(headers) {
        if let Some(header) = header? {
            if header.pixels.is_some() { &mut images } else { &mut others }.push((path.clone(), header));
        }
    }
    // Reports and directories have no pixels. A slice without them would shorten the series unnoticed.
    let class = |header: &Header| header.common.text(tags::MEDIA_STORAGE_SOP_CLASS_UID).to_owned();
    let image_classes: BTreeSet<String> = images.iter().map(|(_, header)| class(header)).collect();
    if let Some((path, _)) =
        others.iter().find(|(_, header)| class(header).is_empty() || image_classes.contains(&class(header)))
    {
        return Err(Problem::cut_short().in_file(path));
    }
    (!images.is_empty()).then(|| open_series(images, selection, Path::new(""))).transpose()
}

fn header_if_dicom(path: &Path) -> Parsed<Option<Header>> {
    let header = if path.is_file() { read_header(path)? } else { None };
    if header.is_none() && has_ending(path, &["dcm", "dicom", "ima"]) {
        return Err(Problem::damaged("it is empty or does not start as DICOM does"));
    }
    Ok(header)
}

fn open_series(images: Series, selection: &Selection, named_path: &Path) -> Parsed<Source> {
    let mut notes = Vec::new();
    let series = without_localisers(series::choose(images, selection.series.as_deref())?, &mut notes);
    let mut slices = Vec::new();
    for (path, header) in &series {
        let data = header.pixels.as_ref().expect("a series holds only images");
        slices.extend(
            Slice::all_in(path, header, data).map_err(|problem| problem.unless_named(path, named_path))?,
        );
    }
    match series[0].1.common.text(tags::PHOTOMETRIC_INTERPRETATION) {
        "MONOCHROME1" => notes.push("the images are MONOCHROME1; values are as stored, not inverted".into()),
        "PALETTE COLOR" => {
            notes.push("the images have a palette; values are its indices, not its colours".into())
        }
        _ => {}
    }
    let (slices, grid) = geometry::arrange(slices, selection, &mut notes)?;
    let first = &slices[0].pixels;
    first.check_size().map_err(|problem| problem.unless_named(&first.path, named_path))?;
    let kind = first.kind;
    let mut source =
        source_of(slices, grid, selection.sample_among(kind.samples, kind.colours)?, named_path.into());
    source.notes = notes;
    source.files = series.into_iter().map(|(path, _)| path).collect();
    Ok(source)
}

/// Scanners put a picture of where the slices lie into a reformatted series.
fn without_localisers(series: Series, notes: &mut Vec<String>) -> Series {
    let (localisers, slices): (Series, Series) = series
        .into_iter()
        .partition(|(_, header)| header.common.text(tags::IMAGE_TYPE).contains("LOCALIZER"));
    if slices.is_empty() {
        return localisers;
    }
    if !localisers.is_empty() {
        notes.push(format!(
            "passed over as localisers: {}",
            listed(localisers.iter().map(|(path, _)| name_of(path)))
        ));
    }
    slices
}

/// Slices that share a type and a scale stay as stored. Others, as in PET, are rescaled to `f32`.
fn source_of(slices: Vec<Slice>, grid: Grid, samples: Samples, named_path: PathBuf) -> Source {
    let scale_of = |slice: &Slice| (slice.pixels.kind.stored, slice.slope, slice.intercept);
    let is_uniform = slices.iter().all(|slice| scale_of(slice) == scale_of(&slices[0]));
    let (stored, slope, intercept) =
        if is_uniform { scale_of(&slices[0]) } else { (VoxelType::F32, 1.0, 0.0) };
    let per_thread =
        slices.iter().map(|slice| slice.pixels.scratch_bytes()).max().unwrap_or(0) + DECODER_BYTES;
    let mut source = Source::new("DICOM", grid, stored, move |out| {
        out.par_chunks_mut(out.len() / slices.len()).zip(&slices).try_for_each(|(out, slice)| {
            if is_uniform {
                slice.pixels.decode(slice.frame, samples, out)
            } else {
                decode_rescaled(slice, samples, bytemuck::cast_slice_mut(out))
            }
            .map_err(|problem| problem.unless_named(&slice.pixels.path, &named_path))
        })
    });
    (source.slope, source.intercept) = (slope, intercept);
    source.scratch_bytes = per_thread * rayon::current_num_threads() as u64;
    source
}

fn decode_rescaled(slice: &Slice, samples: Samples, out: &mut [f32]) -> Parsed<()> {
    let mut stored = Voxels::zeroed(slice.pixels.kind.stored, out.len())
        .ok_or_else(|| Problem("there is no memory left to decode it".into()))?;
    slice.pixels.decode(slice.frame, samples, stored.bytes_mut())?;
    with_values!(&stored, values => {
        out.iter_mut().zip(values).for_each(|(out, value)| *out = (value.to_f64() * slice.slope + slice.intercept) as f32);
    });
    Ok(())
}
