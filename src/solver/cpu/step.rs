//! One step of one chunk's awake tiles.

use fearless_simd::{f32x16, mask32x16, prelude::*};

use super::awake::{Awake, Woken};
use super::rule::{Star, next_phi};
use super::store::{CHUNK, Store, TILE, Tile};
use crate::solver::Weights;
use crate::solver::engine::Round;

const FIRST_COLUMN: u16 = 0x1111;
const FIRST_ROW: u16 = 0x000f;
/// The lanes of a tile that the tiles at x - 1, x and x + 1 read; likewise for y.
const FACING_X: [u16; 3] = [FIRST_COLUMN, u16::MAX, FIRST_COLUMN << 3];
const FACING_Y: [u16; 3] = [FIRST_ROW, u16::MAX, FIRST_ROW << 12];

/// The first tile of each column in and around a chunk, as `[y + 1][x + 1]`.
type Columns = [[usize; TILE + 2]; TILE + 2];

/// What a step works on.
pub struct Step<'a> {
    pub store: &'a Store<'a>,
    pub awake: &'a Awake,
    pub weights: &'a Weights,
    /// The phi buffer to read.
    pub parity: usize,
    /// Within the round, from 1.
    pub number: u32,
}

/// The lanes of a tile that have a neighbour inside the volume, below and above, along x and y.
#[derive(Clone, Copy)]
struct Borders {
    has_low: [u16; 2],
    has_high: [u16; 2],
    exists: u16,
}

impl Borders {
    /// For the tile whose first voxel is `corner`, which is in the volume.
    #[inline(always)]
    fn new(corner: [usize; 2], shape: [usize; 3]) -> Self {
        let lanes_before = |axis: usize, end: usize| {
            let count = (end - corner[axis]).min(TILE);
            (if axis == 0 { ((1_u32 << count) - 1) * 0x1111 } else { (1 << (TILE * count)) - 1 }) as u16
        };
        Self {
            has_low: [0, 1]
                .map(|axis| if corner[axis] == 0 { ![FIRST_COLUMN, FIRST_ROW][axis] } else { u16::MAX }),
            has_high: [0, 1].map(|axis| lanes_before(axis, shape[axis] - 1)),
            exists: lanes_before(0, shape[0]) & lanes_before(1, shape[1]),
        }
    }

    #[inline(always)]
    fn is_clear(&self) -> bool {
        self.has_low[0] & self.has_low[1] & self.has_high[0] & self.has_high[1] == u16::MAX
    }
}

