//! Runs rows side by side, so that while one evolves on a GPU, others are read and written.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Instant;

use super::budget::Budget;
use super::record::{PENDING, Record};
use super::{Row, Study};
use crate::job::{Device, Gpus, Job, Needs, Setting, thread_pool};
use crate::output::Condition;
use crate::{Error, Result, host_memory};

/// A fault spoils every row on the GPU, so a row that has met one next runs alone. If it meets
/// another, it is taken for the cause.
const FAULTS_TO_BLAME: u32 = 2;

pub(super) struct Pipeline<'a> {
    study: &'a Study,
    rows: Vec<&'a Row>,
    gpus: Gpus,
    budget: Budget,
    next: AtomicUsize,
    largest_job: AtomicU64,
    pub faulted: AtomicBool,
}

impl<'a> Pipeline<'a> {
    pub fn new(study: &'a Study) -> Self {
        // The rest is for the file cache, the driver, and other processes.
        let budget = Budget::new(host_memory::free_bytes().unwrap_or(8 << 30) / 10 * 7);
        let (next, largest_job, faulted) = Default::default();
        Self {
            study,
            rows: study.own_rows().collect(),
            gpus: Gpus::for_many_jobs(),
            budget,
            next,
            largest_job,
            faulted,
        }
    }

    pub fn run(&self, on_row: &(dyn Fn(&Row, &Record) + Sync)) -> Result<()> {
        let work = || {
            while !self.faulted.load(Relaxed) {
                let turn = self.next.fetch_add(1, Relaxed);
                let Some(row) = self.rows.get(turn) else { break };
                let earlier =
                    Some(Record::load(&self.study.folder, row)).filter(|record| record.run == self.study.run);
                let record = match earlier {
                    Some(record) if record.status != PENDING => continue,
                    earlier => self.settle(row, earlier.map_or(0, |record| record.faults), turn),
                };
                let record =
                    Record { signature: row.signature.clone(), run: self.study.run.clone(), ..record };
                on_row(row, &record);
                record.store(&self.study.folder, row)?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.workers()).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn workers(&self) -> usize {
        rayon::current_num_threads().min(self.rows.len())
    }

    /// Whatever happens to one row, the others run.
    fn settle(&self, row: &Row, faults: u32, turn: usize) -> Record {
        let attempt = |on_cpu| catch_unwind(AssertUnwindSafe(|| self.finish(row, faults, on_cpu, turn)));
        let may_fall_back = row.options.running.device == Device::Auto;
        let outcome = match attempt(faults >= FAULTS_TO_BLAME) {
            // Another process took the memory in mid-job.
            Ok(Err(Error::Memory { place: "GPU", .. })) if may_fall_back => attempt(true),
            outcome => outcome,
        };
        match outcome {
            Ok(Ok(record)) => record,
            Ok(Err(fault @ Error::KernelFault(_))) => {
                let is_hopeless = faults + 1 >= FAULTS_TO_BLAME && !may_fall_back;
                if is_hopeless {
                    Record::failed(fault.to_string())
                } else {
                    Record { faults: faults + 1, ..Record::pending() }
                }
            }
            // Such as a GPU that would not start after the fault.
            Ok(Err(Error::Gpu(_))) if self.faulted.load(Relaxed) => Record { faults, ..Record::pending() },
            Ok(Err(error)) => Record::failed(error.to_string()),
            Err(_) => Record::failed("isofront has a bug that this row met; please report it".into()),
        }
    }

    fn finish(&self, row: &Row, faults: u32, on_cpu: bool, turn: usize) -> Result<Record> {
        let opening = Instant::now();
        let mut job = Job::segment(&row.scan, &self.study.folder.join(&row.id), &row.options)?;
        if let Some(report) = job.destination.earlier_report() {
            let changed = match job.destination.condition_of(&report) {
                _ if report["fingerprint"] != job.fingerprint.as_str() => {
                    Some("its options or input files have".into())
                }
                Condition::Edited(name) => Some(format!("{name} has")),
                Condition::Incomplete => None,
                Condition::Whole => {
                    job.destination.clear_leftovers();
                    return Ok(Record { was_done: true, ..Record::of_report(&report) });
                }
            };
            if let Some(what) = changed.filter(|_| !job.destination.overwrite) {
                return Err(Error::Usage(format!(
                    "{what} changed since its result was made; add --overwrite to replace that"
                )));
            }
            job.destination.overwrite = true;
            self.study.forget(row)?;
        }
        if on_cpu {
            job.device = Device::Cpu;
        }

        let (opened, bytes) = (opening.elapsed(), job.needs.job_bytes(false));
        let _share = self.budget.take(if faults > 0 { u64::MAX } else { bytes });
        if self.faulted.load(Relaxed) {
            return Ok(Record { faults, ..Record::pending() });
        }
        // Rows too large to run many at a time get more threads each.
        let side_by_side = (self.budget.bytes / bytes.max(1)).clamp(1, self.workers() as u64) as usize;
        let threads = (rayon::current_num_threads() / side_by_side).min(row.options.running.thread_count());
        let largest = self.largest_job.fetch_max(bytes, Relaxed).max(bytes);
        let planned = || {
            let largest = self.largest_job.load(Relaxed).max(largest);
            (largest * self.workers() as u64).min(self.budget.bytes).max(largest)
                + Needs::program_bytes(self.gpus.were_started())
        };
        let setting = Setting {
            gpus: &self.gpus,
            turn,
            shared_plan: Some(&planned),
            started: Instant::now() - opened,
            on_progress: &|_| ControlFlow::Continue(()),
        };
        let report = thread_pool(threads)?.install(|| job.run(&setting));
        // While the share is held, so that no waiting row starts on the spoiled GPU and gets the blame.
        self.faulted.fetch_or(matches!(report, Err(Error::KernelFault(_))), Relaxed);
        Ok(Record::of_report(&serde_json::json!(report?)))
    }
}
