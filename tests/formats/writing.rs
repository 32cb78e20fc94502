use std::sync::atomic::{AtomicUsize, Ordering};

use isofront::formats::{Format, Selection, open};
use isofront::volume::{Affine, Field, Grid, Patch, Region, Voxel};

use crate::nifti::Header;
use crate::scratch::*;

pub const FORMATS: [Format; 3] = [Format::Nifti, Format::Tiff, Format::Nrrd];
pub const OBLIQUE: Affine = Affine([[0.6, -1.6, 0.0, 7.0], [0.8, 1.2, 0.0, -8.0], [0.0, 0.0, -3.0, 9.0]]);

pub fn random_patch<T: Voxel>(shape: [usize; 3], region: Region) -> Patch<T> {
    let mut random = fastrand::Rng::with_seed(1);
    let values = (0..region.len()).map(|_| T::from_f64(random.f64() * 250.0)).collect();
    Patch { shape, region, values, background: T::from_f64(2.0) }
}

fn assert_round_trip<T: Voxel>(shape: [usize; 3], region: Region) {
    let (scratch, grid, patch) =
        (Scratch::new(), Grid::placed(shape, OBLIQUE), random_patch::<T>(shape, region));
    for format in FORMATS {
        let source = opened(&scratch.written(format, &grid, &patch));
        assert_eq!(
            (source.stored(), source.description(), source.notes()),
            (T::TYPE, "made: by a=test", &[][..])
        );
        assert_affine(source.grid(), OBLIQUE.0);
        assert_eq!(source.grid().relative_spacing(), [1.0, 2.0, 3.0]);
        let expected = patch.map(T::to_f32).values_in(Region::whole(shape));
        assert!(source.read().unwrap().values_in(Region::whole(shape)) == expected, "{format:?} {shape:?}");
    }
}

#[test]
fn each_type_and_shape_comes_back() {
    assert_round_trip::<u8>([1, 1, 1], Region::whole([1, 1, 1]));
    assert_round_trip::<u8>([70, 90, 100], Region { start: [3, 5, 50], end: [20, 30, 60] });
    assert_round_trip::<u16>([33, 7, 5], Region::EMPTY);
    assert_round_trip::<u32>([300, 500, 30], Region { start: [0, 210, 1], end: [300, 230, 29] });
    assert_round_trip::<f32>([70_000, 3, 2], Region::whole([70_000, 3, 2]));
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let shape = [300, 500, 40];
    let (scratch, patch) = (Scratch::new(), random_patch::<f32>(shape, Region::whole(shape).cut(0, 10..20)));
    for format in FORMATS {
        let [one, five] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            std::fs::read(pool.install(|| scratch.written(format, &Grid::new(shape), &patch))).unwrap()
        });
        assert!(one == five, "{format:?}");
    }
}

struct Counting(Patch<u8>, AtomicUsize);

impl Field<u8> for Counting {
    fn shape(&self) -> [usize; 3] {
        self.0.shape
    }

    fn fill(&self, region: Region, out: &mut [u8]) {
        self.1.fetch_add(region.len(), Ordering::Relaxed);
        self.0.fill(region, out);
    }

    fn support(&self) -> Region {
        self.0.region
    }
}

#[test]
fn a_small_object_in_over_four_gigavoxels_costs_only_its_own_pieces() {
    let (scratch, shape) = (Scratch::new(), [2048, 2048, 1025]);
    for format in FORMATS {
        let field =
            Counting(random_patch(shape, Region::voxel(shape.map(|size| size - 1))), AtomicUsize::new(0));
        let path = scratch.written(format, &Grid::new(shape), &field);
        assert!(field.1.into_inner() < 1 << 20);
        assert!(path.metadata().unwrap().len() < 8 << 20);
        assert_eq!(opened(&path).grid().shape, shape);
    }
}

#[test]
fn a_nifti_scans_forms_are_repeated_unless_the_spacing_was_replaced() {
    let scratch = Scratch::new();
    let path = scratch.file("scan.nii", Header::new().with_forms(1, 4).file());
    let write_on = |selection: &Selection| {
        let scan = open(&path, selection).unwrap().read().unwrap();
        (opened(&scratch.written(Format::Nifti, &scan.grid, &scan)).grid().clone(), scan.grid)
    };
    let (written, original) = write_on(&Selection::default());
    assert_eq!(written, original);

    let (written, _) = write_on(&spacing([1.0, 6.0, 8.0]));
    assert_affine(&written, [[-1.0, 0.0, 0.0, 1.0], [0.0, 6.0, 2.0, 2.0], [0.0, 0.0, 8.0, 3.0]]);
    assert_eq!((written.spacing, written.nifti_forms.unwrap().sform_code), (Some([1.0, 6.0, 8.0]), 4));
}
