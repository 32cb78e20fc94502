//! How tiles are numbered, and where a job's bookkeeping lies in its one allocation.

use super::job::{CREW, CREW_WORDS, TALLY_BYTES, TILE};

/// Up to this many words for each block, only four go in a cache line; see `spread` in `cuda/schedule.cuh`.
const MOST_SPREAD_WORDS: u64 = 1024;
const WORD_GAP: u64 = 28;

/// The tally, then three sets of awake bits, then the flip counts.
pub struct Ledger {
    pub tiles: [usize; 3],
    /// Whether the volume suits `evolvephi_small`.
    pub is_small: bool,
    /// Tiles are dealt out among this many crews of blocks. In a large volume each block works alone.
    pub owners: usize,
    /// Words of awake bits in a set for each owner.
    pub words: u64,
    pub word_gap: u64,
    pub awake: [u64; 3],
    pub flips: u64,
    pub bytes: u64,
}

impl Ledger {
    pub fn new(shape: [usize; 3], blocks: u32) -> Self {
        let (tiles, blocks) = (shape.map(|size| size.div_ceil(TILE)), u64::from(blocks));
        let slab = ((tiles[0] + Self::row_slack(tiles)) * tiles[1]) as u64;
        let numbers = |owners: u64| (slab + owners) * tiles[2] as u64;
        let words_of = |owners: u64| numbers(owners).div_ceil(owners * 32).next_multiple_of(32);

        let crews = blocks / u64::from(CREW);
        let is_small = crews > 0 && words_of(crews) <= CREW_WORDS;
        let owners = if is_small { crews } else { blocks };

        // Room is left as for a large volume, and never less than for a smaller one, so that buffers
        // which hold a volume hold its parts too.
        let room = words_of(blocks).max(CREW_WORDS / u64::from(CREW));
        let word_gap = if room <= MOST_SPREAD_WORDS { WORD_GAP } else { 0 };
        let set_start = |set: u64| TALLY_BYTES + set * room * (4 + word_gap) * blocks;
        let spread_end = TALLY_BYTES + 3 * room.min(MOST_SPREAD_WORDS) * (4 + WORD_GAP) * blocks;
        let flips = set_start(3).max(spread_end);
        Self {
            tiles,
            owners: owners as usize,
            is_small,
            words: words_of(owners),
            word_gap,
            awake: [0, 1, 2].map(set_start),
            flips,
            bytes: flips + numbers(blocks) * (TILE * TILE) as u64,
        }
    }

    /// How many numbers may be skipped after a row of tiles.
    fn row_slack(tiles: [usize; 3]) -> usize {
        (tiles[0] / 8).min(4)
    }

    /// The steps in a tile's number along y and z. An owner has the numbers that are equal modulo the
    /// count of owners. These strides put its tiles as far apart as can be, so that any surface
    /// gives all owners about the same work.
    pub fn strides(&self) -> [u32; 2] {
        let owners = self.owners as isize;
        let nearest_of_same_owner = |&[along_y, along_z]: &[usize; 2]| {
            // With a common factor, a surface across x would leave some owners idle.
            if (2..=self.owners)
                .any(|factor| [self.owners, along_y, along_z].iter().all(|each| each % factor == 0))
            {
                return 0;
            }
            let steps = (0..=6).flat_map(|z| (-6..=6).map(move |y| (y, z))).filter(|&step| step != (0, 0));
            let squared_length = |(y, z): (isize, isize)| {
                let x = (y * along_y as isize + z * along_z as isize).rem_euclid(owners);
                x.min(owners - x).pow(2) + y * y + z * z
            };
            steps.map(squared_length).min().unwrap_or(0)
        };
        let [width, height, _] = self.tiles;
        let rows = width..=width + Self::row_slack(self.tiles);
        let candidates =
            rows.flat_map(|row| (0..self.owners).map(move |skipped| [row, row * height + skipped]));
        candidates.max_by_key(nearest_of_same_owner).expect("there is an owner").map(|stride| stride as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tile_has_a_bit_and_flip_counts_on_any_gpu() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let (shape, blocks) = ([(); 3].map(|()| random.usize(1..500)), random.u32(1..200));
            let ledger = Ledger::new(shape, blocks);
            let ([x, y, z], [along_y, along_z]) =
                (ledger.tiles.map(|count| count as u64 - 1), ledger.strides());
            let (last, owners) = (x + y * u64::from(along_y) + z * u64::from(along_z), ledger.owners as u64);
            assert!(last / owners < ledger.words * 32, "{shape:?} on {blocks}");
            let set_bytes = owners * ledger.words * (4 + ledger.word_gap);
            assert!(ledger.awake[0] + set_bytes <= ledger.awake[1], "{shape:?} on {blocks}");
            assert!(ledger.awake[2] + set_bytes <= ledger.flips, "{shape:?} on {blocks}");
            assert!(
                ledger.flips + (last + 1) * (TILE * TILE) as u64 <= ledger.bytes,
                "{shape:?} on {blocks}"
            );
        }
    }
}
