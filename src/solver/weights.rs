//! The equation's coefficients, and the time step that they allow.

use std::array::from_fn;

use crate::{Error, Result};

/// phi is clamped to plus or minus this many voxels.
pub const BAND: f32 = 2.0;
/// A smaller change of phi is no change. This gives an exact fixed point, so tiles can sleep.
pub const REST: f32 = 2.5e-4;

/// The least phi of a blocked voxel.
pub const BLOCKED: f32 = 0.5;

/// Edges may pull at this speed even where no other force is as strong.
const LEAST_PULL: f64 = 0.5;

/// How the surface moves. Lengths and times are in units of the smallest voxel spacing.
#[derive(Clone, Copy, Debug)]
pub struct Motion {
    /// The weight w in `phi_t = (w kappa - D) |grad phi|`.
    pub curvature: f64,
    /// Along x, y and z; the smallest is 1.
    pub spacing: [f64; 3],
    /// No finite |D| is greater.
    pub max_speed: f64,
    /// Makes this a geodesic active contour, with D as its edge map g in 0 to 1.
    pub edge: Option<EdgeForces>,
}

/// The b and a of `phi_t = g (w kappa - b) |grad phi| + a grad g . grad phi`.
#[derive(Clone, Copy, Debug)]
pub struct EdgeForces {
    pub balloon: f64,
    pub attraction: f64,
}

/// A [`Motion`] and a time step, as the per-voxel rule takes them. Mirrors `Weights` in `cuda/rule.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
pub struct Weights {
    pub dt: f32,
    /// 1 / spacing^2.
    pub axis: [f32; 3],
    /// The curvature's weight in the plane of this axis and the next.
    pub bend: [f32; 3],
    /// From a central difference of g to the voxels it carries phi in one step.
    pub pull: [f32; 3],
    /// The furthest that it may carry phi in one step.
    pub most_drift: [f32; 3],
    pub balloon: f32,
}

impl Motion {
    /// The longest stable step. Where nothing can move, any step will do.
    pub fn time_step(&self) -> f64 {
        let mut axis = self.spacing.map(|step| step.powi(-2));
        axis.sort_by(f64::total_cmp);
        let sum: f64 = axis.iter().sum();
        let transport = match self.edge {
            None => self.max_speed * sum.sqrt(),
            Some(edge) => edge.balloon.abs() * sum.sqrt() + self.most_pull().iter().sum::<f64>(),
        };
        let rate = transport + 2.5 * self.curvature * (axis[1] + axis[2]);
        if rate > 1e-30 { 0.8 / rate } else { 1.0 }
    }

    /// The greatest speed at which edges pull along each axis, in voxels. A steep edge would pull far
    /// harder than it takes to hold the surface, and every step would have to be short enough for that.
    fn most_pull(&self) -> [f64; 3] {
        let Some(EdgeForces { balloon, attraction }) = self.edge else { return [0.0; 3] };
        let enough = (balloon.abs() + self.curvature / 2.0).max(LEAST_PULL);
        // g changes by at most a half from voxel to voxel in a central difference.
        self.spacing.map(|step| enough.min(attraction / (2.0 * step)) / step)
    }

    /// How many times [`REST`] a flat front of this speed moves in a step, along the thickest axis of `shape`.
    /// Under 1 it is frozen.
    pub fn liveliness(&self, speed: f64, shape: [usize; 3]) -> f64 {
        let thickest =
            (0..3).filter(|&axis| shape[axis] > 1).map(|axis| self.spacing[axis]).fold(1.0, f64::max);
        speed * self.time_step() / thickest / f64::from(REST)
    }

    /// Refuses a motion in which even the fastest front would barely move.
    pub(super) fn check_can_move(&self, shape: [usize; 3]) -> Result<()> {
        let fastest = self.edge.map_or(self.max_speed, |edge| edge.balloon.abs().max(edge.attraction));
        if fastest == 0.0 || self.liveliness(fastest, shape) >= 5.0 {
            return Ok(());
        }
        let [x, y, z] = self.spacing;
        Err(Error::Usage(format!(
            "fronts would freeze: a speed of {} is too slow beside --curvature {} on voxels of {x}:{y}:{z}; \
             lower the weight, and check the voxel size or set it with --spacing",
            fastest as f32, self.curvature
        )))
    }

    /// The rule's coefficients for steps of length `dt`.
    pub fn weights(&self, dt: f64) -> Weights {
        let axis = self.spacing.map(|step| 1.0 / (step * step));
        let edge = self.edge.unwrap_or(EdgeForces { balloon: 0.0, attraction: 0.0 });
        Weights {
            dt: dt as f32,
            axis: axis.map(|weight| weight as f32),
            bend: from_fn(|a| {
                (self.curvature * std::f64::consts::SQRT_2 * axis[a] * axis[(a + 1) % 3]) as f32
            }),
            pull: axis.map(|weight| (dt * edge.attraction * weight / 2.0) as f32),
            most_drift: self.most_pull().map(|speed| (dt * speed) as f32),
            balloon: edge.balloon as f32,
        }
    }
}

/// Turns a model's D into the engines': a voxel that is not finite is blocked, and is stored as -0,
/// so that its neighbours read a speed of 0 without having to ask.
pub(super) fn mark_blocked(speed: &mut [f32]) {
    for value in speed {
        *value = if value.is_finite() { *value + 0.0 } else { -0.0 };
    }
}
