//! One whole job, from files to a folder of results, as the command line and a batch run it.

mod device;
mod evolving;
mod loading;
mod needs;
mod options;
mod run;
mod segmenting;
pub mod values;

use std::hash::Hasher;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use device::{Device, Gpus};
pub use needs::Needs;
pub use options::{EvolveOptions, Reading, Running, SegmentOptions};
pub use run::Setting;
use serde_json::{Map, Value, json};

use crate::formats::{self, Format, Selection, Source};
use crate::output::{Destination, Output};
use crate::segment::{Segmentation, fields};
use crate::solver::Solver;
use crate::volume::{Grid, Scan};
use crate::{Error, Result};

/// What differs between `segment` and `evolve`.
trait Work: Send {
    fn command(&self) -> &'static str;
    fn default_outputs(&self) -> Vec<Output>;
    /// The volumes to read beside the scan.
    fn sources(&self) -> Vec<&Source>;
    /// Whatever but the files decides the result.
    fn identity(&self) -> Value;
    fn read(&mut self) -> Result<()>;
    fn solve<'a>(&'a mut self, scan: &'a Scan, solver: &mut Solver) -> Result<Segmentation<'a>>;
}

/// A job whose options and headers have been checked, and of which no voxel has been read.
pub struct Job {
    pub destination: Destination,
    pub device: Device,
    pub needs: Needs,
    /// Changes when an option that affects the outputs does, or an input file.
    pub fingerprint: String,
    /// How many evolutions' worth of work it is.
    effort: usize,
    path: String,
    source: Source,
    work: Box<dyn Work>,
    outputs: Vec<Output>,
    format: Format,
    /// The options that the library does not see, for the report.
    given: Map<String, Value>,
}

impl Job {
    #[expect(clippy::too_many_arguments, reason = "called from just the two constructors")]
    fn new(
        path: &Path,
        source: Source,
        folder: &Path,
        work: Box<dyn Work>,
        needs: Needs,
        running: &Running,
        reading: &Reading,
        mut given: Map<String, Value>,
    ) -> Self {
        let mut outputs = if running.save.is_empty() { work.default_outputs() } else { running.save.clone() };
        outputs.sort();
        outputs.dedup();
        let Reading { spacing, frame, channel, series } = reading;
        let common = json!({
            "spacing": spacing,
            "frame": frame,
            "channel": channel,
            "series": series,
            "save": outputs,
            "format": running.format,
        });
        let inputs: Vec<_> =
            [&source].into_iter().chain(work.sources()).flat_map(Source::files).cloned().collect();
        let fingerprint = fingerprint(&json!([common, work.identity()]), &inputs);
        given.extend(fields(common));

        let names = outputs.iter().map(|output| output.name(running.format)).collect();
        let destination = Destination { folder: folder.into(), overwrite: running.overwrite, names, inputs };
        Self {
            destination,
            device: running.device,
            needs,
            fingerprint,
            effort: 1,
            path: shown(path),
            source,
            work,
            outputs,
            format: running.format,
            given,
        }
    }
}

/// Threads for a job to run on.
pub fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(|error| Error::Threads(error.to_string()))
}

/// A second input, turned to lie on `grid`. If it holds several frames or channels, the scan's are taken.
fn open_beside(path: &Path, grid: &Grid, reading: &Reading) -> Result<Source> {
    let as_the_scan = Selection { frame: reading.frame, channel: reading.channel, ..Selection::default() };
    formats::open(path, &Selection::default()).or_else(|_| formats::open(path, &as_the_scan))?.onto(grid)
}

/// A file's time of status change moves with every write, and no tool can set it back.
fn fingerprint(options: &Value, files: &[PathBuf]) -> String {
    let stamp = |file: &PathBuf| {
        (shown(file), file.metadata().ok().map(|facts| (facts.len(), facts.ctime(), facts.ctime_nsec())))
    };
    digest(json!([options, files.iter().map(stamp).collect::<Vec<_>>()]).to_string().as_bytes())
}

/// A short name for `bytes` that stays the same from one version to the next.
pub(crate) fn digest(bytes: &[u8]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(bytes);
    format!("{:016x}", hasher.finish())
}

/// An input's path for the report, the same from whichever folder it was named.
fn shown(path: &Path) -> String {
    path.canonicalize().as_deref().unwrap_or(path).display().to_string()
}
