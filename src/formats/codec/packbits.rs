//! PackBits run-length coding, and DICOM's RLE, which is built on it.

use super::Extent;
use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, Problem};
use crate::formats::stream::resize;

/// Decodes until `out` is full or the input ends, and says how many bytes that gave.
pub(in crate::formats) fn decode(mut stored: &[u8], out: &mut [u8]) -> usize {
    let mut filled = 0;
    while let [code, rest @ ..] = stored
        && filled < out.len()
    {
        let room = &mut out[filled..];
        let (made, used) = match (usize::from(*code), rest) {
            (128, _) | (_, []) => (0, 0),
            (code @ ..128, _) => {
                let count = (code + 1).min(rest.len()).min(room.len());
                room[..count].copy_from_slice(&rest[..count]);
                (count, count)
            }
            (code, [byte, ..]) => {
                let count = (257 - code).min(room.len());
                room[..count].fill(*byte);
                (count, 1)
            }
        };
        filled += made;
        stored = &rest[used..];
    }
    filled
}

/// DICOM PS3.5, annex G: a table of 16 words, then a segment for each byte of each sample, high byte first.
pub(in crate::formats) fn decode_dicom_rle(stored: &[u8], extent: Extent, out: &mut [u8]) -> Parsed<()> {
    let damaged = || Problem::damaged("its RLE segments do not hold the image");
    let size = extent.sample_bytes(out);
    let segments = size * extent.samples;
    let table: Vec<usize> =
        stored.chunks_exact(4).take(16).map(|word| ByteOrder::Little.unsigned(word) as usize).collect();
    if table.len() <= segments || table[0] != segments {
        return Err(damaged());
    }
    let mut plane = Vec::new();
    resize(&mut plane, extent.width * extent.height)?;
    for segment in 0..segments {
        let end = if segment + 1 < segments { table[segment + 2] } else { stored.len() };
        if decode(stored.get(table[segment + 1]..end).ok_or_else(damaged)?, &mut plane) < plane.len() {
            return Err(damaged());
        }
        let place = segment / size * size + (size - 1 - segment % size);
        out.chunks_exact_mut(segments).zip(&plane).for_each(|(pixel, &byte)| pixel[place] = byte);
    }
    Ok(())
}
