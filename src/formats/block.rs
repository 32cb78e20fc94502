//! Voxels stored as one array in one file, as NIfTI, NRRD and MetaImage keep them.

use std::io::{self, Read};
use std::path::PathBuf;

use rayon::prelude::*;

use super::bytes::ByteOrder;
use super::problem::{Parsed, Problem};
use super::selection::Samples;
use super::source::{Source, byte_count, require_room};
use super::stream::{Encoding, length_of, open_at, skip};
use crate::volume::{Grid, VoxelType};

/// Each thread's share at a time: whole huge pages, so that threads seldom wait on the same fault.
const PIECE_BYTES: usize = 8 << 20;
const INTERLEAVED_BYTES: usize = 256 << 10;
/// Bounds the buffers and tables of any one decoder.
const DECODER_BYTES: u64 = 8 << 20;

/// An array indexed `[volume, z, y, x, sample]`.
pub(super) struct Block {
    pub path: PathBuf,
    /// Whether `path` is another file than the one the user named, so that messages must name it.
    pub detached: bool,
    /// Where the encoded bytes start in the file.
    pub start: u64,
    pub encoding: Encoding,
    /// Decoded bytes before the array.
    pub skip: u64,
    pub stored: VoxelType,
    pub order: ByteOrder,
    pub samples: Samples,
    pub volumes: usize,
    pub chosen_volume: usize,
}

impl Block {
    /// The bytes of the whole array.
    fn byte_count(&self, [width, height, depth]: [usize; 3]) -> Parsed<u64> {
        // Alone first, so that a message shows the sizes that the user knows.
        byte_count(&[width, height, depth], self.stored.bytes())?;
        byte_count(&[width, height, depth, self.samples.count, self.volumes], self.stored.bytes())
    }

    /// Moves the start so that a raw array ends where its file does.
    pub fn start_from_end(&mut self, shape: [usize; 3]) -> Parsed<()> {
        if self.encoding != Encoding::Raw {
            return Err(Problem::damaged("it asks to skip -1 bytes of data that is not raw"));
        }
        let length = length_of(&self.path).map_err(|problem| self.blame(problem))?;
        self.start = length.saturating_sub(self.byte_count(shape)?).max(self.start);
        Ok(())
    }

    pub fn into_source(self, format_name: &'static str, grid: Grid) -> Parsed<Source> {
        let bytes = self.byte_count(grid.shape)?;
        self.check_length(bytes).map_err(|problem| self.blame(problem))?;
        let buffers = if self.samples.count > 1 { rayon::current_num_threads() } else { 0 };
        let buffer_bytes = INTERLEAVED_BYTES.max(self.samples.count * self.stored.bytes());
        let files = vec![self.path.clone()];
        let mut source = Source::new(format_name, grid, self.stored, move |out| {
            self.decode(out).map_err(|problem| self.blame(problem))
        });
        source.files = files;
        source.scratch_bytes = DECODER_BYTES + (buffers * buffer_bytes) as u64;
        Ok(source)
    }

    /// Names the data file in a problem, unless the user named that file.
    pub fn blame(&self, problem: Problem) -> Problem {
        if self.detached { problem.in_file(&self.path) } else { problem }
    }

    fn check_length(&self, bytes: u64) -> Parsed<()> {
        let room =
            length_of(&self.path)?.saturating_sub(self.start).saturating_mul(self.encoding.greatest_ratio());
        require_room(bytes, room.saturating_sub(self.skip))
    }

    fn decode(&self, out: &mut [u8]) -> Parsed<()> {
        let volume_bytes = (out.len() * self.samples.count) as u64;
        let before = self.skip + self.chosen_volume as u64 * volume_bytes;
        if self.encoding == Encoding::Raw {
            return out.par_chunks_mut(PIECE_BYTES).enumerate().try_for_each(|(index, piece)| {
                let start = self.start + before + (index * PIECE_BYTES * self.samples.count) as u64;
                self.read_voxels(&mut open_at(&self.path, start)?, piece)
            });
        }
        let mut stream = self.encoding.stream(&self.path, self.start)?;
        skip(&mut stream, before)?;
        self.read_voxels(&mut stream, out)?;
        // The checksum comes last, and covers the chosen volume too.
        skip(&mut stream, (self.volumes - 1 - self.chosen_volume) as u64 * volume_bytes)?;
        io::copy(&mut stream, &mut io::sink())?;
        Ok(())
    }

    fn read_voxels(&self, stream: &mut impl Read, out: &mut [u8]) -> Parsed<()> {
        let size = self.stored.bytes();
        if self.samples.count == 1 {
            stream.read_exact(out)?;
        } else {
            let mut pixels = Vec::new();
            for part in out.chunks_mut((INTERLEAVED_BYTES / (self.samples.count * size)).max(1) * size) {
                pixels.resize(part.len() * self.samples.count, 0);
                stream.read_exact(&mut pixels)?;
                self.samples.take(&pixels, size, part)?;
            }
        }
        self.order.make_native(out, size);
        Ok(())
    }
}
