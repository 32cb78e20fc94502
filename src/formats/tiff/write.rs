//! Writing a deflated ImageJ stack: all strips, then all directories.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use super::{imagej, tags};
use crate::formats::compress::{encode_pieces, pieces, rows_per_piece};
use crate::volume::{Field, Grid, Voxel};

/// Room for BigTIFF's header. Whether that is needed is known only once the strips are written.
const HEADER_BYTES: u64 = 16;

struct Entry {
    tag: u16,
    kind: u16,
    count: usize,
    bytes: Vec<u8>,
}

impl Entry {
    fn numbers(tag: u16, kind: u16, numbers: &[u64]) -> Self {
        let size = match kind {
            tags::SHORT => 2,
            tags::LONG8 => 8,
            _ => 4,
        };
        let bytes = numbers.iter().flat_map(|&number| low_bytes(number, size)).collect();
        Self { tag, kind, count: numbers.len() / if kind == tags::RATIONAL { 2 } else { 1 }, bytes }
    }

    fn short(tag: u16, number: usize) -> Self {
        Self::numbers(tag, tags::SHORT, &[number as u64])
    }

    fn long(tag: u16, number: usize) -> Self {
        Self::numbers(tag, tags::LONG, &[number as u64])
    }

    /// The reciprocal of `pixel_size`, exact for sizes of up to nine decimal digits.
    fn resolution(tag: u16, pixel_size: f64) -> Self {
        let scale = 10f64.powi((9.0 - pixel_size.log10().ceil()).clamp(0.0, 9.0) as i32);
        Self::numbers(tag, tags::RATIONAL, &[scale as u64, (pixel_size * scale).round() as u64])
    }
}

pub(in crate::formats) fn write<T: Voxel>(
    out: &mut File,
    grid: &Grid,
    values: &dyn Field<T>,
    description: &str,
) -> io::Result<()> {
    write_within(u32::MAX.into(), out, grid, values, description)
}

/// Writes BigTIFF if the file could be longer than `classic_limit`.
fn write_within<T: Voxel>(
    classic_limit: u64,
    out: &mut File,
    grid: &Grid,
    values: &dyn Field<T>,
    description: &str,
) -> io::Result<()> {
    let [width, height, depth] = grid.shape;
    let rows = rows_per_piece::<T>(width).min(height);
    let mut out = BufWriter::with_capacity(1 << 18, out);
    out.write_all(&[0; HEADER_BYTES as usize])?;
    let mut bounds = vec![HEADER_BYTES];
    let deflate = |bytes: &[u8], level| sirocco::compress(sirocco::Format::Zlib, level, bytes);
    encode_pieces(values, pieces(grid.shape, rows, 1), deflate, |strip| {
        bounds.push(bounds[bounds.len() - 1] + strip.len() as u64);
        out.write_all(strip)
    })?;
    let strips_end = bounds[bounds.len() - 1];
    let first_directory = strips_end.next_multiple_of(2);
    out.write_all(&[0][..(first_directory - strips_end) as usize])?;

    let (text, pixel_size) = imagej::describe(grid, description);
    let is_big = first_directory + (text.len() + 256 * depth + 8 * bounds.len()) as u64 > classic_limit;
    let (offset_kind, offset_bytes) = if is_big { (tags::LONG8, 8) } else { (tags::LONG, 4) };
    let strips_per_page = height.div_ceil(rows);
    let mut position = first_directory;
    for slice in 0..depth {
        let bounds = &bounds[slice * strips_per_page..][..=strips_per_page];
        let lengths: Vec<u64> = bounds.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let mut entries = page_entries::<T>([width, height], rows, pixel_size);
        entries.push(Entry::numbers(tags::STRIP_OFFSETS, offset_kind, &bounds[..strips_per_page]));
        entries.push(Entry::numbers(tags::STRIP_BYTE_COUNTS, offset_kind, &lengths));
        if slice == 0 {
            let bytes = [text.as_bytes(), b"\0"].concat();
            entries.push(Entry {
                tag: tags::IMAGE_DESCRIPTION,
                kind: tags::ASCII,
                count: bytes.len(),
                bytes,
            });
        }
        let directory = directory(entries, position, offset_bytes, slice + 1 == depth);
        position += directory.len() as u64;
        out.write_all(&directory)?;
    }
    out.rewind()?;
    out.write_all(if is_big { b"II+\0\x08\0\0\0" } else { b"II*\0" })?;
    out.write_all(&first_directory.to_le_bytes()[..offset_bytes])?;
    out.flush()
}

