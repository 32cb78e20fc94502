//! Pictures for checking a result, or choosing a seed, without a viewer.

mod canvas;
mod contrast;
mod panel;
mod view;

pub use canvas::Canvas;
use canvas::{ACCENT, DIM, LABEL_COLOURS, WHITE, label_colour};
use contrast::Contrast;
use panel::Plane;
use rayon::prelude::*;
use view::View;

use crate::segment::{Candidates, Mask};
use crate::volume::{Field, Grid, Region};

/// Draws a mask over a scan.
pub struct Pictures<'a> {
    scan: &'a dyn Field<f32>,
    grid: &'a Grid,
    mask: &'a Mask,
    /// For each axis, how many voxels of the mask each plane across it holds.
    counts: [Vec<u64>; 3],
    /// The fullest plane across each axis.
    fullest: [usize; 3],
    contrast: Contrast,
    slice_view: View,
}

impl<'a> Pictures<'a> {
    pub fn new(scan: &'a dyn Field<f32>, grid: &'a Grid, mask: &'a Mask) -> Self {
        let counts = plane_counts(mask);
        let fullest = std::array::from_fn(|axis| {
            let most = counts[axis].iter().max();
            let tied: Vec<_> =
                (0..grid.shape[axis]).filter(|&index| Some(&counts[axis][index]) == most).collect();
            tied[tied.len() / 2]
        });
        let slice_view = slice_view(grid);
        let contrast = contrast_through(scan, fullest, |plane| mask.values_in(plane));
        Self { scan, grid, mask, counts, fullest, contrast, slice_view }
    }

    /// The size of a slice's picture, without its margins.
    pub fn slice_pixels(grid: &Grid) -> u64 {
        let view = slice_view(grid);
        (view.horizontal.indices.len() * view.vertical.indices.len()) as u64
    }

    /// The slices that the mask touches.
    pub fn touched_slices(&self) -> Vec<usize> {
        (0..self.grid.shape[2]).filter(|&z| self.counts[2][z] > 0).collect()
    }

    pub fn slice(&self, z: usize) -> Canvas {
        self.outlined(&self.slice_view, z)
    }

    /// The three planes that hold most of the mask, above a line of text and the first labels in their colours.
    pub fn overview(&self, caption: &str) -> Canvas {
        let planes = three_views(self.grid).map(|view| self.outlined(&view, self.fullest[view.across]));
        let mut line = vec![Canvas::caption(caption, WHITE)];
        if self.mask.labels.len() > 1 {
            let legend = self.mask.labels.iter().take(LABEL_COLOURS.len()).enumerate();
            line.extend(legend.map(|(rank, label)| Canvas::caption(&label.to_string(), label_colour(rank))));
        }
        Canvas::stacked(&[Canvas::beside(&planes), Canvas::beside(&line)])
    }

    /// A column for each candidate, with its three planes through the seed.
    pub fn candidates(&self, candidates: &Candidates) -> Canvas {
        // A leak may run out of the picture, or it would dwarf the others.
        let framed = candidates
            .list
            .iter()
            .filter(|candidate| !candidate.leaks || candidate.pick == candidates.picked);
        let shown = framed.flat_map(|candidate| &candidate.planes).fold(Region::EMPTY, |shown, plane| {
            shown.union(plane.bounds_of(|inside| inside)).union(Region::voxel(candidates.through))
        });
        let margin = shown.shape().map(|size| size / 6 + 4);
        let window = shown.grown(margin, self.grid.shape);
        let zoom = View::zoom(self.grid, window, 0..3, 240.0, 320.0);
        let views = [2, 1, 0].map(|across| View::new(self.grid, across, window, zoom));
        let columns = candidates.list.iter().map(|candidate| {
            let colour = if candidate.pick == candidates.picked { ACCENT } else { DIM };
            let size = describe_size(candidate.voxels, self.grid.voxel_ml());
            let remark = if candidate.leaks { " leaks" } else { "" };
            let mut parts = vec![
                Canvas::caption(&format!("--pick {}{remark}", candidate.pick), colour),
                Canvas::caption(&size, colour),
            ];
            for view in &views {
                let region = plane_across(self.grid, view.across, candidates.through[view.across]);
                let inside = candidate.planes[view.across].values_in(region);
                let colours =
                    inside.into_iter().map(|inside| if inside { label_colour(0) } else { 0 }).collect();
                parts.push(panel::draw(
                    view,
                    &Plane { region, greys: self.contrast.greys(&self.scan.values_in(region)), colours },
                ));
            }
            Canvas::stacked(&parts)
        });
        Canvas::beside(&columns.collect::<Vec<_>>())
    }

