//! Reading a job's inputs while its device starts, once it is known to fit.

use std::panic::resume_unwind;
use std::time::Duration;

use super::device::Choice;
use super::{Device, Needs, Setting, Work};
use crate::formats::Source;
use crate::volume::Scan;
use crate::{Error, Result, host_memory};

/// From this many voxels on, whether the job fits the GPU is settled before reading begins.
const DOUBTFUL_VOXELS: u64 = 600_000_000;
/// Inputs of up to this size take about a second to read.
const QUICK_BYTES: u64 = 1_000_000_000;

pub(super) struct Loaded {
    pub scan: Scan,
    pub choice: Choice,
    /// When reading ended.
    pub read: Duration,
}

/// `effort` is how many evolutions' worth of work the job is.
pub(super) fn load(
    source: Source,
    work: &mut dyn Work,
    needs: &Needs,
    device: Device,
    effort: usize,
    setting: &Setting,
) -> Result<Loaded> {
    let free = host_memory::free_bytes().unwrap_or(u64::MAX);
    let fits = |on_gpu| match needs.job_bytes(on_gpu) + Needs::program_bytes(on_gpu && !setting.gpus.shared) {
        needed if needed > free => Err(Error::Memory { place: "host", needed, free }),
        _ => Ok(()),
    };
    let choose = || setting.gpus.choose(device, needs.domain, setting.turn);
    let mut settled = setting.gpus.rule_out(device, needs.domain_voxels() as usize * effort);
    if settled.is_none() && (needs.domain_voxels() > DOUBTFUL_VOXELS || fits(false).and(fits(true)).is_err())
    {
        settled = Some(choose()?);
    }

    let read_all = || source.read().and_then(|scan| work.read().map(|()| scan));
    if let Some(Err(shortage)) = settled.as_ref().map(|choice| fits(choice.is_gpu())) {
        // More memory would not help with a damaged file, so that is the better thing to report.
        let is_checkable = needs.reading_bytes() + Needs::program_bytes(false) <= free.min(QUICK_BYTES);
        let damage = is_checkable.then(read_all).and_then(Result::err);
        return Err(damage.filter(|error| !matches!(error, Error::Memory { .. })).unwrap_or(shortage));
    }

    std::thread::scope(|scope| {
        let starting = settled.is_none().then(|| scope.spawn(choose));
        let (scan, read) = (read_all(), setting.started.elapsed());
        let started = starting.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        Ok(Loaded {
            scan: scan?,
            choice: started.transpose()?.or(settled).expect("one of the two chose"),
            read,
        })
    })
}
