//! The edge model, a geodesic active contour (Caselles, Kimmel and Sapiro 1997):
//! `phi_t = g (w kappa - b) |grad phi| + a grad g . grad phi`, with `g = 1 / (1 + (|grad I| / K)^2)`.

mod map;
mod rays;

use map::{EdgeMap, Gradient};
use rays::Surroundings;
use serde_json::json;

use crate::segment::distance::reach;
use crate::segment::stage::{Fit, Stage};
use crate::segment::{Seed, Start, check_range, fields};
use crate::solver::{EdgeForces, Evolved, Motion, StoppedBy, Until};
use crate::{Error, Result};

/// The phi of the seeds' balls, for this label and the first.
pub const BYTES_PER_VOXEL: u64 = 8;
/// The defaults. Their ratio sets how far past an edge's crest the surface rests, which offsets how far
/// smoothing draws the crest of a round object in.
const BALLOON: f64 = 0.35;
const ATTRACTION: f64 = 4.05;
/// A stronger balloon makes the time step so short that fronts freeze, and a stronger attraction holds no better.
const MOST_FORCE: f64 = 50.0;
/// The scales that are tried in turn, as shares of the edges' strength. A lower one holds at fainter
/// edges, but texture slows it more.
const SHARES: [f32; 4] = [1.0, 0.6, 0.3, 0.1];
/// A region has leaked when it is this many times the balls that the edges around the start suggest.
const LEAK_FACTOR: f64 = 4.0;
/// Edges do not count within this distance of a seed.
const SEED_CORE: f64 = 2.0;
/// The surface has settled when this many steps change the volume by under this fraction.
const SLOWED: (u32, f64) = (50, 0.003);

/// A surface that a balloon force moves until edges hold it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Edge {
    /// K: the change of intensity per smallest spacing that halves the speed. By default it is measured.
    pub scale: Option<f64>,
    /// b: positive grows, negative shrinks.
    pub balloon: f64,
    /// a: how strongly edges pull the surface onto themselves.
    pub attraction: f64,
}

impl Default for Edge {
    fn default() -> Self {
        Self::with_balloon(BALLOON)
    }
}

impl Edge {
    /// With the default attraction for this balloon.
    pub fn with_balloon(balloon: f64) -> Self {
        // An inward balloon adds to what smoothing does, and offsets nothing.
        let strength = if balloon < 0.0 { -3.0 * balloon } else { balloon };
        let attraction = (ATTRACTION * (strength / BALLOON).max(1.0)).min(MOST_FORCE);
        Self { scale: None, balloon, attraction }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_range("--attraction", self.attraction, MOST_FORCE)?;
        check_range("the size of --balloon", self.balloon.abs(), MOST_FORCE)?;
        match self.scale {
            Some(scale) if !((scale as f32).is_normal() && scale > 0.0) => {
                Err(Error::Usage("--edge-scale must be above 0".into()))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn fit<'a>(&self, stage: &mut Stage<'a, '_, '_>, start: &Start) -> Result<Fit<'a>> {
        let gradient = Gradient { image: stage.image.clone(), spacing: stage.motion.spacing };
        let core =
            |seed: &Seed| Seed { radius: Some(seed.radius_at(stage.seed_curvature).min(SEED_CORE)), ..*seed };
        let cores = Start { seeds: start.seeds.iter().map(core).collect(), mask: None };
        let scale = self.scale.unwrap_or(1.0) as f32;
        let mut speed = EdgeMap { gradient, scale, balls: stage.first_phi(&cores) };
        let held = if self.scale.is_none() { self.find_scale(stage, start, &mut speed)? } else { None };
        let evolved = match held {
            Some(evolved) => evolved,
            None => {
                let until = stage.unless_counted(SLOWED);
                stage.evolve(
                    stage.first_phi(start),
                    &speed,
                    stage.barriers.domain,
                    self.motion(stage),
                    until,
                )?
            }
        };
        let parameters = fields(json!({
            "edge_scale": self.scale.unwrap_or(speed.scale.into()),
            "balloon": self.balloon,
            "attraction": self.attraction,
        }));
        Ok(Fit::new(evolved, speed, parameters))
    }

    fn motion(&self, stage: &Stage) -> Motion {
        Motion {
            edge: Some(EdgeForces { balloon: self.balloon, attraction: self.attraction }),
            ..stage.motion
        }
    }

    /// Sets the highest scale at which the edges around the start hold the surface, or else the lowest.
    /// Gives the trial that showed it, if that is also the result.
    fn find_scale(&self, stage: &mut Stage, start: &Start, speed: &mut EdgeMap) -> Result<Option<Evolved>> {
        let (shape, spacing, domain) = (stage.shape(), stage.motion.spacing, stage.barriers.domain);
        let Surroundings { strength, radius } = Surroundings::of(start, &speed.gradient, domain);
        let phi = stage.first_phi(start);
        let ball = 4.0 / 3.0 * std::f64::consts::PI * radius.powi(3) / spacing.iter().product::<f64>();
        let expected = ball * start.seeds.len().max(1) as f64 + phi.count(|value| value < 0.0) as f64;
        let within = phi.region.grown(reach(LEAK_FACTOR * radius, spacing), shape).intersection(domain);
        drop(phi);

        for (tried, share) in (1..).zip(SHARES) {
            speed.scale = (share * strength).max(f32::MIN_POSITIVE);
            if tried == SHARES.len() {
                break;
            }
            let trial = stage.with_max_voxels(Some((LEAK_FACTOR * expected) as u64), |stage| {
                stage.evolve(stage.first_phi(start), speed, within, self.motion(stage), stage.slowed(SLOWED))
            })?;
            if trial.stopped_by == StoppedBy::Rest
                && stage.has_room(trial.phi.bounds_of(|value| value < 0.0), within)
            {
                return Ok(Some(trial)
                    .filter(|trial| stage.until == Until::Rest && !stage.is_too_large(trial.voxels)));
            }
        }
        Ok(None)
    }
}
