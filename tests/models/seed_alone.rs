use isofront::segment::{Limits, Seed, Status};
use isofront::solver::StoppedBy;
use isofront::volume::{Field, Region};

use super::*;

#[test]
fn finds_balls_at_any_noise() {
    for (radius, noise, least) in
        [(14.0, 0.0, 0.9), (14.0, 10.0, 0.93), (14.0, 25.0, 0.93), (6.0, 10.0, 0.85)]
    {
        let shape = ball(MIDDLE, radius);
        let (scan, settings) = (scan(phantom(shape, noise)), alone(0));
        let result = run(&scan, &Start::seed([25.0, 23.0, 24.0]), &settings);
        assert_dice(&result, &inside(shape), least);
        assert_eq!(result.verdict.status, Status::Ok);
    }
}

#[test]
fn gives_a_binary_image_back() {
    let truth = inside(ball(MIDDLE, 12.0));
    let scan = Scan::from_array(truth.mapv(u8::from), None);
    for smooth in [0.0, 0.5] {
        assert_dice(&run(&scan, &Start::seed(MIDDLE), &Settings { smooth, ..alone(0) }), &truth, 0.99);
    }
}

#[test]
fn follows_a_thin_bent_tube_and_a_looser_pick_fills_it() {
    let tube = |[x, y, z]: [f64; 3]| (x - 24.0 - 5.0 * ((z - 24.0) / 8.0).sin()).hypot(y - 24.0) - 2.5;
    let (scan, start) = (scan(phantom(tube, 5.0)), Start::seed([24.0; 3]));
    let (mask, truth) = (found(&run(&scan, &start, &alone(0))), inside(tube));
    assert!(mask.outer_iter().all(|slice| slice.iter().any(|&inside| inside)));
    assert_eq!(&mask & &truth, mask);
    assert_dice(&run(&scan, &start, &alone(2)), &truth, 0.75);
}

#[test]
fn takes_a_faint_lesion_and_not_the_sharper_organ_around_it() {
    let lesion = ball(MIDDLE, 7.0);
    let values = phantom(lesion, 8.0) + phantom(ball(MIDDLE, 19.0), 0.0) * 5.0;
    assert_dice(&run(&scan(values), &Start::seed(MIDDLE), &alone(0)), &inside(lesion), 0.85);
}

#[test]
fn looks_past_a_dark_fleck_under_the_seed() {
    let shape = ball(MIDDLE, 14.0);
    let values = phantom(shape, 8.0) - phantom(ball(MIDDLE, 2.0), 0.0) * 0.7;
    assert_dice(&run(&scan(values), &Start::seed(MIDDLE), &alone(0)), &inside(shape), 0.93);
}

#[test]
fn finds_the_white_matter() {
    let whole = Region::whole([197, 233, 189]);
    let map =
        Array3::from_shape_vec((189, 233, 197), asset("mni_white_matter.nii.gz").values_in(whole)).unwrap();
    let (scan, settings) = (asset("mni_t1.nii.gz"), alone(0));
    // The second click is in a pocket, from which the region jumps before it has settled.
    for click in [[70.0, 120.0, 100.0], [77.0, 132.0, 71.0]] {
        assert_dice(&run(&scan, &Start::seed(click), &settings), &map.mapv(|value| value > 127.0), 0.85);
    }
}

#[test]
fn scale_offset_and_sign_do_not_matter() {
    let (values, settings) = (phantom(ball(MIDDLE, 12.0), 15.0), alone(0));
    let mask_of =
        |times: f32, plus: f32| found(&run(&scan(&values * times + plus), &Start::seed(MIDDLE), &settings));
    let plain = mask_of(1.0, 0.0);
    assert_eq!(mask_of(-1.0, 0.0), plain);
    for (times, plus) in [(1e-12, 0.0), (3e12, 0.0), (1.0, 30_000.0), (-0.37, -1000.0)] {
        assert!(dice(&mask_of(times, plus), &plain) > 0.999, "times {times} plus {plus}");
    }
}

