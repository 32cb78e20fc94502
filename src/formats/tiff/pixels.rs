//! Decoding a page's strips or tiles, in parallel.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use rayon::prelude::*;

use super::compression::{Compression, Decoders};
use super::page::Page;
use crate::formats::codec::Extent;
use crate::formats::problem::{Parsed, Problem};
use crate::formats::selection::Samples;
use crate::formats::stream::{read_bytes, resize};

/// The least work that repays opening the file and setting up a decoder.
const TASK_BYTES: usize = 1 << 20;

/// What one thread keeps from chunk to chunk.
struct Workspace {
    file: File,
    decoders: Decoders,
    stored: Vec<u8>,
    spare_row: Vec<u8>,
}

impl Page {
    /// Fills `out` with the chosen sample of each pixel.
    pub fn decode(&self, samples: Samples, out: &mut [u8]) -> Parsed<()> {
        if self.interleaved == self.kind.samples {
            return self.decode_layer(0, samples, out);
        }
        self.decode_layer(samples.chosen, Samples::ONE, out)?;
        let mut other = Vec::new();
        for layer in 1..samples.equal {
            resize(&mut other, out.len())?;
            self.decode_layer(layer, Samples::ONE, &mut other)?;
            samples.require_grey(other == out)?;
        }
        Ok(())
    }

    /// An upper bound of what one thread needs to decode this page.
    pub fn scratch_bytes(&self) -> u64 {
        let decoded =
            (self.chunk_size[0] * self.chunk_size[1] * self.interleaved * self.kind.stored.bytes()) as u64;
        let stored = self.chunks.iter().map(|chunk| chunk.1).max().unwrap_or(0);
        let layers = if self.interleaved == self.kind.samples { 0 } else { self.kind.bytes() };
        let copies = match self.compression {
            Compression::None if self.decodes_in_place() => return layers,
            Compression::Zstd | Compression::Jpeg { .. } => 4,
            _ => 2,
        };
        layers + 2 * stored + copies * decoded
    }

    fn decodes_in_place(&self) -> bool {
        !self.tiled && self.interleaved == 1 && !self.coding.is_narrow()
    }

    /// A layer is the chunks of one sample, or of all where they are interleaved.
    fn decode_layer(&self, layer: usize, samples: Samples, out: &mut [u8]) -> Parsed<()> {
        let [across, down] = self.chunk_counts();
        let band_bytes =
            self.chunk_size[1].min(self.kind.height) * self.kind.width * self.kind.stored.bytes();
        let bands_per_task = TASK_BYTES.div_ceil(band_bytes);
        out.par_chunks_mut(bands_per_task * band_bytes).enumerate().try_for_each(|(task, part)| {
            let file = File::open(&self.path)?;
            let mut workspace =
                Workspace { file, decoders: Decoders::default(), stored: Vec::new(), spare_row: Vec::new() };
            let mut chunk = Vec::new();
            for (band, out) in (task * bands_per_task..).zip(part.chunks_mut(band_bytes)) {
                let places = &self.chunks[(layer * down + band) * across..][..across];
                if self.decodes_in_place() {
                    self.decode_chunk(places[0], &mut workspace, out)?;
                    continue;
                }
                resize(&mut chunk, self.rows_in_band(band) * self.row_bytes())?;
                for (column, &place) in places.iter().enumerate() {
                    self.decode_chunk(place, &mut workspace, &mut chunk)?;
                    self.copy_into_band(&chunk, column, samples, &mut workspace.spare_row, out)?;
                }
            }
            Ok(())
        })
    }

    fn decode_chunk(
        &self,
        (offset, length): (u64, u64),
        workspace: &mut Workspace,
        out: &mut [u8],
    ) -> Parsed<()> {
        let Workspace { file, decoders, stored, spare_row } = workspace;
        file.seek(SeekFrom::Start(offset))?;
        if self.compression == Compression::None && !self.low_bit_first {
            file.read_exact(out)?;
        } else {
            read_bytes(file, length, stored)?;
            if self.low_bit_first {
                stored.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
            }
            let height = out.len() / self.row_bytes();
            let extent = Extent { width: self.chunk_size[0], height, samples: self.interleaved };
            if self.compression.decode(stored, extent, decoders, out)? < out.len() {
                return Err(Problem::damaged("a strip or tile holds too few pixels"));
            }
        }
        out.chunks_exact_mut(self.row_bytes())
            .for_each(|row| self.coding.restore(row, self.interleaved, spare_row));
        Ok(())
    }

    fn copy_into_band(
        &self,
        chunk: &[u8],
        column: usize,
        samples: Samples,
        wide_row: &mut Vec<u8>,
        band: &mut [u8],
    ) -> Parsed<()> {
        let size = self.kind.stored.bytes();
        let left = column * self.chunk_size[0];
        let width = self.chunk_size[0].min(self.kind.width - left);
        for (mut row, out) in
            chunk.chunks_exact(self.row_bytes()).zip(band.chunks_exact_mut(self.kind.width * size))
        {
            if self.coding.is_narrow() {
                resize(wide_row, width * self.interleaved * size)?;
                self.coding.widen(row, wide_row);
                row = wide_row;
            }
            samples.take(row, size, &mut out[left * size..][..width * size])?;
        }
        Ok(())
    }
}
