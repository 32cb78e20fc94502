//! Casts rays from the start, to learn how strong the edges around it are, and how far away.

use rayon::prelude::*;

use super::map::Gradient;
use crate::segment::Start;
use crate::segment::distance::between;
use crate::segment::models::sample::median;
use crate::volume::{Field, Region, quantile};

/// Rays are cast from this many places at most.
const MOST_ORIGINS: usize = 8;
/// A gradient this many times the quiet ones near the start is an edge, and not noise.
const ABOVE_NOISE: f32 = 3.0;
/// A ray has crossed an edge once the gradient has fallen to this share of its peak.
const PAST_PEAK: f32 = 0.7;

/// The first edges that the rays met.
pub struct Surroundings {
    /// Their median gradient.
    pub strength: f32,
    /// Three quarters of them are this near, in smallest spacings.
    pub radius: f64,
}

impl Surroundings {
    pub fn of(start: &Start, gradient: &Gradient, domain: Region) -> Self {
        let steps = Region::whole([3; 3]).voxels().map(|step| step.map(|step| step as isize - 1));
        let has_room = |step: &[isize; 3]| (0..3).all(|axis| step[axis] == 0 || domain.shape()[axis] > 1);
        let steps: Vec<_> = steps.filter(|step| *step != [0; 3] && has_room(step)).collect();
        let from_origin = |origin: [usize; 3]| {
            let mut near = gradient.values_in(Region::voxel(origin).grown([4; 3], gradient.shape()));
            near.retain(|value| value.is_finite());
            let least = ABOVE_NOISE * quantile(&mut near, 0.25).unwrap_or(0.0);
            steps.par_iter().filter_map(move |&step| first_peak(gradient, origin, step, least, domain))
        };
        let (mut strengths, mut radii): (Vec<f32>, Vec<f32>) =
            start.places(MOST_ORIGINS).into_par_iter().flat_map(from_origin).unzip();
        Self {
            strength: median(&mut strengths).unwrap_or(0.0),
            radius: quantile(&mut radii, 0.75).unwrap_or(0.0).into(),
        }
    }
}

/// The height and distance of the first peak along a ray that is above `least`, or else of the highest.
fn first_peak(
    gradient: &Gradient,
    origin: [usize; 3],
    step: [isize; 3],
    least: f32,
    domain: Region,
) -> Option<(f32, f32)> {
    let next = |at: &[usize; 3]| Some(std::array::from_fn(|axis| at[axis].wrapping_add_signed(step[axis])));
    let (mut peak, mut place) = (0.0, None);
    for at in std::iter::successors(Some(origin), next).take_while(|&at| domain.contains(at)) {
        let here = gradient.value_at(at);
        if here > peak {
            (peak, place) = (here, Some(at));
        } else if peak > least && here < PAST_PEAK * peak {
            break;
        }
    }
    Some((peak, between(place?, origin.map(|index| index as f64), gradient.spacing) as f32))
}
