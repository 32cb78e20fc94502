use isofront::volume::{Scan, Voxel};
use ndarray::Array3;

/// Compares with sorting, on random bits, which as floats include NaN.
fn assert_exact<T: Voxel>(slope: f64) {
    let mut array = Array3::from_elem((3, 301, 149), T::default());
    fastrand::Rng::with_seed(1).fill(bytemuck::cast_slice_mut(array.as_slice_mut().unwrap()));
    let mut sorted: Vec<f64> =
        array.iter().map(|value| value.to_f64() * slope + 1.0).filter(|value| value.is_finite()).collect();
    sorted.sort_by(f64::total_cmp);
    let non_finite = (array.len() - sorted.len()) as u64;

    let found = Scan { slope, intercept: 1.0, ..Scan::from_array(array, None) }.statistics();
    assert_eq!((found.min, found.max, found.non_finite), (sorted[0], sorted[sorted.len() - 1], non_finite));
    for (percent, value) in found.percentiles {
        assert_eq!(value, sorted[(sorted.len() * usize::from(percent)).div_ceil(100) - 1]);
    }
}

#[test]
fn percentiles_are_exact_for_each_kind_of_type() {
    for slope in [0.5, -1.0] {
        for check in [
            assert_exact::<u8>,
            assert_exact::<i16>,
            assert_exact::<u32>,
            assert_exact::<i64>,
            assert_exact::<f32>,
            assert_exact::<f64>,
        ] {
            check(slope);
        }
    }
}

#[test]
fn non_finite_values_are_only_counted() {
    let of = |values: Vec<f32>| {
        Scan::from_array(Array3::from_shape_vec((1, 1, 4), values).unwrap(), None).statistics()
    };
    let some = of(vec![1.0, f32::NAN, 4.0, f32::NEG_INFINITY]);
    assert_eq!((some.min, some.max, some.mean, some.non_finite), (1.0, 4.0, 2.5, 2));
    let none = of(vec![f32::NAN; 4]);
    assert!(none.min.is_nan() && none.mean.is_nan() && none.non_finite == 4);
}
