//! Each label's size, place and intensities.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::surface;
use crate::segment::Mask;
use crate::volume::{Field, Grid, Region};

/// One label's figures. Those in millimetres are `None` where the scan does not give what they need.
#[derive(Clone, Debug, Serialize)]
pub struct Measures {
    pub label: u32,
    pub voxels: u64,
    pub volume_ml: Option<f64>,
    /// Of the sub-voxel surface.
    pub area_mm2: Option<f64>,
    /// The same in voxel faces, where the spacing is unknown.
    pub area_voxels: Option<f64>,
    /// In voxel indices.
    pub centroid: [f64; 3],
    /// In RAS.
    pub centroid_mm: Option<[f64; 3]>,
    /// The first and last index along x, y and z.
    pub bounding_box: [[usize; 2]; 3],
    pub intensity: Intensity,
}

/// Of the unsmoothed scan.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Intensity {
    pub min: f32,
    pub max: f32,
    pub mean: f64,
    /// The root of the mean squared difference from the mean.
    pub sd: f64,
}

#[derive(Clone, Copy)]
struct Sums {
    voxels: f64,
    position: [f64; 3],
    bounds: Region,
    area: f64,
    range: [f32; 2],
    mean: f64,
    squared_deviations: f64,
}

impl Sums {
    const NONE: Self = Self {
        voxels: 0.0,
        position: [0.0; 3],
        bounds: Region::EMPTY,
        area: 0.0,
        range: [f32::INFINITY, f32::NEG_INFINITY],
        mean: 0.0,
        squared_deviations: 0.0,
    };

    /// Of a run of voxels along x.
    fn of_run([x, y, z]: [usize; 3], values: &[f32]) -> Self {
        let (voxels, first) = (values.len() as f64, f64::from(values[0]));
        let (mut sum, mut squares, mut range) = (0.0, 0.0, Self::NONE.range);
        for &value in values {
            sum += f64::from(value) - first;
            squares += (f64::from(value) - first).powi(2);
            range = [
                if value < range[0] { value } else { range[0] },
                if value > range[1] { value } else { range[1] },
            ];
        }
        Self {
            voxels,
            position: [x as f64 + (voxels - 1.0) / 2.0, y as f64, z as f64].map(|middle| middle * voxels),
            bounds: Region { start: [x, y, z], end: [x + values.len(), y + 1, z + 1] },
            area: 0.0,
            range,
            mean: first + sum / voxels,
            squared_deviations: (squares - sum * sum / voxels).max(0.0),
        }
    }

    fn add(&mut self, other: Self) {
        let (share, gap) = (other.voxels / (self.voxels + other.voxels).max(1.0), other.mean - self.mean);
        self.squared_deviations += other.squared_deviations + gap * gap * self.voxels * share;
        self.mean += gap * share;
        self.voxels += other.voxels;
        self.position = std::array::from_fn(|axis| self.position[axis] + other.position[axis]);
        self.bounds = self.bounds.union(other.bounds);
        self.area += other.area;
        self.range = [self.range[0].min(other.range[0]), self.range[1].max(other.range[1])];
    }
}

/// The figures of each label that has any voxel, in order. They do not depend on the number of threads.
pub fn measure(mask: &Mask, scan: &dyn Field<f32>, grid: &Grid) -> Vec<Measures> {
    let to_world = grid.placement();
    let measure_layer = |z: usize| {
        let mut sums = BTreeMap::new();
        let slice = mask.bounds.cut(2, z..z + 1);
        let (labels, values): (Vec<u32>, _) = (mask.values_in(slice), scan.values_in(slice));
        for [first, y, z] in slice.rows() {
            let (mut x, row) = (first, slice.offset_of([first, y, z]));
            for run in labels[row..][..slice.shape()[0]].chunk_by(u32::eq) {
                if run[0] != 0 {
                    let values = &values[row + x - first..][..run.len()];
                    sums.entry(run[0]).or_insert(Sums::NONE).add(Sums::of_run([x, y, z], values));
                }
                x += run.len();
            }
        }
        surface::triangles(mask, z, |label, triangle| {
            let area = surface::length(surface::area_vector(triangle.map(|corner| to_world.apply(corner))));
            sums.entry(label).or_insert(Sums::NONE).area += area;
        });
        sums
    };
    let mut totals = BTreeMap::new();
    for (label, sums) in
        surface::layers(mask).into_par_iter().map(measure_layer).collect::<Vec<_>>().into_iter().flatten()
    {
        totals.entry(label).or_insert(Sums::NONE).add(sums);
    }
    let finish = |(label, sums): (u32, Sums)| {
        let centroid = sums.position.map(|sum| sum / sums.voxels);
        let sd = (sums.squared_deviations / sums.voxels).sqrt();
        Measures {
            label,
            voxels: sums.voxels as u64,
            volume_ml: grid.voxel_ml().map(|ml| ml * sums.voxels),
            area_mm2: grid.spacing.is_some().then_some(sums.area),
            area_voxels: grid.spacing.is_none().then_some(sums.area),
            centroid,
            centroid_mm: grid.affine.map(|affine| affine.apply(centroid)),
            bounding_box: sums.bounds.inclusive(),
            intensity: Intensity { min: sums.range[0], max: sums.range[1], mean: sums.mean, sd },
        }
    };
    totals.into_iter().map(finish).collect()
}
