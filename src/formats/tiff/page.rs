//! One 2D image of a TIFF: what its directory says, checked against the file's length.

use std::path::Path;
use std::sync::Arc;

use super::compression::Compression;
use super::directory::Directory;
use super::sample::SampleCoding;
use super::tags;
use crate::formats::picture::PictureKind;
use crate::formats::problem::{Parsed, Problem, refuse};
use crate::formats::source::{byte_count, require_room};

const WHITE_IS_ZERO: usize = 0;
const RGB: usize = 2;
const PALETTE: usize = 3;
const YCBCR: usize = 6;

#[derive(Clone, Debug)]
pub(in crate::formats) struct Page {
    pub kind: PictureKind,
    pub note: Option<&'static str>,
    pub path: Arc<Path>,
    pub(super) file_length: u64,
    pub(super) coding: SampleCoding,
    pub(super) compression: Compression,
    pub(super) low_bit_first: bool,
    /// The samples of a pixel that lie together: all, or one where each has chunks of its own.
    pub(super) interleaved: usize,
    pub(super) tiled: bool,
    /// The width and height of a chunk, which is a strip or a tile.
    pub(super) chunk_size: [usize; 2],
    /// The offset and length of each chunk: across, then down, then by sample.
    pub(super) chunks: Vec<(u64, u64)>,
}

impl Page {
    pub(super) fn parse(directory: &Directory, path: Arc<Path>, file_length: u64) -> Parsed<Self> {
        let number = |tag, default| directory.number(tag).unwrap_or(default);
        refuse_dialects(directory)?;
        let (width, height) = (number(tags::IMAGE_WIDTH, 0), number(tags::IMAGE_LENGTH, 0));
        let (samples, photometric) = (number(tags::SAMPLES_PER_PIXEL, 1), number(tags::PHOTOMETRIC, 1));
        let tables = directory.bytes(tags::JPEG_TABLES).unwrap_or_default();
        let compression = Compression::from_code(number(tags::COMPRESSION, 1), tables, photometric == YCBCR)?;
        let predictor = number(tags::PREDICTOR, 1);
        // As in libtiff, the tag means nothing on uncompressed data.
        let predictor = if compression == Compression::None { 1 } else { predictor };
        let bits = number(tags::BITS_PER_SAMPLE, 1);
        if directory.numbers(tags::BITS_PER_SAMPLE).take(samples).any(|other| other != bits as u64) {
            refuse!("its channels differ in bit depth; save the one you want on its own");
        }
        let coding = SampleCoding::new(bits, number(tags::SAMPLE_FORMAT, 1), predictor, directory.order)?;
        byte_count(&[width, height, samples], coding.stored.bytes())?;
        let colours = match photometric {
            RGB | YCBCR => 3,
            _ => usize::from(samples == 2 && number(tags::EXTRA_SAMPLES, 0) != 0),
        };
        let tiled = directory.number(tags::TILE_WIDTH).is_some();
        let mut page = Self {
            kind: PictureKind { width, height, stored: coding.stored, samples, colours },
            note: match photometric {
                WHITE_IS_ZERO => Some("the TIFF is min-is-white; values are as stored, not inverted"),
                PALETTE => Some("the TIFF has a palette; values are its indices, not its colours"),
                _ if number(tags::ORIENTATION, 1) > 1 => {
                    Some("rows are as stored: the TIFF's Orientation is not applied")
                }
                _ => None,
            },
            path,
            file_length,
            coding,
            compression,
            low_bit_first: number(tags::FILL_ORDER, 1) == 2,
            interleaved: if number(tags::PLANAR_CONFIGURATION, 1) == 2 { 1 } else { samples },
            tiled,
            chunk_size: if tiled {
                [number(tags::TILE_WIDTH, 0), number(tags::TILE_LENGTH, 0)]
            } else {
                [
                    width,
                    directory
                        .number(tags::ROWS_PER_STRIP)
                        .filter(|&rows| rows > 0)
                        .map_or(height, |rows| rows.min(height)),
                ]
            },
            chunks: Vec::new(),
        };
        byte_count(&[page.chunk_size[0], page.chunk_size[1], samples], coding.stored.bytes())?;
        page.locate_chunks(directory)?;
        page.join_strips();
        Ok(page)
    }

