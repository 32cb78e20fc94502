//! Finds the structure from the start alone: climbs a ladder of ever wider windows, and takes the
//! region with the best boundary. Only ratios of intensity differences decide, so the scan's scale,
//! offset and sign do not matter.

mod choice;
mod ladder;
mod survey;

use std::ops::Range;

use choice::{AROUND_SPECK, EACH_SIDE, Merit, Shelf};
use ladder::{Footing, Ladder, Reached};
use serde_json::json;

use crate::segment::stage::{Fit, Stage};
use crate::segment::{Candidate, Candidates, Start, fields};
use crate::solver::{Evolved, Motion, StoppedBy, Until};
use crate::{Error, Result};

/// A byte for each region on the shelf, the start's phi, a phi on its way to another box, and the planes shown.
pub const BYTES_PER_VOXEL: u64 = Shelf::CAPACITY as u64 + 4 + 4 + 2 * EACH_SIDE as u64 + 1;
const MOST_RUNGS: usize = 48;

/// A window that is found from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct SeedAlone {
    /// 0 takes the best candidate, less a tighter one, and more a looser one.
    pub pick: i32,
}

impl SeedAlone {
    pub(super) fn check(&self) -> Result<()> {
        if self.pick.unsigned_abs() as usize > EACH_SIDE {
            return Err(Error::Usage(format!(
                "--pick is {}, and must be from -{EACH_SIDE} to {EACH_SIDE}; beyond those, give --lower and --upper",
                self.pick
            )));
        }
        Ok(())
    }

    pub(super) fn fit<'a>(&self, stage: &mut Stage<'a, '_, '_>, start: &Start) -> Result<Fit<'a>> {
        // The limit judges the choice, and must not make a part of the structure pass for the whole.
        let most = stage.max_voxels.map_or(u64::MAX, |most| most.saturating_mul(4));
        let noise = ladder::noise_near(stage, start);
        let shelf = stage.with_max_voxels(None, |stage| search(stage, start, noise, most))?;

        let offered = shelf.candidates();
        let (picked, taken) = *offered
            .iter()
            .min_by_key(|(pick, _)| pick.abs_diff(self.pick))
            .expect("a ladder has a first rung");
        let missing = (picked != self.pick)
            .then(|| format!("there is no --pick {} here, so --pick {picked} was taken", self.pick));
        let through = start.places(1)[0];
        let candidates = Candidates {
            label: start.labels()[0],
            picked,
            through,
            unsure: missing
                .or_else(|| shelf.doubt(noise, stage.scan.grid.voxel_count() as u64).filter(|_| picked == 0)),
            list: offered.iter().map(|&(pick, reached)| describe(pick, reached, through)).collect(),
        };

        let [lower, upper] = taken.rung.bounds();
        let parameters = fields(json!({
            "pick": picked,
            "lower": lower,
            "upper": upper,
            "softness": taken.rung.half_width,
            "least_seed_radius": taken.footing.radius(),
            "found_curvature": taken.rung.curvature,
        }));
        let fit = Fit::new(finish(stage, start, taken)?, taken.rung.speed(&stage.image), parameters);
        Ok(Fit { candidates: vec![candidates], ..fit })
    }
}

fn search(stage: &mut Stage, start: &Start, noise: f32, most: u64) -> Result<Shelf> {
    let mut shelf = Shelf::default();
    climb(Ladder::new(stage, start, Footing::Clicked, noise), stage, &mut shelf, 0..most)?;
    // The click may lie in a patch that is darker or brighter than the rest of its structure.
    if !shelf.best().unwrap_or_default().is_convincing() {
        for footing in [Footing::Brighter, Footing::Darker] {
            let best = shelf.best().unwrap_or_default();
            let horizon = best.horizon().max(if best.is_convincing() { 0 } else { AROUND_SPECK });
            let ladder = Ladder::new(stage, start, footing, noise);
            // Less than the wider ball is no structure around the patch.
            let sizes = ladder.start_voxels()..most.min(horizon);
            climb(ladder, stage, &mut shelf, sizes)?;
        }
    }
    Ok(shelf)
}

/// Climbs until the region leaks, or has grown well past a convincing one and lost contrast.
fn climb(mut ladder: Ladder, stage: &mut Stage, shelf: &mut Shelf, sizes: Range<u64>) -> Result<()> {
    let mut best = Merit::default();
    for _ in 0..MOST_RUNGS {
        let reached = ladder.climb(stage, sizes.end.min(best.horizon()))?;
        let merit = reached.merit;
        if merit.voxels >= sizes.start {
            shelf.add(reached);
        }
        let is_past =
            best.is_convincing() && merit.voxels * 2 > best.voxels * 3 && merit.contrast < best.contrast;
        if merit.leaked || is_past {
            break;
        }
        best = if merit.beats(&best) { merit } else { best };
    }
    Ok(())
}

/// The region that was taken, unless `--iterations` or `--max-volume` stop the growth under its window sooner.
fn finish(stage: &mut Stage, start: &Start, taken: &Reached) -> Result<Evolved> {
    let too_large = stage.is_too_large(taken.merit.voxels);
    if too_large || stage.until != Until::Rest {
        let motion = Motion { curvature: taken.rung.curvature.min(stage.motion.curvature), ..stage.motion };
        let speed = taken.rung.speed(&stage.image);
        let stopped =
            stage.evolve(stage.first_phi(start), &speed, stage.barriers.domain, motion, stage.until)?;
        if stopped.stopped_by == StoppedBy::MaxVolume || stage.until != Until::Rest {
            return Ok(stopped);
        }
    }
    let stopped_by = if too_large { StoppedBy::MaxVolume } else { taken.stopped_by };
    Ok(Evolved { phi: taken.phi(), iterations: taken.iterations, voxels: taken.merit.voxels, stopped_by })
}

fn describe(pick: i32, reached: &Reached, through: [usize; 3]) -> Candidate {
    let ([lower, upper], Merit { voxels, leaked, .. }) = (reached.rung.bounds(), reached.merit);
    Candidate { pick, lower, upper, voxels, leaks: leaked, planes: reached.planes(through) }
}