    fn outlined(&self, view: &View, index: usize) -> Canvas {
        let region = plane_across(self.grid, view.across, index);
        let colours = if let [_] = self.mask.labels[..] {
            self.mask
                .phi
                .values_in(region)
                .into_iter()
                .map(|phi| if phi < 0.0 { label_colour(0) } else { 0 })
                .collect()
        } else {
            let labels: Vec<u32> = self.mask.values_in(region);
            labels.iter().map(|label| self.mask.labels.binary_search(label).map_or(0, label_colour)).collect()
        };
        panel::draw(
            view,
            &Plane { region, greys: self.contrast.greys(&self.scan.values_in(region)), colours },
        )
    }
}

/// Three planes through the voxel `at`, with index rulers and a mark on it.
pub fn preview(scan: &dyn Field<f32>, grid: &Grid, at: [usize; 3]) -> Canvas {
    let contrast = contrast_through(scan, at, |_| Vec::new());
    let planes = three_views(grid).map(|view| {
        let region = plane_across(grid, view.across, at[view.across]);
        let plane =
            Plane { region, greys: contrast.greys(&scan.values_in(region)), colours: vec![0; region.len()] };
        let mut canvas = panel::draw(&view, &plane);
        panel::mark(&mut canvas, &view, at);
        canvas
    });
    let [x, y, z] = at;
    Canvas::stacked(&[
        Canvas::beside(&planes),
        Canvas::caption(&format!("{x},{y},{z}: {}", scan.value_at(at)), WHITE),
    ])
}

/// In millilitres where the spacing is known, and otherwise in voxels.
pub fn describe_size(voxels: u64, voxel_ml: Option<f64>) -> String {
    match voxel_ml.map(|ml| ml * voxels as f64) {
        None => format!("{voxels} voxels"),
        Some(ml) if ml == 0.0 || ml >= 10.0 => format!("{ml:.1} ml"),
        Some(ml) if ml >= 0.1 => format!("{ml:.3} ml"),
        Some(ml) => format!("{ml:.2e} ml"),
    }
}

fn slice_view(grid: &Grid) -> View {
    let whole = Region::whole(grid.shape);
    View::new(grid, 2, whole, View::zoom(grid, whole, 0..2, 512.0, 4096.0))
}

fn three_views(grid: &Grid) -> [View; 3] {
    let whole = Region::whole(grid.shape);
    let zoom = View::zoom(grid, whole, 0..3, 480.0, 800.0);
    [2, 1, 0].map(|across| View { is_bold: true, ..View::new(grid, across, whole, zoom) })
}

fn plane_across(grid: &Grid, axis: usize, index: usize) -> Region {
    Region::whole(grid.shape).cut(axis, index..index + 1)
}

/// A contrast that suits the three planes through `at`, and what `labels_in` says is inside them.
fn contrast_through(
    scan: &dyn Field<f32>,
    at: [usize; 3],
    labels_in: impl Fn(Region) -> Vec<u32>,
) -> Contrast {
    let (mut all, mut inside) = (Vec::new(), Vec::new());
    for (axis, index) in at.into_iter().enumerate() {
        let plane = Region::whole(scan.shape()).cut(axis, index..index + 1);
        let values = scan.values_in(plane);
        inside.extend(
            values.iter().zip(labels_in(plane)).filter(|(_, label)| *label != 0).map(|(value, _)| value),
        );
        all.extend(values.iter().step_by((plane.len() / 30_000) | 1));
    }
    [&mut all, &mut inside].into_iter().for_each(|values| values.retain(|value: &f32| value.is_finite()));
    Contrast::new(all, inside)
}

fn plane_counts(mask: &Mask) -> [Vec<u64>; 3] {
    let (phi, bounds) = (&mask.phi, mask.bounds);
    let none = || phi.shape.map(|size| vec![0_u64; size]);
    let add_slice = |mut counts: [Vec<u64>; 3], z: usize| {
        for first @ [x, y, z] in bounds.cut(2, z..z + 1).rows() {
            let row = &phi.values[phi.region.offset_of(first)..][..bounds.shape()[0]];
            let mut inside = 0;
            for (count, &value) in counts[0][x..].iter_mut().zip(row) {
                *count += u64::from(value < 0.0);
                inside += u64::from(value < 0.0);
            }
            counts[1][y] += inside;
            counts[2][z] += inside;
        }
        counts
    };
    (bounds.start[2]..bounds.end[2]).into_par_iter().fold(none, add_slice).reduce(none, |mut total, part| {
        total.iter_mut().flatten().zip(part.into_iter().flatten()).for_each(|(total, part)| *total += part);
        total
    })
}
