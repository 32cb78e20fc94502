//! The structures that a seed alone could mean.

use serde::Serialize;

use crate::volume::Patch;

/// Nested results for one label, from tight to loose, and the one that was taken.
#[derive(Debug, Serialize)]
pub struct Candidates {
    pub label: u32,
    /// The `pick` of the one that was taken.
    pub picked: i32,
    /// The voxel that the candidates' planes pass through.
    pub through: [usize; 3],
    /// Why the choice is doubtful, if it is.
    pub unsure: Option<String>,
    pub list: Vec<Candidate>,
}

#[derive(Debug, Serialize)]
pub struct Candidate {
    /// The `--pick` that gives this one: 0 by default, below it tighter, above it looser.
    pub pick: i32,
    pub lower: f64,
    pub upper: f64,
    pub voxels: u64,
    /// It was stopped while it still spread, or it flooded the scan.
    pub leaks: bool,
    /// Its voxels in the three planes through [`Candidates::through`], across x, y and z.
    #[serde(skip)]
    pub planes: [Patch<bool>; 3],
}

impl Candidates {
    pub(super) fn took_a_leak(&self) -> bool {
        self.list.iter().any(|candidate| candidate.pick == self.picked && candidate.leaks)
    }
}
