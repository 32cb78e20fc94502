//! Ever wider windows, each going on from the region that the last one gave.

use super::choice::{Merit, factor};
use super::survey::Survey;
use crate::Result;
use crate::segment::models::sample::{median, middle_and_spread};
use crate::segment::smooth::Smoothed;
use crate::segment::stage::Stage;
use crate::segment::{Seed, Start, verdict};
use crate::solver::{BAND, Evolved, Motion, StoppedBy};
use crate::volume::{Field, Patch, Region};

/// Each window is this many times as wide as the last.
const WIDENING: f32 = 1.2;
/// The first window's half-width is at most this many times the noise.
const WIDEST_FIRST: f32 = 3.0;
/// A window whose half-width is this many times the noise takes the user's curvature weight. A narrower
/// one takes up to twice that, to average over more voxels, and a wider one down to half, to follow detail.
const USUAL_WIDTH: f32 = 7.0;
/// A rung that multiplies a solid region by this has leaked, if that region had settled or had more contrast.
const SPILL: u64 = 8;
/// The next window's half-width is at least this share of the contrast, so a scan without noise needs few rungs.
const LEAST_SHARE: f32 = 0.15;
/// The contrast of a clear edge, in multiples of the noise.
const CLEAR_EDGE: f32 = 4.0;
/// The growth that a region is credited with when there was none before it.
const FIRST_GROWTH: f64 = 2.0;
/// A rung ends when this many steps change the volume by under this fraction.
const SLOWED: (u32, f64) = (50, 0.005);

/// A window about a typical intensity, and the curvature weight that goes with it.
#[derive(Clone, Copy, Debug)]
pub struct Rung {
    pub middle: f32,
    pub half_width: f32,
    pub curvature: f64,
}

impl Rung {
    pub fn bounds(self) -> [f64; 2] {
        [-1.0, 1.0].map(|side| f64::from(self.middle) + side * f64::from(self.half_width))
    }

    pub fn speed<'a>(self, image: &Smoothed<'a>) -> Likeness<'a> {
        Likeness { image: image.clone(), rung: self }
    }
}

/// `D = max(1 - |I - middle| / half_width, -1)`.
pub struct Likeness<'a> {
    image: Smoothed<'a>,
    rung: Rung,
}

impl Field<f32> for Likeness<'_> {
    fn shape(&self) -> [usize; 3] {
        self.image.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        self.image.fill(region, out);
        for value in out {
            let speed = (1.0 - (*value - self.rung.middle).abs() / self.rung.half_width).max(-1.0);
            *value = if value.is_finite() { speed } else { f32::NEG_INFINITY };
        }
    }
}

/// The region that a rung gave.
pub struct Reached {
    pub rung: Rung,
    pub footing: Footing,
    /// phi in 63rds of a voxel, rounded down so that no voxel changes side.
    surface: Patch<i8>,
    pub merit: Merit,
    /// The steps of this rung and those before it.
    pub iterations: u64,
    pub stopped_by: StoppedBy,
}

const PHI_STEPS: f32 = 63.0;

impl Reached {
    pub fn phi(&self) -> Patch<f32> {
        self.surface.map(|value| f32::from(value) / PHI_STEPS)
    }

    pub fn planes(&self, through: [usize; 3]) -> [Patch<bool>; 3] {
        let Patch { shape, region, .. } = self.surface;
        std::array::from_fn(|axis| {
            let region = region.cut(axis, through[axis]..through[axis] + 1);
            let values = self.surface.values_in(region).into_iter().map(|value| value < 0).collect();
            Patch { shape, region, values, background: false }
        })
    }
}

/// What a ladder's first window suits, besides the starting mask.
#[derive(Clone, Copy, PartialEq)]
pub enum Footing {
    /// The voxels around the seeds that are like the seeds' own.
    Clicked,
    /// The brighter half of a wider ball.
    Brighter,
    /// The darker half of it.
    Darker,
}

impl Footing {
    /// The least radius of the seeds' balls. A smaller one collapses under every window that would not leak.
    pub fn radius(self) -> f64 {
        if self == Self::Clicked { 4.0 } else { 6.0 }
    }

    fn samples(self, stage: &Stage, start: &Start, noise: f32) -> Vec<f32> {
        let within = |radius| start.samples(&stage.image, stage.motion.spacing, radius);
        let mut samples = within(self.radius());
        let divide =
            median(&mut within(if self == Self::Clicked { 1.5 } else { self.radius() })).unwrap_or(0.0);
        match self {
            Self::Clicked => samples.retain(|value| (value - divide).abs() <= CLEAR_EDGE * noise),
            Self::Brighter => samples.retain(|&value| value >= divide),
            Self::Darker => samples.retain(|&value| value <= divide),
        }
        if samples.is_empty() { vec![divide] } else { samples }
    }
}

pub struct Ladder {
    footing: Footing,
    /// The start, which every rung begins by taking back in.
    start: Patch<f32>,
    phi: Patch<f32>,
    middle: f32,
    half_width: f32,
    noise: f32,
    last: Merit,
    iterations: u64,
}

