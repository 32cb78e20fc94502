//! What became of each row, kept in a file of its own so that shards never write the same one.
//!
//! Records feed the summary. Whether a row is done is always judged from its own folder.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Row;
use crate::output::REPORT;
use crate::{Error, Result};

const FOLDER: &str = ".isofront";
pub const FAILED: &str = "failed";
pub const PENDING: &str = "pending";

/// A row's line in the summary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// A report's status, or `failed`, or `pending` for a row that no run has got to.
    pub status: String,
    pub voxels: Option<u64>,
    pub volume_ml: Option<f64>,
    pub iterations: Option<u64>,
    pub seconds: Option<f64>,
    pub device: String,
    /// Why it failed, or what is wrong with its result.
    pub error: String,
    /// Why a window found from the seed is doubtful.
    pub unsure: String,
    pub has_overview: bool,
    /// An earlier run had done it.
    pub was_done: bool,
    pub(super) signature: String,
    /// The [`Study::run`](super::Study::run) that wrote this, and how many kernel faults the row has met in it.
    pub(super) run: String,
    pub(super) faults: u32,
}

impl Record {
    pub(super) fn of_report(report: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let doubts = report["candidates"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|candidates| candidates["unsure"].as_str());
        Self {
            status: text(&report["status"]),
            voxels: report["voxels"].as_u64(),
            volume_ml: report["volume_ml"].as_f64(),
            iterations: report["iterations"].as_u64(),
            seconds: report["seconds"]["total"].as_f64(),
            device: text(&report["device"]["kind"]),
            error: text(&report["advice"]),
            unsure: doubts.take(1).collect(),
            has_overview: report["files"].get("overview.png").is_some(),
            ..Self::default()
        }
    }

    pub(super) fn failed(error: String) -> Self {
        Self { status: FAILED.into(), error, ..Self::default() }
    }

    pub(super) fn pending() -> Self {
        Self { status: PENDING.into(), ..Self::default() }
    }

    /// A record that is missing, half-written, of another row by this id, or of a result that is gone counts as pending.
    pub(super) fn load(study: &Path, row: &Row) -> Self {
        let stored =
            fs::read(path(study, row)).ok().and_then(|text| serde_json::from_slice::<Self>(&text).ok());
        let is_gone = |record: &Self| record.voxels.is_some() && !study.join(&row.id).join(REPORT).exists();
        stored
            .filter(|record| record.signature == row.signature && !is_gone(record))
            .unwrap_or_else(Self::pending)
    }

    pub(super) fn store(&self, study: &Path, row: &Row) -> Result<()> {
        let path = path(study, row);
        serde_json::to_vec(self)
            .map_err(Into::into)
            .and_then(|text| fs::write(&path, text))
            .map_err(Error::writing(&path))
    }
}

pub(super) fn folder(study: &Path) -> PathBuf {
    study.join(FOLDER)
}

pub(super) fn path(study: &Path, row: &Row) -> PathBuf {
    folder(study).join(format!("{}.json", row.id))
}
