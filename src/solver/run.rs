//! The run loop and its stop rules, the same for both engines.

use std::ops::ControlFlow;
use std::time::Instant;

use serde::Serialize;

use super::engine::Front;
use super::{Costs, Motion};
use crate::{Error, Result};

/// Steps without a voxel freshly changing side after which only flicker is left.
const QUIET_STEPS: u64 = 1000;

/// When to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    /// The surface rests, or a cap that grows with the volume is reached.
    Rest,
    /// This many steps, or fewer where the others would change nothing.
    Iterations(u64),
    /// Exactly this time, in equal steps.
    Time(f64),
    /// As `Rest`, or sooner when `steps` steps change the volume by under `fraction` of it.
    Slowed { steps: u32, fraction: f64 },
}

impl Until {
    fn when_out_of_steps(self) -> StoppedBy {
        match self {
            Self::Iterations(_) => StoppedBy::Iterations,
            Self::Time(_) => StoppedBy::Time,
            Self::Rest | Self::Slowed { .. } => StoppedBy::Cap,
        }
    }
}

/// One evolution's equation and limits.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub motion: Motion,
    pub until: Until,
    /// Stops once more voxels than this are inside.
    pub max_voxels: Option<u64>,
}

/// Why an evolution ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoppedBy {
    Rest,
    Iterations,
    Time,
    MaxVolume,
    Cap,
}

/// The state between two rounds of steps.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub iterations: u64,
    /// The number of steps asked for, unless the run goes on to rest.
    pub planned: Option<u64>,
    pub voxels: u64,
}

/// Called between rounds. `Break` ends the job with [`Error::Interrupted`].
pub type OnProgress<'a> = dyn FnMut(Progress) -> ControlFlow<()> + 'a;

impl Plan {
    /// The length of each step.
    pub fn time_step(&self) -> f64 {
        match (self.until, self.planned_steps()) {
            (Until::Time(time), Some(steps @ 1..)) => time / steps as f64,
            _ => self.motion.time_step(),
        }
    }

    fn planned_steps(&self) -> Option<u64> {
        match self.until {
            Until::Iterations(steps) => Some(steps),
            Until::Time(time) => Some((time / self.motion.time_step()).ceil() as u64),
            Until::Rest | Until::Slowed { .. } => None,
        }
    }

    /// Enough steps for the fastest front to cross the volume along each axis a hundred times,
    /// which allows for slow fronts and winding paths.
    fn cap(&self, shape: [usize; 3]) -> u64 {
        let extent: f64 = (0..3).map(|axis| shape[axis] as f64 * self.motion.spacing[axis]).sum();
        let stride = (self.motion.time_step() * self.motion.max_speed).max(0.05);
        (100.0 * (extent + 100.0) / stride) as u64
    }
}

/// Steps `front` until `plan` says to stop. `voxels` are inside at the start.
///
/// Rounds are as long as the engine's speed allows. So that their length cannot change the result,
/// each stop rule is asked only at steps that the evolution itself decides.
pub(super) fn run(
    front: &mut dyn Front,
    shape: [usize; 3],
    voxels: u64,
    plan: &Plan,
    costs: &mut Costs,
    on_progress: &mut OnProgress,
) -> Result<(Progress, StoppedBy)> {
    let mut now = Progress { iterations: 0, planned: plan.planned_steps(), voxels };
    let last_step = now.planned.unwrap_or_else(|| plan.cap(shape));
    let mut pace = Pace::new(shape);
    let (mut last_fresh_flip, mut volume_due, mut growth_seen, mut at_rest) = (0, 0, now, false);
    loop {
        let ends = at_rest || now.iterations == last_step;
        match plan.max_voxels {
            Some(most) if now.voxels > most && (ends || now.iterations == volume_due) => {
                return Ok((now, StoppedBy::MaxVolume));
            }
            Some(most) if now.iterations == volume_due => volume_due += steps_short_of(most, now.voxels),
            Some(_) => {}
            None => volume_due = u64::MAX,
        }
        let mut growth_due = u64::MAX;
        if let Until::Slowed { steps, fraction } = plan.until {
            let steps = u64::from(steps.max(1));
            if now.iterations == growth_seen.iterations + steps {
                at_rest |= (now.voxels.abs_diff(growth_seen.voxels) as f64) < fraction * now.voxels as f64;
                growth_seen = now;
            }
            growth_due = growth_seen.iterations + steps;
        }
        let quiet_due = if now.planned.is_none() { last_fresh_flip + QUIET_STEPS } else { u64::MAX };
        if at_rest || now.iterations == quiet_due {
            return Ok((now, StoppedBy::Rest));
        } else if ends {
            return Ok((now, plan.until.when_out_of_steps()));
        }

        let due = last_step.min(volume_due).min(growth_due).min(quiet_due);
        let steps = (due - now.iterations).min(pace.steps.into()) as u32;
        let round = pace.timed(steps, || front.advance(steps))?;
        if round.last_fresh_flip > 0 {
            last_fresh_flip = now.iterations + u64::from(round.last_fresh_flip);
        }
        at_rest = round.last_change < steps;
        now.iterations += u64::from(round.last_change);
        now.voxels = now.voxels.saturating_add_signed(round.gained);
        costs.visited_voxels += round.visited;
        if on_progress(now).is_break() {
            return Err(Error::Interrupted);
        }
    }
}

/// How many steps a round takes: enough that starting it costs little, and few enough to keep progress
/// lively and launches clear of a display GPU's watchdog.
struct Pace {
    steps: u32,
    most: u32,
}

impl Pace {
    const ROUND_SECONDS: f64 = 0.05;
    const MOST_STEPS: usize = 1000;

    fn new(shape: [usize; 3]) -> Self {
        // A quick round may be followed by one in which every tile is awake.
        let most = (200_000_000_000 / shape.iter().product::<usize>()).clamp(1, Self::MOST_STEPS) as u32;
        Self { steps: most.div_ceil(10), most }
    }

    fn timed<T>(&mut self, steps: u32, round: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), round());
        self.steps = ((f64::from(steps) * Self::ROUND_SECONDS / started.elapsed().as_secs_f64()) as u32)
            .clamp(1, self.most);
        result
    }
}

/// Steps that will not carry the volume far past `most`. A front moves under half a voxel a step, and
/// a layer of voxels adds less than the volume itself once that is more than a speck.
fn steps_short_of(most: u64, voxels: u64) -> u64 {
    1 + u64::from((most / voxels.max(1)).max(1).ilog2())
}
