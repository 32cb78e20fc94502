//! The region model: `D = (p - q) / (p + q)`, where p and q say how common a voxel's intensity is
//! well inside a rough mask and just beyond it.
//!
//! Chan and Vese (2001) compare two means. Histograms also serve an organ that has darker
//! neighbours on one side and brighter ones on the other.

use serde_json::json;

use super::sample::{from_planes, middle_and_spread};
use crate::segment::distance::signed_steps;
use crate::segment::smooth::Smoothed;
use crate::segment::stage::{Fit, Stage};
use crate::segment::{Start, fields};
use crate::solver::Evolved;
use crate::volume::{Field, Patch, Region, quantile};
use crate::{Error, Result};

/// The distances from the mask on either side, and those that the first label's speed keeps.
pub const BYTES_PER_VOXEL: u64 = 12;
const MOST_REACH: f64 = 100.0;
/// How many voxels thick the sample beyond the mask is.
const SHELL: f32 = 3.0;
const BINS: usize = 65;
/// Half the bins lie within this many spreads of the middle.
const KNEE: f32 = 4.0;
/// The speed back toward the rough mask at the end of the reach, which decides where intensities do not.
const TRUST: f32 = 0.2;
/// The surface has settled when this many steps change the volume by under this fraction.
const SLOWED: (u32, f64) = (50, 0.003);

/// Refines a rough mask.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Refine {
    /// How far the surface may move, in voxel steps along any axis.
    pub reach: f64,
}

impl Default for Refine {
    fn default() -> Self {
        Self { reach: 3.0 }
    }
}

impl Refine {
    pub(super) fn check(&self) -> Result<()> {
        let problem = || format!("--reach is {}, and must be from 1 to {MOST_REACH} voxels", self.reach);
        (1.0..=MOST_REACH).contains(&self.reach).then_some(()).ok_or_else(|| Error::Usage(problem()))
    }

    pub(super) fn fit<'a>(&self, stage: &mut Stage<'a, '_, '_>, start: &Start) -> Result<Fit<'a>> {
        if start.mask.is_none() && start.seeds.iter().any(|seed| seed.radius.is_none()) {
            return Err(Error::Usage(
                "--model region refines a rough mask; give one with --init or --init-labels, give each seed a \
                 radius, or leave --model out to grow from a seed"
                    .into(),
            ));
        }
        let phi = stage.first_phi(start);
        let reach = self.reach as f32;
        let margin = (reach + SHELL).ceil() as usize;
        let bounds = phi.bounds_of(|value| value < 0.0);
        let around = bounds.grown([margin; 3], phi.shape).intersection(stage.barriers.domain);
        let distances = signed_steps(&phi, around);
        let odds = Odds::learn(&stage.image, &distances, reach);
        let speed = RegionSpeed { image: stage.image.clone(), distances, odds, reach };

        let until = stage.unless_counted(SLOWED);
        let within = if around.is_empty() { stage.barriers.domain } else { around };
        let mut evolved = stage.evolve(phi, &speed, within, stage.motion, until)?;
        speed.keep_core(&mut evolved);
        Ok(Fit::new(evolved, speed, fields(json!({ "reach": self.reach }))))
    }
}

/// For each intensity, how much likelier it is inside than outside, from -1 to 1.
struct Odds {
    middle: f32,
    spread: f32,
    table: [f32; BINS],
}

