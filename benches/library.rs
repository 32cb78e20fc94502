//! Times the engines through the library, and the GPU's limits. `benches/run.py` runs this.
//!
//! Each argument is the sample scan at some enlargement. Prints a Markdown table.

use std::path::Path;
use std::time::{Duration, Instant};

use cudarc::driver::CudaContext;
use isofront::formats::{self, Selection};
use isofront::segment::{Model, Settings, Start, Window, segment};
use isofront::solver::{BAND, Costs, Engine, Gpu, Motion, Plan, Solver, Until};
use isofront::volume::{Patch, Region};

const SAMPLE_WIDTH: usize = 197;
const SWEEP_STEPS: u64 = 20;

fn main() {
    let gpu = Gpu::open(0).inspect_err(|why| eprintln!("no GPU rows: {why}")).ok();
    let engine = gpu.clone().map_or(Engine::Cpu(Default::default()), Engine::Cuda);
    let bandwidth = gpu.as_ref().map(|_| copy_bandwidth());
    println!("Through the library, on {}:\n", gpu.as_ref().map_or("the CPU", |gpu| gpu.name()));
    println!(
        "| scan | steps | voxels inside | whole call, ms | evolve, ms | visited Gvoxel/s | plain kernel, ms | limit of a plain kernel, ms |"
    );
    println!("|---|---|---|---|---|---|---|---|");

    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let scan = formats::open(Path::new(&path), &Selection::default()).unwrap().read().unwrap();
        let scale = scan.grid.shape[0] / SAMPLE_WIDTH;
        let mut start = Start::seed([70, 120, 100].map(|index| (index * scale) as f64));
        start.seeds[0].radius = Some(3.0);
        let window = Window { lower: Some(196.0), upper: Some(260.0), softness: Some(32.0) };
        let mut settings = Settings { curvature: 0.2, smooth: 0.0, ..Settings::new(Model::Window(window)) };

        let (mut steps, mut voxels) = (0, 0);
        let (whole, costs) = median(&engine, |solver| {
            let result = segment(&scan, &start, &settings, solver).unwrap();
            (steps, voxels) = (result.iterations, result.voxels);
        });
        // A plain kernel's steps all cost the same, so a few are timed and scaled up.
        settings.iterations = Some(SWEEP_STEPS);
        let plain = gpu.clone().map(|gpu| {
            let (_, costs) =
                median(&Engine::CudaSweep(gpu), |solver| drop(segment(&scan, &start, &settings, solver)));
            milliseconds(costs.evolve) * steps as f64 / SWEEP_STEPS as f64
        });
        let limit =
            bandwidth.map(|bandwidth| 12e3 * scan.grid.voxel_count() as f64 * steps as f64 / bandwidth);
        let [plain, limit] =
            [plain, limit].map(|time| time.map_or(String::new(), |time| format!("{time:.0}")));
        let rate = costs.visited_voxels as f64 / costs.evolve.as_secs_f64() / 1e9;
        let [whole, evolve] = [whole, costs.evolve].map(milliseconds);
        println!(
            "| x{scale} | {steps} | {voxels} | {whole:.1} | {evolve:.2} | {rate:.1} | {plain} | {limit} |"
        );
    }

    if let (Some(gpu), Some(bandwidth)) = (gpu, bandwidth) {
        println!("\nCopy bandwidth, counting bytes read and written: {:.2} TB/s.\n", bandwidth / 1e12);
        println!(
            "| porous volume, {SWEEP_STEPS} steps | tiles awake | skipping, ms | plain kernel, ms | ratio |\n|---|---|---|---|---|"
        );
        for shape in [[200, 230, 190], [512, 512, 300]] {
            let [skipping, plain] = [Engine::Cuda(gpu.clone()), Engine::CudaSweep(gpu.clone())]
                .map(|engine| porous(&engine, shape));
            let awake = (100.0 * skipping.visited_voxels as f64 / plain.visited_voxels as f64).min(100.0);
            let ([x, y, z], [skipping, plain]) = (shape, [skipping.evolve, plain.evolve].map(milliseconds));
            println!("| {x}x{y}x{z} | {awake:.0}% | {skipping:.2} | {plain:.2} | {:.2} |", skipping / plain);
        }
    }
}

/// The whole time and the costs of the run with the median evolve time, of five after a first.
fn median(engine: &Engine, mut job: impl FnMut(&mut Solver)) -> (Duration, Costs) {
    let time = |_| {
        let (mut solver, started) = (Solver::new(engine.clone()), Instant::now());
        job(&mut solver);
        (started.elapsed(), solver.costs.clone())
    };
    let mut runs = Vec::from_iter((0..6).map(time)).split_off(1);
    runs.sort_by_key(|(_, costs)| costs.evolve);
    runs.swap_remove(2)
}

/// A gyroid, whose walls are never far apart, creeping outward.
fn porous(engine: &Engine, shape: [usize; 3]) -> Costs {
    let phi = Patch::from_slices(shape, Region::whole(shape), BAND, |slice, out| {
        for (at, out) in slice.voxels().zip(out) {
            let [x, y, z] = at.map(|index| (index as f32 * 0.5).sin_cos());
            *out = (1.5 * (x.0 * y.1 + y.0 * z.1 + z.0 * x.1)).clamp(-BAND, BAND);
        }
    });
    let motion = Motion { curvature: 0.2, spacing: [1.0; 3], max_speed: 1.0, edge: None };
    let plan = Plan { motion, until: Until::Iterations(SWEEP_STEPS), max_voxels: None };
    let speed = Patch::filled(shape, Region::EMPTY, 0.1);
    median(engine, |solver| drop(solver.evolve(phi.clone(), &speed, &plan))).1
}

/// Bytes read and written in a second by copies far larger than the cache.
fn copy_bandwidth() -> f64 {
    let (bytes, copies) = (1 << 29, 40);
    let stream = CudaContext::new(0).unwrap().default_stream();
    let source = stream
        .clone_htod(&Vec::from_iter((0..bytes / 4).map(|index: u32| index.wrapping_mul(0x9e37_79b9))))
        .unwrap();
    let mut target = stream.clone_dtod(&source).unwrap();
    stream.synchronize().unwrap();
    let started = Instant::now();
    (0..copies).for_each(|_| stream.memcpy_dtod(&source, &mut target).unwrap());
    stream.synchronize().unwrap();
    2.0 * f64::from(bytes) * f64::from(copies) / started.elapsed().as_secs_f64()
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
