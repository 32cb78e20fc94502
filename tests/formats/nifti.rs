use isofront::formats::{Selection, open};

use crate::scratch::*;

const DIM: usize = 40;
const DATATYPE: usize = 70;
const PIXDIM: usize = 76;
const VOX_OFFSET: usize = 108;
const SCL_SLOPE: usize = 112;
const UNITS: usize = 123;
const QFORM_CODE: usize = 252;
const QUATERN_B: usize = 256;
const SROW_X: usize = 280;
const MAGIC: usize = 344;

/// A little-endian NIfTI-1 header for the ramp.
pub struct Header(Vec<u8>);

impl Header {
    pub fn new() -> Self {
        let header =
            Self(vec![0; 352]).set(0, &[348i32]).set(DIM, &[3i16, 5, 4, 3]).set(DATATYPE, &[512i16, 16]);
        header.set(PIXDIM, &[1f32, 2.0, 3.0, 4.0]).set(VOX_OFFSET, &[352f32]).set(MAGIC, b"n+1\0")
    }

    fn set<T: bytemuck::Pod>(mut self, offset: usize, values: &[T]) -> Self {
        self.0[offset..][..size_of_val(values)].copy_from_slice(bytemuck::cast_slice(values));
        self
    }

    /// A quarter turn about z in the qform, and other steps and a shear in the sform.
    pub fn with_forms(self, qform_code: i16, sform_code: i16) -> Self {
        self.set(QFORM_CODE, &[qform_code, sform_code])
            .set(QUATERN_B, &[0.0, 0.0, 0.5f32.sqrt(), 7.0, 8.0, 9.0])
            .set(SROW_X, &[-2f32, 0.0, 0.0, 1.0, 0.0, 3.0, 1.0, 2.0, 0.0, 0.0, 4.0, 3.0])
    }

    pub fn file(self) -> Vec<u8> {
        [self.0, little_endian(&ramp())].concat()
    }
}

#[test]
fn contents_count_and_names_do_not() {
    let (scratch, plain) = (Scratch::new(), Header::new().file());
    let two_members = [gzip(&plain[..100]), gzip(&plain[100..400]), gzip(&plain[400..]), vec![0; 9]].concat();
    for (name, bytes) in
        [("sub.01.nii", &plain), ("X.NII.GZ", &gzip(&plain)), ("a.nii", &two_members), ("b.nii.gz", &plain)]
    {
        let grid = assert_ramp(&scratch.file(name, bytes), &Selection::default());
        assert_eq!((grid.spacing, grid.affine), (Some([2.0, 3.0, 4.0]), None));
    }
}

#[test]
fn padding_before_the_voxels_is_skipped() {
    let mut padded = Header::new().set(VOX_OFFSET, &[400f32]);
    padded.0.resize(400, 0xaa);
    for header in [padded, Header::new().set(VOX_OFFSET, &[0f32])] {
        assert_ramp(&Scratch::new().file("scan.nii", header.file()), &Selection::default());
    }
}

#[test]
fn a_pair_opens_by_either_name() {
    for (magic, [header_name, image_name]) in
        [(b"ni1\0", ["A.B.HDR", "A.B.IMG"]), (&[0; 4], ["a.hdr", "a.img"]), (b"ni1\0", ["a.hdr", "a.img.gz"])]
    {
        let scratch = Scratch::new();
        let header =
            scratch.file(header_name, &Header::new().set(MAGIC, magic).set(VOX_OFFSET, &[0f32]).0[..348]);
        assert_refused(&header, &["img", "missing"]);
        let voxels = little_endian(&ramp());
        let image = scratch.file(image_name, if image_name.ends_with("gz") { gzip(&voxels) } else { voxels });
        for path in [&header, &image] {
            assert_ramp(path, &Selection::default());
            assert!([&header, &image].iter().all(|file| opened(path).files().contains(file)));
        }
    }
}

#[test]
fn a_slope_of_zero_or_nan_means_no_scaling() {
    for (slope, first_value) in [(0.0, 3.0), (f32::NAN, 3.0), (-0.5, 98.5)] {
        let scratch = Scratch::new();
        let path = scratch.file("scan.nii", Header::new().set(SCL_SLOPE, &[slope, 100.0]).file());
        assert_eq!(opened(&path).read().unwrap().exact_value([0; 3]), first_value);
    }
}

