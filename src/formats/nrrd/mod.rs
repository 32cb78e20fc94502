//! NRRD: .nrrd, and .nhdr with its data file. The format is defined at teem.sourceforge.net/nrrd.

mod axes;
mod write;

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use super::block::Block;
use super::bytes::ByteOrder;
use super::fields::{Fields, read_header};
use super::problem::{Parsed, Problem, refuse};
use super::stream::{Encoding, length_of, open_at};
use super::{Selection, Source};
use crate::volume::VoxelType;
use axes::Axes;
pub(super) use write::write;

/// Each type's spellings. The first is the one written.
const TYPES: [(VoxelType, &[&str]); 10] = [
    (VoxelType::U8, &["uint8", "uchar", "unsigned char"]),
    (VoxelType::I8, &["int8", "signed char"]),
    (VoxelType::U16, &["uint16", "ushort", "unsigned short"]),
    (VoxelType::I16, &["int16", "short", "signed short"]),
    (VoxelType::U32, &["uint32", "uint", "unsigned int"]),
    (VoxelType::I32, &["int32", "int", "signed int"]),
    (VoxelType::U64, &["uint64", "ulonglong", "unsigned long long"]),
    (VoxelType::I64, &["int64", "longlong", "long long", "signed long long"]),
    (VoxelType::F32, &["float"]),
    (VoxelType::F64, &["double"]),
];

pub(super) fn is_nrrd(start: &[u8]) -> bool {
    start.starts_with(b"NRRD00")
}

pub(super) fn open(path: &Path, selection: &Selection) -> Parsed<Source> {
    selection.refuse_series()?;
    let (lines, header_bytes) = read_header(BufReader::new(File::open(path)?), str::is_empty)?;
    // Comments and `key:=value` pairs say nothing of the voxels.
    let is_field = |line: &&str| line.split_once(':').is_some_and(|(_, value)| !value.starts_with('='));
    let fields = Fields::parse(lines.iter().map(String::as_str).filter(is_field), ":");
    let axes = Axes::parse(&fields)?;
    let (samples, chosen_volume) = axes.choose(selection)?;
    let (grid, note) = axes.grid(&fields)?;
    let stored = voxel_type(&fields)?;
    let encoding = encoding(&fields, stored)?;
    let data_file = fields.text("data file");
    if data_file.is_some_and(|name| name.starts_with("LIST") || name.contains('%') && name.contains(' ')) {
        refuse!("keeps its voxels in a list of files, which is not read; save it as one .nrrd");
    }
    let mut block = Block {
        path: data_file.map_or_else(|| path.into(), |name| path.with_file_name("").join(name)),
        detached: data_file.is_some(),
        start: if data_file.is_some() { 0 } else { header_bytes },
        encoding,
        skip: 0,
        stored,
        order: byte_order(&fields, stored, encoding)?,
        samples,
        volumes: axes.volumes(),
        chosen_volume,
    };
    let skipped_lines = fields.number("line skip")?.unwrap_or(0);
    block.start = after_lines(&block, skipped_lines).map_err(|problem| block.blame(problem))?;
    match fields.number::<i64>("byte skip")?.unwrap_or(0) {
        -1 => block.start_from_end(grid.shape)?,
        // Compressed data is skipped after decoding, and text before.
        count @ 0.. if matches!(encoding, Encoding::Text(_)) => block.start += count as u64,
        count @ 0.. => block.skip = count as u64,
        _ => return Err(fields.invalid("byte skip")),
    }
    let mut source = block.into_source("NRRD", grid)?;
    source.description = fields.text("content").unwrap_or_default().into();
    source.notes.extend(note);
    Ok(source)
}

fn voxel_type(fields: &Fields) -> Parsed<VoxelType> {
    let name = fields.required("type")?.to_lowercase();
    let names = [name.trim_end_matches("_t"), name.trim_end_matches(" int")];
    let known = TYPES.iter().find(|(_, spellings)| names.iter().any(|name| spellings.contains(name)));
    known.map(|&(stored, _)| stored).ok_or_else(|| fields.invalid("type"))
}

fn encoding(fields: &Fields, stored: VoxelType) -> Parsed<Encoding> {
    Ok(match fields.required("encoding")?.to_lowercase().as_str() {
        "raw" => Encoding::Raw,
        "gz" | "gzip" => Encoding::Gzip,
        "bz2" | "bzip2" => Encoding::Bzip2,
        "txt" | "text" | "ascii" => Encoding::Text(stored),
        other => refuse!("its encoding {other:?} is not read; save it as raw or gzip"),
    })
}

fn byte_order(fields: &Fields, stored: VoxelType, encoding: Encoding) -> Parsed<ByteOrder> {
    if stored.bytes() == 1 || matches!(encoding, Encoding::Text(_)) {
        return Ok(ByteOrder::Little);
    }
    match fields.required("endian")?.to_lowercase().as_str() {
        "little" => Ok(ByteOrder::Little),
        "big" => Ok(ByteOrder::Big),
        _ => Err(fields.invalid("endian")),
    }
}

fn after_lines(block: &Block, count: u64) -> Parsed<u64> {
    length_of(&block.path)?;
    let mut file = BufReader::new(open_at(&block.path, block.start)?);
    for _ in 0..count {
        if file.skip_until(b'\n')? == 0 {
            return Err(Problem::cut_short());
        }
    }
    Ok(file.stream_position()?)
}
