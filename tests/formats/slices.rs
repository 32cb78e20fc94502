use isofront::formats::{Selection, open};

use crate::scratch::*;

pub fn png(width: u32, values: &[u16]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, values.len() as u32 / width);
    encoder.set_depth(png::BitDepth::Sixteen);
    encoder.write_header().unwrap().write_image_data(&big_endian(values)).unwrap();
    bytes
}

/// A folder in which the first three names hold the ramp's slices, and the others zeros.
fn folder(names: &[&str]) -> Scratch {
    let (scratch, ramp) = (Scratch::new(), ramp());
    for (index, name) in names.iter().enumerate() {
        scratch.file(name, png(5, ramp.chunks(20).nth(index).unwrap_or(&[0; 20])));
    }
    scratch
}

#[test]
fn slices_are_in_numeric_order_whatever_else_their_names_hold() {
    for names in [
        ["9.png", "10.png", "11.png"],
        ["rat7_z099_c2.png", "Rat7_z100_c2.PNG", "rat7_z101_c2.png"],
        ["at 1735 z0.png", "at 1802 z1.png", "at 1811 z2.png"],
        ["z0 at 1735.png", "z1 at 1802.png", "z2 at 1811.png"],
    ] {
        assert_eq!(assert_ramp(folder(&names).path(), &Selection::default()).spacing, None);
    }
}

#[test]
fn stray_files_are_passed_over() {
    let scratch = folder(&["s1.png", "s2.png", "s3.png", "preview.png", "s_spr2.png"]);
    for name in [".DS_Store", "._s1.png", "._s2.png", "Thumbs.db", "scan.log", "old/s4.png"] {
        scratch.file(name, "not a picture");
    }
    assert_ramp(scratch.path(), &Selection::default());
    let source = opened(scratch.path());
    assert_eq!(source.files().len(), 3);
    assert!(source.notes()[0].ends_with("preview.png, s_spr2.png"));
}

#[test]
fn faults_in_a_series_name_the_files() {
    assert_refused(folder(&["s1.png", "s2.png", "s4.png"]).path(), &["gap", "s2.png", "s4.png"]);
    assert_refused(folder(&["s1.png", "s3.png"]).path(), &["gap", "s1.png", "s3.png"]);
    assert_refused(folder(&["s1.png", "s2.png", "s02.png"]).path(), &["same number", "s2.png", "s02.png"]);
    assert_refused(folder(&["top.png", "bottom.png"]).path(), &["not numbered", "top.png"]);
    assert_refused(folder(&[]).path(), &["no DICOM images"]);

    let scratch = folder(&["s1.png", "s2.png"]);
    scratch.file("s3.png", png(4, &[0; 20]));
    assert_refused(scratch.path(), &["s1.png is 5x4", "s3.png is 4x5"]);
}

#[test]
fn two_series_need_a_choice() {
    let scratch = folder(&["z1_c1.png", "z2_c1.png", "z3_c1.png", "z1_c0.png", "z2_c0.png", "z3_c0.png"]);
    assert_refused(scratch.path(), &["2 series", "--series", "z{z}_c0.png", "z1_c1.png"]);
    assert_ramp(scratch.path(), &series("z{z}_c1.png"));
    assert_eq!(open(scratch.path(), &series("z1_c{z}.png")).unwrap().grid().shape, [5, 4, 2]);
    assert_input_error(open(scratch.path(), &series("other")), &["no slice matches"]);
}

#[test]
fn a_slice_whose_other_number_differs_is_not_dropped_as_a_stray() {
    let scratch = folder(&["z1_1735.png", "z2_1735.png", "z3_1736.png"]);
    assert_refused(scratch.path(), &["2 series", "z3_1736.png"]);
    assert_ramp(scratch.path(), &series("z{z}_*.png"));
}

#[test]
fn an_export_of_every_tenth_slice_is_read_with_a_note() {
    let scratch = folder(&["s0.png", "s10.png", "s20.png", "s30.png"]);
    assert_eq!(opened(scratch.path()).notes(), ["the slices' numbers rise in steps of 10"]);
}