impl Odds {
    /// The true surface is within `reach` of the mask's, so voxels farther from it are on their true side.
    fn learn(image: &Smoothed, distances: &Patch<f32>, reach: f32) -> Self {
        let samples = from_planes(distances.region, 2, |plane| {
            let pairs = distances.values_in(plane).into_iter().zip(image.values_in(plane));
            pairs.filter(|&(distance, value)| distance < reach + SHELL && value.is_finite()).collect()
        });
        let between = |low: f32, high: f32| samples.iter().filter(move |(at, _)| (low..=high).contains(at));
        // A thin mask has no such voxels inside, and lends its deepest tenth.
        let mut depths: Vec<f32> = between(f32::NEG_INFINITY, 0.0).map(|sample| sample.0).collect();
        let core = quantile(&mut depths, 0.1).unwrap_or(0.0).max(-reach);
        let inside: Vec<f32> = between(f32::NEG_INFINITY, core).map(|sample| sample.1).collect();
        let outside: Vec<f32> = between(reach, f32::INFINITY).map(|sample| sample.1).collect();

        let (middle, spread) = middle_and_spread(inside.clone()).unwrap_or_default();
        let mut gaps: Vec<f32> = outside.iter().map(|value| (value - middle).abs()).collect();
        let gap = quantile(&mut gaps, 0.5).unwrap_or(0.0);
        // Without noise the inside has no spread, and the gap to the outside sets the scale.
        let spread = spread.max(gap / 10.0).max(f32::MIN_POSITIVE);
        let mut odds = Self { middle, spread, table: [0.0; BINS] };
        let width = f64::from(gap / 10.0 / spread).max(0.3);
        let (inside, outside) = (odds.density(&inside, width), odds.density(&outside, width));
        odds.table =
            std::array::from_fn(|bin| ((inside[bin] - outside[bin]) / (inside[bin] + outside[bin])) as f32);
        odds
    }

    /// The bin at or below `value`, and how far on to the next it is. Bins widen away from the middle.
    fn place(&self, value: f32) -> (usize, f32) {
        let gap = value - self.middle;
        let squeezed = gap / (gap.abs() + KNEE * self.spread);
        let place = (squeezed + 1.0) * (BINS / 2) as f32;
        let bin = (place as usize).min(BINS - 2);
        (bin, place - bin as f32)
    }

    /// A histogram under a long-tailed kernel, so that an intensity which neither sample holds goes to the nearer.
    /// The kernel's `width` is in spreads.
    fn density(&self, values: &[f32], width: f64) -> [f64; BINS] {
        let mut counts = [0.0; BINS];
        for (bin, on) in values.iter().map(|&value| self.place(value)) {
            counts[bin] += f64::from(1.0 - on);
            counts[bin + 1] += f64::from(on);
        }
        let spreads_at = |bin: usize| {
            let squeezed = (bin as f64 / (BINS / 2) as f64 - 1.0).clamp(-0.98, 0.98);
            f64::from(KNEE) * squeezed / (1.0 - squeezed.abs())
        };
        std::array::from_fn(|bin| {
            let weight =
                |other: usize| (1.0 + ((spreads_at(bin) - spreads_at(other)) / width).powi(2)).powi(-2);
            let sum: f64 = counts.iter().enumerate().map(|(other, count)| count * weight(other)).sum();
            sum / values.len().max(1) as f64 + 1e-12
        })
    }

    fn of(&self, value: f32) -> f32 {
        let (bin, on) = self.place(value);
        self.table[bin] + on * (self.table[bin + 1] - self.table[bin])
    }
}

/// The region model's D. Voxels out of reach are blocked.
struct RegionSpeed<'a> {
    image: Smoothed<'a>,
    /// From the rough mask's surface; negative inside.
    distances: Patch<f32>,
    odds: Odds,
    reach: f32,
}

impl RegionSpeed<'_> {
    /// Puts back what is out of reach inside, which a high curvature weight can take.
    fn keep_core(&self, evolved: &mut Evolved) {
        let phi = &mut evolved.phi;
        let core = self.distances.bounds_of(|distance| distance < -self.reach);
        if phi.region.union(core) != phi.region {
            *phi = Patch::from_slices(phi.shape, phi.region.union(core), phi.background, |slice, out| {
                phi.fill(slice, out)
            });
        }
        phi.change_slices(|slice, values| {
            for (value, distance) in values.iter_mut().zip(self.distances.values_in(slice)) {
                *value = if distance < -self.reach && *value >= 0.0 { -0.5 } else { *value };
            }
        });
        evolved.voxels = phi.count(|value| value < 0.0);
    }
}

impl Field<f32> for RegionSpeed<'_> {
    fn shape(&self) -> [usize; 3] {
        self.image.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        self.image.fill(region, out);
        for (value, distance) in out.iter_mut().zip(self.distances.values_in(region)) {
            *value = match distance / self.reach {
                moved if moved > 1.0 || !value.is_finite() => f32::NEG_INFINITY,
                moved if moved < -1.0 => 1.0,
                moved => (self.odds.of(*value) - TRUST * moved).clamp(-1.0, 1.0),
            };
        }
    }
}
