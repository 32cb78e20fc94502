//! Where the surface starts: balls around seeds, a mask, or both.

use rayon::prelude::*;

use super::distance::{between, reach};
use super::mask::{Mask, Owners};
use crate::solver::BAND;
use crate::volume::{Field, Patch, Region, Scan};
use crate::{Error, Result};

/// How far around a seed the scan is sampled to learn what the structure looks like.
pub(super) const SAMPLE_RADIUS: f64 = 3.0;
/// About this many voxels of a large mask are sampled.
const MASK_SAMPLES: usize = 200_000;

/// A ball to grow from.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Seed {
    /// Voxel indices `[x, y, z]`, which need not be whole.
    pub at: [f64; 3],
    /// In smallest spacings. By default max(2, 6 w), which the curvature weight w cannot collapse.
    pub radius: Option<f64>,
    /// From 1. Seeds with different labels give objects that stay apart.
    pub label: u32,
}

impl Seed {
    pub fn new(at: [f64; 3]) -> Self {
        Self { at, radius: None, label: 1 }
    }

    /// The nearest voxel, which always starts inside.
    pub fn voxel(&self) -> [usize; 3] {
        self.at.map(|index| (index + 0.5).floor() as usize)
    }

    pub(super) fn radius_at(&self, curvature: f64) -> f64 {
        self.radius.unwrap_or((6.0 * curvature).max(2.0))
    }

    /// The nearest voxel and all others within `radius`.
    pub(super) fn ball(
        self,
        radius: f64,
        shape: [usize; 3],
        spacing: [f64; 3],
    ) -> impl Iterator<Item = [usize; 3]> {
        let within = move |at: &[usize; 3]| *at == self.voxel() || between(*at, self.at, spacing) <= radius;
        Region::voxel(self.voxel()).grown(reach(radius + 1.0, spacing), shape).voxels().filter(within)
    }

    pub(super) fn samples(self, image: &dyn Field<f32>, spacing: [f64; 3], radius: f64) -> Vec<f32> {
        let around = Region::voxel(self.voxel()).grown(reach(radius + 1.0, spacing), image.shape());
        let values = image.values_in(around);
        let ball = self.ball(radius, image.shape(), spacing);
        ball.map(|at| values[around.offset_of(at)]).filter(|value| value.is_finite()).collect()
    }

    fn with_value(&self, scan: &Scan) -> String {
        let label = if self.label == 1 { String::new() } else { format!("label {}, ", self.label) };
        format!("{self} ({label}value {})", scan.value_at(self.voxel()))
    }

    /// Refuses a seed outside a scan of `shape`, or with a radius or label that makes no sense.
    pub fn check(&self, shape: [usize; 3]) -> Result<()> {
        let [x, y, z] = shape;
        let problem = if !(0..3).all(|axis| (-0.5..shape[axis] as f64 - 0.5).contains(&self.at[axis])) {
            format!(
                "is outside the scan of {x}x{y}x{z} voxels; indices are X,Y,Z and start at 0, \
                 and `isofront info --preview` shows them"
            )
        } else if self.radius.is_some_and(|radius| !(radius > 0.0 && radius.is_finite())) {
            "needs a radius above 0".into()
        } else if self.label == 0 {
            "has label 0, which is the background; number labels from 1".into()
        } else {
            return Ok(());
        };
        Err(Error::Usage(format!("{self} {problem}")))
    }
}

impl std::fmt::Display for Seed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [x, y, z] = self.at.map(|index| (index * 100.0).round() / 100.0 + 0.0);
        write!(out, "seed {x},{y},{z}")
    }
}

/// What is inside at the start.
#[derive(Clone, Debug, Default)]
pub struct Start {
    pub seeds: Vec<Seed>,
    pub mask: Option<StartMask>,
}

/// Voxels to start from, with their labels; see [`Start::from_mask`] and [`Start::from_labels`].
#[derive(Clone, Debug)]
pub struct StartMask {
    pub(super) inside: Patch<bool>,
    owners: Owners,
}

impl StartMask {
    /// 0 outside.
    pub(super) fn label_at(&self, at: [usize; 3]) -> u32 {
        match &self.owners {
            Owners::All(label) => u32::from(self.inside.get(at)) * label,
            Owners::Each(labels) => labels.get(at),
        }
    }

    fn only(&self, label: u32) -> Option<Self> {
        let inside = match &self.owners {
            Owners::All(own) => (*own == label).then(|| self.inside.clone())?,
            Owners::Each(labels) => {
                Patch::from_slices(labels.shape, labels.bounds_of(|own| own == label), false, |slice, out| {
                    out.iter_mut().zip(labels.values_in(slice)).for_each(|(out, own)| *out = own == label);
                })
            }
        };
        (!inside.region.is_empty()).then_some(Self { inside, owners: Owners::All(label) })
    }
}

impl Start {
    /// One seed at these voxel indices `[x, y, z]`.
    pub fn seed(at: [f64; 3]) -> Self {
        Self { seeds: vec![Seed::new(at)], mask: None }
    }

