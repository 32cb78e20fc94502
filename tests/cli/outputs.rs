//! Pictures, the surface, the measures and `info`.

use std::collections::HashMap;
use std::f64::consts::PI;

use isofront::volume::{Affine, Grid};

use crate::{BALL_JOB, CENTRE, Desk, SHAPE, in_ball};

type Point = [f64; 3];

/// Checks that the mesh is closed, manifold and consistently wound. Gives its volume, area and centre.
fn inspect_stl(desk: &Desk, name: &str) -> (f64, f64, Point) {
    let bytes = std::fs::read(desk.path(name)).unwrap();
    assert_eq!(u32::from_le_bytes(bytes[80..84].try_into().unwrap()) as usize * 50, bytes.len() - 84);
    let (mut next_around, mut volume, mut area, mut moment) = (HashMap::new(), 0.0, 0.0, [0.0; 3]);
    for record in bytes[84..].chunks(50) {
        let [_, corners @ ..] = bytemuck::pod_read_unaligned::<[[u32; 3]; 4]>(&record[..48]);
        for turn in 0..3 {
            let [a, b, c] = [0, 1, 2].map(|step| corners[(turn + step) % 3]);
            assert!(a != b && next_around.insert((a, b), c).is_none(), "an edge is used twice the same way");
        }
        let [a, b, c] = corners.map(|corner| corner.map(|bits| f64::from(f32::from_bits(bits))));
        let normal = [0, 1, 2]
            .map(|i| [(i + 1) % 3, (i + 2) % 3])
            .map(|[j, k]| (b[j] - a[j]) * (c[k] - a[k]) - (b[k] - a[k]) * (c[j] - a[j]));
        let cone = (0..3).map(|axis| a[axis] * normal[axis]).sum::<f64>() / 6.0;
        volume += cone;
        area += normal.iter().map(|part| part * part).sum::<f64>().sqrt() / 2.0;
        (0..3).for_each(|axis| moment[axis] += cone * (a[axis] + b[axis] + c[axis]) / 4.0);
    }
    // The triangles around each vertex form one closed fan.
    let mut degrees = HashMap::new();
    next_around.keys().for_each(|(a, _)| *degrees.entry(*a).or_insert(0) += 1);
    for &(a, b) in next_around.keys() {
        let around =
            std::iter::successors(Some(next_around[&(a, b)]), |&at| (at != b).then(|| next_around[&(a, at)]));
        assert_eq!(around.count(), degrees[&a]);
    }
    (volume, area, moment.map(|sum| sum / volume))
}

#[test]
fn a_balls_mesh_is_closed_and_true_on_any_grid() {
    let desk = Desk::new();
    let (sin, cos) = 0.4_f64.sin_cos();
    for affine in [
        Affine([[0.8, 0.0, 0.0, 7.0], [0.0, 0.8, 0.0, -90.0], [0.0, 0.0, 2.4, 30.0]]),
        Affine([
            [cos, -sin, 0.0, 0.0],
            [sin * cos, cos * cos, -sin * 1.5, 4.0],
            [sin * sin, cos * sin, cos * 1.5, -3.0],
        ]),
        Affine([[-1.0, 0.0, 0.0, 50.0], [0.0, 1.2, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]]),
    ] {
        let (centre, radius) = (affine.apply([29.3, 30.2, 24.6]), 20.0);
        let depth = |at: [usize; 3]| {
            let point = affine.apply(at.map(|index| index as f64));
            radius - (0..3).map(|axis| (point[axis] - centre[axis]).powi(2)).sum::<f64>().sqrt()
        };
        desk.scan_on("smooth.nii.gz", &Grid::placed([60, 60, 50], affine), |at| depth(at) as f32);
        desk.mask("segment smooth.nii.gz --seed 29,30,24 --lower 0 --softness 3 --curvature 0.05 --smooth 0 --save mask,surface --overwrite", "out");
        let (volume, area, [left, posterior, superior]) = inspect_stl(&desk, "out/surface.stl");
        assert!((volume / (4.0 / 3.0 * PI * radius.powi(3)) - 1.0).abs() < 0.01, "{volume}");
        assert!((area / (4.0 * PI * radius.powi(2)) - 1.0).abs() < 0.01, "{area}");
        let label = &desk.report("out")["labels"][0];
        assert!((label["area_mm2"].as_f64().unwrap() / area - 1.0).abs() < 1e-4);
        for (axis, found) in [-left, -posterior, superior].into_iter().enumerate() {
            assert!(
                (found - centre[axis]).abs() < 0.02
                    && (label["centroid_mm"][axis].as_f64().unwrap() - centre[axis]).abs() < 0.1
            );
        }
    }
}

