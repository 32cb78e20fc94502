//! Shapes whose motion is known in closed form.

use isofront::solver::{BAND, Engine, StoppedBy, Until};
use isofront::volume::{Patch, Region};

use crate::support::{distance, volume};
use crate::{ball, bits, evolve, on_both_engines, plan};

on_both_engines!(
    spheres_move_as_theory_says,
    a_front_runs_along_a_tube_below_the_critical_weight,
    a_thin_wall_holds_while_it_is_stronger_than_the_weight,
    without_curvature_the_result_is_a_flood_fill,
    blocked_voxels_stay_outside_at_any_weight,
    n_steps_then_m_equal_n_plus_m,
);

/// The rms difference between `exact` and the radius at which the surface crosses each grid edge.
fn radius_error(phi: &Patch<f32>, radius: impl Fn([usize; 3]) -> f64, exact: f64) -> f64 {
    let mut errors = Vec::new();
    for (at, axis) in Region::whole(phi.shape).voxels().flat_map(|at| [(at, 0), (at, 1), (at, 2)]) {
        let mut next = at;
        next[axis] += 1;
        let (here, there) = (f64::from(phi.get(at)), f64::from(phi.get(next)));
        if (here < 0.0) != (there < 0.0) {
            let part = here / (here - there);
            errors.push((radius(at) * (1.0 - part) + radius(next) * part - exact).powi(2));
        }
    }
    (errors.iter().sum::<f64>() / errors.len() as f64).sqrt()
}

fn spheres_move_as_theory_says(engine: &Engine) {
    type Speed = fn(f64) -> f64;
    // Start radius, speed, curvature weight, time, exact radius, and the error at 1:1:1 and at 1:1:3.
    let spheres: [(f64, Speed, f64, f64, f64, [f64; 2]); 4] = [
        (8.0, |_| 1.0, 0.0, 16.0, 24.0, [0.52, 0.60]),
        (24.0, |_| -1.0, 0.0, 12.0, 12.0, [0.22, 0.27]),
        (24.0, |_| 0.0, 1.0, 108.0, 12.0, [0.54, 1.00]),
        (8.0, |radius| ((20.3 - radius) / 3.0).clamp(-1.0, 1.0), 0.2, 60.0, 20.2407, [0.014, 0.036]),
    ];
    for (start, speed, curvature, time, exact, errors) in spheres {
        for (thickness, expected) in [1.0, 3.0].into_iter().zip(errors) {
            let (spacing, shape) = ([1.0, 1.0, thickness], [64, 64, 64 / thickness as usize]);
            let centre = [31.55, 31.9, 32.0 / thickness - 0.3];
            let radius = |at| distance(at, centre, spacing);
            let per_voxel = |at| distance(at, centre, spacing.map(|step| step * step)) / radius(at);
            let phi = volume(shape, |at| (((radius(at) - start) / per_voxel(at)) as f32).clamp(-BAND, BAND));
            let mut plan = plan(curvature, Until::Time(time));
            (plan.motion.spacing, plan.motion.max_speed) = (spacing, speed(0.0).abs());
            let evolved = evolve(engine, &phi, &volume(shape, |at| speed(radius(at)) as f32), &plan);
            let error = radius_error(&evolved.phi, radius, exact);
            println!("{start} to {exact} at {spacing:?}: {error:.3}");
            assert!((error / expected - 1.0).abs() < 0.2, "{start} to {exact} at {spacing:?}: {error}");
        }
    }
}

fn a_front_runs_along_a_tube_below_the_critical_weight(engine: &Engine) {
    let (shape, axis) = ([60, 24, 24], [11.7, 12.2]);
    for radius in [1.0, 1.5, 2.0, 3.0] {
        let speed = volume(shape, |at| {
            let in_tube = distance(at, [at[0] as f64, axis[0], axis[1]], [1.0; 3]) < radius;
            if in_tube || at[0] < 20 { 1.0 } else { -1.0 }
        });
        let arrives = |share_of_theory: f64| {
            let plan = plan(share_of_theory * radius / 2.0, Until::Rest);
            evolve(engine, &ball(shape, [9.0, 12.0, 12.0], 9.0), &speed, &plan).phi.get([57, 12, 12]) < 0.0
        };
        // The grid cannot curve as tightly as the thinnest tubes, so fronts pass those a little longer.
        assert!(arrives(0.6) && !arrives(if radius < 2.0 { 2.0 } else { 1.1 }), "radius {radius}");
    }
}

