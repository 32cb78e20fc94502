//! What the kernels take and give back. Mirrors `cuda/job.h`.

use bytemuck::{NoUninit, Pod, Zeroable};
use cudarc::driver::DeviceRepr;

use super::memory::DeviceAddress;
use crate::solver::Weights;
use crate::solver::engine::MAX_ROUND;
use crate::volume::Region;

const TILE: [usize; 3] = [8, 4, 4];

/// A warp's tile cache (`cuda/tile.cuh`), its 32 ranked words and their total (`cuda/schedule.cuh`).
pub const SHARED_BYTES_PER_WARP: u32 = 104 * 6 * 4 + 32 * 8 + 4;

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

/// The head of `Tally`; a barrier's counter for each step follows it.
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

pub const TALLY_BYTES: u64 = (size_of::<Tally>() as u64 + 4 * MAX_ROUND as u64).next_multiple_of(128);

#[repr(C)]
#[derive(Clone, Copy, NoUninit)]
pub struct Job {
    pub from: DeviceAddress,
    pub to: DeviceAddress,
    pub speed: DeviceAddress,
    pub awake: DeviceAddress,
    pub waking: DeviceAddress,
    pub flips: DeviceAddress,
    pub tally: DeviceAddress,
    pub row_floats: u32,
    pub slice_floats: u32,
    pub shape: [i32; 3],
    pub words: u32,
    pub blocks: Divisor,
    pub tiles_x: Divisor,
    pub tiles_y: Divisor,
    pub weights: Weights,
}

// SAFETY: both are plain C structs, laid out as the kernels declare them.
unsafe impl DeviceRepr for Job {}
unsafe impl DeviceRepr for Bounds {}

/// Where a job's bookkeeping lies in one allocation: the tally, two sets of awake bits, the flip counts.
pub struct Ledger {
    pub tiles: [u32; 3],
    /// Words of awake bits for each block.
    pub words: u32,
    pub awake: [u64; 2],
    pub flips: u64,
    pub bytes: u64,
}

impl Ledger {
    pub fn new(shape: [usize; 3], blocks: u32) -> Self {
        let tiles: [u32; 3] = std::array::from_fn(|axis| shape[axis].div_ceil(TILE[axis]) as u32);
        let count: u64 = tiles.into_iter().map(u64::from).product();
        // Whole cache lines, so that no two blocks' bits share one.
        let words = count.div_ceil(u64::from(blocks) * 32).next_multiple_of(32);
        let set_bytes = words * 4 * u64::from(blocks);
        let flips = TALLY_BYTES + 2 * set_bytes;
        let bytes = flips + count * (TILE[0] * TILE[1]) as u64;
        Self { tiles, words: words as u32, awake: [TALLY_BYTES, TALLY_BYTES + set_bytes], flips, bytes }
    }
}
