//! Samples of a scan that stay small however large the object, and their statistics.

use rayon::prelude::*;

use crate::volume::Region;

/// About this many voxels of a box are looked at.
const SAMPLED_VOXELS: usize = 300_000;
/// However large a box is, this many of its planes are.
const LEAST_PLANES: usize = 8;

/// What `look` finds in evenly spaced planes of `region` across `axis`, in the planes' order.
pub fn from_planes<T: Send>(region: Region, axis: usize, look: impl Fn(Region) -> Vec<T> + Sync) -> Vec<T> {
    let stride = (region.len() / SAMPLED_VOXELS).min(region.shape()[axis] / LEAST_PLANES).max(1);
    let indices = (region.start[axis]..region.end[axis]).filter(|index| index % stride == 0);
    let pieces: Vec<_> =
        indices.flat_map(|index| region.cut(axis, index..index + 1).pieces(SAMPLED_VOXELS)).collect();
    let thinning = (pieces.iter().map(Region::len).sum::<usize>() / (2 * SAMPLED_VOXELS)) | 1;
    pieces.into_par_iter().flat_map_iter(|piece| look(piece).into_iter().step_by(thinning)).collect()
}

/// The median, which changes only its sign if all `values` do. Reorders them.
pub fn median(values: &mut [f32]) -> Option<f32> {
    let last = values.len().checked_sub(1)?;
    let [low, high] =
        [last / 2, last.div_ceil(2)].map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1);
    Some(low / 2.0 + high / 2.0)
}

/// The median, and the standard deviation that the median distance from it implies.
pub fn middle_and_spread(mut values: Vec<f32>) -> Option<(f32, f32)> {
    let middle = median(&mut values)?;
    values.iter_mut().for_each(|value| *value = (*value - middle).abs());
    Some((middle, 1.4826 * median(&mut values)?))
}
