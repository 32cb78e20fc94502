//! A whole study in one process, which can be stopped at any moment and run again.

mod budget;
mod flags;
mod manifest;
mod page;
mod pipeline;
mod record;
mod summary;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

pub use flags::Flags;
pub use manifest::{Row, read_manifest, rows_of_scans};
use pipeline::Pipeline;
pub use record::{FAILED, PENDING, Record};

use crate::output::{check_is_folder, is_own_name, write_whole};
use crate::{Error, Result};

pub const SUMMARY: &str = "summary.csv";
pub const PAGE: &str = "index.html";

/// Every `count`th row, from the one at `index`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    /// N/N is 0/N, so an array of jobs may count from 0 or from 1.
    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = |(index, count): (usize, usize)| {
            (count > 0 && index <= count).then(|| Self { index: index % count, count })
        };
        numbers.and_then(shard).ok_or("give I/N, with I from 0 to N-1 or from 1 to N, such as 2/4")
    }
}

/// Rows, and the folder for their results.
pub struct Study {
    pub rows: Vec<Row>,
    pub folder: PathBuf,
    pub shard: Option<Shard>,
    /// Names this attempt at the study. A process that takes over after a kernel fault keeps it.
    pub run: String,
}

/// How [`Study::run`] ended.
pub enum Ending {
    /// With the record of each of this shard's rows.
    Finished(Vec<Record>),
    /// A kernel fault has spoiled CUDA. A fresh process with the same `run` will do the rest.
    NeedsRestart,
}

impl Study {
    /// The rows of this shard.
    pub fn own_rows(&self) -> impl Iterator<Item = &Row> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 0, count: 1 });
        self.rows.iter().skip(index).step_by(count)
    }

    /// Does the rows that are not yet done, as many at a time as the current rayon pool has threads,
    /// and writes the summary and the page. `on_row` hears of each row as it ends.
    pub fn run(&self, on_row: &(dyn Fn(&Row, &Record) + Sync)) -> Result<Ending> {
        check_is_folder(&self.folder)?;
        self.check_inputs_are_safe()?;
        for (name, start) in [(SUMMARY, summary::START), (PAGE, page::START)] {
            if std::fs::read(self.folder.join(name)).is_ok_and(|text| !text.starts_with(start.as_bytes())) {
                let path = self.folder.join(name);
                return Err(Error::Usage(format!(
                    "{} is not as a batch wrote it, and would be replaced; move it away",
                    path.display()
                )));
            }
        }
        std::fs::create_dir_all(record::folder(&self.folder)).map_err(Error::writing(&self.folder))?;

        let pipeline = Pipeline::new(self);
        pipeline.run(on_row)?;
        if pipeline.faulted.load(Relaxed) {
            return Ok(Ending::NeedsRestart);
        }
        self.summarise()?;
        Ok(Ending::Finished(self.own_rows().map(|row| Record::load(&self.folder, row)).collect()))
    }

    /// Refuses a row that reads what another writes, which would be replaced under it.
    fn check_inputs_are_safe(&self) -> Result<()> {
        let real =
            |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let (folder, ids) =
            (real(&self.folder), HashSet::<_>::from_iter(self.rows.iter().map(|row| row.id.as_str())));
        for (row, input) in self.rows.iter().flat_map(|row| row.inputs().map(move |input| (row, input))) {
            let path = real(input);
            let parts: Vec<_> =
                path.strip_prefix(&folder).into_iter().flatten().flat_map(|part| part.to_str()).collect();
            if let [id, name, ..] = parts[..]
                && id != row.id
                && ids.contains(id)
                && is_own_name(name)
            {
                return Err(Error::Usage(format!(
                    "row {} reads {}, which row {id} writes; run it in a batch of its own",
                    row.id,
                    input.display()
                )));
            }
        }
        Ok(())
    }

    /// Before a row's result is replaced: if this process is then killed, nothing may describe the old one.
    fn forget(&self, row: &Row) -> Result<()> {
        for path in [record::path(&self.folder, row), self.folder.join(SUMMARY), self.folder.join(PAGE)] {
            match std::fs::remove_file(&path) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    return Err(Error::writing(path)(error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Covers the rows of all shards. Another shard may finish meanwhile and have its fuller summary
    /// replaced by this one, so this goes on until nothing has changed. That needs no lock.
    fn summarise(&self) -> Result<()> {
        let (scratch, mut written) = (record::folder(&self.folder), None);
        loop {
            let records: Vec<_> = self.rows.iter().map(|row| Record::load(&self.folder, row)).collect();
            if written.as_ref() == Some(&records) {
                return Ok(());
            }
            write_whole(&self.folder.join(SUMMARY), &scratch, |file| {
                summary::write(file, &self.rows, &records)
            })?;
            write_whole(&self.folder.join(PAGE), &scratch, |file| page::write(file, &self.rows, &records))?;
            written = Some(records);
        }
    }
}
