//! A Gaussian blur, made box by box where it is asked for.

use fearless_simd::{Level, dispatch};

use crate::volume::{Field, Region};

/// How many voxels a Gaussian reads to each side; `sigma` is in voxels.
pub fn kernel_radius(sigma: f64) -> usize {
    (3.0 * sigma + 0.5) as usize
}

/// `source` under a Gaussian. Voxels that are not finite stay so, and are left out of their neighbours' means.
#[derive(Clone)]
pub struct Smoothed<'a> {
    source: &'a dyn Field<f32>,
    /// For each axis, the weights at distances 0, 1, 2 and so on.
    kernels: [Vec<f32>; 3],
}

impl<'a> Smoothed<'a> {
    /// `sigma` is in the units of `spacing`.
    pub fn new(source: &'a dyn Field<f32>, sigma: f64, spacing: [f64; 3]) -> Self {
        let kernel = |sigma: f64| {
            let tail =
                (1..=kernel_radius(sigma)).map(|offset| (-0.5 * (offset as f64 / sigma).powi(2)).exp());
            let total = 1.0 + 2.0 * tail.clone().sum::<f64>();
            std::iter::once(1.0).chain(tail).map(|weight| (weight / total) as f32).collect()
        };
        Self { source, kernels: spacing.map(|step| kernel(sigma / step)) }
    }

    fn reach(&self) -> [usize; 3] {
        self.kernels.each_ref().map(|kernel| kernel.len() - 1)
    }

    /// The weighted mean of the finite voxels around `at`.
    fn around_gaps(&self, at: [usize; 3], region: Region, values: &[f32]) -> f32 {
        let (mut sum, mut total) = (0.0, 0.0);
        for near in Region::voxel(at).grown(self.reach(), self.shape()).voxels() {
            let value = values[region.offset_of(near)];
            if value.is_finite() {
                let weight: f32 =
                    (0..3).map(|axis| self.kernels[axis][near[axis].abs_diff(at[axis])]).product();
                sum += f64::from(weight) * f64::from(value);
                total += f64::from(weight);
            }
        }
        (sum / total) as f32
    }
}

/// Blurs across runs of values; `run(offset)` is the one that far from the middle. Summing
/// differences keeps a flat area exactly flat.
#[inline(always)]
fn blend<'a>(kernel: &[f32], run: impl Fn(isize) -> &'a [f32], out: &mut [f32]) {
    let middle = &run(0)[..out.len()];
    out.copy_from_slice(middle);
    for (offset, &weight) in (1..).zip(&kernel[1..]) {
        for (((out, &middle), &low), &high) in out.iter_mut().zip(middle).zip(run(-offset)).zip(run(offset)) {
            *out += weight * ((low - middle) + (high - middle));
        }
    }
}

impl Field<f32> for Smoothed<'_> {
    fn shape(&self) -> [usize; 3] {
        self.source.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        if self.reach() == [0; 3] || region.is_empty() {
            return self.source.fill(region, out);
        }
        // Wider vectors do the same operations on each voxel, so they give the same bits.
        dispatch!(Level::new(), _ => self.blur(region, out));
    }
}

impl Smoothed<'_> {
    #[inline(always)]
    fn blur(&self, region: Region, out: &mut [f32]) {
        let reach = self.reach();
        let outer = region.grown(reach, self.shape());
        let values = self.source.values_in(outer);
        let ([outer_width, outer_height, _], [width, height, _]) = (outer.shape(), region.shape());
        let nearest = |axis: usize, index: usize, offset: isize| {
            index.saturating_add_signed(offset).min(self.shape()[axis] - 1) - outer.start[axis]
        };
        let mut slice = vec![0.0; outer_width * outer_height];
        let mut row = vec![0.0; width + 2 * reach[0]];
        let first = outer.start[0] + reach[0] - region.start[0];
        for (z, out) in (region.start[2]..).zip(out.chunks_exact_mut(width * height)) {
            blend(
                &self.kernels[2],
                |dz| &values[nearest(2, z, dz) * outer_width * outer_height..],
                &mut slice,
            );
            for (y, out) in (region.start[1]..).zip(out.chunks_exact_mut(width)) {
                let (before, rest) = row.split_at_mut(first);
                let (known, after) = rest.split_at_mut(outer_width);
                blend(&self.kernels[1], |dy| &slice[nearest(1, y, dy) * outer_width..], known);
                before.fill(known[0]);
                after.fill(known[outer_width - 1]);
                blend(&self.kernels[0], |dx| &row[reach[0].wrapping_add_signed(dx)..], out);
            }
        }
        if !out.iter().fold(true, |all, value| all & value.is_finite()) {
            for (at, out) in region.voxels().zip(out) {
                if !out.is_finite() && values[outer.offset_of(at)].is_finite() {
                    *out = self.around_gaps(at, outer, &values);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;
    use crate::volume::Scan;

    #[test]
    fn an_impulse_spreads_with_the_variance_asked_for() {
        let scan =
            Scan::from_array(Array3::from_shape_fn((21, 21, 21), |at| u8::from(at == (10, 10, 10))), None);
        let whole = Region::whole([21; 3]);
        let values = Smoothed::new(&scan, 2.0, [1.0, 1.0, 2.0]).values_in(whole);
        for (axis, expected) in [4.0, 4.0, 1.0].into_iter().enumerate() {
            let moment = |(at, value): ([usize; 3], &f32)| (at[axis] as f32 - 10.0).powi(2) * value;
            let variance: f32 = whole.voxels().zip(&values).map(moment).sum();
            assert!((variance / expected - 1.0).abs() < 0.02, "{variance}");
        }
    }

    #[test]
    fn a_value_does_not_depend_on_the_box_and_gaps_do_not_spread() {
        let mut random = fastrand::Rng::with_seed(1);
        let value = |_| if random.u8(..50) == 0 { f32::NAN } else { random.f32() };
        let scan = Scan::from_array(Array3::from_shape_fn((7, 9, 12), value), None);
        let (smoothed, whole) = (Smoothed::new(&scan, 0.7, [1.0, 1.3, 2.0]), Region::whole([12, 9, 7]));
        for (at, value) in whole.voxels().zip(smoothed.values_in(whole)) {
            assert_eq!(value.is_finite(), scan.value_at(at).is_finite());
            assert!(value.is_nan() || value == smoothed.value_at(at));
        }
    }
}