impl Step<'_> {
    #[inline(always)]
    pub fn chunk<S: Simd, const EDGE: bool>(&self, simd: S, chunk: usize, round: &mut Round) {
        let layout = &self.store.layout;
        let at = layout.chunks().position_of(chunk);
        let tiles = self.awake.take(chunk, self.parity);
        let depth = layout.depth.min(layout.shape[2] - at[2] * layout.depth);
        let occupied = tiles.iter().fold(0, |all, row| all | row);
        let reaches = |z: usize| occupied & (0x0001_0001_0001_0001 << z) != 0;

        // Past the volume's first and last slice, a tile is its own neighbour.
        let own = self.columns(at, 0);
        let below = if at[2] > 0 && reaches(0) {
            &self.columns([at[0], at[1], at[2] - 1], layout.depth - 1)
        } else {
            &own
        };
        let above = match (reaches(depth - 1), at[2] + 1 < layout.counts[2]) {
            (true, true) => &self.columns([at[0], at[1], at[2] + 1], 0),
            (true, false) => &self.columns(at, depth - 1),
            (false, _) => &own,
        };

        let mut woken: Woken = Default::default();
        let mut anything_changed = false;
        for (y, row) in tiles.into_iter().enumerate() {
            for x in 0..TILE {
                let awake = (row >> (16 * x)) as u32 & ((1 << depth) - 1);
                let corner = [at[0] * CHUNK + x * TILE, at[1] * CHUNK + y * TILE];
                if awake == 0 || corner[0] >= layout.shape[0] || corner[1] >= layout.shape[1] {
                    continue;
                }
                let column = Column {
                    x,
                    y,
                    depth,
                    own: &own,
                    below,
                    above,
                    borders: Borders::new(corner, layout.shape),
                };
                let reach = if column.borders.is_clear() {
                    self.column::<S, EDGE, false>(simd, &column, awake, round)
                } else {
                    self.column::<S, EDGE, true>(simd, &column, awake, round)
                };
                anything_changed |= reach[1][1] != 0;
                for (dy, reach) in reach.into_iter().enumerate() {
                    for (dx, layers) in reach.into_iter().enumerate() {
                        // The stencil has no corners, so a diagonal column wakes at the same z only.
                        let beside = if dx == 1 || dy == 1 { layers | layers << 2 } else { 0 };
                        woken[y + dy][x + dx] |= layers << 1 | beside;
                    }
                }
            }
        }
        if anything_changed {
            round.last_change = self.number;
            self.awake.wake(self.store, at, &woken, 1 - self.parity);
        }
    }

    /// The tiles at height `z` in and around the chunk at `at`.
    #[inline(always)]
    fn columns(&self, at: [usize; 3], z: usize) -> Columns {
        let layout = &self.store.layout;
        let near = |axis: usize, side: usize| (at[axis] + side).clamp(1, layout.counts[axis]) - 1;
        let mut slots = [[0; 3]; 3];
        for (dy, slots) in slots.iter_mut().enumerate() {
            for (dx, slot) in slots.iter_mut().enumerate() {
                *slot = self.store.slot([near(0, dx), near(1, dy), at[2]]) + z;
            }
        }
        let mut columns = Columns::default();
        for (y, row) in (TILE - 1..).zip(&mut columns) {
            for (x, first) in (TILE - 1..).zip(row) {
                *first = slots[y / TILE][x / TILE] + (y % TILE * TILE + x % TILE) * layout.depth;
            }
        }
        columns
    }

    /// Steps a column's `awake` tiles. For each column around it, gives the heights at which a voxel
    /// that the other reads has changed.
    #[inline(always)]
    fn column<S: Simd, const EDGE: bool, const BORDER: bool>(
        &self,
        simd: S,
        column: &Column,
        mut awake: u32,
        round: &mut Round,
    ) -> [[u32; 3]; 3] {
        let facing = fearless_simd::u32x16::from_fn(simd, |lane| {
            u32::from(FACING_X[lane % 3] & FACING_Y[lane / 3 % 3])
        });
        let mut reach = fearless_simd::u32x16::splat(simd, 0);
        let (from, to) = (self.store.phi[self.parity].first, self.store.phi[1 - self.parity].first);
        round.visited += u64::from(awake.count_ones()) * (TILE * TILE) as u64;
        while awake != 0 {
            let z = awake.trailing_zeros() as usize;
            awake &= awake - 1;
            let levels = [
                if z == 0 { (column.below, 0) } else { (column.own, z - 1) },
                (column.own, z),
                if z + 1 == column.depth { (column.above, 0) } else { (column.own, z + 1) },
            ];
            let phi = Around::<S, BORDER> { simd, tiles: from, column, levels };
            let speed = Around::<S, BORDER> { tiles: self.store.speed.first, ..phi };
            let star = phi.star();
            let twist = [
                (phi.at(1, 1, 0) - phi.at(-1, 1, 0)) - (phi.at(1, -1, 0) - phi.at(-1, -1, 0)),
                (phi.at(0, 1, 1) - phi.at(0, -1, 1)) - (phi.at(0, 1, -1) - phi.at(0, -1, -1)),
                (phi.at(1, 0, 1) - phi.at(-1, 0, 1)) - (phi.at(1, 0, -1) - phi.at(-1, 0, -1)),
            ];
            let after = next_phi::<S, EDGE>(simd, star, twist, speed.star(), self.weights);
            let tile = phi.tile(0, 0, 0);
            // SAFETY: the tile is in this chunk's slot, which only this thread steps; nobody reads `to` now.
            let (out, [ones, twos]) = unsafe { (&mut *to.add(tile), &mut *self.store.flips.first.add(tile)) };
            after.store_array(out);

            let exists = if BORDER { column.borders.exists } else { u16::MAX };
            let changed = after.simd_ne(star.here).to_bitmask() as u16 & exists;
            reach = (facing & u32::from(changed)).simd_eq(0).select(reach, reach | 1 << z);

            let was_inside = star.here.simd_lt(0.0).to_bitmask() as u16 & exists;
            let is_inside = after.simd_lt(0.0).to_bitmask() as u16 & exists;
            round.gained += i64::from(is_inside.count_ones()) - i64::from(was_inside.count_ones());
            let fresh = (was_inside ^ is_inside) & !(*ones & *twos);
            (*ones, *twos) = (*ones ^ fresh, *twos ^ (*ones & fresh));
            round.last_fresh_flip = if fresh != 0 { self.number } else { round.last_fresh_flip };
        }
        let reach = reach.to_array();
        [0, 3, 6].map(|first| [reach[first], reach[first + 1], reach[first + 2]])
    }
}