    /// A mask in which every finite voxel but 0 is inside, all with label 1.
    pub fn from_mask(mask: &Scan) -> Self {
        Self {
            seeds: Vec::new(),
            mask: Some(StartMask { inside: nonzero_voxels(mask, |_| true), owners: Owners::All(1) }),
        }
    }

    /// A label map, whose values must be whole and not negative.
    pub fn from_labels(map: &Scan) -> Result<Self> {
        let is_label = |value: f64| value.fract() == 0.0 && (1.0..f64::from(u32::MAX)).contains(&value);
        let mask = nonzero_voxels(map, |at| {
            Some(map.exact_value(at)).filter(|&value| is_label(value)).map_or(u32::MAX, |value| value as u32)
        });
        if let Some(offset) = mask.values.iter().position(|&label| label == u32::MAX) {
            let at @ [x, y, z] = mask.region.position_of(offset);
            return Err(Error::Usage(format!(
                "the label map holds {} at {x},{y},{z}, and labels are whole numbers from 1; \
                 for a plain mask use --init",
                map.exact_value(at)
            )));
        }
        Ok(Self {
            seeds: Vec::new(),
            mask: Some(StartMask { inside: mask.map(|label| label != 0), owners: Owners::Each(mask) }),
        })
    }

    /// The voxels of the starting mask, in the least box that holds them.
    pub(super) fn inside(&self) -> Option<&Patch<bool>> {
        self.mask.as_ref().map(|mask| &mask.inside)
    }

    /// The labels in use, in order.
    pub fn labels(&self) -> Vec<u32> {
        let mut labels = self.mask.as_ref().map(|mask| mask.owners.labels()).unwrap_or_default();
        labels.extend(self.seeds.iter().map(|seed| seed.label));
        labels.into_iter().filter(|&label| label != 0).collect()
    }

    /// The part of the start that has `label`.
    pub(super) fn only(&self, label: u32) -> Self {
        let seeds = self.seeds.iter().copied().filter(|seed| seed.label == label).collect();
        Self { seeds, mask: self.mask.as_ref().and_then(|mask| mask.only(label)) }
    }

    pub(crate) fn check(&self, shape: [usize; 3]) -> Result<()> {
        self.seeds.iter().try_for_each(|seed| seed.check(shape))?;
        let problem = match self.inside() {
            Some(mask) if mask.shape != shape => {
                format!("the starting mask is {:?} voxels and the scan {shape:?}", mask.shape)
            }
            Some(mask) if mask.region.is_empty() => {
                "the starting mask is empty: none of its voxels is a number other than 0".into()
            }
            None if self.seeds.is_empty() => {
                "there is nothing to start from; give --seed, --seed-mm, --seeds or --init".into()
            }
            _ => return Ok(()),
        };
        Err(Error::Usage(problem))
    }

    /// The finite values of `image` within `radius` of the seeds and in the mask.
    pub(super) fn samples(&self, image: &dyn Field<f32>, spacing: [f64; 3], radius: f64) -> Vec<f32> {
        let mut samples: Vec<f32> =
            self.seeds.iter().flat_map(|seed| seed.samples(image, spacing, radius)).collect();
        if let Some(mask) = self.inside() {
            let stride = (mask.count(|inside| inside) as usize / MASK_SAMPLES).max(1);
            let slice_at = |z: usize| mask.region.cut(2, z..z + 1);
            let in_mask = |slice: Region| &mask.values[mask.region.offset_of(slice.start)..][..slice.len()];
            let slices = (mask.region.start[2]..mask.region.end[2]).map(slice_at);
            let chosen: Vec<_> =
                slices.filter(|&slice| in_mask(slice).contains(&true)).step_by(stride).collect();
            samples.par_extend(chosen.into_par_iter().flat_map_iter(|slice| {
                let pairs = image.values_in(slice).into_iter().zip(in_mask(slice));
                pairs.filter(|&(value, &inside)| inside && value.is_finite()).map(|(value, _)| value)
            }));
        }
        samples
    }

    /// Up to `most` voxels spread over the seeds and the mask, whatever the seeds' order.
    pub(super) fn places(&self, most: usize) -> Vec<[usize; 3]> {
        let spread = |count: usize, most: usize| {
            let taken = count.min(most);
            (0..taken).map(move |index| (2 * index + 1) * count / (2 * taken))
        };
        let mut places: Vec<_> = self.seeds.iter().map(Seed::voxel).collect();
        places.sort_unstable();
        if let Some(mask) = self.inside() {
            let mut offsets = mask.values.iter().enumerate().filter(|(_, inside)| **inside);
            let mut passed = 0;
            for rank in spread(mask.count(|inside| inside) as usize, most) {
                places.extend(offsets.nth(rank - passed).map(|(offset, _)| mask.region.position_of(offset)));
                passed = rank + 1;
            }
        }
        spread(places.len(), most).map(|index| places[index]).collect()
    }

