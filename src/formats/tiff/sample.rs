//! From a row of a TIFF's samples, of any width, to whole numbers of a voxel type.

use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, refuse};
use crate::volume::VoxelType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Predictor {
    None,
    Horizontal,
    FloatingPoint,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SampleCoding {
    pub bits: usize,
    /// The narrowest type that holds the samples.
    pub stored: VoxelType,
    order: ByteOrder,
    predictor: Predictor,
}

impl SampleCoding {
    pub fn new(bits: usize, sample_format: usize, predictor: usize, order: ByteOrder) -> Parsed<Self> {
        let stored = match (sample_format, bits) {
            (1 | 2 | 4, 1..=64) => VoxelType::integer(bits, sample_format == 2),
            (3, 16 | 32) => VoxelType::F32,
            (3, 64) => VoxelType::F64,
            (5 | 6, _) => refuse!("holds complex numbers; save their magnitude as a real volume"),
            _ => refuse!("its {bits}-bit samples of format {sample_format} are not read; save it as float32"),
        };
        let predictor = match (predictor, bits) {
            (1, _) => Predictor::None,
            (2, 8 | 16 | 32 | 64) => Predictor::Horizontal,
            (3, 16 | 32 | 64) => Predictor::FloatingPoint,
            _ => refuse!("predictor {predictor} on {bits}-bit samples is not read; save it without one"),
        };
        Ok(Self { bits, stored, order, predictor })
    }

    /// Whether [`SampleCoding::widen`] has anything to do.
    pub fn is_narrow(self) -> bool {
        self.bits != 8 * self.stored.bytes()
    }

    /// Undoes the predictor and the byte order of a row with `stride` samples in a pixel.
    pub fn restore(self, row: &mut [u8], stride: usize, spare: &mut Vec<u8>) {
        let size = self.bits / 8;
        if self.predictor == Predictor::FloatingPoint {
            // Adobe's TIFF Technical Note 3: the bytes are differenced, and sorted most significant first.
            accumulate::<1>(row, stride);
            row.clone_into(spare);
            for (significance, plane) in spare.chunks_exact(row.len() / size).rev().enumerate() {
                row.chunks_exact_mut(size).zip(plane).for_each(|(sample, &byte)| sample[significance] = byte);
            }
            return;
        }
        if self.bits.is_multiple_of(8) {
            self.order.make_native(row, size);
        }
        match (self.predictor, size) {
            (Predictor::None, _) => {}
            (_, 1) => accumulate::<1>(row, stride),
            (_, 2) => accumulate::<2>(row, stride),
            (_, 4) => accumulate::<4>(row, stride),
            _ => accumulate::<8>(row, stride),
        }
    }

    /// Spreads a restored row over `out`. Samples that are not whole bytes are packed high bit first.
    pub fn widen(self, row: &[u8], out: &mut [u8]) {
        let Self { bits, stored, .. } = self;
        for (index, out) in out.chunks_exact_mut(stored.bytes()).enumerate() {
            let (start, end) = (index * bits, (index + 1) * bits);
            let bytes = &row[start / 8..end.div_ceil(8)];
            let low_aligned = if bits.is_multiple_of(8) {
                ByteOrder::Little.unsigned(bytes)
            } else {
                let word = bytes.iter().fold(0, |word: u128, &byte| word << 8 | u128::from(byte));
                (word >> (end.next_multiple_of(8) - end)) as u64
            };
            let high_aligned = low_aligned << (64 - bits);
            let value = match stored {
                VoxelType::F32 => half_to_f32(low_aligned as u16).to_bits().into(),
                _ if stored.is_signed() => (high_aligned as i64 >> (64 - bits)) as u64,
                _ => high_aligned >> (64 - bits),
            };
            out.copy_from_slice(&value.to_le_bytes()[..stored.bytes()]);
        }
    }
}

/// Adds to each `N`-byte sample the one `stride` before it.
fn accumulate<const N: usize>(row: &mut [u8], stride: usize) {
    let samples = row.as_chunks_mut::<N>().0;
    for first in 0..stride {
        let mut sum = 0u64;
        for sample in samples[first..].iter_mut().step_by(stride) {
            let mut word = [0; 8];
            word[..N].copy_from_slice(sample);
            sum = sum.wrapping_add(u64::from_le_bytes(word));
            sample.copy_from_slice(&sum.to_le_bytes()[..N]);
        }
    }
}

fn half_to_f32(half: u16) -> f32 {
    let (exponent, fraction) = (i32::from(half >> 10 & 31), f32::from(half & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f32.powi(-24),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    if half >> 15 == 1 { -magnitude } else { magnitude }
}
