//! The most host memory that a job can take, worked out from its inputs' headers.

use crate::formats::Source;
use crate::output::Pictures;
use crate::segment::{Settings, kernel_radius};
use crate::solver::Cpu;
use crate::volume::{Grid, Region};
use crate::{Result, host_memory};

/// The program, its threads and the writers' buffers.
const PROGRAM_BYTES: u64 = 96_000_000;
/// The driver's own, with its compiler on a first run, and the pinned buffers.
const CUDA_BYTES: u64 = 300_000_000;
/// What one thread holds for each voxel of a slice while it draws, measures or meshes it.
const SLICE_BYTES: u64 = 48;
/// For each pixel of a slice's picture: the canvas, and the PNG as it is filtered and as it is written.
const PIXEL_BYTES: u64 = 4;
/// The most voxels of D that a thread makes at once.
const PIECE_VOXELS: u64 = 1 << 16;
/// A label's sums and its part of the report. How many there are shows only once a map has been read.
pub(super) const LABEL_BYTES: u64 = 2048;

/// An upper bound on a job's host memory.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// The shape that the solver works on.
    pub domain: [usize; 3],
    /// Held throughout.
    pub kept: u64,
    /// Held as well while the inputs are read.
    pub reading: u64,
    /// Held as well, in bytes a voxel of the domain, once the solver has let go of all but phi.
    pub afterwards: u64,
    /// What each thread holds while it writes, and while it smooths.
    drawing: u64,
    smoothing: u64,
}

impl Needs {
    /// For a plain run on the `domain` of `scan`.
    pub fn new(scan: &Source, domain: Region) -> Self {
        let [width, height, _] = scan.grid().shape;
        let drawing =
            SLICE_BYTES * (width * height) as u64 + PIXEL_BYTES * Pictures::slice_pixels(scan.grid());
        Self {
            domain: domain.shape(),
            kept: stored_bytes(scan),
            reading: scan.scratch_bytes(),
            afterwards: 0,
            drawing,
            smoothing: 0,
        }
    }

    /// Adds a second input, of which `kept_per_voxel` bytes a voxel are kept.
    pub fn add_input(&mut self, source: &Source, kept_per_voxel: u64) {
        self.kept += kept_per_voxel * source.grid().voxel_count() as u64;
        self.reading = self.reading.max(stored_bytes(source) + source.scratch_bytes());
    }

    /// Adds what a model, labels and leak controls need.
    pub fn add_features(&mut self, settings: &Settings, has_labels: bool, grid: &Grid) {
        let scan_voxels = grid.voxel_count() as u64;
        let [width, height, depth] = grid.shape.map(|size| size as u64);
        let [_, rows, slices] =
            grid.relative_spacing().map(|step| 2 * kernel_radius(settings.smooth / step) as u64);
        self.smoothing = 4 * (slices + 2).min(depth + 1) * (PIECE_VOXELS + rows.min(height) * width);
        // Each label's surface and the map of their claims.
        let per_label = if has_labels && settings.model.is_per_label() { 12 } else { 0 };
        self.kept += (settings.model.extra_bytes_per_voxel() + per_label) * self.domain_voxels();
        // Depths, owners and a queue; depths and two sets; one set and a stack.
        let tidying = [(has_labels, 14), (settings.open.is_some(), 7), (settings.fill_holes, 5)];
        self.afterwards =
            tidying.into_iter().filter(|(used, _)| *used).map(|(_, bytes)| bytes).max().unwrap_or(0);
        if settings.limits.max_distance_mm.is_some() {
            self.kept += scan_voxels;
            self.reading = self.reading.max(4 * scan_voxels);
        }
    }

    /// The most that is held until the inputs have been read.
    pub fn reading_bytes(&self) -> u64 {
        self.kept + self.reading
    }

    /// Refuses a scan that is too large even to read.
    pub fn require_room_to_read(&self) -> Result<()> {
        let needed = self.reading_bytes();
        if host_memory::free_bytes().is_some_and(|free| free < needed) {
            Err(host_memory::shortage(needed))
        } else {
            Ok(())
        }
    }

    pub fn domain_voxels(&self) -> u64 {
        Region::whole(self.domain).len() as u64
    }

    /// The job's own bytes, without the program's.
    pub fn job_bytes(&self, on_gpu: bool) -> u64 {
        let phi = 4 * self.domain_voxels();
        let solving = if on_gpu { phi } else { Cpu::planned_bytes(self.domain) };
        let threads = rayon::current_num_threads() as u64;
        let (writing, smoothing) =
            (self.drawing * threads.min(self.domain[2] as u64 + 3), self.smoothing * threads);
        self.kept
            + smoothing
            + self.reading.max(solving).max(phi + writing.max(self.afterwards * self.domain_voxels()))
    }

    pub fn program_bytes(on_gpu: bool) -> u64 {
        PROGRAM_BYTES + if on_gpu { CUDA_BYTES } else { 0 }
    }

    pub fn host_bytes(&self, on_gpu: bool) -> u64 {
        self.job_bytes(on_gpu) + Self::program_bytes(on_gpu)
    }
}

fn stored_bytes(source: &Source) -> u64 {
    source.grid().voxel_count() as u64 * source.stored().bytes() as u64
}
