//! Exact Euclidean distances on an anisotropic grid, by Felzenszwalb and Huttenlocher's lower envelopes.

use ndarray::{ArrayViewMut1, ArrayViewMut3, Axis};
use rayon::prelude::*;

use crate::volume::{Patch, Region};

/// For each voxel of `region`, the distance to the nearest voxel of `region` that `is_source`.
/// It is infinite if there is none, and outside the region.
pub fn distance_from(
    shape: [usize; 3],
    region: Region,
    spacing: [f64; 3],
    is_source: impl Fn([usize; 3]) -> bool + Sync,
) -> Patch<f32> {
    let mut distances = Patch::from_slices(shape, region, f32::INFINITY, |slice, out| {
        slice.voxels().zip(out).for_each(|(at, out)| *out = if is_source(at) { 0.0 } else { f32::INFINITY });
    });
    let [width, height, depth] = region.shape();
    let mut squares = ArrayViewMut3::from_shape((depth, height, width), &mut distances.values)
        .expect("a patch has as many values as its region");
    // Each axis in turn: which array axis the threads split, and where the lines run in what is left.
    for (step, split, along) in [(spacing[0], 0, 1), (spacing[1], 0, 0), (spacing[2], 1, 0)] {
        squares.axis_iter_mut(Axis(split)).collect::<Vec<_>>().into_par_iter().for_each(|mut plane| {
            let mut envelope = Vec::new();
            plane.lanes_mut(Axis(along)).into_iter().for_each(|line| spread(line, step, &mut envelope));
        });
    }
    distances.values.par_iter_mut().with_min_len(1 << 16).for_each(|value| *value = value.sqrt());
    distances
}

/// For each voxel of `region`, its distance in voxel steps from the faces that bound the inside of `phi`,
/// negative inside.
pub fn signed_steps(phi: &Patch<f32>, region: Region) -> Patch<f32> {
    let mut distances = distance_from(phi.shape, region, [1.0; 3], |at| phi.get(at) < 0.0);
    let depths = distance_from(phi.shape, region, [1.0; 3], |at| phi.get(at) >= 0.0);
    let pairs = distances.values.par_iter_mut().zip(&depths.values).with_min_len(1 << 16);
    pairs.for_each(|(distance, &depth)| *distance = if depth > 0.0 { 0.5 - depth } else { *distance - 0.5 });
    distances
}

/// One voxel's parabola `height + (x - centre)^2`, which is the lowest from `from` on.
struct Parabola {
    centre: f64,
    height: f64,
    from: f64,
}

fn spread(mut squares: ArrayViewMut1<f32>, step: f64, envelope: &mut Vec<Parabola>) {
    envelope.clear();
    for (index, &square) in squares.iter().enumerate().filter(|(_, square)| square.is_finite()) {
        let mut next =
            Parabola { centre: index as f64 * step, height: square.into(), from: f64::NEG_INFINITY };
        while let Some(last) = envelope.last() {
            next.from =
                (next.centre + last.centre + (next.height - last.height) / (next.centre - last.centre)) / 2.0;
            if next.from > last.from {
                break;
            }
            envelope.pop();
        }
        envelope.push(next);
    }
    let mut rest = &envelope[..];
    for (index, square) in squares.iter_mut().enumerate() {
        let x = index as f64 * step;
        while rest.get(1).is_some_and(|next| next.from < x) {
            rest = &rest[1..];
        }
        if let Some(lowest) = rest.first() {
            *square = (lowest.height + (x - lowest.centre).powi(2)) as f32;
        }
    }
}

/// The voxels along each axis that span `length`.
pub fn reach(length: f64, spacing: [f64; 3]) -> [usize; 3] {
    spacing.map(|step| (length / step).ceil() as usize)
}

/// The distance from a voxel to a point, both in voxel indices.
pub fn between(at: [usize; 3], point: [f64; 3], spacing: [f64; 3]) -> f64 {
    (0..3).map(|axis| ((at[axis] as f64 - point[axis]) * spacing[axis]).powi(2)).sum::<f64>().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_equal_a_search_of_all_sources() {
        let (region, spacing) = (Region { start: [2, 1, 3], end: [15, 12, 10] }, [1.0, 1.4, 3.0]);
        for seed in 0..10 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sources: Vec<_> =
                (0..=seed * 3).map(|_| region.position_of(random.usize(..region.len()))).collect();
            let found = distance_from([20; 3], region, spacing, |at| sources.contains(&at));
            for at in region.voxels() {
                let each =
                    sources.iter().map(|source| between(at, source.map(|index| index as f64), spacing));
                assert!((f64::from(found.get(at)) - each.fold(f64::MAX, f64::min)).abs() < 1e-4);
            }
        }
    }
}
