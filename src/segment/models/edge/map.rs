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
        let length = region.shape()[0];
        let mut squares = vec![0.0_f64; length];
        // A row with its end voxels repeated, for the differences along x.
        let mut padded = vec![0.0; width + 2];
        for (at, out) in region.rows().zip(out.chunks_exact_mut(length.max(1))) {
            let (offset, skipped) = (outer.offset_of(at), at[0] - outer.start[0]);
            padded[1..=width].copy_from_slice(&values[offset - skipped..][..width]);
            (padded[0], padded[width + 1]) = (padded[1], padded[width]);
            let here = &values[offset..][..length];
            squares.fill(0.0);
            for axis in 0..3 {
                let (low, high) = match axis {
                    0 => (&padded[skipped..], &padded[skipped + 2..]),
                    _ => (
                        &values[offset - strides[axis] * usize::from(at[axis] > outer.start[axis])..],
                        &values[offset + strides[axis] * usize::from(at[axis] + 1 < outer.end[axis])..],
                    ),
                };
                for (((square, &here), &low), &high) in squares.iter_mut().zip(here).zip(low).zip(high) {
                    let or_here = |value: f32| if value.is_finite() { value } else { here };
                    *square += (f64::from(or_here(high) - or_here(low)) * per_length[axis]).powi(2);
                }
            }
            for ((out, here), square) in out.iter_mut().zip(here).zip(&squares) {
                *out = if here.is_finite() { square.sqrt() as f32 } else { f32::NAN };
            }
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
