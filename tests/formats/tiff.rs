use isofront::formats::Selection;

use crate::scratch::*;

const WIDTH: u16 = 256;
const HEIGHT: u16 = 257;
pub const BITS: u16 = 258;
pub const COMPRESSION: u16 = 259;
const FILL_ORDER: u16 = 266;
pub const TILE_WIDTH: u16 = 322;
pub const TILE_LENGTH: u16 = 323;
const SAMPLE_FORMAT: u16 = 339;

/// A big-endian TIFF of 5x4 16-bit pixels in one strip a page, unless `tags` say otherwise.
pub fn file(description: &[u8], tags: &[(u16, u32)], strips: &[Vec<u8>]) -> Vec<u8> {
    let description = [description, &[0; 5]].concat();
    let mut offset = 8 + description.len() as u32;
    let mut bytes = [b"MM\0*".to_vec(), vec![0; 4], description.clone(), strips.concat()].concat();
    let mut link = 4;
    for strip in strips {
        let position = bytes.len() as u32;
        bytes[link..][..4].copy_from_slice(&position.to_be_bytes());
        let usual = [(WIDTH, 5), (HEIGHT, 4), (BITS, 16), (270, 8), (273, offset), (279, strip.len() as u32)];
        let entries: std::collections::BTreeMap<u16, u32> = usual.iter().chain(tags).copied().collect();
        bytes.extend((entries.len() as u16).to_be_bytes());
        for (tag, value) in entries {
            let (kind, count) = if tag == 270 { (2, description.len() as u32) } else { (4, 1) };
            bytes.extend([u32::from(tag) << 16 | kind, count, value].map(u32::to_be_bytes).as_flattened());
        }
        link = bytes.len();
        bytes.extend([0; 4]);
        offset += strip.len() as u32;
    }
    bytes
}

pub fn planes() -> Vec<Vec<u8>> {
    ramp().chunks(20).map(big_endian).collect()
}

pub fn ome(pixels: &str) -> Vec<u8> {
    format!("<OME xmlns='http://www.openmicroscopy.org/Schemas/OME/2016-06' UUID='own'>{pixels}</OME>")
        .into_bytes()
}

pub fn ome_image(tiff_data: &str) -> Vec<u8> {
    let sizes = "SizeX='5' SizeY='4' SizeZ='3' SizeC='1' SizeT='1' PhysicalSizeX='1' PhysicalSizeY='2' PhysicalSizeZ='4'";
    ome(&format!("<Image><Pixels DimensionOrder='XYZCT' {sizes}>{tiff_data}</Pixels></Image>"))
}

#[test]
fn an_imagej_stack_with_one_directory_and_a_latin_1_unit_is_read_whole() {
    let description = b"ImageJ=1.54\nimages=3\nslices=3\nunit=\xb5m\nspacing=2.0\n";
    let scratch = Scratch::new();
    let path = scratch.file("stack.tif", file(description, &[], &[planes().concat()]));
    assert_eq!(assert_ramp(&path, &Selection::default()).spacing, Some([0.001, 0.001, 0.002]));

    let too_many = file(b"ImageJ=1.54\nimages=90000000000\n", &[], &[planes().concat()]);
    assert_refused(&scratch.file("short.tif", too_many), &["claims 3600000000000 bytes"]);
    let page_lost = file(description, &[], &planes()[..2]);
    assert_refused(&scratch.file("lost.tif", page_lost), &["claims 3 pages", "has 2"]);
}

#[test]
fn samples_of_odd_widths_are_unpacked() {
    for (bits, format, fill_order, strip, expected) in [
        (12, 2, 1, vec![0xff, 0xe0, 0x05], [-2.0, 5.0]),
        (24, 1, 1, vec![1, 2, 3, 0xff, 0, 0], [66051.0, 16711680.0]),
        (36, 1, 1, vec![0x80, 0, 0, 0, 0x10, 0, 0, 0, 2], [34359738369.0, 2.0]),
        (3, 1, 2, vec![0b0001_1101], [5.0, 6.0]),
    ] {
        let tags = [(WIDTH, 2), (HEIGHT, 1), (BITS, bits), (SAMPLE_FORMAT, format), (FILL_ORDER, fill_order)];
        let scratch = Scratch::new();
        assert_eq!(
            values_of(&opened(&scratch.file("a.tif", file(b"", &tags, &[strip]))).read().unwrap()),
            expected
        );
    }
}

#[test]
fn a_deflated_strip_that_is_too_long_is_padding_only_if_its_checksum_holds() {
    let scratch = Scratch::new();
    let mut strips: Vec<_> = planes().iter().map(|plane| zlib(&plane.repeat(2))).collect();
    assert_ramp(&scratch.file("padded.tif", file(b"", &[(COMPRESSION, 8)], &strips)), &Selection::default());
    *strips[1].last_mut().unwrap() ^= 1;
    assert_refused(&scratch.file("damaged.tif", file(b"", &[(COMPRESSION, 8)], &strips)), &["damaged"]);
}

#[test]
fn an_ome_set_opens_from_any_file_or_its_folder() {
    let scratch = Scratch::new();
    let tiff_data = "<TiffData FirstZ='2' IFD='0'><UUID FileName='renamed.tif'>own</UUID></TiffData>\
                     <TiffData FirstZ='0' IFD='0' PlaneCount='2'><UUID FileName='a.ome.tif'>other</UUID></TiffData>";
    let master = scratch.file("b.ome.tif", file(&ome_image(tiff_data), &[], &planes()[2..]));
    assert_refused(&master, &["a.ome.tif"]);
    let part =
        scratch.file("a.ome.tif", file(&ome("<BinaryOnly MetadataFile='b.ome.tif'/>"), &[], &planes()[..2]));
    for path in [&master, &part, scratch.path()] {
        assert_eq!(assert_ramp(path, &Selection::default()).spacing, Some([0.001, 0.002, 0.004]));
        assert_eq!(opened(path).files().len(), 2);
    }
}

#[test]
fn bad_pages_are_named() {
    let mut looping = file(b"", &[], &planes());
    let (first_link, end) = (looping[4..8].to_vec(), looping.len());
    looping[end - 4..].copy_from_slice(&first_link);
    let with = |tags: &[(u16, u32)]| file(b"", tags, &planes());
    for (bytes, cause) in [
        (looping, "loop"),
        (with(&[(WIDTH, 0)]), "holds no voxel"),
        (with(&[(WIDTH, 2_000_000), (HEIGHT, 2_000_000), (COMPRESSION, 8)]), "claims 8000000000000 bytes"),
        (with(&[(TILE_WIDTH, 0), (TILE_LENGTH, 16)]), "holds no voxel"),
        (with(&[(COMPRESSION, 4)]), "CCITT"),
        (with(&[(SAMPLE_FORMAT, 6)]), "complex"),
        (with(&[(34412, 1)]), "LSM"),
        (file(b"", &[(COMPRESSION, 8)], &[zlib(&[0; 38])]), "too few pixels"),
        (file(b"ImageJ=1\nimages=3\nunit=mm\nspacing=-1\n", &[], &planes()), "--spacing"),
        (file(&ome_image("<TiffData PlaneCount='2'/>"), &[], &planes()), "no plane 2"),
    ] {
        assert_refused(&Scratch::new().file("stack.tif", bytes), &[cause]);
    }
}
