//! Whether a result can be trusted, and if not, what to try.

use serde::{Deserialize, Serialize};

use crate::solver::StoppedBy;
use crate::volume::{Patch, Region};

/// `Ok`, or what is wrong with a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Nothing is inside near some seed, or nothing of some label.
    Vanished,
    /// The seeds did not grow.
    Unmoved,
    /// The volume limit was hit, or the scan was flooded.
    Leaked,
    /// The surface still moved at the default cap on steps.
    Unsettled,
}

impl std::fmt::Display for Status {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// A status, with its cause and what to try unless it is `Ok`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    pub status: Status,
    pub advice: Option<String>,
}

/// What to change in a model to make the region larger, or to keep it smaller.
#[derive(Clone, Copy)]
pub(super) struct Remedies {
    pub to_grow: &'static str,
    pub to_hold: &'static str,
}

impl Verdict {
    pub const OK: Self = Self { status: Status::Ok, advice: None };

    pub(super) fn vanished(what: &str, remedy: &str) -> Self {
        Self { status: Status::Vanished, advice: Some(format!("{what} vanished; {remedy}")) }
    }

    pub(super) fn unmoved(seeds: &str, Remedies { to_grow, .. }: Remedies) -> Self {
        let advice = format!("{seeds} did not grow; {to_grow}, lower --curvature, or give a smaller radius");
        Self { status: Status::Unmoved, advice: Some(advice) }
    }

    pub(super) fn leaked(how: &str, Remedies { to_hold, .. }: Remedies) -> Self {
        let advice = format!(
            "the region {how}; {to_hold}, raise --curvature, or fence the leak with --exclude, --box or --max-distance"
        );
        Self { status: Status::Leaked, advice: Some(advice) }
    }

    /// What the reason for stopping says by itself.
    pub(super) fn of_stop(stopped_by: StoppedBy, remedies: Remedies) -> Option<Self> {
        match stopped_by {
            StoppedBy::MaxVolume => Some(Self::leaked("passed --max-volume and was stopped", remedies)),
            StoppedBy::Cap => Some(Self::unsettled()),
            StoppedBy::Rest | StoppedBy::Iterations | StoppedBy::Time => None,
        }
    }

    pub(super) fn unsettled() -> Self {
        let advice = "the surface was still moving at the cap on steps; look for a slow leak, or give more with --iterations";
        Self { status: Status::Unsettled, advice: Some(advice.into()) }
    }
}

/// An object may fill much of a cropped scan, but only a flood also covers most of its border.
pub(super) fn has_flooded(phi: &Patch<f32>, voxels: u64) -> bool {
    let whole = Region::whole(phi.shape);
    let border = || whole.faces().flat_map(Region::voxels);
    voxels > whole.len() as u64 / 3 && border().filter(|&at| phi.get(at) < 0.0).count() * 2 > border().count()
}
