//! The bare solver, on a user's own phi and D.

use rayon::prelude::*;
use serde_json::json;

use super::speed_check::Magnitudes;
use super::{MOST_CURVATURE, Mask, Segmentation, Verdict, check_range, fields};
use crate::solver::{BAND, Motion, Plan, Solver, StoppedBy, Until, check_fit};
use crate::volume::{Field, Patch, Region, Scan};
use crate::{Error, Result};

/// How to solve `phi_t = (w kappa - D) |grad phi|`.
#[derive(Clone, Copy, Debug)]
pub struct Evolution {
    pub curvature: f64,
    pub until: Until,
    /// Limits D to plus or minus this.
    pub clamp_speed: Option<f64>,
}

impl Evolution {
    /// Refuses values that make no sense for any volume.
    pub fn check(&self) -> Result<()> {
        // D is in the user's own units, so the weight may be large beside it.
        check_range("--curvature", self.curvature, MOST_CURVATURE * 1e6)?;
        if let Until::Time(time) = self.until {
            check_range("--time", time, 1e15)?;
        }
        match self.clamp_speed {
            Some(limit) if !(limit > 0.0 && limit.is_finite()) => {
                Err(Error::Usage("--clamp-speed must be above 0".into()))
            }
            _ => Ok(()),
        }
    }
}

/// A user's D within ±`limit`, with -inf wherever it is not finite.
struct Clamped<'a> {
    speed: &'a Scan,
    limit: f32,
}

impl Field<f32> for Clamped<'_> {
    fn shape(&self) -> [usize; 3] {
        self.speed.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        self.speed.fill(region, out);
        for value in out {
            *value = if value.is_finite() { value.clamp(-self.limit, self.limit) } else { f32::NEG_INFINITY };
        }
    }
}

/// Evolves `phi` under `speed` as given; voxels of it that are not finite are blocked.
///
/// `phi` is an earlier result's, or comes from [`signed_distance`] or [`Start::phi`](super::Start::phi).
pub fn evolve<'a>(
    phi: Patch<f32>,
    speed: &'a Scan,
    evolution: &Evolution,
    solver: &mut Solver,
) -> Result<Segmentation<'a>> {
    evolution.check()?;
    check_fit(&phi, speed)?;
    let Evolution { curvature, until, clamp_speed } = *evolution;
    let spacing = speed.grid.relative_spacing();
    let speed = Clamped { speed, limit: clamp_speed.map_or(f32::MAX, |limit| limit as f32) };
    let magnitudes = Magnitudes::of(&speed);
    let motion = Motion { curvature, spacing, max_speed: magnitudes.largest.into(), edge: None };
    magnitudes.check_fronts_can_move(&phi, &speed, motion, until)?;

    let plan = Plan { motion, until, max_voxels: None };
    let evolved = solver.evolve(phi, &speed, &plan)?;
    let verdict = match evolved.voxels {
        _ if evolved.stopped_by == StoppedBy::Cap => Verdict::unsettled(),
        0 => Verdict::vanished(
            "the region",
            "D must be positive and finite where it is to grow, and a ball collapses below a radius of 2 w / D",
        ),
        _ => Verdict::OK,
    };
    let parameters = fields(json!({
        "curvature": curvature,
        "iterations": if let Until::Iterations(steps) = until { Some(steps) } else { None },
        "time": if let Until::Time(time) = until { Some(time) } else { None },
        "clamp_speed": clamp_speed,
        "max_speed": motion.max_speed,
        "time_step": plan.time_step(),
    }));
    Ok(Segmentation {
        mask: Mask::of(evolved.phi),
        voxels: evolved.voxels,
        verdict,
        stopped_by: evolved.stopped_by,
        iterations: evolved.iterations,
        parameters,
        candidates: Vec::new(),
        speed: Box::new(speed),
    })
}

/// Any signed function, negative inside, as the distance in voxels that the solver works on.
/// Its zero level stays where it is, whatever its units.
pub fn signed_distance(phi: &dyn Field<f32>) -> Result<Patch<f32>> {
    let shape = phi.shape();
    let range_in = |piece| {
        let extend = |(low, high): (f32, f32), value: f32| {
            if value.is_nan() {
                (f32::NAN, f32::NAN)
            } else {
                (if value < low { value } else { low }, if value > high { value } else { high })
            }
        };
        phi.values_in(piece).into_iter().fold((0.0, 0.0), extend)
    };
    let pieces: Vec<_> = Region::whole(shape).pieces(1 << 16).collect();
    let ranges: Vec<_> = pieces.into_par_iter().map(range_in).collect();
    if ranges.iter().any(|range| range.0.is_nan()) {
        return Err(Error::Usage("phi holds NaN; give each voxel a sign, negative inside".into()));
    }
    if !(ranges.iter().any(|range| range.0 < 0.0) && ranges.iter().any(|range| range.1 > 0.0)) {
        return Err(Error::Usage(
            "phi has one sign only, and must be negative inside and positive outside; for a mask, use --init in place of --phi".into(),
        ));
    }
    Ok(Patch::from_slices(shape, Region::whole(shape), BAND, |slice, out| {
        let around = slice.grown([1; 3], shape);
        let values: Vec<f64> =
            phi.values_in(around).into_iter().map(|value| value.clamp(f32::MIN, f32::MAX).into()).collect();
        for (at, out) in slice.voxels().zip(out) {
            let here = values[around.offset_of(at)];
            let (mut squares, mut counts) = ([0.0; 3], [0.0_f64; 3]);
            let (mut beside_surface, mut two_valued) = (false, true);
            for (near, offset) in around.neighbours(at) {
                let (axis, there) =
                    (usize::from(near[1] != at[1]) + 2 * usize::from(near[2] != at[2]), values[offset]);
                squares[axis] += (there - here).powi(2);
                counts[axis] += 1.0;
                beside_surface |= (there < 0.0) != (here < 0.0);
                two_valued &= there.abs() == here.abs();
            }
            let slope = (0..3).map(|axis| squares[axis] / counts[axis].max(1.0)).sum::<f64>().sqrt();
            let depth = match (beside_surface, two_valued) {
                (true, true) => 1.0,
                (true, false) => here.abs() / slope,
                (false, true) => BAND.into(),
                (false, false) => (here.abs() / slope).max(0.5),
            };
            let depth = (depth as f32).min(BAND);
            *out = if here < 0.0 { -depth.max(f32::MIN_POSITIVE) } else { depth };
        }
    }))
}