fn page_entries<T: Voxel>([width, height]: [usize; 2], rows: usize, pixel_size: [f64; 2]) -> Vec<Entry> {
    const DEFLATE: usize = 8;
    const BLACK_IS_ZERO: usize = 1;
    const UNIT_IN_DESCRIPTION: usize = 1;
    let sample_format = if T::TYPE.is_float() { 3 } else { 1 + usize::from(T::TYPE.is_signed()) };
    vec![
        Entry::long(tags::IMAGE_WIDTH, width),
        Entry::long(tags::IMAGE_LENGTH, height),
        Entry::short(tags::BITS_PER_SAMPLE, 8 * size_of::<T>()),
        Entry::short(tags::COMPRESSION, DEFLATE),
        Entry::short(tags::PHOTOMETRIC, BLACK_IS_ZERO),
        Entry::short(tags::SAMPLES_PER_PIXEL, 1),
        Entry::long(tags::ROWS_PER_STRIP, rows),
        Entry::resolution(tags::X_RESOLUTION, pixel_size[0]),
        Entry::resolution(tags::Y_RESOLUTION, pixel_size[1]),
        Entry::short(tags::RESOLUTION_UNIT, UNIT_IN_DESCRIPTION),
        Entry::short(tags::SAMPLE_FORMAT, sample_format),
    ]
}

/// A directory that starts at `position`, then its long values. The next one follows those.
fn directory(mut entries: Vec<Entry>, position: u64, offset_bytes: usize, is_last: bool) -> Vec<u8> {
    entries.sort_by_key(|entry| entry.tag);
    let mut table: Vec<u8> = low_bytes(entries.len() as u64, if offset_bytes == 8 { 8 } else { 2 }).collect();
    let values_start =
        position + (table.len() + entries.len() * (4 + 2 * offset_bytes) + offset_bytes) as u64;
    let mut values = Vec::new();
    for Entry { tag, kind, count, mut bytes } in entries {
        table.extend([tag.to_le_bytes(), kind.to_le_bytes()].as_flattened());
        table.extend(low_bytes(count as u64, offset_bytes));
        bytes.resize(bytes.len().next_multiple_of(2).max(offset_bytes), 0);
        if bytes.len() == offset_bytes {
            table.extend(bytes);
        } else {
            table.extend(low_bytes(values_start + values.len() as u64, offset_bytes));
            values.extend(bytes);
        }
    }
    table.extend(low_bytes(if is_last { 0 } else { values_start + values.len() as u64 }, offset_bytes));
    [table, values].concat()
}

fn low_bytes(number: u64, count: usize) -> impl Iterator<Item = u8> {
    number.to_le_bytes().into_iter().take(count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Selection, open};
    use crate::volume::{Patch, Region};

    #[test]
    fn a_stack_too_long_for_classic_tiff_is_written_as_bigtiff() {
        let grid = Grid::new([300, 500, 3]);
        let values =
            Patch::from_slices(grid.shape, Region::whole(grid.shape), 0.0, |slice, out: &mut [f32]| {
                out.iter_mut()
                    .zip(slice.voxels())
                    .for_each(|(out, [x, y, z])| *out = (x + 7 * y + 31 * z) as f32);
            });
        let mut file = tempfile::NamedTempFile::new().unwrap();
        write_within(0, file.as_file_mut(), &grid, &values, "").unwrap();

        assert!(std::fs::read(file.path()).unwrap().starts_with(b"II+\0"));
        let scan = open(file.path(), &Selection::default()).unwrap().read().unwrap();
        assert!(scan.values_in(values.region) == values.values);
    }
}
