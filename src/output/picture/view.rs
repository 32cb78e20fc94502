//! How a plane of voxels is laid on the page: which way up, and how large.

use crate::volume::{Grid, Region};

/// One direction of the page.
pub struct Direction {
    /// The grid's axis that runs this way.
    pub axis: usize,
    /// The voxel index that each pixel shows, from the left or the top.
    pub indices: Vec<usize>,
    /// The anatomical sides at its start and end, where known.
    pub sides: Option<[&'static str; 2]>,
}

/// A part of the planes across one axis.
pub struct View {
    pub across: usize,
    pub horizontal: Direction,
    pub vertical: Direction,
    /// Outlines take the pixel outside too, so that they survive being shown smaller.
    pub is_bold: bool,
}

impl View {
    /// Shows `window` with `zoom` pixels to the smallest spacing. An oriented scan is shown as radiologists
    /// do: the patient's right or front on the left, the head or front at the top. Any other has
    /// its indices rising rightward and downward, as in an image.
    pub fn new(grid: &Grid, across: usize, window: Region, zoom: f64) -> Self {
        let anatomy = anatomy(grid);
        let mut axes = [(across + 1) % 3, (across + 2) % 3];
        axes.sort_by_key(|&axis| anatomy.map_or(axis, |anatomy| anatomy[axis].0));
        let [horizontal, vertical] = axes.map(|axis| {
            let voxels = window.shape()[axis];
            let pixels = ((voxels as f64 * grid.relative_spacing()[axis] * zoom).round() as usize).max(1);
            let mut indices: Vec<_> = (0..pixels)
                .map(|pixel| window.start[axis] + (2 * pixel + 1) * voxels / (2 * pixels))
                .collect();
            if anatomy.is_some_and(|anatomy| anatomy[axis].1) {
                indices.reverse();
            }
            let sides = anatomy.map(|anatomy| [["R", "L"], ["A", "P"], ["S", "I"]][anatomy[axis].0]);
            Direction { axis, indices, sides }
        });
        Self { across, horizontal, vertical, is_bold: false }
    }

    /// A whole zoom that brings the longest of these `axes` of `window` near `wanted` pixels, or
    /// whatever keeps it within `most`.
    pub fn zoom(grid: &Grid, window: Region, axes: std::ops::Range<usize>, wanted: f64, most: f64) -> f64 {
        let longest =
            axes.map(|axis| window.shape()[axis] as f64 * grid.relative_spacing()[axis]).fold(1.0, f64::max);
        (wanted / longest).round().max(1.0).min(most / longest)
    }
}

/// For each axis of the grid, the nearest of R, A and S, and whether the index rises toward it.
fn anatomy(grid: &Grid) -> Option<[(usize, bool); 3]> {
    let affine = grid.affine?;
    let lengths = affine.step_lengths();
    let fit = |order: &[usize; 3]| {
        (0..3).map(|axis| affine.column(axis)[order[axis]].abs() / lengths[axis]).sum::<f64>()
    };
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let best = orders.into_iter().max_by(|a, b| fit(a).total_cmp(&fit(b)))?;
    Some(std::array::from_fn(|axis| (best[axis], affine.column(axis)[best[axis]] > 0.0)))
}
