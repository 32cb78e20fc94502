//! The buffers of one evolution, kept for the next, and lent to one job at a time.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use cudarc::driver::{CudaStream, DriverError, sys};
use serde::Serialize;

use super::Gpu;
use super::driver::Checked;
use super::job::TILE;
use super::ledger::Ledger;
use super::memory::{Allocation, Pitched};
use super::staging::Staging;
use crate::{Error, Result};

/// In a batch, one job evolves while the others upload and download.
const MOST_WORKSPACES: usize = 4;

/// The kernel reaches the tiles above and below by signed 32-bit offsets from a 64-bit address.
const MOST_SLICE_FLOATS: usize = 1 << 28;

/// One allocation on the device.
#[derive(Clone, Debug, Serialize)]
pub struct Buffer {
    pub name: &'static str,
    pub bytes: u64,
    pub pitch_bytes: Option<u64>,
}

/// Free device memory at each stage.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct FreeBytes {
    pub before: u64,
    pub allocated: u64,
    pub evolved: u64,
    /// When the job has let go of its buffers. A batch keeps them for the next scan.
    pub released: u64,
}

/// The device's part of the memory report.
#[derive(Clone, Debug, Serialize)]
pub struct GpuMemory {
    pub planned_device_bytes: u64,
    pub device_total_bytes: u64,
    pub device_free_bytes: FreeBytes,
    pub buffers: Vec<Buffer>,
}

pub struct Workspace {
    pub stream: Arc<CudaStream>,
    pub staging: Staging,
    pub phi: [Pitched; 2],
    pub speed: Pitched,
    pub ledger: Allocation,
    /// As of the allocation.
    pub memory: GpuMemory,
}

impl Workspace {
    pub fn planned_bytes(shape: [usize; 3], blocks: u32) -> u64 {
        3 * Pitched::planned_bytes(in_whole_tiles(shape))
            + Allocation::planned_bytes(Ledger::new(shape, blocks).bytes)
    }

    fn new(gpu: &Gpu, shape: [usize; 3]) -> Result<Self> {
        let needed = Self::planned_bytes(shape, gpu.blocks);
        let no_room = || Ok(Error::Memory { place: "GPU", needed, free: gpu.free_bytes()? });
        if needed > gpu.free_bytes()? {
            return Err(no_room()?);
        }
        if shape[0].next_multiple_of(1024) * in_whole_tiles(shape)[1] > MOST_SLICE_FLOATS {
            return Err(Error::Gpu("a slice has more voxels than the GPU's limit of 2^28".into()));
        }
        let stream = gpu.context.new_stream().during("making a stream")?;
        let staging = Staging::new(&stream)?;
        let (before, total) = gpu.context.mem_get_info().during("asking for free memory")?;
        let allocate = || {
            let volume = || Pitched::new(&stream, in_whole_tiles(shape));
            Ok((
                [volume()?, volume()?],
                volume()?,
                Allocation::new(&stream, Ledger::new(shape, gpu.blocks).bytes)?,
            ))
        };
        let (phi, speed, ledger) = match allocate() {
            // Another process can take the memory at any time.
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => return Err(no_room()?),
            other => other.during("allocating")?,
        };
        if phi.iter().any(|buffer| buffer.pitch_bytes() != speed.pitch_bytes()) {
            return Err(Error::Gpu("the driver gave volumes of one width different pitches".into()));
        }

        gpu.check_rounding(&stream, &ledger)?;

        let volumes = [("phi_a", &phi[0]), ("phi_b", &phi[1]), ("speed", &speed)];
        let mut buffers = Vec::from(volumes.map(|(name, volume)| Buffer {
            name,
            bytes: volume.allocation.bytes,
            pitch_bytes: Some(volume.pitch_bytes()),
        }));
        buffers.push(Buffer { name: "tile_state", bytes: ledger.bytes, pitch_bytes: None });
        let allocated = gpu.free_bytes()?;
        let memory = GpuMemory {
            planned_device_bytes: needed,
            device_total_bytes: total as u64,
            device_free_bytes: FreeBytes {
                before: before as u64,
                allocated,
                evolved: allocated,
                released: allocated,
            },
            buffers,
        };
        Ok(Self { stream, staging, phi, speed, ledger, memory })
    }

    fn holds(&self, shape: [usize; 3], blocks: u32) -> bool {
        self.speed.holds(in_whole_tiles(shape))
            && self.speed.row_floats() as usize * in_whole_tiles(shape)[1] <= MOST_SLICE_FLOATS
            && Ledger::new(shape, blocks).bytes <= self.ledger.bytes
    }
}

pub fn in_whole_tiles(shape: [usize; 3]) -> [usize; 3] {
    shape.map(|size| size.next_multiple_of(TILE))
}

#[derive(Default)]
struct Shelf {
    idle: Vec<Workspace>,
    lent: usize,
}

#[derive(Default)]
pub struct Pool {
    shelf: Mutex<Shelf>,
    returned: Condvar,
    /// Whether a job waits for another's workspace. Jobs that share a rayon pool must not: a waiting
    /// thread may have taken on part of the very job it waits for.
    pub queues: AtomicBool,
}

impl Pool {
    /// A workspace that holds `shape`. Memory that this process holds is reused or waited for
    /// before the job is said not to fit.
    pub fn lend<'a>(&'a self, gpu: &Gpu, shape: [usize; 3]) -> Result<Lease<'a>> {
        let (mut shelf, queues) = (self.shelf(), self.queues.load(Relaxed));
        let workspace = loop {
            if let Some(index) = shelf.idle.iter().position(|idle| idle.holds(shape, gpu.blocks)) {
                break shelf.idle.swap_remove(index);
            }
            if shelf.lent < MOST_WORKSPACES || !queues {
                let room = MOST_WORKSPACES.saturating_sub(shelf.lent + 1);
                shelf.idle.truncate(room);
                match Workspace::new(gpu, shape) {
                    Err(Error::Memory { .. }) if !shelf.idle.is_empty() => {
                        shelf.idle.clear();
                        continue;
                    }
                    Err(Error::Memory { .. }) if shelf.lent > 0 && queues => {}
                    made => break made?,
                }
            }
            shelf = self.returned.wait(shelf).unwrap_or_else(|poisoned| poisoned.into_inner());
        };
        shelf.lent += 1;
        Ok(Lease { pool: self, workspace: Some(workspace) })
    }

    pub fn release(&self) {
        self.shelf().idle.clear();
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

/// A workspace that goes back to its pool when dropped.
pub struct Lease<'a> {
    pool: &'a Pool,
    workspace: Option<Workspace>,
}

impl Deref for Lease<'_> {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        self.workspace.as_ref().expect("taken only when dropped")
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Workspace {
        self.workspace.as_mut().expect("taken only when dropped")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut shelf = self.pool.shelf();
        shelf.idle.extend(self.workspace.take());
        shelf.lent -= 1;
        self.pool.returned.notify_all();
    }
}
