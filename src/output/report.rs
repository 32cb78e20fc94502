//! `report.json`. `docs/outputs.md` describes each key.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use super::Measures;
use crate::segment::{Candidates, Verdict};
use crate::solver::{GpuMemory, StoppedBy};

#[derive(Debug, Serialize)]
pub struct Report {
    /// Goes up when a key changes its meaning.
    pub report_version: u32,
    pub isofront_version: &'static str,
    pub command: &'static str,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub stopped_by: StoppedBy,
    pub iterations: u64,
    pub voxels: u64,
    pub volume_ml: Option<f64>,
    pub labels: Vec<Measures>,
    pub candidates: Vec<Candidates>,
    pub scan: ScanFacts,
    /// What the user should know about how the inputs were read.
    pub notes: Vec<String>,
    pub parameters: Map<String, Value>,
    /// Changes when an option or an input file does.
    pub fingerprint: String,
    pub device: DeviceFacts,
    pub seconds: Seconds,
    pub transfers: Transfers,
    pub memory: Memory,
    /// The size in bytes of each other file of this result.
    pub files: BTreeMap<String, u64>,
}

#[derive(Debug, Serialize)]
pub struct ScanFacts {
    pub path: String,
    pub shape: [usize; 3],
    pub spacing: Option<[f64; 3]>,
    pub voxel_ml: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeviceFacts {
    /// `cuda` or `cpu`.
    pub kind: &'static str,
    pub name: String,
    /// Why this device was used.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    pub read: f64,
    /// Waiting for the GPU to start, once the scan was read.
    pub start: f64,
    pub prepare: f64,
    pub upload: f64,
    pub evolve: f64,
    pub download: f64,
    pub write: f64,
    pub total: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Transfers {
    pub volume_uploads: u32,
    pub volume_downloads: u32,
}

#[derive(Clone, Debug, Serialize)]
pub struct Memory {
    pub planned_host_bytes: u64,
    pub host_peak_bytes: Option<u64>,
    #[serde(flatten)]
    pub gpu: Option<GpuMemory>,
}
