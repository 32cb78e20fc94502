//! From the scan to the speed D: one file a model.

mod window;

pub use window::Window;

use super::Start;
use super::stage::{Fit, Stage};
use crate::Result;

/// How the scan drives the surface.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Model {
    /// Grow where the intensity lies between two bounds.
    Window(Window),
}

impl Model {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Window(_) => "window",
        }
    }

    /// The curvature weight unless the user gives one.
    pub fn default_curvature(&self) -> f64 {
        0.5
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Window(window) => window.check(),
        }
    }

    /// Whether D depends on where the surface starts, so that each label needs an evolution of its own.
    pub fn is_per_label(&self) -> bool {
        match self {
            Self::Window(_) => false,
        }
    }

    /// Host memory that the model needs for each voxel of the box worked on, beyond one evolution's.
    pub fn extra_bytes_per_voxel(&self) -> u64 {
        match self {
            Self::Window(_) => 0,
        }
    }

    pub(super) fn fit<'a>(&self, stage: &mut Stage<'a, '_, '_>, start: &Start) -> Result<Fit<'a>> {
        match self {
            Self::Window(window) => window.fit(stage, start),
        }
    }
}
