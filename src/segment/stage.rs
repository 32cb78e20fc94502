//! What a model works with: the scan, the limits, and evolutions in the scan's own coordinates.

use serde_json::{Map, Value};

use super::limits::Barriers;
use super::smooth::Smoothed;
use super::{Candidates, Start};
use crate::Result;
use crate::solver::{BAND, BLOCKED, Evolved, Motion, Plan, Solver, StoppedBy, Until};
use crate::volume::{Field, Patch, Region, Scan};

/// A growing box leaves this much room around the surface, in smallest spacings, and a quarter of its size.
const LEAST_ROOM: f64 = 12.0;

pub(super) struct Stage<'a, 'run, 'progress> {
    pub scan: &'a Scan,
    /// The scan after `--smooth`.
    pub image: Smoothed<'a>,
    /// The scan's spacing and the user's curvature weight, for a speed within -1 to 1.
    pub motion: Motion,
    /// What sets a seed's default radius.
    pub seed_curvature: f64,
    /// The user's stop rule.
    pub until: Until,
    /// The user's limit on the volume.
    pub max_voxels: Option<u64>,
    pub barriers: &'run Barriers<'a>,
    pub solver: &'run mut Solver<'progress>,
}

/// What a model made of a start.
pub(super) struct Fit<'a> {
    pub evolved: Evolved,
    /// The D of the evolution that gave the result.
    pub speed: Box<dyn Field<f32> + 'a>,
    /// The model's values, given or found.
    pub parameters: Map<String, Value>,
    pub candidates: Vec<Candidates>,
}

impl<'a> Fit<'a> {
    pub fn new(evolved: Evolved, speed: impl Field<f32> + 'a, parameters: Map<String, Value>) -> Self {
        Self { evolved, speed: Box::new(speed), parameters, candidates: Vec::new() }
    }
}

impl Stage<'_, '_, '_> {
    pub fn shape(&self) -> [usize; 3] {
        self.scan.grid.shape
    }

    /// The phi to begin with, in which blocked voxels are outside.
    pub fn first_phi(&self, start: &Start) -> Patch<f32> {
        let mut phi = start.phi(self.shape(), self.motion.spacing, self.seed_curvature);
        phi.change_slices(|slice, values| {
            let blocked = values
                .iter_mut()
                .zip(self.barriers.admit(self.scan, slice))
                .filter(|(_, admitted)| !admitted);
            blocked.for_each(|(value, _)| *value = value.max(BLOCKED));
        });
        phi
    }

    /// One evolution under the limits, on the part of the scan that is `within` them and this box.
    /// The surface meets the box's faces at right angles.
    pub fn evolve(
        &mut self,
        phi: Patch<f32>,
        speed: &dyn Field<f32>,
        within: Region,
        motion: Motion,
        until: Until,
    ) -> Result<Evolved> {
        let (shape, domain) = (phi.shape, within.intersection(self.barriers.domain));
        let kept = phi.region.intersection(domain);
        let phi = phi.restricted_to(kept);
        let local =
            |corner: [usize; 3]| std::array::from_fn(|axis| corner[axis].saturating_sub(domain.start[axis]));
        let phi = Patch {
            shape: domain.shape(),
            region: Region { start: local(kept.start), end: local(kept.end) },
            ..phi
        };
        let plan = Plan { motion, until, max_voxels: self.max_voxels };
        let evolved = self.solver.evolve(phi, &Confined { speed, barriers: self.barriers, domain }, &plan)?;
        Ok(Evolved {
            phi: Patch { shape, region: evolved.phi.region.shifted(domain.start), ..evolved.phi },
            ..evolved
        })
    }

    /// As [`Stage::evolve`], in a box that grows whenever the surface reaches it, so that the cost follows
    /// the object and not the scan. Once more than `most` voxels are inside, the box grows no further.
    pub fn evolve_nearby(
        &mut self,
        mut phi: Patch<f32>,
        speed: &dyn Field<f32>,
        motion: Motion,
        until: Until,
        most: u64,
    ) -> Result<Evolved> {
        let (shape, domain, mut iterations) = (phi.shape, self.barriers.domain, 0);
        let mut bounds = phi.bounds_of(|value| value < 0.0);
        loop {
            let margin = std::array::from_fn(|axis| {
                (LEAST_ROOM / motion.spacing[axis]).max(4.0) as usize + bounds.shape()[axis] / 4
            });
            let within =
                if bounds.is_empty() { domain } else { bounds.grown(margin, shape).intersection(domain) };
            let evolved = self.evolve(phi, speed, within, motion, until)?;
            iterations += evolved.iterations;
            bounds = evolved.phi.bounds_of(|value| value < 0.0);
            if self.has_room(bounds, within) || evolved.voxels > most || evolved.stopped_by != StoppedBy::Rest
            {
                return Ok(Evolved { iterations, ..evolved });
            }
            phi = evolved.phi;
        }
    }

    /// Whether a surface around `bounds` is clear of those faces of `within` that are not the limits' own.
    pub fn has_room(&self, bounds: Region, within: Region) -> bool {
        let band = bounds.grown([BAND as usize; 3], self.shape()).intersection(self.barriers.domain);
        within.union(band) == within
    }

    pub fn is_too_large(&self, voxels: u64) -> bool {
        self.max_voxels.is_some_and(|most| voxels > most)
    }

    /// Does `work` under another limit on the volume than the user's.
    pub fn with_max_voxels<T>(&mut self, most: Option<u64>, work: impl FnOnce(&mut Self) -> T) -> T {
        let own = std::mem::replace(&mut self.max_voxels, most);
        let result = work(self);
        self.max_voxels = own;
        result
    }

    /// The user's number of steps, or else [`Stage::slowed`].
    pub fn unless_counted(&self, slowed: (u32, f64)) -> Until {
        if self.until == Until::Rest { self.slowed(slowed) } else { self.until }
    }

    /// Until `steps` steps change the volume by under `fraction`; more where slices are thick, and slow to cross.
    pub fn slowed(&self, (steps, fraction): (u32, f64)) -> Until {
        let thickest = self.motion.spacing.into_iter().fold(1.0, f64::max);
        Until::Slowed { steps: (f64::from(steps) * thickest.min(10.0)) as u32, fraction }
    }
}

/// The part of `speed` in `domain`, with barred voxels blocked.
pub(super) struct Confined<'a> {
    pub speed: &'a dyn Field<f32>,
    pub barriers: &'a Barriers<'a>,
    pub domain: Region,
}

impl Field<f32> for Confined<'_> {
    fn shape(&self) -> [usize; 3] {
        self.domain.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        let region = region.shifted(self.domain.start);
        self.speed.fill(region, out);
        self.barriers.block(region, out);
    }
}
