//! Putting a second input on the scan's grid.

use std::array::from_fn;

use rayon::prelude::*;

use super::problem::{Parsed, Problem};
use crate::volume::{Affine, Grid, Voxel, Voxels, with_values};

/// For each of the scan's axes, the input's axis that runs along it, and whether backwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Turn([(usize, bool); 3]);

impl Turn {
    const NONE: Self = Self([(0, false), (1, false), (2, false)]);

    /// With `--spacing`, the input may match either the scan's new grid or that of its file.
    pub fn between(input: &Grid, scan: &Grid) -> Parsed<Self> {
        let versions = |grid| std::iter::successors(Some(grid), |grid: &&Grid| grid.original.as_deref());
        versions(input).find_map(|input| versions(scan).find_map(|scan| Self::find(input, scan))).ok_or_else(
            || {
                Problem(format!(
                    "is not on the scan's grid; resample it onto the scan first\n  \
                 this file: {input}\n  the scan:  {scan}"
                ))
            },
        )
    }

    fn find(input: &Grid, scan: &Grid) -> Option<Self> {
        let Some((from, to)) = input.affine.zip(scan.affine) else {
            let same_spacing = input.spacing.zip(scan.spacing).is_none_or(|(ours, theirs)| {
                (0..3).all(|axis| scan.shape[axis] == 1 || (ours[axis] / theirs[axis] - 1.0).abs() < 1e-3)
            });
            return (input.shape == scan.shape && same_spacing).then_some(Self::NONE);
        };
        Self::all().find(|turn| {
            turn.0.map(|(axis, _)| input.shape[axis]) == scan.shape
                && to.agrees_with(&turn.turned(from, scan.shape), scan.shape)
        })
    }

    /// All 48, starting with the one that changes nothing.
    fn all() -> impl Iterator<Item = Self> {
        [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].into_iter().flat_map(|order| {
            (0..8).map(move |flips| Self(from_fn(|axis| (order[axis], flips >> axis & 1 == 1))))
        })
    }

    /// The input's affine once its voxels are turned into `shape`.
    fn turned(self, affine: Affine, shape: [usize; 3]) -> Affine {
        let mut first = [0.0; 3];
        for ((axis, backwards), length) in self.0.into_iter().zip(shape) {
            first[axis] = if backwards { length as f64 - 1.0 } else { 0.0 };
        }
        let signs = self.0.map(|(_, backwards)| if backwards { -1.0 } else { 1.0 });
        Affine::from_columns(self.0.map(|(axis, _)| affine.column(axis)), affine.apply(first))
            .stretched(signs)
    }

    pub fn moves_voxels(self) -> bool {
        self != Self::NONE
    }

    pub fn then(self, next: Self) -> Self {
        Self(next.0.map(|(axis, backwards)| (self.0[axis].0, self.0[axis].1 != backwards)))
    }

    /// Copies `voxels` to `out`, which has the same type and the scan's `shape`.
    pub fn apply(self, voxels: &Voxels, shape: [usize; 3], out: &mut Voxels) {
        with_values!(voxels, values => self.gather(values, shape, bytemuck::cast_slice_mut(out.bytes_mut())));
    }

    fn gather<T: Voxel>(self, values: &[T], shape: [usize; 3], out: &mut [T]) {
        let strides: [usize; 3] = from_fn(|axis| {
            (0..3).filter(|&other| self.0[other].0 < self.0[axis].0).map(|other| shape[other]).product()
        });
        let offset = |axis: usize, index: usize| {
            strides[axis] * if self.0[axis].1 { shape[axis] - 1 - index } else { index }
        };
        out.par_chunks_mut(shape[0]).enumerate().with_min_len(64).for_each(|(index, row)| {
            let start = offset(1, index % shape[1]) + offset(2, index / shape[1]);
            row.iter_mut().enumerate().for_each(|(x, out)| *out = values[start + offset(0, x)]);
        });
    }
}
