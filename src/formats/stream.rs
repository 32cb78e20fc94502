//! The decoded bytes of a plain or compressed file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::bufread::{GzDecoder, ZlibDecoder};

pub(super) const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Small enough that each piece is still in the cache when its checksum is taken.
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Raw,
    Gzip,
    Zlib,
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
            Self::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(buffered(file))))),
            Self::Zlib => Box::new(ZlibDecoder::new(buffered(file))),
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
            Self::Gzip | Self::Zlib => 1032,
        }
    }
}

pub(super) fn open_at(path: &Path, start: u64) -> io::Result<File> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}

/// Reads and drops exactly `count` bytes.
pub(super) fn skip(stream: &mut impl Read, count: u64) -> io::Result<()> {
    if io::copy(&mut stream.take(count), &mut io::sink())? < count {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// One gzip member after another. Unlike flate2's reader, and like gzip, it allows padding at the end.
struct GzipMembers(Option<GzDecoder<BufReader<File>>>);

impl Read for GzipMembers {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(out)?;
            if count > 0 || out.is_empty() {
                return Ok(count);
            }
            let more = member.get_mut().fill_buf()?.first() == Some(&GZIP_MAGIC[0]);
            self.0 = self.0.take().filter(|_| more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
