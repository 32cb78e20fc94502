//! The solver against mathematics, and its engines against each other.

mod mathematics;
mod same_bits;
mod stopping;
#[path = "../support/mod.rs"]
mod support;

use std::sync::LazyLock;

use isofront::solver::{BAND, Engine, Evolved, Gpu, Motion, Plan, Solver, Until};
use isofront::volume::Patch;

static GPU: LazyLock<std::sync::Arc<Gpu>> = LazyLock::new(|| Gpu::open(0).unwrap());

/// Makes a CPU test and a GPU test of each function that takes an engine.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $test() {
                super::$test(&isofront::solver::Engine::Cpu(Default::default()));
            })*
        }
        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $test() {
                super::$test(&isofront::solver::Engine::Cuda(crate::GPU.clone()));
            })*
        }
    };
}
use on_both_engines;

fn plan(curvature: f64, until: Until) -> Plan {
    Plan {
        motion: Motion { curvature, spacing: [1.0; 3], max_speed: 1.0, edge: None },
        until,
        max_voxels: None,
    }
}

fn evolve(engine: &Engine, phi: &Patch<f32>, speed: &Patch<f32>, plan: &Plan) -> Evolved {
    let evolved = Solver::new(engine.clone()).evolve(phi.clone(), speed, plan).unwrap();
    if !matches!(engine, Engine::CudaSweep(_)) {
        assert_eq!(evolved.voxels, evolved.phi.count(|value| value < 0.0));
    }
    evolved
}

fn ball(shape: [usize; 3], centre: [f64; 3], radius: f64) -> Patch<f32> {
    support::volume(shape, |at| {
        ((support::distance(at, centre, [1.0; 3]) - radius) as f32).clamp(-BAND, BAND)
    })
}

fn bits(phi: &Patch<f32>) -> Vec<u32> {
    phi.to_array().iter().map(|value| value.to_bits()).collect()
}
