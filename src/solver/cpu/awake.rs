//! Which tiles the next step has to visit.
//!
//! A tile whose voxels and halo did not change in one step cannot change in the next, and both
//! phi buffers already agree there. So skipping it is exact.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::store::{Store, TILE};
use crate::volume::Region;

/// A chunk's awake tiles: a word for each row of columns, 16 bits for each column, a bit for each z.
pub type Tiles = [u64; TILE];

/// The awake tiles of a chunk's columns and the ring of columns around them, as `[y + 1][x + 1]`.
/// Bit `z + 1` is the tile at `z`, so the chunks below and above have one bit each.
pub type Woken = [[u32; TILE + 2]; TILE + 2];

/// Awake tiles in even and odd steps; one cache line.
#[derive(Default)]
#[repr(align(64))]
struct Chunk([[AtomicU64; TILE]; 2]);

pub struct Awake {
    chunks: Vec<Chunk>,
    /// A bit for each chunk that has tiles awake in the next step.
    listed: Vec<AtomicU64>,
    /// The edge model reads D one voxel past where phi is `BAND`, so it needs chunks made earlier.
    make_ahead: bool,
}

impl Awake {
    /// Wakes, for step 0, every chunk in `store` and the tiles that touch it.
    pub fn new(store: &Store, make_ahead: bool) -> Self {
        use rayon::prelude::*;
        let count = store.layout.chunks().len();
        let awake = Self {
            chunks: (0..count).map(|_| Chunk::default()).collect(),
            listed: (0..count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            make_ahead,
        };
        let everything = [[(1 << (store.layout.depth + 2)) - 1; TILE + 2]; TILE + 2];
        let made: Vec<_> = store.made().collect();
        // Waking would make them too, but on one thread where the start is small.
        let around = |&at| Region::voxel(at).grown([1; 3], store.layout.counts).voxels().collect::<Vec<_>>();
        made.par_iter().flat_map(around).for_each(|at| awake.make(store, at));
        made.into_par_iter().for_each(|at| awake.wake(store, at, &everything, 0));
        awake
    }

    /// Lists the chunks woken since the last call, in memory order.
    pub fn drain_into(&self, list: &mut Vec<u32>) {
        list.clear();
        for (index, word) in self.listed.iter().enumerate() {
            let mut bits = word.load(Relaxed);
            if bits != 0 {
                word.store(0, Relaxed);
            }
            while bits != 0 {
                list.push(index as u32 * 64 + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
    }

    /// The tiles of `chunk` to visit in the step of this parity, which go back to sleep.
    #[inline(always)]
    pub fn take(&self, chunk: usize, parity: usize) -> Tiles {
        let words = &self.chunks[chunk].0[parity];
        let tiles = words.each_ref().map(|word| word.load(Relaxed));
        words.iter().for_each(|word| word.store(0, Relaxed));
        tiles
    }

    /// Wakes tiles in and around the chunk at `at` for the step of this parity.
    #[inline(always)]
    pub fn wake(&self, store: &Store, at: [usize; 3], woken: &Woken, parity: usize) {
        let depth = store.layout.depth;
        let any = woken.as_flattened().iter().fold(0, |all, bits| all | bits);
        // For the chunk below, this one and the one above: which bits are theirs, and their lowest z.
        let layers = [(0, 1, depth - 1), (1, (1 << depth) - 1, 0), (depth + 1, 1, 0)];
        for (dz, (first_bit, mask, lowest)) in layers.into_iter().enumerate() {
            if any >> first_bit & mask == 0 {
                continue;
            }
            for (row, columns) in woken.iter().enumerate() {
                let bits = |column: usize| u64::from(columns[column] >> first_bit & mask) << lowest;
                let own = bits(1) | bits(2) << 16 | bits(3) << 32 | bits(4) << 48;
                for (dx, word) in [bits(0) << 48, own, bits(5)].into_iter().enumerate() {
                    if word != 0 {
                        let dy = row.div_ceil(TILE);
                        let target = [at[0] + dx, at[1] + dy, at[2] + dz].map(|index| index.wrapping_sub(1));
                        self.wake_row(store, target, (row + TILE - 1) % TILE, word, parity);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn wake_row(&self, store: &Store, at: [usize; 3], row: usize, bits: u64, parity: usize) {
        let chunks = store.layout.chunks();
        if !chunks.contains(at) {
            return;
        }
        let index = chunks.offset_of(at);
        let word = &self.chunks[index].0[parity][row];
        if word.load(Relaxed) & bits == bits {
            return;
        }
        word.fetch_or(bits, Relaxed);
        let (listed, bit) = (&self.listed[index / 64], 1 << (index % 64));
        if listed.load(Relaxed) & bit == 0 {
            listed.fetch_or(bit, Relaxed);
            self.make(store, at);
        }
    }

    #[inline(never)]
    fn make(&self, store: &Store, at: [usize; 3]) {
        store.make(at);
        if self.make_ahead {
            for margin in [[1, 0, 0], [0, 1, 0], [0, 0, 1]] {
                Region::voxel(at)
                    .grown(margin, store.layout.counts)
                    .voxels()
                    .for_each(|near| store.make(near));
            }
        }
    }
}
