//! Each model on shapes whose true surface is known, and on the sample scan.

mod edge;
mod labels;
mod region;
mod same_bits;
mod seed_alone;

use std::path::Path;

use isofront::formats;
use isofront::segment::{Model, SeedAlone, Segmentation, Settings, Start, segment};
use isofront::solver::{Engine, Solver};
use isofront::volume::Scan;
use ndarray::Array3;

const SIZE: usize = 48;
const MIDDLE: [f64; 3] = [23.8, 24.1, 23.7];

/// A cube of voxels, each a function of its x, y and z.
fn cube<T>(mut value: impl FnMut([f64; 3]) -> T) -> Array3<T> {
    Array3::from_shape_fn((SIZE, SIZE, SIZE), |(z, y, x)| value([x, y, z].map(|index| index as f64)))
}

/// The distance to a ball's surface, negative inside.
fn ball(centre: [f64; 3], radius: f64) -> impl Fn([f64; 3]) -> f64 + Copy {
    move |at| (0..3).map(|axis| (at[axis] - centre[axis]).powi(2)).sum::<f64>().sqrt() - radius
}

fn inside(distance: impl Fn([f64; 3]) -> f64) -> Array3<bool> {
    cube(|at| distance(at) < 0.0)
}

/// 100 inside the shape and 0 outside, blurred over about a voxel, with noise of this standard deviation.
fn phantom(distance: impl Fn([f64; 3]) -> f64, noise: f64) -> Array3<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    cube(|at| {
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        (100.0 / (1.0 + (1.7 * distance(at)).exp()) + noise * normal) as f32
    })
}

fn scan(values: Array3<f32>) -> Scan {
    Scan::from_array(values, Some([1.0; 3]))
}

fn from_mask(mask: &Array3<bool>) -> Start {
    Start::from_mask(&Scan::from_array(mask.mapv(u8::from), None))
}

fn asset(name: &str) -> Scan {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets").join(name);
    formats::open(&path, &Default::default()).unwrap().read().unwrap()
}

fn alone(pick: i32) -> Settings {
    Settings::new(Model::SeedAlone(SeedAlone { pick }))
}

fn cpu() -> Solver<'static> {
    Solver::new(Engine::Cpu(Default::default()))
}

fn run<'a>(scan: &'a Scan, start: &Start, settings: &'a Settings) -> Segmentation<'a> {
    segment(scan, start, settings, &mut cpu()).unwrap()
}

fn found(result: &Segmentation) -> Array3<bool> {
    result.mask.to_array().mapv(|label| label != 0)
}

fn dice(a: &Array3<bool>, b: &Array3<bool>) -> f64 {
    let count = |mask: &Array3<bool>| mask.iter().filter(|&&inside| inside).count() as f64;
    2.0 * count(&(a & b)) / (count(a) + count(b))
}

#[track_caller]
fn assert_dice(result: &Segmentation, truth: &Array3<bool>, least: f64) {
    let dice = dice(&found(result), truth);
    assert!(dice >= least, "Dice {dice:.3} with {} voxels, {:?}", result.voxels, result.verdict);
}

/// Two balls that touch, and the labels 1 and 2 that they should get.
fn touching_pair() -> (Scan, Array3<u32>) {
    let [left, right] = [14.6, 32.4].map(|x| ball([x, 24.0, 24.0], 10.0));
    let nearer = |at| if left(at) < right(at) { (1, left(at)) } else { (2, right(at)) };
    (scan(phantom(|at| nearer(at).1, 8.0)), cube(|at| if nearer(at).1 < 0.0 { nearer(at).0 } else { 0 }))
}

/// Seeds with the labels 1, 2 and so on.
fn labelled_seeds(places: &[[f64; 3]]) -> Start {
    let seed = |(&at, label)| isofront::segment::Seed { at, radius: None, label };
    Start { seeds: places.iter().zip(1..).map(seed).collect(), mask: None }
}
