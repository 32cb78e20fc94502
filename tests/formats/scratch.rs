//! A temporary folder, and the volume that most tests store in it.

use std::path::{Path, PathBuf};

use isofront::Error;
use isofront::formats::{Format, Selection, Source, open, write};
use isofront::volume::{Affine, Field, Grid, Region, Scan, Voxel};

pub const SHAPE: [usize; 3] = [5, 4, 3];

/// A value for each voxel of [`SHAPE`], all different, and with both bytes in use.
pub fn ramp() -> Vec<u16> {
    (0..60).map(|index| 257 * index + 3).collect()
}

pub fn little_endian(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn big_endian(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    sirocco::compress(sirocco::Format::Gzip, sirocco::deflate::Level::DEFAULT, bytes)
}

pub fn zlib(bytes: &[u8]) -> Vec<u8> {
    sirocco::compress(sirocco::Format::Zlib, sirocco::deflate::Level::DEFAULT, bytes)
}

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn written<T: Voxel>(&self, format: Format, grid: &Grid, values: &dyn Field<T>) -> PathBuf {
        let path = self.path().join("written").with_extension(format.extension());
        write(&mut std::fs::File::create(&path).unwrap(), format, grid, values, "made: by a=test").unwrap();
        path
    }
}

pub fn frame(index: usize) -> Selection {
    Selection { frame: Some(index), ..Selection::default() }
}

pub fn series(id: &str) -> Selection {
    Selection { series: Some(id.into()), ..Selection::default() }
}

pub fn spacing(spacing: [f64; 3]) -> Selection {
    Selection { spacing: Some(spacing), ..Selection::default() }
}

#[track_caller]
pub fn opened(path: &Path) -> Source {
    open(path, &Selection::default()).unwrap()
}

pub fn values_of(scan: &Scan) -> Vec<f64> {
    Region::whole(scan.grid.shape).voxels().map(|at| scan.exact_value(at)).collect()
}

#[track_caller]
pub fn assert_ramp(path: &Path, selection: &Selection) -> Grid {
    let scan = open(path, selection).and_then(Source::read).unwrap();
    assert_eq!(scan.grid.shape, SHAPE);
    assert_eq!(values_of(&scan), ramp().into_iter().map(f64::from).collect::<Vec<_>>());
    scan.grid
}

#[track_caller]
pub fn assert_affine(grid: &Grid, expected: [[f64; 4]; 3]) {
    let Affine(found) = grid.affine.unwrap();
    let close = found.as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(close, "{found:?} is not {expected:?}");
}

#[track_caller]
pub fn assert_input_error<T>(result: isofront::Result<T>, words: &[&str]) {
    match result {
        Err(error @ Error::Input { .. }) => {
            assert!(words.iter().all(|word| error.to_string().contains(word)), "{error} lacks {words:?}");
        }
        Err(other) => panic!("the input is not blamed: {other}"),
        Ok(_) => panic!("not refused, though {words:?}"),
    }
}

#[track_caller]
pub fn assert_refused(path: &Path, words: &[&str]) {
    assert_input_error(open(path, &Selection::default()).and_then(Source::read), words);
}