    /// How many voxels the seeds' balls cover.
    pub(super) fn voxels_in_balls(&self, shape: [usize; 3], spacing: [f64; 3], curvature: f64) -> u64 {
        match self.seeds[..] {
            [seed] => seed.ball(seed.radius_at(curvature), shape, spacing).count() as u64,
            _ => self.phi(shape, spacing, curvature).count(|value| value <= 0.0),
        }
    }

    /// For messages: the first few seeds, with the scan's value at each.
    pub(super) fn describe(&self, scan: &Scan) -> String {
        first_few(self.seeds.iter().map(|seed| seed.with_value(scan)))
    }

    /// For messages: the seeds with nothing inside near them, and the labels that have no voxel, if there are any.
    pub(super) fn lost_in(&self, mask: &Mask, scan: &Scan, curvature: f64) -> Option<String> {
        let (spacing, labels) = (scan.grid.relative_spacing(), mask.vanished_labels());
        let is_lost = |seed: &&Seed| {
            let mut near = seed.ball(seed.radius_at(curvature).max(SAMPLE_RADIUS), scan.grid.shape, spacing);
            labels.binary_search(&seed.label).is_ok() || near.all(|at| mask.phi.get(at) >= 0.0)
        };
        let seeds = self.seeds.iter().filter(is_lost).map(|seed| seed.with_value(scan));
        let unseeded = labels.iter().filter(|&&label| self.seeds.iter().all(|seed| seed.label != label));
        let lost =
            first_few(seeds.chain(unseeded.map(|label| format!("label {label} of the starting mask"))));
        (!lost.is_empty()).then_some(lost)
    }

    /// The start as a distance in voxel steps.
    pub fn phi(&self, shape: [usize; 3], spacing: [f64; 3], curvature: f64) -> Patch<f32> {
        let band_of = |seed: &Seed| {
            let margin = reach(seed.radius_at(curvature), spacing)
                .map(|steps| steps.saturating_add(BAND as usize + 1));
            Region::voxel(seed.voxel()).grown(margin, shape)
        };
        let masked = self.inside().map_or(Region::EMPTY, |mask| mask.region.grown([1; 3], shape));
        let region = self.seeds.iter().fold(masked, |region, seed| region.union(band_of(seed)));
        Patch::from_slices(shape, region, BAND, |slice, out| {
            match self.inside() {
                Some(mask) => mask_phi(mask, slice, out),
                None => out.fill(BAND),
            }
            for seed in &self.seeds {
                let radius = seed.radius_at(curvature);
                for at in band_of(seed).intersection(slice).voxels() {
                    let distance = between(at, seed.at, spacing);
                    // The length that one voxel step covers along the ray from the centre.
                    let per_step =
                        (between(at, seed.at, spacing.map(|step| step * step)) / distance).max(1.0);
                    let most = if at == seed.voxel() { -0.5 } else { BAND };
                    let value = &mut out[slice.offset_of(at)];
                    *value = value.min((((distance - radius) / per_step) as f32).clamp(-BAND, most));
                }
            }
        })
    }
}

fn first_few(mut names: impl Iterator<Item = String>) -> String {
    let shown = names.by_ref().take(5).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        others => format!("{shown} and {others} more"),
    }
}

/// ±1 beside the mask's surface, so that it runs midway between voxels, and ±`BAND` elsewhere.
fn mask_phi(mask: &Patch<bool>, slice: Region, out: &mut [f32]) {
    let around = slice.grown([1; 3], mask.shape);
    let voxels = mask.values_in(around);
    for (at, out) in slice.voxels().zip(out) {
        let inside = voxels[around.offset_of(at)];
        let beside_surface = around.neighbours(at).any(|(_, near)| voxels[near] != inside);
        *out = if beside_surface { 1.0 } else { BAND } * if inside { -1.0 } else { 1.0 };
    }
}

/// `value_of` each voxel that is finite and not 0, in the least box that holds them.
pub(crate) fn nonzero_voxels<T: Copy + Default + Send + Sync>(
    scan: &dyn Field<f32>,
    value_of: impl Fn([usize; 3]) -> T + Sync,
) -> Patch<T> {
    let is_set = |value: f32| value != 0.0 && value.is_finite();
    let shape = scan.shape();
    let bounds_in = |region: Region| {
        Patch { shape, region, values: scan.values_in(region), background: 0.0 }.bounds_of(is_set)
    };
    let pieces: Vec<_> = Region::whole(shape).pieces(1 << 16).collect();
    let region = pieces.into_par_iter().map(bounds_in).reduce(|| Region::EMPTY, |a, b| a.union(b));
    Patch::from_slices(shape, region, T::default(), |slice, out| {
        for ((at, value), out) in slice.voxels().zip(scan.values_in(slice)).zip(out) {
            *out = if is_set(value) { value_of(at) } else { T::default() };
        }
    })
}
