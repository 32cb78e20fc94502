//! One whole job, from files to a folder of results, as the command line and a batch run it.

mod device;
mod evolving;
mod needs;
mod options;
mod run;
mod segmenting;
pub mod values;

use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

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
    /// Changes when an option that affects the outputs does, or an input's size or time of change.
    pub fingerprint: String,
    path: PathBuf,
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
            path: path.into(),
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

/// A second input, turned to lie on `grid`.
fn open_beside(path: &Path, grid: &Grid) -> Result<Source> {
    formats::open(path, &Selection::default())?.onto(grid)
}

/// Files count by name, size and time of change, not by folder, so a study can be moved.
fn fingerprint(options: &Value, files: &[PathBuf]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(options.to_string().as_bytes());
    for file in files {
        let stamp = |facts: std::fs::Metadata| {
            Some((facts.len(), facts.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos()))
        };
        let (bytes, changed) = file.metadata().ok().and_then(stamp).unwrap_or_default();
        hasher.write(file.file_name().unwrap_or_default().as_encoded_bytes());
        hasher.write(format!("/{bytes}/{changed}/").as_bytes());
    }
    format!("{:016x}", hasher.finish())
}
