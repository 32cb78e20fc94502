use isofront::segment::Refine;

use super::*;

fn region(reach: f64) -> Settings {
    Settings::new(Model::Region(Refine { reach }))
}

#[test]
fn mends_a_mask_that_is_too_small_too_large_or_shifted() {
    let shape = ball(MIDDLE, 12.0);
    for noise in [0.0, 20.0] {
        let scan = scan(phantom(shape, noise));
        for rough in [ball(MIDDLE, 10.0), ball(MIDDLE, 14.0), ball(MIDDLE.map(|at| at + 1.5), 12.0)] {
            assert_dice(&run(&scan, &from_mask(&inside(rough)), &region(3.0)), &inside(shape), 0.92);
        }
    }
}

#[test]
fn serves_an_object_between_darker_and_brighter_neighbours() {
    let shape = ball(MIDDLE, 12.0);
    let sides = cube(|at| if shape(at) < 0.0 { 0.0 } else { 100_f32.copysign(at[0] as f32 - 24.0) });
    let scan = scan(sides + phantom(|_| 99.0, 10.0));
    assert_dice(&run(&scan, &from_mask(&inside(ball(MIDDLE, 14.0))), &region(3.0)), &inside(shape), 0.92);
}

#[test]
fn moves_no_further_than_its_reach_at_any_curvature_weight() {
    let (scan, start) = (scan(phantom(ball(MIDDLE, 12.0), 5.0)), from_mask(&inside(ball(MIDDLE, 9.0))));
    let (least, most) = (inside(ball(MIDDLE, 7.0)), inside(ball(MIDDLE, 11.0)));
    for curvature in [0.0, 20.0] {
        let mask = found(&run(&scan, &start, &Settings { curvature, ..region(1.0) }));
        assert_eq!((&mask & &least, &mask | &most), (least.clone(), most.clone()));
    }
}

#[test]
fn refuses_a_bare_seed() {
    let error = segment(&scan(cube(|_| 0.0)), &Start::seed(MIDDLE), &region(3.0), &mut cpu()).err().unwrap();
    assert!(error.to_string().contains("--init"), "{error}");
}
