use std::array::from_fn;

use isofront::formats::Format;
use isofront::volume::{Affine, Field, Grid, Patch, Region};

use crate::scratch::*;
use crate::writing::{FORMATS, OBLIQUE, random_patch};

fn mask() -> Patch<f32> {
    random_patch(SHAPE, Region::whole(SHAPE))
}

#[test]
fn all_48_orders_and_directions_are_turned_to_match() {
    let (scratch, scan, mask) = (Scratch::new(), Grid::placed(SHAPE, OBLIQUE), mask());
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        for flips in 0..8 {
            let shape = order.map(|axis| SHAPE[axis]);
            let in_scan = |at: [usize; 3]| {
                let mut there = [0; 3];
                for axis in 0..3 {
                    there[order[axis]] =
                        if flips >> axis & 1 == 1 { shape[axis] - 1 - at[axis] } else { at[axis] };
                }
                there
            };
            let world = |at| OBLIQUE.apply(in_scan(at).map(|index| index as f64));
            let origin = world([0; 3]);
            let steps =
                [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|at| from_fn(|part| world(at)[part] - origin[part]));
            let region = Region::whole(shape);
            let values = region.voxels().map(|at| mask.get(in_scan(at))).collect();
            let grid = Grid::placed(shape, Affine::from_columns(steps, origin));
            let path =
                scratch.written(Format::Nifti, &grid, &Patch { shape, region, values, background: 0.0 });

            let turned = opened(&path).onto(&scan).unwrap().read().unwrap();
            assert_eq!((&turned.grid, turned.values_in(mask.region)), (&scan, mask.values.clone()));
        }
    }
}

#[test]
fn another_grid_is_refused_and_both_are_shown() {
    let scratch = Scratch::new();
    let path = scratch.written(Format::Nrrd, &Grid::placed(SHAPE, OBLIQUE), &mask());
    let mut shifted = OBLIQUE;
    shifted.0[0][3] += 0.25;
    for (scan, shown) in [
        (Grid::placed(SHAPE, shifted), "7.25"),
        (Grid::placed([5, 4, 4], OBLIQUE), "5x4x4"),
        (Grid { spacing: Some([1.0, 2.0, 3.5]), ..Grid::new(SHAPE) }, "spacing 1,2,3.5"),
    ] {
        assert_input_error(opened(&path).onto(&scan), &["5x4x3 voxels, spacing 1,2,3 mm", shown]);
    }
}

#[test]
fn a_mask_fits_the_scan_it_was_written_for_with_or_without_a_given_spacing() {
    let scratch = Scratch::new();
    let microscope = Grid { spacing: Some([0.00026, 0.00026, 0.00029]), ..Grid::new(SHAPE) };
    for plain in [Grid::new(SHAPE), microscope, Grid::placed(SHAPE, OBLIQUE)] {
        let respaced = plain.with_spacing([1.0 / 3.0, 0.7, 5.0]);
        for (written_for, scan) in [(&plain, &plain), (&respaced, &respaced), (&plain, &respaced)] {
            for format in FORMATS {
                let source = opened(&scratch.written(format, written_for, &mask()));
                assert_eq!(source.grid().affine.is_some(), plain.affine.is_some());
                assert_eq!(source.grid().relative_spacing(), written_for.relative_spacing());
                assert_eq!(
                    source.onto(scan).unwrap().read().unwrap().values_in(mask().region),
                    mask().values
                );
            }
        }
    }
}
