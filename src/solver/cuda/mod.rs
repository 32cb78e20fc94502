//! The CUDA engine. It needs the NVIDIA driver and no toolkit: the kernels' PTX is embedded.

mod driver;
mod front;
mod job;
mod ledger;
mod memory;
mod staging;
mod workspace;

use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUdevice_attribute, CUfunction_attribute};
use cudarc::driver::{CudaContext, CudaFunction, DriverError};
use cudarc::nvrtc::Ptx;
use driver::Checked;
use job::{SHARED_BYTES_PER_BLOCK, SHARED_BYTES_PER_WARP};
use workspace::Pool;
pub use workspace::{Buffer, FreeBytes, GpuMemory};

use crate::{Error, Result};

const PTX: &str = include_str!("../../../cuda/evolvephi.ptx");

/// The first kernel fault. It spoils CUDA for the whole process, on every GPU.
static FAULT: OnceLock<String> = OnceLock::new();

struct Kernels {
    evolvephi: CudaFunction,
    evolvephi_edge: CudaFunction,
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
    /// One for each multiprocessor, with as many warps as fit.
    blocks: u32,
    warps: u32,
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
        let ptx = std::env::var("DEV_PTX").map_or(PTX.into(), |path| std::fs::read_to_string(path).unwrap()); // DEV
        let module = context.load_module(Ptx::from_src(ptx)).during("loading the kernels")?;
        let kernel = |name| module.load_function(name).during("loading the kernels");
        let kernels = Kernels {
            evolvephi: kernel("evolvephi")?,
            evolvephi_edge: kernel("evolvephi_edge")?,
            wake_box: kernel("wake_box")?,
            rows_to_tiles: kernel("rows_to_tiles")?,
            tiles_to_rows: kernel("tiles_to_rows")?,
            sweep: kernel("sweep")?,
        };

        let limit = |which| Ok(context.attribute(which).during("asking for the GPU's limits")? as u32);
        let blocks = limit(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let shared_bytes = limit(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let threads = kernels.evolvephi.max_threads_per_block().during("asking for the kernel's limits")?;
        let warps =
            (threads as u32 / 32).min((shared_bytes - SHARED_BYTES_PER_BLOCK) / SHARED_BYTES_PER_WARP);
        for kernel in [&kernels.evolvephi, &kernels.evolvephi_edge] {
            let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            kernel
                .set_attribute(attribute, (warps * SHARED_BYTES_PER_WARP) as i32)
                .during("sizing shared memory")?;
        }
        let name = context.name().during("asking for the GPU's name")?;
        Ok(Arc::new(Self { pool: Pool::default(), kernels, context, name, blocks, warps }))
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

    /// Frees the buffers that no job is using.
    pub fn release(&self) {
        self.pool.release();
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
