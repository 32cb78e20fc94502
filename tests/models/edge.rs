use isofront::segment::{Edge, Status};

use super::*;

fn edge() -> Settings {
    Settings::new(Model::Edge(Edge::default()))
}

/// How far the surface is from the ball's, on average and at worst.
fn errors(result: &Segmentation, shape: impl Fn([f64; 3]) -> f64) -> (f64, f64) {
    let (distances, phi) = (cube(shape), result.mask.phi.to_array());
    let radius = (result.voxels as f64 * 0.75 / std::f64::consts::PI).cbrt();
    let wrong = distances.iter().zip(&phi).filter(|(distance, phi)| (**distance < 0.0) != (**phi < 0.0));
    (
        radius + distances[[24; 3]] - ball(MIDDLE, 0.0)([24.0; 3]),
        wrong.map(|(at, _)| at.abs()).fold(0.0, f64::max),
    )
}

#[test]
fn finds_a_blurred_noisy_ball_within_half_a_voxel() {
    for (radius, noise, times) in [(15.0, 0.0, 1.0), (15.0, 10.0, 1e-6), (15.0, 25.0, -1.0), (8.0, 10.0, 1e6)]
    {
        let (scan, settings) = (scan(phantom(ball(MIDDLE, radius), noise) * times), edge());
        let result = run(&scan, &Start::seed([25.0, 23.0, 22.0]), &settings);
        let (mean, worst) = errors(&result, ball(MIDDLE, radius));
        assert!(mean.abs() < 0.5 && worst < 1.0, "radius {radius}, noise {noise}: {mean}, {worst}");
        assert_eq!(result.verdict.status, Status::Ok);
    }
}

#[test]
fn a_seed_grows_under_a_weak_balloon() {
    let shape = ball(MIDDLE, 15.0);
    let settings = Settings::new(Model::Edge(Edge { balloon: 0.2, attraction: 2.3, scale: None }));
    assert_dice(&run(&scan(phantom(shape, 0.0)), &Start::seed(MIDDLE), &settings), &inside(shape), 0.95);
}

#[test]
fn a_strong_attraction_costs_no_steps() {
    let scan = scan(phantom(ball(MIDDLE, 15.0), 0.0));
    let [usual, strong] = [Edge::default(), Edge { attraction: 40.0, ..Edge::default() }].map(|edge| {
        let settings = Settings::new(Model::Edge(edge));
        let result = run(&scan, &Start::seed(MIDDLE), &settings);
        assert!(errors(&result, ball(MIDDLE, 15.0)).1 < 1.0);
        result.iterations
    });
    assert!(strong <= usual + 50, "{strong} steps against {usual}");
}

#[test]
fn a_negative_balloon_shrinks_onto_the_edge() {
    let (shape, start) = (ball(MIDDLE, 12.0), from_mask(&inside(ball(MIDDLE, 19.0))));
    let settings = Settings::new(Model::Edge(Edge::with_balloon(-0.5)));
    assert_dice(&run(&scan(phantom(shape, 10.0)), &start, &settings), &inside(shape), 0.85);
}

#[test]
fn lowers_its_scale_to_hold_at_a_faint_side() {
    let shape = ball(MIDDLE, 9.0);
    let outside = |at: [f64; 3]| shape(at).clamp(0.0, 1.0) * ((at[0] - 24.0) / 9.0).clamp(0.0, 1.0);
    let values = cube(|at| (if shape(at) < 0.0 { 100.0 } else { 80.0 * outside(at) }) as f32);
    assert_dice(&run(&scan(values), &Start::seed(MIDDLE), &edge()), &inside(shape), 0.85);
}

#[test]
fn a_flat_scan_is_flooded() {
    assert_eq!(run(&scan(cube(|_| 7.0)), &Start::seed(MIDDLE), &edge()).verdict.status, Status::Leaked);
}
