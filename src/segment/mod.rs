//! From a scan and a start to a mask.

mod bare;
mod candidates;
mod distance;
mod labels;
mod limits;
mod mask;
mod models;
mod per_label;
mod smooth;
mod speed_check;
mod stage;
mod start;
mod tidy;
mod verdict;

pub use bare::{Evolution, evolve, signed_distance};
pub use candidates::{Candidate, Candidates};
use limits::Barriers;
pub use limits::Limits;
pub(crate) use limits::needs_spacing;
pub use mask::Mask;
use mask::Owners;
pub use models::{Edge, Model, Refine, SeedAlone, Window};
use serde_json::{Map, Value, json};
use smooth::Smoothed;
pub(crate) use smooth::kernel_radius;
use stage::{Confined, Fit, Stage};
pub(crate) use start::nonzero_voxels;
pub use start::{Seed, Start, StartMask};
pub use verdict::{Status, Verdict};

use crate::solver::{Evolved, Motion, Solver, StoppedBy, Until};
use crate::volume::{Field, Region, Scan};
use crate::{Error, Result};

pub const DEFAULT_CURVATURE: f64 = 0.5;
/// Past this weight the time step is so short that fronts freeze.
const MOST_CURVATURE: f64 = 50.0;
const MOST_SMOOTHING: f64 = 16.0;

/// How to segment. Lengths are in units of the smallest voxel spacing.
#[derive(Clone, Debug)]
pub struct Settings {
    pub model: Model,
    /// Lower follows thin branches; higher stops leaks.
    pub curvature: f64,
    /// The sigma of a Gaussian applied before the speed is made.
    pub smooth: f64,
    /// A number of steps, in place of running to rest.
    pub iterations: Option<u64>,
    pub limits: Limits,
    /// Afterwards keeps only what a ball of this radius can reach from the start.
    pub open: Option<f64>,
    pub fill_holes: bool,
}

impl Settings {
    /// The defaults for `model`.
    pub fn new(model: Model) -> Self {
        let (smooth, limits) = (model.default_smooth(), Limits::default());
        Self {
            model,
            curvature: DEFAULT_CURVATURE,
            smooth,
            iterations: None,
            limits,
            open: None,
            fill_holes: false,
        }
    }

    /// The curvature weight as a seed's default radius counts it: a weak balloon needs a larger ball to grow.
    fn seed_curvature(&self) -> f64 {
        match self.model {
            Model::Edge(Edge { balloon, .. }) if balloon > 0.0 => {
                self.curvature / (2.0 * balloon).clamp(0.25, 1.0)
            }
            _ => self.curvature,
        }
    }

    /// Refuses values that make no sense for any scan.
    pub fn check(&self) -> Result<()> {
        check_range("the curvature weight", self.curvature, MOST_CURVATURE)?;
        check_range("--smooth", self.smooth, MOST_SMOOTHING)?;
        let Limits { max_distance_mm, max_volume_ml, .. } = self.limits;
        let sizes =
            [("--open", self.open), ("--max-distance", max_distance_mm), ("--max-volume", max_volume_ml)];
        if let Some((flag, _)) =
            sizes.iter().find(|(_, size)| size.is_some_and(|size| !(size > 0.0 && size.is_finite())))
        {
            return Err(Error::Usage(format!("{flag} must be above 0")));
        }
        self.model.check()
    }
}

fn check_range(what: &str, value: f64, most: f64) -> Result<()> {
    let problem = || Error::Usage(format!("{what} is {value}, and must be from 0 to {most}"));
    (0.0..=most).contains(&value).then_some(()).ok_or_else(problem)
}

/// A finished segmentation. It borrows the scan, from which its speed is made on demand.
pub struct Segmentation<'a> {
    pub mask: Mask,
    pub voxels: u64,
    pub verdict: Verdict,
    pub stopped_by: StoppedBy,
    pub iterations: u64,
    /// Every value used, defaults included.
    pub parameters: Map<String, Value>,
    /// For each label whose window was found from its seeds, what else was on offer.
    pub candidates: Vec<Candidates>,
    /// D, with -inf where a voxel is blocked. Where each label has its own, the first label's.
    pub speed: Box<dyn Field<f32> + 'a>,
}

