//! Measures a region: what it holds, and how sharply the scan changes across its surface.

use crate::segment::models::sample::{from_planes, median};
use crate::volume::{Field, Patch, Region, quantile};

#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    /// The median intensity inside.
    pub middle: f32,
    /// The median change from the second voxel inside to the second outside, counted the way that
    /// the first outside differs from `middle`. Noise makes a surface, but no such lasting change.
    pub contrast: f32,
    /// The lower quartile of that change. It is near 0 where much of the surface only rests on texture.
    pub weakest: f32,
    /// The median change across the surface itself, which is greatest halfway down an edge.
    pub steepness: f32,
    /// How far from `middle` the most alike tenth of the voxels just outside are.
    pub nearest: f32,
}

/// Intensities along a line through one face of the surface: two inside, and then two outside.
struct Crossing {
    inner: f32,
    last: f32,
    beside: f32,
    outer: f32,
}

impl Survey {
    /// Of what is inside `phi`, all of which lies in `bounds`; none if that is empty.
    pub fn of(phi: &Patch<f32>, bounds: Region, image: &dyn Field<f32>) -> Option<Self> {
        let middle = median(&mut from_planes(bounds, 2, |plane| {
            let pairs = image.values_in(plane).into_iter().zip(phi.values_in(plane));
            pairs.filter(|&(_, phi)| phi < 0.0).map(|(value, _)| value).collect()
        }))?;
        let around = bounds.grown([2; 3], phi.shape);
        let mut crossings = from_planes(around, 2, |plane| crossings_in(plane, &[0, 1], phi, image));
        crossings.extend(from_planes(around, 1, |plane| crossings_in(plane, &[2], phi, image)));

        let change =
            |at: &Crossing| if at.beside < middle { at.inner - at.outer } else { at.outer - at.inner };
        let mut changes: Vec<f32> = crossings.iter().map(change).collect();
        let mut gaps: Vec<f32> = crossings.iter().map(|at| (at.beside - middle).abs()).collect();
        let contrast = median(&mut changes).unwrap_or(0.0).max(0.0);
        let weakest = quantile(&mut changes, 0.25).unwrap_or(0.0).max(0.0);
        let mut steps: Vec<f32> = crossings.iter().map(|at| (at.beside - at.last).abs()).collect();
        let steepness = median(&mut steps).unwrap_or(0.0);
        Some(Self { middle, contrast, weakest, steepness, nearest: quantile(&mut gaps, 0.1).unwrap_or(0.0) })
    }
}

fn crossings_in(plane: Region, axes: &[usize], phi: &Patch<f32>, image: &dyn Field<f32>) -> Vec<Crossing> {
    let (phi, values, shape) = (phi.values_in(plane), image.values_in(plane), plane.shape());
    let mut crossings = Vec::new();
    for &axis in axes {
        let stride: usize = shape[..axis].iter().product();
        for first in plane.cut(axis, plane.start[axis]..plane.start[axis] + 1).voxels() {
            let first = plane.offset_of(first);
            let (inside, value) = (|at| phi[first + at * stride] < 0.0, |at| values[first + at * stride]);
            for high in (1..shape[axis]).filter(|&high| inside(high - 1) != inside(high)) {
                // Where a side is one voxel thick, that voxel stands in for the second.
                let second = |first: usize, second: usize| {
                    value(if second < shape[axis] && inside(second) == inside(first) {
                        second
                    } else {
                        first
                    })
                };
                let (below, above) = (second(high - 1, high.saturating_sub(2)), second(high, high + 1));
                crossings.push(match inside(high) {
                    true => {
                        Crossing { inner: above, last: value(high), beside: value(high - 1), outer: below }
                    }
                    false => {
                        Crossing { inner: below, last: value(high - 1), beside: value(high), outer: above }
                    }
                });
            }
        }
    }
    crossings.retain(|at| at.beside.is_finite() && at.outer.is_finite());
    crossings
}
