//! Running a job: read while the GPU starts, solve, and write while it shuts down.

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::time::Instant;

use super::loading::{Loaded, load};
use super::needs::LABEL_BYTES;
use super::{Gpus, Job, Needs};
use crate::output::{self, Memory, REPORT, Report, ScanFacts, Seconds, Transfers};
use crate::solver::{Progress, Solver};
use crate::{Result, host_memory};

/// What a job runs amid.
pub struct Setting<'a> {
    pub gpus: &'a Gpus,
    /// Jobs with different turns prefer different GPUs.
    pub turn: usize,
    /// The host memory planned for the whole process, where other jobs share it.
    pub shared_plan: Option<&'a (dyn Fn() -> u64 + Sync)>,
    /// When the user asked for the job.
    pub started: Instant,
    pub on_progress: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync),
}

impl Job {
    /// Runs on the current rayon pool, and writes the outputs and the report.
    pub fn run(self, setting: &Setting) -> Result<Report> {
        let Self {
            destination,
            device,
            needs,
            fingerprint,
            effort,
            path,
            source,
            mut work,
            outputs,
            format,
            given,
        } = self;
        destination.check()?;
        let notes =
            [&source].into_iter().chain(work.sources()).flat_map(|source| source.notes()).cloned().collect();

        let Loaded { scan, choice, read } = load(source, &mut *work, &needs, device, effort, setting)?;
        let (facts, on_gpu) = (choice.facts(), choice.is_gpu());
        let ready = setting.started.elapsed();

        let command = work.command();
        let mut solver = Solver::new(choice.engine.clone()).with_progress(setting.on_progress);
        let mut result = work.solve(&scan, &mut solver)?;
        let mut costs = std::mem::take(&mut solver.costs);
        drop(solver);
        let solved = setting.started.elapsed();

        let staged = destination.begin()?;
        let backdrop = if command == "evolve" { &*result.speed } else { &scan };
        let (labels, released) = std::thread::scope(|scope| {
            let releasing = scope.spawn(|| setting.gpus.done_with(choice.engine));
            let save = || output::save(&staged, &outputs, format, &result, backdrop, &scan.grid);
            let (saved, labels) = rayon::join(save, || output::measure(&result.mask, &scan, &scan.grid));
            saved.map(|()| (labels, releasing.join().unwrap_or_else(|panic| resume_unwind(panic))))
        })?;
        if let (Some(memory), Some(released)) = (&mut costs.gpu_memory, released) {
            memory.device_free_bytes.released = released;
        }

        result.parameters.extend(given);
        let total = setting.started.elapsed();
        let report =
            Report {
                report_version: 1,
                isofront_version: env!("CARGO_PKG_VERSION"),
                command,
                verdict: result.verdict,
                stopped_by: result.stopped_by,
                iterations: result.iterations,
                voxels: result.voxels,
                volume_ml: scan.grid.voxel_ml().map(|ml| ml * result.voxels as f64),
                labels,
                candidates: result.candidates,
                scan: ScanFacts {
                    path,
                    shape: scan.grid.shape,
                    spacing: scan.grid.spacing,
                    voxel_ml: scan.grid.voxel_ml(),
                },
                notes,
                parameters: result.parameters,
                fingerprint,
                device: facts,
                seconds: Seconds {
                    read: read.as_secs_f64(),
                    start: (ready - read).as_secs_f64(),
                    prepare: (solved - ready)
                        .saturating_sub(costs.upload + costs.evolve + costs.download)
                        .as_secs_f64(),
                    upload: costs.upload.as_secs_f64(),
                    evolve: costs.evolve.as_secs_f64(),
                    download: costs.download.as_secs_f64(),
                    write: (total - solved).as_secs_f64(),
                    total: total.as_secs_f64(),
                },
                transfers: Transfers {
                    volume_uploads: costs.volume_uploads,
                    volume_downloads: costs.volume_downloads,
                },
                memory: Memory {
                    planned_host_bytes: setting.shared_plan.map(|plan| plan()).unwrap_or(
                        needs.job_bytes(on_gpu) + Needs::program_bytes(setting.gpus.were_started()),
                    ) + LABEL_BYTES * result.mask.labels.len() as u64,
                    host_peak_bytes: host_memory::peak_bytes(),
                    gpu: costs.gpu_memory,
                },
                files: staged.files(),
            };
        staged.write(REPORT, |file| {
            let mut out = BufWriter::new(file);
            serde_json::to_writer_pretty(&mut out, &report)?;
            writeln!(out).and_then(|()| out.flush())
        })?;
        staged.finish()?;
        Ok(report)
    }
}
