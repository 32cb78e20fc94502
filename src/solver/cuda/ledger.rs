//! How tiles are numbered, and where a job's bookkeeping lies in its one allocation.

use super::job::{TALLY_BYTES, TILE};

/// Up to this many words for each block, only four go in a cache line; see `spread` in `cuda/schedule.cuh`.
const MOST_SPREAD_WORDS: u64 = 1024;
const WORD_GAP: u64 = 28;

/// The tally, then three sets of awake bits, then the flip counts.
pub struct Ledger {
    pub tiles: [usize; 3],
    /// Words of awake bits in a set for each block.
    pub words: u64,
    pub word_gap: u64,
    pub awake: [u64; 3],
    pub flips: u64,
    pub bytes: u64,
    blocks: usize,
}

impl Ledger {
    pub fn new(shape: [usize; 3], blocks: u32) -> Self {
        let (tiles, blocks) = (shape.map(|size| size.div_ceil(TILE)), blocks as usize);
        let numbers = (((tiles[0] + Self::row_slack(tiles)) * tiles[1] + blocks) * tiles[2]) as u64;
        let words = numbers.div_ceil(blocks as u64 * 32).next_multiple_of(32);
        let word_gap = if words <= MOST_SPREAD_WORDS { WORD_GAP } else { 0 };
        let set_start = |set: u64| TALLY_BYTES + set * words * (4 + word_gap) * blocks as u64;
        // Never less than for a smaller volume, so that buffers which hold a volume hold its parts too.
        let spread_end = TALLY_BYTES + 3 * words.min(MOST_SPREAD_WORDS) * (4 + WORD_GAP) * blocks as u64;
        let (awake, flips) = ([0, 1, 2].map(set_start), set_start(3).max(spread_end));
        Self { tiles, words, word_gap, awake, flips, bytes: flips + numbers * (TILE * TILE) as u64, blocks }
    }

    /// How many numbers may be skipped after a row of tiles.
    fn row_slack(tiles: [usize; 3]) -> usize {
        (tiles[0] / 8).min(4)
    }

    /// The steps in a tile's number along y and z. A block owns the numbers that are equal modulo the
    /// count of blocks. These strides put its tiles as far apart as can be, so that any surface
    /// gives all blocks about the same work.
    pub fn strides(&self) -> [u32; 2] {
        let blocks = self.blocks as isize;
        let nearest_of_same_block = |&[along_y, along_z]: &[usize; 2]| {
            // With a common factor, a surface across x would leave some blocks idle.
            if (2..=self.blocks)
                .any(|factor| [self.blocks, along_y, along_z].iter().all(|each| each % factor == 0))
            {
                return 0;
            }
            let steps = (0..=6).flat_map(|z| (-6..=6).map(move |y| (y, z))).filter(|&step| step != (0, 0));
            let squared_length = |(y, z): (isize, isize)| {
                let x = (y * along_y as isize + z * along_z as isize).rem_euclid(blocks);
                x.min(blocks - x).pow(2) + y * y + z * z
            };
            steps.map(squared_length).min().unwrap_or(0)
        };
        let [width, height, _] = self.tiles;
        let rows = width..=width + Self::row_slack(self.tiles);
        let candidates =
            rows.flat_map(|row| (0..self.blocks).map(move |skipped| [row, row * height + skipped]));
        candidates.max_by_key(nearest_of_same_block).expect("there is a block").map(|stride| stride as u32)
    }
}
