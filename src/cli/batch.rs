//! `batch`: many scans in one process.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use clap::ArgMatches;
use indicatif::ProgressBar;
use isofront::batch::{self, Ending, FAILED, Flags, PAGE, PENDING, Record, SUMMARY, Shard, Study};
use isofront::job::SegmentOptions;
use isofront::{Error, Result};

use crate::single::style;
use crate::{Outcome, say};

/// Carries the run's name across a restart.
const RUN: &str = "ISOFRONT_RUN";

#[derive(clap::Args)]
pub struct Options {
    /// A manifest (.csv, .tsv or .txt) with the columns id, scan and any option's name; or the scans themselves
    #[arg(required = true, value_name = "MANIFEST|SCANS")]
    inputs: Vec<PathBuf>,
    /// The folder that gets a folder for each row, summary.csv and index.html
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Do every Nth row, for one of N jobs that share DIR; I runs from 0 to N-1, or from 1 to N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    defaults: SegmentOptions,
}

pub fn run(options: &Options, matches: &ArgMatches) -> Result<Outcome> {
    let (started, defaults) = (Instant::now(), Flags::typed_in(matches));
    let is_manifest = |path: &PathBuf| {
        path.extension().is_some_and(|ending| {
            ["csv", "tsv", "txt"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        })
    };
    let rows = match &options.inputs[..] {
        [manifest] if is_manifest(manifest) => batch::read_manifest(manifest, &defaults)?,
        scans if !scans.iter().any(is_manifest) => batch::rows_of_scans(scans, &defaults)?,
        _ => return Err(Error::Usage("give one manifest, or scans, but not both".into())),
    };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(options.defaults.running.thread_count());
    threads.build_global().map_err(|error| Error::Threads(error.to_string()))?;
    return_large_buffers();
    let run =
        std::env::var(RUN).unwrap_or_else(|_| format!("{} {:?}", std::process::id(), SystemTime::now()));
    let study = Study { rows, folder: options.output.clone(), shard: options.shard, run };

    let bar = ProgressBar::new(study.own_rows().count() as u64)
        .with_style(style("{bar:30} {pos}/{len} rows, {elapsed}, {eta} left"));
    let ending = study.run(&|row, record| {
        bar.inc(1);
        if !["ok", PENDING].contains(&record.status.as_str()) {
            bar.suspend(|| say(&format!("{}: {}: {}", row.id, record.status, record.error)));
        }
    });
    bar.finish_and_clear();
    let Ending::Finished(records) = ending? else {
        say("a GPU kernel faulted, and its results were discarded; starting afresh");
        return Err(restart(&study.run));
    };

    let count = |wanted: &dyn Fn(&Record) -> bool| records.iter().filter(|record| wanted(record)).count();
    let (ok, failed) = (
        count(&|record| record.status == "ok"),
        count(&|record| [FAILED, PENDING].contains(&record.status.as_str())),
    );
    let ran_on = |device: &str| count(&|record| !record.was_done && record.device == device);
    say(&format!(
        "{ok} ok, {} troubled, {failed} failed, in {:.2} s: {} on a GPU, {} on the CPU, {} skipped as done\nsee {} and {}",
        records.len() - ok - failed,
        started.elapsed().as_secs_f64(),
        ran_on("cuda"),
        ran_on("cpu"),
        count(&|record| record.was_done),
        study.folder.join(SUMMARY).display(),
        study.folder.join(PAGE).display(),
    ));
    Ok(match (failed, records.len() - ok) {
        (0, 0) => Outcome::Ok,
        (0, _) => Outcome::Troubled,
        _ => Outcome::SomeFailed,
    })
}

/// Left to itself, glibc comes to keep freed buffers of up to 32 MB in each thread's arena, and a long batch swells.
fn return_large_buffers() {
    // SAFETY: this only sets a parameter of the allocator.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

/// Replaces this process, which keeps its place under a scheduler. Returns only if that fails.
fn restart(run: &str) -> Error {
    let again =
        |program| std::process::Command::new(program).args(std::env::args_os().skip(1)).env(RUN, run).exec();
    let error = std::env::current_exe().map_or_else(|error| error, again);
    Error::Gpu(format!("cannot start afresh: {error}; run the same command again to do the rest"))
}
