//! Refuses a D whose extremes would freeze ordinary fronts.
//!
//! The largest speed sets the time step, and a change under `REST` is no change. So one huge value
//! would stop every other front, and the frozen start would pass for a result at rest.

use rayon::prelude::*;

use crate::solver::{Motion, REST, Until};
use crate::volume::{Field, Patch, Region};
use crate::{Error, Result};

/// Larger speeds would overflow in the rule.
const LARGEST: f32 = 1e30;
/// Counts go by a float's sign, exponent and first two bits.
const DROPPED_BITS: u32 = 21;
const BINS: usize = 1 << (31 - DROPPED_BITS);

/// How many finite values other than 0 there are of each size.
pub(super) struct Magnitudes {
    /// Positive values, then negative ones.
    counts: Vec<u64>,
    pub largest: f32,
}

impl Magnitudes {
    pub fn of(speed: &dyn Field<f32>) -> Self {
        Self::gather(Region::whole(speed.shape()), |piece| speed.values_in(piece))
    }

    fn gather(region: Region, values_in: impl Fn(Region) -> Vec<f32> + Sync) -> Self {
        let none = || Self { counts: vec![0; 2 * BINS], largest: 0.0 };
        let add = |mut seen: Self, piece| {
            for value in values_in(piece).into_iter().filter(|value| value.is_normal()) {
                seen.counts[(value.to_bits() >> DROPPED_BITS) as usize] += 1;
                seen.largest = seen.largest.max(value.abs());
            }
            seen
        };
        region.pieces(1 << 18).collect::<Vec<_>>().into_par_iter().fold(none, add).reduce(none, |a, b| Self {
            counts: a.counts.iter().zip(b.counts).map(|(a, b)| a + b).collect(),
            largest: a.largest.max(b.largest),
        })
    }

    /// About the size that `fraction` of the values with these `signs` (0 positive, 1 negative) stay under.
    fn quantile(&self, signs: &[usize], fraction: f64) -> Option<f64> {
        let count = |bin: usize| signs.iter().map(|sign| self.counts[sign * BINS + bin]).sum::<u64>();
        let mut left = (0..BINS).map(count).sum::<u64>() as f64 * fraction;
        let bin = (0..BINS).filter(|&bin| count(bin) > 0).find(|&bin| {
            left -= count(bin) as f64;
            left <= 0.0
        })?;
        Some(f32::from_bits((bin as u32) << DROPPED_BITS).into())
    }

    pub fn check_fronts_can_move(
        &self,
        phi: &Patch<f32>,
        speed: &dyn Field<f32>,
        motion: Motion,
        until: Until,
    ) -> Result<()> {
        let on_front = Self::gather(phi.bounds_of(|value| value.abs() <= 1.0), |piece| {
            let pairs = speed.values_in(piece).into_iter().zip(phi.values_in(piece));
            pairs.filter(|(_, phi)| phi.abs() <= 1.0).map(|(speed, _)| speed).collect()
        });
        // Where D is 0, curvature moves the front; a tenth is that of a ball of radius 20.
        let front = on_front.quantile(&[0, 1], 0.9).unwrap_or(0.0).max(motion.curvature / 10.0);
        let bulk = self.quantile(&[0, 1], 0.99).unwrap_or(0.0);
        let weaker_sign =
            [0, 1].into_iter().filter_map(|sign| self.quantile(&[sign], 0.5)).fold(f64::MAX, f64::min);

        // Whether `speed` moves under `rests` times REST a step, and the largest speed is to blame.
        let crawls = |speed: f64, rests: f64| {
            let unhindered = Motion { max_speed: speed, ..motion }.time_step();
            speed > 0.0
                && speed * motion.time_step() < rests * f64::from(REST)
                && unhindered > 4.0 * motion.time_step()
        };
        let is_frozen = |speed: f64| motion.liveliness(speed, phi.shape) < 1.0;
        // A slow front may count as at rest, but a time asked for is a promise.
        let misses_time =
            |speed: &f64| matches!(until, Until::Time(time) if is_frozen(*speed) && speed * time > 1.0);
        let ordinary = if let Some(speed) = [front, weaker_sign].into_iter().find(misses_time) {
            speed
        } else if crawls(bulk, 20.0) {
            bulk
        } else if crawls(front, 4.0) || crawls(front, 20.0) && crawls(weaker_sign, 20.0) {
            front
        } else if self.largest > LARGEST {
            LARGEST.into()
        } else {
            return Ok(());
        };
        Err(Error::Usage(format!(
            "the speed reaches a size of {}, which with the curvature weight makes the time step so short that fronts at its ordinary \
             {} would freeze; limit it with --clamp-speed, such as --clamp-speed {:.0e}, lower --curvature, or mark barriers as -inf",
            self.largest,
            ordinary as f32,
            ordinary * 2.0,
        )))
    }
}