fn walled(wall: f32) -> (Patch<f32>, impl Fn([usize; 3]) -> usize) {
    let from_centre = |at: [usize; 3]| at.map(|index| index.abs_diff(16)).into_iter().max().unwrap();
    (volume([33; 3], |at| if from_centre(at) == 12 { wall } else { 1.0 }), from_centre)
}

fn a_thin_wall_holds_while_it_is_stronger_than_the_weight(engine: &Engine) {
    for (strength, curvature, holds) in
        [(1.0, 0.9, true), (0.5, 0.45, true), (0.2, 0.18, true), (-0.2, 0.18, false)]
    {
        let evolved = evolve(
            engine,
            &ball([33; 3], [16.0; 3], 6.0),
            &walled(-strength).0,
            &plan(curvature, Until::Rest),
        );
        assert!(evolved.voxels > 10_000);
        assert_eq!(evolved.phi.get([0; 3]) > 0.0, holds, "strength {strength}, weight {curvature}");
    }
}

fn without_curvature_the_result_is_a_flood_fill(engine: &Engine) {
    let (shape, seed) = ([30, 27, 22], [15, 13, 11]);
    let whole = Region::whole(shape);
    for case in 0..6 {
        let mut random = fastrand::Rng::with_seed(case);
        let open_near_seed = |at| distance(at, seed.map(|index| index as f64), [1.0; 3]) < 3.0;
        let speed = volume(shape, |at| {
            (0.3 + 0.7 * random.f32()) * if open_near_seed(at) || random.f32() < 0.37 { 1.0 } else { -1.0 }
        });
        let (mut filled, mut frontier) = (vec![false; whole.len()], vec![seed]);
        while let Some(at) = frontier.pop() {
            if speed.get(at) > 0.0 && !std::mem::replace(&mut filled[whole.offset_of(at)], true) {
                let around =
                    [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|margin| Region::voxel(at).grown(margin, shape));
                frontier.extend(around.into_iter().flat_map(Region::voxels));
            }
        }
        let evolved = evolve(
            engine,
            &ball(shape, seed.map(|index| index as f64), 1.5),
            &speed,
            &plan(0.0, Until::Rest),
        );
        assert_eq!(evolved.stopped_by, StoppedBy::Rest);
        assert!(evolved.voxels > 1000);
        assert!(
            whole.voxels().zip(filled).all(|(at, filled)| (evolved.phi.get(at) < 0.0) == filled),
            "case {case}"
        );
    }
}

fn blocked_voxels_stay_outside_at_any_weight(engine: &Engine) {
    for curvature in [0.0, 0.5, 2.0, 20.0] {
        let (mut speed, from_centre) = walled(f32::NEG_INFINITY);
        let lone = [17, 15, 16];
        speed.values[speed.region.offset_of(lone)] = f32::NAN;
        // Inside all the way to the wall, so that the weight cannot shrink it away first.
        let start = volume([33; 3], |at| if from_centre(at) < 12 { -1.0 } else { 1.0 });
        let phi = evolve(engine, &start, &speed, &plan(curvature, Until::Iterations(150))).phi;
        assert!(phi.get([16; 3]) < 0.0 && phi.get(lone) > 0.0, "weight {curvature}");
        assert!(Region::whole([33; 3]).voxels().all(|at| from_centre(at) < 12 || phi.get(at) > 0.0));
    }
}

fn n_steps_then_m_equal_n_plus_m(engine: &Engine) {
    let mut random = fastrand::Rng::with_seed(5);
    let speed = volume([50, 41, 37], |_| random.f32() * 1.3 - 0.5);
    let start = ball(speed.shape, [20.0, 20.0, 18.0], 6.0);
    let after =
        |phi: &Patch<f32>, steps| evolve(engine, phi, &speed, &plan(0.2, Until::Iterations(steps))).phi;
    for (first, second) in [(0, 5), (1, 1), (33, 40), (251, 20)] {
        let whole = bits(&after(&start, first + second));
        assert!(bits(&after(&after(&start, first), second)) == whole && whole != bits(&start));
    }
}