#[test]
fn the_mesh_of_noise_that_touches_every_border_is_manifold() {
    let desk = Desk::new();
    let mut random = fastrand::Rng::with_seed(4);
    desk.scan("labels.nii.gz", [17, 15, 13], |_| [0.0, 0.0, 1.0, 1.0, 2.0][random.usize(..5)]);
    for start in ["--init", "--init-labels"] {
        let ran = desk.run(&format!("segment labels.nii.gz {start} labels.nii.gz --lower 1 --iterations 0 --save surface --overwrite -o out"));
        assert!(matches!(ran.code, Some(0 | 3)), "{}", ran.stderr);
        assert!(
            inspect_stl(&desk, "out/surface.stl").0 > 0.4 * desk.report("out")["voxels"].as_f64().unwrap()
        );
    }
}

#[test]
fn the_report_measures_the_voxels_of_the_mask() {
    let desk = Desk::new();
    desk.scan("ramp.nii.gz", SHAPE, |at| if in_ball(at, CENTRE, 12.0) { 1e6 + at[1] as f32 } else { 0.0 });
    let (mask, scan) = (
        desk.mask("segment ramp.nii.gz --seed 21,19,18 --lower 9e5 --smooth 0", "out"),
        desk.volume("ramp.nii.gz"),
    );
    let values: Vec<f64> =
        mask.region.voxels().filter(|&at| mask.get(at) > 0.0).map(|at| scan.get(at).into()).collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let sd = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt();
    let label = &desk.report("out")["labels"][0];
    assert_eq!(label["voxels"], values.len());
    assert_eq!(label["bounding_box"], serde_json::json!(mask.bounds_of(|label| label > 0.0).inclusive()));
    assert_eq!(label["intensity"]["max"], values.iter().copied().fold(0.0, f64::max));
    for (key, expected) in [("mean", mean), ("sd", sd)] {
        assert!((label["intensity"][key].as_f64().unwrap() - expected).abs() < 1e-6, "{key}");
    }
}

/// The box around the outline: left, top, right and bottom, and the picture's size.
fn outline_in(desk: &Desk, name: &str) -> ([u32; 4], (u32, u32)) {
    let picture = image::open(desk.path(name)).unwrap().to_rgb8();
    let red = picture.enumerate_pixels().filter(|(_, _, pixel)| pixel[0] > 200 && pixel[1] < 100);
    let widen = |[left, top, right, bottom]: [u32; 4], (x, y, _)| {
        [left.min(x), top.min(y), right.max(x), bottom.max(y)]
    };
    (red.fold([u32::MAX, u32::MAX, 0, 0], widen), picture.dimensions())
}

#[test]
fn there_is_a_picture_of_each_slice_that_the_mask_touches() {
    let desk = Desk::new();
    let bounds = desk.mask(BALL_JOB, "out").bounds_of(|label| label > 0.0);
    let expected: Vec<_> =
        (bounds.start[2]..bounds.end[2]).map(|z| std::path::PathBuf::from(format!("z{z:04}.png"))).collect();
    assert_eq!(Vec::from_iter(desk.contents("out/slices").into_keys()), expected);
}

