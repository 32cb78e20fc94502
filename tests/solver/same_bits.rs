//! Every engine, SIMD level and thread count gives the bits of a plain sweep with the CUDA rule.

use std::io::Write;
use std::process::{Command, Stdio};

use isofront::solver::{BAND, EdgeForces, Engine, Motion, Plan, Solver, Until, simd_levels};
use isofront::volume::{Field, Patch, Region};

use crate::support::{compile, distance, volume};
use crate::{GPU, bits, evolve};

const SHAPES: [[usize; 3]; 14] = [
    [1, 1, 1],
    [40, 37, 1],
    [1, 20, 19],
    [21, 1, 18],
    [2, 3, 70],
    [31, 9, 7],
    [33, 17, 18],
    [127, 6, 5],
    [129, 5, 9],
    [16, 16, 16],
    [32, 48, 32],
    [50, 35, 34],
    [5, 66, 3],
    [70, 52, 49],
];

struct Case {
    phi: Patch<f32>,
    speed: Patch<f32>,
    plan: Plan,
    steps: u64,
}

/// Balls in two opposite corners, which touch all six borders, or one ball anywhere, or sheer noise;
/// in a wavy, noisy speed with blocked voxels.
fn cases_of(shapes: impl IntoIterator<Item = [usize; 3]>) -> impl Iterator<Item = Case> {
    let mut random = fastrand::Rng::with_seed(2);
    let combinations =
        shapes.into_iter().flat_map(|shape| [0, 1, 2, 37, 90, 253].map(|steps| (shape, steps)));
    combinations.enumerate().map(move |(index, (shape, steps))| {
        let spacing = [[1.0; 3], [1.0, 1.0, 3.0], [1.7, 1.0, 1.2]][random.usize(..3)];
        let edge = (index % 5 == 4).then_some(EdgeForces { balloon: 1.0, attraction: 4.0 });
        let centres = match random.usize(..3) {
            0 => vec![shape.map(|size| random.f64() * size as f64)],
            1 => vec![[0.0; 3], shape.map(|size| size as f64 - 1.0)],
            _ => vec![],
        };
        let whole = volume(shape, |at| {
            let nearest =
                centres.iter().map(|&centre| distance(at, centre, spacing) as f32 - 4.5).reduce(f32::min);
            nearest.unwrap_or(random.f32() * 6.0 - 2.5).clamp(-BAND, BAND)
        });
        let region = whole.bounds_of(|value| value != BAND);
        let phi = Patch { values: whole.values_in(region), region, ..whole };
        let speed = volume(shape, |[x, y, z]| {
            let wave = (x as f32 * 0.3).cos() * (y as f32 * 0.23).cos() + (z as f32 * 0.4).cos() * 0.4;
            let speed = (wave + random.f32() - 0.1).clamp(if edge.is_some() { 0.0 } else { -1.0 }, 1.0);
            [speed, f32::NEG_INFINITY, f32::NAN, -0.0][random.usize(..200).saturating_sub(196)]
        });
        let motion = Motion { curvature: [0.0, 0.2, 1.0][random.usize(..3)], spacing, max_speed: 1.0, edge };
        Case { phi, speed, steps, plan: Plan { motion, until: Until::Iterations(steps), max_voxels: None } }
    })
}

impl Case {
    fn bits_on(&self, engine: &Engine) -> Vec<u32> {
        bits(&evolve(engine, &self.phi, &self.speed, &self.plan).phi)
    }

    fn assert_same(&self, found: &[u32], expected: &[u32], what: &str) {
        assert_eq!(found.len(), expected.len());
        if let Some(offset) = found.iter().zip(expected).position(|(a, b)| a != b) {
            let [found, expected] = [found[offset], expected[offset]].map(f32::from_bits);
            let (shape, at) = (self.phi.shape, Region::whole(self.phi.shape).position_of(offset));
            panic!("{what}: {found} for {expected} at {at:?} of {shape:?} under {:?}", self.plan);
        }
    }
}

#[test]
fn the_cpu_engine_equals_a_plain_sweep_with_the_cuda_rule() {
    let sweep = compile("sweep.cpp", "sweep", &[]);
    for case in cases_of(SHAPES) {
        let mut child = Command::new(&sweep).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let [x, y, z] = case.phi.shape.map(|size| size as i32);
        let head = [x, y, z, case.steps as i32, case.plan.motion.edge.is_some().into()];
        let weights = case.plan.motion.weights(case.plan.time_step());
        let (phi, speed) = (bits(&case.phi), bits(&case.speed));
        let parts = [
            bytemuck::bytes_of(&head),
            bytemuck::bytes_of(&weights),
            bytemuck::cast_slice(&phi),
            bytemuck::cast_slice(&speed),
        ];
        child.stdin.take().unwrap().write_all(&parts.concat()).unwrap();
        let expected: Vec<u32> = bytemuck::pod_collect_to_vec(&child.wait_with_output().unwrap().stdout);
        assert!(expected.iter().all(|&value| f32::from_bits(value).abs() <= BAND));
        case.assert_same(&case.bits_on(&Engine::Cpu(Default::default())), &expected, "CPU");
    }
}

