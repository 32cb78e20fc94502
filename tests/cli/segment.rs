//! Starts, windows, statuses and refusals.

use isofront::volume::{Affine, Grid};

use crate::support::distance;
use crate::{BALL_JOB, CENTRE, Desk, SHAPE, asset, dice, in_ball};

#[test]
fn the_sample_brain_comes_to_rest_on_its_white_matter() {
    let desk = Desk::new();
    let job = "segment --seed 70,120,100,3 --threshold 228 --epsilon 32 --curvature 0.2 --smooth 0 -o out";
    let ran = crate::Ran::of(desk.command(job).arg(asset("mni_t1.nii.gz"))).expect(0, "at rest");
    assert!(ran.stdout.is_empty() && !ran.stderr.contains(['\r', '\x1b']), "a pipe gets the summary alone");
    let truth = desk.volume(&asset("mni_white_matter.nii.gz"));
    assert!(dice(&desk.volume("out/mask.nii.gz"), |at| truth.get(at) > 127.0) >= 0.94);
    let report = desk.report("out");
    assert_eq!((report["status"].as_str(), report["stopped_by"].as_str()), (Some("ok"), Some("rest")));
    assert!(
        report["memory"]["host_peak_bytes"].as_u64().unwrap()
            <= report["memory"]["planned_host_bytes"].as_u64().unwrap()
    );
}

#[test]
fn lefohns_spelling_is_exactly_the_other() {
    let desk = Desk::new();
    let start = "segment ball.nii.gz --seed 21,19,18 --save mask,phi";
    desk.mask(&format!("{start} --threshold 90 --epsilon 40 --alpha 0.0625"), "lefohn");
    desk.mask(&format!("{start} --lower 50 --upper 130 --softness 40 --curvature 0.1875"), "bounds");
    assert_eq!(desk.volume("lefohn/phi.nii.gz").values, desk.volume("bounds/phi.nii.gz").values);
}

#[test]
fn every_kind_of_start_finds_the_same_ball() {
    let desk = Desk::new();
    let affine = Affine([[-1.0, 0.0, 0.0, 10.0], [0.0, 0.0, 1.0, -30.0], [0.0, 1.0, 0.0, 5.0]]);
    let grid = Grid::placed(SHAPE, affine);
    desk.scan_on("ct.nii.gz", &grid, |at| if in_ball(at, CENTRE, 12.0) { -800.0 } else { 40.0 });
    desk.scan_on("rough.nii.gz", &grid, |at| if in_ball(at, [24.0, 19.0, 18.0], 11.0) { 7.0 } else { 0.0 });
    desk.write("seeds.csv", "x_mm;y_mm;z_mm\n-11,0;-12;24\n");
    for (index, start) in
        ["--seed 25,19,18", "--seed-mm -11,-12,24,2.5", "--init rough.nii.gz", "--seeds seeds.csv"]
            .iter()
            .enumerate()
    {
        let mask =
            desk.mask(&format!("segment ct.nii.gz {start} --lower -1000 --upper -400"), &index.to_string());
        assert!(dice(&mask, |at| in_ball(at, CENTRE, 12.0)) > 0.99, "{start}");
    }
}

#[test]
fn the_mask_is_the_same_at_any_scale_and_spacing_counts() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(3);
    let inside = |at| distance(at, [21.0, 19.0, 7.0], [1.0, 1.0, 3.0]) < 14.0;
    desk.scan("thick.nii.gz", [45, 40, 15], |at| random.f32() * 90.0 + if inside(at) { 60.0 } else { 0.0 });
    let at = |spacing: &str| {
        desk.mask(&format!("segment thick.nii.gz --seed 21,19,7 --lower 75 --spacing {spacing}"), spacing)
    };
    let mask = at("1,1,3");
    assert!(dice(&mask, inside) > 0.9);
    assert!(at("0.01,0.01,0.03").values == mask.values && at("1,1,1").values != mask.values);
    let ml = |folder| desk.report(folder)["volume_ml"].as_f64().unwrap();
    assert!((ml("1,1,3") / ml("0.01,0.01,0.03") / 1e6 - 1.0).abs() < 1e-5);
}

