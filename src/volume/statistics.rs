//! The range, mean and percentiles of a scan.

use rayon::prelude::*;

use super::{Scan, Voxel, with_values};

const PERCENTS: [u8; 7] = [1, 5, 25, 50, 75, 95, 99];
/// Fixed, so that the mean's rounding is the same at any thread count.
const SUM_CHUNK: usize = 1 << 16;

/// Figures of a scan's finite, scaled values. They are NaN where it has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    /// How many voxels are NaN or infinite.
    pub non_finite: u64,
    /// For 1, 5, 25, 50, 75, 95 and 99 percent, the least value that so many voxels do not exceed.
    pub percentiles: [(u8, f64); 7],
}

impl Scan {
    /// Exact figures over all voxels.
    pub fn statistics(&self) -> Statistics {
        with_values!(&self.voxels, values => self.statistics_of(values))
    }

    fn statistics_of<T: Voxel>(&self, values: &[T]) -> Statistics {
        let sums: Vec<(f64, u64)> = values.par_chunks(SUM_CHUNK).map(finite_sum_and_count).collect();
        let (sum, count) = sums.iter().fold((0.0, 0), |all, part| (all.0 + part.0, all.1 + part.1));
        let mut found = vec![f64::NAN; PERCENTS.len() + 2];
        if count > 0 {
            let ranks = PERCENTS.map(|percent| (count * u64::from(percent)).div_ceil(100) - 1);
            let ranks = [0, count - 1].into_iter().chain(ranks);
            let stored_ranks = ranks.map(|rank| if self.slope < 0.0 { count - 1 - rank } else { rank });
            found = select(values, stored_ranks).map(|value| self.scaled(value.to_f64())).collect();
        }
        Statistics {
            min: found[0],
            max: found[1],
            mean: self.scaled(sum / count as f64),
            non_finite: values.len() as u64 - count,
            percentiles: std::array::from_fn(|at| (PERCENTS[at], found[at + 2])),
        }
    }
}

fn finite<T: Voxel>(values: &[T]) -> impl Iterator<Item = T> {
    values.iter().copied().filter(|value| !T::TYPE.is_float() || value.to_f64().is_finite())
}

fn finite_sum_and_count<T: Voxel>(values: &[T]) -> (f64, u64) {
    finite(values).fold((0.0, 0), |(sum, count), value| (sum + value.to_f64(), count + 1))
}

/// The finite values of the given ranks, by radix selection: each pass finds 16 more bits of each key.
fn select<T: Voxel>(values: &[T], ranks: impl Iterator<Item = u64>) -> impl Iterator<Item = T> {
    let mut sought: Vec<(u64, u64)> = ranks.map(|rank| (0, rank)).collect();
    let digit_bits = bits::<T>().min(16);
    for shift in (0..bits::<T>()).step_by(digit_bits).rev() {
        let mut prefixes: Vec<u64> = sought.iter().map(|&(prefix, _)| prefix).collect();
        prefixes.sort_unstable();
        prefixes.dedup();
        let counts = count_digits(values, &prefixes, shift, digit_bits);
        for (prefix, rank) in &mut sought {
            let counts = &counts[prefixes.partition_point(|other| other < prefix) << digit_bits..];
            let mut digit = 0;
            while *rank >= counts[digit] {
                *rank -= counts[digit];
                digit += 1;
            }
            *prefix = *prefix << digit_bits | digit as u64;
        }
    }
    sought.into_iter().map(|(key, _)| from_key(key))
}

/// For each prefix in turn, a histogram of the digit that follows it in the keys.
fn count_digits<T: Voxel>(values: &[T], prefixes: &[u64], shift: usize, digit_bits: usize) -> Vec<u64> {
    let count_part = |part: &[T]| {
        let mut counts = vec![0; prefixes.len() << digit_bits];
        for key in finite(part).map(|value| key_of(value) >> shift) {
            if let Some(slot) = prefixes.iter().position(|&prefix| prefix == key >> digit_bits) {
                counts[slot << digit_bits | key as usize & ((1 << digit_bits) - 1)] += 1;
            }
        }
        counts
    };
    let add = |mut all: Vec<u64>, part: Vec<u64>| {
        all.iter_mut().zip(part).for_each(|(all, part)| *all += part);
        all
    };
    let part_length = values.len().div_ceil(rayon::current_num_threads().min(16));
    values.par_chunks(part_length.max(SUM_CHUNK)).map(count_part).reduce_with(add).unwrap_or_default()
}

/// An unsigned number that sorts as the value does.
fn key_of<T: Voxel>(value: T) -> u64 {
    let mut word = [0; 8];
    word[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    let word = u64::from_le_bytes(word);
    word ^ flipped_bits::<T>(word >> (bits::<T>() - 1) == 1)
}

fn from_key<T: Voxel>(key: u64) -> T {
    let word = key ^ flipped_bits::<T>(key >> (bits::<T>() - 1) == 0);
    bytemuck::pod_read_unaligned(&word.to_le_bytes()[..size_of::<T>()])
}

fn flipped_bits<T: Voxel>(negative: bool) -> u64 {
    if T::TYPE.is_float() && negative {
        u64::MAX >> (64 - bits::<T>())
    } else {
        u64::from(T::TYPE.is_signed()) << (bits::<T>() - 1)
    }
}

fn bits<T>() -> usize {
    8 * size_of::<T>()
}