/// Grows `start` in `scan` until it rests.
///
/// A run that went wrong in an ordinary way, such as a leak, is still `Ok`: see [`Segmentation::verdict`].
pub fn segment<'a>(
    scan: &'a Scan,
    start: &Start,
    settings: &'a Settings,
    solver: &mut Solver,
) -> Result<Segmentation<'a>> {
    let (shape, spacing) = (scan.grid.shape, scan.grid.relative_spacing());
    settings.check()?;
    start.check(shape)?;
    let barriers = settings.limits.barriers(&scan.grid, start)?;
    check_reachable(scan, start, &barriers)?;

    let mut stage = Stage {
        scan,
        image: Smoothed::new(scan, settings.smooth, spacing),
        motion: Motion { curvature: settings.curvature, spacing, max_speed: 1.0, edge: None },
        seed_curvature: settings.seed_curvature(),
        until: settings.iterations.map_or(Until::Rest, Until::Iterations),
        max_voxels: barriers.max_voxels,
        barriers: &barriers,
        solver,
    };
    let labels = start.labels();
    let (fit, claims) = if labels.len() > 1 && settings.model.is_per_label() {
        per_label::fit(&settings.model, &mut stage, start, &labels)
            .map(|(fit, claims)| (fit, Some(claims)))?
    } else {
        (settings.model.fit(&mut stage, start)?, None)
    };
    let Fit { evolved, speed, parameters: found, candidates } = fit;
    let Evolved { mut phi, iterations, stopped_by, voxels: grown } = evolved;
    let seeds_alone = start.mask.is_none() && settings.iterations.is_none();
    let unmoved = seeds_alone
        && settings.model.is_meant_to_grow()
        && settings.limits.max_distance_mm.is_none()
        && grown <= start.voxels_in_balls(shape, spacing, settings.seed_curvature());

    if let Some(radius) = settings.open {
        tidy::open(&mut phi, start, radius, spacing);
    }
    if settings.fill_holes {
        tidy::fill_holes(&mut phi, scan, &barriers);
    }
    let voxels =
        if settings.open.is_some() || settings.fill_holes { phi.count(|value| value < 0.0) } else { grown };
    let owners = match labels[..] {
        [only] => Owners::All(only),
        _ => Owners::Each(labels::divide(&phi, start, claims.as_ref(), spacing)),
    };
    let mask = Mask::new(phi, labels, owners);

    let remedies = settings.model.remedies();
    let verdict = if let Some(verdict) = Verdict::of_stop(stopped_by, remedies) {
        verdict
    } else if barriers.max_voxels.is_some_and(|most| voxels > most) {
        Verdict::leaked("passed --max-volume when its holes were filled", remedies)
    } else if let Some(lost) = start.lost_in(&mask, scan, settings.seed_curvature()) {
        let remedy = match settings.open {
            Some(_) if grown > 0 => "give --open a smaller radius".into(),
            _ => format!("{}, lower --curvature, or start deeper inside the structure", remedies.to_grow),
        };
        Verdict::vanished(&lost, &remedy)
    } else if verdict::has_flooded(&mask.phi, voxels) {
        Verdict::leaked("flooded the scan", remedies)
    } else if candidates.iter().any(Candidates::took_a_leak) {
        Verdict::leaked("was stopped while it still spread", remedies)
    } else if unmoved {
        Verdict::unmoved(&start.describe(scan), remedies)
    } else {
        Verdict::OK
    };

    let mut parameters = settings.describe(start);
    parameters.extend(found);
    let speed = Box::new(Barred { speed, barriers });
    Ok(Segmentation { mask, voxels, verdict, stopped_by, iterations, parameters, candidates, speed })
}

/// Refuses a start that the limits or the scan's gaps rule out.
fn check_reachable(scan: &Scan, start: &Start, barriers: &Barriers) -> Result<()> {
    let mut labels_at = std::collections::HashMap::new();
    for seed in &start.seeds {
        let (at, value) = (seed.voxel(), scan.value_at(seed.voxel()));
        let problem = match () {
            _ if *labels_at.entry(at).or_insert(seed.label) != seed.label => {
                "is on the same voxel as a seed of another label".into()
            }
            _ if !value.is_finite() => format!("has the value {value}, which no region can hold"),
            _ if !barriers.domain.contains(at) => "is outside --box".into(),
            _ if barriers.admit(scan, Region::voxel(at)).all(|admitted| !admitted) => {
                "is in the --exclude mask".into()
            }
            _ => continue,
        };
        return Err(Error::Usage(format!("{seed} {problem}; move the seed")));
    }
    match &start.mask {
        Some(mask) if mask.inside.region.intersection(barriers.domain).is_empty() => {
            Err(Error::Usage("the starting mask lies outside --box".into()))
        }
        _ => Ok(()),
    }
}

impl Settings {
    pub(crate) fn describe(&self, start: &Start) -> Map<String, Value> {
        let with_radius = |seed: &Seed| Seed { radius: Some(seed.radius_at(self.seed_curvature())), ..*seed };
        fields(json!({
            "model": self.model.name(),
            "seeds": start.seeds.iter().map(with_radius).collect::<Vec<_>>(),
            "curvature": self.curvature,
            "smooth": self.smooth,
            "iterations": self.iterations,
            "box": self.limits.within.map(|within| within.inclusive()),
            "max_distance": self.limits.max_distance_mm,
            "max_volume": self.limits.max_volume_ml,
            "open": self.open,
            "fill_holes": self.fill_holes,
        }))
    }
}

/// The fields of a JSON object.
pub(crate) fn fields(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// A model's D over the whole scan, with barred voxels blocked.
struct Barred<'a> {
    speed: Box<dyn Field<f32> + 'a>,
    barriers: Barriers<'a>,
}

impl Field<f32> for Barred<'_> {
    fn shape(&self) -> [usize; 3] {
        self.speed.shape()
    }

    fn fill(&self, region: Region, out: &mut [f32]) {
        Confined { speed: &*self.speed, barriers: &self.barriers, domain: Region::whole(self.shape()) }
            .fill(region, out);
    }
}