#[test]
fn the_sform_wins_and_a_disagreement_is_noted() {
    let scratch = Scratch::new();
    let both = opened(&scratch.file("both.nii", Header::new().with_forms(1, 2).file()));
    assert_affine(both.grid(), [[-2.0, 0.0, 0.0, 1.0], [0.0, 3.0, 1.0, 2.0], [0.0, 0.0, 4.0, 3.0]]);
    assert_eq!(both.notes(), ["qform and sform disagree; the sform was used"]);

    let mirrored_metres = Header::new().with_forms(1, 0).set(PIXDIM, &[-1f32]).set(UNITS, &[1u8]);
    let mut grid = opened(&scratch.file("qform.nii", mirrored_metres.file())).grid().clone();
    assert_eq!(grid.spacing, Some([2000.0, 3000.0, 4000.0]));
    grid.affine = grid.affine.map(|affine| affine.times(0.001));
    assert_affine(&grid, [[0.0, -3.0, 0.0, 7.0], [2.0, 0.0, 0.0, 8.0], [0.0, 0.0, -4.0, 9.0]]);
}

#[test]
fn a_pixdim_that_the_sform_contradicts_gives_way() {
    let scratch = Scratch::new();
    let source =
        opened(&scratch.file("scan.nii", Header::new().with_forms(0, 1).set(PIXDIM, &[1f32, 1.0]).file()));
    assert_eq!(source.grid().spacing, Some([2.0, 3.0, 4.0]));
    assert!(source.notes()[0].contains("pixdim"));
}

#[test]
fn a_bad_spacing_is_refused_until_one_is_given() {
    for bad in [0.0, -2.0, f32::NAN, f32::INFINITY] {
        let scratch = Scratch::new();
        let path = scratch.file("scan.nii", Header::new().with_forms(1, 0).set(PIXDIM, &[1.0, bad]).file());
        assert_refused(&path, &["spacing", "--spacing"]);
        let grid = assert_ramp(&path, &spacing([5.0, 6.0, 7.0]));
        assert_affine(&grid, [[0.0, -6.0, 0.0, 7.0], [5.0, 0.0, 0.0, 8.0], [0.0, 0.0, 7.0, 9.0]]);
    }
}

#[test]
fn frames_and_channels_must_be_chosen() {
    let scratch = Scratch::new();
    let header = Header::new().set(DIM, &[5i16, 5, 4, 3, 3, 2]).0;
    let whole = [header, vec![0; 4 * 120], little_endian(&ramp()), vec![0; 120]].concat();
    for path in [scratch.file("5d.nii", &whole), scratch.file("5d.nii.gz", gzip(&whole))] {
        assert_refused(&path, &["3 frames", "--frame", "0 to 2"]);
        assert_input_error(open(&path, &frame(3)), &["no frame 3"]);
        assert_input_error(open(&path, &frame(1)), &["2 channels", "--channel"]);
        assert_ramp(&path, &Selection { channel: Some(1), ..frame(1) });
    }
    assert_input_error(open(&scratch.file("3d.nii", Header::new().file()), &frame(1)), &["one frame only"]);
}

#[test]
fn colour_whose_channels_are_equal_is_grey() {
    let scratch = Scratch::new();
    let mut file = Header::new().set(DATATYPE, &[2304i16, 32]).0;
    file.extend((0..60).flat_map(|grey| [grey, grey, grey, 255]));
    assert_eq!(opened(&scratch.file("grey.nii", &file)).read().unwrap().exact_value([4, 3, 2]), 59.0);
    file[352 + 4 * 30 + 1] = 0;
    assert_refused(&scratch.file("colour.nii", &file), &["colour", "--channel"]);
}

#[test]
fn damage_is_named() {
    let mut bad_checksum = gzip(&[Header::new().file(), vec![0; 1 << 20]].concat());
    let checksum = bad_checksum.len() - 8;
    bad_checksum[checksum] ^= 1;
    let terabytes = Header::new().set(DIM, &[3i16, 32767, 32767, 32767]).file();
    for (bytes, cause) in [
        (bad_checksum, "damaged"),
        (gzip(&terabytes), "claims 70362301923326 bytes"),
        (terabytes, "claims 70362301923326 bytes"),
        (Header::new().set(DIM, &[3i16, 5, 0]).file(), "not all positive"),
        (Header::new().set(DIM, &[3i16, -5]).file(), "not all positive"),
        (Header::new().set(DATATYPE, &[32i16]).file(), "complex"),
        (Header::new().set(QFORM_CODE, &[0i16, 1]).file(), "do not span a volume"),
        (Vec::new(), "empty"),
    ] {
        assert_refused(&Scratch::new().file("scan.nii", bytes), &[cause]);
    }
}