#[test]
fn whole_number_bounds_include_their_own_value() {
    let desk = Desk::new();
    for (value, window) in
        [(1.0, "--lower 1"), (255.0, "--lower 255 --smooth 0"), (5.0, "--lower 5 --upper 5 --smooth 0")]
    {
        desk.scan("two.nii.gz", SHAPE, |at| if in_ball(at, CENTRE, 12.0) { value } else { 0.0 });
        let mask = desk
            .mask(&format!("segment two.nii.gz --seed 21,19,18 {window} --curvature 0.2 --overwrite"), "out");
        assert!(dice(&mask, |at| in_ball(at, CENTRE, 12.0)) > 0.995, "{window}");
    }
}

#[test]
fn voxels_that_are_not_finite_stay_outside_and_poison_nothing() {
    let desk = Desk::new();
    let gap = |at: [usize; 3]| {
        [([22, 19, 18], f32::NAN), ([15, 19, 18], f32::INFINITY), ([21, 26, 18], f32::NEG_INFINITY)]
            .into_iter()
            .find(|gap| gap.0 == at)
    };
    desk.scan("gaps.nii.gz", SHAPE, |at| {
        gap(at).map_or(if in_ball(at, CENTRE, 12.0) { 100.5 } else { 0.0 }, |gap| gap.1)
    });
    let mask = desk.mask("segment gaps.nii.gz --seed 21,19,18,8 --lower 50 --curvature 1 --fill-holes --save mask,phi,overview", "out");
    assert!(mask.region.voxels().all(|at| gap(at).is_none() || mask.get(at) == 0.0));
    assert!(dice(&mask, |at| in_ball(at, CENTRE, 12.0)) > 0.97);
    assert!(desk.volume("out/phi.nii.gz").values.iter().all(|value| value.abs() <= 2.0));
    desk.refuses("segment gaps.nii.gz --seed 22,19,18 --lower 50", "has the value NaN");
}

#[test]
fn troubled_runs_write_their_outputs_and_exit_3() {
    let desk = Desk::new();
    desk.scan("speck.nii.gz", SHAPE, |at| if in_ball(at, CENTRE, 3.0) { 100.0 } else { 0.0 });
    for (job, status, message) in [
        (
            "segment ball.nii.gz --seed 21,19,18,1 --lower 50 --curvature 3",
            "vanished",
            "seed 21,19,18 (value 100) vanished",
        ),
        ("segment speck.nii.gz --seed 21,19,18,3 --lower 50 --curvature 0.2", "unmoved", "did not grow"),
        ("segment ball.nii.gz --seed 21,19,18 --lower -50", "leaked", "flooded the scan"),
        ("segment ball.nii.gz --seed 21,19,18 --lower 50 --max-volume 2", "leaked", "--max-volume"),
    ] {
        desk.run(&format!("{job} -o out --overwrite --save mask,phi,speed,slices,overview,surface"))
            .expect(3, message);
        assert_eq!(desk.report("out")["status"], status);
        assert!(desk.path("out/mask.nii.gz").exists() && desk.path("out/overview.png").exists());
    }
}

#[test]
fn a_number_of_steps_is_ok_even_if_it_is_zero() {
    let desk = Desk::new();
    for steps in [0, 7] {
        desk.mask(&format!("{BALL_JOB} --iterations {steps} --overwrite"), "out");
        let report = desk.report("out");
        assert_eq!(
            (report["iterations"].as_u64(), report["stopped_by"].as_str()),
            (Some(steps), Some("iterations"))
        );
    }
}

