//! NIfTI-1, NIfTI-2 and Analyze: single files and .hdr/.img pairs, gzipped or not.

mod header;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::block::Block;
use super::bytes::ByteOrder;
use super::compress::write_gzip;
use super::folder::has_ending;
use super::problem::{Parsed, Problem, name_of, refuse};
use super::selection::Samples;
use super::source::byte_count;
use super::stream::Encoding;
use super::{Selection, Source};
use crate::volume::{Field, Grid, NiftiForms, Voxel, VoxelType};
use ::nifti::NiftiType;
use header::{Header, Layout, NIFTI_1, NIFTI_2};

/// Each datatype with its type and its samples per voxel.
const DATATYPES: [(NiftiType, VoxelType, usize); 12] = [
    (NiftiType::Uint8, VoxelType::U8, 1),
    (NiftiType::Int16, VoxelType::I16, 1),
    (NiftiType::Int32, VoxelType::I32, 1),
    (NiftiType::Float32, VoxelType::F32, 1),
    (NiftiType::Float64, VoxelType::F64, 1),
    (NiftiType::Int8, VoxelType::I8, 1),
    (NiftiType::Uint16, VoxelType::U16, 1),
    (NiftiType::Uint32, VoxelType::U32, 1),
    (NiftiType::Int64, VoxelType::I64, 1),
    (NiftiType::Uint64, VoxelType::U64, 1),
    (NiftiType::Rgb24, VoxelType::U8, 3),
    (NiftiType::Rgba32, VoxelType::U8, 4),
];

pub(super) fn is_header(start: &[u8]) -> bool {
    Layout::of(start).is_some()
}

/// Whether this is the .img of a pair, whose bare voxels could look like anything.
pub(super) fn is_image_of_pair(path: &Path) -> bool {
    has_ending(&without_gz(path), &["img"]) && partner(path, "hdr").is_some()
}

pub(super) fn open(path: &Path, selection: &Selection) -> Parsed<Source> {
    selection.refuse_series()?;
    let named_image = is_image_of_pair(path);
    let header_path = partner(path, "hdr").filter(|_| named_image).unwrap_or_else(|| path.into());
    let header = Header::parse(&Encoding::of(&header_path)?.first_bytes(&header_path, header::LONGEST)?)?;
    let data_path = match partner(path, "img") {
        _ if header.single_file || named_image => path.into(),
        Some(image) => image,
        None => refuse!(
            "is a header whose voxels belong in {}, which is missing; keep the two files together",
            name_of(&without_gz(path).with_extension("img"))
        ),
    };
    let [width, height, depth, frames, further @ ..] = sizes(&header)?;
    let (stored, colours) = voxel_type(&header)?;
    let mut block = Block {
        detached: data_path != path,
        encoding: if header.single_file { Encoding::of(path)? } else { encoding_of_image(&data_path)? },
        path: data_path,
        start: 0,
        skip: voxel_offset(&header)?,
        stored,
        order: header.order,
        samples: Samples::ONE,
        volumes: frames * further.iter().product::<usize>(),
        chosen_volume: 0,
    };
    let grid = grid_of(&header.forms, [width, height, depth]);
    block.chosen_volume = selection.frame_among(frames)?;
    match (colours, block.volumes / frames) {
        (1, channels) => block.chosen_volume += frames * selection.channel_among(channels)?,
        (_, 1) => block.samples = selection.sample_among(colours, 3)?,
        _ => refuse!("has both colour voxels and a fifth axis; save the volume you want on its own"),
    }

    let mut source = block.into_source(header.layout.name, grid)?;
    // nifti1.h: a slope of 0 means no scaling, and colour is never scaled.
    if header.slope != 0.0 && header.slope.is_finite() && colours == 1 {
        source.slope = header.slope;
        source.intercept = if header.intercept.is_finite() { header.intercept } else { 0.0 };
    }
    if named_image {
        source.files.push(header_path);
    }
    source.notes = notes_on(&header.forms, source.grid.shape);
    source.description = header.description;
    Ok(source)
}

