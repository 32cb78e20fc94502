//! One evolution on the GPU: two uploads, rounds of steps that swap pointers, one download.

use std::array::from_fn;

use cudarc::driver::{CudaFunction, DriverError, LaunchConfig, PushKernelArg};

use super::Gpu;
use super::driver::Checked;
use super::job::{Bounds, CREW, Divisor, Job, LARGE_THREADS, SMALL_THREADS, TALLY_BYTES, Tally};
use super::ledger::Ledger;
use super::memory::Pitched;
use super::workspace::{Lease, in_whole_tiles};
use crate::Result;
use crate::solver::engine::{Front, Problem, Round};
use crate::solver::weights::mark_blocked;
use crate::solver::{BAND, Costs};
use crate::volume::{Field, Patch, Region};

pub struct CudaFront<'a> {
    gpu: &'a Gpu,
    workspace: Lease<'a>,
    job: Job,
    shape: [usize; 3],
    is_small: bool,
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
            let workspace = self.pool.lend(self, shape)?;
            let ledger = Ledger::new(shape, self.blocks);
            workspace.ledger.zero(ledger.bytes)?;
            let [stride_y, stride_z] = ledger.strides().map(Divisor::new);
            let job = Job {
                from: workspace.phi[0].allocation.address(0),
                to: workspace.phi[1].allocation.address(0),
                speed: workspace.speed.allocation.address(0),
                awake: ledger.awake.map(|offset| workspace.ledger.address(offset)),
                flips: workspace.ledger.address(ledger.flips),
                tally: workspace.ledger.address(0),
                row_floats: workspace.speed.row_floats(),
                shape: shape.map(|size| size as i32),
                tiles: ledger.tiles.map(|count| count as i32),
                stride_y,
                stride_z,
                owners: ledger.owners as u32,
                words: ledger.words as u32,
                words_per_thread: (ledger.words as u32).div_ceil(LARGE_THREADS),
                word_gap: ledger.word_gap as u32,
                weights,
            };
            let is_small = ledger.is_small;
            let mut front = CudaFront { gpu: self, workspace, job, shape, is_small, current: 0, edge, sweep };
            front.upload(&phi, speed, costs)?;
            Ok(front)
        })
    }
}

impl CudaFront<'_> {
    /// Each volume arrives as rows in the second phi buffer, and is laid out as tiles from there.
    fn upload(&mut self, phi: &Patch<f32>, speed: &dyn Field<f32>, costs: &mut Costs) -> Result<()> {
        let (kernels, whole) = (&self.gpu.kernels, Region::whole(self.shape));
        let buffers = &mut *self.workspace;
        if self.sweep {
            buffers.phi[0].fill(self.shape, BAND)?;
            buffers.staging.upload(phi, phi.region, |_| {}, &buffers.phi[0], costs)?;
            buffers.staging.upload(speed, whole, mark_blocked, &buffers.speed, costs)?;
            return buffers.stream.synchronize().during("uploading");
        }
        buffers.phi[1].fill(self.shape, BAND)?;
        buffers.staging.upload(phi, phi.region, |_| {}, &buffers.phi[1], costs)?;
        self.rearrange(&kernels.rows_to_tiles, &self.workspace.phi[1], &self.workspace.phi[0])?;
        let buffers = &mut *self.workspace;
        buffers.staging.upload(speed, whole, mark_blocked, &buffers.phi[1], costs)?;
        self.rearrange(&kernels.rows_to_tiles, &self.workspace.phi[1], &self.workspace.speed)?;
        // The first step writes the second buffer wherever the first is not BAND.
        self.workspace.phi[1].fill(in_whole_tiles(self.shape), BAND)?;

        let start = Bounds::from(phi.region.grown([1; 3], self.shape));
        let mut launch = self.workspace.stream.launch_builder(&kernels.wake_box);
        // SAFETY: the arguments are the kernel's, and the box lies in the volume.
        self.complete(unsafe { launch.arg(&self.job).arg(&start).launch(self.gpu.rows_launch()) })
    }

    fn rearrange(&self, kernel: &CudaFunction, from: &Pitched, to: &Pitched) -> Result<()> {
        let job = Job { from: from.allocation.address(0), to: to.allocation.address(0), ..self.job };
        // SAFETY: the argument is the kernel's, and both buffers hold the job's shape in whole tiles.
        self.complete(unsafe {
            self.workspace.stream.launch_builder(kernel).arg(&job).launch(self.gpu.rows_launch())
        })
    }

    /// Gives the box outside of which phi is `BAND`.
    fn lay_out_as_rows(&mut self) -> Result<Region> {
        self.workspace.ledger.zero(TALLY_BYTES)?;
        let phi = &self.workspace.phi;
        self.rearrange(&self.gpu.kernels.tiles_to_rows, &phi[self.current], &phi[1 - self.current])?;
        self.swap();
        let Bounds { start, end } = self.workspace.ledger.read::<Tally>()?.bounds;
        let start = from_fn(|axis| self.shape[axis] - start[axis] as usize);
        Ok(Region { start, end: end.map(|index| index as usize) }.intersection(Region::whole(self.shape)))
    }

    fn complete<T>(&self, launched: std::result::Result<T, DriverError>) -> Result<()> {
        self.gpu.complete(&self.workspace.stream, launched)
    }

    fn swap(&mut self) {
        std::mem::swap(&mut self.job.from, &mut self.job.to);
        self.current = 1 - self.current;
    }

    fn advance_tiles(&mut self, steps: u32) -> Result<Round> {
        let (crew, threads) = if self.is_small { (CREW, SMALL_THREADS) } else { (1, LARGE_THREADS) };
        let (grid_dim, block_dim) = ((self.job.owners, crew, 1), (threads, 1, 1));
        let config = LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 };
        let size = usize::from(!self.is_small) + usize::from(self.job.word_gap == 0);
        let kernel = &self.gpu.kernels.evolvephi[usize::from(self.edge)][size];
        self.workspace.ledger.zero(TALLY_BYTES)?;
        let mut launch = self.workspace.stream.launch_builder(kernel);
        // SAFETY: the arguments are the kernel's, and the job's buffers hold its shape for this many blocks.
        self.complete(unsafe { launch.arg(&self.job).arg(&steps).launch_cooperative(config) })?;
        self.job.awake.rotate_left(steps as usize % 3);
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

            let region = if self.sweep { Region::whole(self.shape) } else { self.lay_out_as_rows()? };
            let buffers = &mut *self.workspace;
            buffers.staging.download(&buffers.phi[self.current], self.shape, region, costs)
        })
    }
}
