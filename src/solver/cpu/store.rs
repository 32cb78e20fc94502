//! phi and D in chunks of 16x16x16 voxels, each made when the surface first comes near it.
//!
//! A chunk is 4x4 columns, and a column a stack of tiles of 4x4x1 voxels: one vector, one cache line.
//! Chunks that were never made all share slot 0, in which phi is `BAND`.

use std::array::from_fn;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use memmap2::MmapMut;
use rayon::prelude::*;

use crate::solver::BAND;
use crate::solver::weights::mark_blocked;
use crate::volume::{Field, Patch, Region};
use crate::{Result, host_memory};

/// Voxels along x and y in a chunk, and at most along z.
pub const CHUNK: usize = 16;
/// Voxels along x and y in a tile, and columns along each in a chunk.
pub const TILE: usize = 4;

pub type Tile = [f32; TILE * TILE];
/// How often each voxel of a tile has changed side, up to 3: the ones and the twos.
pub type Flips = [u16; 2];

/// How a volume is cut into chunks.
#[derive(Clone, Copy)]
pub struct Layout {
    pub shape: [usize; 3],
    /// Chunks along each axis.
    pub counts: [usize; 3],
    /// Voxels along z in a chunk; fewer than 16 where that wastes less.
    pub depth: usize,
}

impl Layout {
    pub fn new(shape: [usize; 3]) -> Self {
        let counts = shape.map(|size| size.div_ceil(CHUNK));
        Self { shape, counts, depth: shape[2].div_ceil(counts[2]) }
    }

    pub fn chunks(&self) -> Region {
        Region::whole(self.counts)
    }

    pub fn tiles_per_chunk(&self) -> usize {
        TILE * TILE * self.depth
    }

    fn chunk_shape(&self) -> [usize; 3] {
        [CHUNK, CHUNK, self.depth]
    }

    /// The voxels of a box of chunks.
    pub fn voxels_of(&self, chunks: Region) -> Region {
        let size = self.chunk_shape();
        let corner = |at: [usize; 3]| from_fn(|axis| (at[axis] * size[axis]).min(self.shape[axis]));
        Region { start: corner(chunks.start), end: corner(chunks.end) }
    }

    /// The chunks that hold any of `voxels`.
    pub fn chunks_of(&self, voxels: Region) -> Region {
        let size = self.chunk_shape();
        Region {
            start: from_fn(|axis| voxels.start[axis] / size[axis]),
            end: from_fn(|axis| voxels.end[axis].div_ceil(size[axis])),
        }
    }

    /// The tile that holds a chunk's voxel, and the lane of that voxel.
    fn place_of(&self, [x, y, z]: [usize; 3]) -> (usize, usize) {
        ((y / TILE * TILE + x / TILE) * self.depth + z, y % TILE * TILE + x % TILE)
    }
}

/// Room for one value a tile, whose pages stay untouched until they are used.
pub struct Arena<T> {
    _pages: MmapMut,
    pub first: *mut T,
}

// SAFETY: an arena is plain memory; `Store` says who may write which part when.
unsafe impl<T> Send for Arena<T> {}
unsafe impl<T> Sync for Arena<T> {}

impl<T> Arena<T> {
    /// `stagger` keeps the same tile of different arenas out of the same cache set.
    fn new(tiles: usize, stagger: usize) -> Result<Self> {
        let bytes = (tiles + stagger) * size_of::<T>();
        let mut pages = MmapMut::map_anon(bytes).map_err(|_| host_memory::shortage(bytes as u64))?;
        // Only advice: slots are handed out in order, so huge pages waste nothing and save faults.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        let first = pages.as_mut_ptr().cast::<T>().wrapping_add(stagger);
        Ok(Self { _pages: pages, first })
    }
}

/// The two phi buffers, D and the flip counts. All four use the same tile numbers.
///
/// A slot is written by the thread that claimed it until it is published in `slots`. After that,
/// a step reads one phi buffer, and only the thread that steps a chunk writes it in the other.
pub struct Store<'a> {
    pub layout: Layout,
    pub phi: [Arena<Tile>; 2],
    pub speed: Arena<Tile>,
    pub flips: Arena<Flips>,
    /// Each chunk's first tile.
    slots: Vec<AtomicUsize>,
    claimed: Vec<AtomicBool>,
    used: AtomicUsize,
    speed_field: &'a dyn Field<f32>,
}

impl<'a> Store<'a> {
    /// The most memory that a store for `shape` can come to use.
    pub fn most_bytes(shape: [usize; 3]) -> u64 {
        let layout = Layout::new(shape);
        let per_chunk = layout.tiles_per_chunk() * (3 * size_of::<Tile>() + size_of::<Flips>()) + 100;
        (layout.chunks().len() + 1) as u64 * per_chunk as u64
    }

