//! Leak controls and labels, on two balls joined by a bridge.

use crate::support::distance;
use crate::{Desk, dice, in_ball};

const SHAPE: [usize; 3] = [64, 32, 32];
const LEFT: [f64; 3] = [15.0, 16.0, 16.0];
const RIGHT: [f64; 3] = [47.0, 16.0, 16.0];
const JOB: &str = "segment pair.nii.gz --lower 50 --curvature 0.2";

fn desk(bridge: f64) -> Desk {
    let desk = Desk::new();
    let on_bridge =
        |at: [usize; 3]| (15..47).contains(&at[0]) && in_ball(at, [at[0] as f64, 16.0, 16.0], bridge);
    desk.scan("pair.nii.gz", SHAPE, |at| {
        if in_ball(at, LEFT, 11.0) || in_ball(at, RIGHT, 11.0) || on_bridge(at) { 100.0 } else { 0.0 }
    });
    desk
}

#[test]
fn each_control_keeps_the_region_out_of_the_other_ball() {
    let desk = desk(2.0);
    desk.scan("wall.nii.gz", SHAPE, |at| f32::from(at[0] == 28));
    assert_eq!(desk.mask(&format!("{JOB} --seed 15,16,16"), "leaky").get([47, 16, 16]), 1.0);
    for control in ["--exclude wall.nii.gz", "--box 1:27,2:31,0:30", "--max-distance 12.5", "--open 4"] {
        let mask = desk.mask(&format!("{JOB} --seed 15,16,16 {control} --overwrite"), "out");
        assert!(dice(&mask, |at| in_ball(at, LEFT, 11.0)) > 0.99, "{control}");
        assert!(mask.bounds_of(|label| label > 0.0).end[0] <= 29, "{control}");
    }
    let both = desk.mask(&format!("{JOB} --seed 15,16,16 --seed 47,16,16 --open 4"), "both");
    assert!(both.get([47, 16, 16]) == 1.0 && both.get([31, 16, 16]) == 0.0);
}

#[test]
fn barriers_hold_at_any_weight_even_when_they_start_inside() {
    let desk = desk(9.0);
    let barred = |at: [usize; 3]| at == [17, 16, 16] || at[0] == 22;
    desk.scan("barred.nii.gz", SHAPE, |at| f32::from(barred(at)));
    for (weight, steps) in [(0.0, 100), (1.0, 0), (2.0, 40), (20.0, 30)] {
        let job = format!(
            "segment pair.nii.gz --lower 50 --seed 15,16,16,11 --curvature {weight} --iterations {steps} --overwrite"
        );
        let mask = desk.mask(&format!("{job} --exclude barred.nii.gz --max-distance 9 --fill-holes"), "out");
        assert_eq!(mask.get([12, 16, 16]), 1.0);
        assert!(
            mask.region
                .voxels()
                .all(|at| mask.get(at) == 0.0 || !barred(at) && distance(at, LEFT, [1.0; 3]) <= 9.0)
        );
    }
}

#[test]
fn a_box_cuts_the_memory_planned() {
    let desk = Desk::new();
    desk.scan("pair.nii.gz", [128; 3], |at| 100.0 * f32::from(in_ball(at, LEFT, 11.0)));
    let planned = |flags: &str| {
        desk.mask(&format!("{JOB} --seed 15,16,16 --device cpu --threads 1 --overwrite {flags}"), "out");
        desk.report("out")["memory"]["planned_host_bytes"].as_u64().unwrap()
    };
    assert!(planned("") - planned("--box 0:31,0:31,0:31") >= 8 * 128 * 128 * 128);
}

#[test]
fn holes_are_filled_but_bays_are_not() {
    let desk = Desk::new();
    let in_bay = |at: [usize; 3]| at[0] < 12 && in_ball(at, [at[0] as f64, 16.0, 16.0], 3.0);
    let solid = |at| in_ball(at, LEFT, 13.0) && !in_bay(at);
    desk.scan("shell.nii.gz", SHAPE, |at| {
        if solid(at) && !in_ball(at, [20.0, 16.0, 16.0], 3.5) { 100.0 } else { 0.0 }
    });
    let job = "segment shell.nii.gz --seed 15,24,16 --lower 50 --curvature 0.2";
    assert_eq!(desk.mask(job, "hollow").get([20, 16, 16]), 0.0);
    let filled = desk.mask(&format!("{job} --fill-holes"), "filled");
    assert!(filled.get([20, 16, 16]) == 1.0 && filled.get([9, 16, 16]) == 0.0 && dice(&filled, solid) > 0.99);
    let between = (desk.report("hollow")["volume_ml"].as_f64().unwrap()
        + desk.report("filled")["volume_ml"].as_f64().unwrap())
        / 2.0;
    desk.run(&format!("{job} --fill-holes --max-volume {between} -o over"))
        .expect(3, "when its holes were filled");
    assert_eq!(desk.report("filled")["voxels"], filled.count(|label| label > 0.0));
}

#[test]
fn with_no_neck_between_them_labels_meet_near_midway() {
    let desk = Desk::new();
    desk.scan("cone.nii.gz", SHAPE, |at| {
        100.0 * f32::from(in_ball(at, [at[0] as f64, 16.0, 16.0], 8.0 + at[0] as f64 / 32.0))
    });
    desk.write("two.csv", "x,y,z,label\n10,16,16,1\n54,16,16,2\n");
    let labels = desk.mask("segment cone.nii.gz --lower 50 --seeds two.csv", "out");
    assert_eq!([22, 42].map(|x| labels.get([x, 16, 16])), [1.0, 2.0]);
}

#[test]
fn a_seed_that_is_lost_beside_others_is_named() {
    let desk = Desk::new();
    desk.scan("unequal.nii.gz", SHAPE, |at| {
        100.0 * f32::from(in_ball(at, LEFT, 11.0) || in_ball(at, RIGHT, 4.0))
    });
    for flags in ["--curvature 0.2 --open 5", "--curvature 1.5"] {
        let job = format!(
            "segment unequal.nii.gz --lower 50 --seed 15,16,16 --seed 47,16,16 {flags} --overwrite -o out"
        );
        desk.run(&job).expect(3, "problem  seed 47,16,16 (value 100) vanished");
    }
}

#[test]
fn touching_objects_part_at_their_neck_whatever_the_order_of_the_seeds() {
    let desk = desk(6.0);
    desk.write("one.csv", "x,y,z,label\n7,16,16,3\n45,18,16,700\n");
    desk.write("other.csv", "x,y,z,label\n45,18,16,700\n7,16,16,3\n");
    let labels = desk.mask(&format!("{JOB} --seeds one.csv"), "one");
    assert!(labels.values == desk.mask(&format!("{JOB} --seeds other.csv"), "other").values);
    let expected =
        |at| if in_ball(at, LEFT, 10.0) { Some(3.0) } else { in_ball(at, RIGHT, 10.0).then_some(700.0) };
    assert!(labels.region.voxels().all(|at| expected(at).is_none_or(|label| labels.get(at) == label)));
    assert_eq!(desk.report("one")["labels"][1]["voxels"], labels.count(|label| label == 700.0));

    desk.scan("map.nii.gz", SHAPE, |at| {
        if in_ball(at, LEFT, 3.0) { 3.0 } else { 700.0 * f32::from(in_ball(at, RIGHT, 3.0)) }
    });
    let from_map = desk.mask(&format!("{JOB} --init-labels map.nii.gz"), "map");
    assert!(from_map.region.voxels().all(|at| expected(at).is_none_or(|label| from_map.get(at) == label)));
}
