use isofront::formats::{Selection, open};

use crate::scratch::*;

/// Later fields replace the ones given here.
pub fn file(fields: &str, data: &[u8]) -> Vec<u8> {
    let usual = "NRRD0005\n# sizes: 1\ntype: unsigned short int\ndimension: 3\nsizes: 5 4 3\nendian: little\nencoding: raw";
    [format!("{usual}\nsizes:=a key\n{fields}\n\n").as_bytes(), data].concat()
}

pub const DIRECTIONS: &str = "space directions: (0,2,0) (3, 0, 0) (0,1,4)\nspace origin: (7,8,9)";

#[test]
fn each_encoding_and_skip_gives_the_voxels() {
    let raw = little_endian(&ramp());
    let text = ramp().iter().map(|value| format!("{value}\r\n")).collect::<String>();
    let mut bzipped = Vec::new();
    std::io::copy(&mut bzip2::read::BzEncoder::new(&raw[..], bzip2::Compression::fast()), &mut bzipped)
        .unwrap();
    for (fields, data) in [
        ("endian: big", big_endian(&ramp())),
        ("encoding: gz", gzip(&raw)),
        ("encoding: bzip2", bzipped),
        ("encoding: ASCII", text.into_bytes()),
        ("byte skip: -1", [b"junk", &raw[..]].concat()),
        (
            "encoding: gzip\nlineskip: 2\nbyte skip: 3",
            [b"a\nb\n".to_vec(), gzip(&[b"abc", &raw[..]].concat())].concat(),
        ),
    ] {
        let scratch = Scratch::new();
        assert_ramp(&scratch.file("attached.nrrd", file(fields, &data)), &Selection::default());
        let header =
            scratch.file("detached.nhdr", file(&format!("{fields}\ndata file: sub/the data.raw"), b""));
        assert_refused(&header, &["the data.raw"]);
        scratch.file("sub/the data.raw", data);
        assert_eq!(assert_ramp(&header, &Selection::default()).spacing, None);
    }
}

#[test]
fn each_space_is_turned_into_ras() {
    let grid_with = |fields: &str| {
        assert_ramp(
            &Scratch::new().file("scan.nrrd", file(fields, &little_endian(&ramp()))),
            &Selection::default(),
        )
    };
    for (space, x, y) in
        [("left-posterior-superior", -1.0, -1.0), ("LAS", -1.0, 1.0), ("right-anterior-superior", 1.0, 1.0)]
    {
        let grid = grid_with(&format!("space: {space}\n{DIRECTIONS}\nspace units: \"cm\" \"mm\" \"mm\""));
        assert_affine(
            &grid,
            [[0.0, 30.0 * x, 0.0, 70.0 * x], [2.0 * y, 0.0, y, 8.0 * y], [0.0, 0.0, 4.0, 9.0]],
        );
    }
    let unoriented = grid_with(&format!("space dimension: 3\n{DIRECTIONS}"));
    assert_eq!((unoriented.spacing, unoriented.affine), (Some([2.0, 3.0, 17f64.sqrt()]), None));
    assert_eq!(
        grid_with("spacings: 1 2 4\nunits: \"microns\" \"um\" \"mm\"").spacing,
        Some([0.001, 0.002, 4.0])
    );
}

#[test]
fn an_axis_outside_space_is_chosen_from_wherever_it_lies() {
    let scratch = Scratch::new();
    let interleaved = little_endian(&ramp().into_iter().flat_map(|value| [0, value]).collect::<Vec<_>>());
    let first = |kind| {
        let directions = "space directions: none (1,0,0) (0,1,0) (0,0,1)";
        file(
            &format!(
                "dimension: 4\nsizes: 2 5 4 3\nspace: LPS\n{directions}\nkinds: {kind} domain domain domain"
            ),
            &interleaved,
        )
    };
    assert_ramp(&scratch.file("sequence.nrrd", first("list")), &frame(1));
    assert_ramp(
        &scratch.file("vector.nrrd", first("vector")),
        &Selection { channel: Some(1), ..Selection::default() },
    );

    let stacked = [vec![0; 120], little_endian(&ramp())].concat();
    let last = scratch
        .file("time.nrrd", file("dimension: 4\nsizes: 5 4 3 2\nkinds: space space space time", &stacked));
    assert_input_error(open(&last, &Selection::default()), &["2 frames"]);
    assert_ramp(&last, &frame(1));
}

#[test]
fn bad_headers_are_named() {
    for (fields, cause) in [
        ("sizes: 5 0 3", "sizes"),
        ("sizes: 5 -4 3", "sizes"),
        ("sizes: 50000 40000 3000\nencoding: gzip", "claims 12000000000000 bytes"),
        ("spacings: 1 0 1", "--spacing"),
        ("spacings: 1 -1 1", "--spacing"),
        ("type: block", "type"),
        ("encoding: hex", "hex"),
        ("encoding: text", "cut short"),
        ("data file: slice%03d.raw 0 2 1", "list of files"),
        ("dimension: 4\nsizes: 5 2 2 3", "kinds"),
        ("dimension: 4\nsizes: 5 2 2 3\nkinds: domain list domain domain", "4 axes"),
    ] {
        assert_refused(&Scratch::new().file("scan.nrrd", file(fields, &[b' '; 120])), &[cause]);
    }
}
