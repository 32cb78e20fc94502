//! From phi and D to the evolved phi, on either engine.

mod cpu;
mod cuda;
mod engine;
mod run;
mod weights;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cpu::{Cpu, simd_levels};
pub use cuda::{Buffer, FreeBytes, Gpu, GpuMemory};
use engine::{Front, Problem};
pub use run::{OnProgress, Plan, Progress, StoppedBy, Until};
pub use weights::{BAND, BLOCKED, EdgeForces, Motion, REST, Weights};

use crate::volume::{Field, Patch};
use crate::{Error, Result};

/// Where the steps are taken. Every engine gives the same bits.
#[derive(Clone)]
pub enum Engine {
    /// The threads of the current rayon pool.
    Cpu(Cpu),
    Cuda(Arc<Gpu>),
    /// Every voxel in every step: the yardstick for tile skipping. It never detects rest, counts
    /// nothing and has no edge model, so use it with [`Until::Iterations`].
    CudaSweep(Arc<Gpu>),
}

/// What a solver's evolutions have cost so far.
#[derive(Clone, Debug, Default)]
pub struct Costs {
    pub upload: Duration,
    pub evolve: Duration,
    pub download: Duration,
    pub volume_uploads: u32,
    pub volume_downloads: u32,
    /// Voxel updates computed. Engines skip at different grains, so theirs differ.
    pub visited_voxels: u64,
    pub gpu_memory: Option<GpuMemory>,
}

/// The end of an evolution.
#[derive(Debug)]
pub struct Evolved {
    pub phi: Patch<f32>,
    pub iterations: u64,
    /// How many voxels have phi < 0.
    pub voxels: u64,
    pub stopped_by: StoppedBy,
}

/// Runs evolutions on one engine, and keeps count of what they cost.
pub struct Solver<'a> {
    engine: Engine,
    on_progress: Box<OnProgress<'a>>,
    pub costs: Costs,
}

impl<'a> Solver<'a> {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            on_progress: Box::new(|_| std::ops::ControlFlow::Continue(())),
            costs: Costs::default(),
        }
    }

    /// Has `on_progress` called between rounds of steps. `Break` ends the job with [`Error::Interrupted`].
    pub fn with_progress(self, on_progress: impl FnMut(Progress) -> std::ops::ControlFlow<()> + 'a) -> Self {
        Self { on_progress: Box::new(on_progress), ..self }
    }

    /// Evolves `phi`, a distance in voxels within ±[`BAND`] on a background of `BAND`, under `speed`.
    /// A voxel whose speed is not finite is blocked: it stays outside at any curvature weight.
    pub fn evolve(&mut self, mut phi: Patch<f32>, speed: &dyn Field<f32>, plan: &Plan) -> Result<Evolved> {
        let shape = phi.shape;
        check_fit(&phi, speed)?;
        plan.motion.check_can_move(shape)?;
        let started = Instant::now();
        // Adding 0 turns -0 into 0, so that the engines can tell the sides apart by the sign bit.
        phi.change_slices(|_, values| {
            values.iter_mut().for_each(|value| *value = value.clamp(-BAND, BAND) + 0.0)
        });
        phi.background = BAND;
        let voxels = phi.count(|value| value < 0.0);
        let weights = plan.motion.weights(plan.time_step());
        let problem = Problem { phi, speed, weights, edge: plan.motion.edge.is_some() };
        let mut front: Box<dyn Front> = match &self.engine {
            Engine::Cpu(cpu) => Box::new(cpu.load(problem)?),
            Engine::Cuda(gpu) => Box::new(gpu.load(problem, false, &mut self.costs)?),
            Engine::CudaSweep(gpu) => Box::new(gpu.load(problem, true, &mut self.costs)?),
        };
        let loaded = Instant::now();
        let (end, stopped_by) =
            run::run(&mut *front, shape, voxels, plan, &mut self.costs, &mut *self.on_progress)?;
        let evolved = Instant::now();
        let phi = front.finish(&mut self.costs)?;
        self.costs.upload += loaded - started;
        self.costs.evolve += evolved - loaded;
        self.costs.download += evolved.elapsed();
        Ok(Evolved { phi, iterations: end.iterations, voxels: end.voxels, stopped_by })
    }
}

/// Refuses a phi that is malformed, or not of the speed's shape.
pub(crate) fn check_fit(phi: &Patch<f32>, speed: &dyn Field<f32>) -> Result<()> {
    let Patch { shape, region, values, .. } = phi;
    let is_stored_inside =
        (0..3).all(|axis| region.start[axis] <= region.end[axis] && region.end[axis] <= shape[axis]);
    let problem = if *shape != speed.shape() || shape.contains(&0) {
        format!("phi is {shape:?} voxels and the speed {:?}; they must be alike and not empty", speed.shape())
    } else if !is_stored_inside || values.len() != region.len() {
        "phi's region must lie within its shape, and have as many voxels as it has values".into()
    } else if phi.count(f32::is_nan) > 0 {
        "phi holds NaN; give each voxel a sign, negative inside".into()
    } else {
        return Ok(());
    };
    Err(Error::Usage(problem))
}
