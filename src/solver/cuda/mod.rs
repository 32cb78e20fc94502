//! The CUDA engine. It needs the NVIDIA driver and no toolkit: the kernels' PTX is embedded.

mod driver;
mod front;
mod job;
mod ledger;
mod memory;
mod staging;
mod workspace;

use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::CUdevice_attribute;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use driver::Checked;
use job::{TALLY_BYTES, Tally};
use memory::Allocation;
use workspace::Pool;
pub use workspace::{Buffer, FreeBytes, GpuMemory};

use crate::{Error, Result};

const PTX: &str = include_str!("../../../cuda/evolvephi.ptx");

/// The first kernel fault. It spoils CUDA for the whole process, on every GPU.
static FAULT: OnceLock<String> = OnceLock::new();

struct Kernels {
    /// As `[edge][size]`.
    evolvephi: [[CudaFunction; 3]; 2],
    check_rounding: CudaFunction,
    wake_box: CudaFunction,
    rows_to_tiles: CudaFunction,
    tiles_to_rows: CudaFunction,
    sweep: CudaFunction,
}

/// One GPU with its context, kernels and buffers. Starting it takes far longer than a brain's
/// evolution, so keep it and share it between jobs and threads.
pub struct Gpu {
    pool: Pool,
    kernels: Kernels,
    context: Arc<CudaContext>,
    name: String,
    rounds_exactly: OnceLock<bool>,
    /// One for each multiprocessor.
    blocks: u32,
}

impl Gpu {
    /// Says why, if the driver is missing or too old. This takes a hundredth of the time that starting it does.
    pub fn check_driver() -> Result<()> {
        driver::check()
    }

    /// The device memory that a volume of `shape` needs, to within a few pages on any GPU.
    pub fn planned_bytes(shape: [usize; 3]) -> u64 {
        workspace::Workspace::planned_bytes(shape, 1)
    }

    /// How many GPUs there are, or why there is none.
    pub fn count() -> Result<usize> {
        driver::device_count()
    }

    /// Starts GPU number `ordinal`, or says why it cannot be used.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let context = driver::open(ordinal)?;
        let module = context.load_module(Ptx::from_src(PTX)).during("loading the kernels")?;
        let kernel = |name: &str| module.load_function(name).during("loading the kernels");
        let sizes = |name| {
            Ok::<_, Error>([
                kernel(&format!("{name}_small"))?,
                kernel(name)?,
                kernel(&format!("{name}_large"))?,
            ])
        };
        let kernels = Kernels {
            evolvephi: [sizes("evolvephi")?, sizes("evolvephi_edge")?],
            check_rounding: kernel("check_rounding")?,
            wake_box: kernel("wake_box")?,
            rows_to_tiles: kernel("rows_to_tiles")?,
            tiles_to_rows: kernel("tiles_to_rows")?,
            sweep: kernel("sweep")?,
        };

        let multiprocessors = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        let blocks = multiprocessors.during("asking for the GPU's size")? as u32;
        let name = context.name().during("asking for the GPU's name")?;
        Ok(Arc::new(Self {
            pool: Pool::default(),
            kernels,
            context,
            name,
            rounds_exactly: OnceLock::new(),
            blocks,
        }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Device memory that is free now. Other processes can take it at any time.
    pub fn free_bytes(&self) -> Result<u64> {
        Ok(self.context.mem_get_info().during("asking for free memory")?.0 as u64)
    }

    /// Allocates the buffers for volumes up to `shape` ahead of time, or says that they do not fit.
    pub fn reserve(&self, shape: [usize; 3]) -> Result<()> {
        self.unless_spoiled(|| self.pool.lend(self, shape).map(drop))
    }

    /// Makes jobs wait for each other's buffers rather than each allocate its own. Only for jobs that
    /// each have a rayon pool to themselves.
    pub(crate) fn let_jobs_queue(&self) {
        self.pool.queues.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// Frees the buffers that no job is using.
    pub fn release(&self) {
        self.pool.release();
    }

    /// For kernels that loop over rows with a warp each.
    fn rows_launch(&self) -> LaunchConfig {
        LaunchConfig { grid_dim: (self.blocks * 8, 1, 1), block_dim: (32, 8, 1), shared_mem_bytes: 0 }
    }

    /// Waits for a kernel here, so that its fault is reported as its own and not as the next copy's.
    fn complete<T>(&self, stream: &CudaStream, launched: std::result::Result<T, DriverError>) -> Result<()> {
        launched.during("launching a kernel")?;
        stream.synchronize().map_err(|fault| self.spoil(fault))
    }

    /// The rule's quick roots rest on how the hardware estimates them, which NVIDIA only bounds.
    fn check_rounding(&self, stream: &CudaStream, tally: &Allocation) -> Result<()> {
        if self.rounds_exactly.get().is_none() {
            tally.zero(TALLY_BYTES)?;
            let (mut launch, address) =
                (stream.launch_builder(&self.kernels.check_rounding), tally.address(0));
            // SAFETY: the argument is the kernel's.
            self.complete(stream, unsafe { launch.arg(&address).launch(self.rows_launch()) })?;
            let misses = tally.read::<Tally>()?.visited;
            self.rounds_exactly.get_or_init(|| misses == 0);
        }
        let differs = || Error::Gpu("this GPU rounds square roots otherwise than the CPU".into());
        (self.rounds_exactly.get() == Some(&true)).then_some(()).ok_or_else(differs)
    }

    fn spoil(&self, fault: DriverError) -> Error {
        Error::KernelFault(FAULT.get_or_init(|| driver::describe(fault)).clone())
    }

    /// After a kernel fault anywhere in the process, nothing that `work` gives is trusted.
    fn unless_spoiled<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let check = || FAULT.get().map_or(Ok(()), |fault| Err(Error::KernelFault(fault.clone())));
        check()?;
        let result = self.context.bind_to_thread().during("starting a job").and_then(|()| work());
        // A fault makes every later call fail, so another thread's may be behind this error.
        if let Err(Error::Gpu(_)) = &result
            && let Err(fault) = self.context.synchronize()
        {
            return Err(self.spoil(fault));
        }
        check()?;
        result
    }
}
