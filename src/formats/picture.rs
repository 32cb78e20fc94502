//! A 2D image in a PNG, JPEG, BMP or TIFF file, and a stack of them.

use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use image::{ImageDecoder, ImageError, ImageFormat, ImageReader};
use rayon::prelude::*;

use super::codec::{Extent, jpeg};
use super::problem::{Parsed, Problem, refuse};
use super::selection::Samples;
use super::source::{Source, byte_count, require_room};
use super::stream::{Encoding, length_of};
use super::tiff;
use crate::volume::{Grid, VoxelType};

/// One-bit pixels at deflate's greatest ratio.
const MOST_PIXELS_PER_BYTE: u64 = 8 * 1032;
/// Bounds the buffers and tables of one thread's decoder.
const DECODER_BYTES: u64 = 1 << 20;

/// What all slices of a stack must share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PictureKind {
    pub width: usize,
    pub height: usize,
    pub stored: VoxelType,
    pub samples: usize,
    /// As [`Selection::sample_among`](super::Selection::sample_among) takes it.
    pub colours: usize,
}

impl PictureKind {
    pub fn extent(self) -> Extent {
        Extent { width: self.width, height: self.height, samples: self.samples }
    }

    /// Of one sample of each pixel.
    pub fn bytes(self) -> u64 {
        (self.width * self.height * self.stored.bytes()) as u64
    }
}

impl fmt::Display for PictureKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}x{} {}", self.width, self.height, self.stored.name())?;
        if self.samples > 1 { write!(out, " with {} channels", self.samples) } else { Ok(()) }
    }
}

pub(super) enum Picture {
    Tiff(tiff::Page),
    Other { path: PathBuf, length: u64, format: ImageFormat, kind: PictureKind },
}

pub(super) fn is_picture(start: &[u8]) -> bool {
    format_of(start).is_some()
}

fn format_of(start: &[u8]) -> Option<ImageFormat> {
    image::guess_format(start)
        .ok()
        .filter(|format| [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Bmp].contains(format))
}

impl Picture {
    pub fn open(path: &Path) -> Parsed<Self> {
        let length = length_of(path)?;
        let start = Encoding::Raw.first_bytes(path, 16)?;
        let format = match format_of(&start) {
            Some(format) => format,
            None if tiff::is_tiff(&start) => return tiff::open_slice(path).map(Self::Tiff),
            None if length == 0 => refuse!("the file is empty; copy or export it again"),
            None => return Err(Problem::damaged("it does not start as a PNG, TIFF, JPEG or BMP does")),
        };
        let (Extent { width, height, samples }, bits) = if format == ImageFormat::Jpeg {
            jpeg::inspect(BufReader::new(File::open(path)?))?
        } else {
            let decoder = decoder(path, format)?;
            let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
            let samples = usize::from(colour.channel_count());
            let extent = Extent { width: width as usize, height: height as usize, samples };
            (extent, usize::from(colour.bits_per_pixel()) / samples)
        };
        byte_count(&[width, height, samples], 2)?;
        require_room((width * height) as u64, length.saturating_mul(MOST_PIXELS_PER_BYTE))?;
        let colours = if samples >= 3 { 3 } else { 1 };
        let kind = PictureKind { width, height, stored: VoxelType::integer(bits, false), samples, colours };
        Ok(Self::Other { path: path.into(), length, format, kind })
    }

    pub fn kind(&self) -> PictureKind {
        match self {
            Self::Tiff(page) => page.kind,
            Self::Other { kind, .. } => *kind,
        }
    }

    fn path(&self) -> &Path {
        match self {
            Self::Tiff(page) => &page.path,
            Self::Other { path, .. } => path,
        }
    }

    fn scratch_bytes(&self) -> u64 {
        match self {
            Self::Tiff(page) => page.scratch_bytes(),
            // A progressive JPEG keeps two bytes for each sample until its last scan.
            Self::Other { length, kind, .. } => length + 4 * kind.bytes() * kind.samples as u64,
        }
    }

    fn decode(&self, samples: Samples, out: &mut [u8]) -> Parsed<()> {
        let (path, format, kind) = match self {
            Self::Tiff(page) => return page.decode(samples, out),
            Self::Other { path, format, kind, .. } => (path, *format, kind),
        };
        samples.take_from(kind.stored.bytes(), out, |pixels| {
            if format == ImageFormat::Jpeg {
                return jpeg::decode(&std::fs::read(path)?, kind.extent(), true, pixels);
            }
            let decoder = decoder(path, format)?;
            if decoder.total_bytes() != pixels.len() as u64 {
                refuse!("the file changed while it was being read; run again");
            }
            decoder.read_image(pixels).map_err(image_problem)
        })
    }
}

fn decoder(path: &Path, format: ImageFormat) -> Parsed<impl ImageDecoder> {
    ImageReader::with_format(BufReader::with_capacity(32 << 10, File::open(path)?), format)
        .into_decoder()
        .map_err(image_problem)
}

fn image_problem(error: ImageError) -> Problem {
    match error {
        ImageError::IoError(error) => error.into(),
        error => Problem::damaged(error),
    }
}

/// Stacks one or more pictures of equal width, height and type. A problem in another file
/// than `named_path` gets that file's name.
pub(super) fn stack(
    format_name: &'static str,
    pictures: Vec<Picture>,
    samples: impl Fn(PictureKind) -> Parsed<Samples>,
    named_path: &Path,
) -> Parsed<Source> {
    let kind = pictures[0].kind();
    let samples = pictures.iter().map(|picture| samples(picture.kind())).collect::<Parsed<Vec<_>>>()?;
    let grid = Grid::new([kind.width, kind.height, pictures.len()]);
    let per_thread = pictures.iter().map(Picture::scratch_bytes).max().unwrap_or(0) + DECODER_BYTES;
    let note = if let Picture::Tiff(page) = &pictures[0] { page.note } else { None };
    let named_path = named_path.to_owned();
    let mut source = Source::new(format_name, grid, kind.stored, move |out| {
        let slices = out.par_chunks_mut(kind.bytes() as usize).zip(&pictures).zip(samples);
        slices.try_for_each(|((out, picture), samples)| {
            picture.decode(samples, out).map_err(|problem| problem.unless_named(picture.path(), &named_path))
        })
    });
    source.scratch_bytes = per_thread * rayon::current_num_threads() as u64;
    source.notes.extend(note.map(String::from));
    Ok(source)
}
