//! Moves volumes through two small pinned buffers: one is filled while the other travels.
//!
//! Pinned memory copies several times as fast as ordinary memory, but pinning costs a millisecond
//! a megabyte. This way the host never holds D whole, either.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, PinnedHostSlice};
use rayon::prelude::*;

use super::driver::Checked;
use super::memory::Pitched;
use crate::Result;
use crate::solver::{BAND, Costs};
use crate::volume::{Field, Patch, Region};

const STAGE_FLOATS: usize = 1 << 20;
/// Small enough to stay in a core's cache while a model makes it.
const TASK_FLOATS: usize = 1 << 15;

struct Stage {
    values: PinnedHostSlice<f32>,
    copied: CudaEvent,
}

impl Stage {
    /// The buffer, once its last copy is over.
    fn idle(&mut self) -> Result<&mut [f32]> {
        self.copied.synchronize().during("waiting for a copy")?;
        self.values.as_mut_slice().during("waiting for a copy")
    }
}

pub struct Staging {
    stream: Arc<CudaStream>,
    stages: [Stage; 2],
}

impl Staging {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let context = stream.context();
        let stage = || -> Result<Stage> {
            // SAFETY: any bits are a float. Flags 0, since write-combined memory is slow to read.
            let values =
                unsafe { context.alloc_pinned_with_flags(STAGE_FLOATS, 0) }.during("pinning memory")?;
            Ok(Stage { values, copied: context.new_event(None).during("making an event")? })
        };
        Ok(Self { stream: stream.clone(), stages: [stage()?, stage()?] })
    }

    /// Copies `region` of `source` to `target`, passing its values through `prepare`.
    pub fn upload(
        &mut self,
        source: &dyn Field<f32>,
        region: Region,
        prepare: fn(&mut [f32]),
        target: &Pitched,
        costs: &mut Costs,
    ) -> Result<()> {
        for (index, piece) in region.pieces(STAGE_FLOATS).enumerate() {
            let stage = &mut self.stages[index % 2];
            let values = &mut stage.idle()?[..piece.len()];
            let mut rest = &mut *values;
            let tasks: Vec<_> = piece
                .pieces(TASK_FLOATS)
                .map(|task| (task, rest.split_off_mut(..task.len()).expect("the tasks make up the piece")))
                .collect();
            tasks.into_par_iter().for_each(|(task, values)| {
                source.fill(task, values);
                prepare(values);
            });
            // Another job may have run on this thread while it waited for the tasks.
            self.stream.context().bind_to_thread().during("uploading")?;
            // SAFETY: the stage is not touched again before its event has passed.
            unsafe { target.upload(source.shape(), piece, values) }?;
            stage.copied.record(&self.stream).during("uploading")?;
        }
        costs.volume_uploads += 1;
        Ok(())
    }

    /// The phi of `shape` in `source`, which is `BAND` outside `region`.
    pub fn download(
        &mut self,
        source: &Pitched,
        shape: [usize; 3],
        region: Region,
        costs: &mut Costs,
    ) -> Result<Patch<f32>> {
        let mut phi = Patch::zeroed(shape, region, BAND);
        let pieces: Vec<_> = region.pieces(STAGE_FLOATS).collect();
        let mut rest = &mut phi.values[..];
        for index in 0..=pieces.len() {
            if let Some(&piece) = pieces.get(index) {
                self.stream.context().bind_to_thread().during("downloading")?;
                let stage = &mut self.stages[index % 2];
                // SAFETY: the stage is not touched again before its event has passed.
                unsafe { source.download(shape, piece, stage.idle()?) }?;
                stage.copied.record(&self.stream).during("downloading")?;
            }
            if let Some(arrived) = index.checked_sub(1) {
                let out = rest.split_off_mut(..pieces[arrived].len()).expect("the pieces make up the region");
                let values = &self.stages[arrived % 2].idle()?[..out.len()];
                let tasks = out.par_chunks_mut(4 * TASK_FLOATS).zip(values.par_chunks(4 * TASK_FLOATS));
                tasks.for_each(|(out, values)| out.copy_from_slice(values));
            }
        }
        costs.volume_downloads += 1;
        Ok(phi)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // After an error a copy may still be under way.
        self.stream.context().record_err(self.stream.synchronize());
    }
}
