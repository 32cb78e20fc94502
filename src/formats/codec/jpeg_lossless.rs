//! Lossless JPEG (ITU-T T.81, annex H): Huffman-coded differences from a prediction.

use super::bits::{Bits, Stuffing};
use super::markers::Headers;
use super::{Extent, store};
use crate::formats::problem::{Parsed, Problem, refuse};

const HUFFMAN_TABLES: u8 = 0xc4;

/// For each value of the next `longest` bits, the length of the code they start with (0 if none)
/// and the number of bits in the difference that follows it.
struct Huffman {
    longest: u32,
    codes: Vec<(u8, u8)>,
}

impl Huffman {
    /// The last table that the headers define under `id`.
    fn find(headers: &Headers, id: u8) -> Option<Self> {
        let mut found = None;
        for mut body in headers.segments(HUFFMAN_TABLES) {
            while let Some(([own_id, counts @ ..], rest)) = body.split_first_chunk::<17>() {
                let (sizes, rest) =
                    rest.split_at_checked(counts.iter().map(|&count| usize::from(count)).sum())?;
                if *own_id == id {
                    found = Some((counts, sizes));
                }
                body = rest;
            }
        }
        let (counts, sizes) = found?;
        let longest = counts.iter().rposition(|&count| count > 0)? as u32 + 1;
        let lengths =
            (1..).zip(counts).flat_map(|(length, &count)| std::iter::repeat_n(length, count.into()));
        let mut codes = Vec::new();
        for (length, &size) in lengths.zip(sizes) {
            codes.resize(codes.len() + (1 << (longest - u32::from(length))), (length, size));
            if size > 16 || codes.len() > 1 << longest {
                return None;
            }
        }
        codes.resize(1 << longest, (0, 0));
        Some(Self { longest, codes })
    }

    #[inline]
    fn difference(&self, bits: &mut Bits) -> Option<i32> {
        let next = bits.peek();
        let (length, size) = self.codes[(next >> (32 - self.longest)) as usize];
        if length == 0 {
            return None;
        }
        // Size 16 stands for 32768 and has no bits of its own.
        let extra = u32::from(size & 15);
        bits.skip(u32::from(length) + extra);
        let value = (u64::from(next << length) >> (32 - extra)) as i32;
        let range = 1 << extra;
        Some(if size == 16 { 32768 } else { value - i32::from(value < range / 2) * (range - 1) })
    }
}

pub(super) fn decode(headers: &Headers, scan: &[u8], out: &mut [u8]) -> Parsed<()> {
    let Extent { width, height, samples } = headers.extent;
    let [predictor, _, shift] = headers.scan_parameters;
    let interval = headers.restart_interval();
    if headers.subsampled || headers.selectors.len() != samples || !interval.is_multiple_of(width) {
        refuse!(
            "lossless JPEG with separate colour scans or restarts within a row is not read; save it uncompressed"
        );
    }
    let invalid = || Problem::damaged("its lossless JPEG data is not valid");
    let tables: Option<Vec<_>> =
        headers.selectors.iter().map(|selector| Huffman::find(headers, selector >> 4)).collect();
    let tables = tables
        .filter(|_| (1..=7).contains(&predictor) && usize::from(shift) < headers.bits)
        .ok_or_else(invalid)?;
    let rows_per_restart = if interval == 0 { height } else { interval / width };
    let mut bits = Bits::new(scan, Stuffing::ZeroByte);
    let [mut above, mut row] = [(); 2].map(|()| vec![0; width * samples]);
    for (y, out) in out.chunks_exact_mut(out.len() / height).enumerate() {
        let is_first = y % rows_per_restart == 0;
        if is_first {
            above.fill(1 << (headers.bits - usize::from(shift) - 1));
            if y > 0 {
                bits.restart()?;
            }
        }
        decode_row(&mut bits, &tables, if is_first { 1 } else { predictor }, &above, &mut row)
            .ok_or_else(invalid)?;
        bits.check()?;
        above.copy_from_slice(&row);
        row.iter_mut().for_each(|value| *value <<= shift);
        store(&row, out);
    }
    Ok(())
}

/// Table H.1, with a to the left, b above and c above a. A row's first pixel is predicted by b.
fn decode_row(
    bits: &mut Bits,
    tables: &[Huffman],
    predictor: u8,
    above: &[i32],
    row: &mut [i32],
) -> Option<()> {
    for (at, table) in (0..row.len()).zip(tables.iter().cycle()) {
        let prediction = at.checked_sub(tables.len()).map_or(above[at], |left| {
            let (a, b, c) = (row[left], above[at], above[left]);
            match predictor {
                1 => a,
                2 => b,
                3 => c,
                4 => a + b - c,
                5 => a + ((b - c) >> 1),
                6 => b + ((a - c) >> 1),
                _ => (a + b) >> 1,
            }
        });
        row[at] = (prediction + table.difference(bits)?) & 0xffff;
    }
    Some(())
}