#[test]
fn a_ball_at_the_patients_front_right_is_drawn_round_at_the_top_left_however_it_is_stored() {
    let desk = Desk::new();
    for (shape, affine) in [
        ([80, 40, 30], Affine([[1.0, 0.0, 0.0, -40.0], [0.0, 2.0, 0.0, -40.0], [0.0, 0.0, 1.0, -15.0]])),
        ([80, 40, 30], Affine([[-1.0, 0.0, 0.0, 40.0], [0.0, -2.0, 0.0, 40.0], [0.0, 0.0, 1.0, -15.0]])),
        ([40, 80, 30], Affine([[0.0, 1.0, 0.0, -40.0], [-2.0, 0.0, 0.0, 40.0], [0.0, 0.0, 1.0, -15.0]])),
    ] {
        let is_inside = |[x, y, z]: Point| (x - 20.0).powi(2) + (y - 20.0).powi(2) + z * z < 160.0;
        desk.scan_on("turned.nii.gz", &Grid::placed(shape, affine), |at| {
            100.0 * f32::from(is_inside(affine.apply(at.map(|index| index as f64))))
        });
        desk.mask("segment turned.nii.gz --seed-mm 20,20,0 --lower 50 --overwrite", "out");
        let ([left, top, right, bottom], (width, height)) = outline_in(&desk, "out/slices/z0015.png");
        assert!(right < width / 2 && bottom < height / 2);
        assert!((f64::from(right - left) / f64::from(bottom - top) - 1.0).abs() < 0.1);
    }
}

#[test]
fn a_mask_is_uint8_unless_its_labels_need_more() {
    let desk = Desk::new();
    for (label, expected) in
        [(255, nifti::NiftiType::Uint8), (256, nifti::NiftiType::Uint16), (70_000, nifti::NiftiType::Uint32)]
    {
        desk.write("seeds.csv", &format!("x,y,z,label\n21,19,18,{label}\n"));
        let mask =
            desk.mask("segment ball.nii.gz --seeds seeds.csv --lower 50 --save mask --overwrite", "out");
        let header = nifti::NiftiHeader::from_file(desk.path("out/mask.nii.gz")).unwrap();
        assert_eq!(
            (header.data_type().unwrap(), header.scl_slope, mask.get([21, 19, 18])),
            (expected, 1.0, label as f32)
        );
    }
}

#[test]
fn info_describes_a_scan_and_draws_it() {
    let desk = Desk::new();
    let facts: serde_json::Value = serde_json::from_str(
        &desk.run("info ball.nii.gz --json --at 21,19,18 --preview p.png").expect(0, "").stdout,
    )
    .unwrap();
    assert_eq!(facts["shape"], serde_json::json!(SHAPE));
    assert_eq!(
        [&facts["min"], &facts["max"], &facts["value"], &facts["affine"][3][3]],
        [0.0, 100.0, 100.0, 1.0]
    );
    assert!(image::open(desk.path("p.png")).unwrap().width() > 1000);
    assert!(desk.run("info ball.nii.gz").expect(0, "").stdout.contains("45x40x37"));
    desk.run("info ball.nii.gz --at 45,0,0").expect(2, "outside the scan");
    desk.run("info ball.nii.gz --preview ball.nii.gz").expect(2, ".png");
    desk.run("info p.png --channel 0 --preview p.png").expect(2, "part of the scan");
}

#[test]
fn the_option_reference_and_completions_come_from_the_same_definitions_as_help() {
    let desk = Desk::new();
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/options.md")).unwrap();
    assert!(
        desk.run("reference").expect(0, "").stdout == page,
        "run: cargo run -- reference > docs/options.md"
    );
    for shell in ["bash", "zsh", "fish"] {
        assert!(desk.run(&format!("completions {shell}")).expect(0, "").stdout.contains("max-distance"));
    }
}
