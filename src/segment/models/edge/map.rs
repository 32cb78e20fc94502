//! From the scan to its gradient, and from that to the edge map g.

use crate::segment::smooth::Smoothed;
use crate::solver::BAND;
use crate::volume::{Field, Patch, Region};

/// `|grad I|`, which is NaN where the intensity is not finite.
#[derive(Clone)]
pub struct Gradient<'a> {
    pub image: Smoothed<'a>,
    pub spacing: [f64; 3],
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
pub struct EdgeMap<'a> {
    pub gradient: Gradient<'a>,
    pub scale: f32,
    /// The phi of the seeds' balls. No edge counts in them, or texture there would pull the surface shut.
    pub balls: Patch<f32>,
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
