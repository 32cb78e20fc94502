//! ITK's MetaImage: .mha, and .mhd with its data file.

use std::array::from_fn;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use super::block::Block;
use super::bytes::ByteOrder;
use super::fields::{Fields, read_header};
use super::problem::{Parsed, refuse};
use super::stream::{Encoding, GZIP_MAGIC, length_of, open_at};
use super::units::millimetres_in;
use super::{Selection, Source};
use crate::volume::{Affine, Grid, VoxelType};

const DATA_FILE: &str = "ElementDataFile";

pub(super) fn is_metaimage(start: &[u8]) -> bool {
    let fields = Fields::parse(String::from_utf8_lossy(start).lines(), "=");
    fields.text("NDims").or(fields.text("ObjectType")).is_some()
}

pub(super) fn open(path: &Path, selection: &Selection) -> Parsed<Source> {
    selection.refuse_series()?;
    let (lines, header_bytes) =
        read_header(BufReader::new(File::open(path)?), |line| line.trim_start().starts_with(DATA_FILE))?;
    let fields = Fields::parse(lines.iter().map(String::as_str), "=");
    if let Some(kind) = fields.text("ObjectType").filter(|&kind| kind != "Image") {
        refuse!("is a MetaIO {kind:?} and not an image");
    }
    let sizes = fields.sizes("NDims", "DimSize")?;
    if sizes.iter().skip(4).any(|&size| size > 1) || sizes.len() > 10 {
        refuse!("has {} axes; save the volume you want on its own", sizes.len());
    }
    let [width, height, depth, frames] = from_fn(|axis| sizes.get(axis).copied().unwrap_or(1));
    let grid = grid_of(&fields, sizes.len(), [width, height, depth])?;
    let data_file = fields.required(DATA_FILE)?;
    if data_file.starts_with("LIST") || data_file.contains('%') && data_file.contains(' ') {
        refuse!("keeps its voxels in a list of files, which is not read; save it as one .mha");
    }
    let detached = !data_file.eq_ignore_ascii_case("LOCAL");
    let stored = voxel_type(&fields)?;
    let channels = fields.number("ElementNumberOfChannels")?.unwrap_or(1);
    let is_colour = stored == VoxelType::U8 && matches!(channels, 3 | 4);
    let is_text = flag(&fields, "BinaryData") == Some(false);
    let is_big =
        flag(&fields, "BinaryDataByteOrderMSB").or(flag(&fields, "ElementByteOrderMSB")) == Some(true);
    let mut block = Block {
        path: if detached { path.with_file_name("").join(data_file) } else { path.into() },
        detached,
        start: if detached { 0 } else { header_bytes },
        encoding: if is_text { Encoding::Text(stored) } else { Encoding::Raw },
        skip: 0,
        stored,
        order: if is_big && !is_text { ByteOrder::Big } else { ByteOrder::Little },
        samples: selection.sample_among(channels, if is_colour { 3 } else { 0 })?,
        volumes: frames,
        chosen_volume: selection.frame_among(frames)?,
    };
    let header_size: i64 = fields.number("HeaderSize")?.unwrap_or(0);
    block.start = block.start.max(header_size.try_into().unwrap_or(0));
    if flag(&fields, "CompressedData") == Some(true) && !is_text {
        block.encoding = compression_of(&block).map_err(|problem| block.blame(problem))?;
    }
    match header_size {
        0.. => {}
        -1 => block.start_from_end(grid.shape)?,
        _ => return Err(fields.invalid("HeaderSize")),
    }
    let mut source = block.into_source("MetaImage", grid)?;
    let slope = fields.number("ElementToIntensityFunctionSlope")?.unwrap_or(1.0);
    if slope != 1.0 || fields.number("ElementToIntensityFunctionOffset")?.unwrap_or(0.0) != 0.0 {
        source
            .notes
            .push("values are as stored: as in ITK, ElementToIntensityFunction is not applied".into());
    }
    Ok(source)
}

fn flag(fields: &Fields, name: &str) -> Option<bool> {
    fields.text(name).map(|value| value.starts_with(['T', 't', '1']))
}

/// MetaIO writes zlib and reads gzip too.
fn compression_of(block: &Block) -> Parsed<Encoding> {
    length_of(&block.path)?;
    let mut magic = [0; 2];
    open_at(&block.path, block.start)?.read_exact(&mut magic)?;
    Ok(if magic == GZIP_MAGIC { Encoding::Gzip } else { Encoding::Zlib })
}

fn voxel_type(fields: &Fields) -> Parsed<VoxelType> {
    Ok(match fields.required("ElementType")?.trim_end_matches("_ARRAY") {
        "MET_UCHAR" => VoxelType::U8,
        "MET_CHAR" => VoxelType::I8,
        "MET_USHORT" => VoxelType::U16,
        "MET_SHORT" => VoxelType::I16,
        // MetaIO's long has four bytes on every machine.
        "MET_UINT" | "MET_ULONG" => VoxelType::U32,
        "MET_INT" | "MET_LONG" => VoxelType::I32,
        "MET_ULONG_LONG" => VoxelType::U64,
        "MET_LONG_LONG" => VoxelType::I64,
        "MET_FLOAT" => VoxelType::F32,
        "MET_DOUBLE" => VoxelType::F64,
        _ => return Err(fields.invalid("ElementType")),
    })
}

/// The world is LPS, and as in ITK, AnatomicalOrientation does not count.
fn grid_of(fields: &Fields, axes: usize, shape: [usize; 3]) -> Parsed<Grid> {
    let first_of = |names: &[&str], count| {
        names.iter().find_map(|name| fields.numbers::<f64>(name, count).transpose()).transpose()
    };
    let steps = first_of(&["ElementSpacing", "ElementSize"], axes)?;
    let origin = first_of(&["Offset", "Origin", "Position"], axes)?;
    let directions = first_of(&["TransformMatrix", "Rotation", "Orientation"], axes * axes)?;
    if steps.is_none() && origin.is_none() && directions.is_none() {
        return Ok(Grid::new(shape));
    }
    let entry = |list: &Option<Vec<f64>>, index| list.as_ref().and_then(|list| list.get(index).copied());
    let direction = |axis: usize, part: usize| {
        let given = entry(&directions, axis * axes + part).filter(|_| axis.max(part) < axes);
        given.unwrap_or(f64::from(axis == part))
    };
    let unit = fields.text("DistanceUnits").and_then(millimetres_in).unwrap_or(1.0);
    let spacing: [f64; 3] = from_fn(|axis| entry(&steps, axis).unwrap_or(1.0) * unit);
    let origin = from_fn(|axis| entry(&origin, axis).unwrap_or(0.0) * unit);
    let unit_steps = Affine::from_columns(from_fn(|axis| from_fn(|part| direction(axis, part))), origin);
    Ok(Grid::spaced(shape, spacing, unit_steps.swap_lps_and_ras()))
}
