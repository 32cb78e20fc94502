//! When an evolution ends, and what it then says.

use std::ops::ControlFlow;

use isofront::Error;
use isofront::solver::{Engine, Plan, Solver, StoppedBy, Until};

use crate::support::{distance, volume};
use crate::{ball, bits, evolve, on_both_engines, plan};

on_both_engines!(
    rest_is_a_fixed_point_and_counts_only_steps_that_changed_something,
    a_volume_limit_stops_the_front_just_past_it,
    a_slow_front_is_followed_to_its_end,
    the_callback_sees_progress_and_can_interrupt,
);

const SHAPE: [usize; 3] = [48, 45, 43];
const CENTRE: [f64; 3] = [23.0, 22.0, 21.0];

fn rest_is_a_fixed_point_and_counts_only_steps_that_changed_something(engine: &Engine) {
    let speed = volume(SHAPE, |at| (15.0 - distance(at, CENTRE, [1.0; 3]) as f32).clamp(-1.0, 1.0));
    let run = |until| evolve(engine, &ball(SHAPE, CENTRE, 4.0), &speed, &plan(0.5, until));
    let rested = run(Until::Rest);
    assert_eq!(rested.stopped_by, StoppedBy::Rest);
    let longer = run(Until::Iterations(1_000_000_000));
    assert_eq!((longer.stopped_by, longer.iterations), (StoppedBy::Rest, rested.iterations));
    assert!(bits(&longer.phi) == bits(&rested.phi));
    let shorter = run(Until::Iterations(rested.iterations - 1));
    assert_eq!(shorter.stopped_by, StoppedBy::Iterations);
    assert!(bits(&shorter.phi) != bits(&rested.phi));
}

fn a_volume_limit_stops_the_front_just_past_it(engine: &Engine) {
    for most in [500, 4000, 30_000] {
        let plan = Plan { max_voxels: Some(most), ..plan(0.0, Until::Rest) };
        let evolved = evolve(engine, &ball(SHAPE, CENTRE, 2.0), &volume(SHAPE, |_| 1.0), &plan);
        assert_eq!(evolved.stopped_by, StoppedBy::MaxVolume);
        let radius = |voxels: u64| (voxels as f64 * 0.75 / std::f64::consts::PI).cbrt();
        assert!(
            evolved.voxels > most && radius(evolved.voxels) < radius(most) + 0.6,
            "{} for {most}",
            evolved.voxels
        );
    }
}

fn a_slow_front_is_followed_to_its_end(engine: &Engine) {
    let shape = [30, 4, 4];
    let start = volume(shape, |[x, ..]| (x as f32 - 2.5).clamp(-2.0, 2.0));
    let evolved = evolve(engine, &start, &volume(shape, |_| 0.01), &plan(0.2, Until::Rest));
    assert_eq!(evolved.voxels, 30 * 16);
}

fn the_callback_sees_progress_and_can_interrupt(engine: &Engine) {
    let mut seen = Vec::new();
    let result = Solver::new(engine.clone())
        .with_progress(|progress| {
            seen.push((progress.iterations, progress.voxels));
            if seen.len() == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .evolve(ball(SHAPE, CENTRE, 5.0), &volume(SHAPE, |_| 0.05), &plan(0.0, Until::Rest));
    assert!(matches!(result, Err(Error::Interrupted)));
    assert!(seen[0].0 < seen[1].0 && seen[0].1 < seen[1].1);
}