#[test]
fn simd_levels_and_thread_counts_agree() {
    let pools =
        [1, 2, 3, 7].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for case in cases_of(SHAPES).filter(|case| case.steps < 200) {
        let expected = case.bits_on(&Engine::Cpu(Default::default()));
        for cpu in simd_levels() {
            case.assert_same(&case.bits_on(&Engine::Cpu(cpu)), &expected, &cpu.simd_name());
        }
        for pool in &pools {
            let found = pool.install(|| case.bits_on(&Engine::Cpu(Default::default())));
            case.assert_same(&found, &expected, &format!("{} threads", pool.current_num_threads()));
        }
    }
}

/// The cases run one after another in the same buffers, larger before smaller and the other way round.
#[test]
#[ignore = "needs a GPU"]
fn the_gpu_equals_the_cpu_and_its_own_plain_sweep() {
    for case in cases_of(SHAPES) {
        let expected = case.bits_on(&Engine::Cpu(Default::default()));
        case.assert_same(&case.bits_on(&Engine::Cuda(GPU.clone())), &expected, "GPU");
        if case.plan.motion.edge.is_none() {
            case.assert_same(&case.bits_on(&Engine::CudaSweep(GPU.clone())), &expected, "GPU sweep");
        }
    }
}

/// Few enough steps for compute-sanitizer's racecheck, through the kernels for small and for larger volumes.
#[test]
#[ignore = "needs a GPU"]
fn a_few_steps_of_each_kernel_agree() {
    for mut case in cases_of([[33, 17, 18], [50, 35, 34], [300, 290, 230]]).filter(|case| case.steps > 2) {
        let corner = Region::whole([40; 3]).intersection(Region::whole(case.phi.shape));
        (case.phi, case.plan.until) = (case.phi.restricted_to(corner), Until::Iterations(6));
        let expected = case.bits_on(&Engine::Cpu(Default::default()));
        case.assert_same(&case.bits_on(&Engine::Cuda(GPU.clone())), &expected, "GPU");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn both_engines_stop_at_the_same_step() {
    for mut case in cases_of(SHAPES).filter(|case| case.steps == 37 || case.steps == 90) {
        case.plan.until = Until::Rest;
        case.plan.max_voxels = (case.steps == 90).then_some(3000);
        let [cpu, gpu] = [Engine::Cpu(Default::default()), Engine::Cuda(GPU.clone())]
            .map(|engine| evolve(&engine, &case.phi, &case.speed, &case.plan));
        assert_eq!((gpu.iterations, gpu.stopped_by), (cpu.iterations, cpu.stopped_by));
        case.assert_same(&bits(&gpu.phi), &bits(&cpu.phi), "GPU");
    }
}

/// With 132 multiprocessors, the first shape is about the largest that the kernel for small volumes takes.
/// In the second, noise fills the other kernel's queue many times over.
#[test]
#[ignore = "needs a GPU"]
fn large_volumes_agree_too() {
    let shapes = [[247, 251, 250], [331, 297, 243]];
    for mut case in cases_of(shapes.repeat(2)).filter(|case| case.steps < 100) {
        case.plan.until =
            Until::Iterations(case.steps.min(if case.phi.values.len() > 1 << 20 { 3 } else { 99 }));
        let expected = case.bits_on(&Engine::Cpu(Default::default()));
        case.assert_same(&case.bits_on(&Engine::Cuda(GPU.clone())), &expected, "GPU");
    }
}

/// 4.4 gigavoxels: needs 54 GB on the GPU.
#[test]
#[ignore = "needs a large GPU"]
fn an_object_past_voxel_two_to_the_32_comes_out_right() {
    let (small, large) = ([64, 64, 64], [2047, 2049, 1056]);
    let origin = std::array::from_fn(|axis| large[axis] - small[axis]);
    let phi = crate::ball(small, [45.0, 44.0, 48.0], 4.0);
    let speed =
        volume(small, |at| (22.0 - distance(at, [44.0, 45.0, 46.0], [1.0; 3]) as f32).clamp(-1.0, 1.0));
    let plan = crate::plan(0.3, Until::Rest);
    let expected = evolve(&Engine::Cpu(Default::default()), &phi, &speed, &plan);

    let far = |patch: Patch<f32>, background| Patch {
        shape: large,
        region: patch.region.shifted(origin),
        background,
        ..patch
    };
    assert!(Region::whole(large).offset_of(origin.map(|index| index + 32)) > 1 << 32);
    let found =
        Solver::new(Engine::Cuda(GPU.clone())).evolve(far(phi, BAND), &far(speed, -1.0), &plan).unwrap();
    GPU.release();
    assert_eq!((found.voxels, found.iterations), (expected.voxels, expected.iterations));
    assert!(found.voxels > 30_000);
    assert_eq!(
        found.phi.values_in(Region::whole(small).shifted(origin)),
        expected.phi.values_in(Region::whole(small))
    );
}