    fn locate_chunks(&mut self, directory: &Directory) -> Parsed<()> {
        let (offsets, lengths) = match directory.number(tags::TILE_OFFSETS) {
            Some(_) => (tags::TILE_OFFSETS, tags::TILE_BYTE_COUNTS),
            None => (tags::STRIP_OFFSETS, tags::STRIP_BYTE_COUNTS),
        };
        let (mut offsets, mut lengths) = (directory.numbers(offsets), directory.numbers(lengths));
        let [across, down] = self.chunk_counts();
        for index in 0..across * down * (self.kind.samples / self.interleaved) {
            let needed = (self.rows_in_band(index / across % down) * self.row_bytes()) as u64;
            // Some writers leave the lengths of uncompressed chunks out.
            let length = lengths.next().or((self.compression == Compression::None).then_some(needed));
            let Some((offset @ 1.., length)) = offsets.next().zip(length) else {
                return Err(Problem::damaged("some of its strips or tiles are missing"));
            };
            let length = if self.compression == Compression::None { length.min(needed) } else { length };
            require_room(needed, length.saturating_mul(self.compression.greatest_ratio()))?;
            if offset.saturating_add(length) > self.file_length {
                return Err(Problem::cut_short());
            }
            self.chunks.push((offset, length));
        }
        Ok(())
    }

    /// Uncompressed strips that follow one another are read as one.
    fn join_strips(&mut self) {
        let adjoining = self.chunks.windows(2).all(|pair| pair[0].0 + pair[0].1 == pair[1].0);
        if self.is_plain() && adjoining {
            self.chunks = vec![(self.chunks[0].0, self.packed_bytes())];
            self.chunk_size[1] = self.kind.height;
        }
    }

    fn is_plain(&self) -> bool {
        self.compression == Compression::None && !self.tiled && self.interleaved == self.kind.samples
    }

    /// The page whose pixels lie `count` pages further on with no directory of their own,
    /// as in ImageJ's stacks over 4 GB.
    pub(super) fn following(&self, count: usize) -> Parsed<Self> {
        let (true, &[(offset, length)]) = (self.is_plain(), self.chunks.as_slice()) else {
            return Err(Problem::damaged("it has fewer pages than its description claims"));
        };
        require_room(length.saturating_mul(count as u64 + 1), self.file_length - offset)?;
        Ok(Self { chunks: vec![(offset + length * count as u64, length)], ..self.clone() })
    }

    /// Chunks across and down.
    pub(super) fn chunk_counts(&self) -> [usize; 2] {
        [self.kind.width.div_ceil(self.chunk_size[0]), self.kind.height.div_ceil(self.chunk_size[1])]
    }

    /// Tiles are padded at the bottom and strips are not.
    pub(super) fn rows_in_band(&self, band: usize) -> usize {
        let rows = self.chunk_size[1];
        if self.tiled { rows } else { rows.min(self.kind.height - band * rows) }
    }

    /// Of one row of a chunk.
    pub(super) fn row_bytes(&self) -> usize {
        (self.chunk_size[0] * self.interleaved * self.coding.bits).div_ceil(8)
    }

    /// The bytes of all samples, without padding.
    pub(super) fn packed_bytes(&self) -> u64 {
        ((self.kind.width * self.kind.samples * self.coding.bits).div_ceil(8) * self.kind.height) as u64
    }
}

/// These keep axes in private tags, so their pages would be taken for the wrong slices.
fn refuse_dialects(directory: &Directory) -> Parsed<()> {
    // MetaMorph's tag has one entry for each plane.
    let dialect = if directory.numbers(tags::METAMORPH_PLANES).count() > 1 {
        "a MetaMorph STK stack"
    } else if directory.bytes(tags::ZEISS_LSM_INFO).is_some() {
        "a Zeiss LSM file"
    } else if directory.number(tags::IMAGE_DEPTH).is_some_and(|depth| depth > 1) {
        "a TIFF with 3D tiles (ImageDepth)"
    } else {
        return Ok(());
    };
    refuse!("is {dialect}, which is not read; save it from Fiji as TIFF or OME-TIFF")
}
