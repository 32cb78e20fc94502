//! Deflating a volume piece by piece, in parallel and in bounded memory.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use flate2::Crc;
use rayon::prelude::*;
use sirocco::Format;
use sirocco::deflate::{Encoder, Flush, Level, compress_bound};

use crate::volume::{Field, Region, Voxel};

const PIECE_BYTES: usize = 256 << 10;
/// Pieces in memory at once.
const BATCH: usize = 64;
/// Higher levels gain little for their time.
const QUICK: Level = Level::FASTEST;
/// For the background, which is compressed once and written many times.
const TIGHT: Level = Level::DEFAULT;

/// How many whole rows of `width` voxels make one piece.
pub(super) fn rows_per_piece<T>(width: usize) -> usize {
    (PIECE_BYTES / (width * size_of::<T>())).max(1)
}

/// Boxes of `rows` rows and `slices` slices in file order. Either is 1 or spans its axis.
pub(super) fn pieces(shape: [usize; 3], rows: usize, slices: usize) -> impl Iterator<Item = Region> {
    (0..shape[2]).step_by(slices).flat_map(move |z| {
        let slab = Region::whole(shape).cut(2, z..z + slices);
        (0..shape[1]).step_by(rows).map(move |y| slab.cut(1, y..y + rows))
    })
}

/// Hands each piece, encoded, to `emit` in order. Pieces outside the field's support are
/// encoded once for each size.
pub(super) fn encode_pieces<T: Voxel, E: Send>(
    values: &dyn Field<T>,
    mut pieces: impl Iterator<Item = Region>,
    encode: impl Fn(&[u8], Level) -> E + Sync,
    mut emit: impl FnMut(&E) -> io::Result<()>,
) -> io::Result<()> {
    let support = values.support();
    let is_background = |piece: &Region| piece.intersection(support).is_empty();
    let encode_piece = |piece, level| encode(bytemuck::cast_slice(&values.values_in(piece)), level);
    let mut backgrounds = HashMap::new();
    loop {
        let batch: Vec<Region> = pieces.by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return Ok(());
        }
        let busy: Vec<Region> = batch.iter().copied().filter(|piece| !is_background(piece)).collect();
        let encoded = busy.into_par_iter().with_max_len(1).map(|piece| encode_piece(piece, QUICK));
        let mut encoded = encoded.collect::<Vec<_>>().into_iter();
        for piece in batch {
            if !is_background(&piece) {
                emit(&encoded.next().expect("each busy piece was encoded"))?;
            } else if let Some(background) = backgrounds.get(&piece.len()) {
                emit(background)?;
            } else {
                let background = encode_piece(piece, TIGHT);
                emit(backgrounds.entry(piece.len()).or_insert(background))?;
            }
        }
    }
}

/// Writes `header` and then the voxels as one ordinary gzip member.
pub(super) fn write_gzip<T: Voxel>(out: impl Write, header: &[u8], values: &dyn Field<T>) -> io::Result<()> {
    const NO_NAME_NO_TIME: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

    let mut out = BufWriter::with_capacity(PIECE_BYTES, out);
    out.write_all(&NO_NAME_NO_TIME)?;
    let mut checksum = Crc::new();
    let mut emit = |(blocks, part): &(Vec<u8>, Crc)| {
        checksum.combine(part);
        out.write_all(blocks)
    };
    emit(&deflate_blocks(header, QUICK))?;
    let shape = values.shape();
    let rows = rows_per_piece::<T>(shape[0]);
    encode_pieces(values, pieces(shape, rows, (rows / shape[1]).max(1)), deflate_blocks, emit)?;
    out.write_all(&EMPTY_LAST_BLOCK)?;
    out.write_all(&checksum.sum().to_le_bytes())?;
    // Gzip keeps the length modulo 2^32.
    let length = header.len() + Region::whole(shape).len() * size_of::<T>();
    out.write_all(&(length as u32).to_le_bytes())?;
    out.flush()
}

/// Deflate blocks that end on a byte and refer to nothing before them, so they can be strung together.
fn deflate_blocks(bytes: &[u8], level: Level) -> (Vec<u8>, Crc) {
    const FLUSH_BYTES: usize = 16;
    let mut checksum = Crc::new();
    checksum.update(bytes);
    let mut room = vec![0; compress_bound(Format::Deflate, bytes.len()) + FLUSH_BYTES];
    let progress = Encoder::new(Format::Deflate, level).compress(bytes, &mut room, Flush::Sync);
    assert!(!progress.full, "the bound leaves room for all blocks");
    (progress.output.to_vec(), checksum)
}
