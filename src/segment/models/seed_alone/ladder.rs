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

pub struct Ladder {
    /// The start, which every rung begins by taking back in.
    start: Patch<f32>,
    phi: Patch<f32>,
    middle: f32,
    half_width: f32,
    noise: f32,
    /// Of the last rung.
    voxels: u64,
    iterations: u64,
}

impl Ladder {
    /// Begins with the intensities within `radius` of the seeds and in the mask.
    pub fn new(stage: &Stage, start: &Start, radius: f64, lean: f32, noise: f32) -> Self {
        let widened =
            |seed: &Seed| Seed { radius: Some(seed.radius.map_or(radius, |own| own.max(radius))), ..*seed };
        let balls = Start { seeds: start.seeds.iter().map(widened).collect(), mask: start.mask.clone() };
        let phi = stage.first_phi(&balls);
        let mut samples = start.samples(&stage.image, stage.motion.spacing, radius);
        let divide = median(&mut samples).unwrap_or(0.0);
        samples.retain(|value| (value - divide) * lean >= 0.0);
        let (middle, spread) = middle_and_spread(samples).unwrap_or_default();
        Self {
            start: phi.clone(),
            phi,
            middle,
            half_width: spread.min(3.0 * noise).max(f32::MIN_POSITIVE),
            noise,
            iterations: 0,
            voxels: 0,
        }
    }

    /// Takes the next rung, but not far past `most` voxels.
    pub fn climb(&mut self, stage: &mut Stage, most: u64) -> Result<Reached> {
        // The more of the window that noise fills, the more the surface must average over.
        let noisiness = (7.0 * f64::from(self.noise / self.half_width)).clamp(0.5, 2.0);
        let rung = Rung {
            middle: self.middle,
            half_width: self.half_width,
            curvature: stage.motion.curvature * noisiness,
        };
        let (motion, until) = (Motion { curvature: rung.curvature, ..stage.motion }, stage.slowed(50, 0.005));
        let Evolved { phi, iterations, voxels, stopped_by } =
            stage.evolve_nearby(self.take_with_start(), &rung.speed(&stage.image), motion, until, most)?;

        let bounds = phi.bounds_of(|value| value < 0.0);
        let survey = Survey::of(&phi, bounds, &stage.image);
        self.middle = survey.map_or(self.middle, |survey| survey.middle);
        // Windows that would take in next to nothing are skipped.
        self.half_width = (self.half_width * 1.2).max(survey.map_or(0.0, |survey| survey.nearest));
        self.iterations += iterations;
        let leaked = voxels > most || stopped_by != StoppedBy::Rest || verdict::has_flooded(&phi, voxels);
        self.phi = phi.restricted_to(bounds.grown([BAND as usize; 3], stage.shape()));
        let surface = self.phi.map(|value| (value * PHI_STEPS).floor() as i8);
        let contrast = survey.map_or(0.0, |survey| survey.contrast);
        let growth = factor(voxels, std::mem::replace(&mut self.voxels, voxels));
        let merit =
            Merit { voxels, contrast, weakest: survey.map_or(0.0, |survey| survey.weakest), growth, leaked };
        Ok(Reached { rung, surface, merit, iterations: self.iterations, stopped_by })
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

/// The median difference between neighbours around the start, along the finest axis.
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
    median(&mut differences).unwrap_or(0.0)
}
