//! The window model: `D = clamp(min(I - L, U - I) / S, -1, 1)`.

use rayon::prelude::*;
use serde_json::json;

use crate::segment::smooth::Smoothed;
use crate::segment::stage::{Fit, Stage};
use crate::segment::start::SAMPLE_RADIUS;
use crate::segment::{Start, fields};
use crate::volume::{Field, Region, Scan, VoxelType, quantile};
use crate::{Error, Result};

/// Inclusive bounds on the intensity; at least one is needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Window {
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    /// How far inside a bound the speed reaches 1. By default, as far as the start's median is.
    pub softness: Option<f64>,
}

/// The window model's D.
struct WindowSpeed<'a> {
    image: Smoothed<'a>,
    lower: f32,
    upper: f32,
    softness: f32,
}

impl WindowSpeed<'_> {
    /// How far inside the window `value` lies.
    fn margin(&self, value: f32) -> f32 {
        let (above, below) = (value - self.lower, self.upper - value);
        if above < below { above } else { below }
    }
}

impl Field<f32> for WindowSpeed<'_> {
    fn shape(&self) -> [usize; 3] {
        self.image.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        self.image.fill(region, out);
        for value in out {
            let speed = (self.margin(*value) / self.softness).clamp(-1.0, 1.0);
            *value = if value.is_finite() { speed } else { f32::NEG_INFINITY };
        }
    }
}

impl Window {
    pub(super) fn check(&self) -> Result<()> {
        let problem = match *self {
            Self { lower: None, upper: None, .. } => "a window needs --lower, --upper or both".into(),
            Self { lower: Some(lower), upper: Some(upper), .. } if lower > upper => {
                format!("--lower {lower} is above --upper {upper}; swap them")
            }
            _ if [self.lower, self.upper].into_iter().flatten().any(|bound| !(bound as f32).is_finite()) => {
                "the window's bounds must be finite; leave a bound out to have none".into()
            }
            Self { softness: Some(softness), .. } if !((softness as f32).is_normal() && softness > 0.0) => {
                "--softness must be above 0".into()
            }
            _ => return Ok(()),
        };
        Err(Error::Usage(problem))
    }

    pub(super) fn fit<'a>(&self, stage: &mut Stage<'a, '_, '_>, start: &Start) -> Result<Fit<'a>> {
        let half_step = if has_whole_values(stage.scan) { 0.5 } else { 0.0 };
        let mut speed = WindowSpeed {
            image: stage.image.clone(),
            lower: self.lower.map_or(f32::NEG_INFINITY, |lower| (lower - half_step) as f32),
            upper: self.upper.map_or(f32::INFINITY, |upper| (upper + half_step) as f32),
            softness: 1.0,
        };
        self.check_seeds(stage, start, &speed)?;

        let mut samples = start.samples(&stage.image, stage.motion.spacing, SAMPLE_RADIUS);
        samples.retain(|&value| speed.margin(value) >= 0.0);
        let typical = quantile(&mut samples, 0.5).map_or(0.0, |median| speed.margin(median));
        // Saturated data can put the median on a bound.
        let rounding = self.lower.or(self.upper).map_or(0.0, |bound| bound.abs() as f32 * f32::EPSILON);
        let least = (half_step as f32).max(rounding).max(f32::MIN_POSITIVE);
        speed.softness = self.softness.map_or(typical.max(least), |softness| softness as f32);

        let evolved =
            stage.evolve(stage.first_phi(start), &speed, stage.barriers.domain, stage.motion, stage.until)?;
        let parameters = fields(json!({
            "lower": self.lower,
            "upper": self.upper,
            "half_step": half_step,
            "softness": self.softness.unwrap_or(speed.softness.into()),
        }));
        Ok(Fit::new(evolved, speed, parameters))
    }

    /// Refuses a seed that is outside the window, unless that is one noisy voxel's doing.
    fn check_seeds(&self, stage: &Stage, start: &Start, speed: &WindowSpeed) -> Result<()> {
        let inside = |value: f32| speed.margin(value) >= 0.0;
        for seed in &start.seeds {
            let value = stage.scan.value_at(seed.voxel());
            let mut around = seed.samples(&stage.image, stage.motion.spacing, SAMPLE_RADIUS);
            let median = quantile(&mut around, 0.5).unwrap_or(value);
            if ![value, stage.image.value_at(seed.voxel()), median].into_iter().any(inside) {
                let bound = |bound: Option<f64>| bound.map_or("any".into(), |bound| bound.to_string());
                return Err(Error::Usage(format!(
                    "{seed} has the value {value} (and a median of {median} around it), which is outside the window {} to {}; \
                     move the seed or change the bounds",
                    bound(self.lower),
                    bound(self.upper)
                )));
            }
        }
        Ok(())
    }
}

/// Whether every finite value is a whole number, in whatever type it is stored.
fn has_whole_values(scan: &Scan) -> bool {
    let is_float = matches!(scan.voxels.voxel_type(), VoxelType::F32 | VoxelType::F64);
    if !is_float && scan.slope.fract() == 0.0 && scan.intercept.fract() == 0.0 {
        return true;
    }
    // From 2^23 on every float is whole, and below it adding 2^23 rounds. This vectorises; `fract` does not.
    const WHOLE: f32 = (1 << 23) as f32;
    let has_fraction = |value: f32| (value.abs() < WHOLE) & (value.abs() + WHOLE - WHOLE != value.abs());
    let pieces: Vec<_> = Region::whole(scan.grid.shape).pieces(1 << 14).collect();
    !pieces
        .into_par_iter()
        .any(|piece| scan.values_in(piece).into_iter().fold(false, |any, value| any | has_fraction(value)))
}
