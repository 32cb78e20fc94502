//! The chain of directories in a TIFF or BigTIFF file, one for each page.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::Path;

use super::tags;
use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, Problem};
use crate::formats::stream::{length_of, read_bytes};

/// The entries of one directory whose tags are in [`tags::READ`].
pub(super) struct Directory {
    pub order: ByteOrder,
    entries: Vec<Entry>,
}

struct Entry {
    tag: u16,
    kind: u16,
    bytes: Vec<u8>,
}

/// The byte order, and the bytes in an offset: 4, or 8 in BigTIFF.
pub(super) fn signature(start: &[u8]) -> Option<(ByteOrder, usize)> {
    match start.get(..4)? {
        b"II*\0" => Some((ByteOrder::Little, 4)),
        b"MM\0*" => Some((ByteOrder::Big, 4)),
        b"II+\0" => Some((ByteOrder::Little, 8)),
        b"MM\0+" => Some((ByteOrder::Big, 8)),
        _ => None,
    }
}

impl Directory {
    pub fn bytes(&self, tag: u16) -> Option<&[u8]> {
        self.entry(tag).map(|entry| entry.bytes.as_slice())
    }

    /// Empty where the tag is absent.
    pub fn numbers(&self, tag: u16) -> impl Iterator<Item = u64> {
        let words = self.entry(tag).into_iter().flat_map(|entry| entry.bytes.chunks(value_bytes(entry.kind)));
        words.map(|word| self.order.unsigned(word))
    }

    pub fn number(&self, tag: u16) -> Option<usize> {
        self.numbers(tag).next().map(|number| number as usize)
    }

    /// The reciprocal of a rational, which turns a resolution into a pixel's size.
    pub fn reciprocal(&self, tag: u16) -> Option<f64> {
        let bytes = self.entry(tag).filter(|entry| entry.kind == tags::RATIONAL)?.bytes.get(..8)?;
        Some(self.order.unsigned(&bytes[4..]) as f64 / self.order.unsigned(&bytes[..4]) as f64)
    }

    fn entry(&self, tag: u16) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.tag == tag)
    }
}

fn value_bytes(kind: u16) -> usize {
    match kind {
        3 | 8 => 2,
        4 | 9 | 11 | 13 => 4,
        5 | 10 | 12 | 16..=18 => 8,
        _ => 1,
    }
}

/// Reads a file's directories in order.
pub(super) struct Directories {
    file: BufReader<File>,
    pub length: u64,
    order: ByteOrder,
    offset_bytes: usize,
    next: u64,
    seen: HashSet<u64>,
    /// How much more may be read: directories that share their values could multiply the file's size.
    allowance: u64,
}

impl Directories {
    pub fn open(path: &Path) -> Parsed<Self> {
        let length = length_of(path)?;
        let mut file = BufReader::with_capacity(1024, File::open(path)?);
        let mut start = Vec::new();
        read_bytes(&mut file, length.min(16), &mut start)?;
        let (order, offset_bytes) = signature(&start).ok_or_else(|| Problem::damaged("no TIFF header"))?;
        let next = order.unsigned(start.get(offset_bytes..2 * offset_bytes).ok_or_else(Problem::cut_short)?);
        if next == 0 {
            return Err(Problem::damaged("it has no pages"));
        }
        Ok(Self { file, length, order, offset_bytes, next, seen: HashSet::new(), allowance: 4 * length })
    }

    pub fn next(&mut self) -> Parsed<Option<Directory>> {
        let Self { order, offset_bytes, next: start, .. } = *self;
        if start == 0 {
            return Ok(None);
        }
        if !self.seen.insert(start) {
            return Err(Problem::damaged("its pages form a loop"));
        }
        let count_bytes = if offset_bytes == 8 { 8 } else { 2 };
        let entry_bytes = 4 + 2 * offset_bytes;
        let count = order.unsigned(&self.read(start, count_bytes)?);
        let table_bytes = count.saturating_mul(entry_bytes as u64).saturating_add(offset_bytes as u64);
        let table = self.read(start + count_bytes, table_bytes)?;
        let (rows, next) = table.split_at(table.len() - offset_bytes);
        self.next = order.unsigned(next);
        let mut entries = Vec::new();
        for row in rows.chunks_exact(entry_bytes) {
            let (tag, kind) = (order.number(row), order.number(&row[2..]));
            if tags::READ.contains(&tag) {
                let (count, value) = row[4..].split_at(offset_bytes);
                let size = order.unsigned(count).saturating_mul(value_bytes(kind) as u64);
                let bytes = match value.get(..size as usize) {
                    Some(inline) => inline.to_vec(),
                    None => self.read(order.unsigned(value), size)?,
                };
                entries.push(Entry { tag, kind, bytes });
            }
        }
        Ok(Some(Directory { order, entries }))
    }

    fn read(&mut self, start: u64, count: u64) -> Parsed<Vec<u8>> {
        if start.saturating_add(count) > self.length {
            return Err(Problem::cut_short());
        }
        self.allowance =
            self.allowance.checked_sub(count).ok_or_else(|| Problem::damaged("its pages overlap"))?;
        let position = self.file.stream_position()?;
        self.file.seek_relative(start as i64 - position as i64)?;
        let mut bytes = Vec::new();
        read_bytes(&mut self.file, count, &mut bytes)?;
        Ok(bytes)
    }
}