#[test]
fn each_pick_gives_the_volume_listed_for_it() {
    let (scan, start, settings) = (scan(phantom(ball(MIDDLE, 12.0), 5.0)), Start::seed(MIDDLE), alone(0));
    let list = run(&scan, &start, &settings).candidates.remove(0).list;
    assert!(list[0].pick < 0 && list[list.len() - 1].pick > 0);
    assert!(list.is_sorted_by(|a, b| a.pick + 1 == b.pick && a.voxels < b.voxels));
    for candidate in list {
        let settings = alone(candidate.pick);
        let result = run(&scan, &start, &settings);
        assert_eq!(result.mask.phi.count(|phi| phi < 0.0), candidate.voxels);
        assert_eq!(result.verdict.status == Status::Leaked, candidate.leaks);
    }
}

#[test]
fn never_passes_off_noise_or_a_flat_scan_as_a_structure() {
    for noise in [0.0, 10.0] {
        let (scan, settings) = (scan(phantom(|_| 99.0, noise)), alone(0));
        let result = run(&scan, &Start::seed(MIDDLE), &settings);
        assert!(result.verdict.status != Status::Ok || result.candidates[0].unsure.is_some());
    }
}

#[test]
fn starts_from_a_mask_or_from_several_seeds() {
    let [left, right] = [12.0, 36.0].map(|x| [x, 24.0, 24.0]);
    let both = |at| ball(left, 8.0)(at).min(ball(right, 8.0)(at));
    let (scan, settings) = (scan(phantom(both, 10.0)), alone(0));
    let seeds = Start { seeds: vec![Seed::new(left), Seed::new(right)], mask: None };
    assert_dice(&run(&scan, &seeds, &settings), &inside(both), 0.9);
    assert_dice(&run(&scan, &from_mask(&inside(ball(left, 5.0))), &settings), &inside(ball(left, 8.0)), 0.9);
}

#[test]
fn obeys_the_step_count_and_the_leak_controls() {
    let shape = ball(MIDDLE, 14.0);
    let (scan, start) = (scan(phantom(shape, 10.0)), Start::seed(MIDDLE));
    let limited = |limits| Settings { limits, ..alone(0) };

    let settings = Settings { iterations: Some(20), ..alone(0) };
    let early = run(&scan, &start, &settings);
    assert_eq!((early.iterations, early.stopped_by), (20, StoppedBy::Iterations));
    assert!((200..5000).contains(&early.voxels), "{}", early.voxels);

    for (ml, status) in [(5.0, Status::Leaked), (20.0, Status::Ok)] {
        let settings = limited(Limits { max_volume_ml: Some(ml), ..Limits::default() });
        assert_eq!(run(&scan, &start, &settings).verdict.status, status);
    }

    let settings = limited(Limits { within: Some(Region::whole([30, SIZE, SIZE])), ..Limits::default() });
    assert_dice(&run(&scan, &start, &settings), &cube(|at| shape(at) < 0.0 && at[0] < 30.0), 0.93);

    let settings = limited(Limits { max_distance_mm: Some(8.0), ..Limits::default() });
    assert_dice(&run(&scan, &start, &settings), &inside(ball([24.0; 3], 8.0)), 0.85);
}

#[test]
fn a_small_object_costs_the_same_in_a_larger_scan() {
    let small = phantom(ball(MIDDLE, 9.0), 10.0);
    let visited = |size: usize| {
        let tiled = |(z, y, x): (usize, usize, usize)| small[[z % SIZE, y % SIZE, x % SIZE]];
        let (scan, settings, mut solver) =
            (scan(Array3::from_shape_fn((size, size, size), tiled)), alone(0), cpu());
        segment(&scan, &Start::seed(MIDDLE), &settings, &mut solver).unwrap();
        solver.costs.visited_voxels
    };
    assert_eq!(visited(2 * SIZE), visited(4 * SIZE));
}
