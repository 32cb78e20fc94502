//! Sixteen voxels' step of `phi_t = (w kappa - D) |grad phi|`, with phi < 0 inside; `docs/method.md` derives it.
//!
//! `cuda/rule.h` is this file's twin: the same operations in the same order, so the same bits.

use fearless_simd::{f32x16, prelude::*, u32x16};

use crate::solver::{BAND, BLOCKED, REST, Weights};

const RELAX: f32 = 0.05;
const STEEPEN: f32 = 0.2;
const MIN_SLOPE: f32 = 0.6;
const BLEND: f32 = 0.25;
const TINY: f32 = 1e-12;

/// Voxels and their six face neighbours.
#[derive(Clone, Copy)]
pub struct Star<V> {
    pub here: V,
    pub low: [V; 3],
    pub high: [V; 3],
}

/// What moves the surface at these voxels.
#[derive(Clone, Copy)]
pub struct Drive<V> {
    /// `D - w kappa`, or the edge model's like of it.
    pub net: V,
    /// Above 0 where the surface crosses one of the voxel's edges.
    pub crossing: V,
}

// Macros, since a closure might not be inlined into the caller that has the CPU features enabled.
macro_rules! fma {
    ($a:expr, $b:expr, $c:expr) => {
        $a.mul_add_precise($b, $c)
    };
}
macro_rules! ramp {
    ($value:expr) => {
        $value.max(0.0)
    };
}

#[inline(always)]
fn half_side_of<S: Simd>(simd: S, phi: f32x16<S>) -> f32x16<S> {
    phi.simd_lt(0.0).select(f32x16::splat(simd, -0.5), f32x16::splat(simd, 0.5))
}

/// `twist[a]` is the difference, along the axis after `a`, of the central difference along `a`.
#[inline(always)]
pub fn drive<S: Simd, const EDGE: bool>(
    simd: S,
    phi: &Star<f32x16<S>>,
    twist: &[f32x16<S>; 3],
    speed: &Star<f32x16<S>>,
    weights: &Weights,
) -> Drive<f32x16<S>> {
    let zero = f32x16::splat(simd, 0.0);
    let [mut back, mut ahead, mut central, mut second, mut square] = [[zero; 3]; 5];
    for a in 0..3 {
        back[a] = phi.here - phi.low[a];
        ahead[a] = phi.high[a] - phi.here;
        central[a] = phi.high[a] - phi.low[a];
        second[a] = ahead[a] - back[a];
        square[a] = fma!(back[a], back[a], ahead[a] * ahead[a]);
    }

    // w kappa = bend / cube. Squared one-sided slopes keep it right where the central gradient
    // vanishes: in the middle of a one-voxel sheet, tube or speck.
    let (mut bend, mut norm) = (zero, f32x16::splat(simd, 2.0 * TINY));
    for a in 0..3 {
        let b = (a + 1) % 3;
        let pair = fma!(square[a], second[b], square[b] * second[a]);
        let pair = fma!(central[a] * central[b] * twist[a], -0.25, pair);
        bend = fma!(pair, weights.bend[a], bend);
        norm = fma!(square[a], weights.axis[a], norm);
    }
    let cube = norm * norm.sqrt();

    // The speed where the surface crosses this voxel's edges is speed.here + shift / weight.
    let half_side = half_side_of(simd, phi.here);
    let half_depth = phi.here * half_side;
    let (mut crossing, mut shift, mut weight) = (zero, zero, f32x16::splat(simd, BLEND / 4.0));
    for a in 0..3 {
        let (low, high) = (ramp!(-half_side * phi.low[a]), ramp!(-half_side * phi.high[a]));
        crossing = if a == 0 { low + high } else { crossing + (low + high) };
        shift = fma!(low, speed.low[a], fma!(high, speed.high[a], shift));
        weight = fma!(low, low, fma!(high, high, weight));
    }
    shift = half_depth * fma!(-crossing, speed.here, shift);
    weight = fma!(half_depth, crossing, weight);

    let net = if EDGE {
        fma!(speed.here, weight, shift)
            * fma!(cube, weights.balloon, -bend)
            * (f32x16::splat(simd, 1.0) / (weight * cube))
    } else {
        fma!(fma!(shift, cube, -(bend * weight)), f32x16::splat(simd, 1.0) / (weight * cube), speed.here)
    };
    Drive { net, crossing }
}

#[inline(always)]
pub fn next_phi<S: Simd, const EDGE: bool>(
    simd: S,
    phi: &Star<f32x16<S>>,
    speed: &Star<f32x16<S>>,
    Drive { net, crossing }: Drive<f32x16<S>>,
    weights: &Weights,
) -> f32x16<S> {
    let (zero, inside, half_side) =
        (f32x16::splat(simd, 0.0), phi.here.simd_lt(0.0), half_side_of(simd, phi.here));

    // Godunov's upwind slopes, a quarter of their size: one for the motion, one away from the surface.
    let growing = net.simd_gt(0.0);
    let (quarter, mut slope, mut inward) =
        (phi.here * 0.25, f32x16::splat(simd, TINY * TINY), f32x16::splat(simd, TINY * TINY));
    for a in 0..3 {
        let down = ramp!(fma!(phi.low[a].min(phi.high[a]), -0.25, quarter));
        let up = ramp!(fma!(phi.low[a].max(phi.high[a]), 0.25, -quarter));
        let (upwind, toward) = (growing.select(down, up), inside.select(up, down));
        slope = fma!(upwind * upwind, weights.axis[a], slope);
        inward = fma!(toward, toward, inward);
    }
    slope = slope.sqrt();
    inward = inward.sqrt();

    // Twice the upkeep that holds phi near a distance without moving the surface.
    let steepen = ramp!(fma!(
        inward,
        -8.0 * STEEPEN,
        crossing.simd_gt(0.0).select(zero, f32x16::splat(simd, 2.0 * STEEPEN * MIN_SLOPE))
    ));
    let outer = ramp!(fma!(phi.here * half_side, 4.0 * RELAX, -2.0 * RELAX));
    let upkeep = fma!(outer, fma!(inward, -4.0, 1.0), steepen);

    let mut moved = fma!(half_side, upkeep, fma!(net * slope, -4.0 * weights.dt, phi.here));
    if EDGE {
        for a in 0..3 {
            let drift = (speed.high[a] - speed.low[a]) * weights.pull[a];
            let drift = drift.max(-weights.most_drift[a]).min(weights.most_drift[a]);
            moved =
                fma!(drift, drift.simd_gt(0.0).select(phi.high[a] - phi.here, phi.here - phi.low[a]), moved);
        }
    }
    let is_blocked = speed.here.bitcast::<u32x16<S>>().simd_eq((-0.0_f32).to_bits());
    moved = moved.max(is_blocked.select(f32x16::splat(simd, BLOCKED), f32x16::splat(simd, -BAND))).min(BAND);
    (moved - phi.here).abs().simd_lt(REST).select(phi.here, moved)
}
