//! phi's zero level as triangles, by marching cubes: a closed, manifold surface for each label.

mod cases;
mod stl;

use std::array::from_fn;
use std::ops::Range;

pub use stl::write_stl;

use crate::segment::Mask;
use crate::volume::{Field, Region};

/// Vertices keep this far from voxel centres and from each other, in voxels, so none can merge.
const GAP: f64 = 0.01;

/// In voxel indices, and anticlockwise seen from outside.
type Triangle = [[f64; 3]; 3];

/// The layers of cubes that the surface passes through. Layer `z` lies between slices `z - 1` and `z`.
pub(super) fn layers(mask: &Mask) -> Range<usize> {
    if mask.bounds.is_empty() { 0..0 } else { mask.bounds.start[2]..mask.bounds.end[2] + 1 }
}

/// Calls `emit` with the label and each triangle of one layer of cubes.
pub(super) fn triangles(mask: &Mask, layer: usize, mut emit: impl FnMut(u32, Triangle)) {
    // Indices here are one more than the scan's, to make room for a rim around it.
    let Region { start, end } = mask.bounds;
    let slab = Region { start: [start[0], start[1], layer], end: [end[0] + 2, end[1] + 2, layer + 2] };
    let [width, height, _] = slab.shape();
    let (mut phi, mut labels) = (vec![f32::INFINITY; slab.len()], vec![0_u32; slab.len()]);
    let in_scan = slab.intersection(Region::whole(mask.phi.shape).shifted([1; 3]));
    let length = in_scan.shape()[0];
    for first in in_scan.rows() {
        let row =
            Region { start: first.map(|index| index - 1), end: [first[0] - 1 + length, first[1], first[2]] };
        mask.phi.fill(row, &mut phi[slab.offset_of(first)..][..length]);
        mask.fill(row, &mut labels[slab.offset_of(first)..][..length]);
    }

    let corners: [usize; 8] =
        from_fn(|corner| (corner & 1) + (corner >> 1 & 1) * width + (corner >> 2) * width * height);
    let (all_loops, mut mixed) = (&*cases::LOOPS, vec![0_u32; width - 1]);
    for y in 0..height - 1 {
        let rows = corners.map(|offset| &labels[y * width + offset..][..width - 1]);
        for (x, mixed) in mixed.iter_mut().enumerate() {
            *mixed = rows[1..].iter().fold(0, |differences, row| differences | (row[x] ^ rows[0][x]));
        }
        for x in (0..width - 1).filter(|&x| mixed[x] != 0) {
            let owners: [u32; 8] = from_fn(|corner| rows[corner][x]);
            let origin = [start[0] + x, start[1] + y, layer].map(|index| index as f64 - 1.0);
            let vertex = |&[inside, outside]: &cases::Crossing| {
                let [from, to] =
                    [inside, outside].map(|corner| f64::from(phi[y * width + x + corners[corner]]));
                // At the scan's border and between two labels, the surface runs midway.
                let part = if to.is_finite() && to >= 0.0 {
                    (from / (from - to)).clamp(GAP, 1.0 - GAP)
                } else {
                    0.5 - GAP
                };
                from_fn(|axis| {
                    let [from, to] = [inside, outside].map(|corner| (corner >> axis & 1) as f64);
                    origin[axis] + from + part * (to - from)
                })
            };
            let mut done = case_of(owners, 0);
            while done != u8::MAX {
                let label = owners[done.trailing_ones() as usize];
                let case = case_of(owners, label);
                done |= case;
                for crossings in &all_loops[usize::from(case)] {
                    let mut points = [[0.0; 3]; 12];
                    points.iter_mut().zip(crossings).for_each(|(point, crossing)| *point = vertex(crossing));
                    fan(&points[..crossings.len()], |triangle| emit(label, triangle));
                }
            }
        }
    }
}

fn case_of(owners: [u32; 8], label: u32) -> u8 {
    (0..8).fold(0, |case, corner| case | u8::from(owners[corner] == label) << corner)
}

fn fan(points: &[[f64; 3]], mut emit: impl FnMut(Triangle)) {
    if points.len() < 6 {
        return points[1..].windows(2).for_each(|pair| emit([points[0], pair[0], pair[1]]));
    }
    // A long loop can cross a face twice, and a diagonal in that face might be the next cube's too.
    let middle = from_fn(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64);
    (0..points.len()).for_each(|index| emit([middle, points[index], points[(index + 1) % points.len()]]));
}

/// Points out of the triangle's anticlockwise side, and is as long as its area.
pub(super) fn area_vector([a, b, c]: Triangle) -> [f64; 3] {
    let [u, v] = [b, c].map(|corner| from_fn::<f64, 3, _>(|axis| corner[axis] - a[axis]));
    [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]].map(|part| part / 2.0)
}

pub(super) fn length(vector: [f64; 3]) -> f64 {
    vector.iter().map(|part| part * part).sum::<f64>().sqrt()
}
