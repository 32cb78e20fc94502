//! From the scan to the speed D: one file a model.

mod edge;
mod refine;
mod sample;
mod seed_alone;
mod window;

pub use edge::Edge;
pub use refine::Refine;
pub use seed_alone::SeedAlone;
pub use window::Window;

use super::Start;
use super::stage::{Fit, Stage};
use super::verdict::Remedies;
use crate::Result;

/// How the scan drives the surface.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Model {
    /// Grow where the intensity lies between two bounds.
    Window(Window),
    /// The same, with bounds that are found from the start.
    SeedAlone(SeedAlone),
    /// Move a rough mask's surface to where the intensities inside and outside it part.
    Region(Refine),
    /// Grow until the intensity changes sharply.
    Edge(Edge),
}

impl Model {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Window(_) => "window",
            Self::SeedAlone(_) => "seed-alone",
            Self::Region(_) => "region",
            Self::Edge(_) => "edge",
        }
    }

    /// The Gaussian's sigma unless the user gives one. A gradient is noisier than an intensity.
    pub fn default_smooth(&self) -> f64 {
        if matches!(self, Self::Edge(_)) { 2.75 } else { 0.5 }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Window(window) => window.check(),
            Self::SeedAlone(alone) => alone.check(),
            Self::Region(refine) => refine.check(),
            Self::Edge(edge) => edge.check(),
        }
    }

    /// Whether D depends on where the surface starts, so that each label needs an evolution of its own.
    pub fn is_per_label(&self) -> bool {
        matches!(self, Self::SeedAlone(_) | Self::Region(_) | Self::Edge(Edge { scale: None, .. }))
    }

    /// Whether a result no larger than the seeds' balls means that something is wrong.
    pub(super) fn is_meant_to_grow(&self) -> bool {
        match self {
            Self::Window(_) => true,
            Self::Edge(edge) => edge.balloon > 0.0,
            Self::SeedAlone(_) | Self::Region(_) => false,
        }
    }

    /// Host memory that the model needs for each voxel of the box worked on, beyond one evolution's.
    pub fn extra_bytes_per_voxel(&self) -> u64 {
        match self {
            Self::Window(_) => 0,
            Self::SeedAlone(_) => seed_alone::BYTES_PER_VOXEL,
            Self::Region(_) => refine::BYTES_PER_VOXEL,
            Self::Edge(_) => edge::BYTES_PER_VOXEL,
        }
    }

    pub(super) fn remedies(&self) -> Remedies {
        let (to_grow, to_hold) = match self {
            Self::Window(_) => ("widen the window", "narrow the window"),
            Self::SeedAlone(_) => {
                ("give --pick 1, or --lower and --upper", "give --pick -1, or --lower and --upper")
            }
            Self::Region(_) => ("check that the mask lies on the structure", "lower --reach"),
            Self::Edge(_) => ("raise --edge-scale or --smooth", "lower --edge-scale, raise --attraction"),
        };
        Remedies { to_grow, to_hold }
    }

    pub(super) fn fit<'a>(&self, stage: &mut Stage<'a, '_, '_>, start: &Start) -> Result<Fit<'a>> {
        match self {
            Self::Window(window) => window.fit(stage, start),
            Self::SeedAlone(alone) => alone.fit(stage, start),
            Self::Region(refine) => refine.fit(stage, start),
            Self::Edge(edge) => edge.fit(stage, start),
        }
    }
}