/// A column of a chunk, and where its neighbours are.
struct Column<'a> {
    x: usize,
    y: usize,
    depth: usize,
    own: &'a Columns,
    /// The tiles just below and above the chunk.
    below: &'a Columns,
    above: &'a Columns,
    borders: Borders,
}

/// The values around a tile, shifted into its lanes.
#[derive(Clone, Copy)]
struct Around<'a, S, const BORDER: bool> {
    simd: S,
    tiles: *const Tile,
    column: &'a Column<'a>,
    /// For z - 1, z and z + 1: the columns, and the height in them.
    levels: [(&'a Columns, usize); 3],
}

impl<S: Simd, const BORDER: bool> Around<'_, S, BORDER> {
    #[inline(always)]
    fn star(&self) -> Star<f32x16<S>> {
        Star {
            here: self.at(0, 0, 0),
            low: [self.at(-1, 0, 0), self.at(0, -1, 0), self.at(0, 0, -1)],
            high: [self.at(1, 0, 0), self.at(0, 1, 0), self.at(0, 0, 1)],
        }
    }

    /// Each lane's neighbour at this offset.
    #[inline(always)]
    fn at(&self, dx: isize, dy: isize, dz: isize) -> f32x16<S> {
        let here = self.along_y(0, dy, dz);
        match dx {
            -1 => self.or_self(
                self.along_y(-1, dy, dz).slide_within_blocks::<3>(here),
                here,
                self.column.borders.has_low[0],
            ),
            1 => self.or_self(
                here.slide_within_blocks::<1>(self.along_y(1, dy, dz)),
                here,
                self.column.borders.has_high[0],
            ),
            _ => here,
        }
    }

    /// The tile `dx` columns and `dz` layers away, shifted by `dy` voxels.
    #[inline(always)]
    fn along_y(&self, dx: isize, dy: isize, dz: isize) -> f32x16<S> {
        let here = self.load(dx, 0, dz);
        match dy {
            -1 => self.or_self(self.load(dx, -1, dz).slide::<12>(here), here, self.column.borders.has_low[1]),
            1 => self.or_self(here.slide::<4>(self.load(dx, 1, dz)), here, self.column.borders.has_high[1]),
            _ => here,
        }
    }

    /// On the volume's border, a voxel stands in for its missing neighbour.
    #[inline(always)]
    fn or_self(&self, neighbour: f32x16<S>, here: f32x16<S>, has_neighbour: u16) -> f32x16<S> {
        if BORDER {
            mask32x16::from_bitmask(self.simd, has_neighbour.into()).select(neighbour, here)
        } else {
            neighbour
        }
    }

    #[inline(always)]
    fn tile(&self, dx: isize, dy: isize, dz: isize) -> usize {
        let (columns, z) = self.levels[(dz + 1) as usize];
        columns[self.column.y % TILE + (dy + 1) as usize][self.column.x % TILE + (dx + 1) as usize] + z
    }

    #[inline(always)]
    fn load(&self, dx: isize, dy: isize, dz: isize) -> f32x16<S> {
        // SAFETY: the tile is in a published slot, and a step writes neither D nor the phi that it reads.
        f32x16::load_array_ref(self.simd, unsafe { &*self.tiles.add(self.tile(dx, dy, dz)) })
    }
}
