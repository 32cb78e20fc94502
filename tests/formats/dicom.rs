use std::collections::BTreeMap;

use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use isofront::formats::{Selection, open};

use crate::scratch::*;

/// ITU-T T.87, H.3: a 4x4 image of 8 bits.
pub const JPEG_LS_EXAMPLE: &[u8] =
    b"\xff\xd8\xff\xf7\0\x0b\x08\0\x04\0\x04\x01\x01\x11\0\xff\xda\0\x08\x01\x01\0\0\0\0\
    \xc0\0\0\x6c\x80\x20\x8e\x01\xc0\0\0\x57\x40\0\0\x6e\xe6\0\0\x01\xbc\x18\0\0\x05\xd8\0\0\x91\x60\xff\xd9";

/// The squares of 0 to 99, modulo 251, as 10x10 pixels. From OpenJPEG's
/// `opj_compress -n 3 -M 63 -d 3,1 -t 8,16 -c [8,8] -p RPCL -SOP -EPH`.
pub const JPEG_2000_REVERSIBLE: &[u8] = include_bytes!("reversible.j2k");
/// The same from `opj_compress -n 3 -I -b 4,4 -r 2,1`.
pub const JPEG_2000_IRREVERSIBLE: &[u8] = include_bytes!("irreversible.j2k");

pub fn jpeg_2000(stream: &[u8]) -> Image {
    Image::slice(0).size(10, 10, 8).compressed(uids::JPEG2000, stream)
}

/// A file in explicit little-endian syntax.
#[derive(Clone)]
pub struct Image(BTreeMap<Tag, Vec<u8>>);

impl Image {
    /// Slice `z` of the ramp: sagittal, with the slices 4 mm apart.
    pub fn slice(z: usize) -> Self {
        Self(BTreeMap::new())
            .text(tags::MEDIA_STORAGE_SOP_CLASS_UID, uids::CT_IMAGE_STORAGE)
            .text(tags::TRANSFER_SYNTAX_UID, uids::EXPLICIT_VR_LITTLE_ENDIAN)
            .text(tags::SERIES_DESCRIPTION, "Jane Doe's head")
            .text(tags::SERIES_NUMBER, "2")
            .text(tags::INSTANCE_NUMBER, &(z + 1).to_string())
            .text(tags::IMAGE_ORIENTATION_PATIENT, "0\\1\\0\\0\\0\\-1")
            .text(tags::PIXEL_SPACING, "3\\2")
            .at([7.0 - 4.0 * z as f64, 8.0, 9.0])
            .size(5, 4, 16)
            .element(tags::PIXEL_DATA, b"OW\0\0\x28\0\0\0", &little_endian(&ramp()[20 * (z % 3)..][..20]))
    }

    /// `header` is what lies between the tag and the value.
    pub fn element(mut self, tag: Tag, header: &[u8], value: &[u8]) -> Self {
        self.0.insert(tag, [&little_endian(&[tag.0, tag.1]), header, value].concat());
        self
    }

    pub fn text(self, tag: Tag, text: &str) -> Self {
        let length = text.len().next_multiple_of(2);
        self.element(tag, &[b'L', b'O', length as u8, 0], format!("{text:length$}").as_bytes())
    }

    pub fn size(self, width: u16, height: u16, bits: u16) -> Self {
        let sizes = [(tags::COLUMNS, width), (tags::ROWS, height), (tags::BITS_ALLOCATED, bits)];
        sizes
            .into_iter()
            .fold(self, |image, (tag, size)| image.element(tag, b"US\x02\0", &size.to_le_bytes()))
    }

    fn at(self, [x, y, z]: [f64; 3]) -> Self {
        self.text(tags::IMAGE_POSITION_PATIENT, &format!("{x}\\{y}\\{z}"))
    }

    pub fn compressed(self, syntax: &str, frame: &[u8]) -> Self {
        let item =
            |bytes: &[u8]| [b"\xfe\xff\0\xe0", &(bytes.len() as u32).to_le_bytes()[..], bytes].concat();
        let items = [item(b""), item(frame), b"\xfe\xff\xdd\xe0\0\0\0\0".to_vec()].concat();
        self.text(tags::TRANSFER_SYNTAX_UID, syntax).element(
            tags::PIXEL_DATA,
            b"OB\0\0\xff\xff\xff\xff",
            &items,
        )
    }

    pub fn file(&self) -> Vec<u8> {
        [vec![0; 128], b"DICM".to_vec()].into_iter().chain(self.0.values().cloned()).flatten().collect()
    }
}

/// Lossless JPEG of 2x2 pixels with a restart between the rows: 128, 129 and 127, 127.
pub fn lossless_jpeg() -> Vec<u8> {
    let two_codes_of_one_bit = [&b"\xff\xc4\0\x15\0\x02"[..], &[0; 15], b"\0\x01"].concat();
    let frame = b"\xff\xd8\xff\xc3\0\x0b\x08\0\x02\0\x02\x01\x01\x11\0\xff\xdd\0\x04\0\x02";
    [&frame[..], &two_codes_of_one_bit, b"\xff\xda\0\x08\x01\x01\0\x02\0\0\x7f\xff\xd0\x9f\xff\xd9"].concat()
}

