//! The bare solver on users' own files.

use crate::support::distance;
use crate::{CENTRE, Desk, SHAPE, dice, in_ball};

fn desk() -> Desk {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(8);
    desk.scan("phi.nii.gz", SHAPE, |at| distance(at, CENTRE, [1.0; 3]) as f32 - 6.3);
    desk.scan("one.nii.gz", SHAPE, |_| 1.0);
    desk.scan("noise.nii.gz", SHAPE, |_| random.f32() * 2.0 - 0.7);
    desk
}

#[test]
fn a_saved_phi_goes_on_exactly_in_each_format() {
    let desk = desk();
    for (format, ending) in [("nifti", "nii.gz"), ("tiff", "tif"), ("nrrd", "nrrd")] {
        let run = |phi: &str, steps: u32, folder: &str| {
            desk.run(&format!("evolve --phi {phi} --speed noise.nii.gz --iterations {steps} --format {format} --overwrite -o {folder}")).expect(0, "");
            desk.volume(&format!("{folder}/phi.{ending}")).values
        };
        let first = run("phi.nii.gz", 13, "n");
        let whole = run("phi.nii.gz", 33, "whole");
        assert!(run(&format!("n/phi.{ending}"), 20, "m") == whole && whole != first, "{format}");
    }
}

#[test]
fn a_saved_speed_and_phi_stay_at_rest() {
    let desk = desk();
    desk.mask(&format!("{} --save mask,phi,speed --softness 20", crate::BALL_JOB), "first");
    desk.mask("evolve --phi first/phi.nii.gz --speed first/speed.nii.gz", "second");
    assert_eq!(desk.report("second")["iterations"], 0);
    assert!(desk.volume("first/phi.nii.gz").values == desk.volume("second/phi.nii.gz").values);
}

#[test]
fn the_zero_level_of_any_signed_phi_is_kept() {
    let desk = desk();
    let shapes: [fn(f32) -> f32; 4] =
        [|depth| depth * 1e-4, |depth| depth * 500.0, f32::signum, |depth| depth * (depth + 12.6)];
    for (index, shape) in shapes.into_iter().enumerate() {
        desk.scan("own.nii.gz", SHAPE, |at| shape(distance(at, CENTRE, [1.0; 3]) as f32 - 6.3));
        let job = "evolve --phi own.nii.gz --speed one.nii.gz --curvature 0 --overwrite";
        assert_eq!(
            dice(&desk.mask(&format!("{job} --iterations 0"), "out"), |at| in_ball(at, CENTRE, 6.3)),
            1.0
        );
        let (here, there) = (
            desk.volume("out/phi.nii.gz").get([27, 19, 18]),
            desk.volume("out/phi.nii.gz").get([28, 19, 18]),
        );
        assert!(
            (here / (here - there) - if index == 2 { 0.5 } else { 0.3 }).abs() < 0.03,
            "{index}: {here} {there}"
        );

        let radius = (desk.mask(&format!("{job} --time 8"), "out").count(|label| label > 0.0) as f64 * 0.75
            / std::f64::consts::PI)
            .cbrt();
        assert!((radius - 14.3).abs() < 0.6, "{index}: {radius}");
        assert_eq!(desk.report("out")["stopped_by"], "time");
    }
}

#[test]
fn a_mask_is_refused_as_phi_and_taken_as_init() {
    let desk = desk();
    desk.refuses("evolve --phi ball.nii.gz --speed one.nii.gz", "--init");
    let mask = desk.mask("evolve --init ball.nii.gz --speed one.nii.gz --iterations 0", "out");
    assert_eq!(dice(&mask, |at| in_ball(at, CENTRE, 12.0)), 1.0);
}

#[test]
fn a_speed_whose_extremes_would_freeze_the_front_is_refused() {
    let desk = desk();
    let speeds: [fn([usize; 3]) -> f32; 3] = [
        |at| {
            if at == [1, 1, 1] {
                -3000.0
            } else if in_ball(at, CENTRE, 12.0) {
                1.0
            } else {
                -1.0
            }
        },
        |at| if in_ball(at, CENTRE, 12.0) { 1.0 } else { -3000.0 },
        |at| {
            if at == [21, 19, 18] {
                3e38
            } else if in_ball(at, CENTRE, 12.0) {
                1.0
            } else {
                -1.0
            }
        },
    ];
    for speed in speeds {
        desk.scan("spike.nii.gz", SHAPE, speed);
        let job = "evolve --phi phi.nii.gz --speed spike.nii.gz --curvature 0.2 --overwrite";
        desk.refuses(job, "--clamp-speed");
        assert!(
            dice(&desk.mask(&format!("{job} --clamp-speed 1"), "out"), |at| in_ball(at, CENTRE, 12.0)) > 0.99
        );
    }
}

#[test]
fn a_front_too_slow_to_keep_the_time_asked_for_is_refused() {
    let desk = desk();
    desk.scan("slow.nii.gz", SHAPE, |at| if in_ball(at, CENTRE, 9.0) { 1.0 } else { 0.001 });
    desk.refuses("evolve --phi phi.nii.gz --speed slow.nii.gz --time 10000", "would freeze");
    desk.scan("tiny.nii.gz", SHAPE, |_| 1e-4);
    desk.refuses("evolve --phi phi.nii.gz --speed tiny.nii.gz", "would freeze");
}

#[test]
fn speeds_in_any_unit_and_no_speed_at_all_are_fine() {
    let desk = desk();
    for scale in [1e-6, 1e6] {
        desk.scan("scaled.nii.gz", SHAPE, |at| (12.0 - distance(at, CENTRE, [1.0; 3]) as f32) * scale);
        let mask =
            desk.mask("evolve --phi phi.nii.gz --speed scaled.nii.gz --curvature 0 --overwrite", "out");
        assert!(dice(&mask, |at| in_ball(at, CENTRE, 12.0)) > 0.99, "{scale}");
    }
    desk.scan("zero.nii.gz", SHAPE, |_| 0.0);
    let mask = desk.mask("evolve --phi phi.nii.gz --speed zero.nii.gz --curvature 0", "still");
    assert_eq!(dice(&mask, |at| in_ball(at, CENTRE, 6.3)), 1.0);
    desk.run("evolve --phi phi.nii.gz --speed zero.nii.gz --curvature 1 -o gone").expect(3, "vanished");
}
