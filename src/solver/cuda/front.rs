//! One evolution on the GPU: two uploads, rounds of steps that swap pointers, one download.

use std::array::from_fn;

use cudarc::driver::{DriverError, LaunchConfig, PushKernelArg};

use super::Gpu;
use super::driver::Checked;
use super::job::{Bounds, Divisor, Job, Ledger, SHARED_BYTES_PER_WARP, TALLY_BYTES, Tally};
use super::workspace::Lease;
use crate::Result;
use crate::solver::engine::{Front, Problem, Round};
use crate::solver::weights::mark_blocked;
use crate::solver::{BAND, Costs};
use crate::volume::{Patch, Region};

pub struct CudaFront<'a> {
    gpu: &'a Gpu,
    workspace: Lease<'a>,
    job: Job,
    shape: [usize; 3],
    /// The phi buffer that `job.from` points to.
    current: usize,
    edge: bool,
    sweep: bool,
}

impl Gpu {
    pub(in crate::solver) fn load(
        &self,
        problem: Problem,
        sweep: bool,
        costs: &mut Costs,
    ) -> Result<CudaFront<'_>> {
        self.unless_spoiled(|| {
            let Problem { phi, speed, weights, edge } = problem;
            let shape = phi.shape;
            let mut workspace = self.pool.lend(self, shape)?;
            self.context.bind_to_thread().during("uploading")?;
            let buffers = &mut *workspace;
            let ledger = Ledger::new(shape, self.blocks);
            buffers.ledger.zero(ledger.bytes)?;
            // The first step writes the second buffer wherever the first is not BAND.
            buffers.phi.iter().try_for_each(|buffer| buffer.fill(shape, BAND))?;
            buffers.staging.upload(&phi, phi.region, |_| {}, &buffers.phi[0], costs)?;
            buffers.staging.upload(speed, Region::whole(shape), mark_blocked, &buffers.speed, costs)?;

            let job = Job {
                from: buffers.phi[0].allocation.address(0),
                to: buffers.phi[1].allocation.address(0),
                speed: buffers.speed.allocation.address(0),
                row_floats: buffers.speed.row_floats(),
                slice_floats: buffers.speed.row_floats() * shape[1] as u32,
                awake: buffers.ledger.address(ledger.awake[0]),
                waking: buffers.ledger.address(ledger.awake[1]),
                flips: buffers.ledger.address(ledger.flips),
                tally: buffers.ledger.address(0),
                shape: shape.map(|size| size as i32),
                words: ledger.words,
                blocks: Divisor::new(self.blocks),
                tiles_x: Divisor::new(ledger.tiles[0]),
                tiles_y: Divisor::new(ledger.tiles[1]),
                weights,
            };
            let front = CudaFront { gpu: self, workspace, job, shape, current: 0, edge, sweep };
            let start = Bounds::from(phi.region.grown([1; 3], shape));
            let mut launch = front.workspace.stream.launch_builder(&self.kernels.wake_box);
            // SAFETY: the arguments are the kernel's, and the box lies in the volume.
            front.complete(unsafe { launch.arg(&job).arg(&start).launch(front.rows_launch()) })?;
            Ok(front)
        })
    }
}

impl CudaFront<'_> {
    /// Waits for a kernel here, so that its fault is reported as its own and not as the next copy's.
    fn complete<T>(&self, launched: std::result::Result<T, DriverError>) -> Result<()> {
        launched.during("launching a kernel")?;
        self.workspace.stream.synchronize().map_err(|fault| self.gpu.spoil(fault))
    }

    /// For kernels that loop over rows with a warp each.
    fn rows_launch(&self) -> LaunchConfig {
        LaunchConfig { grid_dim: (self.gpu.blocks * 8, 1, 1), block_dim: (32, 8, 1), shared_mem_bytes: 0 }
    }

    fn swap(&mut self) {
        std::mem::swap(&mut self.job.from, &mut self.job.to);
        std::mem::swap(&mut self.job.awake, &mut self.job.waking);
        self.current = 1 - self.current;
    }

    fn advance_tiles(&mut self, steps: u32) -> Result<Round> {
        let kernels = &self.gpu.kernels;
        let config = LaunchConfig {
            grid_dim: (self.gpu.blocks, 1, 1),
            block_dim: (self.gpu.warps * 32, 1, 1),
            shared_mem_bytes: self.gpu.warps * SHARED_BYTES_PER_WARP,
        };
        self.workspace.ledger.zero(TALLY_BYTES)?;
        let kernel = if self.edge { &kernels.evolvephi_edge } else { &kernels.evolvephi };
        let mut launch = self.workspace.stream.launch_builder(kernel);
        // SAFETY: the arguments are the kernel's, and the job's buffers hold its shape for this many blocks.
        self.complete(unsafe { launch.arg(&self.job).arg(&steps).launch_cooperative(config) })?;
        if steps % 2 == 1 {
            self.swap();
        }
        let Tally { gained, visited, last_change, last_fresh_flip, .. } = self.workspace.ledger.read()?;
        Ok(Round { last_change, last_fresh_flip, gained, visited })
    }

    fn advance_every_voxel(&mut self, steps: u32) -> Result<Round> {
        let [width, height, depth] = self.shape.map(|size| size as u32);
        let grid_dim = (width.div_ceil(32), height.div_ceil(8), depth);
        let config = LaunchConfig { grid_dim, block_dim: (32, 8, 1), shared_mem_bytes: 0 };
        let launched = (0..steps).try_for_each(|_| {
            let mut launch = self.workspace.stream.launch_builder(&self.gpu.kernels.sweep);
            // SAFETY: the argument is the kernel's, and the job's buffers hold its shape.
            unsafe { launch.arg(&self.job).launch(config) }?;
            self.swap();
            Ok(())
        });
        self.complete(launched)?;
        let visited = u64::from(steps) * Region::whole(self.shape).len() as u64;
        Ok(Round { last_change: steps, last_fresh_flip: steps, gained: 0, visited })
    }
}

impl Front for CudaFront<'_> {
    fn advance(&mut self, steps: u32) -> Result<Round> {
        self.gpu.unless_spoiled(|| {
            if self.sweep { self.advance_every_voxel(steps) } else { self.advance_tiles(steps) }
        })
    }

    fn finish(mut self: Box<Self>, costs: &mut Costs) -> Result<Patch<f32>> {
        self.gpu.unless_spoiled(|| {
            let mut memory = self.workspace.memory.clone();
            memory.device_free_bytes.evolved = self.gpu.free_bytes()?;
            costs.gpu_memory = Some(memory);

            self.workspace.ledger.zero(TALLY_BYTES)?;
            let mut launch = self.workspace.stream.launch_builder(&self.gpu.kernels.find_bounds);
            // SAFETY: the argument is the kernel's, and the job's buffers hold its shape.
            self.complete(unsafe { launch.arg(&self.job).launch(self.rows_launch()) })?;
            let Bounds { start, end } = self.workspace.ledger.read::<Tally>()?.bounds;
            let start = from_fn(|axis| self.shape[axis] - start[axis] as usize);
            let region = Region { start, end: end.map(|index| index as usize) }
                .intersection(Region::whole(self.shape));

            let buffers = &mut *self.workspace;
            buffers.staging.download(&buffers.phi[self.current], self.shape, region, costs)
        })
    }
}
