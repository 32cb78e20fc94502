//! The edge model, a geodesic active contour (Caselles, Kimmel and Sapiro 1997):
//! `phi_t = g (w kappa - b) |grad phi| + a grad g . grad phi`, with `g = 1 / (1 + (|grad I| / K)^2)`.

use rayon::prelude::*;
use serde_json::json;

use super::sample::median;
use crate::segment::smooth::Smoothed;
use crate::segment::stage::{Fit, Stage};
use crate::segment::start::SAMPLE_RADIUS;
use crate::segment::{Seed, Start, check_range, fields};
use crate::solver::{BAND, EdgeForces, Motion};
use crate::volume::{Field, Patch, Region, quantile};
use crate::{Error, Result};

/// The phi of the seeds' balls.
pub const BYTES_PER_VOXEL: u64 = 4;
/// A stronger force makes the time step so short that fronts freeze.
const MOST_FORCE: f64 = 50.0;
/// Rays are cast from this many places at most.
const MOST_ORIGINS: usize = 8;
/// A gradient this many times the quiet ones near the start is an edge, and not noise.
const ABOVE_NOISE: f32 = 3.0;
/// A ray has crossed an edge once the gradient has fallen to this share of its peak.
const PAST_PEAK: f32 = 0.7;

/// A surface that a balloon force moves until edges hold it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Edge {
    /// K: the change of intensity per smallest spacing that halves the speed. By default it is measured.
    pub scale: Option<f64>,
    /// b: positive grows, negative shrinks.
    pub balloon: f64,
    /// a: how strongly edges pull the surface onto themselves.
    pub attraction: f64,
}

impl Default for Edge {
    fn default() -> Self {
        Self { scale: None, balloon: 1.0, attraction: 5.0 }
    }
}

impl Edge {
    pub(super) fn check(&self) -> Result<()> {
        check_range("--attraction", self.attraction, MOST_FORCE)?;
        check_range("the size of --balloon", self.balloon.abs(), MOST_FORCE)?;
        match self.scale {
            Some(scale) if !((scale as f32).is_normal() && scale > 0.0) => {
                Err(Error::Usage("--edge-scale must be above 0".into()))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn fit<'a>(&self, stage: &mut Stage<'a, '_, '_>, start: &Start) -> Result<Fit<'a>> {
        let gradient = Gradient { image: stage.image.clone(), spacing: stage.motion.spacing };
        let measured = || 0.35 * edge_strength(&gradient, start, stage.barriers.domain);
        let scale = self.scale.map_or_else(measured, |scale| scale as f32).max(f32::MIN_POSITIVE);
        let seeds = start.seeds.iter().map(|&seed| Seed {
            radius: Some(seed.radius_at(stage.motion.curvature).min(SAMPLE_RADIUS) - 1.0),
            ..seed
        });
        let seeds = seeds.filter(|_| self.balloon > 0.0).collect();
        let speed = EdgeMap { gradient, scale, balls: stage.first_phi(&Start { seeds, mask: None }) };

        let Self { balloon, attraction, .. } = *self;
        let motion = Motion { edge: Some(EdgeForces { balloon, attraction }), ..stage.motion };
        let until = stage.unless_counted(100, 0.003);
        let evolved = stage.evolve(stage.first_phi(start), &speed, stage.barriers.domain, motion, until)?;
        let parameters = fields(json!({
            "edge_scale": self.scale.unwrap_or(scale.into()),
            "balloon": balloon,
            "attraction": attraction,
        }));
        Ok(Fit::new(evolved, speed, parameters))
    }
}

/// The median height of the first edges that rays from the start meet.
fn edge_strength(gradient: &Gradient, start: &Start, domain: Region) -> f32 {
    let from_origin = |origin: [usize; 3]| {
        let mut near = gradient.values_in(Region::voxel(origin).grown([4; 3], gradient.shape()));
        near.retain(|value| value.is_finite());
        let least = ABOVE_NOISE * quantile(&mut near, 0.25).unwrap_or(0.0);
        let directions = Region::whole([3; 3]).voxels().map(|step| step.map(|step| step as isize - 1));
        let usable = |step: &[isize; 3]| {
            *step != [0; 3] && (0..3).all(|axis| step[axis] == 0 || domain.shape()[axis] > 1)
        };
        let directions: Vec<_> = directions.filter(usable).collect();
        directions.into_par_iter().map(move |step| first_peak(gradient, origin, step, least, domain))
    };
    let mut peaks: Vec<f32> = start.places(MOST_ORIGINS).into_par_iter().flat_map(from_origin).collect();
    peaks.retain(|&peak| peak > 0.0);
    median(&mut peaks).unwrap_or(0.0)
}

/// The first peak of the gradient along a ray that is above `least`, or else the highest.
fn first_peak(gradient: &Gradient, origin: [usize; 3], step: [isize; 3], least: f32, domain: Region) -> f32 {
    let next = |at: &[usize; 3]| Some(std::array::from_fn(|axis| at[axis].wrapping_add_signed(step[axis])));
    let mut peak = 0.0_f32;
    for at in std::iter::successors(Some(origin), next).take_while(|&at| domain.contains(at)) {
        let here = gradient.value_at(at);
        if peak > least && here < PAST_PEAK * peak {
            break;
        }
        peak = peak.max(here);
    }
    peak
}

/// `|grad I|`, which is NaN where the intensity is not finite.
struct Gradient<'a> {
    image: Smoothed<'a>,
    spacing: [f64; 3],
}

impl Field<f32> for Gradient<'_> {
    fn shape(&self) -> [usize; 3] {
        self.image.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        let outer = region.grown([1; 3], self.shape());
        let values = self.image.values_in(outer);
        let [width, height, _] = outer.shape();
        let (strides, per_length) = ([1, width, width * height], self.spacing.map(|step| 0.5 / step));
        for (at, out) in region.voxels().zip(out) {
            let offset = outer.offset_of(at);
            let here = values[offset];
            let or_here = |offset: usize| if values[offset].is_finite() { values[offset] } else { here };
            let square = |axis: usize| {
                let low = or_here(offset - strides[axis] * usize::from(at[axis] > outer.start[axis]));
                let high = or_here(offset + strides[axis] * usize::from(at[axis] + 1 < outer.end[axis]));
                (f64::from(high - low) * per_length[axis]).powi(2)
            };
            *out =
                if here.is_finite() { (square(0) + square(1) + square(2)).sqrt() as f32 } else { f32::NAN };
        }
    }
}

/// g: 1 where the scan is flat, and near 0 on edges.
struct EdgeMap<'a> {
    gradient: Gradient<'a>,
    scale: f32,
    /// The phi of the seeds' balls. No edge counts in them, or texture there would pull the surface shut.
    balls: Patch<f32>,
}

impl Field<f32> for EdgeMap<'_> {
    fn shape(&self) -> [usize; 3] {
        self.gradient.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        self.gradient.fill(region, out);
        for (value, phi) in out.iter_mut().zip(self.balls.values_in(region)) {
            let (steepness, least) = (*value / self.scale, (1.0 - phi / BAND).min(1.0));
            *value = if value.is_nan() {
                f32::NEG_INFINITY
            } else {
                least.max(1.0 / (1.0 + steepness * steepness))
            };
        }
    }
}