    /// Holds `phi` in the first buffer. It is freed before D is made, to keep the peak down.
    pub fn new(phi: Patch<f32>, speed_field: &'a dyn Field<f32>) -> Result<Self> {
        let layout = Layout::new(phi.shape);
        let (chunks, tiles) = (layout.chunks().len(), layout.tiles_per_chunk());
        let all_tiles = (chunks + 1) * tiles;
        let store = Self {
            layout,
            phi: [Arena::new(all_tiles, 0)?, Arena::new(all_tiles, 21)?],
            speed: Arena::new(all_tiles, 42)?,
            flips: Arena::new(all_tiles, 0)?,
            slots: (0..chunks).map(|_| AtomicUsize::new(0)).collect(),
            claimed: (0..chunks).map(|_| AtomicBool::new(false)).collect(),
            used: AtomicUsize::new(tiles),
            speed_field,
        };
        store.phi.iter().for_each(|buffer| store.clear(buffer, 0));

        let covered = layout.chunks_of(phi.region);
        let place = |index| {
            let at = covered.position_of(index);
            let voxels = layout.voxels_of(Region::voxel(at));
            let values = &mut [0.0; CHUNK * CHUNK * CHUNK][..voxels.len()];
            phi.fill(voxels, values);
            values.iter().any(|&value| value != BAND).then_some(())?;
            let slot = store.claim(at)?;
            store.scatter(&store.phi[0], slot, voxels, values);
            Some((at, slot))
        };
        let placed: Vec<_> = (0..covered.len()).into_par_iter().filter_map(place).collect();
        drop(phi);
        placed.into_par_iter().for_each(|(at, slot)| store.complete(at, slot));
        Ok(store)
    }

    /// The first tile of the chunk at `at`; 0 if it was never made.
    pub fn slot(&self, at: [usize; 3]) -> usize {
        self.slots[self.layout.chunks().offset_of(at)].load(Acquire)
    }

    /// Makes the chunk at `at`, unless some thread has begun to. Until then its phi reads the same from slot 0.
    pub fn make(&self, at: [usize; 3]) {
        if let Some(slot) = self.claim(at) {
            self.clear(&self.phi[0], slot);
            self.complete(at, slot);
        }
    }

    /// The chunks made so far.
    pub fn made(&self) -> impl Iterator<Item = [usize; 3]> {
        self.layout.chunks().voxels().filter(|&at| self.slot(at) != 0)
    }

    /// The phi in buffer `current`. The rest is freed first, to keep the peak down.
    pub fn into_patch(self, current: usize) -> Patch<f32> {
        let chunks = self.made().fold(Region::EMPTY, |bounds, at| bounds.union(Region::voxel(at)));
        let Self { layout, phi, speed, flips, slots, .. } = self;
        let phi = phi.into_iter().nth(current).expect("there are two buffers");
        drop((speed, flips));
        let phi = &phi;
        Patch::from_slices(layout.shape, layout.voxels_of(chunks), BAND, |slice, values| {
            for ([first, y, z], row) in slice.rows().zip(values.chunks_mut(slice.shape()[0])) {
                for (x, run) in (first..).step_by(TILE).zip(row.chunks_mut(TILE)) {
                    let chunk = layout.chunks().offset_of([x / CHUNK, y / CHUNK, z / layout.depth]);
                    let (tile, lane) = layout.place_of([x % CHUNK, y % CHUNK, z % layout.depth]);
                    // SAFETY: the tile lies in a published slot, and nothing writes any more.
                    let tile = unsafe { &*phi.first.add(slots[chunk].load(Relaxed) + tile) };
                    run.iter_mut().zip(&tile[lane..lane + TILE]).for_each(|(out, &value)| *out = value);
                }
            }
        })
    }

    fn claim(&self, at: [usize; 3]) -> Option<usize> {
        let claimed = &self.claimed[self.layout.chunks().offset_of(at)];
        let first = !claimed.load(Relaxed) && !claimed.swap(true, Relaxed);
        first.then(|| self.used.fetch_add(self.layout.tiles_per_chunk(), Relaxed))
    }

    /// Fills in the second phi buffer and D, and publishes the slot.
    fn complete(&self, at: [usize; 3], slot: usize) {
        self.clear(&self.phi[1], slot);
        let voxels = self.layout.voxels_of(Region::voxel(at));
        let values = &mut [0.0; CHUNK * CHUNK * CHUNK][..voxels.len()];
        self.speed_field.fill(voxels, values);
        mark_blocked(values);
        self.scatter(&self.speed, slot, voxels, values);
        self.slots[self.layout.chunks().offset_of(at)].store(slot, Release);
    }

    fn clear(&self, arena: &Arena<Tile>, slot: usize) {
        self.write(arena, slot, |tiles| tiles.fill([BAND; TILE * TILE]));
    }

    /// Stores a chunk's `values`, x fastest. Lanes past the volume's edge are never used.
    fn scatter(&self, arena: &Arena<Tile>, slot: usize, voxels: Region, values: &[f32]) {
        let shape = voxels.shape();
        self.write(arena, slot, |tiles| {
            for ([_, y, z], row) in Region::whole(shape).rows().zip(values.chunks(shape[0])) {
                for (column, run) in row.chunks(TILE).enumerate() {
                    let (tile, lane) = self.layout.place_of([column * TILE, y, z]);
                    tiles[tile][lane..lane + TILE].iter_mut().zip(run).for_each(|(out, &value)| *out = value);
                }
            }
        });
    }

    fn write(&self, arena: &Arena<Tile>, slot: usize, write: impl FnOnce(&mut [Tile])) {
        // SAFETY: the arena has a slot for every chunk, and callers pass one that they claimed and have
        // not yet published, so no other thread knows of it.
        write(unsafe {
            std::slice::from_raw_parts_mut(arena.first.add(slot), self.layout.tiles_per_chunk())
        });
    }
}
