//! The decoded bytes of a plain or compressed file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use bzip2::bufread::MultiBzDecoder;
use sirocco::Format;
use sirocco::inflate::Reader;

use super::problem::{Parsed, refuse};
use super::text_voxels::TextVoxels;
use crate::volume::VoxelType;

pub(super) const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Raw,
    Gzip,
    Zlib,
    Deflate,
    Bzip2,
    /// Numbers written out, which decode to this type in this machine's byte order.
    Text(VoxelType),
}

impl Encoding {
    /// Gzip or raw, by the file's first bytes: names often say otherwise.
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(if Self::Raw.first_bytes(path, 2)? == GZIP_MAGIC { Self::Gzip } else { Self::Raw })
    }

    /// The decoded bytes from the file's byte `start` on. Checksums are checked at their end.
    pub fn stream(self, path: &Path, start: u64) -> io::Result<Box<dyn Read>> {
        let file = open_at(path, start)?;
        let buffered = |file| BufReader::with_capacity(BUFFER_BYTES, file);
        Ok(match self {
            Self::Raw => Box::new(file),
            Self::Gzip => Box::new(GzipMembers(Some(Reader::new(Format::Gzip, buffered(file))))),
            Self::Zlib => Box::new(Reader::new(Format::Zlib, buffered(file))),
            Self::Deflate => Box::new(Reader::new(Format::Deflate, buffered(file))),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(buffered(file))),
            Self::Text(stored) => Box::new(TextVoxels::new(buffered(file), stored)),
        })
    }

    /// Up to `count` decoded bytes from the start of a file.
    pub fn first_bytes(self, path: &Path, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count);
        self.stream(path, 0)?.take(count as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The most bytes that one stored byte can become.
    pub fn greatest_ratio(self) -> u64 {
        match self {
            Self::Raw => 1,
            Self::Gzip | Self::Zlib | Self::Deflate => 1032,
            Self::Bzip2 => 2_000_000,
            Self::Text(stored) => stored.bytes() as u64,
        }
    }
}

pub(super) fn open_at(path: &Path, start: u64) -> io::Result<File> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}

/// Replaces `bytes` with exactly `count` bytes from the file's position on.
pub(super) fn read_bytes(file: &mut impl Read, count: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    resize(bytes, count as usize)?;
    file.read_exact(bytes)
}

/// Sizes a buffer that is about to be overwritten. A file may claim more than can be allocated.
pub(super) fn resize(bytes: &mut Vec<u8>, length: usize) -> io::Result<()> {
    if length > bytes.capacity() {
        *bytes = bytemuck::try_zeroed_vec(length).map_err(|()| {
            io::Error::new(io::ErrorKind::OutOfMemory, format!("it claims a part of {length} bytes"))
        })?;
    }
    bytes.resize(length, 0);
    Ok(())
}

/// The length of a regular file. Opening anything else, such as a pipe, could wait for ever.
pub(super) fn length_of(path: &Path) -> Parsed<u64> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        refuse!("is not a regular file; save the scan to a file first");
    }
    Ok(metadata.len())
}

/// Reads and drops exactly `count` bytes.
pub(super) fn skip(stream: &mut impl Read, count: u64) -> io::Result<()> {
    if io::copy(&mut stream.take(count), &mut io::sink())? < count {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// One gzip member after another. Like gzip itself, it allows padding at the end.
struct GzipMembers(Option<Reader<BufReader<File>>>);

impl Read for GzipMembers {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(out)?;
            if count > 0 || out.is_empty() {
                return Ok(count);
            }
            let more = member.get_mut().fill_buf()?.first() == Some(&GZIP_MAGIC[0]);
            self.0 =
                self.0.take().filter(|_| more).map(|member| Reader::new(Format::Gzip, member.into_inner()));
        }
        Ok(0)
    }
}