/// File names run against the slices' order.
fn folder(images: impl IntoIterator<Item = Image>) -> Scratch {
    let scratch = Scratch::new();
    for (index, image) in images.into_iter().enumerate() {
        scratch.file(&format!("IM{}", 9 - index), image.file());
    }
    scratch
}

fn with_last(last: Image) -> Scratch {
    folder([Image::slice(0), Image::slice(1), last])
}

#[test]
fn slices_are_ordered_by_position_and_placed_in_ras() {
    let scratch =
        folder([1, 2, 0].map(|z| Image::slice(z).text(tags::INSTANCE_NUMBER, &(9 - z).to_string())));
    scratch.file("README.txt", "not DICOM");
    scratch.file("preview1.jpg", "a picture");
    let grid = assert_ramp(scratch.path(), &Selection::default());
    assert_eq!(grid.spacing, Some([2.0, 3.0, 4.0]));
    assert_affine(&grid, [[0.0, 0.0, 4.0, -7.0], [-2.0, 0.0, 0.0, -8.0], [0.0, -3.0, 0.0, 9.0]]);
}

#[test]
fn gantry_tilt_is_a_shear() {
    let scratch = folder([0, 1, 2].map(|z| Image::slice(z).at([-4.0 * z as f64, z as f64, 0.0])));
    let grid = assert_ramp(scratch.path(), &Selection::default());
    assert_eq!(grid.spacing, Some([2.0, 3.0, 4.0]));
    assert_affine(&grid, [[0.0, 0.0, 4.0, 0.0], [-2.0, 0.0, -1.0, 0.0], [0.0, -3.0, 0.0, 0.0]]);
}

#[test]
fn a_discs_folders_are_searched_and_its_series_listed_without_free_text() {
    let scratch = Scratch::new();
    let mut directory =
        Image::slice(0).text(tags::MEDIA_STORAGE_SOP_CLASS_UID, uids::MEDIA_STORAGE_DIRECTORY_STORAGE);
    directory.0.remove(&tags::PIXEL_DATA);
    scratch.file("DICOMDIR", directory.file());
    for z in 0..3 {
        scratch.file(&format!("DICOM/ST1/SE1/{z}"), Image::slice(z).file());
        scratch
            .file(&format!("DICOM/ST1/SE2/{z}"), Image::slice(2 * z).text(tags::SERIES_NUMBER, "10").file());
    }
    let message = open(scratch.path(), &Selection::default()).unwrap_err().to_string();
    assert!(
        message.contains("2 DICOM series") && message.contains("10 (") && !message.contains("Jane"),
        "{message}"
    );
    assert_ramp(scratch.path(), &series("2"));
    assert_input_error(open(scratch.path(), &series("3")), &["--series 3"]);
}

#[test]
fn repeated_positions_are_frames() {
    let blank = |z| {
        Image::slice(z).text(tags::ECHO_NUMBERS, "1").element(tags::PIXEL_DATA, b"OW\0\0\x28\0\0\0", &[0; 40])
    };
    let scratch = folder((0..3).flat_map(|z| [Image::slice(z).text(tags::ECHO_NUMBERS, "2"), blank(z)]));
    assert_refused(scratch.path(), &["2 frames", "--frame"]);
    assert_ramp(scratch.path(), &frame(1));
}

#[test]
fn a_localiser_within_the_series_is_passed_over() {
    let localiser = Image::slice(0).text(tags::IMAGE_TYPE, "DERIVED\\SECONDARY\\LOCALIZER").size(4, 5, 16);
    assert_ramp(
        folder([0, 1, 2].map(Image::slice).into_iter().chain([localiser])).path(),
        &Selection::default(),
    );
}

#[test]
fn each_slice_has_its_own_rescale() {
    let scratch =
        with_last(Image::slice(2).text(tags::RESCALE_SLOPE, "0.5").text(tags::RESCALE_INTERCEPT, "-1"));
    let values = values_of(&opened(scratch.path()).read().unwrap());
    assert_eq!((values[39], values[40]), (f64::from(ramp()[39]), f64::from(ramp()[40]) / 2.0 - 1.0));
}

#[test]
fn a_file_with_no_preamble_or_meta_group_is_read() {
    let mut image = Image::slice(0).element(tags::SPECIFIC_CHARACTER_SET, b"CS\0\0", b"");
    image.0.retain(|tag, _| tag.0 != 2);
    let scratch = Scratch::new();
    assert_eq!(
        opened(&scratch.file("old", &image.file()[132..])).read().unwrap().exact_value([1, 0, 0]),
        260.0
    );
}

