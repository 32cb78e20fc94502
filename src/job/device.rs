//! Choosing between the GPU and the CPU.

use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use crate::output::DeviceFacts;
use crate::solver::{Cpu, Engine, Gpu};
use crate::{Error, Result};

/// Below this many voxels for each thread, the CPU is done before CUDA has started and stopped;
/// `docs/benchmarks.md` has the measurement.
const GPU_VOXELS_PER_THREAD: usize = 600_000;

/// The value of `--device`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    Auto,
    Cpu,
    /// Never falls back. Without a number, any GPU will do.
    Cuda(Option<usize>),
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(None)),
            other => {
                let ordinal = other.strip_prefix("cuda:").and_then(|number| number.parse().ok());
                ordinal.map(|ordinal| Self::Cuda(Some(ordinal))).ok_or("give auto, cpu, cuda or cuda:N")
            }
        }
    }
}

/// An engine, and why it was taken.
pub(super) struct Choice {
    pub engine: Engine,
    reason: String,
}

impl Choice {
    fn cpu(reason: impl Into<String>) -> Self {
        Self { engine: Engine::Cpu(Cpu::default()), reason: reason.into() }
    }

    pub fn is_gpu(&self) -> bool {
        !matches!(self.engine, Engine::Cpu(_))
    }

    pub fn facts(&self) -> DeviceFacts {
        let (kind, name) = match &self.engine {
            Engine::Cpu(cpu) => ("cpu", format!("{} with {}", std::env::consts::ARCH, cpu.simd_name())),
            Engine::Cuda(gpu) | Engine::CudaSweep(gpu) => ("cuda", gpu.name().into()),
        };
        DeviceFacts { kind, name, reason: self.reason.clone() }
    }
}

type Started = std::result::Result<Arc<Gpu>, String>;

/// The process's GPUs, each started when first needed.
#[derive(Default)]
pub struct Gpus {
    started: OnceLock<std::result::Result<Vec<OnceLock<Started>>, String>>,
    /// Many jobs will share them, so even a small one repays the start, and buffers are kept.
    pub shared: bool,
}

impl Gpus {
    pub fn for_many_jobs() -> Self {
        Self { shared: true, ..Self::default() }
    }

    /// The CPU, if that is settled without asking for a GPU.
    pub(super) fn rule_out(&self, device: Device, voxels: usize) -> Option<Choice> {
        let least = GPU_VOXELS_PER_THREAD * rayon::current_num_threads();
        match device {
            Device::Cpu => Some(Choice::cpu("as asked")),
            Device::Auto if voxels < least && !self.shared => {
                Some(Choice::cpu(Gpu::check_driver().map_or_else(
                    |error| error.to_string(),
                    |()| "for a job this small, starting a GPU takes longer".into(),
                )))
            }
            _ => None,
        }
    }

    /// A GPU with buffers for `shape` ready, or under `auto` the CPU if there is none. Callers that
    /// count different `turn`s get different GPUs.
    pub(super) fn choose(&self, device: Device, shape: [usize; 3], turn: usize) -> Result<Choice> {
        let ready = self.ready(device, shape, turn).map(|gpu| {
            let reason = if device == Device::Auto { "it works and the job fits" } else { "as asked" };
            Choice { engine: Engine::Cuda(gpu), reason: reason.into() }
        });
        ready.or_else(|error| fall_back(device, error))
    }

    /// Lets go of a job's engine, and gives the free memory of its GPU. The job's result is down by now, so
    /// another job's fault, which leaves that unknown, does not spoil it.
    pub(super) fn done_with(&self, engine: Engine) -> Option<u64> {
        let Engine::Cuda(gpu) = engine else { return None };
        if !self.shared {
            gpu.release();
        }
        gpu.free_bytes().ok()
    }

    /// Whether the driver has been started, which takes host memory.
    pub fn were_started(&self) -> bool {
        self.started.get().is_some_and(|all| all.is_ok())
    }

    fn ready(&self, device: Device, shape: [usize; 3], turn: usize) -> Result<Arc<Gpu>> {
        let slots = |count| (0..count).map(|_| OnceLock::new()).collect();
        let all = self.started.get_or_init(|| Gpu::count().map(slots).map_err(|error| error.to_string()));
        let all = all.as_ref().map_err(|why| Error::Gpu(why.clone()))?;
        let attempt = |ordinal: usize| {
            let start =
                || Gpu::open(ordinal).inspect(|gpu| gpu.let_jobs_queue()).map_err(|error| error.to_string());
            let kept = all.get(ordinal).filter(|_| self.shared);
            let gpu = kept.map_or_else(start, |slot| slot.get_or_init(start).clone()).map_err(|why| {
                Error::Gpu(format!("{why}; the job needs {} bytes of GPU memory", Gpu::planned_bytes(shape)))
            })?;
            gpu.reserve(shape).map(|()| gpu)
        };
        match device {
            Device::Cuda(Some(ordinal)) => attempt(ordinal),
            _ => (1..all.len()).fold(attempt(turn % all.len()), |best, next| {
                best.or_else(|first_error| attempt((turn + next) % all.len()).map_err(|_| first_error))
            }),
        }
    }
}

/// Under `auto`, a GPU that is absent or full means the CPU.
fn fall_back(device: Device, error: Error) -> Result<Choice> {
    match (device, error) {
        (Device::Auto, Error::Gpu(why)) => Ok(Choice::cpu(why)),
        (Device::Auto, Error::Memory { place: "GPU", needed, free }) => {
            Ok(Choice::cpu(format!("the job needs {needed} bytes of GPU memory and {free} bytes are free")))
        }
        (_, Error::Gpu(why)) => Err(Error::Gpu(format!("{why}; use --device cpu or --device auto"))),
        (_, error) => Err(error),
    }
}
