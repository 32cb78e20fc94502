use isofront::formats::Selection;

use crate::scratch::*;

/// Later fields replace the ones given here.
pub fn file(fields: &str, data_file: &str, data: &[u8]) -> Vec<u8> {
    let usual = "ObjectType = Image\r\nNDims = 3\r\nDimSize = 5 4 3\r\nElementType = MET_USHORT";
    [format!("{usual}\r\n{fields}\r\nElementDataFile = {data_file}\r\n").as_bytes(), data].concat()
}

pub const PLACE: &str = "TransformMatrix = 0 1 0 -1 0 0 0 0 1\nOffset = 7 8 9\nElementSpacing = 2 3 4";

#[test]
fn the_matrix_lists_each_axis_in_lps() {
    let scratch = Scratch::new();
    let path = scratch.file("scan.mha", file(PLACE, "LOCAL", &little_endian(&ramp())));
    let grid = assert_ramp(&path, &Selection::default());
    assert_affine(&grid, [[0.0, 3.0, 0.0, -7.0], [-2.0, 0.0, 0.0, -8.0], [0.0, 0.0, 4.0, 9.0]]);
}

#[test]
fn each_storage_gives_the_voxels() {
    let raw = little_endian(&ramp());
    for (fields, data) in [
        ("ElementByteOrderMSB = True", big_endian(&ramp())),
        ("CompressedData = True", zlib(&raw)),
        ("CompressedData = True", gzip(&raw)),
        ("HeaderSize = 4", [b"junk", &raw[..], b"junk"].concat()),
        ("HeaderSize = -1", [b"junk", &raw[..]].concat()),
        ("BinaryData = False", ramp().iter().flat_map(|value| format!("{value} ").into_bytes()).collect()),
    ] {
        let scratch = Scratch::new();
        scratch.file("scan.raw", data);
        assert_ramp(&scratch.file("scan.mhd", file(fields, "scan.raw", b"")), &Selection::default());
    }
}

#[test]
fn bad_headers_are_named() {
    for (fields, cause) in [
        ("DimSize = 5 0 3", "DimSize"),
        ("DimSize = 5 -4 3", "DimSize"),
        ("DimSize = 50000 40000 3000", "claims 12000000000000 bytes"),
        ("ElementSpacing = 1 0 1", "--spacing"),
        ("ElementSpacing = 1 -1 1", "--spacing"),
        ("ElementNumberOfChannels = 2", "--channel"),
        ("NDims = 4\nDimSize = 5 4 1 3", "--frame"),
        ("ObjectType = Tube", "Tube"),
    ] {
        assert_refused(&Scratch::new().file("scan.mha", file(fields, "LOCAL", &[0; 120])), &[cause]);
    }
}
