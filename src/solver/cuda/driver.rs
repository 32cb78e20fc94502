//! Finding a usable GPU without ever panicking, and turning the driver's errors into ours.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError, sys};

use crate::{Error, Result};

/// What the embedded PTX needs: CUDA 12.0, which came with driver 525, and a Volta or later.
const LEAST_DRIVER: i32 = 12_000;
const LEAST_CAPABILITY: (i32, i32) = (7, 0);

pub trait Checked<T> {
    /// Names what was being done when a driver call failed.
    fn during(self, what: &str) -> Result<T>;
}

impl<T> Checked<T> for std::result::Result<T, DriverError> {
    fn during(self, what: &str) -> Result<T> {
        self.map_err(|error| Error::Gpu(format!("CUDA failed while {what}: {}", describe(error))))
    }
}

impl Checked<()> for sys::CUresult {
    fn during(self, what: &str) -> Result<()> {
        self.result().during(what)
    }
}

pub fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("error {}", error.0 as u32), |text| text.to_string_lossy().into())
}

/// Whether there is a driver that is new enough. Quick, since it does not start it.
pub fn check() -> Result<()> {
    // SAFETY: this only tries to load the driver's library. Every other call panics without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::Gpu("no NVIDIA driver is installed".into()));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer. This call is allowed before the driver is started.
    unsafe { sys::cuDriverGetVersion(&mut version) }.during("asking for the driver's version")?;
    if version < LEAST_DRIVER {
        return Err(Error::Gpu(format!(
            "the NVIDIA driver is for CUDA {}.{}, and 12.0 (driver 525) or newer is needed",
            version / 1000,
            version % 1000 / 10
        )));
    }
    Ok(())
}

/// How many GPUs the driver shows; an error if that is none.
pub fn device_count() -> Result<usize> {
    check()?;
    match CudaContext::device_count() {
        Ok(0) | Err(DriverError(sys::CUresult::CUDA_ERROR_NO_DEVICE)) => {
            Err(Error::Gpu("the NVIDIA driver finds no GPU".into()))
        }
        count => Ok(count.during("starting")? as usize),
    }
}

pub fn open(ordinal: usize) -> Result<Arc<CudaContext>> {
    let count = device_count()?;
    if ordinal >= count {
        return Err(Error::Gpu(format!(
            "there is no GPU {ordinal}; the driver shows {count}, numbered from 0"
        )));
    }
    let context = match CudaContext::new(ordinal) {
        Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
            let free =
                free_bytes_without_context(ordinal).map_or("too few".into(), |free| format!("only {free}"));
            return Err(Error::Gpu(format!("{free} bytes are free on the GPU, and CUDA cannot even start")));
        }
        other => other.during("making a context on the GPU")?,
    };
    let (major, minor) = context.compute_capability().during("asking for the GPU's kind")?;
    if (major, minor) < LEAST_CAPABILITY {
        return Err(Error::Gpu(format!(
            "the GPU has compute capability {major}.{minor}, and 7.0 or newer is needed"
        )));
    }
    // SAFETY: each buffer is only ever used on the one stream of its workspace.
    unsafe { context.disable_event_tracking() };
    Ok(context)
}

/// CUDA tells free memory only within a context, which itself takes some. NVML comes with the driver too.
fn free_bytes_without_context(ordinal: usize) -> Option<u64> {
    let (mut bus, mut device, mut total_free_used) = ([0 as c_char; 32], std::ptr::null_mut(), [0_u64; 3]);
    // SAFETY: the signatures are those of nvml.h and cuda.h, and each pointer is to enough live memory.
    unsafe {
        let gpu = cudarc::driver::result::device::get(ordinal as i32).ok()?;
        sys::cuDeviceGetPCIBusId(bus.as_mut_ptr(), bus.len() as i32, gpu).result().ok()?;
        let nvml = libloading::Library::new("libnvidia-ml.so.1").ok()?;
        let start = nvml.get::<unsafe extern "C" fn() -> i32>("nvmlInit_v2").ok()?;
        let stop = nvml.get::<unsafe extern "C" fn() -> i32>("nvmlShutdown").ok()?;
        let find = nvml
            .get::<unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> i32>(
                "nvmlDeviceGetHandleByPciBusId_v2",
            )
            .ok()?;
        let ask = nvml
            .get::<unsafe extern "C" fn(*mut c_void, *mut [u64; 3]) -> i32>("nvmlDeviceGetMemoryInfo")
            .ok()?;
        (start() == 0).then_some(())?;
        let known = find(bus.as_ptr(), &mut device) == 0 && ask(device, &mut total_free_used) == 0;
        stop();
        known.then_some(total_free_used[1])
    }
}
