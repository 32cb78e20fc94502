//! Voxels that are written out as decimal numbers.

use std::io::{self, BufRead, Bytes, Read};
use std::str::FromStr;

use crate::volume::{Voxel, VoxelType};

/// Gives the bytes that the numbers would have if stored raw.
pub(super) struct TextVoxels<R> {
    text: Bytes<R>,
    parse: fn(&str, &mut Vec<u8>) -> Option<()>,
    word: String,
    /// What is left of the last number, last byte first.
    pending: Vec<u8>,
}

impl<R: BufRead> TextVoxels<R> {
    pub fn new(text: R, stored: VoxelType) -> Self {
        let parse = match stored {
            VoxelType::U8 => parse::<u8>,
            VoxelType::I8 => parse::<i8>,
            VoxelType::U16 => parse::<u16>,
            VoxelType::I16 => parse::<i16>,
            VoxelType::U32 => parse::<u32>,
            VoxelType::I32 => parse::<i32>,
            VoxelType::U64 => parse::<u64>,
            VoxelType::I64 => parse::<i64>,
            VoxelType::F32 => parse::<f32>,
            VoxelType::F64 => parse::<f64>,
        };
        Self { text: text.bytes(), parse, word: String::new(), pending: Vec::new() }
    }

    fn read_number(&mut self) -> io::Result<()> {
        const LONGEST_NUMBER: usize = 400;
        self.word.clear();
        for byte in self.text.by_ref() {
            match byte? {
                byte if !byte.is_ascii_whitespace() && byte != b',' => self.word.push(byte.into()),
                _ if self.word.is_empty() => {}
                _ => break,
            }
            if self.word.len() > LONGEST_NUMBER {
                break;
            }
        }
        if !self.word.is_empty() && (self.parse)(&self.word, &mut self.pending).is_none() {
            return Err(io::Error::other(format!("{:?} is not a value of the voxels' type", self.word)));
        }
        Ok(())
    }
}

impl<R: BufRead> Read for TextVoxels<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.pending.is_empty() {
            self.read_number()?;
        }
        let bytes = std::iter::from_fn(|| self.pending.pop());
        Ok(out.iter_mut().zip(bytes).map(|(out, byte)| *out = byte).count())
    }
}

fn parse<T: Voxel + FromStr>(word: &str, pending: &mut Vec<u8>) -> Option<()> {
    pending.extend(bytemuck::bytes_of(&word.parse::<T>().ok()?).iter().rev());
    Some(())
}