#[test]
fn lossless_jpeg_and_jpeg_ls_decode_to_known_values() {
    let example = [0, 0, 90, 74, 68, 50, 43, 205, 64, 145, 145, 145, 100, 145, 145, 145];
    for (syntax, size, frame, expected) in [
        (uids::JPEGLS_LOSSLESS, 4, JPEG_LS_EXAMPLE, &example[..]),
        (uids::JPEG_LOSSLESS, 2, &lossless_jpeg(), &[128, 129, 127, 127]),
    ] {
        let scratch = folder([Image::slice(0).size(size, size, 8).compressed(syntax, frame)]);
        let values = values_of(&opened(scratch.path()).read().unwrap());
        assert_eq!(values, expected.iter().map(|&value| f64::from(value)).collect::<Vec<_>>());
    }
}

#[test]
fn jpeg_2000_gives_back_what_was_compressed() {
    for (stream, allowed_error) in [(JPEG_2000_REVERSIBLE, 0.0), (JPEG_2000_IRREVERSIBLE, 1.0)] {
        let values = values_of(&opened(folder([jpeg_2000(stream)]).path()).read().unwrap());
        assert_eq!(values.len(), 100);
        for (index, value) in (0..).zip(values) {
            assert!((value - f64::from(index * index % 251)).abs() <= allowed_error, "{value} at {index}");
        }
    }
}

/// [`JPEG_2000_REVERSIBLE`] with other packets in its last tile, and `end` in place of EOC.
fn with_last_packets(change: impl Fn(&mut Vec<&[u8]>), end: &[u8]) -> Image {
    let stream = &JPEG_2000_REVERSIBLE[..JPEG_2000_REVERSIBLE.len() - 2];
    let places = |marker: u8| (0..stream.len()).filter(move |&at| stream[at..].starts_with(&[0xff, marker]));
    let tile = places(0x90).next_back().unwrap();
    let bounds: Vec<_> = places(0x91).filter(|&at| at > tile).chain([stream.len()]).collect();
    let mut packets = bounds.array_windows().map(|&[start, end]| &stream[start..end]).collect();
    change(&mut packets);
    let mut changed = [&stream[..bounds[0]], &packets.concat()].concat();
    let length = (changed.len() - tile) as u32;
    changed[tile + 6..][..4].copy_from_slice(&length.to_be_bytes());
    jpeg_2000(&[&changed, end].concat())
}

const JPEG_2000_END: &[u8] = b"\xff\xd9";

#[test]
fn jpeg_2000_may_be_padded_or_lack_its_end_marker() {
    let original: Vec<_> = (0..100).map(|index| f64::from(index * index % 251)).collect();
    for image in [
        with_last_packets(|packets| packets.push(&[0; 3]), JPEG_2000_END),
        with_last_packets(|_| {}, b"\xff\xd9\0\xff\0\0"),
        with_last_packets(|_| {}, b""),
    ] {
        assert_eq!(values_of(&opened(folder([image]).path()).read().unwrap()), original);
    }
}

#[test]
fn jpeg_2000_whose_packets_do_not_match_its_precincts_is_refused() {
    for image in [
        with_last_packets(|packets| packets.push(b"\x80\xff\x92"), JPEG_2000_END),
        with_last_packets(|packets| packets.truncate(packets.len() - 1), JPEG_2000_END),
        with_last_packets(|_| {}, &[0; 2]),
    ] {
        let error = opened(folder([image]).path()).read().err().unwrap();
        assert!(error.to_string().contains("JPEG 2000 data cannot be decoded"), "{error}");
    }
}

#[test]
fn what_is_no_volume_is_refused_by_name() {
    let last = || Image::slice(2);
    let mut no_pixels = last();
    no_pixels.0.remove(&tags::PIXEL_DATA);
    for (image, cause) in [
        (Image::slice(3), "uneven gaps"),
        (last().text(tags::IMAGE_ORIENTATION_PATIENT, "1\\0\\0\\0\\1\\0"), "differ in orientation"),
        (last().text(tags::PIXEL_SPACING, "3\\2.1"), "differ in pixel spacing"),
        (last().size(4, 5, 16), "differ in size"),
        (Image::slice(1), "copies of one image"),
        (Image::slice(1).text(tags::INSTANCE_NUMBER, "7"), "repeat unevenly"),
        (last().text(tags::IMAGE_TYPE, "ORIGINAL\\PRIMARY\\MOSAIC"), "mosaic"),
        (last().compressed("1.2.840.10008.1.2.4.110", b"data"), "JPEG XL"),
        (last().text(tags::NUMBER_OF_FRAMES, "100000000000"), "claims 4000000000000 bytes"),
        (last().size(0, 4, 16), "holds no voxel"),
        (last().element(tags::PATIENT_NAME, b"UT\0\0\xf0\xff\xff\xff", b""), "cut short"),
        (last().compressed(uids::JPEGLS_LOSSLESS, JPEG_LS_EXAMPLE), "4x4"),
        (no_pixels, "cut short"),
    ] {
        assert_refused(with_last(image).path(), &[cause, "IM7"]);
    }
    assert_refused(with_last(last().at([-1.0, 20.0, 9.0])).path(), &["one line"]);
    assert_refused(folder([last().text(tags::PIXEL_SPACING, "0\\-1")]).path(), &["--spacing"]);
}