/// Writes NIfTI-1, or NIfTI-2 where a size or the scan's own forms do not fit in that.
pub(super) fn write<T: Voxel>(
    out: &mut File,
    grid: &Grid,
    values: &dyn Field<T>,
    description: &str,
) -> io::Result<()> {
    let forms = NiftiForms::describing(grid);
    let layout = if grid.shape.iter().all(|&size| i16::try_from(size).is_ok()) { &NIFTI_1 } else { &NIFTI_2 };
    let [width, height, depth] = grid.shape.map(|size| size as i64);
    let header = Header {
        layout,
        order: ByteOrder::Little,
        single_file: true,
        dim: [3, width, height, depth, 1, 1, 1, 1],
        datatype: DATATYPES.iter().find(|entry| entry.1 == T::TYPE).expect("all types are listed").0 as i16,
        bitpix: 8 * size_of::<T>() as i16,
        vox_offset: layout.least_offset() as f64,
        slope: 1.0,
        intercept: 0.0,
        description: description.into(),
        forms,
    };
    let mut bytes = header.to_bytes();
    // Rounding a NIfTI-2 scan's forms to f32 would change them.
    if grid.nifti_forms.as_ref() == Some(&header.forms)
        && Header::parse(&bytes).is_ok_and(|written| written.forms != header.forms)
    {
        bytes = Header { layout: &NIFTI_2, vox_offset: NIFTI_2.least_offset() as f64, ..header }.to_bytes();
    }
    write_gzip(out, &bytes, values)
}

fn without_gz(path: &Path) -> PathBuf {
    if has_ending(path, &["gz"]) { path.with_extension("") } else { path.into() }
}

/// The other file of a pair. One that is gzipped as `path` is comes first.
fn partner(path: &Path, ending: &str) -> Option<PathBuf> {
    let plain = without_gz(path);
    let mut suffixes = ["", ".gz", ".GZ"];
    suffixes.rotate_left(usize::from(plain != path));
    let endings = suffixes.map(|gz| [format!("{ending}{gz}"), format!("{}{gz}", ending.to_uppercase())]);
    endings.as_flattened().iter().map(|ending| plain.with_extension(ending)).find(|other| other.is_file())
}

/// Bare voxels may begin as gzip does, so here the name counts too.
fn encoding_of_image(path: &Path) -> io::Result<Encoding> {
    if without_gz(path) == path { Ok(Encoding::Raw) } else { Encoding::of(path) }
}

fn sizes(header: &Header) -> Parsed<[usize; 7]> {
    let [axes @ 1..=7, ref sizes @ ..] = header.dim else {
        return Err(Problem::damaged(format_args!("it claims {} axes", header.dim[0])));
    };
    let used = &sizes[..axes as usize];
    if used.iter().any(|&size| size < 1) {
        return Err(Problem::damaged(format_args!("its sizes {used:?} are not all positive")));
    }
    let sizes = std::array::from_fn(|axis| used.get(axis).map_or(1, |&size| size as usize));
    byte_count(&sizes[..used.len()], 1)?;
    Ok(sizes)
}

/// The datatype decides, as in nibabel and nifti1_io.c: some writers leave bitpix wrong.
fn voxel_type(header: &Header) -> Parsed<(VoxelType, usize)> {
    match (DATATYPES.iter().find(|entry| entry.0 as i16 == header.datatype), header.datatype) {
        (Some(&(_, stored, colours)), _) => Ok((stored, colours)),
        (_, 32 | 1792 | 2048) => refuse!("holds complex numbers; save their magnitude as a real volume"),
        (_, 1) => refuse!("holds 1-bit voxels, whose order NIfTI leaves open; save it as uint8"),
        (_, 1536) => refuse!("holds 128-bit floats, which differ between machines; save it as float64"),
        (_, code) => Err(Problem::damaged(format_args!("its datatype {code} is unknown"))),
    }
}

fn voxel_offset(header: &Header) -> Parsed<u64> {
    if !(0.0..1e15).contains(&header.vox_offset) {
        return Err(Problem::damaged(format_args!("its voxels start at byte {}", header.vox_offset)));
    }
    // nifti1.h: in a single file, an offset inside the header means straight after it.
    let least = if header.single_file { header.layout.least_offset() } else { 0 };
    Ok((header.vox_offset as u64).max(least as u64))
}

fn grid_of(forms: &NiftiForms, shape: [usize; 3]) -> Grid {
    let spacing = Some(forms.spacing(shape));
    Grid { spacing, affine: forms.affine(), nifti_forms: Some(forms.clone()), ..Grid::new(shape) }
}

fn notes_on(forms: &NiftiForms, shape: [usize; 3]) -> Vec<String> {
    let mut notes = Vec::new();
    if forms.sform().zip(forms.qform()).is_some_and(|(sform, qform)| !sform.agrees_with(&qform, shape)) {
        notes.push("qform and sform disagree; the sform was used".into());
    }
    if forms.sform_contradicts_pixdim() {
        notes.push("pixdim and the sform disagree on the spacing; the sform's was used".into());
    }
    notes
}
