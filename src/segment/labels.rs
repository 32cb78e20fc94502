//! Divides the inside among labels, cutting touching objects at the neck between them.
//!
//! This is a watershed of the depth below the surface. Everything is done in voxel order, so the
//! order of the seeds cannot matter.

use std::collections::{HashMap, VecDeque};

use rayon::prelude::*;

use super::Start;
use super::distance::distance_from;
use crate::volume::{Patch, Region};

/// A narrowing to this share of an object's depth is not yet a neck.
const NO_NECK: f32 = 0.85;
/// In voxels.
const SLIVER: f32 = 2.5;

/// The label of each voxel inside `phi`. Where each label had its own evolution, `claims` gives the one that
/// reached a voxel, or 0 if several did.
pub fn divide(phi: &Patch<f32>, start: &Start, claims: Option<&Patch<u32>>, spacing: [f64; 3]) -> Patch<u32> {
    let (shape, region) = (phi.shape, phi.bounds_of(|value| value < 0.0).grown([1; 3], phi.shape));
    // In quarters of the smallest spacing; 0 is outside.
    let depths = distance_from(shape, region, spacing, |at| phi.get(at) >= 0.0)
        .map(|depth| (depth * 4.0) as u16)
        .values;
    let mut owners = Patch::from_slices(shape, region, 0, |slice, out| {
        for (at, out) in slice.voxels().zip(out).filter(|(at, _)| phi.get(*at) < 0.0) {
            *out = start.mask.as_ref().map_or(0, |mask| mask.label_at(at));
        }
    });
    let mut seeds = start.seeds.clone();
    seeds.sort_by_key(|seed| seed.label);
    for seed in seeds {
        // A seed's own voxel may have ended up outside, as a dark speck in its object.
        let mut near: Vec<_> = seed.ball(3.0, shape, spacing).filter(|&at| phi.get(at) < 0.0).collect();
        near.sort_by_key(|at| (0..3).map(|axis| at[axis].abs_diff(seed.voxel()[axis])).sum::<usize>());
        if let Some(&at) = near.first() {
            owners.values[region.offset_of(at)] = seed.label;
        }
    }

    let mut flood = Flood { region, depths: &depths, owners: &mut owners.values };
    flood.climb();
    if let Some(claims) = claims {
        // Labels that spread over the same object differ by slivers along its surface, which prove nothing.
        let contested = distance_from(shape, region, [1.0; 3], |at| phi.get(at) < 0.0 && claims.get(at) == 0);
        for ((at, owner), distance) in region.voxels().zip(&mut *flood.owners).zip(contested.values) {
            if distance > SLIVER && phi.get(at) < 0.0 {
                *owner = claims.get(at);
            }
        }
    }
    flood.level();
    flood.descend(1);
    // Pieces that were pinched off go to the nearest label.
    if depths.iter().zip(&*flood.owners).any(|(&depth, &owner)| depth > 0 && owner == 0) {
        flood.descend(0);
    }
    owners
}

struct Flood<'a> {
    region: Region,
    depths: &'a [u16],
    owners: &'a mut [u32],
}

impl Flood<'_> {
    /// The owned voxels that have an unowned neighbour.
    fn frontier(&self) -> Vec<usize> {
        let has_room = |offset| {
            self.region.neighbours(self.region.position_of(offset)).any(|(_, near)| self.owners[near] == 0)
        };
        (0..self.owners.len())
            .into_par_iter()
            .with_min_len(1 << 16)
            .filter(|&offset| self.owners[offset] != 0 && has_room(offset))
            .collect()
    }

    /// Takes each label to the deepest place above it, so that a click near an object's edge holds its middle.
    fn climb(&mut self) {
        let mut queue: VecDeque<usize> = self.frontier().into();
        while let Some(offset) = queue.pop_front() {
            for (_, near) in self.region.neighbours(self.region.position_of(offset)) {
                if self.owners[near] == 0 && self.depths[near] > self.depths[offset] {
                    self.owners[near] = self.owners[offset];
                    queue.push_back(near);
                }
            }
        }
    }

    /// Spreads each label, all at one pace, over what is nearly as deep as its own middle. So where there
    /// is no neck between two labels they meet midway, and the deeper does not take all.
    fn level(&mut self) {
        let mut queue: VecDeque<usize> = self.frontier().into();
        let mut deepest = HashMap::new();
        for (&owner, &depth) in self.owners.iter().zip(self.depths).filter(|(owner, _)| **owner != 0) {
            deepest.entry(owner).and_modify(|most: &mut u16| *most = depth.max(*most)).or_insert(depth);
        }
        while let Some(offset) = queue.pop_front() {
            let least = (f32::from(deepest[&self.owners[offset]]) * NO_NECK).max(1.0) as u16;
            for (_, near) in self.region.neighbours(self.region.position_of(offset)) {
                if self.owners[near] == 0 && self.depths[near] >= least {
                    self.owners[near] = self.owners[offset];
                    queue.push_back(near);
                }
            }
        }
    }

    /// Spreads the labels over voxels at least `shallowest` deep, deepest first.
    fn descend(&mut self, shallowest: u16) {
        let deepest = self.depths.iter().copied().max().unwrap_or(0);
        let mut queues = vec![VecDeque::new(); usize::from(deepest) + 1];
        self.frontier()
            .into_iter()
            .for_each(|offset| queues[usize::from(self.depths[offset])].push_back(offset));
        for level in (0..=deepest).rev() {
            while let Some(offset) = queues[usize::from(level)].pop_front() {
                for (_, near) in self.region.neighbours(self.region.position_of(offset)) {
                    if self.owners[near] == 0 && self.depths[near] >= shallowest {
                        self.owners[near] = self.owners[offset];
                        queues[usize::from(self.depths[near].min(level))].push_back(near);
                    }
                }
            }
        }
    }
}
