//! Properties of every parser under seeded random damage. `ISOFRONT_DAMAGE_ROUNDS` makes the run longer.

use std::path::Path;

use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use fastrand::Rng;
use isofront::Error;
use isofront::formats::{Format, Selection, open, read_seeds};
use isofront::volume::{Grid, Region};

use crate::dicom::{
    Image, JPEG_2000_IRREVERSIBLE, JPEG_2000_REVERSIBLE, JPEG_LS_EXAMPLE, jpeg_2000, lossless_jpeg,
};
use crate::scratch::*;
use crate::writing::{OBLIQUE, random_patch};
use crate::{metaimage, nifti, nrrd, seeds, slices, tiff};

/// A small valid file for each parser and decoder, with its name.
fn specimens() -> Vec<(&'static str, Vec<u8>)> {
    let raw = little_endian(&ramp());
    let written = |format, shape| {
        let values = random_patch::<u16>(shape, Region::voxel([0; 3]));
        std::fs::read(Scratch::new().written(format, &Grid::placed(shape, OBLIQUE), &values)).unwrap()
    };
    let compressed_tiff = |code, encode: &dyn Fn(&[u8]) -> Vec<u8>| {
        let tiles: Vec<_> = tiff::planes().iter().map(|plane| encode(&plane.repeat(2))).collect();
        tiff::file(b"", &[(tiff::COMPRESSION, code), (tiff::TILE_WIDTH, 8), (tiff::TILE_LENGTH, 5)], &tiles)
    };
    let lzw = |bytes: &[u8]| {
        weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8).encode(bytes).unwrap()
    };
    let zstd = |bytes: &[u8]| [b"\x28\xb5\x2f\xfd\x20\x50\x81\x02\0", bytes].concat();
    let rle = [&[1, 0, 0, 0, 64][..], &[0; 59], &[1, 7, 8, 255, 9]].concat();
    let nested = b"\xfe\xff\0\xe0\xff\xff\xff\xff\x28\0\x30\0DS\x04\x001\\1 \xfe\xff\x0d\xe0\0\0\0\0\xfe\xff\xdd\xe0\0\0\0\0";
    let with_sequence = |image: Image, tag: Tag| image.element(tag, b"SQ\0\0\xff\xff\xff\xff", nested);
    vec![
        ("plain.nii", nifti::Header::new().with_forms(1, 1).file()),
        ("gzip.nii.gz", written(Format::Nifti, SHAPE)),
        (
            "second.nii",
            sirocco::decompress(sirocco::Format::Gzip, &written(Format::Nifti, [32768, 1, 1]), 1 << 20)
                .unwrap(),
        ),
        ("raw.nrrd", nrrd::file(&format!("space: LPS\nbyte skip: 0\n{}", nrrd::DIRECTIONS), &raw)),
        ("text.nrrd", nrrd::file("encoding: text\nsizes: 2 1 2\nspacings: 1 2 3", b"1 2 3 4")),
        ("gzip.nrrd", written(Format::Nrrd, SHAPE)),
        (
            "zlib.mha",
            metaimage::file(&format!("CompressedData = True\n{}", metaimage::PLACE), "LOCAL", &zlib(&raw)),
        ),
        ("deflate.tif", written(Format::Tiff, SHAPE)),
        ("packed.tif", tiff::file(br#"{"shape": [3, 4, 5]}"#, &[(tiff::BITS, 12)], &tiff::planes())),
        ("ome.tif", tiff::file(&tiff::ome_image("<TiffData IFD='0' PlaneCount='3'/>"), &[], &tiff::planes())),
        ("lzw.tif", compressed_tiff(5, &lzw)),
        ("zstd.tif", compressed_tiff(50000, &zstd)),
        ("packbits.tif", compressed_tiff(32773, &|bytes| [&[79], bytes].concat())),
        ("slice.png", slices::png(5, &ramp())),
        (
            "plain.dcm",
            [tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, Tag(9, 9)]
                .into_iter()
                .fold(Image::slice(0), with_sequence)
                .file(),
        ),
        ("rle.dcm", Image::slice(0).size(2, 2, 8).compressed(uids::RLE_LOSSLESS, &rle).file()),
        ("jpeg.dcm", Image::slice(0).size(2, 2, 8).compressed(uids::JPEG_LOSSLESS, &lossless_jpeg()).file()),
        (
            "jpeg_ls.dcm",
            Image::slice(0).size(4, 4, 8).compressed(uids::JPEGLS_LOSSLESS, JPEG_LS_EXAMPLE).file(),
        ),
        ("reversible.dcm", jpeg_2000(JPEG_2000_REVERSIBLE).file()),
        ("irreversible.dcm", jpeg_2000(JPEG_2000_IRREVERSIBLE).file()),
    ]
}

fn damaged(whole: &[u8], random: &mut Rng) -> Vec<u8> {
    const WORDS: [&[u8]; 9] =
        [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff", b"\x01", b"-", b"0", b"99999999999", b"nan", b"\n"];
    let mut bytes = whole.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len().min(1200));
        let word = WORDS[random.usize(..WORDS.len())];
        match random.u8(..8) {
            0 | 1 => bytes[at] ^= 1 << random.u8(..8),
            2 | 3 => bytes[at] = random.u8(..),
            4 => drop(bytes.splice(at..at, word.iter().copied())),
            5 => drop(bytes.remove(at)),
            _ => bytes[at..].iter_mut().zip(word).for_each(|(byte, new)| *byte = *new),
        }
    }
    bytes
}