impl Ladder {
    pub fn new(stage: &Stage, start: &Start, footing: Footing, noise: f32) -> Self {
        let widened =
            |seed: &Seed| Seed { radius: Some(seed.radius.unwrap_or(0.0).max(footing.radius())), ..*seed };
        let balls = Start { seeds: start.seeds.iter().map(widened).collect(), mask: start.mask.clone() };
        let phi = stage.first_phi(&balls);
        let (middle, spread) = middle_and_spread(footing.samples(stage, start, noise)).unwrap_or_default();
        Self {
            footing,
            start: phi.clone(),
            phi,
            middle,
            // A sample that straddles an edge must not make the first window wide enough to leak.
            half_width: spread.max(noise).min(WIDEST_FIRST * noise).max(f32::MIN_POSITIVE),
            noise,
            iterations: 0,
            last: Merit::default(),
        }
    }

    /// Takes the next rung, but not far past `most` voxels.
    pub fn climb(&mut self, stage: &mut Stage, most: u64) -> Result<Reached> {
        let noisiness = f64::from(USUAL_WIDTH * self.noise / self.half_width).clamp(0.5, 2.0);
        let rung = Rung {
            middle: self.middle,
            half_width: self.half_width,
            curvature: stage.motion.curvature * noisiness,
        };
        let (motion, until) = (Motion { curvature: rung.curvature, ..stage.motion }, stage.slowed(SLOWED));
        let Evolved { phi, iterations, voxels, stopped_by } =
            stage.evolve_nearby(self.take_with_start(), &rung.speed(&stage.image), motion, until, most)?;

        let bounds = phi.bounds_of(|value| value < 0.0);
        let survey = Survey::of(&phi, bounds, &stage.image);
        let Survey { middle, contrast, weakest, steepness, nearest } =
            survey.unwrap_or(Survey { middle: self.middle, ..Survey::default() });
        self.middle = middle;
        // Windows that would take in next to nothing are skipped, but for two that show the region at rest.
        self.half_width =
            (self.half_width * WIDENING).max(nearest / (WIDENING * WIDENING)).max(LEAST_SHARE * contrast);
        self.iterations += iterations;
        let spilled = voxels > SPILL * self.last.voxels
            && self.last.is_solid()
            && (self.last.is_convincing() || contrast < self.last.contrast);
        let leaked =
            spilled || voxels > most || stopped_by != StoppedBy::Rest || verdict::has_flooded(&phi, voxels);
        self.phi = phi.restricted_to(bounds.grown([BAND as usize; 3], stage.shape()));
        let surface = self.phi.map(|value| (value * PHI_STEPS).floor() as i8);
        self.last = Merit {
            voxels,
            contrast,
            weakest,
            steepness,
            is_clear: contrast > CLEAR_EDGE * self.noise,
            half_width: rung.half_width,
            growth: if self.last.voxels == 0 { FIRST_GROWTH } else { factor(voxels, self.last.voxels) },
            leaked,
        };
        Ok(Reached {
            rung,
            footing: self.footing,
            surface,
            merit: self.last,
            iterations: self.iterations,
            stopped_by,
        })
    }

    pub fn start_voxels(&self) -> u64 {
        self.start.count(|value| value < 0.0)
    }

    fn take_with_start(&mut self) -> Patch<f32> {
        let none = Patch::filled(self.start.shape, Region::EMPTY, BAND);
        let phi = std::mem::replace(&mut self.phi, none);
        let region = phi.region.union(self.start.region);
        let mut phi = phi.restricted_to(region);
        for (at, &value) in self.start.region.voxels().zip(&self.start.values) {
            let own = &mut phi.values[region.offset_of(at)];
            *own = own.min(value);
        }
        phi
    }
}

/// The median difference between neighbours around the start, along the finest axis. Without noise,
/// a trace of the largest.
pub fn noise_near(stage: &Stage, start: &Start) -> f32 {
    let (shape, spacing) = (stage.shape(), stage.motion.spacing);
    let axes = (0..3).filter(|&axis| shape[axis] > 1);
    let axis = axes.min_by(|&a, &b| spacing[a].total_cmp(&spacing[b])).unwrap_or(0);
    let mut differences = Vec::new();
    for place in start.places(8) {
        let near = Region::voxel(place).grown([8; 3], shape);
        let (values, stride) = (stage.image.values_in(near), near.shape()[..axis].iter().product::<usize>());
        let offsets =
            near.cut(axis, near.start[axis] + 1..near.end[axis]).voxels().map(|at| near.offset_of(at));
        differences.extend(
            offsets.map(|at| (values[at] - values[at - stride]).abs()).filter(|step| step.is_finite()),
        );
    }
    let sharpest = differences.iter().copied().fold(0.0, f32::max);
    median(&mut differences).unwrap_or(0.0).max(sharpest / 200.0)
}
