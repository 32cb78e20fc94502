//! `segment` and `evolve`: one job, with a progress bar on a terminal.

use std::ops::ControlFlow;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use isofront::Result;
use isofront::job::{Gpus, Job, Running, Setting, thread_pool};
use isofront::segment::Status;
use isofront::solver::Progress;

use crate::{Outcome, say, summary};

pub fn run(running: &Running, make_job: impl FnOnce() -> Result<Job> + Send) -> Result<Outcome> {
    let started = Instant::now();
    let (report, folder) = thread_pool(running.thread_count())?.install(|| {
        let job = make_job()?;
        let folder = job.destination.folder.clone();
        let bar = ProgressBar::no_length()
            .with_style(style("{spinner} {elapsed} {msg}"))
            .with_finish(ProgressFinish::AndClear);
        bar.set_message("reading");
        let on_progress = |Progress { iterations, planned, voxels }| {
            if let (Some(planned), None) = (planned, bar.length()) {
                bar.set_length(planned);
                bar.set_style(style("{bar:30} {elapsed} {msg}"));
            }
            bar.set_position(iterations);
            bar.set_message(format!("step {iterations}, {voxels} voxels inside"));
            ControlFlow::Continue(())
        };
        let setting = Setting {
            gpus: &Gpus::default(),
            turn: 0,
            shared_plan: None,
            started,
            on_progress: &on_progress,
        };
        job.run(&setting).map(|report| (report, folder))
    })?;
    say(&summary::of(&report, &folder));
    Ok(if report.verdict.status == Status::Ok { Outcome::Ok } else { Outcome::Troubled })
}

pub fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are fixed")
}