/// Calls `check` on many damaged copies. Only an error that blames the input may come back.
fn with_damaged_copies(name: &str, whole: &[u8], check: impl Fn(&Path) -> isofront::Result<()>) {
    let rounds = std::env::var("ISOFRONT_DAMAGE_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    let scratch = Scratch::new();
    check(&scratch.file(name, whole)).unwrap();
    for seed in 0..rounds {
        let path = scratch.file(name, damaged(whole, &mut Rng::with_seed(seed)));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&path)));
        assert!(matches!(outcome, Ok(Ok(()) | Err(Error::Input { .. }))), "{name}, seed {seed}: {outcome:?}");
    }
}

#[test]
fn a_damaged_scan_is_refused_or_is_a_sound_volume() {
    for (name, whole) in specimens() {
        with_damaged_copies(name, &whole, |path| {
            let source = open(path, &Selection::default())?;
            let grid = source.grid();
            assert!((1..1 << 28).contains(&grid.voxel_count()));
            assert!(grid.relative_spacing().iter().all(|step| step.is_finite() && *step >= 1.0));
            assert!(grid.placement().inverse().is_some());
            source.read().map(drop)
        });
    }
}

#[test]
fn a_truncated_scan_is_refused_or_has_lost_no_voxel() {
    let scratch = Scratch::new();
    for (name, whole) in specimens() {
        let read = |length| open(&scratch.file(name, &whole[..length]), &Selection::default())?.read();
        let expected = values_of(&read(whole.len()).unwrap());
        for length in (0..whole.len()).filter(|length| length.min(&(whole.len() - length)) < &1000) {
            match read(length) {
                Ok(scan) => assert_eq!(values_of(&scan), expected, "{name} cut to {length} bytes"),
                error => assert_input_error(error, &[name]),
            }
        }
    }
}

#[test]
fn damaged_seeds_are_refused_or_are_finite() {
    for (name, whole) in [("a.csv", seeds::CSV), ("a.mrk.json", seeds::MARKUPS), ("a.fcsv", seeds::FCSV)] {
        with_damaged_copies(name, whole.as_bytes(), |path| {
            assert!(read_seeds(path)?.iter().flat_map(|seed| seed.position).all(f64::is_finite));
            Ok(())
        });
    }
}
