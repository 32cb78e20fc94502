//! What a model works with: the scan, the limits, and evolutions in the scan's own coordinates.

use serde_json::{Map, Value};

use super::limits::Barriers;
use super::smooth::Smoothed;
use super::{Candidates, Start};
use crate::Result;
use crate::solver::{Evolved, Motion, Plan, Solver, Until};
use crate::volume::{Field, Patch, Region, Scan};

/// The least phi of a blocked voxel, as in the rule.
const BLOCKED: f32 = 0.5;

pub(super) struct Stage<'a, 'run, 'progress> {
    pub scan: &'a Scan,
    /// The scan after `--smooth`.
    pub image: Smoothed<'a>,
    /// The scan's spacing and the user's curvature weight, for a speed within -1 to 1.
    pub motion: Motion,
    /// The user's stop rule.
    pub until: Until,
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

impl Stage<'_, '_, '_> {
    pub fn shape(&self) -> [usize; 3] {
        self.scan.grid.shape
    }

    /// The phi to begin with, in which blocked voxels are outside.
    pub fn first_phi(&self, start: &Start) -> Patch<f32> {
        let mut phi = start.phi(self.shape(), self.motion.spacing, self.motion.curvature);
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
        let plan = Plan { motion, until, max_voxels: self.barriers.max_voxels };
        let evolved = self.solver.evolve(phi, &Confined { speed, barriers: self.barriers, domain }, &plan)?;
        Ok(Evolved {
            phi: Patch { shape, region: evolved.phi.region.shifted(domain.start), ..evolved.phi },
            ..evolved
        })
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
