//! What the kernels take and give back. Mirrors `cuda/job.h`.

use bytemuck::{NoUninit, Pod, Zeroable};
use cudarc::driver::DeviceRepr;

use super::memory::DeviceAddress;
use crate::solver::Weights;
use crate::volume::Region;

/// Voxels along each axis of a tile.
pub const TILE: usize = 4;

/// Threads in a block of `evolvephi_small`, and of the others.
pub const SMALL_THREADS: u32 = 288;
pub const LARGE_THREADS: u32 = 384;
/// In `evolvephi_small`, the blocks in a crew, and the most words of awake bits that it can have.
pub const CREW: u32 = 4;
pub const CREW_WORDS: u64 = 256;

/// `n / value` is `(umulhi(n, magic) + n) >> shift` for n below 2^31 (Granlund and Montgomery's method).
#[repr(C)]
#[derive(Clone, Copy, NoUninit)]
pub struct Divisor {
    value: u32,
    magic: u32,
    shift: u32,
}

impl Divisor {
    pub fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().ilog2();
        let magic = (((1_u64 << shift) - u64::from(value)) << 32) / u64::from(value) + 1;
        Self { value, magic: magic as u32, shift }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Bounds {
    pub start: [i32; 3],
    pub end: [i32; 3],
}

impl From<Region> for Bounds {
    fn from(region: Region) -> Self {
        Self { start: region.start.map(|index| index as i32), end: region.end.map(|index| index as i32) }
    }
}

/// The head of `Tally`; the barrier's counters follow it.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Tally {
    pub gained: i64,
    pub visited: u64,
    pub last_change: u32,
    pub last_fresh_flip: u32,
    /// Its start counts back from the far end.
    pub bounds: Bounds,
}

pub const TALLY_BYTES: u64 = (size_of::<Tally>() as u64).next_multiple_of(128) + 4 * 128;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Job {
    pub from: DeviceAddress,
    pub to: DeviceAddress,
    pub speed: DeviceAddress,
    pub awake: [DeviceAddress; 3],
    pub flips: DeviceAddress,
    pub tally: DeviceAddress,
    pub row_floats: u32,
    pub shape: [i32; 3],
    pub tiles: [i32; 3],
    pub stride_y: Divisor,
    pub stride_z: Divisor,
    pub owners: u32,
    pub words: u32,
    pub words_per_thread: u32,
    pub word_gap: u32,
    pub weights: Weights,
}

// SAFETY: these are plain C data, laid out as the kernels declare them.
unsafe impl DeviceRepr for Job {}
unsafe impl DeviceRepr for Bounds {}
unsafe impl DeviceRepr for DeviceAddress {}
