//! The run loop and its stop rules, the same for both engines.

use std::ops::ControlFlow;

use serde::Serialize;

use super::engine::{Front, MAX_ROUND};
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
    let longest_round = match plan.until {
        Until::Slowed { steps, .. } => steps.clamp(1, round_length(shape)),
        _ => round_length(shape),
    };
    let (mut last_fresh_flip, mut last_checked) = (0, now);
    loop {
        if plan.max_voxels.is_some_and(|most| now.voxels > most) {
            return Ok((now, StoppedBy::MaxVolume));
        }
        if now.iterations == last_step {
            let reason = match plan.until {
                Until::Iterations(_) => StoppedBy::Iterations,
                Until::Time(_) => StoppedBy::Time,
                Until::Rest | Until::Slowed { .. } => StoppedBy::Cap,
            };
            return Ok((now, reason));
        }

        let safe_steps = plan.max_voxels.map_or(u64::MAX, |most| steps_short_of(most, now.voxels));
        let steps = (last_step - now.iterations).min(safe_steps).min(longest_round.into()) as u32;
        let round = front.advance(steps)?;
        if round.last_fresh_flip > 0 {
            last_fresh_flip = now.iterations + u64::from(round.last_fresh_flip);
        }
        now.iterations += u64::from(round.last_change);
        now.voxels = now.voxels.saturating_add_signed(round.gained);
        costs.visited_voxels += round.visited;
        if on_progress(now).is_break() {
            return Err(Error::Interrupted);
        }

        let only_flicker = now.planned.is_none() && now.iterations - last_fresh_flip >= QUIET_STEPS;
        let mut slowed = false;
        if let Until::Slowed { steps, fraction } = plan.until
            && now.iterations - last_checked.iterations >= u64::from(steps)
        {
            slowed = (now.voxels.abs_diff(last_checked.voxels) as f64) < fraction * now.voxels as f64;
            last_checked = now;
        }
        let over_limit = plan.max_voxels.is_some_and(|most| now.voxels > most);
        if !over_limit && (round.last_change < steps || only_flicker || slowed) {
            return Ok((now, StoppedBy::Rest));
        }
    }
}

/// Shorter in huge volumes, to keep progress lively and launches clear of a display GPU's watchdog.
fn round_length(shape: [usize; 3]) -> u32 {
    (20_000_000_000 / shape.iter().product::<usize>()).clamp(10, MAX_ROUND as usize) as u32
}

/// Steps that will not carry the volume far past `most`. A front moves under half a voxel a step, and
/// a layer of voxels adds less than the volume itself once that is more than a speck.
fn steps_short_of(most: u64, voxels: u64) -> u64 {
    1 + u64::from((most / voxels.max(1)).max(1).ilog2())
}
