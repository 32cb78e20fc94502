//! One step of one chunk's awake tiles.

use std::mem::MaybeUninit;

use fearless_simd::{prelude::*, u32x16};

use super::around::{FIRST_COLUMN, FIRST_ROW, Site, Surroundings};
use super::awake::{Awake, Tiles, Woken};
use super::rule::{drive, next_phi};
use super::store::{CHUNK, Store, TILE};
use crate::solver::Weights;
use crate::solver::engine::Round;
use crate::volume::Region;

/// The lanes of a tile that the tiles at x - 1, x and x + 1 read; likewise for y.
const FACING_X: [u16; 3] = [FIRST_COLUMN, u16::MAX, FIRST_COLUMN << 3];
const FACING_Y: [u16; 3] = [FIRST_ROW, u16::MAX, FIRST_ROW << 12];
/// A tile's step is one long chain, of which a processor can overlap little with the next. So this many
/// tiles go through its first half before any goes on.
const BATCH: usize = 8;

/// For each column, and for the 3x3 columns around it, the heights at which a voxel that the other reads has changed.
type Reach<S> = [u32x16<S>; TILE * TILE];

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

impl Step<'_> {
    #[inline(always)]
    pub fn chunk<S: Simd, const EDGE: bool>(&self, simd: S, chunk: usize, round: &mut Round) {
        let layout = &self.store.layout;
        let at = layout.chunks().position_of(chunk);
        let shape = layout.voxels_of(Region::voxel(at)).shape();
        let mut sites = [Site::default(); TILE * TILE * CHUNK];
        let (sites, heights) = list(self.awake.take(chunk, self.parity), shape, &mut sites);
        round.visited += (sites.len() * TILE * TILE) as u64;

        let surroundings = Surroundings::new(self.store, at, shape[2], heights);
        let mut reach = [u32x16::splat(simd, 0); TILE * TILE];
        for first in (0..sites.len()).step_by(BATCH) {
            let batch = sites[first..].split_at(BATCH.min(sites.len() - first));
            if surroundings.borders.is_some() {
                self.batch::<S, EDGE, true>(simd, &surroundings, batch, &mut reach, round);
            } else {
                self.batch::<S, EDGE, false>(simd, &surroundings, batch, &mut reach, round);
            }
        }

        let woken = woken_by(&reach);
        if woken != Woken::default() {
            round.last_change = self.number;
            self.awake.wake(self.store, at, &woken, 1 - self.parity);
        }
    }

    #[inline(always)]
    fn batch<S: Simd, const EDGE: bool, const BORDER: bool>(
        &self,
        simd: S,
        surroundings: &Surroundings,
        (sites, later): (&[Site], &[Site]),
        reach: &mut Reach<S>,
        round: &mut Round,
    ) {
        let (from, to) = (self.store.phi[self.parity].first, self.store.phi[1 - self.parity].first);
        let (speed, flips, weights) = (self.store.speed.first, self.store.flips.first, *self.weights);
        let borders =
            |site: Site| surroundings.borders.as_ref().filter(|_| BORDER).map(|all| all[site.column()]);

        let mut halfway = [const { MaybeUninit::uninit() }; BATCH];
        for (&site, out) in sites.iter().zip(&mut halfway) {
            let around = surroundings.around(simd, from, site, borders(site));
            let (phi, speed) = (around.star(), surroundings.around(simd, speed, site, borders(site)).star());
            out.write((phi, speed, drive::<S, EDGE>(simd, &phi, &around.twist(), &speed, &weights)));
        }
        // SAFETY: the loop above wrote one for each site.
        let halfway = unsafe { halfway[..sites.len()].assume_init_ref() };

        let facing = u32x16::from_fn(simd, |lane| u32::from(FACING_X[lane % 3] & FACING_Y[lane / 3 % 3]));
        let (mut gained, mut any_fresh) = (0, 0);
        let mut later = later.iter();
        for (&site, (phi, speed_here, drive)) in sites.iter().zip(halfway) {
            // This half reads no memory, so the next batch's can be on its way.
            if let Some(&next) = later.next() {
                surroundings.prefetch(next, [from, speed], to);
            }
            let after = next_phi::<S, EDGE>(simd, phi, speed_here, *drive, &weights);
            let tile = surroundings.tile(site);
            // SAFETY: the tile is in this chunk's slot, which only this thread steps; nobody reads `to` now.
            let (out, [ones, twos]) = unsafe { (&mut *to.add(tile), &mut *flips.add(tile)) };
            after.store_array(out);

            let exists = borders(site).map_or(u16::MAX, |borders| borders.exists);
            let changed = after.simd_ne(phi.here).to_bitmask() as u16 & exists;
            let reach = &mut reach[site.column()];
            *reach = (facing & u32::from(changed)).simd_eq(0).select(*reach, *reach | 1 << site.z());

            let was_inside = phi.here.simd_lt(0.0).to_bitmask() as u16 & exists;
            let is_inside = after.simd_lt(0.0).to_bitmask() as u16 & exists;
            gained += i64::from(is_inside.count_ones()) - i64::from(was_inside.count_ones());
            let fresh = (was_inside ^ is_inside) & !(*ones & *twos);
            (*ones, *twos) = (*ones ^ fresh, *twos ^ (*ones & fresh));
            any_fresh |= fresh;
        }
        round.gained += gained;
        if any_fresh != 0 {
            round.last_fresh_flip = self.number;
        }
    }
}

/// Lists the awake tiles within a chunk of `shape` voxels. Also gives a bit for each height at which there is one.
#[inline(always)]
fn list(awake: Tiles, [width, height, depth]: [usize; 3], sites: &mut [Site]) -> (&[Site], u16) {
    let in_row = (0x0001_0001_0001_0001_u64 * ((1 << depth) - 1)) >> (CHUNK * (TILE - width.div_ceil(TILE)));
    let (mut count, mut heights) = (0, 0);
    for (y, row) in (0..).zip(awake).take(height.div_ceil(TILE)) {
        let mut left = row & in_row;
        heights |= left | left >> 16 | left >> 32 | left >> 48;
        while left != 0 {
            sites[count] = Site(y * 64 + left.trailing_zeros() as u8);
            (count, left) = (count + 1, left & (left - 1));
        }
    }
    (&sites[..count], heights as u16)
}

#[inline(always)]
fn woken_by<S: Simd>(reach: &Reach<S>) -> Woken {
    let mut woken = Woken::default();
    for (column, reach) in reach.iter().enumerate() {
        for (near, &layers) in reach.as_slice()[..9].iter().enumerate() {
            let (dx, dy) = (near % 3, near / 3);
            // The stencil has no corners, so a diagonal column wakes at the same z only.
            let beside = if dx == 1 || dy == 1 { layers | layers << 2 } else { 0 };
            woken[column / TILE + dy][column % TILE + dx] |= layers << 1 | beside;
        }
    }
    woken
}