#[test]
fn wrong_usage_names_its_cause_and_writes_nothing() {
    let desk = Desk::new();
    desk.scan("other.nii.gz", [10, 10, 10], |_| 1.0);
    desk.scan("empty.nii.gz", SHAPE, |_| 0.0);
    desk.scan("soft.nii.gz", SHAPE, |_| 0.5);
    for (flags, message) in [
        ("--lower 50", "nothing to start from"),
        ("--seed 45,19,18 --lower 50", "outside the scan of 45x40x37"),
        ("--seed -1,19,18 --lower 50", "outside the scan"),
        ("--seed-mm 500,0,0 --lower 50", "at 500,0,0 mm"),
        ("--seed 1,2 --lower 50", "three parts"),
        ("--seed 21,19,18,0 --lower 50", "above 0"),
        ("--seed 2,2,2 --lower 50", "has the value 0"),
        ("--seed 21,19,18 --lower 50 --upper 10", "swap them"),
        ("--seed 21,19,18 --lower nan", "not a finite number"),
        ("--seed 21,19,18 --lower 50 --threshold 3 --epsilon 1", "cannot be used with"),
        ("--seed 21,19,18 --threshold 3", "--epsilon"),
        ("--seed 21,19,18 --lower 50 --curvature -1", "from 0 to"),
        ("--seed 21,19,18 --lower 50 --spacing 1,1,1000", "fronts would freeze"),
        ("--seed 21,19,18 --lower 50 --smooth 1e9", "from 0 to"),
        ("--seed 21,19,18 --lower 50 --box 0:45,0:9,0:9", "0:44,0:39,0:36"),
        ("--seed 21,19,18 --lower 50 --box 0:9,0:9,0:9", "outside --box"),
        ("--seed 21,19,18 --lower 50 --exclude ball.nii.gz", "--exclude"),
        ("--seed 21,19,18 --lower 50 --device gpu", "cuda:N"),
        ("--init other.nii.gz --lower 50", "10x10x10"),
        ("--init empty.nii.gz --lower 50", "is empty"),
        ("--init-labels soft.nii.gz --lower 50", "whole numbers"),
        ("--init absent.nii.gz --lower 50", "absent.nii.gz"),
    ] {
        desk.refuses(&format!("segment ball.nii.gz {flags}"), message);
    }
}

#[test]
fn without_a_spacing_sizes_are_in_voxels_and_millimetres_are_refused() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("stack")).unwrap();
    for z in 0..SHAPE[2] {
        let value = |x: u32, y: u32| {
            image::Luma([if in_ball([x as usize, y as usize, z], CENTRE, 12.0) { 40_000_u16 } else { 300 }])
        };
        image::ImageBuffer::from_fn(45, 40, value).save(desk.path(&format!("stack/s{z}.png"))).unwrap();
    }
    let job = "segment stack --seed 21,19,18 --lower 20000";
    desk.run(&format!("{job} -o out")).expect(0, "no voxel size");
    assert!(desk.report("out")["volume_ml"].is_null());
    assert!(dice(&desk.volume("out/mask.nii.gz"), |at| in_ball(at, CENTRE, 12.0)) > 0.99);
    for flag in ["--max-volume 5", "--max-distance 5", "--seed-mm 21,19,18"] {
        desk.refuses(&format!("{job} {flag}"), "--spacing");
    }
}

#[test]
fn a_flag_of_another_model_is_refused() {
    let desk = Desk::new();
    for (flags, message) in [
        ("--lower 50 --pick -1", "--pick applies only"),
        ("--softness 5", "--softness applies only"),
        ("--reach 2", "--model region"),
        ("--balloon -1", "--model edge"),
        ("--model edge --upper 9", "--upper applies only"),
        ("--model region --threshold 9 --epsilon 1", "--threshold applies only"),
        ("--pick -3", "from -2 to 2"),
    ] {
        desk.refuses(&format!("segment ball.nii.gz --seed 21,19,18 {flags}"), message);
    }
}
